"""Judges dropping an affix: a unit or a label before or after a value, as in `€14`, `5 kg` or `Room 12`.

The affix may go if the column's name states it, or if it is a symbol that nearly all values with a unit share. The
number that is left must lie within `good.bounds(factor)`: the range of the column's good numbers, widened by a factor.
Good prices of 10 to 50 give 5 to 100 by default (NEAR_FACTOR), and 0.5 to 1000 with SAME_SCALE_FACTOR.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from statistics import fmean, median
from typing import NamedTuple

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.knowledge.units import (
    is_currency,
    may_differ_by_case,
    scale_named_in,
    units_named_in,
    units_of,
    words_of,
)
from dqx_heal.judgement.sample import GoodValues, is_inside
from dqx_heal.judgement.texts import is_currency_sign
from dqx_heal.judgement.thresholds import MIN_GOOD_NUMBERS, NEAR_FACTOR, NEARLY_ALL, SAME_SCALE_FACTOR
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model.reasons import format_evidence as evidence
from dqx_heal.model.reasons.reason import Cell
from dqx_heal.model.shapes import letter_groups
from dqx_heal.values.evidence import MANY_WITNESSES
from dqx_heal.values.numbers import COMMA, POINT, as_number, numbers_by_mark

# `net $30 each` has all four parts: a label, a symbol, the number and a suffix.
_AROUND_A_NUMBER = re.compile(
    r"""
    (?P<label>
        [^\d\s.,-] (?: [^\d-]* [^\d\s.,-] )?  # text without digits or dashes, and no space or separator at its ends
        (?: [.:]? [ ] )                       # then a space, as in `No. 5`
    )?
    (?P<symbol> [^\w\s.,-]? )
    (?P<number> -? \d (?: [\d.,' ]* \d )? )   # with any separators between its digits
    (?P<suffix> \D* )
    """,
    re.VERBOSE,
)
_AFTER_A_WORD = re.compile(r"(?P<word>[^\W\d_]+[-:#_ ]*)(?P<rest>.*\d.*)")  # `ORD-` and `12`
_PARTS_OF_A_CURRENCY = {"¢": "cent", "￠": "cent", "₥": "mill"}
_IDENTIFYING = ("id", "code", "key", "ref")  # a column whose name ends so has no negative numbers
_NUMBERING = ("", "no", "nr", "num", "number", *_IDENTIFYING)  # what may follow a label in a column's name
_SAME_CENTRE = 2.5  # the factor by which two medians of one quantity may differ
_MAX_UNITS_SHOWN = 5


class Split(NamedTuple):
    """A value parted into its core, and the text before or after it."""

    prefix: str
    core: str
    suffix: str

    @property
    def affix(self) -> str:
        return self.prefix or self.suffix


def splits(value: str) -> list[Split]:
    """Return the ways to part a value into one affix and the rest: `€` and `14`, or `ORD-` and `12`."""
    options = []
    if (match := _AROUND_A_NUMBER.fullmatch(value)) and not match["suffix"].startswith((".", ",")):
        prefix = (match["label"] or "") + match["symbol"]
        options.append(Split(prefix.strip(), match["number"], match["suffix"].strip()))
    if match := _AFTER_A_WORD.fullmatch(value):
        options.append(Split(match["word"].strip(), match["rest"], ""))
    return [split for split in dict.fromkeys(options) if bool(split.prefix) != bool(split.suffix)]


def _is_symbol(text: str) -> bool:
    """Tell whether it is `%` or a currency sign. `¢` and `‰` do not count, since they change the scale."""
    return (is_currency_sign(text) or text == "%") and text not in _PARTS_OF_A_CURRENCY


class AffixWitness:
    """Judges the affixes of one column. That many values carry one is no evidence by itself."""

    def __init__(
        self,
        column: str,
        values: Sequence[str],
        good: GoodValues,
        healed_before: Sequence[str] = (),  # values that earlier passes healed, as they came
        currency_column: str | None = None,  # the column that names each row's own currency, if any
    ) -> None:
        self.column = column
        self.good = good
        self.currency_column = currency_column
        self._last_word = "".join(words_of(column)[-1:]).casefold()
        self._holds_identifiers = self._last_word in _IDENTIFYING
        self.named_scale = scale_named_in(column)  # `cents` in `price_cents`
        self.named_units = units_named_in(column)  # for each unit in the name, what it may mean
        # The first way to split each value: of the healed ones, and of all distinct ones.
        self.earlier_splits = [split for value in healed_before for split in splits(value)[:1]]
        self.column_splits = [
            split for value in dict.fromkeys([*values, *healed_before]) for split in splits(value)[:1]
        ]
        self._symbol_verdict = cache(self._judge_symbol)

    def verdict(self, split: Split, result: str) -> Verdict:
        affix = split.affix
        unit = Cell(column=self.column, value=affix)
        if self._repeats_the_name(split) and not self._may_be_negative(split):
            return self._judge_label(unit, as_number(result))  # `Room 12` under `room_no`
        if self.named_scale and not self._is_the_named_scale(split) and (is_currency(affix) or _is_symbol(affix)):
            return Verdict(evidence.UnitContradictsName(unit=unit))  # `€14` under `price_cents`
        if units_of(affix) == units_of("%") and self._holds_fractions:
            return self._judge_percent_of_fraction(affix, as_number(result))  # `5%` among 0.1 and 0.25
        if may_differ_by_case(affix, self.column):
            return Verdict(evidence.UnitMayMatter(unit=unit))  # `200 Mb` under `size_mb`
        if self._is_the_named_unit(split) or self._is_the_named_scale(split):
            return self._judge_named_unit(unit, as_number(result))  # `5 kg` under `weight_kg`
        if self.named_units and units_of(affix):
            return Verdict(evidence.UnitContradictsName(unit=unit))  # `5 lb` under `weight_kg`
        if not _is_symbol(affix) or (self.currency_column and is_currency_sign(affix)):
            return Verdict(evidence.UnitMayMatter(unit=unit))  # `5 kg` under `weight`, or `€14` among currencies
        return self._judge_by_other_values(affix, as_number(result))  # `€14` under `price`

    def _repeats_the_name(self, split: Split) -> bool:
        """Tell whether the prefix repeats the column's name, as in `Room 12` under `room` or `room_no`.

        `net` under `net_amount` is only a part of the name. A suffix never counts, since it qualifies the number.
        """
        label = letter_groups(split.prefix.casefold())
        name = [word.casefold() for word in words_of(self.column)]
        if not label or not re.fullmatch(r"[\w :#.]+|[^\W\d]+-", split.prefix):
            return False
        return label == name[: len(label)] and "".join(name[len(label) :]) in _NUMBERING

    def _judge_label(self, label: Cell, number: float | None) -> Verdict:
        """Accept dropping the label, unless the number is out of range: `net 30` among large amounts is a term."""
        bounds = None if self._holds_identifiers or number is None else self.good.bounds()
        if bounds and not is_inside(number, bounds):
            return Verdict(evidence.FarFromGoodValues())
        return Verdict.proven(evidence.LabelRepeatsName(label=label), bounds=bounds)

    def _may_be_negative(self, split: Split) -> bool:
        """Tell whether the dash may be a minus, as in `Floor-2`. Not among identifiers, or numbers far above zero."""
        if not split.prefix.endswith("-") or self._holds_identifiers:
            return False
        numbers = self.good.numbers
        if len(numbers) < MIN_GOOD_NUMBERS:
            return True
        lowest, highest = numbers[0], numbers[-1]
        return lowest <= NEAR_FACTOR * (highest - lowest)  # true of floors 1 to 9, but not of rooms 100 to 120

    @cached_property
    def _holds_fractions(self) -> bool:
        return bool(self.good.numbers) and fmean(abs(number) <= 1 for number in self.good.numbers) >= NEARLY_ALL

    def _judge_percent_of_fraction(self, sign: str, number: float | None) -> Verdict:
        """Among fractions `0.5%` may be 0.005. So `%` goes only if many values have it, and 0.005 is out of range."""
        many_have_it = sum(split.affix == sign for split in self.column_splits) >= MANY_WITNESSES
        if not many_have_it or number is None or is_inside(number / 100, self.good.bounds()):
            return Verdict(evidence.UnitMayMatter(unit=Cell(column=self.column, value=sign)))
        return self._judge_by_other_values(sign, number)

    def _judge_by_other_values(self, symbol: str, number: float | None) -> Verdict:
        verdict = self._symbol_verdict(symbol)
        is_accepted = bool(verdict.confidence)
        if is_accepted and not is_inside(number, self.good.bounds()):
            return Verdict(evidence.FarFromGoodValues())
        return verdict

    def _is_the_named_unit(self, split: Split) -> bool:
        units = units_of(split.affix)
        is_degrees = split.affix.casefold() == f"°{self._last_word}"  # `20°C` under `temp_c`
        name_states_it = len(self.named_units) == 1 and units.issubset(self.named_units[0])  # whatever it may mean
        return bool(units) and (is_degrees or name_states_it)

    def _is_the_named_scale(self, split: Split) -> bool:
        word = _PARTS_OF_A_CURRENCY.get(split.suffix, split.suffix).casefold()
        return bool(self.named_scale) and word.removesuffix("s") == str(self.named_scale).casefold().removesuffix("s")

    @cached_property
    def _spellings_of_named_unit(self) -> set[str]:
        return {split.affix for split in self.column_splits if self._is_the_named_unit(split)}

    def _judge_named_unit(self, unit: Cell, number: float | None) -> Verdict:
        spellings = self._spellings_of_named_unit
        if spellings and not frozenset.intersection(*map(units_of, spellings)):
            return self._several_units(spellings)  # no single unit fits all the spellings
        bounds = self.good.bounds(NEAR_FACTOR if unit.value == "%" else SAME_SCALE_FACTOR)
        if not is_inside(number, bounds):
            return Verdict(evidence.FarFromGoodValues())
        return Verdict.proven(evidence.UnitInColumnName(unit=unit), bounds=bounds)

    def _judge_symbol(self, symbol: str) -> Verdict:
        """Accept dropping the symbol if it is nearly the only unit, and its numbers lie among the good ones."""
        unit_counts = Counter(
            split.affix for split in self.column_splits if _is_symbol(split.affix) or units_of(split.affix)
        )
        earlier = {split.affix for split in self.earlier_splits if split.affix in unit_counts}
        had_another_unit = any(other != symbol and units_of(other).isdisjoint(units_of(symbol)) for other in earlier)
        if had_another_unit or unit_counts[symbol] < NEARLY_ALL * unit_counts.total():
            return self._several_units(set(unit_counts))
        unit = Cell(column=self.column, value=symbol)
        by_mark = [numbers_by_mark(split.core) for split in self.column_splits if split.affix == symbol]
        # Read them all with a decimal point, and all with a comma. Take the plausible reading that covers most.
        readings = [[each[mark] for each in by_mark if mark in each] for mark in (POINT, COMMA)]
        numbers = max(filter(self._are_on_the_good_scale, readings), key=len, default=None)
        if not numbers:
            return Verdict(evidence.UnitMayMatter(unit=unit))
        bounds = self.good.bounds()
        trials = Trials.of(is_inside(number, bounds) for number in numbers)
        return Verdict.measured(evidence.UnitFits(unit=unit), trials, bounds=bounds)

    def _are_on_the_good_scale(self, numbers: Sequence[float]) -> bool:
        """Tell whether nearly all the numbers are within the good ones' bounds, and their median is close too."""
        bounds = self.good.bounds()
        if not bounds or not numbers or fmean(is_inside(number, bounds) for number in numbers) < NEARLY_ALL:
            return False
        centre = median(self.good.numbers)
        return not centre or 1 / _SAME_CENTRE <= median(numbers) / centre <= _SAME_CENTRE

    def _several_units(self, units: set[str]) -> Verdict:
        shown = [Cell(column=self.column, value=unit) for unit in sorted(units)[:_MAX_UNITS_SHOWN]]
        return Verdict(evidence.SeveralUnits(units=shown))
