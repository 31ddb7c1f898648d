"""Finds columns that hold each other's values: two that are swapped, or several that are shifted.

A column has moved if its values are unlike its own history, and like another column's, which is its *source*.
`Basis` has the profile of the new delivery, and those of the usual ones. `sources` gives each moved column's source:

    {"city": "zip", "zip": "city"}       A swap
    {"city": "zip", "zip": "street"}     A shift
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean

from dqx_heal.incidents.causes.changed_values import Proportion, find_emptied_column, pool
from dqx_heal.incidents.causes.comparison_basis import Basis, column_subject
from dqx_heal.incidents.delivery_profile import MIN_VALUES, NEARLY_ALL, ColumnProfile, Tally
from dqx_heal.incidents.incident import Finding
from dqx_heal.incidents.surprise import MIN_HISTORY, Figure
from dqx_heal.model.reasons.delivery_changes import ColumnHoldsAnother, ColumnsShifted, ColumnsSwapped
from dqx_heal.model.reasons.reason import Cell

MIN_LOSS = 0.3  # values are out of place in a column if their likeness (0 to 1) is this far below the usual
COMMONEST = 10  # values, whose share tells a column with few values from one with many

# How much some values resemble a column's history, from 0 to 1, in each aspect that applies:
#   formats     They have the same formats, in the same shares
#   variety     Their COMMONEST values cover the same share of the cells
#   mix         They are the same values in the same shares; only for a column with few values
#   values      They occurred before; only for text
#   magnitudes  They are of the same sizes; only for numbers
#   decimals    They have as many decimals; only for numbers
Likeness = dict[str, float]


@dataclass(frozen=True)
class _UsualColumn:
    """What a column usually holds."""

    history: Sequence[ColumnProfile]

    @cached_property
    def _formats(self) -> Counter[str]:
        return pool([past.formats for past in self.history])

    @cached_property
    def _values(self) -> Counter[str]:
        return pool([past.values for past in self.history])

    @cached_property
    def _magnitudes(self) -> list[float]:
        return sorted(point for past in self.history if past.magnitudes for point in past.magnitudes.quantiles)

    @cached_property
    def _share_of_commonest(self) -> float:
        return fmean(map(_share_of_commonest, self.history))

    @cached_property
    def _decimals(self) -> Counter[str]:
        return pool([_count_decimals(past) for past in self.history])

    @cached_property
    def usual_likeness(self) -> list[tuple[Likeness, int]]:
        """How much each past delivery is like the others, with its number of values."""
        return [(self.likeness(past, is_in_history=True), past.filled) for past in self.history]

    def likeness(self, column: ColumnProfile, is_in_history: bool = False) -> Likeness:
        """Score from 0 to 1, in each aspect, how much these values resemble the history.

        If `column` is itself part of the history, its values count as known only if another delivery has them too.
        """
        likeness = {"formats": _overlap(column.formats, self._formats)}
        likeness["variety"] = 1 - abs(_share_of_commonest(column) - self._share_of_commonest)
        if self._share_of_commonest >= NEARLY_ALL:
            likeness["mix"] = _overlap(column.values, self._values)
        if not column.holds_numbers:
            own_counts = Counter(column.values if is_in_history else {})
            known = [count for value, count in column.values.items() if self._values[value] > own_counts[value]]
            likeness["values"] = sum(known) / sum(column.values.values())
        elif column.magnitudes and self._magnitudes:
            likeness["magnitudes"] = 1 - _largest_gap(column.magnitudes.quantiles, self._magnitudes)
            likeness["decimals"] = _overlap(_count_decimals(column), self._decimals)
        return likeness

    def losses(self, column: ColumnProfile) -> Likeness:
        """Return, in each aspect, the usual deliveries' mean likeness minus that of these values."""
        losses = {}
        for aspect, likeness in self.likeness(column).items():
            if usual := [past[aspect] for past, _ in self.usual_likeness if aspect in past]:
                losses[aspect] = fmean(usual) - likeness
        return losses

    def worst_loss(self, column: ColumnProfile) -> float:
        return max(self.losses(column).values())


def find_moved_columns(basis: Basis) -> list[Finding]:
    """Return a finding for each swap, and at most one for all the shifted columns."""
    columns = basis.profile.columns
    histories = {name: [past for past in basis.usual_columns(name) if past.filled] for name in columns}
    usual_by_name = {name: _UsualColumn(history) for name, history in histories.items() if len(history) >= MIN_HISTORY}
    out_of_place = [
        name for name, usual_column in usual_by_name.items() if _is_out_of_place(basis, columns[name], usual_column)
    ]
    emptied = [name for name in usual_by_name if out_of_place and find_emptied_column(basis, name)]
    sources = _match_sources(basis, usual_by_name, out_of_place, emptied)
    for first, second in _pairs_in_reverse_order(basis, usual_by_name):
        if not {first, second} & {*sources, *sources.values()}:
            sources |= {first: second, second: first}
    return _swaps_and_shift(basis, sources, emptied)


