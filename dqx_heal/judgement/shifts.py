"""Values in the wrong column. The witness is that each is out of place where it stood, and in place where it goes."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property

from dqx_heal.judgement.lossless import tidy
from dqx_heal.judgement.numbers import bounds_of, inside
from dqx_heal.judgement.rehearsal import MAX_TRIALS, Rehearsal
from dqx_heal.judgement.sample import GoodValues, Sample
from dqx_heal.judgement.verdict import Verdict
from dqx_heal.model.base import Text
from dqx_heal.model.shapes import as_number, exact_shape, shape
from dqx_heal.model.steps import Move, Swap, is_empty

MAX_SHIFTS, FOLDS = 3, 5
_PARTS = (r"[\s,;|]+[^\s,;|]+$", r"^[^\s,;|]+[\s,;|]+")  # the last word, and the first


def _likeness(value: str, good: GoodValues) -> int:
    """3 for a good value, 2 for a number among them or text laid out like one, and 1 for one of their kind."""
    if value in good.counts:
        return 3
    if (number := as_number(value)) is not None and 2 * len(good.numbers) > len(good.counts):
        return 1 + _is_among(number, good)
    return 2 if exact_shape(value) in good.exact_shapes else int(shape(value) in good.shapes)


def _is_among(number: float, good: GoodValues) -> bool:
    return inside(number, bounds_of(good, factor=1.5))


def _belongs(value: str, there: GoodValues, here: GoodValues) -> bool:
    """A shape that both columns have says nothing, unless the value itself is known in only one of them."""
    return _likeness(value, there) > _likeness(value, here) and (value in there.counts or not there.is_closed)


def _rehearse(there: GoodValues, here: GoodValues) -> Rehearsal:
    """Each good value of the destination is put in the source and must be sent back, and the source's own must stay.

    The values are tried a fifth at a time, against the other four fifths.
    """
    theirs, ours = (
        list(good.counts.elements())[:: 1 + good.counts.total() // (FOLDS * MAX_TRIALS)] for good in (there, here)
    )
    right = wrong = 0
    for fold in range(FOLDS):
        there, here = (GoodValues(Counter(own) - Counter(own[fold::FOLDS])) for own in (theirs, ours))
        right += sum(_likeness(value, there) > _likeness(value, here) for value in theirs[fold::FOLDS])
        wrong += sum(_likeness(value, there) > _likeness(value, here) for value in ours[fold::FOLDS])
    return Rehearsal(right, right + wrong)


def shifts_for(sample: Sample, signature: str, column: str) -> list[Move | Swap]:
    votes: Counter[Move | Swap] = Counter()
    for row in sample.waiting:
        if signature in row.open and (value := row.cells.get(column)):
            for other in sorted(sample.flagged(row.violations) - sample.protected - {column}):
                votes.update(_shifts(value, row.cells.get(other), other, sample.good_values(other)))
    return [step for step, _ in votes.most_common(MAX_SHIFTS)]


def _shifts(value: str, theirs: str | None, other: str, there: GoodValues) -> Iterator[Move | Swap]:
    if _likeness(value, there):
        yield Move(to=other) if is_empty(theirs) else Swap(to=other)
    elif is_empty(theirs):
        found = ((pattern, re.search(pattern, value)) for pattern in _PARTS)
        yield from (Move(to=other, pattern=p) for p, part in found if part and _likeness(part[0].strip(" ,;|"), there))


class Shift:
    """Judges what a move or a swap does to two columns."""

    def __init__(self, sample: Sample, source: str, destination: str) -> None:
        self.sample, self.columns = sample, (source, destination)
        self._stays = cache(self._stays_elsewhere)
        self.here, self.there = map(sample.good_values, self.columns)
        self.rehearsal = _rehearse(self.there, self.here)

    def _stays_elsewhere(self, value: str) -> bool:
        """Whether over a fifth of the rows with this value in the source have nothing wrong with the destination."""
        rows = self.sample.waiting_with(self.columns[0], value)
        return 5 * sum(self.columns[1] not in self.sample.flagged(row.violations) for row in rows) > len(rows)

    @cached_property
    def _at_home(self) -> set[str]:
        return {value.casefold() for value, rows in self.here.counts.items() if rows >= self.there.counts[value]}

    def verdict(self, before: Text, after: Text) -> Verdict:
        (own, theirs), (left, moved) = ([row.get(name) or "" for name in self.columns] for row in (before, after))
        if sorted(re.sub(r"[\s,;|]", "", own + theirs)) != sorted(re.sub(r"[\s,;|]", "", left + moved)):
            return Verdict("it does more than move values between the two columns")
        if not _belongs(moved, self.there, self.here) or tidy(own).casefold() in self._at_home or self._stays(own):
            return Verdict(f"nothing shows that the value is out of place in {self.columns[0]}")
        if theirs.strip() and not (_belongs(left, self.here, self.there) and left == theirs):
            return Verdict(f"nothing shows that the other value is out of place in {self.columns[1]}")
        if left and not theirs.strip() and shape(left) not in self.here.shapes and left not in self.here.counts:
            return Verdict(f"what would be left does not look like a good value of {self.columns[0]}")
        if not left and as_number(moved) is not None and self.here.numbers:
            return Verdict(f"the number may belong in {self.columns[0]}, and only be wrong")
        any_word = _likeness(moved, self.there) < 2 and not re.search(r"[^\w\s]", moved)
        at_home = not left and shape(moved) in self.here.shapes and moved not in self.there.counts
        if not theirs.strip() and (any_word or at_home):
            return Verdict(f"nothing shows that the value is out of place in {self.columns[0]}")
        by_shape = (
            as_number(moved) is None
            and not _likeness(moved, self.here)
            and not (theirs.strip() and _likeness(left, self.there))
        )
        words = f"the value is out of place in {self.columns[0]}, and like the good values of {self.columns[1]}"
        return Verdict.witnessed(words, self.rehearsal, general=by_shape)
