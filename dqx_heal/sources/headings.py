"""Recognises lines below the header that head other lines: units, sections' titles, and a second table's header.

`rows` are the data rows above a line, and `following` are the lines below it. A *value* is a number or a date.
"""

import re
from collections.abc import Sequence
from itertools import dropwhile, islice, pairwise, takewhile

from dqx_heal.sources.lines import COMPARED_ROWS, Line, OddLine, are_alike, cell_at, extent, filled_cells, is_number
from dqx_heal.sources.row_likeness import (
    all_have_digits,
    fits_the_columns,
    is_leading_column,
    is_like_a_row,
    recent_values,
    starts_with_words_among_codes,
)
from dqx_heal.sources.totals import may_be_a_total
from dqx_heal.values.dates import date_readings
from dqx_heal.values.missing import is_missing_marker

ROWS_THAT_SHOW_NUMBERS = 3  # so many rows with a value in one column show that it is a column of values
ROWS_PER_SECTION = 2  # on average; with fewer, the lines of one cell may be sparse rows
MAX_FURTHER_HEADERS = 3  # lines between the header and the rows, such as labels and units
MAX_HEADING_LENGTH = 40  # characters in a column's name, in a second table's header


def as_further_header(lines: Sequence[Line], index: int) -> OddLine | None:
    """Recognise a line before the first row that has words above columns of numbers or dates, as units or labels do."""
    line = lines[index]
    top_lines = lines[: MAX_FURTHER_HEADERS + ROWS_THAT_SHOW_NUMBERS]
    following = top_lines[index + 1 :]
    below = list(islice(dropwhile(_has_no_value, following), ROWS_THAT_SHOW_NUMBERS))
    if len(below) < ROWS_THAT_SHOW_NUMBERS or not _has_no_value(line):
        return None
    texts = filled_cells(line.cells)
    if any(all_have_digits([text]) and are_alike(text, cell_at(below[0].cells, at)) for at, text in texts.items()):
        return None  # it has a code like the rows'
    above_values = [
        column
        for column, text in texts.items()
        if not is_missing_marker(text) and all(_is_a_value(cell_at(row.cells, column)) for row in below)
    ]
    heads_several_columns = len(above_values) > 1  # `code,cm,kg` above `A1,4,2`
    # One word is enough if the line has nothing else, as `,EUR` above `A1,4`. But not in the very first cell.
    has_nothing_else = len(above_values) == len(texts)
    fills_the_first_cell = index == 0 and bool(cell_at(line.cells, 0))
    is_a_header = heads_several_columns or (has_nothing_else and not fills_the_first_cell)
    return OddLine("a further row of the header", is_certain=False) if is_a_header else None


def _is_a_value(text: str) -> bool:
    return is_number(text) or bool(date_readings(text))


def _has_no_value(line: Line) -> bool:
    return not any(map(_is_a_value, filled_cells(line.cells).values()))


def is_divided_by_titles(lines: Sequence[Line]) -> bool:
    """Return whether a line of one cell opens the table, and more follow, each with rows of its own."""
    lone = [index for index, line in enumerate(lines) if len(filled_cells(line.cells)) == 1]
    end = len(lines)
    while lone and lone[-1] == end - 1:  # notices below the rows
        end = lone.pop()
    row_counts = [stop - start - 1 for start, stop in pairwise([*lone, end])]
    return len(lone) > 1 and lone[0] == 0 and min(row_counts) > 0 and sum(row_counts) >= ROWS_PER_SECTION * len(lone)


def as_section_title(line: Line, rows: list[Line], following: Sequence[Line], has_sections: bool) -> OddLine | None:
    """Recognise a lone text above fuller rows, in a leading column.

    Take the line `North,,`. Whether it is a title depends on the rows around it:

        ,Ann,4      Yes, since it stands to the left of the rows
        A1,Ann,4    Yes, since it is a word among codes
        York,Ann,4  Only if it is laid out as a title. Otherwise it is a row with two empty cells
    """
    below = [other for other in following if len(filled_cells(other.cells)) > 1 and not may_be_a_total(other)]
    if not below:
        return None
    [(column, text)] = filled_cells(line.cells).items()
    around = [row for row in rows[-ROWS_THAT_SHOW_NUMBERS:] if len(filled_cells(row.cells)) > 1] + below
    is_left_of_the_rows = all(column < min(filled_cells(row.cells)) for row in around)
    opens_a_block = line.follows_a_gap and not following[0].follows_a_gap  # a gap is an empty line
    is_laid_out_as_a_title = has_sections or opens_a_block or text.endswith(":")
    stands_out = is_left_of_the_rows or (is_laid_out_as_a_title and _stands_alone_among_names(column, around, below[0]))
    is_a_title = (stands_out and _has_no_value(line)) or starts_with_words_among_codes(line, around)
    return OddLine("a section's title", is_certain=False) if is_a_title else None


def _stands_alone_among_names(column: int, around: list[Line], next_row: Line) -> bool:
    """Return whether a lone cell is in a leading column of names, and its line lacks several of a row's cells."""
    holds_names = not all_have_digits(recent_values(around, column))
    return is_leading_column(column, around) and holds_names and len(filled_cells(next_row.cells)) > 2


def as_text_between_rows(line: Line, rows: list[Line]) -> OddLine | None:
    """Recognise a lone text among codes: a section's title, or a line of a notice that is longer than a footer."""
    is_a_text = len(filled_cells(line.cells)) == 1 and starts_with_words_among_codes(line, rows)
    return OddLine("a title or a notice", is_certain=False) if is_a_text else None


def as_another_header(
    line: Line, following: Sequence[Line], rows: list[Line], width: int, in_footer: bool
) -> OddLine | None:
    """Recognise the header of a second table: a line of new words above a line with digits, as `region,sum` is.

    The first table has `width` columns, and a line's `extent` is its width up to its last filled cell. The finding is
    certain only if the widths differ, and the lines below it are no rows of the first table. Else it may be a bad row.
    """
    below = following[0]
    texts = filled_cells(line.cells)
    if len(texts) < 2 or any(re.search(r"\d", text) or len(text) > MAX_HEADING_LENGTH for text in texts.values()):
        return None  # these are no column names
    if extent(below.cells) > extent(line.cells) or not any(re.search(r"\d", cell) for cell in below.cells):
        return None  # the next line is no row under these names
    if any(text == cell_at(row.cells, column) for column, text in texts.items() for row in rows[-COMPARED_ROWS:]):
        return None  # a row above has one of these words in the same column
    if not any(all_have_digits(recent_values(rows, column)) for column in range(width)):
        return None  # no column has digits throughout, so a line of words may be a row
    has_another_width = extent(line.cells) != width
    if has_another_width or (in_footer and not is_like_a_row(line, rows)):
        until_next_gap = takewhile(lambda other: not other.follows_a_gap, following)
        first_table_goes_on = any(extent(line.cells) < extent(other.cells) == width for other in until_next_gap)
        is_certain = has_another_width and not first_table_goes_on and not fits_the_columns(below, rows)
        return OddLine("the header of another table", is_certain)
    return None
