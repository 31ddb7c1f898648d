"""Writing checked rows to the quarantine, the target and the audit log.

The rows are first stored in the table `gated`. Each write from there is safe to repeat after a kill.
LANDS is true for a row that goes to the target, and KEY_IN_TARGET for one whose key the target has already.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from deltalake import Transaction
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.written_rows import remember_delivered_rows
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse import merge
from dqx_heal.lakehouse.control.dataset_tables import shared_records
from dqx_heal.lakehouse.control.records import append_delivery, now
from dqx_heal.lakehouse.target import FROM_DELIVERY, INGESTED_AT, LINEAGE, RAW
from dqx_heal.lakehouse.text import types_of, with_columns
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.gate_progress import gate_progress
from dqx_heal.medallion.gate_rows import DELIVERY, KEY_IN_TARGET, LANDS, to_micros
from dqx_heal.medallion.ingest_records import Checked, Delivered
from dqx_heal.medallion.overwritten_rows import keep_overwritten_rows
from dqx_heal.quality.checks import ERRORS, WARNINGS

AUDITED_COUNTS = ("rows_checked", "rows_passed", "rows_warned", "rows_quarantined")
_GATE_COLUMNS = (DELIVERY, LANDS, KEY_IN_TARGET)
_COUNTS_SQL = f"""
    SELECT {{delivery}} AS delivery, count(*) AS rows_checked,
        count(*) FILTER (WHERE {ERRORS} IS NULL AND {WARNINGS} IS NULL) AS rows_passed,
        count(*) FILTER (WHERE {ERRORS} IS NULL AND {WARNINGS} IS NOT NULL) AS rows_warned,
        count(*) FILTER (WHERE {ERRORS} IS NOT NULL) AS rows_quarantined,
        count(*) FILTER (WHERE {LANDS}) AS landing,
        count(*) FILTER (WHERE {LANDS} AND {KEY_IN_TARGET}) AS replacing,
        count(*) FILTER (WHERE NOT {LANDS} AND {KEY_IN_TARGET}) AS stored_rows_kept
    FROM {{table}} GROUP BY {{delivery}}
"""


def store_results(writer: Writer, results: DataFrame, deliveries: Sequence[datetime]) -> Checked:
    """Write checked rows to `gated`. The user's columns are stored as c0, c1, ..., so that any name will do."""
    reserved = (INGESTED_AT, ERRORS, WARNINGS, *_GATE_COLUMNS)
    stored_names = [name if name in reserved else f"c{index}" for index, name in enumerate(results.columns)]
    writer.tables.gated.write(results.toDF(*stored_names))
    return Checked(until=max(deliveries), deliveries=list(deliveries), columns=results.columns)


def load_results(view: DatasetView, checked: Checked) -> DataFrame:
    """Read the rows in `gated` under their real column names."""
    rows = view.tables.gated.read()
    return _with_delivery_column(rows.toDF(*checked.columns) if checked.columns else rows)


def _with_delivery_column(rows: DataFrame) -> DataFrame:
    """Add DELIVERY to the results that a killed run of format 2 left without it."""
    return rows if DELIVERY in rows.columns else rows.withColumn(DELIVERY, F.col(INGESTED_AT))


def count_results(view: DatasetView, checked: Checked) -> dict[datetime, Counter[str]]:
    """Count the rows in `gated`, for each delivery. The counts have the names that _COUNTS_SQL gives them."""
    delivery = DELIVERY if DELIVERY in checked.columns else INGESTED_AT  # as a killed run of format 2 left it
    groups = view.tables.gated.query(_COUNTS_SQL.replace("{delivery}", delivery))
    return {
        group["delivery"]: Counter({name: count for name, count in group.items() if name != "delivery"})
        for group in groups
    }


def total_counts(view: DatasetView, checked: Checked) -> Counter[str]:
    return sum(count_results(view, checked).values(), Counter[str]())


def deliver_results(
    view: DatasetView, writer: Writer, history: DeliveryHistory, checked: Checked, *, after_kill: bool
) -> Counter[str]:
    """Write the rows in `gated` to where they belong, note that their deliveries passed, and return their counts."""
    progress = gate_progress(view)
    counts = count_results(view, checked)
    # Delta skips a transaction whose number is no higher than the last one of the same name. If Monday's file was held
    # and passes after Tuesday's, its number is lower, so it needs a name of its own.
    number = to_micros(checked.until)
    name = f"dqx_heal/{view.name}/{number}" if checked.until in progress.held else f"dqx_heal/{view.name}"
    target_is_new = not view.tables.target.exists()
    totals = write_results(view, writer, checked, Transaction(name, number), after_kill=after_kill)
    remember_results(view, writer, checked, target_is_new=target_is_new)
    _write_audit_log(view, writer, history, counts)
    still_held = [time for time in progress.held if time not in checked.deliveries]
    writer.note(Delivered(until=max(progress.until, checked.until), held=still_held))
    return totals


