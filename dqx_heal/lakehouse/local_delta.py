"""Local Delta tables through delta-rs, with Spark handling only their Parquet files.

Spark replays a table's log with jobs of its own for every read and every commit, which costs seconds.
delta-rs does the same in milliseconds.
"""

import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

import duckdb
import pyarrow.parquet as pq
from deltalake import DeltaTable, Schema
from deltalake.transaction import AddAction
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from dqx_heal.lakehouse.text import blank_frame

Partitions = list[tuple[str, str, Any]]


def has_log(location: str) -> bool:
    return any(Path(location, "_delta_log").glob("*.json"))


def open_plain(location: str, version: int | None = None) -> DeltaTable | None:
    """The table, if its Parquet files say all there is: no column mapping, deletion vectors or the like."""
    if not has_log(location):
        return None
    table = DeltaTable(location, version)
    protocol = table.protocol()
    plain = protocol.min_reader_version == 1 or protocol.reader_features == ["timestampNtz"]
    return table if plain else None


def schema_of(table: DeltaTable) -> T.StructType:
    return T.StructType.fromJson(json.loads(table.schema().to_json()))


def _paths(table: DeltaTable) -> list[str]:
    return [unquote(uri.removeprefix("file://")) for uri in table.file_uris()]


def read(spark: SparkSession, location: str, table: DeltaTable) -> DataFrame:
    fields = [T.StructField(field.name, field.dataType) for field in schema_of(table)]
    paths = [re.sub(r"[][*?{}\\]", r"\\\g<0>", path) for path in _paths(table)]
    if not paths:
        return blank_frame(spark, {field.name: field.dataType for field in fields})
    base = {"basePath": location} if table.metadata().partition_columns else {}
    return spark.read.schema(T.StructType(fields)).options(**base).parquet(*paths)


def write(location: str, rows: DataFrame, replacing: Partitions | None) -> None:
    """Append to a control table, or replace the partitions that `replacing` selects (all, if it is empty)."""
    table, scratch = DeltaTable(location), Path(location, f"_writing_{uuid4().hex}")
    rows.write.partitionBy(*table.metadata().partition_columns).parquet(str(scratch))
    added = [_adopt(file, table, Path(location), shutil.move) for file in scratch.rglob("*.parquet")]
    shutil.rmtree(scratch)
    schema = Schema.from_json(_nullable(rows.schema.json())) if replacing == [] else table.schema()
    _commit(table, added, schema, replacing)


def copy(source: str, location: str, replacing: Partitions) -> None:
    """Replace partitions with the files of a table that has these columns and partitions, and perhaps more."""
    table, files = DeltaTable(location), map(Path, _paths(DeltaTable(source)))
    added = [_adopt(file, table, Path(location), shutil.copyfile) for file in files]
    _commit(table, added, table.schema(), replacing)


def partitions(location: str) -> list[str]:
    return DeltaTable(location).metadata().partition_columns


def _commit(table: DeltaTable, added: list[Any], schema: Schema, replacing: Partitions | None) -> None:
    mode = "append" if replacing is None else "overwrite"
    table.create_write_transaction(added, mode, schema, table.metadata().partition_columns, replacing or None)


def _nullable(schema_json: str) -> str:
    return re.sub(r'"(nullable|containsNull|valueContainsNull)":false', r'"\1":true', schema_json)


def _adopt(file: Path, table: DeltaTable, root: Path, bring: Callable[[Path, Path], object]) -> AddAction:
    """Under a new name, since one commit cannot both remove and add a file."""
    values = dict(folder.partition("=")[::2] for folder in file.parent.parts)
    partition: dict[str, Any] = {name: values[name] for name in table.metadata().partition_columns}
    relative = Path(*[f"{name}={value}" for name, value in partition.items()], f"part-{uuid4()}.parquet")
    adopted = root / relative
    adopted.parent.mkdir(parents=True, exist_ok=True)
    bring(file, adopted)
    stats, written = json.dumps({"numRecords": pq.read_metadata(adopted).num_rows}), adopted.stat()
    return AddAction(relative.as_posix(), written.st_size, partition, int(written.st_mtime * 1000), True, stats)


@cache
def _duckdb() -> duckdb.DuckDBPyConnection:
    """Spills to disk instead of growing with a table."""
    spill = f"{tempfile.gettempdir()}/dqx_heal_{uuid4().hex}"
    return duckdb.connect(config={"memory_limit": "400MB", "temp_directory": spill}).execute(
        "SET GLOBAL TimeZone = 'UTC'"
    )


def query(location: str, table: DeltaTable, sql: str, values: dict[str, Any]) -> Iterator[dict[str, Any]]:
    with _duckdb().cursor() as db:
        db.register("rows", table.to_pyarrow_dataset(filesystem=SubTreeFileSystem(location, LocalFileSystem())))
        result = db.sql(re.sub(r":(\w+)", r"$\1", sql.format(table="rows")), params=values or None)
        for batch in result.to_arrow_reader(10_000):
            yield from batch.to_pylist(maps_as_pydicts="lossy")
