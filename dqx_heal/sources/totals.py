"""Recognises the totals and subtotals that exports put among and below a table's rows."""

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
_WORD_ALONE = re.compile(rf"(?:{_TOTAL}) ?:?", re.IGNORECASE)
_WORD_AT_THE_END = re.compile(r".{1,40} totals?:?", re.IGNORECASE)
_NEVER_A_NAME = re.compile(r"(?:(?:grand |sub[- ]?)totals?|gesamtsumme|zwischensumme) ?:?|.*:", re.IGNORECASE)
_LABEL = re.compile(rf"(?:{_TOTAL})\b.{{0,40}}|{_WORD_AT_THE_END.pattern}", re.IGNORECASE)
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
    amounts: int  # how many were added, zeros aside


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
            count = running[-1].amounts - running[first_row].amounts
            tolerance = min(Decimal("0.005"), abs(stated) / 10_000)  # half a cent, or less for a small sum
            if stated and count > 1 and abs(total - stated) <= tolerance:
                return True
        return False

    def stay_below(self, text: str, column: int) -> bool:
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
    """Finds the totals among a table's `lines`. The caller goes through them in order, and adds data rows to `rows`."""

    def __init__(self, lines: Sequence[Line], rows: list[Line], has_earlier_rows: bool) -> None:
        self._lines = lines
        self._has_earlier_rows = has_earlier_rows  # in batches that are gone, so that we cannot add them up
        self._rows = rows
        self._sums = _Sums(rows)
        self._rows_at_last_total = 0

    def find_by_label(self, line: Line, in_footer: bool) -> OddLine | None:
        """Recognise a total that calls itself one."""
        label = self._label(line, in_footer)
        amounts = amounts_in(line) if label else {}
        if not (label and amounts):
            return None
        finding = self._by_its_sums(line, label, amounts) or self._by_label_alone(line, label, in_footer)
        if finding:
            self._rows_at_last_total = len(self._rows)
        return finding

    def find_above_the_rows(self, line: Line) -> OddLine | None:
        """Recognise a total that stands first, as in a table that is sorted by size."""
        if not _WORD_ALONE.fullmatch(line.cells[0].strip()):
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
        is_short = has_fewer_cells(line, self._rows)
        if not all(self._sums.add_up_to(text, column) for column, text in amounts.items()):
            # We cannot add up earlier batches, so an amount above this batch's sum may be the whole table's.
            may_sum_more_rows = self._has_earlier_rows and is_short
            exceeds = may_sum_more_rows and any(self._sums.stay_below(text, column) for column, text in amounts.items())
            return OddLine(_A_TOTAL, is_certain=False) if exceeds else None
        numbers = [number for text in amounts.values() for number in amount_readings(text).values()]
        is_large = any(abs(number) >= MIN_UNLABELLED_SUM for number in numbers)
        if not (is_large or is_short):
            return None
        return OddLine(_A_TOTAL, is_certain=is_large and is_short and not labels)

    def _label(self, line: Line, in_footer: bool) -> str | None:
        """Return the cell that calls the line a total: its first or, in the footer, any that is only that word."""
        first = line.cells[0].strip() or next(cell.strip() for cell in line.cells if cell.strip())
        if _STARS.fullmatch(first):  # in a full row, a star is a wildcard or a footnote's mark
            return first if has_fewer_cells(line, self._rows) else None
        if is_total_label(first):
            is_a_name = not _is_unmistakable(first) and self._first_cells[first] > 1  # such as Total Energies
            return None if is_a_name else first
        if not in_footer:
            return None
        return first if _AVERAGE.fullmatch(first) else next(filter(_WORD_ALONE.fullmatch, line.cells), None)

    @cached_property
    def _first_cells(self) -> Counter[str]:
        return Counter(line.cells[0].strip() for line in self._lines)

    def _by_its_sums(self, line: Line, label: str, amounts: dict[int, str]) -> OddLine | None:
        """Judge a line with a total's label, if one of its amounts is the sum of its column."""
        for first_row in (self._rows_at_last_total, 0):  # as a subtotal, and then as a grand total
            sums = {column for column, text in amounts.items() if self._sums.add_up_to(text, column, first_row)}
            if sums:
                is_short = has_fewer_cells(line, self._rows)
                other_amounts_repeat_above = all(
                    self._repeats_above(amounts[column], column) for column in amounts.keys() - sums
                )
                other_words_repeat_above = all(
                    self._repeats_above(text, at) for at, text in _other_words(line, label).items()
                )
                # A firm may be called Total, and small numbers add up by chance, so one sign is not enough.
                signs = [
                    _is_unmistakable(label),
                    bool(_NEVER_A_NAME.fullmatch(label)),
                    is_short,
                    _is_beyond_chance([amounts[column] for column in sums], len(self._rows) - first_row),
                ]
                return OddLine(
                    _A_TOTAL,
                    is_certain=other_words_repeat_above and (other_amounts_repeat_above or is_short) and sum(signs) > 1,
                )
        return None

    def _by_label_alone(self, line: Line, label: str, in_footer: bool) -> OddLine | None:
        """Judge a line with a total's label whose amounts are not sums. If it has other text too, it is a row."""
        amounts = amounts_in(line)
        is_only_the_word = bool(_WORD_ALONE.fullmatch(label))
        others = _other_words(line, label)
        other_words_repeat_above = all(self._repeats_above(text, column) for column, text in others.items())
        if other_words_repeat_above and _STARS.fullmatch(label):
            return OddLine(_A_TOTAL, is_certain=False)
        if others and not (in_footer and other_words_repeat_above):
            return None
        if in_footer:  # `Total,390` below rows that add up to 400
            is_first = label == next(iter(filled_cells(line.cells).values()))
            return OddLine(_A_TOTAL, is_certain=False) if is_first or has_fewer_cells(line, self._rows) else None
        # Among the rows, the label must be the bare word: `Total Care,4` is a product.
        shares_a_number = any(self._repeats_above(text, column) for column, text in amounts.items())
        return OddLine(_A_TOTAL, is_certain=False) if is_only_the_word and not shares_a_number else None

    def _repeats_above(self, text: str, column: int) -> bool:
        """Return whether the last row has the same text in this column, as with a year or a currency."""
        return text == cell_at(self._rows[-1].cells, column)


def _other_words(line: Line, label: str) -> dict[int, str]:
    """Return the cells that say something besides the label and the amounts, by column."""
    texts = filled_cells(line.cells).items()
    return {at: text for at, text in texts if text != label and re.search(r"\w", text) and not amount_readings(text)}


def _is_beyond_chance(sums: list[str], rows: int) -> bool:
    """Return whether the sums, of this many rows, are too long for a data row to match them by chance."""
    digits = "".join(filter(str.isdigit, "".join(sums)))
    is_long = len(digits) >= len(str(MIN_UNLABELLED_SUM))
    return (is_long and rows >= MIN_SUMMED_ROWS) or len(digits.replace("0", "")) >= MIN_NONZERO_DIGITS


def _is_unmistakable(label: str) -> bool:
    """Return whether the label could not be a name, as `Total Wine` could."""
    return bool(_WORD_ALONE.fullmatch(label) or _WORD_AT_THE_END.fullmatch(label))


def ends_the_table(line: Line) -> bool:
    """Return whether a total is labelled as that of the whole table, and not as a subtotal."""
    label = line.cells[0].strip()
    return bool(_WORD_ALONE.fullmatch(label)) and not label.lower().startswith(("sub", "zwischen"))
