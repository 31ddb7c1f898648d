"""Reads Excel workbooks: chooses the sheet with the table, fills merged cells, and marks doubtful ones."""

import io
import pickle
import tempfile
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from typing import IO, NamedTuple

import pyarrow as pa
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.datetime import WINDOWS_EPOCH

from dqx_heal.errors import SourceError
from dqx_heal.sources import limits
from dqx_heal.sources.batches import Batch, ReadOptions
from dqx_heal.sources.grid import filled_lines, read_grid, top_lines, without_notes
from dqx_heal.sources.headers import find_header
from dqx_heal.sources.lines import LineCells, UntrustedText, are_alike, cell_at, extent, is_number, names_in
from dqx_heal.sources.names import comparable_name
from dqx_heal.sources.sheet_columns import MixedUnits, SwappedDates
from dqx_heal.sources.sheets import MergedRange, NumberCell, Percentage, Sheet, SparseRow


def read(content: IO[bytes], options: ReadOptions) -> Iterator[Batch]:
    warnings.filterwarnings("ignore", module="openpyxl")  # it warns of each feature that it would not save again
    if not zipfile.is_zipfile(content):
        raise SourceError(
            "it is not an .xlsx workbook inside. It may have a password, be another format under this name, "
            "or be damaged or cut off. Open it, and save it as .xlsx without a password."
        )
    file_bytes = content.seek(0, io.SEEK_END)
    workbook = ExcelReader(content, read_only=True, keep_links=False)
    with closing(workbook.archive), tempfile.TemporaryFile() as spool:
        sheets = _open_sheets(workbook, file_bytes)
        sheet = _sheet_named(options.sheet, sheets) if options.sheet else _sheet_with_the_table(sheets, options.wanted)
        # We go through the rows twice: these three count what each column holds, and then judge each cell by that.
        scales, units, dates = _Scales(), MixedUnits(), SwappedDates()
        _spool_rows(sheet, spool, file_bytes, [scales, units, dates])
        rows = map(scales.in_one_scale, _spooled_rows(spool))
        with_unit_doubts = map(units.with_doubts, rows)
        with_all_doubts = map(dates.with_doubts, with_unit_doubts)
        filled_rows = _fill_merged_cells(with_all_doubts, sheet.merged_ranges, sheet.filled_columns)
        notices = [] if options.sheet else _name_unread_sheets(sheets, sheet)
        if notices:
            yield Batch(pa.table({}), {}, notices=notices)
        for batch in read_grid(_as_grid(filled_rows), options, is_sheet=True):
            yield replace(batch, serial_dates=workbook.wb.epoch == WINDOWS_EPOCH)


def _name_unread_sheets(sheets: list[Sheet], chosen: Sheet) -> list[str]:
    """Return a notice that names the other sheets, unless they are empty."""
    unread = [sheet for sheet in sheets if sheet is not chosen and next(sheet.rows(), None)]
    if not unread:
        return []
    titles = ", ".join(repr(sheet.title) + ("" if sheet.is_visible else " (hidden)") for sheet in unread)
    return [
        f"only the sheet {chosen.title!r} was read, and not {titles}. "
        "Set the dataset's `sheet` to confirm that, and add a dataset for each other sheet that you need."
    ]


def _open_sheets(workbook: ExcelReader, file_bytes: int) -> list[Sheet]:
    sizes = {member.filename.lower(): member.file_size for member in workbook.archive.infolist()}
    limits.require_modest_growth(sum(sizes.values()), file_bytes)
    if sum(size for name, size in sizes.items() if "strings" in name or "styles" in name) > limits.MAX_WORKBOOK_TEXTS:
        limit = limits.MAX_WORKBOOK_TEXTS // 1_000_000
        raise SourceError(f"its distinct texts take more than the limit of {limit} MB. Save it as CSV.")
    workbook.read()
    titles = {sheet.title for sheet in workbook.wb.worksheets}  # which leaves out charts
    return [
        Sheet(workbook, entry.name, link.target, is_visible=entry.state == "visible")
        for entry, link in workbook.parser.find_sheets()
        if entry.name in titles
    ]


def _sheet_named(name: str, sheets: list[Sheet]) -> Sheet:
    for sheet in sheets:
        if comparable_name(sheet.title) == comparable_name(name):
            return sheet
    raise SourceError(f"it has no sheet {name!r}, only {', '.join(repr(sheet.title) for sheet in sheets)}.")


def _sheet_with_the_table(sheets: list[Sheet], wanted: set[str]) -> Sheet:
    """Return the visible sheet whose header fits best. Refuse the file if several fit, since rows would be lost."""
    visible = [_Candidate.of(sheet, wanted) for sheet in sheets if sheet.is_visible]
    best = max(visible, key=lambda each: each.score)
    alike = [each for each in visible if each.score == best.score or _share_most_names(each.names, best.names)]
    if len(alike) > 1 and best.score > 0:
        titles = " and ".join(repr(each.sheet.title) for each in alike)
        raise SourceError(f"the sheets {titles} each hold such a table. Name one as the dataset's `sheet`.")
    for other in visible:
        if other is not best and best.names and other.top and _continues_table(best.top[-1], other.top[0]):
            raise SourceError(
                f"the sheet {other.sheet.title!r} seems to hold more rows of {best.sheet.title!r}, without a header. "
                "Put the rows on one sheet, or name one as the dataset's `sheet`."
            )
    return best.sheet


