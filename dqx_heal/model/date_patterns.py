"""The part of Spark's datetime patterns that steps may use, read and written in Python as Spark does in UTC."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby, pairwise

from dqx_heal.model.sql_quoting import literal

MAX_DATE_PATTERN = 100
MONTHS = "January February March April May June July August September October November December".split()
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_FIELDS = {  # each field of a pattern, with a regular expression for the texts that it reads
    "yyyy": "(?!0000)[0-9]{4}",
    "yy": "[0-9]{2}",
    "MMMM": "|".join(MONTHS),
    "MMM": "|".join(month[:3] for month in MONTHS),
    "MM": "0[1-9]|1[0-2]",
    "M": "1[0-2]|0?[1-9]",
    "dd": "0[1-9]|[12][0-9]|3[01]",
    "d": "[12][0-9]|3[01]|0?[1-9]",
    "HH": "[01][0-9]|2[0-3]",
    "H": "2[0-3]|[01]?[0-9]",
    "hh": "0[1-9]|1[0-2]",
    "h": "1[0-2]|0?[1-9]",
    "mm": "[0-5][0-9]",
    "ss": "[0-5][0-9]",
    "SSSSSS": "[0-9]{1,6}",
    "SSS": "[0-9]{1,3}",
    "XXX": "Z|[-+](?:0[0-9]|1[0-7]):[0-5][0-9]",
    "X": "Z|[-+](?:0[0-9]|1[0-7])(?:[0-5][0-9])?",
    "a": "AM|PM",
}
_ONLY_WRITTEN = ("EEEE", "EEE")
_ANY_WIDTH = ("M", "d", "H", "h", "SSS", "SSSSSS")  # these read a varying number of digits
# A token is quoted text, a field (one letter, repeated) or a separator: `dd'T'H:mm` has dd, 'T', H, : and mm.
_TOKEN = re.compile(r"'[A-Za-z]+'(?!')|([A-Za-z])\1*|[-/.,: ]")


@lru_cache(maxsize=4096)
def _tokens(pattern: str) -> tuple[str, ...]:
    return tuple(token[0] for token in _TOKEN.finditer(pattern))


def _fields(pattern: str) -> list[str]:
    return [token for token in _tokens(pattern) if token.isalpha()]


def date_pattern(pattern: str) -> str:
    """Return the pattern, or raise if a step cannot write dates with it."""
    known = [*_FIELDS, *_ONLY_WRITTEN]
    fields = _fields(pattern)
    if "".join(_tokens(pattern)) != pattern or not fields or set(fields) - set(known):
        raise ValueError(f"{pattern!r} is not a date pattern made of {' '.join(known)}")
    if len(pattern) > MAX_DATE_PATTERN:
        raise ValueError(f"a date pattern may have {MAX_DATE_PATTERN} characters")
    return pattern


def readable_date_pattern(pattern: str) -> str:
    """Return the pattern, or raise if a step cannot both write and read dates with it."""
    letters = [field[0].replace("h", "H") for field in _fields(date_pattern(pattern))]
    if "E" in letters:
        raise ValueError("a weekday can be written but not read; remove it in an earlier step")
    if len(set(letters)) < len(letters):
        raise ValueError(f"{pattern!r} reads a field twice; MM is the month and mm the minute")
    return pattern


def _is_number(token: str) -> bool:
    return token in _FIELDS and token[0] not in "aX" and not token.startswith("MMM")


@lru_cache(maxsize=4096)
def _regex_for(pattern: str) -> str:
    """Return a regular expression, for Python and Java alike, for texts in this pattern. Each field is a group."""
    tokens = _tokens(pattern)
    for _, adjacent_tokens in groupby(tokens, _is_number):
        if sum(token in _ANY_WIDTH for token in adjacent_tokens) > 1:
            return "(?!)"  # matches nothing, because under `Md`, 111 could be 1/11 or 11/1
    fields = dict(_FIELDS)
    if {"X", "XXX"} & set(tokens):
        fields["yyyy"] = "[1-8][0-9]{3}"  # an offset could carry the first or last year out of range
    return "".join(f"({fields[token]})" if token in fields else re.escape(token.strip("'")) for token in tokens)


@lru_cache(maxsize=4096)
def _compiled_regex_for(pattern: str) -> re.Pattern[str]:
    return re.compile(_regex_for(pattern), re.ASCII | re.IGNORECASE)


def parse_date(text: str, pattern: str) -> datetime | None:
    """Return the moment in UTC, without a zone, or None. Fields that the pattern lacks are as in 1970-01-01 00:00."""
    match = _compiled_regex_for(pattern).fullmatch(text)
    if not match:
        return None
    parts = {field[0]: value.upper() for field, value in zip(_fields(pattern), match.groups(), strict=True)}
    hour = _hour(parts)
    if hour is None:
        return None
    year = parts.get("y", "1970")
    try:
        local = datetime(
            year=int(year) + (2000 if len(year) == 2 else 0),
            month=_month(parts.get("M", "1")),
            day=int(parts.get("d", 1)),
            hour=hour,
            minute=int(parts.get("m", 0)),
            second=int(parts.get("s", 0)),
            microsecond=int(parts.get("S", "").ljust(6, "0")),
        )
    except ValueError:
        return None
    return local - _offset(parts.get("X", "Z"))


def _hour(parts: dict[str, str]) -> int | None:
    """Return the hour from 0 to 23, or None if AM or PM contradicts it. `parts` has the fields by their letter."""
    is_pm = parts.get("a") == "PM"
    hour_by_12_hour_clock = int(parts.get("h", 0)) % 12 + (12 if is_pm else 0)
    hour = int(parts["H"]) if "H" in parts else hour_by_12_hour_clock
    is_contradicted = "a" in parts and (hour >= 12) != is_pm
    return None if is_contradicted else hour


def _month(text: str) -> int:
    return int(text) if text.isdigit() else 1 + [month[:3].upper() for month in MONTHS].index(text[:3])


def _offset(text: str) -> timedelta:
    digits = text[1:].replace(":", "").ljust(4, "0")
    return timedelta(hours=int(digits[:2]), minutes=int(digits[2:])) * (-1 if text[0] == "-" else 1)


def format_date(moment: datetime, pattern: str) -> str:
    return "".join(_format_field(moment, token) if token.isalpha() else token.strip("'") for token in _tokens(pattern))


def _format_field(moment: datetime, field: str) -> str:
    if field in ("MMM", "MMMM", "EEE", "EEEE"):
        name = MONTHS[moment.month - 1] if field[0] == "M" else WEEKDAYS[moment.weekday()]
        return name[:3] if len(field) == 3 else name
    texts = {"X": "Z", "a": "PM" if moment.hour >= 12 else "AM", "S": f"{moment.microsecond:06}"[: len(field)]}
    numbers = {
        "y": moment.year % 10 ** len(field),
        "M": moment.month,
        "d": moment.day,
        "H": moment.hour,
        "h": moment.hour % 12 or 12,
        "m": moment.minute,
        "s": moment.second,
    }
    return texts.get(field[0]) or str(numbers[field[0]]).zfill(len(field))


def parse_date_sql(value: str, pattern: str) -> str:
    """Return `parse_date` as Spark SQL. It tests the shape first, since Spark's parser fails by a slow exception."""
    shape = literal(rf"(?i)\A{_regex_for(pattern)}\z")
    fields = _fields(pattern)
    text = value
    if any(left.isalpha() and right.isalpha() for left, right in pairwise(_tokens(pattern))):
        # Java cannot always tell adjacent fields apart, so spaces go between them.
        spaced = " ".join(f"${group}" for group in range(1, len(fields) + 1))
        text = f"regexp_replace({value}, {shape}, {literal(spaced)})"
        pattern = " ".join(fields)
    return f"CASE WHEN {value} RLIKE {shape} THEN try_to_timestamp({text}, {literal(pattern)}) END"
