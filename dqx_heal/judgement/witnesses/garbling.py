"""Tells a damaged copy of a value (`Bostxn`) from another true value that is spelt much like it (`Bolton`).

A *slip* is a small typing error. A value is *garbled* if it is a slip that cannot have a meaning of its own.
Throughout, `value` is the flagged text and `original` what it may stand for. `seen` and `meant` are those two, folded.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from rapidfuzz.distance import Editops, Levenshtein

from dqx_heal.judgement.knowledge.registers import register_of_both
from dqx_heal.judgement.sample import GoodValues
from dqx_heal.judgement.texts import edit_distance, folded, sorted_letters, tidy
from dqx_heal.judgement.thresholds import LETTERS_PER_SLIP, MIN_COMMON_DAMAGE, MIN_SAME_DAMAGE, MIN_WORD
from dqx_heal.model.shapes import digit_groups, letters_of, shape
from dqx_heal.values.numbers import as_number

Pair = tuple[str, str]  # a flagged value, and the value that its peers have


def addition(value: str, original: str) -> str | None:
    """Return the sign or word that the value adds: ` jr` in `Smith Jr`. A single added letter is a slip instead."""
    extra = folded(value).replace(folded(original), "", 1)
    is_addition = folded(original) in folded(value) and extra and (len(extra) > 1 or not extra.isalnum())
    return extra if is_addition else None


def overwriting_character(value: str, original: str) -> str | None:
    """Return the one character that stands for all that differ, as after a bad scan: `x` in `Bxstxn` for `Boston`."""
    if len(value) != len(original):
        return None
    written = {seen for seen, meant in zip(value, original, strict=True) if seen != meant}
    return written.pop() if len(written) == 1 else None


def register_with_both(value: str, original: str) -> str | None:
    """Return the standard list that has both, as Iran and Iraq. Not for short codes: most slips give another code."""
    return register_of_both(tidy(value), original) if len(original) >= MIN_WORD else None


def is_scrambled(value: str, original: str) -> bool:
    """Tell whether the value has the original's letters in another order, which hardly happens by chance."""
    is_long_word = len(letters_of(original)) > MIN_WORD + 1  # short ones do have anagrams: `lemon` and `melon`
    same_words = sorted(folded(value).split()) == sorted(folded(original).split())
    return is_long_word and not same_words and sorted_letters(value) == sorted_letters(original)


