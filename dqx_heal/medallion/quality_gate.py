"""The `quality_gate` stage: runs the checks on new deliveries.

Rows with errors go to the quarantine. Rows with only warnings go to both the quarantine and the target.
"""

from collections import Counter
from datetime import datetime

from dqx_heal.healing.settle.undo import finish_earlier_work, undo_returned_rows
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.incidents.alerts import describe_breach, send_alert
from dqx_heal.incidents.announcing import report_incidents
from dqx_heal.lakehouse.control.ended_deliveries import DeliveriesReplaced, DeliveryWithdrawn, withdrawn_deliveries
from dqx_heal.medallion.changed_rows import delete_removed_rows
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.file_incidents import examine_deliveries
from dqx_heal.medallion.gate_output import AUDITED_COUNTS, deliver_results
from dqx_heal.medallion.gate_passes import check_and_store, read_new_or_changed_rows
from dqx_heal.medallion.gate_progress import (
    deliveries_due,
    deliveries_to_hold,
    gate_has_work,
    gate_progress,
    unfinished_gate_pass,
)
from dqx_heal.medallion.ingest_records import Delivered, Delivery
from dqx_heal.medallion.spark_errors import hiding_sensitive_values
from dqx_heal.medallion.withdrawal.withdrawing import finish_withdrawal, target_has_withdrawn_rows
from dqx_heal.model.stage_report import Report


def quality_gate(view: DatasetView, writer: Writer) -> Report:
    """Check the deliveries that have not passed the gate, and send each row where it belongs."""
    report = _gate_due_deliveries(view, writer) if gate_has_work(view) else Report(summary="nothing new")
    return report_incidents(_report_held_deliveries(view, report), writer.tables, view.name, view.dataset.alerts)


def _gate_due_deliveries(view: DatasetView, writer: Writer) -> Report:
    history = DeliveryHistory.load(view)
    with hiding_sensitive_values(view.dataset):
        totals = _finish_killed_work(view, writer, history)
        _note_replacements(view, writer, history)
        while row_counts := deliveries_due(view):
            totals += _run_one_pass(view, writer, history, row_counts)
    return _report_and_alert(view, totals)


def withdraw_delivery(view: DatasetView, writer: Writer, delivery: Delivery, who: str, why: str) -> None:
    """Take a delivery out of the target and the queue. Once that is noted, any later ingest would finish it."""
    with hiding_sensitive_values(view.dataset):
        _finish_killed_work(view, writer, DeliveryHistory.load(view))
        if delivery.ingested_at not in withdrawn_deliveries(view.tables.journal):
            if view.tables.queue.table.exists():
                finish_earlier_work(view, writer)
            writer.note(DeliveryWithdrawn(delivery=delivery.ingested_at, who=who, why=why))
            finish_withdrawal(view, writer)
        # An earlier undo skipped the healed rows that this delivery had replaced. They are back, so undo them now.
        if undo_returned_rows(view, writer):
            withdraw_restored_rows(view, writer)


def withdraw_restored_rows(view: DatasetView, writer: Writer) -> None:
    """Take out the withdrawn rows that an undo has put back, because the merges that it undid had replaced them."""
    last = view.tables.journal.latest(DeliveryWithdrawn)
    if last is None:
        return
    with hiding_sensitive_values(view.dataset):
        history = DeliveryHistory.load(view)
        _finish_killed_work(view, writer, history)
        if target_has_withdrawn_rows(view, history):
            writer.note(DeliveryWithdrawn(delivery=last.delivery, who=last.who, why=last.why, repeat=last.repeat + 1))
            finish_withdrawal(view, writer)


def _finish_killed_work(view: DatasetView, writer: Writer, history: DeliveryHistory) -> Counter[str]:
    """Finish a pass or a withdrawal that was killed, and return the counts of that pass."""
    view.session()  # building a Column needs a session
    unfinished = unfinished_gate_pass(view)
    totals = deliver_results(view, writer, history, unfinished, after_kill=True) if unfinished else Counter[str]()
    finish_withdrawal(view, writer)
    return totals


def _note_replacements(view: DatasetView, writer: Writer, history: DeliveryHistory) -> None:
    progress = gate_progress(view)
    if replaced := {new: old for new, old in history.replacements().items() if not progress.includes(new)}:
        writer.note(DeliveriesReplaced(replaced=replaced))


def _run_one_pass(
    view: DatasetView, writer: Writer, history: DeliveryHistory, row_counts: dict[datetime, int]
) -> Counter[str]:
    """Take as many due deliveries through the gate as one pass can. `row_counts` has them all, by `ingested_at`.

    If an incident casts doubt on one, we only note that it is held. The next pass then checks the others without it.
    """
    progress = gate_progress(view)
    still_held = set(progress.held) - set(row_counts)
    history = history.without(still_held)  # no row may be compared with one that has not passed the gate
    due = [history.deliveries[time] for time in row_counts]
    new_or_changed_rows = read_new_or_changed_rows(view, history, due)
    checked = check_and_store(view, writer, new_or_changed_rows, row_counts)  # a journal note; the rows are in `gated`
    taken = [delivery for delivery in due if delivery.ingested_at in checked.deliveries]
    examine_deliveries(view, writer, history, checked, [(one, row_counts[one.ingested_at]) for one in taken])
    if doubted := deliveries_to_hold(view) & set(checked.deliveries):
        writer.note(Delivered(until=progress.until, held=sorted({*progress.held, *doubted})))
        return Counter()
    if delete_removed_rows(view, writer, taken):  # the checks saw rows that are now deleted, so run them again
        same_deliveries = {time: row_counts[time] for time in checked.deliveries}
        checked = check_and_store(view, writer, read_new_or_changed_rows(view, history, taken), same_deliveries)
    writer.note(checked)
    return deliver_results(view, writer, history, checked, after_kill=False)


def _report_held_deliveries(view: DatasetView, report: Report) -> Report:
    held = gate_progress(view).held
    if not held:
        return report
    history = DeliveryHistory.load(view)
    replaced = history.replacements().values()
    files = [history.deliveries[time].source for time in held if time in history.deliveries and time not in replaced]
    remark = f"; held because of an incident: {', '.join(files)}" if files else ""
    return report.model_copy(update={"summary": report.summary + remark})


def _report_and_alert(view: DatasetView, totals: Counter[str]) -> Report:
    checked = totals["rows_checked"]
    quarantined = totals["rows_quarantined"]
    report = Report(
        summary=f"{checked} checked, {quarantined} quarantined, {totals['rows_warned']} warned",
        counts={name: totals[name] for name in AUDITED_COUNTS},
    )
    breach = describe_breach(view.dataset.alerts, quarantined, checked)
    if breach is None:
        return report
    failures = send_alert(view.dataset.alerts, f"dqx_heal, {view.name}: {breach}")
    return report.expect("quarantine_within_threshold", False, breach + "".join(f" ({text})" for text in failures))
