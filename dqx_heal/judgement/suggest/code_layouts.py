"""Suggests a value made to fit what all the good ones share: their prefix, or their places for digits."""

import re
from collections.abc import Iterator

from rapidfuzz.distance import Prefix

from dqx_heal.judgement.suggest.guess import FlaggedColumn, Guess
from dqx_heal.judgement.texts import tidy
from dqx_heal.judgement.thresholds import MIN_PEERS
from dqx_heal.model.reasons.reason import Cell
from dqx_heal.model.reasons.suggested import Abbreviates
from dqx_heal.model.shapes import exact_shape

_DIGITS_BY_LOOK = str.maketrans("OoIl", "0011")


def suggest(value: str, column: FlaggedColumn) -> Iterator[Guess]:
    if not column.signature.describes_form or column.signature.allowed or len(column.known) < MIN_PEERS:
        return
    text = tidy(value)
    if (padded := _with_prefix_and_zeros(text, column)) != text:
        yield Guess(padded, "format", cost=1, why=Abbreviates(value=Cell(column=column.name, value=value)))
    if (with_digits := _with_digits_for_letters(text, column)) != text:
        yield Guess(with_digits, "near_spelling", cost=1)


def _with_prefix_and_zeros(text: str, column: FlaggedColumn) -> str:
    """Make `ORD-0012` of `12`, among codes like `ORD-0034`. Return the text itself if it cannot be made to fit."""
    prefix, width = column.cached(_find_prefix_and_width)
    rest = text.removeprefix(prefix)
    if not (prefix and rest[:1].isalnum()):
        return text
    result = prefix + (rest.zfill(width) if rest.isdigit() else rest)
    return result if not column.good.is_code or len(result) == len(column.known[0]) else text


def _with_digits_for_letters(text: str, column: FlaggedColumn) -> str:
    """Make `AB-103` of `AB-1O3`, if all good values have that shape. Otherwise return the text itself."""
    if len(column.good.exact_shapes) != 1 or len(shape := min(column.good.exact_shapes)) != len(text):
        return text
    result = "".join(
        c.translate(_DIGITS_BY_LOOK) if symbol == "9" else c for c, symbol in zip(text, shape, strict=True)
    )
    return result if exact_shape(result) == shape and any(map(str.isdigit, text)) else text


def _find_prefix_and_width(column: FlaggedColumn) -> tuple[str, int]:
    """Return the shared prefix, and the width to which zeros fill the rest (or 0): `ORD-` and 4 for `ORD-0034`."""
    first, last = min(column.known), max(column.known)  # what these two begin with, all do
    match = re.match(r"\D*[^\w\s]", first[: Prefix.similarity(first, last)])
    prefix = match[0] if match else ""
    is_padded = column.good.is_code and any(value.startswith(f"{prefix}0") for value in column.known)
    return prefix, len(column.known[0]) - len(prefix) if is_padded else 0
