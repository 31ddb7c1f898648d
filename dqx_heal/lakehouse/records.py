"""Small append-only tables. Locally they are written without Spark, in milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyspark.sql import DataFrame

from dqx_heal.errors import PlatformError
from dqx_heal.lakehouse import local_delta, tables
from dqx_heal.lakehouse.tables import Row, Table
from dqx_heal.lakehouse.text import from_arrow

FORMAT_PROPERTY = "dqx_heal.format_version"
FORMAT_VERSION = "1"
MOMENT = pa.timestamp("us", "UTC")
COMPACT_AT_FILES = 64


def now() -> datetime:
    return datetime.now(UTC)


def require_known_format(table: Table) -> None:
    found = table.properties().get(FORMAT_PROPERTY, FORMAT_VERSION)
    if found != FORMAT_VERSION:
        raise PlatformError(f"{table.location} has format version {found}; upgrade dqx_heal to open it.")


def create(table: Table, schema: pa.Schema, partition_by: Sequence[str] = ()) -> None:
    """Create an empty control table unless it exists."""
    if table.exists():
        require_known_format(table)
    elif table.is_local:
        _create_local(table, schema, partition_by, "ignore")
    else:
        table.write(from_arrow(table.session(), schema.empty_table()), "append", *partition_by)
        table.set_properties({FORMAT_PROPERTY: FORMAT_VERSION})


def _create_local(table: Table, schema: pa.Schema, by: Sequence[str], mode: Literal["ignore", "overwrite"]) -> None:
    tables.commit(
        lambda: DeltaTable.create(
            table.location,
            schema,
            mode=mode,
            partition_by=list(by),
            configuration={FORMAT_PROPERTY: FORMAT_VERSION},
            raise_if_key_not_exists=False,
        )
    )


def _on(shelves: Sequence[int]) -> local_delta.Partitions:
    return [("shelf", "in", [*map(str, shelves)])]


def write_rows(table: Table, rows: DataFrame, shelves: Sequence[int] = ()) -> None:
    """Append to a control table, or in one commit replace some of its shelves."""
    if table.is_local:
        tables.commit(lambda: local_delta.write(table.location, rows, _on(shelves) if shelves else None))
    elif shelves:
        table.write(rows, "overwrite", replaceWhere=f"shelf IN ({', '.join(map(str, shelves))})")
    else:
        table.write(rows)


def copy_shelves(source: Table, table: Table, shelves: Sequence[int]) -> None:
    """Replace shelves with all the rows of `source`. Locally, that copies files and decodes nothing."""
    if table.is_local:
        tables.commit(lambda: local_delta.copy(source.location, table.location, _on(shelves)))
    else:
        write_rows(table, source.read().select(*table.schema().names), shelves)


def replace_rows(table: Table, rows: DataFrame, partition_by: Sequence[str]) -> None:
    """Create a control table or replace all of it, columns included. Only a local one is partitioned."""
    by = list(partition_by) if table.is_local else []
    layout = pa.schema(dict.fromkeys(["row_id", *by], pa.string()))
    create(table, layout, by)
    if not table.is_local:
        table.write(rows, "overwrite", overwriteSchema="true")
        return
    if local_delta.partitions(table.location) != by:
        _create_local(table, layout, by, "overwrite")
    tables.commit(lambda: local_delta.write(table.location, rows, []))


@dataclass(frozen=True)
class Records:
    table: Table
    schema: pa.Schema

    def append(self, rows: Sequence[Row]) -> None:
        """All rows land in one commit."""
        if not rows:
            return
        if not self.table.exists():
            create(self.table, self.schema)
        data = pa.Table.from_pylist(list(rows), self.schema)
        if not self.table.is_local:
            self.table.write(self.table.session().createDataFrame(data))
            return
        tables.commit(lambda: write_deltalake(self.table.location, data, mode="append"))
        written = DeltaTable(self.table.location)
        if len(written.file_uris()) >= COMPACT_AT_FILES:
            tables.commit(lambda: DeltaTable(self.table.location).optimize.compact())
            written.vacuum(dry_run=False)

    def where(self, condition: str = "true", **values: object) -> list[Row]:
        return self.table.query(f"SELECT * FROM {{table}} WHERE {condition}", **values)
