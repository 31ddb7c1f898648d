"""SQL over local Delta tables through DuckDB, so that reading them starts no JVM."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any
from uuid import uuid4

import duckdb
import pyarrow as pa
from deltalake import DeltaTable
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from dqx_heal.lakehouse.backend.arrow_rows import to_rows
from dqx_heal.lakehouse.backend.cache import remembered
from dqx_heal.lakehouse.backend.local_delta import is_ours, paths_of
from dqx_heal.lakehouse.backend.protocol import Row

BATCH_ROWS = 10_000
_SCAN_BYTES = 50_000  # a generous guess, for the cache


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Open the process's one DuckDB. It spills to disk instead of growing with a table."""
    spill_folder = f"{tempfile.gettempdir()}/dqx_heal_{uuid4().hex}"
    # By default it would keep up to 512 MB of what a query has freed.
    release_memory = {"allocator_flush_threshold": "16MB", "allocator_bulk_deallocation_flush_threshold": "16MB"}
    database = duckdb.connect(config={"memory_limit": "400MB", "temp_directory": spill_folder, **release_memory})
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    # Spark's names for two functions. The two hashes differ, so compare one only with others of the same query.
    database.execute("CREATE MACRO explode(items) AS unnest(items)")
    database.execute("CREATE MACRO xxhash64(value) AS hash(value)")
    return database


def query(sql: str, tables: Mapping[str, tuple[str, DeltaTable]], values: Mapping[str, Any]) -> Iterator[Row]:
    """Run the SQL. `tables` has the location and the opened table for each `{name}` in it."""
    with _database().cursor() as cursor:
        sources = {name: _table_sql(cursor, f"t_{name}", *table) for name, table in tables.items()}
        with_parameters = re.sub(r":(\w+)", lambda match: _parameter_sql(match[1], values[match[1]]), sql)
        answer = cursor.sql(with_parameters.format(**sources), params=dict(values) or None)
        for batch in answer.to_arrow_reader(BATCH_ROWS):
            yield from to_rows(batch)


def _parameter_sql(name: str, value: object) -> str:
    """Write `:name` as DuckDB's `$name`. A list becomes a subquery, so that it can follow IN."""
    return f"(SELECT unnest(${name}))" if isinstance(value, list) else f"${name}"


def _table_sql(cursor: duckdb.DuckDBPyConnection, name: str, location: str, table: DeltaTable) -> str:
    """Return SQL that reads the table: from its files where that is safe, which is quicker, or else through Arrow."""
    paths = tuple(paths_of(table))
    # DuckDB would take `a*b` in a path for a pattern, and a parent folder `a=b` for one more partition column.
    looks_like_pattern = re.search(r"[][*?\\]", location)
    looks_like_partition = table.metadata().partition_columns and "=" in location
    if paths and is_ours(table) and not looks_like_pattern and not looks_like_partition:
        return remembered(("scan", paths, table.schema().to_json()), lambda: _read_files_sql(paths, table), _SCAN_BYTES)
    cursor.register(name, table.to_pyarrow_dataset(filesystem=SubTreeFileSystem(location, LocalFileSystem())))
    return name


def _read_files_sql(paths: tuple[str, ...], table: DeltaTable) -> str:
    """Return SQL that reads the files with the table's columns and types, which older files may lack."""
    listed = ", ".join(str(duckdb.ConstantExpression(path)) for path in paths)
    is_partitioned = bool(table.metadata().partition_columns)
    files = f"read_parquet([{listed}], union_by_name = true, hive_partitioning = {is_partitioned})"
    with _database().cursor() as cursor:
        declared_types = _column_types(cursor.from_arrow(pa.schema(table.schema().to_arrow()).empty_table()))
        file_types = _column_types(cursor.sql(f"FROM {files}"))
    if list(file_types.items()) == list(declared_types.items()):
        return files
    by_lower_name = {name.lower(): kind for name, kind in file_types.items()}
    columns = [_column_sql(name, kind, by_lower_name.get(name.lower())) for name, kind in declared_types.items()]
    return f"(SELECT {', '.join(columns)} FROM {files})"


def _column_types(rows: duckdb.DuckDBPyRelation) -> dict[str, str]:
    return dict(zip(rows.columns, map(str, rows.types), strict=True))


def _column_sql(name: str, declared_type: str, file_type: str | None) -> str:
    quoted = '"' + name.replace('"', '""') + '"'
    if file_type == declared_type:
        return f"{quoted} AS {quoted}"
    value = quoted if file_type else "NULL"  # no file has the column
    return f"CAST({value} AS {declared_type}) AS {quoted}"
