"""Suggests moving a value, or its first or last word, to another flagged column of its row."""

import re
from collections import Counter
from collections.abc import Iterator

from dqx_heal.judgement.sample import GoodValues, Sample
from dqx_heal.judgement.witnesses.shifts import resemblance
from dqx_heal.model.steps import Move, Swap, is_empty

_MAX_MOVES = 3
_LAST_WORD = r"[\s,;|]+[^\s,;|]+$"
_FIRST_WORD = r"^[^\s,;|]+[\s,;|]+"


def moves_for(sample: Sample, signature: str, column: str) -> list[Move | Swap]:
    """Return the few moves and swaps that suit the most waiting rows. A value must resemble its destination's."""
    row_counts: Counter[Move | Swap] = Counter()
    for row in sample.waiting:
        if signature in row.open and (value := row.cells.get(column)):
            for other in sorted(sample.flagged(row.violations) - sample.protected - {column}):
                row_counts.update(_moves(value, other, row.cells.get(other), sample.good_values(other)))
    return [step for step, _ in row_counts.most_common(_MAX_MOVES)]


def _moves(value: str, destination: str, displaced: str | None, good: GoodValues) -> Iterator[Move | Swap]:
    if resemblance(value, good):
        yield Move(to=destination) if is_empty(displaced) else Swap(to=destination)
    elif is_empty(displaced):
        for pattern in (_LAST_WORD, _FIRST_WORD):
            if (word := re.search(pattern, value)) and resemblance(word[0].strip(" ,;|"), good):
                yield Move(to=destination, pattern=pattern)
