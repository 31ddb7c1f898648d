"""Is one value's change lossless, or does it have a second witness? It is judged by its effect, whoever proposed it."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

from dqx_heal.judgement.affixes import Affixes, splits
from dqx_heal.judgement.dates import DateFormat
from dqx_heal.judgement.knowledge.witness import Knowledge
from dqx_heal.judgement.lossless import MIN_WORD, MINUS, LetterCase, peeled, says_nothing, separators, tidy
from dqx_heal.judgement.numbers import LeadingZeros, NumberFormat
from dqx_heal.judgement.sample import GoodValues
from dqx_heal.judgement.typos import Typos
from dqx_heal.judgement.verdict import Verdict
from dqx_heal.model.shapes import as_number, digit_groups, exact_shape, letters_of
from dqx_heal.model.violation import Signature


class Witnesses:
    """For one column under one rule. `damage` are the pairs of garbled and right values that peers confirmed.

    `stated_in` is a column in which each row names its own currency.
    """

    def __init__(
        self,
        signature: Signature,
        column: str,
        values: Sequence[str],
        good: GoodValues,
        damage: Collection[tuple[str, str]] = (),
        stated_in: str | None = None,
    ) -> None:
        self.signature, self.good = signature, good
        self.known = {*good.counts, *signature.allowed}
        self.values = list(dict.fromkeys(peeled(value)[-1] for value in values))
        self.dates = DateFormat(signature, self.values, good)
        self.affixes = Affixes(column, self.values, good, stated_in)
        self.typos = Typos(signature.allowed, good, damage)
        self.knowledge = Knowledge(column, good, signature.allowed, self.dates)

    @cached_property
    def numbers(self) -> NumberFormat:
        return NumberFormat([*self.values, *(split.core for split in self.affixes.splits)], self.good)

    @cached_property
    def zeros(self) -> LeadingZeros:
        return LeadingZeros(self.values, self.good)

    @cached_property
    def letter_case(self) -> LetterCase:
        return LetterCase(self.known)

    def verdict(self, before: str | None, after: str | None, date_formats: Sequence[str] = ()) -> Verdict:
        if not before or not after or not tidy(after):
            return Verdict("it would empty a cell, or fill one from nothing")
        if says_nothing(before) and after not in self.known:
            return Verdict("the cell says that its value is missing, which no respelling changes")
        layers = peeled(before)
        if tidy(after) == layers[0] and not self.signature.contextual:
            return Verdict.lossless("only white space changes")
        found = self._explained(layers, tidy(after), date_formats)
        if not found.confidence and (known := self.knowledge.verdict(before, after)):
            return known
        if not found.confidence or self.signature.describes_form:
            return found
        # Any respelling evades a rule that only forbids, and one that needs other rows cannot be tried on a sample.
        if digit_groups(after) and exact_shape(after) in self.good.exact_shapes and not self.signature.contextual:
            return found
        if after in self.known:
            return Verdict(found.words, found.confidence)
        return Verdict("the result would pass this rule, but no good row has it")

    def _explained(self, layers: list[str], after: str, date_formats: Sequence[str]) -> Verdict:
        if after in layers and after.isdigit() and f"{after}." in layers and any("." in v for v in self.good.counts):
            return Verdict("the decimals may be missing after its point")
        if after in layers:
            return Verdict.lossless("only white space and idle marks go")
        if after.replace("-", MINUS, 1) in layers and as_number(after) is not None:
            return Verdict.lossless("only the minus sign is written with another character")
        if cased := [layer for layer in layers if after.lower() == layer.lower() and len(after) == len(layer)]:
            return self._recased(cased[0], after)
        before = layers[-1]
        return (
            self.dates.verdict(before, after, date_formats)
            or self.numbers.verdict(before, after)
            or self.zeros.verdict(before, after)
            or self._without_affix(before, after)
            or self._relaid(before, after)
            or self.typos.verdict(before, after)
        )

    @cached_property
    def _known_by_shape(self) -> dict[str, float]:
        """For each exact shape of the failing values, the share that are a known value in another case."""
        folded, found = {value.casefold() for value in self.known}, defaultdict(list)
        for value in self.values:
            found[exact_shape(value)].append(value.casefold() in folded)
        return {like: fmean(own) for like, own in found.items()}

    def _recased(self, before: str, after: str) -> Verdict:
        found = self.letter_case.verdict(before, after)
        if not self.good.is_closed or not found.confidence:
            return found
        if after not in self.known:
            return Verdict("the good rows keep to a few values, and the result is none of them")
        if len(before) < MIN_WORD and (share := self._known_by_shape.get(exact_shape(before), 1)) < 1:
            words = f"{share:.0%} of the codes written like this one are known in another case, some perhaps by chance"
            return Verdict(words, math.floor(1000 * share) / 1000)
        return replace(found, general=False)

    def _without_affix(self, before: str, after: str) -> Verdict | None:
        for split in splits(before):
            if split.core == after:
                return self.affixes.verdict(split, after)
            if reading := self.numbers.verdict(split.core, after):
                return self.affixes.verdict(split, after).along_with(reading)
        return None

    def _relaid(self, before: str, after: str) -> Verdict | None:
        found = separators(before, after, self.good, self.known)
        if found and self.good.counts and self.dates.own:
            return Verdict("the column holds dates, and no usual format reads this as one")
        spelt = ["".join(filter(str.isalpha, text)) for text in (before, after)]
        if found and letters_of(before) and spelt[0] != spelt[1]:
            return found.along_with(self.letter_case.verdict(before, after))
        return found
