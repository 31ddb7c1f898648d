"""Reads CSV and TSV files. Every cell stays text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO

from dqx_heal.errors import SourceError
from dqx_heal.sources import limits
from dqx_heal.sources.batches import Batch, ReadAgainError, ReadOptions
from dqx_heal.sources.grid import read_grid
from dqx_heal.sources.headers import HEADER_WITHIN, find_header
from dqx_heal.sources.lines import LineCells, are_alike, names_in

SEPARATORS = ",;\t|\x01"
_TOP_LINES = 4 * HEADER_WITHIN  # more than the header's range, since lines may be empty and a cell may span several
_TOP_CHARACTERS = 1_000_000
_END_OF_FILE_MARK = "\x1a"  # of old Windows programs
_SEPARATOR_HINT = re.compile(r"(?i)sep=(.)\n?")  # for Excel
# A cell of a TSV file that only starts with a quotation, as `"Big" mug` does. No quoted cell looks so.
_STARTS_WITH_A_QUOTATION = re.compile(
    r"(?<![^\t])"  # at the start of a cell
    r'"[^"\t\\]++"'  # the quotation
    r'[^"\t\n][^\t\n]*+'  # the rest of the cell, which does not start with a quote
    r'(?<![" ])'  # nor ends in a quote or a space
)


@dataclass(frozen=True)
class _Dialect:
    separator: str
    has_spaces: bool  # spaces after a separator are no part of the cell


def read(content: IO[bytes], options: ReadOptions) -> Iterator[Batch]:
    r"""Read the usual dialect. If that fails and the file has a `\"`, ask to be read again in Spark's dialect."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL))
    text = _Text(io.TextIOWrapper(content, options.encoding))
    top = text.take_top()
    dialect = _find_dialect(top, text.separators, options.wanted)
    lines: Iterable[str] = chain(top, text.lines)
    if options.backslash_quotes:
        lines = _with_doubled_quotes(lines, dialect.separator)
    if dialect.separator == "\t":
        lines = (_STARTS_WITH_A_QUOTATION.sub(_quoted, line) if '"' in line else line for line in lines)
    reader = _RowReader(lines, dialect)
    try:
        yield from read_grid(reader.rows(), options, is_sheet=False, ends_mid_line=reader.ends_mid_line)
    except SourceError:
        if text.has_backslash_quote and not options.backslash_quotes:
            raise ReadAgainError(replace(options, backslash_quotes=True)) from None
        raise


class _Text:
    """A file's lines, without the byte-order marks that joined exports have at the start of any line."""

    def __init__(self, stream: IO[str]) -> None:
        self.has_backslash_quote = False
        self.separators = SEPARATORS  # that the file may have
        self.lines = self._read(stream)

    def _read(self, stream: IO[str]) -> Iterator[str]:
        while (line := stream.readline(limits.MAX_ROW + 1)) and line != _END_OF_FILE_MARK:
            if '\\"' in line:
                self.has_backslash_quote = True
            yield line.removeprefix("\ufeff")

    def take_top(self) -> list[str]:
        """Consume the first lines, from which the separator is guessed. Excel's `sep=;` line becomes an empty one."""
        top = []
        size = 0
        for line in islice(self.lines, _TOP_LINES):
            top.append(line)
            size += len(line)
            if size > _TOP_CHARACTERS:
                break
        if top and (hint := _SEPARATOR_HINT.fullmatch(top[0])):
            self.separators += hint[1]
            top[0] = "\n"
        return top


def _find_dialect(top: list[str], separators: str, wanted: set[str]) -> _Dialect:
    """Choose the separator under which the header has the most expected names, and most rows are as wide as it.

    `wanted` are the column names that the file should have. There may be none.
    """
    scores = {}
    for separator in separators:
        header, below = _split_at_header(top, separator, wanted)
        has_spaces = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
        wanted_names = len(names_in([cell.strip(' "') for cell in header]) & wanted)
        rows_of_its_width = sum(len(row) == len(header) for row in below)
        score = (wanted_names, len(header) > 1, rows_of_its_width, len(header))
        scores[_Dialect(separator, has_spaces)] = score
    best = max(scores, key=scores.__getitem__)
    _require_unwrapped_lines(*_split_at_header(top, best.separator, wanted), wanted)
    return replace(best, has_spaces=best.has_spaces or _has_spaces_before_quotes(top, best.separator))


def _start_of_cell(separator: str) -> str:
    """Return a regular expression for the position at which a cell starts."""
    return f"(?:^|(?<={re.escape(separator)}))"


def _has_spaces_before_quotes(top: list[str], separator: str) -> bool:
    """Return whether a quoted cell starts after a space, as in `1, "Lee, Ann"`."""
    quoted_cell = rf'{_start_of_cell(separator)}"(?:[^"\\]|\\.|"")*+"'  # a quote inside is \" or ""
    outside_quotes = re.sub(quoted_cell, "", "".join(top)[:_TOP_CHARACTERS], flags=re.MULTILINE | re.DOTALL)
    padded_cell = rf'{re.escape(separator)} +"[^"\n]+"(?:{re.escape(separator)}|$)'
    return bool(re.search(padded_cell, outside_quotes, re.MULTILINE))


