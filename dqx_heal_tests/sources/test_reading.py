"""Files as people send them, in every format. No JVM is started."""

import bz2
import gzip
import json
import lzma
from datetime import datetime

import pyarrow as pa
import pytest

from dqx_heal.authoring.validation import problems_in
from dqx_heal.sources.batches import ReadOptions
from dqx_heal.sources.reading import read_table
from dqx_heal_tests.sources.sample_files import ANN, BOTH, parquet, project, rows_of, workbook, zipped

SAME = {
    "mark.csv": '\ufeffid,name\r\n1,Ann\r\n\ufeff"id","name"\r\n2,Bo',
    "title.csv": "Orders; March;\nby;Cy;\n;;\n ID ;Name;\n\n1;Ann;\n  \n2;Bo;\n;;\n",
    "spaced.csv": 'id, name\r1, "Ann"\r2, Bo\r',
    "hint.TSV": "sep=\t\nid\tname\n1\tAnn\nname\tid\nBo\t2\n",
    "a [1].csv.gz": gzip.compress(b"id|name\n1|Ann\n2|Bo\n"),
    "a.jsonl.bz2": bz2.compress(b'{"id": 1, "name": "Ann"}\n\n{"name": "Bo", "id": 2}'),
    "a.json.xz": lzma.compress(json.dumps(BOTH, indent=2).encode()),
    "joined.json": "\ufeff" + "".join(json.dumps(row, indent=2) for row in BOTH),
    "pandas.json": json.dumps({"id": {"0": 1, "1": 2}, "name": {"0": "Ann", "1": "Bo"}}),
    "dos.csv": "id,name\r\n1,Ann\r\n2,Bo\r\n\x1a",
    "answer.json": json.dumps({"count": 2, "results": BOTH}),
    "a.parquet.gz": gzip.compress(parquet(id=["1", "2"], name=pa.array(["Ann", "Bo"]).dictionary_encode())),
    "a.zip": zipped(a_csv="id,name\n1,Ann\n", b_xlsx=workbook(s=[["id", "name"], [2, "Bo"]])),
    "a.xlsx": workbook(
        notes=[["Read me"]], data=[["March"], [], [None, "id", "name"], [None, 1, "Ann"], [None, 2.0, "Bo"]]
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_reads_like_a_clean_one(take, name):
    assert rows_of(take({name: SAME[name]}, schema="id STRING, name STRING")) == BOTH


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("id,name\n1,Ann\nid,name,city\n2,Bo,York\n", [*ANN, {"id": "2", "name": "Bo", "city": "York"}]),
        ("id,name,note\n1,Ann\n2,Bo,\n", BOTH),
        ('id;name, first\n1;"a\r\n""b"""\n', [{"id": "1", "name, first": 'a\n"b"'}]),
        (",id,name\n0,1,Ann\n", [{"column_1": "0"} | ANN[0]]),
        ("id,name,kind\n1,name,kind\n", [{"id": "1", "name": "name", "kind": "kind"}]),
        ('id\n5" disk\n', [{"id": '5" disk'}]),
        ('id,name\n1,"Ann\n2 Mill Lane, York"\n', [{"id": "1", "name": "Ann\n2 Mill Lane, York"}]),
        ("Run,2026-03-01\nid,name,city\n1,Ann,\n", ANN),
    ],
)
def test_every_cell_of_a_csv_keeps_its_column(take, text, rows):
    assert rows_of(take({"a.csv": text})) == rows


REFUSED = {
    "latin.csv": (b"id,name\n1,caf\xe9\n", "not utf-8 text. Set the right `encoding`"),
    "long.csv": ("id,name\n1,a\n2,b,c\n3,d\n", "row 3 has 3 cells, and the header has 2"),
    "quote.csv": ('id,name\n1,"a\n2,b\n', "row 2 has a quote that is not closed"),
    "twice.csv": ("id,Hours,HOURS\n1,a,b\n", "'Hours' and 'HOURS'"),
    "other.csv": ("sku,qty\nK1,4\n", "no header with id"),
    "lacks.csv": ("id,nom\n1,a\n", "lacks the column name. Was it renamed? It also has: nom"),
    "late.csv": ("1,Ann\nid,name\n2,Bo\n", "row 1 looks like data"),
    "sorted.csv": ("A1,Ann\nid,name\nk2,Bo\n", "row 1 looks like data"),
    "gaps.csv": ("1,Ann,\nid,name,city\n2,Bo,York\n", "row 1 looks like data"),
    "words.csv": ("ann,Ann,York\nbo,Bo,Hull\ncy,Cy,Bath\nid,name,city\nzoe,Zoe,Ely\n", "row 1 looks like data"),
    "ditto.tsv": ('id\tname\n1\t"\n2\tBo\n3\t"\n4\tCy\n', "row 2 has a quote that takes in the next 2 lines"),
    "stray.csv": ('id,name,size\nK1,"Ann,4\nK2,Bo,5"\n', "row 2 has a quote that takes in the next line"),
    "narrower.csv": ("id,name,city\n1,a,b\nid,name\n2,c\n", "row 3 is a second header, without city"),
    "another.csv": ("id,name\n1,a\nid,city\n2,c\n", "row 3 is a second header, without name"),
    "tiers.csv": ("id,name,\n,first,last\n1,Ann,Lee\n", "header has two rows, 1 and 2"),
    "tiers.xlsx": (
        workbook(merged=["A1:A2", "B1:C1"], s=[["id", "name"], [None, "first", "last"], [1, "Ann", "Lee"]]),
        "header has two rows, 1 and 2",
    ),
    "cut.csv": ("id,name,city\n1,a,b\n2,c,d\n3,e", "middle of row 4"),
    "cut.csv.gz": (gzip.compress(b"id,name\n" + b"1,a\n" * 99)[:-9], "cut off"),
    "cut.json": ('[{"id": 1}, {"id": 2}', "not closed"),
    "broken.jsonl": ('{"id": 1}\n{"id": 2,,}\n', "line 2 is not valid JSON"),
    "scalar.jsonl": ('{"id": 1}\n7\n', "line 2 has something else"),
    "keys.jsonl": ('{"id": 1, "id": 2}', "two values for 'id'"),
    "half.jsonl": ('{"id": "\\ud800"}', "lone surrogate"),
    "deep.json": ('{"id":' + "[" * 60 + "]" * 60 + "}", "limit of 50 levels"),
    "deeper.json": ('{"id":' + "[" * 10**5, "limit of 50 levels"),
    "wide.csv": (",".join(["id", *map(str, range(4000))]), "4,001 columns, and the limit is 4,000"),
    "two.xlsx": (workbook(jan=[["id", "name"], [1]], feb=[["id", "name"], [2]]), "'jan' and 'feb'"),
    "renamed.xlsx": (workbook(jan=[["id", "name", "x"], [1]], feb=[["id", "nom", "x"], [2]]), "'jan' and 'feb'"),
    "twins.zip": (zipped(a_csv="id,name\n3,Cy\n", b_csv="id,name\n4,Di\n").replace(b"b.csv", b"a.csv"), "twice"),
    "text.xlsx": ("id,name\n", "damaged"),
    "text.parquet": ("id,name\n", "damaged"),
    "scan.pdf": ("%PDF", "this kind of file cannot be read"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_alone_with_its_cause(take, name):
    content, cause = REFUSED[name]
    intake = take({"a.csv": "id,name\n1,Ann\n", name: content, "z.csv": "id,name\n2,Bo\n"})
    assert cause in intake.refused[f"in/{name}"] and rows_of(intake) == BOTH


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "Ann,078-05-1120\n"), ("a.json", "078-05-1120"), ("a.csv", "id,x\n1,2,078-05-1120\n")],
)
def test_a_refusal_quotes_no_cell(take, name, content):
    assert "078" not in take({name: content}).refused[f"in/{name}"]


