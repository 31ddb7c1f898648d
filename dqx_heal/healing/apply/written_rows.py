"""Remembering what our own gate wrote to the target, so that a heal can tell when someone else has changed it.

An UPDATE by the table's owner may leave `_ingested_at` as it was, and a DELETE leaves nothing at all. So the table
`written` keeps the `key`, the `_ingested_at` and the `hash` of each row that landed. A row that was quarantined while
the target held its key has an entry too, without a hash. `stored_until` is the last delivery that the gate had checked.
A merged row gets such an entry before its state stops telling of the merge.
Under `sequence_by`, `sequence` is that column's text.
"""

from dataclasses import replace
from datetime import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import INSERT, UPDATE
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.control.records import append_rows
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import BOOKKEEPING, column, types_of


def remembers_writes(view: DatasetView) -> bool:
    """Tell whether our gate writes the target, and a key can have several versions."""
    return view.dataset.source is not None and not view.dataset.is_keyless and INGESTED_AT in view.merged_types


def start_remembering(view: DatasetView, writer: Writer) -> None:
    """Create `written` if it is missing, as after an upgrade. The target's present rows then count as our writes."""
    if remembers_writes(view) and not view.tables.written.exists():
        _append(view, writer, view.tables.target.read(), F.lit(True), F.col(INGESTED_AT))


def remember_delivered_rows(
    view: DatasetView, writer: Writer, rows: DataFrame, landed: Column, until: datetime, target_is_new: bool
) -> None:
    """Record checked rows whose key the target holds, after the gate has written those that `landed`."""
    view = replace(view)  # looks the columns up again, since the delivery may have added some
    if not remembers_writes(view):
        return
    if not target_is_new:  # a new target holds only these rows, which must not be recorded twice
        start_remembering(view, writer)
    _append(view, writer, rows, landed, F.lit(until))


def remember_merged_keys(view: DatasetView, writer: Writer, states: DataFrame) -> None:
    """Record that the target held the keys of those `states` that a heal wrote to it."""
    if remembers_writes(view) and view.tables.written.exists():
        merged = states.where(F.col("action").isin(INSERT, UPDATE))
        times = [f"delivered_at AS {name}" for name in (INGESTED_AT, "stored_until")]
        append_rows(writer.tables.written, merged.selectExpr("merged_key AS key", "string(null) AS hash", *times))


def remember_stored_keys(view: DatasetView, writer: Writer, keys: DataFrame, until: datetime) -> None:
    """Record which of the keys in `keys.key` the target holds now."""
    if remembers_writes(view) and view.tables.written.exists():
        stored = view.target.near(keys).withColumn(BOOKKEEPING, view.target.key_text())
        stored = stored.join(keys.select(F.col("key").alias(BOOKKEEPING)), BOOKKEEPING, "left_semi")
        _append(view, writer, stored, F.lit(False), F.lit(until))


def _append(view: DatasetView, writer: Writer, rows: DataFrame, landed: Column, until: Column) -> None:
    types = types_of(rows.schema)

    def value(name: str) -> Column:
        return (column(name) if name in types else F.lit(None)).try_cast(view.target.types[name])

    key = view.key_of(lambda name: to_text(column(name), types[name]))
    row_hash = F.when(landed, view.hash_of(value))
    entry = [key.alias("key"), row_hash.alias("hash"), F.col(INGESTED_AT), until.alias("stored_until")]
    if sequence_by := view.dataset.sequence_by:
        entry.append(to_text(column(sequence_by), types[sequence_by]).alias("sequence"))
    append_rows(writer.tables.written, rows.select(*entry))
