"""Builds MERGE statements as SQL, which runs the same embedded, over Spark Connect and on Databricks.

In every part of a statement, `t` is the table and `s` is the source.
"""

from collections.abc import Collection, Iterable

from pyspark.sql import DataFrame

from dqx_heal.lakehouse.backend.tables import Row, Table
from dqx_heal.model.sql_quoting import identifier


def merge(table: Table, source: DataFrame, on: str, *clauses: str) -> Row:
    """Merge `source` into `table`, and return Delta's row counts."""
    return table.change(lambda backend: backend.merge(source, on, clauses))


def join_condition(columns: Iterable[str], operator: str = "<=>") -> str:
    """Return a join condition on these columns. By default nulls match; if the source has none, `=` is faster."""
    return " AND ".join(f"{identifier(name, 't.')} {operator} {identifier(name, 's.')}" for name in columns)


def fingerprint(columns: Iterable[str], table: str = "") -> str:
    """Return SQL for a hash of a row's values, by which a MERGE can tell that the row has not changed."""
    texts = ", ".join(f"CAST({identifier(name, table)} AS STRING)" for name in columns)
    return f"md5(to_json(array({texts})))"


def has_fingerprint(columns: Iterable[str], expected: str) -> str:
    """Return a condition that the table's row has this fingerprint. The null test saves hashing unmatched rows."""
    return f"{expected} IS NOT NULL AND {fingerprint(columns, 't.')} = {expected}"


def update(columns: Iterable[str], when: str = "true") -> str:
    """Return a clause that copies these columns into a matched row."""
    assignments = ", ".join(f"{identifier(name)} = {identifier(name, 's.')}" for name in columns)
    return f"WHEN MATCHED AND {when} THEN UPDATE SET {assignments}"


def insert(columns: Collection[str], when: str = "true") -> str:
    """Return a clause that inserts an unmatched row with these columns."""
    names = ", ".join(identifier(name) for name in columns)
    values = ", ".join(identifier(name, "s.") for name in columns)
    return f"WHEN NOT MATCHED AND {when} THEN INSERT ({names}) VALUES ({values})"
