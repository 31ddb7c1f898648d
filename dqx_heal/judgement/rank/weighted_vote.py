"""Estimates how likely each value is for a cell, given the rest of its row.

Every trusted row votes for its own value, with the weight exp(sum of the weights of the cells that it shares). A cell's
weight has a constant part, and a part that grows with the rarity of its value. Some weight is kept for "none of these".
All weights are fitted by hiding good cells and predicting them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dqx_heal.judgement.dependencies import EMPTY, Codes, Dependencies
from dqx_heal.model.base import TextRow

Floats = NDArray[np.float64]
_MAX_COLUMNS = 8
_VOTERS_PER_CELL = 20  # of the rows that share a cell, so many stand for all
_HIDDEN_CELLS = 400
_MAX_WEIGHT = 12.0
_PULL_TO_ZERO = 0.02  # keeps the weights finite where a column never errs
_ROWS_PER_BATCH = 1000


@dataclass(frozen=True)
class Shares:
    """The outcome of the vote for one row: each value's share of the total weight."""

    vote: "WeightedVote"
    extra_weights: dict[str, float]  # beyond the weight of 1 that every row has
    total: float

    def of(self, value: str) -> float:
        return (self.vote.counts.get(value, 0) + self.extra_weights.get(value, 0)) / self.total

    @property
    def of_none(self) -> float:
        """Return the chance that the right value is one that no trusted row has."""
        return self.vote.weight_of_none / self.total

    @property
    def left_open(self) -> float:
        """Return 1 if the row's other cells say nothing, and less the more they say."""
        return 1 - sum(self.extra_weights.values()) / self.total

    def leaders(self, count: int) -> list[str]:
        return sorted({*self.extra_weights, *self.vote.commonest}, key=lambda value: (-self.of(value), value))[:count]


@dataclass(frozen=True)
class _Voters:
    """For each of some rows, a few of the trusted rows that share a cell with it."""

    rows: Codes  # [row, voter]: the voter's index among the rows that have a value
    shares_cell: NDArray[np.bool_]  # [row, voter, column]
    stands_for: Floats  # [row, voter]: how many such rows it stands for, or 0 for padding
    rarity: Floats  # [row, column]: from 0 for a value that all rows have, to 1

    def extra_weights(self, constant: Floats, by_rarity: Floats) -> Floats:
        exponents = np.einsum("rvc,rc->rv", self.shares_cell, constant + by_rarity * self.rarity)
        weights: Floats = self.stands_for * np.expm1(exponents)
        return weights


