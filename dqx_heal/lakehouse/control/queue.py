"""The queue: each quarantined row, stored once in the table `rows`, and its state, in the narrow table `queue`.

The states are partitioned by `shelf`. Shelf 0 holds the states that the next pass handles. A pass moves the states
that it settles to the shelf with its own number. That takes one atomic overwrite of two partitions, however long the
history is. A row that arrived after the last settled pass has no stored state yet, and counts as pending.

    Event                                  The row's state
    Pass 4 appends the row to `rows`       None is stored. It is made up on reading, as pending
    Pass 4 ends, and the row is escalated  On shelf 4
    Pass 6 takes a person's decision       On shelf 0, as pending
    Pass 6 ends, and the row is merged     On shelf 6

Until it is migrated, an older store is read as it is. Format 1 has no `rows` table: each state holds its row as a map
of texts in `original`, and the target's earlier row in `replaced`. `read_full_rows` gives every format that shape.
"""

from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from dqx_heal.lakehouse.backend import cache
from dqx_heal.lakehouse.backend.tables import Row, Table, in_parts, stream_over
from dqx_heal.lakehouse.control import records
from dqx_heal.lakehouse.control.archive import COLUMN_NAME, RAW, Archive, archived_row_as_text, slots
from dqx_heal.lakehouse.control.records import MOMENT
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import Types, with_columns
from dqx_heal.model.base import TextRow
from dqx_heal.model.fields import patched
from dqx_heal.model.status import PENDING, WAITING

CELLS = pa.map_(pa.string(), pa.string())
NAMES = pa.list_(pa.string())
CHANGE = pa.struct(  # what one fix or decision did to one row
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
        "reason": pa.string(),  # a stored Reason
        "retry_count": pa.int32(),  # failed attempts
        "patch": CELLS,  # the cells that `history` has changed
        "first_violations": NAMES,  # as quarantined
        "violations": NAMES,  # as last checked
        "rules_changed": pa.bool_(),  # whether it was quarantined by a rule that has changed since
        "tried": NAMES,  # ids of the fixes that failed
        "history": pa.list_(CHANGE),
        "proposed": pa.list_(CHANGE),  # the changes that the gate holds back
        "rivals": pa.list_(CHANGE),  # suggestions for this row, which were too doubtful to apply
        "stored_row": pa.string(),  # identifies the target's row with this key, as the last pass saw it
        "target_changed": pa.bool_(),  # whether someone else changed or deleted that row while this one waited
        "may_replace": pa.bool_(),  # whether a person agreed to replace `stored_row`
        "action": pa.string(),  # once merged: insert, update or none
        "merged_key": pa.string(),
        "merged_hash": pa.string(),
        "delivered_at": MOMENT,  # the last time that it was delivered
        "queued_at": MOMENT,
        "updated_at": MOMENT,
        "run_id": pa.string(),
        "pass_no": pa.int64(),  # the last pass that handled it
        "arrival": pa.int64(),  # the pass that wrote it to `rows`
        "shelf": pa.int64(),
    }
)
SPARK_SCHEMA = from_arrow_schema(SCHEMA)
CHANGES = SPARK_SCHEMA["history"].dataType
ONCE_MERGED = ("action", "merged_key", "merged_hash")  # null unless the row is merged

# The columns of a state that `rows` holds too, as they were when the row arrived.
AS_DELIVERED = (
    "row_id",
    "key",
    "first_violations",
    "violations",
    "rules_changed",
    "delivered_at",
    "queued_at",
    "run_id",
)
# By column, SQL over `rows` for the state of a row that no pass has handled. The other columns are null or empty.
_FIRST_STATE_SQL = {
    **{name: name for name in (*AS_DELIVERED, "arrival")},
    "status": f"'{PENDING}'",
    "signature": "first_signature",
    "retry_count": "0",
    "may_replace": "false",
    "updated_at": "queued_at",
    "shelf": "0",
}
_NEVER_NULL_LISTS = ("tried", "history")
_ROW_BYTES = 6000  # a guess at one row as Python objects, for the cache


def to_state_schema(rows: DataFrame, *extra_columns: str, **values: Column) -> DataFrame:
    """Select a state's columns and any `extra_columns`. Each comes from `values`, else from `rows`, else is null."""
    # The values get temporary names. Under its final name, one would hide a column from a lambda in a later value.
    sources = {name: name for name in rows.columns} | {name: f"__new_{name}" for name in values}
    rows = with_columns(rows, {sources[name]: value for name, value in values.items()})
    return rows.selectExpr(*_select_state(sources), *[f"{sources[name]} AS {name}" for name in extra_columns])


