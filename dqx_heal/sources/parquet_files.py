"""Reads Parquet files. Values keep their types, in the nearest form that Spark reads."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from dqx_heal.errors import SourceError
from dqx_heal.sources import limits
from dqx_heal.sources.batches import Batch, ReadOptions, require_distinct

_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_MAX_ROWS = 65_536  # read at a time
_MAX_ROWS_WITH_NESTED_TEXTS = 256
_is = pa.types
_SPARK_EQUIVALENTS: list[tuple[Callable[[pa.DataType], bool], pa.DataType]] = [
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


def read(content: IO[bytes], _: ReadOptions) -> Iterator[Batch]:
    file_bytes = content.seek(0, io.SEEK_END)
    file = pq.ParquetFile(content, coerce_int96_timestamp_unit="us")
    schema = file.schema_arrow
    _require_readable(file, file_bytes)
    in_utc = any(column.physical_type == "INT96" for column in file.schema)  # Spark's old form of an instant
    kinds = {field.name: _nearest_spark_type(field.type, in_utc, field.name) for field in schema}
    types = {
        field.name: T.NullType()
        if _is.is_null(field.type)
        else from_arrow_type(kinds[field.name], prefer_timestamp_ntz=True)
        for field in schema
    }
    yield Batch(pa.schema(kinds).empty_table(), types)
    for rows in _join_batches(_small_batches(content, file)):
        yield Batch(pa.table({name: _cast_column(rows[name], kind, name) for name, kind in kinds.items()}), types)


def _require_readable(file: pq.ParquetFile, file_bytes: int) -> None:
    limits.require_few_columns(len(file.schema_arrow))
    require_distinct(file.schema_arrow.names)
    limits.require_modest_growth(sum(map(_min_bytes_in_memory, _row_groups(file))), file_bytes)
    spark_schema = (file.metadata.metadata or {}).get(_SPARK_SCHEMA, b"")
    if b'"variant"' in spark_schema.replace(b'"name":"variant"', b""):  # as a type, not as a column's name
        raise SourceError(
            "it has a VARIANT column, which only Spark reads. Use `source: {format: parquet, path: ...}`."
        )


def _row_groups(file: pq.ParquetFile) -> list[pq.RowGroupMetaData]:
    return [file.metadata.row_group(index) for index in range(file.num_row_groups)]


def _min_bytes_in_memory(group: pq.RowGroupMetaData) -> int:
    """Return the bytes that a row group takes in memory, if each text that repeats is held once."""
    values = sum(group.column(index).num_values for index in range(group.num_columns))
    return int(group.total_byte_size + limits.ARROW_BYTES_PER_CELL * values)


def _small_batches(content: IO[bytes], file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    """Yield batches that take at most about BATCH_BYTES in memory.

    Parquet stores a repeated text once, so the file's metadata understates that size. We read texts as dictionaries,
    and measure them before we decode them. Nested texts cannot be read so, and come a few rows at a time.
    """
    texts = [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]
    flat_texts = [f.name for f in file.schema_arrow if f.name in texts and not isinstance(f.type, pa.BaseExtensionType)]
    most_rows = _MAX_ROWS if len(flat_texts) == len(texts) else _MAX_ROWS_WITH_NESTED_TEXTS
    file = pq.ParquetFile(
        content,
        metadata=file.metadata,
        read_dictionary=flat_texts,
        coerce_int96_timestamp_unit="us",
        buffer_size=1 << 20,
        pre_buffer=False,
    )
    for index, group in enumerate(_row_groups(file)):
        fitting_rows = limits.BATCH_BYTES * group.num_rows // max(_min_bytes_in_memory(group), 1)
        for batch in file.iter_batches(max(1, min(most_rows, fitting_rows)), row_groups=[index]):
            yield from _split(batch)


def _split(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Halve the batch until each part is small enough, and yield the parts with their dictionaries decoded."""
    dictionaries = [column for column in batch.columns if _is.is_dictionary(column.type)]
    text_bytes = sum(pc.sum(_lengths(column)).as_py() or 0 for column in dictionaries)
    if text_bytes > limits.BATCH_BYTES and batch.num_rows > 1:
        yield from _split(batch.slice(0, batch.num_rows // 2))
        yield from _split(batch.slice(batch.num_rows // 2))
    else:
        columns = [column.dictionary_decode() if _is.is_dictionary(column.type) else column for column in batch.columns]
        yield pa.record_batch(columns, names=batch.schema.names)


def _lengths(column: pa.DictionaryArray) -> pa.Array:
    """Return the bytes of each row's text. Values of a fixed size count as none."""
    if _is.is_primitive(column.type.value_type) or _is.is_decimal(column.type.value_type):
        return pa.array([0])
    return pc.binary_length(column.dictionary).take(column.indices)


def _join_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Join small batches until they exceed half of BATCH_BYTES, which leaves room for the last one to be large."""
    held: list[pa.RecordBatch] = []
    held_bytes = 0
    for batch in batches:
        held.append(batch)
        held_bytes += batch.nbytes
        if held_bytes > limits.BATCH_BYTES // 2:
            yield pa.Table.from_batches(held)
            held = []
            held_bytes = 0
    if held:
        yield pa.Table.from_batches(held)


def _nearest_spark_type(kind: pa.DataType, in_utc: bool, name: str, depth: int = 0) -> pa.DataType:
    """Return the nearest type that Spark has, for the column `name`."""

    def inner(part: pa.DataType) -> pa.DataType:
        if depth >= limits.MAX_DEPTH:
            raise limits.too_deep(f"the column {name}")
        return _nearest_spark_type(part, in_utc, name, depth + 1)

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
    return next((nearest for matches, nearest in _SPARK_EQUIVALENTS if matches(kind)), kind)


def _cast_column(values: pa.ChunkedArray, kind: pa.DataType, name: str) -> pa.ChunkedArray:
    """Cast a column. Times with nanoseconds go on as text, so that only the rows that have some fail to fit."""
    try:
        converted = values.cast(kind)
    except pa.ArrowInvalid:
        if not _is.is_timestamp(kind):
            raise
        return values.cast(pa.timestamp("ns", kind.tz)).cast(pa.string())
    if _is.is_string(kind) and (pc.max(pc.utf8_length(converted)).as_py() or 0) > limits.MAX_CELL:
        raise limits.cell_too_long(f"the column {name}")
    return converted
