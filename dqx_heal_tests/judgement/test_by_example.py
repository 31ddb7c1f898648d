"""Transforms learnt from examples, through the public API."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from pydantic import TypeAdapter

from dqx_heal.api import HealError, learn_transform
from dqx_heal.judgement.by_example.search import LearntPrograms
from dqx_heal.model.steps import Chain, apply_steps, to_playbook_form
from dqx_heal_tests.benchmarks.by_example import read_tasks

TASKS = read_tasks(Path(__file__).parents[1] / "benchmarks/tasks/tuning.txt")
KINDS = "surname last, login, phone brackets, phone group, phone mixed, city, pad code, ordinal date, mixed dates, unit"


@pytest.mark.parametrize("name", [*KINDS.split(", "), "to 12 hours", "round two", "cents", "slug", "close bracket"])
def test_three_examples_teach_exactly_their_transform(name):
    examples, asked = TASKS[name][:3], TASKS[name][3:]
    expected = [None if after == "?" else after for _, after in asked]
    assert learn_transform(examples, [before for before, _ in asked]) == expected


@pytest.mark.parametrize("name", ["surname and initial", "city and state", "long", "percent", "camel", "pad code"])
def test_a_learnt_chain_is_one_that_a_playbook_could_hold(name):
    pairs = TASKS.get(name) or [(f"{n}{'ab, c-d ' * 20}", f"<{n}>") for n in (1, 22, 333, 4)]
    before, after = pairs[3]
    steps = [to_playbook_form(step) for step in LearntPrograms(pairs[:3]).predict(before).steps]
    assert apply_steps({"v": TypeAdapter(Chain).validate_python(steps)}, {"v": before}) == {"v": after}


def test_no_answer_where_the_simplest_chains_disagree():
    examples = [("01/01/2020", "2020-01-01"), ("05/05/2021", "2021-05-05")]
    assert learn_transform(examples, ["03/04/2022", "07/07/2022"]) == [None, "2022-07-07"]


def test_answers_of_one_width_are_no_reason_to_pad():
    assert learn_transform([("12 kg", "12"), ("30 kg", "30")], ["7 kg"]) == ["7"]


def test_unrelated_or_contradictory_examples_teach_nothing():
    assert learn_transform([("red", "7"), ("blue", "x"), ("pink", "oak")], ["grey", "red", None]) == [None, "7", None]
    assert learn_transform([("a b", "a"), ("a b", "b")], ["a b", "c d"]) == [None, None]
    assert learn_transform([], ["a"]) == [None]


@pytest.mark.parametrize("examples", [["ab"], [("a", None)], [("\ud800", "a")], [(str(n), "") for n in range(201)]])
def test_bad_examples_are_refused(examples):
    with pytest.raises(HealError, match="xample"):
        learn_transform(examples, ["a"])


def test_learning_starts_no_process():
    before = set(psutil.Process().children())
    assert learn_transform([("a b", "b"), ("cc dd", "dd")], ["e fff"]) == ["fff"]
    assert set(psutil.Process().children()) <= before


@pytest.mark.slow
def test_learning_through_the_api_starts_no_jvm():
    script = (
        "import psutil; from dqx_heal import api;"
        "print(api.learn_transform([('a b', 'b'), ('cc dd', 'dd')], ['e fff']), psutil.Process().children())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "['fff'] []"
