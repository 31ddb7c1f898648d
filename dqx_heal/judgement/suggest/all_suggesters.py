"""The list of suggesters, and the doubts that hold for the guesses of all of them."""

import re

from dqx_heal.judgement.suggest import (
    abbreviations,
    code_layouts,
    inner_values,
    look_alikes,
    near_spellings,
    notations,
    quantities,
    reformatting,
    standard_names,
    taught_values,
)
from dqx_heal.judgement.suggest.guess import POOR_FIT, FlaggedColumn, Guess
from dqx_heal.judgement.texts import folded, tidy
from dqx_heal.judgement.witnesses.lossless import without_idle_marks
from dqx_heal.model.lesson import LESSON
from dqx_heal.model.reasons.suggested import HasOtherUnit

SUGGESTERS = (
    taught_values.suggest,
    standard_names.suggest,
    reformatting.suggest,
    quantities.suggest,
    notations.suggest,
    code_layouts.suggest,
    look_alikes.suggest,
    near_spellings.suggest,
    abbreviations.suggest,
    inner_values.suggest,
)
_QUALIFIER = re.compile(r"[^\W\d_]{2,}[- ]")  # a word, as in `not paid` and `Res-Repair`
_PREFIX = re.compile(r"[^\W\d_]{2,}")  # the `un` of `unpaid`. A single extra letter counts as a typo
_NEGATING_SIGN = re.compile(r"[-!~¬≠\u2010-\u2014\u2212] ?")


def guesses_for(value: str | None, column: FlaggedColumn) -> list[Guess]:
    if not value or not tidy(value):
        return []
    return [guess for suggest in SUGGESTERS for guess in suggest(value, column) if guess.value not in ("", value)]


def with_lowered_fit(guess: Guess, value: str, column: FlaggedColumn) -> Guess:
    """Lower the fit of a guess that drops another unit, the `minus` of `minus 3.5`, or the `un` of `unpaid`.

    The fit, from 0 to 1, is how much of the cell the guess accounts for. A lower one lowers the guess's score.
    """
    if guess.kind in ("library", LESSON) or isinstance(guess.why, HasOtherUnit):
        return guess
    # A `format` guess that gives a reason has interpreted the words, as when `7pm` becomes `19:00`.
    ignores_words = guess.kind == "inner_value" or (guess.kind == "format" and not guess.why)
    drops_word = ignores_words and quantities.drops_word(value, guess.value, column)
    fit_of_quantity = POOR_FIT if drops_word or quantities.drops_unit(value, guess.value, column) else 1
    return guess._replace(fit=min(guess.fit, fit_of_quantity, _fit_of_last_word(value, guess.value)))


def _fit_of_last_word(value: str, guessed: str) -> float:
    """Return how well the guess fits, if it is the end of the value. `unpaid` and `!paid` may be its very opposite."""
    text = _bare_text(value)
    word = _bare_text(guessed)
    if not (word[:1].isalpha() and text.endswith(word)):
        return 1
    dropped = text.removesuffix(word)
    if _PREFIX.fullmatch(dropped):
        may_be_coincidence = len(dropped) > len(word)  # `Kentucky` happens to end in its code, `KY`
        return POOR_FIT if may_be_coincidence else 0
    if _NEGATING_SIGN.fullmatch(dropped):
        return 0
    return POOR_FIT if _QUALIFIER.fullmatch(dropped) else 1


def _bare_text(text: str) -> str:
    """Return the text folded, and without the meaningless marks around it: `'Paid';` gives `paid`."""
    *_, innermost = without_idle_marks(folded(text))
    return innermost
