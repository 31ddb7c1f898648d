"""Takes a withdrawn delivery's rows out of the quarantine and the queue.

A quarantined row has two times. FROM_DELIVERY is when its file arrived, and names the delivery. `_ingested_at` orders
the versions of a key. It is usually the same, but is *moved* if, say, an old file arrives late (see `leaving_rows`).
"""

from collections.abc import Collection
from datetime import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import INSERT, UNCHANGED, UPDATE, read_stored_rows, types_with_lineage
from dqx_heal.healing.few_rows import fetch_if_few
from dqx_heal.healing.reason_columns import constant_reason
from dqx_heal.healing.row_conditions import only_duplicate_flags
from dqx_heal.healing.triage.arrivals import to_arrivals
from dqx_heal.healing.triage.delivery_order import GainedRows, with_stated_times
from dqx_heal.healing.triage.versions import is_older_version, start_again
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.control.archive import slots
from dqx_heal.lakehouse.control.queue import ONCE_MERGED, to_state_schema
from dqx_heal.lakehouse.target import FROM_DELIVERY, INGESTED_AT
from dqx_heal.medallion.gate_rows import EPOCH, in_deliveries, to_micros
from dqx_heal.medallion.ingest_records import Delivery
from dqx_heal.model.reasons.row_status import DeliveryWasWithdrawn, RemovedFromFile
from dqx_heal.model.status import MERGED, PENDING, REJECTED, SUPERSEDED

_MOVED_DELIVERIES = f"SELECT DISTINCT {FROM_DELIVERY} FROM {{table}} WHERE {INGESTED_AT} != {FROM_DELIVERY}"


def delivery_in_quarantine(view: DatasetView) -> str:
    """Return SQL for the delivery that a quarantined row came from. Rows from before format 3 do not name theirs."""
    has_column = FROM_DELIVERY in view.tables.quarantine.schema().names
    return f"coalesce({FROM_DELIVERY}, {INGESTED_AT})" if has_column else INGESTED_AT


def _is_from(view: DatasetView, delivery: Delivery) -> str:
    return f"unix_micros({delivery_in_quarantine(view)}) = {to_micros(delivery.ingested_at)}L"


def read_quarantined_rows(view: DatasetView, delivery: Delivery) -> DataFrame:
    """Return `row_id`, `key` and `delivered_at` of the delivery's rows that have errors."""
    return _read_quarantine(view, _is_from(view, delivery))


def _read_quarantine(view: DatasetView, condition: str | Column) -> DataFrame:
    rows = with_stated_times(view, view.tables.quarantine.read().where(condition))
    uncounted = GainedRows(rows, count=0)  # a count would only speed up the numbering of identical rows
    return to_arrivals(view, uncounted).select("row_id", "key", "delivered_at")


def read_merged_states(view: DatasetView, delivery: Delivery) -> DataFrame:
    """Return the states of the delivery's rows that a heal has merged."""
    merged = view.tables.queue.stored_states().where(F.col("status") == MERGED)
    return merged.join(read_quarantined_rows(view, delivery), "row_id", "left_semi")


def read_unmerged_keys(view: DatasetView, delivery: Delivery) -> DataFrame:
    """Return the `key` of each of the delivery's quarantined rows that no heal has merged."""
    rows = read_quarantined_rows(view, delivery)
    if view.tables.queue.has_rows():
        rows = rows.join(view.tables.queue.stored_states().where(F.col("status") == MERGED), "row_id", "left_anti")
    return rows.select("key").distinct()


