"""Groups a column's values into clusters: the spellings of one value, such as `RES-GARAGE` and `Residential garage`."""

import re
from collections import Counter
from collections.abc import Collection

from rapidfuzz.distance import OSA

MAX_COMPARED = 200  # only the commonest clusters gather variants
TYPO_RARITY = 20  # a typo is at least this many times rarer than the right spelling
MAX_CODE_LENGTH = 4  # in codes this short, such as USD and BSD, every letter carries meaning
MIN_ABBREVIATION = 3  # letters
COMMON_RATIO = 5  # a spelling is in common use unless the commonest has over this many times its rows


def cluster_spellings(counts: Counter[str], confirmed: Collection[str]) -> dict[str, Counter[str]]:
    """Return the counts of each cluster's spellings, keyed by its best spelling, largest cluster first.

    From the commonest value down, each joins a cluster whose first value it respells or mistypes, or starts a new one.
    A `confirmed` value, which another column supports, always starts its own.
    """
    clusters: dict[str, Counter[str]] = {}
    for value, rows in counts.most_common():
        common = [] if value in confirmed else list(clusters)[:MAX_COMPARED]
        same = (other for other in common if _is_same_in_other_words(value, other))
        mistyped = (other for other in common if counts[other] >= TYPO_RARITY * rows and _is_typo_of(value, other))
        clusters.setdefault(next(same, None) or next(mistyped, value), Counter())[value] = rows
    by_size = sorted(clusters.values(), key=lambda spellings: -spellings.total())
    return {_best_spelling(spellings): spellings for spellings in by_size}


def _best_spelling(spellings: Counter[str]) -> str:
    """Return the most spelt-out of the spellings that are in common use."""
    common = [text for text, rows in spellings.items() if COMMON_RATIO * rows >= max(spellings.values())]
    return max(common, key=lambda text: len("".join(_words(text))))


def _words(text: str) -> list[str]:
    """Return the words in lower case. Marks that carry meaning, as in `A+`, `B-` and `<5`, stay part of them."""
    return re.findall(r"\d[-\d.,/]*\d|[^-\s_/,.]+(?:-$)?|^-", text.strip().casefold())


def _is_same_in_other_words(value: str, other: str) -> bool:
    """Return whether the two differ only in letter case, spacing, separators or abbreviated words."""
    words, other_words = _words(value), _words(other)
    if words == other_words:
        return bool(words)
    return len(words) == len(other_words) > 1 and all(map(_is_same_word, words, other_words))


def _is_same_word(one: str, other: str) -> bool:
    """Return whether the words are equal, or one abbreviates the other, as `res` and `bldg` do."""
    short, long = sorted((one, other), key=len)
    if short == long:
        return True
    if len(short) < MIN_ABBREVIATION or not long.isalpha() or short[0] != long[0]:
        return False
    has_no_vowels = not re.search("[aeiou]", short[1:])
    letters = iter(long)  # `in` consumes it, so the letters must come in order
    return long.startswith(short) or (has_no_vowels and all(letter in letters for letter in short))


def is_damaged_form_of(value: str, right: str) -> bool:
    """Return whether the value is `right` with extra text around it, or with up to half of its characters wrong."""
    return right.casefold() in value.casefold() or _is_typo_of(value, right, characters_per_edit=2)


def _is_typo_of(value: str, right: str, characters_per_edit: int = 3) -> bool:
    """Return whether the value is a near miss that is unlikely to be a value of its own."""
    is_a_short_code = len(right) <= MAX_CODE_LENGTH and not right.islower() and not right.istitle()
    has_other_numbers = re.sub(r"[\W\d]", "", value) == re.sub(r"[\W\d]", "", right)  # or signs: A+ and A-
    value, right = value.strip().casefold(), right.casefold()
    one_ends_the_other = value.endswith(right) or right.endswith(value)
    has_another_prefix = abs(len(value) - len(right)) > 1 and one_ends_the_other  # active and inactive
    if is_a_short_code or has_other_numbers or has_another_prefix or len(right) < 2:
        return False
    most_edits = max(1, len(right) // characters_per_edit)
    return OSA.distance(value, right, score_cutoff=most_edits) <= most_edits
