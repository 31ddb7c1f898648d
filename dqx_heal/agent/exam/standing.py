"""Grades the exam. A model's standing is worked out afresh from the kept exchanges and from what people have said.

An *exchange* is one call to the model with its reply, and a *control* is a question with a known answer. The *bank* is
the built-in controls. A rule's *paper* is the controls that were made from this dataset for that rule.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from dqx_heal.agent.exchange import ControlResult, Exchange
from dqx_heal.agent.people import changes_marked_wrong, replacements_by_people, withdrawn_changes
from dqx_heal.judgement.error_bound import Bound
from dqx_heal.judgement.teaching import Teaching
from dqx_heal.model.fix import Fix
from dqx_heal.model.reasons.model_answers import ExamFailed, ExaminedModel, ExamUnfinished, RuleExamFailed
from dqx_heal.model.reasons.reason import Reason, Several
from dqx_heal.model.steps import apply_steps
from dqx_heal.values.numbers import as_number

# The limit for the 95% upper bound on the error rate. With 180 answers, one mistake passes and two fail.
MAX_ERROR = 0.03
FEWEST_REPAIRS = 5  # on a rule's own paper. A model that leaves all of it alone has shown nothing about that rule


@dataclass(frozen=True)
class Graded:
    """A control that counts: the model changed it, or should have left it."""

    rule: str
    source: str  # "bank", "dataset" or "people"
    column: str
    asked: str
    given: str | None  # what the model would write; None if it left the value alone
    truth: str | None  # None where a person only said that the change was wrong
    is_wrong: bool


@dataclass(frozen=True)
class Score:
    graded: Sequence[Graded]

    @property
    def counted(self) -> int:
        return len(self.graded)

    @property
    def mistakes(self) -> list[Graded]:
        return [control for control in self.graded if control.is_wrong]

    @property
    def repaired(self) -> int:
        return sum(control.given is not None and not control.is_wrong for control in self.graded)

    @cached_property
    def bound(self) -> Bound:
        return Bound(len(self.mistakes), self.counted)


class Standing:
    """One model's exam results on one dataset. A change below `min_confidence` cannot merge, so it counts as none.

    The bank must be passed by itself, so that easy controls added later cannot outweigh a failure there. A rule's own
    controls must all be right, so that the bank cannot outweigh a failure on this dataset.
    """

    def __init__(self, model: str, exchanges: Sequence[Exchange], teaching: Teaching, min_confidence: float) -> None:
        self.model = model
        self._exams = [exchange for exchange in exchanges if exchange.purpose != "values"]
        graded = [*_grade_exams(self._exams, min_confidence), *_grade_by_people(exchanges, teaching, min_confidence)]
        graded = _without_withdrawn_credit(graded, teaching)
        graded += [_grade_undone_fix(fix) for fix in teaching.refused if _merged_on_word_of(model, fix)]
        self.overall = Score(graded)
        self.bank = Score([control for control in graded if control.source == "bank"])
        by_rule = defaultdict(list)
        for control in graded:
            if control.source != "bank":
                by_rule[control.rule].append(control)
        papers = {exchange.signature for exchange in self._exams if exchange.purpose == "rule_exam"}
        self.rules = {rule: Score(by_rule[rule]) for rule in sorted({*by_rule, *papers})}

    def answered_controls(self) -> set[str]:
        """Return the keys of the controls that have a result. None of them is ever asked again."""
        return {control.key for exchange in self._exams for control in exchange.controls}

    @property
    def has_finished_bank(self) -> bool:
        return _is_finished([exchange for exchange in self._exams if exchange.purpose == "bank"])

    def has_finished_paper(self, rule: str) -> bool:
        return _is_finished([e for e in self._exams if (e.purpose, e.signature) == ("rule_exam", rule)])

    @property
    def has_passed(self) -> bool:
        return self.objection() is None

    def objection(self) -> Reason | None:
        """Return why the model has not passed, or None if it has."""
        if not self.has_finished_bank:
            return ExamUnfinished()
        failed = next((score for score in (self.bank, self.overall) if score.bound.upper > MAX_ERROR), None)
        return ExamFailed(wrong=len(failed.mistakes), counted=failed.counted) if failed else None

    def objection_for(self, rule: str) -> Reason | None:
        """Return why the model's answers for this rule may not merge, or None if they may."""
        if objection := self.objection():
            return objection
        score = self.rules.get(rule)
        if score is None:
            return None
        has_paper = any(exchange.signature == rule for exchange in self._exams if exchange.purpose == "rule_exam")
        if not score.mistakes and has_paper and not self.has_finished_paper(rule):
            return ExamUnfinished()
        if score.mistakes or (has_paper and score.repaired < FEWEST_REPAIRS):
            return RuleExamFailed(wrong=len(score.mistakes), repaired=score.repaired)
        return None

    @property
    def confidence(self) -> float:
        """The lower 95% bound on the share of right answers."""
        return 1 - self.overall.bound.upper

    def describe(self) -> str:
        """Return the standing in a sentence or two, with no value from any table."""
        if not self.has_finished_bank:
            progress = "has not finished" if self._exams else "has not yet taken"
            return f"{self.model} {progress} the exam. A heal sets it when an answer needs it."
        if not self.has_passed:
            score = self.bank if self.bank.bound.upper > MAX_ERROR else self.overall
            return f"{self.model} failed the exam ({score.bound}; {MAX_ERROR:.0%} is allowed), so it only suggests."
        barred = [rule for rule in self.rules if self.objection_for(rule)]
        exceptions = f" It only suggests for {', '.join(barred)}." if barred else ""
        return f"{self.model} passed the exam ({self.overall.bound}).{exceptions}"


