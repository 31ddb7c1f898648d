"""Loads what people have answered, marked and undone, and records the fixes that they refuse.

A feedback entry has a `kind`, a `subject` (the id of the row, fix or lesson that it is about), and the time `said_at`.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime

from dqx_heal.healing.pass_records import Closed, Proposed
from dqx_heal.healing.propose.answers import Signatures, answers_of, find_withdrawn_rows
from dqx_heal.healing.propose.confirmations import VALUE_ANSWERED, read_marks, read_releases, read_value_answers
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Mailbox
from dqx_heal.judgement.teaching import Teaching
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.ended_deliveries import DeliveryWithdrawn
from dqx_heal.lakehouse.control.feedback import FIX_UNDONE, WITHDRAWN, WRONG
from dqx_heal.lakehouse.control.journal import Note
from dqx_heal.model.decision import APPROVE, EDIT, FIX
from dqx_heal.model.fix import Fix
from dqx_heal.model.lesson import Lesson, lesson_id
from dqx_heal.model.reasons.lesson_evidence import FixRefused, LessonWithdrawn, MarkedWrongBy, UndoneBy


class Learnt(Note):
    """What a pass learnt that later passes and reviewers cannot work out again."""

    kind = "learnt"
    lessons: tuple[Lesson, ...]  # those that only a heal has the rows to judge
    # By column, the original texts of cells that were healed. A few of each form are kept, such as `€12` and `1,50`.
    healed_values: dict[str, tuple[str, ...]] = {}
    # Likewise, but these may only cast doubt on a guess, never support one. They are from cells that people fixed, or
    # may be from a delivery that was withdrawn since.
    only_against: dict[str, tuple[str, ...]] = {}


def last_learnt(view: DatasetView) -> Learnt:
    """Load the lessons and healed values that an earlier pass saved.

    We do not know which delivery a value came from. So if Tuesday's delivery has been withdrawn since the note was
    saved, only the values that were already saved before Tuesday may still support a guess.
    """
    journal = view.tables.journal
    learnt = journal.latest(Learnt, "apply") or Learnt(lessons=())
    last_withdrawal = journal.latest(DeliveryWithdrawn)
    if not last_withdrawal or last_withdrawal.noted_at < learnt.noted_at:
        return learnt
    first_withdrawn = min(note.delivery for note in journal.all(DeliveryWithdrawn) if note.noted_at >= learnt.noted_at)
    earlier = [note for note in journal.all(Learnt) if note.mode == "apply" and note.noted_at < first_withdrawn]
    return _distrust_values_except(learnt, earlier[-1].healed_values if earlier else {})


def _distrust_values_except(learnt: Learnt, trusted: Mapping[str, Sequence[str]]) -> Learnt:
    """Move each healed value that is not `trusted` to `only_against`, where it cannot support a guess."""
    healed = {}
    only_against = dict(learnt.only_against)
    for column, values in learnt.healed_values.items():
        if kept := tuple(value for value in values if value in trusted.get(column, ())):
            healed[column] = kept
        if moved := tuple(value for value in values if value not in kept):
            only_against[column] = only_against.get(column, ()) + moved
    return learnt.model_copy(update={"healed_values": healed, "only_against": only_against})


def teaching_of(view: DatasetView, signatures: Signatures) -> Teaching:
    """Load everything that people have said about the dataset, from which lessons are learnt."""
    feedback = view.tables.feedback.in_force()
    decisions = view.tables.inbox.decisions()
    lesson_withdrawn_at = _times_by_subject(feedback, WITHDRAWN)
    decided_at = {decision["decision_id"]: decision["decided_at"] for decision in decisions}
    marks = read_marks(feedback)
    return Teaching(
        answers=answers_of(view, decisions, signatures),
        refused=[fix for fix, lesson in refusals(feedback) if lesson.status == "active"],
        withdrawn_lessons=frozenset(lesson_withdrawn_at),
        decided_since={
            lesson: frozenset(decision_id for decision_id, moment in decided_at.items() if moment > since)
            for lesson, since in lesson_withdrawn_at.items()
        },
        value_answers=read_value_answers(feedback),
        marks=marks,
        withdrawn_rows=find_withdrawn_rows(view, (each.row_id for mark in marks for each in mark.suggestions)),
        releases=read_releases(feedback),
        saved_lessons=last_learnt(view).lessons,
    )


def _times_by_subject(feedback: Sequence[Row], kind: str) -> dict[str, datetime]:
    return {entry["subject"]: entry["said_at"] for entry in feedback if entry["kind"] == kind}


def refusals(feedback: Sequence[Row]) -> Iterator[tuple[Fix, Lesson]]:
    """Yield each fix that was undone or marked wrong, with a lesson that says "do not make this fix".

    Say an answer taught that `shiped` is `shipped`, and Ann undoes the fix that came from it. The fix is refused until
    someone withdraws the refusing lesson. The answer's own lesson is paused until someone answers `shiped` again.
    The yielded fix has in `lesson_ids` only the lessons that are still paused.
    """
    withdrawn_at = _times_by_subject(feedback, WITHDRAWN)
    answered_at = _times_by_subject(feedback, VALUE_ANSWERED)
    objections = [entry for entry in feedback if entry["kind"] in (WRONG, FIX_UNDONE)]
    objections.sort(key=lambda entry: entry["said_at"])
    latest = {fix.id: (fix, entry) for entry in objections for fix in fixes_in(entry).values() if fix}
    for fix, objection in latest.values():
        refused_at = objection["said_at"]
        lesson = _refusing_lesson(fix, objection)
        if lesson.id in withdrawn_at and withdrawn_at[lesson.id] > refused_at:
            lesson = lesson.with_status("withdrawn", LessonWithdrawn())
        paused = [each for each in fix.lesson_ids if each not in answered_at or answered_at[each] <= refused_at]
        yield fix.replace(lesson_ids=paused, known_as=fix.id), lesson  # `known_as` keeps its id


def _refusing_lesson(fix: Fix, objection: Row) -> Lesson:
    refused_by = MarkedWrongBy if objection["kind"] == WRONG else UndoneBy
    return Lesson(
        id=lesson_id("refusal", fix.id),
        kind="refusal",
        column=", ".join(fix.columns),
        says=FixRefused(fix_id=fix.id, columns=fix.columns),
        answers=(refused_by(who=objection["who"] or ""),),
        confidence=1,
    )


def fixes_in(entry: Row) -> dict[str, Fix | None]:
    """Return a feedback entry's fixes by id. One that the entry does not refuse is stored as None."""
    return {fix_id: fix and Fix.model_validate(fix) for fix_id, fix in json.loads(entry["fixes"] or "{}").items()}


