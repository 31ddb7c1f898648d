"""Lists of things that have several standard spellings: countries, their states, currencies, languages and months."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any

import pycountry
from babel import Locale, UnknownLocaleError
from babel.core import get_global
from babel.numbers import get_territory_currencies

from dqx_heal.judgement.texts import has_currency_sign
from dqx_heal.judgement.thresholds import MIN_VALUES_IF_NAMED, MIN_VALUES_IF_UNNAMED, NEARLY_ALL

LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs hr ro hu tr el ru uk id".split()
CodesWithNames = Iterable[tuple[str, str]]  # a thing's code, and a name for it


def _lookup_key(name: str) -> str:
    """Return the name without case, accents or the marks that people leave out: `U.S.A.` is `usa`."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return " ".join(re.sub(r"(?<=\w)[-’'](?=\w)", " ", letters).replace(".", "").replace("&", "and").casefold().split())


def _index_by_name(names: CodesWithNames) -> dict[str, set[str]]:
    codes = defaultdict(set)
    for code, name in names:
        codes[_lookup_key(name)].add(code)
    return codes


@dataclass(frozen=True)
class Register:
    """A list of things, such as countries. `spellings` are the ways in which a column may write them."""

    title: str
    hints: tuple[str, ...]  # words that a column of these is named with
    spellings: Mapping[str, Mapping[str, str]]  # {"alpha_3": {"GB": "GBR", ...}, "name": {...}}
    other_names: Callable[[], CodesWithNames] = tuple
    signs: Callable[[], CodesWithNames] = tuple  # slow to gather, so only a sign is looked up among them

    @cached_property
    def _codes(self) -> dict[str, set[str]]:
        return _index_by_name(
            [*(pair for texts in self.spellings.values() for pair in texts.items()), *self.other_names()]
        )

    @cached_property
    def _codes_by_sign(self) -> dict[str, set[str]]:
        return _index_by_name(self.signs())

    def code_of(self, name: str) -> str | None:
        """Return the code of the thing with this name, unless two things share the name in any of the languages."""
        codes = (self._codes_by_sign if has_currency_sign(name) else self._codes).get(_lookup_key(name), set())
        return min(codes) if len(codes) == 1 else None


@cache
def _locales() -> list[Locale]:
    return [Locale(language) for language in LANGUAGES]


def locale_of(country: str) -> Locale | None:
    """Return the usual locale of the country with this code."""
    try:
        return Locale.parse(f"und_{country}")
    except UnknownLocaleError:
        return None


def _attribute_by_code(things: Iterable[Any], key: str, name: str) -> dict[str, str]:
    return {getattr(thing, key): value for thing in things if (value := getattr(thing, name, None))}


def _country_names() -> Iterator[tuple[str, str]]:
    codes = _attribute_by_code(pycountry.countries, "alpha_2", "name")
    english = Locale("en").territories
    for field in ("official_name", "common_name"):
        yield from _attribute_by_code(pycountry.countries, "alpha_2", field).items()
    for locale in _locales():
        yield from ((code, name) for code, name in locale.territories.items() if code in codes)
    yield from ((code, name.split(" - ")[0]) for code, name in english.items() if code in codes)  # two are `Congo`
    aliases = get_global("territory_aliases")
    yield from ((now[0], old) for old, now in aliases.items() if len(now) == 1 and _is_reserved(old))


def _is_reserved(code: str) -> bool:
    """Tell whether it is a second code of a country, as UK is, and not that of one that no longer exists."""
    return len(code) == 2 and code.isalpha() and not pycountry.historic_countries.get(alpha_2=code)


@cache
def countries() -> Register:
    spellings = {
        name: _attribute_by_code(pycountry.countries, "alpha_2", name) for name in ("alpha_2", "alpha_3", "name")
    }
    usual = {code: Locale("en").territories[code] for code in spellings["name"]}
    return Register("ISO 3166 countries", ("country", "nation"), {"usual name": usual, **spellings}, _country_names)


@cache
def _states() -> list[Register]:
    by_country = defaultdict(list)
    for state in pycountry.subdivisions:
        if not state.parent_code:
            by_country[state.country_code].append(state)
    return [_states_of(country, states) for country, states in sorted(by_country.items())]


def _states_of(country: str, states: list[Any]) -> Register:
    short = {state.code: state.code[3:] for state in states if state.code[3:].isalpha()}  # `US-CA` is `CA`
    spellings = {
        "short code": short,
        "code": _attribute_by_code(states, "code", "code"),
        "name": _attribute_by_code(states, "code", "name"),
    }
    return Register(f"ISO 3166 subdivisions of {country}", ("state", "province", "region", "canton"), spellings)


def _currency_names() -> Iterator[tuple[str, str]]:
    codes = _attribute_by_code(pycountry.currencies, "alpha_3", "name")
    for locale in _locales():
        yield from ((code, name) for code, name in locale.currencies.items() if code in codes)


def _currency_signs() -> Iterator[tuple[str, str]]:
    """Yield each currency with the sign that its own country uses. Many share `$` and `£`, so those name none."""
    for country in countries().spellings["name"]:
        symbols = locale.currency_symbols if (locale := locale_of(country)) else {}
        for code in get_territory_currencies(country):
            if has_currency_sign(symbols.get(code) or ""):
                yield code, symbols[code]


@cache
def currencies() -> Register:
    spellings = {name: _attribute_by_code(pycountry.currencies, "alpha_3", name) for name in ("alpha_3", "name")}
    return Register("ISO 4217 currencies", ("currency", "ccy"), spellings, _currency_names, _currency_signs)


def _month_names() -> Iterator[tuple[str, str]]:
    for locale in _locales():
        for use, width in product(("format", "stand-alone"), ("wide", "abbreviated")):
            yield from ((str(number), name) for number, name in locale.months[use][width].items())


@cache
def months() -> Register:
    english = Locale("en").months["format"]
    spellings = {width: {str(n): name for n, name in english[width].items()} for width in ("wide", "abbreviated")}
    return Register("months", ("month",), spellings, _month_names)


def _language_names() -> Iterator[tuple[str, str]]:
    codes = _attribute_by_code(pycountry.languages, "alpha_3", "alpha_2").values()
    for locale in _locales():
        yield from ((code, locale.languages[code]) for code in codes if code in locale.languages)


@cache
def _languages() -> Register:
    """Return the languages. Book catalogues have codes of their own for some, such as `ger` for `deu`."""
    common = [language for language in pycountry.languages if hasattr(language, "alpha_2")]
    spellings = {name: _attribute_by_code(common, "alpha_2", name) for name in ("alpha_2", "alpha_3", "name")}
    spellings["bibliographic"] = spellings["alpha_3"] | _attribute_by_code(common, "alpha_2", "bibliographic")
    return Register("ISO 639 languages", ("lang",), spellings, _language_names)


def _registers() -> list[Register]:
    return [countries(), currencies(), _languages(), months(), *_states()]


@cache
def _codes_by_name() -> dict[str, dict[str, str]]:
    """Return, for each standard spelling, the code of what it names in each register."""
    codes: dict[str, dict[str, str]] = defaultdict(dict)
    for register in _registers():
        for code, name in (pair for texts in register.spellings.values() for pair in texts.items()):
            codes[name.casefold()][register.title] = code
    return dict(codes)


def register_of_both(name: str, other: str) -> str | None:
    """Return the title of a register in which the two names stand for two things, as Iran and Iraq do."""
    codes = _codes_by_name().get(name.casefold(), {})
    other_codes = _codes_by_name().get(other.casefold(), {})
    return next((title for title, code in codes.items() if other_codes.get(title, code) != code), None)


@dataclass(frozen=True)
class Spelling:
    """One way to write a register's things, such as three-letter country codes in lower case."""

    register: Register
    texts: Mapping[str, str]  # by code

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.texts.values())

    @cached_property
    def in_any_case(self) -> frozenset[str]:
        return frozenset(text.casefold() for text in self.known)

    def explains(self, text: str) -> bool:
        return text.casefold() in self.in_any_case

    def text_for(self, name: str) -> str | None:
        """Return how this spelling writes the thing with that name."""
        return self.texts.get(self.register.code_of(name) or "")


