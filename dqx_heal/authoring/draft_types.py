"""Proposes a type for a column of text, from its name and what most of its values are."""

import re
from collections import Counter
from collections.abc import Iterable

import pycountry
from pyspark.sql import types as T

from dqx_heal.judgement.texts import has_currency_sign
from dqx_heal.values.characters import in_ascii
from dqx_heal.values.dates import SERIAL, date_readings
from dqx_heal.values.missing import is_missing_marker
from dqx_heal.values.number_proof import NumberEvidence
from dqx_heal.values.numbers import COMMA, POINT, number_readings

MIN_DESCRIBED_SHARE = 0.9  # the share of a column's values that a draft must describe
MIN_STATED_SHARE = 0.25  # of the filled cells, that are no marker such as `N/A`
MOST_NUMBERS = 0.8  # numbers come with more remarks and units than other values do
# The share of rows in pairs such as 1.1 and 1.10 that marks a column as codes. Half-padded measurements reach 0.045.
_MIN_PAIRED_SHARE = 0.06
MONEY_DIGITS = 18
MAX_QUANTITY_DIGITS = 11  # longer runs of digits, all of about one length, are codes

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|guid|index|no|nr|number|code|sku)\W*$|^id[\W_])|[a-z](Id|ID)$")
_CODE_WORDS = {
    "zip",
    "post",
    "postal",
    "zipcode",
    "postcode",
    "phone",
    "tel",
    "mobile",
    "fax",
    "ean",
    "isbn",
    "barcode",
}
_MONEY_WORDS = {"price", "cost", "amount", "fee", "salary", "pay", "wage", "balance", "revenue", "eur", "usd", "gbp"}
_BOOLEAN = re.compile(r"(?i)true|false|t|f|yes|no|y|n|0|1")


def propose_type(name: str, values: Iterable[str | None]) -> T.DataType:
    """Return the type of most values. Markers such as `N/A` do not count, but a column of mostly those is text."""
    counts = Counter(value for value in values if value)
    stated = Counter({text: rows for text, rows in counts.items() if not is_missing_marker(text)})
    if not stated or stated.total() < MIN_STATED_SHARE * counts.total():
        return T.StringType()
    booleans = sum(rows for text, rows in stated.items() if text.strip().lower() in ("true", "false"))
    if booleans >= MIN_DESCRIBED_SHARE * stated.total():
        return T.BooleanType()
    numbers = Counter({in_ascii(text): rows for text, rows in stated.items() if number_readings(text)})
    if numbers.total() >= MOST_NUMBERS * stated.total():
        return _number_type(name, numbers)
    dates = Counter({text: rows for text, rows in stated.items() if set(date_readings(text)) - {SERIAL}})
    if dates.total() < MIN_DESCRIBED_SHARE * stated.total():
        return T.StringType()
    days = sum(rows for text, rows in dates.items() if ":" not in text)
    return T.DateType() if days >= MIN_DESCRIBED_SHARE * dates.total() else T.TimestampType()


def _number_type(name: str, numbers: Counter[str]) -> T.DataType:
    """Return string for codes, a decimal for money, and otherwise long or double."""
    if _are_codes(name, numbers):
        return T.StringType()
    evidence = NumberEvidence.of(numbers)
    mark = COMMA if evidence.witnesses(COMMA) > evidence.witnesses(POINT) else POINT
    decimals = Counter[int]()  # how many rows have so many decimals
    for text, rows in numbers.items():
        if reading := number_readings(text).get(mark):
            decimals[-int(reading.value.as_tuple().exponent)] += rows
    if _names_money(name) and min(decimals) >= 0:  # the count is negative for the likes of `1e3`
        most_decimals = max(decimals) if evidence.witnesses(mark) else 0  # 1.500 alone may be fifteen hundred
        if most_decimals <= 4:
            return T.DecimalType(MONEY_DIGITS, 2 if most_decimals <= 2 else 4)
    if set(decimals) == {0}:
        return T.LongType()
    is_written_like_money = set(decimals) <= {0, 2} and decimals[2] >= MIN_DESCRIBED_SHARE * decimals.total()
    return T.DecimalType(MONEY_DIGITS, 2) if is_written_like_money else T.DoubleType()


def _names_money(name: str) -> bool:
    """Return whether the name has a word for money, or a currency's sign or code. The TOP of `TOP_SPEED` is no code."""
    code = r"(?<=[(\[])[A-Z]{3}(?=[)\]])" if name.isupper() else r"(?<![A-Z])[A-Z]{3}(?![A-Za-z])"
    has_a_code = any(pycountry.currencies.get(alpha_3=word) for word in re.findall(code, name))
    return has_a_code or has_currency_sign(name) or not _MONEY_WORDS.isdisjoint(words_of(name))


def _are_codes(name: str, numbers: Counter[str]) -> bool:
    """Return whether the numbers are really codes, judging by the column's name, their zeros and their length."""
    if ID_NAME.search(name) or _CODE_WORDS.intersection(words_of(name)):
        return True
    with_leading_zero = sum(rows for text, rows in numbers.items() if re.match(r"0\d", text))
    is_over_one_percent = 100 * with_leading_zero > numbers.total()
    if with_leading_zero and (all(map(str.isdigit, numbers)) or is_over_one_percent):
        return True
    if not _names_money(name) and _trailing_zeros_matter(numbers):
        return True
    has_few_lengths = len(set(map(len, numbers))) <= 3
    return has_few_lengths and any(len(text) > MAX_QUANTITY_DIGITS and text.isdigit() for text in numbers)


def _trailing_zeros_matter(numbers: Counter[str]) -> bool:
    """Return whether the likes of `1.1` and `1.10` are both usual, as among versions, sections and periods."""
    longer = [text for text in numbers if re.fullmatch(r"\d+\.[1-9]0", text)]
    return sum(min(numbers[text], numbers[text[:-1]]) for text in longer) > max(1, _MIN_PAIRED_SHARE * numbers.total())


def words_of(name: str) -> list[str]:
    """Split a name such as `unit_price` or `UnitPrice` into its words, in lower case."""
    return [word.lower() for word in re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?=[A-Z][a-z])", " ", name))]


def fits_type(text: str, kind: T.DataType) -> bool:
    """Return whether a cell, in the spelling that ingestion gives it, can be cast to a type that we propose."""
    text = text.strip()
    if isinstance(kind, T.BooleanType):
        return bool(_BOOLEAN.fullmatch(text))
    if isinstance(kind, T.DateType | T.TimestampType):
        # Ingestion writes each date that it can read with its year first, so any other does not fit.
        date = next((date for date in date_readings(text).values() if text[:4] == date.iso[:4]), None)
        if date is None:
            return False
        time_of_day = date.iso[len("2026-03-31 ") :]
        return isinstance(kind, T.TimestampType) or time_of_day in ("", "00:00:00")
    number = number_readings(re.sub(r"^(-?)\.", r"\g<1>0.", text)).get(POINT)  # `.5` as `0.5`
    if number is None or number.group_separator:
        return False
    if isinstance(kind, T.DecimalType):
        decimals = -int(number.value.normalize().as_tuple().exponent)
        return decimals <= kind.scale and number.whole_digits <= kind.precision - kind.scale
    return isinstance(kind, T.DoubleType) or (not number.has_fraction and abs(number.value) < 2**63)
