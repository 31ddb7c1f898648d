"""Our reading of DQX's checks, held against DQX itself."""

import ast
from pathlib import Path

import databricks.labs.dqx as dqx
import pytest
import yaml
from databricks.labs.dqx.config import ExtraParams
from databricks.labs.dqx.engine import DQEngineCore
from pyspark.sql import functions as F

from dqx_heal.errors import ChecksError
from dqx_heal.lakehouse.casts import AnyNumber, from_text
from dqx_heal.lakehouse.text import types_of
from dqx_heal.quality import functions
from dqx_heal.quality.check_sources import LoadedChecks, checks_digest, list_checks, tables_checked_against
from dqx_heal.quality.checks import ERRORS, WARNINGS, approved_checks_for, offline_client
from dqx_heal.quality.rules import build_rules, columns_without_a_jvm
from dqx_heal.quality.sql_parsing import compared_as_numbers, mentioned, unknown_names
from dqx_heal_tests.quality.examples import SAVED, project_of
from dqx_heal_tests.support.lake import check, regex


def in_file(tmp_path, checks, **dataset):
    (tmp_path / "c.yaml").write_text(checks if isinstance(checks, str) else yaml.safe_dump(checks))
    return project_of(str(tmp_path / "c.yaml"), **dataset)


def signature(entry, columns, own=()):
    with columns_without_a_jvm():
        [rule] = build_rules(LoadedChecks([entry], lambda *_: "here"), {})
        return rule.signature(columns, own)


@pytest.mark.parametrize("suffix", ["yml", "json"])
def test_a_file_that_dqx_saved_loads_to_the_same_checks(tmp_path, suffix):
    path, shares = str(tmp_path / f"checks.{suffix}"), {1: 0.5, 2.5: 0.25, "1x": 0.25}
    DQEngineCore.save_checks_in_local_file([*SAVED, check("mix", "is_in_distribution", distribution=shares)], path)
    ours = list_checks(project_of(path), "t", None).checks
    assert repr(ours) == repr(DQEngineCore.load_checks_from_local_file(path))
    assert ours[0] == SAVED[0]


TYPED_BY_HAND = "- check: {function: f, arguments: {negate: yes, strict: Off, limit: 1_000, value: .5, column: %s}}"


def test_a_typed_file_means_what_it_means_to_dqx(tmp_path):
    project = in_file(tmp_path, TYPED_BY_HAND % "a")
    assert list_checks(project, "t", None).checks == DQEngineCore.load_checks_from_local_file(f"{tmp_path}/c.yaml")


def test_a_column_called_no_stays_a_name(tmp_path):
    [entry] = list_checks(in_file(tmp_path, TYPED_BY_HAND % "no"), "t", None).checks
    assert entry["check"]["arguments"]["column"] == "no"


@pytest.fixture
def with_variables(tmp_path):
    checks = [check("{{n}}_cap", "is_not_greater_than", column="a", limit="{{ cap }}", filter="r = '{{ region }}'")]
    return in_file(tmp_path, checks).replace(variables={"cap": "9", "n": "a", "region": "EU"})


def test_variables_are_filled_as_dqx_fills_them(tmp_path, with_variables):
    theirs = DQEngineCore.load_checks_from_local_file(f"{tmp_path}/c.yaml", {"cap": 9, "n": "a", "region": "EU"})
    assert list_checks(with_variables, "t", None).checks == theirs


def test_a_datasets_variable_wins_over_the_projects(tmp_path):
    project = in_file(tmp_path, [regex("a", "{{ x }}")], variables={"x": "dataset"}).replace(variables={"x": "project"})
    assert list_checks(project, "t", None).checks == [regex("a", "dataset")]


def test_a_variable_changes_the_digest(with_variables):
    other = with_variables.replace(variables=with_variables.variables | {"region": "US"})
    assert checks_digest(with_variables, "t", None) != checks_digest(other, "t", None)


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ([regex("a", "x", filter="r = '{{ region }}'")], r"c.yaml:\d+: \{\{ region \}\} has no value"),
        ([check("n", "is_in_list", column="a", allowed=["'{{x}}'"])], r"\{\{ x \}\} has no value"),
        ([check("n", "sql_query", query="SELECT {{ cap }} FROM {{ input_view }}")], r"^[^\n]*\{\{ cap \}\}[^\n]*$"),
        ("- check:\n    arguments:\n      limit: {{ cap }}", "needs quotes"),
    ],
)
def test_an_unfilled_variable_stops_the_dataset(tmp_path, checks, message):
    with pytest.raises(ChecksError, match=message):
        list_checks(in_file(tmp_path, checks), "t", None)


