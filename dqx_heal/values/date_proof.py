"""Decides which reading of a date its column proves: is `03/04/2026` in March, or in April?

A *witness* is a date with one reading, such as `25/03/2026`. It shows the column's *order*: DAY_FIRST or MONTH_FIRST.
An *ambiguous* date, such as `03/04/2026`, has a reading in each. A *stray* is a rare date that is unlike its column.
A *way* to read a date is one of the two orders, UNMISTAKABLE (`2026-03-05`, `5 March 2026`) or SERIAL (`46023`).
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Self

from dqx_heal.model.base import Model
from dqx_heal.values.dates import DAY_FIRST, MONTH_FIRST, OTHER_ORDER, SERIAL, UNMISTAKABLE, date_readings
from dqx_heal.values.evidence import IN_DOUBT, MANY_WITNESSES, MIN_WITNESSES, STRAY_RATIO
from dqx_heal.values.missing import is_placeholder_date

# Dates that mean the same in every column. A fast reader may count them without calling `DateEvidence.of`.
ISO_PATTERN = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d[-+:.\dZ]*)?$"

_YEAR_FIRST = re.compile(r"(?:19|20)\d\d([-/.]?)(\d\d)\1(\d\d)(?!\d)")  # its groups: the separator and two numbers
_MONTHS = range(1, 13)
_LATE_DAYS = range(13, 32)

AMBIGUOUS_PER_WITNESS = 4  # of random dates, 6 in 10 show their order, so far fewer than 1 in 5 is suspect
CLOSER_BY = 2  # an order gives a shorter span if the column then covers less than half as many days
MIN_DAYS_COVERED = 31  # within a month, a shorter span is chance

Span = tuple[date, date]  # the first day and the last


class DateEvidence(Model):
    """Counts of what a column's values show about how it writes dates. They can be added up."""

    total: int = 0
    iso: int = 0
    serial: int = 0
    witnesses: dict[str, dict[str, int]] = {}  # by separator and order, as in {"/": {DAY_FIRST: 12}}
    ambiguous: dict[str, int] = {}  # by separator
    after_the_year: dict[str, dict[str, int]] = {}  # like `witnesses`: `2026/25/03` counts as DAY_FIRST
    # Under UNMISTAKABLE, the span of all dates with one meaning. Under each order, that of the ambiguous ones read so.
    spans: dict[str, Span] = {}

    @classmethod
    def of(cls, values: Iterable[str] | Mapping[str, int]) -> Self:
        """Count the evidence in these values. A mapping gives each value's number of rows."""
        counts = Counter(values)
        iso = serial = 0
        witnesses: dict[str, Counter[str]] = {}
        ambiguous = Counter[str]()
        spans: dict[str, Span] = {}
        for text, rows in counts.items():
            readings = {way: reading for way, reading in date_readings(text).items() if not reading.guesses_century}
            days = {way: reading.moment.date() for way, reading in readings.items()}
            if SERIAL in readings:
                serial += rows
            elif len(set(days.values())) > 1:  # `03/04/2026`
                ambiguous[readings[DAY_FIRST].separator] += rows
                for order, day in days.items():
                    spans[order] = _covering_span(spans.get(order), (day, day))
            elif readings:  # it has one meaning
                way, day = next(iter(days.items()))
                spans[UNMISTAKABLE] = _covering_span(spans.get(UNMISTAKABLE), (day, day))
                if re.match(ISO_PATTERN, text):
                    iso += rows
                elif way in (DAY_FIRST, MONTH_FIRST) and len(readings) == 1:  # `25/03/2026`, but not `03/03/2026`
                    witnesses.setdefault(readings[way].separator, Counter())[way] += rows
        by_separator = {separator: dict(orders) for separator, orders in witnesses.items()}
        return cls(
            total=counts.total(),
            iso=iso,
            serial=serial,
            witnesses=by_separator,
            ambiguous=ambiguous,
            after_the_year=_count_orders_after_the_year(counts),
            spans=spans,
        )

    def __add__(self, other: "DateEvidence") -> "DateEvidence":
        return DateEvidence(
            total=self.total + other.total,
            iso=self.iso + other.iso,
            serial=self.serial + other.serial,
            witnesses=_add_counts(self.witnesses, other.witnesses),
            after_the_year=_add_counts(self.after_the_year, other.after_the_year),
            ambiguous=Counter(self.ambiguous) + Counter(other.ambiguous),
            spans=self.spans | {way: _covering_span(self.spans.get(way), span) for way, span in other.spans.items()},
        )

    def proven_order(self, separator: str) -> str | None:
        """Return DAY_FIRST or MONTH_FIRST, if the dates with this separator prove it.

        All witnesses must show the same order, and there must be enough of them for the ambiguous dates.

        The span is a second sign, as a column's dates tend to lie close together. `01/03/2026` to `12/03/2026` are
        twelve days in a row if the day is first, and spread from January to December if the month is.
        """
        witnesses_by_order = self.witnesses.get(separator, {})
        if len(witnesses_by_order) != 1:
            return None
        [(order, witness_count)] = witnesses_by_order.items()
        if witness_count < MANY_WITNESSES and self._gives_shorter_span(OTHER_ORDER[order]):
            return None  # the span speaks for the other order, so these few witnesses may be strays
        ambiguous_count = self.ambiguous.get(separator, 0)
        if witness_count < MIN_WITNESSES:  # a lone witness counts only beside at most one ambiguous or ISO date
            return order if witness_count >= ambiguous_count + self.iso else None
        has_enough_witnesses = AMBIGUOUS_PER_WITNESS * witness_count >= ambiguous_count
        return order if has_enough_witnesses or self._gives_shorter_span(order) else None

    def _gives_shorter_span(self, order: str) -> bool:
        """Return whether the column covers far fewer days if its ambiguous dates are read in this order."""
        if order not in self.spans:
            return False
        return CLOSER_BY * self._days_covered(order) < self._days_covered(OTHER_ORDER[order])

    def _days_covered(self, order: str) -> int:
        first, last = _covering_span(self.spans.get(UNMISTAKABLE), self.spans[order])
        return max((last - first).days, MIN_DAYS_COVERED)

    @property
    def separators_of_year_day_month(self) -> set[str]:
        """Return the separators with which dates like `2026/25/03` are more than strays."""
        return {
            separator
            for separator, orders in self.after_the_year.items()
            if orders.get(DAY_FIRST, 0) >= max(MIN_WITNESSES, orders.get(MONTH_FIRST, 0), self.total / STRAY_RATIO)
        }

    def may_be_year_day_month(self, text: str) -> bool:
        """Return whether a date like `2026/04/05` may have its day before its month, as others of the column do."""
        match = _YEAR_FIRST.match(text)
        if not match:
            return False
        separator, middle, last = match.groups()
        return middle != last and int(last) in _MONTHS and separator in self.separators_of_year_day_month

    def is_mostly_iso(self, separator: str) -> bool:
        """Return whether the dates with this separator are strays among ISO dates."""
        return self.iso > sum(self.witnesses.get(separator, {}).values()) + self.ambiguous.get(separator, 0)


