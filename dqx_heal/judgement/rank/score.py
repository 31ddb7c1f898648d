"""Weighs each guess for a cell against the others, against "the cell is right", and against "none of these".

P(what we see | value) is a mixture of kinds of damage. Their shares are fitted on the column's own flagged cells.
`shiped` may be `shipped` with a typo, a new status that is right as it stands, or noise in place of any value.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from numpy import logaddexp

from dqx_heal.judgement.rank.text_model import ALPHABET, TextModel, log_chance_as_noise
from dqx_heal.judgement.rank.weighted_vote import Shares
from dqx_heal.judgement.sample import GoodValues
from dqx_heal.judgement.suggest.guess import Guess

UNRELATED = "peers"  # the cell is empty or noise, so only other rows can say what it was
AS_IT_STANDS = "as_it_stands"  # the cell is right, so the rule lacks it or another cell is the wrong one
_MAX_FITTED = 500  # distinct flagged values
_ROUNDS = 10
_EXACT_READING = 0.5  # the most that a guess costs which only reads the cell in another format
_NOISE_THAT_READS_WELL = 0.01  # the chance that noise has such a reading


class Explanation(NamedTuple):
    """One way in which the cell may have come about: the value that was meant, and the kind of damage."""

    value: str | None  # what was meant; None for a value that nobody guessed
    kind: str
    weight: float


@dataclass(frozen=True)
class Scored:
    value: str
    kind: str  # that of its likeliest explanation
    score: float


class Scorer:
    """Scores the cells of one column. Call `explain` for each, then `fit` on some of them, then `score`."""

    def __init__(self, good: GoodValues, allowed: Collection[str]) -> None:
        self._model = TextModel(good)
        self._allowed = set(allowed)
        self._kind_shares: dict[str, float] = {}

    def explain(
        self, seen: str | None, recurrences: int, shares: Shares, guesses: Collection[Guess], others: Iterable[str]
    ) -> list[Explanation]:
        """List the explanations for one cell, with weights that ignore how common each kind of damage is.

        `seen` is the cell, or None if it is missing. `others` are values that only other rows suggest. `recurrences`
        counts the waiting rows with such a cell: noise does not repeat itself, so they speak for the cell as it stands.
        """
        noise = log_chance_as_noise(seen) if seen else 0
        explanations: list[tuple[str | None, str, float]] = []  # as `Explanation`, with the weight's logarithm
        priors = {value: self._log_prior(value, shares) for value in others}
        for value, kind, cost, _, fit in guesses:
            priors[value] = self._log_prior(value, shares)
            weight = priors[value] - cost * math.log(ALPHABET)  # each unit of cost is one character typed at random
            explanations += [(value, kind, weight + _log(fit)), (None, kind, weight + _log(1 - fit))]
        if seen and recurrences:
            explanations.append((seen, AS_IT_STANDS, noise + math.log(recurrences * shares.left_open)))
        if seen:
            explanations.append((seen, AS_IT_STANDS, logaddexp(_log(shares.of(seen)), self._model.log_chance(seen))))
        if any(guess.cost <= _EXACT_READING and guess.fit == 1 for guess in guesses):
            noise += math.log(_NOISE_THAT_READS_WELL)
        unguessed = max(1 - sum(map(math.exp, priors.values())), shares.of_none / 2)  # the floor keeps it above 0
        explanations += [(value, UNRELATED, prior + noise) for value, prior in priors.items()]
        if seen and (seen.isupper() or seen.islower() or seen.istitle()):
            unguessed += shares.left_open  # it may be a word that no suggester knows, such as `CXL`
        explanations.append((None, UNRELATED, math.log(unguessed) + noise))
        top = max(weight for _, _, weight in explanations)
        return [Explanation(value, kind, math.exp(weight - top)) for value, kind, weight in explanations]

    def fit(self, cells: Sequence[Sequence[Explanation]]) -> None:
        """Find the share of each kind of damage by expectation-maximisation. Each kind starts with one cell."""
        cells = cells[:: 1 + len(cells) // _MAX_FITTED]
        kinds = {explanation.kind for explanations in cells for explanation in explanations}
        for _ in range(_ROUNDS):
            counts = dict.fromkeys(kinds, 1.0)
            for explanations in cells:
                for explanation, chance in zip(explanations, self._chances(explanations), strict=True):
                    counts[explanation.kind] += chance
            self._kind_shares = counts

    def score(self, explanations: Sequence[Explanation]) -> list[Scored]:
        """Return each value with the chance that it is the right one, best first."""
        scores: dict[str, float] = defaultdict(float)
        likeliest: dict[str, tuple[float, str]] = {}
        for (value, kind, _), chance in zip(explanations, self._chances(explanations), strict=True):
            if value is not None:
                scores[value] += chance
                likeliest[value] = max(likeliest.get(value, (0, "")), (chance, kind))
        scored = [Scored(value, likeliest[value][1], score) for value, score in scores.items()]
        return sorted(scored, key=lambda option: (-option.score, option.value))

    def _chances(self, explanations: Sequence[Explanation]) -> list[float]:
        weights = [explanation.weight * self._kind_shares.get(explanation.kind, 1) for explanation in explanations]
        total = sum(weights)
        return [weight / total for weight in weights]

    def _log_prior(self, value: str, shares: Shares) -> float:
        as_new_value = -math.log(len(self._allowed)) if value in self._allowed else self._model.log_chance(value)
        return float(logaddexp(_log(shares.of(value)), math.log(shares.of_none) + as_new_value))


def _log(chance: float) -> float:
    return math.log(chance) if chance else -math.inf
