"""Recognises the totals and subtotals that exports put among and below a table's rows.

There are three signs of a total: a *label* such as `Subtotal`, amounts that are the sums of their columns, and fewer
filled cells than the rows have. With strong signs the finding is certain, and the line is left out of Silver. With weak
ones it waits for a person. The decimal mark is not known yet, so an amount is tried with both.
"""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from dqx_heal.sources.lines import Line, OddLine, are_alike, cell_at, filled_cells, has_fewer_cells
from dqx_heal.values.numbers import amount_readings

MIN_SUMMED_ROWS = 3  # without a label, a sum of fewer rows may be chance
MIN_UNLABELLED_SUM = 100  # and so may a smaller sum
MIN_NONZERO_DIGITS = 4  # a sum with this many non-zero digits is not chance, even if it is of two rows

_TOTAL = (
    r"(?:grand |sub[- ]?)?totals?|sum|summe|gesamt(?:summe)?|zwischensumme|totaal|totale|totalt|suma|итого|合計|合计"
)
_TOTAL_WORD_ALONE = re.compile(rf"(?:{_TOTAL}) ?:?", re.IGNORECASE)
_TOTAL_WORD_AT_THE_END = re.compile(r".{1,40} totals?:?", re.IGNORECASE)
# `Grand total`, `Subtotal`, or any label that ends in a colon
_NEVER_A_NAME = re.compile(r"(?:(?:grand |sub[- ]?)totals?|gesamtsumme|zwischensumme) ?:?|.*:", re.IGNORECASE)
_LABEL = re.compile(rf"(?:{_TOTAL})\b.{{0,40}}|{_TOTAL_WORD_AT_THE_END.pattern}", re.IGNORECASE)
_AVERAGE = re.compile(r"(?:average|avg\.?|mean|median) ?:?", re.IGNORECASE)
_STARS = re.compile(r"\*+(?: .*)?")  # one for each level of total, as SAP marks them
_A_TOTAL = "a total of the table's rows"


def is_total_label(text: str) -> bool:
    """Return whether the text may name a total, as `Total`, `Total North` and `North total` do."""
    return bool(_LABEL.fullmatch(text))


def amounts_in(line: Line) -> dict[int, str]:
    """Return the cells that hold an amount, by column."""
    return {column: text for column, text in filled_cells(line.cells).items() if amount_readings(text)}


def may_be_a_total(line: Line) -> bool:
    """Return whether the line has a total's label, and otherwise only amounts."""
    label, *others = filled_cells(line.cells).values()
    return is_total_label(label) and 0 < len(others) == len(amounts_in(line))


class _RunningSum(NamedTuple):
    total: Decimal
    nonzero_amounts: int


class _Sums:
    """Running sums of the columns of a list of rows that may still grow, kept for each decimal mark."""

    def __init__(self, rows: Sequence[Line]) -> None:
        self._rows = rows
        # By column and decimal mark. Item N of a list is the sum of the first N rows.
        self._running: dict[tuple[int, str], list[_RunningSum]] = {}

    def add_up_to(self, text: str, column: int, first_row: int = 0) -> bool:
        """Return whether several amounts of the column add up to the text, to the cent, under either decimal mark."""
        for mark, stated in amount_readings(text).items():
            running = self._running_sums(column, mark)
            total = running[-1].total - running[first_row].total
            count = running[-1].nonzero_amounts - running[first_row].nonzero_amounts
            tolerance = min(Decimal("0.005"), abs(stated) / 10_000)  # half a cent, or less for a small sum
            if stated and count > 1 and abs(total - stated) <= tolerance:
                return True
        return False

    def add_up_to_less_than(self, text: str, column: int) -> bool:
        """Return whether the column's amounts add up to less than the text, and to more than nothing."""
        readings = amount_readings(text).items()
        return any(0 < self._running_sums(column, mark)[-1].total < stated for mark, stated in readings)

    def _running_sums(self, column: int, mark: str) -> list[_RunningSum]:
        running = self._running.setdefault((column, mark), [_RunningSum(Decimal(0), 0)])
        for row in self._rows[len(running) - 1 :]:
            amount = amount_readings(cell_at(row.cells, column)).get(mark, Decimal(0))
            total, count = running[-1]
            running.append(_RunningSum(total + amount, count + bool(amount)))
        return running


