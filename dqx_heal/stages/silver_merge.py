"""The only stage that writes healed rows to the target. It merges what staging passed, and closes the pass."""

from dqx_heal.errors import PlatformError
from dqx_heal.healing.apply.target_rows import INSERT, UPDATE
from dqx_heal.healing.pass_records import Closed, Merging, Opened, Staged
from dqx_heal.healing.passes import current_pass, find_open_pass
from dqx_heal.healing.settle.audit_rows import write_idle_audit_row
from dqx_heal.healing.settle.closing import close_pass, interrupted_pass, settle_pass
from dqx_heal.healing.settle.merging import merge_staged_rows
from dqx_heal.healing.settle.upkeep import compact_control_tables
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.model.stage_report import Report
from dqx_heal.model.status import MERGED
from dqx_heal.quality.check_sources import checks_digest
from dqx_heal.stages.revalidated_staging import revalidated_staging


def silver_merge(view: DatasetView, writer: Writer) -> Report:
    opened = find_open_pass(view, writer)
    if opened and not opened.handled:  # a pass without rows staged nothing, but must still be closed
        return _report(view, close_pass(view, writer, opened), opened)
    if opened and (interrupted := interrupted_pass(view)):
        return _report(view, settle_pass(view, writer, interrupted, all_landed=False), opened)
    staged = _up_to_date_staging(view, writer)
    if opened is None or staged is None:
        write_idle_audit_row(view, writer)
        return Report(summary="nothing is staged" if opened else "nothing to do")
    if writer.mode == "dry-run":
        return _report(view, close_pass(view, writer, staged), opened)

    if staged.actions.get(INSERT) or staged.actions.get(UPDATE):
        writer.tables.target.add_columns(view.target.lineage)
    writer.note(Merging(**writer.note_header(staged.pass_no)))
    all_landed = merge_staged_rows(view, writer, staged)
    closed = settle_pass(view, writer, staged, all_landed=all_landed)
    compact_control_tables(view, writer, closed.pass_no)
    missed = staged.outcomes.get(MERGED, 0) - closed.outcomes.get(MERGED, 0)
    message = f"{missed} rows met another writer and stay pending"
    return _report(view, closed, opened).expect("staged_rows_landed", not missed, message)


def _up_to_date_staging(view: DatasetView, writer: Writer) -> Staged | None:
    """Return what was staged for the pass's present fixes. If the target or the checks changed since, stage again."""
    current = current_pass(view, writer)
    staged = view.tables.journal.latest(Staged)
    if current is None or staged is None or staged.proposals_id != current.proposals_id:
        return None
    same_checks = current.opened.inputs.checks == checks_digest(view.project, view.name, view.session)
    same_target = str(view.tables.target.stamp()) == staged.target_stamp
    same_staging = str(view.tables.staging.table.stamp()) == staged.staging_stamp
    if same_checks and same_target and same_staging:
        return staged
    if failed := revalidated_staging(view, writer).failed_checks:
        raise PlatformError(f"Staging failed its checks: {failed}")
    return view.tables.journal.latest(Staged)


def _report(view: DatasetView, closed: Closed, opened: Opened) -> Report:
    tense = "" if closed.mode == "apply" else "would be "
    outcomes = {f"{tense}{status}": count for status, count in closed.outcomes.items()}
    report = Report(
        summary=", ".join(f"{count} {status}" for status, count in outcomes.items()) or "nothing to do",
        counts={
            **outcomes,
            f"{tense}inserted": closed.actions.get(INSERT, 0),
            f"{tense}updated": closed.actions.get(UPDATE, 0),
            "ready for another pass": closed.ready_for_another_pass,
            "waiting for a person": closed.backlog,
        },
    )
    with_status = sum(view.tables.queue.counts().values())
    reconciles = sum(closed.outcomes.values()) == opened.handled and with_status == opened.quarantined
    message = f"{opened.quarantined} rows were quarantined, and {with_status} have a status"
    return report.expect("counts_reconcile", reconciles, message)