def write_results(
    view: DatasetView, writer: Writer, checked: Checked, once: Transaction, *, after_kill: bool
) -> Counter[str]:
    """Write the rows in `gated` to the quarantine and the target, and return their counts.

    `once` identifies the append to the quarantine, so that Delta skips it if it is repeated.
    """
    rows = load_results(view, checked)
    totals = total_counts(view, checked)
    _write_quarantine(view, writer, rows.drop(LANDS, KEY_IN_TARGET), totals, once)
    if totals["replacing"]:
        keep_overwritten_rows(view, writer, rows.where(F.col(LANDS) & F.col(KEY_IN_TARGET)))
    landing = rows.where(F.col(LANDS)).drop(ERRORS, WARNINGS, RAW, *_GATE_COLUMNS)
    _write_target(view, writer, landing, totals, after_kill)
    return totals


def remember_results(view: DatasetView, writer: Writer, checked: Checked, *, target_is_new: bool = False) -> None:
    """Record the rows in `gated` as ours, so that a heal can tell them from rows that the table's owner changed."""
    rows = load_results(view, checked).where(F.col(LANDS) | F.col(KEY_IN_TARGET))
    remember_delivered_rows(view, writer, rows, F.col(LANDS), checked.until, target_is_new)


def _write_quarantine(
    view: DatasetView, writer: Writer, rows: DataFrame, totals: Counter[str], once: Transaction
) -> None:
    """Append the rows with errors or warnings. If there are none, the table is still made, or given new columns."""
    table = writer.tables.quarantine
    result_columns = view.dataset.result_columns
    flagged = rows.where(F.col(ERRORS).isNotNull() | F.col(WARNINGS).isNotNull())
    flagged = flagged.withColumnsRenamed(
        {ERRORS: result_columns.errors, WARNINGS: result_columns.warnings, DELIVERY: FROM_DELIVERY}
    )
    any_flagged = totals["rows_passed"] < totals["rows_checked"]
    if any_flagged or not table.exists() or not set(flagged.columns) <= set(table.schema().names):
        append_delivery(table, flagged, properties={}, once=once)


def _write_target(view: DatasetView, writer: Writer, rows: DataFrame, totals: Counter[str], after_kill: bool) -> None:
    """Append the rows if they are all new, and otherwise merge them. One that replaces a healed row has no lineage."""
    table = writer.tables.target
    lineage = LINEAGE if view.dataset.lineage_columns else {}
    rows = with_columns(rows, {name: F.lit(None).cast(kind) for name, kind in lineage.items()})
    if not table.exists():
        table.write(rows)
        return
    table.add_columns(types_of(rows.schema))
    if not totals["landing"]:
        return
    same_columns = {field.simpleString() for field in table.schema()} == {field.simpleString() for field in rows.schema}
    if same_columns and not totals["replacing"] and not after_kill:  # after a kill, some rows may be there already
        table.write(rows)
        return
    updates = [merge.update(rows.columns)] if totals["replacing"] else []
    merge.merge(table, rows, merge.join_condition(view.dataset.key), *updates, merge.insert(rows.columns))


def _write_audit_log(
    view: DatasetView, writer: Writer, history: DeliveryHistory, counts: dict[datetime, Counter[str]]
) -> None:
    """Add a row to `dq_audit_log` for each delivery that has none."""
    if not counts:
        return
    log = shared_records(view.project, view.session, "dq_audit_log")
    logged_rows = log.where("dataset = :name AND run_timestamp >= :first", name=view.name, first=min(counts))
    logged_times = {row["run_timestamp"] for row in logged_rows}
    entries = [
        {
            "dataset": view.name,
            "table_name": view.tables.target.location,
            "run_id": writer.run_id,
            "run_date": now().date(),
            "run_timestamp": ingested_at,
            "delivery": history.deliveries[ingested_at].source,
            **{name: delivery_counts[name] for name in AUDITED_COUNTS},
        }
        for ingested_at, delivery_counts in counts.items()
        if ingested_at not in logged_times
    ]
    log.append(entries)
