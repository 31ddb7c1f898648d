"""Learns from people's answers which origin of the rows is right in which column.

Say several websites report one flight's departure. Each website is an *origin*, and the flight is the *thing* that
they report on. The *subject* is the column that names the flight. An origin's *record* counts the things on which it
agreed with people's answers. Origins copy each other, so a value is only as good as the best origin that states it.

    trusts   Chooses the subject of each column, and the one column that names the origins
    Claims   Tabulates one column: who states what, and who was right
    Trust    Finds the best origin for a thing, and tests that method on the answered things (leave-one-out)

A `hidden_thing` is left out of the records, so that an answer never helps to predict itself.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from dqx_heal.judgement.confidence import Trials, rounded_down
from dqx_heal.judgement.error_bound import bound_in_rounds
from dqx_heal.judgement.sample import Sample, WaitingRow
from dqx_heal.judgement.thresholds import (
    LESSON_CONFIDENCE,
    MAX_ORIGIN_ERROR,
    MIN_BAYES_FACTOR,
    MIN_SUBJECT_STRENGTH,
    ODDS_OVER_RIVAL,
    TRUSTED_ORIGIN,
)
from dqx_heal.judgement.witnesses.peer_witness import Vote
from dqx_heal.model.lesson import Answer, Lesson, lesson_id
from dqx_heal.model.reasons import lesson_evidence as evidence
from dqx_heal.model.reasons.peer_evidence import OriginStatesIt
from dqx_heal.model.reasons.reason import Cell, combine

_MAX_FLAGGED = 0.2  # a column that is flagged in a larger share of the waiting rows cannot name things or origins
_MAX_ORIGINS = 500
_MAX_NAMED = 8
_MAX_PRIOR_WEIGHT = 4  # an origin's record in other columns counts as at most this many answers in this one


def subject_of(sample: Sample, column: str) -> str | None:
    """Return the seldom flagged column that best predicts this one, such as `flight` for `departure`."""
    others = (name for name in _seldom_flagged(sample) if name != column)
    strengths = {name: sample.dependencies.association((name,), column).strength for name in others}
    return max(
        (name for name in strengths if strengths[name] >= MIN_SUBJECT_STRENGTH), key=strengths.__getitem__, default=None
    )


def origins_in(sample: Sample) -> list[str]:
    """Return the columns that could name the origins."""
    return [name for name in _seldom_flagged(sample) if 1 < len(sample.good_values(name).counts) <= _MAX_ORIGINS]


def _seldom_flagged(sample: Sample) -> list[str]:
    flagged = Counter(name for row in sample.waiting for name in sample.flagged(row.violations))
    return [name for name in sample.columns if flagged[name] <= _MAX_FLAGGED * len(sample.waiting)]


def _gives_true_value(sample: Sample, answer: Answer, column: str) -> bool:
    """Tell whether the person typed this cell, or kept it although the row waited under a rule about it.

    Say a row waited under a rule on `departure`, and a second rule flagged `arrival`. A kept `departure` counts. A kept
    `arrival` does not: the person may have seen a fix of ours in it, which has been taken out since.
    """
    if not answer.has_checked(column) or not answer.after.get(column):
        return False
    cause = answer.violations[0] if answer.violations else None
    if answer.changed(column) or cause is None or cause not in sample.signatures:
        return True
    return column in sample.flagged([cause])


class Claims:
    """What each origin states in one column about each thing, and how that compares with people's answers."""

    def __init__(
        self, sample: Sample, answers: Sequence[Answer], column: str, subject: str, origin_column: str
    ) -> None:
        self.column = column
        self.subject = subject
        self.origin_column = origin_column
        self.answers = [answer for answer in answers if _gives_true_value(sample, answer, column)]
        self.stated_by_thing = self._stated_values(sample)  # {"UA-12": {"a.com": "7:10", "b.com": "7:25"}}
        self.answer_by_thing = self._answered_values()  # {"UA-12": "7:10"}
        self.was_right: dict[str, dict[str, bool]] = defaultdict(dict)  # {"a.com": {"UA-12": True}, "b.com": ...}
        for thing, truth in self.answer_by_thing.items():
            for origin, value in self.stated_by_thing[thing].items() if truth else ():
                self.was_right[origin][thing] = value == truth

    def _stated_values(self, sample: Sample) -> dict[str, dict[str, str]]:
        """Return each origin's value for each thing. An origin that states several for one thing is left out there."""
        stated: dict[tuple[str | None, str | None], set[str | None]] = defaultdict(set)
        for row in sample.trusted:
            stated[row.get(self.subject), row.get(self.origin_column)] |= {row.get(self.column)} - {None}
        for answer in self.answers:  # the origin stated what was delivered, and not the person's correction
            delivered = None if self.column in answer.flagged else answer.before.get(self.column)
            stated[answer.after.get(self.subject), answer.before.get(self.origin_column)] = {delivered}
        by_thing: dict[str, dict[str, str]] = defaultdict(dict)
        for (thing, origin), values in stated.items():
            if thing and origin and len(values) == 1 and (value := values.pop()):
                by_thing[thing][origin] = value
        return by_thing

    def _answered_values(self) -> dict[str, str | None]:
        """Return the value that people gave for each thing, or None if their answers differ."""
        answered = defaultdict(set)
        for answer in self.answers:
            answered[answer.after.get(self.subject) or ""].add(answer.after[self.column])
        return {thing: values.pop() if len(values) == 1 else None for thing, values in answered.items()}

    def record(self, origin: str, hidden_thing: str | None = None) -> Trials:
        """Count how often the origin was right."""
        return Trials.of(right for thing, right in self.was_right.get(origin, {}).items() if thing != hidden_thing)

    @property
    def log_bayes_factor(self) -> float:
        """Return the evidence that each origin has an accuracy of its own, against one accuracy for all."""
        records = [self.record(origin) for origin in self.was_right]
        return sum(map(_log_likelihood, records)) - _log_likelihood(sum(records, Trials()))