def test_a_file_without_rows_is_passed_over(take):
    intake = take({"a.csv": "", "b.csv": "id\n", "c.json": "[]", "d.xlsx": ""})
    assert (list(intake.passed_over), intake.refused) == (["in/a.csv", "in/b.csv", "in/c.json", "in/d.xlsx"], {})


def test_a_hidden_file_is_not_seen(take):
    intake = take({"a.csv": "id\n1\n", "_SUCCESS": "", "~$d.xlsx": "lock"})
    assert (list(intake.taken), intake.refused) == (["in/a.csv"], {})


def test_a_null_as_databases_write_it_is_null(take):
    assert rows_of(take({"a.tsv": "id\tname\n1\t\\N\n"})) == [{"id": "1"}]


def test_a_small_table_is_read_verbatim(tmp_path):
    (tmp_path / "a.csv").write_text("id,n\n\\N,1\nb,2\nTotal,3\n")
    assert read_table(tmp_path / "a.csv", ReadOptions())["id"].to_pylist() == ["\\N", "b", "Total"]


def test_folders_give_columns(take):
    files = {"day=10/r=a%2Fb/p.csv": "id\n2\n", "day=9/r=__HIVE_DEFAULT_PARTITION__/p.csv": "id\n1\n"}
    assert rows_of(take(files)) == [{"id": "1", "day": "9"}, {"id": "2", "day": "10", "r": "a/b"}]


def test_a_linked_folder_is_read_once(take, tmp_path):
    for folder in ("in", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "elsewhere/b.csv").write_text("id,name\n2,Bo\n")
    (tmp_path / "in/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "in")
    assert rows_of(take({"a.csv": "id,name\n1,Ann\n"})) == BOTH


def test_whole_numbers_that_pandas_saved_as_fractions_fit_a_whole_type(take):
    files = {"a.parquet": parquet(id=[1e10, 1.5, float("inf"), None])}
    assert [row.get("id") for row in rows_of(take(files, schema="id BIGINT"))] == [
        "10000000000",
        1.5,
        float("inf"),
        None,
    ]


def test_parquet_times_lose_no_nanosecond(take):
    files = {f"{n}.parquet": parquet(id=["1"], at=pa.array([n], pa.timestamp("ns"))) for n in (1000, 1001)}
    assert [row["at"] for row in rows_of(take(files))] == [
        datetime(1970, 1, 1, 0, 0, 0, 1),
        "1970-01-01 00:00:00.000001001",
    ]


@pytest.mark.parametrize(
    ("dataset", "problem"),
    [
        ({"schema": "ID INT, `the name` STRING"}, "key names 'id', and schema spells it 'ID'"),
        ({"schema": "id INT, Hours INT, HOURS INT"}, "'Hours' and 'HOURS'"),
        ({"schema": "id INTEGR"}, "cannot read 'id INTEGR'"),
        ({"schema": "id INT, qty INT"}, "in/a.csv: it lacks the column qty"),
        ({"schema": "id INT, `the name` STRING", "checked": "the_name"}, "no column the_name; it is spelt 'the name'"),
        ({"transform": {"twice": "2 * qty"}}, "there is no column qty"),
        ({"rename": {"the name": "id"}}, "names a column twice"),
        ({"source": "inn"}, "inn does not exist"),
        ({"encoding": "ansi-ish"}, "ansi-ish is unknown"),
    ],
)
def test_validate_names_what_would_stop_an_ingest(tmp_path, dataset, problem):
    assert problem in "\n".join(problems_in([project(tmp_path, {"a.csv": "id,the name\n1,Ann\n"}, **dataset)]))
