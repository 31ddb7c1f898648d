"""Finds the merged rows of a fix, and the related fixes that stay in force after an undo."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from dqx_heal.healing.propose.past_feedback import fixes_by_id
from dqx_heal.healing.propose.strategies import playbook_fixes
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.fix import Fix
from dqx_heal.model.status import MERGED
from dqx_heal.model.suggestion import ValueAnswer
from dqx_heal.settings.playbook import Playbook

EXAMPLE_ROWS = 3
_CHANGES_SQL = "(SELECT row_id, explode(history) AS entry FROM {{table}} WHERE {where}) changes"
_MERGED_CHANGES_SQL = _CHANGES_SQL.format(where=f"status = '{MERGED}'")


@dataclass(frozen=True)
class UndoOffers:
    """The fixes that an undo leaves in force. We offer to take these back too."""

    playbook_fixes: list[Fix]  # whose entries will go on merging later rows
    learnt_fixes: dict[Fix, int]  # that were learnt from an undone answer, each with its merged rows


def merged_rows_by_fix(view: DatasetView) -> dict[str, int]:
    """Count the rows that are merged now, by the id of each fix or decision in them."""
    sql = f"SELECT entry.fix_id AS fix_id, count(DISTINCT row_id) AS n FROM {_MERGED_CHANGES_SQL} GROUP BY 1"
    return {group["fix_id"]: group["n"] for group in view.tables.queue.query(sql)}


def merged_fixes_by_answer(view: DatasetView, answers: Collection[ValueAnswer]) -> dict[ValueAnswer, str]:
    """Return the id of the fix that applied each answer. Answers with no merged rows are left out."""
    merged = merged_rows_by_fix(view) if answers else {}
    if not merged:
        return {}
    by_lesson = defaultdict(list)
    for fix in fixes_by_id(view).values():
        if fix.id in merged:
            for lesson_id in fix.lesson_ids:
                by_lesson[lesson_id].append(fix)
    return {
        answer: fix.id
        for answer in answers
        for fix in by_lesson[answer.lesson_id]
        if fix.result({answer.column: answer.value}) == {answer.column: answer.replacement}
    }


def examples_of(view: DatasetView, fix_id: str) -> list[Row]:
    """Return a few of the merged rows that have this fix or decision."""
    sql = f"SELECT row_id FROM {_MERGED_CHANGES_SQL} WHERE entry.fix_id = :id ORDER BY row_id LIMIT {EXAMPLE_ROWS}"
    return view.tables.queue.rows_by_id([row["row_id"] for row in view.tables.queue.query(sql, id=fix_id)])


def undo_offers(view: DatasetView, fix_id: str | None = None, run_id: str | None = None) -> UndoOffers:
    """Return what stays in force when a fix or a run is undone. This works both before and after the undo."""
    undone = {fix_id}
    if run_id:
        sql = f"SELECT DISTINCT entry.fix_id AS fix_id FROM {_CHANGES_SQL.format(where='run_id = :id')}"
        undone = {row["fix_id"] for row in view.tables.queue.query(sql, id=run_id)}
    fixes = fixes_by_id(view).values()
    learnt = [fix for fix in fixes if fix.id not in undone and not undone.isdisjoint(fix.decision_ids)]
    merged = merged_rows_by_fix(view) if learnt else {}
    return UndoOffers(
        playbook_fixes=[fix for fix in fixes if fix.id in undone and entries_behind(view.playbook, fix)],
        learnt_fixes={fix: merged[fix.id] for fix in learnt if fix.id in merged},
    )


def entries_behind(playbook: Playbook, fix: Fix) -> list[int]:
    """Return the indexes in the playbook's file of the entries that make this fix."""
    indexes = []
    for index, entry in playbook.entries:
        only_this_entry = Playbook(None, ((index, entry),))
        if any(each.id == fix.id for each in playbook_fixes(only_this_entry, signatures={}, violated=[fix.signature])):
            indexes.append(index)
    return indexes
