"""Reads the cells of one sheet of an Excel workbook, as the texts that its owner sees.

openpyxl opens the workbook and knows its styles. The sheet's XML is walked here, because openpyxl's streaming
reader hides merged cells, gives a formula or its result but not both, and pads every row out to its last styled cell.

A cell's *number format* says how Excel shows its number. In it, `0` is a digit, `#` an optional digit, and text in
quotes or after a backslash is literal. Brackets hold a colour, a condition or a currency, and `;` parts the sections
for positive and negative numbers. We use it only for what it adds to the meaning:

    Number  Format      Our text
    2.345   0.0         `2.345`, a NumberCell
    0.15    0%          `0.15`, a Percentage
    5       0 "kg"      `5`, a Measure
    2035    00000       `02035`, a plain str, since it is a code
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from operator import eq, ge, gt, le, lt, ne
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import from_excel
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from dqx_heal.sources import limits
from dqx_heal.sources.lines import UntrustedText

_ROWS, _ROW, _FORMULA, _VALUE, _INLINE, _TEXT, _RUN, _MERGED = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("sheetData", "row", "f", "v", "is", "t", "r", "mergeCell")
)
_CONTROL_CHARACTER = re.compile("_x00[01][0-9A-F]_")  # how Excel stores one, such as a carriage return
_FORMAT_LITERAL = r'"[^"]*"|\\.'
_IN_BRACKETS = r"\[[^]]*]"
_CONDITION = re.compile(r"\[([<>]=?|=|<>)(-?\d+(?:\.\d+)?)]")
_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq, "<>": ne}
_DIGIT_TEMPLATE = re.compile(rf"(?:0|[-() +/]|{_FORMAT_LITERAL})*0")  # such as 00000\-0000
_SIGNIFICANT_DIGITS = 15  # that a spreadsheet keeps


class NumberCell(str):
    """The text of a cell that holds a number."""

    __slots__ = ()


class Percentage(str):
    """The text of a number that the sheet shows as a percentage: `0.15` for 15%."""

    __slots__ = ()


class Measure(NumberCell):
    """The text of a number that the sheet shows with a currency or a unit."""

    unit: str


class StoredDate(str):
    """The ISO text of a cell that holds a date."""

    __slots__ = ()


class MergedRange(NamedTuple):
    """A block of merged cells. Columns count from 0, and rows from 1."""

    first_row: int
    last_row: int
    first_column: int
    last_column: int


SparseRow = tuple[int, dict[int, str]]  # a row's number, and its filled cells by column


@dataclass
class Sheet:
    workbook: ExcelReader
    title: str
    path: str  # of its XML, inside the workbook
    is_visible: bool

    def __post_init__(self) -> None:
        self.merged_ranges: list[MergedRange] = []  # known once `rows` has reached the end
        self.filled_columns: set[int] = set()  # likewise
        self._number_format = cache(self._look_up_number_format)
        # Programs that cannot compute a formula save 0 as its result, and ask Excel to compute it on opening.
        settings = self.workbook.archive.read(self.workbook.parser.workbook_part_name)
        self._was_never_computed = bool(re.search(rb'fullCalcOnLoad="(1|true)"', settings))

    def rows(self) -> Iterator[SparseRow]:
        """Yield the rows that have a filled cell."""
        number = 0
        self.merged_ranges = []
        with self.workbook.archive.open(self.path) as xml:
            for element in _rows_and_merges(xml):
                if element.tag == _MERGED:
                    cells_merged = CellRange(element.attrib["ref"])
                    left, top, right, bottom = cells_merged.bounds
                    self.merged_ranges.append(MergedRange(top, bottom, left - 1, right - 1))
                    continue
                number = int(element.get("r", number + 1))
                if cells := self._filled_cells(element, number):
                    self.filled_columns.update(cells)
                    yield number, cells

    def _filled_cells(self, row: Element, number: int) -> dict[int, str]:
        cells = {}
        column = -1
        for cell in row:
            letters = cell.get("r", "").rstrip("0123456789")
            column = column_index_from_string(letters) - 1 if letters else column + 1
            if len(cell) and (text := self._text(cell)):
                if len(text) > limits.MAX_CELL:
                    raise limits.cell_too_long(f"row {number}")
                cells[column] = text
        return cells

    def _text(self, cell: Element) -> str:
        # n: number, s: index of a shared text, str: a formula's text, inlineStr: text, b: boolean, e: error
        kind = cell.get("t", "n")
        value = cell.findtext(_VALUE) or ""
        formula = cell.findtext(_FORMULA)
        has_no_result = (value == "" and kind != "str") or (value == "0" and self._was_never_computed)
        if formula is not None and has_no_result:
            return UntrustedText(f"={formula}")
        if kind == "inlineStr":
            parts = [*cell.iterfind(f"{_INLINE}/{_TEXT}"), *cell.iterfind(f"{_INLINE}/{_RUN}/{_TEXT}")]
            return _unescaped("".join(part.text or "" for part in parts))
        if not value:
            return ""
        if kind == "e":
            return UntrustedText(value)
        if kind == "b":
            return "false" if value == "0" else "true"
        if kind == "n":
            return self._number_or_date(float(value), self._number_format(int(cell.get("s", 0))))
        return _unescaped(self.workbook.shared_strings[int(value)] if kind == "s" else value)

    def _look_up_number_format(self, style: int) -> str:
        cell = ReadOnlyCell(self.workbook.wb[self.title], 1, 1, None, style_id=style)
        return str(cell.number_format) if style else "General"

    def _number_or_date(self, value: float, number_format: str) -> str:
        if number_format == "General" or not is_date_format(number_format):
            return _number_text(value, number_format)
        try:
            moment = from_excel(value, self.workbook.wb.epoch, timedelta=is_timedelta_format(number_format))
        except (OverflowError, ValueError):  # the sheet shows ######
            return UntrustedText(_number_text(value, "General"))
        return _date_text(moment, number_format)


def _rows_and_merges(xml: IO[bytes]) -> Iterator[Element]:
    """Yield the XML elements of rows and of merged ranges one by one, and keep no row in memory."""
    rows = None
    for event, element in iterparse(xml, ("start", "end")):
        if event == "start":
            rows = element if element.tag == _ROWS else rows
        elif element.tag in (_ROW, _MERGED):
            yield element
            if rows is not None:
                rows.clear()


def _unescaped(text: str) -> str:
    return _CONTROL_CHARACTER.sub(lambda code: unescape(code[0]), text)


def _date_text(moment: datetime | time | timedelta, number_format: str) -> str:
    if isinstance(moment, timedelta):
        sign = "-" if moment.days < 0 else ""
        minutes, seconds = divmod(abs(moment).total_seconds(), 60)
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    if isinstance(moment, time):
        return moment.isoformat()
    codes = re.sub(f"{_FORMAT_LITERAL}|{_IN_BRACKETS}", "", number_format)  # without a locale such as [$-de-CH]
    is_a_day = moment.time() == time() and "h" not in codes.lower()
    return StoredDate(moment.date().isoformat() if is_a_day else moment.isoformat(" "))


def _number_text(value: float, number_format: str) -> str:
    """Write the whole value, whatever rounding the sheet displays."""
    if abs(value) >= 10**_SIGNIFICANT_DIGITS:  # its last digits are lost, which scientific notation makes visible
        return f"{value:.{_SIGNIFICANT_DIGITS - 1}E}"
    text = format(Decimal(f"{value:.{_SIGNIFICANT_DIGITS}g}"), "f")
    if number_format == "General":
        return NumberCell(text)
    if "%" in re.sub(_FORMAT_LITERAL, "", number_format):
        return Percentage(text)
    template = _code_template(value, number_format)
    if template and text.isdigit():
        return _in_template(text, template)
    if unit := _unit_shown_by(number_format):
        measure = Measure(text)
        measure.unit = unit
        return measure
    return NumberCell(text)


def _code_template(value: float, number_format: str) -> str | None:
    """Return the format's section for this value if it writes a code: only zeros, such as `00000`, and literals."""
    template = re.sub(_IN_BRACKETS, "", _section_for(value, number_format))
    if template.startswith("0"):  # each # after it always shows a digit, as in the phone format 0#" "##" "##
        template = re.sub(rf"({_FORMAT_LITERAL})|#", lambda token: token[1] or "0", template)  # literals stay
    return template if _DIGIT_TEMPLATE.fullmatch(template) and "00" in template else None


