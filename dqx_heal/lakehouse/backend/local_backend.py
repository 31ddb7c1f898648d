"""The backend for a table in a local folder. It uses delta-rs and DuckDB, which take milliseconds and start no JVM."""

import shutil
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, Literal

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, Schema, Transaction, write_deltalake
from deltalake.exceptions import CommitFailedError
from pyspark.sql import Column, DataFrame
from pyspark.sql import types as T

from dqx_heal.lakehouse.backend import commits, local_delta, local_queries
from dqx_heal.lakehouse.backend.locks import LocalLock
from dqx_heal.lakehouse.backend.protocol import Backend, Commit, Lock, Properties, Row, Stamp, WriteMode
from dqx_heal.lakehouse.backend.spark_backend import POSITION_TRANSACTION, SparkBackend, in_files

COMPACT_AT_FILES = 64


def is_local(location: str) -> bool:
    return "/" in location and ":/" not in location and not location.startswith(("/Volumes", "/dbfs"))


class LocalBackend(SparkBackend):
    """Implements `Backend`. It leaves to Spark what delta-rs cannot do, such as column mapping and VARIANT."""

    opens_without_spark = True

    def _open_if_readable(self, version: int | None = None) -> DeltaTable | None:
        return local_delta.open_if_readable(self.location, version)

    def change_marker(self) -> Hashable:
        return local_delta.change_marker(self.location)

    def exists(self) -> bool:
        return local_delta.is_delta_table(self.location)

    def stamp(self) -> Stamp | None:
        if not self.exists():
            return None
        table_id = local_delta.open_latest(self.location).metadata().id
        return Stamp(str(table_id), commits.last_data_version(self.commits))

    def commits(self, limit: int) -> list[Commit]:
        return local_delta.latest_commits(self.location, limit)

    def properties(self) -> dict[str, str]:
        return local_delta.open_latest(self.location).metadata().configuration

    def comment(self) -> str:
        return local_delta.open_latest(self.location).metadata().description or ""

    def schema(self) -> T.StructType:
        table = self._open_if_readable()
        return local_delta.schema_of(table) if table else super().schema()

    def logged_schema(self) -> T.StructType | None:
        return local_delta.schema_of(local_delta.open_latest(self.location)) if self.exists() else None

    def catalog_kind(self) -> str:
        return ""

    def refusal(self, statement: str) -> str | None:
        return None

    def read(self, version: int | None = None) -> DataFrame:
        table = self._open_if_readable(version)
        # Spark guesses partition values from folder names, which is safe only for the simple ones of our own tables.
        if table and (local_delta.is_ours(table) or not table.metadata().partition_columns):
            return local_delta.read_files(self.session(), self.location, table)
        return super().read(version)

    def not_in_version(self, version: int, other: int) -> Column:
        files = set(DeltaTable(self.location, version).file_uris())
        return in_files(files - set(DeltaTable(self.location, other).file_uris()))

    def query(self, sql: str, tables: Mapping[str, Backend], values: Mapping[str, Any]) -> Iterator[Row]:
        opened = {}
        for name, table in tables.items():
            source = table.for_sql() if table.exists() else None
            if not isinstance(source, LocalBackend):
                return super().query(sql, tables, values)
            readable = source._open_if_readable()
            if not readable:
                return super().query(sql, tables, values)
            opened[name] = (source.location, readable)
        return local_queries.query(sql, opened, values)

    def create(self, schema: pa.Schema, partition_by: Sequence[str], properties: Properties) -> None:
        if not self.exists():
            self._create(schema, partition_by, properties, "ignore")

    def _create(
        self,
        schema: pa.Schema | Schema,
        partition_by: Sequence[str],
        properties: Properties,
        mode: Literal["ignore", "overwrite"],
    ) -> None:
        commits.commit(
            lambda: DeltaTable.create(
                self.location,
                schema,
                mode=mode,
                partition_by=list(partition_by),
                configuration=dict(properties),
                raise_if_key_not_exists=False,
            )
        )

    def set_properties(self, properties: Properties) -> None:
        if any(name.startswith("delta.") for name in properties) or not self._open_if_readable():
            super().set_properties(properties)
        elif not properties.items() <= self.properties().items():  # unless all are set already
            alter = DeltaTable(self.location).alter
            commits.commit(lambda: alter.set_table_properties(dict(properties), raise_if_not_exists=False))

    def append_rows(self, rows: DataFrame, properties: Properties, once: Transaction | None) -> None:
        schema = local_delta.delta_schema(rows.schema)
        if schema is None or (self.exists() and not self._can_append_directly(rows)):
            super().append_rows(rows, properties, once)
            return
        if self.exists():
            self._add_missing_columns(schema)
        else:
            self._create(schema, (), properties, "ignore")
        commits.commit(lambda: local_delta.write_files(self.location, rows, "append", once=once))

    def _can_append_directly(self, rows: DataFrame) -> bool:
        """Tell whether we may skip Spark's checks: the table is ours, has the rows' types and has no constraints."""
        table = self._open_if_readable()
        if not table or not local_delta.is_ours(table):
            return False
        stored_fields = {field.name.lower(): field.simpleString() for field in self.schema()}
        shared_fields = [field for field in rows.schema if field.name.lower() in stored_fields]
        same_types = all(stored_fields[field.name.lower()] == field.simpleString() for field in shared_fields)
        return same_types and not any(name.startswith("delta.constraints.") for name in self.properties())

    def _add_missing_columns(self, schema: Schema) -> None:
        stored_names = self.schema().names
        if missing := [field for field in schema.fields if field.name not in stored_names]:
            commits.commit(lambda: DeltaTable(self.location).alter.add_columns(missing))

    def replace_rows(self, rows: DataFrame, partition_by: Sequence[str], properties: Properties) -> None:
        schema = local_delta.delta_schema(rows.schema)
        table = self._open_if_readable()
        if schema is None or (self.exists() and not table):
            super().replace_rows(rows, partition_by, properties)
            return
        if not table or table.schema() != schema or table.metadata().partition_columns != list(partition_by):
            self._create(schema, partition_by, properties, "overwrite")  # enables the features that its types need
        commits.commit(lambda: local_delta.write_files(self.location, rows, "overwrite"))

    def replace_partitioned_rows(self, rows: DataFrame, partition_by: str) -> None:
        commits.commit(lambda: local_delta.write_files(self.location, rows, "overwrite"))

    def replace_partitions(self, rows: DataFrame, column: str, values: Sequence[int]) -> None:
        partitions = [(column, "in", [str(value) for value in values])]
        commits.commit(lambda: local_delta.write_files(self.location, rows, "overwrite", partitions))

    def write_records(self, records: pa.Table, mode: WriteMode) -> None:
        self._add_missing_columns(Schema.from_arrow(records.schema))
        commits.commit(lambda: write_deltalake(self.location, records, mode=mode))
        self._compact_if_many_files()

    def append_records_at(self, records: pa.Table, position: int) -> bool:
        self._add_missing_columns(Schema.from_arrow(records.schema))
        table = DeltaTable(self.location)
        if (table.transaction_version(POSITION_TRANSACTION) or 0) >= position:
            return False
        once = CommitProperties(max_commit_retries=0, app_transactions=[Transaction(POSITION_TRANSACTION, position)])
        try:
            write_deltalake(table, records, mode="append", commit_properties=once)
        except CommitFailedError:
            return False
        self._compact_if_many_files()
        return True

    def _compact_if_many_files(self) -> None:
        """Keep queries fast: each write of records adds a file, and DuckDB opens every file for each query."""
        if len(local_delta.open_latest(self.location).file_uris()) >= COMPACT_AT_FILES:
            self.compact()
            DeltaTable(self.location).vacuum(dry_run=False)

    def compact(self) -> None:
        if self._open_if_readable():
            commits.commit(lambda: DeltaTable(self.location).optimize.compact())
        else:
            super().compact()

    def vacuum(self) -> None:
        if self._open_if_readable():
            DeltaTable(self.location).vacuum(dry_run=False, full=True)
        else:
            super().vacuum()

    def drop(self) -> None:
        if self.exists():
            shutil.rmtree(self.location)

    def lock(self, holder: str, wait_seconds: float, delegated: bool) -> Lock | None:
        # A file lock cannot be shared, and the process that started a delegated job holds it already.
        return None if delegated else LocalLock(self.location, wait_seconds)
