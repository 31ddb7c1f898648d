"""The witness for a date in another format: the result must be the same moment, written as the column writes it.

A format is a Spark pattern. The `source` format reads the failing value, and the `target` format is the column's own.
A `Verdict` that has only a reason is a doubt. One with `covers_unsampled=False` is not extended to unsampled values.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from functools import cache, cached_property

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.sample import GoodValues
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model.date_patterns import format_date, parse_date, readable_date_pattern
from dqx_heal.model.reasons import format_evidence as evidence
from dqx_heal.model.violation import TYPE_FUNCTION, Signature
from dqx_heal.values.date_layouts import field_letters
from dqx_heal.values.date_proof import DateEvidence
from dqx_heal.values.dates import DAY_FIRST, MONTH_FIRST, OTHER_ORDER, date_formats, date_readings

_ISO = {"date": "yyyy-MM-dd", "timestamp": "yyyy-MM-dd HH:mm:ss"}
_MAX_FORMATS = 10
_MIN_MARGIN_YEARS = 2  # a date may always lie this far outside the good ones
_MARGIN_YEARS_OF_ONE_DATE = 50  # divided by the number of good dates: few dates say little about the range


def format_of_all(values: Collection[str]) -> str | None:
    """Return the usual format that writes all these values, or None if two orders of day and month do."""

    def writes_all(pattern: str) -> bool:
        return all((at := parse_date(value, pattern)) and format_date(at, pattern) == value for value in values)

    usual = date_formats(next(iter(values), ""))
    padded = [re.sub(r"(?<![dMH])([dMH])(?![dMH])", r"\1\1", pattern) for pattern in usual]  # d/M to dd/MM
    fitting = list(filter(writes_all, dict.fromkeys([*padded, *usual])))
    return fitting[0] if len(set(map(_fields, fitting))) == 1 else None


def _fields(pattern: str) -> str:
    """Return one letter for each field, with H for the hour on either clock: `dd/MM/yyyy hh:mm a` gives `dMyHm`."""
    return field_letters(pattern).replace("h", "H").replace("a", "")


def _guesses_a_part(source: str, target: str, may_drop_time: bool) -> bool:
    """Tell whether going from one format to the other would drop or make up anything.

    In a format, `H`, `m`, `s` and `S` are the time, `h` is an hour up to 12, `a` is AM or PM, and `X` is the zone.
    """
    read = _fields(source)
    written = _fields(target)
    dropped = set(read) - set(written) - set("HmsS" if may_drop_time else "")
    made_up = set(written) - set(read) - set("sS" if "m" in read else "")  # `10:30` may become `10:30:00`
    swallows_words = bool(re.search("'[^']*'", source.replace("'T'", "")))  # quoted text in a format is skipped
    has_odd_order = _date_order(read) not in ("dMy", "Mdy", "yMd", _date_order(written))  # as `yyyy/dd/MM` has
    drops_zone = "X" in read
    guesses_century = "y" in read and "yyyy" not in source
    guesses_am_or_pm = "h" in source and "a" not in source
    return any([dropped, made_up, swallows_words, has_odd_order, drops_zone, guesses_century, guesses_am_or_pm])


def _date_order(fields: str) -> str:
    """Return the fields without those of the time: `dMyHm` gives `dMy`."""
    return re.sub("[^yMd]", "", fields)


class DateFormat:
    """Judges the dates of one column. `values` fail now, and `healed_before` were healed by earlier passes."""

    def __init__(
        self, signature: Signature, values: Sequence[str], good: GoodValues, healed_before: Sequence[str] = ()
    ) -> None:
        self.signature = signature
        self.values = values
        self.good = good
        self._all_values = list(dict.fromkeys([*values, *healed_before]))
        self._order_verdict = cache(self._judge_order)

    @cached_property
    def column_format(self) -> str | None:
        """Return the format that the rule names, or else the only one that writes all the good values."""
        arguments = self.signature.arguments
        # Our own type rules have a `type`. DQX's rules have it in their name: `is_valid_date`, `is_valid_timestamp`.
        kind = str(arguments.get("type") or self.signature.function.removeprefix("is_valid_")).removesuffix("_ntz")
        if kind in _ISO:
            try:
                return readable_date_pattern(arguments.get(f"{kind}_format") or _ISO[kind])
            except ValueError:
                return None
        if not self.good.counts:
            return _ISO["date"] if self.signature.function == "regex_match" else None
        return format_of_all(self.good.counts)

    def commonest_formats(self) -> list[str]:
        counts = Counter(pattern for value in self.values for pattern in date_formats(value))
        return [pattern for pattern, _ in counts.most_common(_MAX_FORMATS)]

    def verdict(self, before: str, after: str, named_formats: Collection[str]) -> Verdict | None:
        """Judge the change. Return None if it is not about a date. `named_formats` are those in the fix's steps."""
        patterns = [*date_formats(before), *named_formats]
        moments = {pattern: moment for pattern in patterns if (moment := parse_date(before, pattern))}
        target = self.column_format
        if not moments or not (target or named_formats or date_formats(after)):
            return None
        if not target:
            return Verdict(evidence.ColumnFormatUnknown())
        sources = [pattern for pattern, moment in moments.items() if format_date(moment, target) == after]
        if not sources:
            return Verdict(evidence.NotTheSameDate())
        for source in sources:
            may_drop_time = self._all_at_midnight and moments[source].time() == time()
            if not _guesses_a_part(source, target, may_drop_time):
                verdict = self._judge_reading(before, after, source, moments[source])
                drops_time = set(_fields(source)) - set(_fields(target))
                return replace(verdict, covers_unsampled=False) if drops_time else verdict
        return Verdict(evidence.DatePartGuessed())

    def _judge_reading(self, before: str, after: str, source: str, moment: datetime) -> Verdict:
        """Judge whether `moment`, which the `source` format gives, is the only date that `before` can mean."""
        if self._may_lack_a_digit(before, after):
            return Verdict(evidence.MayLackAnotherDigit())
        if not self.is_near_good_dates(moment):
            return Verdict(evidence.FarFromGoodValues())
        order = {"dM": DAY_FIRST, "Md": MONTH_FIRST}.get(_fields(source)[:2])
        if self._date_evidence.may_be_year_day_month(before):
            return Verdict(evidence.DateOrderUnknown())  # `2026/04/05`, where others are like `2026/25/03`
        if not order or "MMM" in source:  # the year comes first, or the month has a name
            has_year_day_month_dates = bool(self._date_evidence.separators_of_year_day_month)
            return Verdict.proven(evidence.OneReading(), covers_unsampled=not has_year_day_month_dates)
        readings = date_readings(before)
        if order not in readings:  # only a format that the fix names reads it so
            return Verdict(evidence.DateOrderUnknown())
        if len({reading.moment for reading in readings.values()}) == 1:
            return Verdict.proven(evidence.OneReading(), covers_unsampled=False)  # `25/03/2026`, or `03/03/2026`
        return self._order_verdict(order, readings[order].separator)  # `03/04/2026`

    def _judge_order(self, order: str, separator: str) -> Verdict:
        """Judge reading dates day first or month first. The column's unambiguous dates must prove that order."""
        good_days = [moment.date().isoformat() for moment in self._good_moments]
        column_dates = DateEvidence.of([*good_days, *self._all_values])
        if column_dates.proven_order(separator) != order:
            return Verdict(evidence.DateOrderUnknown())
        reason = evidence.DateOrderProven(order=order)
        if self.signature.function == TYPE_FUNCTION and not column_dates.is_mostly_iso(separator):
            return Verdict.proven(reason)  # as ingestion would read it
        all_readings = [date_readings(value) for value in self._all_values]  # each maps an order to its reading
        alike = [readings for readings in all_readings if order in readings and readings[order].separator == separator]
        # Two things test the order: each date that only it can read, and whether each result is near the good dates.
        unambiguous = Trials.of(True for readings in alike if OTHER_ORDER[order] not in readings)  # as `25/03/2026`
        plausible = Trials.of(self.is_near_good_dates(readings[order].moment) for readings in alike)
        return Verdict.measured(reason, unambiguous + plausible)

    @cached_property
    def _date_evidence(self) -> DateEvidence:
        return DateEvidence.of(self._all_values)

    def _read_good(self, value: str) -> datetime | None:
        return parse_date(value.removesuffix("Z"), self.column_format or "")

    @cached_property
    def _good_moments(self) -> list[datetime]:
        return sorted(filter(None, map(self._read_good, self.good.counts)))

    def is_near_good_dates(self, moment: datetime) -> bool:
        """Tell whether it lies beyond the good dates by no more than their own span plus a margin of years."""
        if not self._good_moments:
            return True
        first = self._good_moments[0]
        last = self._good_moments[-1]
        years = max(_MARGIN_YEARS_OF_ONE_DATE / len(self._good_moments), _MIN_MARGIN_YEARS)
        return max(first - moment, moment - last) <= last - first + timedelta(days=365 * years)

    @cached_property
    def _all_at_midnight(self) -> bool:
        """Tell whether the times are only what an export writes after a date."""
        readings = (reading for value in self._all_values for reading in date_readings(value).values())
        return all(reading.moment.time() == time() for reading in readings if reading.pattern)

    @cached_property
    def _producer_never_pads(self) -> bool:
        """Tell whether some date has two lone digits, as `2026-3-5` has. One alone may be a slip."""
        return any(len(re.findall(r"(?<![\d:])\d(?!\d)", value)) > 1 and date_formats(value) for value in self.values)

    def _may_lack_a_digit(self, before: str, after: str) -> bool:
        """Tell whether a digit may be lost: `2026-03-5` may be the 15th, unless the producer never pads."""
        longer = with_one_more_digit(before)
        return after in longer and not self._producer_never_pads and any(map(self._read_good, longer - {after}))


def with_one_more_digit(value: str) -> set[str]:
    return {value[:place] + digit + value[place:] for place in range(len(value) + 1) for digit in "0123456789"}
