"""Whom to trust. Where the rows about one thing disagree, the answers show which origins are right in which column.

Origins copy each other, so their number counts for nothing: a value is as good as the best origin that states it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from dqx_heal.judgement.dependencies import Dependencies
from dqx_heal.judgement.rehearsal import Rehearsal
from dqx_heal.judgement.sample import Row, Sample
from dqx_heal.model.lesson import Answer, Lesson, labels, lesson_id

Claims = dict[str, str]  # by origin, the value that it states about one thing
MIN_TIE, MAX_FLAGGED, MAX_ORIGINS = 0.25, 0.2, 500
TRUSTED, ODDS_OVER_RIVAL = 0.95, 8
MIN_THINGS = 10  # answered; of many origins, some are right a few times running by luck
OTHER_COLUMNS = 4  # answers that an origin's record in the other columns is worth
EVIDENCE = math.log(100)  # how much likelier the answers must be if origins differ than if they do not


def subject_of(sample: Sample, table: Dependencies, column: str) -> str | None:
    """The seldom flagged column that best tells which rows are about the same thing as far as this one goes."""
    ties = {name: table.tie(name, column).strength for name in _dependable(sample) if name != column}
    return max((name for name in ties if ties[name] >= MIN_TIE), key=ties.__getitem__, default=None)


def _dependable(sample: Sample) -> list[str]:
    flagged = Counter(name for row in sample.waiting for name in sample.flagged(row.violations))
    names = [name for name in (sample.trusted or [{}])[0] if name not in sample.derived]
    return [name for name in names if flagged[name] <= MAX_FLAGGED * len(sample.waiting)]


@dataclass(frozen=True)
class Poll:
    """What each origin states in one column about each thing, and what people answered."""

    column: str
    subject: str
    origin: str
    claims: Mapping[str, Claims]
    answers: Mapping[str, Sequence[Answer]]

    @classmethod
    def of(cls, sample: Sample, answers: Sequence[Answer], column: str, subject: str, origin: str) -> "Poll":
        """A row that a person corrected speaks for its origin as it came, not as it was left."""
        stated: dict[tuple[str | None, str | None], set[str | None]] = defaultdict(set)
        for row in sample.trusted:
            stated[row.get(subject), row.get(origin)] |= {row.get(column)} - {None}
        given = defaultdict(list)
        for answer in (answer for answer in answers if answer.speaks_of(column) and answer.after.get(column)):
            came = None if column in answer.flagged else answer.before.get(column)
            stated[answer.after.get(subject), answer.before.get(origin)] = {came}
            given[answer.after.get(subject) or ""].append(answer)
        claims: dict[str, Claims] = defaultdict(dict)
        for (thing, source), values in stated.items():
            if thing and source and len(values) == 1 and (value := values.pop()):
                claims[thing][source] = value
        return cls(column, subject, origin, dict(claims), {t: own for t, own in given.items() if t in claims})

    @cached_property
    def truths(self) -> dict[str, str | None]:
        """None where the answers about a thing differ."""
        values = {thing: {answer.after[self.column] for answer in own} for thing, own in self.answers.items()}
        return {thing: own.pop() if len(own) == 1 else None for thing, own in values.items()}

    @cached_property
    def marks(self) -> dict[str, dict[str, bool]]:
        """For each origin, whether it was right about each answered thing."""
        found: dict[str, dict[str, bool]] = defaultdict(dict)
        for thing, truth in self.truths.items():
            for source, value in self.claims[thing].items() if truth else ():
                found[source][thing] = value == truth
        return dict(found)

    def record(self, source: str, without: str | None = None) -> Rehearsal:
        marks = [right for thing, right in self.marks.get(source, {}).items() if thing != without]
        return Rehearsal(sum(marks), len(marks))

    @property
    def evidence(self) -> float:
        """The log of the Bayes factor for an accuracy of each origin's own, against one for all."""
        records = [self.record(source) for source in self.marks]
        return sum(map(_log_likelihood, records)) - _log_likelihood(sum(records, Rehearsal()))


def _log_likelihood(record: Rehearsal) -> float:
    """Under Jeffreys's prior for the accuracy."""
    beta = math.lgamma(record.right + 0.5) + math.lgamma(record.trials - record.right + 0.5)
    return beta - math.lgamma(record.trials + 1) - math.log(math.pi)


