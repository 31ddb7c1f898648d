"""Draws a random sample of each delivery's rows, in one Spark aggregation."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.incidents.delivery_profile import RuleProfile, SampledRow
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.target import INGESTED_AT, RAW
from dqx_heal.lakehouse.text import Types, column
from dqx_heal.model.violation import Signature
from dqx_heal.settings.dataset import ROW_KEY

SAMPLE_ROWS = 1000  # of one delivery
ALL_SAMPLE_ROWS = 50_000  # of all deliveries that arrive together
MAX_DELIVERIES = 250  # if more arrive together, only the latest are sampled
LONGEST_TEXT = 100  # characters


def sample_deliveries(
    rows: DataFrame, delivery: Column, failed_rules: Column, types: Types, row_counts: Mapping[str, int]
) -> dict[str, list[SampledRow]]:
    """Return a sample of each delivery in `row_counts`. `delivery` gives a row's key in that mapping."""
    if not any(row_counts.values()):
        return {}
    size = min(SAMPLE_ROWS, ALL_SAMPLE_ROWS // len(row_counts))
    # The chance with which a row of each delivery is drawn.
    rates = {key: min(1.0, size / count) for key, count in row_counts.items() if count}
    rate = F.map_from_arrays(F.lit(list(rates)), F.lit(list(rates.values())))[delivery]
    names = [name for name in types if name not in (INGESTED_AT, ROW_KEY)]
    texts = [to_text(column(name), types[name]) for name in names]
    if RAW in rows.columns:
        texts = [F.coalesce(F.col(RAW)[name], text) for name, text in zip(names, texts, strict=True)]
    row = F.struct(F.array(*[F.left(text, F.lit(LONGEST_TEXT)) for text in texts]).alias("texts"), failed_rules)
    # The first condition needs no lookup, and drops nearly all rows of a large delivery.
    drawn = rows.withColumn("__heal_draw", F.rand(seed=0))
    drawn = drawn.where((F.col("__heal_draw") < max(rates.values())) & (F.col("__heal_draw") < rate))
    samples = drawn.groupBy(delivery).agg(F.collect_list(row)).collect()
    return {
        key: [SampledRow(dict(zip(names, cells, strict=True)), rules) for cells, rules in sample]
        for key, sample in samples
    }


def rules_in_force(signatures: list[Signature]) -> dict[str, RuleProfile]:
    return {
        signature.id: RuleProfile(columns=signature.columns or signature.read, fingerprint=signature.fingerprint)
        for signature in signatures
    }
