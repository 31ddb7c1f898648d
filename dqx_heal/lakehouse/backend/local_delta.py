"""The log and the Parquet files of a local Delta table, handled with delta-rs.

Spark replays a table's log with jobs of its own for every read and every commit, which costs seconds. delta-rs does
the same in milliseconds, so Spark is left with only the Parquet files.
"""

import json
import os
import re
import shutil
from collections.abc import Hashable
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, Schema, Transaction
from deltalake.transaction import AddAction
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.lakehouse.backend.cache import remembered
from dqx_heal.lakehouse.backend.commits import describe_commit
from dqx_heal.lakehouse.backend.protocol import FORMAT_PROPERTY, Commit, WriteMode

PartitionFilter = list[tuple[str, str, Any]]
_COMMIT_FILE = re.compile(r"\d+\.json")
_OPEN_TABLE_BYTES = 500_000  # a generous guess, for the cache


def _commit_files(location: str) -> list[str]:
    """Return the names of the log's commit files, newest first."""
    try:
        names = os.listdir(f"{location}/_delta_log")  # noqa: PTH208 (a Path for each name would take ten times as long)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(filter(_COMMIT_FILE.fullmatch, names), reverse=True)


def is_delta_table(location: str) -> bool:
    return bool(_commit_files(location))


def change_marker(location: str) -> Hashable:
    """Identify the newest commit file. A table that was made again has another file under the same name."""
    names = _commit_files(location)
    if not names:
        return "no table"
    status = Path(location, "_delta_log", names[0]).stat()
    return names[0], status.st_ino, status.st_mtime_ns


def latest_commits(location: str, limit: int) -> list[Commit]:
    return [_read_commit(Path(location, "_delta_log", name)) for name in _commit_files(location)[:limit]]


def _read_commit(file: Path) -> Commit:
    actions = [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]
    info: dict[str, Any] = next((action["commitInfo"] for action in actions if "commitInfo" in action), {})
    data_files = [action[kind] for action in actions for kind in ("add", "remove") if kind in action]
    only_moves_rows = bool(data_files) and not any(data_file["dataChange"] for data_file in data_files)
    return describe_commit(int(file.stem), info, only_moves_rows)


def open_latest(location: str) -> DeltaTable:
    """Open the table for reading. Callers share the result, so that each version's log is replayed once."""
    return remembered(("log", location, change_marker(location)), lambda: DeltaTable(location), _OPEN_TABLE_BYTES)


def open_if_readable(location: str, version: int | None = None) -> DeltaTable | None:
    """Open the table if its Parquet files can be read as they are: no column mapping, deletion vectors or the like."""
    if not is_delta_table(location):
        return None
    table = open_latest(location) if version is None else DeltaTable(location, version)
    protocol = table.protocol()
    is_readable = protocol.min_reader_version == 1 or protocol.reader_features == ["timestampNtz"]
    return table if is_readable else None


def is_ours(table: DeltaTable) -> bool:
    return FORMAT_PROPERTY in table.metadata().configuration


def schema_of(table: DeltaTable) -> T.StructType:
    return T.StructType.fromJson(json.loads(table.schema().to_json()))


def paths_of(table: DeltaTable) -> list[str]:
    return [unquote(uri.removeprefix("file://")) for uri in table.file_uris()]


def read_files(spark: SparkSession, location: str, table: DeltaTable) -> DataFrame:
    """Read the table's Parquet files with Spark."""
    keeps_metadata = is_ours(table)  # a user's column metadata would follow the rows into other tables
    fields = [
        T.StructField(field.name, field.dataType, metadata=field.metadata if keeps_metadata else None)
        for field in schema_of(table)
    ]
    paths = [re.sub(r"[][*?{}\\]", r"\\\g<0>", path) for path in paths_of(table)]  # Spark reads these as patterns
    if not paths:
        nulls = [F.lit(None).cast(field.dataType).alias(field.name, metadata=field.metadata) for field in fields]
        return spark.range(0).select(*nulls)
    options = {"basePath": location} if table.metadata().partition_columns else {}
    return spark.read.schema(T.StructType(fields)).options(**options).parquet(*paths)


def delta_schema(schema: T.StructType) -> Schema | None:
    """Return the schema with every part nullable, or None if it has a type that only Spark's Delta can write."""
    nullable = re.sub(r'"(nullable|containsNull|valueContainsNull)":false', r'"\1":true', schema.json())
    return None if ':"variant"' in nullable else Schema.from_json(nullable)


def write_files(
    location: str,
    rows: DataFrame,
    mode: WriteMode,
    partitions: PartitionFilter | None = None,
    once: Transaction | None = None,
) -> None:
    """Have Spark write the rows as Parquet, and commit those files. An overwrite replaces `partitions`, or all."""
    table = DeltaTable(location)
    if once and (table.transaction_version(once.app_id) or -1) >= once.version:
        return
    replaces_all = mode == "overwrite" and partitions is None
    partition_by = table.metadata().partition_columns
    scratch = Path(location, f"_writing_{uuid4().hex}")
    # A table that is replaced whole lives for one pass, so dictionaries and statistics would cost more than they save.
    options = {
        "parquet.enable.dictionary": not replaces_all,
        "parquet.column.statistics.enabled": not replaces_all,
        "parquet.size.statistics.enabled": False,
    }
    rows.write.options(**options).partitionBy(*partition_by).parquet(str(scratch))
    added: list[Any] = [_move_into_table(file, partition_by, Path(location)) for file in scratch.rglob("*.parquet")]
    shutil.rmtree(scratch)
    schema = (delta_schema(rows.schema) if replaces_all else None) or table.schema()
    properties = CommitProperties(app_transactions=[once] if once else None)
    table.create_write_transaction(added, mode, schema, partition_by, partitions, commit_properties=properties)


def _move_into_table(file: Path, partition_by: list[str], root: Path) -> AddAction:
    """Move a Parquet file to its partition's folder, and return the log entry that adds it."""
    folder_values = {}
    for folder in file.parent.parts:  # such as shelf=3
        column, _, text = folder.partition("=")
        folder_values[column] = text
    partition: dict[str, Any] = {name: folder_values[name] for name in partition_by}
    relative = Path(*[f"{name}={value}" for name, value in partition.items()], f"part-{uuid4()}.parquet")
    moved = root / relative
    moved.parent.mkdir(parents=True, exist_ok=True)
    file.rename(moved)
    statistics = json.dumps({"numRecords": pq.read_metadata(moved).num_rows})
    status = moved.stat()
    modified_ms = int(status.st_mtime * 1000)
    return AddAction(relative.as_posix(), status.st_size, partition, modified_ms, data_change=True, stats=statistics)
