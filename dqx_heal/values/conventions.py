"""Tells which date order or decimal mark a text needs, and which one a change of the text takes for granted."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from dqx_heal.model.date_patterns import parse_date
from dqx_heal.values.characters import in_ascii
from dqx_heal.values.dates import OTHER_ORDER, SERIAL, date_readings
from dqx_heal.values.numbers import COMMA, OTHER_MARK, POINT, number_readings, numbers_by_mark

OPPOSITE = OTHER_ORDER | OTHER_MARK
_NUMBER = re.compile(r"\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?")


class Convention(NamedTuple):
    """An order of day and month, or a decimal mark."""

    name: str  # a way to read a date, such as DAY_FIRST, or else POINT or COMMA
    separator: str = ""  # between day and month, since `03.04.` and `03/04/` may come from two sources

    @property
    def opposite(self) -> "Convention":
        return Convention(OPPOSITE[self.name], self.separator)


def meanings(text: str) -> dict[Convention, object]:
    """Return a date's month and day, or else the text's only number, under each convention that can read it."""
    dates: dict[Convention, object] = {
        Convention(way, reading.separator): (reading.moment.month, reading.moment.day)
        for way, reading in date_readings(text).items()
        if way != SERIAL
    }
    return dates or {Convention(mark): number for mark, number in numbers_by_mark(_only_number(text)).items()}


def needed_convention(text: str) -> Convention | None:
    """Return the only convention that can read the text, as for `25/03/2026` and `12,5 kg`."""
    options = meanings(text)
    return min(options) if len(options) == 1 else None


def conventions_giving(before: str, after: str, date_formats: Sequence[str] = ()) -> list[Convention]:
    """Return the conventions under which `before` means `after`, which may be a date in one of these formats.

    `03/04/2026` means `2026-04-03` if the day is first, and `1,500` means `1.500` if the comma is the decimal mark.
    """
    moments = [moment for pattern in date_formats if (moment := parse_date(after, pattern))]
    moments = moments or [reading.moment for reading in date_readings(after).values()]
    days = [(moment.month, moment.day) for moment in moments]
    readings = number_readings(_only_number(after))
    as_written = readings.get(POINT) or readings.get(COMMA)  # as a result, `1.500` is one and a half
    number = float(as_written.plain) if as_written else None
    return [convention for convention, meaning in meanings(before).items() if meaning in (*days, number)]


@lru_cache(maxsize=20_000)
def assumed_convention(before: str, after: str, date_formats: tuple[str, ...] = ()) -> Convention | None:
    """Return the convention that the change takes for granted, if the opposite one gives another day or number."""
    if len(set(meanings(before).values())) < 2:
        return None
    giving = conventions_giving(before, after, date_formats)
    return giving[0] if len(giving) == 1 else None


def _only_number(text: str) -> str:
    """Return the text's number without its sign or unit, or "" if it has none or several."""
    numbers: list[str] = _NUMBER.findall(in_ascii(text))
    return numbers[0] if len(numbers) == 1 else ""
