"""Reads one text as a number, in every way that it can be read. `number_proof` chooses among the readings."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from dqx_heal.values.characters import MAX_LENGTH, in_ascii

POINT = "."
COMMA = ","
OTHER_MARK = {POINT: COMMA, COMMA: POINT}

_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE]-?[0-9]+)?")
_MAY_BE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*")
_AMOUNT = re.compile(
    r"(?P<negative>[-(]?)"  # a minus, or a bookkeeper's bracket
    r"(?:[$€£¥] ?|[A-Z]{3} )?"  # `$`, `EUR `
    r"(?P<number>[-+]?\d[\d.,' ]*?(?:[eE][-+]?\d+)?)"  # loosely, since `number_readings` reads it next
    r"(?: ?[$€£¥%]| [A-Z]{3})?"  # `%`, ` EUR`
    r"\)?"
)
_ZEROS = {"k": 3, "thousand": 3, "m": 6, "mn": 6, "mio": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}
# An optional symbol, a number and a word of _ZEROS: `$90k`, `1,5 mio.`
_WITH_MAGNITUDE = re.compile(rf"[^\w\s.,-]? ?(?P<number>-?[\d.,]+) ?(?P<magnitude>{'|'.join(_ZEROS)})\.?")
_TRAILING_MINUS = re.compile(r"^(\D*(?:\d[\d.,' ]*)?\d)-$")  # but `980.-` is a price without cents
_NOTATION_OF_AN_AMOUNT = re.compile(r"\(.+\)|-[$€£¥].+|-?\d[.,]\d+[eE][-+]?\d+")  # `(7.50)`, `-$7`, `3.1E+06`
_MAX_DIGITS = 20  # on either side of the decimal point
_INDIAN_GROUPS = r"[1-9]\d?(?:,\d\d)+,\d{3}"  # 12,34,567


def _grammar(decimal_mark: str) -> re.Pattern[str]:
    """Return the pattern of a number with this decimal mark. The other mark, a space or `'` may group thousands."""
    # One to three digits, and then groups of three that all follow the same separator: `1,250,000`.
    groups = rf"[1-9]\d{{0,2}}(?P<separator>[{OTHER_MARK[decimal_mark]} '])\d{{3}}(?:(?P=separator)\d{{3}})*"
    if decimal_mark == POINT:
        groups += f"|{_INDIAN_GROUPS}"
    fraction = rf"(?:[{decimal_mark}](?P<fraction>\d+))?"
    return re.compile(rf"(?P<sign>[-+]?)(?P<whole>\d+|{groups}){fraction}(?P<exponent>[eE][-+]?\d{{1,3}})?")


_GRAMMARS = {mark: _grammar(mark) for mark in (POINT, COMMA)}


@dataclass(frozen=True)
class NumberReading:
    """One way to read a text as a number."""

    plain: str  # with a decimal point and without grouping: `1.250,75` gives `1250.75`
    group_separator: str  # what groups the thousands, or ""
    has_fraction: bool
    whole_digits: int  # how many digits stand before the decimal mark

    @property
    def value(self) -> Decimal:
        return Decimal(self.plain)


def number_readings(text: str) -> dict[str, NumberReading]:
    """Return the number under each decimal mark that can read the text. `1.500` has two readings, `1.5` one."""
    if len(text) > MAX_LENGTH:
        return {}
    text = in_ascii(text)
    readings = {}
    for mark, grammar in _GRAMMARS.items():
        if match := grammar.fullmatch(text):
            digits = re.sub(r"\D", "", match["whole"])
            fraction = f".{match['fraction']}" if match["fraction"] else ""
            readings[mark] = NumberReading(
                plain=match["sign"] + digits + fraction + (match["exponent"] or ""),
                group_separator=match["whole"].strip("0123456789")[:1],
                has_fraction=bool(fraction),
                whole_digits=len(digits),
            )
    return readings


def numbers_by_mark(text: str) -> dict[str, float]:
    """Return the number under each decimal mark that can read the text: `1,250` is 1250 or 1.25.

    `+49 30` and `007,1` are codes, and give no number.
    """
    if re.match(r"\+|-?0\d", text):
        return {}
    return {mark: float(reading.plain) for mark, reading in number_readings(text).items()}


def may_be_thousands(text: str) -> bool:
    """Return whether the text is like `1.500`, whose point may start decimals or group thousands."""
    return bool(_MAY_BE_THOUSANDS.fullmatch(text))


def amount_readings(text: str) -> dict[str, Decimal]:
    """Return the number in the likes of `$7`, `7 EUR`, `7%` or `(7)`, under each decimal mark that can read it.

    The unit is dropped, so the result serves for comparing only.
    """
    amount = _AMOUNT.fullmatch(in_ascii(text)) if len(text) <= MAX_LENGTH else None
    if not amount:
        return {}
    sign = -1 if amount["negative"] else 1
    return {mark: sign * reading.value for mark, reading in number_readings(amount["number"]).items()}


def _with_minus_in_front(text: str) -> str:
    """Return a bookkeeper's `60.00-` as `-60.00`, and any other text as it is."""
    return _TRAILING_MINUS.sub(r"-\1", text)


