"""People's current answers to "what should this value be?", and whether a heal has used each yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dqx_heal.healing.pass_records import Opened
from dqx_heal.healing.propose.confirmations import MARKED, VALUE_ANSWERED, read_value_answers
from dqx_heal.healing.triage.taking_decisions import last_applied
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.feedback import WITHDRAWN
from dqx_heal.model.base import digest
from dqx_heal.model.suggestion import ValueAnswer
from dqx_heal.review import backlog


@dataclass(frozen=True)
class GivenAnswer:
    answer: ValueAnswer
    said_at: datetime
    is_new: bool  # no heal has used it yet

    @property
    def id(self) -> str:
        """The id by which a later answer names this one as replaced."""
        return digest([self.answer.lesson_id, self.answer.replacement])[:10]

    @property
    def will_correct(self) -> bool:
        return self.is_new and not self.answer.says_value_is_right


@dataclass(frozen=True)
class PastAnswer:
    """An answer that was once given, with who took it back or answered its value again, if anyone did."""

    given: GivenAnswer
    ended_by: str | None


class GivenAnswers:
    """The answers that are in force, for look-up by value or by row."""

    def __init__(self, answers: Sequence[GivenAnswer]) -> None:
        self.all = answers
        self._by_value = {(each.answer.column, each.answer.value): each for each in answers}
        self._columns = list(dict.fromkeys(each.answer.column for each in answers))

    @classmethod
    def of(cls, view: DatasetView) -> "GivenAnswers":
        entries = [entry for entry in view.tables.feedback.in_force() if entry["kind"] == VALUE_ANSWERED]
        started = start_of_last_pass(view) if entries else None
        return cls(
            [
                GivenAnswer(answer, entry["said_at"], is_new=is_unused(entry, started))
                for entry, answer in zip(entries, read_value_answers(entries), strict=True)
            ]
        )

    def for_value(self, column: str, value: str | None) -> GivenAnswer | None:
        return self._by_value.get((column, value or ""))

    def for_row(self, row: Row, columns: Sequence[str]) -> GivenAnswer | None:
        """Return the answer for the row's value in one of these columns."""
        answered = [column for column in columns if column in self._columns]
        for column, value in zip(answered, backlog.values_in(row, answered), strict=True):
            if given := self.for_value(column, value):
                return given
        return None


def past_answers(view: DatasetView) -> list[PastAnswer]:
    """Return every answer for a value, newest first."""
    kinds = [VALUE_ANSWERED, WITHDRAWN]
    entries = view.tables.feedback.records.where("kind IN :kinds ORDER BY said_at DESC", kinds=kinds)
    started = start_of_last_pass(view) if entries else None
    later_author: dict[str, str] = {}  # by subject, which stands for the value: who spoke next about it
    answers = []
    for entry in entries:
        for answer in read_value_answers([entry]):  # none, if the entry withdraws an answer
            given = GivenAnswer(answer, entry["said_at"], is_new=is_unused(entry, started))
            answers.append(PastAnswer(given, later_author.get(entry["subject"])))
        later_author[entry["subject"]] = entry["who"]
    return answers


def count_unused_feedback(view: DatasetView) -> int:
    """Count the answers for values and the marks on suggestions that no heal has used yet."""
    entries = [entry for entry in view.tables.feedback.in_force() if entry["kind"] in (VALUE_ANSWERED, MARKED)]
    started = start_of_last_pass(view) if entries else None
    return sum(is_unused(entry, started) for entry in entries)


def is_unused(feedback_entry: Row, last_pass_started: datetime | None) -> bool:
    """Tell whether something was said too late for any finished pass to have used it."""
    return last_pass_started is None or feedback_entry["said_at"] > last_pass_started


def start_of_last_pass(view: DatasetView) -> datetime | None:
    """Return when the last finished pass began. It knew all that people had said by then."""
    pass_no = last_applied(view).pass_no
    return view.tables.journal.all(Opened, pass_no)[0].noted_at if pass_no else None
