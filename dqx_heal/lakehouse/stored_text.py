"""Converts a stored value to the same text as `casts.to_text`, in Python, for readers that start no JVM."""

import json
import math
import struct
from base64 import b64encode
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from pyspark.sql import types as T


def as_text(value: Any, kind: T.DataType) -> str | None:
    """Return the text of a value that was read from a column of this type."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(kind, T.ArrayType | T.MapType | T.StructType):
        return _json(value, kind)
    if isinstance(value, float):
        return _float_text(value, is_single=isinstance(kind, T.FloatType))
    if isinstance(value, datetime):
        clock_time, zone = _clock_time_and_zone(value, kind)
        return clock_time.isoformat(" ", "microseconds").rstrip("0").rstrip(".") + zone
    if isinstance(value, bytes | bytearray):
        return value.hex().upper()
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _clock_time_and_zone(moment: datetime, kind: T.DataType) -> tuple[datetime, str]:
    """Return the time to write and its suffix: UTC and `Z` for a TIMESTAMP, and no change for a TIMESTAMP_NTZ."""
    if isinstance(kind, T.TimestampType):
        return moment.astimezone(UTC).replace(tzinfo=None), "Z"
    return moment.replace(tzinfo=None), ""


def _float_text(value: float, is_single: bool) -> str:
    """Write a float as Java does: the fewest digits that identify it, with an exponent outside 0.001 to 10,000,000."""
    if not math.isfinite(value):
        return json.dumps(value)
    number = Decimal(_shortest_single(value) if is_single else repr(value)).normalize()
    needs_no_exponent = value == 0 or 1e-3 <= abs(value) < 1e7
    mantissa, _, exponent = (f"{number:f}" if needs_no_exponent else f"{number:E}").partition("E")
    if "." not in mantissa:
        mantissa += ".0"
    return f"{mantissa}E{int(exponent)}" if exponent else mantissa


def _shortest_single(value: float) -> str:
    """Return the shortest text that reads back as this 32-bit float."""
    candidates = (f"{value:.{digits}g}" for digits in range(1, 10))
    return next((text for text in candidates if _as_single(float(text)) == value), repr(value))


def _as_single(value: float) -> float:
    """Round to a 32-bit float. Past the largest one, give infinity."""
    return float(struct.unpack("f", struct.pack("f", value))[0]) if abs(value) < 3.40282356e38 else math.inf


def _json(value: Any, kind: T.DataType) -> str:
    """Write a value as Spark's `to_json` does."""
    if value is None:
        return "null"
    if isinstance(kind, T.ArrayType):
        return f"[{','.join(_json(item, kind.elementType) for item in value)}]"
    if isinstance(kind, T.MapType):
        return _object([(as_text(key, kind.keyType), _json(item, kind.valueType)) for key, item in value.items()])
    if isinstance(kind, T.StructType):
        present = [field for field in kind if value.get(field.name) is not None]
        return _object([(field.name, _json(value[field.name], field.dataType)) for field in present])
    if isinstance(value, datetime):
        clock_time, zone = _clock_time_and_zone(value, kind)
        value = clock_time.isoformat("T", "microseconds") + zone
    elif isinstance(value, bytes | bytearray):
        value = b64encode(value).decode()
    text = as_text(value, kind) or ""
    needs_quotes = isinstance(value, str | date) or (isinstance(value, float) and not math.isfinite(value))
    return json.dumps(text, ensure_ascii=False) if needs_quotes else text


def _object(entries: list[tuple[str | None, str]]) -> str:
    return "{" + ",".join(f"{json.dumps(name, ensure_ascii=False)}:{text}" for name, text in entries) + "}"
