"""Finds the rows of a CSV file that may be shifted or cut short.

Some programs leave out a row's last empty cells, or add some, so a row's length alone proves nothing. We ask whether
that is usual in the file, and whether the row's cells look like those of their columns.

A row's *length* is its number of cells, the empty ones too. Its *extent* ends at its last filled cell: `7,Ann,,` has
length 4 and extent 2. The table's *width* is the header's extent. A *full* row has the length that this file gives a
complete row, which exceeds the width if lines end in a separator. All other rows are *uneven*.

Below `id,name,city,qty`, the row `7,York,3` is *shifted*, and `7,Ann` may be *cut short*.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from dqx_heal.errors import SourceError
from dqx_heal.model.shapes import exact_shape, shape
from dqx_heal.sources.lines import Line, LineCells, OddLine, cell_at, extent
from dqx_heal.values.evidence import MANY_WITNESSES, MIN_WITNESSES, STRAY_RATIO
from dqx_heal.values.missing import is_missing_marker

COMPARED_FULL_ROWS = 1_000
RARE_KIND = 100  # a kind of value (see _KINDS) that at most one in so many rows have is foreign to its column
MAX_SHIFT = 3  # cells
_COMPARED_CHARACTERS = 100
_KINDS = re.compile(
    r"(?P<number>[-+]?[\d.,' ]+)"
    r"|(?P<date_or_phone>[\d\W]+)"
    r"|(?P<words>\D+|(?=.* ).*\b[^\W\d]{4}.*)"  # also beside a number, as in `Studio 54`
    r"|(?P<code>.+)",
    re.DOTALL,
)


class RowLengths:
    """Judges a table's rows batch by batch, and remembers how long the earlier ones were."""

    def __init__(self, header: LineCells) -> None:
        self._header = header
        self._width = extent(header)
        self._lengths = Counter[int]()  # the number of rows so far of each length
        self._full_rows_ending_empty = 0

    def find_doubts(self, rows_by_index: Mapping[int, Line], last_is_unended: bool) -> dict[int, OddLine]:
        """Return the doubts, by the same indexes. With `last_is_unended`, the file stops at the last row, mid-line.

        Raises SourceError if the file is plainly cut off, since more rows may then be missing.
        """
        rows = list(rows_by_index.values())
        self._lengths.update(len(row.cells) for row in rows)
        last = rows[-1] if rows and last_is_unended else None
        if last and len(last.cells) > 1 and self._is_the_only_short_row(last.cells):
            raise SourceError(f"it ends in the middle of row {last.number}, as if cut off. If not, end that line.")
        full_length = self._full_length()
        doubts = self._judge_uneven_rows(rows, full_length)
        if last and _ends_mid_row(rows, full_length):
            doubts.setdefault(last.number, _cut_short(last.cells))
        return {index: doubts[row.number] for index, row in rows_by_index.items() if row.number in doubts}

    def _judge_uneven_rows(self, rows: Sequence[Line], full_length: int) -> dict[int, OddLine]:
        """Return a doubt, by line number, for each uneven row that looks shifted or cut short."""
        uneven = {index: row for index, row in enumerate(rows) if not self._is_full(row.cells, full_length)}
        full_rows = [row for index, row in enumerate(rows) if index not in uneven]
        self._full_rows_ending_empty += sum(not row.cells[self._width - 1] for row in full_rows)
        compared = full_rows[-COMPARED_FULL_ROWS:]
        columns = [_Column(column, compared, rows) for column in range(self._width)]
        rare_lengths = {length for length in self._lengths if self._is_rare_short_length(length, full_length)}
        has_one_short_row = self._count_shorter_than(self._width) == 1
        doubts = {}
        for index, row in uneven.items():
            is_rare = len(row.cells) in rare_lengths
            if doubt := _judge_row(row.cells, full_length, columns, is_rare, has_one_short_row):
                doubts[row.number] = doubt
            above = uneven.get(index - 1)
            if above is not None and row.number in doubts and _are_halves_of_a_row(above.cells, row.cells, full_length):
                doubts.setdefault(above.number, _cut_short(above.cells))
        return _doubt_rows_of_same_length(list(uneven.values()), doubts) | doubts

    def _full_length(self) -> int:
        """Return the length of a full row: that of most rows if it covers the width, and otherwise the header's."""
        [(length, row_count)] = self._lengths.most_common(1) or [(0, 0)]
        most_rows_have_it = length >= self._width and 2 * row_count > self._lengths.total()
        return length if most_rows_have_it else len(self._header)

    def _is_full(self, cells: LineCells, full_length: int) -> bool:
        """Return whether the row has the full length, or lacks only separators after a filled last column."""
        return len(cells) == full_length or (self._width <= len(cells) < full_length and bool(cells[self._width - 1]))

    def _count_shorter_than(self, length: int) -> int:
        return sum(count for other, count in self._lengths.items() if other < length)

    def _is_the_only_short_row(self, cells: LineCells) -> bool:
        has_other_rows = self._lengths.total() > 1
        return has_other_rows and len(cells) < self._width and self._count_shorter_than(self._width) == 1

    def _is_rare_short_length(self, length: int, full_length: int) -> bool:
        """Return whether short rows of this length are too rare to be the way that the file was written."""
        if length >= full_length:
            return False
        short_rows = self._count_shorter_than(full_length)
        if short_rows >= MANY_WITNESSES or STRAY_RATIO * short_rows > self._lengths[full_length]:
            return False  # short rows are common in this file
        # Full rows that keep their empty last cell show that the program does not leave such cells out.
        return self._lengths[length] < MIN_WITNESSES or self._full_rows_ending_empty >= short_rows


