"""Finds functional dependencies between columns, such as product -> category, and counts the votes of peers.

The *determinant* is the left side of a dependency. Rows with the same cells in it form a *group*, and are each other's
peers. Values and groups are held as integer codes in NumPy arrays: a column `tea, coffee, tea` is `0, 1, 0`.
To count votes, a row's group and value are *packed* into one integer: `group * len(rows) + value`. In 100 rows, 307 is
group 3 with value 7. So sorting puts a group's values side by side.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.thresholds import SIGNIFICANCE_LEVEL
from dqx_heal.model.base import TextRow

Codes = NDArray[np.int64]  # a number for each row's value
Determinant = tuple[str, ...]  # the columns that peers share
EMPTY = -1  # the code of an empty cell
MAX_VOTERS = 5  # in one trial
TRIALS_PER_GROUP = 4  # more rows of one group only repeat its outcome
MAX_MEASURED = 20_000  # rows behind one measurement
MIN_MEASURED_PER_GROUP = 30


@dataclass(frozen=True)
class Association:
    """How well a determinant predicts a column."""

    strength: float = 0.0  # 1 if rows that share it always share a value, and 0 if no more often than any two rows
    agreement: float = 0.0  # how often two rows that share it share a value


@dataclass(frozen=True)
class Ballot:
    """The values that one column has in the rows that share a determinant."""

    determinant: Determinant
    counts: dict[str, int]
    value: str  # the commonest
    size: int

    @property
    def support(self) -> int:
        return self.counts[self.value]

    def is_agreed(self, min_support: int, min_share: float) -> bool:
        """Tell whether enough rows have the commonest value. The playbook's `peer_fill` asks the same in Spark."""
        return self.support >= max(min_support, min_share * self.size)

    def share(self, value: str | None) -> float:
        return self.counts.get(value or "", 0) / self.size


