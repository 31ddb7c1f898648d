"""The columns that the gate adds to rows on their way through it, and the expressions that its steps share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.target import INGESTED_AT, RAW
from dqx_heal.lakehouse.text import (
    BOOKKEEPING,
    Types,
    column,
    content_hash,
    from_arrow,
    key_text,
    sort_number,
    types_of,
)
from dqx_heal.medallion.ingest_records import Delivery
from dqx_heal.settings.dataset import Dataset

DELIVERY = "__heal_delivery"  # the row's `_ingested_at` in Bronze; it stays when `version_order` moves that column
ORDER_IN_DOUBT = "__heal_order_in_doubt"  # another file has this key, and it is not known which row is newer
LANDS = "__heal_lands"  # the row goes to the target
KEY_IN_TARGET = "__heal_replaces"  # the target has a row with this key
KEY = "__heal_key"  # the row's key as one value, to join or group by

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class RowExpressions:
    """Expressions over typed rows that have the target's columns."""

    dataset: Dataset
    types: Types

    def text(self, name: str) -> Column:
        return to_text(column(name), self.types[name])

    def key(self) -> Column:
        """The key as one text, in which null parts match."""
        return key_text(self.text, {name: self.types[name] for name in self.dataset.key})

    def order(self) -> Column:
        """A number that is greater for a newer version of a key, or null if the row does not say."""
        return sort_number(self.text(self.dataset.sequence_by or INGESTED_AT))

    def content(self) -> Column:
        """A hash of the row's values."""
        return content_hash(self.text, set(self.types) - {INGESTED_AT})

    def content_of_group(self) -> Column:
        """An aggregate that is equal for two groups of the same rows, counting the text of values that fit no type."""
        texts = [F.coalesce(F.col(RAW)[name], self.text(name)) for name in self.types if name != INGESTED_AT]
        return F.sum(F.xxhash64(F.to_json(F.array(*texts))).cast("decimal(38,0)"))


def checked_types(rows: DataFrame) -> Types:
    """Return the columns that the checks see, which are all but the gate's own."""
    return {
        name: kind for name, kind in types_of(rows.schema).items() if name != RAW and not name.startswith(BOOKKEEPING)
    }


def to_micros(time: datetime) -> int:
    return (time - EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    """Convert microseconds to a UTC time. We collect times as numbers, since PySpark would give local times."""
    return EPOCH + micros * _MICROSECOND


def in_deliveries(times: Collection[datetime], column_name: str = INGESTED_AT) -> Column:
    """Whether a row belongs to one of these deliveries. The range lets Spark skip the files of other deliveries."""
    if not times:
        return F.lit(False)
    listed = ", ".join(f"{to_micros(time)}L" for time in times)
    in_range = F.col(column_name).between(F.lit(min(times)), F.lit(max(times)))
    return in_range & F.expr(f"unix_micros({column_name}) IN ({listed})")


def small_frame(spark: SparkSession, rows: Sequence[dict[str, object]]) -> DataFrame:
    """Return a few facts about deliveries as a frame that joins without a shuffle."""
    return from_arrow(spark, pa.Table.from_pylist(list(rows))).hint("broadcast")


def as_previous_content(rows: DataFrame, resaved: Sequence[Delivery]) -> DataFrame:
    """Select the rows that these files had before they were saved again. DELIVERY names the newer delivery."""
    links: list[dict[str, object]] = [
        {INGESTED_AT: delivery.previous, DELIVERY: delivery.ingested_at} for delivery in resaved
    ]
    previous_rows = rows.where(in_deliveries([delivery.previous for delivery in resaved if delivery.previous]))
    return previous_rows.join(small_frame(rows.sparkSession, links), INGESTED_AT)
