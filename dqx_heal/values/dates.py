"""Reads one text as a date or time, in every way that it can be read. `date_proof` chooses among the readings."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from dqx_heal.model.date_patterns import WEEKDAYS, parse_date, readable_date_pattern
from dqx_heal.values.characters import MAX_LENGTH, in_ascii

# The ways to read a date.
UNMISTAKABLE = "unmistakable"  # the year comes first, or the month has a name
DAY_FIRST = "day first"
MONTH_FIRST = "month first"
SERIAL = "serial"  # a number of days, as spreadsheets count them
OTHER_ORDER = {DAY_FIRST: MONTH_FIRST, MONTH_FIRST: DAY_FIRST}

LANGUAGES = ("en", "en_GB", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "pl", "tr", "ru")

_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?P<weekday>mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_ORDINAL_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
_MONTH_NAME = r"(?P<month>[^\W\d_]+?)\.?"
_DAYS = [
    (UNMISTAKABLE, r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?"),  # 2026-03-05
    (UNMISTAKABLE, r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"),  # 20260305
    (UNMISTAKABLE, rf"{_ORDINAL_DAY}[-/ ]?(?:de |of )?{_MONTH_NAME},?[-/ ]?(?:de )?{_YEAR}"),  # 5th of March 2026
    (UNMISTAKABLE, rf"{_MONTH_NAME}[-/ ]{_ORDINAL_DAY},?[-/ ]{_YEAR}"),  # Mar 5, 2026
    (DAY_FIRST, rf"(?P<day>\d\d?)(?P<separator>[-/. ]) ?(?P<month>\d\d?)(?P=separator) ?{_YEAR}"),  # 25/3/26
    (MONTH_FIRST, rf"(?P<month>\d\d?)(?P<separator>[-/. ]) ?(?P<day>\d\d?)(?P=separator) ?{_YEAR}"),  # 3/25/26
]
# An optional time after the day, such as `T13:05:00.5Z` or `, at 1:05 pm EST`. A zone starts with a sign or a capital:
# `(?-i:...)` makes case matter there.
_CLOCK = (
    r"(?:(?:T|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?"
    r"(?: ?(?P<am_pm>[ap]\.?m\.?))?(?P<zone> ?(?-i:[-+A-Z]).*)?)?"
)
_GRAMMARS = [(way, re.compile(_WEEKDAY + day + _CLOCK, re.IGNORECASE)) for way, day in _DAYS]
_TIME = re.compile(r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d))?(?::(?P<second>\d\d))? ?(?P<am_pm>[ap]\.?m\.?)?")
_SERIAL = re.compile(r"[1-6]\d{4}([.,]\d+)?")  # 1927 to 2091
_SERIAL_START = datetime(1899, 12, 30)
_SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class DateReading:
    """One way to read a text as a date or time."""

    moment: datetime  # as the clock showed it, to the second and without the zone
    iso: str  # the whole text in ISO spelling, such as `2026-03-05` or `2026-03-05 13:05:00 UTC`
    pattern: str | None = None  # a pattern with which the step `reformat_date` reads the text, if there is one
    separator: str = ""  # between day and month, where their order is in question
    guesses_century: bool = False  # the year has two digits
    is_one_instant: bool = True  # false for an hour that the named zone skipped, or went through twice


@lru_cache(maxsize=20_000)
def _readings(text: str) -> tuple[tuple[str, DateReading], ...]:
    return tuple(_find_readings(text))


def date_readings(text: str) -> dict[str, DateReading]:
    """Return the date under each way that can read the text. `03/04/2026` has two readings, `25/03/2026` one."""
    return dict(_readings(text)) if len(text) <= MAX_LENGTH else {}


def date_formats(text: str) -> list[str]:
    """Return the usual patterns, such as `d/M/yyyy`, with which the step `reformat_date` reads the text."""
    return [reading.pattern for reading in date_readings(text).values() if reading.pattern]


def time_of_day(text: str) -> time | None:
    """Return the time that the likes of `7pm`, `14h30` or `0930` stand for. A bare hour may be any number."""
    match = _TIME.fullmatch(in_ascii(text).lower())
    return _clock(match) if match and (match["minute"] or match["am_pm"]) else None


def _find_readings(original: str) -> Iterator[tuple[str, DateReading]]:
    text = in_ascii(original)
    if _SERIAL.fullmatch(text) and (moment := _from_serial(text)):
        yield SERIAL, DateReading(moment, moment.isoformat(" "))
    for way, grammar in _GRAMMARS:
        match = grammar.fullmatch(text)
        if match and not _may_be_a_period(match) and (moment := _moment(match)):
            zone = match["zone"] or ""
            clock = f" {moment.time()}{match['fraction'] or ''}{zone}" if match["hour"] else ""
            reading = DateReading(
                moment=moment,
                iso=moment.date().isoformat() + clock,
                pattern=_pattern(match, original, moment),
                separator=match.groupdict().get("separator", ""),
                guesses_century=len(match["year"]) == 2,
                is_one_instant=_is_one_instant(moment, zone.strip()),
            )
            yield way, reading


def _may_be_a_period(match: re.Match[str]) -> bool:
    """Return whether the time may be a range, like `10:00-12:00`. In ISO spelling, that is a zone offset."""
    has_a_second_time = bool(re.fullmatch(r" ?- ?\d\d?:\d\d", match["zone"] or ""))
    return has_a_second_time and not match["second"] and not re.match(r"\d{4}-", match.string)


def _moment(match: re.Match[str]) -> datetime | None:
    """Return the matched date and time, or None if there is no such day or the weekday contradicts it."""
    year = int(match["year"]) + (2000 if len(match["year"]) == 2 else 0)
    month = int(match["month"]) if match["month"].isdigit() else _month_numbers().get(match["month"].casefold(), 0)
    try:
        day = date(year, month, int(match["day"]))
    except ValueError:
        return None
    if match["weekday"] and not WEEKDAYS[day.weekday()].startswith(match["weekday"].title()):
        return None
    return datetime.combine(day, clock) if (clock := _clock(match)) else None


def _clock(match: re.Match[str]) -> time | None:
    """Return the matched time on the 24-hour clock, or None if there is no such time."""
    hour = int(match["hour"] or 0)
    if match["am_pm"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if match["am_pm"][0] in "Pp" else 0)
    try:
        return time(hour, int(match["minute"] or 0), int(match["second"] or 0))
    except ValueError:
        return None


def _pattern(match: re.Match[str], original: str, moment: datetime) -> str | None:
    """Return the text's pattern, such as `d/M/yyyy` for `25/03/2026`, or None if that would read it differently."""
    if match["weekday"] or match["zone"] or match["fraction"]:
        return None
    is_compact = match.end("year") == match.start("month")  # `20260325`
    month_name = "MMM" if len(match["month"]) == 3 else "MMMM"
    month_number = "MM" if is_compact else "M"
    letters = {
        "year": "y" * len(match["year"]),
        "month": month_number if match["month"].isdigit() else month_name,
        "day": "dd" if is_compact else "d",
        "hour": "h" if match["am_pm"] else "H",
        "minute": "mm",
        "second": "ss",
        "am_pm": "a",
    }
    pattern = ""
    position = 0
    for name in sorted((name for name in letters if match[name]), key=match.start):
        between = match.string[position : match.start(name)]
        pattern += between.replace("T", "'T'") + letters[name]
        position = match.end(name)
    try:
        readable_date_pattern(pattern)
    except ValueError:
        return None
    return pattern if parse_date(original, pattern) == moment else None


