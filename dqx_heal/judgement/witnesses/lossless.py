"""Judges changes that lose nothing: of letter case, of separators, and of idle marks such as quotes around a value.

`known` are a column's good values, and those that its rule allows.
A verdict with `covers_unsampled=False` holds for that value only, and not for unsampled values of the same form.
"""

import re
from collections.abc import Collection
from functools import cached_property, lru_cache

from dqx_heal.judgement.knowledge.units import are_other_units
from dqx_heal.judgement.sample import GoodValues
from dqx_heal.judgement.texts import SEPARATOR, tidy
from dqx_heal.judgement.thresholds import MIN_WORD
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model.reasons import value_evidence as evidence
from dqx_heal.model.reasons.vetoed import RegroupsDigits
from dqx_heal.model.shapes import digit_groups, exact_shape, letter_groups
from dqx_heal.model.steps import recased
from dqx_heal.values.numbers import as_number

# Each branch's last group is the value without the mark. Some marks come off one end only: before a value, a point or
# a comma may be a decimal mark, `:` seconds and `!` a negation. After it, a single quote may be a unit and `#` a pound.
_IDLE_MARKS = re.compile(
    r"""
      (["'`])(.+)\1 | “(.+)” | ‘(.+)’  # quotes around it
    | (.*[^.])\.                       # one full stop after it, but not `...`
    | (.+)[,;:!|]                      # other punctuation after it
    | ['|;](.+)                        # a spreadsheet's sign for text, or a delimiter, before it
    | \#(.*\d.*)                       # a number sign, as in #12
    """,
    re.DOTALL | re.VERBOSE,
)
_CAMEL_CASE_BREAK = re.compile("(?<=[a-z])(?=[A-Z][a-z])")
_NO_SEPARATOR_AT_ENDS = re.compile(r"\+?\(?[^\W_](.*[^\W_])?")  # but for a phone number's opening `+` or `(`
_MAX_MARKS = 4  # that come off one value
_MAX_LAYOUTS = 3  # a column with more has no fixed layout
_MIN_CODE_DIGITS = 7  # two shorter groups may be a decimal, a range or a fraction


def without_idle_marks(value: str) -> list[str]:
    """Return the tidy value, and what is left as each meaningless mark comes off: `'ab';`, `'ab'`, `ab`."""
    layers = [tidy(value)]
    while len(layers) <= _MAX_MARKS and (match := _IDLE_MARKS.fullmatch(layers[-1])):
        layers.append(match[match.lastindex or 0].strip())
    return layers


@lru_cache(maxsize=20_000)
def _case_styles(value: str) -> frozenset[str]:
    """Return the plain styles in which the value is written. `kW` and `aB12x` are in none."""
    styles = {
        "upper": value.upper(),
        "lower": value.lower(),
        "sentence": value.capitalize(),
        "title": recased(value, "title"),
        "each part": value.title(),
    }
    return frozenset(style for style, text in styles.items() if text == value)


class CaseWitness:
    """Judges a change of letter case, by whether case distinguishes anything among a column's known values."""

    def __init__(self, known: Collection[str], holds_standard_codes: bool = False) -> None:
        self.known = known
        self.holds_standard_codes = holds_standard_codes
        self.shared_styles = _case_styles("").intersection(*map(_case_styles, known))  # "" is in every style
        self.has_values_that_differ_only_in_case = len({value.casefold() for value in known}) < len(known)

    def verdict(self, before: str, after: str) -> Verdict:
        is_word = sum(map(str.isalpha, before)) >= MIN_WORD and not digit_groups(before)
        if self.has_values_that_differ_only_in_case or self._is_cased_on_purpose(before, after, is_word):
            return Verdict(evidence.CaseMayMatter())
        has_one_case = after in (after.upper(), after.lower())
        if not has_one_case and after not in self.known:
            return Verdict(evidence.CapitalsUnknown())  # `MCDONALD` may be `Mcdonald` or `McDonald`
        if has_one_case and self.shared_styles & _case_styles(after):  # `nl` among `DE`, `FR`
            return Verdict.lossless(evidence.OnlyCase(), covers_unsampled=not self._is_symbol(before))
        if after in self.known and (is_word or self.shared_styles & _case_styles(after)):
            return Verdict.lossless(evidence.OnlyCase(), covers_unsampled=False)  # `BOSTON`, where `Boston` is known
        return Verdict(evidence.CaseMayMatter())

    @cached_property
    def _holds_only_codes(self) -> bool:
        """Tell whether no known value has a syllable (a vowel between two other characters), as `YES` has."""
        return not any(re.search("[^aeiou][aeiou][^aeiou]", value.lower()) for value in self.known)

    def _is_symbol(self, value: str) -> bool:
        """Tell whether the value is written as symbols are, such as `Co` for cobalt."""
        return bool(re.fullmatch("[A-Z][a-z]", value)) and not self.holds_standard_codes

    def _is_cased_on_purpose(self, before: str, after: str, is_word: bool) -> bool:
        if not (before.islower() or before.isupper()) and are_other_units(before, after):
            return True  # `Mb` is not `MB`
        if self._is_symbol(before) and after.isupper() and self._holds_only_codes:
            return True  # `Co` is not `CO`
        has_mixed_case = not all(_case_styles(word) for word in re.split(r"[\W_]+", before))  # as `aB12x` has
        return has_mixed_case and not (is_word and self._is_shift_key_slip(before, after))

    def _is_shift_key_slip(self, before: str, after: str) -> bool:
        """Tell whether a word in mixed case is a mistyped known value, in a column whose values share one style.

        `bOSTON`, `BosTon` and `rOME` can be. `RoMe` is so short that it may be a code.
        """
        is_inverted = before[1:].isupper()
        return bool(self.shared_styles) and after in self.known and (is_inverted or len(before) > MIN_WORD)


def judge_separators(before: str, after: str, good: GoodValues, known: Collection[str]) -> Verdict | None:
    """Judge a change of nothing but the separators inside a value. Return None for any other change."""
    content = re.sub(SEPARATOR, "", before).casefold()
    if content != re.sub(SEPARATOR, "", after).casefold():
        return None
    if not all(_NO_SEPARATOR_AT_ENDS.fullmatch(text) for text in (before, after)):
        return None
    groups = digit_groups(before)
    if groups != digit_groups(after):
        return Verdict(RegroupsDigits())  # `12-34` to `1234`
    either_is_a_number = as_number(before) is not None or as_number(after) is not None
    may_be_a_number = len("".join(groups)) < _MIN_CODE_DIGITS or either_is_a_number
    if len(groups) == 2 and re.search(r"\d\W+\d", before) and may_be_a_number:
        return Verdict(evidence.SeparatorsMayMatter())  # `1-2` to `1.2`
    if groups and len(good.exact_shapes) <= _MAX_LAYOUTS and exact_shape(after) in good.exact_shapes:
        return Verdict.lossless(evidence.OnlySeparators())  # `AB 123` to `AB-123`, among such codes
    spellings = (before, _CAMEL_CASE_BREAK.sub(" ", before))  # `onHold` also counts as `on Hold`
    keeps_words = letter_groups(after.casefold()) in (letter_groups(text.casefold()) for text in spellings)
    if keeps_words and after in known and len(content) >= MIN_WORD and content.isalnum():
        return Verdict.lossless(evidence.OnlySeparators(), covers_unsampled=False)  # `on-hold` to a known `on_hold`
    return Verdict(evidence.SeparatorsMayMatter())
