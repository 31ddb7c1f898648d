"""Dates as people save them. Whether `03/04/2026` is in March is for its whole column to say."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache

from dqx_heal.sources.numbers import in_ascii

LANGUAGES = ("en", "en_GB", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "pl", "tr", "ru")
ISO, SERIAL, CERTAIN = "iso", "serial", "certain"
_TIME = re.compile(r"(.+?)(?:T|,? (?:at )?)(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)? ?(?:([AaPp])\.?[Mm]\.?)?( ?[-+A-Z].*)?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?|((?:19|20)\d\d)(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})")
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?", r"(?P<month>[^\W\d]+)\.?"
_NAMED = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{order},?[-/ ](?:de )?(?P<year>\d{{4}})")
    for order in (rf"{_DAY}[-/ ](?:de |of )?{_MONTH}", rf"{_MONTH}[-/ ]{_DAY}")
]


@cache
def _months() -> dict[str, int]:
    """The names that mean one month in all the languages that have them."""
    from babel.dates import get_month_names

    pairs = {
        (name.casefold().rstrip("."), number)
        for language in LANGUAGES
        for names in (get_month_names("wide", locale=language), get_month_names("abbreviated", locale=language))
        for number, name in names.items()
    }
    meanings = Counter(name for name, _ in pairs)
    return {name: number for name, number in pairs if meanings[name] == 1}


def _day(year: str, month: str | int, day: str) -> str | None:
    try:
        return date(int(year), int(month), int(day)).isoformat()
    except ValueError:
        return None


def _days(text: str) -> dict[str, str | None]:
    if found := _YEAR_FIRST.fullmatch(text):
        return {CERTAIN: _day(*filter(None, found.groups()))}
    if found := _YEAR_LAST.fullmatch(text):
        first, mark, second, year = found.groups()
        return {f"dm{mark}": _day(year, second, first), f"md{mark}": _day(year, first, second)}
    for pattern in _NAMED:
        if found := pattern.fullmatch(text.casefold()):
            return {CERTAIN: _day(found["year"], _months().get(found["month"], 0), found["day"])}
    return {}


def _from_serial(text: str) -> str | None:
    """Days since 1900 as spreadsheets count them, if the fraction is a whole second as far as it is written."""
    days = Decimal(text.replace(",", "."))
    seconds = days * 86_400
    if abs(seconds - round(seconds)) > max(43_200 * 10 ** int(days.as_tuple().exponent), 0.001):
        return None
    return (datetime(1899, 12, 30) + timedelta(seconds=round(seconds))).isoformat(" ")


def readings(text: str) -> dict[str, str]:
    """The ISO spelling, by each convention under which the text is a date."""
    text, clock = in_ascii(text) if len(text) < 100 else "", ""
    if re.fullmatch(r"[1-6]\d{4}([.,]\d+)?", text):  # 1927 to 2091
        return {SERIAL: moment} if (moment := _from_serial(text)) else {}
    if timed := _TIME.fullmatch(text):
        text, hour, minute, second, half, zone = timed.groups()
        if half and not 1 <= int(hour) <= 12:
            return {}
        hours = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
        clock = f" {hours:02}:{minute}{second or ':00'}{zone or ''}"
    return {convention: day + clock for convention, day in _days(text).items() if day}


def evidence(text: str) -> list[str]:
    """The convention that this value proves, or that it leaves open."""
    found = readings(text)
    return list(found) if len(found) == 1 else ["either"] if found else ["none"]


@dataclass(frozen=True)
class DateConvention:
    own: Counter[str]
    serial_dates: bool

    def read(self, text: str) -> str | None:
        """The ISO spelling, or None to leave the text to the cast."""
        found = readings(text)
        return next((moment for convention, moment in found.items() if self._holds(convention)), None)

    def _holds(self, convention: str) -> bool:
        """A stray among ISO dates is damage, for the heal to judge. So is one date that alone would set the order."""
        own = self.own
        if convention == CERTAIN:
            return True
        if convention == SERIAL:
            return self.serial_dates and 2 * own[SERIAL] > own.total()
        proven, opposite = own[convention], own[convention[1] + convention[0] + convention[2]]
        return bool(proven) and not opposite and 10 * proven >= own["either"] and proven + own["either"] >= own[ISO]
