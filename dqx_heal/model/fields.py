"""Treats a struct's fields as cells of their own, named like `address.zip`. The struct's cell holds JSON text."""

import json
from collections.abc import Iterable
from typing import Any

from dqx_heal.model.base import TextRow


class Number(str):
    """A JSON number, kept as text so that no digit is lost."""


def to_json(value: Any) -> str:
    """Write a value as compact JSON, in which each `Number` keeps its spelling."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{to_json(name)}:{to_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def _parse_struct(text: str | None) -> dict[str, Any]:
    """Return the fields of a struct's cell. A cell that holds no JSON object has none."""
    try:
        parsed = json.loads(text or "{}", parse_float=Number, parse_int=Number, parse_constant=Number)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _locate_field(name: str, cells: TextRow) -> tuple[str, list[str]] | None:
    """Return the column that `name` is a field of, and the path inside it. Return None if it names no field."""
    column = next((column for column in cells if name.startswith(f"{column}.")), None)
    if column is None or name in cells:
        return None
    return column, name.removeprefix(f"{column}.").split(".")


def with_fields(cells: TextRow, names: Iterable[str]) -> TextRow:
    """Return the cells, and a further one for each of `names` that is a field."""
    result = dict(cells)
    for name in names:
        if location := _locate_field(name, cells):
            column, path = location
            result[name] = _read_field(cells[column], path)
    return result


def _read_field(struct_text: str | None, path: list[str]) -> str | None:
    value: Any = _parse_struct(struct_text)
    for part in path:
        value = value.get(part) if isinstance(value, dict) else None
    if value is None:
        return None
    return str(value) if isinstance(value, str) else to_json(value)


def patched(cells: TextRow, patch: TextRow) -> TextRow:
    """Return the cells with the patch applied, in its order. A field is written into its struct's text."""
    result = dict(cells)
    for name, text in patch.items():
        if location := _locate_field(name, cells):
            column, path = location
            result[column] = _write_field(result[column], path, text)
        else:
            result[name] = text
    return result


def _write_field(struct_text: str | None, path: list[str], text: str | None) -> str:
    struct = _parse_struct(struct_text)
    parent = struct
    for part in path[:-1]:
        if not isinstance(parent.get(part), dict):
            parent[part] = {}
        parent = parent[part]
    parent[path[-1]] = text
    return to_json(struct)
