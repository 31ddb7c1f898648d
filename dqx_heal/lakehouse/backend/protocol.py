"""What dqx_heal needs from whatever stores one Delta table."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import pyarrow as pa
from deltalake import Transaction
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import types as T

Row = dict[str, Any]  # one row of any table or query, by column name. It is not PySpark's Row
Session = Callable[[], SparkSession]  # a function, so that Spark starts only if something needs it
Properties = Mapping[str, str]
WriteMode = Literal["append", "overwrite"]

UNVERSIONED = -1  # the version of a table that keeps no history, such as a view
FORMAT_PROPERTY = "dqx_heal.format_version"  # only tables that dqx_heal made have it


@dataclass(frozen=True)
class Stamp:
    """Identifies a table's content. `version` is the last commit that changed it. A recreated table has a new id."""

    table_id: str
    version: int

    def __str__(self) -> str:
        return f"{self.table_id}@{self.version}"

    @classmethod
    def parse(cls, text: str) -> "Stamp":
        table_id, _, version = text.rpartition("@")
        return cls(table_id, int(version))


@dataclass(frozen=True)
class Commit:
    """One entry of a table's history."""

    version: int
    changes_data: bool  # false for upkeep such as OPTIMIZE and VACUUM
    overwrites: bool = False
    only_appends: bool = False
    may_delete: bool = False


class Lock(Protocol):
    """Lets one run at a time write to a dataset."""

    def acquire(self) -> None:
        """Take the lock, or confirm that this run still has it. Raises `BusyError` otherwise."""

    def release(self) -> None: ...


class Backend(Protocol):
    """Stores one table. A method that creates the table gives it the `properties`."""

    location: str
    session: Session
    opens_without_spark: bool

    # Describing the table

    def change_marker(self) -> Hashable | None:
        """Return a value that changes with every write and costs no query, or None if there is no such value."""

    def exists(self) -> bool: ...

    def stamp(self) -> Stamp | None:
        """Identify the table's content, or return None if it does not exist."""

    def commits(self, limit: int) -> list[Commit]:
        """Return the latest commits, newest first."""

    def properties(self) -> dict[str, str]: ...

    def comment(self) -> str: ...

    def schema(self) -> T.StructType:
        """Return the columns as declared, with NOT NULL and lengths."""

    def logged_schema(self) -> T.StructType | None:
        """Return the schema as the Delta log holds it, or None if the log cannot be opened without Spark."""

    def catalog_kind(self) -> str:
        """Return what the catalog calls the table, such as VIEW, or "" if no catalog says."""

    def refusal(self, statement: str) -> str | None:
        """Return why the catalog would refuse the statement, without running it."""

    # Reading

    def read(self, version: int | None = None) -> DataFrame: ...

    def not_in_version(self, version: int, other: int) -> Column:
        """Return a filter for `read(version)` that keeps at least the rows of files which version `other` lacks."""

    def query(self, sql: str, tables: Mapping[str, "Backend"], values: Mapping[str, Any]) -> Iterator[Row]:
        """Run SQL over `tables`, of which this is one. It gives no rows if one of them does not exist."""

    def for_sql(self) -> "Backend | DataFrame":
        """Return what SQL reads for this table: the backend that stores it, or rows that stand in for it."""

    # Writing with Spark's Delta, which enforces constraints and fills generated columns

    def write(self, rows: DataFrame, mode: str, partition_by: Sequence[str], options: Mapping[str, str]) -> None: ...

    def execute(self, statement: str) -> list[Row]:
        """Run a statement that commits."""

    def merge(self, source: DataFrame, on: str, clauses: Sequence[str]) -> Row:
        """Merge `source` (as `s`) into the table (as `t`), and return Delta's row counts."""

    def allow_names(self, columns: Sequence[str]) -> dict[str, str]:
        """Turn on column mapping if a name needs it. For a table that is yet to be made, return the write option."""

    # Writing to tables that dqx_heal owns, in the quickest way that the backend has

    def create(self, schema: pa.Schema, partition_by: Sequence[str], properties: Properties) -> None:
        """Create the table without rows, unless it exists."""

    def set_properties(self, properties: Properties) -> None: ...

    def append_rows(self, rows: DataFrame, properties: Properties, once: Transaction | None) -> None:
        """Append, creating the table or adding columns if need be. Do nothing if the transaction `once` has run."""

    def replace_rows(self, rows: DataFrame, partition_by: Sequence[str], properties: Properties) -> None:
        """Create a working table, or replace its rows and columns. The backend may ignore `partition_by`."""

    def replace_partitioned_rows(self, rows: DataFrame, partition_by: str) -> None:
        """In one commit, replace the rows and columns of an existing table that has this partition column."""

    def replace_partitions(self, rows: DataFrame, column: str, values: Sequence[int]) -> None:
        """In one commit, replace the partitions in which `column` has one of the `values`."""

    def upsert(self, rows: DataFrame, key: str) -> None:
        """Replace the rows that have the same `key`, and add the others."""

    def write_records(self, records: pa.Table, mode: WriteMode) -> None:
        """Write a few rows from memory to the existing table, in one commit."""

    def append_records_at(self, records: pa.Table, position: int) -> bool:
        """Append unless another writer has used this value of the column `position`. Return whether they landed."""

    # Upkeep

    def compact(self) -> None:
        """Rewrite small files as larger ones."""

    def vacuum(self) -> None:
        """Delete the files that the table has not used for its retention period."""

    def drop(self) -> None:
        """Delete the table. One at a remote path cannot be deleted, and stays."""

    def lock(self, holder: str, wait_seconds: float, delegated: bool) -> Lock | None:
        """Return a lock that is kept at this location. `delegated` is for a job that another process started."""
