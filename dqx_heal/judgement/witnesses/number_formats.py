"""Judges rewriting a number that is in another format, and padding a code that lost its leading zeros.

A *reading* is the number that a text means under one decimal mark. `1,234` is *ambiguous*, since it reads as 1234 and
as 1.234. `12,5` has one reading, so it *needs* the comma, which is evidence for how its column is written.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cache, cached_property
from statistics import fmean

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.sample import GoodValues, NumberRange, is_inside
from dqx_heal.judgement.thresholds import MIN_GOOD_NUMBERS, NEARLY_ALL, SAME_SCALE_FACTOR
from dqx_heal.judgement.witnesses.date_formats import with_one_more_digit
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model.reasons import format_evidence as evidence
from dqx_heal.model.steps import ReformatNumber
from dqx_heal.model.violation import TYPE_FUNCTION, Signature
from dqx_heal.values.evidence import IN_DOUBT, MANY_WITNESSES, MIN_WITNESSES
from dqx_heal.values.number_proof import NumberEvidence, NumberProof
from dqx_heal.values.numbers import COMMA, OTHER_MARK, POINT, as_number, number_readings, numbers_by_mark

_NEIGHBOURHOOD = 3  # good numbers within this factor of a reading are its neighbours
_MIN_NEIGHBOURS = 0.1  # to win by size, a reading must have this share of the good numbers as neighbours
_MORE_NEIGHBOURS = 5  # and this many times as many as the other reading
_AMBIGUOUS_PER_WITNESS = 4  # one value like `12,5` may settle so many like `1,234`


class NumberFormat:
    """Judges whether a comma or a point is the decimal mark. The whole column decides that, never one value.

    Two ranges say which results are plausible. If good prices run from 10 to 50:

        bounds            5 to 100
        _accepted_range   The same, or 0.5 to 1000 once many failing values, and nearly all, lie within `bounds`

    With too few good numbers both are None, and `is_inside` then accepts any number.
    """

    def __init__(self, signature: Signature, values: Sequence[str], good: GoodValues) -> None:
        self.signature = signature
        self.good = good
        self.bounds = good.bounds()
        self.readings = {  # by failing value and decimal mark: {"1,234": {".": 1234.0, ",": 1.234}}
            value: numbers for value in values if not value.isdigit() and (numbers := numbers_by_mark(value))
        }
        self._values_needing = cache(self._count_values_needing)
        self._decimal_mark = cache(self._settle_decimal_mark)
        self._format_trials = cache(self._try_format)

    def as_plain_number(self, value: str) -> tuple[str, Verdict] | None:
        """Return the value's plain spelling and the verdict on it, if the evidence supports one of its readings."""
        if set(numbers_by_mark(value).values()) == {as_number(value)}:
            return value, Verdict.lossless(evidence.OneReading())
        for mark in numbers_by_mark(value):
            plain = ReformatNumber.model_validate({"decimal": mark}).text(value)
            if (verdict := self.verdict(value, plain)) and verdict.confidence:
                return plain, verdict
        return None

    def verdict(self, before: str, after: str) -> Verdict | None:
        """Judge the change, if it only writes the same digits as a number in another way."""
        result = as_number(after)
        if result is None:
            return None
        if self.bounds and before.isdigit() and re.fullmatch(rf"{before}\.0+", after):
            return self._judge_added_decimals(before, after)  # `12` to `12.00`
        marks = [
            mark for mark in self.readings.get(before, ()) if number_readings(before)[mark].value == Decimal(after)
        ]
        if not marks:
            return None
        is_ambiguous = len(set(self.readings[before].values())) > 1
        if as_number(before) is not None and not is_ambiguous:
            return self._judge_trailing_zeros(before, after)  # `12.50` to `12.5`
        return self._judge_reading(before, after, result, marks[0], is_ambiguous)

    def _judge_reading(self, before: str, after: str, result: float, mark: str, is_ambiguous: bool) -> Verdict:
        """Judge reading `before` with this decimal mark. Unless ingestion would do the same, look for doubts first."""
        # A plain number, or IN_DOUBT (an empty text), or None if ingestion would not read it.
        as_ingested = self._ingestion_reader.read(before) if self._ingestion_reader else None
        if as_ingested and Decimal(as_ingested) == Decimal(after):
            return Verdict.proven(evidence.NumberFormatFits(), bounds=self._accepted_range)
        if is_ambiguous and self._decimal_mark(COMMA if COMMA in before else POINT) != mark:
            return Verdict(evidence.DecimalMarkUnknown())  # `1,234`, and the column does not prove this reading
        if as_ingested == IN_DOUBT and not self.bounds:
            return Verdict(evidence.DecimalMarkUnknown())  # ingestion doubts it, and too few good numbers can tell
        if self._may_be_a_list(before, result, mark, is_ambiguous):
            return Verdict(evidence.MayBeAList())
        if not is_inside(result, self._accepted_range):
            return Verdict(evidence.FarFromGoodValues())
        on_failing_values = self._format_trials(mark)
        on_all_values = on_failing_values + self._try_on_good_values(before, result, mark)
        # The good values may raise the confidence, and never lower it.
        best = max(on_failing_values, on_all_values, key=lambda trials: trials.confidence)
        return Verdict.measured(evidence.NumberFormatFits(), best, bounds=self._accepted_range)

    @cached_property
    def _ingestion_reader(self) -> NumberProof | None:
        """Return the number reader that ingestion would use on this column, if the violation is a failed cast."""
        if self.signature.function != TYPE_FUNCTION:
            return None
        kind = str(self.signature.arguments.get("type"))
        decimals = re.fullmatch(r"decimal\(\d+, ?(\d+)\)", kind)
        scale = 0 if kind.endswith("int") else None  # the decimals that the type holds, or None for any
        if decimals:
            scale = int(decimals[1])
        as_delivered = [re.sub(r"\.0+$", "", value) for value in self.good.counts.elements()]  # the type adds zeros
        return NumberProof(NumberEvidence.of([*as_delivered, *self.readings]), scale=scale)

    def _count_values_needing(self, mark: str) -> int:
        """Count the failing values that can be read only with this decimal mark."""
        return sum(list(numbers) == [mark] for numbers in self.readings.values())

    def _settle_decimal_mark(self, separator: str) -> str | None:
        """Return the decimal mark of values such as `1,234`, which hold this separator once.

        A mark can win in two ways. Take `1,234` as 1.234:

            By size       The good numbers are near 1.234 and not near 1234, and few values need the point
            By witnesses  Enough values need the comma, as `12,5` does, none needs the point, and size does not object
        """
        ambiguous = [numbers for value, numbers in self.readings.items() if len(numbers) == 2 and separator in value]
        neighbours = {mark: self._share_of_neighbours([numbers[mark] for numbers in ambiguous]) for mark in OTHER_MARK}
        for mark, other in OTHER_MARK.items():
            in_favour = self._values_needing(mark)
            against = self._values_needing(other)
            only_its_size_fits = neighbours[mark] >= max(_MIN_NEIGHBOURS, _MORE_NEIGHBOURS * neighbours[other])
            few_are_against = against <= max(in_favour, len(ambiguous) / MANY_WITNESSES)
            if only_its_size_fits and few_are_against:
                return mark
            has_enough_witnesses = in_favour >= max(MIN_WITNESSES, len(ambiguous) / _AMBIGUOUS_PER_WITNESS)
            if has_enough_witnesses and not against and neighbours[mark] >= neighbours[other]:
                return mark
        return None

    def _share_of_neighbours(self, results: Sequence[float]) -> float:
        """Return the share of the good numbers that lie near a result, on average."""
        if not self.bounds:
            return 0
        good = self.good.numbers
        spans = (sorted((result / _NEIGHBOURHOOD, result * _NEIGHBOURHOOD)) for result in results)
        return fmean(bisect_right(good, high) - bisect_left(good, low) for low, high in spans) / len(good)

    def _try_format(self, mark: str) -> Trials:
        """Test the mark on each failing value that it can read. It is right if the result is in the accepted range."""
        return Trials.of(
            is_inside(numbers[mark], self._accepted_range) for numbers in self.readings.values() if mark in numbers
        )

    def _try_on_good_values(self, value: str, result: float, mark: str) -> Trials:
        """Count the good numbers that support this reading of the value.

        The value   Read as   Is supported by the good numbers that
        12,50       12.50     Have two decimals
        1,234       1234      Are nearer to it than to the other reading, 1.234
        44 000      44000     Are nearer to it than to its first group of digits, 44
        """
        reading = number_readings(value)[mark]
        if len(self.readings[value]) == 1 and not reading.group_separator:
            return self._count_good_with_places(len(reading.plain.partition(".")[2]))
        other_reading = self.readings[value].get(OTHER_MARK[mark], result)
        rival = other_reading if other_reading != result else float(re.findall(r"\d+", value)[0])
        return self._count_good_nearer_to(abs(result), abs(rival))

    def _count_good_with_places(self, places: int) -> Trials:
        """Count the good numbers with so many decimals, such as two for `12,50`. One decimal is no evidence."""
        return Trials(self._good_by_places[places], self._good_by_places.total()) if places > 1 else Trials()

    def _count_good_nearer_to(self, size: float, rival: float) -> Trials:
        """Count the good numbers that are nearer to `size` than to `rival` by ratio. The geometric mean parts them."""
        below = bisect_left(self._good_sizes, math.sqrt(size * rival))
        return Trials(len(self._good_sizes) - below if size > rival else below, len(self._good_sizes))

    @cached_property
    def _good_sizes(self) -> list[float]:
        return sorted(abs(number) for number in self.good.numbers if number)

    @cached_property
    def _good_by_places(self) -> Counter[int]:
        return Counter(len(value.partition(".")[2]) for value in self.good.counts.elements())

    @cached_property
    def _accepted_range(self) -> NumberRange | None:
        fitting = sum(any(is_inside(n, self.bounds) for n in numbers.values()) for numbers in self.readings.values())
        is_settled = fitting >= max(MANY_WITNESSES, NEARLY_ALL * len(self.readings))
        return self.good.bounds(SAME_SCALE_FACTOR) if is_settled else self.bounds

    def _may_be_a_list(self, value: str, result: float, mark: str, is_ambiguous: bool) -> bool:
        if mark not in value:  # read as thousands: `101,102` may be two codes
            return self._all_look_like_lists or not (self.bounds or is_ambiguous)
        # Read as a fraction: among whole numbers, a lone `1,2` may be 1 and 2.
        good_are_whole = bool(self.bounds) and all(number.is_integer() for number in self.good.numbers)
        return good_are_whole and not result.is_integer() and self._values_needing(mark) < MIN_WITNESSES

    @cached_property
    def _all_look_like_lists(self) -> bool:
        """Tell whether the values are few, and all are groups of three digits with no leading zero, as `101,102` is."""
        are_alike = all(re.fullmatch(r"[1-9]\d\d(\D[1-9]\d\d)+", value) for value in self.readings)
        return are_alike and len(self.readings) < MANY_WITNESSES

    def _judge_trailing_zeros(self, before: str, after: str) -> Verdict:
        if len(after) < len(before) and re.search(r"\.[1-9]0$", before):  # `1.10` to `1.1`
            return self._verdict_on_padding
        return Verdict.lossless(evidence.OnlyTrailingZeros())

    @cached_property
    def _verdict_on_padding(self) -> Verdict:
        """Judge dropping a last zero, though `1.10` may be the version after `1.9`.

        If the zero is only padding, then all values with more decimals than the good ones end in 0. If there are no
        such values, all failing values are tested.
        """
        most_places = max(self._good_by_places, default=0)
        longer = [value for value in self.readings if len(value.partition(".")[2]) > most_places]
        trials = Trials.of(value.endswith("0") for value in longer or self.readings)
        return Verdict.measured(evidence.OnlyTrailingZeros(), trials)

    def _judge_added_decimals(self, before: str, after: str) -> Verdict:
        """Judge `12` as `12.00`. `150` may be `1.50` without its point."""
        places = len(after) - len(before) - 1
        if is_inside(as_number(f"{before}e-{places}"), self.bounds) or re.match(r"0\d", before):
            return Verdict(evidence.MayHaveLostDecimals())
        if not is_inside(as_number(after), self.bounds):
            return Verdict(evidence.FarFromGoodValues())
        return Verdict.lossless(evidence.OnlyTrailingZeros(), covers_unsampled=False)