class Totals:
    """Finds the totals among a table's `lines`. The caller goes through them in order, and adds data rows to `rows`.

    find_above_the_rows  Is for the first line     `Total,400` above 100, 250 and 50
    find_by_label        Any line below a row      `Subtotal,350`, whether or not it is the sum
    find_without_label   The lines at the end      `,400`, which only its sum gives away

    The *footer* is the last few lines. A line is *sparse* if it has fewer filled cells than the last rows.
    """

    def __init__(self, lines: Sequence[Line], rows: list[Line], has_earlier_rows: bool) -> None:
        self._lines = lines
        self._has_earlier_rows = has_earlier_rows  # in batches that are gone, so that we cannot add them up
        self._rows = rows
        self._sums = _Sums(rows)
        self._rows_at_last_total = 0

    def find_by_label(self, line: Line, in_footer: bool) -> OddLine | None:
        """Recognise a total that calls itself one."""
        label = self._find_label(line, in_footer)
        amounts = amounts_in(line) if label else {}
        if not (label and amounts):
            return None
        finding = self._judge_by_sums(line, label, amounts) or self._judge_by_label_alone(line, label, in_footer)
        if finding:
            self._rows_at_last_total = len(self._rows)
        return finding

    def find_above_the_rows(self, line: Line) -> OddLine | None:
        """Recognise a total that stands first, as in a table that is sorted by size."""
        if not _TOTAL_WORD_ALONE.fullmatch(line.cells[0].strip()):
            return None
        below = _Sums(self._lines[1:])
        is_their_sum = any(below.add_up_to(text, column) for column, text in amounts_in(line).items())
        return OddLine(_A_TOTAL, is_certain=False) if is_their_sum else None

    def find_without_label(self, line: Line) -> OddLine | None:
        """Recognise a total by its sums alone, as `,400` or `Yhteensä,400` below 100, 250 and 50."""
        amounts = amounts_in(line)
        labels = {column: text for column, text in filled_cells(line.cells).items() if column not in amounts}
        if len(self._rows) < MIN_SUMMED_ROWS or not amounts or len(labels) > 1:
            return None
        if any(are_alike(text, cell_at(self._rows[-1].cells, column)) for column, text in labels.items()):
            return None  # `K4,400` below `K3,50` is the next row
        is_sparse = has_fewer_cells(line, self._rows)
        if not all(self._sums.add_up_to(text, column) for column, text in amounts.items()):
            may_be_total = is_sparse and self._may_include_earlier_batches(amounts)
            return OddLine(_A_TOTAL, is_certain=False) if may_be_total else None
        numbers = [number for text in amounts.values() for number in amount_readings(text).values()]
        is_large = any(abs(number) >= MIN_UNLABELLED_SUM for number in numbers)
        if not (is_large or is_sparse):
            return None
        return OddLine(_A_TOTAL, is_certain=is_large and is_sparse and not labels)

    def _may_include_earlier_batches(self, amounts: dict[int, str]) -> bool:
        """Return whether an amount exceeds this batch's sum, and so may be the sum of the whole table."""
        return self._has_earlier_rows and any(
            self._sums.add_up_to_less_than(text, column) for column, text in amounts.items()
        )

    def _find_label(self, line: Line, in_footer: bool) -> str | None:
        """Return the cell that calls the line a total: its first or, in the footer, any that is only that word."""
        first = line.cells[0].strip() or next(cell.strip() for cell in line.cells if cell.strip())
        if _STARS.fullmatch(first):  # in a full row, a star is a wildcard or a footnote's mark
            return first if has_fewer_cells(line, self._rows) else None
        if is_total_label(first):
            is_a_name = not _ends_with_total_word(first) and self._first_cells[first] > 1  # such as Total Energies
            return None if is_a_name else first
        if not in_footer:
            return None
        return first if _AVERAGE.fullmatch(first) else next(filter(_TOTAL_WORD_ALONE.fullmatch, line.cells), None)

    @cached_property
    def _first_cells(self) -> Counter[str]:
        return Counter(line.cells[0].strip() for line in self._lines)

    def _judge_by_sums(self, line: Line, label: str, amounts: dict[int, str]) -> OddLine | None:
        """Judge a line with a total's label, if one of its amounts is the sum of its column."""
        for first_row in (self._rows_at_last_total, 0):  # as a subtotal, and then as a grand total
            sums = {column: text for column, text in amounts.items() if self._sums.add_up_to(text, column, first_row)}
            if sums:
                return OddLine(_A_TOTAL, is_certain=self._is_surely_a_total(line, label, sums, first_row))
        return None

    def _is_surely_a_total(self, line: Line, label: str, sums: dict[int, str], first_row: int) -> bool:
        """Return whether a labelled line cannot be a row. `sums` are its cells that add up the rows from `first_row`.

        Its other cells must say nothing new: below `Oslo,2026,50`, the year in `Total,2026,400` only repeats.
        """
        is_sparse = has_fewer_cells(line, self._rows)
        other_amounts = {column: text for column, text in amounts_in(line).items() if column not in sums}
        says_nothing_new = self._all_repeat_last_row(_other_words(line, label)) and (
            is_sparse or self._all_repeat_last_row(other_amounts)
        )
        # A firm may be called Total, and small numbers add up by chance, so one sign is not enough.
        signs = [
            _ends_with_total_word(label),
            bool(_NEVER_A_NAME.fullmatch(label)),
            is_sparse,
            _is_beyond_chance(list(sums.values()), len(self._rows) - first_row),
        ]
        return says_nothing_new and sum(signs) > 1

    def _judge_by_label_alone(self, line: Line, label: str, in_footer: bool) -> OddLine | None:
        """Judge a line with a total's label whose amounts are not sums. It is a row, or else waits for a person."""
        other_words = _other_words(line, label)
        says_nothing_new = self._all_repeat_last_row(other_words)
        if says_nothing_new and _STARS.fullmatch(label):
            may_be_total = True
        elif in_footer:  # `Total,390` below rows that add up to 400
            label_is_first = label == next(iter(filled_cells(line.cells).values()))
            may_be_total = says_nothing_new and (label_is_first or has_fewer_cells(line, self._rows))
        else:  # among the rows, the label must be the bare word: `Total Care,4` is a product
            shares_a_number = any(self._repeats_last_row(text, column) for column, text in amounts_in(line).items())
            may_be_total = bool(_TOTAL_WORD_ALONE.fullmatch(label)) and not other_words and not shares_a_number
        return OddLine(_A_TOTAL, is_certain=False) if may_be_total else None

    def _all_repeat_last_row(self, cells: dict[int, str]) -> bool:
        return all(self._repeats_last_row(text, column) for column, text in cells.items())

    def _repeats_last_row(self, text: str, column: int) -> bool:
        """Return whether the last row has the same text in this column, as with a year or a currency."""
        return text == cell_at(self._rows[-1].cells, column)


