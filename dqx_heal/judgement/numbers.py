"""Numbers in another format: what a comma or a point means is decided by all the values, or by nobody."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from statistics import fmean, median

from dqx_heal.judgement.rehearsal import Rehearsal, rehearse
from dqx_heal.judgement.sample import GoodValues
from dqx_heal.judgement.verdict import Bounds, Verdict
from dqx_heal.model.patterns import number_pattern
from dqx_heal.model.shapes import as_number
from dqx_heal.model.steps import ReformatNumber

MIN_GOOD = 3  # fewer numbers say nothing about where a column's values lie
MIN_WITNESSES, MANY_WITNESSES = 2, 20
_READERS = {".": ReformatNumber(decimal="."), ",": ReformatNumber(decimal=",")}
_LARGEST = 1e300  # bounds are written into SQL, which has no literal for infinity
_OTHER = {".": ",", ",": "."}


def readings(value: str) -> dict[str, float]:
    """The number under each decimal mark that can read it."""
    return {mark: float(step.text(value)) for mark, step in _READERS.items() if re.match(number_pattern(mark), value)}


def bounds_of(good: GoodValues, factor: float = 2) -> Bounds | None:
    """Where the good numbers lie, less the outermost hundredth, give or take a factor."""
    known = good.numbers
    if len(known) < MIN_GOOD:
        return None
    low, high = known[len(known) // 100], known[-1 - len(known) // 100]
    return max(min(low / factor, low * factor), -_LARGEST), min(max(high / factor, high * factor), _LARGEST)


def inside(number: float | None, bounds: Bounds | None) -> bool:
    return number is not None and (bounds is None or bounds[0] <= number <= bounds[1])


def fit_unscaled(numbers: Sequence[float], good: GoodValues) -> bool:
    """Whether the numbers lie where the good ones do, and centre there too."""
    bounds = bounds_of(good)
    if not bounds or not numbers or fmean(inside(number, bounds) for number in numbers) < 0.9:
        return False
    centre = median(good.numbers)
    return not centre or 0.4 <= median(numbers) / centre <= 2.5


def _company(numbers: Sequence[float], good: GoodValues) -> float:
    """The share of the good numbers that are within a factor of three, on average."""
    known, spans = good.numbers, (sorted((number / 3, number * 3)) for number in numbers)
    return fmean(bisect_right(known, high) - bisect_left(known, low) for low, high in spans) / len(known)


def _written(value: str, decimal: str) -> str | None:
    whole, _, part = value.partition(".")
    if not re.fullmatch(r"-?[0-9]{1,30}", whole) or as_number(value) is None:
        return None
    return f"{int(whole):,}".replace(",", _OTHER[decimal]) + (decimal + part if part else "")


class NumberFormat:
    def __init__(self, values: Sequence[str], good: GoodValues) -> None:
        self.good, self.bounds = good, bounds_of(good)
        self.read = {value: found for value in values if not value.isdigit() and (found := readings(value))}
        self._only = cache(self._read_only_with)

    def _read_only_with(self, decimal: str) -> list[str]:
        return [value for value, found in self.read.items() if list(found) == [decimal]]

    def _settled(self, mark: str) -> tuple[str, str] | None:
        """The decimal mark of values such as `1,234` that hold this mark once, and what settles it."""
        open_ = [found for value, found in self.read.items() if len(found) == 2 and mark in value]
        company = {d: _company([found[d] for found in open_], self.good) if self.bounds else 0 for d in _READERS}
        for ours, theirs in _OTHER.items():
            sure, against = len(self._only(ours)), len(self._only(theirs))
            if company[ours] >= max(0.1, 5 * company[theirs]) and against <= max(sure, len(open_) / 20):
                return ours, "only read this way do the results lie among the good values"
            if sure >= max(MIN_WITNESSES, len(open_) / 4) and not against and company[ours] >= company[theirs]:
                return ours, f"every value reads this way, and {sure} can be read no other"
        return None

    @cached_property
    def _settlements(self) -> dict[str, tuple[str, str] | None]:
        open_ = "".join(value for value, found in self.read.items() if len(found) == 2)
        return {mark: self._settled(mark) for mark in _READERS if mark in open_}

    @cached_property
    def _rehearsals(self) -> dict[str, Rehearsal]:
        def under(decimal: str) -> Rehearsal:
            fitting = sum(inside(found.get(decimal), self.bounds) for found in self.read.values())
            written = rehearse(self.good.counts.elements(), lambda v: _written(v, decimal), _READERS[decimal].text)
            return written + Rehearsal(fitting, fitting)

        return {decimal: under(decimal) for decimal in _READERS}

    @cached_property
    def _reach(self) -> Bounds | None:
        """Where many values in this format lie among the good ones, the format is settled for the outliers too."""
        fitting = sum(any(inside(n, self.bounds) for n in found.values()) for found in self.read.values())
        return bounds_of(self.good, 20) if fitting >= max(MANY_WITNESSES, 0.9 * len(self.read)) else self.bounds

    @cached_property
    def _padded_decimals(self) -> Verdict:
        """`1.10` may be the version after `1.9`. If such values are padded numbers, hardly any ends otherwise."""
        longest = max((len(value.partition(".")[2]) for value in self.good.counts), default=0)
        longer = [value for value in self.read if len(value.partition(".")[2]) > longest] or list(self.read)
        rehearsal = Rehearsal(sum(value.endswith("0") for value in longer), len(longer))
        return Verdict.witnessed("the values are padded with zeros after their decimals", rehearsal)

    def _same_number(self, before: str, after: str) -> Verdict:
        if len(after) < len(before) and re.search(r"\.[1-9]0$", before):
            return self._padded_decimals
        return Verdict.lossless("only zeros at the end of the decimals change")

    @cached_property
    def _has_fractions(self) -> bool:
        return not self.bounds or not all(number.is_integer() for number in self.good.numbers)

    @cached_property
    def _may_be_lists(self) -> bool:
        """Nobody groups the digits of a code. `65,000` and `120,000` are no lists, and so speak for `101,102` too."""
        alike = all(re.fullmatch(r"[1-9]\d\d(\D[1-9]\d\d)+", value) for value in self.read)
        return self.good.is_code and alike and len(self.read) < MANY_WITNESSES

    def _given_decimals(self, before: str, after: str) -> Verdict | None:
        """`12` among prices such as `14.50`. `150` may be `1.50` without its point."""
        if not (self.bounds and before.isdigit() and re.fullmatch(rf"{before}\.0+", after)):
            return None
        places = len(after) - len(before) - 1
        if inside(as_number(f"{before}e-{places}"), self.bounds):
            return Verdict("it may as well have lost its decimal point")
        if not inside(as_number(after), self.bounds) or before != (before.lstrip("0") or "0"):
            return Verdict("as a whole number, it does not lie among the good values")
        return Verdict.lossless("only zeros are added after the point", general=False)

    def plain(self, value: str) -> list[tuple[str, Verdict]]:
        """The value as a plain number, if it has a witnessed reading."""
        if set(readings(value).values()) == {as_number(value)}:
            return [(value, Verdict.lossless("it is a plain number"))]
        texts = dict.fromkeys(_READERS[mark].text(value) for mark in readings(value))
        return [(text, found) for text in texts if (found := self.verdict(value, text)) and found.confidence][:1]

    def verdict(self, before: str, after: str) -> Verdict | None:
        if whole := self._given_decimals(before, after):
            return whole
        found, result = self.read.get(before, {}), as_number(after)
        marks = [mark for mark, number in found.items() if number == result and _keeps_digits(before, after, mark)]
        if not marks or result is None:
            return None
        decimal, words = marks[0], "the value can be read in one way only"
        if len(set(found.values())) > 1:
            settled = self._settlements.get("," if "," in before else ".")
            if not settled or settled[0] != decimal:
                reason = "the good values suit the other reading" if settled else "nothing settles which"
                return Verdict(f"its mark may group thousands or start the decimals, and {reason}")
            words = settled[1]
        elif as_number(before) is not None:
            return self._same_number(before, after)
        elif not self.bounds and decimal not in before:
            return Verdict("it may be a list, and there are too few good numbers to compare it with")
        if self._may_be_lists and decimal not in before:
            return Verdict("it may be a list, since the good values may be codes and its parts are all alike")
        if not result.is_integer() and not self._has_fractions and len(self._only(decimal)) < MIN_WITNESSES:
            return Verdict("it may be a list, since no good value has decimals")
        if not inside(result, self._reach):
            return Verdict("read as one number, it does not lie among the good values")
        return Verdict.witnessed(words, self._rehearsals[decimal], bounds=self._reach)


def _keeps_digits(before: str, after: str, decimal: str) -> bool:
    """Equal floats prove nothing beyond their precision."""
    return _READERS[decimal].text(before) == _READERS["."].text(after)


class LeadingZeros:
    """Codes from which a spreadsheet took the zeros, as opposed to codes that lost any other digit."""

    def __init__(self, values: Sequence[str], good: GoodValues) -> None:
        self.good, self.width = good, len(next(iter(good.counts), ""))
        self.short = [value for value in values if value.isdigit() and len(value) < self.width]

    @cached_property
    def _led_by_digits(self) -> Counter[int]:
        return Counter(len(value.lstrip("0")) for value in self.good.counts if value[0] == "0" and value.isdigit())

    def _fits(self, value: str) -> bool:
        others = {value[:at] + digit + value[at:] for at in range(len(value) + 1) for digit in "0123456789"}
        padded, alike = value.zfill(self.width), self._led_by_digits[len(value)]
        if min(alike, len(self.short)) >= MIN_GOOD and padded in self.good.counts:
            return True
        if any(other in self.good.counts for other in others - {padded}):
            return False
        return padded in self.good.counts or min(alike, len(self.short)) >= MIN_GOOD

    @cached_property
    def _rehearsal(self) -> Rehearsal:
        """A code that lost another digit looks the same, so the share of codes without zeros counts against."""
        led = [value for value in self.good.counts.elements() if value.startswith("0")]
        known = sum(value.zfill(self.width) in self.good.counts for value in self.short)
        if known >= 0.9 * len(self.short):
            return Rehearsal(len(led) + known, len(led) + len(self.short))
        return Rehearsal(len(led), self.good.counts.total())

    def verdict(self, before: str, after: str) -> Verdict | None:
        if not (before.isdigit() and after != before and after == before.zfill(len(after))):
            return None
        if not self.good.is_code or len(after) != self.width or before[0] == "0" or not self._fits(before):
            return Verdict("nothing shows that leading zeros were lost, and not another digit")
        return Verdict.witnessed(
            "the good values are codes of this width that begin with zeros", self._rehearsal, False
        )
