"""Writes and reads the CSV files that people fill in with a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dqx_heal.errors import ReviewError
from dqx_heal.model.base import TextRow
from dqx_heal.sources.batches import ReadOptions
from dqx_heal.sources.names import comparable_name
from dqx_heal.sources.reading import read_table

ID = "_review_id"
MARK = "_mark"
MAX_LINES = 100_000
_MARKS = {"right": True, "wrong": False}
_RUNS_AS_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r']")


def escape_cell(value: str | None) -> str:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    text = value or ""
    is_negative_number = re.fullmatch(r"-\d+(\.\d+)?", text)
    return f"'{text}" if _RUNS_AS_FORMULA.match(text) and not is_negative_number else text


def unescape_cell(cell: str | None) -> str | None:
    """Remove the apostrophe that `escape_cell` added."""
    return cell[1:] if cell and cell[0] == "'" and _RUNS_AS_FORMULA.match(cell[1:]) else cell


def write_sheet_file(file: Path, header: Sequence[str], lines: Iterable[Sequence[str | None]]) -> None:
    try:
        with file.open("w", newline="", encoding="utf-8-sig") as text:  # the byte-order mark makes Excel read UTF-8
            csv.writer(text).writerows(map(escape_cell, line) for line in (header, *lines))
    except OSError as error:
        raise ReviewError(f"{file} cannot be written: {error.strerror}.") from error


@dataclass(frozen=True)
class SheetLine:
    """One line of a sheet. Its columns are found whatever their letter case and spacing."""

    location: str  # the file and the line's number, for messages
    cells: TextRow  # by the column's `comparable_name`

    def has(self, column: str) -> bool:
        return comparable_name(column) in self.cells

    def cell(self, column: str) -> str | None:
        return self.cells.get(comparable_name(column))

    def stripped_cell(self, column: str) -> str:
        """Return a cell without the spaces around it."""
        return (self.cell(column) or "").strip()


class MarkedLine(NamedTuple):
    line: SheetLine
    is_right: bool


def read_sheet_file(file: Path, required: Sequence[str], encoding: str) -> list[SheetLine]:
    """Read a sheet that must have the `required` columns."""
    if not file.is_file():
        raise ReviewError(f"{file} does not exist.")
    table = read_table(file, ReadOptions(encoding, required))
    names = [comparable_name(unescape_cell(name) or "") for name in table.column_names]
    if not set(map(comparable_name, required)) <= set(names) or table.num_rows > MAX_LINES:
        raise ReviewError(f"{file} needs the columns {' and '.join(required)}, and at most {MAX_LINES:,} rows.")
    lines = table.rename_columns(names).to_pylist()
    return [SheetLine(f"{file}, data row {number}", cells) for number, cells in enumerate(lines, start=1)]


def answered_lines(
    lines: Sequence[SheetLine], column: str, words: Mapping[str, object], hint: str
) -> dict[str, SheetLine]:
    """Return the lines that have one of `words` in `column`, by review id. Refuse the sheet if one cannot be read."""
    answered: dict[str, SheetLine] = {}
    row_ids = set()
    for line in lines:
        word = line.stripped_cell(column).lower()
        if not word:
            continue
        if word not in words:
            raise ReviewError(f"{line.location}: {column} is {word!r}; write {hint}, or leave it empty.")
        row_id = line.stripped_cell(ID).partition("@")[0]
        if not row_id or row_id in row_ids:
            raise ReviewError(f"{line.location}: its {ID} is missing, or was answered in an earlier row.")
        row_ids.add(row_id)
        answered[line.stripped_cell(ID)] = line
    return answered


def read_marked_lines(file: Path, encoding: str = "utf-8") -> dict[str, MarkedLine]:
    """Return each line that is marked, by review id."""
    marked = answered_lines(read_sheet_file(file, (ID, MARK), encoding), MARK, _MARKS, "right or wrong")
    return {name: MarkedLine(line, _MARKS[line.stripped_cell(MARK).lower()]) for name, line in marked.items()}
