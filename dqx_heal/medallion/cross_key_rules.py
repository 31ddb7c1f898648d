"""Rules that compare rows of different keys, such as uniqueness of an email.

Their verdict on a row depends on which other rows end up in the target. So deliveries that share a key must face
them one after another, and the rows that pass must face them again once it is known which stored rows stay.

A row *lands* if it goes to the target. `with_target_rows(view, rows, keys)` adds the target's rows to `rows`, except
those with these keys. The column BOOKKEEPING is null in the added rows, which tells the two kinds apart.
"""

from collections.abc import Sequence
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.context_checks import with_target_rows
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.text import BOOKKEEPING, Types, column
from dqx_heal.medallion.gate_rows import LANDS, RowExpressions
from dqx_heal.medallion.repeated_keys import key_hash
from dqx_heal.quality.checks import ERRORS, ApprovedChecks
from dqx_heal.quality.functions import Needs
from dqx_heal.quality.rules import Rule
from dqx_heal.quality.sql_parsing import has_window

_LATE_ERRORS = "__heal_late_errors"


def find_cross_key_rules(checks: ApprovedChecks) -> list[Rule]:
    """Return the rules under which a row's verdict can depend on a row of another key."""

    def only_asks_for_unique_key(rule: Rule) -> bool:
        return is_simple_uniqueness(rule) and set(checks.key) <= {sql.strip("`") for sql in rule.column_sql}

    contextual = [rule for rule in checks.rules if rule.needs_other_rows(checks.own_references)]
    return [rule for rule in contextual if not only_asks_for_unique_key(rule)]


def is_simple_uniqueness(rule: Rule) -> bool:
    """Whether the rule is `is_unique` on values that each row gives by itself, compared as they are."""
    uses_window = any(map(has_window, [*rule.column_sql, *rule.filters]))
    return rule.function == "is_unique" and not uses_window and not rule.arguments.get("trim_strings")


def unique_values(rule: Rule, types: Types) -> list[Column]:
    """Return the values that a uniqueness rule compares."""
    return [column(sql) if sql in types else F.expr(sql) for sql in rule.column_sql]


def is_compared(rule: Rule, types: Types) -> Column:
    """Whether a uniqueness rule compares this row with others."""
    conditions = [F.expr(sql) for sql in rule.filters]
    if rule.arguments.get("nulls_distinct", True):
        conditions += [value.isNotNull() for value in unique_values(rule, types)]
    return reduce(and_, conditions, F.lit(True))


def may_involve_other_keys(view: DatasetView, rows: DataFrame, rules: Sequence[Rule], types: Types) -> bool:
    """Whether these rules can flag any of these rows because of another key.

    A uniqueness rule cannot, if none of the new values has ever belonged to two keys, in the target or in these rows.
    """
    if not all(map(is_simple_uniqueness, rules)):
        return True
    all_rows = rows.select(*map(column, types), F.lit(True).alias(BOOKKEEPING))
    if view.tables.target.exists():
        all_rows = with_target_rows(view, all_rows, _no_keys(view))
    values_by_rule = [
        all_rows.where(is_compared(rule, types)).select(
            F.xxhash64(F.lit(index), *unique_values(rule, types)).alias("value"),
            key_hash(view, all_rows).alias("owner"),
            F.col(BOOKKEEPING).alias("is_new"),
        )
        for index, rule in enumerate(rules)
    ]
    is_shared = (F.min("owner") != F.max("owner")) & F.max("is_new")
    values = reduce(lambda first, second: first.union(second), values_by_rule)
    values = values.groupBy("value").agg(is_shared.alias("shared"))
    return not values.where("shared").isEmpty()


def rules_to_recheck(rules: Sequence[Rule]) -> list[Rule]:
    """Return the rules to run again after rows were held back.

    Warnings are left out. So are statistical rules: they judge the delivery as it came, and would flag more rows with
    each round.
    """
    return [
        rule
        for rule in rules
        if rule.blocking and rule.needs is not Needs.WHOLE_TABLE and rule.function != "has_no_outliers"
    ]


def recheck_landing_rows(
    view: DatasetView, results: DataFrame, checks: ApprovedChecks, rules: Sequence[Rule], *, keep_stored_rows: bool
) -> DataFrame | None:
    """Check the rows that go to the target against the target as it would be. Return new results, or None if all pass.

    `results` are the delivered rows with their ERRORS and LANDS. A row that fails now gets errors, and does not land.
    The first check assumed that every delivered row replaces the stored one. With `keep_stored_rows`, none does.
    """
    key = RowExpressions(view.dataset, checks.types).key()
    landing = results.where(F.col(LANDS)).select(*map(column, checks.types), key.alias(BOOKKEEPING))
    if view.tables.target.exists():
        replaced_keys = _no_keys(view) if keep_stored_rows else landing.select(F.col(BOOKKEEPING).alias("key"))
        landing = with_target_rows(view, landing, replaced_keys)
    failed = checks.apply(landing, rules).where(F.col(BOOKKEEPING).isNotNull() & F.col(ERRORS).isNotNull())
    failed = failed.select(BOOKKEEPING, F.col(ERRORS).alias(_LATE_ERRORS))
    if failed.isEmpty():
        return None
    joined = results.withColumn(BOOKKEEPING, F.when(F.col(LANDS), key)).join(failed, BOOKKEEPING, "left")
    changes = {ERRORS: F.coalesce(_LATE_ERRORS, ERRORS), LANDS: F.col(LANDS) & F.col(_LATE_ERRORS).isNull()}
    return joined.withColumns(changes).select(*map(column, results.columns))


def _no_keys(view: DatasetView) -> DataFrame:
    return view.session().range(0).select(F.col("id").cast("string").alias("key"))
