"""Profiles the DQX runs in an adopted quarantine, so that `incidents` can compare them with earlier ones."""

from datetime import UTC, datetime, timedelta

from pyspark.sql import DataFrame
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
    """Examine the runs that these rows with errors come from. One that was examined, or has no time, is skipped.

    A run is the rows that share DQX's `run_id` and `run_time`. Its `key` joins the two, and `first` and `last` are the
    range of its rows' delivery times. All times here are in microseconds.
    """
    errors_column = view.dataset.result_columns.errors
    kind = view.quarantine_schema[errors_column].dataType
    errors = errors_of(view)
    run_id = F.get(column(errors_column), 0)["run_id"] if _has_run_id(kind) else F.lit(None).cast("string")
    micros = F.unix_micros(F.get(errors, 0)["run_time"])
    key = F.concat_ws("@", run_id, micros.cast("string"))
    runs = quarantined.where(micros.isNotNull()).groupBy(key.alias("key"), run_id.alias("run"), micros.alias("micros"))
    delivered = F.unix_micros(DELIVERED_AT)
    counted = runs.agg(F.count("*").alias("count"), F.min(delivered).alias("first"), F.max(delivered).alias("last"))
    latest = counted.orderBy(F.desc("first"), "key").limit(MAX_DELIVERIES).collect()
    feed = load_feed(view.tables)
    known = {delivery.id for delivery in feed.deliveries}
    new = [run for run in reversed(latest) if run["key"] not in known]
    row_counts = {run["key"]: run["count"] for run in new}
    samples = sample_deliveries(quarantined, key, view.checks.signature_ids(errors), view.types, row_counts)
    rules = rules_in_force(list(view.checks.signatures.values()))

    def profile(run: T.Row) -> tuple[ExaminedDelivery, Profile]:
        name = run["run"] or f"run of {_as_time(run['micros']):%F %T} UTC"
        first, last = _as_time(run["first"]), _as_time(run["last"])
        examined = ExaminedDelivery(id=run["key"], name=name, at=first, until=last, rows=run["count"])
        return examined, build_profile(examined.rows, samples.get(examined.id, []), rules, flagged_rows_only=True)

    examine_and_store(writer.tables, view.dataset, feed, map(profile, new))


def _as_time(micros: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros)


def _has_run_id(errors: T.DataType) -> bool:
    """Tell whether errors of this type have a `run_id`. Older versions of DQX wrote none."""
    result = errors.elementType if isinstance(errors, T.ArrayType) else None
    return isinstance(result, T.StructType) and "run_id" in result.names
