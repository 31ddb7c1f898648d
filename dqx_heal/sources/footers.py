"""Finds the lines of an export that are not data rows: totals, row counts, notices and summary tables.

Each `_as_...` function tests for one kind, and returns an OddLine or None. A line that is certainly not a row stays in
Bronze. An uncertain one waits for a person.
"""

import re
from collections.abc import Sequence
from itertools import dropwhile, islice, pairwise, takewhile

from dqx_heal.sources.lines import (
    COMPARED_ROWS,
    Line,
    OddLine,
    are_alike,
    cell_at,
    extent,
    filled_cells,
    has_fewer_cells,
    is_number,
)
from dqx_heal.sources.totals import Totals, amounts_in, ends_the_table, is_total_label
from dqx_heal.values.dates import date_readings
from dqx_heal.values.missing import is_missing_marker

MAX_FOOTER = 100  # lines at the end of a table that may be no rows of it
MAX_STATISTICS = 10  # lines below the last total, such as an average and a maximum
MAX_GAPS_BETWEEN_TABLES = 10  # with more empty lines than this, a gap is no sign that a table starts
ROWS_THAT_SHOW_NUMBERS = 3
ROWS_PER_SECTION = 2  # on average; with fewer, the lines of one cell may be sparse rows
MAX_FURTHER_HEADERS = 3  # lines between the header and the rows, such as labels and units
MAX_WORDS_OF_A_NAME = 3  # a column with longer texts may hold sentences

_COUNTED = r"rows?|row\(s\)|records?|lines?|count|entries|trailer"
_COUNT = re.compile(rf"\(?(\d+) (?:{_COUNTED})\b[a-z .]*\)?|[a-z #]*\b(?:{_COUNTED})[a-z ]*[:= ]+(\d+)", re.IGNORECASE)
_PLAIN_COUNT = re.compile(
    r"\(?\d+ (?:rows?|row\(s\)|records?)(?: [a-z]+ed)?[.)]*"
    r"|(?:(?:row|record|line) count|(?:total|number of) (?:rows|records|lines))[:= ]+\d+|[a-z ]+[:=] *\d+",
    re.IGNORECASE,
)
_LAYOUT = re.compile(r"\+?[-=_]{2}[-=_+]*|page \d+ of \d+", re.IGNORECASE)


def find_other_lines(lines: Sequence[Line], width: int, rows_before: int, is_the_end: bool) -> dict[int, OddLine]:
    """Return the lines that are, or may be, no rows of the table, by their index.

    `lines` are consecutive lines of a table with `width` columns, of which `rows_before` came in earlier batches.
    """
    findings = _LineFinder(lines, width, rows_before, is_the_end).find_all()
    return (_doubt_lines_below_total(lines, findings) if is_the_end else {}) | findings


class _LineFinder:
    """Goes down a table, and compares each line with the rows above it. A line that no test recognises is a row."""

    def __init__(self, lines: Sequence[Line], width: int, rows_before: int, is_the_end: bool) -> None:
        self._lines = lines
        self._width = width
        self._rows_before = rows_before
        self._footer_start = _footer_start(lines) if is_the_end else len(lines)
        self._gaps_are_rare = sum(line.follows_a_gap for line in lines) <= MAX_GAPS_BETWEEN_TABLES
        self._has_sections = not rows_before and _is_divided_by_titles(lines[:COMPARED_ROWS])
        self._findings: dict[int, OddLine] = {}
        self._rows: list[Line] = []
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
        return total or _as_further_header(self._lines, index)

    def _find_below_a_row(self, index: int, line: Line) -> OddLine | None:
        """Recognise a labelled total or a second table and, in the footer, a count, a notice or a bare total."""
        if not self._rows:
            return None
        in_footer = index >= self._footer_start
        finding = self._totals.find_by_label(line, in_footer) or self._find_another_table(index, line, in_footer)
        if finding or not in_footer:
            return finding
        return (
            _as_count(line, self._rows_before + len(self._rows), self._rows)
            or _as_notice(line, self._rows, self._is_set_apart(index))
            or self._totals.find_without_label(line)
        )

    def _find_another_table(self, index: int, line: Line, in_footer: bool) -> OddLine | None:
        """Recognise the header of a second table, and every line after it."""
        may_start_here = in_footer or self._other_header or (line.follows_a_gap and self._gaps_are_rare)
        if may_start_here and self._is_set_apart(index) and index + 1 < len(self._lines):
            following = self._lines[index + 1 : index + MAX_FOOTER]
            if header := _as_another_header(line, following, self._rows, self._width, in_footer):
                self._other_header = header
                return header
        if not self._other_header:
            return None
        may_be_a_row = extent(line.cells) == self._width or _fits_the_columns(line, self._rows)
        return OddLine("part of another table", self._other_header.is_certain and not may_be_a_row)

    def _find_total_above_the_footer(self, index: int, line: Line) -> OddLine | None:
        """Recognise a total without a label, in the last line before the gap that starts the footer."""
        is_just_above = index + 1 == self._footer_start < len(self._lines)
        return self._totals.find_without_label(line) if is_just_above and self._lines[index + 1].follows_a_gap else None

    def _find_title(self, index: int, line: Line) -> OddLine | None:
        """Recognise a lone text among the rows."""
        is_between_rows = self._rows and index < self._footer_start
        if is_between_rows and self._is_set_apart(index) and (text := _as_text_between_rows(line, self._rows)):
            return text
        if line.cells.count("") != len(line.cells) - 1:
            return None
        following = self._lines[index + 1 : index + 1 + ROWS_THAT_SHOW_NUMBERS]
        return _as_section_title(line, self._rows, following, self._has_sections)

    def _is_set_apart(self, index: int) -> bool:
        """Return whether the line follows an empty line, or one that is no row."""
        return self._lines[index].follows_a_gap or index - 1 in self._findings


