"""Decides which reading of a number its column proves: is `1.500` one and a half, or fifteen hundred?

A *witness* of a decimal mark is a value that can be read with that mark only, such as `12,5`. Values are *strays*, and
prove nothing, if they are outnumbered by more than STRAY_RATIO (ten) to one.

    The column's other values   `1.500` is    Because
    2.250                       1.500         Nothing speaks against the point
    750                         in doubt      Beside whole hundreds, it may be thousands
    750 and 2.5                 1.500         `2.5` is a witness of the point
    1.250.000 and 2.750,25      1500          The point is shown to group thousands
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from dqx_heal.model.base import Model
from dqx_heal.values.characters import in_ascii
from dqx_heal.values.evidence import IN_DOUBT, MANY_WITNESSES, MIN_WITNESSES, STRAY_RATIO
from dqx_heal.values.numbers import COMMA, OTHER_MARK, POINT, NumberReading, as_whole_number, number_readings

# Texts that mean the same in every column. A fast reader may count them without calling `NumberEvidence.of`.
WHOLE_PATTERN = r"^-?\d+$"
DECIMAL_PATTERN = r"^-?(\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d{3})$"  # any decimal but the likes of 1.500

_LIST_OF_CODES = re.compile(r"[1-9]\d\d([,. ][1-9]\d\d)+")  # 101,102,103
_PAIR = re.compile(r"([1-9]\d*),([1-9]\d*)")


class NumberEvidence(Model):
    """Counts of what a column's values show about how it writes numbers. It holds no value, and can be added up."""

    whole: dict[int, int] = {}  # plain whole numbers, by their number of digits
    decimals: dict[str, int] = {}  # by decimal mark: fractions that can be read with that mark only
    grouped: dict[str, int] = {}  # by separator: `1,234,567` and `1 200`, which could also be lists
    grouped_decimals: dict[str, int] = {}  # by separator: those `decimals` like `1,250.75`, which cannot be lists
    pairs: int = 0  # those fractions that could be two numbers in rising order, such as `1,2` and `9,10`
    ambiguous: int = 0  # `1.500` and `1,500`

    @classmethod
    def of(cls, values: Iterable[str] | Mapping[str, int]) -> Self:
        """Count the evidence in these values. A mapping gives each value's number of rows."""
        whole = Counter[int]()
        decimals = Counter[str]()
        grouped = Counter[str]()
        grouped_decimals = Counter[str]()
        ambiguous = pairs = 0
        for text, rows in Counter(values).items():
            readings = number_readings(text)
            if _is_ambiguous(readings):
                ambiguous += rows
            elif readings:
                mark, reading = next(iter(readings.items()))  # if there are two, they agree
                if reading.has_fraction:
                    decimals[mark] += rows
                    pairs += rows if _may_be_a_pair(text) else 0
                    if reading.group_separator:
                        grouped_decimals[reading.group_separator] += rows
                elif not reading.group_separator:
                    whole[reading.whole_digits] += rows
                elif not _LIST_OF_CODES.fullmatch(in_ascii(text)):
                    grouped[reading.group_separator] += rows
        return cls(
            whole=whole,
            decimals=decimals,
            grouped=grouped,
            grouped_decimals=grouped_decimals,
            pairs=pairs,
            ambiguous=ambiguous,
        )

    def __add__(self, other: "NumberEvidence") -> "NumberEvidence":
        return NumberEvidence(
            whole=Counter(self.whole) + Counter(other.whole),
            decimals=Counter(self.decimals) + Counter(other.decimals),
            grouped=Counter(self.grouped) + Counter(other.grouped),
            grouped_decimals=Counter(self.grouped_decimals) + Counter(other.grouped_decimals),
            pairs=self.pairs + other.pairs,
            ambiguous=self.ambiguous + other.ambiguous,
        )

    def __sub__(self, other: "NumberEvidence") -> "NumberEvidence":
        return NumberEvidence(
            whole=Counter(self.whole) - Counter(other.whole),
            decimals=Counter(self.decimals) - Counter(other.decimals),
            grouped=Counter(self.grouped) - Counter(other.grouped),
            grouped_decimals=Counter(self.grouped_decimals) - Counter(other.grouped_decimals),
            pairs=self.pairs - other.pairs,
            ambiguous=self.ambiguous - other.ambiguous,
        )

    @property
    def total(self) -> int:
        return sum(self.whole.values()) + sum(self.decimals.values()) + sum(self.grouped.values()) + self.ambiguous

    def witnesses(self, mark: str) -> int:
        """Count the values that can be read only with this decimal mark."""
        return self.decimals.get(mark, 0) + self.grouped.get(OTHER_MARK[mark], 0)

    def proves_grouping(self, separator: str) -> bool:
        """Return whether this separator is shown to group thousands, and not to separate a list's items."""
        return separator in self.grouped_decimals or self._is_common(self.grouped.get(separator, 0))

    def proves_mark(self, mark: str) -> bool:
        """Return whether this is the decimal mark. A few `1,2` among whole numbers may be lists, and prove nothing."""
        if self.witnesses(OTHER_MARK[mark]):
            return False
        if self.proves_grouping(OTHER_MARK[mark]):
            return True  # `1.250,75` or many like `1.250.000` prove the comma
        fractions = self.decimals.get(mark, 0)
        if mark == POINT:
            return fractions > 0  # one `1.5` will do, since lists are not written so
        one_is_surely_no_list = bool(self.grouped_decimals)  # `1 250,75`
        is_half_of_the_column = 2 * fractions >= self.total
        is_common = self._is_common(fractions) and self.pairs < fractions  # and not all could be lists
        return fractions > 0 and (one_is_surely_no_list or is_half_of_the_column or is_common)

    def _is_common(self, count: int) -> bool:
        """Return whether so many values are too many to be strays."""
        return count >= MANY_WITNESSES or (count >= MIN_WITNESSES and STRAY_RATIO * count >= self.total)


