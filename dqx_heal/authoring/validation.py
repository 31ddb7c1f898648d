"""`dqx-heal validate`: checks the project file, rules, playbooks and new files against each other, without Java.

Each problem is a line of the form `FILE:LINE: cause`. The *contract* is the columns and types that ingestion accepts.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from dqx_heal.authoring.playbook_validation import find_playbook_problems
from dqx_heal.errors import HealError, SettingsError
from dqx_heal.healing.apply.cells import Cells
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import Types, types_of
from dqx_heal.medallion.contract import WorkingContract, computed_columns, current_contract, declared_types
from dqx_heal.medallion.deliveries import Intake, find_new_files
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.quality.check_sources import LoadedChecks, list_checks
from dqx_heal.quality.custom import Functions, check_functions
from dqx_heal.quality.rules import Rule, build_rules, columns_without_a_jvm
from dqx_heal.quality.sql_parsing import identifiers, unknown_names
from dqx_heal.settings.project import project_document
from dqx_heal.sources.files import is_local, may_be_remote
from dqx_heal.sources.frames import Spool
from dqx_heal.sources.names import comparable_name


def problems_in(views: list[DatasetView]) -> list[str]:
    """Return the problems of these datasets."""
    functions = check_functions(views[0].project) if views else {}
    problems: list[str] = []
    for view in views:
        try:
            problems.extend(_find_dataset_problems(view, functions))
        except HealError as error:
            problems.extend(str(error).splitlines())
    return problems


def _find_dataset_problems(view: DatasetView, functions: Functions) -> Iterator[str]:
    checks = list_checks(view.project, view.name, view.session)
    contract, refusals = _preview_ingest(view) if view.dataset.source else ({}, [])
    yield from refusals
    columns = _known_columns(view, contract)
    if columns:
        yield from _find_transform_problems(view, columns)
    with columns_without_a_jvm():
        rules, build_errors = _build_each_rule(checks, functions)
        yield from build_errors
        yield from _find_rule_problems(view, checks, rules)
        if columns:
            yield from _find_unknown_rule_columns(checks, rules, columns)
    if columns:
        yield from _find_unknown_setting_columns(view, columns, must_match_exactly=bool(contract))
    rule_names = None if build_errors else {rule.name for rule in rules}
    yield from find_playbook_problems(view.playbook, rule_names, columns)


def _location_of(view: DatasetView, *setting: str) -> str:
    """Return the file and line of one of the dataset's settings."""
    return project_document(view.project.root).at(["datasets", view.name, *setting])


def _preview_ingest(view: DatasetView) -> tuple[Types, list[str]]:
    """Return the contract as the next ingest would leave it, and the files that it would refuse by their first rows."""
    # Earlier ingests count only if their tables can be read without Java.
    has_history = view.tables.bronze.opens_without_spark and view.tables.journal.records.table.opens_without_spark
    try:
        contract = WorkingContract.of(view, current_contract(view) if has_history else declared_types(view.dataset))
    except SettingsError as error:
        setting = str(error).split()[0].strip(":")  # such a message starts with the setting's name
        raise SettingsError(f"{_location_of(view, setting)}: {error}") from error
    source = view.project.path(view.dataset.source) if isinstance(view.dataset.source, str) else None
    if source is None or not is_local(source):
        is_missing = source and not may_be_remote(source)
        problems = [f"{_location_of(view, 'source')}: {source} does not exist"] if is_missing else []
        return contract.storable_types, problems
    with tempfile.TemporaryDirectory() as folder:
        history = DeliveryHistory.load(view) if has_history else DeliveryHistory()
        intake = Intake(view, contract, history.next_start(), Spool(Path(folder)), history)
        intake.take_files(find_new_files(view, history), max_batches=1)
    return contract.storable_types, [f"{name}: {cause}" for name, cause in intake.refused.items()]