def is_negative(text: str) -> bool:
    """Return whether the text is written as a negative amount, such as `-2 kg`, `$-2`, `(2)` or `2-`."""
    text = _with_minus_in_front(in_ascii(text))
    return bool(re.match(r"\W*-\W*\d", text)) or any(amount < 0 for amount in amount_readings(text).values())


def notation_readings(text: str, as_share: bool = False, marks: Collection[str] = (POINT, COMMA)) -> list[Decimal]:
    """Return the numbers for a notation such as `60.00-`, `(7.50)`, `-$7`, `980.-`, `.30`, `1 1/2` or `3.1E+06`.

    A number in a usual spelling gives none. With `as_share`, `45%` gives 0.45. `marks` are the decimal marks to try.
    """
    text = in_ascii(text)
    rewritten = _in_usual_spelling(text)
    is_share = as_share and text.endswith("%")
    if not (is_share or rewritten != text or _NOTATION_OF_AN_AMOUNT.fullmatch(text)):
        return []
    readings = amount_readings(rewritten).items()
    numbers = [number for mark, number in readings if mark in marks and abs(number.adjusted()) < _MAX_DIGITS]
    return [number / 100 if is_share else number for number in numbers]


def _in_usual_spelling(text: str) -> str:
    """Rewrite the notations that `amount_readings` cannot read."""
    if mixed := re.fullmatch(r"(\d{1,9}) (\d\d?)/([1-9]\d?)", text):  # `1 1/2` to `1.500000`
        whole, numerator, denominator = map(int, mixed.groups())
        return f"{whole + numerator / denominator:.6f}"
    text = re.sub(r"^(?=[.,]\d)", "0", text)  # `.30` to `0.30`
    text = re.sub(r"(?<=\d)([.,])[-\u2013\u2014]+$", r"\g<1>0", text)  # `980.-` to `980.0`
    return _with_minus_in_front(text)


def magnitude_readings(text: str, marks: Collection[str] = (POINT, COMMA)) -> list[tuple[Decimal, int]]:
    """Return each number that the likes of `$90k` can stand for, with the count of zeros that its letter adds."""
    match = _WITH_MAGNITUDE.fullmatch(text.lower())
    if not match:
        return []
    zeros = _ZEROS[match["magnitude"]]
    readings = number_readings(match["number"]).items()
    return [(reading.value.scaleb(zeros), zeros) for mark, reading in readings if mark in marks]


def as_number(text: str | None) -> float | None:
    """Return the value of a plainly written number, such as `-12.5`, and None for any other text."""
    return float(text) if text and _PLAIN.fullmatch(text) else None


def as_whole_number(plain: str) -> str | None:
    """Return `12` for `12.0`. Return None for a fraction, and for `5.01E+12`, whose last digits are unknown."""
    value = Decimal(plain)
    all_digits_are_written = int(value.as_tuple().exponent) <= 0
    return str(int(value)) if all_digits_are_written and value == int(value) else None
