"""Adapts a DQX rule to our rows, which carry bookkeeping columns and may hold numbers as text."""

from collections.abc import Collection
from decimal import Decimal
from typing import Any, NamedTuple

from databricks.labs.dqx.rule import DQRule

from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import BOOKKEEPING, Types, text_columns
from dqx_heal.model.sql_quoting import quoted
from dqx_heal.quality.functions import LIMITS, Needs
from dqx_heal.quality.rules import Rule
from dqx_heal.quality.sql_parsing import as_number, compared_as_numbers, number_in

_COMPARING_FUNCTIONS = {
    "is_in_range",
    "is_not_in_range",
    "is_not_less_than",
    "is_not_greater_than",
    "is_equal_to",
    "is_not_equal_to",
    "has_no_outliers",
}


class Adapted(NamedTuple):
    """A rule as we run it."""

    rule: DQRule
    number_columns: list[str]  # text columns that must hold numbers, since the rule now reads a word as null


def adapt_rule(rule: Rule, types: Types, own_references: Collection[str]) -> Adapted:
    """Return the rule in the form that runs on our rows. Most rules need no change."""
    if rule.needs is Needs.SCHEMA:
        excluded = [*(rule.arguments.get("exclude_columns") or []), BOOKKEEPING, *({INGESTED_AT} & set(types))]
        return Adapted(_with_arguments(rule, exclude_columns=excluded), [])
    if rule.needs is Needs.OTHER_TABLE and rule.arguments.get("ref_table") in own_references:
        # A table that refers to itself is checked as it will be after the merge, not as it is stored.
        return Adapted(_with_arguments(rule, ref_table=None, ref_df_name=rule.reference), [])
    if rule.function == "sql_expression":
        sql, number_columns = compared_as_numbers(rule.arguments["expression"], text_columns(types))
        if number_columns:
            return Adapted(_with_arguments(rule, rule.signature_id, expression=sql), number_columns)
    if rule.function in _COMPARING_FUNCTIONS:
        return _compare_as_number(rule, types)
    return Adapted(rule.dqx, [])


def _compare_as_number(rule: Rule, types: Types) -> Adapted:
    """Make a rule that compares a text column with numbers read that column as a number.

    For a text `price`, `is_in_range` from 1 to 100 then runs on `try_cast(price AS DOUBLE)`. The rule stays as it is
    if it checks anything but a bare text column, or if a limit is no number, such as a date or another column.
    """
    column_sql = rule.column_sql[0]
    columns = [name for name in text_columns(types) if column_sql.lower() in (name.lower(), quoted(name).lower())]
    limits = [rule.arguments[name] for name in LIMITS if rule.arguments.get(name) is not None]
    numeric_limits = [number for number in map(_number, limits) if number is not None]
    if not columns or len(numeric_limits) < len(limits):
        return Adapted(rule.dqx, [])
    sql = column_sql if column_sql.isidentifier() else quoted(columns[0])
    return Adapted(_with_arguments(rule, rule.signature_id, column=as_number(sql, numeric_limits)), columns)


def _number(limit: object) -> Decimal | None:
    """Return the limit as a number, if it is one. A limit that came from a variable is text."""
    if isinstance(limit, int | float | Decimal):
        return None if isinstance(limit, bool) else Decimal(str(limit))
    return number_in(limit) if isinstance(limit, str) else None


def _with_arguments(rule: Rule, name: str | None = None, **changes: Any) -> DQRule:
    column = changes.get("column", rule.dqx.column)
    arguments = rule.dqx.check_func_kwargs | changes
    return rule.dqx.replace(name=name or rule.name, column=column, check_func_kwargs=arguments)
