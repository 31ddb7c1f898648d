"""What the names of source files say about their order.

Names prove an order by the dates, months or times in them, or by their numbers if they are otherwise alike
(`day9`, `day10`).

    Name              Other name        is_before  is_dated_before  looks_dated_before
    north_2026-03-01  south_2026-03-02  yes        yes              yes
    day9              day10             yes        no               no
    north_2026-03     south_2026-04     no         no               yes

A *path* here is a name in lower case, without its extension and the folders that all names share. `paths` is by name.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

_YEAR = r"(?:19|20)\d\d"
_EXTENSIONS = re.compile(r"(\.[a-z][a-z0-9]{1,6}){1,2}$")
_COUNTER = re.compile(r"\d+|(?<![^\W_])[a-z](?![^\W_])")  # a number, or a letter that stands alone
_PERIOD_BEFORE_YEAR = re.compile(rf"(?<!\d)(\d\d?)([-_. ])({_YEAR})(?!\d)")  # 12-2025, week_52_2025
_DAY_AND_MONTH = re.compile(r"(?<!\d)(\d\d)[-_.]\d\d(?!\d)")
# 12 PM comes before 1 PM, so its number orders nothing.
_TWELVE_O_CLOCK = re.compile(r"(?<!\d)12([-_.:]?\d\d){0,2}[-_ ]?[ap]m(?![a-z])")
# 2026-03, 202603, 2026-Q1, 2026_week_9 or year=2026/month=9
_YEAR_AND_PERIOD = re.compile(rf"(?<!\d)({_YEAR})[-_./ ]?(?:(\d\d)|(?:q|w|week|month)[-_= ]?(\d\d?))(?!\d)")
# The hour, the minute and any second in 2026-03-31_14-30 or 20260331t143005
_TIME_AFTER_DATE = re.compile(
    rf"(?<!\d)(?:{_YEAR}(?:[-_./ ]?\d\d){{2}}|(?:\d\d[-_. ]?){{2}}{_YEAR})"
    r"[-_./ t]?([01]\d|2[0-3])[-_.:h]?([0-5]\d)(?:[-_.:]?([0-5]\d))?(?!\d)"
)

# The forms of a date, surest first. Each gives the patterns of its year-first, day-first and month-first layouts.
_DATE_FORMS = (
    # 2026-03-31
    {"ymd": rf"({_YEAR})[-_./ ](\d\d?)[-_./ ](\d\d?)"},
    # 31-03-2026 or 3.31.2026
    dict.fromkeys(("dmy", "mdy"), rf"(\d\d?)[-_. ](\d\d?)[-_. ]({_YEAR})"),
    # 20260331, perhaps with a time as in 202603311430, or 31032026
    {"ymd": rf"({_YEAR})(\d\d)(\d\d)(?:\d{{4}}|\d{{6}})?"} | dict.fromkeys(("dmy", "mdy"), rf"(\d\d)(\d\d)({_YEAR})"),
    # 26-03-31 or 260331
    dict.fromkeys(("ymd", "dmy", "mdy"), r"(\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"),
)


@dataclass(frozen=True)
class FileName:
    """A file's name, read for what it says about order."""

    series: str  # the name without its numbers, which `day9.csv` and `day10.csv` share
    # Its date in each layout that suits the whole series: `01-04-2026` may be 1 April and 4 January. Empty if undated.
    dates: tuple[date, ...]
    natural: str  # the name with its numbers padded, so that day9 sorts before day10
    moment: tuple[int, ...] = ()  # beside a date, the time of day; without one, the year and its month, week or quarter

    @property
    def sort_key(self) -> tuple[tuple[date, ...], int, tuple[int, ...], str]:
        """Sorts names into an order that contradicts no proven one."""
        folder_depth = self.natural.count("/")
        return self.dates[:1], folder_depth, self.moment, self.natural

    def is_dated_before(self, other: "FileName") -> bool:
        """Whether both names say when they are from, and this one is the earlier however the dates are read."""
        if self.series == other.series and self.dates == other.dates:
            return self.moment < other.moment
        if not (self.dates and other.dates):
            return False
        if self.series == other.series:  # one series has one layout, so compare day-first with day-first, and so on
            return all(mine < theirs for mine, theirs in zip(self.dates, other.dates, strict=True))
        return max(self.dates) < min(other.dates)

    def looks_dated_before(self, other: "FileName") -> bool:
        """Like `is_dated_before`, but also compares the months or times of two series, which may count differently."""
        has_earlier_moment = self.dates == other.dates and bool(self.moment) and self.moment < other.moment
        return has_earlier_moment or self.is_dated_before(other)

    def is_before(self, other: "FileName") -> bool:
        """Whether the names prove that this file is the older one."""
        if self.series == other.series and self.dates == other.dates:
            return (self.moment, self.natural) < (other.moment, other.natural)
        return self.is_dated_before(other)


