"""Opens a pass: queues new quarantined rows, brings back waiting ones, and retires old versions."""

from collections import Counter

from pyspark.sql import DataFrame

from dqx_heal.healing import decisions, versions
from dqx_heal.healing.arrivals import arrivals, as_pending
from dqx_heal.healing.inputs import current_inputs, is_settled
from dqx_heal.healing.pass_records import Inputs, Opened
from dqx_heal.healing.passes import IDLE
from dqx_heal.healing.reopening import reopened
from dqx_heal.healing.settling import recover
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.tables import Stamp
from dqx_heal.model.stage_report import Report
from dqx_heal.model.status import PENDING
from dqx_heal.stages.playbook_results import require_sound_playbook

_IN_PLAY = "SELECT status, violations, rules_changed, count(*) AS n FROM {table} WHERE shelf = 0 GROUP BY 1, 2, 3"


def triaged_queue(view: DatasetView, writer: Writer) -> Report:
    if writer.mode != "estimate":
        recover(view, writer)
    inputs = current_inputs(view)
    if is_settled(view, inputs):
        return IDLE
    view.start_engine()
    require_sound_playbook(view)
    last = view.tables.journal.latest(Opened)
    before, number = (last.inputs, last.pass_no + 1) if last else (Inputs(), 1)
    writer.fence()
    view.tables.queue.create()
    if writer.mode != "estimate":
        inputs = decisions.take(view, inputs)
    known = view.tables.queue.counts()
    if inputs.quarantine != before.quarantine:
        _take_arrivals(view, writer, before, inputs, number, has_history=bool(known))
    if known and inputs.model_copy(update={"quarantine": before.quarantine}) != before:
        _update(view, writer, reopened(view, writer, before, inputs))
    if inputs != before and not (ids := versions.outdated(view)).isEmpty():
        view.tables.queue.update(versions.retired(view, ids))
    return _open(view, writer, inputs, number, sum(view.tables.queue.counts().values()) - sum(known.values()))


def _update(view: DatasetView, writer: Writer, rows: DataFrame) -> None:
    if not rows.select("row_id").isEmpty():
        writer.fence()
        view.tables.queue.update(rows)


def _take_arrivals(
    view: DatasetView, writer: Writer, before: Inputs, inputs: Inputs, number: int, has_history: bool
) -> None:
    seen, latest = (Stamp.parse(before.quarantine) if before.quarantine else None, Stamp.parse(inputs.quarantine))
    arrived = arrivals(view, seen, latest)
    if has_history:
        stored = view.tables.queue.read().select("row_id")
        known = stored.join(arrived.select("row_id"), "row_id", "left_semi")
        if not known.isEmpty():
            _update(
                view, writer, versions.returned(view, arrived, view.tables.quarantine.was_overwritten(seen, latest))
            )
            arrived = arrived.join(known, "row_id", "left_anti")
    view.tables.queue.add(as_pending(view, writer, arrived, number))


def _open(view: DatasetView, writer: Writer, inputs: Inputs, number: int, new_rows: int) -> Report:
    groups = view.tables.queue.query(_IN_PLAY)
    pending = [group for group in groups if group["status"] == PENDING]
    violations: Counter[str] = Counter()
    for group in pending:
        violations.update(dict.fromkeys(group["violations"], group["n"]))
    handled = sum(group["n"] for group in groups)
    changed = sum(group["n"] for group in pending if group["rules_changed"])
    columns = {name: signature.read for name, signature in view.checks.signatures.items()}
    writer.note(
        Opened(
            **writer.stamp(number),
            inputs=inputs,
            new_rows=new_rows,
            handled=handled,
            violations=violations,
            columns=columns,
        )
    )
    report = Report(
        summary=f"pass {number}: {handled} rows, {new_rows} of them new",
        counts={"pass": number, "new rows": new_rows, "rows in this pass": handled, "under changed rules": changed},
        tables={"signatures": [{"signature": name, "rows": count} for name, count in violations.most_common()]},
    )
    distinct = view.tables.queue.in_play().select("row_id").distinct().count()  # in Spark: it holds every id
    report = report.expect("each_row_once", handled == distinct, "a row is queued twice")
    return report.expect("rules_unchanged", not changed, f"{changed} rows failed rules that have changed since")
