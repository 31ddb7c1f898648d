"""The few changes that a rule needs to run on our rows: past our own columns, and on numbers kept as text."""

from typing import NamedTuple

from databricks.labs.dqx.rule import DQRule

from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import BOOK, Types, text_columns
from dqx_heal.quality.rules import Rule
from dqx_heal.quality.sql import compared_as_numbers

_COMPARING = {"is_in_range", "is_not_in_range", "is_not_less_than", "is_not_greater_than"}
_COMPARING |= {"is_equal_to", "is_not_equal_to", "has_no_outliers"}


class Adapted(NamedTuple):
    rule: DQRule
    numbers: list[str]  # text columns that must hold numbers, since the rule now passes a word as null


def adapted(rule: Rule, types: Types) -> Adapted:
    arguments = dict(rule.dqx.check_func_kwargs)
    if rule.function == "has_valid_schema":
        excluded = [*(arguments.get("exclude_columns") or []), BOOK, *({INGESTED_AT} & set(types))]
        return Adapted(rule.dqx.replace(check_func_kwargs=arguments | {"exclude_columns": excluded}), [])
    limits = [arguments.get(name) for name in ("limit", "min_limit", "max_limit", "value")]
    if rule.function in _COMPARING and all(isinstance(limit, int | float | None) for limit in limits):
        sql, numbers = compared_as_numbers(f"{rule.column_sql[0]} < 0", text_columns(types))
        changes = {"column": sql.removesuffix(" < 0")}
    elif rule.function == "sql_expression":
        sql, numbers = compared_as_numbers(arguments["expression"], text_columns(types))
        changes = {"expression": sql}
    else:
        return Adapted(rule.dqx, [])
    if not numbers:
        return Adapted(rule.dqx, [])
    column = changes.get("column", rule.dqx.column)
    return Adapted(
        rule.dqx.replace(name=rule.signature_id, column=column, check_func_kwargs=arguments | changes), numbers
    )
