"""Profiles the DQX runs in an adopted quarantine, so that `incidents` can compare them with earlier ones."""

from datetime import UTC, datetime, timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.healing.triage.delivery_order import DELIVERED_AT, errors_of
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.incidents.delivery_profile import Profile, build_profile
from dqx_heal.incidents.incident import ExaminedDelivery
from dqx_heal.incidents.incident_log import examine_and_store, load_feed
from dqx_heal.incidents.row_samples import MAX_DELIVERIES, rules_in_force, sample_deliveries
from dqx_heal.lakehouse.text import column


def examine_runs(view: DatasetView, writer: Writer, quarantined: DataFrame) -> None:
    """Examine the runs that these rows with errors come from. One that was examined, or has no time, is skipped."""
    errors = errors_of(view)
    run_id = _run_id(view)
    run_time = F.unix_micros(F.get(errors, 0)["run_time"])
    delivery_id = F.concat_ws("@", run_id, run_time.cast("string"))  # a run is the rows that share both
    delivered_at = F.unix_micros(DELIVERED_AT)
    runs = (
        quarantined.where(run_time.isNotNull())
        .groupBy(delivery_id.alias("key"), run_id.alias("run_id"), run_time.alias("run_time"))
        .agg(F.count("*").alias("count"), F.min(delivered_at).alias("first"), F.max(delivered_at).alias("last"))
    )
    latest = runs.orderBy(F.desc("first"), "key").limit(MAX_DELIVERIES).collect()
    feed = load_feed(view.tables)
    known = {delivery.id for delivery in feed.deliveries}
    new = [run for run in reversed(latest) if run["key"] not in known]
    row_counts = {run["key"]: run["count"] for run in new}
    samples = sample_deliveries(quarantined, delivery_id, view.checks.signature_ids(errors), view.types, row_counts)
    rules = rules_in_force(list(view.checks.signatures.values()))

    def profile(run: T.Row) -> tuple[ExaminedDelivery, Profile]:
        name = run["run_id"] or f"run of {_as_time(run['run_time']):%F %T} UTC"
        first, last = _as_time(run["first"]), _as_time(run["last"])
        examined = ExaminedDelivery(id=run["key"], name=name, at=first, until=last, rows=run["count"])
        return examined, build_profile(examined.rows, samples.get(examined.id, []), rules, flagged_rows_only=True)

    examine_and_store(writer.tables, view.dataset, feed, map(profile, new))


def _as_time(micros: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros)


def _run_id(view: DatasetView) -> Column:
    """Return the `run_id` of a row's first error, or null. Older versions of DQX wrote none."""
    errors_column = view.dataset.result_columns.errors
    kind = view.quarantine_schema[errors_column].dataType
    error = kind.elementType if isinstance(kind, T.ArrayType) else None
    has_run_id = isinstance(error, T.StructType) and "run_id" in error.names
    return F.get(column(errors_column), 0)["run_id"] if has_run_id else F.lit(None).cast("string")