class LeadingZeros:
    """Judges padding a short code with zeros. A spreadsheet may have dropped them, or another digit may be lost."""

    def __init__(self, values: Sequence[str], good: GoodValues) -> None:
        self.good = good
        self.width = len(next(iter(good.counts), ""))
        self.short_values = [value for value in values if value.isdigit() and len(value) < self.width]

    def verdict(self, before: str, after: str) -> Verdict | None:
        if not (before.isdigit() and after != before and after == before.zfill(len(after))):
            return None
        if not self.good.is_code or len(after) != self.width or before[0] == "0" or not self._fits(before):
            return Verdict(evidence.MayLackAnotherDigit())
        return Verdict.measured(evidence.LostLeadingZeros(), self._trials, covers_unsampled=False)

    @cached_property
    def _padded_by_length(self) -> Counter[int]:
        """Count the good codes that begin with zeros, by their length without them."""
        return Counter(len(value.lstrip("0")) for value in self.good.counts if value[0] == "0" and value.isdigit())

    def _fits(self, value: str) -> bool:
        """Tell whether `123` may be padded to `0123`.

        There are two signs: `0123` is a good value, and codes with as many leading zeros are usual. One sign is enough,
        but both are needed if `123` could also be another good value that lost a digit, such as `1234`.
        """
        padded = value.zfill(self.width)
        is_known = padded in self.good.counts
        is_usual = min(self._padded_by_length[len(value)], len(self.short_values)) >= MIN_GOOD_NUMBERS
        may_be_another = any(other in self.good.counts for other in with_one_more_digit(value) - {padded})
        return (is_known and is_usual) or ((is_known or is_usual) and not may_be_another)

    @cached_property
    def _trials(self) -> Trials:
        """Return the evidence for padding. Each good code counts for it if it begins with a zero, and else against.

        If padding turns nearly all short values into good ones, those count too, and the codes without a zero do not.
        """
        with_zeros = sum(count for value, count in self.good.counts.items() if value.startswith("0"))
        known = Trials.of(value.zfill(self.width) in self.good.counts for value in self.short_values)
        if known.accuracy >= NEARLY_ALL:
            return known + Trials(with_zeros, with_zeros)
        return Trials(with_zeros, self.good.counts.total())
