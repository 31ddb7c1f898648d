"""Closing a pass: the queue takes the staged outcomes, and the journal and the audit table record them.

A pass that was killed after it announced its MERGE is closed here too, by looking at what reached the target.

Each of these functions ends by calling the next. A pass without rows needs only the last.

    settle_pass         Stores the rows' new states in the queue
    close_settled_pass  Counts those states
    close_pass          Writes the audit row, the `Closed` note and the reviewers' snapshot
"""

from collections import Counter

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import read_stored_rows
from dqx_heal.healing.pass_records import Closed, Merging, Opened, Proposed, Staged
from dqx_heal.healing.passes import gate_and_diagnoses
from dqx_heal.healing.settle.audit_rows import write_audit_row_once
from dqx_heal.healing.settle.next_states import next_states
from dqx_heal.healing.settle.snapshot import leave_snapshot
from dqx_heal.healing.triage.tie_break_losers import count_losers_to_revive
from dqx_heal.healing.triage.versions import count_versions_to_revive
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.control.queue import ONCE_MERGED, to_state_schema
from dqx_heal.model.fix import VOTED
from dqx_heal.model.status import MERGED, REJECTED, WAITING

_BACKLOG_SQL = f"SELECT count(*) AS backlog, min(queued_at) AS backlog_since FROM {{table}} WHERE status IN {WAITING}"


def interrupted_pass(view: DatasetView) -> Staged | None:
    """Return what a pass staged, if it announced its MERGE and never closed."""
    journal = view.tables.journal
    merging = journal.latest(Merging)
    closed = journal.latest(Closed)
    if merging is None or (closed and closed.pass_no >= merging.pass_no):
        return None
    return journal.latest(Staged)


def settle_pass(view: DatasetView, writer: Writer, staged: Staged, all_landed: bool) -> Closed:
    """Store the staged rows' next states, and close the pass.

    Without `all_landed`, as after a kill, a row counts as merged only if the target has its key and its hash.
    """
    view.session()  # start Spark, which building a Column needs
    queue = writer.tables.queue
    gated, diagnoses = gate_and_diagnoses(view, staged.pass_no)
    states = next_states(view, staged, diagnoses, gated)
    queue.create()
    if not all_landed:
        states = keep_unlanded_rows_pending(view, states, to_state_schema(queue.in_play(types={})))
    queue.settle(states, staged.pass_no)
    return close_settled_pass(view, writer, staged)


def keep_unlanded_rows_pending(view: DatasetView, after: DataFrame, before: DataFrame) -> DataFrame:
    """Return the states `after` a pass. A row that should have merged, but did not, keeps its state from `before`.

    A row has *landed* if the target has a row with its `merged_key` and `merged_hash`.
    """
    merged = after.where(F.col("status") == MERGED).select("row_id", F.col("merged_key").alias("key"), "merged_hash")
    stored = read_stored_rows(view, merged).select("key", F.col("stored_hash").alias("merged_hash"))
    unlanded = before.join(merged.join(stored, ["key", "merged_hash"], "left_anti"), "row_id", "left_semi")
    unlanded = unlanded.withColumns(dict.fromkeys(ONCE_MERGED, F.lit(None).cast("string")))
    return after.join(unlanded.select("row_id"), "row_id", "left_anti").unionByName(unlanded)


def close_settled_pass(view: DatasetView, writer: Writer, staged: Staged) -> Closed:
    """Close a pass with the counts that the queue now holds. After a kill, fewer rows may have merged than staged."""
    sql = f"SELECT status, action, count(*) AS n FROM {{table}} WHERE shelf IN (0, {staged.pass_no}) GROUP BY 1, 2"
    outcomes = Counter[str]()
    actions = Counter[str]()
    for group in view.tables.queue.query(sql):
        outcomes[group["status"]] += group["n"]
        if group["action"]:
            actions[group["action"]] += group["n"]
    # A superseded row gets another pass if this one dropped the newer version or the duplicate that it gave way to.
    to_revive = count_versions_to_revive(view.tables.queue, dropped_where=f"pass_no = {staged.pass_no}")
    if outcomes[REJECTED]:  # with no signatures given, this counts only the duplicates whose winner was rejected
        to_revive += count_losers_to_revive(view.tables.queue, duplicate_signatures=[])
    return close_pass(view, writer, staged.model_copy(update={"outcomes": outcomes, "actions": actions}), to_revive)


def close_pass(view: DatasetView, writer: Writer, last_note: Staged | Opened, to_revive: int = 0) -> Closed:
    """Record the end of a pass. One without rows has only its `Opened` note."""
    results = last_note.model_dump(include={"outcomes", "actions", "deferred", "merged_by_fix", "merged_by_source"})
    empty_results = {"outcomes": {}, "actions": {}, "deferred": 0}
    closed = Closed(
        **last_note.model_dump(include={"pass_no", "run_id", "mode"}),
        **(empty_results | results),
        **view.tables.queue.query(_BACKLOG_SQL)[0],
        queue_stamp=view.tables.queue.stamp(),
        target_stamp=str(view.tables.target.stamp()),
        has_echoes=_may_hold_copied_values(view, last_note.pass_no),
        to_revive=to_revive,
    )
    write_audit_row_once(view, writer, closed)  # first, so that a kill between the two writes loses nothing
    writer.note(closed)
    leave_snapshot(view, writer, writer.run_id)
    return closed


def _may_hold_copied_values(view: DatasetView, pass_no: int) -> bool:
    """Tell whether this pass or an earlier one had a fix that copies values from other rows.

    Such values are *echoes*, which must not count as peers' votes. Without any, `peer_fill` skips its search for them.
    """
    earlier = view.tables.journal.latest(Closed, mode="apply")
    fixes = [fix for proposed in view.tables.journal.all(Proposed, pass_no) for fix in proposed.fixes]
    return any(fix.method in VOTED for fix in fixes) or bool(earlier and earlier.has_echoes)
