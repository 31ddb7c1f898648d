"""Finds the lines below a header that are not data rows. This module says where in a table each kind is looked for.

    id,holder,balance
    ,,EUR                  a further row of the header  (headings.py)
    A1,Ann,10.5
    A2,Bo,20
    A3,Cy,7
    Total,,37.5            a total                      (totals.py)
    (3 rows)               a count, or a notice         (footers.py)

Each test returns an OddLine, or None. A line that is certainly not a row stays in Bronze. An uncertain one waits for
a person. A *gap* is an empty line, and the *footer* is the last lines of a table, where more kinds are looked for.
"""

import re
from collections.abc import Sequence

from dqx_heal.sources.footers import MAX_FOOTER, as_count, as_notice, find_footer_start
from dqx_heal.sources.headings import (
    MAX_FURTHER_HEADERS,
    ROWS_THAT_SHOW_NUMBERS,
    as_another_header,
    as_further_header,
    as_section_title,
    as_text_between_rows,
    is_divided_by_titles,
)
from dqx_heal.sources.lines import COMPARED_ROWS, Line, OddLine, extent, filled_cells
from dqx_heal.sources.row_likeness import fits_the_columns
from dqx_heal.sources.totals import Totals, ends_the_table

MAX_STATISTICS = 10  # lines below the last total, such as an average and a maximum
MAX_GAPS_BETWEEN_TABLES = 10  # with more empty lines than this, a gap is no sign that a table starts

_LAYOUT = re.compile(r"\+?[-=_]{2}[-=_+]*|page \d+ of \d+", re.IGNORECASE)


def find_non_data_lines(lines: Sequence[Line], width: int, rows_before: int, is_the_end: bool) -> dict[int, OddLine]:
    """Return the lines that are, or may be, no rows of the table, by their index.

    `lines` are one batch of a table with `width` columns. Earlier batches had `rows_before` rows, and only the batch
    that `is_the_end` of the table has a footer.
    """
    findings = _LineFinder(lines, width, rows_before, is_the_end).find_all()
    return (_doubt_lines_below_total(lines, findings) if is_the_end else {}) | findings


class _LineFinder:
    """Goes down a table, and compares each line with the rows above it. A line that no test recognises is a row."""

    def __init__(self, lines: Sequence[Line], width: int, rows_before: int, is_the_end: bool) -> None:
        self._lines = lines
        self._width = width
        self._rows_before = rows_before
        self._footer_start = find_footer_start(lines) if is_the_end else len(lines)
        self._gaps_are_rare = sum(line.follows_a_gap for line in lines) <= MAX_GAPS_BETWEEN_TABLES
        self._has_sections = not rows_before and is_divided_by_titles(lines[:COMPARED_ROWS])
        self._findings: dict[int, OddLine] = {}
        self._rows: list[Line] = []  # the lines so far that are data; `_totals` sees this list grow
        self._totals = Totals(lines, self._rows, has_earlier_rows=rows_before > 0)
        self._other_header: OddLine | None = None  # of a second table, once one has started

    def find_all(self) -> dict[int, OddLine]:
        for index, line in enumerate(self._lines):
            finding = (
                _as_layout(line, self._width)
                or self._find_above_the_rows(index, line)
                or self._find_below_a_row(index, line)
                or self._find_total_above_the_footer(index, line)
                or self._find_title(index, line)
            )
            if finding:
                self._findings[index] = finding
            else:
                self._rows.append(line)
        return self._findings

    def _find_above_the_rows(self, index: int, line: Line) -> OddLine | None:
        """Recognise what stands between the header and the first row: a total, or labels and units."""
        if self._rows or self._rows_before or index >= MAX_FURTHER_HEADERS:
            return None
        total = self._totals.find_above_the_rows(line) if index == 0 else None
        return total or as_further_header(self._lines, index)

    def _find_below_a_row(self, index: int, line: Line) -> OddLine | None:
        """Recognise a labelled total or a second table and, in the footer, a count, a notice or a bare total."""
        if not self._rows:
            return None
        in_footer = index >= self._footer_start
        finding = self._totals.find_by_label(line, in_footer) or self._find_another_table(index, line, in_footer)
        if finding or not in_footer:
            return finding
        return (
            as_count(line, self._rows_before + len(self._rows), self._rows)
            or as_notice(line, self._rows, self._is_set_apart(index))
            or self._totals.find_without_label(line)
        )

    def _find_another_table(self, index: int, line: Line, in_footer: bool) -> OddLine | None:
        """Recognise the header of a second table, and every line after it."""
        may_start_here = in_footer or self._other_header or (line.follows_a_gap and self._gaps_are_rare)
        if may_start_here and self._is_set_apart(index) and index + 1 < len(self._lines):
            following = self._lines[index + 1 : index + MAX_FOOTER]
            if header := as_another_header(line, following, self._rows, self._width, in_footer):
                self._other_header = header
                return header
        if not self._other_header:
            return None
        may_be_a_row = extent(line.cells) == self._width or fits_the_columns(line, self._rows)
        return OddLine("part of another table", self._other_header.is_certain and not may_be_a_row)

    def _find_total_above_the_footer(self, index: int, line: Line) -> OddLine | None:
        """Recognise a total without a label, in the last line before the gap that starts the footer."""
        is_just_above = index + 1 == self._footer_start and self._footer_start < len(self._lines)
        return self._totals.find_without_label(line) if is_just_above and self._lines[index + 1].follows_a_gap else None

    def _find_title(self, index: int, line: Line) -> OddLine | None:
        """Recognise a lone text among the rows."""
        is_between_rows = self._rows and index < self._footer_start
        if is_between_rows and self._is_set_apart(index) and (text := as_text_between_rows(line, self._rows)):
            return text
        has_one_filled_cell = line.cells.count("") == len(line.cells) - 1
        if not has_one_filled_cell:
            return None
        following = self._lines[index + 1 : index + 1 + ROWS_THAT_SHOW_NUMBERS]
        return as_section_title(line, self._rows, following, self._has_sections)

    def _is_set_apart(self, index: int) -> bool:
        """Return whether the line follows an empty line, or one that is no row."""
        return self._lines[index].follows_a_gap or index - 1 in self._findings


def _doubt_lines_below_total(lines: Sequence[Line], findings: dict[int, OddLine]) -> dict[int, OddLine]:
    """Doubt the few lines below a table's only total, since reports put averages and the like there."""
    totals = [index for index, finding in findings.items() if finding.is_certain and ends_the_table(lines[index])]
    if len(totals) != 1 or len(lines) - totals[0] > MAX_STATISTICS:
        return {}
    return dict.fromkeys(range(totals[0] + 1, len(lines)), OddLine("a remark on the total", is_certain=False))


def _as_layout(line: Line, width: int) -> OddLine | None:
    """Recognise what a printed report has between its rows: a line of dashes, or a page's number."""
    first = line.cells[0] or next(filter(None, line.cells))
    if width < 2 or not _LAYOUT.fullmatch(first) or not all(map(_LAYOUT.fullmatch, filled_cells(line.cells).values())):
        return None
    may_be_empty_cells = not line.cells[0] and len(first) <= len("---")  # `,--,--` is a row without values
    return None if may_be_empty_cells else OddLine("a line of dashes or a page number")
