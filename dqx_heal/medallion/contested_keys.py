"""The keys of a delivery that need ordering: those that it repeats, or that the target has. Most need none."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import column, types_of

MAX_LISTED = 20_000


@dataclass(frozen=True)
class Contested:
    """Keys go by their hashes, so a collision only orders a row that needed no ordering."""

    hashes: list[int] | None  # None if there are too many to list
    across_deliveries: bool


def key_hash(view: DatasetView, rows: DataFrame) -> Column:
    types = {name.lower(): kind for name, kind in types_of(rows.schema).items()}
    return F.xxhash64(*[to_text(column(name), types[name.lower()]) for name in view.dataset.key])


def contested_keys(view: DatasetView, rows: DataFrame) -> Contested:
    """In one query over the key columns, which never shuffles the target."""
    claims = rows.select(key_hash(view, rows).alias("hash"), INGESTED_AT)
    if view.tables.target.exists():
        target = view.tables.target.read()
        stored = target.select(key_hash(view, target).alias("hash"))
        held = stored.join(claims.select("hash").hint("broadcast"), "hash", "left_semi")
        claims = claims.unionByName(held, allowMissingColumns=True)
    spans = (F.min(INGESTED_AT) != F.max(INGESTED_AT)).alias("spans")
    repeated = claims.groupBy("hash").agg(F.count("*").alias("claims"), spans).where("claims > 1")
    found = repeated.orderBy(F.desc("spans")).limit(MAX_LISTED + 1).collect()
    hashes = [row["hash"] for row in found] if len(found) <= MAX_LISTED else None
    return Contested(hashes, any(row["spans"] for row in found))
