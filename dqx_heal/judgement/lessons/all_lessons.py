"""Gathers all the lessons that people's answers teach, and applies them to a sample.

A lesson about *values* rewrites a cell from its own text: `U.K.` means `GB`, or `ORD-123` becomes `000123`.

A lesson about *trust* takes the cell from another row. Say several websites (the *origins*) report the departure of one
flight (`flight` is the *subject* column). If answers show that one website is reliable, its time fills the others'.

An `active` lesson merges rows, an `unconfirmed` one makes suggestions, and a `suspended` or `withdrawn` one is unused.
A lesson *settles* a value if it is active, covers the value, and has no doubt about its result.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from typing import Any

from dqx_heal.judgement.by_example.programs import Steps
from dqx_heal.judgement.lessons.given_lessons import lessons_from_causes, lessons_from_values
from dqx_heal.judgement.lessons.trust import Trust, origins_in, subject_of, trusts
from dqx_heal.judgement.lessons.value_lessons import ValueLesson, mappings, mappings_from_marks, transforms
from dqx_heal.judgement.sample import Sample, WaitingRow
from dqx_heal.judgement.suggested_cells import suggest_cells
from dqx_heal.judgement.thresholds import IMPLIES
from dqx_heal.judgement.vetoes import ChangeBasis, Vetoes
from dqx_heal.judgement.weighing import Candidate, Judge
from dqx_heal.judgement.witnesses.peer_witness import Vote
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model.base import TextRow
from dqx_heal.model.fix import Fix, RowFix
from dqx_heal.model.lesson import LESSON, TRUST, Answer, Lesson
from dqx_heal.model.reasons import lesson_evidence as evidence
from dqx_heal.model.reasons.reason import NoReason, Reason, combine
from dqx_heal.model.reasons.value_evidence import NothingVouches
from dqx_heal.model.steps import MapValues
from dqx_heal.model.suggestion import Suggestion
from dqx_heal.model.violation import Signature

MAX_FIXES = 40  # of one signature in one pass; lessons beyond these are combined into one mapping
_LessonByValue = dict[str, ValueLesson]  # the lesson for each flagged value


class AllLessons:
    """All the lessons of a dataset. `min_confidence` is the confidence that a fix needs to merge.

    Only a heal (`in_heal`) has the rows to test a lesson against peers. Other callers reuse the last heal's result.
    """

    def __init__(self, sample: Sample, min_confidence: float, in_heal: bool = False) -> None:
        self.sample = sample
        self.min_confidence = min_confidence
        self.in_heal = in_heal
        self.answers = sample.teaching.answers
        # The flagged columns that people have corrected.
        self.corrected_columns = sorted(
            {name for answer in self.answers for name in answer.flagged if answer.changed(name)}
        )
        self.lessons_for = cache(self._find_lessons_for)

    def for_sample(self, sample: Sample) -> "AllLessons":
        """Return the lessons for a sample with more rows. Those about values stay, and trust is worked out anew."""
        if sample is self.sample:
            return self
        all_lessons = AllLessons(replace(sample, teaching=self.sample.teaching), self.min_confidence, self.in_heal)
        all_lessons.value_lessons = self.value_lessons
        return all_lessons

    @cached_property
    def value_lessons(self) -> list[ValueLesson]:
        """Return the lessons about values. What a person gave outright comes first."""
        given = [*lessons_from_values(self.sample), *lessons_from_causes(self.sample)]
        row_answers = [answer for answer in self.answers if not answer.steps]  # the others are about whole causes
        learnt = self._learn(row_answers, self.corrected_columns)
        learnt = [self._relearn_if_withdrawn(taught, row_answers) for taught in learnt]
        marked = map(self._tested_against_peers, mappings_from_marks(self.sample))
        distinct: dict[str, ValueLesson] = {}
        for taught in (*given, *learnt, *marked):
            distinct.setdefault(taught.lesson.id, replace(taught, lesson=self.unless_refused(taught.lesson)))
        return list(distinct.values())

    def _learn(self, answers: Sequence[Answer], columns: Sequence[str]) -> list[ValueLesson]:
        learnt = (learn(self.sample, answers, column) for learn in (mappings, transforms) for column in columns)
        return [self._tested_against_peers(taught) for taught in chain.from_iterable(learnt)]

    def _relearn_if_withdrawn(self, taught: ValueLesson, answers: Sequence[Answer]) -> ValueLesson:
        """Return a withdrawn lesson as later answers alone teach it, if they do. Otherwise return `taught`.

        Two answers teach it on Monday, and it is withdrawn on Tuesday. An answer on Wednesday is then its first.
        """
        decided_since_withdrawal = self.sample.teaching.decided_since.get(taught.lesson.id, frozenset())
        later_answers = [answer for answer in answers if answer.decision_id in decided_since_withdrawal]
        relearnt = self._learn(later_answers, [taught.lesson.column]) if later_answers else []
        return next((each for each in relearnt if each.lesson.id == taught.lesson.id), taught)

    @cached_property
    def trust_lessons(self) -> list[tuple[Lesson, Trust]]:
        """Return the lessons on trust. Answers about withdrawn rows teach none."""
        return self._learn_trust([answer for answer in self.answers if not answer.is_withdrawn])

    @cached_property
    def _trust_lessons_with_withdrawn(self) -> list[tuple[Lesson, Trust]]:
        """Return the lessons on trust if answers about withdrawn rows count too. These can only hold a row back."""
        has_withdrawn = any(answer.is_withdrawn for answer in self.answers)
        return self._learn_trust(self.answers) if has_withdrawn else self.trust_lessons

    def _learn_trust(self, answers: Sequence[Answer]) -> list[tuple[Lesson, Trust]]:
        columns = [
            name for name in self.corrected_columns if name in self.sample.columns and name not in self.sample.protected
        ]
        all_trusts = list(trusts(self.sample, answers, columns))
        return [(self.unless_refused(trust.lesson(all_trusts)), trust) for trust in all_trusts]

    def _sure_vote(self, row: WaitingRow, lesson: Lesson, trust: Trust) -> Vote | None:
        """Return the lesson's vote if it is beyond doubt, also when the answers about withdrawn rows are counted."""
        vote = trust.vote_for(row, lesson)
        if not vote or vote.doubt:
            return None
        for other_lesson, other_trust in self._trust_lessons_with_withdrawn:
            if other_lesson.id == lesson.id:
                second_vote = other_trust.vote_for(row, other_lesson)
                if second_vote and not second_vote.doubt and second_vote.value == vote.value:
                    return vote
        return None

    @property
    def possible_origins(self) -> list[str]:
        """Return the columns that a narrower sample must keep, for the answers to show whom to trust."""
        return origins_in(self.sample) if self.corrected_columns else []

    @property
    def lessons(self) -> list[Lesson]:
        return [*(lesson for lesson, _ in self.trust_lessons), *(taught.lesson for taught in self.value_lessons)]

    @property
    def judged_by_rows(self) -> list[Lesson]:
        """Return the lessons that a heal saves, since other callers lack the rows to judge them."""
        return [lesson for lesson in self.lessons if lesson.kind == "trust" or _is_doubted_by_peers(lesson)]

    def unless_refused(self, lesson: Lesson) -> Lesson:
        """Return the lesson, as withdrawn or suspended if a person has said so."""
        teaching = self.sample.teaching
        decided_since_withdrawal = teaching.decided_since.get(lesson.id, frozenset())
        was_taught_again = bool(lesson.decision_ids) and decided_since_withdrawal.issuperset(lesson.decision_ids)
        if lesson.id in teaching.withdrawn_lessons and not was_taught_again:
            return lesson.with_status("withdrawn", evidence.LessonWithdrawn())
        if any(lesson.id in fix.lesson_ids for fix in teaching.refused):
            return lesson.with_status("suspended", evidence.LessonUndone())
        return lesson

    def _tested_against_peers(self, taught: ValueLesson) -> ValueLesson:
        """Return the lesson, as unconfirmed if the peers of most rows that it would change have another value.

        Two answers may turn `misc` into `tea` only because both rows are for one sku. Other skus' peers reveal that.
        """
        lesson = taught.lesson
        column = lesson.column
        if lesson.status != "active":
            return taught
        if not self.in_heal:  # reuse the last heal's doubt, if the lesson still rests on the same answers
            for saved in filter(_is_doubted_by_peers, self.sample.teaching.saved_lessons):
                if (saved.id, saved.answers) == (lesson.id, lesson.answers):
                    return replace(taught, lesson=saved)
            return taught
        subject = subject_of(self.sample, column)
        if not subject or self.sample.dependencies.association((subject,), column).strength < IMPLIES:
            return taught
        agreeing = {}  # by flagged value and subject (such as the sku): whether a peer has the lesson's result
        for value in filter(taught.steps_for, self.sample.flagged_counts(column)):
            for row in self.sample.waiting_with(column, value):
                if peers := self.sample.dependencies.ballot((subject,), column, row.cells):
                    agreeing[value, row.cells[subject]] = taught.result(value) in peers.counts
        if len(agreeing) > 1 and sum(agreeing.values()) < len(agreeing) / 2:
            return replace(taught, lesson=lesson.with_status("unconfirmed", evidence.MostPeersDisagree(column=subject)))
        return taught

    def _find_lessons_for(self, column: str, value: str) -> list[ValueLesson]:
        """Return the lessons that would change this value, active ones first."""
        covering = [taught for taught in self._usable[column] if taught.steps_for(value)]
        return sorted(covering, key=lambda taught: not taught.settles(value))

    @cached_property
    def _usable(self) -> dict[str, list[ValueLesson]]:
        usable = defaultdict(list)
        for taught in self.value_lessons:
            if taught.lesson.status in ("active", "unconfirmed"):
                usable[taught.lesson.column].append(taught)
        return usable

    def candidates(self, signature: Signature, judge: Judge) -> Iterator[Candidate]:
        """Yield a candidate for each set of steps that lessons give for the sampled values, commonest first."""
        if not self.value_lessons:
            return
        for column in signature.columns:
            groups = self._group_by_steps(signature, column)
            for group in groups[:MAX_FIXES]:
                value, first = next(iter(group.items()))
                yield _candidate(signature, first.steps_for(value) or (), group, judge)
            yield from _combine_into_mappings(signature, groups[MAX_FIXES:], judge)

    def _group_by_steps(self, signature: Signature, column: str) -> list[_LessonByValue]:
        """Group the failing values by the steps of their best lesson, most rows first. Given and learnt stay apart."""
        rows = self.sample.flagged_counts(column)
        groups: dict[tuple[str, bool], _LessonByValue] = defaultdict(dict)
        for value in self.sample.failing_values(signature.id, column):
            if covering := self.lessons_for(column, value):
                best = covering[0]
                groups[repr(best.steps_for(value)), best.is_given][value] = best
        return sorted(groups.values(), key=lambda group: -sum(rows[value] for value in group))

    def row_fixes(self, signature: Signature, rows: Sequence[WaitingRow]) -> Iterator[RowFix]:
        """Yield a fix for each row for which a trusted origin states a value."""
        for lesson, trust in self._trusts_for(signature):
            fix = Fix(signature=signature.id, source="person", method=TRUST, **_lineage_fields([lesson]))
            fix = fix.replace(tabled=True, tabled_columns=signature.columns)
            for row in rows:
                vote = self._sure_vote(row, lesson, trust)
                subject_is_sound = trust.claims.subject not in self.sample.flagged(row.violations)
                if vote and subject_is_sound and fix.id not in row.tried:
                    yield row.fixed_by(fix, {vote.column: vote.value}, vote.confidence, vote.evidence)

    def suggestions_by_origin(
        self, signature: Signature, rows: Sequence[WaitingRow], vetoes: Vetoes
    ) -> dict[str, Suggestion]:
        """Suggest, by row, what the best origin states. No count of other rows can weigh against it."""
        suggestions = {}
        for lesson, trust in self._trusts_for(signature):
            for row in rows:
                if vote := trust.vote_for(row, lesson):
                    why = combine(vote.evidence, vote.doubt or NoReason())
                    cells: TextRow = {vote.column: vote.value}
                    suggestions[row.row_id] = suggest_cells(row, signature, cells, TRUST, vote.confidence, why, vetoes)
        return {row_id: suggestion for row_id, suggestion in suggestions.items() if suggestion}

    def _trusts_for(self, signature: Signature) -> list[tuple[Lesson, Trust]]:
        usable = ((lesson, trust) for lesson, trust in self.trust_lessons if lesson.status in ("active", "unconfirmed"))
        return [(lesson, trust) for lesson, trust in usable if signature.columns == (lesson.column,)]

    def is_disputed(self, row: WaitingRow, column: str) -> bool:
        """Tell whether answers show that origins differ in this column, and they state several values for this row."""
        all_trusts = (*self.trust_lessons, *self._trust_lessons_with_withdrawn)
        for claims in (trust.claims for lesson, trust in all_trusts if lesson.column == column):
            subject = row.cells.get(claims.subject) or ""  # "UA-12"
            value_by_origin = claims.stated_by_thing.get(subject, {})  # {"a.com": "7:10", "b.com": "7:25"}
            if len(set(value_by_origin.values())) > 1:
                return True
        return False

    def awaiting_trust(self, row: WaitingRow) -> dict[str, str]:
        """Return the columns for which an unconfirmed lesson on trust has a doubted vote, with their subject column."""
        votes = (
            (trust, trust.vote_for(row, lesson))
            for lesson, trust in self.trust_lessons
            if lesson.status == "unconfirmed"
        )
        return {vote.column: trust.claims.subject for trust, vote in votes if vote and vote.doubt}

    def changes(self, row: WaitingRow) -> TextRow:
        """Return what the active lessons would make of the row's flagged cells, before any check."""
        flagged = self.sample.flagged(row.violations)
        cells = TextRow()
        for lesson, trust in self.trust_lessons:
            if lesson.column in flagged and (vote := self._sure_vote(row, lesson, trust)):
                cells[lesson.column] = vote.value
        for column in flagged:
            value = row.cells.get(column) or ""
            if settling := [taught for taught in self.lessons_for(column, value) if taught.settles(value)]:
                cells[column] = settling[0].result(value)
        return cells


