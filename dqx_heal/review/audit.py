"""The audit: a person marks a random sample of merged rows right or wrong, which bounds the error rate.

A mark is an entry of the table `feedback`: its `kind` is RIGHT or WRONG, and its `subject` is the row's review id.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dqx_heal.healing.propose.past_feedback import fixes_as_json, fixes_by_id, fixes_in
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Mailbox
from dqx_heal.judgement.error_bound import Bound
from dqx_heal.lakehouse.backend.tables import Row, in_parts
from dqx_heal.lakehouse.control.feedback import RIGHT, WRONG
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.model.decision import RETRY
from dqx_heal.model.rule_wording import counted
from dqx_heal.model.status import MERGED
from dqx_heal.review.conflicts import ConflictError, RowsChangedError
from dqx_heal.review.masking import Mask
from dqx_heal.review.queue_rows import current_cells, review_id, row_id_in
from dqx_heal.review.sheet_files import ID, MARK, write_sheet_file

CHANGES = "_changes"
MAX_SAMPLE_ROWS = 10_000
USELESS_BOUND = 0.5  # an error bound above this tells a person nothing


@dataclass(frozen=True)
class Bounds:
    """Upper bounds on the share of merged rows that are wrong: overall, and for each fix."""

    overall: Bound
    by_fix: dict[str, Bound]
    merged_since: int  # rows that merged after the last mark, of which the sample says nothing

    def in_words(self) -> str:
        if not self.merged_since:
            return str(self.overall)
        return f"{self.overall}. That leaves out {counted(self.merged_since)} merged since the sample"

    def in_plain_words(self) -> str:
        since = f" That leaves out {counted(self.merged_since)} added since." if self.merged_since else ""
        return bound_in_plain_words(self.overall) + since


def bound_in_plain_words(bound: Bound) -> str:
    if not bound.marked:
        return "Nobody has checked any yet."
    tally = f"{bound.wrong:,} wrong in {bound.marked:,} checked."
    if bound.upper > USELESS_BOUND:
        return f"{tally} Too few rows are checked to tell."
    return f"{tally} Up to about {math.ceil(bound.upper * 100)} in 100 could be wrong."


@dataclass(frozen=True)
class BlamedFix:
    """A fix in a row that was marked wrong. An inferred one is suspended; any other is its author's to change."""

    fix_id: str
    description: str
    source: str


class MarkedRow(NamedTuple):
    mark: Row  # its entry in `feedback`
    row: Row


def audit_sample(view: DatasetView, count: int) -> list[Row]:
    """Draw merged rows that have no mark. Row ids are hashes, so the lowest are a random draw that never changes."""
    marked = {entry["subject"] for entry in _read_marks(view)}
    lowest = f"ORDER BY row_id LIMIT {min(count, MAX_SAMPLE_ROWS) + len(marked)}"  # enough if all marked come up
    merged = view.tables.queue.query(f"SELECT row_id, pass_no FROM {{table}} WHERE status = '{MERGED}' {lowest}")
    drawn = [row["row_id"] for row in merged if review_id(row) not in marked][:count]
    return sorted(_merged_rows(view, drawn), key=lambda row: row["row_id"])


def write_audit_sheet(rows: Sequence[Row], to: Path) -> None:
    """Write merged rows, unmasked, with what each changed cell held before."""
    columns = list(dict.fromkeys(column for row in rows for column in current_cells(row) if column != INGESTED_AT))
    lines = [[review_id(row), *map(current_cells(row).get, columns), _describe_changes(row), ""] for row in rows]
    write_sheet_file(to, [ID, *columns, CHANGES, MARK], lines)


def _describe_changes(row: Row) -> str:
    original = row["original"]
    changed = [column for column, value in current_cells(row).items() if value != original.get(column)]
    return "; ".join(f"{column} was {original.get(column)!r}" for column in changed)


def changes_in_effect(row: Row) -> list[Row]:
    """Return the entries of a row's history that set cells, leaving out those that a retry discarded."""
    history = list(row["history"] or ())
    last_retry = max((index for index, entry in enumerate(history) if entry["method"] == RETRY), default=0)
    return [entry for entry in history[last_retry:] if entry["cells"]]


