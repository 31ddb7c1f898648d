"""MERGE, as SQL, so that it runs the same embedded, over Spark Connect and on Databricks."""

import re
from collections.abc import Callable, Iterable
from uuid import uuid4

from pyspark.sql import Column, DataFrame

from dqx_heal.lakehouse.tables import Row, Table
from dqx_heal.lakehouse.text import Types
from dqx_heal.model.sql import quoted


def merge(table: Table, source: DataFrame, on: str, *clauses: str) -> Row:
    """Merge `source` (as `s`) into `table` (as `t`), and return Delta's row counts."""
    view = f"dqx_heal_{uuid4().hex}"
    source.createTempView(view)
    try:
        return table.execute(f"MERGE INTO {table.sql_name} t USING {view} s ON {on} {' '.join(clauses)}")[0]
    finally:
        table.session().catalog.dropTempView(view)


def same(columns: Iterable[str], operator: str = "<=>") -> str:
    """A condition under which nulls match. Where the source has none, `=` joins faster."""
    return " AND ".join(f"t.{quoted(name)} {operator} s.{quoted(name)}" for name in columns)


def with_former(types: Types, former: Callable[[str], Column]) -> tuple[list[Column], str]:
    """Source columns with a target row's expected values, and the condition that it still has them."""
    comparable = [name for name, kind in types.items() if not re.search("map<|variant", kind.simpleString())]
    columns = [former(name).alias(f"__former_{index}") for index, name in enumerate(comparable)]
    return columns, " AND ".join(f"t.{quoted(name)} <=> s.__former_{index}" for index, name in enumerate(comparable))


def update(columns: Iterable[str], when: str = "true") -> str:
    assignments = ", ".join(f"t.{quoted(name)} = s.{quoted(name)}" for name in columns)
    return f"WHEN MATCHED AND {when} THEN UPDATE SET {assignments}"


def insert(columns: Iterable[str], when: str = "true") -> str:
    names = [quoted(name) for name in columns]
    return f"WHEN NOT MATCHED AND {when} THEN INSERT ({', '.join(names)}) VALUES (s.{', s.'.join(names)})"
