"""Finds the known value that a typo stands for. It may merge only if peers have shown such damage in other cells."""

import re
from collections import Counter, defaultdict
from functools import cached_property
from random import Random
from statistics import median

from rapidfuzz import process
from rapidfuzz.distance import OSA

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.sample import Sample
from dqx_heal.judgement.texts import edit_distance, folded, sorted_letters, tidy
from dqx_heal.judgement.thresholds import FAR_MORE, MAX_TRIALS, MIN_ROWS_FOR_NEW_RULE, MIN_WORD, TYPO_MARGIN
from dqx_heal.judgement.witnesses.garbling import Damage, is_garbled, overwriting_character, register_with_both
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model.reasons import value_evidence as evidence
from dqx_heal.model.reasons.reason import Cell
from dqx_heal.model.shapes import digit_groups, letters_of
from dqx_heal.values.evidence import STRAY_RATIO
from dqx_heal.values.missing import is_missing_marker

MAX_KNOWN = 2000  # values with which a flagged one is compared
_MAX_OVERWRITTEN = 5 * MAX_TRIALS  # good values to test on, since not every one gives a trial
_NUMBER = r"(?<![^\W_])\d+(?![^\W_])"  # digits that are no part of a word


def _template(value: str) -> str:
    """Return the value with 0 for each number, so that `12 patients` and `7 patients` compare as equal."""
    return re.sub(_NUMBER, "0", value)


class Typos:
    """The witness for one column's typos. Without the table's `damage`, it finds values but vouches for none."""

    def __init__(self, sample: Sample, column: str, damage: Damage | None = None) -> None:
        self.sample = sample
        self.column = column
        self.allowed = set(sample.allowed(column))
        self.good = sample.good_values(column)
        self.damage = damage

    @cached_property
    def _templates(self) -> list[str]:
        """Return what a typo may be corrected to: the allowed values, or else the good ones that recur."""
        counts = Counter(_template(value) for value in self.good.counts.elements())
        recurring = [template for template, count in counts.most_common(MAX_KNOWN) if count > 1]
        return sorted(set(map(_template, self.allowed))) or recurring

    def nearest(self, value: str) -> str | None:
        """Return the one known value that has this one's letters in another order, or else is spelt much like it."""
        anagrams = self._by_letters.get(sorted_letters(value), [])
        closest = self._closest(value)
        if len(anagrams) != 1 or folded(value) == folded(anagrams[0]) or len(letters_of(value)) < MIN_WORD:
            return closest  # no single known word has these letters in another order
        has_close_rival = closest and closest != anagrams[0] and edit_distance(value, closest) <= 1
        return None if has_close_rival else anagrams[0]

    @cached_property
    def _by_letters(self) -> dict[str, list[str]]:
        by_letters = defaultdict(list)
        for known in self.allowed or [value for value, rows in self.good.counts.most_common(MAX_KNOWN) if rows > 1]:
            by_letters[sorted_letters(known)].append(known)
        return by_letters

    def _closest(self, value: str) -> str | None:
        """Return the known value that is clearly the fewest edits away, with this value's numbers in it."""
        closest = process.extract(
            _template(tidy(value)), self._templates, scorer=OSA.distance, processor=str.casefold, limit=2
        )
        if not closest:
            return None
        template, edits, _ = closest[0]
        if edits > len(template) // 3 or (closest[1:] and closest[1][1] - edits < TYPO_MARGIN):
            return None  # over a third of it differs, or the runner-up is nearly as close
        numbers = re.findall(_NUMBER, value)
        if len(numbers) != len(re.findall(_NUMBER, template)):
            return None
        result = re.sub(_NUMBER, lambda _: numbers.pop(0), template)
        return result if not self.allowed or result in self.allowed else None

    def verdict(self, before: str, after: str) -> Verdict:
        """Vouch for the correction of a word in two cases, and otherwise return a doubt.

        1. The word is overwritten with the table's usual character: `Bxstxn`, where peers have shown `x` elsewhere.
        2. Typos are common in the table, the column has a fixed set of values, and this misspelling is rare.
        """
        if self.nearest(before) != after:
            return Verdict(evidence.NothingVouches())
        if things := register_with_both(before, after):
            return Verdict(evidence.NamesAnotherThing(things=things))
        has_same_digits = sorted("".join(digit_groups(before))) == sorted("".join(digit_groups(after)))
        is_word = len(letters_of(after)) >= MIN_WORD and has_same_digits
        character = overwriting_character(before, after)
        if not (is_word and self.damage):
            return Verdict(evidence.LooksLikeTypo())
        if character and character == self.damage.overwriting_character and digit_groups(before) == digit_groups(after):
            reason = evidence.SameDamageElsewhere(
                character=Cell(column=self.column, value=character), values=self.damage.overwritten_values
            )
            return Verdict.measured(reason, self._overwriting_trials, covers_unsampled=False)
        has_fixed_values = bool(self.allowed) or self.good.has_fixed_set
        is_rare = self._is_rare_typo(before) and not self._recurs_beyond_chance(before, after)
        if self.damage.typos_are_common and has_fixed_values and is_rare:
            return Verdict.measured(evidence.TyposAreCommon(), self._typo_trials, covers_unsampled=False)
        return Verdict(evidence.LooksLikeTypo())

    def _recurs_beyond_chance(self, value: str, meant: str) -> bool:
        """Tell whether a wrong letter recurs too often for a typo. Lost or swapped letters do recur by chance."""
        has_another_letter = bool(Counter(folded(value)) - Counter(folded(meant)))
        rows = len(self.sample.waiting_with(self.column, value))
        return has_another_letter and rows > FAR_MORE * self._usual_rows_of_a_flagged_value

    @cached_property
    def _usual_rows_of_a_flagged_value(self) -> float:
        return median(self.sample.flagged_counts(self.column).values() or [1])

    def _is_rare_typo(self, value: str) -> bool:
        """Tell whether the value is a damaged form of a single known one, which is far commoner."""
        meant = self.nearest(value)
        if not meant or not self.damage:
            return False
        if not (is_garbled(value, meant, self.good) or self.damage.is_usual(value, meant, self.good)):
            return False
        return STRAY_RATIO * len(self.sample.waiting_with(self.column, value)) <= self.good.counts[meant]

    @cached_property
    def _typo_trials(self) -> Trials:
        """Test that the column's flagged values are typos, and seldom true new values."""
        peers_value = dict(self.damage.pairs.get(self.column, ())) if self.damage else {}
        outcomes = []
        for value, rows in self.sample.flagged_counts(self.column).most_common(MAX_KNOWN):
            if self._is_rare_typo(value):
                outcomes.append(peers_value.get(value) in (None, self.nearest(value)))  # unless peers name another
            elif rows >= MIN_ROWS_FOR_NEW_RULE and not is_missing_marker(value) and value not in self.good.counts:
                outcomes.append(False)  # it recurs and is no typo, so it may be a true new value
        return Trials.of(outcomes)

    @cached_property
    def _overwriting_trials(self) -> Trials:
        """Test `nearest`: overwrite a letter of each good value, and see whether it finds that value again."""
        random = Random(0)
        character = (self.damage and self.damage.overwriting_character) or ""
        outcomes = []
        for value in self.good.proportional_sample(_MAX_OVERWRITTEN):
            letters = sorted(set(filter(str.isalpha, value)))
            if letters and (result := self.nearest(value.replace(random.choice(letters), character))):
                outcomes.append(result == value)
        return Trials.of(outcomes)