def _cut_short(cells: LineCells) -> OddLine:
    return OddLine("cut short", is_certain=False, column=extent(cells) - 1)


def _shifted_at(column: int) -> OddLine:
    return OddLine("shifted into other columns", is_certain=False, column=column)


def _doubt_rows_of_same_length(uneven: list[Line], doubts: dict[int, OddLine]) -> dict[int, OddLine]:
    """Where most uneven rows of one length are doubted, doubt the other rows of that length too."""
    all_rows = Counter(len(row.cells) for row in uneven)
    doubted = Counter(len(row.cells) for row in uneven if row.number in doubts)
    lengths = {length for length, count in doubted.items() if 2 * count > all_rows[length]}
    return {row.number: _shifted_at(extent(row.cells) - 1) for row in uneven if len(row.cells) in lengths}


def _kind(text: str) -> str | None:
    match = _KINDS.fullmatch(text[:_COMPARED_CHARACTERS])
    return match.lastgroup if match else None


class _Column:
    """What a column holds in the full rows, whose cells are surely in their places."""

    def __init__(self, index: int, full_rows: Sequence[Line], all_rows: Sequence[Line]) -> None:
        self._index = index
        self._full_rows = full_rows
        self._all_rows = all_rows

    def _count_values(self, rows: Sequence[Line]) -> Counter[str]:
        return Counter(text for row in rows if (text := cell_at(row.cells, self._index)))

    @cached_property
    def values(self) -> Counter[str]:
        return self._count_values(self._full_rows)

    @cached_property
    def _kinds(self) -> Counter[str | None]:
        return Counter(map(_kind, self.values.elements()))

    @cached_property
    def _values_in_all_rows(self) -> Counter[str]:
        return self._count_values(self._all_rows)

    @cached_property
    def _usual_kind(self) -> str | None:
        """The kind of most values in all rows, since the full ones may be few."""
        kinds = Counter(map(_kind, self._values_in_all_rows.elements()))
        return next((kind for kind, count in kinds.items() if 2 * count > kinds.total()), None)

    @property
    def is_always_filled(self) -> bool:
        return self.values.total() == len(self._full_rows) >= MIN_WITNESSES

    def has_the_kind_of(self, text: str) -> bool:
        return RARE_KIND * self._kinds[_kind(text)] > self._kinds.total()

    def belongs_rather_in(self, other: "_Column", text: str) -> bool:
        """Return whether the text is foreign to this column and usual in the other, by its kind or as a value.

        As a value: `York` is common in the other column, and the two share no value. By kind: `3` among words.
        """
        is_usual_there = text in other.values and other.values[text] >= MIN_WITNESSES * self._values_in_all_rows[text]
        if is_usual_there and _kind(text) != "number" and self.values.keys().isdisjoint(other.values.keys()):
            return not is_missing_marker(text)
        if self.has_the_kind_of(text) or self._kinds.total() < MIN_WITNESSES:
            return False
        return other.has_the_kind_of(text) and _kind(text) != self._usual_kind and not is_missing_marker(text)


