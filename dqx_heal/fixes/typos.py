"""When one text is a mistyping of another, and not another thing that is spelt alike."""

import re
from collections.abc import Collection
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from dqx_heal.fixes.lexicon import is_word

MIN_LETTERS = 4
MARGIN = 2
_NEGATIONS = ("un", "in", "im", "il", "ir", "non", "not", "no", "dis", "de", "re", "pre", "ex", "a", "anti")


@lru_cache(maxsize=20_000)  # each failing value meets each known one
def folded(text: str) -> str:
    """Without case, spacing and punctuation, but with the symbols that grades and names carry."""
    return re.sub(r"[\s_.,'’]|(?<=[^\W\d])[-/](?=[^\W\d])", "", text.casefold())


def same_but_for_layout(value: str, neighbour: str) -> bool:
    return folded(value) == folded(neighbour) and _numbers(value) == _numbers(neighbour)


def _numbers(text: str) -> list[str]:
    return [token.casefold() for token in text.split() if re.search(r"\d", token)]


def is_typo_of(value: str, neighbour: str) -> bool:
    typed, meant = value.strip().casefold(), neighbour.casefold()
    letters = len(re.findall(r"[^\W\d_]", meant))
    if letters < MIN_LETTERS or (neighbour.isupper() and letters <= 5) or _numbers(typed) != _numbers(meant):
        return False
    if OSA.distance(typed, meant) > max(1, min(letters // 4, 2 + letters // 10)):
        return False
    if any(folded(a) == prefix + folded(b) for a, b in ((typed, meant), (meant, typed)) for prefix in _NEGATIONS):
        return False
    words, known = (set(re.findall(r"[^\W\d_]+", text)) for text in (typed, meant))
    return bool(words - known) and not any(len(word) < 3 or is_word(word) for word in words - known)


def nearest(value: str, known: Collection[str]) -> str | None:
    """The one known value that `value` is another spelling or a typo of, with a clear margin."""
    if spellings := [other for other in known if same_but_for_layout(value, other)]:
        return spellings[0] if len(spellings) == 1 else None
    close = process.extract(value.strip(), list(known), scorer=OSA.distance, processor=str.casefold, limit=2)
    if not close or (len(close) > 1 and close[1][1] - close[0][1] < MARGIN):
        return None
    return close[0][0] if is_typo_of(value, close[0][0]) else None


def template(value: str) -> str:
    """`12 patients` and `7 patients` share a template, in which only words can be mistyped."""
    return re.sub(r"(?<!\S)\d+(?!\S)", "0", value)


def respelled(value: str, templates: Collection[str]) -> str | None:
    """The value with its words corrected and its numbers untouched."""
    found = nearest(template(value), templates)
    numbers = iter(re.findall(r"(?<!\S)\d+(?!\S)", value))
    return found and re.sub(r"(?<!\S)0(?!\S)", lambda _: next(numbers, "0"), found)
