"""Storing and reading three kinds of feedback from people. None of this needs the lock.

A *mark* says that a suggestion is right or wrong. A *release* lets a group of suggestions merge after a sample of it
was marked. A *value answer* gives the correction for a value, in whichever row it occurs.

An `entry` is a row of the feedback table: `kind`, `subject`, `fixes`, `who`, `why` and `said_at`.
"""

import json
from collections.abc import Iterable, Sequence
from typing import TypeVar

from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Mailbox
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.feedback import FIX_UNDONE, WITHDRAWN, WRONG
from dqx_heal.model.base import digest
from dqx_heal.model.fix import CONFIRMED_SAMPLE
from dqx_heal.model.suggestion import Mark, Release, ValueAnswer

# Kinds of entry in the feedback table. Each keeps its record as JSON under `fixes`.
MARKED, RELEASED, VALUE_ANSWERED = "suggestion_marked", "group_released", "value_answered"
_KINDS_THAT_REOPEN_ROWS = (MARKED, RELEASED, VALUE_ANSWERED, WITHDRAWN)
Record = TypeVar("Record", Mark, Release, ValueAnswer)


def record_marks(view: DatasetView, marks: Iterable[Mark], who: str) -> None:
    """Store marks. The next heal merges the rows marked right, and no heal makes a change that is marked wrong."""
    entries = [
        _entry(MARKED, "mark " + digest(sorted(suggestion.id for suggestion in mark.suggestions)), mark)
        for mark in marks
    ]
    Mailbox(view.tables).feedback.add(entries, who)


def record_releases(view: DatasetView, releases: Iterable[Release], who: str) -> None:
    Mailbox(view.tables).feedback.add([_entry(RELEASED, release.id, release) for release in releases], who)


def record_value_answers(view: DatasetView, answers: Iterable[ValueAnswer], who: str) -> None:
    """Store answers for values. Each is a lesson until it is withdrawn, or the value is answered again."""
    Mailbox(view.tables).feedback.add([_entry(VALUE_ANSWERED, answer.lesson_id, answer) for answer in answers], who)


def read_marks(feedback: Sequence[Row]) -> list[Mark]:
    """Return the marks among the entries that `feedback.in_force()` gives."""
    return _read(feedback, MARKED, Mark)


def marks_that_count(feedback: Sequence[Row]) -> list[Mark]:
    """Return the marks that may release a group.

    Say 20 right marks release a group on Monday, and on Tuesday that release is undone or an audit finds a wrong row.
    The marks misled us, so no right mark from before Tuesday counts any more. Wrong marks always count.
    """
    refused_at = [entry["said_at"] for entry in feedback if _refused_releases(entry)]
    entries = [entry for entry in feedback if entry["kind"] == MARKED]
    counting = []
    for entry, mark in zip(entries, read_marks(entries), strict=True):
        is_discredited = mark.is_right and refused_at and entry["said_at"] < max(refused_at)
        if not is_discredited:
            counting.append(mark)
    return counting


def _refused_releases(entry: Row) -> list[str]:
    """Return the ids of the releases that this feedback entry undoes or marks wrong."""
    fixes = json.loads(entry["fixes"] or "{}") if entry["kind"] in (FIX_UNDONE, WRONG) else {}
    return [fix_id for fix_id, fix in fixes.items() if fix and fix["method"] == CONFIRMED_SAMPLE]


def read_releases(feedback: Sequence[Row]) -> list[Release]:
    """Return the releases that were not undone, and of which no audit found a wrong row."""
    refused = {fix_id for entry in feedback for fix_id in _refused_releases(entry)}
    return [release for release in _read(feedback, RELEASED, Release) if release.id not in refused]


def read_value_answers(feedback: Sequence[Row]) -> list[ValueAnswer]:
    """Return the answers for values that were not withdrawn."""
    return _read(feedback, VALUE_ANSWERED, ValueAnswer)


def _entry(kind: str, subject: str, record: Record) -> Row:
    return {"kind": kind, "subject": subject, "fixes": record.model_dump_json()}


def _read(feedback: Sequence[Row], kind: str, record_type: type[Record]) -> list[Record]:
    return [
        record_type.model_validate(json.loads(entry["fixes"]) | {"who": entry["who"] or ""})
        for entry in feedback
        if entry["kind"] == kind
    ]


def last_feedback_time(view: DatasetView) -> str:
    """Return the time of the latest feedback that can let a waiting row merge, or an empty text if there is none."""
    times = [entry["said_at"] for entry in view.tables.feedback.in_force() if entry["kind"] in _KINDS_THAT_REOPEN_ROWS]
    return max(times).isoformat() if times else ""


def signatures_with_new_feedback(view: DatasetView, since: str) -> list[str]:
    """Return the signatures whose waiting rows deserve another pass, because of feedback that is newer than `since`."""
    feedback = [entry for entry in view.tables.feedback.in_force() if entry["said_at"].isoformat() > since]
    rules = view.checks.signatures
    if any(entry["kind"] == WITHDRAWN for entry in feedback):
        return [name for name, rule in rules.items() if rule.is_inferable]
    columns = {answer.column for answer in read_value_answers(feedback)}
    return sorted(
        {name for name, rule in rules.items() if columns & set(rule.columns)}
        | {suggestion.signature for mark in read_marks(feedback) for suggestion in mark.suggestions}
        | {name for release in read_releases(feedback) for name in release.signatures}
    )
