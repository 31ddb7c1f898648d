"""Removes entries from a playbook: the one that made an undone fix, or those that were made from a lesson."""

import re
from pathlib import Path

from dqx_heal.errors import ReviewError
from dqx_heal.healing.propose.past_feedback import fixes_by_id
from dqx_heal.healing.view import DatasetView
from dqx_heal.review.merged_fixes import entries_behind
from dqx_heal.review.playbook_text import comments_above_entries, remove_entries
from dqx_heal.settings.playbook import Entry, Playbook
from dqx_heal.settings.volumes import write_file


def remove_entries_of_fix(view: DatasetView, fix_id: str) -> str:
    """Remove the entries that make a fix. Return the name of the playbook's file."""
    fix = fixes_by_id(view).get(fix_id)
    indexes = entries_behind(view.playbook, fix) if fix else []
    if not indexes:
        raise ReviewError(f"No entry in the playbook of {view.name} makes this fix. It may have been removed already.")
    return _rewrite_without(view.playbook, indexes)


def remove_entries_of_lesson(view: DatasetView, lesson_id: str) -> int:
    """Remove the entries that a lesson was promoted to. Return how many there were."""
    indexes = entries_of_lesson(view.playbook, lesson_id)
    if indexes:
        _rewrite_without(view.playbook, indexes, comment=f"lesson {lesson_id},")
    return len(indexes)


def entries_of_lesson(playbook: Playbook, lesson_id: str) -> list[int]:
    """Return the indexes in the playbook's file of the entries that a lesson was promoted to.

    Promotion writes one entry for each rule, and the comment `# lesson ID, ...` above the first only. So the others
    are those that follow it directly, have no comment, and do the same.
    """
    entries = dict(playbook.entries)
    comments = comments_above_entries(playbook.document.raw.decode()) if playbook.document else []
    indexes = []
    for first, comment in enumerate(comments):
        if comment.startswith(f"lesson {lesson_id},"):
            indexes.append(first)
            index = first + 1
            while index in entries and not comments[index] and _is_copy(entries[index], entries[first]):
                indexes.append(index)
                index += 1
    return indexes


def _is_copy(entry: Entry, original: Entry) -> bool:
    return (entry.params, entry.where) == (original.params, original.where)


def lessons_in_playbook(playbook: Playbook) -> list[str]:
    """Return the ids of the lessons that have been promoted."""
    text = playbook.document.raw.decode() if playbook.document else ""
    return re.findall(r"# lesson (\w+),", text)


def _rewrite_without(playbook: Playbook, indexes: list[int], comment: str | None = None) -> str:
    assert playbook.document
    write_file(playbook.document.path, remove_entries(playbook.document.raw.decode(), indexes, comment).encode())
    return Path(playbook.document.path).name