@dataclass(frozen=True)
class NumberProof:
    """Reads a column's numbers, as far as the evidence proves them."""

    column: NumberEvidence  # this delivery's values
    earlier: NumberEvidence = field(default_factory=NumberEvidence)  # the same column in earlier deliveries
    other_columns: NumberEvidence = field(default_factory=NumberEvidence)  # the source's other number columns
    scale: int | None = None  # the decimals that the column's type holds; 0 for whole numbers, None for any
    format_uses_point: bool = False  # in JSON and workbooks, a number's text always has a decimal point
    has_quoted_numbers: bool = False  # in such a source, the column also has typed-in text such as `1.500`

    def read(self, text: str) -> str | None:
        """Return the plain spelling of the number, if it is proven.

        Otherwise return None, which leaves the text to the cast. But a cast would accept an unproven `1.500`, so for
        that return IN_DOUBT.
        """
        readings = number_readings(text)
        if not readings:
            return None
        if _is_ambiguous(readings):
            plain = self._read_ambiguous(readings)
        else:
            mark, reading = next(iter(readings.items()))  # if there are two, they agree
            plain = reading.plain if self._is_one_number(text, mark, reading) else None
        return as_whole_number(plain) if plain and self.scale == 0 else plain

    @property
    def plain_pattern(self) -> str:
        """A regular expression for texts that `read` would leave as they are, so a fast reader may skip them."""
        if self.scale == 0:
            return WHOLE_PATTERN
        return r"^-?\d+(\.\d+)?$" if self._point_starts_decimals else f"{WHOLE_PATTERN}|{DECIMAL_PATTERN}"

    @cached_property
    def _all_deliveries(self) -> NumberEvidence:
        """The evidence of this delivery and the earlier ones. If it clearly changed the decimal mark, only its own."""
        for mark, other_mark in OTHER_MARK.items():
            is_clear = self.column.proves_mark(mark) and self.column.witnesses(mark) >= MIN_WITNESSES
            if is_clear and self.earlier.witnesses(other_mark):
                return self.column
        return self.column + self.earlier

    def _proves_mark(self, mark: str) -> bool:
        """Return whether this column or the others prove the mark, and no delivery has a witness of the other mark."""
        if self._all_deliveries.witnesses(OTHER_MARK[mark]):
            return False
        if self.column.proves_mark(mark) or self._all_deliveries.proves_mark(mark):
            return True
        return self.other_columns.witnesses(mark) >= MIN_WITNESSES and self.other_columns.proves_mark(mark)

    def _proves_grouping(self, separator: str) -> bool:
        return self.column.proves_grouping(separator) or self._all_deliveries.proves_grouping(separator)

    def _is_one_number(self, text: str, mark: str, reading: NumberReading) -> bool:
        """Return whether a text with one reading is that number, and not a list or a stray of another convention."""
        separator = reading.group_separator
        if reading.has_fraction:
            return self._proves_mark(mark) if COMMA in in_ascii(text) else True  # `1,2` may be a list
        if separator in ("", "'"):
            return True  # `1200` or `1'200`
        if separator in OTHER_MARK and self._all_deliveries.witnesses(separator):
            return False  # `1,234,567`, where the comma is the decimal mark
        if self._proves_grouping(separator):
            return True
        # An unproven `1 200` must be about as long as the whole numbers: one digit more at most, and none more if
        # they are many and of one length, as codes are.
        wholes_by_length = self._all_deliveries.whole
        longest_whole = max(wholes_by_length, default=0)
        may_be_codes = len(wholes_by_length) == 1 and wholes_by_length[longest_whole] >= MANY_WITNESSES
        is_of_the_usual_size = reading.whole_digits <= longest_whole + (0 if may_be_codes else 1)
        return is_of_the_usual_size and not _LIST_OF_CODES.fullmatch(in_ascii(text))

    def _read_ambiguous(self, readings: dict[str, NumberReading]) -> str | None:
        """Choose between the two readings of `1.500` or `1,500`."""
        mark = POINT if readings[POINT].has_fraction else COMMA  # the one in the text
        as_fraction = readings[mark].plain
        as_thousands = readings[OTHER_MARK[mark]].plain
        if mark == POINT and self._point_starts_decimals:
            return as_fraction
        if mark == COMMA and self._comma_starts_decimals:
            return as_fraction
        if self._groups_thousands(mark):
            return as_thousands
        return IN_DOUBT if mark == POINT else None  # a cast refuses `1,500` by itself

    def _groups_thousands(self, separator: str) -> bool:
        if self._all_deliveries.witnesses(separator) or (separator == POINT and self.format_uses_point):
            return False
        if self._proves_grouping(separator):
            return True
        others = self.other_columns
        return self.scale == 0 and others.proves_grouping(separator) and not others.witnesses(separator)

    @cached_property
    def _comma_starts_decimals(self) -> bool:
        """The comma is proven, and values like `12,5` are more than strays beside those like `1,500`."""
        fractions = self._all_deliveries.decimals.get(COMMA, 0)
        return self._proves_mark(COMMA) and STRAY_RATIO * fractions >= self._all_deliveries.ambiguous

    @cached_property
    def _point_starts_decimals(self) -> bool:
        """A point is the decimal mark unless something speaks against it, so ordinary files pass untouched."""
        own = self._all_deliveries
        has_own_witnesses = own.witnesses(POINT) or own.witnesses(COMMA)
        if not has_own_witnesses and self.format_uses_point and not self.has_quoted_numbers:
            return True
        evidence = own if has_own_witnesses else self.other_columns
        points = evidence.witnesses(POINT)
        commas = evidence.witnesses(COMMA)
        if commas and STRAY_RATIO * commas >= points:
            return False  # the decimal commas are more than strays
        points_are_no_strays = STRAY_RATIO * points >= own.ambiguous  # one `2.5` is a stray beside eleven like `1.500`
        return not self._may_be_thousands or points_are_no_strays

    @property
    def _may_be_thousands(self) -> bool:
        """Whether there is a cause to read `1.500` as 1500."""
        type_lacks_three_decimals = self.scale is not None and self.scale < 3
        has_whole_hundreds = any(digits >= 3 for digits in self._all_deliveries.whole)  # such as `750`
        return type_lacks_three_decimals or has_whole_hundreds


def _may_be_a_pair(text: str) -> bool:
    pair = _PAIR.fullmatch(in_ascii(text))
    return pair is not None and int(pair[1]) < int(pair[2])


def _is_ambiguous(readings: Mapping[str, NumberReading]) -> bool:
    return len({reading.plain for reading in readings.values()}) > 1
