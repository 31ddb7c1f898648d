"""Tells whether a new value and its result are like the examples. A program is not trusted far from them.

An *example* is a value that a person corrected, with their *answer*. A *program* is the chain of steps that was learnt
from the examples, and the *result* is what it makes of a new value. With the examples `12 kg` to `12` and `30 kg` to
`30`, the value `45 kg` is familiar, and `45 lb` is not.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from dqx_heal.judgement.by_example.programs import Texts
from dqx_heal.judgement.texts import count_digits

CharacterTest = Callable[[str], bool]  # str.isdigit or str.isalpha
_DIGITS_AND_LETTERS: tuple[CharacterTest, ...] = (str.isdigit, str.isalpha)
_WORD = re.compile(r"[^\W\d_]{2,}")  # `[^\W\d_]` is any letter
_PADDED = re.compile(r"-?0\d+")
_UNIT = re.compile(r"\d\s?([^\W\d_]+)")  # the letters after a number


def layout(text: str) -> str:
    """Return the text with `a` for each run of letters and `9` for each run of digits: `Flat 12-B` is `a 9-a`."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", text))


def layout_pattern(value_layout: str) -> str:
    """Return a regular expression, for Spark, for the values that have this layout."""
    classes = {"a": r"\p{L}+", "9": r"\d+"}
    return "^" + "".join(classes.get(symbol) or re.escape(symbol) for symbol in value_layout) + "$"


def outline(text: str) -> str:
    """Return a coarser layout, in which a run of words counts as one: `Anne-Marie de Wit` is `a`."""
    words = re.sub(r"\b9?a[a9]*\b", "a", layout(text).replace("_", "-"))  # a code such as `B12` is a word too
    phrases = re.sub(r"a(?:(?:[ '’&-]+|\. ?)a)+", "a", words)  # `a-a a. a` to `a`
    return re.sub(r"(\Wa)\1+", r"\1", phrases)  # a list such as `a/a/a` counts as `a/a`


@dataclass(frozen=True)
class Examples:
    """The values that people corrected, and their answers in the same order."""

    befores: Texts
    afters: Texts

    @cached_property
    def layouts(self) -> set[str]:
        return set(map(layout, self.befores))

    @cached_property
    def outlines(self) -> set[str]:
        return set(map(outline, self.befores))

    @cached_property
    def _answer_outlines(self) -> set[str]:
        return set(map(outline, self.afters))

    @cached_property
    def _dropped_units(self) -> set[str]:
        """Return the units, such as `kg`, that follow a number in every value and that no answer keeps."""
        units = set.intersection(*[set(_UNIT.findall(before.lower())) for before in self.befores])
        return {unit for unit in units if not any(unit in after.lower() for after in self.afters)}

    def has_same_units(self, value: str) -> bool:
        """Tell whether the value has the units that the answers drop. `12 kg` shows nothing about `12 lb`."""
        return self._dropped_units <= set(_UNIT.findall(value.lower()))

    def has_shared_symbols(self, value: str) -> bool:
        """Tell whether the value has each symbol that all the examples' outlines have, such as `a`, `9` or `-`."""
        shared_symbols = set.intersection(*map(set, self.outlines))
        return shared_symbols <= set(outline(value) + layout(value))

    def has_answers_outline(self, result: str) -> bool:
        """Tell whether the result has the answers' outline. If they have several, any result will do."""
        return len(self._answer_outlines) > 1 or outline(result) in self._answer_outlines

    def adds_leading_zero(self, value: str, result: str) -> bool:
        """Tell whether the result gains a leading zero, though no answer has one.

        `12 kg` and `30 kg` give numbers of two digits, which is no reason to make `07` of `7 kg`.
        """
        return bool(_PADDED.fullmatch(result)) and result not in value and not any(map(_PADDED.match, self.afters))

    def has_answers_length(self, result: str) -> bool:
        """Tell whether the result has the answers' length. If they have several, any result will do."""
        lengths = set(map(len, self.afters))
        return len(lengths) > 1 or len(result) in lengths

    @cached_property
    def _added_words(self) -> set[str]:
        """Return the words that every answer has and no value has."""
        added = [set(_WORD.findall(after)) for after in self.afters]
        return {word for word in set.intersection(*added) if word.lower() not in " ".join(self.befores).lower()}

    @cached_property
    def _kept_kinds(self) -> list[CharacterTest]:
        """Return `isdigit` if no answer loses a digit, and `isalpha` if none loses a letter."""
        pairs = list(zip(self.befores, self.afters, strict=True))
        return [
            kind
            for kind in _DIGITS_AND_LETTERS
            if all(_has_all(kind, of=before, within=after) for before, after in pairs)
        ]

    @cached_property
    def _answers_keep_digit_count(self) -> bool:
        pairs = zip(self.befores, self.afters, strict=True)
        return {count_digits(after) - count_digits(before) for before, after in pairs} == {0}

    def keeps_what_answers_keep(self, value: str, result: str) -> bool:
        """Tell whether the result keeps every digit if the answers all do, and likewise every letter."""
        return all(_has_all(kind, of=value, within=result) for kind in self._kept_kinds)

    def changes_like_answers(self, value: str, result: str) -> bool:
        """Tell whether the result has the words that all answers add, if there are several answers.

        If no answer loses a digit or a letter, as from `Lee, Ann` to `Ann Lee`, the result must lose none either. It
        may then gain digits only if an answer does.
        """
        if len(self.afters) > 1 and not all(word in result for word in self._added_words):
            return False
        answers_lose_nothing = all(kind in self._kept_kinds for kind in _DIGITS_AND_LETTERS)
        if not answers_lose_nothing:
            return True
        gains_digits_unlike_answers = self._answers_keep_digit_count and count_digits(result) > count_digits(value)
        return self.keeps_what_answers_keep(value, result) and not gains_digits_unlike_answers

    @cached_property
    def _dropped_by_example(self) -> list[set[str]]:
        return [dropped_tokens(before, after) for before, after in zip(self.befores, self.afters, strict=True)]

    def drops_like_answers(self, value: str, result: str) -> bool:
        """Tell whether the result drops all that every answer drops, and no word that might matter.

        A word that no answer dropped might matter if it is a unit, or if the answers put in letters of their own.
        """
        dropped = dropped_tokens(value, result)
        if not set.intersection(*self._dropped_by_example) <= dropped:
            return False
        newly_dropped_words = {token for token in dropped.difference(*self._dropped_by_example) if token.isalpha()}
        pairs = zip(self.befores, self.afters, strict=True)
        answers_add_letters = any(not _has_all(str.isalpha, of=after, within=before) for before, after in pairs)
        if answers_add_letters:
            return not newly_dropped_words
        return newly_dropped_words.isdisjoint(_UNIT.findall(value.casefold()))


def dropped_tokens(before: str, after: str) -> set[str]:
    """Return the words and numbers of `before` that `after` lacks. From `AB 12 kg` to `AB12`, that is `kg`."""
    was, now = (Counter(re.findall(r"[^\W\d_]+|\d+", text.casefold())) for text in (before, after))
    inside_longer_tokens = {token for token in was if len(token) > 1 and token in after.casefold()}
    return set(was - now) - inside_longer_tokens


def _has_all(kind: CharacterTest, *, of: str, within: str) -> bool:
    """Tell whether all digits, or all letters, `of` one text are `within` another, in any order and letter case."""
    return not Counter(filter(kind, of.casefold())) - Counter(within.casefold())