def spellings_of_column(column: str, counts: Counter[str]) -> list[Spelling]:
    """Return the spellings that explain the most good values. `CA` and `DE` are states too, unless the name tells.

    A spelling must explain nearly all distinct values. If the column's name agrees, nearly all rows are enough.
    """
    values = set(counts)
    if len(values) < MIN_VALUES_IF_NAMED or any(character.isdigit() for value in values for character in value):
        return []
    explained = [(values & spelling.known, spelling) for spelling in _all_spellings()]
    fitting = [
        (texts, spelling)
        for texts, spelling in explained
        if any(hint in column.casefold() for hint in spelling.register.hints) and len(texts) >= MIN_VALUES_IF_NAMED
        if max(len(texts) / len(values), sum(counts[text] for text in texts) / counts.total()) >= NEARLY_ALL
    ]
    if not fitting and len(values) >= MIN_VALUES_IF_UNNAMED:
        fitting = [(texts, spelling) for texts, spelling in explained if len(texts) >= NEARLY_ALL * len(values)]
    most = max((len(texts) for texts, _ in fitting), default=0)
    return [spelling for texts, spelling in fitting if len(texts) == most]


@cache
def _all_spellings() -> list[Spelling]:
    cases: list[Callable[[str], str]] = [str, str.lower, str.upper]
    return [
        Spelling(register, {code: case(text) for code, text in texts.items()})
        for register in _registers()
        for texts in register.spellings.values()
        for case in cases
    ]
