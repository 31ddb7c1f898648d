"""A struct's fields as cells of their own, named like `address.zip`. The struct's cell holds JSON text."""

import json
from collections.abc import Iterable
from typing import Any

from dqx_heal.model.base import Text


class Number(str):
    """A number as it was written."""


def dumped(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumped(name)}:{dumped(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumped, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def _object(text: str | None) -> dict[str, Any]:
    try:
        found = json.loads(text or "{}", parse_float=Number, parse_int=Number, parse_constant=Number)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def _place(name: str, cells: Text) -> tuple[str, list[str]] | None:
    """The column that `name` is a field of, and the way down to it."""
    column = next((column for column in cells if name.startswith(f"{column}.")), None)
    return None if column is None or name in cells else (column, name[len(column) + 1 :].split("."))


def with_fields(cells: Text, names: Iterable[str]) -> Text:
    """With a cell for each of `names` that is a field."""
    found = dict(cells)
    for name in names:
        if place := _place(name, cells):
            value: Any = _object(cells[place[0]])
            for step in place[1]:
                value = value.get(step) if isinstance(value, dict) else None
            found[name] = None if value is None else str(value) if isinstance(value, str) else dumped(value)
    return found


def patched(cells: Text, patch: Text) -> Text:
    """With the patch applied in its order, each field into its struct's text."""
    found = dict(cells)
    for name, text in patch.items():
        if place := _place(name, cells):
            inner = whole = _object(found[place[0]])
            for step in place[1][:-1]:
                inner[step] = inner[step] if isinstance(inner.get(step), dict) else {}
                inner = inner[step]
            inner[place[1][-1]] = text
            name, text = place[0], dumped(whole)
        found[name] = text
    return found
