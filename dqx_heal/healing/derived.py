"""Columns that our pipeline computes, computed again where a fix changed their inputs."""

from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.cells import entry, is_patched
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.archive import RAW
from dqx_heal.lakehouse.text import BOOK, column, with_columns
from dqx_heal.quality.sql import mentioned


def transforms(view: DatasetView) -> list[tuple[str, str]]:
    """In the order in which they ran before the gate."""
    dataset = view.dataset
    gold = dataset.gold.transform if dataset.gold and dataset.gate_before == "gold" else {}
    return [(name, sql) for name, sql in [*dataset.transform.items(), *gold.items()] if name in view.types]


def with_derived(view: DatasetView, rows: DataFrame) -> DataFrame:
    """For rows under the user's names. The queue stores only the fixes, so no transform is ever applied twice.

    Where a transform overwrote a value that it, or an earlier one, would need again, `stale` is set in BOOK.
    """
    book, steps = F.col(BOOK), transforms(view)
    for place, (name, sql) in enumerate(steps):
        inputs = mentioned([sql], view.types)
        overwritten = [own for own in inputs if own in dict(steps[place:]) and own != name]
        changed = reduce(or_, [_has_changed(view, own) for own in inputs if own != name], F.lit(False))
        value, is_set = F.expr(sql).cast(view.types[name]), is_patched(name, f"{BOOK}.next_patch")
        due, lost = changed & ~is_set, reduce(or_, [~_was_unread(own) for own in overwritten], F.lit(False))
        if name in inputs:
            due |= is_set & _was_unread(name)
            lost |= ~_was_unread(name) & ~_was_recomputed(name) & (column(name).isNotNull() | value.isNull())
        recomputed = F.when(due, F.array_append(book["recomputed"], name)).otherwise(book["recomputed"])
        stale = book["stale_transform"] | F.when(due, lost).otherwise(False)
        rows = rows.withColumns(
            {
                name: F.when(due, value).otherwise(column(name)),
                BOOK: book.withField("recomputed", recomputed).withField("stale_transform", stale),
            }
        )
    return with_columns(rows, _generated(view))


def _generated(view: DatasetView) -> dict[str, Column]:
    """The target computes these whatever the row or a fix says, so the checks must see its values."""
    return {
        name: F.expr(sql).try_cast(view.types[name])
        for name, sql in view.target.generated.items()
        if {name, *mentioned([sql], view.target.types)} <= set(view.types)
    }


def _was_recomputed(name: str) -> Column:
    return F.array_contains(F.col(BOOK)["recomputed"], name)


def _has_changed(view: DatasetView, name: str) -> Column:
    return view.cells.is_changed(name, f"{BOOK}.next_patch") | _was_recomputed(name) | _was_unread(name)


def _was_unread(name: str) -> Column:
    """The delivered text fitted no type, so no transform has seen the value."""
    return entry(f"{BOOK}.{RAW}", name).isNotNull()
