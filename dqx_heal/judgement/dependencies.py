"""Which columns of the trusted rows go together, and how well a vote among peers does on those rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dqx_heal.judgement.rehearsal import Rehearsal
from dqx_heal.model.base import Text

Codes = NDArray[np.int64]
EMPTY, UNSEEN = -1, -2
CHANCE = 0.01  # a tie that chance would give more often than this is none
MAX_VOTERS = 5  # in one trial
TRIALS_PER_GROUP = 4  # more rows of one group only repeat its verdict


@dataclass(frozen=True)
class Tie:
    """`strength` is 1 where rows that share one column always share the other, and 0 where no more than any rows."""

    strength: float = 0.0
    agreement: float = 0.0


def _combined(columns: Sequence[Codes]) -> Codes:
    """One code for each combination, and EMPTY where a part is."""
    result = columns[0]
    for codes in columns[1:]:
        pairs = np.unique(result * (codes.max() + 2) + codes, return_inverse=True)[1]
        result = np.where((result < 0) | (codes < 0), EMPTY, pairs)
    return result


class Dependencies:
    """The trusted rows, with each column's values as numbers."""

    def __init__(self, rows: Sequence[Text]) -> None:
        self.rows = rows
        self._values: dict[str, dict[str, int]] = {}
        self._codes: dict[str, Codes] = {}
        self._ties: dict[tuple[str, str], Tie] = {}
        self._rehearsals: dict[tuple[object, ...], Rehearsal] = {}

    @cached_property
    def _shuffled(self) -> Codes:
        return np.random.default_rng(0).permutation(len(self.rows))

    def codes(self, column: str) -> Codes:
        if column not in self._codes:
            seen = self._values[column] = {}
            found = (seen.setdefault(value, len(seen)) if (value := row.get(column)) else EMPTY for row in self.rows)
            self._codes[column] = np.fromiter(found, np.int64, len(self.rows))
        return self._codes[column]

    def code(self, column: str, value: str | None) -> int:
        self.codes(column)
        return self._values[column].get(value, UNSEEN) if value else EMPTY

    def tie(self, determinant: str, column: str) -> Tie:
        if (determinant, column) not in self._ties:
            self._ties[determinant, column] = self._measure(self.codes(determinant), self.codes(column))
        return self._ties[determinant, column]

    def _measure(self, determinant: Codes, values: Codes) -> Tie:
        """Each row is compared with one other row of its group, so that a large group does not outweigh the rest."""
        order = self._grouped(determinant, values)
        group, value = determinant[order], values[order]
        pairs = group[1:] == group[:-1]
        agreeing = (value[1:] == value[:-1]) & pairs
        if len(np.unique(value[1:][agreeing])) < 2:
            return Tie()
        counts = np.bincount(value)
        chance, agreement = (
            float((counts * (counts - 1)).sum() / (len(value) * (len(value) - 1))),
            float(agreeing.sum() / pairs.sum()),
        )
        surprise = agreement * math.log(agreement / chance)
        surprise += (1 - agreement) * math.log((1 - agreement) / (1 - chance)) if agreement < 1 else 0
        real = agreement > chance and pairs.sum() * surprise > -math.log(CHANCE)
        return Tie((agreement - chance) / (1 - chance), agreement) if real else Tie()

    def _grouped(self, groups: Codes, values: Codes) -> Codes:
        """The rows that have both, group by group, in a random order within each."""
        order = self._shuffled[(groups[self._shuffled] >= 0) & (values[self._shuffled] >= 0)]
        return order[np.argsort(groups[order], kind="stable")]

    def rehearse(self, column: str, shared: Sequence[str], voters: int, unseen: str | None) -> Rehearsal:
        """Hide each trusted row's cell, and let that many rows that share these columns with it name it.

        For a row whose value in the column `unseen` is new, the voters must differ from the hidden row in it too.
        """
        key = column, tuple(shared), min(voters, MAX_VOTERS), unseen
        if key not in self._rehearsals:
            self._rehearsals[key] = self._rehearse(*key)
        return self._rehearsals[key]

    def _rehearse(self, column: str, shared: Sequence[str], voters: int, unseen: str | None) -> Rehearsal:
        groups, values = _combined([self.codes(name) for name in shared]), self.codes(column)
        order = self._grouped(groups, values)
        if unseen:
            entities = _combined([groups, self.codes(unseen)])[order]
            order = order[np.sort(np.unique(entities, return_index=True)[1])]
        group, value = groups[order], values[order]
        _, first, which, sizes = np.unique(group, return_index=True, return_inverse=True, return_counts=True)
        start, size = first[which], sizes[which]
        place = np.arange(len(group)) - start
        votes = [value[start + (place + 1 + turn % np.maximum(size - 1, 1)) % size] for turn in range(voters)]
        voted = (size > 1) & np.all([vote == votes[0] for vote in votes], axis=0)
        independent = int(np.minimum(np.bincount(which[voted]), TRIALS_PER_GROUP).sum())
        return Rehearsal(int((voted & (votes[0] == value)).sum()), int(voted.sum()), independent)
