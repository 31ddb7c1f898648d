"""Small append-only tables. Locally they are written without Spark, in milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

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
        tables.commit(
            lambda: DeltaTable.create(
                table.location,
                schema,
                mode="ignore",
                partition_by=list(partition_by),
                configuration={FORMAT_PROPERTY: FORMAT_VERSION},
                raise_if_key_not_exists=False,
            )
        )
    else:
        table.write(from_arrow(table.session(), schema.empty_table()), "append", *partition_by)
        table.set_properties({FORMAT_PROPERTY: FORMAT_VERSION})


def write_rows(table: Table, rows: DataFrame, shelves: Sequence[int] | None = None, replace_all: bool = False) -> None:
    """Append to a control table, or in one commit replace some of its shelves or all of it."""
    if table.is_local:
        replacing = [("shelf", "in", [*map(str, shelves)])] if shelves else [] if replace_all else None
        tables.commit(lambda: local_delta.write(table.location, rows, replacing))
    elif shelves:
        table.write(rows, "overwrite", replaceWhere=f"shelf IN ({', '.join(map(str, shelves))})")
    else:
        table.write(rows, "overwrite" if replace_all else "append", overwriteSchema=str(replace_all))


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
