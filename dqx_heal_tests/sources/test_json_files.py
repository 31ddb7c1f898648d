"""JSON files: their types, and the wrappers around their rows."""

import json

import pytest

from dqx_heal.errors import SourceError
from dqx_heal.lakehouse.ddl import as_ddl
from dqx_heal_tests.sources.sample_files import BOTH, lines_of, rows_of


def test_numbers_keep_their_digits(take):
    assert rows_of(take({"a.json": '{"id": 1.10, "at": {"n": 1.50}}'})) == [{"id": "1.10", "at": '{"n":1.50}'}]


def test_the_datasets_encoding_holds(take):
    assert rows_of(take({"a.json": '{"id": "é"}'.encode("cp1252")}, encoding="cp1252")) == [{"id": "é"}]


def test_types_come_from_all_files(take):
    files = {"a.json": '{"id": 1, "at": {"n": 1.5}, "note": null}', "b.json": '{"id": 2.5, "note": 7, "new": [true]}'}
    types = [as_ddl(kind) for kind in take(files).contract.storable_types.values()]
    assert types == ["double", "struct<n: double>", "bigint", "array<boolean>"]


@pytest.mark.parametrize(
    ("setting", "kind", "ignored"),
    [("ignore", "array<struct<zip: int>>", ["at[].floor"]), ("add", "array<struct<zip: int, floor: bigint>>", [])],
)
def test_a_new_nested_field_follows_new_columns(take, setting, kind, ignored):
    files = {"a.json": '{"id": 1, "at": [{"floor": 2, "zip": 1}]}'}
    contract = take(files, schema="id INT, at ARRAY<STRUCT<zip: INT>>", new_columns=setting).contract
    assert (as_ddl(contract.storable_types["at"]), list(contract.ignored)) == (kind, ignored)


@pytest.mark.parametrize("expected", [(), ("id",), ("id", "name")])
@pytest.mark.parametrize(
    "wrapper",
    [
        {"id": "req-81", "data": BOTH},
        {"count": 2, "customers": BOTH},
        {"data": {"id": [1, 2], "name": ["Ann", "Bo"]}},
        {"status": "ok", "result": {"customers": {"id": [1, 2], "name": ["Ann", "Bo"]}}},
        {"response": {"results": BOTH}, "errors": []},
        {"data": BOTH, "links": [{"next": "x"}]},
    ],
)
def test_rows_are_taken_out_of_their_wrapper(tmp_path, wrapper, expected):
    assert lines_of(tmp_path, "a.json", json.dumps(wrapper), expected)[1] == [["1", "Ann"], ["2", "Bo"]]


def test_rows_are_taken_out_of_each_page(take):
    pages = "\n".join(json.dumps({"id": "req", "data": [row]}) for row in BOTH)
    assert rows_of(take({"a.jsonl": pages}, schema="id STRING, name STRING")) == BOTH


def test_an_empty_page_is_no_row(tmp_path):
    assert lines_of(tmp_path, "a.json", '{"id": "req-81", "data": []}', ("id", "name"))[1] == []


def test_one_object_with_a_list_in_it_is_a_row_even_if_the_lists_objects_have_its_names(take):
    order = '{"id": 1, "shop": "Ely", "lines": [{"id": 7}]}'
    assert rows_of(take({"a.json": order})) == [{"id": "1", "shop": "Ely", "lines": '[{"id":7}]'}]


@pytest.mark.parametrize("name", ["items", "lines"])
def test_an_object_that_may_be_an_order_or_a_page_is_refused(take, name):
    order_or_page = json.dumps({"id": 1, name: [{"id": 7}]})
    assert "either one row, or a page" in take({"a.json": order_or_page}).refused["in/a.json"]


@pytest.mark.parametrize("expected", [(), ("id", "name")])
def test_rows_that_are_arrays_take_the_names_beside_them(tmp_path, expected):
    table = {"columns": ["id", "name"], "index": [0, 1], "data": [[1, "Ann"], [2, None]]}
    assert lines_of(tmp_path, "a.json", json.dumps(table), expected)[1] == [["1", "Ann"], ["2", None]]


def test_rows_are_taken_out_of_a_graphql_answer(tmp_path):
    answer = {"data": {"shop": {"customers": {"nodes": BOTH}}}}
    assert lines_of(tmp_path, "a.json", json.dumps(answer), ())[1] == [["1", "Ann"], ["2", "Bo"]]


def test_lists_of_one_length_are_columns(tmp_path):
    assert lines_of(tmp_path, "a.json", '{"id": [1, 2], "name": ["Ann", "Bo"]}', ())[1] == [["1", "Ann"], ["2", "Bo"]]


def test_arrays_take_the_names_above_them(tmp_path):
    sheet = {"range": "A1:B3", "values": [["id", "name"], ["1", "Ann"], ["2"]]}
    assert lines_of(tmp_path, "a.json", json.dumps(sheet))[1] == [["1", "Ann"], ["2", None]]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"data": [["Ann", "York"], ["Bo", "Ely"]]}, "not known to be their header"),
        ({"qty": {"A1": 4, "A2": 5}, "name": {"A1": "Ann", "A2": "Bo"}}, "columns keyed by an index"),
        ({"users": {"-Na": BOTH[0], "-Nb": BOTH[1]}}, "rows keyed by an id"),
    ],
)
def test_a_table_whose_columns_are_unclear_is_refused(tmp_path, table, cause):
    with pytest.raises(SourceError, match=cause):
        lines_of(tmp_path, "a.json", json.dumps(table), ())


@pytest.mark.parametrize("expected", [(), ("id",)])
@pytest.mark.parametrize("page", ['{"orders": []}', '{"orders": [], "count": 0}'])
def test_an_empty_page_under_any_name_has_no_rows(tmp_path, page, expected):
    assert lines_of(tmp_path, "a.json", page, expected)[1] == []


@pytest.mark.parametrize(
    "record",
    [
        {"id": 1, "tags": ["a", "b"], "scores": [3, 4]},
        {"id": 1, "tags": []},
        {"id": 1, "route": {"x": [1, 2], "y": [3, 4]}},
        {"id": 1, "route": [[1, 2], [3, 4]]},
        {"user": {"id": 1, "name": "Ann"}, "order": {"id": 7, "total": 3}},
        [{"tags": ["a", "b"], "scores": [3, 4]}],
    ],
)
def test_a_record_that_resembles_a_table_is_one_row(tmp_path, record):
    assert len(lines_of(tmp_path, "a.json", json.dumps(record), ())[1]) == 1
