"""Carries a withdrawal out. Every step is safe to repeat, so the next ingest finishes one that was killed.

Say Tuesday's file replaced Monday's row of order 7, and is withdrawn. The plan is stored first, as two tables:

    leaving    The target's rows that came from a withdrawn delivery: Tuesday's row (see `leaving_rows`). Each has its
               `key`, its `time` (the `_ingested_at`), a `hash` of its content, and `since`: the time of the key's
               earliest withdrawn row
    returning  The rows that may take their place: Monday's row (see `returning_rows`)

Then the leaving rows are deleted, and the returning ones go through the quality gate again, in *turns*. The first turn,
RESTORED_TURN, has the rows that the target held before. Each later one has deliveries that the gate once checked
together. Last, `queued_rows` takes the delivery out of the queue and the quarantine.
"""

from dataclasses import dataclass
from datetime import datetime

from deltalake import Transaction
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import types_with_lineage
from dqx_heal.healing.apply.written_rows import remember_merged_keys, remember_stored_keys
from dqx_heal.healing.settle.snapshot import leave_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse import merge
from dqx_heal.lakehouse.control.ended_deliveries import DeliveryWithdrawn, WithdrawalFinished, unfinished_withdrawal
from dqx_heal.lakehouse.control.journal import Note
from dqx_heal.lakehouse.control.records import append_rows
from dqx_heal.lakehouse.target import FROM_DELIVERY, INGESTED_AT
from dqx_heal.lakehouse.text import column
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.gate_output import remember_results, write_results
from dqx_heal.medallion.gate_passes import check_and_store
from dqx_heal.medallion.gate_progress import gate_progress
from dqx_heal.medallion.gate_rows import DELIVERY, KEY, checked_types, from_micros, in_deliveries, to_micros
from dqx_heal.medallion.ingest_records import Delivery
from dqx_heal.medallion.overwritten_rows import keep_rows_replaced_by_old_heals
from dqx_heal.medallion.silver import read_gate_rows
from dqx_heal.medallion.withdrawal import queued_rows
from dqx_heal.medallion.withdrawal.leaving_rows import WithdrawnRows, find_leaving_rows, trace_back
from dqx_heal.medallion.withdrawal.returning_rows import RESTORED_TURN, TURN, find_returning_rows


class WithdrawalPlanned(Note):
    """The tables `leaving` and `returning` hold the rows of this withdrawal."""

    kind = "withdrawal_planned"
    delivery: datetime
    repeat: int = 0  # how often it was run again because an undo had put withdrawn rows back
    columns: list[str]  # the real names of the columns of `returning`, which are stored as c0, c1, ...


@dataclass(frozen=True)
class WithdrawalEffect:
    """How many rows a withdrawal reaches."""

    in_target: int = 0
    earlier_versions: int = 0  # keys that get another version back
    quarantined: int = 0


def preview_withdrawal(view: DatasetView, delivery: Delivery) -> WithdrawalEffect:
    """Count what withdrawing the delivery would do, without changing anything."""
    if not gate_progress(view).includes(delivery.ingested_at):
        return WithdrawalEffect()
    view.session()
    history = DeliveryHistory.load(view, also_withdrawn=[delivery.ingested_at])
    withdrawn_rows = WithdrawnRows.load(view, history)
    leaving = find_leaving_rows(view, withdrawn_rows)
    returning = find_returning_rows(
        view, history, delivery, withdrawn_rows, trace_back(view, history, withdrawn_rows, leaving)
    )
    return WithdrawalEffect(
        in_target=leaving.where("hash IS NOT NULL").count(),  # one without a hash stands for a deletion to undo
        earlier_versions=returning.select(view.target.key_text()).distinct().count(),
        quarantined=queued_rows.read_quarantined_rows(view, delivery).count(),
    )


def target_has_withdrawn_rows(view: DatasetView, history: DeliveryHistory) -> bool:
    return view.tables.target.exists() and not find_leaving_rows(view, WithdrawnRows.load(view, history)).isEmpty()