def mark_merged_rows(
    view: DatasetView, is_right: Mapping[str, bool], who: str, why: str = "", replaces: Collection[str] = ()
) -> list[BlamedFix]:
    """Record by review id whether each row is right. Return the wrong rows' fixes.

    Nothing is recorded if a row has the opposite mark already, unless `replaces` has its review id.
    """
    for earlier in _read_marks(view):
        marked_id = earlier["subject"]
        was_marked_right = earlier["kind"] == RIGHT
        is_contradicted = marked_id in is_right and is_right[marked_id] != was_marked_right
        if is_contradicted and marked_id not in replaces:
            raise ConflictError(f"{earlier['who']} has already marked a row as {earlier['kind']}.", marked_id)
    rows = {review_id(row): row for row in _merged_rows(view, [row_id_in(marked_id) for marked_id in is_right])}
    fixes = fixes_by_id(view)
    inferred = {fix_id: fix for fix_id, fix in fixes.items() if fix.inferred}
    mask = Mask(view)
    entries = []
    blamed = {}
    for marked_id, right in is_right.items():
        if marked_id not in rows:
            raise RowsChangedError(
                f"{marked_id} is not a merged row, or has changed since it was drawn. Nothing was recorded."
            )
        changes = {change["fix_id"]: change for change in changes_in_effect(rows[marked_id])}
        if right:
            entries.append({"kind": RIGHT, "subject": marked_id, "fixes": fixes_as_json(changes, refusable={})})
            continue
        entries.append({"kind": WRONG, "subject": marked_id, "fixes": fixes_as_json(changes, refusable=inferred)})
        for fix_id, change in changes.items():
            description = mask.fix(fixes[fix_id]) if fix_id in fixes else mask.reason(change["evidence"])
            blamed[fix_id] = BlamedFix(fix_id, description, change["source"])
    Mailbox(view.tables).feedback.add(entries, who, why)
    return list(blamed.values())


def error_bounds(view: DatasetView) -> Bounds:
    """Work out the bounds from the marks on rows that are still merged. A wrong row counts against all its fixes."""
    marks = _still_merged(view, _read_marks(view))
    wrong_marks = [entry for entry in marks if entry["kind"] == WRONG]
    marked_by_fix = Counter(fix_id for entry in marks for fix_id in fixes_in(entry))
    wrong_by_fix = Counter(fix_id for entry in wrong_marks for fix_id in fixes_in(entry))
    return Bounds(
        overall=Bound(len(wrong_marks), len(marks)),
        by_fix={fix_id: Bound(wrong_by_fix[fix_id], marked) for fix_id, marked in marked_by_fix.most_common()},
        merged_since=_count_merged_since(view, marks),
    )


def latest_marks(view: DatasetView, count: int) -> list[MarkedRow]:
    """Return the latest marks that still count, newest first, each with its row."""
    marks = _still_merged(view, _read_marks(view))
    marks = sorted(marks, key=lambda entry: entry["said_at"], reverse=True)[:count]
    rows = {review_id(row): row for row in _merged_rows(view, [row_id_in(entry["subject"]) for entry in marks])}
    return [MarkedRow(entry, rows[entry["subject"]]) for entry in marks if entry["subject"] in rows]


def _read_marks(view: DatasetView) -> list[Row]:
    return [entry for entry in view.tables.feedback.in_force() if entry["kind"] in (RIGHT, WRONG)]


def _still_merged(view: DatasetView, marks: Sequence[Row]) -> list[Row]:
    """Drop the marks of rows that were undone, or merged again in another form."""
    sql = f"SELECT row_id, pass_no FROM {{table}} WHERE status = '{MERGED}' AND row_id IN :ids"
    row_ids = [row_id_in(entry["subject"]) for entry in marks]
    merged = {review_id(row) for ids in in_parts(row_ids) for row in view.tables.queue.query(sql, ids=ids)}
    return [entry for entry in marks if entry["subject"] in merged]


def _count_merged_since(view: DatasetView, marks: Sequence[Row]) -> int:
    if not marks:
        return 0
    sql = f"SELECT count(*) AS n FROM {{table}} WHERE status = '{MERGED}' AND updated_at > :last_mark"
    [merged] = view.tables.queue.query(sql, last_mark=max(entry["said_at"] for entry in marks))
    return int(merged["n"])


def _merged_rows(view: DatasetView, row_ids: list[str]) -> list[Row]:
    return [row for row in view.tables.queue.rows_by_id(row_ids) if row["status"] == MERGED]
