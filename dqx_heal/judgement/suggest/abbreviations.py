"""Suggests known values whose words the cell shortens, spells out or reorders: `Comm- New Bldg`, `female` for `F`.

A value that a person has answered counts as one more spelling of its answer.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import OSA, LCSseq

from dqx_heal.judgement.suggest.guess import POOR_FIT, FlaggedColumn, Guess
from dqx_heal.judgement.texts import folded
from dqx_heal.judgement.thresholds import MIN_WORD
from dqx_heal.model.reasons.reason import Cell
from dqx_heal.model.reasons.suggested import Abbreviates

_KIND = "abbreviation"
_MAX_WORDS = 12
_MAX_COMPARED = 30
_MAX_GUESSES = 5

# What each way of writing a word costs, in characters typed at random.
_CUT_SHORT = 0.5  # `res` for `residential`
_LETTERS_LEFT_OUT = 1.0  # `bldg` for `building`
_MISTYPED = 2.0
_WORD_LEFT_OUT = 1.5
_EACH_ADDED_LETTER = 0.7  # `repairs` for `repair`


class _Match(NamedTuple):
    """How well a known value explains the cell, as in a `Guess`. Matches sort by cost."""

    cost: float  # the sum of the costs above: 1.5 for `Comm- New Bldg` as `Commercial New Building`
    fit: float  # from 0 to 1: how much of the two texts is paired


def suggest(value: str, column: FlaggedColumn) -> Iterator[Guess]:
    words = _words(value)
    if len(words) > _MAX_WORDS or not any(map(str.isalpha, words)):
        return
    index = column.cached(_index_known_values)
    matches = {known: _match(words, index.words[known], index) for known in index.values_most_like(words)}
    for known in index.by_initials.get("".join(words), ()):  # `UK` for `United Kingdom`
        matches[known] = _Match(_LETTERS_LEFT_OUT, fit=1)
    if len(words) > 1:
        matches.update(_codes_spelt_out(value, words, index))
    why = Abbreviates(value=Cell(column=column.name, value=value))
    for known in sorted(matches, key=matches.__getitem__)[:_MAX_GUESSES]:
        cost, fit = matches[known]
        yield Guess(known, _KIND, cost, why, fit)
    answer_by_spelling, spellings = column.cached(_index_answered_values)
    for spelling in spellings.values_most_like(words):
        cost, fit = _match(words, spellings.words[spelling], index)
        yield Guess(answer_by_spelling[spelling], _KIND, cost, why, fit)


def _codes_spelt_out(value: str, words: list[str], index: "_Index") -> Iterator[tuple[str, _Match]]:
    """Yield the known codes that take one letter from each word: `NY` for `New York`, `XL` for `Extra Large`."""
    for letters, code in index.by_letter_count[len(words)].items():
        initials = sum(map(str.startswith, words, letters))  # 2 for `NY`, and 1 for `XL`
        if initials and all(letter in word for word, letter in zip(words, letters, strict=True)):
            cost = _EACH_ADDED_LETTER * (len(value) - len(words)) + _LETTERS_LEFT_OUT * (len(words) - initials)
            yield code, _Match(cost, fit=initials / len(words))


def count_known_words(text: str, column: FlaggedColumn) -> int:
    """Count the words of the text that may stand for a word of a known value."""
    return column.cached(_index_known_values).count_known(_words(text))


class _Index:
    """Finds values by their words, their initials, or their number of letters."""

    def __init__(self, values: Iterable[str]) -> None:
        self.words = {value: words for value in values if 0 < len(words := _words(value)) <= _MAX_WORDS}
        self.by_letter_count: dict[int, dict[str, str]] = defaultdict(dict)  # {2: {"ny": "NY"}}
        self.by_initials = defaultdict(list)  # {"uk": ["United Kingdom"]}
        self._by_word: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))  # by first letter
        for value, words in self.words.items():
            self.by_letter_count[sum(map(len, words))]["".join(words)] = value
            if len(words) > 1:
                self.by_initials["".join(word[0] for word in words)].append(value)
            for word in filter(str.isalpha, words):
                self._by_word[word[0]][word].append(value)
        self.values_with = lru_cache(maxsize=20_000)(self._find_values_with)

    def values_most_like(self, words: list[str]) -> list[str]:
        matched_letters = Counter[str]()
        for word in words:
            matched_letters.update(dict.fromkeys(self.values_with(word), len(word)))
        return [value for value, _ in matched_letters.most_common(_MAX_COMPARED)]

    def count_known(self, words: list[str]) -> int:
        return sum(len(word) > 2 and bool(self.values_with(word)) for word in words)

    def _find_values_with(self, word: str) -> list[str]:
        alike = self._by_word[word[0]].items()
        return [value for known, values in alike if _word_cost(word, known) is not None for value in values]


def _index_known_values(column: FlaggedColumn) -> _Index:
    """Index the values that the rule lists, or else the good ones that recur."""
    return _Index(column.signature.allowed or [value for value in column.known if column.good.counts[value] > 1])


def _index_answered_values(column: FlaggedColumn) -> tuple[dict[str, str], _Index]:
    """Return people's answers, such as {`shiped`: `shipped`}, and an index of the spellings that they answered."""
    known = set(column.known)
    given = (answer for answer in column.sample.teaching.value_answers if answer.column == column.name)
    answers = {
        answer.value: answer.replacement for answer in given if answer.replacement and answer.replacement in known
    }
    return answers, _Index(answers)


