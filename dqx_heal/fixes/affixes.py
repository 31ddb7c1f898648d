"""Evidence that text beside a value may go: one unit throughout, or junk."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from dqx_heal.fixes.lexicon import QUALIFIERS, unit_of, units_named_in
from dqx_heal.fixes.samples import Passing
from dqx_heal.fixes.shapes import as_number, exact_shape

Side = Literal["strip_prefix", "strip_suffix"]
MIN_CONSTANT = 20  # distinct values that must all carry an affix before its constancy is evidence
_MEASURE = re.compile(r"(?P<strip_prefix>[^\d-]*?)\s*(?P<number>-?\d[\d.,]*?)\s*(?P<strip_suffix>[^\d.,\s]\D*|)")


@dataclass(frozen=True)
class Licence:
    """Text that a fix may drop, by side, and how well the evidence supports that."""

    texts: dict[Side, tuple[str, ...]]
    confidence: float
    evidence: str
    constant: bool = False

    @property
    def all_texts(self) -> tuple[str, ...]:
        return tuple(text for texts in self.texts.values() for text in texts)


def fits_numbers(numbers: list[float], passing: Passing) -> bool:
    """Whether the numbers lie where the passing ones do, give or take a factor of two."""
    known = passing.numbers
    if len(known) < 3 or not numbers:
        return False
    low, high = known[len(known) // 100], known[-1 - len(known) // 100]
    inside = [n for n in numbers if low - abs(low) / 2 <= n <= high + abs(high)]
    middle, known_middle = sorted(numbers)[len(numbers) // 2], known[len(known) // 2]
    return len(inside) >= 0.9 * len(numbers) and (not known_middle or 0.4 <= middle / known_middle <= 2.5)


def unit_licence(column: str, values: list[str], passing: Passing) -> Licence | None:
    measures = [match for value in values if (match := _MEASURE.fullmatch(value.strip()))]
    sides: tuple[Side, Side] = ("strip_prefix", "strip_suffix")
    spellings = {side: tuple(sorted({m[side].lower() for m in measures if unit_of(m[side])})) for side in sides}
    texts = {side: found for side, found in spellings.items() if found}
    units = {unit for found in texts.values() for text in found if (unit := unit_of(text))}
    if not units:
        return None
    if len(units) > 1:
        return Licence(texts, 0, f"the values carry different units ({', '.join(sorted(units))})")
    [unit] = units
    named = units_named_in(column)
    if unit in named:
        return Licence(texts, 0.97, f"{unit} is the only unit, and the column's name states it")
    if named:
        return Licence(texts, 0, f"the values are in {unit}, but the column's name says {min(named)}")
    numbers = [as_number(m["number"].replace(",", "")) for m in measures if any(unit_of(m[side]) for side in sides)]
    if unit != "m" and fits_numbers([n for n in numbers if n is not None], passing):  # m may mean millions
        return Licence(texts, 0.9, f"{unit} is the only unit, and the numbers fit the passing values")
    return Licence(texts, 0.5, f"nothing shows that the column is measured in {unit}")


def junk_licence(column: str, values: list[str], passing: Passing) -> Licence | None:
    """For the commonest text that stands before or after something that looks like a passing value."""
    found = Counter(affix for value in values if (affix := _affix(value.strip(), passing)))
    if not found:
        return None
    (side, text), count = found.most_common(1)[0]
    words = set(re.findall(r"[^\W\d_]+", text))
    if not words or unit_of(text.strip(" ()[]")) or words & QUALIFIERS or re.search(r"[\d<>~≤≥±?%]", text):
        return None
    texts: dict[Side, tuple[str, ...]] = {side: (text,)}
    if words <= set(re.findall(r"[^\W\d_]+", column.lower())):
        return Licence(texts, 0.95, f"{text!r} only repeats the column's name")
    if len(found) == 1 and count >= MIN_CONSTANT and count >= 0.9 * len(values):
        return Licence(texts, 0.85, f"all {count} sampled values carry {text!r}, so it tells none apart")
    return Licence(texts, 0.5, f"nothing shows that {text!r} is junk", constant=len(found) == 1 and count >= 3)


def _affix(value: str, passing: Passing) -> tuple[Side, str] | None:
    def looks_right(core: str) -> bool:
        return any(map(str.isdigit, core)) and (exact_shape(core) in passing.exact_shapes or core.isdigit())

    cuts = [match.end() for match in re.finditer(r"[^\W\d_]+|\d+|.", value[:80])][:-1]
    for cut in cuts:
        if looks_right(value[cut:]):
            return "strip_prefix", value[:cut].strip().lower()
    for cut in reversed(cuts):
        if looks_right(value[:cut]):
            return "strip_suffix", value[cut:].strip().lower()
    return None


def licences(column: str, values: list[str], passing: Passing) -> list[Licence]:
    return [found for found in (unit_licence(column, values, passing), junk_licence(column, values, passing)) if found]