def test_other_tables_that_checks_name_are_watched(tmp_path):
    query = "SELECT true AS condition FROM {{ rows }} JOIN {{shops}} JOIN c.s.rates"
    checks = [
        check("q", "sql_query", query=query, input_placeholder="rows"),
        check("parent", "foreign_key", columns=["a"], ref_columns=["a"], ref_table="c.s.parents"),
        check("boss", "foreign_key", columns=["b"], ref_columns=["id"], ref_table="S.`t`"),
        check("e", "sql_expression", expression="a IN (SELECT a FROM c.s.open)"),
    ]
    watched = tables_checked_against(in_file(tmp_path, checks, references={"shops": "s.csv"}), "t", None)
    assert [table.location for table in watched] == ["c.s.open", "c.s.parents", "c.s.rates"]


@pytest.fixture(scope="module")
def dqx_functions():
    """Each check function's kind and arguments, from the source: some modules need packages that we do not install."""
    files = [text for path in Path(dqx.__path__[0]).rglob("*.py") if "@register_rule" in (text := path.read_text())]
    return {
        node.name: (decorator.args[0].value, node.args.args + node.args.kwonlyargs)
        for text in files
        for node in ast.parse(text).body
        for decorator in getattr(node, "decorator_list", ())
        if ast.unparse(decorator).startswith("register_rule(")
    }


def test_every_check_function_of_dqx_is_classified(dqx_functions):
    on_rows = {name: needs is functions.Needs.NOTHING for name, needs in functions.NEEDS.items()}
    assert {name: kind == "row" for name, (kind, _) in dqx_functions.items()} == on_rows


def test_every_argument_of_dqx_is_classified(dqx_functions):
    arguments = [argument for _, listed in dqx_functions.values() for argument in listed]
    sql = {*functions.FLAGGED, *functions.READ, *functions.REFERENCE, functions.QUERY, functions.ROW_FILTER}
    assert {argument.arg for argument in arguments} == sql - {"col_name"} | set(functions.OPTIONS)
    taking_columns = {argument.arg for argument in arguments if "Column" in ast.unparse(argument.annotation)}
    assert taking_columns - sql == {"exclude_columns"}


@pytest.mark.parametrize(
    ("function", "arguments", "columns", "read", "contextual"),
    [
        ("is_valid_subdivision_code", {"column": "a", "country_column": "B"}, "a", "ab", False),
        ("is_not_in_list", {"column": "a", "forbidden": ["b", "'c'"]}, "a", "ab", False),
        ("sql_expression", {"expression": "a > 0 /* c */ AND b <> ' over (c'"}, "ab", "ab", False),
        ("sql_expression", {"expression": "rank() OVER w > a"}, "a", "a", True),
        ("has_no_aggr_outliers", {"column": "a", "time_column": "c"}, "a", "ac", True),
        ("sql_query", {"query": "SELECT a, v.c FROM {{input_view}} v", "merge_columns": ["a"]}, "a", "ac", True),
        ("foreign_key", {"columns": ["a"], "ref_columns": ["b"], "ref_table": "s.other"}, "a", "a", False),
        ("foreign_key", {"columns": ["a"], "ref_columns": ["b"], "ref_table": "s.own"}, "a", "a", True),
    ],
)
def test_a_signature_says_what_its_rule_reads(function, arguments, columns, read, contextual):
    described = signature(check("n", function, **arguments), list("abcvw"), ["s.own"])
    assert (described.columns, described.contextual) == (tuple(columns), contextual)
    assert set(described.read) - {"v"} == set(read)


def test_no_value_is_proposed_for_a_figure_over_the_whole_table():
    assert not signature(check("n", "has_no_gaps_per_time_window", column="a", window_minutes=5), ["a"]).is_inferable


def test_sql_is_parsed_so_a_column_may_be_called_like_a_keyword():
    sql = "year > 0 AND exists(tags, t -> t = `unit price`) AND address.city = 'day' AND date_add(x, 1) > DATE'2026'"
    columns = ["year", "tags", "t", "unit price", "address", "city", "day", "date", "x"]
    assert mentioned([sql], columns) == ("year", "tags", "unit price", "address", "x")


def test_unknown_names_leaves_out_lambda_variables_or_subqueries():
    sql = "month > 0 AND exists(a, x -> x > typo) AND a IN (SELECT z FROM s.t)"
    assert unknown_names(sql, {"a"}) == ["month", "typo"]


