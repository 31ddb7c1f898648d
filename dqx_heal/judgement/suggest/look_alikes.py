"""Suggests Latin letters for the Cyrillic and Greek ones that are drawn alike."""

from collections.abc import Iterator

from dqx_heal.judgement.suggest.guess import FlaggedColumn, Guess
from dqx_heal.judgement.texts import tidy
from dqx_heal.model.reasons.suggested import HasLookAlikes

_CYRILLIC = str.maketrans("АВСЕНІЈКМОРЅТХУасеіјорѕху", "ABCEHIJKMOPSTXYaceijopsxy")
_GREEK = str.maketrans("ΑΒΕΗΙΚΜΝΟΡΤΧΥΖον", "ABEHIKMNOPTXYZov")


def suggest(value: str, column: FlaggedColumn) -> Iterator[Guess]:
    text = tidy(value)
    result = text.translate(_CYRILLIC).translate(_GREEK)
    if result != text and (result in column.known or (column.signature.describes_form and result.isascii())):
        yield Guess(result, kind="near_spelling", cost=0, why=HasLookAlikes())
