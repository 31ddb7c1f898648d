"""Finds waiting rows by the value of one cell, without reading whole rows."""

from collections.abc import Iterable, Sequence

from pyspark.sql import types as T

from dqx_heal.lakehouse.backend.tables import Row, stream_over
from dqx_heal.lakehouse.control.archive import COLUMN_NAME, RAW
from dqx_heal.lakehouse.control.queue import Queue

_NESTED = (T.ArrayType, T.MapType, T.StructType, T.VariantType, T.BinaryType)


def rows_that_may_hold(
    queue: Queue, column: str, texts: Sequence[str | None], where: str, order: str, **values: object
) -> dict[str, str]:
    """Find the rows that match `where` and may have one of the `texts` in `column`. Return their keys by row id.

    `where` and `order` are SQL on the queue's states, and `values` are their parameters.
    The result can hold too many rows, because SQL casts more freely than we do and cannot look into a struct. So
    the caller must compare each row's text after reading it.

    A cell that a fix has changed is compared in the state's `patch`. Any other is compared as it was delivered: in
    RAW if it did not fit its type, and else in the typed fields that have held the column (see `archive`).
    """
    all_fields = queue.rows.fields() if queue.has_rows() else []
    fields = [field for field in all_fields if field.metadata[COLUMN_NAME] == column]
    if not fields or any(isinstance(field.dataType, _NESTED) for field in fields):
        return _keys_by_id(queue.query(f"SELECT row_id, key FROM {{table}} WHERE {where} {order}", **values))

    # The texts are bound twice: as the list `:texts`, and one by one as `:text_0`, ... for the casts to other types.
    text_by_parameter = {f"text_{index}": text for index, text in enumerate(texts) if text}
    patch_matches, delivered_matches = _cell_tests(fields, list(text_by_parameter), or_empty=not all(texts))
    # The delivered rows are filtered before the join, so that it is small.
    sql = f"""SELECT row_id, key FROM (
        SELECT s.row_id, s.key
        FROM (SELECT row_id, key, patch FROM {{states}} WHERE {where}) s
        LEFT JOIN (SELECT row_id FROM {{original}} r WHERE {delivered_matches}) d ON d.row_id = s.row_id
        WHERE CASE WHEN array_contains(map_keys(patch), :column) THEN {patch_matches} ELSE d.row_id IS NOT NULL END
    ) matches {order}"""
    parameters = {"column": column, "texts": list(text_by_parameter.values()), **text_by_parameter, **values}
    used = {name: value for name, value in parameters.items() if f":{name}" in sql}  # DuckDB refuses any other
    return _keys_by_id(stream_over({"states": queue.table, "original": queue.rows.table}, sql, used))


def _cell_tests(fields: Sequence[T.StructField], parameters: Sequence[str], or_empty: bool) -> tuple[str, str]:
    """Return two SQL conditions for a wanted cell: one on a state's `patch`, and one on the delivered row `r`."""
    patch_tests = []
    delivered_tests = []
    if parameters:
        patch_tests.append("patch[:column] IN :texts")
        delivered_tests.append(f"r.{RAW}[:column] IN :texts")
        delivered_tests += [_equals_any(field, parameters) for field in fields]
    if or_empty:
        patch_tests.append("coalesce(patch[:column], '') = ''")
        as_text = ", ".join(f"CAST(r.{field.name} AS STRING)" for field in fields)
        delivered_tests.append(f"coalesce(r.{RAW}[:column], {as_text}, '') = ''")
    return " OR ".join(patch_tests), " OR ".join(delivered_tests)


def _keys_by_id(rows: Iterable[Row]) -> dict[str, str]:
    return {row["row_id"]: row["key"] for row in rows}


def _equals_any(field: T.StructField, parameters: Sequence[str]) -> str:
    """Return a condition such as `r.FIELD IN (try_cast(:text_0 AS int), try_cast(:text_1 AS int))`."""
    if isinstance(field.dataType, T.StringType):
        return f"r.{field.name} IN :texts"
    kind = "timestamp" if isinstance(field.dataType, T.TimestampNTZType) else field.dataType.simpleString()
    return f"r.{field.name} IN ({', '.join(f'try_cast(:{name} AS {kind})' for name in parameters)})"
