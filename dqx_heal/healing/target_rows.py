"""A patched row beside the target row of its key: insert, update, leave alone, or ask a person."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.versions import flags_identity, has_key, order_column
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.text import position, row_as_text, types_of
from dqx_heal.model.status import MERGED
from dqx_heal.model.violation import ORDER_UNKNOWN

INSERT, UPDATE, UNCHANGED = "insert", "update", "none"


def rows_at(view: DatasetView, keys: DataFrame, key_name: str) -> DataFrame:
    """For at least the given keys: the key, the target's row as text in `stored`, and its number of `copies`."""
    target = view.target
    near = target.near(keys).select(
        target.key_text().alias(key_name), row_as_text(types_of(target.schema)).alias("stored")
    )
    return near.groupBy(key_name).agg(F.first("stored").alias("stored"), F.count("*").alias("copies"))


def stored_cell(name: str) -> Column:
    return F.col("stored")[name]


def _with_age(view: DatasetView, rows: DataFrame) -> DataFrame:
    """`age` is above zero where the row is newer than the stored one, below where older, else null or zero."""
    if order := order_column(view):
        return rows.withColumn("age", F.signum(position(view.next_text(order)) - position(stored_cell(order))))
    ours = view.tables.queue.read().where(F.col("status") == MERGED)
    ours = ours.join(view.tables.queue.in_play().select(F.col("key").alias("merged_key")), "merged_key", "left_semi")
    ours = ours.groupBy(F.col("merged_hash").alias("stored_hash")).agg(F.max("delivered_at").alias("stored_at"))
    rows = rows.join(ours, "stored_hash", "left")
    return rows.withColumn("age", F.signum(F.unix_micros("delivered_at") - F.unix_micros("stored_at")))


def with_action(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Fill `action`, `replaced`, `merged_key`, `merged_hash` and `stale`. A patched key is left to `objections`."""
    columns = rows.columns
    rows = rows.join(view.tables.stored.read(), "key", "left")
    rows = rows.withColumns({"merged_key": view.key_of(view.next_text), "merged_hash": view.hash_of(view.next_text)})
    meets = F.col("stored").isNotNull() & (F.col("merged_key") == F.col("key"))
    rows = _with_age(view, rows.withColumn("stored_hash", F.when(meets, view.hash_of(stored_cell))))
    same, found = F.col("stored_hash") == F.col("merged_hash"), F.col("found")
    one_entity = has_key(view) & (F.col("copies") == 1)
    action = F.when(~meets, INSERT).when(same, UNCHANGED).otherwise(UPDATE)
    stale = (meets & one_entity & ~same & (F.col("age") < 0) & ~flags_identity(view, found)).eqNullSafe(True)
    may_update = ((one_entity & (F.col("age") > 0)) | (F.col("may_replace") & (F.col("copies") == 1))).eqNullSafe(True)
    unknown = (action == UPDATE) & ~may_update & (F.size(found) == 0)
    facts = {
        "action": action,
        "replaced": F.when(action == UPDATE, F.col("stored")),
        "stale": stale,
        "found": F.when(unknown, F.array(F.lit(ORDER_UNKNOWN))).otherwise(found),
    }
    return rows.withColumns(facts).select(*columns, "stale")