def read_merges_at_moved_times(view: DatasetView, deliveries: Collection[datetime]) -> DataFrame | None:
    """Return `key`, `time` and `hash` of these deliveries' rows that a heal wrote with a moved `_ingested_at`."""
    quarantine = view.tables.quarantine
    if not view.tables.queue.has_rows() or FROM_DELIVERY not in quarantine.schema().names:
        return None
    moved = {row[FROM_DELIVERY] for row in quarantine.query(_MOVED_DELIVERIES)} & set(deliveries)
    if not moved:
        return None
    rows = _read_quarantine(view, in_deliveries(moved, FROM_DELIVERY) & (F.col(INGESTED_AT) != F.col(FROM_DELIVERY)))
    merged = view.tables.queue.stored_states().where(F.col("action").isin(INSERT, UPDATE))
    merged = merged.join(rows, ["row_id", "delivered_at"], "left_semi")
    return merged.selectExpr("merged_key AS key", "delivered_at AS time", "merged_hash AS hash")


def take_out_of_queue(view: DatasetView, writer: Writer, delivery: Delivery, leaving_keys: DataFrame) -> None:
    """Supersede the delivery's queued rows, and give another pass to the rows that had given way to them.

    `leaving_keys` has each `key` whose row has left the target, and `since`, the time of its earliest withdrawn row.

    - A row that only this delivery had is superseded, unless it was rejected. Its `delivered_at` becomes 1970, so that
      it counts as new whenever it is delivered again.
    - A row that an earlier delivery had too gets that delivery's time back.
    - A row that gave way to a withdrawn one, or whose merge the target has lost, is queued again.
    - Any other waiting row goes on waiting, since a person may have decided it. The next heal looks at it again.
    """
    affected = to_state_schema(
        _read_affected_states(view, delivery, leaving_keys),
        "must_supersede",  # these two are no columns of a state, so they must be named to be kept
        "must_requeue",
        must_supersede=_came_only_with_withdrawn_delivery() & (F.col("status") != REJECTED),
        must_requeue=(_was_pushed_aside() | _has_lost_its_merge()).eqNullSafe(True),
        delivered_at=_time_without_withdrawn_delivery(),
        stored_row=F.when(~_key_has_left(), F.col("stored_row")),  # else forget the target row that the last pass saw
    )
    states = fetch_if_few(affected)
    if states is None:
        return
    superseded = to_state_schema(
        states.where("must_supersede"),
        status=F.lit(SUPERSEDED),
        reason=constant_reason(DeliveryWasWithdrawn()),
        delivered_at=F.lit(EPOCH),
        shelf=F.lit(0),
        **dict.fromkeys(ONCE_MERGED, F.lit(None)),
    )
    staying = to_state_schema(states.where("NOT must_supersede AND NOT must_requeue"))
    requeued = _requeue(view, states.where("NOT must_supersede AND must_requeue"))
    writer.tables.queue.update(superseded.union(staying).union(requeued))


def _read_affected_states(view: DatasetView, delivery: Delivery, leaving_keys: DataFrame) -> DataFrame:
    """Return the states of the keys that left the target, or that the delivery had in the quarantine. They gain:

    since                     As in `leaving_keys`, or null if the key's row did not leave the target
    in_withdrawn              Whether the withdrawn delivery had this very row
    withdrawn_times           The times of the withdrawn delivery's quarantined rows with this key
    time_in_other_delivery    The row's time in the latest other delivery that has it, or null if none does
    stored_hash, stored_time  Of the row that the target now holds for the key
    """
    withdrawn_rows = read_quarantined_rows(view, delivery)
    withdrawn_times = withdrawn_rows.groupBy("key").agg(F.collect_set("delivered_at").alias("withdrawn_times"))
    others = _read_quarantine(view, f"NOT {_is_from(view, delivery)}")
    stored_time = F.col(slots(types_with_lineage(view))[INGESTED_AT]).alias("stored_time")
    stored = read_stored_rows(view, leaving_keys.select("key").union(withdrawn_times.select("key")))
    return (
        view.tables.queue.all_states()
        .withColumn("target_key", F.coalesce("merged_key", "key"))
        .join(leaving_keys.selectExpr("key AS target_key", "since"), "target_key", "left")
        .join(withdrawn_times, "key", "left")
        .where("since IS NOT NULL OR withdrawn_times IS NOT NULL")
        .join(stored.select(F.col("key").alias("target_key"), "stored_hash", stored_time), "target_key", "left")
        .join(withdrawn_rows.selectExpr("row_id", "true AS in_withdrawn"), "row_id", "left")
        .join(others.selectExpr("row_id", "delivered_at AS time_in_other_delivery"), "row_id", "left")
        .fillna({"in_withdrawn": False})
    )


