"""Puts realistic errors into good rows, and takes a true value out of allowed lists, for `dqx-heal evaluate`."""

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from random import Random
from typing import Any

from dqx_heal.model.base import TextRow
from dqx_heal.model.violation import Signature

Miswriting = Callable[[str, Random], str]  # returns the value unchanged where it does not apply
Check = dict[str, Any]  # as in a checks file: {"name": ..., "check": {"function": ..., "arguments": {...}}}


def add_stray_space(value: str, random: Random) -> str:
    return random.choice([f" {value}", f"{value} ", f"{value}\u00a0"])


def change_case(value: str, random: Random) -> str:
    return random.choice([value.upper(), value.lower(), value.title()])


def mistype_letter(value: str, random: Random) -> str:
    indexes = [index for index, char in enumerate(value) if char.isalpha()]
    if not indexes:
        return value
    index = random.choice(indexes)
    typed = random.choice(["", value[index] * 2, random.choice(string.ascii_lowercase)])
    return value[:index] + typed + value[index + 1 :]


def mistype_last_digit(value: str, random: Random) -> str:
    return re.sub(r"\d(?=\D*$)", lambda digit: random.choice(["", digit[0] * 2, "O"]), value)


def add_unit(value: str, random: Random) -> str:
    return f"{value} {random.choice(['pcs', 'pcs', 'k'])}" if re.fullmatch(r"\d+(\.\d+)?", value) else value


def write_decimal_comma(value: str, random: Random) -> str:
    return re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", value)


def write_day_first(value: str, random: Random) -> str:
    return re.sub(r"^(\d{4})-(\d\d)-(\d\d)$", r"\3/\2/\1", value)


def drop_leading_zeros(value: str, random: Random) -> str:
    return re.sub(r"^0+(?=\d+$)", "", value)


MISWRITINGS: tuple[Miswriting, ...] = (
    add_stray_space,
    change_case,
    mistype_letter,
    mistype_last_digit,
    add_unit,
    write_decimal_comma,
    write_day_first,
    drop_leading_zeros,
)


def damage_rows(rows: Sequence[TextRow], columns: Sequence[str], share: float, random: Random) -> list[TextRow]:
    """Return a copy of the rows in which that share of these columns' filled cells is damaged, each at most once."""
    damaged = [dict(row) for row in rows]
    cells = [(index, column) for index, row in enumerate(rows) for column in columns if row[column]]
    still_to_damage = round(share * len(cells))
    for index, column in random.sample(cells, len(cells)):
        if still_to_damage <= 0:
            break
        original = rows[index]
        intact = [name for name in columns if damaged[index][name] == original[name]]
        if column in intact:
            new_cells = _damage_cell(original, column, [name for name in intact if name != column], rows, random)
            still_to_damage -= sum(value != original[name] for name, value in new_cells.items())
            damaged[index] |= new_cells
    return damaged


def _damage_cell(
    row: TextRow, column: str, other_columns: Sequence[str], rows: Sequence[TextRow], random: Random
) -> TextRow:
    """Return the cells that change when one filled cell is damaged.

    Half the time it is miswritten. Otherwise it is copied from another row, swapped, shortened or emptied.
    """
    value = row[column] or ""
    other = random.choice(other_columns or [column])
    index = random.randrange(len(value))
    if random.random() < 0.5:
        miswritten = [miswrite(value, random) for miswrite in MISWRITINGS]
        return {column: random.choice([text for text in miswritten if text != value])}
    from_another_row = {column: random.choice(rows)[column]}
    swapped = {column: row[other], other: value}
    missing_a_character = {column: value[:index] + value[index + 1 :] or None}
    emptied: TextRow = {column: None}
    return random.choice([from_another_row, swapped, missing_a_character, emptied])


def shorten_lists(
    checks: Sequence[Check], rows: Sequence[TextRow], random: Random
) -> tuple[list[Check], dict[str, str]]:
    """Take one value that some rows have out of each allowed list. Return the new checks, and those values by column.

    Rows with that value are then quarantined although they are right, which shows whether a heal leaves them alone.
    The commonest value stays, or too few good rows would be left.
    """
    shortened = deepcopy(list(checks))
    unlisted: dict[str, str] = {}
    for check in (entry["check"] for entry in shortened):
        arguments = check.get("arguments") or {}
        if not (check["function"].endswith("is_in_list") and isinstance(arguments.get("column"), str)):
            continue
        column = arguments["column"].strip("`")
        listed = Signature("", "", check["function"], arguments).allowed  # the values without their SQL quotes
        if candidates := _all_but_commonest(listed, rows, column):
            removed = unlisted.setdefault(column, random.choice(candidates))
            items = zip(arguments["allowed"], listed, strict=True)
            arguments["allowed"] = [item for item, text in items if text != removed]
    return shortened, unlisted


def _all_but_commonest(listed: Sequence[str], rows: Sequence[TextRow], column: str) -> list[str]:
    values = [row.get(column) for row in rows]
    counts = Counter(value for value in values if value in listed)
    return [value for value, _ in counts.most_common()[1:] if value]
