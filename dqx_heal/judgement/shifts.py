"""Values in the wrong column. The witness is that each is out of place where it stood, and in place where it goes."""

import re
from collections import Counter
from collections.abc import Iterator

from dqx_heal.judgement.rehearsal import Rehearsal
from dqx_heal.judgement.sample import GoodValues, Sample
from dqx_heal.judgement.verdict import Verdict
from dqx_heal.model.base import Text
from dqx_heal.model.shapes import exact_shape, shape
from dqx_heal.model.steps import Move, Swap, is_empty

MAX_SHIFTS = 3
_PARTS = (r"[\s,;|]+[^\s,;|]+$", r"^[^\s,;|]+[\s,;|]+")  # the last word, and the first


def _likeness(value: str, good: GoodValues) -> int:
    return 2 if value in good.counts else int(exact_shape(value) in good.exact_shapes)


def _belongs(value: str, there: GoodValues, here: GoodValues) -> bool:
    """A shape that both columns have says nothing, unless the value itself is known in only one of them."""
    return _likeness(value, there) > _likeness(value, here)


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
        self.columns = source, destination
        self.here, self.there = map(sample.good_values, self.columns)
        # A good value of the destination, put in the source, must be recognised as out of place.
        counts = self.there.counts
        right = sum(
            n for value, n in counts.items() if not _likeness(value, self.here) or value not in self.here.counts
        )
        self.rehearsal = Rehearsal(right, counts.total())

    def verdict(self, before: Text, after: Text) -> Verdict:
        (own, theirs), (left, moved) = ([row.get(name) or "" for name in self.columns] for row in (before, after))
        if sorted(re.sub(r"[\s,;|]", "", own + theirs)) != sorted(re.sub(r"[\s,;|]", "", left + moved)):
            return Verdict("it does more than move values between the two columns")
        if not _belongs(moved, self.there, self.here) or own in self.here.counts:
            return Verdict(f"nothing shows that the value is out of place in {self.columns[0]}")
        if theirs.strip() and not (_belongs(left, self.here, self.there) and left == theirs):
            return Verdict(f"nothing shows that the other value is out of place in {self.columns[1]}")
        if left and not theirs.strip() and shape(left) not in self.here.shapes and left not in self.here.counts:
            return Verdict(f"what would be left does not look like a good value of {self.columns[0]}")
        by_shape = not _likeness(moved, self.here) and not (theirs.strip() and _likeness(left, self.there))
        words = f"the value is out of place in {self.columns[0]}, and like the good values of {self.columns[1]}"
        return Verdict.witnessed(words, self.rehearsal, general=by_shape)
