"""The witness for a value in the wrong column: it is out of place where it stood, and in place where it goes.

With `city` as the source column and `state` as the destination:

               Before              After
               city        state   city     state
    A move     TX          -       -        TX
    A split    Austin TX   -       Austin   TX
    A swap     TX          Austin  Austin   TX

In all three, `TX` is *moved*. `Austin` *remains* in the source afterwards, and in the swap it is also *displaced*.
"""

import re
from collections import Counter
from enum import IntEnum
from functools import cache, cached_property

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.sample import GoodValues, Sample, is_inside
from dqx_heal.judgement.texts import folded
from dqx_heal.judgement.thresholds import MAX_TRIALS
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model.base import TextRow
from dqx_heal.model.reasons import value_evidence as evidence
from dqx_heal.model.shapes import exact_shape, shape
from dqx_heal.values.numbers import as_number

_FOLDS = 5
_RANGE_FACTOR = 1.5  # widens good numbers of 30 to 60 into 20 to 90. It is small, since two columns overlap easily
_MAX_SHARE_WITH_GOOD_DESTINATION = 0.2  # of the waiting rows that have a value; with more, it belongs in the source


class Resemblance(IntEnum):
    """How much a value resembles the good values of a column. The examples are for a column of `TX` and `CA`."""

    NONE = 0  # `Austin`
    SAME_KIND = 1  # `TEX` (the same `shape`), or a number outside the range of a column of numbers
    SAME_LAYOUT = 2  # `NY` (the same `exact_shape`), or a number inside that range
    KNOWN = 3  # `TX`


def resemblance(value: str, good: GoodValues) -> Resemblance:
    if value in good.counts:
        return Resemblance.KNOWN
    if (number := as_number(value)) is not None and 2 * len(good.numbers) > len(good.counts):  # mostly numbers
        return Resemblance.SAME_LAYOUT if is_inside(number, good.bounds(_RANGE_FACTOR)) else Resemblance.SAME_KIND
    if exact_shape(value) in good.exact_shapes:
        return Resemblance.SAME_LAYOUT
    return Resemblance.SAME_KIND if shape(value) in good.shapes else Resemblance.NONE


def _belongs(value: str, among: GoodValues, rather_than: GoodValues) -> bool:
    """Tell whether the value is more like the first column. If that has a fixed set of values, it must be one."""
    is_possible = value in among.counts or not among.has_fixed_set
    return is_possible and resemblance(value, among) > resemblance(value, rather_than)


def _resembles(value: str, good: GoodValues) -> bool:
    return resemblance(value, good) > Resemblance.NONE


def _sorted_characters(text: str) -> list[str]:
    """Return the characters other than separators, which a split may drop."""
    return sorted(re.sub(r"[\s,;|]", "", text))


class Shift:
    """Judges a move, a split or a swap between two columns, by the good values of each."""

    def __init__(self, sample: Sample, source: str, destination: str) -> None:
        self.sample = sample
        self.source = source
        self.destination = destination
        self.source_values = sample.good_values(source)
        self.destination_values = sample.good_values(destination)
        self._stays_in_other_rows = cache(self._check_stays_in_other_rows)

    def verdict(self, before: TextRow, after: TextRow) -> Verdict:
        value = before.get(self.source) or ""
        displaced = (before.get(self.destination) or "").strip()
        remains = after.get(self.source) or ""
        moved = after.get(self.destination) or ""
        if _sorted_characters(value + displaced) != _sorted_characters(remains + moved):
            return Verdict(evidence.MovesTooMuch())
        is_usual_in_source = folded(value) in self._usual_in_source or self._stays_in_other_rows(value)
        if is_usual_in_source or not _belongs(moved, self.destination_values, rather_than=self.source_values):
            return Verdict(evidence.MayBelongWhereItIs(column=self.source))
        if displaced and not self._is_sound_swap(displaced, remains):
            return Verdict(evidence.MayBelongWhereItIs(column=self.destination))
        if not displaced and not self._may_fill_empty_cell(moved, remains):
            return Verdict(evidence.MayBelongWhereItIs(column=self.source))
        reason = evidence.OutOfPlace(source=self.source, destination=self.destination)
        holds_for_unsampled_values = self._shape_alone_decides(moved, remains, is_swap=bool(displaced))
        return Verdict.measured(reason, self.trials, covers_unsampled=holds_for_unsampled_values)

    def _is_sound_swap(self, displaced: str, remains: str) -> bool:
        belongs_in_source = _belongs(remains, self.source_values, rather_than=self.destination_values)
        return belongs_in_source and remains.strip() == displaced

    def _shape_alone_decides(self, moved: str, remains: str, is_swap: bool) -> bool:
        """Tell whether the verdict would hold for any value that looks like this one.

        It would not if the values themselves decided: a number's size, or a shape that both columns have.
        """
        if as_number(moved) is not None or _resembles(moved, self.source_values):
            return False
        if is_swap:
            return not _resembles(remains, self.destination_values)
        splits_off_a_word = bool(remains) and moved.isalpha()  # which is safe only for a known word
        return not splits_off_a_word

    def _may_fill_empty_cell(self, moved: str, remains: str) -> bool:
        """Judge a split (something `remains`) or a move, given that `moved` is more like the destination's values."""
        is_known = moved in self.destination_values.counts or moved in self.sample.allowed(self.destination)
        has_punctuation = bool(re.search(r"[^\w\s]", moved))
        if resemblance(moved, self.destination_values) < Resemblance.SAME_LAYOUT and not has_punctuation:
            return False  # without punctuation, any word or number has this shape
        if remains:
            is_unknown_word = moved.isalpha() and not is_known  # it may be a part of the value, as in `Henry II`
            return _resembles(remains, self.source_values) and not is_unknown_word
        if as_number(moved) is not None and self.source_values.numbers:
            return False  # it may be a wrong number in the right column
        return is_known or shape(moved) not in self.source_values.shapes

    def _check_stays_in_other_rows(self, value: str) -> bool:
        """Tell whether many rows have this value in the source while nothing is wrong with their destination."""
        rows = self.sample.waiting_with(self.source, value)
        with_good_destination = sum(self.destination not in self.sample.flagged(row.violations) for row in rows)
        return with_good_destination > _MAX_SHARE_WITH_GOOD_DESTINATION * len(rows)

    @cached_property
    def _usual_in_source(self) -> set[str]:
        """Return the good values that are at least as common in the source as in the destination."""
        in_destination = self.destination_values.counts
        return {value.casefold() for value, rows in self.source_values.counts.items() if rows >= in_destination[value]}

    @cached_property
    def trials(self) -> Trials:
        """Measure by cross-validation the precision of `resemblance`.

        A trial is a held-out good value that it would send to the destination. It is right if it came from there.
        """
        from_destination = self.destination_values.proportional_sample(_FOLDS * MAX_TRIALS)
        from_source = self.source_values.proportional_sample(_FOLDS * MAX_TRIALS)
        right = wrong = 0
        for fold in range(_FOLDS):
            should_move = from_destination[fold::_FOLDS]
            should_stay = from_source[fold::_FOLDS]
            destination = GoodValues(Counter(from_destination) - Counter(should_move))
            source = GoodValues(Counter(from_source) - Counter(should_stay))
            right += sum(resemblance(value, destination) > resemblance(value, source) for value in should_move)
            wrong += sum(resemblance(value, destination) > resemblance(value, source) for value in should_stay)
        return Trials(right, right + wrong)
