"""Recomputing derived columns after a fix: if `total` is `price * qty` and `qty` is fixed, `total` must follow.

This covers the dataset's `transform` settings and the target's generated columns.

A queued row holds its values from after the transforms. So a transform cannot always run again. Say a row is delivered
with `qty` "two" and `price` 5, and a fix sets `qty` to 2:

    Transform            In the queue   After the fix
    total: qty * 10      null           20
    price: price * qty   null           Not known, since the transform overwrote the 5

The second input is *lost*. Such a row is marked `stale_transform`, and waits for a person.
"""

from dataclasses import dataclass
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.cells import entry, is_patched
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control.archive import RAW
from dqx_heal.lakehouse.text import BOOKKEEPING, column, with_columns
from dqx_heal.quality.sql_parsing import mentioned

_FIXES = f"{BOOKKEEPING}.next_patch"


@dataclass(frozen=True)
class _Transform:
    """One computed column, and what it reads."""

    name: str
    value: Column
    reads_itself: bool  # as in `price: price * qty`
    other_inputs: list[str]
    overwritten_inputs: list[str]  # those of `other_inputs` that a later transform writes to


def transforms(view: DatasetView) -> list[tuple[str, str]]:
    """Return each computed column with its SQL, in the order in which they ran before the gate."""
    dataset = view.dataset
    gold = dataset.gold.transform if dataset.gold and dataset.gate_before == "gold" else {}
    return [(name, sql) for name, sql in [*dataset.transform.items(), *gold.items()] if name in view.types]


def recompute_columns(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Recompute the columns whose inputs changed. The rows must be as `with_user_names` gives them.

    The queue stores only the fixes, so no transform is ever applied twice. Where a transform has overwritten a value
    that it or an earlier one would need again, `stale_transform` is set in BOOKKEEPING.
    """
    if parsed := _parse_transforms(view):
        rows = _rerun_transforms(view, rows, parsed)
    return with_columns(rows, _generated_values(view))


def _parse_transforms(view: DatasetView) -> list[_Transform]:
    in_order = transforms(view)
    parsed = []
    for index, (name, sql) in enumerate(in_order):
        inputs = mentioned([sql], view.types)
        other_inputs = [other for other in inputs if other != name]
        written_later = dict(in_order[index + 1 :])
        parsed.append(
            _Transform(
                name=name,
                value=F.expr(sql).cast(view.types[name]),
                reads_itself=name in inputs,
                other_inputs=other_inputs,
                overwritten_inputs=[other for other in other_inputs if other in written_later],
            )
        )
    return parsed


def _rerun_transforms(view: DatasetView, rows: DataFrame, parsed: list[_Transform]) -> DataFrame:
    """Run each transform in order, on the rows that need it, and set `stale_transform`."""
    original_columns = rows.columns
    recomputed: dict[str, Column] = {}  # by column: whether an earlier transform has recomputed it in this row
    is_stale = F.lit(False)
    for index, transform in enumerate(parsed):
        must_rerun = _must_rerun(view, transform, recomputed)
        lacks_input = F.when(must_rerun, _has_lost_an_input(transform, recomputed)).otherwise(False)
        # Both become columns, so that no later expression has to contain these.
        rerun_column, lost_column = f"{BOOKKEEPING}_rerun_{index}", f"{BOOKKEEPING}_lost_{index}"
        rows = rows.withColumns({rerun_column: must_rerun, lost_column: lacks_input})
        value = F.when(F.col(rerun_column), transform.value).otherwise(column(transform.name))
        rows = rows.withColumn(transform.name, value)
        recomputed[transform.name] = F.col(rerun_column)
        is_stale |= F.col(lost_column)
    rows = rows.withColumn(BOOKKEEPING, F.col(BOOKKEEPING).withField("stale_transform", is_stale))
    return rows.select(*map(column, original_columns))


def _must_rerun(view: DatasetView, transform: _Transform, recomputed: dict[str, Column]) -> Column:
    """Tell whether an input of the transform has changed. A value that a fix gave the column itself is kept.

    The exception is a fix to delivered text that did not fit its type. For a transform that reads its own column, that
    fix is an input which it has not seen yet.
    """
    is_set_by_a_fix = is_patched(transform.name, _FIXES)
    input_changed = _any(
        [_has_changed(view, name) | recomputed.get(name, F.lit(False)) for name in transform.other_inputs]
    )
    follows_other_inputs = input_changed & ~is_set_by_a_fix
    if not transform.reads_itself:
        return follows_other_inputs
    was_recomputed = recomputed.get(transform.name, F.lit(False))
    own_input_changed = (is_set_by_a_fix & _did_not_fit_type(transform.name)) | was_recomputed
    return follows_other_inputs | own_input_changed


def _has_lost_an_input(transform: _Transform, recomputed: dict[str, Column]) -> Column:
    """Tell whether a value that the transform reads was overwritten, by a later transform or by this one."""
    other_input_is_lost = _any([~_did_not_fit_type(name) for name in transform.overwritten_inputs])
    if not transform.reads_itself:
        return other_input_is_lost
    own_input_is_fresh = _did_not_fit_type(transform.name) | recomputed.get(transform.name, F.lit(False))
    # A null that the transform now fills, as `coalesce(price, qty)` does, is taken to have been delivered as null.
    may_differ_from_delivered = column(transform.name).isNotNull() | transform.value.isNull()
    return other_input_is_lost | (~own_input_is_fresh & may_differ_from_delivered)


def _any(tests: list[Column]) -> Column:
    return reduce(or_, tests, F.lit(False))


def _generated_values(view: DatasetView) -> dict[str, Column]:
    """Return the values that the target computes itself, whatever a row says. The checks must see those."""
    return {
        name: F.expr(sql).try_cast(view.types[name])
        for name, sql in view.target.generated.items()
        if {name, *mentioned([sql], view.target.types)} <= set(view.types)
    }


def _has_changed(view: DatasetView, name: str) -> Column:
    return view.cells.is_changed(name, _FIXES) | _did_not_fit_type(name)


def _did_not_fit_type(name: str) -> Column:
    """Tell whether the delivered text did not fit its type, so that no transform has seen the value."""
    return entry(f"{BOOKKEEPING}.{RAW}", name).isNotNull()