class _Candidate(NamedTuple):
    """A sheet that may hold the table, and how well its header fits."""

    sheet: Sheet
    top: list[LineCells]  # its first lines
    score: int  # how many wanted names the header has or, if none are wanted, how many names
    names: set[str]  # of the header; none, unless rows follow it

    @classmethod
    def of(cls, sheet: Sheet, wanted: set[str]) -> "_Candidate":
        top = [line.cells for line in without_notes(top_lines(filled_lines(_as_grid(sheet.rows()))))]
        header = find_header(top, wanted)
        if header is None:
            return cls(sheet, top, -1 if top else -2, set())  # below any header, and an empty sheet lowest
        names = names_in(top[header]) if top[header + 1 :] else set()
        return cls(sheet, top, len(names & wanted if wanted else names), names)


def _share_most_names(one: set[str], other: set[str]) -> bool:
    return 2 * len(one & other) > max(len(one), len(other))


def _continues_table(row: LineCells, first_line: LineCells) -> bool:
    """Return whether a sheet's first line is as wide as a row of the table, with like cells where that has digits."""
    with_digits = [column for column, cell in enumerate(row) if any(map(str.isdigit, cell))]
    pairs = [(row[column], cell_at(first_line, column)) for column in with_digits]
    are_all_alike = all(are_alike(*pair) or all(map(is_number, pair)) for pair in pairs)
    # One number beside a text is how a cover sheet starts too, as in `Year, 2026`.
    is_telling = len(pairs) > 1 or (len(pairs) == 1 and extent(row) > 2)
    return extent(row) == extent(first_line) and is_telling and are_all_alike


class _Scales:
    """Keeps each column in one scale. A cell shown as 15% holds 0.15, which is wrong beside 12 and 20."""

    def __init__(self) -> None:
        self._percentages = Counter[int]()  # by column
        self._numbers_above_one = Counter[int]()

    def count(self, cells: dict[int, str]) -> None:
        for column, text in cells.items():
            if isinstance(text, Percentage):
                self._percentages[column] += 1
            elif _is_number_above_one(text):
                self._numbers_above_one[column] += 1

    def in_one_scale(self, row: SparseRow) -> SparseRow:
        """Among numbers, write a percentage as it is shown. Among percentages, mark a number as doubtful."""
        number, cells = row
        for column in self._percentages.keys() & cells.keys():
            text = cells[column]
            is_column_of_numbers = self._numbers_above_one[column] >= self._percentages[column]
            if is_column_of_numbers and isinstance(text, Percentage):
                cells[column] = f"{Decimal(text).scaleb(2):f}%"
            elif not is_column_of_numbers and _is_number_above_one(text):
                cells[column] = UntrustedText(text)
        return number, cells


def _is_number_above_one(text: str) -> bool:
    return isinstance(text, NumberCell) and abs(float(text)) > 1


def _spool_rows(
    sheet: Sheet, spool: IO[bytes], file_bytes: int, counters: list[_Scales | MixedUnits | SwappedDates]
) -> None:
    """Read the sheet to its end, where its merged cells are listed, and keep its rows on disk meanwhile."""
    for number, cells in sheet.rows():
        for counter in counters:
            counter.count(cells)
        pickle.dump((number, cells), spool)
        limits.require_modest_growth(spool.tell(), file_bytes)


def _spooled_rows(spool: IO[bytes]) -> Iterator[SparseRow]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


def _fill_merged_cells(rows: Iterable[SparseRow], ranges: list[MergedRange], columns: set[int]) -> Iterator[SparseRow]:
    """Give a merged cell's value to each cell that it spans. A title that is alone in its row stays one cell.

    Only `columns` are filled. Reports merge across others, which hold nothing of their own, to make a column wider.
    """
    ranges_by_first_row: dict[int, list[MergedRange]] = {}
    for merged in ranges:
        ranges_by_first_row.setdefault(merged.first_row, []).append(merged)
    open_ranges: dict[MergedRange, str] = {}
    for number, cells in rows:
        open_ranges = {merged: text for merged, text in open_ranges.items() if number <= merged.last_row}
        is_lone_title = len(cells) == 1 and not open_ranges
        for merged in ranges_by_first_row.get(number, ()):
            is_one_column = merged.first_column == merged.last_column
            if merged.first_column in cells and (is_one_column or not is_lone_title):
                open_ranges[merged] = cells[merged.first_column]
        for merged, text in open_ranges.items():
            last_column = min(merged.last_column, limits.MAX_COLUMNS)
            cells |= dict.fromkeys(columns.intersection(range(merged.first_column, last_column + 1)), text)
        yield number, cells


def _as_grid(rows: Iterable[SparseRow]) -> Iterator[tuple[int, LineCells]]:
    """Yield each row as a list of cells, and an empty row for each gap between them."""
    previous = 0
    for number, cells in rows:
        if number > previous + 1:
            yield number - 1, []
        previous = number
        limits.require_few_columns(max(cells) + 1)
        texts = [""] * (max(cells) + 1)
        for column, text in cells.items():
            texts[column] = text
        yield number, texts
