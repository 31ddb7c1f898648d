"""The target's rows that a delivery replaced or removed. They are kept so that withdrawing it can put them back."""

from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import UPDATE
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.control import archive
from dqx_heal.lakehouse.control.records import now
from dqx_heal.lakehouse.target import INGESTED_AT, Target
from dqx_heal.lakehouse.text import TEXT_MAP, Types, column, types_of
from dqx_heal.medallion.gate_rows import KEY, to_micros

REPLACED_BY = "replaced_by"  # the `_ingested_at` of the row that took its place, or of the file that removed it
REPLACED_BY_HASH = "replaced_by_hash"  # the content of that row, if a heal wrote it


def keep_overwritten_rows(view: DatasetView, writer: Writer, new_rows: DataFrame) -> None:
    """Copy the target's rows that have the keys of `new_rows`. Call it before the write that replaces them."""
    # Not `view.target`, which remembers its schema. An earlier pass of the gate may have added columns.
    target = Target(view.tables.target, view.dataset.key, lineage={})
    types = types_of(target.schema)
    replacers = new_rows.select(target.key_text().alias(KEY), F.col(INGESTED_AT).alias("__heal_replaced_by"))
    stored = target.rows_that_may_have_keys(replacers.select(F.col(KEY).alias("key"))).withColumn(
        KEY, target.key_text()
    )
    # After a kill, the target may hold the new row already.
    replaced = stored.join(replacers, KEY).where(~F.col(INGESTED_AT).eqNullSafe(F.col("__heal_replaced_by")))
    rows = replaced.select(
        F.col(KEY).alias("key"),
        F.col("__heal_replaced_by").alias(REPLACED_BY),
        F.lit(None).cast(TEXT_MAP).alias(archive.RAW),
        *[column(name).alias(slot) for name, slot in archive.slots(types).items()],
    )
    _append(writer, rows, types)


def keep_rows_replaced_by_old_heals(view: DatasetView, writer: Writer, states: DataFrame, types: Types) -> None:
    """Copy the rows that these merged states replaced in formats 1 and 2. Call it before the states change."""
    if not view.tables.queue.replaced.table.exists():
        return
    rows = _read_replaced_by_old_heals(view, states, types).withColumn(archive.RAW, F.lit(None).cast(TEXT_MAP))
    if not rows.isEmpty():
        _append(writer, rows, types)


def _append(writer: Writer, rows: DataFrame, types: Types) -> None:
    """Append to `overwritten`. An archive orders its appends by pass number. The gate has none, so the clock serves."""
    writer.tables.overwritten.append(rows, types, arrival=to_micros(now()))


def read_overwritten_rows(view: DatasetView, types: Types) -> DataFrame | None:
    """Return the rows that the gate or a heal replaced, with `key`, REPLACED_BY, REPLACED_BY_HASH and `arrival`.

    Their cells are called c0, c1, ... `arrival` is greater for a later record of the same table. It is a pass number
    in the heals' table `replaced`, and a time in microseconds in the gate's table `overwritten`.
    """
    queue = view.tables.queue
    frames = []
    if view.tables.overwritten.table.exists():
        by_the_gate = view.tables.overwritten.read(types)
        frames.append(_select_common_columns(by_the_gate, types))
    if queue.replaced.table.exists():
        by_old_heals = _read_replaced_by_old_heals(view, queue.stored_states(), types)
        frames.append(by_old_heals)
        by_heals = queue.replaced.read(types)
        if REPLACED_BY in by_heals.columns:  # heals write it since format 3
            by_heals = by_heals.where(F.col(REPLACED_BY).isNotNull()).withColumnRenamed("replaced_key", "key")
            frames.append(_select_common_columns(by_heals, types))
    return reduce(DataFrame.union, frames) if frames else None


def _read_replaced_by_old_heals(view: DatasetView, states: DataFrame, types: Types) -> DataFrame:
    """Read the rows that heals replaced in stored formats 1 and 2, where only the queue says what replaced them."""
    replaced = view.tables.queue.replaced.read(types)
    if REPLACED_BY in replaced.columns:
        replaced = replaced.where(F.col(REPLACED_BY).isNull())
    replaced = replaced.select("row_id", "arrival", *archive.slots(types).values())
    updates = states.where(F.col("action") == UPDATE).select(
        "row_id",
        F.col("pass_no").alias("arrival"),
        F.col("merged_key").alias("key"),
        F.col("delivered_at").alias(REPLACED_BY),
        F.col("merged_hash").alias(REPLACED_BY_HASH),
    )
    return _select_common_columns(updates.join(replaced, ["row_id", "arrival"]), types)


def _select_common_columns(rows: DataFrame, types: Types) -> DataFrame:
    if REPLACED_BY_HASH not in rows.columns:
        rows = rows.withColumn(REPLACED_BY_HASH, F.lit(None).cast("string"))
    return rows.select("key", REPLACED_BY, REPLACED_BY_HASH, "arrival", *archive.slots(types).values())
