"""Opens a pass: queues the newly quarantined rows, reopens waiting ones, and supersedes older versions.

`Inputs` are stamps and digests of all that can give a pass work, such as the quarantine, the checks and the decisions.
Throughout, `inputs` are the present ones, and `before` those of the last real pass. The states of this pass are on
shelf 0. A function of `healing.triage` that returns states writes nothing: `_update_queue` stores them.
"""

from collections import Counter

from pyspark.sql import DataFrame

from dqx_heal.errors import PlatformError
from dqx_heal.healing.apply.written_rows import start_remembering
from dqx_heal.healing.doubted_rows import find_doubted_spans
from dqx_heal.healing.few_rows import fetch_if_few
from dqx_heal.healing.misplaced_values import find_misplaced
from dqx_heal.healing.pass_records import Closed, Inputs, Opened, Staged
from dqx_heal.healing.passes import IDLE
from dqx_heal.healing.settle.closing import interrupted_pass, settle_pass
from dqx_heal.healing.triage import taking_decisions, tie_break_losers, versions
from dqx_heal.healing.triage.arrivals import to_arrivals, to_queued_rows
from dqx_heal.healing.triage.delivery_order import read_gained_rows
from dqx_heal.healing.triage.inputs import current_inputs, is_settled, target_has_changed
from dqx_heal.healing.triage.migration import migrate
from dqx_heal.healing.triage.redelivery import remember_earlier_merges, requeue_redelivered_rows
from dqx_heal.healing.triage.reopening import reopen_rows, reopen_rows_of_changed_keys
from dqx_heal.healing.triage.run_incidents import examine_runs
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.incidents.announcing import report_incidents
from dqx_heal.lakehouse.backend.tables import Stamp
from dqx_heal.lakehouse.control.ended_deliveries import require_no_unfinished_withdrawal
from dqx_heal.lakehouse.control.records import FORMAT_VERSION
from dqx_heal.lakehouse.repeated_values import rows_that_may_repeat
from dqx_heal.model.stage_report import Report
from dqx_heal.model.status import OPEN, PENDING
from dqx_heal.stages.playbook_results import require_sound_playbook

_COUNTS_SQL = "SELECT status, violations, rules_changed, count(*) AS n FROM {table} WHERE shelf = 0 GROUP BY 1, 2, 3"
_QUEUED_TWICE_SQL = (
    f"SELECT 1 FROM {rows_that_may_repeat('row_id', 'shelf = 0')} GROUP BY row_id HAVING count(*) > 1 LIMIT 1"
)


def triaged_queue(view: DatasetView, writer: Writer) -> Report:
    report = _triage(view, writer)
    if view.dataset.source:  # its gate reports the incidents
        return report
    return report_incidents(report, writer.tables, view.name, view.dataset.alerts if writer.mode == "apply" else None)


def _triage(view: DatasetView, writer: Writer) -> Report:
    require_no_unfinished_withdrawal(view.tables.journal)
    migrate(view, writer)
    if writer.mode != "estimate" and (staged := interrupted_pass(view)):
        settle_pass(view, writer, staged, all_landed=False)
    inputs = current_inputs(view)
    if is_settled(view, inputs):
        return IDLE
    view.session()  # there is work, so start Spark
    require_sound_playbook(view)
    before = _inputs_of_last_heal(view, writer)
    last_opened = view.tables.journal.latest(Opened)
    pass_no = max(last_opened.pass_no if last_opened else 0, writer.queue.last_pass()) + 1

    writer.queue.create()
    start_remembering(view, writer)
    if writer.mode == "apply":
        inputs = taking_decisions.take_waiting_decisions(view, writer, inputs)
    counts_by_status = writer.queue.counts()
    known_count = sum(counts_by_status.values())
    missing_count = 0
    if inputs.quarantine != before.quarantine:
        missing_count = _queue_arrivals(view, writer, before, inputs, pass_no, known_count)
        inputs = inputs.model_copy(update={"doubted": find_doubted_spans(view)})  # a new run may be in doubt
    _update_known_rows(view, writer, before, inputs, had_open_rows=bool(set(counts_by_status) & set(OPEN)))
    return _open_pass(view, writer, inputs, pass_no, known_count, missing_count)


def _inputs_of_last_heal(view: DatasetView, writer: Writer) -> Inputs:
    """Return the inputs that the last real pass started from. They are empty if the queue is new or was deleted."""
    queue = writer.queue
    if not queue.has_rows() and queue.last_pass() >= 0:  # there are states, but not the rows that they are about
        raise PlatformError(
            f"{queue.rows.table.location} is gone. Restore it, or delete {queue.table.location} to heal afresh."
        )
    applied = view.tables.journal.latest(Opened, "apply")
    return applied.inputs if applied and queue.has_rows() else Inputs()