def _section_for(value: float, number_format: str) -> str:
    """Return the part of a format that shows a positive value. `[<=99999]00000;00000-0000` has one for each size."""
    for section in number_format.split(";"):
        condition = _CONDITION.search(section)
        if not condition or _COMPARISONS[condition[1]](value, float(condition[2])):
            return section
    return "General"


@lru_cache(maxsize=1000)
def _unit_shown_by(number_format: str) -> str:
    """Return the currency or unit in a format such as `[$€-407]0.00` or `0 "kg"`. A format that scales names none."""
    without_padding = re.sub("[_*].", "", number_format)  # `_)` leaves a space, and `*-` fills the cell
    with_quoted_currency = re.sub(r"\[(?:\$([^]-]*))?[^]]*]", r'"\1"', without_padding)  # [$€-407] becomes "€"
    positive = with_quoted_currency.split(";")[0]
    if re.search(r"[0#],(?![0#])", positive):  # a trailing comma shows the number in thousands
        return ""
    shown = "".join(re.findall(rf"{_FORMAT_LITERAL}|[$£¥\u20a0-\u20bf]", positive))  # literals and currency signs
    return re.sub(r'[-+"\\()\s]', "", shown).casefold()


def _in_template(digits: str, template: str) -> str:
    """Write a code as its format shows it: 20351234 in `00000\\-0000` is `02035-1234`."""
    tokens = re.findall(rf"{_FORMAT_LITERAL}|.", template)
    remaining = digits.zfill(tokens.count("0"))
    written = ""
    for index, token in enumerate(tokens):
        if token == "0":
            count = len(remaining) - tokens[index + 1 :].count("0")  # the first zero takes any extra digits
            written += remaining[:count]
            remaining = remaining[count:]
        else:
            written += token[1:] if token.startswith("\\") else token.strip('"')
    return written
