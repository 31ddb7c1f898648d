"""Waiting rows out to a spreadsheet, and a person's edits back in."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

from dqx_heal.errors import ReviewError
from dqx_heal.healing.reopening import APPROVE, EDIT, REJECT
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.tables import Row
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.review import backlog
from dqx_heal.review.cells import as_text, from_sheet, mangling
from dqx_heal.review.decisions import record
from dqx_heal.sources.batches import Reading
from dqx_heal.sources.names import plain
from dqx_heal.sources.reading import read_table

ID, REASON, DECISION = "_review_id", "_reason", "_decision"
MAX_ROWS = 100_000
_DECISIONS = {"approve": APPROVE, "approved": APPROVE, "reject": REJECT, "rejected": REJECT}


def _shown(row: Row) -> backlog.Text:
    """A held row is shown with its fix, which approving it accepts."""
    cells = backlog.current_cells(row) | backlog.proposed_cells(row)
    return {name: value for name, value in cells.items() if name != INGESTED_AT}


def export_sheet(view: DatasetView, to: Path, signature: str | None = None) -> int:
    waiting = sum(group.rows for group in backlog.groups(view) if signature in (None, group.signature))
    if waiting > MAX_ROWS:
        raise ReviewError(f"{waiting} rows wait, and a sheet takes {MAX_ROWS}. Narrow it with --signature.")
    rows = list(backlog.waiting_rows(view, signature))
    columns = list(dict.fromkeys(name for row in rows for name in _shown(row)))
    with to.open("w", newline="", encoding="utf-8-sig") as file:  # the mark makes Excel read UTF-8
        sheet = csv.writer(file)
        sheet.writerow([ID, *map(as_text, columns), REASON, DECISION])
        for row in rows:
            cells = _shown(row)
            sheet.writerow(
                [backlog.review_id(row), *(as_text(cells.get(n)) for n in columns), as_text(row["reason"]), ""]
            )
    return len(rows)


@dataclass
class Imported:
    approved: int = 0
    rejected: int = 0
    undecided: int = 0
    stale: int = 0  # settled, changed or decided since the export
    notices: list[str] = field(default_factory=list)


def import_sheet(
    view: DatasetView, writer: Writer, file: Path, who: str, why: str = "", encoding: str = "utf-8"
) -> Imported:
    """A sheet with a decision that cannot be read is refused whole."""
    lines = _read(file, encoding)
    writer.fence()
    decided = {decision["row_id"] for decision in backlog.unapplied_decisions(view)}
    waiting = {backlog.review_id(row): row for row in backlog.waiting_rows(view) if row["row_id"] not in decided}
    read, result, entries = backlog.columns_of(view), Imported(), []
    for line in lines:
        row = waiting.get(line[plain(ID)] or "")
        if not line[plain(DECISION)]:
            result.undecided += 1
        elif row is None:
            result.stale += 1
        elif line[plain(DECISION)] == REJECT:
            entries.append({"action": REJECT, "row_id": row["row_id"], "signature": row["signature"]})
            result.rejected += 1
        elif (edits := _edits(row, line, read, result.notices)) is not None:
            cells = backlog.proposed_cells(row) | edits if edits else None
            entries.append(
                {
                    "action": EDIT if edits else APPROVE,
                    "row_id": row["row_id"],
                    "signature": row["signature"],
                    "cells": cells,
                }
            )
            result.approved += 1
    record(view, entries, who, why or f"from {file.name}")
    return result


def _read(file: Path, encoding: str) -> list[backlog.Text]:
    if not file.is_file():
        raise ReviewError(f"{file} does not exist.")
    found = read_table(file, Reading(encoding, (ID, DECISION)))
    names = [plain(from_sheet(name) or "") for name in found.column_names]
    lines: list[backlog.Text] = found.rename_columns(names).slice(0, MAX_ROWS + 1).to_pylist()
    if not {plain(ID), plain(DECISION)} <= set(names) or len(lines) > MAX_ROWS:
        raise ReviewError(f"{file} needs the columns {ID} and {DECISION}, and at most {MAX_ROWS} rows.")
    seen = set()
    for number, line in enumerate(lines, start=1):
        typed = (line[plain(DECISION)] or "").strip().lower()
        line |= {plain(DECISION): _DECISIONS.get(typed), plain(ID): (line[plain(ID)] or "").strip()}
        if typed and typed not in _DECISIONS:
            raise ReviewError(
                f"{file}, data row {number}: {DECISION} is {typed!r}; write approve or reject, or leave it empty."
            )
        if typed and (not line[plain(ID)] or line[plain(ID)] in seen):
            raise ReviewError(f"{file}, data row {number}: its {ID} is missing, or was decided in an earlier row.")
        seen |= {line[plain(ID)]} if typed else set()
    return lines


def _edits(row: Row, line: backlog.Text, read: dict[str, tuple[str, ...]], notices: list[str]) -> backlog.Text | None:
    """The cells that the person changed. None if we cannot tell their change from the spreadsheet's."""
    flagged = {name for violation in row["violations"] for name in read.get(violation, ())}
    edits: backlog.Text = {}
    for name, before in _shown(row).items():
        typed = line.get(plain(name), before)
        after = from_sheet(typed)
        if (before or "").replace("\r\n", "\n") in (typed or "", after or ""):
            continue
        how = mangling(before, after, flagged=name in flagged)
        if how and name in flagged:
            notices.append(
                f"{row['key']}: {name} looks {how}; the row is skipped. If you meant it, use `review fix --set`."
            )
            return None
        if how:
            notices.append(f"{row['key']}: {name} looks {how}; its value is kept as it was.")
        else:
            edits[name] = after
    return edits
