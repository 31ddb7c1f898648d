"""Per-row guards on inferred fixes: no step may destroy or invent information."""

import re
from collections.abc import Sequence
from functools import reduce
from operator import add, or_

from pyspark.sql import Column
from pyspark.sql import functions as F

from dqx_heal.fixes.lexicon import PLACEHOLDERS
from dqx_heal.fixes.vocabulary import Cells, any_of, is_empty, trimmed
from dqx_heal.model import steps as s

_NEGATIVE = (
    r"^[^\p{L}\p{N}]*[-−–(][\s\p{Sc}]*[.,]?\d[\d.,' ]*(\)|$|[^\d.,' )-])(?![\s-]*\d)|[\s\p{L}]\s+[-−]\d|\d\s*[-−]\s*$"
)
_FRACTION = r"^\D*(?:\d{1,3}(?:[,.' ]\d{3})+|\d*)[.,](\d+)\D*$"


def substance(value: Column) -> Column:
    """What a value says apart from layout: its letters, digits and symbols in order, its sign and its decimals."""
    kept = F.lower(F.regexp_replace(value, r"[^\p{L}\p{M}\p{N}\p{Sc}\p{Sm}\p{So}%‰?]", ""))
    decimals = F.length(F.regexp_extract(value, _FRACTION, 1))
    return F.concat_ws(" ", kept, value.rlike(_NEGATIVE).cast("string"), decimals.cast("string"))


def _digits(value: Column) -> Column:
    return F.regexp_replace(substance(value), r"^\S*", F.regexp_replace(value, r"\D", ""))


def _fields(pattern: str) -> set[str]:
    letters = set(re.sub(r"'[^']*'|[^A-Za-z]", "", pattern))
    return {"H" if letter == "h" else letter for letter in letters - {"a"}}


def keeps_the_moment(step: s.ReformatDate) -> bool:
    """Whether the date keeps all its fields and gains none: no guessed century, half of day or zone."""
    patterns = step.from_format, step.to_format
    if any(("y" in p and "yyyy" not in p) or ("h" in p and "a" not in p) for p in patterns):
        return False
    read, written = map(_fields, patterns)
    return read <= written and written - read <= ({"s", "S"} if "m" in read else set())


def step_keeps(step: s.ValueStep, before: Column, after: Column, may_drop: Sequence[str]) -> Column:
    match step:
        case s.ReformatDate():
            return F.lit(keeps_the_moment(step))
        case s.ReformatNumber():
            return F.lit(True)
        case s.Pad():
            return F.lit(step.op == "pad_left" and step.fill == "0") & before.rlike(r"^\d+$")
        case s.MapValues():
            return _digits(before) == _digits(after)
    if not may_drop:
        return substance(before) == substance(after)
    junk = any_of(may_drop)
    without = [F.regexp_replace(trimmed(before), end, "") for end in (rf"\s*{junk}$", rf"^{junk}\s*")]
    return substance(after).isin(*map(substance, [*without, before]))


def row_keeps(before: Cells, after: Cells) -> Column:
    """No value is nulled, emptied or made from a placeholder. It may move to another of these cells."""

    def filled(cells: Cells) -> Column:
        return reduce(add, [(~is_empty(value)).cast("int") for value in cells.values()])

    plain = [F.lower(trimmed(value)) for value in before.values()]
    stands_in = reduce(or_, [value.isin(*sorted(PLACEHOLDERS)) for value in plain]).eqNullSafe(True)
    return (filled(after) >= F.greatest(filled(before), F.lit(1))) & ~stands_in
