"""The rows that our gate and our heals have written to the target, whether or not it still holds them."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.control.archive import slots
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import column, content_hash, sort_number
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.gate_rows import RowExpressions, in_deliveries
from dqx_heal.model.status import MERGED

CHANGED_KEY = "__heal_changed_key"


def read_earlier_writes(view: DatasetView, history: DeliveryHistory, expressions: RowExpressions) -> DataFrame:
    """Return `key`, `hash`, `order` and `is_healed` of each row that we wrote, unless it was withdrawn or undone.

    `hash` is of the row's values. `order` is greater for a newer version of a key: it is the row's `sequence_by`, or
    else its `_ingested_at`, as a number.
    """
    by_the_gate = _read_gate_writes(view, history, expressions)
    queue = view.tables.queue
    if not (queue.has_rows() and queue.table.exists()):
        return by_the_gate
    return by_the_gate.union(_read_heal_writes(view, expressions))


def _read_gate_writes(view: DatasetView, history: DeliveryHistory, expressions: RowExpressions) -> DataFrame:
    """Read the gate's writes from the table `written`, which `healing.apply.written_rows` describes."""
    # A row's `_ingested_at` is that of its delivery or, if the file came late, the earlier time `place`.
    withdrawn_times = [*history.withdrawn]
    withdrawn_times += [one.place for one in history.withdrawn.values() if not one.may_be_newer_than_its_place]
    is_a_write = F.col("hash").isNotNull()  # the other entries only say that the target held the key
    written = view.tables.written.read().where(is_a_write & ~in_deliveries(withdrawn_times))
    if view.dataset.sequence_by:  # if it was set only now, no entry has a `sequence` yet
        order = sort_number(F.col("sequence") if "sequence" in written.columns else F.lit(None).cast("string"))
    else:
        order = expressions.order()
    return written.select("key", "hash", order.alias("order"), F.lit(False).alias("is_healed"))


def _read_heal_writes(view: DatasetView, expressions: RowExpressions) -> DataFrame:
    """Read the heals' writes from the queue's merged rows."""
    queue = view.tables.queue
    merged = queue.stored_states().where(F.col("status") == MERGED)
    if sequence_by := view.dataset.sequence_by:
        types = {sequence_by: expressions.types[sequence_by]}
        merged = queue.with_cells(merged, types)
        delivered = to_text(F.col(slots(types)[sequence_by]), types[sequence_by])
        fixed = F.try_element_at("patch", F.lit(sequence_by))
        order = sort_number(F.coalesce(fixed, delivered))
    else:
        order = F.unix_micros("delivered_at").cast("decimal(38,9)")  # the type that `sort_number` gives
    return merged.select(
        F.col("merged_key").alias("key"),
        F.col("merged_hash").alias("hash"),
        order.alias("order"),
        F.lit(True).alias("is_healed"),
    )


def find_keys_changed_by_others(view: DatasetView, history: DeliveryHistory, expressions: RowExpressions) -> DataFrame:
    """Return, as CHANGED_KEY, the keys whose row someone else has added, edited or deleted."""
    # Not `view.hash_of`, which refuses settings that name a column that is only now arriving.
    types = view.target.written(view.tables.quarantine.schema().names)
    content = content_hash(lambda name: to_text(column(name), types[name]), set(types) - {INGESTED_AT})
    stored = view.tables.target.read().select(view.target.key_text().alias("key"), content.alias("hash"))
    ours = read_earlier_writes(view, history, expressions).select("key", "hash")
    as_we_wrote_them = stored.join(ours, ["key", "hash"], "left_semi")
    # Of the other keys, one that is only in `stored` was added, one only in `ours` deleted, and one in both edited.
    changed = stored.union(ours).join(as_we_wrote_them, "key", "left_anti")
    return changed.select(F.col("key").alias(CHANGED_KEY))