def finish_withdrawal(view: DatasetView, writer: Writer) -> None:
    """Carry out the withdrawal that has been asked for, if any. Finish any interrupted gate pass first."""
    asked = view.tables.journal.latest(DeliveryWithdrawn)
    if asked is None or not unfinished_withdrawal(view.tables.journal):
        return
    time = asked.delivery
    if view.dataset.gate_before == "gold" and view.tables.silver.exists():
        silver = writer.tables.silver
        silver.execute(f"DELETE FROM {silver.sql_name} WHERE unix_micros({INGESTED_AT}) = {to_micros(time)}L")
    has_passed_the_gate = asked.repeat > 0 or gate_progress(view).includes(time)
    if has_passed_the_gate:
        _take_back(view, writer, asked)
    writer.note(WithdrawalFinished(delivery=time, repeat=asked.repeat))


def _take_back(view: DatasetView, writer: Writer, asked: DeliveryWithdrawn) -> None:
    """Store a plan unless there is one, then take the delivery out of the target, the queue and the quarantine."""
    history = DeliveryHistory.load(view)
    delivery = history.withdrawn[asked.delivery]
    withdrawn_rows = WithdrawnRows.load(view, history)
    plan = view.tables.journal.latest(WithdrawalPlanned)
    if plan is None or (plan.delivery, plan.repeat) != (asked.delivery, asked.repeat):
        columns = _store_plan(view, writer, history, delivery, withdrawn_rows)
        plan = WithdrawalPlanned(delivery=asked.delivery, repeat=asked.repeat, columns=columns)
        writer.note(plan)
    leaving = view.tables.leaving.read()
    leaving_keys = leaving.groupBy("key").agg(F.min("since").alias("since"))
    _delete_from_target(view, writer, leaving)
    _forget_writes(view, writer, withdrawn_rows, leaving_keys)
    _return_rows(view, writer, plan, view.tables.returning.read().toDF(*plan.columns))
    remember_stored_keys(view, writer, leaving_keys, gate_progress(view).until)
    if view.tables.queue.has_rows():
        queued_rows.take_out_of_queue(view, writer, delivery, leaving_keys)
    queued_rows.delete_from_quarantine(view, writer, delivery)
    if view.tables.queue.has_rows():
        leave_snapshot(view, writer)


def _store_plan(
    view: DatasetView, writer: Writer, history: DeliveryHistory, delivery: Delivery, withdrawn_rows: WithdrawnRows
) -> list[str]:
    """Store what the later steps need and would destroy, so that a run after a kill does the same.

    Return the real names of the columns of `returning`, which are stored as c0, c1, ...
    """
    if view.tables.queue.has_rows():
        merged = queued_rows.read_merged_states(view, delivery)
        remember_merged_keys(view, writer, merged)
        keep_rows_replaced_by_old_heals(view, writer, merged, types_with_lineage(view))
    if (merges := queued_rows.read_merges_at_moved_times(view, [delivery.ingested_at])) is not None:
        append_rows(writer.tables.withdrawn_merges, merges)
    leaving = find_leaving_rows(view, withdrawn_rows)
    predecessors = trace_back(view, history, withdrawn_rows, leaving)  # each key's row from before `since`, if any
    writer.tables.leaving.write(leaving.join(predecessors.select("key", "since"), "key", "left"))
    returning = find_returning_rows(view, history, delivery, withdrawn_rows, predecessors)
    writer.tables.returning.write(returning.toDF(*[f"c{index}" for index in range(len(returning.columns))]))
    return returning.columns


def _delete_from_target(view: DatasetView, writer: Writer, leaving: DataFrame) -> None:
    identity = [*view.dataset.key, INGESTED_AT]
    stored = view.target.rows_that_may_have_keys(leaving).withColumn(KEY, view.target.key_text())
    to_delete = leaving.select(F.col("key").alias(KEY), F.col("time").alias(INGESTED_AT))
    rows = stored.join(to_delete, [KEY, INGESTED_AT], "left_semi").select(*map(column, identity)).distinct()
    merge.merge(writer.tables.target, rows, merge.join_condition(identity), "WHEN MATCHED THEN DELETE")


