"""DuckDB over local control tables. No JVM is started."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, Field, write_deltalake

from dqx_heal.lakehouse import records
from dqx_heal.lakehouse.tables import Table

FIRST = {"shelf": 1, "id": 1, 'a "b": {c}': Decimal("1.50"), "at": {"day": date(2026, 3, 1)}}
LATER = FIRST | {
    "shelf": 2,
    "id": 2,
    "at": {"day": date(1500, 1, 1), "time": datetime(2026, 3, 1, 9, tzinfo=UTC)},
    "more": [b"x"],
}


@pytest.mark.parametrize("folder", ["plain", "it's 100% é {a}:b", "a*?", "id=7"])
def test_a_table_reads_alike_in_any_folder_with_its_partitions_and_the_columns_that_files_lack(tmp_path, folder):
    table = Table(str(tmp_path / folder / "t"), None)
    records.create(table, pa.Table.from_pylist([FIRST]).schema, ["shelf"])
    assert table.query("SELECT count(*) AS n FROM {table}") == [{"n": 0}]
    for row in (FIRST, LATER):
        write_deltalake(table.location, pa.Table.from_pylist([row]), mode="append", schema_mode="merge")
    DeltaTable(table.location).alter.add_columns([Field("unwritten", "string")])
    first = FIRST | {"at": FIRST["at"] | {"time": None}, "more": None}
    assert table.query("SELECT * FROM {table} ORDER BY id") == [row | {"unwritten": None} for row in (first, LATER)]
    assert table.query("SELECT id FROM {table} WHERE shelf = :shelf", shelf=2) == [{"id": 2}]
