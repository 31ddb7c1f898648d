"""Is a stated value a garbled form of another, or a value of its own that is merely spelt much like it?"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from rapidfuzz.distance import OSA, Levenshtein

from dqx_heal.judgement.knowledge.registers import register_of_both
from dqx_heal.judgement.lossless import MIN_WORD, tidy
from dqx_heal.judgement.sample import GoodValues
from dqx_heal.model.shapes import as_number, digit_groups, shape

MIN_CONFIRMED = 2  # values that show one and the same damage
MIN_RIFE = 8  # distinct values of one column that their peers contradict
LETTERS_PER_SLIP = 12  # beyond the first slip


@lru_cache(maxsize=20_000)
def _plain(value: str) -> str:
    return tidy(value).casefold()


def distance(a: str, b: str) -> int:
    return OSA.distance(_plain(a), _plain(b))


def addition(value: str, theirs: str) -> str | None:
    """The sign, mark or word that the value has before or after theirs. One more letter or digit is only a slip."""
    ours, plain = _plain(value), _plain(theirs)
    extra = ours.replace(plain, "", 1)
    return extra if plain in ours and extra and (len(extra) > 1 or not extra.isalnum()) else None


def overwritten(value: str, theirs: str) -> str | None:
    """The one character that stands in place of others, as a scanner or a broken encoding leaves it."""
    written = {mine for mine, other in zip(value, theirs, strict=False) if mine != other}
    return written.pop() if len(written) == 1 and len(value) == len(theirs) else None


def _is_another_number(value: str, theirs: str, good: GoodValues) -> bool:
    if good.is_code and len(value) != len(theirs) and len(theirs) >= MIN_WORD:
        return False
    alike = as_number(value) is not None or shape(value) == shape(theirs)
    return (
        alike and bool(digit_groups(value)) and (digit_groups(value) != digit_groups(theirs) or "." in value + theirs)
    )


def other_name(value: str, theirs: str) -> str | None:
    """The register by which the value names a thing of its own. Of short codes, a slip often hits another."""
    return register_of_both(tidy(value), theirs) if len(theirs) >= MIN_WORD else None


def is_slip(value: str, theirs: str, good: GoodValues) -> bool:
    """Whether one edit, or one character written over others, makes their value into this one."""
    ours, plain = _plain(value), _plain(theirs)
    if addition(value, theirs) or _is_another_number(ours, plain, good):
        return False
    character, slips = overwritten(ours, plain), 1 + len(plain) // LETTERS_PER_SLIP
    most = max(slips, len(plain) // (3 if character.isalnum() else 2) if character else 0)
    return distance(value, theirs) <= most and not other_name(value, theirs)


def is_garbled(value: str, theirs: str, good: GoodValues) -> bool:
    """A slip that needs no more support. In a short word, or at an edge beside digits, one character is meaning."""
    ours, plain = _plain(value), _plain(theirs)
    if ours == plain or (as_number(ours) is not None and "." in plain and as_number(ours) == as_number(plain)):
        return len(plain) >= MIN_WORD or tidy(value) == theirs or "." in plain
    if not is_slip(value, theirs, good) or len(plain) < MIN_WORD:
        return False
    edits = Levenshtein.editops(plain, ours)
    if as_number(plain) is not None and not good.is_code:
        return all(0 < edit.dest_pos < len(ours) - 1 for edit in edits)
    if not (overwritten(ours, plain) or "a").isalnum():
        return True
    if ours.replace(plain, "", 1).isdigit() and not good.is_code:
        return False
    short = [word.span() for word in re.finditer(r"[^\W\d_]+", plain) if len(word[0]) < MIN_WORD]
    return not any(start <= edit.src_pos < end + (edit.tag == "insert") for edit in edits for start, end in short)


def common_damage(confirmed: Iterable[tuple[str, str]]) -> tuple[str, int] | None:
    """The character that most of these garbled values have in place of the right ones, and in how many."""
    pairs = set(confirmed)
    kinds = Counter(overwritten(*pair) for pair in pairs).most_common(1)
    enough = kinds and kinds[0][1] >= max(MIN_CONFIRMED, len(pairs) / 2)
    return (kinds[0][0], kinds[0][1]) if enough and kinds[0][0] else None


class Damage:
    """What is wrong with this table's cells, going by flagged values beside those that their peers name."""

    def __init__(self, pairs: Mapping[str, Collection[tuple[str, str]]], good: Mapping[str, GoodValues]) -> None:
        garbled = [pair for column, own in pairs.items() for pair in own if is_garbled(*pair, good[column])]
        self.character = (common_damage(garbled) or (None,))[0]
        slips = {name: {pair[0] for pair in own if is_slip(*pair, good[name])} for name, own in pairs.items()}
        self.slips = {name: values for name, values in slips.items() if len(values) >= MIN_RIFE}
        strays = {name: {value for value, _ in own} for name, own in pairs.items()}
        self.strays = {name: values for name, values in strays.items() if len(values) >= MIN_RIFE}
        added = defaultdict(list)
        for column, own in pairs.items():
            for value, theirs in own:
                if (extra := addition(value, theirs)) and as_number(theirs) is None and not re.search(r"\w", extra):
                    added[extra].append(column)
        self.marks = {extra for extra, columns in added.items() if len(columns) >= MIN_RIFE and len(set(columns)) > 1}

    def is_confirmed(self, value: str, theirs: str) -> bool:
        """Whether other cells show this very damage: the same character, or the same marks in several columns."""
        same_character = bool(self.character) and overwritten(value, theirs) == self.character
        same_character = same_character and 2 * distance(value, theirs) <= len(theirs) + 1 and as_number(value) is None
        return (same_character and not other_name(value, theirs)) or addition(value, theirs) in self.marks
