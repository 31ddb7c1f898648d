"""Reads JSON: an array of objects, one object a line, or one object after another. Infers each column's type.

The scanner keeps a number's text, as a subclass of `str`. So `type(value) is str` means that the value was in quotes.
"""

import io
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
from pyspark.sql import types as T

from dqx_heal.errors import SourceError
from dqx_heal.model.base import TextRow
from dqx_heal.model.fields import to_json
from dqx_heal.sources import limits
from dqx_heal.sources.batches import Batch, ReadOptions
from dqx_heal.sources.json_scanner import Record, Scanner
from dqx_heal.sources.json_wrappers import unwrap
from dqx_heal.values.numbers import may_be_thousands

# What is known of a value's type so far: a scalar type, a dict of shapes, or a list of one shape.
# The shape of {"id": 7, "tags": ["a"]} is {"id": _LONG, "tags": [_TEXT]}.
Shape = Any

_TEXT = T.StringType()
_UNKNOWN = T.NullType()
_LONG = T.LongType()
_HUGE_INTEGER = T.DecimalType(38, 0)
_DOUBLE = T.DoubleType()
_NUMBERS: list[T.DataType] = [_LONG, _HUGE_INTEGER, _DOUBLE]  # from narrow to wide
_BYTES_PER_FIELD = 2 * limits.PYTHON_BYTES_PER_CELL  # a row is a dict, so it holds each cell's name as well


def read(content: IO[bytes], options: ReadOptions) -> Iterator[Batch]:
    records, notices = unwrap(iter(Scanner(io.TextIOWrapper(content, options.encoding))), options.wanted)
    shapes: dict[str, Shape] = {}
    rows: list[TextRow] = []
    line_numbers: list[int] = []
    characters = 0
    for record in records:
        for name, value in record.fields.items():
            shapes[name] = _widened(shapes.get(name, _UNKNOWN), value, depth=1, line=record.line)
        limits.require_few_columns(len(shapes))
        rows.append(_to_row(record))
        line_numbers.append(record.line)
        characters += record.length
        if characters + _BYTES_PER_FIELD * len(rows) * len(shapes) > limits.BATCH_BYTES:
            # The last row waits for the next batch. If it brought many new columns, all these rows would get them.
            yield _to_batch(rows[:-1], line_numbers[:-1], shapes, [])
            del rows[:-1], line_numbers[:-1]
            characters = record.length
    if rows and not shapes:
        raise SourceError("its objects are all empty.")
    yield _to_batch(rows, line_numbers, shapes, notices)


def _to_row(record: Record) -> TextRow:
    """Return each field as text. An object or an array becomes its JSON."""
    row = {name: value if isinstance(value, str | None) else to_json(value) for name, value in record.fields.items()}
    if record.length > limits.MAX_CELL and any(len(cell or "") > limits.MAX_CELL for cell in row.values()):
        raise limits.cell_too_long(f"line {record.line}")
    return row


def _to_batch(rows: list[TextRow], line_numbers: list[int], shapes: dict[str, Shape], notices: list[str]) -> Batch:
    present = set[str]().union(*rows) or set(list(shapes)[:1])  # a table needs a column to have rows
    table = pa.Table.from_pylist(rows, pa.schema({name: pa.string() for name in shapes if name in present}))
    types = {name: _to_type(shape) for name, shape in shapes.items()}
    has_a_line_each = len(set(line_numbers)) == len(line_numbers)
    numbers_in_text: set[str] = set()
    for row in rows:
        numbers_in_text.update(name for name, cell in row.items() if type(cell) is str and may_be_thousands(cell))
    return Batch(
        table, types, line_numbers if has_a_line_each else (), numbers_in_text=numbers_in_text, notices=notices
    )


def _widened(shape: Shape, value: Any, depth: int, line: int) -> Shape:
    """Return the narrowest shape that also holds the value.

    Values of mixed kinds become text. So do objects with too many keys, since such keys are data and not names.
    """
    if value is None:
        return shape
    if not isinstance(value, dict | list):
        return _widened_scalar(shape, value)
    if depth > limits.MAX_DEPTH:
        raise limits.too_deep(f"line {line}")
    if isinstance(value, list):
        element = shape[0] if isinstance(shape, list) else _UNKNOWN
        for item in value:
            element = _widened(element, item, depth + 1, line)
        return [element] if shape is _UNKNOWN or isinstance(shape, list) else _TEXT
    fields = shape if isinstance(shape, dict) else {}
    for name, item in value.items():
        fields[name] = _widened(fields.get(name, _UNKNOWN), item, depth + 1, line)
    were_all_objects = shape is _UNKNOWN or isinstance(shape, dict)
    return fields if were_all_objects and len(fields) <= limits.MAX_COLUMNS else _TEXT


def _widened_scalar(shape: Shape, value: str | bool) -> Shape:
    if shape is _TEXT or type(value) is str:
        return _TEXT
    kind = T.BooleanType() if isinstance(value, bool) else _number_type(value)
    if shape is kind or shape is _UNKNOWN:
        return kind
    return max(shape, kind, key=_NUMBERS.index) if shape in _NUMBERS and kind in _NUMBERS else _TEXT


def _number_type(text: str) -> T.DataType:
    if not text.lstrip("-").isdigit() or len(text) > _HUGE_INTEGER.precision:
        return _DOUBLE
    return _LONG if abs(int(text)) < 2**63 else _HUGE_INTEGER


def _to_type(shape: Shape) -> T.DataType:
    if isinstance(shape, dict):
        fields = [T.StructField(name, _to_type(inner)) for name, inner in sorted(shape.items())]
        return T.StructType(fields) if fields else _UNKNOWN
    return T.ArrayType(_to_type(shape[0])) if isinstance(shape, list) else shape
