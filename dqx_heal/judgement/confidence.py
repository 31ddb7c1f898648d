"""Measures confidence: a lower bound on how often a method is right, from cases whose answer is known."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from dqx_heal.judgement.thresholds import MAX_TRIALS


@dataclass(frozen=True)
class Trials:
    """How often a method was tested on a case whose answer is known, and how often it was right."""

    right: int = 0
    total: int = 0
    independent: int | None = None  # how many of them count as independent, if not all

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> "Trials":
        listed = list(outcomes)
        return cls(sum(listed), len(listed))

    def __add__(self, other: "Trials") -> "Trials":
        return Trials(self.right + other.right, self.total + other.total)

    @property
    def wrong(self) -> int:
        return self.total - self.right

    @property
    def accuracy(self) -> float:
        return self.right / self.total if self.total else 0

    @property
    def confidence(self) -> float:
        """Return Wilson's lower bound at one standard error. That is n / (n + 1) if all of n trials are right."""
        count = min(self.total if self.independent is None else self.independent, MAX_TRIALS)
        # With z = 1, the formula's z²/4 is 0.25 and its z²/2 is 0.5.
        spread = math.sqrt(count * self.accuracy * (1 - self.accuracy) + 0.25)
        return rounded_down((count * self.accuracy + 0.5 - spread) / (count + 1))


def rounded_down(share: float) -> float:
    return math.floor(share * 1000 + 1e-9) / 1000  # to three decimals; 1e-9 makes up for the error of floats
