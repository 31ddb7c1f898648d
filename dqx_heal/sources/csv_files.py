"""CSV and TSV files. Every cell stays text."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import IO

from dqx_heal.errors import SourceError
from dqx_heal.sources import grid
from dqx_heal.sources.batches import Batch, Reading
from dqx_heal.sources.limits import MAX_CELL, MAX_ROW, cell_too_long, row_too_long

SEPARATORS = ",;\t|"
_TOP_CHARACTERS = 1_000_000


def read(content: IO[bytes], reading: Reading) -> Iterator[Batch]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    lines = _Lines(io.TextIOWrapper(content, reading.encoding))
    top = lines.top()
    separator, spaced = _dialect(top, reading.wanted)
    yield from grid.batches(_rows(chain(top, lines), lines, separator, spaced), reading)


class _Lines:
    """Without the byte-order marks that joined exports have at the start of any line."""

    def __init__(self, text: IO[str]) -> None:
        self.last = ""
        self._lines = self._read(text)

    def _read(self, text: IO[str]) -> Iterator[str]:
        for number, line in enumerate(iter(partial(text.readline, MAX_ROW + 1), ""), start=1):
            if len(line) > MAX_ROW:
                raise row_too_long(f"line {number}")
            if line == "\x1a":  # ends the files of old Windows programs
                return
            self.last = line
            yield line.removeprefix("\ufeff")

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def top(self) -> list[str]:
        found, size = [], 0
        for line in islice(self._lines, 4 * grid.HEADER_WITHIN):
            found.append(line)
            if (size := size + len(line)) > _TOP_CHARACTERS:
                break
        if found and found[0].lower().startswith("sep=") and len(found[0].rstrip("\n")) == 5:  # a hint for Excel
            found[0] = "\n"
        return found


def _dialect(top: list[str], wanted: set[str]) -> tuple[str, bool]:
    """The separator that gives the header its names and the rows its width, and whether a space follows each."""

    def fit(separator: str) -> tuple[tuple[int, bool, int, int], str, bool]:
        rows: list[grid.Cells] = []
        with suppress(csv.Error):  # reading the rows reports it
            rows.extend(filter(None, csv.reader((line[:_TOP_CHARACTERS] for line in top), delimiter=separator)))
        index = grid.header_index(rows[: grid.HEADER_WITHIN], wanted)
        if index is None:
            index = grid.header_index(rows[: grid.HEADER_WITHIN], set())
        header, below = ([], []) if index is None else (rows[index], rows[index + 1 :])
        even = sum(len(row) == len(header) for row in below)
        spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
        named = len(grid.names_in([cell.strip(' "') for cell in header]) & wanted)
        return (named, len(header) > 1, even - (index or 0), len(header)), separator, spaced

    return max(map(fit, SEPARATORS), key=lambda found: found[0])[1:]


def _rows(text: Iterable[str], lines: _Lines, separator: str, spaced: bool) -> Iterator[grid.Line]:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=spaced, strict=True)
    start, widths = 1, (0, 0, 0)
    try:
        for cells in reader:
            if reader.line_num > start:
                _require_one_row(start, separator.join(cells), separator, widths[2])
            yield start, cells
            start, widths = reader.line_num + 1, (widths[1], widths[2], len(cells))
    except csv.Error as error:
        if "field limit" in str(error):
            raise cell_too_long(f"row {start}") from error
        raise SourceError(
            f'row {start} has a quote that is not closed, or text after a closing quote. In a value, write it as "".'
        ) from error
    if widths[0] == widths[1] > widths[2] > 1 and not lines.last.endswith("\n"):
        raise SourceError(f"it ends in the middle of row {start - 1}, as if cut off. If not, end that line.")


def _require_one_row(number: int, text: str, separator: str, width: int) -> None:
    """Two stray quotes, such as ditto marks, make one valid cell of all the rows between them."""
    lines = text.split("\n")
    if width < 2 or len(lines) < 2 or any(line.count(separator) != width - 1 for line in lines):
        return
    first, *others = (line.partition(separator)[0] for line in lines)
    if first and all(grid.are_alike(first, other) for other in others):
        taken = "line, which looks like a row" if len(others) == 1 else f"{len(others)} lines, which look like rows"
        raise SourceError(f'row {number} has a quote that takes in the next {taken}. In a value, write it as "".')
