"""Chooses the waiting rows that are most worth asking about, and previews what an answer would teach."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from dqx_heal.healing.propose.answers import Signatures, answer_of
from dqx_heal.healing.propose.past_feedback import teaching_of
from dqx_heal.healing.settle.snapshot import WAITS_SQL, Snapshot, current_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.judgement.lessons.all_lessons import AllLessons
from dqx_heal.judgement.lessons.questions import Asking
from dqx_heal.judgement.sample import Failing, Sample, WaitingRow
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.model.base import TextRow
from dqx_heal.model.decision import EDIT
from dqx_heal.model.lesson import Lesson
from dqx_heal.model.reasons.asking_people import MayFixOthers
from dqx_heal.model.reasons.reason import NoReason, Reason
from dqx_heal.model.violation import Signature
from dqx_heal.review import backlog
from dqx_heal.review.open_decisions import OpenDecisions
from dqx_heal.review.queue_rows import current_cells, proposed_cells

SAMPLE_ROWS = 2000
MAX_QUESTIONS = 200
PREVIEW_EXAMPLES = 5


@dataclass(frozen=True)
class Question:
    row: Row
    similar_rows: int  # other waiting rows that the answer may fix; an estimate if more wait than are sampled
    in_common: str  # what they share with this row

    @property
    def reason(self) -> Reason:
        return MayFixOthers(rows=self.similar_rows, in_common=self.in_common) if self.similar_rows else NoReason()


class ExampleChange(NamedTuple):
    before: TextRow
    after: TextRow


@dataclass(frozen=True)
class Preview:
    """What else an answer would fix. It is an estimate, since those rows have yet to face the checks."""

    rows: int
    lessons: list[Lesson]  # that the answer would start, confirm or suspend
    examples: list[ExampleChange]


@dataclass(frozen=True)
class Learning:
    """The lessons from people's answers, and the sample of undecided rows that they are tried on."""

    all_lessons: AllLessons
    rows: dict[str, Row]  # by row id
    scale: float  # waiting rows for each sampled one: 5 if 2,000 of 10,000 were drawn

    def known_cells(self) -> list[TextRow]:
        """Return the cells of the sampled rows, and then those of the answered rows as they were before the answer."""
        sample = self.all_lessons.sample
        return [*(row.cells for row in sample.waiting), *(answer.before for answer in sample.teaching.answers)]


def sample_waiting_rows(view: DatasetView) -> list[Row]:
    """Draw waiting rows of all causes. Row ids are hashes, so the lowest are a random sample."""
    lowest = view.tables.queue.query(
        f"SELECT row_id FROM {{table}} WHERE {WAITS_SQL} ORDER BY row_id LIMIT {SAMPLE_ROWS}"
    )
    return sorted(backlog.waiting_rows_by_id(view, [row["row_id"] for row in lowest]), key=lambda row: row["row_id"])


def learn_from_answers(view: DatasetView, drawn: list[Row] | None = None) -> Learning:
    """Work out the lessons. `drawn` is the result of `sample_waiting_rows`, if the caller has it."""
    snapshot = current_snapshot(view)
    open_decisions = OpenDecisions.of(view)
    drawn = sample_waiting_rows(view) if drawn is None else drawn
    rows = {row["row_id"]: row for row in drawn if not open_decisions.for_row(row)}
    scale = sum(cause.rows for cause in snapshot.causes) / max(len(drawn), 1)

    waiting = [_as_waiting_row(row) for row in rows.values()]
    signatures = _signatures_for_lessons(snapshot)
    protected = frozenset({*view.dataset.key, view.dataset.sequence_by or INGESTED_AT, INGESTED_AT})
    sample = Sample(signatures, _failing_values(waiting, signatures, scale), snapshot.good_rows, waiting, protected)
    sample = replace(sample, teaching=teaching_of(view, signatures))
    return Learning(AllLessons(sample, view.project.gate.min_confidence), rows, scale)


def _as_waiting_row(row: Row) -> WaitingRow:
    violations = tuple(row["violations"] or ())
    return WaitingRow(row["row_id"], current_cells(row), violations, open=violations)


def _signatures_for_lessons(snapshot: Snapshot) -> Signatures:
    """Rebuild as much of each signature as lessons need, without loading the checks."""
    signatures = {}
    for name, rule in snapshot.rules.items():
        function = "is_unique" if rule.is_uniqueness else ""
        arguments = {"allowed": [f"'{value}'" for value in rule.allowed]}
        signatures[name] = Signature(
            id=name, name=name, function=function, arguments=arguments, columns=rule.columns, read=rule.read
        )
    return signatures


def _failing_values(waiting: list[WaitingRow], signatures: Signatures, scale: float) -> dict[str, list[Failing]]:
    """Count the distinct values that break each rule in the sample, scaled up to all waiting rows."""
    failing = {}
    for name, rule in signatures.items():
        counts = Counter(tuple(map(row.cells.get, rule.read)) for row in waiting if name in row.violations)
        failing[name] = [
            Failing(dict(zip(rule.read, values, strict=True)), round(rows * scale)) for values, rows in counts.items()
        ]
    return failing


def questions(view: DatasetView, count: int, learning: Learning | None = None) -> list[Question]:
    """Return the rows whose answers would fix most others, best first."""
    learning = learning or learn_from_answers(view)
    chosen = Asking(learning.all_lessons).choose(min(count, MAX_QUESTIONS))
    return [
        Question(learning.rows[ask.row.row_id], round(ask.similar_rows * learning.scale), ask.why) for ask in chosen
    ]


def preview(view: DatasetView, row: Row, cells: TextRow, learning: Learning | None = None) -> Preview:
    """Work out what else would be fixed if a person gave these cells for a waiting row.

    The lessons are learnt again with that answer added, and the sampled rows are compared under the old and the new.
    """
    learning = learning or learn_from_answers(view)
    old_lessons = learning.all_lessons
    sample = old_lessons.sample
    decision = {"decision_id": "new", "who": "you", "action": EDIT, "signature": row["signature"], "fix": None}
    answer = answer_of(row, decision | {"cells": proposed_cells(row) | cells}, sample.signatures)
    teaching = replace(sample.teaching, answers=[*sample.teaching.answers, answer])
    new_lessons = AllLessons(replace(sample, teaching=teaching), old_lessons.min_confidence)

    newly_fixed = []
    for other in sample.waiting:
        changes = new_lessons.changes(other)
        if other.row_id == row["row_id"]:
            continue
        new_changes = changes.items() - old_lessons.changes(other).items()
        if new_changes:
            newly_fixed.append(ExampleChange({column: other.cells.get(column) for column in changes}, changes))
    earlier_status = {lesson.id: lesson.status for lesson in old_lessons.lessons}
    lessons = [lesson for lesson in new_lessons.lessons if earlier_status.get(lesson.id) != lesson.status]
    return Preview(round(len(newly_fixed) * learning.scale), lessons, newly_fixed[:PREVIEW_EXAMPLES])
