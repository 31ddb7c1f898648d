"""A line of a CSV file or a sheet, and the simple questions that we ask of its cells.

A *line* is any filled line, and a *row* is a line that is data. A `column` is an index, from 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

from dqx_heal.model.shapes import shape
from dqx_heal.sources.names import comparable_name
from dqx_heal.values.numbers import number_readings

LineCells = list[str]
MAX_NAME = 1000  # characters; a longer cell is no column name
COMPARED_ROWS = 100  # rows above a line that show what a row looks like


class Line(NamedTuple):
    number: int  # in the file, from 1
    cells: LineCells
    follows_a_gap: bool = False  # an empty line stands above it


class OddLine(NamedTuple):
    """A finding that a line is not an ordinary row, but a total, a notice or the like."""

    what: str
    is_certain: bool = True  # then it is left out of Silver. Otherwise it stays a row, and waits for a person
    column: int | None = None  # of the cell that raises the doubt, if one does


class UntrustedText(str):
    """A cell's text that must not be taken for its value, such as a formula that was never computed."""

    __slots__ = ()


def extent(cells: LineCells) -> int:
    """Count the cells up to the last filled one."""
    if not any(cells):
        return 0
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip()), 0)


def filled_cells(cells: LineCells) -> dict[int, str]:
    """Return the cells that hold text, by column."""
    return {column: cell.strip() for column, cell in enumerate(cells) if cell.strip()}


def cell_at(cells: LineCells, column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""


def has_fewer_cells(line: Line, rows: Sequence[Line]) -> bool:
    """Return whether the line has fewer filled cells than any of the last rows."""
    count = len(filled_cells(line.cells))
    return all(len(filled_cells(row.cells)) > count for row in rows[-COMPARED_ROWS:])


def names_in(cells: LineCells) -> set[str]:
    """Return the cells as column names, ready for comparison."""
    return {comparable_name(cell) for cell in cells if len(cell) < MAX_NAME and cell.strip()}


def is_number(text: str) -> bool:
    return bool(number_readings(text))


def are_alike(one: str, other: str) -> bool:
    """Return whether two cells are the same, or are numbers or codes of one shape."""
    one, other = (text.strip().lower()[:100] for text in (one, other))
    return one == other or ("9" in shape(one) and shape(one) == shape(other))
