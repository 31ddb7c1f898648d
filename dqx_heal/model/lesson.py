"""What a person answered about a row, and what is learnt from such answers."""

from collections.abc import Sequence
from typing import Literal

from dqx_heal.model.base import Model, Text, digest
from dqx_heal.model.steps import Step

Kind = Literal["mapping", "transform", "trust", "refusal"]
Standing = Literal["active", "unconfirmed", "suspended", "withdrawn"]
LESSON, TRUST = "lesson", "trust"  # the methods of the fixes that lessons make
NAMED_ANSWERS = 5


class Answer(Model):
    """One row as a person found it and as they left it."""

    id: str  # a decision about a whole signature is one answer, however many rows it changed
    label: str  # who, and about what
    before: Text
    after: Text
    flagged: tuple[str, ...]  # columns
    rejected: bool = False
    violations: tuple[str, ...] = ()  # the signatures under which it was quarantined

    def changed(self, column: str) -> bool:
        return (self.before.get(column) or None) != (self.after.get(column) or None)

    def speaks_of(self, column: str) -> bool:
        """Nobody is taken to have checked a cell that no rule pointed at and that they left alone."""
        return not self.rejected and (self.changed(column) or column in self.flagged)


class Lesson(Model):
    """Only an `active` one merges rows unattended. An `unconfirmed` one is offered as a rival."""

    id: str
    kind: Kind
    column: str
    says: str
    status: Standing = "active"
    why: str = ""  # it is not active
    answers: tuple[str, ...] = ()  # their labels
    confidence: float = 0.0
    steps: tuple[Step, ...] = ()
    signatures: tuple[str, ...] = ()  # that flagged the column in its answers
    where: str | None = None  # the pattern of the values that the steps are for

    @property
    def evidence(self) -> str:
        more = len(self.answers) - NAMED_ANSWERS
        named = "; ".join(self.answers[:NAMED_ANSWERS]) + (f"; and {more} more" if more > 0 else "")
        return f"lesson {self.id}: {self.says}. Answers: {named}"

    def stood(self, status: Standing, why: str) -> "Lesson":
        return self.model_copy(update={"status": status, "why": why})


def lesson_id(kind: Kind, *subject: str) -> str:
    """It names what the lesson is about, and so stays the same as answers are added."""
    return digest([kind, *subject])[:8]


def labels(answers: Sequence[Answer]) -> tuple[str, ...]:
    return tuple({answer.id: answer.label for answer in answers}.values())
