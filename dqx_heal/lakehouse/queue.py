"""The review queue: one row per quarantined row, with its current status and its whole story.

It is partitioned by `shelf`. Shelf 0 holds the rows of the next pass; a pass moves those it settles
to the shelf of its own number. One atomic overwrite does that, whatever the size of the history.
"""

from collections.abc import Iterator, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from dqx_heal.lakehouse import records
from dqx_heal.lakehouse.merge import merge
from dqx_heal.lakehouse.records import MOMENT
from dqx_heal.lakehouse.tables import Row, Table
from dqx_heal.model.sql import literal
from dqx_heal.model.status import PENDING, WAITING

ONCE_MERGED = ("action", "merged_key", "merged_hash", "replaced")

CELLS = pa.map_(pa.string(), pa.string())
NAMES = pa.list_(pa.string())
CHANGE = pa.struct(
    {
        "fix_id": pa.string(),
        "signature": pa.string(),
        "source": pa.string(),
        "method": pa.string(),
        "confidence": pa.float64(),
        "evidence": pa.string(),
        "run_id": pa.string(),
        "cells": CELLS,
    }
)
SCHEMA = pa.schema(
    {
        "row_id": pa.string(),
        "key": pa.string(),  # the business key as it was quarantined
        "status": pa.string(),
        "signature": pa.string(),  # the violation under which a reviewer finds the row
        "reason": pa.string(),
        "retry_count": pa.int32(),
        "original": CELLS,
        "patch": CELLS,
        "first_violations": NAMES,
        "violations": NAMES,
        "rules_changed": pa.bool_(),
        "tried": NAMES,
        "history": pa.list_(CHANGE),
        "proposed": pa.list_(CHANGE),  # what the gate holds back
        "may_replace": pa.bool_(),  # a person agreed to replace a target row of unknown age
        "action": pa.string(),  # insert, update or none, once merged
        "merged_key": pa.string(),
        "merged_hash": pa.string(),
        "replaced": CELLS,  # the target row before an update, for undo
        "delivered_at": MOMENT,
        "queued_at": MOMENT,
        "updated_at": MOMENT,
        "run_id": pa.string(),
        "pass_no": pa.int64(),
        "shelf": pa.int64(),
    }
)
SPARK_SCHEMA = from_arrow_schema(SCHEMA)
CHANGES = SPARK_SCHEMA["history"].dataType


def _patched(name: str, patch: str, unpatched: str) -> str:
    """A patch may set a cell to null, so its key decides."""
    return f"IF(map_contains_key({patch}, {literal(name)}), {patch}[{literal(name)}], {unpatched})"


def cell(name: str, patch_column: str = "patch") -> Column:
    """The current text of one cell of a queue row."""
    return F.expr(_patched(name, patch_column, f"original[{literal(name)}]"))


def next_cell(name: str) -> Column:
    """A cell of a staged row, with this pass's changes."""
    return cell(name, "next_patch")


def with_next_texts(rows: DataFrame, columns: Sequence[str]) -> DataFrame:
    """Look each cell of a staged row up once, into `next_texts`. A map is searched from its start every time."""
    listed = [literal(name) for name in columns]
    searched = ", ".join(f"original[{name}]" for name in listed)
    in_order = f"IF(map_keys(original) = array({', '.join(listed)}), map_values(original), array({searched}))"
    patched = [_patched(name, "next_patch", f"next_texts[{index}]") for index, name in enumerate(columns)]
    rows = rows.withColumn("next_texts", F.expr(in_order))
    return rows.withColumn("next_texts", F.expr(f"array({', '.join(patched)})"))


def shaped(rows: DataFrame, *also: str, **values: Column) -> DataFrame:
    """The queue's columns, and those named in `also`: from `values`, else from `rows`, else null."""
    # Under its final name, a value would hide the column of `rows` from a lambda in a later value.
    source = {name: name for name in rows.columns} | {name: f"__new_{name}" for name in values}
    return rows.withColumns({source[name]: value for name, value in values.items()}).selectExpr(
        *[f"CAST({source.get(f.name, 'NULL')} AS {f.dataType.simpleString()}) AS {f.name}" for f in SPARK_SCHEMA],
        *[f"{source[name]} AS {name}" for name in also],
    )


class Queue:
    def __init__(self, table: Table) -> None:
        self.table = table

    def create(self) -> None:
        records.create(self.table, SCHEMA, ["shelf"])

    def read(self) -> DataFrame:
        return self.table.read()

    def in_play(self) -> DataFrame:
        """The rows that the current pass handles."""
        return self.read().where("shelf = 0")

    def pending(self) -> DataFrame:
        return self.in_play().where(F.col("status") == PENDING)

    def waiting(self) -> DataFrame:
        return self.read().where((F.col("shelf") != 0) & F.col("status").isin(*WAITING))

    def add(self, rows: DataFrame) -> None:
        records.write_rows(self.table, rows)

    def update(self, rows: DataFrame) -> None:
        merge(self.table, rows, "t.row_id = s.row_id", "WHEN MATCHED THEN UPDATE SET *")

    def settle(self, rows: DataFrame | Table, pass_no: int) -> None:
        """Replace the rows in play. Doing so twice for one pass changes nothing."""
        if isinstance(rows, Table):
            records.copy_shelves(rows, self.table, [0, pass_no])
        else:
            records.write_rows(self.table, shaped(rows), [0, pass_no])

    def stamp(self) -> str:
        """Changes when any row does."""
        return str(self.table.stamp())

    def query(self, sql: str, **values: object) -> list[Row]:
        """SQL over `{table}`, which has every column but `original` and `replaced`."""
        return self.table.query(sql, **values)

    def stories(self, where: str = "true", **values: object) -> Iterator[Row]:
        """Whole rows, with `original` as text. `where` may end in ORDER BY and LIMIT."""
        return self.table.stream(f"SELECT * FROM {{table}} WHERE {where}", **values)

    def counts(self, where: str = "true") -> dict[str, int]:
        found = self.query(f"SELECT status, count(*) AS n FROM {{table}} WHERE {where} GROUP BY status")
        return {row["status"]: row["n"] for row in found}
