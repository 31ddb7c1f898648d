"""Closing a pass: the queue takes the staged outcomes, and the audit table gets its row.

A run that was killed after announcing its MERGE is closed here too, by looking at what landed.
"""

from collections import Counter

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.outcomes import next_state
from dqx_heal.healing.pass_records import Closed, Gated, Merging, ModelCall, Opened, Proposed, Staged
from dqx_heal.healing.snapshot import leave_snapshot
from dqx_heal.healing.target_rows import INSERT, UPDATE, rows_at, stored_cell
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse import queue
from dqx_heal.lakehouse.control import shared_records
from dqx_heal.lakehouse.records import now
from dqx_heal.lakehouse.tables import Row
from dqx_heal.model.status import MERGED, STATUSES, WAITING

_BACKLOG = f"SELECT count(*) AS backlog, min(queued_at) AS backlog_since FROM {{table}} WHERE status IN {WAITING}"


def recover(view: DatasetView, writer: Writer) -> None:
    journal = view.tables.journal
    merging, closed = journal.latest(Merging), journal.latest(Closed)
    if merging and not (closed and closed.pass_no >= merging.pass_no):
        settle(view, writer, all_landed=False)


def _landed_only(view: DatasetView, staging: DataFrame) -> DataFrame:
    """A row that is not in the target as staged stays in the queue as it was."""
    staged = staging.where(F.col("status") == MERGED)
    stored = rows_at(view, staged.select(F.col("merged_key").alias("key")), "merged_key")
    missing = staged.join(stored, "merged_key", "left").where(
        F.col("stored").isNull() | (view.hash_of(stored_cell) != F.col("merged_hash"))
    )
    left = view.tables.queue.in_play().join(missing.select("row_id"), "row_id", "left_semi")
    unmerged = queue.shaped(left, **dict.fromkeys(queue.ONCE_MERGED, F.lit(None)))
    return queue.shaped(staging).join(left.select("row_id"), "row_id", "left_anti").unionByName(unmerged)


def _staged_rows(view: DatasetView, staged: Staged) -> DataFrame:
    """An earlier release, killed during its MERGE, leaves facts that have yet to become queue rows."""
    journal, rows = view.tables.journal, view.tables.staging.read()
    if staged.staging_stamp:
        return rows
    gated, latest = journal.latest(Gated), {note.stage: note for note in journal.all(Proposed, staged.pass_no)}
    assert gated
    return next_state(view, rows, [d for proposed in latest.values() for d in proposed.diagnoses], gated)


def settle(view: DatasetView, writer: Writer, all_landed: bool) -> Closed:
    staged = view.tables.journal.latest(Staged)
    assert staged
    rows = view.tables.staging.table if all_landed else _landed_only(view, _staged_rows(view, staged))
    writer.fence()
    view.tables.queue.settle(rows, staged.pass_no)
    where = f"shelf IN (0, {staged.pass_no})"
    groups = view.tables.queue.query(f"SELECT status, action, count(*) AS n FROM {{table}} WHERE {where} GROUP BY 1, 2")
    outcomes, actions = Counter[str](), Counter[str]()
    for group in groups:
        outcomes[group["status"]] += group["n"]
        actions[group["action"]] += group["n"]
    landed = {name: count for name, count in actions.items() if name}
    return close(view, writer, staged.model_copy(update={"outcomes": outcomes, "actions": landed}))


def close(view: DatasetView, writer: Writer, staged: Staged | Opened) -> Closed:
    """The audit row goes first and only once, so that a kill between the two writes loses nothing."""
    results = staged.model_dump(include={"outcomes", "actions", "deferred", "merged_by_fix"})
    closed = Closed(
        **staged.model_dump(include={"pass_no", "run_id", "mode"}),
        **({"outcomes": {}, "actions": {}, "deferred": 0} | results),
        **view.tables.queue.query(_BACKLOG)[0],
        queue_stamp=str(view.tables.queue.table.stamp()),
    )
    audit = shared_records(view.project, view.session, "heal_audit")
    if not audit.where(
        "dataset = :name AND pass_no = :number AND run_id = :run",
        name=view.name,
        number=closed.pass_no,
        run=closed.run_id,
    ):
        write_audit(view, writer, closed)
    writer.note(closed)
    leave_snapshot(view, writer.run_id)
    return closed


def write_audit(view: DatasetView, writer: Writer, closed: Closed | None) -> None:
    """Without a pass, the row only says that the run looked."""
    journal = view.tables.journal
    last = closed or journal.latest(Closed)
    row: Row = {"dataset": view.name, "finished_at": now(), "gate": "open", "backlog": 0}
    row |= last.model_dump(include={"backlog", "backlog_since"}) if last else {}
    row |= {"run_id": writer.run_id, "mode": writer.mode, "pass_no": None}
    row |= dict.fromkeys((*STATUSES, "new_rows", "handled", "inserted", "updated", "model_calls", "tokens"), 0)
    if closed:
        opened, calls = journal.all(Opened, closed.pass_no)[0], journal.all(ModelCall, closed.pass_no)
        row |= closed.model_dump(include={"run_id", "mode", "pass_no"}) | closed.outcomes
        row |= {"new_rows": opened.new_rows, "handled": opened.handled}
        row |= {"inserted": closed.actions.get(INSERT, 0), "updated": closed.actions.get(UPDATE, 0)}
        row |= {"model_calls": len(calls), "tokens": sum(call.tokens for call in calls)}
        row |= {"gate": "closed"} if any(gated.closed_by for gated in journal.all(Gated, closed.pass_no)[-1:]) else {}
    shared_records(view.project, view.session, "heal_audit").append([row])
