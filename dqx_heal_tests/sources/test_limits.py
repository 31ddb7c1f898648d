"""Small files must not take much memory."""

import gzip
import json
import tracemalloc

import pyarrow as pa
import pytest

from dqx_heal.sources import limits
from dqx_heal.sources.batches import ReadOptions
from dqx_heal.sources.files import File
from dqx_heal.sources.reading import read_rows
from dqx_heal_tests.sources.sample_files import parquet, rows_of


def test_a_large_cell_is_taken(take):
    cell = "x" * 5_000_000
    assert rows_of(take({"a.csv": f"id\n{cell}\n", "b.json": json.dumps({"id": cell})})) == [{"id": cell}] * 2


def test_a_cell_past_the_limit_is_refused(take):
    cell = "x" * (limits.MAX_CELL + 1)
    intake = take({"a.csv": f"id\n{cell}\n", "b.json": json.dumps({"id": cell})})
    assert ["limit of 16,000,000 characters" in cause for cause in intake.refused.values()] == [True, True]


@pytest.mark.parametrize(("name", "line"), [("a.csv", "{0},name {0}\n"), ("a.jsonl", '{{"id": {0}, "name": "n"}}\n')])
def test_memory_does_not_grow_with_a_file(tmp_path, monkeypatch, name, line):
    def peak(count):
        (tmp_path / name).write_text("id,name\n" * (name == "a.csv") + "".join(map(line.format, range(count))))
        tracemalloc.start()
        assert read_rows(File(str(tmp_path / name)), ReadOptions(), tmp_path).count == count
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    monkeypatch.setattr("dqx_heal.sources.json_scanner.CHUNK", 5_000)
    monkeypatch.setattr(limits, "BATCH_BYTES", 50_000)
    assert peak(5_000) < 2 * peak(500)


@pytest.mark.parametrize("cell", ["x" * 10_000, ["x" * 1_000]], ids=["text", "list"])
def test_a_parquet_text_that_repeats_comes_in_small_batches(tmp_path, monkeypatch, cell):
    monkeypatch.setattr(limits, "BATCH_BYTES", 500_000)
    (tmp_path / "a.parquet").write_bytes(parquet(id=[cell] * 2_000))
    rows = read_rows(File(str(tmp_path / "a.parquet")), ReadOptions(), tmp_path)
    assert rows.count == 2_000
    assert max(batch.nbytes for batch in rows.batches()) < 1_000_000


GROWING = {
    "a.csv.gz": gzip.compress(b"id\n" + (b"x" * 10_000 + b"\n") * 500),
    "a.parquet": parquet(id=["x" * 10_000] * 500),
    "nulls.parquet": parquet(id=pa.nulls(2_000_000, pa.string())),
    "a.jsonl.gz": gzip.compress(('{"id":1}\n' * 3_000 + json.dumps(dict.fromkeys(range(1_000)))).encode()),
}


@pytest.mark.parametrize("name", GROWING)
def test_a_small_file_that_unpacks_to_a_huge_table_is_refused(take, monkeypatch, name):
    monkeypatch.setattr(limits, "ALWAYS_ALLOWED_BYTES", 1_000_000)
    assert "unpack to more than" in take({name: GROWING[name]}).refused[f"in/{name}"]


def test_a_row_of_endless_separators_is_refused(take):
    assert "1,000,000 separators" in take({"a.csv": "id,name\n" + "," * 1_000_001}).refused["in/a.csv"]


@pytest.fixture
def small_json_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_JSON_PARTS", 1_000)
    monkeypatch.setattr("dqx_heal.sources.json_scanner.CHUNK", 500)


def test_a_json_object_of_too_many_values_is_refused(take, small_json_limit):
    assert "limit of 1,000 values" in take({"a.json": json.dumps({"id": [0] * 5_000})}).refused["in/a.json"]


def test_commas_inside_a_json_text_are_no_values(take, small_json_limit):
    assert rows_of(take({"a.json": json.dumps({"id": "," * 5_000})})) == [{"id": "," * 5_000}]
