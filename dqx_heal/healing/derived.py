"""Columns that our pipeline computes, computed again where a fix changed their inputs."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.fixes.apply import typed_view
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.queue import next_cell
from dqx_heal.lakehouse.text import BOOK, names, overlaid, text_map
from dqx_heal.model.violation import type_rule
from dqx_heal.quality.sql import mentioned


def with_derived(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Extend `next_patch`. The queue stores only the fixes, so no transform is ever applied twice."""
    dataset, book = view.dataset, F.col(BOOK)
    gold = dataset.gold.transform if dataset.gold and dataset.gate_before == "gold" else {}
    for name, sql in [*dataset.transform.items(), *gold.items()]:
        inputs, patched = mentioned([sql], view.types), F.map_keys(book["next_patch"])
        due = F.arrays_overlap(patched, names(inputs)) & ~F.array_contains(patched, name)
        if name in inputs:  # it rewrites its own column, and has yet to see a value that did not fit its type
            due = F.array_contains(patched, name) & F.array_contains(book["first_violations"], type_rule(name))
        if name in view.types:
            value = F.when(due, text_map({name: to_text(F.expr(sql).cast(view.types[name]), view.types[name])}))
            extended = book.withField("next_patch", overlaid(book["next_patch"], value))
            rows = typed_view(rows, view.types, next_cell).select(extended.alias(BOOK)).select(f"{BOOK}.*")
    return rows
