"""Turns a grid of text, from a CSV file or a sheet, into batches: the header's names, and the lines below it.

Not every line is a row. `odd_lines` holds the exceptions, by their index in the batch's `lines`. One that `is_certain`,
such as a total, stays in Bronze. Any other is *doubtful*: it stays a row, and waits for a person.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from dqx_heal.errors import SourceError
from dqx_heal.sources import limits
from dqx_heal.sources.batches import Batch, ReadOptions, require_distinct
from dqx_heal.sources.footers import MAX_FOOTER
from dqx_heal.sources.headers import HEADER_WITHIN, find_skipped_table, require_header
from dqx_heal.sources.lines import (
    COMPARED_ROWS,
    MAX_NAME,
    Doubtful,
    Line,
    LineCells,
    OddLine,
    extent,
    filled_cells,
    names_in,
)
from dqx_heal.sources.names import comparable_name
from dqx_heal.sources.non_data_lines import find_non_data_lines
from dqx_heal.sources.uneven_rows import RowLengths
from dqx_heal.values.missing import DATABASE_NULL
from dqx_heal.values.numbers import may_be_thousands

# How a spreadsheet saves a failed formula as CSV, in any language: #REF!, #NAME?, #DIV/0!, #WERT!.
_SPREADSHEET_ERROR = r"^#(N/A|[¡¿]?\p{Lu}[\p{Lu}/0]+[!?])$"


def read_grid(
    numbered_cells: Iterable[tuple[int, LineCells]],
    options: ReadOptions,
    is_sheet: bool,
    ends_mid_line: Callable[[], bool] = lambda: False,
) -> Iterator[Batch]:
    """Yield every filled line below the header. A header that comes again, as in joined exports, starts a new table.

    `ends_mid_line` tells, once all cells are read, whether the last line lacks its line break.
    """
    lines = filled_lines(numbered_cells)
    top = top_lines(lines)
    if not top:
        return
    candidates = without_notes(top) if is_sheet else top
    limits.require_few_columns(max(extent(line.cells) for line in candidates))
    index = require_header(candidates, options)
    header = candidates[index]
    table = _Table(header.cells, earlier_types={}, options=options, is_sheet=is_sheet)
    if above := find_skipped_table(candidates, index):
        notice = f"row {above.number} starts a table above the header in row {header.number}. It is skipped."
        yield Batch(pa.table({}), table.types, notices=[notice])
    for line in chain((line for line in top if line.number > header.number), lines):
        if table.is_header(line):
            yield table.take_batch(is_the_end=True)
            table = _Table(line.cells, table.types, options, is_sheet)
            continue
        table.add(line)
        if table.held_bytes > limits.BATCH_BYTES:
            yield table.take_batch(is_the_end=False)
    yield table.take_batch(is_the_end=True, ends_mid_line=ends_mid_line())


def filled_lines(numbered_cells: Iterable[tuple[int, LineCells]]) -> Iterator[Line]:
    follows_a_gap = False
    for number, cells in numbered_cells:
        is_filled = bool(cells and cells[0].strip()) or extent(cells) > 0
        if is_filled:
            yield Line(number, cells, follows_a_gap)
        follows_a_gap = not is_filled


def top_lines(lines: Iterator[Line]) -> list[Line]:
    """Take the lines among which the header must be."""
    top: list[Line] = []
    size = 0
    while len(top) < HEADER_WITHIN and size <= limits.BATCH_BYTES and (line := next(lines, None)):
        top.append(line)
        size += _size(line)
    return top


def _size(line: Line) -> int:
    return sum(map(len, line.cells)) + limits.PYTHON_BYTES_PER_CELL * len(line.cells)


def without_notes(top: list[Line]) -> list[Line]:
    """Cut off notes that stand to the right of a sheet's table, beyond an empty column.

    Cells there are kept if they look like a column of the table: a name with values below it.

        Cut off:  id,qty,,Checked by Ann        Kept:  id,qty,,price
                  1,5,,                                1,5,,2.50
    """
    filled_by_line = [set(filled_cells(line.cells)) for line in top]  # the columns that each line fills
    used = set[int]().union(*filled_by_line)
    empty_columns = sorted(column + 1 for column in used if column + 1 not in used)
    for empty in empty_columns:
        # A line of the table fills two or more cells left of the empty column. A title fills only one.
        table_lines = [filled for filled in filled_by_line if sum(column < empty for column in filled) > 1]
        if not table_lines:
            continue
        header, *rows = table_lines
        named_beyond = {column for column in header if column > empty}
        if not any(named_beyond & filled for filled in rows):
            return [line._replace(cells=line.cells[:empty]) for line in top if extent(line.cells[:empty])]
    return top


class _Table:
    """One header, and the lines below it that are not yet in a batch."""

    def __init__(
        self, header: LineCells, earlier_types: dict[str, T.DataType], options: ReadOptions, is_sheet: bool
    ) -> None:
        self.width = extent(header)
        limits.require_few_columns(self.width)
        require_distinct(filled_cells(header).values())
        earlier_names = {comparable_name(name): name for name in earlier_types}
        self.names = [earlier_names.get(comparable_name(cell), cell.strip()) for cell in header[: self.width]]
        self.types = earlier_types | {name: T.StringType() for name in self.names if name}
        self.held_bytes = 0
        self._verbatim = options.verbatim
        self._is_sheet = is_sheet
        self._comparable_names = names_in(header)
        as_typed = [text for cell in header for text in (cell, cell.strip()) if text.strip()]
        # For speed: only a line with one of these cells is looked at as a header that comes again.
        self._spellings = {form for text in as_typed for form in (text, text.lower(), text.upper(), text.title())}
        self._lines: list[Line] = []
        self._rows_before = 0
        self._row_lengths = RowLengths(header)

    def add(self, line: Line) -> None:
        self._lines.append(line)
        self.held_bytes += _size(line) + limits.PYTHON_BYTES_PER_CELL * max(self.width - len(line.cells), 0)

    def is_header(self, line: Line) -> bool:
        """Return whether the line repeats the header. Refuse the file if it does so without some of the names."""
        if self._spellings.isdisjoint(line.cells):
            return False
        names = names_in(line.cells)
        is_wider = len(line.cells) > self.width
        # Under the lone header `name`, a row could have that word by chance. So it must stand alone, or add columns.
        is_beyond_chance = len(self._comparable_names) > 1 or len(names) == 1 or is_wider
        if self._comparable_names <= names and is_beyond_chance:
            return True
        if self._is_header_that_lacks_names(line, names):
            lacking = ", ".join(name for name in self.names if name and comparable_name(name) not in names)
            raise SourceError(f"row {line.number} is a second header, without {lacking}. Split the file there.")
        return False

    def _is_header_that_lacks_names(self, line: Line, names: set[str]) -> bool:
        """Return whether the line is the header of a joined export with other columns. Under `id,net,gross`:

        - `id,net` is one: most of its cells are our names, and so is its first.
        - `nr,gross,net` and `id,tax` are, if the line above starts with a number or a code, as a row would.
        """
        first_name = comparable_name(line.cells[0][:MAX_NAME])
        starts_alike = first_name != "" and first_name == comparable_name(self.names[0])
        if not starts_alike and any(earlier.follows_a_gap for earlier in [*self._lines[-2:], line]):
            return False  # a summary below the table, by some of its columns
        shared = names & self._comparable_names
        shares_most = len(shared) > 1 and 2 * len(shared) > len(names)
        stands_below_a_number = any(re.search(r"\d", above.cells[0]) for above in self._lines[-1:])
        if shares_most and first_name in shared:  # `id,net`
            return True
        return (shares_most or starts_alike) and stands_below_a_number  # `nr,gross,net`, or `id,tax`

    def take_batch(self, is_the_end: bool, ends_mid_line: bool = False) -> Batch:
        """Remove the collected lines and return them as a batch.

        Mid-file, the last lines stay for the next batch: enough for a footer, and for rows to compare it with.
        """
        kept_count = 0 if is_the_end else min(MAX_FOOTER + COMPARED_ROWS, len(self._lines) // 2)
        lines = self._lines[: len(self._lines) - kept_count]
        self._lines = self._lines[len(lines) :]
        self.held_bytes = sum(map(_size, self._lines))

        odd_lines = {} if self._verbatim else find_non_data_lines(lines, self.width, self._rows_before, is_the_end)
        beside = self._find_text_beside(lines, odd_lines)
        for index in beside:
            if not extent(lines[index].cells[: self.width]):
                odd_lines[index] = OddLine("a note beside the table")
        self._rows_before += len(lines) - len(odd_lines)
        if not self._is_sheet:
            odd_lines |= self._find_uneven_rows(lines, odd_lines, ends_mid_line)
        columns = self._to_columns(lines)
        return Batch(
            rows=pa.table({self.names[column]: cells for column, cells in columns.items()}),
            types=self.types,
            line_numbers=[line.number for line in lines],
            doubtful=self._find_doubtful_cells(lines, columns, odd_lines),
            doubtful_lines={index: odd.what for index, odd in odd_lines.items() if not odd.is_certain},
            not_rows={index: odd.what for index, odd in odd_lines.items() if odd.is_certain},
            beside=beside,
            numbers_in_text=self._find_numbers_in_text(lines),
            notices=_notices(lines, odd_lines, beside),
        )

    def _find_text_beside(self, lines: list[Line], odd_lines: dict[int, OddLine]) -> dict[int, str]:
        """Return what lines hold beyond the header's width. Refuse a CSV file in which a data row has such cells."""
        beside = {}
        for index, line in enumerate(lines):
            if len(line.cells) > self.width and extent(line.cells) > self.width:
                if not self._is_sheet and index not in odd_lines:
                    raise SourceError(
                        f"row {line.number} has {extent(line.cells)} cells, and the header has {self.width}. "
                        "A value that holds the separator needs quotes, and every column needs a name."
                    )
                beside[index] = " | ".join(filled_cells(line.cells[self.width :]).values())
        return beside

    def _find_uneven_rows(
        self, lines: list[Line], odd_lines: dict[int, OddLine], ends_mid_line: bool
    ) -> dict[int, OddLine]:
        """Return the data rows that may be shifted or cut short, by their index in `lines`."""
        rows = [line for index, line in enumerate(lines) if index not in odd_lines]
        last_line_is_a_row = len(lines) - 1 not in odd_lines
        doubts = self._row_lengths.find_doubts(rows, ends_mid_line and last_line_is_a_row)  # by line number
        return {index: doubts[line.number] for index, line in enumerate(lines) if line.number in doubts}

    def _find_doubtful_cells(
        self, lines: list[Line], columns: dict[int, pa.Array], odd_lines: dict[int, OddLine]
    ) -> dict[int, list[str]]:
        """Return the names of the doubtful columns, by index in `lines`.

        They are the cells that a sheet marked, a CSV file's spreadsheet errors, and one cell of each doubtful line.
        """
        doubtful: dict[int, list[str]] = {}
        if self._is_sheet:
            for index, line in enumerate(lines):
                cells = zip(self.names, line.cells, strict=False)
                if names := [name for name, cell in cells if isinstance(cell, Doubtful)]:
                    doubtful[index] = names
        elif not self._verbatim:
            for column, texts in columns.items():
                for index in pc.indices_nonzero(pc.match_substring_regex(texts, _SPREADSHEET_ERROR)).to_pylist():
                    doubtful.setdefault(index, []).append(self.names[column])
        for index, odd in odd_lines.items():
            if not odd.is_certain:
                column = min(filled_cells(lines[index].cells)) if odd.column is None else odd.column
                doubtful.setdefault(index, []).append(self.names[column])
        return doubtful

    def _find_numbers_in_text(self, lines: list[Line]) -> set[str]:
        """Return the columns of a sheet in which the likes of `1.500` is typed as text."""
        if not self._is_sheet:
            return set()
        return {
            name
            for line in lines
            for name, cell in zip(self.names, line.cells, strict=False)
            if type(cell) is str and may_be_thousands(cell)  # a stored number is a subclass of str
        }

    def _to_columns(self, lines: list[Line]) -> dict[int, pa.Array]:
        """Return the cells by column. Spreadsheets leave out, or add, empty cells at the end of a row."""
        padding = [""] * self.width
        rows = [line.cells if len(line.cells) == self.width else (line.cells + padding)[: self.width] for line in lines]
        grid = pa.array(rows, pa.list_(pa.string()))
        nulls = pa.array([""] if self._verbatim else ["", DATABASE_NULL])
        columns = {}
        for column in range(self.width):
            cells = pc.list_element(grid, column)
            if not (self._is_sheet or self._verbatim):
                cells = _without_text_guards(cells)
            cells = pc.if_else(pc.is_in(cells, nulls), None, cells)
            if not self.names[column] and cells.null_count < len(cells):
                self._name_by_position(column)
            if self.names[column]:
                columns[column] = cells
        return columns

    def _name_by_position(self, column: int) -> None:
        """Name a column that has values and no name, such as the index that pandas writes."""
        self.names[column] = f"column_{column + 1}"
        require_distinct(filter(None, self.names))
        self.types = self.types | {self.names[column]: T.StringType()}


def _without_text_guards(cells: pa.Array) -> pa.Array:
    """Read `="007"` as `007`. Exports write a code so, to stop Excel from taking it for a number."""
    if not pc.any(pc.starts_with(cells, '="')).as_py():
        return cells
    return pc.replace_substring_regex(cells, '^="([^"]*)"$', r"\1")


def _notices(lines: list[Line], odd_lines: dict[int, OddLine], beside: dict[int, str]) -> list[str]:
    notices = []
    for index in sorted({*odd_lines, *beside}):
        number = lines[index].number
        if index not in odd_lines:
            notices.append(f"row {number} has a note beside the table. The note stays in Bronze.")
        elif odd_lines[index].is_certain:
            notices.append(f"row {number} is {odd_lines[index].what}, so it stays in Bronze.")
        else:
            notices.append(f"row {number} may be {odd_lines[index].what}, so it waits for a person.")
    return notices
