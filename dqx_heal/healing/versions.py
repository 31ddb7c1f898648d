"""Which of two rows with one key is the newer, and which queue rows that brings back or retires."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse import queue
from dqx_heal.lakehouse.queue import cell
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import column, names, position
from dqx_heal.model.status import MERGED, OPEN, PENDING, SUPERSEDED

NEWER_EXISTS = "a newer version of this row exists"


def order_column(view: DatasetView) -> str | None:
    """The column, in both quarantine and target, that orders the versions of a key."""
    return view.dataset.sequence_by or (INGESTED_AT if INGESTED_AT in view.merged_types else None)


def flags_identity(view: DatasetView, violations: Column) -> Column:
    """Whether a violation casts doubt on the row's key or on its place in the sequence."""
    identity = {*view.dataset.key, view.dataset.sequence_by}
    doubting = [s.id for s in view.checks.signatures.values() if identity & set(s.columns) and not s.is_uniqueness]
    return F.arrays_overlap(violations, names(doubting))


def has_key(view: DatasetView) -> Column:
    return F.col("key") != F.to_json(F.array(*[F.lit(None).cast("string") for _ in view.dataset.key]))


def _uniqueness(view: DatasetView) -> Column:
    return names(signature.id for signature in view.checks.signatures.values() if signature.is_uniqueness)


def flags_duplicate(view: DatasetView, violations: Column) -> Column:
    return F.arrays_overlap(violations, _uniqueness(view))


def unconfirmed(view: DatasetView) -> Column:
    """The violations of a row whose rules have changed. It is checked as it is before anyone tries a fix."""
    return F.array_intersect("violations", _uniqueness(view))


def outdated(view: DatasetView) -> DataFrame:
    """The ids of open rows of which a newer version is open. Rows flagged together as duplicates are not versions."""
    rows = view.tables.queue.read().where(F.col("status").isin(*OPEN))
    rows = rows.where(has_key(view) & ~flags_identity(view, F.col("violations")))
    sequence = view.dataset.sequence_by
    order = position(cell(sequence)) if sequence else F.unix_micros("delivered_at")
    duplicate = flags_duplicate(view, F.col("violations"))
    versions = rows.select("row_id", "key", "delivered_at", order.alias("order"), duplicate.alias("duplicate"))
    same_key = Window.partitionBy("key")
    newest = F.max(F.when(F.col("order").isNotNull(), F.struct("order", "delivered_at"))).over(same_key)
    together = F.col("duplicate") & (F.col("delivered_at") == newest["delivered_at"])
    return versions.withColumn("old", (F.col("order") < newest["order"]) & ~together).where("old").select("row_id")


def retired(view: DatasetView, ids: DataFrame) -> DataFrame:
    rows = view.tables.queue.read().join(ids, "row_id", "left_semi")
    return queue.shaped(rows, status=F.lit(SUPERSEDED), reason=F.lit(NEWER_EXISTS), shelf=F.lit(0))


def returned(view: DatasetView, arrived: DataFrame, overwritten: bool) -> DataFrame:
    """Settled rows that were quarantined again, and that the target has since lost or replaced."""
    again = arrived.select("row_id", "dated", F.col("delivered_at").alias("again_at"), F.col("original").alias("again"))
    lost_to_newer = (F.col("status") == SUPERSEDED) & (F.col("reason") == NEWER_EXISTS)
    rows = view.tables.queue.read().where((F.col("status") == MERGED) | lost_to_newer).join(again, "row_id")
    rows = rows.where((F.col("dated") & (F.col("again_at") > F.col("delivered_at"))) | F.lit(overwritten))
    by_delivery = order_column(view) == INGESTED_AT
    written = column(INGESTED_AT) if by_delivery else F.lit(None).cast("timestamp")
    target = view.target.table.read().select(view.target.key_text().alias("target_key"), written.alias("written"))
    rows = rows.join(target, F.col("merged_key") == F.col("target_key"), "left")
    merged = F.col("status") == MERGED
    replaced = F.col("written").between(F.col("delivered_at"), F.col("again_at")) & (
        F.col("written") != F.col("delivered_at")
    )
    due = F.when(merged, F.col("target_key").isNull() | replaced).otherwise(F.lit(by_delivery))
    return queue.shaped(
        rows.where(due).dropDuplicates(["row_id"]),
        status=F.lit(PENDING),
        original=F.col("again"),
        delivered_at=F.col("again_at"),
        violations=F.when(merged, names([])).otherwise(F.col("violations")),
        shelf=F.lit(0),
    )