def _footer_start(lines: Sequence[Line]) -> int:
    """Return the index from which lines may be a footer: a gap near the end, or the last line that is a full row."""
    earliest = max(1, len(lines) - MAX_FOOTER)
    first_lines = lines[: max(earliest, 2)][:COMPARED_ROWS]
    fewest_cells = min((len(filled_cells(line.cells)) for line in first_lines), default=0)
    start = len(lines) - 1
    while start > earliest:
        is_short = len(filled_cells(lines[start].cells)) < fewest_cells
        if not (is_short or _may_be_a_total(lines[start - 1])):
            break
        start -= 1
    return next((index for index in range(earliest, start) if lines[index].follows_a_gap), start)


def _may_be_a_total(line: Line) -> bool:
    label, *others = filled_cells(line.cells).values()
    return is_total_label(label) and 0 < len(others) == len(amounts_in(line))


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
    may_be_empty_cells = not line.cells[0] and len(first) <= len("---")
    return None if may_be_empty_cells else OddLine("a line of dashes or a page number")


def _as_further_header(lines: Sequence[Line], index: int) -> OddLine | None:
    """Recognise a line before the first row that has words above columns of numbers or dates, as units or labels do."""
    line = lines[index]
    following = lines[index + 1 : MAX_FURTHER_HEADERS + ROWS_THAT_SHOW_NUMBERS]
    below = list(islice(dropwhile(_has_no_value, following), ROWS_THAT_SHOW_NUMBERS))
    if len(below) < ROWS_THAT_SHOW_NUMBERS or not _has_no_value(line):
        return None
    texts = filled_cells(line.cells)
    if any(_holds_digits([text]) and are_alike(text, cell_at(below[0].cells, at)) for at, text in texts.items()):
        return None  # it has a code like the rows'
    above_values = [
        place
        for place, text in texts.items()
        if not is_missing_marker(text) and all(_is_a_value(cell_at(row.cells, place)) for row in below)
    ]
    is_only_that = len(above_values) == len(texts) and (index > 0 or not cell_at(line.cells, 0))
    return OddLine("a further row of the header", is_certain=False) if len(above_values) > 1 or is_only_that else None


def _is_a_value(text: str) -> bool:
    return is_number(text) or bool(date_readings(text))


def _has_no_value(line: Line) -> bool:
    return not any(map(_is_a_value, filled_cells(line.cells).values()))


def _is_divided_by_titles(lines: Sequence[Line]) -> bool:
    """Return whether a line of one cell opens the table, and more follow, each with rows of its own."""
    lone = [index for index, line in enumerate(lines) if len(filled_cells(line.cells)) == 1]
    end = len(lines)
    while lone and lone[-1] == end - 1:  # notices below the rows
        end = lone.pop()
    row_counts = [stop - start - 1 for start, stop in pairwise([*lone, end])]
    return len(lone) > 1 and lone[0] == 0 and min(row_counts) > 0 and sum(row_counts) >= ROWS_PER_SECTION * len(lone)


