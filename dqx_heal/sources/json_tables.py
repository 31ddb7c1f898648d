"""Finds the rows of a lone JSON object that holds a table in another shape than a list of objects.

`fields` is that object. `wanted` is the column names that the dataset expects, without letter case and spacing, as
`comparable_name` gives them: `Order ID` is `order_id`.
"""

from itertools import zip_longest
from typing import Any, TypeGuard

from dqx_heal.errors import SourceError
from dqx_heal.sources.batches import require_distinct
from dqx_heal.sources.names import comparable_name

Objects = list[dict[str, Any]]

NAMES_FOR_ROWS = {"data", "results", "result", "records", "rows", "value", "values", "hits"}
_ADVICE = "Save the rows as an array of objects. If it is one row, put it in [ ]."


def rows_of_pandas_columns(fields: dict[str, Any]) -> Objects:
    """Return the rows of `{"id": {"0": 7, "1": 8}, ...}`, and none for anything else."""
    index = next(iter(fields.values()), None)
    if not isinstance(index, dict) or not all(map(str.isdigit, index)):
        return []
    if not all(isinstance(column, dict) and column.keys() == index.keys() for column in fields.values()):
        return []
    return [{name: column[label] for name, column in fields.items()} for label in index]


def table_of_arrays(fields: dict[str, Any], wanted: set[str]) -> tuple[str, Objects] | None:
    """Return the field and the rows of `{"columns": ["id"], "data": [[7], [8]]}`, and None for anything else."""
    names = fields.get("columns")
    if not _are_names(names) or "columns" in wanted:
        return None
    for field, rows in fields.items():
        is_a_table = isinstance(rows, list) and all(isinstance(row, list) and len(row) == len(names) for row in rows)
        if is_a_table and comparable_name(field) in NAMES_FOR_ROWS:
            require_distinct(names)
            return field, [dict(zip(names, row, strict=True)) for row in rows]
    return None


def table_below_names(fields: dict[str, Any], wanted: set[str]) -> tuple[str, Objects] | None:
    """Return the field and the rows of `{"values": [["id"], [7], [8]]}`. The header must have a wanted name."""
    if wanted & set(map(comparable_name, fields)):
        return None
    for field, arrays in fields.items():
        if not (isinstance(arrays, list) and {type(array) for array in arrays} == {list}):
            continue
        names, *rows = arrays
        if _are_names(names) and wanted & set(map(comparable_name, names)):
            require_distinct(names)
            if any(len(row) > len(names) for row in rows):
                raise SourceError(f"an array under {field} has more values than the first has names.")
            return field, [dict(zip_longest(names, row)) for row in rows]
        if comparable_name(field) in NAMES_FOR_ROWS:
            raise SourceError(
                f"its field {field} holds arrays, and the first is not known to be their header. "
                f"If it is, name one of its columns as the key. Otherwise: {_ADVICE}"
            )
    return None


def rows_of_column_lists(fields: dict[str, Any]) -> Objects | None:
    """Return the rows of `{"id": [7, 8], "name": ["Ann", "Bo"]}`, and None for anything else."""
    columns = fields.values()
    if not all(isinstance(column, list) for column in columns) or len(set(map(len, columns))) != 1:
        return None
    if all(column and isinstance(column[0], dict | list) for column in columns):
        return None
    return [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]


def require_one_row(fields: dict[str, Any], wanted: set[str]) -> None:
    """Refuse an object of like objects, as `{"a7": {"name": "Ann"}, "a8": {"name": "Bo"}}` is.

    It is a table and not one row, but we cannot tell whether its keys name the rows or the columns.
    """
    values = list(fields.values())
    if not values or not all(isinstance(value, dict) for value in values):
        return
    if len(values) == 1:
        if not wanted & set(map(comparable_name, fields)):
            require_one_row(values[0], wanted)  # the only field may be a wrapper
    elif _share_most_keys(values):
        raise SourceError(
            f"it is an object of {len(values):,} like objects: rows keyed by an id, or columns keyed by an index. "
            + _ADVICE
        )


def _share_most_keys(objects: Objects) -> bool:
    shared_keys = set(objects[0]).intersection(*objects)
    return 2 * len(shared_keys) > min(map(len, objects))


def _are_names(value: Any) -> TypeGuard[list[str]]:
    return isinstance(value, list) and {type(name) for name in value} == {str}
