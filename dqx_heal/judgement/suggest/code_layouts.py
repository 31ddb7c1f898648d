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
    prefix, width = column.prepared(_find_prefix_and_width)
    rest = text.removeprefix(prefix)
    if prefix and rest[:1].isalnum():
        result = prefix + (rest.zfill(width) if rest.isdigit() else rest)  # `12` among codes like `ORD-0034`
        if result != text and (not column.good.is_code or len(result) == len(column.known[0])):
            yield Guess(result, "format", 1, Abbreviates(value=Cell(column=column.name, value=value)))
    if len(column.good.exact_shapes) == 1 and len(shape := min(column.good.exact_shapes)) == len(text):
        result = "".join(
            c.translate(_DIGITS_BY_LOOK) if place == "9" else c for c, place in zip(text, shape, strict=True)
        )
        if result != text and exact_shape(result) == shape and any(map(str.isdigit, text)):
            yield Guess(result, "near_spelling", 1)  # `AB-1O3` is `AB-103`


def _find_prefix_and_width(column: FlaggedColumn) -> tuple[str, int]:
    """Return the shared prefix, and the width to which zeros fill the rest (or 0): `ORD-` and 4 for `ORD-0034`."""
    first, last = min(column.known), max(column.known)  # what these two begin with, all do
    match = re.match(r"\D*[^\w\s]", first[: Prefix.similarity(first, last)])
    prefix = match[0] if match else ""
    is_padded = column.good.is_code and any(value.startswith(f"{prefix}0") for value in column.known)
    return prefix, len(column.known[0]) - len(prefix) if is_padded else 0
