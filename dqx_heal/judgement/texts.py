"""Small helpers for the text of a cell."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz.distance import OSA

from dqx_heal.model.steps import AnyStep, apply_steps
from dqx_heal.values.numbers import as_number

INVISIBLE = r"[\u00ad\u200b\u200e\u200f\u2060\ufeff]"
SEPARATOR = r"[-\s._/()\u2010-\u2014]"
MINUS = "\u2212"
_INVISIBLE = re.compile(INVISIBLE)


def tidy(value: str) -> str:
    """Return the value with single spaces, composed accents and no invisible characters."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", value)).split())


@lru_cache(maxsize=20_000)
def folded(value: str) -> str:
    """Return the tidy value without letter case."""
    return tidy(value).casefold()


def edit_distance(first: str, second: str) -> int:
    """Count the edits between two values, apart from spacing and case. Swapping two neighbours is one edit."""
    return OSA.distance(folded(first), folded(second))


def sorted_letters(value: str) -> str:
    """Return the value's characters in order, which is the same for all its anagrams."""
    return "".join(sorted(value.casefold()))


def count_digits(text: str) -> int:
    return sum(map(str.isdigit, text))


def is_currency_sign(text: str) -> bool:
    return len(text) == 1 and unicodedata.category(text) == "Sc"


def has_currency_sign(text: str) -> bool:
    return any(map(is_currency_sign, set(text)))


def apply_to_value(steps: Sequence[AnyStep], value: str) -> str | None:
    """Run the steps on one value, as a row with a single, nameless column."""
    return apply_steps({"": steps}, {"": value})[""]


def same_value(first: str | None, second: str | None) -> bool:
    """Tell whether two texts are one value. `12.50` is `12.5`, but `007` is not `7`."""
    if first == second:
        return True
    return as_number(first) is not None and as_number(first) == as_number(second) and "." in f"{first}{second}"
