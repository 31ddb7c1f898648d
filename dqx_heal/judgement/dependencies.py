"""Which columns of the trusted rows go together, what a group of those rows says, and how well such a vote does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dqx_heal.judgement.rehearsal import Rehearsal
from dqx_heal.model.base import Text

Codes = NDArray[np.int64]
Determinant = tuple[str, ...]
EMPTY = -1
CHANCE = 0.01  # a tie that chance would give more often than this is none
MAX_VOTERS = 5  # in one trial
TRIALS_PER_GROUP = 4  # more rows of one group only repeat its verdict
MAX_MEASURED, MIN_GROUP = 20_000, 30  # rows behind one measurement, and of one group among them


@dataclass(frozen=True)
class Tie:
    """`strength` is 1 where rows that share a determinant always share a value, and 0 where no more than any rows."""

    strength: float = 0.0
    agreement: float = 0.0


@dataclass(frozen=True)
class Ballot:
    """The values that one column has in the trusted rows that share a determinant. `value` is the commonest."""

    determinant: Determinant
    counts: dict[str, int]
    value: str
    size: int

    @property
    def support(self) -> int:
        return self.counts[self.value]

    def share(self, value: str | None) -> float:
        return self.counts.get(value or "", 0) / self.size


def _combined(first: Codes, second: Codes) -> Codes:
    """One code for each combination, and EMPTY where a part is."""
    pairs = np.unique(first * (second.max(initial=0) + 2) + second, return_inverse=True)[1]
    return np.where((first < 0) | (second < 0), EMPTY, pairs)


def _places(groups: Codes) -> tuple[Codes, Codes, Codes]:
    """For sorted groups: each row's group, its place in the group, and the group's size."""
    _, first, which, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    return which, np.arange(len(groups)) - first[which], sizes[which]


class Dependencies:
    """The trusted rows, indexed once, so that a question about one row costs the same in a table of any size."""

    def __init__(self, rows: Sequence[Text]) -> None:
        self.rows = rows
        self._shuffled = np.random.default_rng(0).permutation(len(rows))
        self._ties, self.rehearse = cache(self._tie), cache(self._rehearse)
        self.values, self._codes, self._keys = cache(self._values), cache(self._encode), cache(self._index)
        self._measured, self._tallies, self._ballots = cache(self._measure), cache(self._tally), cache(self._ballot)

    def _values(self, column: str) -> list[str]:
        return list(dict.fromkeys(value for row in self.rows if (value := row.get(column))))

    def _encode(self, columns: Determinant) -> Codes:
        if len(columns) > 1:
            return _combined(self._codes(columns[:-1]), self._codes(columns[-1:]))
        codes: dict[str | None, int] = {value: code for code, value in enumerate(self.values(columns[0]))}
        return np.fromiter((codes.get(row.get(columns[0]), EMPTY) for row in self.rows), np.int64, len(self.rows))

    def _index(self, determinant: Determinant) -> dict[tuple[str | None, ...], int]:
        codes, first = (found.tolist() for found in np.unique(self._codes(determinant), return_index=True))
        pairs = zip(codes, first, strict=True)
        return {tuple(map(self.rows[at].get, determinant)): code for code, at in pairs if code != EMPTY}

    def _tally(self, determinant: Determinant, column: str) -> tuple[Codes, Codes]:
        groups, values = self._codes(determinant), self._codes((column,))
        return np.unique((groups * len(self.rows) + values)[(groups >= 0) & (values >= 0)], return_counts=True)

    def ballot(self, determinant: Determinant, column: str, cells: Text) -> Ballot | None:
        """What the trusted rows that share these cells have in the column, if any of them has a value there."""
        group = self._keys(determinant).get(tuple(map(cells.get, determinant)))
        return None if group is None else self._ballots(determinant, column, group)

    def _ballot(self, determinant: Determinant, column: str, group: int) -> Ballot | None:
        (pairs, sizes), values, base = self._tallies(determinant, column), self.values(column), group * len(self.rows)
        own = slice(pairs.searchsorted(base), pairs.searchsorted(base + len(self.rows)))
        counts = {values[pair - base]: n for pair, n in zip(pairs[own].tolist(), sizes[own].tolist(), strict=True)}
        return (
            Ballot(determinant, counts, max(counts, key=counts.__getitem__), sum(counts.values())) if counts else None
        )

    def _measure(self, determinant: Determinant) -> Codes:
        """The rows to measure on: group by group, in a random order within each."""
        groups = self._codes(determinant)
        order = self._shuffled[groups[self._shuffled] >= 0]
        order = order[np.argsort(groups[order], kind="stable")]
        if len(order) <= MAX_MEASURED:
            return order
        which, place, size = _places(groups[order])
        return order[(size > 1) & (place < max(MIN_GROUP, MAX_MEASURED // (which[-1] + 1)))][:MAX_MEASURED]

    def _grouped(self, determinant: Determinant, column: str) -> Codes:
        order = self._measured(determinant)
        return order[self._codes((column,))[order] >= 0]

    def tie(self, determinant: str | Determinant, column: str) -> Tie:
        return self._ties((determinant,) if isinstance(determinant, str) else determinant, column)

    def _tie(self, determinant: Determinant, column: str) -> Tie:
        """Each row is compared with one other row of its group, so that a large group does not outweigh the rest."""
        order = self._grouped(determinant, column)
        group, value = self._codes(determinant)[order], self._codes((column,))[order]
        pairs = group[1:] == group[:-1]
        agreed = value[1:][(value[1:] == value[:-1]) & pairs]
        agreement = len(agreed) / max(int(pairs.sum()), 1)
        if not len(agreed) or agreed.min() == agreed.max():
            return Tie(0.0, agreement)
        counts = np.bincount(value)
        chance = float((counts * (counts - 1)).sum() / (len(value) * (len(value) - 1)))
        surprise = agreement * math.log(agreement / chance)
        surprise += (1 - agreement) * math.log((1 - agreement) / (1 - chance)) if agreement < 1 else 0
        real = agreement > chance and pairs.sum() * surprise > -math.log(CHANCE)
        return Tie((agreement - chance) / (1 - chance) if real else 0.0, agreement)

    def _rehearse(self, determinant: Determinant, column: str, voters: int, unseen: str | None) -> Rehearsal:
        """Hide each trusted row's cell, and let that many rows of its group name it, if they are unanimous.

        For a row whose value in the column `unseen` is new, the voters must differ from the hidden row in it too.
        """
        order = self._grouped(determinant, column)
        if unseen:
            entities = _combined(self._codes(determinant)[order], self._codes((unseen,))[order])
            order = order[np.sort(np.unique(entities, return_index=True)[1])]
        value, (which, place, size) = self._codes((column,))[order], _places(self._codes(determinant)[order])
        start = np.arange(len(order)) - place
        votes = [value[start + (place + 1 + turn % np.maximum(size - 1, 1)) % size] for turn in range(voters)]
        voted = (size > 1) & np.all([vote == votes[0] for vote in votes], axis=0)
        independent = int(np.minimum(np.bincount(which[voted]), TRIALS_PER_GROUP).sum())
        return Rehearsal(int((voted & (votes[0] == value)).sum()), int(voted.sum()), independent)
