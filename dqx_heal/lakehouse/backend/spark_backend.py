"""The backend for catalog tables and remote paths. It does everything through Spark, using only what Connect offers."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.parse import unquote
from uuid import uuid4

import pyarrow as pa
from deltalake import Transaction
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.errors import PlatformError, first_line
from dqx_heal.lakehouse.backend import commits
from dqx_heal.lakehouse.backend.arrow_rows import to_rows
from dqx_heal.lakehouse.backend.locks import Lease
from dqx_heal.lakehouse.backend.protocol import (
    UNVERSIONED,
    Backend,
    Commit,
    Lock,
    Properties,
    Row,
    Session,
    Stamp,
    WriteMode,
)
from dqx_heal.lakehouse.ddl import field_names
from dqx_heal.lakehouse.session import is_expiry
from dqx_heal.lakehouse.text import from_arrow
from dqx_heal.model.sql_quoting import literal, quoted

Result = TypeVar("Result")

POSITION_TRANSACTION = "dqx_heal.position"  # a Delta transaction id, whose version can only rise
_MISSING = ("TABLE_OR_VIEW_NOT_FOUND", "PATH_NOT_FOUND", "DELTA_MISSING_DELTA_TABLE", "DELTA_PATH_DOES_NOT")
_EXACT_TIMES = dict.fromkeys(("timestampFormat", "timestampNTZFormat"), "yyyy-MM-dd HH:mm:ss.SSSSSS")


class SparkBackend:
    """Implements `Backend`, whose methods say what each does."""

    opens_without_spark = False

    def __init__(self, location: str, session: Session) -> None:
        self.location = location
        self.session = session
        self.sql_name = sql_name_of(location)

    def change_marker(self) -> Hashable | None:
        return None

    def exists(self) -> bool:
        if is_path(self.location):
            return self.stamp() is not None
        return self.session().catalog.tableExists(self.sql_name)

    def stamp(self) -> Stamp | None:
        try:
            return unless_refused(self._version_stamp) or self._content_stamp()
        except AnalysisException as error:
            if _is_missing(error):
                return None
            raise

    def _version_stamp(self) -> Stamp:
        return Stamp(self._detail()["id"], commits.last_data_version(self.commits))

    def _content_stamp(self) -> Stamp:
        """Identify a table that keeps no history, such as a view, by a hash of its rows."""
        row_hash = F.xxhash64(as_json(F.struct("*"))).cast("decimal(38,0)")
        [(count, total)] = self.read().agg(F.count("*"), F.sum(row_hash)).collect()
        return Stamp(f"content:{count}:{total}", UNVERSIONED)

    def _collect(self, statement: str) -> list[Row]:
        return [row.asDict() for row in self.session().sql(statement).collect()]

    def _detail(self) -> Row:
        return self._collect(f"DESCRIBE DETAIL {self.sql_name}")[0]

    def commits(self, limit: int) -> list[Commit]:
        # Delta lowers the isolation level of a commit whose files all have dataChange=false.
        return [
            commits.describe_commit(entry["version"], entry, entry["isolationLevel"] == "SnapshotIsolation")
            for entry in self._collect(f"DESCRIBE HISTORY {self.sql_name} LIMIT {limit}")
        ]

    def properties(self) -> dict[str, str]:
        if detail := unless_refused(self._detail):
            return dict(detail["properties"] or {})
        return {row["key"]: row["value"] for row in self._collect(f"SHOW TBLPROPERTIES {self.sql_name}")}

    def comment(self) -> str:
        return (unless_refused(self._detail) or {}).get("description") or ""

    def schema(self) -> T.StructType:
        return self.read().schema

    def logged_schema(self) -> T.StructType | None:
        return None

    def catalog_kind(self) -> str:
        described = unless_refused(lambda: self._collect(f"DESCRIBE TABLE EXTENDED {self.sql_name}")) or []
        return str({row["col_name"]: row["data_type"] for row in described}.get("Type", ""))

    def refusal(self, statement: str) -> str | None:
        try:
            plan = "\n".join(row[0] for row in self.session().sql(f"EXPLAIN {statement}").collect())
        except PySparkException as error:
            if is_expiry(error):
                raise
            return first_line(error)
        lines = plan.splitlines()
        if lines[0].startswith("Error occurred"):  # EXPLAIN returns most errors as its text
            return " ".join(lines[1:2] or lines)[:400]
        return None

    def read(self, version: int | None = None) -> DataFrame:
        reader = self.session().read
        if version is not None:
            reader = reader.option("versionAsOf", version)
        return reader.format("delta").load(self.location) if is_path(self.location) else reader.table(self.sql_name)

    def not_in_version(self, version: int, other: int) -> Column:
        # Spark's listing is best effort, so it only rules files out: a file that it misses is read again, not lost.
        return ~in_files(self.read(other).inputFiles())

    def query(self, sql: str, tables: Mapping[str, Backend], values: Mapping[str, Any]) -> Iterator[Row]:
        if not all(table.exists() for table in tables.values()):
            return
        spark = self.session()
        with ExitStack() as views:
            names = {}
            for name, table in tables.items():
                source = table.for_sql()
                if isinstance(source, DataFrame):
                    names[name] = views.enter_context(_temporary_view(spark, source))
                else:
                    names[name] = sql_name_of(source.location)
            for row in spark.sql(_fill_placeholders(sql, names, values)).toLocalIterator():
                yield {name: _in_utc(value) for name, value in row.asDict(recursive=True).items()}

    def for_sql(self) -> Backend | DataFrame:
        return self

    def write(self, rows: DataFrame, mode: str, partition_by: Sequence[str], options: Mapping[str, str]) -> None:
        options = {**options, **self.allow_names(field_names(rows.schema))}
        writer = _without_defaults(rows).write.format("delta").mode(mode).options(**options)
        if partition_by:
            writer = writer.partitionBy(*partition_by)
        if is_path(self.location):
            commits.commit(lambda: writer.save(self.location))
            return
        try:
            commits.commit(lambda: writer.saveAsTable(self.sql_name))
        except AnalysisException as error:
            if "SCHEMA_NOT_FOUND" not in str(error):
                raise
            self._create_schema()
            commits.commit(lambda: writer.saveAsTable(self.sql_name))

    def _create_schema(self) -> None:
        """Create the missing schema. Even with IF NOT EXISTS, this needs a privilege on the whole catalog."""
        schema = self.sql_name.rpartition(".")[0]
        try:
            self.session().sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        except PySparkException as error:
            raise PlatformError(
                f"The schema {schema} does not exist, and could not be made ({first_line(error)}). "
                "Have it made, with USE SCHEMA and CREATE TABLE granted to you."
            ) from error

    def execute(self, statement: str) -> list[Row]:
        return commits.commit(lambda: self._collect(statement))

    def merge(self, source: DataFrame, on: str, clauses: Sequence[str]) -> Row:
        with _temporary_view(self.session(), source) as view:
            return self.execute(f"MERGE INTO {self.sql_name} t USING {view} s ON {on} {' '.join(clauses)}")[0]

    def allow_names(self, columns: Sequence[str]) -> dict[str, str]:
        if not needs_mapping(columns):
            return {}
        mapping = {"delta.columnMapping.mode": "name"}
        if not self.exists():
            return mapping
        self.set_properties(mapping)
        return {}

    def create(self, schema: pa.Schema, partition_by: Sequence[str], properties: Properties) -> None:
        if not self.exists():
            self.write(from_arrow(self.session(), schema.empty_table()), "append", partition_by, {})
            self.set_properties(properties)

    def set_properties(self, properties: Properties) -> None:
        if not properties.items() <= self.properties().items():
            pairs = ", ".join(f"{literal(name)} = {literal(value)}" for name, value in properties.items())
            self.execute(f"ALTER TABLE {self.sql_name} SET TBLPROPERTIES ({pairs})")

    def append_rows(self, rows: DataFrame, properties: Properties, once: Transaction | None) -> None:
        is_new = not self.exists()
        options = {"mergeSchema": "true"}
        if once:
            options |= {"txnAppId": once.app_id, "txnVersion": str(once.version)}
        if is_new:  # a write can set Delta's own properties only
            options |= {name: value for name, value in properties.items() if name.startswith("delta.")}
        self.write(rows, "append", (), options)
        if is_new:
            self.set_properties(properties)

    def replace_rows(self, rows: DataFrame, partition_by: Sequence[str], properties: Properties) -> None:
        self.write(rows, "overwrite", (), {"overwriteSchema": "true"})

    def replace_partitioned_rows(self, rows: DataFrame, partition_by: str) -> None:
        self.write(rows, "overwrite", [partition_by], {"overwriteSchema": "true"})

    def replace_partitions(self, rows: DataFrame, column: str, values: Sequence[int]) -> None:
        self.write(rows, "overwrite", (), {"replaceWhere": f"{column} IN ({', '.join(map(str, values))})"})

    def upsert(self, rows: DataFrame, key: str) -> None:
        self.merge(rows, f"t.{key} = s.{key}", ["WHEN MATCHED THEN UPDATE SET *", "WHEN NOT MATCHED THEN INSERT *"])

    def write_records(self, records: pa.Table, mode: WriteMode) -> None:
        self.write(from_arrow(self.session(), records), mode, (), {"mergeSchema": "true"})

    def append_records_at(self, records: pa.Table, position: int) -> bool:
        options = {"txnAppId": POSITION_TRANSACTION, "txnVersion": str(position), "mergeSchema": "true"}
        self.write(from_arrow(self.session(), records), "append", (), options)
        # Delta silently skips a transaction that was used before, so look whose rows have the position.
        sql = f"SELECT {', '.join(records.column_names)} FROM {{table}} WHERE position = :position"
        return to_rows(records.slice(0, 1))[0] in list(self.query(sql, {"table": self}, {"position": position}))

    def compact(self) -> None:
        self.execute(f"OPTIMIZE {self.sql_name}")

    def vacuum(self) -> None:
        self.execute(f"VACUUM {self.sql_name}")

    def drop(self) -> None:
        if not is_path(self.location):
            self.session().sql(f"DROP TABLE IF EXISTS {self.sql_name}")

    def lock(self, holder: str, wait_seconds: float, delegated: bool) -> Lock | None:
        # A delegated job names the same holder as the process that started it, so they share the lease.
        return Lease(self, self.sql_name, wait_seconds, holder)


def is_path(location: str) -> bool:
    return "/" in location


def sql_name_of(location: str) -> str:
    """Return the name by which Spark SQL knows a path or a catalog table."""
    if is_path(location):
        return f"delta.{quoted(location)}"
    return ".".join(quoted(part.strip("`")) for part in location.split("."))


def needs_mapping(columns: Iterable[str]) -> bool:
    """Tell whether Delta accepts these column names only with column mapping."""
    return any(re.search(r"[ ,;{}()\n\t=]", name) for name in columns)


def unless_refused(ask: Callable[[], Result]) -> Result | None:
    """Return the answer, or None if this kind of table refuses the question, as views and masked tables do."""
    try:
        return ask()
    except PySparkException as error:
        if _is_missing(error) or is_expiry(error):
            raise
        return None


def in_files(paths: Iterable[str]) -> Column:
    """Return a filter that keeps the rows of these data files."""
    names = {PurePosixPath(spelling).name for path in paths for spelling in (path, unquote(path))}
    return F.expr(f"_metadata.file_name IN ({', '.join(map(literal, sorted(names)))})" if names else "false")


def as_json(row: Column) -> Column:
    """Return a struct as JSON that keeps microseconds, for comparing whole rows."""
    return F.to_json(row, _EXACT_TIMES)


def _is_missing(error: BaseException) -> bool:
    return any(code in str(error) for code in _MISSING)


@contextmanager
def _temporary_view(spark: SparkSession, rows: DataFrame) -> Iterator[str]:
    name = f"dqx_heal_{uuid4().hex}"
    rows.createTempView(name)
    try:
        yield name
    finally:
        spark.catalog.dropTempView(name)


def _without_defaults(rows: DataFrame) -> DataFrame:
    """Drop the DEFAULT that a column brings from its table, because a table of ours would refuse it."""
    with_default = {field.name for field in rows.schema if "CURRENT_DEFAULT" in field.metadata}
    if not with_default:
        return rows
    # `coalesce` of one column keeps its values, but makes a new column without the metadata that holds the default.
    values = {name: F.coalesce(quoted(name)) if name in with_default else F.col(quoted(name)) for name in rows.columns}
    return rows.select(*[value.alias(name) for name, value in values.items()])


def _fill_placeholders(sql: str, tables: Mapping[str, str], values: Mapping[str, Any]) -> str:
    """Replace each `{table}` and `:parameter`, which Delta's parser cannot bind.

    It takes a single scan, so a value that looks like a placeholder is not replaced in turn.
    """
    return re.sub(r"\{(\w+)\}|:(\w+)", lambda match: tables[match[1]] if match[1] else _as_sql(values[match[2]]), sql)


def _as_sql(value: str | int | datetime | list[str]) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(literal, value))})"
    if isinstance(value, datetime):
        return f"TIMESTAMP '{value.isoformat()}'"
    return literal(value) if isinstance(value, str) else str(value)


def _in_utc(value: Any) -> Any:
    """Convert a timestamp to UTC. PySpark returns it in the machine's time zone, without naming the zone."""
    return value.astimezone(UTC) if isinstance(value, datetime) else value
