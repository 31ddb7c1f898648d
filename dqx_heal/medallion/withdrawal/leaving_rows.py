"""Works out which rows a withdrawal takes out of the target, and which rows they had replaced. It writes nothing.

A row is known by its `key`, its `time` (the `_ingested_at`) and the `hash` of its content. Its time nearly always
tells which delivery it came from. The exception is a row whose order was in doubt: it has the time of the other
file's row with its key.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import reduce

from pyspark.sql import DataFrame, Window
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
    """Tells the rows of withdrawn deliveries from all others."""

    times: dict[datetime, datetime]  # each time that their rows can have, and the delivery that it means
    exceptions: DataFrame | None  # rows whose time may mislead, each with the truth in `came_from_withdrawn`

    @classmethod
    def load(cls, view: DatasetView, history: DeliveryHistory) -> "WithdrawnRows":
        frames = []
        if view.tables.withdrawn_merges.exists():
            frames.append(view.tables.withdrawn_merges.read().select(*_IDENTITY, F.lit(True)))
        if (live := read_merges_at_moved_times(view, history.deliveries)) is not None:
            frames.append(live.select(*_IDENTITY, F.lit(False)))
        if (withdrawn := read_merges_at_moved_times(view, history.withdrawn)) is not None:
            frames.append(withdrawn.select(*_IDENTITY, F.lit(True)))
        times = _times_in_target(history.withdrawn.values())
        if not frames:
            return cls(times, None)
        merges = reduce(DataFrame.union, frames).toDF(*_IDENTITY, "withdrawn")
        exceptions = merges.groupBy(*_IDENTITY).agg(F.bool_and("withdrawn").alias("came_from_withdrawn"))
        return cls(times, fetch_if_few(exceptions))

    def mark(self, rows: DataFrame) -> DataFrame:
        """Add `is_withdrawn`."""
        by_time = in_deliveries(self.times, "time").eqNullSafe(True)
        if self.exceptions is None:
            return rows.withColumn("is_withdrawn", by_time)
        rows = rows.join(self.exceptions, _IDENTITY, "left")
        return rows.withColumn("is_withdrawn", F.coalesce("came_from_withdrawn", by_time)).drop("came_from_withdrawn")


def _times_in_target(deliveries: Iterable[Delivery]) -> dict[datetime, datetime]:
    """Map each `_ingested_at` that these deliveries' rows can have in the target to its delivery."""
    times = {}
    for delivery in deliveries:
        times[delivery.ingested_at] = delivery.ingested_at
        if not delivery.may_be_newer_than_its_place:
            times[delivery.place] = delivery.ingested_at
    return times


def find_leaving_rows(view: DatasetView, withdrawn: WithdrawnRows) -> DataFrame:
    """Return the withdrawn rows in the target. A row that a withdrawn file removed is listed too, without a hash."""
    time, content = F.col(INGESTED_AT).alias("time"), view.hash_of(column).alias("hash")
    stored = view.tables.target.read().select(view.target.key_text().alias("key"), time, content)
    leaving = withdrawn.mark(stored).where("is_withdrawn").select(*_IDENTITY)
    if view.tables.withdrawn.exists():
        removed = view.tables.withdrawn.read().where(in_deliveries(withdrawn.times, FROM_DELIVERY))
        leaving = leaving.union(removed.select(F.to_json(F.array(ROW_KEY)), FROM_DELIVERY, F.lit(None).cast("string")))
    return leaving.distinct()


def trace_back(view: DatasetView, history: DeliveryHistory, withdrawn: WithdrawnRows, leaving: DataFrame) -> DataFrame:
    """Follow each leaving row back through the rows that it replaced, to the first that was not withdrawn.

    Return `key`, `since` (the time of the earliest withdrawn row on the way), and the restored row's slots and
    `restored_time`. Those are null if the key was not in the target then.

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
    for _ in history.withdrawn:  # each step passes a withdrawn delivery
        replaced = _join_replaced_rows(to_follow, overwritten).select(
            "key",
            F.col("time").alias("since"),
            *slot.values(),
            F.col("restored_time").alias("time"),
            F.col("restored_hash").alias("hash"),
        )
        replaced = withdrawn.mark(replaced)
        restored = replaced.where("NOT is_withdrawn")
        traced.append(restored.selectExpr("key", "since", *slot.values(), "time AS restored_time"))
        to_follow = replaced.where("is_withdrawn").select(*_IDENTITY)
        if to_follow.isEmpty():
            break
    return reduce(DataFrame.union, traced)


def _join_replaced_rows(rows: DataFrame, overwritten: DataFrame) -> DataFrame:
    """Join each row with the one that it replaced, if any. The owner may have edited it, so its hash need not match."""
    same_hash = (F.col(REPLACED_BY_HASH) == F.col("hash")).eqNullSafe(True)
    same_time = F.col(REPLACED_BY) == F.col("time")
    # Formats 1 and 2 tell only when a healed row was last delivered.
    is_delivered_again = same_hash & (F.col(REPLACED_BY) > F.col("time")) & (F.col("restored_time") < F.col("time"))
    is_itself = F.col("restored_time").eqNullSafe(F.col("time")) & F.col("restored_hash").eqNullSafe(F.col("hash"))
    link = (F.col("replaced_key") == F.col("key")) & (same_time | is_delivered_again) & ~is_itself
    joined = rows.join(overwritten.withColumnRenamed("key", "replaced_key"), link, "left")
    preferences = [same_time, same_hash, F.col(REPLACED_BY_HASH).isNull(), F.col("arrival")]
    best_first = Window.partitionBy("key").orderBy(*map(F.desc, preferences))
    return joined.withColumn("choice", F.row_number().over(best_first)).where("choice = 1")
