"""Whether a value is like those that the examples showed."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from dqx_heal.judgement.by_example.programs import Texts

Kind = Callable[[str], bool]  # of character
_WORD = re.compile(r"[^\W\d_]{2,}")
_PADDED = re.compile(r"-?0\d+")
_UNIT = re.compile(r"\d\s?([^\W\d_]+)")


def layout(text: str) -> str:
    """Each run of letters as `a` and of digits as `9`, with every mark: `Flat 12-B` is `a 9-a`."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", text))


def layout_pattern(shape: str) -> str:
    """A layout as a regular expression for Spark."""
    classes = {"a": r"\p{L}+", "9": r"\d+"}
    return "^" + "".join(classes.get(symbol) or re.escape(symbol) for symbol in shape) + "$"


def outline(text: str) -> str:
    """The layout, but with any run of words as one: `Anne-Marie de Wit` is `a`."""
    words = re.sub(r"\b9?a[a9]*\b", "a", layout(text).replace("_", "-"))
    return re.sub(r"(\Wa)\1+", r"\1", re.sub(r"a(?:(?:[ '’&-]+|\. ?)a)+", "a", words))


@dataclass(frozen=True)
class Shown:
    befores: Texts
    afters: Texts

    @cached_property
    def layouts(self) -> set[str]:
        return set(map(layout, self.befores))

    @cached_property
    def outlines(self) -> set[str]:
        return set(map(outline, self.befores))

    @cached_property
    def _result_outlines(self) -> set[str]:
        return set(map(outline, self.afters))

    @cached_property
    def _dropped_units(self) -> set[str]:
        """Words after a number that every example has and no answer keeps."""
        units = set.intersection(*[set(_UNIT.findall(before.lower())) for before in self.befores])
        return {unit for unit in units if not any(unit in after.lower() for after in self.afters)}

    def has_the_units(self, value: str) -> bool:
        """`12 kg` does not show what to do with `12 lb`."""
        return self._dropped_units <= set(_UNIT.findall(value.lower()))

    def has_what_all_have(self, value: str) -> bool:
        return set.intersection(*map(set, self.outlines)) <= set(outline(value) + layout(value))

    def is_like_an_answer(self, result: str) -> bool:
        return len(self._result_outlines) > 1 or outline(result) in self._result_outlines

    def pads_unasked(self, value: str, result: str) -> bool:
        """`12 kg` and `30 kg` give numbers of two digits, which is no reason to make `07` of `7 kg`."""
        return bool(_PADDED.fullmatch(result)) and result not in value and not any(map(_PADDED.match, self.afters))

    def has_the_length(self, result: str) -> bool:
        return len(lengths := set(map(len, self.afters))) > 1 or len(result) in lengths

    @cached_property
    def _added_words(self) -> set[str]:
        added = [set(_WORD.findall(after)) for after in self.afters]
        return {word for word in set.intersection(*added) if word.lower() not in " ".join(self.befores).lower()}

    @cached_property
    def _kept_kinds(self) -> list[Kind]:
        pairs = list(zip(self.befores, self.afters, strict=True))
        return [kind for kind in (str.isdigit, str.isalpha) if all(_keeps(kind, *pair) for pair in pairs)]

    @cached_property
    def _gained_digits(self) -> set[int]:
        return {_digits(after) - _digits(before) for before, after in zip(self.befores, self.afters, strict=True)}

    def keeps_as_much(self, value: str, result: str) -> bool:
        """If no answer lost a digit, or a letter, the result loses none."""
        return all(_keeps(kind, value, result) for kind in self._kept_kinds)

    def does_as_shown(self, value: str, result: str) -> bool:
        """It adds the words that every answer adds. If the answers only rearrange their values, so does it."""
        if len(self.afters) > 1 and not all(word in result for word in self._added_words):
            return False
        repeats_digits = self._gained_digits == {0} and _digits(result) > _digits(value)
        return len(self._kept_kinds) < 2 or (self.keeps_as_much(value, result) and not repeats_digits)

    @cached_property
    def _dropped(self) -> list[set[str]]:
        return [dropped(before, after) for before, after in zip(self.befores, self.afters, strict=True)]

    def drops_as_shown(self, value: str, result: str) -> bool:
        """What every answer drops must be there to drop. A new word may go, unless it is a unit or gets replaced."""
        gone, pairs = dropped(value, result), zip(self.befores, self.afters, strict=True)
        new = {token for token in gone.difference(*self._dropped) if token.isalpha()}
        rewrites = not all(_keeps(str.isalpha, after, before) for before, after in pairs)
        return set.intersection(*self._dropped) <= gone and not (
            new if rewrites else new & set(_UNIT.findall(value.casefold()))
        )


def dropped(before: str, after: str) -> set[str]:
    """The words and numbers of a value that its result does not hold."""
    was, now = (Counter(re.findall(r"[^\W\d_]+|\d+", text.casefold())) for text in (before, after))
    joined = {token for token in was if len(token) > 1 and token in after.casefold()}
    return set(was - now) - joined


def _digits(text: str) -> int:
    return sum(map(str.isdigit, text))


def _keeps(kind: Kind, before: str, after: str) -> bool:
    return not Counter(filter(kind, before.casefold())) - Counter(after.casefold())