class Trust:
    """The lesson for one column. `polls` are those of all the columns that share its origin."""

    def __init__(self, poll: Poll, polls: Sequence[Poll]) -> None:
        self.poll, self.others = poll, [other for other in polls if other is not poll]
        given = [(own.column, answer) for own in polls for answers in own.answers.values() for answer in answers]
        self.replaces = any(answer.before.get(name) and answer.changed(name) for name, answer in given)
        self._votes: dict[str, tuple[str, str] | None] = {}

    def _reliability(self, source: str, without: str | None) -> float:
        own = self.poll.record(source, without)
        elsewhere = sum((other.record(source, without) for other in self.others), Rehearsal())
        weight = min(OTHER_COLUMNS, elsewhere.trials + 1)
        return (own.right + weight * (elsewhere.right + 0.5) / (elsewhere.trials + 1)) / (own.trials + weight)

    def _was_wrong(self, source: str, without: str | None) -> bool:
        """An origin that no answer has shown wrong, or even tested, may be the one that knows."""
        records = (poll.record(source, without) for poll in (self.poll, *self.others))
        return any(record.right < record.trials for record in records)

    def _vote(self, thing: str) -> tuple[str, str] | None:
        """A value and its best origin, going by the answers about other things."""
        if thing not in self._votes:
            claims = self.poll.claims.get(thing, {})
            ranked = sorted(((self._reliability(s, thing), s) for s in claims), reverse=True)
            best, source = ranked[0] if ranked else (0, "")
            rivals = {other: own for own, other in ranked if claims[other] != claims[source]}
            rival = max(rivals.values(), default=0)
            sure = best >= TRUSTED and best * (1 - rival) >= ODDS_OVER_RIVAL * rival * (1 - best)
            sure = sure and all(self._was_wrong(other, thing) for other in rivals)
            self._votes[thing] = (claims[source], source) if sure else None
        return self._votes[thing]

    def is_contested(self, thing: str) -> bool:
        """Whether origins that no answer has shown wrong disagree about it, so that an answer would part them."""
        claims = self.poll.claims.get(thing, {})
        return len({value for source, value in claims.items() if not self._was_wrong(source, None)}) > 1

    @cached_property
    def trials(self) -> dict[str, bool]:
        """Whether the vote is right about each answered thing, with the answers about that thing hidden."""
        truths = self.poll.truths.items()
        return {thing: vote[0] == truth for thing, truth in truths if truth and (vote := self._vote(thing))}

    def lesson(self, siblings: Sequence["Trust"], needed: float) -> Lesson:
        """The columns share one way of voting, and so their trials. None is surer than its own trials show."""
        trials = [trial for trust in siblings for trial in trust.trials.items()]
        shared = Rehearsal(sum(right for _, right in trials), len(trials), len(dict(trials)))
        own = Rehearsal(sum(self.trials.values()), len(self.trials))
        poll = self.poll
        best = sorted(
            (s for s in poll.marks if self._reliability(s, None) >= TRUSTED), key=lambda s: -len(poll.marks[s])
        )
        whom = ", ".join(best[:8]) or "nobody yet"
        lesson = Lesson(
            id=lesson_id("trust", poll.column),
            kind="trust",
            column=poll.column,
            says=f"among rows with one {poll.subject}, go by {poll.origin}: trust {whom} ({own})",
            answers=labels([answer for own in poll.answers.values() for answer in own]),
            confidence=min(shared.confidence, round(own.accuracy, 3)) if own.trials > 1 else 0,
        )
        if (
            lesson.confidence >= needed
            and len({thing for trust in siblings for thing in trust.poll.truths}) >= MIN_THINGS
        ):
            return lesson
        if lesson.confidence < needed and own.right < own.trials:
            return lesson.stood("suspended", "too many answers contradict the origins that it trusts")
        return lesson.stood("unconfirmed", "too few answers stand behind it")

    def value_for(self, row: Row) -> tuple[str, str] | None:
        """The value and the reason. An answer about the same thing can only veto it, so that a slip spreads nowhere."""
        poll = self.poll
        thing, stated = row.cells.get(poll.subject) or "", row.cells.get(poll.column)
        vote = self._vote(thing)
        if (
            not vote
            or vote[0] == stated
            or poll.truths.get(thing, vote[0]) != vote[0]
            or (stated and not self.replaces)
        ):
            return None
        record = poll.record(vote[1])
        return vote[
            0
        ], f"{poll.origin} {vote[1]} states this, and agreed with {record.right} of {record.trials} answers"


def origins_in(sample: Sample) -> list[str]:
    return [name for name in _dependable(sample) if 1 < len(sample.good_values(name).counts) <= MAX_ORIGINS]


def trusts(sample: Sample, table: Dependencies, answers: Sequence[Answer], columns: Sequence[str]) -> Iterator[Trust]:
    """The origin is the column by which the rows' rightness differs most, if it differs by any."""
    subjects = {name: subject for name in columns if (subject := subject_of(sample, table, name))}
    candidates = [
        [
            Poll.of(sample, answers, name, subject, origin)
            for name, subject in subjects.items()
            if origin not in (name, subject)
        ]
        for origin in (origins_in(sample) if subjects else ())
    ]
    polls = max(candidates, key=lambda own: sum(poll.evidence for poll in own), default=[])
    if sum(poll.evidence for poll in polls) >= EVIDENCE:
        yield from (Trust(poll, polls) for poll in polls if poll.truths)
