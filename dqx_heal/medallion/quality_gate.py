"""The quality gate: errors go to the quarantine only, warnings to both it and the target."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse import merge
from dqx_heal.lakehouse.control import shared_records
from dqx_heal.lakehouse.records import now
from dqx_heal.lakehouse.target import INGESTED_AT, LINEAGE, RAW
from dqx_heal.lakehouse.text import column, types_of
from dqx_heal.medallion.alerts import breach, send_alert
from dqx_heal.medallion.deliveries import deliveries_taken
from dqx_heal.medallion.gate_checks import LANDS, REPLACES, checked_delivery
from dqx_heal.medallion.ingest_records import Checked, Delivered
from dqx_heal.medallion.silver import gate_input, silver_rows
from dqx_heal.model.stage_report import Report
from dqx_heal.quality.checks import ERRORS, WARNINGS

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
COUNTS = ("rows_checked", "rows_passed", "rows_warned", "rows_quarantined")


def quality_gate(view: DatasetView, writer: Writer) -> Report:
    totals = Counter[str]()
    while due := deliveries_due(view):
        totals.update(_deliver(view, writer, _check(view, writer, due)))
    if not totals:
        return Report(summary="nothing new")
    summary = (
        f"{totals['rows_checked']} checked, {totals['rows_quarantined']} quarantined, {totals['rows_warned']} warned"
    )
    report = Report(summary=summary, counts={name: totals[name] for name in COUNTS})
    if problem := breach(view.dataset.alerts, totals["rows_quarantined"], totals["rows_checked"]):
        problem += send_alert(view.dataset.alerts, f"dqx_heal, {view.name}: {problem}")
    return report.expect("quarantine_within_threshold", not problem, problem)


def _delivered_until(view: DatasetView) -> datetime:
    delivered = view.tables.journal.latest(Delivered)
    return delivered.until if delivered else EPOCH


def deliveries_due(view: DatasetView) -> list[datetime]:
    feed = view.tables.silver if view.dataset.gate_before == "gold" else view.tables.bronze
    sql = f"SELECT DISTINCT {INGESTED_AT} FROM {{table}} WHERE {INGESTED_AT} > :since"
    return [row[INGESTED_AT] for row in feed.query(sql, since=_delivered_until(view))] if view.dataset.source else []


def _check(view: DatasetView, writer: Writer, due: list[datetime]) -> Checked:
    """Check the next deliveries, unless a killed run already has. Those that share a key go one at a time."""
    since, checked = _delivered_until(view), view.tables.journal.latest(Checked)
    if checked and checked.until > since:
        return checked
    until = max(due)
    rows, checks = gate_input(view, silver_rows(view, since, until))
    if len(due) > 1 and _share_a_key(view, rows):
        until = min(due)
        rows = rows.where(F.col(INGESTED_AT) <= F.lit(until))
    writer.fence()
    view.tables.gated.write(checked_delivery(view, rows, checks), "overwrite", overwriteSchema="true")
    writer.note(checked := Checked(until=until))
    return checked


def _share_a_key(view: DatasetView, rows: DataFrame) -> bool:
    spans = rows.groupBy(*map(column, view.dataset.key)).agg((F.min(INGESTED_AT) != F.max(INGESTED_AT)).alias(REPLACES))
    return not spans.where(F.col(REPLACES)).isEmpty()


def _deliver(view: DatasetView, writer: Writer, checked: Checked) -> Counter[str]:
    """Each write is safe to repeat."""
    rows, results = view.tables.gated.read(), view.dataset.result_columns
    flagged = rows.where(F.col(ERRORS).isNotNull() | F.col(WARNINGS).isNotNull()).drop(LANDS, REPLACES)
    once = {
        "txnAppId": f"dqx_heal/{view.name}",
        "txnVersion": str((checked.until - EPOCH) // timedelta(microseconds=1)),
    }
    writer.fence()
    view.tables.quarantine.write(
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
        view, rows.where(F.col(LANDS)).drop(ERRORS, WARNINGS, RAW, LANDS, REPLACES), any(group[-1] for group in groups)
    )
    counts = {EPOCH + timedelta(microseconds=group[0]): dict(zip(COUNTS, group[1:], strict=False)) for group in groups}
    _audit(view, writer, counts)
    writer.note(Delivered(until=checked.until))
    return Counter({name: sum(own[name] for own in counts.values()) for name in COUNTS})


def _land(view: DatasetView, rows: DataFrame, replaces: bool) -> None:
    """A row that replaces a healed one clears its lineage."""
    lineage = LINEAGE if view.dataset.lineage_columns else {}
    rows = rows.withColumns({name: F.lit(None).cast(kind) for name, kind in lineage.items()})
    if not view.tables.target.exists():
        view.tables.target.write(rows)
        return
    view.target.add_columns(types_of(rows.schema))
    clauses = [merge.update(rows.columns)] if replaces else []
    merge.merge(view.tables.target, rows, merge.same(view.dataset.key), *clauses, merge.insert(rows.columns))


def _audit(view: DatasetView, writer: Writer, counts: dict[datetime, dict[str, int]]) -> None:
    log = shared_records(view.project, view.session, "dq_audit_log")
    logged = {
        row["run_timestamp"]
        for row in log.where("dataset = :name AND run_timestamp >= :first", name=view.name, first=min(counts))
    }
    sources = {moment: source for moment, source, _ in deliveries_taken(view)}
    shared = {
        "dataset": view.name,
        "table_name": view.tables.target.location,
        "run_id": writer.run_id,
        "run_date": now().date(),
    }
    log.append(
        [
            shared | own | {"run_timestamp": moment, "delivery": sources[moment]}
            for moment, own in counts.items()
            if moment not in logged
        ]
    )