def _select_state(sql_by_column: dict[str, str]) -> list[str]:
    return [
        f"CAST({sql_by_column.get(field.name, 'NULL')} AS {field.dataType.simpleString()}) AS {field.name}"
        for field in SPARK_SCHEMA
    ]


class Queue:
    """Reads and writes the states, alone or with their rows.

        Method                Covers                                      With the row's cells
        stored_states         The stored states, so not the new rows      No
        all_states, query     Every row                                   No
        in_play               The rows of this pass: shelf 0, and new     As slots (`c0`, `c1`, ...)
        waiting               The rows that wait for a person             As slots
        read_full_rows        Every row that matches                      As a dict of texts

    In SQL, `{name}` stands for a table. `stream_over` takes the tables by those names, and fills them in.
    """

    def __init__(self, table: Table, rows: Table, replaced: Table) -> None:
        self.table = table  # the states
        self.rows = Archive(rows)
        self.replaced = Archive(replaced)  # the target's rows before a heal updated them, for undo

    # Describing

    def stamp(self) -> str:
        """Return a text that changes whenever a row or a state does."""
        return f"{self.table.stamp()} {self.rows.table.stamp()}"

    def stored_format(self) -> int:
        """Return the version of the queue's layout. Every version can be read, but only the present one written."""
        columns = self._stored_columns()
        if "original" in columns:
            return 1
        return int(records.FORMAT_VERSION) if "stored_row" in columns else 2

    def _stored_columns(self) -> list[str]:
        if not self.table.exists():
            return list(SCHEMA.names)
        records.require_known_format(self.table)
        return self.table.schema().names

    def last_pass(self) -> int:
        """Return the last pass that settled a row, or -1. Rows that arrived later have no state, or one on shelf 0."""
        result = self.table.query("SELECT max(pass_no) AS n FROM {table}")
        last = result[0]["n"] if result else None
        return -1 if last is None else int(last)

    def has_rows(self) -> bool:
        return self.rows.table.exists()

    def row_count(self) -> int:
        return sum(row["n"] for row in self.rows.table.query("SELECT count(*) AS n FROM {table}"))

    # Reading with Spark

    def stored_states(self) -> DataFrame:
        """Return the stored states, which leaves out the rows that no pass has handled."""
        return self.table.read()

    def all_states(self) -> DataFrame:
        """Return a state for every row."""
        return to_state_schema(self.in_play(types={})).union(self.stored_states().where("shelf != 0"))

    def in_play(self, types: Types) -> DataFrame:
        """Return the states that the current pass handles: those on shelf 0, and those of the new rows.

        Each comes with its row's cells for the columns in `types`, as slots. With `types={}` there are no slots.
        """
        first_state = _select_state(_FIRST_STATE_SQL | dict.fromkeys(_NEVER_NULL_LISTS, "array()"))
        new_rows = self.rows.read(types).where(F.col("arrival") > self.last_pass())
        new_rows = new_rows.selectExpr(*first_state, RAW, *slots(types).values())
        arrivals = [row["arrival"] for row in self.table.query("SELECT DISTINCT arrival FROM {table} WHERE shelf = 0")]
        if not arrivals:  # the usual case, which needs no join
            return new_rows
        states = self.stored_states().where("shelf = 0")
        new_rows = new_rows.join(states.select("row_id"), "row_id", "left_anti")
        return self.with_cells(states, types, arrivals).unionByName(new_rows)

    def waiting(self, types: Types) -> DataFrame:
        """Return the states that wait for a person, with the cells of their rows."""
        return self.with_cells(
            self.stored_states().where((F.col("shelf") != 0) & F.col("status").isin(*WAITING)), types
        )

    def with_cells(self, states: DataFrame, types: Types, arrivals: list[int] | None = None) -> DataFrame:
        """Join each state to its row's cells (see `archive`). Giving the states' `arrivals` lets Spark skip files."""
        rows = self.rows.read(types)
        if arrivals is not None:
            rows = rows.where(F.col("arrival").isin(arrivals))
        first_delivered_at = F.col("delivered_at").alias("first_delivered_at")
        joined = states.join(rows.select("row_id", RAW, first_delivered_at, *slots(types).values()), "row_id")
        if slot := slots(types).get(INGESTED_AT):  # a row takes the time of its latest delivery that is not withdrawn
            has_moved = F.col("delivered_at") != F.col("first_delivered_at")
            joined = joined.withColumn(slot, F.when(has_moved, F.col("delivered_at")).otherwise(F.col(slot)))
        return joined.drop("first_delivered_at")

    # Writing

    def create(self) -> None:
        records.create(self.table, SCHEMA, ["shelf"])

    def update(self, states: DataFrame) -> None:
        """Store these states in place of their rows' earlier ones."""
        self.table.change(lambda backend: backend.upsert(to_state_schema(states), "row_id"))

    def settle(self, states: DataFrame, pass_no: int) -> None:
        """Store the new states of the rows that this pass handled. Doing so twice for one pass changes nothing."""
        records.replace_shelves(self.table, states, [0, pass_no])

    # Reading with SQL, which needs no Spark for local tables

    def query(self, sql: str, **values: object) -> list[Row]:
        """Run SQL over `{table}`, which has one state for each row."""
        states_sql, tables = self._all_states_sql()
        return list(stream_over(tables, sql.replace("{table}", states_sql), values))

    def counts(self, where: str = "true") -> dict[str, int]:
        """Count the rows by status."""
        groups = self.query(f"SELECT status, count(*) AS n FROM {{table}} WHERE {where} GROUP BY status")
        return {group["status"]: group["n"] for group in groups}

    def count_by_cells(self, columns: Sequence[str], where: str, **values: object) -> Iterator[tuple[TextRow, int]]:
        """Count the rows that match `where` by the patched text of some columns.

        The same texts may be yielded more than once, so the caller must add up their counts.
        """
        if self.stored_format() == 1:
            yield from self._count_by_cells_in_format_1(columns, where, values)
            return
        if not self.has_rows():
            return
        states_sql, tables = self._all_states_sql()
        # `rows` has a stored field for each type that a column has had. Maps are grouped by their entries.
        fields = [field for field in self.rows.fields() if field.metadata[COLUMN_NAME] in columns]
        grouped = [f"r.{field.name}" for field in fields]
        grouped += [f"map_entries(r.{RAW}) AS raw", "map_entries(s.patch) AS patch"]
        sql = f"""SELECT *, count(*) AS n FROM (
            SELECT {", ".join(grouped)}
            FROM (SELECT * FROM {states_sql} all_states WHERE {where}) s
            JOIN {{original}} r ON r.row_id = s.row_id
        ) cells GROUP BY ALL"""
        for group in stream_over(tables | {"original": self.rows.table}, sql, values):
            raw = {entry["key"]: entry["value"] for entry in group["raw"] or ()}
            patch = {entry["key"]: entry["value"] for entry in group["patch"] or ()}
            cells = patched(archived_row_as_text(group | {RAW: raw}, fields), patch)
            yield {name: cells.get(name) for name in columns}, group["n"]

    def _count_by_cells_in_format_1(
        self, columns: Sequence[str], where: str, values: dict[str, object]
    ) -> Iterator[tuple[TextRow, int]]:
        """Format 1 has no typed columns to group by, so each row is a group of one."""
        for row in self.read_full_rows(where, **values):
            cells = patched(row["original"], row["patch"] or {})
            yield {name: cells.get(name) for name in columns}, 1

    def read_full_rows(self, where: str = "true", **values: object) -> Iterator[Row]:
        """Return states, each with its row as text in `original`, and the target's earlier row in `replaced`.

        `where` may end in ORDER BY and LIMIT.
        """
        return self._read_with_rows(prefilter="true", where=where, values=values)

    def read_full_rows_by_id(self, ids: Sequence[str], keys: Collection[str] = ()) -> Iterator[Row]:
        """Like `read_full_rows`, for these ids. Ids are hashes, so only the rows' `keys` let a scan skip files."""
        key_range = {"first": min(keys), "last": max(keys)} if keys else {}
        where = "key BETWEEN :first AND :last" if keys else "true"
        for some_ids in in_parts(ids):
            yield from self._read_with_rows("row_id IN :ids", where, {"ids": some_ids, **key_range})

    def rows_by_id(self, ids: Sequence[str], keys: Collection[str] = ()) -> list[Row]:
        """Like `read_full_rows_by_id`, but cached, since finding a row takes a scan. Do not change the rows."""
        if not ids:
            return []
        version = ("queue row", self.table.location, self.stamp())
        rows = {row_id: row for row_id in ids if (row := cache.look_up((version, row_id)))}
        for row in self.read_full_rows_by_id([row_id for row_id in ids if row_id not in rows], keys):
            rows[row["row_id"]] = row
            cache.store((version, row["row_id"]), row, _ROW_BYTES)
        return list(rows.values())

    def _all_states_sql(self) -> tuple[str, dict[str, Table]]:
        """Return a subquery with a state for every row, and the tables that it reads.

        It is the stored states, and a `_FIRST_STATE_SQL` for each row that arrived after the last pass and has none.
        """
        stored_columns = self._stored_columns()
        columns = ", ".join(name if name in stored_columns else f"NULL AS {name}" for name in SCHEMA.names)
        if "original" in stored_columns:  # format 1 kept the rows in this table too
            return f"(SELECT {columns}, original, replaced FROM {{states}})", {"states": self.table}
        stored_sql = f"SELECT {columns} FROM {{states}}"
        last_pass = self.last_pass()
        has_new_rows = self.rows.table.query(f"SELECT 1 FROM {{table}} WHERE arrival > {last_pass} LIMIT 1")
        if not has_new_rows:
            return f"({stored_sql})", {"states": self.table}
        first_state = ", ".join(f"{_FIRST_STATE_SQL.get(name, 'NULL')} AS {name}" for name in SCHEMA.names)
        new_sql = f"SELECT {first_state} FROM {{rows}} WHERE arrival > {last_pass}"
        if not self.table.exists():  # no state was ever stored
            return f"({new_sql})", {"rows": self.rows.table}
        has_no_state = "row_id NOT IN (SELECT row_id FROM {states} WHERE shelf = 0)"
        return f"({new_sql} AND {has_no_state} UNION ALL {stored_sql})", {"states": self.table, "rows": self.rows.table}

    def _read_with_rows(self, prefilter: str, where: str, values: Row) -> Iterator[Row]:
        """Join each state to its row, and to the target's row that it replaced, if any.

        `prefilter` runs on all three tables before the join, as `row_id IN :ids` can. `where` runs on the result.
        """
        states_sql, tables = self._all_states_sql()
        from_sql = f"(SELECT * FROM {states_sql} all_states WHERE {prefilter}) s"
        if self.stored_format() == 1:  # the states hold both rows already
            return stream_over(tables, f"SELECT * FROM {from_sql} WHERE {where}", values)
        if not self.has_rows():
            return iter(())
        archives = {"original": self.rows}
        from_sql += f" JOIN (SELECT * FROM {{original}} WHERE {prefilter}) original ON original.row_id = s.row_id"
        if self.replaced.table.exists():
            archives["replaced"] = self.replaced
            # A row that was merged, undone and merged again has replaced twice. Take the copy from its last pass.
            from_sql += f""" LEFT JOIN (SELECT * FROM {{replaced}} WHERE {prefilter}) replaced
                ON replaced.row_id = s.row_id AND replaced.arrival = s.pass_no AND s.action = 'update'"""
        return _read_joined(from_sql, tables, archives, where, values)


