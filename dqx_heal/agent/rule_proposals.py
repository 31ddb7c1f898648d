"""Turns the model's answers about one rule into fixes that may merge, suggestions that wait, and diagnoses."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dqx_heal.agent.answered_changes import AnsweredChange, answered_changes, changes_one_column, limit_on
from dqx_heal.agent.caller import Caller
from dqx_heal.agent.exam.sitting import Examiner
from dqx_heal.agent.exam.standing import Standing
from dqx_heal.agent.kept_answers import KeptAnswer, KeptAnswers
from dqx_heal.agent.topics import FailingValue, Topic
from dqx_heal.judgement.sample import Failing, Trial
from dqx_heal.judgement.suggested_cells import suggest_cells
from dqx_heal.judgement.vetoes import ChangeBasis
from dqx_heal.judgement.weighing import Change, Judge, weigh_proposals
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model.base import TextRow, digest
from dqx_heal.model.fix import Diagnosis, Fix, RowFix
from dqx_heal.model.reasons import model_answers as why
from dqx_heal.model.reasons.reason import Cell, NoReason, Reason, combine
from dqx_heal.model.scope import Forms, form_of_change
from dqx_heal.model.steps import MapValues
from dqx_heal.model.suggestion import RULE_OUT_OF_DATE, Suggestion

EXAMINED_MODEL = "examined_model"  # the method of a fix that merges on the model's word
UNEXAMINED_SCORE = 0.5  # the most that a suggestion scores until the exam says more
VALUES_TO_COVER_A_FORM = 100  # so many sampled values of a form, with none held back, stand for the unsampled ones


@dataclass
class Proposals:
    fixes: list[Fix] = field(default_factory=list)
    row_fixes: list[RowFix] = field(default_factory=list)  # for sampled rows alone; `fixes` lacks their tabled fixes
    diagnoses: list[Diagnosis] = field(default_factory=list)
    suggestions: list[Suggestion] = field(default_factory=list)


class RuleProposals:
    """Works out the proposals for one rule. Call `use_answers` whenever there are new answers, and `add_to` at the end.

    An answer merges in one of two ways. Steps that are lossless, or that a witness in the data supports, need no exam.
    Any other change merges only if it has no *obstacle* (a veto, or a kind of change that no exam can vouch for, such
    as changed digits), and the examiner has no *objection* (the model has failed or not finished its exam).
    """

    def __init__(self, topic: Topic, judge: Judge, trial: Trial, min_confidence: float, may_merge: bool) -> None:
        self.topic = topic
        self._judge = judge
        self._trial = trial
        self._min_confidence = min_confidence
        self._may_merge = may_merge
        self._witness_results: dict[str, list[Fix | Diagnosis]] = {}  # by the id of the fix that the steps make
        self._obstacles: dict[tuple[str, str], Reason | None] = {}  # by value and replacement
        self.answers = KeptAnswers([], topic.signature)
        self._open_values: list[FailingValue] = []  # those that no fix with a witness repairs
        self._changes: list[AnsweredChange] = []  # the model's changes to the open values

    def use_answers(self, answers: KeptAnswers) -> None:
        """Use these answers: find the steps that a witness supports, and the changes to the values that those leave."""
        self.answers = answers
        self._weigh_steps()
        witnessed = self._witnessed_fixes()
        self._open_values = [value for value in self.topic.values if not _is_fixed_by_any(witnessed, value)]
        still_open = set(self._open_values)
        self._changes = [change for change in answered_changes(self.topic, answers) if change.value in still_open]

    def unanswered(self) -> list[FailingValue]:
        return [value for value in self._open_values if self.answers.answer_for(value.asked) is None]

    @property
    def is_worth_more_pages(self) -> bool:
        """A list's values are always worth asking about. For another rule, the model must have changed some."""
        return bool(self.topic.signature.allowed or self._changes or self._witnessed_fixes())

    @property
    def needs_exam(self) -> bool:
        return self._may_merge and any(self._obstacle(change) is None for change in self._passing_changes())

    def add_to(self, proposals: Proposals, caller: Caller, examiner: Examiner) -> None:
        """Add this rule's proposals. A change that passes the checks becomes a fix, or a suggestion if held back."""
        standing = examiner.standing
        passing = self._passing_changes()
        objection = examiner.objection_for(self.topic.signature.id)
        held_back_by = {change: self._obstacle(change) or objection for change in passing}
        eligible = [change for change in passing if not held_back_by[change]]
        for_the_gate = self._choose_changes_for_gate(eligible, standing)
        proposals.fixes += self._witnessed_fixes()
        for fix in self._examined_fixes(for_the_gate, standing):
            if for_all_rows := self._beyond_the_sample(fix, for_the_gate):
                proposals.fixes.append(for_all_rows)
            else:
                proposals.row_fixes += self._judge.row_by_row(fix)
        became_fixes = set(for_the_gate)
        for change, reason in held_back_by.items():
            if change not in became_fixes:
                proposals.suggestions += self._suggestions(change, reason or why.ModelUnsure(), standing)
        proposals.suggestions += self._values_that_are_right(standing)
        proposals.diagnoses += self._diagnoses(caller, examiner, some_changes_fail=len(passing) < len(self._changes))

    def _kept_answers(self, values: Sequence[FailingValue]) -> list[KeptAnswer]:
        answers = [self.answers.answer_for(value.asked) for value in values]
        return [kept for kept in answers if kept]

    def _weigh_steps(self) -> None:
        """Look in the data for a witness to each new set of steps, as we do for a probe's fix."""
        if not self._may_merge:
            return
        signature = self.topic.signature
        short_values = [value for value in self.topic.values if not value.is_long]
        by_steps = [kept for kept in self._kept_answers(short_values) if kept.answer.verdict == "steps"]
        one_per_reply = {id(kept.exchange): kept for kept in by_steps}  # a reply (`exchange`) has one set of steps
        for kept in one_per_reply.values():
            fix = Fix(
                signature=signature.id,
                source="model",
                method="model",
                steps=kept.exchange.steps,
                confidence=kept.answer.confidence,
                evidence=_remark(kept),
                rule_fingerprint=signature.fingerprint,
            )
            if fix.id not in self._witness_results:
                weighed = weigh_proposals(self.topic.sample, [fix], self._trial, self._min_confidence)
                # Without a witness, a change to one column can still merge by the exam, or become a suggestion.
                # A move can do neither, so the witnesses' diagnosis is kept to say why its rows wait.
                is_move = not changes_one_column(kept, self.topic.column)
                self._witness_results[fix.id] = [result for result in weighed if is_move or isinstance(result, Fix)]

    def _all_witness_results(self) -> list[Fix | Diagnosis]:
        return [result for results in self._witness_results.values() for result in results]

    def _witnessed_fixes(self) -> list[Fix]:
        return [result for result in self._all_witness_results() if isinstance(result, Fix)]

    def _passing_changes(self) -> list[AnsweredChange]:
        """Return the changes whose result passes every rule on the column that can be tried on it."""
        column = self.topic.column
        rows = [change.value.cells | {column: change.replacement} for change in self._changes]
        outcomes = zip(self._changes, rows, self._trial(rows), strict=True)
        return [
            change for change, row, broken in outcomes if self.topic.sample.changed_cells_pass(row, [column], broken)
        ]

    def _obstacle(self, change: AnsweredChange) -> Reason | None:
        """Return what keeps the change from merging whatever the exam says, or None."""
        if not self._may_merge:
            return why.OnlySuggests()
        topic = self.topic
        pair = change.value.text, change.replacement
        if pair not in self._obstacles:
            limit = limit_on(change, topic)
            self._obstacles[pair] = limit or self._judge.vetoes.against_value(topic.signature.id, topic.column, *pair)
        return self._obstacles[pair]

    def _choose_changes_for_gate(self, eligible: Sequence[AnsweredChange], standing: Standing) -> list[AnsweredChange]:
        """Choose the changes that become fixes, and so go to the confidence gate. The others wait as suggestions.

        For this rule                                                         The gate gets
        Some changes are confident                                            Only those
        None is, but an earlier answer was, or a witness supports some steps  None
        The model has been sure of nothing                                    All, and it holds them for a person
        """
        needed = self._min_confidence
        confident = [change for change in eligible if _confidence(change, standing) >= needed]
        was_sure_before = standing.confidence >= needed and self.answers.has_change_as_sure_as(needed)
        return confident if confident or was_sure_before or self._witnessed_fixes() else list(eligible)

    def _examined_fixes(self, changes: Sequence[AnsweredChange], standing: Standing) -> Iterator[Fix]:
        """Yield one fix for each set of steps, and one mapping for each stated confidence."""
        groups = defaultdict(list)
        for change in changes:
            steps = digest(change.kept.exchange.steps) if change.is_by_steps else ""
            groups[-_round_down(change.confidence), steps].append(change)  # negated, so that the surest sort first
        column = self.topic.column
        for _, group in sorted(groups.items()):
            first = group[0]
            exam = why.ExaminedModel(
                model=standing.model,
                stated=_round_down(first.confidence),
                wrong=len(standing.overall.mistakes),
                counted=standing.overall.counted,
            )
            mapping = MapValues(mapping={change.value.text: change.replacement for change in group})
            is_one_reply = all(change.kept.exchange is first.kept.exchange for change in group)
            yield Fix(
                signature=self.topic.signature.id,
                source="model",
                method=EXAMINED_MODEL,
                steps=first.kept.exchange.steps if first.is_by_steps else {column: (mapping,)},
                only_values=tuple(sorted(mapping.mapping)) if first.is_by_steps else None,
                forms=self._forms_to_cover(group) if first.is_by_steps else None,
                confidence=min(_confidence(change, standing) for change in group),
                evidence=combine(exam, _remark(first.kept) if is_one_reply else NoReason()),
                rule_fingerprint=self.topic.signature.fingerprint,
            )

    def _beyond_the_sample(self, fix: Fix, changes: Sequence[AnsweredChange]) -> Fix | None:
        """Return the fix, kept away from unsampled rows that may object, or None if each row must be looked at."""
        column = self.topic.column
        verdict = Verdict(fix.evidence, fix.confidence)
        accepted = [
            Change(Failing(cells), [cells[column]], [result[column]], cells | result, verdict, ChangeBasis.READING)
            for cells in (change.value.cells for change in changes)
            if (result := fix.result(cells))
        ]
        return self._judge.beyond_the_sample(fix, accepted) if accepted else None

    def _forms_to_cover(self, changes: Sequence[AnsweredChange]) -> Forms | None:
        """Return the forms of value to which the steps may also apply in rows that were not sampled.

        A form qualifies if the sample has many values of it, and the steps change every one.
        """
        if self.topic.signature.id not in self.topic.sample.lacks_values:
            return None  # every failing value was sampled
        sampled = Counter(value.asked.form for value in self.topic.values)
        changed = Counter(change.value.asked.form for change in changes)
        always_changed = {form for form in changed if changed[form] == sampled[form]}
        well_tested = {form for form in always_changed if sampled[form] >= VALUES_TO_COVER_A_FORM}
        tested_changes = [change for change in changes if change.value.asked.form in well_tested]
        # `12 kg` and `12` give the pair `99 kg` to `99`.
        pairs = {form_of_change([each.value.text], [each.replacement], with_letters=True) for each in tested_changes}
        return Forms(changes=tuple(sorted(pairs)), with_letters=True) if pairs else None

    def _suggestions(self, change: AnsweredChange, held_back_by: Reason, standing: Standing) -> Iterator[Suggestion]:
        """Yield the change for each row with the value, unless a person has refused it."""
        cells: TextRow = {self.topic.column: change.replacement}
        score = _score(change.kept, standing)
        reason = why.ModelSuggests(why=held_back_by)
        for row in change.value.rows:
            suggestion = suggest_cells(
                row,
                self.topic.signature,
                cells,
                kind="model",
                score=score,
                why=reason,
                vetoes=self._judge.vetoes,
                source="model",
            )
            if suggestion:
                yield suggestion

    def _values_that_are_right(self, standing: Standing) -> Iterator[Suggestion]:
        column = self.topic.column
        for value in self._open_values:
            kept = self.answers.answer_for(value.asked)
            if kept and kept.answer.verdict == "right" and not self.topic.is_sensitive:
                reason = why.ModelSaysValueIsRight(value=Cell(column=column, value=value.text))
                for row in value.rows:
                    yield Suggestion(
                        row_id=row.row_id,
                        signature=self.topic.signature.id,
                        kind=RULE_OUT_OF_DATE,
                        before={column: value.text},
                        cells={},
                        score=_score(kept, standing),
                        why=reason,
                        source="model",
                    )

    def _diagnoses(self, caller: Caller, examiner: Examiner, some_changes_fail: bool) -> list[Diagnosis]:
        """Say why values have neither a fix nor a suggestion. Rows stay pending only if a later run may do more."""
        rule = self.topic.signature.id
        unanswered = [value.asked.key for value in self.unanswered()]
        wait = caller.reason_to_wait(unanswered) or (examiner.reason_to_wait(rule) if self.needs_exam else None)
        if wait:
            return [Diagnosis(signature=rule, reason=wait, deferred=True)]
        failures = caller.failures_in_this_run()
        call_failures = [failures[key].failure for key in unanswered if key in failures]
        reasons = [failure for failure in call_failures if failure][:1]  # one failed call is enough to show
        if some_changes_fail:
            reasons.append(why.ModelAnswerFailsRule())
        changed = {change.value for change in self._changes}
        unchanged = self._kept_answers([value for value in self._open_values if value not in changed])
        doubted_moves = [result for result in self._all_witness_results() if isinstance(result, Diagnosis)]
        if not doubted_moves and any(kept.answer.verdict in ("replace", "steps") for kept in unchanged):
            reasons.append(why.ModelChangesNothing())
        if unknown := [kept for kept in unchanged if kept.answer.verdict in ("unknown", "skipped")]:
            is_only_answer = len(unknown) == len(self.topic.values)  # otherwise the remark may be about other values
            reasons.append(combine(why.ModelCannotTell(), _remark(unknown[0]) if is_only_answer else NoReason()))
        return [*(Diagnosis(signature=rule, reason=reason) for reason in reasons), *doubted_moves]


def _is_fixed_by_any(fixes: Sequence[Fix], value: FailingValue) -> bool:
    row = value.rows[0]
    return any(fix.id not in row.tried and fix.result(row.cells) for fix in fixes)


def _remark(kept: KeptAnswer) -> Reason:
    return why.ModelSays(words=kept.exchange.remark) if kept.exchange.remark else NoReason()


def _round_down(confidence: float) -> float:
    return math.floor(100 * confidence + 1e-9) / 100  # to hundredths; in floats, 100 * 0.29 is just under 29


def _confidence(change: AnsweredChange, standing: Standing) -> float:
    return min(_round_down(change.confidence), standing.confidence)


def _score(kept: KeptAnswer, standing: Standing) -> float:
    """Return a suggestion's score: the model's stated confidence, capped by what its exam shows."""
    most = standing.confidence if standing.has_finished_bank else UNEXAMINED_SCORE
    return _round_down(min(kept.answer.confidence, most))
