"""Excel workbooks. A cell becomes the text of its value, whatever rounding the sheet displays."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.utils.datetime import WINDOWS_EPOCH
from openpyxl.utils.escape import unescape

from dqx_heal.errors import SourceError
from dqx_heal.sources import grid
from dqx_heal.sources.batches import Batch, Reading
from dqx_heal.sources.limits import MAX_CELL, cell_too_long
from dqx_heal.sources.names import plain

_CONTROL = re.compile("_x00[01][0-9A-F]_")  # how Excel stores a control character, such as a carriage return


def read(content: IO[bytes], reading: Reading) -> Iterator[Batch]:
    # openpyxl warns of each feature that it would not save again.
    warnings.filterwarnings("ignore", module="openpyxl")
    with closing(load_workbook(content, read_only=True)) as book:
        sheet = _named(book, reading.sheet) if reading.sheet else _with_the_table(book, content, reading.wanted)
        for batch in grid.batches(_lines(sheet, content), reading):
            yield batch._replace(serial_dates=book.epoch == WINDOWS_EPOCH)


def _named(book: Any, name: str) -> Any:
    for sheet in book.worksheets:
        if plain(sheet.title) == plain(name):
            return sheet
    raise SourceError(f"it has no sheet {name!r}, only {', '.join(map(repr, book.sheetnames))}.")


def _with_the_table(book: Any, content: IO[bytes], wanted: set[str]) -> Any:
    """The visible sheet whose header fits best. To take one of several such would lose the rows of the others."""
    fits = {sheet: _fit(sheet, content, wanted) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    best = max(fits, key=lambda sheet: fits[sheet][0])
    most, names = fits[best]
    alike = [s for s, (score, own) in fits.items() if score == most or 2 * len(own & names) > max(len(own), len(names))]
    if len(alike) > 1 and most > 0:
        titles = " and ".join(repr(sheet.title) for sheet in alike)
        raise SourceError(f"the sheets {titles} each hold such a table. Name one as the dataset's `sheet`.")
    return best


def _fit(sheet: Any, content: IO[bytes], wanted: set[str]) -> tuple[int, set[str]]:
    """How well a sheet's header fits and, if rows follow it, its names."""
    filled = (cells for _, cells in _lines(sheet, content) if any(cells))
    top = list(islice(filled, grid.HEADER_WITHIN))
    index = grid.header_index(top, wanted)
    if index is None:
        return -1 if top else -2, set()
    names = grid.names_in(top[index]) if top[index + 1 :] else set()
    return len(names & wanted if wanted else names), names


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some programs state a size that leaves rows out
    return enumerate(sheet.iter_rows(), start=1)


def _lines(sheet: Any, content: IO[bytes]) -> Iterator[grid.Line]:
    """A formula gives its saved result, which takes a second reader. One that was never computed stays a formula."""
    with ExitStack() as stack:
        results = None
        for number, cells in _rows(sheet):
            if any(cell.data_type == "f" for cell in cells):
                if results is None:
                    computed = stack.enter_context(closing(load_workbook(content, read_only=True, data_only=True)))
                    results = _rows(computed[sheet.title])
                saved = next(row for at, row in results if at == number)
                cells = [a if b.value is None and b.data_type == "n" else b for a, b in zip(cells, saved, strict=True)]
            texts = [_text(cell) for cell in cells]
            if max(map(len, texts), default=0) > MAX_CELL:
                raise cell_too_long(f"row {number}")
            yield number, texts


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return _CONTROL.sub(lambda code: unescape(code[0]), value or "")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number(value, cell.number_format or "")
    if isinstance(value, datetime):
        is_day = value.time() == time() and "h" not in (cell.number_format or "").lower()
        return value.date().isoformat() if is_day else value.isoformat(" ")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value).total_seconds(), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return value.isoformat() if isinstance(value, date | time) else str(getattr(value, "text", "=?"))


def _number(value: float, shown_as: str) -> str:
    """To the 15 digits that a spreadsheet keeps. A longer number has lost its end, and is written so that it shows."""
    if abs(value) >= 1e15:
        return f"{value:.14E}"
    text = format(Decimal(f"{value:.15g}"), "f")
    return text.zfill(len(shown_as)) if re.fullmatch("0+", shown_as) and text.isdigit() else text
