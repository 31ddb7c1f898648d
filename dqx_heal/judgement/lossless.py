"""Changes after which any reader sees the same value: spacing, idle marks, letter case and separators."""

import re
import unicodedata
from collections.abc import Collection
from functools import cache, cached_property, lru_cache

from dqx_heal.judgement.sample import GoodValues
from dqx_heal.judgement.units import are_other_units
from dqx_heal.judgement.verdict import Verdict
from dqx_heal.model.shapes import as_number, digit_groups, exact_shape, letter_groups
from dqx_heal.model.steps import recased

INVISIBLE = r"[\u00ad\u200b\u200e\u200f\u2060\ufeff]"
_INVISIBLE = re.compile(INVISIBLE)
# Quotes around a value, punctuation after it, and a text or number sign before it. Before a value, a point or a comma
# may be a decimal mark, `:` seconds and `!` a negation; after it, a single quote may be a unit and `#` a pound.
_IDLE_MARKS = re.compile(r"""(["'`])(.+)\1|“(.+)”|‘(.+)’|(.*[^.])\.|(.+)[,;:!|]|['|;](.+)|#(.*\d.*)""", re.S)
SEPARATOR = r"[-\s._/()\u2010-\u2014]"
_SEPARATORS = SEPARATOR + "+"
_HUMP = re.compile("(?<=[a-z])(?=[A-Z][a-z])")  # where camel case parts two words
MINUS = "\u2212"
MAX_MARKS = 4
MIN_WORD = 4  # letters; shorter texts are codes, of which every spelling may be taken


def tidy(value: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", value)).split())


def peeled(value: str) -> list[str]:
    """The tidy value, then what is left as each idle mark comes off."""
    layers = [tidy(value)]
    while len(layers) <= MAX_MARKS and (found := _IDLE_MARKS.fullmatch(layers[-1])):
        layers.append(found[found.lastindex or 0].strip())
    return layers


@cache
def _null_spellings() -> frozenset[str]:
    from pyarrow.csv import ConvertOptions

    return frozenset(text.casefold() for text in ConvertOptions().null_values)


def says_nothing(value: str | None) -> bool:
    """Whether the cell is blank, or holds what readers of data files take for a missing value."""
    return value is None or tidy(value).casefold() in _null_spellings()


@lru_cache(maxsize=20_000)
def _casings(value: str) -> frozenset[str]:
    """The plain ways of writing that the value is in. `kW` and `aB12x` are in none."""
    ways = {"upper": value.upper(), "lower": value.lower(), "sentence": value.capitalize()}
    ways |= {"title": recased(value, "title"), "each part": value.title()}
    return frozenset(way for way, text in ways.items() if text == value)


def _is_word(value: str) -> bool:
    return sum(map(str.isalpha, value)) >= MIN_WORD and not digit_groups(value)


class LetterCase:
    """Whether case distinguishes anything among a column's known values."""

    def __init__(self, known: Collection[str]) -> None:
        self.known = known
        self.shared = _casings("").intersection(*map(_casings, known))
        self.collides = len({value.casefold() for value in known}) < len(known)

    @cached_property
    def _has_words(self) -> bool:
        return 2 * sum(map(_is_word, self.known)) > len(self.known)

    def verdict(self, before: str, after: str) -> Verdict:
        is_word = _is_word(before) or (self._has_words and before.islower())
        if self.collides:
            return Verdict("some good values differ only in letter case, so case may mean something here")
        if not (before.islower() or before.isupper()) and are_other_units(before, after):
            return Verdict("the two spellings name different units")
        mistyped = is_word and after in self.known and (before[1:].isupper() or len(before) > MIN_WORD)
        if not all(map(_casings, re.split(r"[\W_]+", before))) and not (self.shared and mistyped):
            return Verdict("the value mixes letter cases as if on purpose")
        if self.shared & _casings(after):
            return Verdict.lossless("only letter case changes, and the good values all have one")
        if is_word and after in self.known:
            return Verdict.lossless("only letter case changes, to that of a known value", general=False)
        return Verdict("the good values mix letter cases, so case may mean something here")


def separators(before: str, after: str, good: GoodValues, known: Collection[str]) -> Verdict | None:
    """For a change of nothing but the separators inside a value."""
    bare = {re.sub(_SEPARATORS, "", text).casefold() for text in (before, after)}
    if len(bare) > 1 or not all(re.fullmatch(r"\+?\(?[^\W_](.*[^\W_])?", text) for text in (before, after)):
        return None
    groups, numeric = digit_groups(before), any(as_number(text) is not None for text in (before, after))
    if groups != digit_groups(after):
        return Verdict("it joins or splits groups of digits")
    if len(groups) == 2 and re.search(r"\d\W+\d", before) and (len("".join(groups)) < 7 or numeric):
        return Verdict("the mark between two numbers may be a decimal mark, a range or a fraction")
    if groups and len(good.exact_shapes) <= 3 and exact_shape(after) in good.exact_shapes:
        return Verdict.lossless("only separators change, to the layout that the good values share")
    if letter_groups(after.casefold()) not in (letter_groups(t.casefold()) for t in (before, _HUMP.sub(" ", before))):
        return Verdict("it joins or splits words")
    if after in known and len(text := bare.pop()) >= MIN_WORD and text.isalnum():
        return Verdict.lossless("only separators change, to those of a known value", general=False)
    return Verdict("it changes separators, and no fixed layout or known value calls for that")
