"""Marks a sheet's cells as doubtful where their column shows a problem: mixed units, or swapped day and month.

Give every row to a finder's `count` first, and only then pass the rows through `with_doubts`.
"""

import re
from collections import Counter, defaultdict
from functools import cache
from string import ascii_lowercase

from babel.numbers import get_currency_symbol, list_currencies

from dqx_heal.sources.lines import UntrustedText
from dqx_heal.sources.sheets import Measure, SparseRow, StoredDate
from dqx_heal.values.date_proof import AMBIGUOUS_PER_WITNESS
from dqx_heal.values.dates import OTHER_ORDER, date_readings
from dqx_heal.values.evidence import MIN_WITNESSES

_MONTHS = 12
_MONTH, _DAY = slice(5, 7), slice(8, 10)  # of `2026-03-25`
_STARTS_LIKE_A_DATE = re.compile(r"\d\d?([-/.])\d\d?\1\d\d")


class MixedUnits:
    """Finds a column whose formats show several currencies or units, so that its bare numbers cannot be compared."""

    def __init__(self) -> None:
        self._units = defaultdict[int, Counter[str]](Counter)  # by column

    def count(self, cells: dict[int, str]) -> None:
        for column, text in cells.items():
            if isinstance(text, Measure):
                self._units[column][text.unit] += 1

    def with_doubts(self, row: SparseRow) -> SparseRow:
        """Doubt a number, unless most of its column has the same unit, or another cell of its row names the unit."""
        number, cells = row
        for column in self._units.keys() & cells.keys():
            text = cells[column]
            units = self._units[column]
            if isinstance(text, Measure) and units[text.unit] <= units.total() / 2:
                names = {text.unit, *_currencies_by_sign().get(text.unit, ())}
                if names.isdisjoint(cell.strip().casefold() for cell in cells.values()):
                    cells[column] = UntrustedText(f"{text} (shown in {text.unit})")
        return number, cells


@cache
def _currencies_by_sign() -> dict[str, set[str]]:
    """Return the codes for which each sign may stand, in lower case. `$` stands for `CA$` too."""
    codes = defaultdict(set)
    for code in list_currencies():
        symbol = get_currency_symbol(code, "en").casefold()
        for sign in (symbol, symbol.lstrip(ascii_lowercase)):
            codes[sign].add(code.casefold())
    return dict(codes)


class SwappedDates:
    """Finds a column that a spreadsheet read in the wrong order of day and month.

    It then stores `03/04/2026` as the wrong day, and leaves `25/03/2026` as text, since there is no 25th month.
    So we doubt a column's stored dates if none has a day above 12, and enough other dates were left as text.
    """

    def __init__(self) -> None:
        self._left_as_text = Counter[int]()  # by column
        self._stored = Counter[int]()
        self._stored_with_a_late_day: set[int] = set()

    def count(self, cells: dict[int, str]) -> None:
        for column, text in cells.items():
            if isinstance(text, StoredDate):
                self._stored[column] += 1
                if int(text[_DAY]) > _MONTHS:
                    self._stored_with_a_late_day.add(column)
            elif _STARTS_LIKE_A_DATE.match(text):
                possible_orders = date_readings(text).keys() & OTHER_ORDER.keys()  # day first, month first or both
                self._left_as_text[column] += len(possible_orders) == 1

    def with_doubts(self, row: SparseRow) -> SparseRow:
        number, cells = row
        for column in (self._left_as_text.keys() - self._stored_with_a_late_day) & cells.keys():
            text = cells[column]
            needed = max(MIN_WITNESSES, self._stored[column] / AMBIGUOUS_PER_WITNESS)
            if self._left_as_text[column] >= needed and isinstance(text, StoredDate) and text[_MONTH] != text[_DAY]:
                cells[column] = UntrustedText(f"{text} (day and month may be swapped)")
        return number, cells
