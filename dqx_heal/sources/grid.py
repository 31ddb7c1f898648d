"""Turns a grid of text, from a CSV file or a sheet, into batches: the header's names, and the lines below it.

`repeated_headers` says where a new table starts, and `classified_lines` says which lines are rows.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from dqx_heal.sources import limits
from dqx_heal.sources.batches import Batch, ReadOptions, require_distinct
from dqx_heal.sources.classified_lines import LineClassifier
from dqx_heal.sources.footers import MAX_FOOTER
from dqx_heal.sources.headers import HEADER_WITHIN, find_skipped_table, require_header
from dqx_heal.sources.lines import COMPARED_ROWS, Line, LineCells, OddLine, UntrustedText, extent, filled_cells
from dqx_heal.sources.names import comparable_name
from dqx_heal.sources.repeated_headers import RepeatedHeaders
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
        if table.is_ended_by(line):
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
        self._lines: list[Line] = []
        self._repeated_headers = RepeatedHeaders(header)
        self._classifier = LineClassifier(header, is_sheet, options.verbatim)

    def add(self, line: Line) -> None:
        self._lines.append(line)
        self.held_bytes += _size(line) + limits.PYTHON_BYTES_PER_CELL * max(self.width - len(line.cells), 0)

    def is_ended_by(self, line: Line) -> bool:
        """Return whether the line is the header of the next table. Raises SourceError if that lacks columns."""
        return self._repeated_headers.starts_new_table(line, self._lines, self.names)

    def take_batch(self, is_the_end: bool, ends_mid_line: bool = False) -> Batch:
        """Remove the collected lines and return them as a batch."""
        lines = self._take_lines(is_the_end)
        classified = self._classifier.classify_next_batch(lines, is_the_end, ends_mid_line)
        all_columns = self._to_columns(lines)
        self._name_unnamed_columns(all_columns)
        columns = {name: cells for name, cells in zip(self.names, all_columns, strict=True) if name}
        return Batch(
            rows=pa.table(columns),
            types=self.types,
            line_numbers=[line.number for line in lines],
            untrusted_cells=self._find_untrusted_cells(lines, columns, classified.doubtful_lines),
            doubtful_lines={index: finding.what for index, finding in classified.doubtful_lines.items()},
            not_rows={index: finding.what for index, finding in classified.not_rows.items()},
            beside=classified.text_beside,
            numbers_in_text=self._find_numbers_in_text(lines),
            notices=classified.notices(lines),
        )

    def _take_lines(self, is_the_end: bool) -> list[Line]:
        """Remove and return the lines for a batch.

        Mid-file, the last lines stay for the next batch: enough for a footer, and for rows to compare it with.
        """
        kept_count = 0 if is_the_end else min(MAX_FOOTER + COMPARED_ROWS, len(self._lines) // 2)
        lines = self._lines[: len(self._lines) - kept_count]
        self._lines = self._lines[len(lines) :]
        self.held_bytes = sum(map(_size, self._lines))
        return lines

    def _find_untrusted_cells(
        self, lines: list[Line], columns: dict[str, pa.Array], doubtful_lines: dict[int, OddLine]
    ) -> dict[int, list[str]]:
        """Return the cells whose text must not be taken for their value: their column names, by index in `lines`.

        They are a sheet's `UntrustedText`, a CSV file's spreadsheet errors, and one cell of each doubtful line. That
        cell is what makes the line wait for a person.
        """
        untrusted: dict[int, list[str]] = {}
        if self._is_sheet:
            for index, line in enumerate(lines):
                cells = zip(self.names, line.cells, strict=False)
                if names := [name for name, cell in cells if isinstance(cell, UntrustedText)]:
                    untrusted[index] = names
        elif not self._verbatim:
            for name, texts in columns.items():
                for index in pc.indices_nonzero(pc.match_substring_regex(texts, _SPREADSHEET_ERROR)).to_pylist():
                    untrusted.setdefault(index, []).append(name)
        for index, finding in doubtful_lines.items():
            column = min(filled_cells(lines[index].cells)) if finding.column is None else finding.column
            untrusted.setdefault(index, []).append(self.names[column])
        return untrusted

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

    def _to_columns(self, lines: list[Line]) -> list[pa.Array]:
        """Return the cells of each column. Spreadsheets leave out, or add, empty cells at the end of a row."""
        padding = [""] * self.width
        rows = [line.cells if len(line.cells) == self.width else (line.cells + padding)[: self.width] for line in lines]
        grid = pa.array(rows, pa.list_(pa.string()))
        nulls = pa.array([""] if self._verbatim else ["", DATABASE_NULL])
        columns = []
        for column in range(self.width):
            cells = pc.list_element(grid, column)
            if not (self._is_sheet or self._verbatim):
                cells = _without_text_guards(cells)
            columns.append(pc.if_else(pc.is_in(cells, nulls), None, cells))
        return columns

    def _name_unnamed_columns(self, columns: list[pa.Array]) -> None:
        """Add to `names` and `types` each column that has values and no name, such as the index that pandas writes."""
        for column, cells in enumerate(columns):
            if not self.names[column] and cells.null_count < len(cells):
                self.names[column] = f"column_{column + 1}"
                require_distinct(filter(None, self.names))
                self.types = self.types | {self.names[column]: T.StringType()}


def _without_text_guards(cells: pa.Array) -> pa.Array:
    """Read `="007"` as `007`. Exports write a code so, to stop Excel from taking it for a number."""
    if not pc.any(pc.starts_with(cells, '="')).as_py():
        return cells
    return pc.replace_substring_regex(cells, '^="([^"]*)"$', r"\1")
