"""The witness for a value in the wrong column: it is out of place where it stood, and in place where it goes."""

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
_CLOSE = 1.5  # two columns of numbers overlap easily, so a number must lie closer than usual to one's range
_MAX_SHARE_AT_HOME = 0.2  # if more of a value's rows have a sound destination cell, it belongs in the source


class Resemblance(IntEnum):
    """How much a value resembles the good values of a column."""

    NONE = 0
    SAME_KIND = 1
    SAME_LAYOUT = 2  # or a number that lies among them
    KNOWN = 3


def likeness(value: str, good: GoodValues) -> Resemblance:
    if value in good.counts:
        return Resemblance.KNOWN
    if (number := as_number(value)) is not None and 2 * len(good.numbers) > len(good.counts):  # mostly numbers
        return Resemblance.SAME_LAYOUT if is_inside(number, good.bounds(_CLOSE)) else Resemblance.SAME_KIND
    if exact_shape(value) in good.exact_shapes:
        return Resemblance.SAME_LAYOUT
    return Resemblance.SAME_KIND if shape(value) in good.shapes else Resemblance.NONE


def _belongs(value: str, there: GoodValues, here: GoodValues) -> bool:
    """Tell whether the value is more like the values `there` than those `here`. A closed column must have it."""
    return likeness(value, there) > likeness(value, here) and (value in there.counts or not there.is_closed)


class Shift:
    """Judges a move or a swap. `here` are the good values of the source, and `there` those of the destination."""

    def __init__(self, sample: Sample, source: str, destination: str) -> None:
        self.sample = sample
        self.source = source
        self.destination = destination
        self.here = sample.good_values(source)
        self.there = sample.good_values(destination)
        self._stays_in_other_rows = cache(self._check_stays_in_other_rows)

    def verdict(self, before: TextRow, after: TextRow) -> Verdict:
        value = before.get(self.source) or ""
        displaced = (before.get(self.destination) or "").strip()
        left = after.get(self.source) or ""  # what the source holds afterwards
        moved = after.get(self.destination) or ""
        if sorted(re.sub(r"[\s,;|]", "", value + displaced)) != sorted(re.sub(r"[\s,;|]", "", left + moved)):
            return Verdict(evidence.MovesTooMuch())  # the two cells must keep all characters but separators
        is_at_home = folded(value) in self._values_at_home or self._stays_in_other_rows(value)
        if is_at_home or not _belongs(moved, self.there, self.here):
            return Verdict(evidence.MayBelongWhereItIs(column=self.source))
        if displaced and not (_belongs(left, self.here, self.there) and left.strip() == displaced):  # a swap
            return Verdict(evidence.MayBelongWhereItIs(column=self.destination))
        if not displaced and not self._may_fill_empty_cell(moved, left):
            return Verdict(evidence.MayBelongWhereItIs(column=self.source))
        is_told_by_shape = (  # then unsampled values of this form may move too
            as_number(moved) is None
            and not likeness(moved, self.here)
            and not (likeness(left, self.there) if displaced else left and moved.isalpha())
        )
        reason = evidence.OutOfPlace(source=self.source, destination=self.destination)
        return Verdict.measured(reason, self.trials, general=is_told_by_shape)

    def _may_fill_empty_cell(self, moved: str, left: str) -> bool:
        is_known = moved in self.there.counts or moved in self.sample.allowed(self.destination)
        if likeness(moved, self.there) < Resemblance.SAME_LAYOUT and not re.search(r"[^\w\s]", moved):
            return False  # any word or number has this shape
        if left:  # a word may be a part of the value, as in `Henry II`
            return bool(likeness(left, self.here)) and (is_known or not moved.isalpha())
        if as_number(moved) is not None and self.here.numbers:
            return False  # it may belong here, and only be wrong
        return is_known or shape(moved) not in self.here.shapes

    def _check_stays_in_other_rows(self, value: str) -> bool:
        """Tell whether many rows have this value in the source while nothing is wrong with their destination."""
        rows = self.sample.waiting_with(self.source, value)
        with_good_destination = sum(self.destination not in self.sample.flagged(row.violations) for row in rows)
        return with_good_destination > _MAX_SHARE_AT_HOME * len(rows)

    @cached_property
    def _values_at_home(self) -> set[str]:
        """Return the good values that are at least as common in the source as in the destination."""
        return {value.casefold() for value, rows in self.here.counts.items() if rows >= self.there.counts[value]}

    @cached_property
    def trials(self) -> Trials:
        """Test `likeness` by cross-validation: it should send the destination's good values there, and no others."""
        theirs = self.there.spread(_FOLDS * MAX_TRIALS)
        ours = self.here.spread(_FOLDS * MAX_TRIALS)
        right = wrong = 0
        for fold in range(_FOLDS):
            there = GoodValues(Counter(theirs) - Counter(theirs[fold::_FOLDS]))
            here = GoodValues(Counter(ours) - Counter(ours[fold::_FOLDS]))
            right += sum(likeness(value, there) > likeness(value, here) for value in theirs[fold::_FOLDS])
            wrong += sum(likeness(value, there) > likeness(value, here) for value in ours[fold::_FOLDS])
        return Trials(right, right + wrong)