def _words(value: str) -> list[str]:
    """Return the words without their accents, which people leave out."""
    letters = (_base_letter(c) for c in unicodedata.normalize("NFD", folded(value)) if not unicodedata.combining(c))
    return re.findall(r"[^\W\d_]+|\d+", "".join(letters))


@lru_cache(maxsize=4096)
def _base_letter(character: str) -> str:
    """Return the letter without a stroke or hook, which Unicode names but does not decompose: `ł` is `l`."""
    match = re.match(r"LATIN SMALL LETTER (?:DOTLESS )?(\w)\b", unicodedata.name(character, ""))
    return match[1].lower() if match else character


def _word_cost(word: str, known: str) -> float | None:
    """Return what it costs to write the known word like this, or None if nobody would."""
    if word == known:
        return 0
    if word[0] != known[0] or word.isdigit():
        return None
    if known.startswith(word):
        return _CUT_SHORT
    if word.startswith(known):
        return _EACH_ADDED_LETTER * (len(word) - len(known))
    if LCSseq.similarity(word, known) == len(word):
        return _LETTERS_LEFT_OUT
    return _MISTYPED if len(known) > MIN_WORD and OSA.distance(word, known, score_cutoff=1) <= 1 else None


def _match(words: list[str], known_words: list[str], index: _Index) -> _Match:
    """Pair each word with the known word that it fits best, longest first.

    The fit is the share of the known words that were paired. A word without a partner is noise: it costs its length
    plus a space, and lowers the fit if it is a word of another known value.
    """
    unpaired = list(known_words)
    total = 0.0
    noise = []
    chance_pairs = 0
    for word in sorted(words, key=len, reverse=True):
        options = [(cost, known) for known in unpaired if (cost := _word_cost(word, known)) is not None]
        cost, known = min(options, default=(len(word) + 1, ""))
        total += cost
        if known:
            unpaired.remove(known)
            chance_pairs += _may_pair_by_chance(word, known)
        else:
            noise.append(word)
    paired = len(known_words) - len(unpaired) - (chance_pairs / 2 if noise else 0)  # beside noise, they count half
    fit = paired / (len(known_words) + index.count_known(noise))
    is_qualified = words[0] in noise and words[0].isalpha()  # noise in front may change the meaning: `not paid`
    return _Match(total + _WORD_LEFT_OUT * len(unpaired), min(fit, POOR_FIT) if is_qualified else fit)


def _may_pair_by_chance(word: str, known: str) -> bool:
    """Tell whether the word is too short to prove much, as `rd` for `road` is. `res` for `residential` is enough."""
    return len(word) < MIN_WORD and word != known and not (len(word) > 2 and known.startswith(word))
