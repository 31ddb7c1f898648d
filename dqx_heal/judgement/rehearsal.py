"""Confidence, measured: damage good values, repair them, compare, and state a lower bound."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from dqx_heal.model.shapes import as_number

MAX_TRIALS = 100  # more trials on one table are too alike to tighten the bound


@dataclass(frozen=True)
class Rehearsal:
    right: int = 0
    trials: int = 0
    independent: int | None = None  # how many of the trials count as independent, if not all

    def __add__(self, other: "Rehearsal") -> "Rehearsal":
        return Rehearsal(self.right + other.right, self.trials + other.trials)

    def __str__(self) -> str:
        return f"right in {self.right} of {self.trials} trials"

    @property
    def accuracy(self) -> float:
        return self.right / self.trials if self.trials else 0

    @property
    def confidence(self) -> float:
        """Wilson's lower bound at one standard error: n / (n + 1) when all of n trials are right."""
        n, p = min(self.trials if self.independent is None else self.independent, MAX_TRIALS), self.accuracy
        bound = (n * p + 0.5 - math.sqrt(n * p * (1 - p) + 0.25)) / (n + 1)
        return math.floor(bound * 1000 + 1e-9) / 1000


def same_value(a: str | None, b: str | None) -> bool:
    """`12.50` is `12.5`, but `007` is not `7`."""
    return a == b or (as_number(a) is not None and as_number(a) == as_number(b) and "." in f"{a}{b}")


def rehearse(
    good: Iterable[str], damage: Callable[[str], str | None], repair: Callable[[str], str | None]
) -> Rehearsal:
    """A value that the damage does not apply to, or that the repair gives up on, is no trial."""
    damaged = ((value, spoilt) for value in islice(good, 5 * MAX_TRIALS) if (spoilt := damage(value)))
    verdicts = [same_value(value, result) for value, spoilt in damaged if (result := repair(spoilt)) is not None]
    return Rehearsal(sum(verdicts), len(verdicts))
