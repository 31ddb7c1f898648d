"""How likely a text is as a new value of a column, and how likely as noise. Chances are natural logarithms."""

import math
from collections import Counter
from functools import lru_cache
from itertools import pairwise

from dqx_heal.judgement.sample import GoodValues, is_inside
from dqx_heal.judgement.texts import count_digits
from dqx_heal.model.shapes import form
from dqx_heal.values.numbers import as_number

ALPHABET = 30  # a character typed at random is one of about so many
_DIGITS = 10
_PRINTABLE = 96
_MAX_LEARNT = 2000  # distinct good values
_START = "\n"  # stands before the first character, so that it too is the second of a pair
_BY_PAIR, _BY_CHARACTER, _UNSEEN = 0.6, 0.3, 0.1  # the weights of three estimates of a character's chance
_ONE_MORE_CHARACTER = 0.97  # for the geometric distribution that gives unseen lengths a chance


def log_chance_as_noise(text: str) -> float:
    """Return the chance of typing the text at random: 1/10 a digit, and 1/30 for each other character and the end."""
    digits = count_digits(text)
    return -digits * math.log(_DIGITS) - (len(text) - digits + 1) * math.log(ALPHABET)


class TextModel:
    """A character bigram model of a column's distinct good values. It learns forms: `AB-12` counts as `AB-99`.

    The chance of a text is the product of:

        its length      The share of good values of that length, with one pseudo-count spread over all lengths
        each character  A weighted sum of its share after the previous character, its share of all characters, and 1/96
        each digit      1/10, since the form does not say which digit it is
        an outlier      1 / (good values + 1), only for a number far outside the good ones
    """

    def __init__(self, good: GoodValues) -> None:
        texts = [form(value, with_letters=True) for value in list(good.counts)[:_MAX_LEARNT]]
        self._lengths = Counter(map(len, texts))
        self._pairs = Counter(pair for text in texts for pair in pairwise(_START + text))
        self._first_of_pair = Counter("".join((_START + text)[:-1] for text in texts))
        self._characters = Counter("".join(texts))
        self._total_characters = max(self._characters.total(), 1)
        self._value_count = len(texts)
        self._bounds = good.bounds()
        self.log_chance = lru_cache(maxsize=50_000)(self._log_chance)
        self._log_chance_of_form = lru_cache(maxsize=50_000)(self._compute_log_chance_of_form)

    def _log_chance(self, text: str) -> float:
        number = as_number(text)
        is_outlier = number is not None and not is_inside(number, self._bounds)
        outlier_penalty = math.log(self._value_count + 1) if is_outlier else 0.0
        return self._log_chance_of_form(form(text, with_letters=True)) - outlier_penalty

    def _compute_log_chance_of_form(self, text: str) -> float:
        pseudo_count = (1 - _ONE_MORE_CHARACTER) * _ONE_MORE_CHARACTER ** len(text)
        log_chance = math.log((self._lengths[len(text)] + pseudo_count) / (self._value_count + 1))
        for previous, character in pairwise(_START + text):
            by_pair = self._pairs[previous, character] / max(self._first_of_pair[previous], 1)
            by_character = self._characters[character] / self._total_characters
            log_chance += math.log(_BY_PAIR * by_pair + _BY_CHARACTER * by_character + _UNSEEN / _PRINTABLE)
        return log_chance - text.count("9") * math.log(_DIGITS)
