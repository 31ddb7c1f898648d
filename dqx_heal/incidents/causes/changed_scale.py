"""Finds a column whose numbers come in another unit, such as cents for euros.

Numbers are compared by their logarithms to base 10, so a `shift` of 2 means 100 times larger.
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
    now = basis.profile.columns[name].magnitudes
    usual = [past.magnitudes for past in basis.usual_columns(name) if past.holds_numbers and past.magnitudes]
    if not now or name in basis.identifiers or not basis.is_surprising(_figure(now), [*map(_figure, usual)]):
        return None
    shift = now.mean - fmean(past.mean for past in usual)
    shift_since_last = now.mean - usual[-1].mean  # small if the numbers have grown step by step
    if min(abs(shift), abs(shift_since_last)) < MIN_SHIFT or _advances(usual):
        return None

    def usual_at(share: float) -> float:
        return fmean(past.at(share) for past in usual)

    # All rows have moved if both the small and the large numbers moved as far as the mean did, give or take half.
    all_moved = all(0.5 < (now.at(share) - usual_at(share)) / shift < 1.5 for share in (0.15, 0.85))
    if all_moved:
        quantile = 0.5
    else:  # measure at the end to which some of the rows have moved
        quantile = 0.95 if shift > 0 else 0.05
        shift = now.at(quantile) - usual_at(quantile)
        if abs(shift) < MIN_SHIFT_OF_SOME:
            return None
    direction = "larger" if shift > 0 else "smaller"
    reason = ScaleChanged(
        which="The" if all_moved else "Some",
        column=name,
        factor=_rounded_factor(abs(shift)),
        direction=direction,
        example=_number_cell(name, now.at(quantile)),
        usual=_number_cell(name, usual[-1].at(0.5)),
    )
    label = f"{direction} by {round(abs(shift))} digits"
    share = min(1.0, abs(shift_since_last / shift))  # if a quarter of the rows shift by 2, the mean shifts by 0.5
    return Finding(kind="scale", columns=(name,), share=share, reasons=(reason,), marks=(label,), group=label)


def _advances(history: Sequence[Magnitudes]) -> bool:
    """Whether each delivery mostly has numbers of its own, as with a counter or the number of the week."""
    # For each two deliveries in a row: whether the middle 80% of their numbers do not overlap.
    apart = [b.at(0.1) > a.at(0.9) or b.at(0.9) < a.at(0.1) for a, b in pairwise(history)]
    has_one_number_each = all(past.at(0) == past.at(1) for past in history)
    return (has_one_number_each and any(apart)) or sum(apart) > len(apart) / 2


def _figure(magnitudes: Magnitudes) -> Figure:
    return Figure.of_magnitude(magnitudes.mean, magnitudes.deviation, magnitudes.count)


def _rounded_factor(shift: float) -> float:
    """Return the power of ten that the shift is close to, or else its factor to two digits."""
    shift = min(shift, sys.float_info.max_10_exp)
    return 10.0 ** round(shift) if abs(shift - round(shift)) < NEAR_A_POWER_OF_TEN else float(f"{10**shift:.2g}")


def _number_cell(column: str, magnitude: float) -> Cell:
    rounded = float(f"{10**magnitude:.5g}")
    return Cell(column=column, value=f"{rounded:.12g}")
