"""General knowledge about words: units, placeholders, qualifiers and English spelling."""

import re
from functools import cache

from spellchecker import SpellChecker

# One line per unit; its spellings are separated by commas.
_UNITS = """
oz, ounce, ounces, fl oz, floz | lb, lbs, pound, pounds | kg, kgs, kilo, kilos, kilogram, kilograms
g, gr, gram, grams | mg, milligram, milligrams | ton, tons, tonne, tonnes
l, ltr, litre, litres, liter, liters | ml, millilitre, millilitres, milliliter, milliliters | cl | gal, gallon, gallons
mm, millimetre, millimetres, millimeter, millimeters | cm, centimetre, centimetres, centimeter, centimeters
m, metre, metres, meter, meters | km, kms, kilometre, kilometres, kilometer, kilometers
in, inch, inches | ft, foot, feet | yd, yard, yards | mi, mile, miles | sqft, sq ft | sqm, m2, m²
ms, millisecond, milliseconds | s, sec, secs, second, seconds | min, mins, minute, minutes
h, hr, hrs, hour, hours | day, days | wk, wks, week, weeks | mo, month, months | yr, yrs, year, years
%, pct, percent, per cent, percentage | °c, celsius | °f, fahrenheit | mph | kph, km/h, kmh | rpm | bpm
kb, kilobytes | mb, megabytes | gb, gigabytes | tb, terabytes | w, watt, watts | kw | kwh | v, volt, volts
kcal, calories | pc, pcs, piece, pieces, unit, units, ea, each
usd, $, us$, dollar, dollars | eur, €, euro, euros | gbp, £ | jpy, ¥, yen | chf | inr, ₹ | cad | aud
"""
UNITS = {
    spelling.strip(): unit.split(",")[0].strip()
    for unit in re.split(r"[|\n]", _UNITS.strip())
    for spelling in unit.split(",")
}
PLACEHOLDERS = ("n/a", "n.a.", "#n/a", "null", "nan", "none", "unknown", "missing", "tbd", "tba", "tbc", "-", "--", "?")
# Words that change what the value beside them means.
QUALIFIERS = frozenset(
    """not no non un ex old new former test dummy fake temp tmp draft void cancelled canceled deleted invalid
    dup duplicate approx about circa ca est estimated min max over under from to plus minus neg cr dr refund
    k m mn b bn thousand million billion am pm""".split()
)


def unit_of(text: str) -> str | None:
    return UNITS.get(text.strip().lower().replace(".", ""))


def units_named_in(column: str) -> set[str]:
    """Units that a column's name states. `in` is taken for the preposition unless it ends the name."""
    words = re.findall(r"[a-z]+|[%$€£]", re.sub(r"([a-z])([A-Z])", r"\1 \2", column).lower())
    last = len(words) - 1
    return {UNITS[w] for i, w in enumerate(words) if w in UNITS and (i == last or w not in ("in", "min", "unit"))}


@cache
def _dictionary() -> SpellChecker:
    return SpellChecker()


def is_word(text: str) -> bool:
    return text.lower() in _dictionary()
