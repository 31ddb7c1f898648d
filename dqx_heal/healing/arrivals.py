"""Quarantined rows as queue rows: their identity, their delivery and their violations."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.versions import unconfirmed
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse import queue
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.records import now
from dqx_heal.lakehouse.tables import Stamp
from dqx_heal.lakehouse.target import INGESTED_AT, RAW
from dqx_heal.lakehouse.text import column, content_hash, names, text_map
from dqx_heal.model.status import PENDING
from dqx_heal.quality.results import uniform


def _text(view: DatasetView, name: str) -> Column:
    text = to_text(column(name), view.types[name])
    return F.coalesce(F.col(RAW)[name], text) if RAW in view.quarantine_schema.names else text


def _rules_changed(view: DatasetView, errors: Column) -> Column:
    """Most rows have one known error, which spares them the hash sets that `array_except` builds for each row."""
    known = [signature.name for signature in view.checks.signatures.values()]
    prints, first = names(view.checks.fingerprints()), F.get(errors, 0)
    plain = F.array_contains(names(known), first["name"]) & F.array_contains(prints, first["rule_fingerprint"])
    prints = F.array_append(prints, F.lit(None))  # older DQX versions wrote none
    strange = F.concat(F.array_except(errors["name"], names(known)), F.array_except(errors["rule_fingerprint"], prints))
    return F.when((F.size(errors) == 1) & plain, False).otherwise(F.size(strange) > 0)


def arrivals(view: DatasetView, seen: Stamp | None, latest: Stamp) -> DataFrame:
    """Rows with errors in the files written since `seen`. `dated` tells whether the delivery time is their own."""
    name = view.dataset.result_columns.errors
    rows = view.tables.quarantine.read_since(seen, latest).where(F.size(column(name)) > 0)
    errors = uniform(column(name), view.quarantine_schema[name].dataType)
    delivered = column(INGESTED_AT) if INGESTED_AT in view.types else F.get(errors, 0)["run_time"]
    texts = {name: _text(view, name) for name in view.types}
    packed = rows.select(
        content_hash(texts.__getitem__, set(texts) - {INGESTED_AT}).alias("content"),
        F.coalesce(delivered, F.lit(now())).alias("delivered_at"),
        delivered.isNotNull().alias("dated"),
        F.sort_array(view.checks.signature_ids(errors)).alias("violations"),
        _rules_changed(view, errors).alias("rules_changed"),
        F.array(*texts.values()).alias("texts"),
    )
    cells = {name: F.col("texts")[index] for index, name in enumerate(texts)}
    return _identified(packed).withColumns({"original": text_map(cells), "key": view.key_of(cells.__getitem__)})


def _identified(rows: DataFrame) -> DataFrame:
    """Identical rows of one delivery are numbered. The same row in a later delivery is the same row."""
    same = Window.partitionBy("content").orderBy("age")
    numbered = rows.withColumn("age", -F.unix_micros("delivered_at"))
    numbered = numbered.withColumn("ordinal", F.row_number().over(same) - F.rank().over(same))
    taken = F.max("ordinal").over(same.rangeBetween(Window.unboundedPreceding, -1))
    latest = numbered.withColumn("taken", taken).where("taken IS NULL OR ordinal > taken")
    return latest.withColumn("row_id", F.concat_ws("-", "content", "ordinal"))


def as_pending(view: DatasetView, writer: Writer, rows: DataFrame, pass_no: int) -> DataFrame:
    moment = F.lit(now())
    return queue.shaped(
        rows,
        status=F.lit(PENDING),
        signature=F.col("violations")[0],
        retry_count=F.lit(0),
        first_violations=F.col("violations"),
        violations=F.when(F.col("rules_changed"), unconfirmed(view)).otherwise(F.col("violations")),
        tried=names([]),
        history=F.array(),
        may_replace=F.lit(False),
        queued_at=moment,
        updated_at=moment,
        run_id=F.lit(writer.run_id),
        pass_no=F.lit(pass_no),
        shelf=F.lit(0),
    )
