"""Opens a pass: queues new quarantined rows, brings back waiting ones, and retires old versions."""

from collections import Counter

from pyspark.sql import DataFrame

from dqx_heal.lakehouse.queue import PENDING
from dqx_heal.lakehouse.tables import Stamp
from dqx_heal.stages import versions
from dqx_heal.stages.arrivals import arrivals, as_pending
from dqx_heal.stages.inputs import current_inputs, is_settled
from dqx_heal.stages.notes import Inputs, Opened
from dqx_heal.stages.passes import IDLE
from dqx_heal.stages.playbook_results import require_sound_playbook
from dqx_heal.stages.reopening import reopened
from dqx_heal.stages.report import Report
from dqx_heal.stages.run import Run
from dqx_heal.stages.settling import recover

_IN_PLAY = "SELECT status, violations, rules_changed, count(*) AS n FROM {table} WHERE shelf = 0 GROUP BY 1, 2, 3"


def triaged_queue(run: Run) -> Report:
    if run.mode != "estimate":
        recover(run)
    inputs = current_inputs(run)
    if is_settled(run, inputs):
        return IDLE
    run.start_engine()
    require_sound_playbook(run)
    last = run.tables.journal.latest(Opened)
    before, number = (last.inputs, last.pass_no + 1) if last else (Inputs(), 1)
    run.fence()
    run.tables.queue.create()
    known = run.tables.queue.counts()
    if inputs.quarantine != before.quarantine:
        _take_arrivals(run, before, inputs, number, has_history=bool(known))
    if known and inputs.model_copy(update={"quarantine": before.quarantine}) != before:
        _update(run, reopened(run, before, inputs))
    if inputs != before and not (ids := versions.outdated(run)).isEmpty():
        run.tables.queue.update(versions.retired(run, ids))
    return _open(run, inputs, number, sum(run.tables.queue.counts().values()) - sum(known.values()))


def _update(run: Run, rows: DataFrame) -> None:
    if not rows.select("row_id").isEmpty():
        run.fence()
        run.tables.queue.update(rows)


def _take_arrivals(run: Run, before: Inputs, inputs: Inputs, number: int, has_history: bool) -> None:
    seen, latest = (Stamp.parse(before.quarantine) if before.quarantine else None, Stamp.parse(inputs.quarantine))
    arrived = arrivals(run, seen, latest)
    if has_history:
        stored = run.tables.queue.read().select("row_id")
        known = stored.join(arrived.select("row_id"), "row_id", "left_semi")
        if not known.isEmpty():
            _update(run, versions.returned(run, arrived, run.tables.quarantine.was_overwritten(seen, latest)))
            arrived = arrived.join(known, "row_id", "left_anti")
    run.tables.queue.add(as_pending(run, arrived, number))


def _open(run: Run, inputs: Inputs, number: int, new_rows: int) -> Report:
    groups = run.tables.queue.query(_IN_PLAY)
    pending = [group for group in groups if group["status"] == PENDING]
    violations: Counter[str] = Counter()
    for group in pending:
        violations.update(dict.fromkeys(group["violations"], group["n"]))
    handled = sum(group["n"] for group in groups)
    changed = sum(group["n"] for group in pending if group["rules_changed"])
    columns = {name: signature.read for name, signature in run.checks.signatures.items()}
    run.note(
        Opened(
            **run.stamp(number),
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
    distinct = run.tables.queue.in_play().select("row_id").distinct().count()  # in Spark: it holds every id
    report = report.expect("each_row_once", handled == distinct, "a row is queued twice")
    return report.expect("rules_unchanged", not changed, f"{changed} rows failed rules that have changed since")