def _is_doubted_by_peers(lesson: Lesson) -> bool:
    return isinstance(lesson.why, evidence.MostPeersDisagree)


def _combine_into_mappings(signature: Signature, groups: Sequence[_LessonByValue], judge: Judge) -> Iterator[Candidate]:
    """Yield one mapping for the values that given lessons settle, and one for those that learnt lessons settle."""
    settled = [(value, taught) for group in groups for value, taught in group.items() if taught.settles(value)]
    for is_given in (True, False):
        if by_value := {value: taught for value, taught in settled if taught.is_given == is_given}:
            mapping = MapValues(mapping={value: taught.result(value) for value, taught in by_value.items()})
            yield _candidate(signature, (mapping,), by_value, judge, evidence.ValuesAnswered(values=len(by_value)))


def _candidate(
    signature: Signature, steps: Steps, by_value: _LessonByValue, judge: Judge, shared_reason: Reason | None = None
) -> Candidate:
    """Return the steps as a weighed fix, in which each value's own lesson vouches for its change."""
    first = next(iter(by_value.values()))
    column = first.lesson.column

    def ask_the_lesson(before: TextRow, _: TextRow) -> Verdict:
        value = before[column] or ""
        verdict = by_value[value].verdict(value, signature) if value in by_value else Verdict(NothingVouches())
        return replace(verdict, reason=shared_reason or verdict.reason)

    lineage = _lineage_fields([taught.lesson for taught in by_value.values()])
    fix = Fix(signature=signature.id, source="person", method=LESSON, steps={column: steps}, **lineage)
    return judge.weigh(fix, ask_the_lesson, ChangeBasis.GIVEN if first.is_given else ChangeBasis.LEARNT)


def _lineage_fields(lessons: Sequence[Lesson]) -> dict[str, Any]:
    """Return the fields of a `Fix` that name the lessons and the decisions behind it."""
    return {
        "lesson_ids": sorted({lesson.id for lesson in lessons}),
        "decision_ids": sorted({decision_id for lesson in lessons for decision_id in lesson.decision_ids}),
    }