def _require_unwrapped_lines(header: LineCells, below: list[LineCells], wanted: set[str]) -> None:
    """Refuse a table whose lines are each one quoted cell. A name such as `Last, first` is no such line."""
    if len(header) != 1 or not below or names_in(header) & wanted or any(len(row) != 1 for row in below):
        return
    for separator in SEPARATORS:
        if re.search(rf"{re.escape(separator)}\S", header[0]) and all(separator in row[0] for row in below):
            raise SourceError(
                "each of its lines is wholly in quotes, so it has only one column. "
                "Split the lines into columns, and save it again."
            )


def _quoted(cell: re.Match[str]) -> str:
    return '"' + cell[0].replace('"', '""') + '"'


def _split_at_header(top: list[str], separator: str, wanted: set[str]) -> tuple[LineCells, list[LineCells]]:
    """Return the header under this separator, and the rows below it."""
    rows: list[LineCells] = []
    with suppress(csv.Error):  # reading the rows reports it
        rows.extend(filter(None, csv.reader((line[:_TOP_CHARACTERS] for line in top), delimiter=separator)))
    index = find_header(rows[:HEADER_WITHIN], wanted)
    if index is None:  # no line has a wanted name, so go by the layout alone
        index = find_header(rows[:HEADER_WITHIN], set())
    return ([], []) if index is None else (rows[index], rows[index + 1 :])


def _with_doubled_quotes(lines: Iterable[str], separator: str) -> Iterator[str]:
    r"""Rewrite quoted cells from Spark's dialect to the usual one: `"5\" disk"` becomes `"5"" disk"`.

    The `escapechar` of `csv` will not do: it would also drop the backslashes of cells without quotes.
    """
    quoted_cell = re.compile(rf'{_start_of_cell(separator)}"(?P<text>(?:[^"\\]|\\.)*+)(?P<closing>"|\Z)', re.DOTALL)
    is_inside_quotes = False

    def rewrite(cell: re.Match[str]) -> str:
        nonlocal is_inside_quotes
        is_inside_quotes = not cell["closing"]  # no closing quote, so the cell goes on in the next line
        text = re.sub(r'\\(["\\])', lambda escape: '""' if escape[1] == '"' else "\\", cell["text"])
        return '"' + text + cell["closing"]

    for line in lines:
        opening_quote = '"' if is_inside_quotes else ""  # lent to a continued cell, so that the pattern finds it
        yield quoted_cell.sub(rewrite, opening_quote + line).removeprefix(opening_quote)


def _was_split_at_an_escaped_quote(cells: LineCells) -> bool:
    r"""Return whether the cells are what `csv` makes of Spark's `"a\",b"`: first `a\`, and later `b"`."""
    first = next((index for index, cell in enumerate(cells) if cell.endswith("\\")), len(cells))
    return any(cell.endswith('"') for cell in cells[first + 1 :])


class _RowReader:
    """Splits lines into rows with `csv`, and refuses what that would misread or take too much memory for."""

    def __init__(self, lines: Iterable[str], dialect: _Dialect) -> None:
        self._separator = dialect.separator
        self._reader = csv.reader(
            self._within_limits(lines), delimiter=dialect.separator, skipinitialspace=dialect.has_spaces, strict=True
        )
        self._row_start = 1  # the number of the present row's first line
        self._last_line = ""

    def rows(self) -> Iterator[tuple[int, LineCells]]:
        """Yield each row with the number of its first line."""
        last_width = 0
        try:
            for cells in self._reader:
                if self._reader.line_num > self._row_start:
                    self._require_one_row(cells, last_width)
                if 0 < last_width < len(cells) and _was_split_at_an_escaped_quote(cells):
                    raise csv.Error  # so that `read` tries Spark's dialect
                yield self._row_start, cells
                self._row_start = self._reader.line_num + 1
                last_width = len(cells)
        except csv.Error as error:
            if "field limit" in str(error):
                raise limits.cell_too_long(f"row {self._row_start}") from error
            raise SourceError(
                f"row {self._row_start} has a quote that is not closed, or text after a closing quote. "
                'In a value, write it as "".'
            ) from error

    def ends_mid_line(self) -> bool:
        return not self._last_line.endswith("\n")

    def _within_limits(self, lines: Iterable[str]) -> Iterator[str]:
        """Pass the lines on to `csv`, which takes one at a time. So `rows` has moved `_row_start` before each row."""
        characters = separators = 0  # of the present row
        for number, line in enumerate(lines, start=1):
            if number == self._row_start:
                characters = separators = 0
            characters += len(line)
            separators += line.count(self._separator)
            if characters > limits.MAX_ROW:
                raise limits.row_too_long(f"row {self._row_start}")
            if separators > limits.MAX_SEPARATORS:
                raise SourceError(
                    f"row {self._row_start} has more than the limit of {limits.MAX_SEPARATORS:,} separators."
                )
            self._last_line = line
            yield line

    def _require_one_row(self, cells: LineCells, width: int) -> None:
        """Refuse a multi-line row that is really several rows, joined by two stray quotes such as ditto marks.

        The sign is that each of its lines has `width` cells, as the row above has, and that all start alike.
        """
        lines = self._separator.join(cells).split("\n")
        if width < 2 or len(lines) < 2 or any(line.count(self._separator) != width - 1 for line in lines):
            return
        first, *others = (line.partition(self._separator)[0] for line in lines)
        if first and all(are_alike(first, other) for other in others):
            taken = "line, which looks like a row" if len(others) == 1 else f"{len(others)} lines, which look like rows"
            raise SourceError(
                f'row {self._row_start} has a quote that takes in the next {taken}. In a value, write it as "".'
            )