def _as_section_title(line: Line, rows: list[Line], following: Sequence[Line], has_sections: bool) -> OddLine | None:
    """Recognise a lone text above fuller rows, in a leading column.

    If that column holds names, the text may be a row with only its name, so the layout must show that it is a title.
    """
    below = [other for other in following if len(filled_cells(other.cells)) > 1 and not _may_be_a_total(other)]
    if not below:
        return None
    [(place, text)] = filled_cells(line.cells).items()
    around = [row for row in rows[-ROWS_THAT_SHOW_NUMBERS:] if len(filled_cells(row.cells)) > 1] + below
    is_left_of_the_rows = all(place < min(filled_cells(row.cells)) for row in around)
    opens_a_block = line.follows_a_gap and not following[0].follows_a_gap
    is_laid_out_as_a_title = (has_sections or opens_a_block or text.endswith(":")) and _is_leading_column(place, around)
    lacks_several_cells = len(filled_cells(below[0].cells)) > 2
    is_among_names = not _holds_digits(_recent_values(around, place))
    stands_out = is_left_of_the_rows or (is_among_names and lacks_several_cells and is_laid_out_as_a_title)
    is_a_title = (stands_out and _has_no_value(line)) or _starts_with_words_among_codes(line, around)
    return OddLine("a section's title", is_certain=False) if is_a_title else None


def _as_count(line: Line, row_count: int, rows: list[Line]) -> OddLine | None:
    """Recognise the likes of `(3 rows)` and `Count,3`."""
    count = _COUNT.fullmatch(text := _as_one_text(line))
    if not count or _COUNT.fullmatch(_as_one_text(rows[-1])):  # rows such as `Line 1` and `Line 2`
        return None
    says_only_that = bool(_PLAIN_COUNT.fullmatch(text))  # and not `Fishing line,3`
    if int(count[1] or count[2]) == row_count:
        return OddLine("a count of the rows", is_certain=says_only_that or _starts_with_words_among_codes(line, rows))
    is_a_row = _is_like_a_row(line, rows) and not says_only_that
    return None if is_a_row else OddLine("a count of the rows", is_certain=False)


def _as_one_text(line: Line) -> str:
    return " ".join(filled_cells(line.cells).values())[:100]


def _starts_with_words_among_codes(line: Line, rows: list[Line]) -> bool:
    """Return whether the line is short, and starts with words where every row starts with a number or a code."""
    place, text = next(iter(filled_cells(line.cells).items()))
    values = _recent_values(rows, place)
    is_among_codes = _holds_digits(values) and max(map(_count_words, values)) <= 1 and _is_leading_column(place, rows)
    return is_among_codes and has_fewer_cells(line, rows) and not _fits_its_column(text, place, rows)


def _is_leading_column(place: int, rows: list[Line]) -> bool:
    return place <= min(filled_cells(rows[-1].cells))


def _count_words(text: str) -> int:
    return sum(word.strip(".,").isalpha() for word in text.split())


def _as_notice(line: Line, rows: list[Line], is_set_apart: bool) -> OddLine | None:
    """Recognise a remark below the rows, such as `Exported by the shop system` or `Printed on:,2026-03-31`."""
    texts = filled_cells(line.cells)
    place, first_text = next(iter(texts.items()))
    if _fits_its_column(first_text, place, rows):
        is_a_label_and_a_sum = len(texts) == 2 and len(amounts_in(line)) == 1 and len(filled_cells(rows[-1].cells)) > 3
        is_bare = is_a_label_and_a_sum and not _is_leading_column(place, rows) and has_fewer_cells(line, rows)
        return OddLine("a notice", is_certain=False) if is_bare else None  # such as `,Closing balance,,893.00`
    is_sentence = len(first_text.split()) > 2 or first_text.endswith(":")
    has_a_value_that_fits = any(_fits_its_column(text, at, rows) for at, text in amounts_in(line).items())
    if _is_prose_with_separators(line) and not _is_prose_with_separators(rows[-1]):
        return OddLine("a notice", is_certain=is_set_apart and is_sentence and not has_a_value_that_fits)
    if not has_fewer_cells(line, rows):
        may_be_a_notice = is_set_apart and is_sentence and not has_a_value_that_fits
        return OddLine("a notice", is_certain=False) if may_be_a_notice else None
    if len(texts) == 1:
        return OddLine("a notice", is_certain=_is_plainly_a_notice(line, rows, is_sentence, is_set_apart))
    if is_set_apart and not _is_like_a_row(line, rows):
        return OddLine("a notice", is_certain=first_text.endswith(":") and not has_a_value_that_fits)
    return OddLine("a notice", is_certain=False) if _starts_with_words_among_codes(line, rows) else None