class WeightedVote:
    def __init__(self, table: Dependencies, column: str, related: Sequence[str]) -> None:
        self._table = table
        self._related = related[:_MAX_COLUMNS]
        self._values = table.values(column)
        voting = table.shuffled[table.codes((column,))[table.shuffled] != EMPTY]
        self._votes = table.codes((column,))[voting]
        self._cells = np.zeros((len(voting), len(self._related)), np.int64)
        for position, name in enumerate(self._related):
            self._cells[:, position] = table.codes((name,))[voting]
        self._order = np.argsort(self._cells, axis=0, kind="stable")
        self._sorted_cells = np.take_along_axis(self._cells, self._order, axis=0)

        self._counts = np.bincount(self._votes, minlength=len(self._values))
        self.counts: dict[str, int] = dict(zip(self._values, self._counts.tolist(), strict=True))
        recurring = [value for value, count in self.counts.items() if count > 1]
        self.commonest = sorted(recurring, key=self.counts.__getitem__, reverse=True)[:3]
        self.weight_of_none = 1.0 + float((self._counts == 1).sum())
        self._constant = self._by_rarity = np.zeros(len(self._related))
        if self._related and len(voting) > 1:
            self._fit()

    def shares(self, rows: Sequence[TextRow]) -> Iterator[Shares]:
        """Yield the outcome of the vote for each of these rows."""
        without_peers = len(self._votes) + self.weight_of_none
        if not self._constant.any() and not self._by_rarity.any():
            yield from [Shares(self, {}, without_peers)] * len(rows)
            return
        for start in range(0, len(rows), _ROWS_PER_BATCH):
            batch = rows[start : start + _ROWS_PER_BATCH]
            voters = self._voters(np.array([[self._table.group_of((c,), row) for c in self._related] for row in batch]))
            weights = voters.extra_weights(self._constant, self._by_rarity)
            for votes, row_weights in zip(self._votes[voters.rows], weights, strict=True):
                codes, code_of_voter = np.unique(votes[row_weights > 0], return_inverse=True)
                sums = np.bincount(code_of_voter, row_weights[row_weights > 0]).tolist()
                extra = {self._values[code]: weight for code, weight in zip(codes.tolist(), sums, strict=True)}
                yield Shares(self, extra, without_peers + sum(sums))

    def _voters(self, cells: Codes) -> _Voters:
        """Draw a few rows that share each of `cells` ([row, column]). If 20 of 100 are drawn, each stands for 5."""
        sizes = np.zeros(cells.shape, np.int64)
        rows = np.zeros((*cells.shape, _VOTERS_PER_CELL), np.int64)
        draws = np.arange(_VOTERS_PER_CELL)
        for column in range(cells.shape[1]):
            first = self._sorted_cells[:, column].searchsorted(cells[:, column], "left")
            last = self._sorted_cells[:, column].searchsorted(cells[:, column], "right")
            sizes[:, column] = np.where(cells[:, column] == EMPTY, 0, last - first)
            rows[:, column] = self._order[np.minimum(first[:, None] + draws, len(self._votes) - 1), column]
        is_voter = (draws < sizes[:, :, None]).reshape(len(cells), -1)
        rows = rows.reshape(len(cells), -1)
        shares_cell = (self._cells[rows] == cells[:, None, :]) & (cells != EMPTY)[:, None, :]
        sizes = np.maximum(sizes, 1)
        times_drawn = np.einsum("rvc,rc->rv", shares_cell, np.minimum(_VOTERS_PER_CELL / sizes, 1))
        stands_for = np.divide(1, times_drawn, out=np.zeros(rows.shape), where=is_voter)
        return _Voters(rows, shares_cell, stands_for, 1 - np.log(sizes) / math.log(len(self._votes)))

    def _fit(self) -> None:
        """Choose the weights under which the other rows best predict hidden cells."""
        from scipy.optimize import minimize  # slow to import

        hidden = np.arange(len(self._votes))[-_HIDDEN_CELLS:]
        voters = self._voters(self._cells[hidden])
        voters.stands_for[voters.rows == hidden[:, None]] = 0
        is_right = self._votes[voters.rows] == self._votes[hidden][:, None]
        others_with_value = self._counts[self._votes[hidden]] - 1

        def loss_and_slope(parameters: Floats) -> tuple[float, Floats]:
            """The loss is -log(the right value's share). Parameters: constants, rarity weights, log(weight of none)."""
            constant, by_rarity = np.split(parameters[:-1], 2)
            none = math.exp(parameters[-1])
            weights = voters.extra_weights(constant, by_rarity)
            total = len(self._votes) - 1 + none + weights.sum(axis=1)
            right = np.where(others_with_value > 0, others_with_value + (weights * is_right).sum(axis=1), none)
            by_voter = (weights + voters.stands_for) * (1 / total[:, None] - is_right / right[:, None])
            by_cell = np.einsum("rv,rvc->rc", by_voter, voters.shares_cell)
            by_none = (none / total).sum() - (others_with_value == 0).sum()
            slope = np.concatenate([by_cell.sum(axis=0), (by_cell * voters.rarity).sum(axis=0), [by_none]])
            pulled = np.append(parameters[:-1], 0)
            return np.log(total / right).sum() + _PULL_TO_ZERO * pulled @ pulled, slope + 2 * _PULL_TO_ZERO * pulled

        count = 2 * len(self._related)
        start = np.append(np.ones(count), math.log(self.weight_of_none))
        bounds = [(0, _MAX_WEIGHT)] * count + [(0, 2 * _MAX_WEIGHT)]
        fitted = minimize(loss_and_slope, start, jac=True, bounds=bounds, method="TNC", options={"maxfun": 60}).x
        self._constant, self._by_rarity = np.split(fitted[:-1], 2)
        self.weight_of_none = math.exp(fitted[-1])