def _other_words(line: Line, label: str) -> dict[int, str]:
    """Return the cells that say something besides the label and the amounts, by column."""
    texts = filled_cells(line.cells).items()
    return {at: text for at, text in texts if text != label and re.search(r"\w", text) and not amount_readings(text)}


def _is_beyond_chance(sums: list[str], rows: int) -> bool:
    """Return whether the sums, of this many rows, are too long for a data row to match them by chance."""
    digits = "".join(filter(str.isdigit, "".join(sums)))
    is_long = len(digits) >= len(str(MIN_UNLABELLED_SUM))  # decimals count, so `1.25` is as long as `125`
    return (is_long and rows >= MIN_SUMMED_ROWS) or len(digits.replace("0", "")) >= MIN_NONZERO_DIGITS


def _ends_with_total_word(label: str) -> bool:
    """Return whether the label is like `Total` or `North total`, and not like the name `Total Wine`."""
    return bool(_TOTAL_WORD_ALONE.fullmatch(label) or _TOTAL_WORD_AT_THE_END.fullmatch(label))


def ends_the_table(line: Line) -> bool:
    """Return whether a total is labelled as that of the whole table, and not as a subtotal."""
    label = line.cells[0].strip()
    return bool(_TOTAL_WORD_ALONE.fullmatch(label)) and not label.lower().startswith(("sub", "zwischen"))
