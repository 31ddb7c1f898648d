"""The quality gate: errors go to the quarantine only, warnings to both it and the target."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.lakehouse import merge
from dqx_heal.lakehouse.control import shared_records
from dqx_heal.lakehouse.records import now
from dqx_heal.lakehouse.target import INGESTED_AT, LINEAGE, RAW
from dqx_heal.lakehouse.text import column, types_of
from dqx_heal.medallion.alerts import breach, send_alert
from dqx_heal.medallion.bronze import deliveries_taken
from dqx_heal.medallion.gate_checks import LANDS, REPLACES, checked_delivery
from dqx_heal.medallion.notes import Checked, Delivered
from dqx_heal.medallion.silver import gate_input, silver_rows
from dqx_heal.quality.checks import ERRORS, WARNINGS
from dqx_heal.stages.report import Report
from dqx_heal.stages.run import Run

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
COUNTS = ("rows_checked", "rows_passed", "rows_warned", "rows_quarantined")


def quality_gate(run: Run) -> Report:
    totals = Counter[str]()
    while due := deliveries_due(run):
        totals.update(_deliver(run, _check(run, due)))
    if not totals:
        return Report(summary="nothing new")
    summary = (
        f"{totals['rows_checked']} checked, {totals['rows_quarantined']} quarantined, {totals['rows_warned']} warned"
    )
    report = Report(summary=summary, counts={name: totals[name] for name in COUNTS})
    if problem := breach(run.dataset.alerts, totals["rows_quarantined"], totals["rows_checked"]):
        problem += send_alert(run.dataset.alerts, f"dqx_heal, {run.name}: {problem}")
    return report.expect("quarantine_within_threshold", not problem, problem)


def _delivered_until(run: Run) -> datetime:
    delivered = run.tables.journal.latest(Delivered)
    return delivered.until if delivered else EPOCH


def deliveries_due(run: Run) -> list[datetime]:
    feed = run.tables.silver if run.dataset.gate_before == "gold" else run.tables.bronze
    sql = f"SELECT DISTINCT {INGESTED_AT} FROM {{table}} WHERE {INGESTED_AT} > :since"
    return [row[INGESTED_AT] for row in feed.query(sql, since=_delivered_until(run))] if run.dataset.source else []


def _check(run: Run, due: list[datetime]) -> Checked:
    """Check the next deliveries, unless a killed run already has. Those that share a key go one at a time."""
    since, checked = _delivered_until(run), run.tables.journal.latest(Checked)
    if checked and checked.until > since:
        return checked
    until = max(due)
    rows, checks = gate_input(run, silver_rows(run, since, until))
    if len(due) > 1 and _share_a_key(run, rows):
        until = min(due)
        rows = rows.where(F.col(INGESTED_AT) <= F.lit(until))
    run.fence()
    run.tables.gated.write(checked_delivery(run, rows, checks), "overwrite", overwriteSchema="true")
    run.note(checked := Checked(until=until))
    return checked


def _share_a_key(run: Run, rows: DataFrame) -> bool:
    spans = rows.groupBy(*map(column, run.dataset.key)).agg((F.min(INGESTED_AT) != F.max(INGESTED_AT)).alias(REPLACES))
    return not spans.where(F.col(REPLACES)).isEmpty()


def _deliver(run: Run, checked: Checked) -> Counter[str]:
    """Each write is safe to repeat."""
    rows, results = run.tables.gated.read(), run.dataset.result_columns
    flagged = rows.where(F.col(ERRORS).isNotNull() | F.col(WARNINGS).isNotNull()).drop(LANDS, REPLACES)
    once = {"txnAppId": f"dqx_heal/{run.name}", "txnVersion": str((checked.until - EPOCH) // timedelta(microseconds=1))}
    run.fence()
    run.tables.quarantine.write(
        flagged.withColumnsRenamed({ERRORS: results.errors, WARNINGS: results.warnings}), mergeSchema="true", **once
    )
    failed, warned = F.col(ERRORS).isNotNull(), F.col(ERRORS).isNull() & F.col(WARNINGS).isNotNull()
    tallies = [
        F.count("*"),
        F.count_if(~failed & ~warned),
        F.count_if(warned),
        F.count_if(failed),
        F.count_if(F.col(LANDS) & F.col(REPLACES)),
    ]
    groups = rows.groupBy(F.unix_micros(INGESTED_AT)).agg(*tallies).collect()
    _land(
        run, rows.where(F.col(LANDS)).drop(ERRORS, WARNINGS, RAW, LANDS, REPLACES), any(group[-1] for group in groups)
    )
    counts = {EPOCH + timedelta(microseconds=group[0]): dict(zip(COUNTS, group[1:], strict=False)) for group in groups}
    _audit(run, counts)
    run.note(Delivered(until=checked.until))
    return Counter({name: sum(own[name] for own in counts.values()) for name in COUNTS})


def _land(run: Run, rows: DataFrame, replaces: bool) -> None:
    """A row that replaces a healed one clears its lineage."""
    lineage = LINEAGE if run.dataset.lineage_columns else {}
    rows = rows.withColumns({name: F.lit(None).cast(kind) for name, kind in lineage.items()})
    if not run.tables.target.exists():
        run.tables.target.write(rows)
        return
    run.target.add_columns(types_of(rows.schema))
    clauses = [merge.update(rows.columns)] if replaces else []
    merge.merge(run.tables.target, rows, merge.same(run.dataset.key), *clauses, merge.insert(rows.columns))


def _audit(run: Run, counts: dict[datetime, dict[str, int]]) -> None:
    log = shared_records(run.project, run.session, "dq_audit_log")
    logged = {
        row["run_timestamp"]
        for row in log.where("dataset = :name AND run_timestamp >= :first", name=run.name, first=min(counts))
    }
    sources = {moment: source for moment, source, _ in deliveries_taken(run)}
    shared = {
        "dataset": run.name,
        "table_name": run.tables.target.location,
        "run_id": run.run_id,
        "run_date": now().date(),
    }
    log.append(
        [
            shared | own | {"run_timestamp": moment, "delivery": sources[moment]}
            for moment, own in counts.items()
            if moment not in logged
        ]
    )
