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
from dqx_heal.model.lesson import LESSON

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
_QUALIFIER = re.compile(r"[^\W\d_]{2,}[- ]?")


def guesses_for(value: str | None, column: FlaggedColumn) -> list[Guess]:
    if not value or not tidy(value):
        return []
    return [guess for suggest in SUGGESTERS for guess in suggest(value, column) if guess.value not in ("", value)]


def doubted(guess: Guess, value: str, column: FlaggedColumn) -> Guess:
    """Lower the fit of a guess that drops another unit, or what stands before a word, as in `unpaid` or `not paid`."""
    text, meant = folded(value), folded(guess.value)
    drops_qualifier = meant[:1].isalpha() and text.endswith(meant) and _QUALIFIER.fullmatch(text.removesuffix(meant))
    is_doubtful = drops_qualifier or quantities.drops_unit(value, guess.value, column)
    is_known = guess.kind in ("library", LESSON)
    return guess._replace(fit=min(guess.fit, POOR_FIT)) if is_doubtful and not is_known else guess