def _forget_writes(view: DatasetView, writer: Writer, withdrawn_rows: WithdrawnRows, leaving_keys: DataFrame) -> None:
    """Delete the leaving rows' entries in `written`, or a heal would take their absence for the owner's deletion.

    In a dataset without a key, also forget the deletions that a withdrawn correction of a file had made.
    """
    times = ", ".join(f"{to_micros(time)}L" for time in withdrawn_rows.delivery_by_row_time)
    if view.tables.written.exists():
        # An entry without a hash says only that the target held the key, so it always goes. An entry with a hash
        # describes one row, and goes only if that row has the time of a withdrawn delivery.
        is_about_leaving_row = f"(t.hash IS NULL OR unix_micros(t.{INGESTED_AT}) IN ({times}))"
        is_outdated = f"t.key = s.key AND t.{INGESTED_AT} >= s.since AND {is_about_leaving_row}"
        merge.merge(writer.tables.written, leaving_keys, is_outdated, "WHEN MATCHED THEN DELETE")
    if view.tables.removed_keys.exists():
        removed_keys = writer.tables.removed_keys
        removed_keys.execute(f"DELETE FROM {removed_keys.sql_name} WHERE unix_micros({FROM_DELIVERY}) IN ({times})")


def _return_rows(view: DatasetView, writer: Writer, plan: WithdrawalPlanned, returning: DataFrame) -> None:
    """Take the returning rows through the gate. One that no longer passes the checks goes to the quarantine."""
    gate_columns = checked_types(read_gate_rows(view, deliveries=[]))  # no rows: we need only the columns
    other_columns = [name for name in checked_types(returning) if name not in gate_columns]
    row_counts_by_turn: dict[int, dict[datetime, int]] = {}  # by the turn in microseconds, and then by delivery
    for turn, delivery, count in returning.groupBy(F.unix_micros(TURN), F.unix_micros(DELIVERY)).count().collect():
        row_counts_by_turn.setdefault(turn, {})[from_micros(delivery)] = count
    for turn in sorted(row_counts_by_turn):
        rows = returning.where(F.unix_micros(TURN) == turn)
        _pass_one_turn(view, writer, plan, turn, rows.drop(TURN, *other_columns), row_counts_by_turn[turn])
        if turn == to_micros(RESTORED_TURN) and other_columns:
            _restore_columns(view, writer, rows, other_columns)


def _pass_one_turn(
    view: DatasetView,
    writer: Writer,
    plan: WithdrawalPlanned,
    turn: int,
    rows: DataFrame,
    row_counts: dict[datetime, int],
) -> None:
    """Check and write the rows of one turn. The gate may take only some deliveries at a time, hence the loop."""
    transaction_id = f"dqx_heal/{view.name}/withdrawal/{to_micros(plan.delivery)}/{plan.repeat}/{turn}"
    while row_counts:
        checked = check_and_store(view, writer, rows.where(in_deliveries(row_counts, DELIVERY)), row_counts)
        once = Transaction(transaction_id, to_micros(checked.until))  # Delta skips an append that it has seen
        write_results(view, writer, checked, once, after_kill=True)  # we cannot tell whether a run was killed here
        # A restored row may hold its owner's changes, so it is not recorded as ours.
        if turn != to_micros(RESTORED_TURN):
            remember_results(view, writer, checked)
        row_counts = {time: count for time, count in row_counts.items() if time not in checked.deliveries}


def _restore_columns(view: DatasetView, writer: Writer, rows: DataFrame, names: list[str]) -> None:
    """Give restored rows back what the gate does not write: their lineage, and any columns of the table's owner."""
    identity = [*view.dataset.key, INGESTED_AT]
    source = rows.select(*map(column, [*identity, *names]))
    merge.merge(writer.tables.target, source, merge.join_condition(identity), merge.update(names))