def is_slip(value: str, original: str, good: GoodValues) -> bool:
    """Tell whether one edit, scrambling, or one character written over others makes the original into the value."""
    seen = folded(value)
    meant = folded(original)
    if addition(value, original) or _is_another_number(seen, meant, good):
        return False
    most_edits = 1 + len(meant) // LETTERS_PER_SLIP
    if character := overwriting_character(seen, meant):  # a letter may cover a third of it, and a sign like `?` half
        most_edits = max(most_edits, len(meant) // (3 if character.isalnum() else 2))
    is_close = edit_distance(value, original) <= most_edits or is_scrambled(value, original)
    return is_close and not register_with_both(value, original)


def is_garbled(value: str, original: str, good: GoodValues) -> bool:
    """Tell whether the value is a slip that cannot mean something else. In `XL` or `Gold 2`, one character can."""
    seen = folded(value)
    meant = folded(original)
    if "." in meant and as_number(seen) is not None and as_number(seen) == as_number(meant):
        return True  # `12.5` for `12.50`
    if seen == meant:
        case_may_matter = len(meant) < MIN_WORD and "." not in meant  # a short code, such as `mW` and `MW`
        return tidy(value) == original or not case_may_matter
    if not is_slip(value, original, good) or len(meant) < MIN_WORD:
        return False
    if is_scrambled(value, original) and edit_distance(value, original) > 2:
        return True  # `tsonBo` for `Boston`. A swap of two letters must pass the tests below
    edits = Levenshtein.editops(meant, seen)
    if as_number(meant) is not None and not good.is_code:
        return all(0 < edit.dest_pos < len(seen) - 1 for edit in edits)  # `12x50`, but `1250k` may be meant
    if (character := overwriting_character(seen, meant)) and not character.isalnum():
        return True  # `Bo?ton`
    if seen.replace(meant, "", 1).isdigit() and not good.is_code:
        return False  # `Gold2` may be the next after `Gold`
    return not _touches_a_short_word(edits, meant)  # `Plan B` is no garbled `Plan A`


def _touches_a_short_word(edits: Editops, meant: str) -> bool:
    """Tell whether an edit lies within a short word, or inserts a character right after one."""
    short_words = [word.span() for word in re.finditer(r"[^\W\d_]+", meant) if len(word[0]) < MIN_WORD]
    return any(
        start <= edit.src_pos < end or (edit.tag == "insert" and edit.src_pos == end)
        for edit in edits
        for start, end in short_words
    )


def could_be_a_name(value: str, original: str) -> bool:
    """Tell whether the value differs only as two true names may, such as `Bolton` and `Boston`."""
    seen = folded(value)
    meant = folded(original)
    return seen != meant and shape(seen) == shape(meant) and digit_groups(seen) == digit_groups(meant)


def _is_another_number(value: str, original: str, good: GoodValues) -> bool:
    """Tell whether it is well formed but has other digits: `Room 13` for `Room 12`."""
    if good.is_code and len(value) != len(original) and len(original) >= MIN_WORD:
        return False  # where all codes have one length, another length is damage
    is_alike = as_number(value) is not None or shape(value) == shape(original)
    has_point = "." in value + original  # then even the same digits may be another number: `1.250` and `1,250`
    return is_alike and bool(digit_groups(value)) and (digit_groups(value) != digit_groups(original) or has_point)


class Damage:
    """How this table's cells get damaged, learnt by comparing flagged values with those of their peers.

    `pairs` and `good` are by column. Damage is *common* from MIN_COMMON_DAMAGE distinct values on.

        Attribute                 Holds
        typos_are_common          Whether garbled values are common, in all columns together
        overwriting_character     The character that overwrites others in half of them, as `x` in `Bxstxn`, or None
        overwritten_values        How many of them have that character, if there is one
        columns_with_many_slips   The columns in which slips are common
        contradicted_values       By column, the values that their peers contradict, where those are common
    """

    def __init__(self, pairs: Mapping[str, Collection[Pair]], good: Mapping[str, GoodValues]) -> None:
        self.pairs = pairs
        garbled = {pair for column in pairs for pair in pairs[column] if is_garbled(*pair, good[column])}
        self.typos_are_common = _is_common({value for value, _ in garbled})
        self.overwriting_character, self.overwritten_values = _usual_overwriting_character(garbled)

        slips = {column: {pair[0] for pair in pairs[column] if is_slip(*pair, good[column])} for column in pairs}
        self.columns_with_many_slips = {column for column, values in slips.items() if _is_common(values)}
        contradicted = {column: {value for value, _ in pairs[column]} for column in pairs}
        self.contradicted_values = {column: values for column, values in contradicted.items() if _is_common(values)}
        self._scrambling_is_common = _is_common({value for value, original in garbled if is_scrambled(value, original)})
        self._usual_added_signs = _signs_added_in_several_columns(pairs)

    def is_usual(self, value: str, original: str, good: GoodValues) -> bool:
        """Tell whether the value adds signs that many cells add, or is scrambled where many values are."""
        is_anagram = sorted_letters(value) == sorted_letters(original) and not _is_another_number(value, original, good)
        return addition(value, original) in self._usual_added_signs or (self._scrambling_is_common and is_anagram)

    def is_confirmed(self, value: str, original: str) -> bool:
        """Tell whether other cells show this very damage: the same overwriting character, or the same added signs."""
        if addition(value, original) in self._usual_added_signs:
            return True
        if not self.overwriting_character or overwriting_character(value, original) != self.overwriting_character:
            return False
        keeps_half = 2 * edit_distance(value, original) <= len(original) + 1  # half of the characters, rounded down
        return keeps_half and as_number(value) is None and not register_with_both(value, original)


def _is_common(damaged_values: set[str]) -> bool:
    return len(damaged_values) >= MIN_COMMON_DAMAGE


def _usual_overwriting_character(garbled: set[Pair]) -> tuple[str | None, int]:
    """Return the character that explains at least half of the pairs, or None. The count means nothing with None.

    A tie gives None, whether it is with another character or with the pairs that no character explains.
    """
    commonest = Counter(overwriting_character(*pair) for pair in garbled).most_common(2)
    character, count = commonest[0] if commonest else (None, 0)
    is_tied = len(commonest) == 2 and commonest[1][1] == count
    is_usual = not is_tied and count >= max(MIN_SAME_DAMAGE, len(garbled) / 2)
    return (character if is_usual else None), count


def _signs_added_in_several_columns(pairs: Mapping[str, Collection[Pair]]) -> set[str]:
    """Return the punctuation that is commonly added to values, in more than one column: `*` in `Boston*`."""
    columns_by_sign = defaultdict(list)
    for column in pairs:
        for value, original in pairs[column]:
            if (extra := addition(value, original)) and as_number(original) is None and not re.search(r"\w", extra):
                columns_by_sign[extra].append(column)
    return {
        sign for sign, columns in columns_by_sign.items() if len(columns) >= MIN_COMMON_DAMAGE and len(set(columns)) > 1
    }
