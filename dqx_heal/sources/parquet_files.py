"""Parquet files. Values keep their types, in the nearest form that Spark reads."""

from collections.abc import Callable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from dqx_heal.errors import SourceError
from dqx_heal.sources import limits
from dqx_heal.sources.batches import Batch, Reading, require_distinct

_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_is = pa.types
_NEAREST: list[tuple[Callable[[pa.DataType], bool], pa.DataType]] = [
    (_is.is_uint64, pa.decimal128(20, 0)),
    (_is.is_unsigned_integer, pa.int64()),
    (_is.is_float16, pa.float32()),
    (_is.is_date64, pa.date32()),
    (lambda kind: _is.is_decimal(kind) and kind.precision > 38, pa.string()),
    (lambda kind: _is.is_large_binary(kind) or _is.is_fixed_size_binary(kind) or _is.is_binary_view(kind), pa.binary()),
    (lambda kind: _is.is_null(kind) or _is.is_time(kind), pa.string()),
    (lambda kind: _is.is_large_string(kind) or _is.is_string_view(kind), pa.string()),
    (_is.is_duration, pa.int64()),
]


def read(content: IO[bytes], _: Reading) -> Iterator[Batch]:
    file = pq.ParquetFile(content, coerce_int96_timestamp_unit="us", buffer_size=1 << 20, pre_buffer=False)
    schema, about = file.schema_arrow, file.metadata
    limits.require_few_columns(len(schema))
    require_distinct(schema.names)
    if b'"variant"' in (about.metadata or {}).get(_SPARK_SCHEMA, b"").replace(b'"name":"variant"', b""):
        raise SourceError(
            "it has a VARIANT column, which only Spark reads. Use `source: {format: parquet, path: ...}`."
        )
    in_utc = any(column.physical_type == "INT96" for column in file.schema)  # Spark's old form of an instant
    kinds = {field.name: _nearest(field.type, in_utc, field.name) for field in schema}
    types = {f.name: T.NullType() if _is.is_null(f.type) else from_arrow_type(kinds[f.name], True) for f in schema}
    size = sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
    for rows in file.iter_batches(max(1, min(65_536, limits.BATCH_BYTES * about.num_rows // max(size, 1)))):
        yield Batch(pa.table({name: _converted(rows[name], kind, name) for name, kind in kinds.items()}), types)
    if not about.num_rows:
        yield Batch(pa.schema(kinds).empty_table(), types)


def _nearest(kind: pa.DataType, in_utc: bool, name: str, depth: int = 0) -> pa.DataType:
    def inner(part: pa.DataType) -> pa.DataType:
        if depth >= limits.MAX_DEPTH:
            raise limits.too_deep(f"the column {name}")
        return _nearest(part, in_utc, name, depth + 1)

    if isinstance(kind, pa.BaseExtensionType):
        return inner(kind.storage_type)
    if _is.is_dictionary(kind):
        return inner(kind.value_type)
    if _is.is_timestamp(kind):
        return pa.timestamp("us", "UTC" if kind.tz or in_utc else None)
    if _is.is_struct(kind):
        return pa.struct({field.name: inner(field.type) for field in kind})
    if _is.is_map(kind):
        return pa.map_(inner(kind.key_type), inner(kind.item_type))
    if _is.is_nested(kind):
        return pa.list_(inner(kind.value_type))
    return next((nearest for matches, nearest in _NEAREST if matches(kind)), kind)


def _converted(values: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
    """Times with nanoseconds go on as text, so that only the rows that have some fail to fit."""
    try:
        converted = values.cast(kind)
    except pa.ArrowInvalid:
        if not _is.is_timestamp(kind):
            raise
        return values.cast(pa.timestamp("ns", kind.tz)).cast(pa.string())
    if _is.is_string(kind) and (pc.max(pc.utf8_length(converted)).as_py() or 0) > limits.MAX_CELL:
        raise limits.cell_too_long(f"the column {name}")
    return converted
