"""Finds where a column's own values speak against the way in which a lesson reads `04/01/2026` or `1,250`."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property

from dqx_heal.judgement.by_example.programs import Steps
from dqx_heal.judgement.sample import Sample
from dqx_heal.judgement.texts import apply_to_value, tidy
from dqx_heal.model.date_patterns import parse_date
from dqx_heal.model.reasons.format_evidence import DateOrderUnknown, DecimalMarkUnknown
from dqx_heal.model.reasons.reason import Reason
from dqx_heal.model.steps import ReformatDate
from dqx_heal.values.dates import OTHER_ORDER, date_readings
from dqx_heal.values.evidence import MIN_WITNESSES, STRAY_RATIO
from dqx_heal.values.numbers import OTHER_MARK, numbers_by_mark

_NUMBER = re.compile(r"\d(?:[\d.,' ]*\d)?")
_Way = tuple[str, str]  # a date order with its separator, or a decimal mark with ""


class RivalReadings:
    """Counts the column's witnesses: values with only one reading, such as `25/01/2026`.

    Values that were healed earlier may count against a lesson, but never for it.
    """

    def __init__(self, sample: Sample, column: str) -> None:
        self.sample = sample
        self.column = column

    def doubt(self, value: str, steps: Steps) -> Reason | None:
        """Return a doubt if the value has two readings, and enough witnesses need the one that the steps do not take.

        A lone number such as `1,25` may have lost a digit, so one is never enough.
        """
        result = apply_to_value(steps, value) or ""
        if order := _order_taken(value, result, steps):
            return DateOrderUnknown() if self._is_contested(order, (OTHER_ORDER[order[0]], order[1]), 1) else None
        if mark := _mark_taken(value, result):
            is_contested = self._is_contested((mark, ""), (OTHER_MARK[mark], ""), MIN_WITNESSES)
            return DecimalMarkUnknown() if is_contested else None
        return None

    def _is_contested(self, taken: _Way, rival: _Way, fewest: int) -> bool:
        in_favour = self._flagged_witnesses[taken]
        against = self._all_witnesses[rival]
        return against >= (max(MIN_WITNESSES, in_favour / STRAY_RATIO) if in_favour > 1 else fewest)

    @cached_property
    def _flagged_witnesses(self) -> Counter[_Way]:
        return _count_witnesses(self.sample.flagged_counts(self.column))

    @cached_property
    def _all_witnesses(self) -> Counter[_Way]:
        earlier = {*self.sample.healed_before.get(self.column, ()), *self.sample.only_against.get(self.column, ())}
        return self._flagged_witnesses + _count_witnesses(earlier - set(self.sample.flagged_counts(self.column)))


def _count_witnesses(values: Collection[str]) -> Counter[_Way]:
    witnesses = Counter[_Way]()
    for value in values:
        dates = [(order, reading.separator) for order, reading in date_readings(tidy(value)).items()]
        ways = dates or [(mark, "") for mark in _numbers_in(value)]
        witnesses.update(ways if len(ways) == 1 else ())
    return witnesses


def _order_taken(value: str, result: str, steps: Steps) -> _Way | None:
    """Return the order in which the result reads the value, if the other order gives another day."""
    readings = date_readings(tidy(value))
    written = [parse_date(result, step.to_format) for step in steps if isinstance(step, ReformatDate)]
    moments = list(filter(None, written)) or [reading.moment for reading in date_readings(result).values()]
    days = {(moment.month, moment.day) for moment in moments}
    taken = [
        (order, each.separator) for order, each in readings.items() if (each.moment.month, each.moment.day) in days
    ]
    return taken[0] if set(readings) == set(OTHER_ORDER) and len(taken) == 1 else None


def _mark_taken(value: str, result: str) -> str | None:
    """Return the decimal mark with which the result reads the value, if the other mark gives another number."""
    readings = _numbers_in(value)
    written = list(_numbers_in(result).values())[:1]  # a point goes first
    taken = [mark for mark, number in readings.items() if number in written]
    return taken[0] if len(readings) == len(OTHER_MARK) and len(taken) == 1 else None


def _numbers_in(value: str) -> dict[str, float]:
    """Return the readings of the value's only number, without its sign or unit."""
    numbers = _NUMBER.findall(tidy(value))
    return numbers_by_mark(numbers[0]) if len(numbers) == 1 else {}
