"""JSON: an array of objects, one object a line, or one object after another. Numbers keep their digits."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa
from pyspark.sql import types as T

from dqx_heal.errors import SourceError
from dqx_heal.model.fields import Number, dumped
from dqx_heal.sources import limits
from dqx_heal.sources.batches import Batch, Reading
from dqx_heal.sources.names import plain

_CHUNK = 1 << 20
_GAP = re.compile(r"[\s,\ufeff\x1e]*")
_TEXT, _NOTHING = T.StringType(), T.NullType()
_NUMBERS: list[T.DataType] = [T.LongType(), T.DecimalType(38, 0), T.DoubleType()]
Record = tuple[int, int, dict[str, Any]]  # its line, its length and itself
Shape = Any  # a scalar's type, a dict of shapes, or a list of one


def read(content: IO[bytes], reading: Reading) -> Iterator[Batch]:
    records = _unwrapped(iter(_Scanner(io.TextIOWrapper(content, reading.encoding))), reading.wanted)
    shapes: dict[str, Shape] = {}
    rows: list[dict[str, str | None]] = []
    size = 0
    for line, length, record in records:
        for name, value in record.items():
            shapes[name] = _widened(shapes.get(name, _NOTHING), value, 1, line)
        limits.require_few_columns(len(shapes))
        rows.append({name: _cell(value) for name, value in record.items()})
        if length > limits.MAX_CELL and any(len(cell or "") > limits.MAX_CELL for cell in rows[-1].values()):
            raise limits.cell_too_long(f"line {line}")
        if (size := size + length + 2 * limits.CELL_BYTES * len(shapes)) > limits.BATCH_BYTES:
            yield _batch(rows, shapes)
            rows, size = [], 0
    if rows and not shapes:
        raise SourceError("its objects are all empty.")
    yield _batch(rows, shapes)


def _batch(rows: list[dict[str, str | None]], shapes: dict[str, Shape]) -> Batch:
    table = pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(shapes, pa.string())))
    return Batch(table, {name: _type(shape) for name, shape in shapes.items()})


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for name, value in pairs:
            if found[name] != value:
                raise ValueError(f"an object has two values for {name!r}")
    return found


class _Scanner:
    """The objects of a text, one at a time. `json` parses each; this only steps between them."""

    def __init__(self, text: IO[str]) -> None:
        self.text, self.buffer, self.at, self.line = text, "", 0, 1
        self.decoder = json.JSONDecoder(
            parse_float=Number, parse_int=Number, parse_constant=Number, object_pairs_hook=_object, strict=False
        )

    def __iter__(self) -> Iterator[Record]:
        in_array = False
        while mark := self._next_mark():
            if mark == "{":
                yield self._record()
            elif mark == "[]"[in_array]:
                in_array, self.at = not in_array, self.at + 1
            else:
                found = self.buffer[self.at : self.at + 40].partition("\n")[0]
                raise SourceError(f"line {self.line} has {found!r} where a JSON object should start.")
        if in_array:
            raise SourceError("its array is not closed, as if the file were cut off.")

    def _advance(self, to: int) -> None:
        self.line += self.buffer.count("\n", self.at, to)
        self.at = to

    def _read_more(self) -> bool:
        """As much again as is held, so that a long record is not parsed over and over."""
        more = self.text.read(max(_CHUNK, len(self.buffer) - self.at))
        if more:
            self.buffer, self.at = self.buffer[self.at :] + more, 0
        return bool(more)

    def _next_mark(self) -> str:
        while True:
            self._advance(gap.end() if (gap := _GAP.match(self.buffer, self.at)) else self.at)
            if self.at < len(self.buffer) or not self._read_more():
                return self.buffer[self.at : self.at + 1]

    def _record(self) -> Record:
        while True:
            try:
                record, end = self.decoder.raw_decode(self.buffer, self.at)
            except json.JSONDecodeError as error:
                self._read_on_after(error)
            except RecursionError:
                raise limits.too_deep(f"line {self.line}") from None
            except ValueError as error:
                raise SourceError(f"in line {self.line}, {error}.") from error
            else:
                found = self.line, end - self.at, record
                self._advance(end)
                return found

    def _read_on_after(self, error: json.JSONDecodeError) -> None:
        at_the_end = error.pos > len(self.buffer) - 16 or error.msg.startswith("Unterminated")
        if at_the_end and len(self.buffer) - self.at > limits.MAX_ROW:
            raise limits.row_too_long(f"the object in line {self.line}")
        if not (at_the_end and self._read_more()):
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            raise SourceError(f"the object that starts in line {self.line} is not valid JSON: {cause}.")


def _unwrapped(records: Iterator[Record], wanted: set[str]) -> Iterator[Record]:
    """An API's answer is often one object that has the rows in one of its fields. Pandas writes one of columns."""
    first = list(islice(records, 2))
    if len(first) == 1 and (rows := _from_columns(first[0][2])):
        return ((first[0][0], first[0][1] // len(rows), row) for row in rows)
    if len(first) == 1 and not wanted & set(map(plain, first[0][2])):
        line, length, wrapper = first[0]
        lists = [v for v in wrapper.values() if isinstance(v, list) and v and all(isinstance(r, dict) for r in v)]
        if len(lists) == 1:
            return ((line, length // len(lists[0]), row) for row in lists[0])
    return chain(first, records)


def _from_columns(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Of `{"id": {"0": 7, "1": 8}, ...}`, and none of anything else."""
    index = next(iter(record.values()), None)
    if not isinstance(index, dict) or not all(map(str.isdigit, index)):
        return []
    alike = all(isinstance(column, dict) and column.keys() == index.keys() for column in record.values())
    return [{name: column[place] for name, column in record.items()} for place in index] if alike else []


def _cell(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else dumped(value)


def _widened(shape: Shape, value: Any, depth: int, line: int) -> Shape:
    """The narrowest shape that holds both. Text holds anything, such as an object whose keys are data."""
    if value is None:
        return shape
    if not isinstance(value, dict | list):
        return _widened_scalar(shape, value)
    if depth > limits.MAX_DEPTH:
        raise limits.too_deep(f"line {line}")
    if isinstance(value, list):
        element = shape[0] if isinstance(shape, list) else _NOTHING
        for item in value:
            element = _widened(element, item, depth + 1, line)
        return [element] if shape is _NOTHING or isinstance(shape, list) else _TEXT
    fields = shape if isinstance(shape, dict) else {}
    for name, item in value.items():
        fields[name] = _widened(fields.get(name, _NOTHING), item, depth + 1, line)
    return fields if (shape is _NOTHING or shape is fields) and len(fields) <= limits.MAX_COLUMNS else _TEXT


def _widened_scalar(shape: Shape, value: str | bool) -> Shape:
    if shape is _TEXT or type(value) is str:
        return _TEXT
    own = T.BooleanType() if isinstance(value, bool) else _number_type(value)
    if shape is own or shape is _NOTHING:
        return own
    return max(shape, own, key=_NUMBERS.index) if shape in _NUMBERS and own in _NUMBERS else _TEXT


def _number_type(text: str) -> T.DataType:
    if not text.lstrip("-").isdigit() or len(text) > 38:
        return _NUMBERS[2]
    return _NUMBERS[0] if len(text) < 19 or abs(int(text)) < 2**63 else _NUMBERS[1]


def _type(shape: Shape) -> T.DataType:
    if isinstance(shape, dict):
        fields = [T.StructField(name, _type(inner)) for name, inner in sorted(shape.items())]
        return T.StructType(fields) if fields else _NOTHING
    return T.ArrayType(_type(shape[0])) if isinstance(shape, list) else shape
