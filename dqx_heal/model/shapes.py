"""What a value looks like: `AB-1234` has the exact shape `AA-9999`, the shape `A-9` and the form `A-9999`."""

import re
from itertools import groupby

from dqx_heal.model.sql_quoting import literal

_NINES = str.maketrans("012345678", "9" * 9)


def exact_shape(value: str) -> str:
    """Return the value with 9 for each digit, A for each capital and a for each other letter."""
    symbols = []
    for character in value:
        if character.isnumeric():
            symbols.append("9")
        elif character.isupper():
            symbols.append("A")
        elif character.isalpha():
            symbols.append("a")
        else:
            symbols.append(character)
    return "".join(symbols)


def shape(value: str) -> str:
    """Return the exact shape, with each run of digits or letters as one symbol."""
    return "".join(symbol if symbol in "9Aa" else "".join(run) for symbol, run in groupby(exact_shape(value)))


def form(value: str, with_letters: bool) -> str:
    """Return the value with 9 for each digit and, unless the letters are to stay, A or a for each run of letters."""
    masked = value.translate(_NINES)
    return masked if with_letters else re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", masked))


def form_sql(value: str, with_letters: bool) -> str:
    masked = f"translate({value}, '012345678', '999999999')"
    runs = f"regexp_replace(regexp_replace({masked}, {literal('[A-Z]+')}, 'A'), {literal('[a-z]+')}, 'a')"
    return masked if with_letters else runs


def letters_of(value: str) -> str:
    return "".join(filter(str.isalpha, value)).casefold()


def letter_groups(value: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", value)


def digit_groups(value: str) -> list[str]:
    return re.findall(r"\d+", value)


def stratum_of(value: str | None) -> tuple[object, ...]:
    """Return a key that separates values which could need different fixes.

    It has the value's form, its unit, and whether each of its first two numbers is too large to be a month.
    So `5 kg` and `5 lb` get different keys, and so do `13/02/2026` and `11/02/2026`.
    """
    text = value or ""
    numbers = digit_groups(text)
    may_have_unit = len(numbers) == 1 and not text[0].isalpha()
    exceeds_12 = [len(number) == 2 and number > "12" for number in numbers[:2]]
    return form(text, with_letters=may_have_unit), *exceeds_12
