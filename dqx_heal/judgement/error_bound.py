"""Bounds the error rate of merged rows, from a random sample of them that a person marked right or wrong."""

import math
from dataclasses import dataclass

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Bound:
    wrong: int = 0
    marked: int = 0

    @property
    def upper(self) -> float:
        """Return the bound on the error rate, for a sample whose size was chosen in advance."""
        return _exact_bound(self.wrong, self.marked, CONFIDENCE)

    def __str__(self) -> str:
        if not self.marked:
            return "nobody has measured it"
        percent = math.ceil(self.upper * 1000 - 1e-6) / 10  # rounded up to a tenth, ignoring float noise
        return f"{self.wrong} of {self.marked} wrong: at most {percent:g}%, with {CONFIDENCE:.0%} confidence"


def bound_in_rounds(wrong: int, marked: int) -> float:
    """Return a bound on the error rate that holds although people mark in rounds, and stop when it suits them.

    Each number of errors at which they could stop is another chance for the bound to be wrong. So the 5% risk is split
    among those numbers (alpha spending). With no error, a bound of 5% takes 72 marks here, and 59 in `Bound.upper`.
    """
    risk = _share_of_risk(wrong) * (1 - CONFIDENCE)
    return _exact_bound(wrong, marked, 1 - risk)


def _share_of_risk(wrong: int) -> float:
    """Return 1/2, 1/3, 1/12, 1/36... for 0, 1, 2, 3... errors. The series adds up to 1."""
    if wrong == 0:
        return 1 / 2
    if wrong == 1:
        return 1 / 3
    return 1 / (6 * wrong * (wrong - 1))


def _exact_bound(wrong: int, marked: int, confidence: float) -> float:
    """Return Clopper and Pearson's exact one-sided bound."""
    from scipy.special import betaincinv  # slow to import

    return 1.0 if wrong >= marked else float(betaincinv(wrong + 1, marked - wrong, confidence))
