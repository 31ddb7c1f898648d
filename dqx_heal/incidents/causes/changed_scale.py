"""Finds a column whose numbers come in another unit, such as cents for euros.

Numbers are compared by their logarithms to base 10, so a `shift` of 2 means 100 times larger.
`Magnitudes` sums up those logarithms for one delivery, and its `at(0.5)` is their median.
"""

import math
import sys
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from dqx_heal.incidents.causes.comparison_basis import Basis
from dqx_heal.incidents.delivery_profile import Magnitudes
from dqx_heal.incidents.incident import Finding
from dqx_heal.incidents.surprise import Figure
from dqx_heal.model.reasons.delivery_changes import ScaleChanged
from dqx_heal.model.reasons.reason import Cell

MIN_SHIFT = math.log10(2)  # amounts may double by themselves, but pounds for kilograms is a factor of 2.2
MIN_SHIFT_OF_SOME = math.log10(8)  # where only some rows moved, a smaller factor may be another mix of rows
NEAR_A_POWER_OF_TEN = 0.1  # as a shift: a factor from 80 to 125 is reported as 100


def find_changed_scale(basis: Basis, name: str) -> Finding | None:
    """Find a column whose numbers, or some of them, are a multiple of the usual ones."""
    current = basis.profile.columns[name].magnitudes
    usual = [past.magnitudes for past in basis.usual_columns(name) if past.holds_numbers and past.magnitudes]
    if not current or name in basis.identifiers:
        return None
    if not basis.is_surprising(_mean_as_figure(current), [*map(_mean_as_figure, usual)]):  # never without a history
        return None
    mean_shift = current.mean - fmean(past.mean for past in usual)
    shift_since_last = current.mean - usual[-1].mean  # small if the numbers have grown step by step
    if min(abs(mean_shift), abs(shift_since_last)) < MIN_SHIFT or _is_like_a_counter(usual):
        return None

    def shift_at(quantile: float) -> float:
        return current.at(quantile) - fmean(past.at(quantile) for past in usual)

    # All rows have moved if both the small and the large numbers moved as far as the mean did, give or take half.
    all_moved = all(0.5 < shift_at(quantile) / mean_shift < 1.5 for quantile in (0.15, 0.85))
    if all_moved:
        quantile, shift = 0.5, mean_shift
    else:  # measure at the end to which some of the rows have moved
        quantile = 0.95 if mean_shift > 0 else 0.05
        shift = shift_at(quantile)
        if abs(shift) < MIN_SHIFT_OF_SOME:
            return None
    direction = "larger" if shift > 0 else "smaller"
    reason = ScaleChanged(
        which="The" if all_moved else "Some",
        column=name,
        factor=_rounded_factor(abs(shift)),
        direction=direction,
        example=_number_cell(name, current.at(quantile)),
        usual=_number_cell(name, usual[-1].at(0.5)),
    )
    label = f"{direction} by {round(abs(shift))} digits"  # findings with one label are the same change
    moved_share = min(1.0, abs(shift_since_last / shift))  # if a quarter of the rows shift by 2, the mean does by 0.5
    return Finding(kind="scale", columns=(name,), share=moved_share, reasons=(reason,), marks=(label,), group=label)


def _is_like_a_counter(history: Sequence[Magnitudes]) -> bool:
    """Whether each delivery mostly has numbers of its own, as with a counter or the number of the week."""
    # For each two deliveries in a row: whether the middle 80% of their numbers do not overlap.
    apart = [b.at(0.1) > a.at(0.9) or b.at(0.9) < a.at(0.1) for a, b in pairwise(history)]
    has_one_number_each = all(past.at(0) == past.at(1) for past in history)
    return (has_one_number_each and any(apart)) or sum(apart) > len(apart) / 2


def _mean_as_figure(magnitudes: Magnitudes) -> Figure:
    return Figure.of_magnitude(magnitudes.mean, magnitudes.deviation, magnitudes.count)


def _rounded_factor(shift: float) -> float:
    """Return the power of ten that the shift is close to, or else its factor to two digits."""
    shift = min(shift, sys.float_info.max_10_exp)
    return 10.0 ** round(shift) if abs(shift - round(shift)) < NEAR_A_POWER_OF_TEN else float(f"{10**shift:.2g}")


def _number_cell(column: str, magnitude: float) -> Cell:
    rounded = float(f"{10**magnitude:.5g}")
    return Cell(column=column, value=f"{rounded:.12g}")