@dataclass(frozen=True)
class DateProof:
    """Reads a column's dates, as far as the evidence proves them."""

    this_delivery: DateEvidence
    earlier: DateEvidence = field(default_factory=DateEvidence)  # the same column in earlier deliveries
    serials_count_from_1900: bool = True  # false in workbooks from old Macs

    def read(self, text: str) -> str | None:
        """Return the ISO spelling of the date, if it is proven.

        Otherwise return IN_DOUBT if a cast would guess at the text, and None if it would refuse it.
        """
        readings = date_readings(text)
        is_iso_column = 2 * self.this_delivery.iso > self.this_delivery.total
        if is_iso_column and is_placeholder_date(text):
            return None  # a stray such as `1 Jan 1900` says that the date is missing
        if self.this_delivery.may_be_year_day_month(text) or self._all_deliveries.may_be_year_day_month(text):
            return IN_DOUBT
        for way, reading in readings.items():
            if not reading.is_one_instant:
                return IN_DOUBT
            has_one_meaning = len({other.iso for other in readings.values()}) == 1
            if not reading.guesses_century and self._proves(way, reading.separator, has_one_meaning):
                return reading.iso
        return None

    @property
    def plain_pattern(self) -> str:
        """Return the pattern of the cells that a cast reads rightly as they are."""
        in_doubt = self.this_delivery.separators_of_year_day_month | self._all_deliveries.separators_of_year_day_month
        return "^$" if "-" in in_doubt else ISO_PATTERN  # beside `2026-25-03`, only an empty cell is safe

    @cached_property
    def _all_deliveries(self) -> DateEvidence:
        return self.this_delivery + self.earlier

    def _proves(self, way: str, separator: str, has_one_meaning: bool) -> bool:
        """Return whether a date may be read this way. This delivery decides if it can, and else all deliveries do."""
        if way == UNMISTAKABLE:
            return True
        if way == SERIAL:
            return (
                self.serials_count_from_1900 and 2 * self.this_delivery.serial > self.this_delivery.total
            )  # most are like `46023`
        if self.this_delivery.is_mostly_iso(separator):
            return False  # a stray is damage, which the heal judges and records
        orders_seen = self.this_delivery.witnesses.get(separator, {})
        if set(orders_seen) == {DAY_FIRST, MONTH_FIRST}:
            return False  # it has both `25/03/2026` and `03/25/2026`
        if has_one_meaning:
            return True  # `25/03/2026`, or `03/03/2026`
        if orders_seen.get(way, 0) >= MIN_WITNESSES and self.this_delivery.proven_order(separator) == way:
            return True
        return self._all_deliveries.proven_order(separator) == way


def _count_orders_after_the_year(counts: Counter[str]) -> dict[str, dict[str, int]]:
    """Count, by separator and order, the dates that start with the year and can be read in only one order."""
    orders: dict[str, Counter[str]] = {}
    for text, rows in counts.items():
        if match := _YEAR_FIRST.match(text):
            separator, middle, last = match[1], int(match[2]), int(match[3])
            if middle in _LATE_DAYS and last in _MONTHS:
                orders.setdefault(separator, Counter())[DAY_FIRST] += rows
            elif middle in _MONTHS and last in _LATE_DAYS:
                orders.setdefault(separator, Counter())[MONTH_FIRST] += rows
    return {separator: dict(counted) for separator, counted in orders.items()}


def _add_counts(one: dict[str, dict[str, int]], other: dict[str, dict[str, int]]) -> dict[str, dict[str, int]]:
    return {separator: Counter(one.get(separator)) + Counter(other.get(separator)) for separator in {*one, *other}}


def _covering_span(span: Span | None, other: Span) -> Span:
    return (min(span[0], other[0]), max(span[1], other[1])) if span else other