@pytest.mark.parametrize(
    ("sql", "rewritten"),
    [
        ("a > 1 AND -2 <= `A` AND b > 1", "try_cast(a AS DOUBLE) > 1 AND -2 <= try_cast(`A` AS DOUBLE) AND b > 1"),
        ("'é\\'' <> b OR\n(a) NOT IN (1, 2)", "'é\\'' <> b OR\n(try_cast(a AS DOUBLE)) NOT IN (1, 2)"),
        ("a = '1' OR length(a) > 1 OR b = 'a > 1' OR a.a > 1", None),
    ],
)
def test_only_text_that_meets_a_number_is_read_as_one(sql, rewritten):
    assert compared_as_numbers(sql, ["a"])[0] == (rewritten or sql)


NUMBERS = ["9007199254740992", "9007199254740993", "9007199254740993.5", "1e60", "-1e60", "word"]


def test_large_integers_are_compared_exactly(spark):
    conditions = ["a = 9007199254740993", "a > 9007199254740993", "a IN (1, 9007199254740992)"]
    matching = spark.createDataFrame([(text,) for text in NUMBERS], "a string").select(
        *[F.collect_list(F.when(F.expr(compared_as_numbers(sql, ["a"])[0]), F.col("a"))) for sql in conditions]
    )
    assert list(map(sorted, matching.first())) == [[NUMBERS[1]], ["1e60", NUMBERS[2]], [NUMBERS[0]]]


def test_text_compared_with_a_number_may_be_a_number_of_any_size(spark):
    texts = spark.createDataFrame([(text,) for text in NUMBERS], "a string")
    assert [row.a for row in texts.where(from_text(F.col("a"), AnyNumber()).isNull()).collect()] == ["word"]


MIXED = [
    check("once", "is_unique", columns=["code"]),
    regex("code", "^[A-Z]$", filter="id > 1") | {"message_expr": "concat('bad ', code)", "user_metadata": {"a": "b"}},
    check("low", "is_not_greater_than", "warn", column="id", limit=2),
]


@pytest.fixture(scope="module")
def rows(spark):
    return spark.createDataFrame([(1, "x"), (2, "x"), (3, "A"), (4, "b"), (0, "B")], "id int, code string")


def approved(project, rows):
    return approved_checks_for(project, "t", types_of(rows.schema), lambda: rows.sparkSession, {})


def comparable(checked):
    """Return the columns, and each row's results without the fields that differ from run to run."""

    def without_run(results):
        return results and [result.asDict() | {"run_time": 0, "run_id": 0} for result in results]

    return checked.columns, {
        row.id: (without_run(row[ERRORS]), without_run(row[WARNINGS])) for row in checked.collect()
    }


def test_results_are_those_of_dqxs_engine(spark, rows, tmp_path):
    ours = approved(in_file(tmp_path, MIXED), rows)
    extra = ExtraParams(result_column_names={"errors": ERRORS, "warnings": WARNINGS})
    theirs = DQEngineCore(offline_client(), spark, extra).apply_checks_by_metadata(rows, MIXED)
    assert comparable(ours.apply(rows, ours.rules)) == comparable(theirs)


def test_the_failed_rules_are_those_for_which_dqx_gives_a_result(spark, rows, tmp_path):
    known = {"known": spark.createDataFrame([("A",), ("x",), ("x",)], "code string")}
    in_known = {"columns": ["code"], "ref_columns": ["code"], "ref_df_name": "known"}
    checks = [
        MIXED[1],
        check("listed", "foreign_key", **in_known) | {"filter": "id > 0"},
        check("unlisted", "foreign_key", negate=True, **in_known),
        check("same_name", "is_not_greater_than", column="id", limit=3),
        check("same_name", "is_in_list", column="code", allowed=["'x'", "'b'"]),
        check("schema", "has_valid_schema", expected_schema="id string"),
    ]
    references = {"known": lambda: known["known"]}
    ours = approved_checks_for(in_file(tmp_path, checks), "t", types_of(rows.schema), lambda: spark, references)
    checked, failed = ours.failed_rules(rows, ours.rules)
    theirs = DQEngineCore(offline_client(), spark).apply_checks_by_metadata(rows, checks, ref_dfs=known)
    expected = theirs.select("id", F.sort_array(ours.signature_ids(F.col("_errors"))))
    assert sorted(checked.select("id", F.sort_array(failed)).collect()) == sorted(expected.collect())


def test_rules_are_built_once(rows, tmp_path):
    project = in_file(tmp_path, MIXED)
    assert approved(project, rows).rule_set is approved(project, rows).rule_set


def test_a_rule_that_names_a_missing_column_is_refused(rows, tmp_path):
    project = in_file(tmp_path, [*MIXED, check("cap", "is_not_greater_than", column="id", limit="nowhere")])
    with pytest.raises(ChecksError, match="cap cannot be resolved"):
        approved(project, rows)
