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

    wanted = {f"text_{index}": text for index, text in enumerate(texts) if text}  # by the name of its SQL parameter
    patch_test, delivered_test = _cell_tests(fields, list(wanted), or_empty=not all(texts))
    is_patched_sql = "array_contains(map_keys(patch), :column)"
    holds_sql = f"CASE WHEN {is_patched_sql} THEN {patch_test} ELSE d.row_id IS NOT NULL END"
    states_sql = f"(SELECT row_id, key, patch FROM {{states}} WHERE {where}) s"
    delivered_sql = f"(SELECT row_id FROM {{original}} r WHERE {delivered_test}) d"  # few rows, so the join is small
    join_sql = f"SELECT s.row_id, s.key FROM {states_sql} LEFT JOIN {delivered_sql} ON d.row_id = s.row_id"
    sql = f"SELECT row_id, key FROM ({join_sql} WHERE {holds_sql}) matches {order}"
    text_list = {"texts": list(wanted.values())} if wanted else {}
    parameters = {"column": column, **text_list, **wanted, **values}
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
    if isinstance(field.dataType, T.StringType):
        return f"r.{field.name} IN :texts"
    kind = "timestamp" if isinstance(field.dataType, T.TimestampNTZType) else field.dataType.simpleString()
    return f"r.{field.name} IN ({', '.join(f'try_cast(:{name} AS {kind})' for name in parameters)})"
