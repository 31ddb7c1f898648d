"""How wrong the merged rows may be, given a random sample of them that a person has marked."""

import math
from dataclasses import dataclass

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Bound:
    wrong: int = 0
    marked: int = 0

    @property
    def upper(self) -> float:
        """Clopper and Pearson's exact one-sided bound: the error rate at which so few wrong rows become a surprise."""
        low, high = 0.0, 1.0
        for _ in range(50 if self.wrong < self.marked else 0):
            rate = (low + high) / 2
            low, high = (rate, high) if self._chance_of_so_few(rate) > 1 - CONFIDENCE else (low, rate)
        return high

    def _chance_of_so_few(self, rate: float) -> float:
        n = self.marked
        ways = (math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1) for k in range(self.wrong + 1))
        return sum(math.exp(log + k * math.log(rate) + (n - k) * math.log1p(-rate)) for k, log in enumerate(ways))

    def __str__(self) -> str:
        if not self.marked:
            return "nobody has measured it"
        percent = math.ceil(self.upper * 1000 - 1e-6) / 10  # never rounded down
        return f"{self.wrong} of {self.marked} wrong: at most {percent:g}%, with {CONFIDENCE:.0%} confidence"