def fixes_by_id(view: DatasetView) -> dict[str, Fix]:
    """Return every fix that a pass has proposed, with the examples from all its passes."""
    fixes: dict[str, Fix] = {}
    for note in view.tables.journal.all(Proposed):
        for fix in note.fixes:
            earlier = fixes[fix.id].examples if fix.id in fixes else ()
            if earlier:
                all_examples = tuple(dict.fromkeys(earlier + fix.examples))
                fixes[fix.id] = fix.model_copy(update={"examples": all_examples})
            else:
                fixes[fix.id] = fix
    return fixes


def fixes_as_json(ids: Collection[str], refusable: dict[str, Fix]) -> str:
    """Return the JSON for a feedback entry's `fixes`, which `fixes_in` reads back."""
    return json.dumps(
        {fix_id: refusable[fix_id].model_dump(mode="json") if fix_id in refusable else None for fix_id in ids}
    )


def refuse_fixes(view: DatasetView, ids: Collection[str], who: str, why: str = "") -> None:
    """Record that these fixes were undone, so that later heals do not infer their changes, whoever made them."""
    known = {fix_id: fix for fix_id, fix in fixes_by_id(view).items() if fix.columns}
    entries = [{"kind": FIX_UNDONE, "subject": fix_id, "fixes": fixes_as_json([fix_id], known)} for fix_id in ids]
    Mailbox(view.tables).feedback.add(entries, who, why)


def uncertain_fixes_of_run(view: DatasetView, run_id: str) -> set[str]:
    """Return the ids of the inferred fixes that the run merged. A lossless one cannot be why the run is undone."""
    journal = view.tables.journal
    merged = {fix_id for note in journal.all(Closed) if note.run_id == run_id for fix_id in note.merged_by_fix}
    fixes = (fix for note in journal.all(Proposed) if note.run_id == run_id for fix in note.fixes)
    return {fix.id for fix in fixes if fix.id in merged and fix.inferred and _may_be_wrong(fix)}


def _may_be_wrong(fix: Fix) -> bool:
    """Tell whether a fix is less than certain, chose its values row by row, or rests on a lesson."""
    return fix.confidence < 1 or fix.tabled or bool(fix.lesson_ids)


def taught_signatures(view: DatasetView, last_seen: int, latest: int) -> list[str]:
    """Return the signatures whose waiting rows get another pass, because a new decision is about their columns.

    The new decisions are those with a number after `last_seen`, up to and including `latest`.
    """
    if latest <= last_seen:
        return []
    rules = view.checks.signatures
    columns: set[str] = set()
    for decision in view.tables.inbox.decisions(last_seen):
        if decision["number"] <= latest and decision["action"] in (APPROVE, EDIT, FIX):
            columns.update(decision["cells"] or ())
            if decision["signature"] in rules:
                columns.update(rules[decision["signature"]].columns)
    return [name for name, rule in rules.items() if rule.is_inferable and columns & set(rule.columns)]
