"""Chooses a row's peers. Several columns may predict a cell, and the one most often right on good rows leads.

A *determinant* is the columns that peers share, such as `sku`. A *ballot* counts their values, such as 97 times `tea`.
A determinant's *strength* is 1 if its rows always share a value, and 0 if they do no more often than any two rows.
Its *agreement* is simply how often two of its rows share a value, which is also high if one value fills the column.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.dependencies import MAX_VOTERS, Ballot, Determinant
from dqx_heal.judgement.rank.weighted_vote import WeightedVote
from dqx_heal.judgement.sample import GoodValues, Sample
from dqx_heal.judgement.thresholds import (
    ALL_BUT_SLIPS,
    DETERMINES,
    MANY_VALUES,
    MAX_TRIALS,
    MIN_PEERS,
    RELATED,
    RELIABLE,
)
from dqx_heal.model.base import TextRow
from dqx_heal.settings.probe_settings import Probes
from dqx_heal.values.missing import is_missing_marker

_MAX_RELATED = 12
_MAX_PAIRS = 6


@dataclass(frozen=True)
class PeerPoll:
    """What the trusted rows say about one cell of a row."""

    column: str
    cells: TextRow
    flagged: Collection[str]  # the columns of the row that fail a check
    ballots: Sequence[Ballot]  # one for each determinant that other rows share
    lead: Ballot  # the surest of them
    stated: str  # the cell's own value, or "" if it is missing
    good: GoodValues  # of the column


class PeerPolls:
    """Collects the ballots for a cell. Determinants that the project has `declared` replace those found in the data."""

    def __init__(self, sample: Sample, settings: Probes, declared: Mapping[str, Sequence[str]]) -> None:
        self.sample = sample
        self.settings = settings
        self.declared = declared
        self.dependencies = sample.dependencies
        self.related = cache(self._find_related)
        self.predicted_by = cache(self._find_predicted)
        self.weighted_vote = cache(lambda column: WeightedVote(self.dependencies, column, self.related(column)))
        self.anchor = cache(self._find_anchor)
        self._determinants = cache(self._find_determinants)

    def poll(self, column: str, cells: TextRow, flagged: Collection[str]) -> PeerPoll | None:
        """Collect the ballots for a cell, and choose the one that leads.

        If the column has an anchor (see `_find_anchor`), that ballot leads. All rows of a flight are better peers than
        those that share yet more cells, because such rows may have copied one mistake.
        """

        def sureness(ballot: Ballot) -> tuple[float, ...]:
            trials = self.trials(ballot, column)
            is_agreed = self.is_agreed(ballot)
            is_unflagged = not any(name in flagged for name in ballot.determinant)
            is_anchor = is_unflagged and ballot.determinant == self.anchor(column)
            is_reliable = is_agreed and trials.accuracy >= RELIABLE
            confidence = min(trials.confidence, ballot.share(ballot.value))
            return is_anchor, is_reliable, is_agreed, is_unflagged, confidence, ballot.support  # compared in this order

        ballots = self.ballots(column, cells)
        if not ballots:
            return None
        good = self.sample.good_values(column)
        stated = "" if is_missing_marker(cells.get(column), good.counts) else cells[column] or ""
        return PeerPoll(column, cells, flagged, ballots, max(ballots, key=sureness), stated, good)

    def ballots(self, column: str, cells: TextRow) -> list[Ballot]:
        ballots = (self.dependencies.ballot(determinant, column, cells) for determinant in self._determinants(column))
        return list(filter(None, ballots))

    def decisive(self, ballots: Iterable[Ballot], column: str) -> Iterator[Ballot]:
        """Yield the ballots that are strong enough to object to a value. A loose dependency needs several rows."""
        for ballot in ballots:
            association = self.dependencies.association(ballot.determinant, column)
            if association.strength >= DETERMINES and (association.agreement >= RELIABLE or ballot.size >= MIN_PEERS):
                yield ballot

    def trials(self, ballot: Ballot, column: str) -> Trials:
        """Return how often a vote of this size is right about trusted rows. A large group is its own test."""
        if ballot.support >= MAX_TRIALS and ballot.share(ballot.value) >= ALL_BUT_SLIPS:
            return Trials(ballot.support, ballot.size)
        return self.dependencies.try_vote(ballot.determinant, column, min(ballot.support, MAX_VOTERS))

    def is_agreed(self, ballot: Ballot) -> bool:
        return ballot.is_agreed(self.settings.min_peers or 1, self.settings.peer_agreement)

    def strength(self, determinant: Determinant, column: str) -> float:
        return self.dependencies.association(determinant, column).strength

    def _find_related(self, column: str) -> list[str]:
        """Return the columns that say something about this one, the best determinant first."""
        related = [
            other
            for other in self.sample.columns
            if other != column and max(self.strength((other,), column), self.strength((column,), other)) >= RELATED
        ]
        related.sort(key=lambda other: (-self.strength((other,), column), other))
        return list(self.declared.get(column) or related[:_MAX_RELATED])

    def _find_determinants(self, column: str) -> list[Determinant]:
        """Return the columns that predict this one, and pairs that halve the error: strength 0.6 becomes over 0.8."""
        alone = {other: self.strength((other,), column) for other in self.related(column)}

        def halves_the_error(pair: tuple[str, str]) -> bool:
            best_alone = max(alone[pair[0]], alone[pair[1]], RELATED)
            return self.strength(pair, column) > (best_alone + 1) / 2

        imperfect = [other for other in alone if alone[other] < 1]
        pairs = [pair for pair in combinations(imperfect, 2) if halves_the_error(pair)]
        pairs.sort(key=lambda pair: -self.dependencies.try_vote(pair, column, voters=1).right)
        singles = [(other,) for other in alone if alone[other] >= RELATED]
        declared = [tuple(alone)] if self.declared.get(column) else []
        return list(dict.fromkeys([*singles, *pairs[:_MAX_PAIRS], *declared]))

    def _find_predicted(self, determinant: Determinant, strength: float) -> list[str]:
        """Return the columns in which rows that share the determinant are alike."""
        columns = [column for column in self.sample.columns if column not in (*determinant, *self.sample.protected)]
        associations = {column: self.dependencies.association(determinant, column) for column in columns}
        return [
            column
            for column, association in associations.items()
            if association.strength >= strength or association.agreement >= RELIABLE
        ]

    def _find_anchor(self, column: str) -> Determinant | None:
        """Return the *anchor* of a noisy column: the column that names what it is about, as a flight for its times.

        A column is noisy if no other predicts it reliably. One with few values, such as a way to pay, has no anchor.
        """
        associations = {other: self.dependencies.association((other,), column) for other in self.related(column)}
        if len(self.dependencies.values(column)) < MANY_VALUES or any(
            association.agreement >= RELIABLE for association in associations.values()
        ):
            return None
        # A flight tells its time, and the time tells the flight. The weaker of the two directions counts.
        mutual = {other: min(each.strength, self.strength((column,), other)) for other, each in associations.items()}
        best = max(mutual, key=mutual.__getitem__, default="")
        return (best,) if mutual.get(best, 0) >= DETERMINES else None
