"""Exports waiting rows to a sheet, and imports a person's edits from it as one decision."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dqx_heal.errors import ReviewError
from dqx_heal.healing.settle.snapshot import Snapshot, current_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.model.base import TextRow
from dqx_heal.model.decision import APPROVE, EDIT, REJECT
from dqx_heal.model.reasons.words import in_words
from dqx_heal.review import backlog
from dqx_heal.review.decisions import AlreadyDecidedError, Decision, RowDecision, decide
from dqx_heal.review.masking import Mask
from dqx_heal.review.queue_rows import current_cells, proposed_cells, review_id
from dqx_heal.review.sheet_cells import describe_rewrite
from dqx_heal.review.sheet_files import (
    ID,
    MAX_LINES,
    SheetLine,
    answered_lines,
    read_sheet_file,
    unescape_cell,
    write_sheet_file,
)
from dqx_heal.sources.names import comparable_name

REASON = "_reason"
DECISION = "_decision"
_ACTIONS = {"approve": APPROVE, "approved": APPROVE, "reject": REJECT, "rejected": REJECT}
_SKIPPED = "the row is skipped. If you meant it, use `review fix --set` or `review reject`."


def exported_cells(row: Row) -> TextRow:
    """Return a row as a sheet shows it. That includes its held fix, which approving the line accepts."""
    cells = current_cells(row) | proposed_cells(row)
    return {column: value for column, value in cells.items() if column != INGESTED_AT}


def export_sheet(view: DatasetView, to: Path, signature: str | None = None) -> int:
    """Write the waiting rows of one cause, or of all. Return how many there are."""
    waiting = sum(cause.rows for cause in current_snapshot(view).causes if signature in (None, cause.signature))
    if waiting > MAX_LINES:
        raise ReviewError(f"{waiting:,} rows wait, and a sheet takes {MAX_LINES:,}. Narrow it with --signature.")
    return write_sheet(list(backlog.waiting_rows(view, signature)), to)


def write_sheet(rows: Sequence[Row], to: Path, empty_columns: Sequence[str] = (DECISION,)) -> int:
    """Write rows with their reasons, unmasked, followed by columns for the person to fill in."""
    shown = [exported_cells(row) for row in rows]
    columns = list(dict.fromkeys(column for cells in shown for column in cells))
    lines = [
        [review_id(row), *map(cells.get, columns), in_words(row["reason"], ()), *[""] * len(empty_columns)]
        for row, cells in zip(rows, shown, strict=True)
    ]
    write_sheet_file(to, [ID, *columns, REASON, *empty_columns], lines)
    return len(rows)


@dataclass
class Imported:
    """The number of lines with each result, and what the person should know about single lines."""

    approved: int = 0
    rejected: int = 0
    undecided: int = 0
    stale: int = 0  # the row has changed since the export, or already has this very decision
    notices: list[str] = field(default_factory=list)


def import_sheet(
    view: DatasetView, file: Path, who: str, why: str = "", encoding: str = "utf-8", replaces: Sequence[str] = ()
) -> Imported:
    """Record the decisions in a sheet. If one cannot be read, or conflicts with an earlier one, none is recorded."""
    lines = read_sheet_file(file, (ID, DECISION), encoding)
    decided_lines = answered_lines(lines, DECISION, _ACTIONS, "approve or reject")
    rows = backlog.rows_by_review_id(view, list(decided_lines))
    result = Imported(undecided=len(lines) - len(decided_lines), stale=len(decided_lines) - len(rows))

    reader = _LineReader(current_snapshot(view), Mask(view), result.notices)
    if first := next(iter(rows), None):
        _require_known_columns(file, decided_lines[first], rows[first])
    by_row = {}
    for name, row in rows.items():
        if answer := reader.read(decided_lines[name], row):
            by_row[name] = answer
    if not by_row:
        return result

    try:
        recorded = decide(view, Decision(by_row=by_row, who=who, why=why or f"from {file.name}", replaces=replaces))
    except AlreadyDecidedError as repeated:  # the same sheet was imported before
        result.stale += repeated.rows
        return result
    already_decided_ids = {name for earlier in recorded.already_decided for name in earlier.review_ids}
    actions = [answer.action for name, answer in by_row.items() if review_id(rows[name]) not in already_decided_ids]
    result.stale += recorded.already_decided_rows
    result.rejected = actions.count(REJECT)
    result.approved = len(actions) - result.rejected
    return result


@dataclass(frozen=True)
class _LineReader:
    """Works out what a person meant by a line, and adds to `notices` where they should check that."""

    snapshot: Snapshot
    mask: Mask
    notices: list[str]

    def read(self, line: SheetLine, row: Row) -> RowDecision | None:
        """Return the line's decision, or None if we cannot tell what the person meant."""
        flagged = {column for violation in row["violations"] for column in self.snapshot.rule(violation).read}
        edits, rewrites = compare_with_export(line, exported_cells(row), flagged)
        rejects = _ACTIONS[line.stripped_cell(DECISION).lower()] == REJECT

        # A line with another key may hold another row's cells. We believe it only if it just corrects flagged cells.
        changes_key = bool(edits.keys() & self.mask.dataset.key)
        only_corrects_flagged_cells = not rejects and edits.keys() <= flagged
        if changes_key and not only_corrects_flagged_cells:
            self._notice(row, f"its line has another key, as if sorted without {ID}; {_SKIPPED}")
            return None
        if rejects:
            return RowDecision(action=REJECT)
        if doubtful := sorted(rewrites.keys() & flagged):
            self._notice(row, f"{doubtful[0]} looks {rewrites[doubtful[0]]}; {_SKIPPED}")
            return None
        for column, how in rewrites.items():
            self._notice(row, f"{column} looks {how}; its value is kept as it was.")
        if unflagged := [column for column in edits if column not in flagged]:
            self._notice(row, f"the sheet also changes {', '.join(unflagged)}, which no check flagged.")
        return RowDecision(action=EDIT, cells=proposed_cells(row) | edits) if edits else RowDecision(action=APPROVE)

    def _notice(self, row: Row, text: str) -> None:
        name = review_id(row) if self.mask.hides_any(self.mask.dataset.key) else row["key"]
        self.notices.append(f"{name}: {text}")


def compare_with_export(line: SheetLine, exported: TextRow, flagged: set[str]) -> tuple[TextRow, dict[str, str]]:
    """Return the cells that the person edited, and how the spreadsheet seems to have rewritten others."""
    edits: TextRow = {}
    rewrites: dict[str, str] = {}
    for column, before in exported.items():
        cell = line.cell(column)
        after = unescape_cell(cell)
        is_unchanged = _unify_line_ends(before) in (_unify_line_ends(cell), _unify_line_ends(after))
        if not line.has(column) or is_unchanged:
            continue
        if how := describe_rewrite(before, after, flagged=column in flagged):
            rewrites[column] = how
        else:
            edits[column] = after
    return edits, rewrites


def _unify_line_ends(text: str | None) -> str:
    """Turn every line end into a newline, since a spreadsheet keeps only one kind."""
    return re.sub(r"\r\n?", "\n", text or "")


def _require_known_columns(file: Path, line: SheetLine, row: Row) -> None:
    """Refuse a sheet that both lacks a column and has a new one. It may be renamed, and its edits would be lost."""
    columns = exported_cells(row)
    missing = [column for column in columns if not line.has(column)]
    added = line.cells.keys() - set(map(comparable_name, (*columns, ID, REASON, DECISION)))
    if missing and added:
        raise ReviewError(
            f"{file} lacks the column {missing[0]}, and has {min(added)}. Restore its name, or delete it."
        )
