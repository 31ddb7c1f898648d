"""Finds the rows inside a JSON object that only wraps them: an API's answer, or the columns that pandas writes.

A *page* is an API's answer, such as `{"count": 2, "data": [{"id": 7}, {"id": 8}]}`. `wanted` is the column names that
the dataset expects, in the spelling of `comparable_name`: `order_id` for `Order ID`. We count how many of them a
list's objects have (*inside*), and how many the outermost object has (*outside*).
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from dqx_heal.errors import SourceError
from dqx_heal.sources import json_tables
from dqx_heal.sources.json_scanner import Record
from dqx_heal.sources.json_tables import NAMES_FOR_ROWS, Objects
from dqx_heal.sources.names import comparable_name

FieldPath = tuple[str, ...]

MAX_WRAPPERS = 5  # around one another, as in {"response": {"body": {"data": [...]}}}
_NAME_FOR_ROWS_OR_PARTS = "items"  # may be the rows of a page, or the parts of one order
_ABOUT_A_PAGE = re.compile(r"(^|_)(id|count|total|page|next|previous|cursor|offset|limit|more|status|meta|links)(_|$)")


def unwrap(records: Iterator[Record], wanted: set[str]) -> tuple[Iterator[Record], list[str]]:
    """Return the records that are the rows, and a notice if they were taken out of a wrapper."""
    first_two = list(islice(records, 2))
    all_records = chain(first_two, records)
    if not first_two:
        return all_records, []
    first = first_two[0]
    is_alone = len(first_two) == 1
    if is_alone and (rows := json_tables.rows_of_pandas_columns(first.fields)):
        return _as_records(rows, first), []
    if is_alone and (table := json_tables.table_of_arrays(first.fields, wanted)):
        field, rows = table
        return _as_records(rows, first), [_taken_from((field,))]
    path = _path_to_rows(first.fields, wanted, is_alone)
    if path is None:
        is_the_whole_file = is_alone and not first.is_in_array
        return _unwrap_other_shapes(first, wanted) if is_the_whole_file else (all_records, [])
    return (row for page in all_records for row in _as_records(_rows_at(path, page), page)), [_taken_from(path)]


def _unwrap_other_shapes(record: Record, wanted: set[str]) -> tuple[Iterator[Record], list[str]]:
    """Return the rows of a file's only object, which has no list of objects that are rows."""
    if _is_an_empty_page(record.fields, wanted):
        return iter(()), []
    if table := json_tables.table_below_names(record.fields, wanted):
        field, rows = table
        return _as_records(rows, record), [_taken_from((field,))]
    if (zipped := json_tables.rows_of_column_lists(record.fields)) is not None:
        return _as_records(zipped, record), ["its lists were read as columns. If it is one row, put it in [ ]."]
    if tables := dict(_wrapped_column_lists(record.fields, wanted, _count_wanted([record.fields], wanted), ())):
        path = _require_one_path(list(tables))
        return _as_records(tables[path], record), [f"{_taken_from(path)} If it is one row, put it in [ ]."]
    json_tables.require_one_row(record.fields, wanted)
    return iter([record]), []


def _wrapped_column_lists(
    fields: dict[str, Any], wanted: set[str], wanted_outside: int, above: FieldPath
) -> Iterator[tuple[FieldPath, Objects]]:
    """Yield the path and the rows of `{"data": {"id": [7, 8], "name": ["Ann", "Bo"]}}`.

    The lists must have more wanted columns than the outermost object. If none are wanted, each field on the path must
    be its object's only one, or be named for rows.
    """
    for name, value in fields.items():
        if wanted:
            may_wrap = comparable_name(name) not in wanted
        else:
            may_wrap = len(fields) == 1 or comparable_name(name) in NAMES_FOR_ROWS
        if not (may_wrap and isinstance(value, dict) and len(above) < MAX_WRAPPERS):
            continue
        rows = json_tables.rows_of_column_lists(value)
        if rows is None:
            yield from _wrapped_column_lists(value, wanted, wanted_outside, (*above, name))
        elif not wanted or _count_wanted([value], wanted) > wanted_outside:
            yield (*above, name), rows


def _is_an_empty_page(fields: dict[str, Any], wanted: set[str]) -> bool:
    """Return whether the object has an empty list, and nothing that a row would have, such as an id."""
    others = [comparable_name(name) for name, value in fields.items() if value != []]
    if len(others) == len(fields) or wanted & set(map(comparable_name, fields)):
        return False
    return all(_ABOUT_A_PAGE.search(name) and "id" not in name.split("_") for name in others)