class Dependencies:
    """An index over some rows, so that a question about one row costs the same in a table of any size."""

    def __init__(self, rows: Sequence[TextRow]) -> None:
        self.rows = rows
        self.shuffled = np.random.default_rng(0).permutation(len(rows))
        self.association = cache(self._measure_association)
        self.try_vote = cache(self._try_vote)
        self.values: Callable[[str], list[str]] = cache(self._list_values)
        self.codes: Callable[[Determinant], Codes] = cache(self._encode)
        self._group_codes = cache(self._index_groups)
        self._rows_by_group: Callable[[Determinant], Codes] = cache(self._order_by_group)
        self._tallies = cache(self._tally)
        self._ballots = cache(self._count_ballot)

    def ballot(self, determinant: Determinant, column: str, cells: TextRow) -> Ballot | None:
        """Return what the rows that share these cells have in the column, if any of them has a value there."""
        group = self.group_of(determinant, cells)
        return None if group == EMPTY else self._ballots(determinant, column, group)

    def votes_by_row(self, determinant: Determinant, column: str) -> tuple[Codes, Codes]:
        """Return, for each row, how many rows of its group have a value in the column, and how many have its own."""
        groups = self.codes(determinant)
        values = self.codes((column,))
        packed, counts = self._tallies(determinant, column)
        votes_by_group = np.bincount(packed // len(self.rows), weights=counts, minlength=len(self.rows)).astype(
            np.int64
        )
        own_index = packed.searchsorted(groups * len(self.rows) + values)
        padded_counts = np.append(counts, 0)  # a row with an empty cell is not in the tally, and may point past its end
        has_vote = (groups != EMPTY) & (values != EMPTY)  # any other row gets 0 for both
        return votes_by_group[groups] * has_vote, padded_counts[own_index] * has_vote

    def group_of(self, determinant: Determinant, cells: TextRow) -> int:
        """Return the code of the rows that share these cells, or EMPTY if there are none."""
        return self._group_codes(determinant).get(tuple(map(cells.get, determinant)), EMPTY)

    def _list_values(self, column: str) -> list[str]:
        """Return the column's distinct values. A value's index in the list is its code."""
        return list(dict.fromkeys(value for row in self.rows if (value := row.get(column))))

    def _encode(self, columns: Determinant) -> Codes:
        if len(columns) > 1:
            return _combine(self.codes(columns[:-1]), self.codes(columns[-1:]))
        codes: dict[str | None, int] = {value: code for code, value in enumerate(self.values(columns[0]))}
        return np.fromiter((codes.get(row.get(columns[0]), EMPTY) for row in self.rows), np.int64, len(self.rows))

    def _index_groups(self, determinant: Determinant) -> dict[tuple[str | None, ...], int]:
        codes, first_rows = np.unique(self.codes(determinant), return_index=True)
        pairs = zip(codes.tolist(), first_rows.tolist(), strict=True)
        return {tuple(map(self.rows[row].get, determinant)): code for code, row in pairs if code != EMPTY}

    def _tally(self, determinant: Determinant, column: str) -> tuple[Codes, Codes]:
        """Return each packed group and value that occurs, in order, and how many rows have it."""
        groups = self.codes(determinant)
        values = self.codes((column,))
        packed = groups * len(self.rows) + values
        return np.unique(packed[(groups != EMPTY) & (values != EMPTY)], return_counts=True)

    def _count_ballot(self, determinant: Determinant, column: str, group: int) -> Ballot | None:
        packed, sizes = self._tallies(determinant, column)
        lowest = group * len(self.rows)
        start, end = packed.searchsorted([lowest, lowest + len(self.rows)])
        values = [self.values(column)[each - lowest] for each in packed[start:end].tolist()]
        counts = dict(zip(values, sizes[start:end].tolist(), strict=True))
        if not counts:
            return None
        return Ballot(determinant, counts, max(counts, key=counts.__getitem__), sum(counts.values()))

    def _order_by_group(self, determinant: Determinant) -> Codes:
        """Return the indexes of the rows to measure on: group by group, and in a random order within each."""
        groups = self.codes(determinant)
        order: Codes = self.shuffled[groups[self.shuffled] != EMPTY]
        order = order[np.argsort(groups[order], kind="stable")]
        if len(order) <= MAX_MEASURED:
            return order
        group, position, size = _positions_in_groups(groups[order])
        group_count = group[-1] + 1
        per_group = max(MIN_MEASURED_PER_GROUP, MAX_MEASURED // group_count)
        order = order[(size > 1) & (position < per_group)]  # too many rows: drop lone ones, and trim large groups
        return order[:MAX_MEASURED]

    def _rows_with_value(self, determinant: Determinant, column: str) -> Codes:
        order = self._rows_by_group(determinant)
        with_value: Codes = order[self.codes((column,))[order] != EMPTY]
        return with_value

    def _measure_association(self, determinant: Determinant, column: str) -> Association:
        """Measure how well the determinant predicts the column.

        Each row is compared only with the next row of its group, so that a large group does not outweigh the rest.
        """
        order = self._rows_with_value(determinant, column)
        group = self.codes(determinant)[order]
        value = self.codes((column,))[order]
        is_pair = group[1:] == group[:-1]  # for each row but the first: whether the row before it is of its group
        pair_count = int(is_pair.sum())
        agreed_values = value[1:][(value[1:] == value[:-1]) & is_pair]
        agreement = len(agreed_values) / max(pair_count, 1)
        if not len(agreed_values) or agreed_values.min() == agreed_values.max():  # one shared value may be a default
            return Association(0.0, agreement)
        counts = np.bincount(value)
        by_chance = float((counts * (counts - 1)).sum() / (len(value) * (len(value) - 1)))  # that any two rows agree
        if not _is_significant(agreement, by_chance, pair_count):
            return Association(0.0, agreement)
        return Association((agreement - by_chance) / (1 - by_chance), agreement)

    def _try_vote(self, determinant: Determinant, column: str, voters: int, one_row_per: str | None = None) -> Trials:
        """Test the vote: hide each row's cell, and see whether `voters` unanimous rows of its group get it right.

        The voters are the next rows of the group, in a circle: in a group of A, B and C, those of B are C, A, C...
        The circle gives the last rows of a group voters too, so all rows are tested at once.
        With `one_row_per="sku"`, no voter has the hidden row's sku. That tests the vote for a sku that we never saw.

        Each local name is an array with an item for each row, except `rows_ahead` and `votes`, which list one such
        array for each voter, and the number `independent`. That counts at most TRIALS_PER_GROUP trials of a group, so
        that one large group cannot make the confidence high.
        """
        order = self._rows_with_value(determinant, column)
        if one_row_per:
            subgroups = _combine(self.codes(determinant)[order], self.codes((one_row_per,))[order])
            order = order[np.sort(np.unique(subgroups, return_index=True)[1])]  # the first row of each
        value = self.codes((column,))[order]
        group, position, size = _positions_in_groups(self.codes(determinant)[order])
        group_start = np.arange(len(order)) - position
        peers = np.maximum(size - 1, 1)  # at least 1, to divide by; a lone row's trial is dropped below
        rows_ahead = [1 + voter % peers for voter in range(voters)]  # from 1 to `peers`, so never the row itself
        votes = [value[group_start + (position + ahead) % size] for ahead in rows_ahead]
        is_unanimous = (size > 1) & np.all([vote == votes[0] for vote in votes], axis=0)
        independent = int(np.minimum(np.bincount(group[is_unanimous]), TRIALS_PER_GROUP).sum())
        is_right = is_unanimous & (votes[0] == value)
        return Trials(right=int(is_right.sum()), total=int(is_unanimous.sum()), independent=independent)


def _combine(first: Codes, second: Codes) -> Codes:
    """Return one code for each combination, and EMPTY where a part is empty."""
    codes_of_second = int(second.max(initial=0)) + 2  # with 0 and EMPTY; this multiplier keeps all combinations apart
    combined = np.unique(first * codes_of_second + second, return_inverse=True)[1]
    return np.where((first == EMPTY) | (second == EMPTY), EMPTY, combined)


def _positions_in_groups(sorted_groups: Codes) -> tuple[Codes, Codes, Codes]:
    """Return each row's group, its position in it, and its size. `5 5 8` gives `0 0 1`, `0 1 0` and `2 2 1`."""
    _, first, group, sizes = np.unique(sorted_groups, return_index=True, return_inverse=True, return_counts=True)
    return group, np.arange(len(sorted_groups)) - first[group], sizes[group]


def _is_significant(agreement: float, by_chance: float, pair_count: int) -> bool:
    """Tell whether more pairs agree than by luck. Chernoff bounds the p-value by exp(-pair_count * divergence)."""
    return agreement > by_chance and pair_count * _divergence(agreement, by_chance) > -math.log(SIGNIFICANCE_LEVEL)


def _divergence(seen: float, expected: float) -> float:
    """Return the Kullback-Leibler divergence of one rate from another: how surprising it is, per observation."""
    of_the_rest = (1 - seen) * math.log((1 - seen) / (1 - expected)) if seen < 1 else 0
    return seen * math.log(seen / expected) + of_the_rest
