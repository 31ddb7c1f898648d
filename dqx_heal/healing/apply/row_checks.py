"""Checking each patched row by itself. This never reads the target's rows.

A row keeps its values in slots (see `cells`). The user's SQL needs their real names, so each step that runs such SQL
goes from slots to names with `with_user_names`, and back with `with_our_columns`. In between, our own columns
are fields of the struct BOOKKEEPING.

`changes` lists what this pass's fixes do to a row, and `next_patch` is the row's patch with those changes in it.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.cells import entry, with_our_columns, with_user_names
from dqx_heal.healing.apply.changes import is_inferred
from dqx_heal.healing.apply.computed_columns import recompute_columns, transforms
from dqx_heal.healing.row_conditions import has_key
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.casts import from_text, to_text
from dqx_heal.lakehouse.control.archive import RAW
from dqx_heal.lakehouse.text import BOOKKEEPING, column, non_empty_texts, text_array, with_barrier, with_columns
from dqx_heal.model.decision import APPROVE
from dqx_heal.model.sql_quoting import literal
from dqx_heal.model.violation import KEY_MISSING, LEFT_FILTER, STALE_TRANSFORM, type_rule


def check_rows(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Put the patched values into the slots of rows that have `changes`, and check them.

    It adds `still_fails`, the violations that are left, and `next_key`, the key under which the row would merge.
    """
    slots = view.cells.slots
    state_columns = [name for name in rows.columns if name not in slots.values()]
    rows = _with_filters_before_fixes(view, rows)
    rows = _patch_slots(view, rows)
    rows = _recompute_and_run_checks(view, rows)
    rows = _with_broken_constraints(view, rows).withColumn("next_key", _next_key(view))

    our_violations = [
        F.when(~has_key(view, "next_key"), KEY_MISSING),
        F.when(F.col("stale_transform"), STALE_TRANSFORM),
        *_misfits_of_other_types(view),
    ]
    violations = F.concat(
        "failed_checks", "left_filters", "misfits", "broken_constraints", non_empty_texts(our_violations)
    )
    rows = with_barrier(rows, "still_fails", violations)
    still_fails = F.col("still_fails")
    in_order = F.when(F.size(still_fails) > 1, F.sort_array(F.array_distinct(still_fails))).otherwise(still_fails)
    return rows.select(*state_columns, *slots.values(), "next_key", in_order.alias("still_fails"))


