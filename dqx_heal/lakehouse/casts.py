"""Typed values to text and back. A cast never changes a value."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

_NESTED = (T.ArrayType, T.MapType, T.StructType)

_JSON = {"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "timeZone": "UTC"}
_JSON |= {"timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"}
_DAY = r"^\s*\d{4}-\d\d?-\d\d?"


def to_text(value: Column, kind: T.DataType) -> Column:
    if isinstance(kind, T.TimestampType):  # in UTC, so that a row's identity is the same in every session
        since_epoch = F.unix_micros(value) * F.expr("INTERVAL '0.000001' SECOND")
        return F.concat((F.expr("TIMESTAMP_NTZ'1970-01-01'") + since_epoch).cast("string"), F.lit("Z"))
    if isinstance(kind, T.BinaryType):
        return F.hex(value)
    return F.to_json(value, _JSON) if isinstance(kind, _NESTED) else value.cast("string")


def from_text(text: Column, kind: T.DataType) -> Column:
    """The typed value, or null where the type cannot hold all of the text."""
    if isinstance(kind, T.StringType):
        return text
    if isinstance(kind, T.BinaryType):
        return F.unhex(text)
    if isinstance(kind, T.VariantType):
        return F.try_parse_json(text)
    if isinstance(kind, _NESTED):
        parsed = F.from_json(text, F.lit(kind.json()), _JSON)
        return F.when(F.to_json(parsed) != "{}", parsed).when(text == "{}", parsed)
    value = text.try_cast(kind)
    if isinstance(kind, T.DateType):  # Spark reads "2026" and "2026-03-01 or so" as dates
        return F.when(text.rlike(_DAY + r"([ T]00:00(:00(\.0+)?)?Z?)?\s*$"), value)
    if isinstance(kind, T.TimestampType | T.TimestampNTZType):
        return F.when(text.rlike(_DAY), value)
    if isinstance(kind, T.DecimalType):  # and it rounds decimals
        return F.when(value.cast("double") == text.try_cast("double"), value)
    if isinstance(kind, T.FractionalType):  # and it reads "5d" as 5.0
        return F.when(~text.rlike(r"[\d.][dDfF]\s*$"), value)
    return value
