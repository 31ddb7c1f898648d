"""Weighs each guess for a cell against the others, against "the cell is right", and against "none of these".

This is Bayes' rule over a mixture model. An *explanation* of a flagged cell is the value that was meant and a kind of
damage. Its weight is P(that value) * P(this cell | that value and kind). Say `status` allows `shipped` (60 good rows)
and `placed` (40), no other column predicts it, and a cell says `shiped`:

    Meant       Kind            Weight                                                   Relative to the largest
    `shipped`   near_spelling   P(`shipped`) * P(this typo) = 0.6 * 1/420                0.31
    `shiped`    AS_IT_STANDS    P(a new value of this column is spelt so)                1
    any value   UNRELATED       P(that value) * P(six random characters are `shiped`)    almost 0

So `shipped` scores 0.31 / 1.31 = 0.24. After `learn_damage_kinds`, each weight is multiplied by how common its kind is
in the column. If the other flagged values are `plcaed` and `shipxed`, typos are common, and the score rises to 0.39.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from numpy import logaddexp

from dqx_heal.judgement.rank.text_model import ALPHABET, TextModel, log_chance_as_noise
from dqx_heal.judgement.rank.weighted_vote import VoteResult
from dqx_heal.judgement.sample import GoodValues
from dqx_heal.judgement.suggest.guess import Guess

# Two kinds of damage besides those that guesses name.
UNRELATED = "peers"  # the cell is empty or noise, so only other rows can say what it was
AS_IT_STANDS = "as_it_stands"  # the cell is right, so the rule lacks it or another cell is the wrong one
_MAX_FITTED = 500  # distinct flagged values
_EM_ROUNDS = 10
_MAX_COST_OF_REFORMATTING = 0.5  # a guess that costs no more only reads the cell in another format
_NOISE_THAT_READS_WELL = 0.01  # the chance that random characters can be read so


class Explanation(NamedTuple):
    """One way in which the cell may have come about: the value that was meant, and the kind of damage."""

    value: str | None  # what was meant; None for a value that nobody guessed
    kind: str
    weight: float  # relative to the cell's likeliest explanation, which has 1


@dataclass(frozen=True)
class Scored:
    value: str
    kind: str  # that of its likeliest explanation
    score: float


class Scorer:
    """Scores the cells of one column. Call `explain` for each, then `learn_damage_kinds` on some, then `score`."""

    def __init__(self, good: GoodValues, allowed: Collection[str]) -> None:
        self._model = TextModel(good)
        self._allowed = set(allowed)
        self._cells_by_kind: dict[str, float] = {}  # how many cells each kind of damage is estimated to explain

    def explain(
        self,
        seen: str | None,
        recurrences: int,
        vote: VoteResult,
        guesses: Collection[Guess],
        peer_values: Iterable[str],
    ) -> list[Explanation]:
        """List the explanations for one cell, with weights that ignore how common each kind of damage is.

        `seen` is the cell, or None if it is missing. `recurrences` counts the waiting rows with such a cell. `vote`
        gives each value's chance going by the rest of the row, and `peer_values` are the values that it suggests.
        """
        log_noise = log_chance_as_noise(seen) if seen else 0
        log_priors = {value: self._log_prior(value, vote) for value in peer_values}
        in_logs: list[tuple[str | None, str, float]] = []  # as `Explanation`, with the weight's logarithm

        # A guess is right. Its `fit` is the share of the cell that it explains. The rest goes to "none of these".
        for guess in guesses:
            log_priors[guess.value] = self._log_prior(guess.value, vote)
            # `cost` counts characters typed at random, so P(cell | value) is ALPHABET ** -cost.
            log_weight = log_priors[guess.value] - guess.cost * math.log(ALPHABET)
            in_logs.append((guess.value, guess.kind, log_weight + _log(guess.fit)))
            in_logs.append((None, guess.kind, log_weight + _log(1 - guess.fit)))

        # The cell is right. `left_open` is 1 if the rest of the row predicts nothing, and near 0 if it is decisive.
        if seen and recurrences:  # noise does not repeat itself
            in_logs.append((seen, AS_IT_STANDS, log_noise + math.log(recurrences * vote.left_open)))
        if seen:  # good rows have it, or it looks like their values
            in_logs.append((seen, AS_IT_STANDS, logaddexp(_log(vote.share_of(seen)), self._model.log_chance(seen))))

        # The cell is noise, in place of a value named so far or of one that nobody guessed.
        if any(guess.cost <= _MAX_COST_OF_REFORMATTING and guess.fit == 1 for guess in guesses):
            log_noise += math.log(_NOISE_THAT_READS_WELL)
        in_logs += [(value, UNRELATED, log_prior + log_noise) for value, log_prior in log_priors.items()]
        unguessed = max(1 - sum(map(math.exp, log_priors.values())), vote.of_none / 2)  # the floor keeps it above 0
        if seen and (seen.isupper() or seen.islower() or seen.istitle()):
            unguessed += vote.left_open  # it may be a word that no suggester knows, such as `CXL`
        in_logs.append((None, UNRELATED, math.log(unguessed) + log_noise))

        largest = max(log_weight for _, _, log_weight in in_logs)
        return [Explanation(value, kind, math.exp(log_weight - largest)) for value, kind, log_weight in in_logs]

    def learn_damage_kinds(self, cells: Sequence[Sequence[Explanation]]) -> None:
        """Estimate how common each kind of damage is, by expectation-maximisation with a pseudo-count of 1."""
        cells = cells[:: 1 + len(cells) // _MAX_FITTED]
        kinds = {explanation.kind for explanations in cells for explanation in explanations}
        for _ in range(_EM_ROUNDS):
            counts = dict.fromkeys(kinds, 1.0)
            for explanations in cells:
                for explanation, chance in zip(explanations, self._chances(explanations), strict=True):
                    counts[explanation.kind] += chance
            self._cells_by_kind = counts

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
        """Return each explanation's posterior probability. Before `learn_damage_kinds`, all kinds count alike."""
        weights = [explanation.weight * self._cells_by_kind.get(explanation.kind, 1) for explanation in explanations]
        total = sum(weights)
        return [weight / total for weight in weights]

    def _log_prior(self, value: str, vote: VoteResult) -> float:
        """Return log P(value): its share of the vote, plus its part of the share kept for values that no row has."""
        as_new_value = -math.log(len(self._allowed)) if value in self._allowed else self._model.log_chance(value)
        return float(logaddexp(_log(vote.share_of(value)), math.log(vote.of_none) + as_new_value))


def _log(chance: float) -> float:
    return math.log(chance) if chance else -math.inf
