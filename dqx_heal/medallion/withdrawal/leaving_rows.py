"""Works out which rows a withdrawal takes out of the target, and which rows they had replaced. It writes nothing.

A row is known by its `key`, its `time` (the `_ingested_at`) and the `hash` of its content. The target does not say
which delivery a row came from, so we go by its time, which `version_order` may have moved. Say three deliveries have
order 7:

    Arrives  File                         The row's time  Which is
    09:00    2026-03-03.csv               09:00           Its own arrival, as for nearly all rows
    10:00    2026-03-02.csv               before 09:00    Its file's *place*: a time that sorts it before newer files
    11:00    2026-03-02.csv, saved again  09:00           The first row's time: this edit may be older or newer

The gate quarantines the third row. If a heal then merges it, it looks like a row of 3 March. So for a row that a heal
merged under a moved time, we look up its key, time and hash instead.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import reduce

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import types_with_lineage
from dqx_heal.healing.few_rows import fetch_if_few
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control.archive import slots
from dqx_heal.lakehouse.target import FROM_DELIVERY, INGESTED_AT
from dqx_heal.lakehouse.text import column
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.gate_rows import in_deliveries
from dqx_heal.medallion.ingest_records import Delivery
from dqx_heal.medallion.overwritten_rows import REPLACED_BY, REPLACED_BY_HASH, read_overwritten_rows
from dqx_heal.medallion.withdrawal.queued_rows import read_merges_at_moved_times
from dqx_heal.settings.dataset import ROW_KEY

_IDENTITY = ["key", "time", "hash"]


@dataclass(frozen=True)
class WithdrawnRows:
    """Tells whether a row came from a withdrawn delivery."""

    delivery_by_row_time: dict[datetime, datetime]  # from each `time` that such a row can have to its `ingested_at`
    moved_merges: DataFrame | None  # `key`, `time`, `hash` and `came_from_withdrawn` of merges under a moved time

    @classmethod
    def load(cls, view: DatasetView, history: DeliveryHistory) -> "WithdrawnRows":
        def labelled(merges: DataFrame, *, came_from_withdrawn: bool) -> DataFrame:
            return merges.select(*_IDENTITY, F.lit(came_from_withdrawn).alias("came_from_withdrawn"))

        frames = []
        if view.tables.withdrawn_merges.exists():  # saved by each withdrawal, before it clears the quarantine
            frames.append(labelled(view.tables.withdrawn_merges.read(), came_from_withdrawn=True))
        if (staying := read_merges_at_moved_times(view, history.deliveries)) is not None:
            frames.append(labelled(staying, came_from_withdrawn=False))
        if (being_withdrawn := read_merges_at_moved_times(view, history.withdrawn)) is not None:
            frames.append(labelled(being_withdrawn, came_from_withdrawn=True))
        times = _times_in_target(history.withdrawn.values())
        if not frames:
            return cls(times, None)
        # A row stays if a delivery that is not withdrawn has it too.
        only_from_withdrawn = F.bool_and("came_from_withdrawn").alias("came_from_withdrawn")
        moved_merges = reduce(DataFrame.union, frames).groupBy(*_IDENTITY).agg(only_from_withdrawn)
        return cls(times, fetch_if_few(moved_merges))

    def add_is_withdrawn(self, rows: DataFrame) -> DataFrame:
        """Add `is_withdrawn` to rows that have `key`, `time` and `hash`."""
        by_time = in_deliveries(self.delivery_by_row_time, "time").eqNullSafe(True)
        if self.moved_merges is None:
            return rows.withColumn("is_withdrawn", by_time)
        rows = rows.join(self.moved_merges, _IDENTITY, "left")
        return rows.withColumn("is_withdrawn", F.coalesce("came_from_withdrawn", by_time)).drop("came_from_withdrawn")


def _times_in_target(deliveries: Iterable[Delivery]) -> dict[datetime, datetime]:
    """Map each `_ingested_at` that these deliveries' rows can have in the target to its delivery."""
    times = {}
    for delivery in deliveries:
        times[delivery.ingested_at] = delivery.ingested_at
        if not delivery.may_be_newer_than_its_place:  # the second delivery in the table above, but not the third
            times[delivery.place] = delivery.ingested_at
    return times


