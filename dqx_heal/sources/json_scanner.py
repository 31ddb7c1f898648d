"""Steps through the objects of a JSON text without holding all of it. The `json` module parses each object."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from dqx_heal.errors import SourceError
from dqx_heal.model.fields import Number
from dqx_heal.sources import limits

CHUNK = 1 << 20  # characters
_BETWEEN_OBJECTS = re.compile(r"[\s,\ufeff\x1e]*")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_LONGEST_TOKEN = 16  # an error this close to the end of the buffer may only be a token that is cut in two


class Record(NamedTuple):
    """One object of the file, and the line in which it starts."""

    line: int
    length: int  # in characters
    fields: dict[str, Any]
    is_in_array: bool = False


class Scanner:
    """Yields the objects of an array, or objects that follow one another. Numbers keep their digits."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._buffer = ""
        self._position = 0
        self._line = 1
        self._decoder = json.JSONDecoder(
            parse_float=Number, parse_int=Number, parse_constant=Number, object_pairs_hook=_to_object, strict=False
        )

    def __iter__(self) -> Iterator[Record]:
        in_array = False
        while character := self._next_character():
            if character == "{":
                yield self._parse_object(in_array)
            elif character == ("]" if in_array else "["):
                in_array = not in_array
                self._position += 1
            else:
                raise SourceError(f"line {self._line} has something else where a JSON object should start.")
        if in_array:
            raise SourceError("its array is not closed, as if the file were cut off.")

    def _advance_to(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _next_character(self) -> str:
        """Skip what stands between objects, and return the character after it, or "" at the end."""
        while True:
            if gap := _BETWEEN_OBJECTS.match(self._buffer, self._position):
                self._advance_to(gap.end())
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def _read_more(self) -> bool:
        """Double the text that is held, so that a long object is not parsed over and over, but keep to the limit."""
        unread = self._buffer[self._position :]
        chunks = [unread]
        added = 0
        parts = _count_parts(unread)
        while chunk := self._stream.read(CHUNK):
            chunks.append(chunk)
            added += len(chunk)
            parts += _count_parts(chunk)
            if added >= len(unread) or parts > limits.MAX_JSON_PARTS:
                break
        self._buffer = "".join(chunks)
        self._position = 0
        return added > 0

    def _parse_object(self, in_array: bool) -> Record:
        while True:
            try:
                fields, end = self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                self._read_on_after(error)
            except RecursionError:
                raise limits.too_deep(f"line {self._line}") from None
            except ValueError as error:
                raise SourceError(f"in line {self._line}, {error}.") from error
            else:
                record = Record(self._line, end - self._position, fields, in_array)
                self._advance_to(end)
                return record

    def _read_on_after(self, error: json.JSONDecodeError) -> None:
        """Read more if the object may only be incomplete. Otherwise refuse the file."""
        may_be_incomplete = error.pos > len(self._buffer) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
        if may_be_incomplete:
            self._require_within_limits(self._buffer[self._position :])
        if not (may_be_incomplete and self._read_more()):
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            raise SourceError(f"the object that starts in line {self._line} is not valid JSON: {cause}.")

    def _require_within_limits(self, text: str) -> None:
        if len(text) > limits.MAX_ROW:
            raise limits.row_too_long(f"the object in line {self._line}")
        # The first count is quick, but includes the commas inside strings.
        if _count_parts(text) > limits.MAX_JSON_PARTS and _count_parts(_STRING.sub("", text)) > limits.MAX_JSON_PARTS:
            raise SourceError(
                f"the object in line {self._line} holds more than the limit of {limits.MAX_JSON_PARTS:,} values. "
                "Save the rows as an array, or as one object a line."
            )


def _count_parts(text: str) -> int:
    """Estimate how many values, objects and arrays the text holds."""
    return text.count(",") + text.count("{") + text.count("[")


def _to_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if fields[name] != value:
                raise ValueError(f"an object has two values for {name!r}")
    return fields