def _known_columns(view: DatasetView, contract: Types) -> set[str]:
    """Return the columns and struct fields, from the contract or a local quarantine. Empty if only Spark can tell."""
    dataset = view.dataset
    if contract:
        types = {dataset.rename.get(name, name): kind for name, kind in contract.items()}
    elif schema := view.tables.quarantine.logged_schema():
        types = types_of(schema)
    else:
        return set()
    return {*types, *Cells(types).fields, *computed_columns(dataset), INGESTED_AT}


def _build_each_rule(checks: LoadedChecks, functions: Functions) -> tuple[list[Rule], list[str]]:
    """Build the checks one at a time, so that each bad one gets its own error. Return the rules and the errors."""
    rules: list[Rule] = []
    errors = []
    for index, check in enumerate(checks.checks):
        try:
            built = build_rules(LoadedChecks([check], partial(_location_in_check, checks, index)), functions)
            rules += [Rule(rule.dqx, index, rule.signature_id) for rule in built]
        except HealError as error:
            errors.append(str(error))
    return rules, errors


def _location_in_check(checks: LoadedChecks, index: int, _index_when_alone: int = 0, *field: str | int) -> str:
    """Return the file and line of a check that is built alone, by its index in the full list."""
    return checks.at(index, *field)


def _find_rule_problems(view: DatasetView, checks: LoadedChecks, rules: list[Rule]) -> Iterator[str]:
    first_index_of: dict[str, int] = {}
    for rule in rules:
        first_index = first_index_of.setdefault(rule.name, rule.index)
        if first_index != rule.index:
            yield f"{checks.at(rule.index)}: the name {rule.name} is also that of {checks.at(first_index)}"
        reference = rule.arguments.get("ref_df_name")
        if reference and reference not in view.dataset.references:
            yield f"{checks.at(rule.index)}: {reference} is not among the dataset's references"


def _find_unknown_rule_columns(checks: LoadedChecks, rules: list[Rule], columns: set[str]) -> Iterator[str]:
    for rule in rules:
        allowed_values = rule.arguments.get("allowed") or ()
        for sql in rule.expressions:
            for name in unknown_names(sql, set(map(comparable_name, columns))):
                hint = f"; to mean the text, write \"'{name}'\"" if name in allowed_values else ""
                yield f"{checks.at(rule.index)}: there is no column {name}{hint}"
            yield from (f"{checks.at(rule.index)}: {cause}" for cause in _find_misspellings(sql, columns))


def _find_transform_problems(view: DatasetView, columns: set[str]) -> Iterator[str]:
    for output, sql in view.dataset.transform.items():
        causes = [f"there is no column {name}" for name in unknown_names(sql, set(map(comparable_name, columns)))]
        causes += _find_misspellings(sql, columns)
        yield from (f"{_location_of(view, 'transform', output)}: {cause}" for cause in causes)


def _find_misspellings(sql: str, columns: set[str]) -> Iterator[str]:
    """Yield names that differ from a column's in spacing. Spark ignores a name's case, but not its spaces."""
    lowered_columns = {name.lower() for name in columns}
    by_comparable_name = {comparable_name(name): name for name in columns}
    if sql.lower() in lowered_columns:
        return
    for word in identifiers(sql):
        if word.lower() not in lowered_columns and comparable_name(word) in by_comparable_name:
            yield f"there is no column {word}; it is spelt {by_comparable_name[comparable_name(word)]!r}"


def _find_unknown_setting_columns(view: DatasetView, columns: set[str], must_match_exactly: bool) -> Iterator[str]:
    dataset = view.dataset
    named = {
        "key": dataset.key,
        "sequence_by": [dataset.sequence_by] if dataset.sequence_by else [],
        "sensitive": [dataset.rename.get(name, name) for name in dataset.sensitive],
    }
    for setting, names in named.items():
        for name in names:
            similar = [column for column in columns if comparable_name(column) == comparable_name(name)]
            if name not in columns and (must_match_exactly or not similar):
                hints = "".join(f"; it is spelt {column!r}" for column in similar)
                yield f"{_location_of(view, setting)}: there is no column {name}{hints}"
