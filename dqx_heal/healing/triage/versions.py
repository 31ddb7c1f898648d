"""Superseding the older versions of a key, and bringing them back when the newer one is dropped.

A version stays superseded only while a newer one is in the target or may still get there. This module compares the
rows of the queue with each other. Staging compares them with the target.

Order 7 is quarantined on Monday and again on Tuesday, so Monday's row is superseded. If a person then rejects Tuesday's
row, Monday's is *revived*: it gets another pass. It is not if a third version has merged meanwhile.

A row is *open* if it is pending or waits for a person. The queue is read in these ways:

    in_play                           The rows of this pass, the new ones included
    waiting                           The rows outside this pass that wait for a person
    stored_states                     All rows but the new ones, which have no stored state yet
    all_states, and `{table}` in SQL  All rows
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.apply.cells import Cells
from dqx_heal.healing.reason_columns import constant_reason
from dqx_heal.healing.row_conditions import (
    doubts_key_or_order,
    flags_duplicate,
    has_key,
    only_duplicate_flags,
    uniqueness_signatures,
)
from dqx_heal.healing.triage.derived_changes import drop_derived_changes
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control.queue import Queue, to_state_schema
from dqx_heal.lakehouse.repeated_values import rows_that_may_repeat
from dqx_heal.lakehouse.text import sort_number
from dqx_heal.model.reasons.reason import Reason
from dqx_heal.model.reasons.row_status import CheckedAgain, NewerVersionExists, RemovedFromFile, StillUndone
from dqx_heal.model.sql_quoting import literal
from dqx_heal.model.status import ESCALATED, MERGED, OPEN, PENDING, REJECTED, SUPERSEDED, statuses_changed_by
from dqx_heal.model.violation import UNDONE
from dqx_heal.settings.dataset import ROW_KEY

# SQL over states. A row is *dropped* if it will never reach the target under its key: it was rejected, was superseded
# for another reason than a newer version (such as a tie-break), or merged under a corrected key.
_IS_DROPPED = f"(status = '{REJECTED}' OR (status = '{SUPERSEDED}' AND reason != :newer_exists) OR merged_key != key)"
_IS_MERGED = f"status = '{MERGED}' AND merged_key = key"
_LAST_MERGE = "max(CASE WHEN merged_key = key THEN pass_no ELSE -1 END) AS last_merge"  # its pass, or -1 if none
_NOTHING_MERGED_SINCE = "last_merge < pass_no"  # what merged after a row was superseded is newer than that row


def is_older_version() -> Column:
    """Tell whether a row was superseded by a newer version, and not by a duplicate."""
    return (F.col("status") == SUPERSEDED) & (F.col("reason") == constant_reason(NewerVersionExists()))


def supersede_older_versions(view: DatasetView, queue: Queue) -> DataFrame | None:
    """Return new states for the open rows that have a newer version in the queue, or None if there can be none.

    A row's `order` is its `sequence_by` cell, or else the time of its delivery. A duplicate that came in the same
    delivery as its key's newest row is no version of that row, and stays.
    """
    if not _may_have_versions(view, queue):
        return None
    sequence_by = view.dataset.sequence_by
    cells = Cells({sequence_by: view.types[sequence_by]} if sequence_by else {})
    rows = queue.in_play(cells.types).unionByName(queue.waiting(cells.types))
    is_open = F.col("status").isin(*statuses_changed_by("newer version"))
    rows = rows.where(is_open & has_key(view) & ~doubts_key_or_order(view, F.col("violations")))
    if not sequence_by:
        # A merged row can be the newer version too. If it merged on Monday and came again on Wednesday, it beats
        # Tuesday's open row. Staging would miss that, since the new time is in the row's state and not in the target.
        merged = queue.stored_states().where(_IS_MERGED).join(rows.select("key"), "key", "left_semi")
        rows = rows.unionByName(merged, allowMissingColumns=True)
    rows = rows.withColumn(
        "order", sort_number(cells.text(sequence_by)) if sequence_by else F.unix_micros("delivered_at")
    )
    order_and_delivery = F.when(F.col("order").isNotNull(), F.struct("order", "delivered_at"))
    newest = F.max(order_and_delivery).over(Window.partitionBy("key"))
    is_duplicate = flags_duplicate(view, F.col("violations")) & (F.col("delivered_at") == newest["delivered_at"])
    rows = rows.withColumn("is_older", (F.col("order") < newest["order"]) & ~is_duplicate)
    return _superseded(rows.where(F.col("is_older") & is_open), NewerVersionExists())


def _may_have_versions(view: DatasetView, queue: Queue) -> bool:
    """Tell whether an open row may have a newer version in the queue. For local tables this needs no Spark job."""
    if _has_several_open_versions(view, queue):
        return True
    return not view.dataset.sequence_by and _has_later_merged_row(queue)


def _has_several_open_versions(view: DatasetView, queue: Queue) -> bool:
    """Tell whether some key has several open rows that are not just the duplicates of one delivery."""
    # There is always a rule, since we add one for the dataset's key (DUPLICATE_KEY).
    rules = {f"rule{index}": signature for index, signature in enumerate(uniqueness_signatures(view))}
    is_duplicate = " OR ".join(f"array_contains(violations, :{parameter})" for parameter in rules)
    open_rows = rows_that_may_repeat("key", f"status IN {OPEN}")
    sql = f"""
        SELECT key FROM {open_rows} GROUP BY key
        HAVING count(*) > 1
            AND (min(delivered_at) < max(delivered_at) OR count(CASE WHEN {is_duplicate} THEN 1 END) < count(*))
        LIMIT 1
    """
    return bool(queue.query(sql, **rules))


def _has_later_merged_row(queue: Queue) -> bool:
    """Tell whether some open row has the key of a merged row that was delivered later."""
    sql = f"""
        SELECT 1
        FROM (SELECT key, delivered_at FROM {{table}} s WHERE status IN {OPEN}) o
        JOIN (SELECT key, delivered_at FROM {{table}} s WHERE {_IS_MERGED}) m
            ON m.key = o.key AND m.delivered_at > o.delivered_at
        LIMIT 1
    """
    return bool(queue.query(sql))


def supersede_removed_rows(view: DatasetView, queue: Queue) -> DataFrame:
    """Return new states for the open rows that a corrected file no longer has, in a dataset without a key."""
    removed_keys = view.tables.removed_keys.read().select(F.to_json(F.array(ROW_KEY)).alias("key"))
    open_rows = queue.all_states().where(F.col("status").isin(*OPEN))
    return _superseded(open_rows.join(removed_keys, "key", "left_semi"), RemovedFromFile())


def _superseded(rows: DataFrame, reason: Reason) -> DataFrame:
    return to_state_schema(rows, status=F.lit(SUPERSEDED), reason=constant_reason(reason), shelf=F.lit(0))


def count_versions_to_revive(queue: Queue, dropped_where: str) -> int:
    """Count the superseded rows that get another pass, because a row of their key was dropped.

    `dropped_where` is an SQL condition that says which drops are news: `pass_no = 7` for the rows that pass 7 dropped.
    """
    newer_exists = NewerVersionExists().to_stored()
    older = f"SELECT key, pass_no FROM {{table}} s WHERE status = '{SUPERSEDED}' AND reason = :newer_exists"
    if not queue.query(f"{older} LIMIT 1", newer_exists=newer_exists):
        return 0
    sql = f"""
        SELECT count(*) AS n
        FROM ({older}) older
        JOIN (
            SELECT key, {_LAST_MERGE} FROM {{table}} s
            WHERE key IN (SELECT key FROM ({older}) o)
            GROUP BY key
            HAVING count(CASE WHEN ({dropped_where}) AND {_IS_DROPPED} THEN 1 END) > 0
        ) lost_a_row ON older.key = lost_a_row.key
        WHERE {_NOTHING_MERGED_SINCE}
    """
    return int(queue.query(sql, newer_exists=newer_exists)[0]["n"])


def revive_older_versions(view: DatasetView, queue: Queue, dropped_where: str) -> DataFrame:
    """Return new states for the rows that `count_versions_to_revive` counts.

    One that still has a newer version is superseded again in this pass.
    """
    states = queue.stored_states()
    is_dropped = F.expr(_IS_DROPPED.replace(":newer_exists", literal(NewerVersionExists().to_stored())))
    keys = states.groupBy("key").agg(F.max(F.expr(dropped_where) & is_dropped).alias("lost_a_row"), F.expr(_LAST_MERGE))
    older = states.where(is_older_version()).join(keys.where("lost_a_row"), "key").where(_NOTHING_MERGED_SINCE)
    return start_again(view, older).withColumn("violations", only_duplicate_flags(view, F.col("violations")))


def start_again(view: DatasetView, states: DataFrame) -> DataFrame:
    """Queue settled rows for the next pass, without their derived changes. An undone row goes back to a person."""
    is_undone = (F.col("signature") == UNDONE) & (F.col("status") != MERGED)
    return to_state_schema(
        drop_derived_changes(view, states, ~is_undone),
        status=F.when(is_undone, ESCALATED).otherwise(PENDING),
        reason=F.when(is_undone, constant_reason(StillUndone())).otherwise(constant_reason(CheckedAgain())),
        shelf=F.lit(0),
    )
