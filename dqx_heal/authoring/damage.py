"""The ways in which real tables are damaged: a value is miswritten, lost or misplaced, or a list lacks a true one."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from random import Random
from typing import Any

from dqx_heal.model.base import Text
from dqx_heal.model.violation import Signature

Miswriting = Callable[[str, Random], str]  # returns the value unchanged where it does not apply
Check = dict[str, Any]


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


def unit(value: str, random: Random) -> str:
    return f"{value} {random.choice(['pcs', 'pcs', 'k'])}" if re.fullmatch(r"\d+(\.\d+)?", value) else value


def decimal_comma(value: str, random: Random) -> str:
    return re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", value)


def day_first(value: str, random: Random) -> str:
    return re.sub(r"^(\d{4})-(\d\d)-(\d\d)$", r"\3/\2/\1", value)


def lost_zeros(value: str, random: Random) -> str:
    return re.sub(r"^0+(?=\d+$)", "", value)


MISWRITINGS: tuple[Miswriting, ...] = (
    stray_space,
    wrong_case,
    typo,
    wrong_digit,
    unit,
    decimal_comma,
    day_first,
    lost_zeros,
)


def _spoilt(row: Text, name: str, others: Sequence[str], rows: Sequence[Text], random: Random) -> Text:
    """New cells for one that has a value. Half are miswritten, and the rest are spread over the other four ways."""
    value, other = row[name] or "", random.choice(others or [name])
    at = random.randrange(len(value))
    if random.random() < 0.5:
        return {name: random.choice([text for way in MISWRITINGS if (text := way(value, random)) != value])}
    ways: list[Text] = [
        {name: random.choice(rows)[name]},
        {name: row[other], other: value},
        {name: value[:at] + value[at + 1 :] or None},
        {name: None},
    ]
    return random.choice(ways)


def damaged(rows: Sequence[Text], columns: Sequence[str], share: float, random: Random) -> list[Text]:
    """The rows with that share of these columns' filled cells spoilt, each at most once."""
    spoilt = [dict(row) for row in rows]
    cells = [(index, name) for index, row in enumerate(rows) for name in columns if row[name]]
    wanted = round(share * len(cells))
    for index, name in random.sample(cells, len(cells)):
        if wanted <= 0:
            break
        whole = [own for own in columns if spoilt[index][own] == rows[index][own]]
        if name in whole:
            new = _spoilt(rows[index], name, [own for own in whole if own != name], rows, random)
            wanted -= sum(value != rows[index][own] for own, value in new.items())
            spoilt[index] |= new
    return spoilt


def shortened(checks: Sequence[Check], rows: Sequence[Text], random: Random) -> tuple[list[Check], dict[str, str]]:
    """The checks with one value that the rows have taken out of each allowed list, and those values by column.

    The commonest value stays, or too few good rows would be left.
    """
    own, unlisted = deepcopy(list(checks)), dict[str, str]()
    for check in (entry["check"] for entry in own):
        arguments = check.get("arguments") or {}
        if check["function"].endswith("is_in_list") and isinstance(column := arguments.get("column"), str):
            listed = Signature("", "", check["function"], arguments).allowed
            if rarer := _rarer(listed, rows, column := column.strip("`")):
                gone = unlisted.setdefault(column, random.choice(rarer))
                arguments["allowed"] = [
                    item for item, text in zip(arguments["allowed"], listed, strict=True) if text != gone
                ]
    return own, unlisted


def _rarer(listed: Sequence[str], rows: Sequence[Text], column: str) -> list[str]:
    counts = Counter(value for row in rows if (value := row.get(column)) in listed)
    return [value for value, _ in counts.most_common()[1:] if value]