def _taken_from(path: FieldPath) -> str:
    return f"its rows were taken from the field {'.'.join(path)}, and the fields around that were left out."


def _as_records(rows: Objects, wrapper: Record) -> Iterator[Record]:
    return (Record(wrapper.line, wrapper.length // len(rows), row) for row in rows)


def _path_to_rows(fields: dict[str, Any], wanted: set[str], is_alone: bool) -> FieldPath | None:
    """Return the path to the list that holds the rows, or None if the object is itself a row.

    The dataset's columns (`wanted`) decide first: the rows are where most of them are. Failing that, a list's name
    decides, and last the shape of the object. `is_alone` says that the file has no other object.
    """
    lists = {path: rows for path, rows in _lists_of_objects(fields, ()) if comparable_name(path[0]) not in wanted}
    wanted_by_path = {path: _count_wanted(rows, wanted) for path, rows in lists.items()}
    wanted_inside = max(wanted_by_path.values(), default=0)
    wanted_outside = _count_wanted([fields], wanted)
    candidates = {path: rows for path, rows in lists.items() if wanted_by_path[path] == wanted_inside}
    named_for_rows = [path for path in candidates if comparable_name(path[-1]) in NAMES_FOR_ROWS]

    # In the examples below, `wanted` is {"id"}.
    if wanted_inside > wanted_outside:  # {"orders": [{"id": 7}]}
        return _require_one_path(named_for_rows or list(candidates))
    if not (is_alone or _is_only_a_page(fields)):
        return None  # one of many objects, with values of its own: {"id": 7, "name": "Ann", "parts": [{"id": 1}]}
    if wanted_inside < wanted_outside:
        # {"id": 7, "parts": [{"sku": "A"}]} is a row. But in {"id": 7, "data": []}, the id may be a request's.
        empty_pages = [path for path in named_for_rows if not candidates[path]]
        return _require_one_path(empty_pages) if empty_pages and wanted_outside == 1 else None
    # From here on, there are as many wanted columns inside as outside.
    if named_for_rows:  # {"id": 7, "data": [{"id": 1}]}
        return _require_one_path(named_for_rows)
    if not is_alone:
        return None
    filled = [path for path, rows in candidates.items() if rows]
    if wanted_outside == 0:  # no column is known, so we take the only list that has objects
        return filled[0] if len(filled) == 1 else None
    _require_no_page(fields, filled)
    return None


def _require_no_page(fields: dict[str, Any], paths: list[FieldPath]) -> None:
    """Refuse an object that may be a row or a page, given the paths of its lists that have as many columns as it."""
    for path in paths:
        if path == (_NAME_FOR_ROWS_OR_PARTS,) or _is_only_a_page(fields):
            raise SourceError(
                f"it is either one row, or a page with its rows under {'.'.join(path)}. "
                "List the columns in the dataset's `schema`."
            )


def _is_only_a_page(fields: dict[str, Any]) -> bool:
    """Return whether the object has one list of objects, and otherwise only what an API says about a page."""
    others = [name for name, value in fields.items() if not (value and _is_list_of_objects(value))]
    return len(others) == len(fields) - 1 and all(_ABOUT_A_PAGE.search(comparable_name(name)) for name in others)


def _require_one_path(paths: list[FieldPath]) -> FieldPath:
    if len(paths) > 1:
        names = " and ".join(".".join(path) for path in paths[:2])
        raise SourceError(f"its fields {names} each hold such rows. Save each list as a file of its own.")
    return paths[0]


def _lists_of_objects(fields: dict[str, Any], above: FieldPath) -> Iterator[tuple[FieldPath, Objects]]:
    for name, value in fields.items():
        if _is_list_of_objects(value):
            yield (*above, name), [row for row in value if row is not None]
        elif isinstance(value, dict) and len(above) + 1 < MAX_WRAPPERS:
            yield from _lists_of_objects(value, (*above, name))


def _is_list_of_objects(value: Any) -> bool:
    """Return whether the value is a list of objects. A null among them holds nothing, and is passed over."""
    return isinstance(value, list) and {type(item) for item in value} in (set(), {dict}, {dict, type(None)})


def _count_wanted(rows: Objects, wanted: set[str]) -> int:
    return len(wanted & set(map(comparable_name, {name for row in rows for name in row})))


def _rows_at(path: FieldPath, page: Record) -> Objects:
    value: Any = page.fields
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    if not _is_list_of_objects(value):
        raise SourceError(f"the object in line {page.line} has no rows under {'.'.join(path)}, as the first one has.")
    return [row for row in value if row is not None]
