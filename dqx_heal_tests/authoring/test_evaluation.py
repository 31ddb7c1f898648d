"""How `evaluate` damages a table and scores its heal. Only the tests of the command start Spark."""

from random import Random

import pytest

from dqx_heal.authoring.damage import damage_rows, shorten_lists
from dqx_heal.authoring.scores import EvaluatedRow, Repair, Truth, describe_result, score_outcomes
from dqx_heal_tests.support import examinees
from dqx_heal_tests.support.lake import check, regex
from dqx_heal_tests.support.loopback import ModelServer

ROWS = [{"id": str(n), "town": f"Town {'abcdefgh'[n % 8] * 3}", "zip": str(90_000 + 111 * (n % 8))} for n in range(500)]
TOWNS = sorted({row["town"] for row in ROWS})
DAMAGED = damage_rows(ROWS, ["town", "zip"], 0.1, Random(0))
DAMAGED_CELLS = [
    (row, column, damaged[column])
    for row, damaged in zip(ROWS, DAMAGED, strict=True)
    for column in row
    if damaged[column] != row[column]
]
LIST_CHECK = {"check": {"function": "is_in_list", "arguments": {"column": "v", "allowed": ["'a'", "'b'", "'c'"]}}}


def test_a_tenth_of_the_cells_of_the_given_columns_are_damaged():
    assert len(DAMAGED_CELLS) in (100, 101)
    assert {column for _, column, _ in DAMAGED_CELLS} == {"town", "zip"}


def test_cells_are_damaged_in_every_way():
    assert any(value is None for *_, value in DAMAGED_CELLS)
    assert any(column == "zip" and value == row["town"] for row, column, value in DAMAGED_CELLS)
    assert any(value in {row[column] for row in ROWS} for _, column, value in DAMAGED_CELLS)
    assert any(column == "zip" and len(value or "") == 4 for _, column, value in DAMAGED_CELLS)


def test_the_same_seed_does_the_same_damage():
    assert damage_rows(ROWS, ["town", "zip"], 0.1, Random(0)) == DAMAGED


def test_a_list_loses_a_value_that_rows_have():
    [shortened], unlisted = shorten_lists([LIST_CHECK], [{"v": "a"}, {"v": "a"}, {"v": "b"}], Random(0))
    assert (shortened["check"]["arguments"]["allowed"], unlisted) == (["'a'", "'c'"], {"v": "b"})


def test_a_list_keeps_its_commonest_value():
    assert shorten_lists([LIST_CHECK], [{"v": "a"}], Random(0)) == ([LIST_CHECK], {})


@pytest.fixture
def result():
    rows = {key: {"a": "x", "b": "y"} for key in "123"}
    truth = Truth(rows, {"1": {"a": None, "b": "z"}, "2": rows["2"], "3": {"a": "X", "b": "y"}}, {})
    outcomes = [
        EvaluatedRow("1", True, {"a": Repair("x", "peers", 0.9)}),
        EvaluatedRow("2", True, {"b": Repair("w", "peers", 0.8)}),
        EvaluatedRow("3", False, {"a": Repair("x", "model", 0.5)}, suggested={"a": "x", "b": "z"}),
    ]
    return {"dataset": "d", **score_outcomes(truth, outcomes)}


def scores(result):
    return {score["name"]: score for score in result["scores"]}


def test_precision_counts_the_changed_cells_of_merged_rows(result):
    merged = scores(result)["merged"]
    assert [merged[name] for name in ("fixed", "confidence", "precision", "recall")] == [2, 0.85, 0.5, 0.333]


@pytest.mark.parametrize(("true_value", "damaged_cells"), [("N/A", 1), ("-", 1), ("y", 2)])
def test_one_kind_of_blank_for_another_is_neither_a_repair_nor_damage(true_value, damaged_cells):
    truth = Truth({"1": {"a": "x", "b": true_value}}, {"1": {"a": "X", "b": "N/A"}}, {})
    repairs = {"a": Repair("w", "probe", 0.9), "b": Repair(None, "probe", 0.9)}
    result = score_outcomes(truth, [EvaluatedRow("1", True, repairs)])
    merged = scores(result)["merged"]
    assert (merged["fixed"], merged["precision"], result["damaged_cells"]) == (1, 0, damaged_cells)


def test_a_held_fix_counts_only_under_its_band(result):
    assert scores(result)["below 0.80"]["fixed"] == 1 and "model" not in scores(result)


def test_overstated_confidence_is_named(result):
    assert "above measured precision for: merged, peers" in describe_result(result)


def test_first_suggestions_are_scored(result):
    assert "Of the 2 waiting cells with a suggestion, the first one is right for 1." in describe_result(result)


@pytest.fixture(scope="module")
def evaluated(shared_lake):
    known = check("known", "is_in_list", column="town", allowed=[f"'{town}'" for town in TOWNS])
    with ModelServer() as model:
        model.reply = examinees.careful(true_values=TOWNS)
        shared_lake.configure([known, regex("zip", r"^\d{5}$")], project={"agent": model.settings()})
        shared_lake.deliver([tuple(row.values()) for row in ROWS[:200]], "id STRING, town STRING, zip STRING")
        [result] = shared_lake.json("evaluate", "--rows", 200)
    return result


def test_the_command_heals_a_damaged_copy(evaluated):
    merged = scores(evaluated)["merged"]
    assert (evaluated["rows"], list(evaluated["unlisted"])) == (200, ["town"])
    assert merged["fixed"] > 5 and merged["confidence"] <= merged["precision"] == 1


def test_the_command_also_scores_the_heal_without_the_model(evaluated):
    assert "model" not in scores(evaluated["without_model"])
    assert scores(evaluated["without_model"])["merged"]["recall"] <= scores(evaluated)["merged"]["recall"]
    assert "Without it: precision" in describe_result(evaluated)


def test_the_command_leaves_the_target_alone(evaluated, shared_lake):
    assert set(shared_lake.target("id", "town", "zip")) == {tuple(row.values()) for row in ROWS[:200]}