def _log_likelihood(record: Trials) -> float:
    """Return the log of the record's marginal likelihood, under Jeffreys's prior for the accuracy."""
    beta = math.lgamma(record.right + 0.5) + math.lgamma(record.wrong + 0.5) - math.lgamma(record.total + 1)
    return beta - math.log(math.pi)


class Trust:
    """Which origins to trust in one column. `all_claims` are those of all columns with the same origin column."""

    def __init__(self, claims: Claims, all_claims: Sequence[Claims]) -> None:
        self.claims = claims
        self._others = [other for other in all_claims if other is not claims]
        self._may_replace_values = any(  # people have corrected stated values, and not only filled empty cells
            answer.before.get(each.column) and answer.changed(each.column)
            for each in all_claims
            for answer in each.answers
        )
        self._best_origin = cache(self._find_best_origin)

    def lesson(self, all_trusts: Sequence["Trust"]) -> Lesson:
        """Return this column's lesson. Its error bound pools the trials of all columns, this one included."""
        claims = self.claims
        trials = sum((trust._leave_one_out_trials for trust in all_trusts), Trials())
        error_bound = bound_in_rounds(trials.wrong, trials.total)
        reliable = [origin for origin in claims.was_right if self._reliability(origin) >= TRUSTED_ORIGIN]
        reliable.sort(key=lambda origin: -claims.record(origin).total)
        named = [Cell(column=claims.origin_column, value=origin) for origin in reliable[:_MAX_NAMED]]
        columns = {"subject": claims.subject, "origin": claims.origin_column}
        says = evidence.TrustOrigins(**columns, trusted=named) if named else evidence.TrustNobodyYet(**columns)
        lesson = Lesson(
            id=lesson_id("trust", claims.column),
            kind="trust",
            column=claims.column,
            says=says,
            confidence=rounded_down(1 - error_bound),
        ).with_answers(claims.answers)
        if error_bound <= MAX_ORIGIN_ERROR:
            return lesson
        return lesson.with_status("unconfirmed", evidence.NeedsMoreAnswers())

    def vote_for(self, row: WaitingRow, lesson: Lesson) -> Vote | None:
        """Return the value that the row should have, or None if we know of no better one than its own.

        If people have answered about the row's thing, that is their answer, provided that an origin states it too. It
        may merge even while the lesson is unconfirmed. For any other thing it is the best origin's value, which may
        merge only under an active lesson.
        """
        claims = self.claims
        thing = row.cells.get(claims.subject) or ""
        is_answered = thing in claims.answer_by_thing
        origin = self._origin_that_states_answer(thing) if is_answered else self._best_origin(thing)
        if not origin:
            return None
        value = claims.stated_by_thing[thing][origin]
        own_value = row.cells.get(claims.column)
        if value == own_value or (own_value and not self._may_replace_values):
            return None
        record = claims.record(origin)
        named = Cell(column=claims.origin_column, value=origin)
        reason = combine(
            OriginStatesIt(origin=claims.origin_column, source=named, right=record.right, answers=record.total),
            evidence.AnsweredSameThing(subject=claims.subject) if is_answered else lesson.evidence,
        )
        if is_answered and lesson.status in ("active", "unconfirmed"):
            return Vote(claims.column, value, (claims.subject,), reason, LESSON_CONFIDENCE)
        doubt = None if lesson.status == "active" else lesson.why
        return Vote(claims.column, value, (claims.subject,), reason, lesson.confidence, doubt)

    def _origin_that_states_answer(self, thing: str) -> str | None:
        """Return the most reliable origin that agrees with people's answer. If there is a best origin, it must."""
        values = self.claims.stated_by_thing.get(thing, {})
        best = self._best_origin(thing)
        origins = [best] if best else sorted(values, key=lambda origin: -self._reliability(origin, thing))
        return next((origin for origin in origins if values[origin] == self.claims.answer_by_thing[thing]), None)

    @cached_property
    def _leave_one_out_trials(self) -> Trials:
        """Hide the answers about each thing in turn, and see whether the best origin is right about it."""
        return Trials.of(
            self.claims.stated_by_thing[thing][origin] == truth
            for thing, truth in self.claims.answer_by_thing.items()
            if truth and (origin := self._best_origin(thing))
        )

    def _find_best_origin(self, thing: str) -> str | None:
        """Return the origin that is far more reliable than all that disagree, going by answers about other things.

        Each origin that disagrees must have been wrong before. One that never was may be right here too.
        """
        values = self.claims.stated_by_thing.get(thing, {})
        reliability = {origin: self._reliability(origin, thing) for origin in sorted(values)}
        if not (origin := max(reliability, key=reliability.__getitem__, default=None)):
            return None
        best = reliability[origin]
        rivals = [other for other in values if values[other] != values[origin]]
        rival = max(map(reliability.__getitem__, rivals), default=0)
        has_far_better_odds = best * (1 - rival) >= ODDS_OVER_RIVAL * rival * (1 - best)  # odds are p / (1 - p)
        is_far_ahead = best >= TRUSTED_ORIGIN and has_far_better_odds
        return origin if is_far_ahead and all(self._was_ever_wrong(other, thing) for other in rivals) else None

    def _reliability(self, origin: str, hidden_thing: str | None = None) -> float:
        """Estimate the origin's accuracy in this column, with its record in the other columns as the prior."""
        here = self.claims.record(origin, hidden_thing)
        elsewhere = sum((other.record(origin, hidden_thing) for other in self._others), Trials())
        prior_weight = min(_MAX_PRIOR_WEIGHT, elsewhere.total + 1)
        prior_right = prior_weight * (elsewhere.right + 0.5) / (elsewhere.total + 1)  # pseudo-counts: 0.5 right of 1
        return (here.right + prior_right) / (here.total + prior_weight)

    def _was_ever_wrong(self, origin: str, hidden_thing: str | None) -> bool:
        return any(claims.record(origin, hidden_thing).wrong for claims in (self.claims, *self._others))


def trusts(sample: Sample, answers: Sequence[Answer], columns: Sequence[str]) -> Iterator[Trust]:
    """Yield a `Trust` for each column. The origin column is the one that best separates right rows from wrong ones."""
    subjects = {column: subject for column in columns if (subject := subject_of(sample, column))}
    claims_per_origin_column = []
    for origin_column in origins_in(sample) if subjects else ():
        usable = [(column, subject) for column, subject in subjects.items() if origin_column not in (column, subject)]
        claims_per_origin_column.append(
            [Claims(sample, answers, column, subject, origin_column) for column, subject in usable]
        )
    best = max(claims_per_origin_column, key=_total_log_bayes_factor, default=[])
    if _total_log_bayes_factor(best) >= math.log(MIN_BAYES_FACTOR):
        yield from (Trust(claims, best) for claims in best if claims.answer_by_thing)


def _total_log_bayes_factor(all_claims: Sequence[Claims]) -> float:
    return sum(claims.log_bayes_factor for claims in all_claims)
