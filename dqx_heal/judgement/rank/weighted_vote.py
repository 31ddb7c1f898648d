"""Estimates how likely each value is for a cell, given the rest of its row.

Every trusted row votes for its own value. A vote weighs exp(the sum of a *bonus* for each cell that the voter has in
common with the row), so 1 if it has none. "None of these" gets a weight too. Say a row has the sku TEA-010 and no
category, and that sku's bonus is log(10):

    Voters                        Vote for   Weight       Share
    5 rows of TEA-010             tea        5 * 10 = 50  0.50
    49 rows of other skus         coffee     49 * 1 = 49  0.49
    None of these                            1            0.01

A bonus is `constant + by_rarity * rarity`, since a rare value in common may say more than a frequent one. Each column's
two coefficients, and the weight of none, are fitted by hiding good cells and predicting them.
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
_VOTERS_PER_CELL = 20  # the size of the sample from the rows that have one cell in common with the row
_HIDDEN_CELLS = 400
_MAX_COEFFICIENT = 12.0
_L2_PENALTY = 0.02  # keeps the coefficients finite where a column never errs
_ROWS_PER_BATCH = 1000


@dataclass(frozen=True)
class VoteResult:
    """The outcome of the vote for one row: each value's share of the total weight."""

    vote: "WeightedVote"
    extra_weights: dict[str, float]  # by value: what its voters weigh beyond 1 each, such as 45 for `tea` above
    total: float

    def share_of(self, value: str) -> float:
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
        return sorted({*self.extra_weights, *self.vote.commonest}, key=lambda value: (-self.share_of(value), value))[
            :count
        ]


@dataclass(frozen=True)
class _Voters:
    """For each of some rows, a sample of the trusted rows that have a cell in common with it."""

    rows: Codes  # [row, voter]: the voter's index among the rows that have a value
    in_common: NDArray[np.bool_]  # [row, voter, column]: whether the two have the same cell
    stands_for: Floats  # [row, voter]: how many such rows it stands for, or 0 for padding
    rarity: Floats  # [row, column]: from 0 for a value that all rows have, to 1

    def extra_weights(self, constant: Floats, by_rarity: Floats) -> Floats:
        exponents = np.einsum("rvc,rc->rv", self.in_common, constant + by_rarity * self.rarity)
        weights: Floats = self.stands_for * np.expm1(exponents)
        return weights


