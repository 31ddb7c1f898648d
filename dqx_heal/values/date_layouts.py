"""Lists every date pattern that fits a text, however unusual. Only a person's example can choose among so many."""

import re
from collections.abc import Iterator
from itertools import product

from dqx_heal.model.date_patterns import MONTHS

MAX_LENGTH = 40

# The orders in which fields may stand, as `field_letters` writes them. `a` is AM or PM, and `S` parts of a second.
_DAY_ORDERS = ("", "yMd", "dMy", "Mdy", "My", "yM", "Md", "dM", "M")
_TIME_ORDERS = ("", "Hm", "Hms", "HmsS", "ha", "hma", "hmsa")
_ORDERS = {
    *map("".join, product(_DAY_ORDERS, _TIME_ORDERS)),
    *map("".join, product(_TIME_ORDERS, _DAY_ORDERS)),
    "MdHmsy",  # as the Unix command `date` writes it
}
_BEGINNINGS = {order[:end] for order in _ORDERS for end in range(len(order) + 1)}
_FIELDS_BY_DIGITS = {
    1: "M d H h",
    2: "M d yy H h mm ss",
    3: "SSS Hmm",
    4: "yyyy HHmm",
    6: "yyMMdd ddMMyy MMddyy yyyyMM HHmmss SSSSSS",
    8: "yyyyMMdd ddMMyyyy MMddyyyy",
    12: "yyyyMMddHHmm",
    14: "yyyyMMddHHmmss",
}
_MONTH_NAMES = {*MONTHS, *(month[:3] for month in MONTHS)}


def possible_patterns(text: str) -> Iterator[str]:
    """Yield the patterns with the layout of the text. `parse_date` tells which of them give a real date."""
    if len(text) <= MAX_LENGTH:
        yield from _completions(re.findall(r"[0-9]+|[A-Za-z]+|.", text, re.DOTALL), "", "")


def field_letters(pattern: str) -> str:
    """Return one letter for each field of a pattern: `dd/MM/yyyy` gives `dMy`."""
    return "".join(re.findall(r"([A-Za-z])\1*", re.sub("'[^']*'", " ", pattern)))


def _completions(tokens: list[str], pattern: str, order: str) -> Iterator[str]:
    """Yield each way to extend `pattern` over the remaining tokens. `order` has its `field_letters` so far."""
    if not tokens:
        if order and order in _ORDERS:
            yield pattern
        return
    for field in _fields_for(tokens[0]):
        longer_order = order + field_letters(field)
        if longer_order in _BEGINNINGS:
            yield from _completions(tokens[1:], pattern + field, longer_order)


def _fields_for(token: str) -> list[str]:
    if not token.isascii():
        return []
    if token.isdigit():
        return _FIELDS_BY_DIGITS.get(len(token), "").split()
    if token.title() in _MONTH_NAMES:
        return ["MMM" if len(token) == 3 else "MMMM"]
    if token.isalpha():
        return ["a" if token.upper() in ("AM", "PM") else f"'{token}'"]
    return [token] if token in "-/.,: " else []
