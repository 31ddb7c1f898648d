"""Phone numbers, and identifiers with check digits. A valid one may be laid out anew; a digit is never corrected."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import phonenumbers
from phonenumbers import PhoneNumberFormat
from stdnum import ean, iban, imei, isbn, isin, issn, lei, luhn

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.texts import count_digits
from dqx_heal.judgement.thresholds import MAX_TRIALS, MIN_NATIONAL_NUMBERS

MIN_DIGITS = 7
MIN_VALID = 0.95  # the share of the good values that a scheme must explain
_WITH_CHECK_DIGIT = {
    "IBANs": iban,
    "ISBNs": isbn,
    "ISINs": isin,
    "ISSNs": issn,
    "LEIs": lei,
    "IMEIs": imei,
    "EANs": ean,
}
_PHONE_LAYOUTS = (PhoneNumberFormat.E164, PhoneNumberFormat.INTERNATIONAL)


@dataclass(frozen=True)
class Scheme:
    """One kind of identifier in one layout, such as IBANs without spaces."""

    title: str
    write: Callable[[str], str | None]  # returns a valid identifier as the column writes it


def scheme_of(good: Sequence[str]) -> tuple[Scheme, Trials] | None:
    """Return the first scheme under which the good values are valid, and laid out as it lays them out."""
    if not all(count_digits(value) >= MIN_DIGITS for value in good[:5]):  # a quick way out for most columns
        return None
    tried = good[:MAX_TRIALS]
    for scheme in (*_phone_schemes(good), *_check_digit_schemes(good)):
        trials = Trials.of(scheme.write(re.sub(r"[-\s]", "", value)) == value for value in tried)
        if trials.accuracy >= MIN_VALID:
            return scheme, trials
    return None


def _check_digit_schemes(good: Sequence[str]) -> Iterator[Scheme]:
    if all(len(isbn.compact(value)) == 13 for value in good):  # then an ISBN-10 is converted, too
        yield Scheme("ISBNs", lambda value: isbn.to_isbn13(isbn.compact(value)) if isbn.is_valid(value) else None)
    for title, module in _WITH_CHECK_DIGIT.items():
        for layout in ("compact", "format"):
            if hasattr(module, layout):
                yield Scheme(title, partial(_write_if_valid, module, layout))
    yield Scheme("numbers with a Luhn check digit", partial(_write_luhn, set(map(len, good))))


def _write_if_valid(module: ModuleType, layout: str, value: str) -> str | None:
    return str(getattr(module, layout)(value)) if value[:1].isalnum() and module.is_valid(value) else None


def _write_luhn(lengths: set[int], value: str) -> str | None:
    digits = re.sub(r"(?<=\d)[- ](?=\d)", "", value)
    return digits if len(digits) in lengths and luhn.is_valid(digits) else None


def _phone_schemes(good: Sequence[str]) -> Iterator[Scheme]:
    numbers = [_parse_phone(value, None) for value in good]
    codes = {number.country_code or 0 for number in numbers if number}
    is_one_country = len(codes) == 1 and len(good) >= MIN_NATIONAL_NUMBERS  # so `+` may be left out
    region = phonenumbers.region_code_for_country_code(min(codes)) if is_one_country else None
    for layout in _PHONE_LAYOUTS if codes else ():
        yield Scheme("phone numbers", partial(_write_phone, region, layout))


def _parse_phone(value: str, region: str | None) -> phonenumbers.PhoneNumber | None:
    """Return the valid number that the value is. With words, such as an extension, it is more than a number."""
    try:
        number = phonenumbers.parse(value, region) if re.fullmatch(r"\(?\+?[\d(][-\d ()./]+", value) else None
    except phonenumbers.NumberParseException:
        return None
    return number if number and phonenumbers.is_valid_number(number) else None


def _write_phone(region: str | None, layout: int, value: str) -> str | None:
    """Return the number in this layout. Return None if it is invalid, or if a `+` before it gives another valid one."""
    number = _parse_phone(value, region)
    with_plus = _parse_phone(f"+{value}", None)
    if not number or with_plus not in (None, number):
        return None
    return phonenumbers.format_number(number, layout)


def contradicts_country(before: str, after: str, country: str) -> bool:
    """Tell whether a phone number without a country code was given that of another country than this one."""
    number = None if "+" in before else _parse_phone(after, None)
    return number is not None and number.country_code != phonenumbers.country_code_for_region(country)


def is_valid_identifier(value: str) -> bool:
    """Tell whether the value is an international phone number, or an identifier whose check digit is right."""
    if count_digits(value) < MIN_DIGITS:
        return False
    return bool(_parse_phone(value, None)) or any(
        module.is_valid(value) for module in (*_WITH_CHECK_DIGIT.values(), luhn)
    )
