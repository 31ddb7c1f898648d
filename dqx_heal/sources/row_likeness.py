"""Compares a line with `rows`, the data rows above it. A *code* is a text with a digit, such as `A1` or `12`."""

import re

from dqx_heal.sources.lines import COMPARED_ROWS, Line, cell_at, filled_cells, has_fewer_cells

_COMPARED_CHARACTERS = 200  # of a cell
_EXTRA_WORDS = 2  # that a text may have beyond its column's longest: `Newcastle upon Tyne` fits among `York` and `Ely`


def is_like_a_row(line: Line, rows: list[Line]) -> bool:
    is_too_bare = len(filled_cells(line.cells)) <= 2 and has_fewer_cells(line, rows)
    return not is_too_bare and fits_the_columns(line, rows)


def fits_the_columns(line: Line, rows: list[Line]) -> bool:
    return all(fits_its_column(text, column, rows) for column, text in filled_cells(line.cells).items())


def fits_its_column(text: str, column: int, rows: list[Line]) -> bool:
    """Return whether the text is like the column's recent values: not much longer, and with a digit if all have one."""
    values = recent_values(rows, column)
    if not values or text.endswith(":"):
        return False
    most_words = max(len(value.split()) for value in values)
    if all_have_digits(values):
        return bool(re.search(r"\d", text)) and len(text.split()) <= most_words
    return len(text.split()) <= most_words + _EXTRA_WORDS


def starts_with_words_among_codes(line: Line, rows: list[Line]) -> bool:
    """Return whether the line is short, and starts with words where every row starts with a number or a code."""
    column, text = next(iter(filled_cells(line.cells).items()))
    values = recent_values(rows, column)
    is_among_codes = all_have_digits(values) and max(map(count_words, values)) <= 1 and is_leading_column(column, rows)
    return is_among_codes and has_fewer_cells(line, rows) and not fits_its_column(text, column, rows)


def is_leading_column(column: int, rows: list[Line]) -> bool:
    """Return whether the last row has no filled cell to the left of this column."""
    return column <= min(filled_cells(rows[-1].cells))


def count_words(text: str) -> int:
    """Count the words of letters only: `12 Mill Lane` has two."""
    return sum(word.strip(".,").isalpha() for word in text.split())


def recent_values(rows: list[Line], column: int) -> list[str]:
    return [text for row in rows[-COMPARED_ROWS:] if (text := cell_at(row.cells, column)[:_COMPARED_CHARACTERS])]


def all_have_digits(values: list[str]) -> bool:
    return bool(values) and all(re.search(r"\d", value) for value in values)