def read_file_names(names: Collection[str]) -> dict[str, FileName]:
    """Read all names of a source together, since `31-03-2026` shows how its neighbour `01-04-2026` is meant."""
    # The folders that all names share say nothing about order, and are left out.
    folders_by_depth = zip(*[name.split("/")[:-1] for name in names], strict=False)
    shared_depth = len(list(takewhile(lambda folders: len(set(folders)) == 1, folders_by_depth)))
    paths_by_series: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        path = without_extension(name.split("/", shared_depth)[-1])
        series = _COUNTER.sub("#", path) + (" at twelve" if _TWELVE_O_CLOCK.search(path) else "")
        paths_by_series[series][name] = path
    file_names: dict[str, FileName] = {}
    for series, paths in paths_by_series.items():
        file_names |= _read_series(series, paths)
    return file_names


def without_extension(name: str) -> str:
    """Return the name in lower case, without an extension such as `.csv` or `.csv.gz`."""
    return _EXTENSIONS.sub("", name.lower())


def _read_series(series: str, paths: dict[str, str]) -> dict[str, FileName]:
    """Read the names of one series. A date layout, such as day-first, counts only if it suits all of them."""
    dates = {name: _dates_by_layout(path) for name, path in paths.items()}
    layouts = [layout for layout in ("ymd", "dmy", "mdy") if all(layout in readings for readings in dates.values())]
    if not layouts:
        year_first = {name: _PERIOD_BEFORE_YEAR.sub(r"\3\2\1", path) for name, path in paths.items()}
        has_conflicting_dates = all(dates.values())  # each name has a date, but no layout suits them all
        periods = {} if has_conflicting_dates else _read_periods(paths, year_first)
        return {name: _read_undated(series, path, periods.get(name, ())) for name, path in year_first.items()}
    times = _read_moments(_TIME_AFTER_DATE, paths)
    return {
        name: FileName(series, tuple(dates[name][one] for one in layouts), _pad_numbers(path), times.get(name, ()))
        for name, path in paths.items()
    }


def _read_periods(paths: dict[str, str], year_first: dict[str, str]) -> dict[str, tuple[int, ...]]:
    """Return each name's year with its month, week or quarter, or nothing unless all names have them."""
    whole_names = {name: name.lower() for name in paths}  # the year may be in a shared folder, which the paths lack
    return (
        _read_moments(_YEAR_AND_PERIOD, paths)
        or _read_moments(_YEAR_AND_PERIOD, year_first)
        or _read_moments(_YEAR_AND_PERIOD, whole_names)
    )


def _read_moments(pattern: re.Pattern[str], paths: dict[str, str]) -> dict[str, tuple[int, ...]]:
    """Return the numbers that the pattern finds in each path, or nothing unless it finds some in all of them."""
    moments = {}
    for name, path in paths.items():
        match = pattern.search(path)
        if match is None:
            return {}
        moments[name] = tuple(int(part) for part in match.groups() if part)
    return moments


def _read_undated(series: str, path: str, period: tuple[int, ...]) -> FileName:
    """Read a name without a full date.

    `31-03` and `01-04` could be in either order, so such names are one series only if their first number agrees.
    """
    day_and_month = _DAY_AND_MONTH.search(path)
    if day_and_month and not re.search(_YEAR, path):
        series = f"{series} {day_and_month[1]}"
    return FileName(series, (), _pad_numbers(path), period)


def _pad_numbers(path: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)


def _dates_by_layout(path: str) -> dict[str, date]:
    """Return the path's date in each layout under which it is a real date."""
    for patterns in _DATE_FORMS:
        readings = {layout: _read_date(path, layout, pattern) for layout, pattern in patterns.items()}
        if dates := {layout: day for layout, day in readings.items() if day}:
            return dates
    return {}


def _read_date(path: str, layout: str, pattern: str) -> date | None:
    match = re.search(rf"(?<!\d){pattern}(?!\d)", path)
    if match is None:
        return None
    parts = dict(zip(layout, map(int, match.groups()), strict=True))
    year = parts["y"] if parts["y"] >= 100 else 2000 + parts["y"]
    try:
        return date(year, parts["m"], parts["d"])
    except ValueError:
        return None
