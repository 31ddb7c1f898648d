"""Consults the model about the violations that the playbook and the probes left. `consult` is the whole procedure.

A *topic* is one rule with the values that fail it. A *page* is as many of those values as go into one call.
The model's *standing* is its exam results so far.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from dqx_heal.agent.caller import Caller
from dqx_heal.agent.exam.sitting import Examiner
from dqx_heal.agent.exam.standing import Standing
from dqx_heal.agent.kept_answers import KeptAnswers
from dqx_heal.agent.people import withdrawn_changes
from dqx_heal.agent.question import PAGE_SIZE, ModelQuestion
from dqx_heal.agent.rule_proposals import Proposals, RuleProposals
from dqx_heal.agent.topics import FailingValue, Topic
from dqx_heal.judgement.sample import Sample, Trial
from dqx_heal.judgement.weighing import Judge
from dqx_heal.model.base import TextRow
from dqx_heal.model.violation import Signature

EXAMPLES_PER_FORM = 5  # values that differ only in their digits need not all be shown


def consult(
    sample: Sample,
    topics: Sequence[Topic],
    caller: Caller,
    trial: Trial,
    min_confidence: float,
    may_merge: Callable[[Signature], bool],
) -> tuple[Proposals, Standing]:
    """Ask about each topic, examine the model where its word is needed, and turn the answers into proposals.

    We ask each rule's first page of values, then the exam, and only then further pages, so that those cannot use up the
    calls that the exam needs. `may_merge` tells, for a rule, whether the dataset lets the model do more than suggest.
    """
    trial = _cache_trial(trial)
    examiner = Examiner(caller, sample.teaching, min_confidence, trial)  # `teaching` is all that people have said
    judge = Judge(sample, min_confidence)
    rules = [RuleProposals(topic, judge, trial, min_confidence, may_merge(topic.signature)) for topic in topics]

    def use_answers_so_far() -> None:
        for rule in rules:
            # The model may have copied an example that has since been withdrawn, so those values are asked again.
            withdrawn = withdrawn_changes(sample.teaching, rule.topic.column)
            exchanges = [exchange for exchange in caller.exchanges if not exchange.showed_any_example(withdrawn)]
            rule.use_answers(KeptAnswers(exchanges, rule.topic.signature))

    def ask_then_examine(questions: list[ModelQuestion]) -> None:
        caller.ask(questions)
        use_answers_so_far()
        if needing_exam := [rule.topic for rule in rules if rule.needs_exam]:
            examiner.examine(needing_exam)

    use_answers_so_far()  # those kept from earlier passes, so that no value is asked about twice
    ask_then_examine([question for rule in rules for question in _next_questions(rule, caller, pages=1)])
    while pages_left := caller.calls_left():
        rules_to_continue = [rule for rule in rules if rule.is_worth_more_pages]
        questions = [question for rule in rules_to_continue for question in _next_questions(rule, caller, pages_left)]
        if not questions:
            break
        ask_then_examine(questions)
    proposals = Proposals()
    for rule in rules:
        rule.add_to(proposals, caller, examiner)
    return proposals, examiner.standing


def _next_questions(rule: RuleProposals, caller: Caller, pages: int) -> list[ModelQuestion]:
    """Return the next pages of unanswered values, commonest first.

    Long texts have pages of their own, so that instructions in one cannot sway an answer that may merge.
    """
    failed_calls = caller.failures_in_this_run()
    questions = []
    for is_long in (False, True):
        unanswered = [value for value in rule.unanswered() if value.is_long == is_long]
        has_failed = any(value.asked.key in failed_calls for value in unanswered)
        if unanswered and not has_failed:  # after a failed call, the next page would fail the same way
            values = _few_per_form(unanswered, rule.answers)[: pages * PAGE_SIZE]
            questions += rule.topic.question_about(values).split(PAGE_SIZE)
    return questions


def _few_per_form(values: Sequence[FailingValue], answers: KeptAnswers) -> list[FailingValue]:
    """Drop repeated values, and keep only a few of each form, since one set of steps may cover all of it.

    Of `ORD 101` to `ORD 199`, five are asked. Answers that agree *settle* the form: they stand for all its values.
    If they do not, a later page has the rest. Under an allowed list no form can be settled, so all values are asked.
    """
    chosen: dict[str, FailingValue] = {}
    shown: Counter[str] = Counter()
    for value in values:
        form = value.asked.form
        if value.asked.key not in chosen and not (shown[form] >= EXAMPLES_PER_FORM and answers.may_settle_form(form)):
            chosen[value.asked.key] = value
            shown[form] += 1
    return list(chosen.values())


def _cache_trial(trial: Trial) -> Trial:
    """Return a trial that sends each distinct row to Spark once."""
    results: dict[tuple[object, ...], frozenset[str]] = {}

    def cached_trial(rows: Sequence[TextRow]) -> list[frozenset[str]]:
        untried = {tuple(row.items()): row for row in rows if tuple(row.items()) not in results}
        if untried:
            results.update(zip(untried, trial(list(untried.values())), strict=True))
        return [results[tuple(row.items())] for row in rows]

    return cached_trial