def _queue_arrivals(
    view: DatasetView, writer: Writer, before: Inputs, inputs: Inputs, pass_no: int, known_count: int
) -> int:
    """Add the rows that the quarantine gained. Return how many of them the queue still lacks, which must be none."""
    queue = writer.queue
    old_stamp = Stamp.parse(before.quarantine) if before.quarantine else None
    new_stamp = Stamp.parse(inputs.quarantine)
    newest = queue.query("SELECT max(delivered_at) AS delivery FROM {table}")
    gained = read_gained_rows(view, old_stamp, new_stamp, newest[0]["delivery"] if newest else None)
    if gained.count and view.dataset.source is None:
        examine_runs(view, writer, gained.rows)
    arrivals = new_rows = to_arrivals(view, gained)
    if known_count:
        known_ids = queue.rows.read(types={}).select("row_id").join(arrivals, "row_id", "left_semi")
        if not known_ids.isEmpty():
            rebuilt = view.tables.quarantine.was_overwritten(old_stamp, new_stamp) and _target_was_overwritten(view)
            remember_earlier_merges(view, writer, arrivals)
            _update_queue(writer, requeue_redelivered_rows(view, queue.all_states(), arrivals, rebuilt))
            new_rows = arrivals.join(known_ids, "row_id", "left_anti")
    queue.rows.append(to_queued_rows(view, new_rows, writer.run_id), view.types, pass_no)
    added_count = sum(queue.counts().values()) - known_count
    if added_count == gained.count:  # then none is missing, and we can spare the join
        return 0
    return arrivals.join(queue.rows.read(types={}), "row_id", "left_anti").count()


def _target_was_overwritten(view: DatasetView) -> bool:
    """Tell whether all of the target's rows were replaced since a heal last looked at it."""
    staged = view.tables.journal.latest(Staged, "apply")
    present = view.tables.target.stamp()
    return bool(staged and present and view.tables.target.was_overwritten(Stamp.parse(staged.target_stamp), present))


def _update_known_rows(view: DatasetView, writer: Writer, before: Inputs, inputs: Inputs, had_open_rows: bool) -> None:
    """Reopen, revive and supersede rows, in that order. Each write is seen by the steps after it."""
    queue = writer.queue
    closed = view.tables.journal.latest(Closed, "apply")
    changed_besides_quarantine = inputs.model_copy(update={"quarantine": before.quarantine}) != before
    if had_open_rows and changed_besides_quarantine:
        _update_queue(writer, reopen_rows(view, writer, before, inputs))
    if had_open_rows and closed and target_has_changed(view, closed):
        _update_queue(writer, reopen_rows_of_changed_keys(view, writer))
    any_revived = _revive_superseded_rows(view, writer, closed)
    if inputs.removed_rows and inputs != before:
        _update_queue(writer, versions.supersede_removed_rows(view, queue))
    if inputs != before or any_revived:
        _update_queue(writer, versions.supersede_older_versions(view, queue))


def _revive_superseded_rows(view: DatasetView, writer: Writer, closed: Closed | None) -> bool:
    """Bring back older versions and tie-break losers whose winner no longer stands. Return whether there were any."""
    queue = writer.queue
    # A newer version may have been dropped by the last pass, or just now by a person (on shelf 0).
    recent_sql = f"pass_no = {closed.pass_no} OR shelf = 0" if closed and closed.to_revive else "shelf = 0"
    has_versions = versions.count_versions_to_revive(queue, dropped_where=recent_sql) > 0
    if has_versions:
        _update_queue(writer, versions.revive_older_versions(view, queue, dropped_where=recent_sql))
    losers = tie_break_losers.revive_losers(view, queue)
    _update_queue(writer, losers)
    return has_versions or losers is not None


def _update_queue(writer: Writer, states: DataFrame | None) -> None:
    if states is not None and (changed := fetch_if_few(states)) is not None:
        writer.queue.update(changed)


def _open_pass(
    view: DatasetView, writer: Writer, inputs: Inputs, pass_no: int, known_count: int, missing_count: int
) -> Report:
    """Count the rows of the pass, and note it in the journal unless a check fails."""
    queue = writer.queue
    groups = queue.query(_COUNTS_SQL)
    pending = [group for group in groups if group["status"] == PENDING]
    violations = Counter[str]()
    for group in pending:
        violations.update(dict.fromkeys(group["violations"], group["n"]))
    handled = sum(group["n"] for group in groups)
    new_rows = sum(queue.counts().values()) - known_count
    under_changed_rules = sum(group["n"] for group in pending if group["rules_changed"])

    report = Report(
        summary=f"pass {pass_no}: {handled} rows, {new_rows} of them new",
        counts={
            "pass": pass_no,
            "new rows": new_rows,
            "rows in this pass": handled,
            "under changed rules": under_changed_rules,
        },
        tables={"signatures": [{"signature": name, "rows": count} for name, count in violations.most_common()]},
    )
    report = report.expect("each_row_once", not queue.query(_QUEUED_TWICE_SQL), "a row is queued twice")
    report = report.expect(
        "counts_reconcile", not missing_count, f"{missing_count} quarantined rows are not in the queue"
    )
    if not report.failed_checks:
        opened = Opened(
            **writer.note_header(pass_no),
            inputs=inputs,
            new_rows=new_rows,
            handled=handled,
            quarantined=queue.row_count(),
            violations=violations,
            columns={name: signature.read for name, signature in view.checks.signatures.items()},
            stored_format=int(FORMAT_VERSION),
            misplaced=find_misplaced(view, queue, inputs),
        )
        writer.note(opened)
    message = f"{under_changed_rules} rows failed rules that have changed since"
    return report.expect("rules_unchanged", not under_changed_rules, message)
