"""Tests whether a measurement of a delivery differs from earlier deliveries by more than they usually vary.

As in Auto-Validate-by-History (Tu et al., KDD 2023), all tests of a delivery share one budget for false alarms.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import Self

FALSE_ALARM_BUDGET = 0.01  # the chance that a sound delivery raises any incident
MIN_HISTORY = 3  # deliveries; fewer say too little about how a feed varies
PRIOR_WEIGHT = 4  # a few deliveries may agree by luck, so the variation that we expect counts as this many more

# How much a sound feed drifts between deliveries, as a standard deviation on each figure's own scale:
SHARE_DRIFT = 0.015  # 1.5 percentage points, for a share near a half
COUNT_DRIFT = 0.1  # about 10%
MAGNITUDE_DRIFT = 0.03  # about 7%


@dataclass(frozen=True)
class Figure:
    """A measurement of one delivery, transformed so that it is roughly normally distributed."""

    value: float
    variance: float  # that we expect before seeing any history: from sampling, and from a little drift

    @classmethod
    def of_share(cls, share: float, out_of: int) -> Self:
        """Put a share on the arcsine scale, where its sampling variance depends only on the size of the sample.

        Anscombe's correction keeps that true for a share of a few rows.
        """
        corrected_share = (share * out_of + 3 / 8) / (out_of + 3 / 4)
        return cls(math.asin(math.sqrt(corrected_share)), 1 / (4 * out_of) + SHARE_DRIFT**2)

    @classmethod
    def of_count(cls, count: float) -> Self:
        """Put a count on the log scale, where doubling is the same step at any size. Adding 1 allows for zero."""
        return cls(math.log(count + 1), 1 / (count + 1) + COUNT_DRIFT**2)

    @classmethod
    def of_rare_count(cls, count: float) -> Self:
        """For a count that may be zero. On the square-root scale, its sampling variance is constant."""
        return cls(math.sqrt(count), 1 / 4)

    @classmethod
    def of_magnitude(cls, mean: float, deviation: float, out_of: int) -> Self:
        """`mean` and `deviation` are those of the numbers' logarithms to base 10."""
        return cls(mean, deviation**2 / out_of + MAGNITUDE_DRIFT**2)


def chance_of(figure: Figure, history: Sequence[Figure]) -> float:
    """Return the one-sided p-value of the figure against its history, by Student's t. Low means unusual."""
    if len(history) < MIN_HISTORY:
        return 1.0
    mean = fmean(past.value for past in history)
    expected = fmean(past.variance for past in history)
    degrees_of_freedom = PRIOR_WEIGHT + len(history) - 1
    squared_deviations = sum((past.value - mean) ** 2 for past in history)
    # Blend the variance that we expect with the one observed, but never go below the expected one.
    variance = max(expected, (PRIOR_WEIGHT * expected + squared_deviations) / degrees_of_freedom)
    # The mean is itself uncertain. And a delivery that is smaller than the others varies more than they do.
    variance = variance * (1 + 1 / len(history)) + max(0.0, figure.variance - expected)
    t_squared = (figure.value - mean) ** 2 / variance
    # Wallace's approximation turns t into a normal score.
    z_score = math.sqrt((degrees_of_freedom - 0.5) * math.log1p(t_squared / degrees_of_freedom))
    return NormalDist().cdf(-z_score)