class WeightedVote:
    """The vote on `column`, by the cells in the `related` columns. Its arrays hold integer codes in place of texts."""

    def __init__(self, table: Dependencies, column: str, related: Sequence[str]) -> None:
        self._table = table
        self._related = related[:_MAX_COLUMNS]
        self._values = table.values(column)
        voting = table.shuffled[table.codes((column,))[table.shuffled] != EMPTY]  # in random order
        self._votes = table.codes((column,))[voting]  # [voter]: an index into `_values`
        self._related_cells = np.zeros((len(voting), len(self._related)), np.int64)  # [voter, column]
        for position, name in enumerate(self._related):
            self._related_cells[:, position] = table.codes((name,))[voting]
        # An index of each column, in which a binary search finds the voters that have a given cell.
        self._rows_by_cell = np.argsort(self._related_cells, axis=0, kind="stable")
        self._sorted_cells = np.take_along_axis(self._related_cells, self._rows_by_cell, axis=0)

        self._counts = np.bincount(self._votes, minlength=len(self._values))
        self.counts: dict[str, int] = dict(zip(self._values, self._counts.tolist(), strict=True))
        recurring = [value for value, count in self.counts.items() if count > 1]
        self.commonest = sorted(recurring, key=self.counts.__getitem__, reverse=True)[:3]
        # Until it is fitted, this is Good-Turing's estimate: new values are as likely as those that were seen once.
        self.weight_of_none = 1.0 + float((self._counts == 1).sum())
        self._constant = self._by_rarity = np.zeros(len(self._related))
        if self._related and len(voting) > 1:
            self._fit()

    def results(self, rows: Sequence[TextRow]) -> Iterator[VoteResult]:
        """Yield the outcome of the vote for each of these rows."""
        without_peers = len(self._votes) + self.weight_of_none
        if not self._constant.any() and not self._by_rarity.any():
            yield from [VoteResult(self, {}, without_peers)] * len(rows)
            return
        for start in range(0, len(rows), _ROWS_PER_BATCH):
            batch = rows[start : start + _ROWS_PER_BATCH]
            voters = self._voters(np.array([[self._table.group_of((c,), row) for c in self._related] for row in batch]))
            weights = voters.extra_weights(self._constant, self._by_rarity)
            for votes, row_weights in zip(self._votes[voters.rows], weights, strict=True):
                codes, code_of_voter = np.unique(votes[row_weights > 0], return_inverse=True)
                sums = np.bincount(code_of_voter, row_weights[row_weights > 0]).tolist()
                extra = {self._values[code]: weight for code, weight in zip(codes.tolist(), sums, strict=True)}
                yield VoteResult(self, extra, without_peers + sum(sums))

    def _voters(self, cells: Codes) -> _Voters:
        """Draw a few voters that have each of `cells` ([row, column]). If 20 of 100 are drawn, each stands for 5."""
        group_sizes = np.zeros(cells.shape, np.int64)
        rows = np.zeros((*cells.shape, _VOTERS_PER_CELL), np.int64)
        draws = np.arange(_VOTERS_PER_CELL)
        for column in range(cells.shape[1]):
            first = self._sorted_cells[:, column].searchsorted(cells[:, column], "left")
            last = self._sorted_cells[:, column].searchsorted(cells[:, column], "right")
            group_sizes[:, column] = np.where(cells[:, column] == EMPTY, 0, last - first)
            rows[:, column] = self._rows_by_cell[np.minimum(first[:, None] + draws, len(self._votes) - 1), column]
        is_voter = (draws < group_sizes[:, :, None]).reshape(len(cells), -1)
        rows = rows.reshape(len(cells), -1)
        in_common = (self._related_cells[rows] == cells[:, None, :]) & (cells != EMPTY)[:, None, :]
        group_sizes = np.maximum(group_sizes, 1)
        # A voter with two cells in common can be drawn for both, so divide by how often it is expected to be drawn.
        times_drawn = np.einsum("rvc,rc->rv", in_common, np.minimum(_VOTERS_PER_CELL / group_sizes, 1))
        stands_for = np.divide(1, times_drawn, out=np.zeros(rows.shape), where=is_voter)
        return _Voters(rows, in_common, stands_for, 1 - np.log(group_sizes) / math.log(len(self._votes)))

    def _fit(self) -> None:
        """Choose the coefficients under which the other rows best predict hidden cells."""
        from scipy.optimize import minimize  # slow to import

        hidden = np.arange(len(self._votes))[-_HIDDEN_CELLS:]
        voters = self._voters(self._related_cells[hidden])
        voters.stands_for[voters.rows == hidden[:, None]] = 0  # a hidden row must not vote for itself
        is_right = self._votes[voters.rows] == self._votes[hidden][:, None]
        others_with_value = self._counts[self._votes[hidden]] - 1

        def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
            """Return the sum of -log(the right value's share) with its penalty, and the gradient.

            The parameters are each column's `constant`, then each column's `by_rarity`, then log(the weight of none).
            If no other row has the hidden value, "none of these" is the right one.
            """
            constant, by_rarity = np.split(parameters[:-1], 2)
            none = math.exp(parameters[-1])
            weights = voters.extra_weights(constant, by_rarity)
            total = len(self._votes) - 1 + none + weights.sum(axis=1)
            right = np.where(others_with_value > 0, others_with_value + (weights * is_right).sum(axis=1), none)
            # The loss's derivatives: by each voter's exponent, by each cell's bonus, and by the last parameter.
            by_voter = (weights + voters.stands_for) * (1 / total[:, None] - is_right / right[:, None])
            by_cell = np.einsum("rv,rvc->rc", by_voter, voters.in_common)
            by_none = (none / total).sum() - (others_with_value == 0).sum()
            gradient = np.concatenate([by_cell.sum(axis=0), (by_cell * voters.rarity).sum(axis=0), [by_none]])
            penalised = np.append(parameters[:-1], 0)
            loss = np.log(total / right).sum() + _L2_PENALTY * penalised @ penalised
            return loss, gradient + 2 * _L2_PENALTY * penalised

        count = 2 * len(self._related)
        start = np.append(np.ones(count), math.log(self.weight_of_none))
        bounds = [(0, _MAX_COEFFICIENT)] * count + [(0, 2 * _MAX_COEFFICIENT)]
        fitted = minimize(loss_and_gradient, start, jac=True, bounds=bounds, method="TNC", options={"maxfun": 60}).x
        self._constant, self._by_rarity = np.split(fitted[:-1], 2)
        self.weight_of_none = math.exp(fitted[-1])