def _is_finished(exchanges: Sequence[Exchange]) -> bool:
    answered = {control.key for exchange in exchanges for control in exchange.controls}
    return bool(exchanges) and len(answered) >= exchanges[-1].exam_size


def _is_same_text_or_number(given: str, truth: str) -> bool:
    return given == truth or (as_number(given) is not None and as_number(given) == as_number(truth))


def _grade_exams(exams: Iterable[Exchange], min_confidence: float) -> Iterator[Graded]:
    """Grade the first answer to each control. Leaving alone a value that needed repair is neither right nor wrong."""
    first_results: dict[str, tuple[Exchange, ControlResult]] = {}
    for exchange in exams:
        for result in exchange.controls:
            first_results.setdefault(result.key, (exchange, result))
    for exchange, result in first_results.values():
        given = result.given if result.confidence >= min_confidence else None
        if given is not None or (result.should_leave and result.answered):
            source = "bank" if exchange.purpose == "bank" else "dataset"
            is_wrong = given is not None and not _is_same_text_or_number(given, result.truth)
            yield Graded(exchange.signature, source, exchange.column, result.asked, given, result.truth, is_wrong)


def _grade_by_people(exchanges: Sequence[Exchange], teaching: Teaching, min_confidence: float) -> Iterator[Graded]:
    """Grade the model's answers for real values that people have since answered or marked."""
    changes: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)  # by rule and column, then by value
    for exchange in exchanges:
        for answer in exchange.answers:
            given = answer.replacement
            if answer.verdict == "steps" and set(exchange.steps) == {exchange.column}:
                given = apply_steps(exchange.steps, {exchange.column: answer.text})[exchange.column]
            is_confident_change = given != answer.text and answer.confidence >= min_confidence
            if given and is_confident_change and exchange.is_examinable:  # it depends on the value alone, not its row
                changes[exchange.signature, exchange.column][answer.text] = given
    for (rule, column), given_by_value in changes.items():
        # Answers about rows of withdrawn deliveries are included, since they may show a mistake. Any credit from them
        # is dropped later, by `_without_withdrawn_credit`, which does the same for the rules' papers.
        truths = replacements_by_people(teaching, column, with_withdrawn=True)
        marked_wrong = changes_marked_wrong(teaching, column)
        for text, given in given_by_value.items():
            differing_truths = [
                truth for truth in sorted(truths.get(text, ())) if not _is_same_text_or_number(given, truth)
            ]
            if differing_truths or (text, given) in marked_wrong:
                truth = differing_truths[0] if differing_truths else None
                yield Graded(rule, "people", column, text, given, truth, is_wrong=True)
            elif text in truths:
                yield Graded(rule, "people", column, text, given, min(truths[text]), is_wrong=False)


def _without_withdrawn_credit(graded: Sequence[Graded], teaching: Teaching) -> list[Graded]:
    """Drop the right answers whose truth came from rows that have since been withdrawn. Mistakes still count."""
    withdrawn = {column: withdrawn_changes(teaching, column) for column in {control.column for control in graded}}
    return [
        control
        for control in graded
        if control.is_wrong
        or control.source == "bank"
        or (control.asked, control.truth) not in withdrawn[control.column]
    ]


def _merged_on_word_of(model: str, fix: Fix) -> bool:
    reasons = fix.evidence.reasons if isinstance(fix.evidence, Several) else (fix.evidence,)
    return any(isinstance(reason, ExaminedModel) and reason.model == model for reason in reasons)


def _grade_undone_fix(fix: Fix) -> Graded:
    asked = f"fix {fix.id}"
    return Graded(fix.signature, "people", fix.columns[0], asked, "(undone or marked wrong)", None, is_wrong=True)