def find_leaving_rows(view: DatasetView, withdrawn_rows: WithdrawnRows) -> DataFrame:
    """Return `key`, `time` and `hash` of the target's rows that came from a withdrawn delivery.

    In a dataset without a key, a corrected file deletes the rows that it no longer has. Withdrawing it must undo that,
    so each deletion is listed too, with that delivery's time and no hash.
    """
    time, content = F.col(INGESTED_AT).alias("time"), view.hash_of(column).alias("hash")
    stored = view.tables.target.read().select(view.target.key_text().alias("key"), time, content)
    leaving = withdrawn_rows.add_is_withdrawn(stored).where("is_withdrawn").select(*_IDENTITY)
    removed_keys = view.tables.removed_keys
    if removed_keys.exists():
        removed = removed_keys.read().where(in_deliveries(withdrawn_rows.delivery_by_row_time, FROM_DELIVERY))
        key, no_hash = F.to_json(F.array(ROW_KEY)).alias("key"), F.lit(None).cast("string").alias("hash")
        leaving = leaving.union(removed.select(key, F.col(FROM_DELIVERY).alias("time"), no_hash))
    return leaving.distinct()


def trace_back(
    view: DatasetView, history: DeliveryHistory, withdrawn_rows: WithdrawnRows, leaving: DataFrame
) -> DataFrame:
    """Follow each leaving row back through the rows that it replaced, to the first that was not withdrawn.

    Return `key`, `since` (the time of the earliest withdrawn row on the way), and the restored row: its cells, as
    c0, c1, ..., and its `restored_time`. Those are null if the key was not in the target then.

    Say Wednesday's row replaced Tuesday's, which replaced Monday's, and both later files are withdrawn. Then Monday's
    row is restored, and `since` is Tuesday.
    """
    types = types_with_lineage(view)
    slot = slots(types)
    overwritten = read_overwritten_rows(view, types)
    if overwritten is None:
        nothing = {slot[name]: F.lit(None).cast(kind) for name, kind in types.items()}
        nothing["restored_time"] = F.lit(None).cast("timestamp")
        return leaving.select("key", F.col("time").alias("since")).withColumns(nothing)
    content = view.hash_of(lambda name: F.col(slot[name]))
    overwritten = overwritten.withColumns({"restored_time": F.col(slot[INGESTED_AT]), "restored_hash": content})
    traced = []
    to_follow = leaving
    for _ in history.withdrawn:  # a chain has at most one row of each withdrawn delivery
        replaced = _join_replaced_rows(to_follow, overwritten).select(
            "key",
            F.col("time").alias("since"),
            *slot.values(),
            F.col("restored_time").alias("time"),
            F.col("restored_hash").alias("hash"),
        )
        replaced = withdrawn_rows.add_is_withdrawn(replaced)
        restored = replaced.where("NOT is_withdrawn")
        traced.append(restored.selectExpr("key", "since", *slot.values(), "time AS restored_time"))
        to_follow = replaced.where("is_withdrawn").select(*_IDENTITY)
        if to_follow.isEmpty():
            break
    return reduce(DataFrame.union, traced)


def _join_replaced_rows(rows: DataFrame, overwritten: DataFrame) -> DataFrame:
    """Join each row with the record of the row that it replaced, if any. A record in `overwritten` has:

        restored_time, restored_hash   the row that was replaced, with its cells
        REPLACED_BY, REPLACED_BY_HASH  the time and the hash of the row that took its place
        arrival                        a number that is greater for a later record

    The key and the time make the link. The hash need not match, since the owner may have edited the row since.
    """
    same_hash = (F.col(REPLACED_BY_HASH) == F.col("hash")).eqNullSafe(True)
    same_time = F.col(REPLACED_BY) == F.col("time")
    fits_old_format = same_hash & _fits_record_of_old_heal()
    would_restore_itself = F.col("restored_time").eqNullSafe(F.col("time")) & F.col("restored_hash").eqNullSafe(
        F.col("hash")
    )
    link = (F.col("replaced_key") == F.col("key")) & (same_time | fits_old_format) & ~would_restore_itself
    joined = rows.join(overwritten.withColumnRenamed("key", "replaced_key"), link, "left")
    # Several records can fit, since rows of one key can share a time. Prefer, in this order, the record that:
    preferences = [
        same_time,  # names this row's time
        same_hash,  # names this row's content
        F.col(REPLACED_BY_HASH).isNull(),  # names no content, as the gate's do, over one that names other content
        F.col("arrival"),  # was written last
    ]
    best_first = Window.partitionBy("key").orderBy(*map(F.desc, preferences))
    return joined.withColumn("choice", F.row_number().over(best_first)).where("choice = 1")


def _fits_record_of_old_heal() -> Column:
    """Tell whether the row's time lies between the replaced row's and REPLACED_BY, as in stored formats 1 and 2.

    There REPLACED_BY is when the healed row was last delivered. If Tuesday's row replaced Monday's, and came again on
    Wednesday, the record says Wednesday, while the target says Tuesday.
    """
    return (F.col(REPLACED_BY) > F.col("time")) & (F.col("restored_time") < F.col("time"))
