"""Appending to the table `written`, our record of what the target held, by which we notice other people's changes.

The target cannot tell us of those: its owner's UPDATE may leave `_ingested_at` as it was, and a DELETE leaves nothing.

    Column        Holds
    key           The row's key
    hash          The hash of a row that the quality gate wrote. Null in an entry that only says "the key was there"
    _ingested_at  The row's own
    stored_until  The time of the latest delivery at which the target is known to have held the key
    sequence      The row's `sequence_by` as text, if the dataset has that setting

On Monday the gate writes order 7, and records its hash. On Tuesday a new version of order 7 is quarantined, which gives
an entry without a hash. On Wednesday a heal fixes that version, and looks at the target. If order 7 is gone, the owner
has deleted it, and the heal asks a person. If it has a hash that we never wrote, the owner has edited it. The heal
then asks too, unless `sequence_by` says which version is newer.

`merge_actions` reads the table for that. In `medallion`, `earlier_writes` reads it so that a repeated or late file does
not undo the owner's changes, and `withdrawal` so that it does not bring back a row that the owner deleted.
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

_KEY = f"{BOOKKEEPING}_key"  # the key as text, under a name that no column of the user's has


def remembers_writes(view: DatasetView) -> bool:
    """Tell whether the dataset keeps `written`: our gate writes its target, and a key can have several versions."""
    return view.dataset.source is not None and not view.dataset.is_keyless and INGESTED_AT in view.merged_types


def start_remembering(view: DatasetView, writer: Writer) -> None:
    """Create `written` if it is missing, as after an upgrade. The target's present rows then count as our writes."""
    if remembers_writes(view) and not view.tables.written.exists():
        _append(view, writer, view.tables.target.read(), has_hash=F.lit(True), stored_until=F.col(INGESTED_AT))


def remember_delivered_rows(
    view: DatasetView, writer: Writer, rows: DataFrame, landed: Column, until: datetime, target_is_new: bool
) -> None:
    """Record the rows of a delivery whose keys the target now holds. Those that `landed` in it get a hash."""
    view = _without_cached_columns(view)  # the delivery may have added columns
    if not remembers_writes(view):
        return
    if not target_is_new:  # a new target holds only these rows, which must not be recorded twice
        start_remembering(view, writer)
    _append(view, writer, rows, has_hash=landed, stored_until=F.lit(until))


def _without_cached_columns(view: DatasetView) -> DatasetView:
    """Return a copy of the view. It has the same fields, and none of the cached properties."""
    return replace(view)


def remember_merged_keys(view: DatasetView, writer: Writer, states: DataFrame) -> None:
    """Record that the target held the keys of those queue `states` that a heal inserted or updated.

    A heal's merge is recorded only in the row's state. So call this before a redelivery or withdrawal resets the state.
    """
    if remembers_writes(view) and view.tables.written.exists():
        merged = states.where(F.col("action").isin(INSERT, UPDATE))
        times = [f"delivered_at AS {name}" for name in (INGESTED_AT, "stored_until")]
        append_rows(writer.tables.written, merged.selectExpr("merged_key AS key", "string(null) AS hash", *times))


def remember_stored_keys(view: DatasetView, writer: Writer, keys: DataFrame, until: datetime) -> None:
    """Record which of the keys in `keys.key` the target holds now."""
    if remembers_writes(view) and view.tables.written.exists():
        stored = view.target.rows_that_may_have_keys(keys).withColumn(_KEY, view.target.key_text())
        stored = stored.join(keys.select(F.col("key").alias(_KEY)), _KEY, "left_semi")
        _append(view, writer, stored, has_hash=F.lit(False), stored_until=F.lit(until))


def _append(view: DatasetView, writer: Writer, rows: DataFrame, has_hash: Column, stored_until: Column) -> None:
    """Append an entry for each of the rows, which have the user's column names."""
    types = types_of(rows.schema)

    def value_in_target(name: str) -> Column:
        return (column(name) if name in types else F.lit(None)).try_cast(view.target.types[name])

    key = view.key_of(lambda name: to_text(column(name), types[name]))
    row_hash = F.when(has_hash, view.hash_of(value_in_target))
    entry = [key.alias("key"), row_hash.alias("hash"), F.col(INGESTED_AT), stored_until.alias("stored_until")]
    if sequence_by := view.dataset.sequence_by:
        entry.append(to_text(column(sequence_by), types[sequence_by]).alias("sequence"))
    append_rows(writer.tables.written, rows.select(*entry))
