"""Where checks are kept: a YAML or JSON file, or a DQX checks table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyspark.sql import functions as F

from dqx_heal.errors import ChecksError
from dqx_heal.lakehouse.control import Session
from dqx_heal.lakehouse.tables import Table
from dqx_heal.model.base import digest
from dqx_heal.quality.sql import COLUMN_ARGUMENTS, identifiers
from dqx_heal.settings.dataset import ChecksTable
from dqx_heal.settings.documents import Document, TypedLoader
from dqx_heal.settings.project import Project

Check = dict[str, Any]


@dataclass(frozen=True)
class Listed:
    """Checks as DQX metadata. `at` gives the place of one, or of one of its fields, for a message."""

    checks: list[Check]
    at: Callable[..., str]


def _checks_table(project: Project, name: str) -> ChecksTable | None:
    source = project.datasets[name].checks
    if isinstance(source, ChecksTable):
        return source
    return None if source.lower().endswith((".yaml", ".yml", ".json")) else ChecksTable(table=source)


def checks_stamp(project: Project, name: str, session: Session) -> str:
    """Changes whenever the dataset's checks may have."""
    if table := _checks_table(project, name):
        return str(Table(project.locate(table.table), session).stamp())
    return digest(list_checks(project, name, session).checks)


def list_checks(project: Project, name: str, session: Session) -> Listed:
    table = _checks_table(project, name)
    path = str(project.datasets[name].checks)
    listed = _from_table(project, table, session) if table else _from_file(project.path(path), name)
    if not listed.checks:
        raise ChecksError(f"{listed.at()}: no approved checks for {name}, so every row would pass.")
    return listed


def _from_file(path: str, name: str) -> Listed:
    document = Document.read(path, TypedLoader)
    if document is None:
        raise ChecksError(f"{path}: the checks file does not exist.")
    keyed = isinstance(document.content, dict)
    checks = (document.content.get(name) if keyed else document.content) or []
    listed = Listed(checks, lambda *place: document.at([name, *place] if keyed else place))
    if not isinstance(checks, list) or not all(isinstance(check, dict) for check in checks):
        raise ChecksError(f"{listed.at()}: expected a list of checks, or a map from dataset to such a list.")
    return listed


def _from_table(project: Project, source: ChecksTable, session: Session) -> Listed:
    from databricks.labs.dqx.checks_storage import DataFrameConverter

    table = Table(project.locate(source.table), session)
    if not table.exists():
        raise ChecksError(f"The checks table {table.location} does not exist.")
    rows = table.read()
    if "status" in rows.columns:
        rows = rows.where(F.lower("status") == "approved")
    checks = DataFrameConverter.from_dataframe(rows, run_config_name=source.run_config_name)
    return Listed(checks, lambda *_: f"{table.location} (run_config_name {source.run_config_name})")


def words_in(listed: Listed) -> list[str]:
    """The names that the checks' arguments may be giving to columns."""
    found = []
    for check in (entry["check"] for entry in listed.checks if isinstance(entry.get("check"), dict)):
        arguments = [
            value for name, value in (check.get("arguments") or {}).items() if name in (*COLUMN_ARGUMENTS, "expression")
        ]
        for value in [*arguments, check.get("for_each_column")]:
            found += [
                word
                for text in (value if isinstance(value, list) else [value])
                if text
                for word in identifiers(str(text))
            ]
    return found
