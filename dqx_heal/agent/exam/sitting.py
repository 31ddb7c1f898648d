"""Gives the model the parts of the exam that it has not yet taken."""

from collections.abc import Sequence
from dataclasses import replace

from dqx_heal.agent.caller import Caller
from dqx_heal.agent.exam.bank import bank_questions
from dqx_heal.agent.exam.rule_papers import rule_papers
from dqx_heal.agent.exam.standing import Standing
from dqx_heal.agent.question import ModelQuestion
from dqx_heal.agent.topics import Topic
from dqx_heal.judgement.sample import Trial
from dqx_heal.judgement.teaching import Teaching
from dqx_heal.model.reasons.model_answers import ExamUnfinished
from dqx_heal.model.reasons.reason import Reason


class Examiner:
    """Examines one model on one dataset: first on the built-in bank and, if it passes, on each rule's own paper."""

    def __init__(self, caller: Caller, teaching: Teaching, min_confidence: float, trial: Trial) -> None:
        self._caller = caller
        self._teaching = teaching
        self._min_confidence = min_confidence
        self._trial = trial
        self._papers: dict[str, ModelQuestion | None] = {}  # by rule; None where the dataset has too little for one
        self.standing = self._grade()

    def examine(self, topics: Sequence[Topic]) -> None:
        """Ask the bank's questions and then, if the model has passed, each of these rules' unfinished papers."""
        self._caller.borrow_bank()
        self._ask_unanswered(bank_questions())
        if not self.standing.has_passed:
            return
        unfinished = [
            topic.signature.id for topic in topics if not self.standing.has_finished_paper(topic.signature.id)
        ]
        new_topics = [
            topic for topic in topics if topic.signature.id in unfinished and topic.signature.id not in self._papers
        ]
        self._papers |= {topic.signature.id: None for topic in new_topics}
        self._papers |= {paper.signature: paper for paper in rule_papers(new_topics, self._trial)}
        papers = [self._papers[rule] for rule in unfinished]
        self._ask_unanswered([paper for paper in papers if paper])

    def objection_for(self, rule: str) -> Reason | None:
        """Return why the model's answers for a rule that was examined may not merge, or None if they may."""
        is_unfinished = self._papers.get(rule) is not None and not self.standing.has_finished_paper(rule)
        return self.standing.objection_for(rule) or (ExamUnfinished() if is_unfinished else None)

    def reason_to_wait(self, rule: str) -> Reason | None:
        """Return the outage or spent budget that keeps the exam for this rule from being finished, if one does."""
        if not isinstance(self.objection_for(rule), ExamUnfinished):
            return None
        answered = self.standing.answered_controls()
        papers = [*bank_questions(), *filter(None, [self._papers.get(rule)])]
        unanswered = [value.key for paper in papers for value in paper.values if value.key not in answered]
        return self._caller.reason_to_wait(unanswered)

    def _ask_unanswered(self, papers: Sequence[ModelQuestion]) -> None:
        skipped = self._grade().answered_controls() | set(self._caller.failures_in_this_run())
        unanswered = [replace(paper, values=[v for v in paper.values if v.key not in skipped]) for paper in papers]
        self._caller.ask([paper for paper in unanswered if paper.values])
        self.standing = self._grade()

    def _grade(self) -> Standing:
        return Standing(self._caller.settings.model, self._caller.exchanges, self._teaching, self._min_confidence)
