"""Typos. Spelling only suggests one: the witness is the row's peers, or the same damage confirmed in other cells."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from random import Random

from rapidfuzz import process
from rapidfuzz.distance import OSA

from dqx_heal.judgement.garbling import common_damage, other_name, overwritten
from dqx_heal.judgement.lossless import MIN_WORD, tidy
from dqx_heal.judgement.rehearsal import Rehearsal, rehearse
from dqx_heal.judgement.sample import GoodValues
from dqx_heal.judgement.verdict import Verdict
from dqx_heal.model.shapes import digit_groups, letters_of

MARGIN = 2  # edits by which the nearest value must beat the next
MAX_KNOWN = 2000
_NUMBER = r"(?<![^\W_])\d+(?![^\W_])"


def _template(value: str) -> str:
    """`12 patients` and `7 patients` share a template, in which only words can be mistyped."""
    return re.sub(_NUMBER, "0", value)


class Typos:
    def __init__(self, allowed: Collection[str], good: GoodValues, confirmed: Collection[tuple[str, str]]) -> None:
        self.allowed, self.good, self.damage = allowed, good, common_damage(confirmed)

    @cached_property
    def templates(self) -> list[str]:
        """What a typo may be corrected to: the allowed values, or else the good ones that recur."""
        counts = Counter(_template(value) for value in self.good.counts.elements())
        recurring = [text for text, count in counts.most_common(MAX_KNOWN) if count > 1]
        return sorted(set(map(_template, self.allowed))) or recurring

    def nearest(self, value: str) -> str | None:
        """The one known value that is close, with the value's own numbers in it."""
        typed = _template(tidy(value))
        close = process.extract(typed, self.templates, scorer=OSA.distance, processor=str.casefold, limit=2)
        if not close or close[0][1] > len(close[0][0]) // 3 or (close[1:] and close[1][1] - close[0][1] < MARGIN):
            return None
        numbers = re.findall(_NUMBER, value)
        if len(numbers) != len(re.findall(_NUMBER, close[0][0])):
            return None
        result = re.sub(_NUMBER, lambda _: numbers.pop(0), close[0][0])
        return result if not self.allowed or result in self.allowed else None

    @cached_property
    def _rehearsal(self) -> Rehearsal:
        random, character = Random(0), self.damage[0] if self.damage else ""

        def damaged(value: str) -> str | None:
            letters = sorted(set(filter(str.isalpha, value)))
            return value.replace(random.choice(letters), character) if letters else None

        return rehearse(self.good.counts.elements(), damaged, self.nearest)

    def verdict(self, before: str, after: str) -> Verdict:
        if self.nearest(before) != after:
            return Verdict("it would drop, add or change information, and nothing in the data vouches for that")
        if register := other_name(before, after):
            return Verdict(f"it is spelt much like a known value, but is another of the {register}")
        spelt_out = len(letters_of(after)) >= MIN_WORD and digit_groups(before) == digit_groups(after)
        if not (self.damage and spelt_out and overwritten(before, after) == self.damage[0]):
            return Verdict("it is spelt much like a known value, but it may be another value that is just as true")
        words = "{!r} stands in place of other characters, as in {} values that peers confirmed".format(*self.damage)
        return Verdict.witnessed(words, self._rehearsal, general=False)
