"""When a unit or a word beside a value may go. That many values carry it is no witness by itself."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

from dqx_heal.judgement.numbers import bounds_of, fit_unscaled, inside, readings
from dqx_heal.judgement.rehearsal import Rehearsal, rehearse
from dqx_heal.judgement.sample import GoodValues, Sample
from dqx_heal.judgement.units import is_currency, scale_named_in, units_named_in, units_of, words_of
from dqx_heal.judgement.verdict import Verdict
from dqx_heal.model.shapes import as_number, letter_groups

_AROUND_A_NUMBER = re.compile(r"([^\d\s.,-](?:[^\d-]*[^\d\s.,-])?(?:[.:]? ))?([^\w\s.,-]?)(-?\d(?:[\d.,' ]*\d)?)(\D*)")
_AFTER_A_WORD = re.compile(r"([^\W\d_]+[-:#_ ]*)(.*\d.*)")

_FRACTIONS = {"¢": "cent", "￠": "cent", "₥": "mill"}  # Unicode's signs for a part of a currency
_NUMBERING = re.compile("|id|no|nr|num|number|code|key|ref")


class Split(NamedTuple):
    prefix: str
    core: str
    suffix: str

    @property
    def affix(self) -> str:
        return f"{self.prefix} {self.suffix}".strip()


def splits(value: str) -> list[Split]:
    """The ways to part a tidy value into text that may be a unit or a label, and the rest."""
    found = []
    if (around := _AROUND_A_NUMBER.fullmatch(value)) and not re.fullmatch("[.,].*", around[4]):
        found.append(Split(((around[1] or "") + around[2]).strip(), around[3], around[4].strip()))
    if after := _AFTER_A_WORD.fullmatch(value):
        found.append(Split(after[1].strip(), after[2], ""))
    return [split for split in dict.fromkeys(found) if split.affix and not (split.prefix and split.suffix)]


def _is_symbol(text: str) -> bool:
    """`¢` and `‰` are none: people write them because the number is on another scale than usual."""
    return len(text) == 1 and (unicodedata.category(text) == "Sc" or text == "%") and text not in _FRACTIONS


def has_currency(value: str) -> bool:
    return any(unicodedata.category(character) == "Sc" for character in value)


def currency_column(sample: Sample) -> str | None:
    """The column whose good values are nearly all the codes of currencies."""
    for name in sample.waiting[0].cells if sample.waiting else ():
        counts = sample.good_values(name).counts
        if sum(n for code, n in counts.most_common(30) if len(code) == 3 and is_currency(code)) > 0.8 * counts.total():
            return name
    return None


class Affixes:
    def __init__(self, column: str, values: Sequence[str], good: GoodValues, stated_in: str | None = None) -> None:
        self.stated_in, self.scale = stated_in, scale_named_in(column)
        self.column, self.good, self.named = column, good, units_named_in(column)
        self.splits = [split for value in values for split in splits(value)[:1]]
        self._symbols: dict[str, Verdict] = {}
        self._trials = cache(self._rehearse)

    def _repeats_the_name(self, split: Split) -> bool:
        """As in `Room 12` under `room` or `room_no`. Under `net_amount`, `net` is only a part of what is named.

        A word after a number qualifies it, and a dash before one may be its sign.
        """
        words, own = letter_groups(split.prefix.casefold()), [w.casefold() for w in words_of(self.column)]
        plain = re.fullmatch(r"[\w :#.]+|[^\W\d]+-", split.prefix)
        return bool(words and plain and words == own[: len(words)] and _NUMBERING.fullmatch("".join(own[len(words) :])))

    def _is_stated(self, split: Split) -> bool:
        unit = units_of(split.affix)
        degrees = split.affix.casefold() == f"°{''.join(words_of(self.column)[-1:]).casefold()}"
        return bool(unit) and (degrees or (len(self.named) == 1 and unit <= self.named[0]))

    def _states_the_scale(self, split: Split) -> bool:
        word = _FRACTIONS.get(split.suffix, split.suffix)
        return self.scale is not None and word.casefold().removesuffix("s") == self.scale.casefold().removesuffix("s")

    @cached_property
    def _stated(self) -> list[Split]:
        return [split for split in self.splits if self._is_stated(split) or self._repeats_the_name(split)]

    def _rehearse(self, prefix: str, suffix: str) -> Rehearsal:
        """Good values are given the affix and parted from it. Those that came with one must then lie among them."""

        def repaired(value: str) -> str | None:
            return next((own.core for own in splits(value) if (own.prefix, own.suffix) == (prefix, suffix)), None)

        bounds, good = bounds_of(self.good, factor=20), self.good.counts.elements()
        fitting = [
            not (own := readings(split.core)) or any(inside(n, bounds) for n in own.values()) for split in self._stated
        ]
        return rehearse(good, lambda value: f"{prefix} {value} {suffix}".strip(), repaired) + Rehearsal(
            sum(fitting), len(fitting)
        )

    def verdict(self, split: Split, result: str) -> Verdict:
        affix, number = split.affix, as_number(result)
        if self._repeats_the_name(split):
            return Verdict.witnessed(
                f"{affix!r} only repeats the column's name", self._trials(split.prefix, split.suffix)
            )
        if self.scale and not self._states_the_scale(split) and (is_currency(affix) or _is_symbol(affix)):
            return Verdict(f"the column's name says {self.scale!r}, so beside {affix!r} the number is on another scale")
        if self._is_stated(split) or self._states_the_scale(split):
            return self._stated_unit(split, number)
        if self.named and units_of(affix):
            return Verdict(f"the value says {affix!r}, but the column's name states another unit")
        if not _is_symbol(affix):
            return Verdict(f"neither the column's name nor another column states {affix!r}, so it may mean something")
        if self.stated_in and has_currency(affix):
            return Verdict(f"each row's {self.stated_in} names its currency, which must be that of {affix!r}")
        if affix not in self._symbols:
            self._symbols[affix] = self._symbol(affix)
        if self._symbols[affix].confidence and not inside(number, bounds_of(self.good)):
            return Verdict(f"without {affix!r}, the number does not lie among the good ones")
        return self._symbols[affix]

    @cached_property
    def _one_unit(self) -> bool:
        units = [units_of(own.affix) for own in self._stated if self._is_stated(own)]
        return not units or bool(frozenset.intersection(*units))

    def _stated_unit(self, split: Split, number: float | None) -> Verdict:
        bounds = bounds_of(self.good, factor=2 if split.affix == "%" else 20)
        if not self._one_unit:
            return Verdict("the values carry different units that the column's name could mean")
        if not inside(number, bounds):
            return Verdict(f"without {split.affix!r}, the number is far from all the good ones")
        return Verdict.witnessed(
            "the column's name states this unit", self._trials(split.prefix, split.suffix), bounds=bounds
        )

    def _symbol(self, symbol: str) -> Verdict:
        """Only the values that carry it are trials: the good ones say nothing about what it means."""
        carried = Counter(split.affix for split in self.splits if _is_symbol(split.affix) or units_of(split.affix))
        cores = [readings(split.core) for split in self.splits if split.affix == symbol]
        if carried[symbol] < 0.9 * carried.total():
            return Verdict(f"the values carry different units ({', '.join(sorted(carried)[:5])})")
        fitting = [
            own for mark in ".," if fit_unscaled(own := [core[mark] for core in cores if mark in core], self.good)
        ]
        if not fitting:
            return Verdict(f"nothing shows that the good values are in {symbol!r} too")
        numbers, bounds = max(fitting, key=len), bounds_of(self.good)
        words = f"the numbers beside {symbol!r} fit the good ones as they are"
        return Verdict.witnessed(words, Rehearsal(sum(inside(n, bounds) for n in numbers), len(numbers)), bounds=bounds)
