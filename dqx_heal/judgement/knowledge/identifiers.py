"""Phone numbers, and identifiers with check digits. A valid one may be laid out anew; a digit is never corrected."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import phonenumbers
from phonenumbers import PhoneNumberFormat
from stdnum import ean, iban, imei, isbn, isin, issn, lei, luhn

from dqx_heal.judgement.rehearsal import MAX_TRIALS, Rehearsal

MIN_DIGITS = 7
MIN_NATIONAL = 20  # good numbers, all of one country, before one without a prefix is taken to be from there too
_CHECKED = {"IBANs": iban, "ISBNs": isbn, "ISINs": isin, "ISSNs": issn, "LEIs": lei, "IMEIs": imei, "EANs": ean}
_LAYOUTS = (PhoneNumberFormat.E164, PhoneNumberFormat.INTERNATIONAL)


@dataclass(frozen=True)
class Scheme:
    title: str
    written: Callable[[str], str | None]  # a valid identifier as the column writes it


def scheme_of(good: Sequence[str]) -> tuple[Scheme, Rehearsal] | None:
    """The first under which the good values are valid, and come back as they were once their separators are gone."""
    if not all(sum(map(str.isdigit, value)) >= MIN_DIGITS for value in good[:5]):
        return None
    tried = good[:MAX_TRIALS]
    for scheme in (*_phones(good), *_checked(good)):
        right = sum(scheme.written(re.sub(r"[-\s]", "", value)) == value for value in tried)
        if right >= 0.95 * len(tried):
            return scheme, Rehearsal(right, len(tried))
    return None


def _checked(good: Sequence[str]) -> Iterator[Scheme]:
    if all(len(isbn.compact(value)) == 13 for value in good):
        yield Scheme("ISBNs", lambda value: isbn.to_isbn13(isbn.compact(value)) if isbn.is_valid(value) else None)
    for title, module in _CHECKED.items():
        for layout in ("compact", "format"):
            yield from [Scheme(title, partial(_valid, module, layout))] if hasattr(module, layout) else []
    yield Scheme("numbers with a Luhn check digit", partial(_luhn, set(map(len, good))))


def _valid(module: ModuleType, layout: str, value: str) -> str | None:
    return str(getattr(module, layout)(value)) if value[:1].isalnum() and module.is_valid(value) else None


def _luhn(lengths: set[int], value: str) -> str | None:
    digits = re.sub(r"(?<=\d)[- ](?=\d)", "", value)
    return digits if len(digits) in lengths and luhn.is_valid(digits) else None


def _phones(good: Sequence[str]) -> Iterator[Scheme]:
    numbers = [_phone(value, None) for value in good]
    codes = {number.country_code or 0 for number in numbers if number}
    at_home = len(codes) == 1 and len(good) >= MIN_NATIONAL
    region = phonenumbers.region_code_for_country_code(min(codes)) if at_home else None
    for layout in _LAYOUTS if codes else ():
        yield Scheme("phone numbers", partial(_dialled, region, layout))


def _phone(value: str, region: str | None) -> phonenumbers.PhoneNumber | None:
    """Words, and with them an extension, make it more than a number."""
    try:
        number = phonenumbers.parse(value, region) if re.fullmatch(r"\(?\+?[\d(][-\d ()./]+", value) else None
    except phonenumbers.NumberParseException:
        return None
    return number if number and phonenumbers.is_valid_number(number) else None


def _dialled(region: str | None, layout: int, value: str) -> str | None:
    number = _phone(value, region)
    return phonenumbers.format_number(number, layout) if number else None