def _from_serial(text: str) -> datetime | None:
    """Read a spreadsheet's number of days since 1900. Return None unless its fraction may be whole seconds.

    `46000.33333` is 0.3 seconds short of 08:00, which rounding to five decimals explains.
    """
    days = Decimal(text.replace(",", "."))
    seconds = days * _SECONDS_A_DAY
    rounding = _SECONDS_A_DAY / 2 * 10 ** int(days.as_tuple().exponent)  # half of the last digit, in seconds
    if abs(seconds - round(seconds)) > max(rounding, 0.001):
        return None
    return _SERIAL_START + timedelta(seconds=round(seconds))


def _is_one_instant(moment: datetime, zone: str) -> bool:
    """Return False for a time that a zone like `Europe/Paris` skips or repeats when its clocks change."""
    if "/" not in zone or zone not in _zone_names():
        return True
    local = moment.replace(tzinfo=ZoneInfo(zone))
    return local.utcoffset() == local.replace(fold=1).utcoffset()


_zone_names = cache(available_timezones)


@cache
def _month_numbers() -> dict[str, int]:
    """Return the month of each name that means the same month in all of LANGUAGES."""
    from babel.dates import get_month_names  # slow to import, and seldom needed

    pairs = {
        (name.casefold().rstrip("."), number)
        for language in LANGUAGES
        for names in (get_month_names("wide", locale=language), get_month_names("abbreviated", locale=language))
        for number, name in names.items()
    }
    meanings = Counter(name for name, _ in pairs)
    return {name: number for name, number in pairs if meanings[name] == 1}
