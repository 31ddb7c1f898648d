"""Which units and currencies a text or a column's name may stand for, by the Unicode CLDR.

A unit is named as in the CLDR, such as `mass-gram`, and a currency by its code, such as `EUR`.
"""

import re
from collections import defaultdict
from functools import cache, lru_cache

from babel import Locale, numbers, units

_ENGLISH = Locale("en")
_CASED_PREFIXES = [{letter, letter.upper()} for letter in "mpzyrq"]  # of the SI: milli and mega, pico and peta
_SCALES = re.compile(r"(cent|penny|pence|minor|thousand|million|billion|bp)s?|k|mn|bn", re.I)
_PREFIXED = re.compile(
    r"(?P<quantity>\w+)-(?P<prefix>nano|micro|milli|centi|deci|hecto|kilo|mega|giga|tera)?(?P<unit>.+)"
)


def _spellings() -> list[tuple[str, str]]:
    """Return each way to write a unit or a currency, with the name or code of what it stands for."""
    spellings = [
        (units.format_unit(count, unit, length, locale=locale).replace(str(count), "", 1), unit)
        for locale in map(Locale.parse, ("en_US", "en_GB"))
        for unit in map(str, locale.unit_display_names)
        for length in ("long", "short")
        for count in (1, 2)
    ]
    spellings += [(unit.split("-", 1)[1], unit) for unit in {unit for _, unit in spellings} if unit.count("-") == 1]
    for code, symbol in _ENGLISH.currency_symbols.items():
        spellings += [(text, code) for text in (code, symbol, numbers.get_currency_name(code, 1, "en"))]
    return [(_without_punctuation(text), unit) for text, unit in spellings]


def _without_punctuation(text: str) -> str:
    return re.sub(r"[\s.()\[\]]", "", text)


@cache
def _index() -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """Return the units by their exact spelling, and by their spelling in lower case."""
    exact = defaultdict[str, set[str]](set)
    folded = defaultdict[str, set[str]](set)
    for text, unit in _spellings():
        exact[text].add(unit)
        folded[text.casefold()].add(unit)
    return dict(exact), dict(folded)


@lru_cache(maxsize=4096)
def units_of(text: str) -> frozenset[str]:
    """Return the units for which the text may stand. `mw` is a milliwatt or a megawatt, and `pct` is percent."""
    exact, folded = _index()
    word = _without_punctuation(text)
    lower = word.casefold()
    meanings = exact.get(word) or folded.get(lower)
    is_unknown_or_currency = all(map(_is_currency_code, meanings or ()))
    if word not in exact and len(word) > 2 and is_unknown_or_currency:
        # Try it as a plural: `kms` is kilometres, and `kgs` is kilograms, not the Kyrgyz `KGS`.
        meanings = folded.get(lower.removesuffix("s")) or meanings
    if not meanings and re.fullmatch("[b-df-hj-np-tv-z]{3,}", lower):
        spelt_out = re.compile("[a-z]*".join(lower))  # a word without vowels: `pct` matches `percent`
        meanings = {unit for name in folded if spelt_out.fullmatch(name) for unit in folded[name]}
    return frozenset(meanings or ()) if word else frozenset()


def are_other_units(a: str, b: str) -> bool:
    """Tell whether each text is the exact symbol of a unit, and not of the same one: a megabit is no megabyte."""
    exact, _ = _index()
    if a[1:] == b[1:] and a[1:] in exact and {a[:1], b[:1]} in _CASED_PREFIXES:
        return a in exact or b in exact  # `mW` and `MW`
    return a in exact and b in exact and exact[a].isdisjoint(exact[b])


def conversion_factor(source: str, target: str) -> float | None:
    """Return how many of the target make one of the source, such as 0.001 for `mass-gram` and `mass-kilogram`."""
    from scipy import constants  # slow to import

    first, second = _PREFIXED.fullmatch(source), _PREFIXED.fullmatch(target)
    if not first or not second or first["quantity"] != second["quantity"]:
        return None
    # SciPy has each size in SI units: `constants.kilo` is 1000, and `constants.gram` 0.001. None is for no prefix.
    sizes: dict[str | None, float] = {**vars(constants), "meter": 1, "second": 1, None: 1}
    factor = sizes[first["prefix"]] / sizes[second["prefix"]]
    if first["unit"] == second["unit"]:
        return factor
    if first["unit"] not in sizes or second["unit"] not in sizes:
        return None
    return factor * sizes[first["unit"]] / sizes[second["unit"]]


def is_currency(text: str) -> bool:
    return any(map(_is_currency_code, units_of(text)))


def _is_currency_code(unit: str) -> bool:
    return unit.isupper()


def is_sign_of(sign: str, currency: str) -> bool:
    """Tell whether the sign may stand for this currency, as `$` may be short for `CA$`."""
    return is_currency(sign) and not sign.isalpha() and _ENGLISH.currency_symbols.get(currency, "").endswith(sign)


def words_of(name: str) -> list[str]:
    """Return the words and signs of a column's name: `netPrice_€` has `net`, `Price` and `€`."""
    return re.findall(r"[^\W\d_]+|[^\w\s.()\[\]/-]", re.sub(r"([a-z]{2})([A-Z])", r"\1 \2", name))


def scale_named_in(column: str) -> str | None:
    """Return the word by which a column's name says that it counts parts or multiples of a unit."""
    return next(filter(_SCALES.fullmatch, words_of(re.sub(r"(?i)per[\W_]*cent", "", column))), None)


def units_named_in(column: str) -> list[frozenset[str]]:
    """Return one entry per unit that the name states. A short word inside a name, such as `in`, is no unit."""
    words = words_of(column)
    if "per" in map(str.lower, words):
        return []  # a `price_per_kg` is not in kilograms
    telling = [word for word in words[:-1] if len(word) > 3] + words[-1:]
    return list(filter(None, map(_units_of_word_in_name, telling)))


def _units_of_word_in_name(word: str) -> frozenset[str]:
    """A name's letter case does not tell a currency from a unit: compare `price_kgs` with `WEIGHT_KGS`."""
    return units_of(word.lower()) | units_of(word.upper()) if is_currency(word.upper()) else units_of(word)


def may_differ_by_case(unit: str, column: str) -> bool:
    """Tell whether the unit looks like one in the column's name, but its letter case may make it another."""
    return any(_is_less_likely_meaning(unit, word) or _is_other_unit_by_case(unit, word) for word in words_of(column))


def _is_less_likely_meaning(unit: str, word: str) -> bool:
    """The `mw` of `power_mw` may be `MW` or `mW`. A name is in one case, so we take it for `MW`, and doubt `mW`."""
    in_capitals = units_of(word.upper())
    capitals_narrow_it = in_capitals < units_of(word)  # a proper subset
    less_likely = units_of(word) - in_capitals if capitals_narrow_it else frozenset()
    return bool(units_of(unit)) and units_of(unit).issubset(less_likely)


def _is_other_unit_by_case(unit: str, word: str) -> bool:
    """`Mg` is a megagram, and so not the `mg` of `dose_mg`."""
    return word.casefold() == unit.casefold() and are_other_units(unit, word)