def _read_joined(
    from_sql: str, tables: dict[str, Table], archives: dict[str, Archive], where: str, values: Row
) -> Iterator[Row]:
    """Run a join of the states `s` with the archives, which `from_sql` calls `original` and `replaced`.

    The archives' column names clash, so the query prefixes them, as in `original_arrival`. Each archive's columns then
    become one dict of texts: `row["original"]` is the likes of `{"sku": "TEA-010", "quantity": "2"}`.
    """
    fields = {alias: archive.fields() for alias, archive in archives.items()}
    columns = {alias: ["arrival", RAW, *(field.name for field in fields[alias])] for alias in archives}
    selected = ", ".join(f"{alias}.{name} AS {alias}_{name}" for alias in archives for name in columns[alias])
    sql = f"SELECT * FROM (SELECT s.*, {selected} FROM {from_sql}) joined WHERE {where}"
    for row in stream_over(tables | {alias: archive.table for alias, archive in archives.items()}, sql, values):
        texts: Row = {"replaced": None}
        for alias in archives:
            stored = {name: row.pop(f"{alias}_{name}") for name in columns[alias]}
            if stored["arrival"] is not None:  # else the LEFT JOIN found no row
                texts[alias] = archived_row_as_text(stored, fields[alias])
        yield row | {name: row[name] or [] for name in _NEVER_NULL_LISTS} | texts
