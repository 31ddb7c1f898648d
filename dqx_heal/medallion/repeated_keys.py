"""Finding the keys that occur more than once, among new rows or in the target. Only their rows need ordering."""

from dataclasses import dataclass
from datetime import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.text import column, types_of
from dqx_heal.medallion.gate_rows import DELIVERY, from_micros

MAX_LISTED_KEYS = 20_000


@dataclass(frozen=True)
class RepeatedKeys:
    """The keys that occur more than once, as hashes. A collision only means that a row is ordered without need."""

    hashes: list[int] | None  # None if there are too many to list
    spans_deliveries: bool  # whether two of the new deliveries share a key


def key_hash(view: DatasetView, rows: DataFrame) -> Column:
    types = {name.lower(): kind for name, kind in types_of(rows.schema).items()}
    return F.xxhash64(*[to_text(column(name), types[name.lower()]) for name in view.dataset.key])


def find_repeated_keys(view: DatasetView, rows: DataFrame) -> RepeatedKeys:
    """Find the repeated keys in one query over the key columns, which never shuffles the target."""
    keys = rows.select(key_hash(view, rows).alias("hash"), F.unix_micros(DELIVERY).alias("delivery"))
    if view.tables.target.exists():
        target = view.tables.target.read()
        stored_keys = target.select(key_hash(view, target).alias("hash"))
        stored_keys = stored_keys.join(keys.select("hash").hint("broadcast"), "hash", "left_semi")
        keys = keys.unionByName(stored_keys, allowMissingColumns=True)
    spans_deliveries = (F.min("delivery") != F.max("delivery")).alias("spans_deliveries")
    repeated = keys.groupBy("hash").agg(F.count("*").alias("copies"), spans_deliveries).where("copies > 1")
    # Keys that span deliveries come first, so that the limit cannot hide them all.
    listed = repeated.orderBy(F.desc("spans_deliveries")).limit(MAX_LISTED_KEYS + 1).collect()
    hashes = [row["hash"] for row in listed] if len(listed) <= MAX_LISTED_KEYS else None
    return RepeatedKeys(hashes, any(row["spans_deliveries"] for row in listed))


def find_first_repeat(view: DatasetView, rows: DataFrame) -> datetime:
    """Return the first delivery that has a key of an earlier one. There must be such a delivery."""
    deliveries = F.sort_array(F.collect_set(F.unix_micros(DELIVERY)))
    second_deliveries = rows.groupBy(key_hash(view, rows)).agg(F.get(deliveries, 1).alias("second"))
    return from_micros(second_deliveries.agg(F.min("second")).collect()[0][0])
