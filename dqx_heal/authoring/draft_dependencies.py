"""Finds the columns that another column determines in nearly all rows, as a hospital's number does its name.

The *determinant* is the column that decides, and a *group* is the rows that share one of its values. `Codes` is a
column as an array of numbers: one for each distinct value, from 0, and EMPTY (-1) for an empty cell.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dqx_heal.authoring.profile import Values
from dqx_heal.judgement.dependencies import EMPTY, Codes, Dependencies, Determinant
from dqx_heal.judgement.thresholds import MIN_PEERS, NEARLY_ALL

MIN_GROUPS = 5
MAX_DETERMINANTS = 30
# A second column joins the determinant if this many rows with one of its values, and this share of them, disagree.
MIN_EXPLAINED = 5
MIN_EXPLAINED_SHARE = 0.8
NEAR_THE_BEST = 0.8  # a column that explains this share of what the best one does is as good
COST_OF_A_DISSENTER = 10  # in choosing a determinant, one row that disagrees cancels this many rows
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class FoundDependency:
    determinant: tuple[str, ...]
    column: str
    flagged: dict[int, str | None]  # the rows without their group's majority, and that majority if there is one
    confirmed: set[str]  # the values that are some group's majority
    may_be_empty: bool


@dataclass(frozen=True)
class _Majority:
    """Which rows have the value of most rows of their group."""

    judged: Mask  # in a group that is large enough to tell
    agrees: Mask

    @classmethod
    def of(cls, table: Dependencies, determinant: Determinant, column: str) -> "_Majority":
        filled_in_group, with_same_value = table.votes_by_row(determinant, column)
        return cls(judged=filled_in_group >= MIN_PEERS, agrees=2 * with_same_value > filled_in_group)

    @property
    def against(self) -> Mask:
        return self.judged & ~self.agrees

    @property
    def merit(self) -> int:
        return int(self.judged.sum() - COST_OF_A_DISSENTER * self.against.sum())


def find_dependencies(columns: dict[str, Values]) -> list[FoundDependency]:
    """Return at most one functional dependency for each column: the one that the most rows support."""
    table = Dependencies([dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)])
    determinants = [name for name in columns if _has_groups(table.codes((name,)))][:MAX_DETERMINANTS]
    dependencies = []
    for name in columns:
        majorities = {other: _Majority.of(table, (other,), name) for other in determinants if other != name}
        holding = {other: majority for other, majority in majorities.items() if _holds(majority, table.codes((name,)))}
        if holding:
            best = max(holding, key=lambda other: holding[other].merit)
            others = {other: table.codes((other,)) for other in columns if other not in (name, best)}
            dependencies.append(
                _to_found_dependency(table, (best, *_find_explaining_column(holding[best], others)), name)
            )
    return dependencies


def _has_groups(groups: Codes) -> bool:
    """Return whether the column has several groups that are large enough to vote, with half of all rows in them."""
    sizes = np.bincount(groups[groups != EMPTY])
    large = sizes[sizes >= MIN_PEERS]
    return bool(len(large) >= MIN_GROUPS and large.sum() >= len(groups) / 2)


def _holds(majority: _Majority, values: Codes) -> bool:
    """Return whether nearly all rows agree with their group.

    That must also be true without the commonest value, since any grouping predicts that one: if 95% of all orders
    are in `EUR`, then so are 95% of each product's.
    """
    if not majority.judged.any() or majority.against.sum() > (1 - NEARLY_ALL) * majority.judged.sum():
        return False
    agreeing_rows_by_value = np.bincount(values[majority.judged & majority.agrees])
    majority_values = np.flatnonzero(agreeing_rows_by_value)  # those that are the majority of some group
    commonest = agreeing_rows_by_value.argmax()
    has_rarer_value = majority.judged & np.isin(values, majority_values) & (values != commonest)
    fills_two_groups = has_rarer_value.sum() >= 2 * MIN_PEERS
    return bool(fills_two_groups and majority.agrees[has_rarer_value].mean() >= NEARLY_ALL)


def _find_explaining_column(majority: _Majority, others: dict[str, Codes]) -> tuple[str, ...]:
    """Return a second column for the determinant, if most rows with one of its values disagree with their group.

    Say `sku` decides the category, except where `shop` is `outlet`. Then `sku` and `shop` decide it together. Among
    columns that explain about as many rows, we take the one with the fewest values.
    """
    explained = {name: _count_explained(majority, values) for name, values in others.items()}
    needed = max(MIN_EXPLAINED, NEAR_THE_BEST * max(explained.values(), default=0))
    enough = [name for name in explained if explained[name] >= needed]
    return (min(enough, key=lambda name: others[name].max()),) if enough else ()  # the highest code counts the values


def _count_explained(majority: _Majority, values: Codes) -> int:
    """Count the rows that disagree with their group, and have a value here with which most rows disagree."""
    bins = values - EMPTY  # `bincount` takes no negative number
    judged = np.bincount(bins, weights=majority.judged)
    against = np.bincount(bins, weights=majority.against & (values != EMPTY))
    return int(against[(against >= MIN_EXPLAINED) & (against >= MIN_EXPLAINED_SHARE * judged)].sum())


def _to_found_dependency(table: Dependencies, determinant: Determinant, column: str) -> FoundDependency:
    groups = table.codes(determinant)
    is_empty = table.codes((column,)) == EMPTY
    majority = _Majority.of(table, determinant, column)
    may_be_empty = bool(is_empty.mean() > 1 - NEARLY_ALL)
    flagged = (groups != EMPTY) & ~majority.agrees & ~(is_empty & may_be_empty)
    majority_of_group = {groups[row]: table.rows[row][column] for row in np.flatnonzero(majority.agrees).tolist()}
    confirmed = {str(table.rows[row][column]) for row in np.flatnonzero(majority.judged & majority.agrees).tolist()}
    majority_of_flagged_row = {int(row): majority_of_group.get(groups[row]) for row in np.flatnonzero(flagged)}
    return FoundDependency(determinant, column, majority_of_flagged_row, confirmed, may_be_empty)
