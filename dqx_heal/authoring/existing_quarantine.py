"""Describes a dataset from its existing quarantine and target."""

from pathlib import PurePath
from typing import Any, NamedTuple

from pyspark.sql import types as T

from dqx_heal.authoring.draft_key import is_own_id
from dqx_heal.authoring.draft_types import ID_NAME, words_of
from dqx_heal.errors import SettingsError
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.settings.dataset import ResultColumns

SAMPLE_ROWS = 50_000
_SEVERAL_COLUMNS = ("is_unique", "foreign_key", "sql_expression")  # the checks that take `columns`, and not `column`


class QuarantineDescription(NamedTuple):
    key: list[str]
    result_columns: ResultColumns
    rules: list[dict[str, Any]]  # that rows broke, as in a checks file, as far as DQX's results record them


def describe_quarantine(quarantine: Table, target: Table, key: list[str]) -> QuarantineDescription:
    for table in (quarantine, target):
        if not table.exists():
            raise SettingsError(f"There is no Delta table {table.location}.")
    results = _result_columns(quarantine)
    rules: dict[str, dict[str, Any]] = {}
    for row in quarantine.stream(f"SELECT * FROM {{table}} LIMIT {SAMPLE_ROWS}"):
        errors = row[results.errors] or []
        if isinstance(errors, dict):  # early versions of DQX map each rule's name to its message
            errors = [{"name": name} for name in errors]
        for result in errors:
            rules.setdefault(result["name"], _rule_from_result(result))
    return QuarantineDescription(_choose_key(target, key), results, list(rules.values()))


def _result_columns(quarantine: Table) -> ResultColumns:
    """Find the result columns. DQX writes the errors before the warnings, under any names."""
    schema = quarantine.schema()
    if ResultColumns().errors in schema.names:
        return ResultColumns()
    # A column of results is an array of structs that have a `name` and a `message`.
    elements = {field.name: field.dataType.elementType for field in schema if isinstance(field.dataType, T.ArrayType)}
    structs = {name: set(kind.names) for name, kind in elements.items() if isinstance(kind, T.StructType)}
    result_columns = [name for name, fields in structs.items() if {"name", "message"} <= fields]
    if not result_columns:
        raise SettingsError(f"{quarantine.location} has no column of DQX results, so it is no quarantine.")
    return ResultColumns(**dict(zip(("errors", "warnings"), result_columns, strict=False)))


def _rule_from_result(result: dict[str, Any]) -> dict[str, Any]:
    """Write as much of a rule as one of its results records."""
    function = result.get("function")
    columns = result.get("columns") or list(filter(None, [result.get("col_name")]))
    takes_a_list = function in _SEVERAL_COLUMNS or len(columns) != 1
    arguments = {"columns": columns} if takes_a_list else {"column": columns[0]}
    scope = {"filter": result["filter"]} if result.get("filter") else {}
    return {"name": result["name"], **scope, "check": {"function": function, "arguments": arguments}}


def _choose_key(target: Table, given: list[str]) -> list[str]:
    """Return the given key, or a column that is named as the rows' own id and has each value once (see `draft_key`)."""
    columns = {name.lower(): name for name in target.schema().names}
    if unknown := [name for name in given if name.lower() not in columns]:
        raise SettingsError(f"{target.location} has no column {unknown[0]}; it has {', '.join(columns.values())}.")
    if given:
        return [columns[name.lower()] for name in given]
    table_name = PurePath(target.location).name.rpartition(".")[2]  # of `data/payments` or `main.silver.payments`
    plain_names = filter(str.isidentifier, columns.values())  # Spark and DuckDB quote other names differently
    own_ids = [name for name in plain_names if ID_NAME.search(name) and is_own_id(name, [words_of(table_name)])]
    for name in own_ids:
        [counts] = target.query(f"SELECT count(*) AS total, count(DISTINCT {name}) AS keys FROM {{table}}")
        if counts["total"] == counts["keys"] > 0:
            return [name]
    raise SettingsError(f"No column of {target.location} is clearly its key. Name the key with --key, once per column.")
