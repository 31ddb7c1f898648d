"""Realistic ways to spoil a good value. Each returns the value unchanged where it does not apply."""

import re
from collections.abc import Callable
from random import Random

Damage = Callable[[str, Random], str | None]


def stray_space(value: str, random: Random) -> str:
    return random.choice([f" {value}", f"{value} ", f"{value}\u00a0"])


def wrong_case(value: str, random: Random) -> str:
    return random.choice([value.upper(), value.lower(), value.title()])


def typo(value: str, random: Random) -> str:
    letters = [index for index, char in enumerate(value) if char.isalpha()]
    if not letters:
        return value
    at = random.choice(letters)
    return (
        value[:at] + random.choice(["", value[at] * 2, random.choice("abcdefghijklmnopqrstuvwxyz")]) + value[at + 1 :]
    )


def wrong_digit(value: str, random: Random) -> str:
    return re.sub(r"\d(?=\D*$)", lambda digit: random.choice(["", digit[0] * 2, "O"]), value)


def missing(value: str, random: Random) -> str | None:
    return random.choice([None, None, "N/A"])


def unit(value: str, random: Random) -> str:
    return f"{value} {random.choice(['pcs', 'pcs', 'k'])}" if re.fullmatch(r"\d+(\.\d+)?", value) else value


def decimal_comma(value: str, random: Random) -> str:
    return re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", value)


def day_first(value: str, random: Random) -> str:
    return re.sub(r"^(\d{4})-(\d\d)-(\d\d)$", r"\3/\2/\1", value)


def lost_zeros(value: str, random: Random) -> str:
    return re.sub(r"^0+(?=\d+$)", "", value)


DAMAGES: tuple[Damage, ...] = (
    stray_space,
    wrong_case,
    typo,
    wrong_digit,
    missing,
    unit,
    decimal_comma,
    day_first,
    lost_zeros,
)


def damaged(value: str, random: Random) -> str | None:
    return random.choice([spoilt for damage in DAMAGES if (spoilt := damage(value, random)) != value])