def _as_text_between_rows(line: Line, rows: list[Line]) -> OddLine | None:
    """Recognise a section's title, or the start of a notice that is longer than a footer."""
    is_a_text = len(filled_cells(line.cells)) == 1 and _starts_with_words_among_codes(line, rows)
    return OddLine("a title or a notice", is_certain=False) if is_a_text else None


def _is_plainly_a_notice(line: Line, rows: list[Line], is_sentence: bool, is_set_apart: bool) -> bool:
    """Return whether a one-cell line is surely a notice. In a column of names or comments, it may be one of those."""
    [(place, text)] = filled_cells(line.cells).items()
    if _starts_with_words_among_codes(line, rows):
        return is_sentence or (is_set_apart and not re.search(r"\d", text))
    is_among_short_texts = all(_count_words(value) <= MAX_WORDS_OF_A_NAME for value in _recent_values(rows, place))
    is_out_of_place = is_sentence and is_among_short_texts and not _is_written_like_a_name(text)
    return is_set_apart and is_out_of_place and _is_leading_column(place, rows)


def _is_written_like_a_name(text: str) -> bool:
    """Return whether most words start with a capital, as in `Smith and Sons Trading Co.`."""
    words = text.split()
    return not re.search(r"[\d:]", text) and 2 * sum(word[0].isupper() for word in words) > len(words)


def _is_prose_with_separators(line: Line) -> bool:
    """Return whether a space follows each separator, as it follows the commas of a sentence."""
    others = line.cells[1 : extent(line.cells)]
    return bool(others) and all(cell.startswith(" ") for cell in others)


def _as_another_header(
    line: Line, following: Sequence[Line], rows: list[Line], width: int, in_footer: bool
) -> OddLine | None:
    """Recognise the header of a second table: a line of new words, above a line with digits.

    If it is as wide as the first table, it may only be a bad row, so the finding is not certain.
    """
    below = following[0]
    texts = filled_cells(line.cells)
    if len(texts) < 2 or any(re.search(r"\d", text) or len(text) > 40 for text in texts.values()):
        return None
    if extent(below.cells) > extent(line.cells) or not any(re.search(r"\d", cell) for cell in below.cells):
        return None
    if any(text == cell_at(row.cells, place) for place, text in texts.items() for row in rows[-COMPARED_ROWS:]):
        return None
    if not any(_holds_digits(_recent_values(rows, place)) for place in range(width)):
        return None
    has_another_width = extent(line.cells) != width
    if has_another_width or (in_footer and not _is_like_a_row(line, rows)):
        its_lines = takewhile(lambda other: not other.follows_a_gap, following)
        goes_on_as_before = any(extent(line.cells) < extent(other.cells) == width for other in its_lines)
        is_certain = has_another_width and not goes_on_as_before and not _fits_the_columns(below, rows)
        return OddLine("the header of another table", is_certain)
    return None


def _is_like_a_row(line: Line, rows: list[Line]) -> bool:
    is_too_bare = len(filled_cells(line.cells)) <= 2 and has_fewer_cells(line, rows)
    return not is_too_bare and _fits_the_columns(line, rows)


def _fits_the_columns(line: Line, rows: list[Line]) -> bool:
    return all(_fits_its_column(text, place, rows) for place, text in filled_cells(line.cells).items())


def _fits_its_column(text: str, place: int, rows: list[Line]) -> bool:
    """Return whether the text is like the column's recent values: not much longer, and with a digit if all have one."""
    values = _recent_values(rows, place)
    if not values or text.endswith(":"):
        return False
    most_words = max(len(value.split()) for value in values)
    if _holds_digits(values):
        return bool(re.search(r"\d", text)) and len(text.split()) <= most_words
    return len(text.split()) <= most_words + 2


def _recent_values(rows: list[Line], place: int) -> list[str]:
    return [text for row in rows[-COMPARED_ROWS:] if (text := cell_at(row.cells, place)[:200])]


def _holds_digits(values: list[str]) -> bool:
    return bool(values) and all(re.search(r"\d", value) for value in values)