def _key_has_left() -> Column:
    """Tell whether the withdrawal took the row of this key out of the target."""
    return F.col("since").isNotNull()


def _came_only_with_withdrawn_delivery() -> Column:
    return F.col("in_withdrawn") & F.col("time_in_other_delivery").isNull()


def _time_without_withdrawn_delivery() -> Column:
    """Return the row's new `delivered_at`: its time in an earlier delivery, if the withdrawn one repeated it.

    The time only goes back. Moved forward, it would hide a later delivery that no heal has read yet.
    """
    other_time = F.when(F.col("in_withdrawn"), F.col("time_in_other_delivery"))
    return F.least("delivered_at", other_time)  # `least` ignores a null


def _was_pushed_aside() -> Column:
    """Tell whether a row gave way to a newer version, to a withdrawn duplicate, or to a correction of its file."""
    was_removed = F.col("reason") == constant_reason(RemovedFromFile())
    has_withdrawn_duplicate = F.array_contains("withdrawn_times", F.col("delivered_at"))  # same key, and same time
    return is_older_version() | was_removed | ((F.col("status") == SUPERSEDED) & has_withdrawn_duplicate)


def _has_lost_its_merge() -> Column:
    """Tell whether a merged row must be healed again, because the withdrawal changed its key's row in the target.

    Say Tuesday's file is withdrawn. The cases are:

        was_rolled_back        This row's time is Tuesday or later, and its key went back to before Tuesday
        relied_on_leaving_row  The heal wrote nothing, as Tuesday's row had the same values. Or this row was newer than
                               the one that the target is back at
        is_now_older           Sunday and Tuesday delivered this row, and the target has Monday's, which now wins

    The last two count only if the target lacks what the row merged as. That alone is not enough: a row that the
    table's owner deleted or edited stays merged.
    """
    delivered_at, stored_time, other_time = F.col("delivered_at"), F.col("stored_time"), F.col("time_in_other_delivery")
    was_rolled_back = delivered_at >= F.col("since")
    relied_on_leaving_row = _key_has_left() & ((F.col("action") == UNCHANGED) | (stored_time < delivered_at))
    is_now_older = F.col("in_withdrawn") & (other_time < delivered_at) & (other_time < stored_time)
    is_not_stored = ~F.col("stored_hash").eqNullSafe(F.col("merged_hash"))
    return (F.col("status") == MERGED) & (was_rolled_back | (is_not_stored & (relied_on_leaving_row | is_now_older)))


def _requeue(view: DatasetView, states: DataFrame) -> DataFrame:
    """Queue merged or superseded rows again. Staging sees whether they are out of date before anything fixes them."""
    requeued = start_again(view, states).join(states.selectExpr("row_id", "shelf AS old_shelf"), "row_id")
    return to_state_schema(
        requeued,
        violations=only_duplicate_flags(view, F.col("violations")),
        # A row that was undone waits for a person, whose decision does not reach a row on shelf 0.
        shelf=F.when(F.col("status") == PENDING, 0).otherwise(F.col("old_shelf")),
        **dict.fromkeys(ONCE_MERGED, F.lit(None)),
    )


def delete_from_quarantine(view: DatasetView, writer: Writer, delivery: Delivery) -> None:
    quarantine = writer.tables.quarantine
    quarantine.execute(f"DELETE FROM {quarantine.sql_name} WHERE {_is_from(view, delivery)}")
