"""One test body for each backend: a local folder, a catalog table, and an overlay over a local folder."""

from datetime import UTC, datetime
from uuid import uuid4

import pyarrow as pa
import pytest
from deltalake import Transaction

from dqx_heal.lakehouse.backend.tables import Table, stream_over
from dqx_heal.lakehouse.control import records
from dqx_heal.lakehouse.control.records import MOMENT, Records
from dqx_heal.lakehouse.repeated_values import rows_that_may_repeat

NOTES = pa.schema({"text": pa.string(), "cells": pa.map_(pa.string(), pa.string()), "at": MOMENT})
NOTE = {"text": "it's {table} :x ${y} \\", "cells": {"a": None, "b": "1"}, "at": datetime(2026, 3, 1, 9, tzinfo=UTC)}

on_every_backend = pytest.mark.parametrize("new_table", ["local", "catalog", "overlay"], indirect=True, scope="module")
on_stored_backends = pytest.mark.parametrize("new_table", ["local", "catalog"], indirect=True, scope="module")


@pytest.fixture(scope="module")
def new_table(request, spark, tmp_path_factory):
    def make():
        if request.param == "catalog":
            return Table(f"spark_catalog.default.t_{uuid4().hex}", lambda: spark)
        table = Table(str(tmp_path_factory.mktemp("table")), lambda: spark)
        return table.overlaid() if request.param == "overlay" else table

    return make


@pytest.fixture(scope="module")
def notes(new_table):
    notes = Records(new_table(), NOTES)
    notes.append([NOTE, NOTE | {"text": "other"}])
    return notes


def ids(rows):
    return sorted(row["id"] for row in rows.collect())


@on_every_backend
def test_a_missing_table_gives_no_rows(new_table):
    assert new_table().query("SELECT * FROM {table}") == []


@on_every_backend
def test_a_record_reads_back_as_it_was_written(notes):
    assert notes.where("text = 'other'") == [NOTE | {"text": "other"}]


@on_every_backend
def test_a_parameter_stays_text(notes):
    assert notes.where("text = :text", text=NOTE["text"]) == [NOTE]


@on_every_backend
def test_explode_unpacks_a_list(notes):
    keys = notes.table.query("SELECT explode(map_keys(cells)) AS name FROM {table} WHERE text = 'other'")
    assert keys == [{"name": "a"}, {"name": "b"}]


@on_every_backend
def test_only_matching_rows_count_as_repeats(new_table):
    notes = Records(new_table(), pa.schema({"text": pa.string(), "shelf": pa.int64()}))
    shelves_by_text = {"twice": [0, 0, 1], "once on each shelf": [0, 1], "once": [0]}
    notes.append([{"text": text, "shelf": shelf} for text, shelves in shelves_by_text.items() for shelf in shelves])
    repeats = notes.table.query(f"SELECT text FROM {rows_that_may_repeat('text', 'shelf = 0')}")
    assert repeats == [{"text": "twice"}, {"text": "twice"}]


@on_every_backend
def test_a_query_can_join_tables(notes):
    sql = "SELECT count(*) AS n FROM {one} x JOIN {other} y ON x.text = y.text"
    assert list(stream_over({"one": notes.table, "other": notes.table}, sql, {})) == [{"n": 2}]


@on_every_backend
def test_a_held_table_sees_its_own_write_of_a_new_column(new_table):
    table = new_table()
    table.hold()
    Records(table, pa.schema({"id": pa.int64()})).append([{"id": 1}])
    wider = Records(table, pa.schema({"id": pa.int64(), "more": pa.string()}))
    assert wider.where("true ORDER BY id") == [{"id": 1, "more": None}]
    wider.append([{"id": 2, "more": "x"}])
    assert wider.where("true ORDER BY id") == [{"id": 1, "more": None}, {"id": 2, "more": "x"}]


@on_every_backend
def test_replacing_a_partition_leaves_the_others(new_table, spark):
    table = new_table()
    records.create(table, pa.schema({"id": pa.int64(), "shelf": pa.int64()}), ["shelf"])
    records.replace_shelves(table, spark.range(2).selectExpr("id", "id AS shelf"), [0, 1])
    records.replace_shelves(table, spark.range(5, 6).selectExpr("id", "0L AS shelf"), [0])
    assert ids(table.read()) == [1, 5]


@on_stored_backends
def test_only_the_first_writer_of_a_position_lands(new_table):
    entries = Records(new_table(), pa.schema({"who": pa.string(), "position": pa.int64()}))
    assert [entries.append_at(1, [{"who": who}]) for who in "ab"] == [True, False]


@on_stored_backends
def test_a_delivery_is_appended_only_once(new_table, spark):
    table = new_table()
    for _ in range(2):
        records.append_delivery(table, spark.range(1), {}, Transaction("delivery", 1))
    assert ids(table.read()) == [0]


@pytest.fixture(scope="module")
def stamps(new_table, spark):
    """A table's stamp after each step of its life, and the table."""
    table = new_table()

    def append(*numbers):
        table.write(spark.createDataFrame([(n, {"k": "v"}) for n in numbers], "id long, tags map<string,string>"))

    def rewrite():
        table.write(table.read().coalesce(1), "overwrite", dataChange="false")

    steps = {
        "first": lambda: append(1, 2),
        "rewritten": rewrite,
        "appended": lambda: append(2, 3),
        "compacted": lambda: table.execute(f"OPTIMIZE {table.sql_name}"),
    }
    stamps = {"table": table}
    for name, step in steps.items():
        step()
        stamps[name] = table.stamp()
    return stamps


@on_stored_backends
def test_an_append_changes_the_stamp(stamps):
    assert stamps["appended"] != stamps["first"]


@on_stored_backends
def test_optimize_keeps_the_stamp(stamps):
    assert stamps["compacted"] == stamps["appended"]


@on_stored_backends
def test_a_rewrite_without_data_change_keeps_the_stamp(stamps):
    assert stamps["rewritten"] == stamps["first"]


@on_stored_backends
def test_a_rewrite_without_data_change_is_no_overwrite(stamps):
    assert not stamps["table"].was_overwritten(stamps["first"], stamps["compacted"])


@on_stored_backends
def test_rows_that_were_only_moved_to_another_file_are_not_new(stamps):
    assert ids(stamps["table"].read_since(stamps["first"], stamps["compacted"])) == [2, 3]