def _with_filters_before_fixes(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Add `was_filtered`: for each filter of a check, whether it selects the row before this pass's changes."""
    filters = view.checks.filters()
    if not filters:
        return rows
    unpatched = with_user_names(rows, view.cells.values({name for read in filters.values() for name in read}))
    return with_our_columns(unpatched, {"was_filtered": F.array(*map(F.expr, filters))})


def _recompute_and_run_checks(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Update the slots of computed columns, and add the violations `failed_checks` and `left_filters`."""
    checks = view.checks
    slots = view.cells.slots
    our_columns = [name for name in rows.columns if name not in slots.values()]
    named = with_user_names(rows, {name: F.col(slot) for name, slot in slots.items()}, our_columns)
    checked, failed = checks.failed_rules(recompute_columns(view, named), checks.blocking(contextual=False))
    left_filters = [_left_filter(index, sql, read) for index, (sql, read) in enumerate(checks.filters().items())]
    results = {"failed_checks": failed, "left_filters": non_empty_texts(left_filters)}
    return with_our_columns(checked, results | {slot: column(name) for name, slot in slots.items()})


def _patch_slots(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Write the patched cells into the slots, and add `misfits`: a violation for each text that fits no type.

    A text that ingestion kept in `raw` stays a misfit until a fix sets that cell, or a person approves it as it is.
    `stale_transform` starts as false. `recompute_columns` sets it where a computed column cannot follow a fix.
    """
    cells = view.cells
    last_change_sql = "get(history, size(history) - 1)"
    helper_columns = {}  # a cast repeats its text many times, so the text gets a column of its own
    values = {}
    misfits = []
    for name, slot in cells.slots.items():
        kind = view.types[name]
        is_changed = cells.is_changed(name, "next_patch")
        new_text = cells.patch_text(name, "next_patch")
        if kind.typeName() == "string" and view.dataset.source is None:  # only our ingestion keeps raw text
            values[slot] = F.when(is_changed, new_text).otherwise(F.col(slot))
            continue
        helper_columns[f"is_new_{slot}"] = is_changed
        helper_columns[f"text_{slot}"] = F.when(is_changed, new_text).otherwise(entry(RAW, name))
        text = F.col(f"text_{slot}")
        approved = F.expr(
            f"{last_change_sql}.method = '{APPROVE}' AND {last_change_sql}.signature = {literal(type_rule(name))}"
        )
        must_convert = F.col(f"is_new_{slot}") | (approved & F.col(slot).isNull())
        values[slot] = F.when(must_convert, from_text(text, kind)).otherwise(F.col(slot))
        misfits.append(F.when(F.col(slot).isNull() & text.isNotNull(), type_rule(name)))
    rows = with_columns(rows, helper_columns).withColumns(values | {"stale_transform": F.lit(False)})
    return with_barrier(rows, "misfits", non_empty_texts(misfits)).drop(*helper_columns)


def target_value(view: DatasetView, name: str) -> Column:
    """Return a patched slot in the target's type. It is null if it does not fit, or the quarantine lacks it."""
    kind = view.target.types[name]
    if name not in view.types:
        return F.lit(None).cast(kind)
    value = F.col(view.cells.slots[name])
    if kind.simpleString() == view.types[name].simpleString():
        return value
    return from_text(to_text(value, view.types[name]), kind)


def _misfits_of_other_types(view: DatasetView) -> list[Column]:
    """Return the violations of values that do not fit the target's type, or the type that a check needs."""
    violations = []
    for name, slot in view.cells.slots.items():
        kind = view.types[name]
        required_kind = view.checks.required_types[name]
        conversions = [from_text(F.col(slot), required_kind)] if required_kind != kind else []
        if view.merged_types.get(name, kind).simpleString() != kind.simpleString():
            conversions.append(target_value(view, name))
        violations += [F.when(F.col(slot).isNotNull() & value.isNull(), type_rule(name)) for value in conversions]
    return violations


def _with_broken_constraints(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Add `broken_constraints`, a violation for each constraint of the target table that the row would break."""
    broken = [F.when(test, name) for name, tests in view.target.constraints(view.types).items() for test in tests]
    if not broken:
        return rows.withColumn("broken_constraints", text_array([]))
    as_in_target = with_user_names(rows, {name: target_value(view, name) for name in view.target.types})
    return with_our_columns(as_in_target, {"broken_constraints": non_empty_texts(broken)})


def _next_key(view: DatasetView) -> Column:
    """Return the key of the patched row.

    Building a key is slow. So a row keeps the one from triage if this is its first pass (`pass_no` is null), and no fix
    or transform touches a key column.
    """

    def text(name: str) -> Column:
        value = to_text(F.col(view.cells.slots[name]), view.types[name])
        return F.coalesce(value, view.cells.text(name, "next_patch"))

    may_differ = F.arrays_overlap(F.map_keys("next_patch"), text_array(view.dataset.key)) | F.col("pass_no").isNotNull()
    is_computed = any(name in view.dataset.key for name, _ in transforms(view))
    return F.when(may_differ | F.lit(is_computed), view.key_of(text)).otherwise(F.col("key"))


def _left_filter(index: int, sql: str, filter_columns: tuple[str, ...]) -> Column:
    """Return LEFT_FILTER for a row that a guess took out of a check's filter, so that the check no longer applies.

    Say `zip` is checked where `country = 'NL'`. A guess that sets `country` to `BE` would let any `zip` through.
    """

    def guesses_a_filter_column(change: Column) -> Column:
        return is_inferred(change) & F.arrays_overlap(F.map_keys(change["cells"]), text_array(filter_columns))

    has_left = F.col(BOOKKEEPING)["was_filtered"][index] & ~F.expr(sql).eqNullSafe(True)
    return F.when(has_left & F.exists(F.col(BOOKKEEPING)["changes"], guesses_a_filter_column), LEFT_FILTER)
