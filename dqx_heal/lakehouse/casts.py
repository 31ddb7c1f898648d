"""Converts typed values to text and back, in Spark. A conversion never changes a value.

Spark's own casts round, truncate and guess without an error. `from_text` gives null wherever they would.
A nested value's text is JSON.
"""

from collections.abc import Callable, Iterator, Mapping

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

FieldPath = tuple[str, ...]
_NESTED = (T.ArrayType, T.MapType, T.StructType)

_JSON = {"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "timeZone": "UTC"}
_JSON |= {"timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"}
_DAY = r"^\s*(\d{4}|[-+]\d{4,6})-\d\d?-\d\d?"
_CLOCK = r"([ T]\d\d?(:\d\d?(:\d\d?(\.\d{0,6}0*)?)?)?)?"
_UTC = r"Z|UTC|GMT|[-+]00(:?00)?"
_ZONE_NAME = r"[A-Z][a-z]+/[\w/+-]+"  # such as Europe/London
_ZONE = rf"{_UTC}|(UTC|GMT)?[-+]\d\d?(:?\d\d)?|{_ZONE_NAME}"  # not BST or CST, which name several
# Spark's JSON parser reads a number through a double, which loses digits. So before parsing, we turn each number into
# a string that starts with this mark. We call the result marked JSON: `{"a": 1.50}` gives `{"a": "MARK1.50"}`.
_MARK = "\ufdd0#\ufdd1"
# Group 1 skips whole strings and all else that starts no number. Group 2 is the number after that.
_NEXT_NUMBER = r"""\G((?:"(?:[^"\\]++|\\.)*+"|[^"\d-])*+)(-Infinity|-?\d[\d.eE+-]*+)"""

_FLOAT_DIGITS = 6  # a FLOAT keeps any number of this many digits
_DOUBLE_DIGITS = 15  # and so does a DOUBLE
_DOUBLE_PRINTED_DIGITS = 17  # a program that prints a DOUBLE in full writes up to this many
_SPREADSHEET_EXPONENT = 11  # from 1E+11 on, a spreadsheet shows a number rounded, with an exponent


class AnyNumber(T.DoubleType):
    """The type required of a text column that checks compare with numbers. It stays text, so any length fits."""

    @classmethod
    def typeName(cls) -> str:
        return "double"


def to_text(value: Column, kind: T.DataType) -> Column:
    """Return the text from which `from_text` gives this value back."""
    if isinstance(kind, T.TimestampType):  # in UTC, so that a row's identity is the same in every session
        return F.concat(_utc_clock_time(value).cast("string"), F.lit("Z"))
    if isinstance(kind, T.BinaryType):
        return F.hex(value)
    return F.to_json(value, _JSON) if isinstance(kind, _NESTED) else value.cast("string")


def from_text(text: Column, kind: T.DataType) -> Column:
    """Return the typed value, or null where the type cannot hold all of the text."""
    if isinstance(kind, T.StringType):
        return text
    if isinstance(kind, T.BinaryType):
        return F.when(F.length(text) % 2 == 0, F.unhex(text))
    if isinstance(kind, T.VariantType):
        return F.try_parse_json(text)
    if isinstance(kind, _NESTED):
        if not _converts_part_by_part(kind):
            return F.from_json(text, F.lit(kind.json()), _JSON)

        def value_if_all_parts_fit(json: Column) -> Column:
            return F.when(_first_misfit(json, kind, F.lit("")).isNull(), _typed_value(json, kind))

        return _compute_once(_mark_numbers(text), value_if_all_parts_fit)
    value = text.try_cast(kind)
    exact = _is_exact(text, value, kind)
    return value if exact is None else F.when(exact, value)


def misfit_path(text: Column, kind: T.DataType, name: str) -> Column:
    """Return where the text of the column `name` first fails to fit, such as `address.zip` or `items[2].qty`."""
    if isinstance(kind, _NESTED) and _converts_part_by_part(kind):
        return F.coalesce(_first_misfit(_mark_numbers(text), kind, F.lit(name)), F.lit(name))
    return F.lit(name)


def field_paths(kind: T.DataType) -> Iterator[FieldPath]:
    """Yield the path of each scalar field of a struct, at any depth, that can be read and set alone."""
    if not isinstance(kind, T.StructType) or not _converts_part_by_part(kind):
        return
    for field in kind:
        if "." in field.name:
            continue
        if isinstance(field.dataType, _NESTED):
            yield from ((field.name, *rest) for rest in field_paths(field.dataType))
        else:
            yield (field.name,)


def field_text(text: Column, path: FieldPath) -> Column:
    """Return the text of one field from a struct's text, whether or not the struct fits its type."""
    json = _mark_numbers(text)
    for name in path:
        json = _parse_one_level(json, T.StructType())[name]
    return _unmark_numbers(json)


def with_field_texts(text: Column, kind: T.DataType, new: Mapping[FieldPath, tuple[Column, Column]]) -> Column:
    """Return a struct's text with some fields replaced. `new` has, by path, a condition and the text to set."""

    def rebuilt(json: Column, part_kind: T.DataType, path: FieldPath) -> Column:
        if path in new:
            return F.when(*new[path]).otherwise(_unmark_numbers(json))
        conditions_inside = [condition for other, (condition, _) in new.items() if other[: len(path)] == path]
        if not conditions_inside or not isinstance(part_kind, T.StructType):
            return _unmark_numbers(json)

        def with_new_fields(parts: Column) -> Column:
            fields = {field.name: field.dataType for field in part_kind}
            texts = [rebuilt(parts[name], inner, (*path, name)).alias(name) for name, inner in fields.items()]
            return F.to_json(F.struct(*texts))

        any_is_set = F.greatest(F.lit(False), *conditions_inside)
        new_text = _compute_once(_parse_one_level(json, part_kind), with_new_fields)
        return F.when(any_is_set, new_text).otherwise(_unmark_numbers(json))

    return rebuilt(_mark_numbers(text), kind, ())


def _is_exact(text: Column, value: Column, kind: T.DataType) -> Column | None:
    """Return a condition that Spark's cast kept all of the text, or None for a type whose cast always does."""
    if isinstance(kind, T.DateType):  # Spark reads "2026" and "2026-03-01 or so" as dates
        return text.rlike(rf"{_DAY}([ T]00:00(:00(\.0+)?)?Z?)?\s*$")
    if isinstance(kind, T.TimestampNTZType):
        return text.rlike(rf"{_DAY}{_CLOCK} ?({_UTC})?\s*$")
    if isinstance(kind, T.TimestampType):  # a local time that the clocks skipped would move by an hour
        was_not_skipped = value.cast("timestamp_ntz") == text.try_cast("timestamp_ntz")
        has_clear_zone = text.rlike(rf"{_DAY}{_CLOCK} ?({_ZONE})\s*$") & _is_one_instant(text, value)
        return F.when(text.rlike(rf"{_DAY}{_CLOCK}\s*$"), was_not_skipped).otherwise(has_clear_zone)
    if isinstance(kind, T.DecimalType):
        return text.rlike(rf"^\s*[-+]?\d*(\.\d{{0,{kind.scale}}}0*)?\s*$") | _exponent_fits(text, kind.scale)
    if isinstance(kind, AnyNumber):  # Spark reads "5d" as 5.0
        return ~text.rlike(r"[\d.][dDfF]\s*$")
    if isinstance(kind, T.FloatType | T.DoubleType):
        return _float_is_exact(text, value, kind)
    return None


def _utc_clock_time(moment: Column) -> Column:
    """Return what a clock in UTC shows at this moment. A cast would use the session's time zone."""
    return F.expr("TIMESTAMP_NTZ'1970-01-01'") + F.unix_micros(moment) * F.expr("INTERVAL '0.000001' SECOND")


def _is_one_instant(text: Column, value: Column) -> Column:
    """Return false for a time that a clock change in its zone skipped or repeated. Spark would just pick one.

    In Europe/London, 01:30 on 29 March 2026 never happened: the clock at `value` shows 02:30. On 25 October it
    happened twice: the clock shows it at `value`, and again 60 minutes later. A few zones change by 30 minutes.
    """
    zone = F.regexp_extract(text, rf"({_ZONE_NAME})\s*$", 1)
    as_written = F.regexp_replace(text, rf" ?{_ZONE_NAME}\s*$", "").try_cast("timestamp_ntz")

    def clock_shows_it(minutes_later: int) -> Column:
        moment = _utc_clock_time(value) + F.expr(f"INTERVAL {minutes_later} MINUTES")
        return F.convert_timezone(F.lit("UTC"), zone, moment) == as_written

    shown_once = clock_shows_it(0) & ~clock_shows_it(30) & ~clock_shows_it(60)
    return F.when(text.contains("/") & value.isNotNull() & (zone != ""), shown_once).otherwise(True)


def _exponent_fits(text: Column, scale: int) -> Column:
    """Tell whether a number with an exponent fits a DECIMAL with `scale` decimals.

    `1.5E-3` needs four decimals. `5.01235E+12` never fits, since it is how a spreadsheet rounds a long id: its last
    digits are lost. Nor does `1.2E+5` fit a type without decimals, which is more likely to hold ids.
    """
    exponent = F.regexp_extract(text, r"^\s*[-+]?[\d.]+[eE]([-+]?\d{1,3})\s*$", 1).try_cast("int")
    decimals_written = F.length(F.regexp_extract(text, r"\.(\d*)[eE]", 1))
    decimals_needed = F.length(F.regexp_extract(text, r"\.(\d*?)0*[eE]", 1))
    least_suspect_exponent = _SPREADSHEET_EXPONENT if scale else 0
    may_be_rounded = text.rlike(r"[eE]\+") & (exponent > decimals_written) & (exponent >= least_suspect_exponent)
    is_zero = text.rlike(r"^\s*[-+]?[0.]+[eE]")
    return ((decimals_needed - exponent <= scale) | is_zero) & ~may_be_rounded


def _float_is_exact(text: Column, value: Column, kind: T.DataType) -> Column:
    """Accept a number that has no more digits than the type always keeps, or that is the stored value's own text."""
    single = isinstance(kind, T.FloatType)
    is_short = text.rlike(rf"^-?[\d.]{{1,{_FLOAT_DIGITS if single else _DOUBLE_DIGITS}}}$")
    is_nan_or_infinity = text.rlike(r"(?i)^\s*[-+]?(nan|inf|infinity)\s*$")
    is_number = text.rlike(r"^\s*[-+]?[\d.]+([eE][-+]?\d+)?\s*$")
    # Out of range, 1e999 would become infinity and 1e-999 zero.
    in_range = (F.abs(value) != float("inf")) & ((value != 0) | ~text.rlike(r"^[^eE]*[1-9]"))
    if single:
        digits_kept = text.try_cast("double").isin(value.cast("string").cast("double"), value.cast("double"))
    else:
        digits = F.length(F.regexp_replace(F.regexp_replace(text, r"[eE].*|\D", ""), "^0+|0+$", ""))
        whole = text.rlike(r"^\s*[-+]?\d+(\.0*)?\s*$")
        as_whole = value.try_cast("decimal(38,0)") == text.try_cast("decimal(38,0)")
        # A long whole number may be an id, so it must be kept exactly. A long fraction may be a printed DOUBLE.
        long_number_kept = F.when(whole, as_whole).otherwise(digits <= _DOUBLE_PRINTED_DIGITS)
        digits_kept = (digits <= _DOUBLE_DIGITS) | long_number_kept | (value.cast("string") == text)
    return is_short | is_nan_or_infinity | (is_number & in_range & digits_kept)


def _converts_part_by_part(kind: T.DataType) -> bool:
    """Tell whether the parts of a nested value can be converted one by one, as those of a VARIANT cannot."""
    if isinstance(kind, T.StructType):
        return all(_converts_part_by_part(field.dataType) for field in kind)
    if isinstance(kind, T.MapType):
        return isinstance(kind.keyType, T.StringType | T.IntegralType) and _converts_part_by_part(kind.valueType)
    if isinstance(kind, T.ArrayType):
        return _converts_part_by_part(kind.elementType)
    return not isinstance(kind, T.VariantType)


def _compute_once(value: Column, body: Callable[[Column], Column]) -> Column:
    """Return `body(value)`, with `value` computed once however often `body` uses it.

    Spark has no `let`, but it computes a lambda's argument only once. So this maps `body` over an array of one.
    """
    return F.transform(F.array(value), lambda bound: body(bound))[0]


def _mark_numbers(json: Column) -> Column:
    """Turn each number in the JSON into a marked string, so that parsing keeps all its digits."""
    return F.regexp_replace(json, _NEXT_NUMBER, f'$1"{_MARK}$2"')


def _unmark_numbers(json: Column) -> Column:
    return F.regexp_replace(json, f'^{_MARK}|"{_MARK}([^"]*)"', "$1")


def _parse_one_level(json: Column, kind: T.DataType) -> Column:
    """Parse one level of JSON, leaving its parts as text."""
    return F.from_json(json, "array<string>" if isinstance(kind, T.ArrayType) else "map<string,string>")


def _typed_value(json: Column, kind: T.DataType) -> Column:
    """Return the typed value of marked JSON in which every part fits."""
    if not isinstance(kind, _NESTED):
        text = _unmark_numbers(json)
        return F.try_to_binary(text, F.lit("base64")) if isinstance(kind, T.BinaryType) else from_text(text, kind)

    def value_from_parts(parts: Column) -> Column:
        if isinstance(kind, T.StructType):
            fields = [_typed_value(parts[field.name], field.dataType).alias(field.name) for field in kind]
            return F.when(parts.isNotNull(), F.struct(*fields))
        if isinstance(kind, T.ArrayType):
            return F.transform(parts, lambda part: _typed_value(part, kind.elementType))
        values = F.transform_values(parts, lambda _, part: _typed_value(part, kind.valueType))
        return F.transform_keys(values, lambda key, _: key.cast(kind.keyType))

    return _compute_once(_parse_one_level(json, kind), value_from_parts)


def _first_misfit(json: Column, kind: T.DataType, path: Column) -> Column:
    """Return the path of the first part of marked JSON that does not fit, or null."""
    if isinstance(kind, T.StringType):
        return F.lit(None).cast("string")
    if not isinstance(kind, _NESTED):
        return F.when(json.isNotNull() & _typed_value(json, kind).isNull(), path)

    def first_misfit_among(parts: Column) -> Column:
        first_path = F.get(F.array_compact(_misfits_in(parts, kind, path)), 0)
        return F.when(parts.isNotNull(), first_path).when(json.isNotNull(), path)

    return _compute_once(_parse_one_level(json, kind), first_misfit_among)


def _misfits_in(parts: Column, kind: T.StructType | T.ArrayType | T.MapType, path: Column) -> Column:
    """Return an array with an entry for each part: the path of its first misfit, or null if it fits."""
    if isinstance(kind, T.StructType):
        paths = {field.name: F.concat(path, F.lit(f".{field.name}")) for field in kind}
        return F.array(*[_first_misfit(parts[field.name], field.dataType, paths[field.name]) for field in kind])

    def path_at(index: Column) -> Column:
        return F.concat(path, F.lit("["), index.cast("string"), F.lit("]"))

    if isinstance(kind, T.ArrayType):
        return F.transform(parts, lambda part, index: _first_misfit(part, kind.elementType, path_at(index)))

    def misfit_of_entry(key: Column, part: Column) -> Column:
        key_fits = key.try_cast(kind.keyType).cast("string") == key
        return F.when(key_fits, _first_misfit(part, kind.valueType, path_at(key))).otherwise(path_at(key))

    return F.map_values(F.transform_values(parts, misfit_of_entry))
