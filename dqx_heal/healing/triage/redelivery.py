"""What happens when the quarantine shows a row that the queue already has.

Merely reading the row again, as after a compaction, changes nothing. It was really delivered again if its
`redelivered_at` is later than the `delivered_at` of its state. The state then takes the later time.

Say order 7 is healed as `placed` on Monday, and replaced by `shipped` on Tuesday. If Wednesday's file has Monday's row
again, that is now the newest version, and gets another pass. If the target still held it, only its time would change.

`arrivals` are the rows just read from the quarantine, with the `violations` that it shows now. A row's *twin* is
another arrival with the same key in the same delivery.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import read_stored_rows
from dqx_heal.healing.apply.written_rows import remember_merged_keys, remembers_writes
from dqx_heal.healing.reason_columns import constant_reason
from dqx_heal.healing.row_conditions import flags_duplicate, only_duplicate_flags, order_column
from dqx_heal.healing.triage.tie_break_losers import has_lost_a_tie_break
from dqx_heal.healing.triage.versions import is_older_version, start_again
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.control.queue import to_state_schema
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.model.reasons.row_status import DeliveryWasWithdrawn
from dqx_heal.model.status import MERGED, OPEN, REJECTED


def remember_earlier_merges(view: DatasetView, writer: Writer, arrivals: DataFrame) -> None:
    """Record in `written` which of the redelivered rows had merged, before their states are reset.

    Say a row merges on Monday, the owner deletes it on Tuesday, and Wednesday's file has it again. If that file is
    withdrawn, the row falls back to Monday's delivery. Only this record then shows that the owner has deleted it since.
    """
    if remembers_writes(view) and writer.mode == "apply":
        states = writer.queue.stored_states().join(arrivals.select("row_id", "redelivered_at"), "row_id")
        remember_merged_keys(view, writer, states.where(F.col("redelivered_at") > F.col("delivered_at")))


def requeue_redelivered_rows(view: DatasetView, states: DataFrame, arrivals: DataFrame, rebuilt: bool) -> DataFrame:
    """Return new states for the arrivals that were delivered again.

    `rebuilt` says that both the quarantine and the target were overwritten, which delivers every row again.
    """
    has_twin = (F.count("*").over(Window.partitionBy("key", "redelivered_at")) > 1).alias("has_twin")
    redelivered = arrivals.select("row_id", "redelivered_at", F.col("violations").alias("violations_now"), has_twin)
    rows = states.join(redelivered, "row_id").where((F.col("redelivered_at") > F.col("delivered_at")) | F.lit(rebuilt))
    rows = rows.withColumn("delivered_at", F.greatest("delivered_at", "redelivered_at"))
    # The target's row, if any, under the key with which the row once merged.
    stored = read_stored_rows(view, rows.select(F.col("merged_key").alias("key")).dropna())
    stored = stored.select(F.col("key").alias("merged_key"), "stored_hash", "stored_order")
    rows = rows.join(stored, "merged_key", "left").withColumn("needs_a_pass", _needs_a_pass(view).eqNullSafe(True))

    violations_now = F.col("violations_now")
    violations = F.when(F.col("status") == MERGED, only_duplicate_flags(view, violations_now)).otherwise(violations_now)
    # Forget the target row that the last pass saw, any change to it, and any approval to replace it. They all predate
    # this delivery.
    requeued = to_state_schema(
        rows.where("needs_a_pass"),
        first_violations=violations_now,
        violations=violations,
        stored_row=F.lit(None),
        target_changed=F.lit(False),
        may_replace=F.lit(False),
    )
    return to_state_schema(rows.where("NOT needs_a_pass")).union(start_again(view, requeued))


def _needs_a_pass(view: DatasetView) -> Column:
    """Tell whether a redelivered row must be healed again, because the target lacks it and it may now belong there."""
    is_merged = F.col("status") == MERGED
    was_withdrawn = F.col("reason") == constant_reason(DeliveryWasWithdrawn())
    was_removed = (is_merged & F.col("stored_hash").isNull()) | was_withdrawn
    if view.dataset.sequence_by:  # a later delivery does not make the row a newer version
        return was_removed
    is_replaced = is_merged & (F.col("stored_hash") != F.col("merged_hash"))  # the target has other content now
    if order_column(view) == INGESTED_AT:
        stored_is_newer = (F.col("stored_order") > F.unix_micros("delivered_at")).eqNullSafe(True)
        is_replaced &= ~stored_is_newer
    return was_removed | is_replaced | is_older_version() | _is_duplicate_without_its_winner(view)


def _is_duplicate_without_its_winner(view: DatasetView) -> Column:
    """Tell whether a row that gave way to a duplicate has now come without that duplicate.

    On Monday A and B come with one key, and A wins. If Tuesday's file has both again, B stays out. If it has only B, B
    gets another pass. If it has B and a new twin C, B faces a new tie-break, unless it was rejected on Monday.
    """
    is_live = F.col("status").isin(MERGED, *OPEN)
    winner_came_too = F.max(is_live).over(Window.partitionBy("key", "redelivered_at"))
    is_alone = ~flags_duplicate(view, F.col("violations_now")) & ~F.col("has_twin")
    was_rejected_as_duplicate = (F.col("status") == REJECTED) & flags_duplicate(view, F.array("signature"))
    loser_came_again = has_lost_a_tie_break() & (is_alone | F.col("has_twin"))
    return ~winner_came_too & (loser_came_again | (was_rejected_as_duplicate & is_alone))