def _judge_row(
    cells: LineCells, full_length: int, columns: list[_Column], has_rare_length: bool, file_has_one_short_row: bool
) -> OddLine | None:
    """Return the doubt about one uneven row, if there is any."""
    missing_cells = full_length - len(cells)  # negative in a row that is too long
    if shifted := _as_shifted(cells, missing_cells, columns):
        return shifted
    if missing_cells < 0 and _may_have_pushed_out_an_empty_cell(cells, columns):
        return _shifted_at(extent(cells) - 1)
    if has_rare_length or (file_has_one_short_row and _lacks_what_all_have(cells, columns)):
        return _cut_short(cells)
    return None


def _are_halves_of_a_row(first: LineCells, second: LineCells, full_length: int) -> bool:
    """Return whether a line break may have split a cell, and so added one: `7,Ann` and `Lee,York,3` were a row of 4."""
    return len(first) + len(second) == full_length + 1


def _as_shifted(cells: LineCells, missing_cells: int, columns: list[_Column]) -> OddLine | None:
    """Recognise a cell that belongs to the right in a short row, or to the left in a long one.

    If 5 cells are missing, a cell may belong 1 to MAX_SHIFT columns further right, or all 5.
    """
    direction = 1 if missing_cells > 0 else -1
    shifts = {direction * step for step in range(1, min(abs(missing_cells), MAX_SHIFT) + 1)} | {missing_cells}
    for index, (cell, column) in enumerate(zip(cells, columns, strict=False)):
        text = cell.strip()
        if not text or text in column.values:
            continue
        others = (columns[index + shift] for shift in shifts if 0 <= index + shift < len(columns))
        if any(column.belongs_rather_in(other, text) for other in others):
            return _shifted_at(index)
    return None


def _may_have_pushed_out_an_empty_cell(cells: LineCells, columns: list[_Column]) -> bool:
    """Return whether a long row may have an unquoted separator in a value, although its extra cells are empty.

    Below `id,name,note`, the row `7,Lee, Ann,` may be the name `Lee, Ann` and an empty note.
    """
    return not (columns[-1].is_always_filled and extent(cells) == len(columns))


def _lacks_what_all_have(cells: LineCells, columns: list[_Column]) -> bool:
    """Return whether a short row lacks several cells that all full rows have, or lacks one and stops within a code."""
    if len(cells) >= len(columns):
        return False
    lacked = sum(column.is_always_filled for column in columns[len(cells) :])
    return lacked > 1 or (lacked == 1 and _stops_within_a_code(cells[-1], columns[len(cells) - 1]))


def _stops_within_a_code(text: str, column: _Column) -> bool:
    """Return whether the text has digits, and only the start of each shape in its column: `2026-03` of `2026-03-05`."""
    shapes = {shape(value[:_COMPARED_CHARACTERS]) for value in column.values}
    own_shape = shape(text[:_COMPARED_CHARACTERS])
    if "9" not in own_shape or not shapes or own_shape in shapes:
        return False
    return all(other.startswith(own_shape) for other in shapes)


def _ends_mid_row(rows: Sequence[Line], full_length: int) -> bool:
    """Return whether the last row stops where no other does: before a cell, or within a value."""
    *others, last = (row.cells for row in rows)
    if len(others) >= MIN_WITNESSES and len(last) < min(full_length, *map(len, others)):
        return True  # it has fewer cells than any other row
    text = last[-1]
    values = Counter(cell_at(cells, len(last) - 1)[:_COMPARED_CHARACTERS] for cells in others[-COMPARED_FULL_ROWS:])
    if values.total() < STRAY_RATIO or text in values or (not text and len(last) > full_length):
        return False  # too few rows to tell, another row ends alike, or it only adds a separator
    if not any(map(str.isdigit, text)):  # nothing where all others have a value, or `ship` among `shipped`
        return not text or any(value.startswith(text) and count >= MIN_WITNESSES for value, count in values.items())
    shapes = set(map(exact_shape, values))
    own_shape = exact_shape(text[:_COMPARED_CHARACTERS])
    return own_shape not in shapes and any(other.startswith(own_shape) for other in shapes)
