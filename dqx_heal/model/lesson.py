"""What a person answered about a row, and what is learnt from such answers."""

from collections.abc import Sequence
from typing import Literal

from dqx_heal.model.base import Model, TextRow, digest
from dqx_heal.model.reasons.lesson_evidence import FromLesson
from dqx_heal.model.reasons.reason import AnyReason, NoReason, Reason
from dqx_heal.model.steps import Step

# A lesson says what one value means (mapping), how values of one form are rewritten (transform), which origin to
# believe when rows disagree (trust), or that an undone fix must not be made again (refusal).
Kind = Literal["mapping", "transform", "trust", "refusal"]
LessonStatus = Literal["active", "unconfirmed", "suspended", "withdrawn"]

# The methods of the fixes that lessons make.
LESSON = "lesson"
TRUST = "trust"

NAMED_ANSWERS = 3  # a lesson's evidence names only so many, because it is stored with each row that it changes


class Answer(Model):
    """One row as a person found it, and as they left it."""

    id: str  # a decision about a whole cause is one answer, however many rows it changed
    label: AnyReason  # who answered, and about what
    before: TextRow
    after: TextRow
    flagged: tuple[str, ...]  # the columns that a rule flagged
    rejected: bool = False
    is_withdrawn: bool = False  # the row's file was withdrawn since
    violations: tuple[str, ...] = ()  # the signatures under which the row was quarantined
    decision_id: str = ""
    steps: dict[str, tuple[Step, ...]] = {}  # those that the person gave or approved for the whole cause

    def changed(self, column: str) -> bool:
        return (self.before.get(column) or None) != (self.after.get(column) or None)

    def has_checked(self, column: str) -> bool:
        """Tell whether the person checked this cell. They did if they changed it, or if a rule pointed at it."""
        return not self.rejected and (self.changed(column) or column in self.flagged)


class Lesson(Model):
    """Something that answers teach. Only an `active` lesson merges rows; an `unconfirmed` one makes suggestions."""

    id: str
    kind: Kind
    column: str
    says: AnyReason  # the lesson in words
    status: LessonStatus = "active"
    why: AnyReason = NoReason()  # why it is not active
    answers: tuple[AnyReason, ...] = ()  # the labels of the answers that taught it
    decision_ids: tuple[str, ...] = ()
    confidence: float = 0.0
    steps: tuple[Step, ...] = ()
    signatures: tuple[str, ...] = ()  # the rules that flagged the column in its answers
    where: str | None = None  # a regular expression for the values that the steps are for

    @property
    def evidence(self) -> Reason:
        latest = self.answers[-NAMED_ANSWERS:]
        return FromLesson(lesson_id=self.id, says=self.says, count=len(self.answers), answers=latest)

    def with_status(self, status: LessonStatus, why: Reason) -> "Lesson":
        return self.model_copy(update={"status": status, "why": why})

    def with_answers(self, answers: Sequence[Answer]) -> "Lesson":
        """Return the lesson with the labels, decisions and rules of the answers that taught it."""
        taught_by = {
            "answers": tuple({answer.id: answer.label for answer in answers}.values()),
            "decision_ids": tuple(dict.fromkeys(answer.decision_id for answer in answers if answer.decision_id)),
            "signatures": tuple(dict.fromkeys(name for answer in answers for name in answer.violations)),
        }
        return self.model_copy(update=taught_by)


def lesson_id(kind: Kind, *subject: str) -> str:
    """Return an id that depends only on what the lesson is about, so it stays the same as answers are added."""
    return digest([kind, *subject])[:8]
