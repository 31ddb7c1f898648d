"""Backends that read a stored table but never change its rows, for estimates and dry runs."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import pyarrow as pa
from deltalake import Transaction
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.lakehouse.backend.protocol import Backend, Commit, Properties, Row, Stamp, WriteMode
from dqx_heal.lakehouse.text import from_arrow


class Overlay:
    """Implements `Backend`. What is written stays in memory as a query plan, and later reads see it."""

    def __init__(self, stored: Backend) -> None:
        self.stored = stored
        self.location = stored.location
        self.session = stored.session
        self.opens_without_spark = stored.opens_without_spark
        self._rows: DataFrame | None = None  # the whole table, once it has been written to
        self._write_marker = object()  # a new one after each write, so that cached reads go stale

    def _set_rows(self, rows: DataFrame) -> None:
        self._rows = rows
        self._write_marker = object()

    def _is_changed(self) -> bool:
        return self._rows is not None

    def change_marker(self) -> Hashable | None:
        return self._write_marker if self._is_changed() else self.stored.change_marker()

    def exists(self) -> bool:
        return self._is_changed() or self.stored.exists()

    def schema(self) -> T.StructType:
        return self.read().schema if self._is_changed() else self.stored.schema()

    def properties(self) -> dict[str, str]:
        return self.stored.properties() if self.stored.exists() else {}

    def read(self, version: int | None = None) -> DataFrame:
        if version is None and self._rows is not None:
            return self._rows
        if version is None:  # a heal may write to the table meanwhile, so name the version
            version = self.stored.commits(1)[0].version
        return self.stored.read(version)

    def query(self, sql: str, tables: Mapping[str, Backend], values: Mapping[str, Any]) -> Iterator[Row]:
        """Let the stored backend run the SQL. It reads each of `tables` through `for_sql`, so it sees our writes."""
        return self.stored.query(sql, tables, values)

    def for_sql(self) -> Backend | DataFrame:
        return self.read() if self._is_changed() else self.stored

    def create(self, schema: pa.Schema, partition_by: Sequence[str], properties: Properties) -> None:
        if not self.exists():
            self._set_rows(from_arrow(self.session(), schema.empty_table()))

    def append_rows(self, rows: DataFrame, properties: Properties, once: Transaction | None) -> None:
        self._set_rows(_union(self.read(), rows) if self.exists() else rows)

    def replace_rows(self, rows: DataFrame, partition_by: Sequence[str], properties: Properties) -> None:
        self._set_rows(rows)

    def replace_partitions(self, rows: DataFrame, column: str, values: Sequence[int]) -> None:
        self._set_rows(_union(self.read().where(~F.col(column).isin(*values)), rows))

    def upsert(self, rows: DataFrame, key: str) -> None:
        self._set_rows(_with_replaced(self.read(), rows, key))

    def write_records(self, records: pa.Table, mode: WriteMode) -> None:
        rows = from_arrow(self.session(), records)
        self._set_rows(_union(self.read(), rows) if mode == "append" else rows)

    # The history and the catalog are those of the stored table.

    def stamp(self) -> Stamp | None:
        return self.stored.stamp()

    def commits(self, limit: int) -> list[Commit]:
        return self.stored.commits(limit)

    def not_in_version(self, version: int, other: int) -> Column:
        return self.stored.not_in_version(version, other)

    def comment(self) -> str:
        return self.stored.comment()

    def logged_schema(self) -> T.StructType | None:
        return self.stored.logged_schema()

    def catalog_kind(self) -> str:
        return self.stored.catalog_kind()

    def refusal(self, statement: str) -> str | None:
        return self.stored.refusal(statement)

    def _refuse(self, *arguments: Any, **named: Any) -> NoReturn:
        raise RuntimeError(f"An estimate or a dry run tried to change {self.location}.")

    write = execute = merge = allow_names = set_properties = replace_partitioned_rows = append_records_at = _refuse
    compact = vacuum = drop = lock = _refuse


class SavedOverlay(Overlay):
    """Keeps upserted rows in the table `changes`, so that stages which run in other processes see them too.

    In a dry run, `stored` is `queue`, `changes` is `preview`, and `key` is `row_id`. Call `create` before `upsert`.
    """

    def __init__(self, stored: Backend, changes: Backend, key: str) -> None:
        super().__init__(stored)
        self.changes = changes
        self.key = key

    def _set_rows(self, rows: DataFrame) -> None:
        self._refuse()  # so every inherited write is refused

    def _is_changed(self) -> bool:
        return self.stored.exists() and self.changes.exists()

    def change_marker(self) -> Hashable | None:
        markers = (self.stored.change_marker(), self.changes.change_marker())
        return None if None in markers else markers

    def read(self, version: int | None = None) -> DataFrame:
        underlying = self.stored.read(version)
        return _with_replaced(underlying, self.changes.read(), self.key) if self._is_changed() else underlying

    def create(self, schema: pa.Schema, partition_by: Sequence[str], properties: Properties) -> None:
        """Forget the changes of the last dry run. If the stored table is missing, create it empty, for `read`."""
        self.stored.create(schema, partition_by, properties)
        self.changes.replace_rows(from_arrow(self.session(), schema.empty_table()), (), properties)

    def upsert(self, rows: DataFrame, key: str) -> None:
        self.changes.replace_rows(_with_replaced(self.changes.read(), rows, key), (), self.changes.properties())


def _with_replaced(rows: DataFrame, newer: DataFrame, key: str) -> DataFrame:
    """Return `rows` with `newer` in place of those that have the same key, in the same order of columns."""
    unchanged = rows.join(newer.select(key), key, "left_anti").select(*rows.columns)
    return unchanged.unionByName(newer, allowMissingColumns=True)


def _union(first: DataFrame, second: DataFrame) -> DataFrame:
    """Return the rows of both, keeping each column's metadata, which a union may drop."""
    metadata = {field.name: field.metadata for field in (*second.schema, *first.schema)}
    both = first.unionByName(second, allowMissingColumns=True)
    return both.select(*[F.col(name).alias(name, metadata=metadata[name]) for name in both.columns])