def _swaps_and_shift(basis: Basis, sources: dict[str, str], emptied: list[str]) -> list[Finding]:
    columns = basis.profile.columns

    def describe_move(name: str) -> ColumnHoldsAnother:
        example = Cell(column=name, value=next(iter(columns[name].values)))
        return ColumnHoldsAnother(column=name, source=sources[name], example=example)

    findings = []
    swapped = [name for name in columns if name in sources and sources.get(sources[name]) == name]
    for first, second in combinations(swapped, 2):
        if sources[first] != second:
            continue
        swap = ColumnsSwapped(first=first, second=second, moves=(describe_move(first), describe_move(second)))
        findings.append(
            Finding(kind="swapped", columns=(first, second), reasons=(swap,), marks=("moved",), group=first)
        )
    shifted = [name for name in columns if name in sources and name not in swapped]
    # One column that happens to look like another is no shift, unless the other's values have gone.
    if len(shifted) > 1 or any(sources[name] in emptied for name in shifted):
        involved = tuple(name for name in columns if name in shifted or name in map(sources.get, shifted))
        shift = ColumnsShifted(moves=tuple(map(describe_move, shifted)))
        findings.append(Finding(kind="shifted", columns=involved, reasons=(shift,), marks=("moved",)))
    return findings


def _is_out_of_place(basis: Basis, column: ColumnProfile, usual_column: _UsualColumn) -> bool:
    if column.filled < MIN_VALUES:
        return False
    likeness = usual_column.likeness(column)
    for aspect, loss in usual_column.losses(column).items():
        history = [
            Figure.of_share(past[aspect], cells) for past, cells in usual_column.usual_likeness if aspect in past
        ]
        if loss >= MIN_LOSS and basis.is_surprising(Figure.of_share(likeness[aspect], column.filled), history):
            return True
    return False


def _match_sources(
    basis: Basis, usual_by_name: dict[str, _UsualColumn], out_of_place: list[str], emptied: list[str]
) -> dict[str, str]:
    """Return the column whose values each out-of-place column holds. That one must have lost its own values too.

    The best fit is matched first, and each source is used once.
    """
    pairs = [
        (name, source) for name in out_of_place for source in dict.fromkeys([*out_of_place, *emptied]) if source != name
    ]
    losses = {(name, source): usual_by_name[source].worst_loss(basis.profile.columns[name]) for name, source in pairs}
    sources: dict[str, str] = {}
    for name, source in sorted(losses, key=losses.__getitem__):
        if losses[name, source] < MIN_LOSS and name not in sources and source not in sources.values():
            sources[name] = source
    return sources


def _pairs_in_reverse_order(basis: Basis, usual_by_name: dict[str, _UsualColumn]) -> Iterator[tuple[str, str]]:
    """Yield similar columns, such as two dates, of which the one that is always the smaller is now the greater."""
    columns = basis.profile.columns
    for order in basis.profile.orders:
        first, second = order.columns
        rows = order.less + order.greater  # the rows with first < second, and those with first > second
        if rows < MIN_VALUES or first not in usual_by_name or second not in usual_by_name:
            continue
        usual = [
            Proportion(past.less / (past.less + past.greater), past.less + past.greater)
            for profile in basis.usual(column_subject(first))
            for past in profile.orders
            if past.columns == order.columns and past.less + past.greater
        ]
        share = order.less / rows
        is_reversed = all(abs(share - past.share) >= NEARLY_ALL for past in usual)
        if is_reversed and basis.is_surprising(Figure.of_share(share, rows), [Figure.of_share(*one) for one in usual]):
            # Numbers must also be of the size that the other column usually has, or one of them has merely grown.
            losses = [usual_by_name[first].losses(columns[second]), usual_by_name[second].losses(columns[first])]
            if all(loss.get("magnitudes", 0) < MIN_LOSS for loss in losses):
                yield first, second


def _overlap(tally: Tally, usual: Counter[str]) -> float:
    """Return how much two distributions have in common, from 0 to 1."""
    total, usual_total = sum(tally.values()), usual.total()
    return min(1.0, sum(min(count / total, usual[key] / usual_total) for key, count in tally.items()))


def _share_of_commonest(column: ColumnProfile) -> float:
    return sum(list(column.values.values())[:COMMONEST]) / column.filled


def _count_decimals(column: ColumnProfile) -> Tally:
    """Count the column's most frequent values by their number of decimals. A type may pad them, so zeros are none."""
    tally = Counter[str]()
    for text, count in column.values.items():
        tally[str(len(text.partition(".")[2].rstrip("0")))] += count
    return tally


def _largest_gap(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the Kolmogorov-Smirnov distance of two sorted samples, of which the first is the short one."""
    # The gap is largest at a point of the short sample, or just before one.
    points = [point + nudge for point in first for nudge in (-1e-9, 0)]
    return max(abs(bisect_right(first, at) / len(first) - bisect_right(second, at) / len(second)) for at in points)
