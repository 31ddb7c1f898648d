"""Loads a dataset's checks from where they are kept: a YAML or JSON file, or a table."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pyspark.sql import functions as F

from dqx_heal.errors import ChecksError
from dqx_heal.lakehouse.backend.cache import remembered
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.control.dataset_tables import Session, Tables
from dqx_heal.model.base import digest
from dqx_heal.quality import studio
from dqx_heal.quality.check_files import read_checks_file
from dqx_heal.quality.functions import FLAGGED, NAMES_COLUMNS, QUERY, ROW_FILTER
from dqx_heal.quality.sql_parsing import identifiers, tables_in
from dqx_heal.quality.variables import as_plain_sql, fill_variables, unfilled_variables
from dqx_heal.settings.dataset import ChecksTable
from dqx_heal.settings.project import Project

Check = dict[str, Any]  # in DQX's metadata format


@dataclass(frozen=True)
class LoadedChecks:
    """Checks as they were loaded. `at(index, field, ...)` says where one was written, for an error message."""

    checks: list[Check]
    at: Callable[..., str]


def checks_table(project: Project, name: str) -> ChecksTable | None:
    """Return the table that holds the dataset's checks, or None if they are in a file."""
    source = project.datasets[name].checks
    if isinstance(source, ChecksTable):
        return source
    return None if source.lower().endswith((".yaml", ".yml", ".json")) else ChecksTable(table=source)


def checks_digest(project: Project, name: str, session: Session) -> str:
    """Return a hash of the checks that load. Other datasets' rules in the same table do not change it."""
    checks = list_checks(project, name, session).checks
    if checks_table(project, name):
        return digest(sorted(map(digest, checks)))  # a table's rows have no order
    return digest(checks)


def list_checks(project: Project, name: str, session: Session) -> LoadedChecks:
    """Load the dataset's checks, and fill in their variables."""
    dataset = project.datasets[name]
    if source := checks_table(project, name):
        listed = _from_table(project, name, source, session)
    else:
        listed = _from_file(project.path(str(dataset.checks)), name)
    if not listed.checks:
        raise ChecksError(f"{listed.at()}: no approved checks for {name}, so every row would pass.")
    checks = fill_variables(listed.checks, project.variables | dataset.variables)
    problems = []
    for index, check in enumerate(checks):
        for variable, key_path in unfilled_variables(check, dataset.references):
            problems.append(
                f"{listed.at(index, *key_path)}: {{{{ {variable} }}}} has no value, so the check could pass any row; "
                "give it one under `variables`."
            )
    if problems:
        raise ChecksError("\n".join(dict.fromkeys(problems)))
    return LoadedChecks(checks, listed.at)


def _from_file(path: str, name: str) -> LoadedChecks:
    """Read a file that holds a list of checks, or a map from each dataset's name to such a list."""
    document = read_checks_file(path)
    checks = document.content
    within = []
    if isinstance(checks, dict):
        checks = {str(key): value for key, value in checks.items()}.get(name)
        within = [name]
    listed = LoadedChecks(checks or [], lambda *key_path: document.at([*within, *key_path]))
    if not isinstance(listed.checks, list) or not all(isinstance(check, dict) for check in listed.checks):
        raise ChecksError(f"{listed.at()}: expected a list of checks, or a map from dataset to such a list.")
    return listed


def _from_table(project: Project, name: str, source: ChecksTable, session: Session) -> LoadedChecks:
    table = Table(project.locate(source.table), session)
    stamp = table.stamp()
    if stamp is None:
        raise ChecksError(f"The checks table {table.location} does not exist.")
    target = Tables(project, name, session).target.location
    return remembered(("checks", table.location, stamp, source, target), lambda: _read_table(table, source, target))


def _read_table(table: Table, source: ChecksTable, target: str) -> LoadedChecks:
    """Read the pinned rule set, or else the latest."""
    rows = table.read()
    pinned = source.rule_set_fingerprint
    if pinned and "rule_set_fingerprint" not in rows.columns:  # DQX would ignore the pin
        raise ChecksError(f"{table.location} has no column rule_set_fingerprint, so no rule set can be pinned.")
    if studio.is_rules_table(rows.columns):
        checked_table = target if source.run_config_name == "default" else source.run_config_name
        location = f"{table.location} (table_fqn {checked_table}; `run_config_name` can name another table)"
        return LoadedChecks(studio.approved_rules(rows, checked_table), lambda *_: location)
    if missing := {"run_config_name", "check"} - set(rows.columns):
        raise ChecksError(
            f"{table.location} has no column {min(missing)}, so it is no checks table of DQX or of DQX Studio."
        )
    from databricks.labs.dqx.checks_storage import DataFrameConverter  # importing DQX takes seconds

    if "status" in rows.columns:
        rows = rows.where(F.lower("status") == "approved")
    checks = DataFrameConverter.from_dataframe(rows, source.run_config_name, pinned)
    pin = f", rule_set_fingerprint {pinned}" if pinned else ""
    return LoadedChecks(checks, lambda *_: f"{table.location} (run_config_name {source.run_config_name}{pin})")


def texts_of(arguments: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    """Return the texts that the arguments of these names hold, alone or in lists."""

    def flatten(value: Any) -> list[str]:
        if isinstance(value, list):
            return [text for item in value for text in flatten(item)]
        return [value] if isinstance(value, str) and value else []

    return flatten([arguments.get(name) for name in names])


def _arguments_of_each(listed: LoadedChecks) -> Iterator[dict[str, Any]]:
    """Yield each check's arguments, with its `filter` and `for_each_column`. DQX reports a malformed check later."""
    for entry in listed.checks:
        check = entry.get("check")
        if isinstance(check, dict) and isinstance(arguments := check.get("arguments") or {}, dict):
            yield {"filter": entry.get("filter"), "for_each_column": check.get("for_each_column"), **arguments}


def words_in(listed: LoadedChecks) -> list[str]:
    """Return the words in the checks' arguments that may be column names."""
    naming_columns = (*FLAGGED, *NAMES_COLUMNS, "for_each_column")
    texts = [text for arguments in _arguments_of_each(listed) for text in texts_of(arguments, naming_columns)]
    return [word for text in texts for word in identifiers(text)]


def tables_checked_against(project: Project, name: str, session: Session) -> list[Table]:
    """Return the tables that the checks name, as a `ref_table` or in SQL, apart from the dataset's own target."""
    locations: set[str] = set()
    for arguments in _arguments_of_each(list_checks(project, name, session)):
        locations.update(texts_of(arguments, ["ref_table"]))
        for sql in texts_of(arguments, (QUERY, "expression", "filter", ROW_FILTER)):
            locations.update(tables_in(as_plain_sql(sql)))
    target = Tables(project, name, session).target
    return [Table(location, session) for location in sorted(locations) if not target.is_called(location)]
