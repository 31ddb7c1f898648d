"""Recognises a header that comes again further down, as it does where two exports were joined into one file.

Below the header `id,net,gross` and the row `1,10,12`:

    The line          Is                                       So
    id,net,gross      the header again                         a new table starts
    gross,id,net,tax  the header again, with a further column  a new table starts
    id,net            a header that lacks `gross`              the file is refused
    nr,gross,net      a header that lacks `id`                 the file is refused
    id,tax            a header that lacks `net` and `gross`    the file is refused
    2,net,24          a row that happens to hold a name        the table goes on

After an empty line, `net,gross` may head a summary of the table. The file is then not refused.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from dqx_heal.errors import SourceError
from dqx_heal.sources.lines import MAX_NAME, Line, LineCells, extent, names_in
from dqx_heal.sources.names import comparable_name


class RepeatedHeaders:
    """Compares the lines of one table with its header."""

    def __init__(self, header: LineCells) -> None:
        self._width = extent(header)
        self._header_names = names_in(header)
        as_typed = [text for cell in header for text in (cell, cell.strip()) if text.strip()]
        self._spellings = {form for text in as_typed for form in (text, text.lower(), text.upper(), text.title())}

    def starts_new_table(self, line: Line, lines_above: Sequence[Line], column_names: Sequence[str]) -> bool:
        """Return whether the line is the header again. Raises SourceError if it is a header that lacks columns.

        `column_names` are the table's names so far, with those that we gave, such as `column_1`.
        """
        if self._spellings.isdisjoint(line.cells):  # a quick test, which rules out nearly every row
            return False
        if self._is_the_header_again(line):
            return True
        suspect = _Suspect(line, lines_above, self._header_names, first_column_name=column_names[0])
        if suspect.is_a_header_that_lacks_columns():
            names = names_in(line.cells)
            lacking = ", ".join(name for name in column_names if name and comparable_name(name) not in names)
            raise SourceError(f"row {line.number} is a second header, without {lacking}. Split the file there.")
        return False

    def _is_the_header_again(self, line: Line) -> bool:
        names = names_in(line.cells)
        has_all_names = self._header_names <= names
        if len(self._header_names) > 1:
            return has_all_names
        # A row may hold a header's only name by chance, as `7,city` does below `,city`. So we ask for more.
        stands_alone = len(names) == 1  # `,city`
        adds_columns = len(line.cells) > self._width  # `,city,zip`
        return has_all_names and (stands_alone or adds_columns)


@dataclass(frozen=True)
class _Suspect:
    """A line that holds a name from the header, but is not the header again. The examples are below `id,net,gross`."""

    line: Line
    lines_above: Sequence[Line]
    header_names: set[str]
    first_column_name: str

    def is_a_header_that_lacks_columns(self) -> bool:
        if self._may_head_a_summary():
            return False
        return self._drops_columns() or self._renames_the_first_column() or self._keeps_the_first_column()

    # The four cases.

    def _may_head_a_summary(self) -> bool:
        """`net,gross`, with an empty line just above it or above one of the two lines before it."""
        is_set_apart = any(line.follows_a_gap for line in [*self.lines_above[-2:], self.line])
        return is_set_apart and not self._starts_like_the_header()

    def _drops_columns(self) -> bool:
        """`id,net`: most of its cells are names from the header, and its first cell is one of them."""
        return self._is_mostly_header_names() and self._first_cell_as_name() in self._shared_names()

    def _renames_the_first_column(self) -> bool:
        """`nr,gross,net` below `1,10,12`: mostly names from the header, right below a number or a code."""
        return self._is_mostly_header_names() and self._has_a_digit_above_its_first_cell()

    def _keeps_the_first_column(self) -> bool:
        """`id,tax` below `1,10,12`: it has the first column's name where the line above has a number or a code."""
        return self._starts_like_the_header() and self._has_a_digit_above_its_first_cell()

    # The facts that they rest on.

    def _is_mostly_header_names(self) -> bool:
        """Whether at least two of its distinct cells, and more than half of them, are names from the header."""
        shared_count = len(self._shared_names())
        return shared_count >= 2 and 2 * shared_count > len(names_in(self.line.cells))

    def _starts_like_the_header(self) -> bool:
        name = self._first_cell_as_name()
        return name != "" and name == comparable_name(self.first_column_name)

    def _has_a_digit_above_its_first_cell(self) -> bool:
        return bool(self.lines_above) and any(map(str.isdecimal, self.lines_above[-1].cells[0]))

    def _first_cell_as_name(self) -> str:
        return comparable_name(self.line.cells[0][:MAX_NAME])

    def _shared_names(self) -> set[str]:
        return names_in(self.line.cells) & self.header_names
