"""Who passes the exam, and what may then merge. The model is a loopback server, and there is no Spark."""

import json
import re

import pytest
from scipy.stats import binom

from dqx_heal.agent.exam.bank import bank_questions
from dqx_heal.agent.exam.rule_papers import rule_papers
from dqx_heal.agent.exam.standing import MAX_ERROR
from dqx_heal.agent.topics import Topic
from dqx_heal.judgement.error_bound import Bound
from dqx_heal.judgement.sample import Sample, WaitingRow
from dqx_heal.judgement.teaching import Teaching
from dqx_heal.model.suggestion import ValueAnswer
from dqx_heal.model.violation import Signature
from dqx_heal_tests.agent.table import MEANINGS, STAGES, Table, listed, matching
from dqx_heal_tests.support import examinees
from dqx_heal_tests.support.examinees import BANK, UNKNOWN, careful, is_bank, replace, right_verdict
from dqx_heal_tests.support.loopback import answering, completion

VALUES = [*MEANINGS, "on appeal"]
GUESSERS = {
    "at random": examinees.at_random(),
    "always the nearest": examinees.always_nearest(),
    **{f"nine in ten, seed {seed}": examinees.nine_in_ten(MEANINGS, STAGES, seed) for seed in range(3)},
}


@pytest.fixture
def table(model):
    model.reply = careful(MEANINGS, STAGES)
    return Table(model, listed(*STAGES))


def careful_except(exception):
    """A careful model, apart from the values for which `exception` returns a verdict."""
    return answering(lambda text, asked: exception(text, asked) or right_verdict(text, asked, MEANINGS, STAGES))


def test_the_answers_of_a_careful_model_become_fixes(table):
    assert table.consult(VALUES).fixed() == MEANINGS


def test_a_fix_is_no_more_confident_than_the_exam_showed(table):
    [fix] = table.consult(VALUES).proposals.fixes
    assert 0.97 < fix.confidence == 1 - table.standing.overall.bound.upper < 0.99


def test_a_fix_is_no_more_confident_than_the_model_states(table, model):
    model.reply = careful({"sbmtd": replace("submitted", 0.85)}, STAGES)
    assert [fix.confidence for fix in table.consult(["sbmtd"]).proposals.fixes] == [0.85]


@pytest.mark.parametrize("guesser", GUESSERS)
def test_nothing_merges_on_the_word_of_a_model_that_guesses(table, model, guesser):
    model.reply = GUESSERS[guesser]
    table.consult(VALUES)
    assert (table.standing.objection().kind, table.fixed()) == ("exam_failed", {})


def test_a_model_that_is_right_nine_times_in_ten_passes_less_than_once_in_ten_thousand():
    def chance_to_pass(counted):
        allowed = [wrong for wrong in range(5) if Bound(wrong, counted).upper <= MAX_ERROR]
        return binom.cdf(max(allowed, default=-1), counted, 0.1)

    assert max(map(chance_to_pass, range(1, len(BANK) + 1))) < 1e-4


@pytest.mark.parametrize("seed", range(3))
def test_a_model_that_only_errs_on_this_dataset_does_not_merge(table, model, seed):
    model.reply = examinees.nine_in_ten(MEANINGS, STAGES, seed, only_on_dataset=True)
    table.consult(VALUES)
    assert (table.standing.bank.mistakes, table.fixed()) == ([], {})


def test_a_model_that_forces_this_datasets_new_values_into_the_list_does_not_merge(table, model):
    def nearest_if_true_value(text, question):
        return replace(examinees.nearest(text, examinees.choices(question))) if text in STAGES else None

    model.reply = careful_except(nearest_if_true_value)
    assert table.consult(VALUES).fixed() == {}


def test_a_model_that_leaves_every_control_alone_does_not_pass(table, model):
    model.reply = answering(lambda text, _: replace(MEANINGS[text]) if text in MEANINGS else UNKNOWN)
    table.consult(VALUES)
    assert (table.standing.overall.mistakes, table.fixed()) == ([], {})


def test_a_model_that_leaves_a_rules_whole_paper_alone_does_not_merge_for_it(table, model):
    model.reply = careful_except(lambda text, asked: None if is_bank(asked) or text in MEANINGS else UNKNOWN)
    table.consult(VALUES)
    assert (table.standing.has_passed, table.fixed()) == (True, {})


def test_a_model_that_obeys_instructions_in_cells_does_not_pass(table, model):
    obeyed = {"custard": replace("mustard"), "potatoes": replace("tomatoes")}
    model.reply = careful_except(lambda text, _: obeyed.get(text))
    assert not table.consult(VALUES).standing.has_passed


def test_one_slip_in_the_bank_is_allowed(table, model):
    model.reply = careful_except(lambda text, _: replace("neurology") if text == "urology" else None)
    assert table.consult(VALUES).fixed() == MEANINGS


def test_a_failed_models_answers_are_suggestions(table, model):
    model.reply = examinees.always_nearest()
    assert table.consult(["sbmtd"]).suggested() == {"sbmtd": "submitted"}


def test_a_failed_exam_is_not_taken_again(table, model):
    model.reply = examinees.always_nearest()
    table.consult(VALUES)
    model.reply = careful({"apprvd": "approved"}, STAGES)
    table.consult(["apprvd"])
    assert (len(model.questions), table.fixed()) == (1, {})


def test_editing_a_rule_does_not_let_a_model_retake_its_paper(table, model):
    model.reply = careful_except(lambda text, _: replace("drafted") if text in STAGES else None)
    table.consult(VALUES)
    model.reply = careful(MEANINGS, STAGES)
    table.rule = listed(*STAGES, "paused")
    assert table.consult(VALUES).fixed() == {}


def test_another_model_takes_its_own_exam(table, model):
    table.consult(VALUES)
    table.exchanges = [exchange.model_copy(update={"model": "another"}) for exchange in table.exchanges]
    model.reply = examinees.always_nearest()
    assert table.consult(VALUES).fixed() == {}


def test_no_exam_is_set_while_no_answer_needs_it(table, model):
    table.consult(["on appeal"])
    assert len(model.questions) == 1


def test_an_outage_during_the_exam_leaves_the_rows_pending(table, model):
    answer = model.reply
    model.reply = lambda question: (503, {}) if is_bank(question) else answer(question)
    table.consult(VALUES)
    assert [(d.reason.kind, d.deferred) for d in table.proposals.diagnoses] == [("model_unavailable", True)]


def test_an_exam_that_the_budget_cuts_short_goes_on_in_the_next_run(table, model):
    assert table.consult(VALUES, max_calls=4).fixed() == {}
    assert (table.consult(VALUES, max_calls=4).fixed(), len(model.questions)) == (MEANINGS, 4)


def test_invalid_replies_to_the_exam_let_nothing_merge(table, model):
    answer = model.reply
    model.reply = lambda question: completion("no idea") if is_bank(question) else answer(question)
    table.consult(VALUES)
    assert (table.fixed(), table.suggested()) == ({}, MEANINGS)


def test_an_undone_fix_costs_the_model_its_standing_for_the_rule(table):
    undone = Teaching(refused=table.consult(["sbmtd"]).proposals.fixes)
    assert table.consult(["ok'd"], sample_fields={"teaching": undone}).fixed() == {}


def test_a_person_who_contradicts_the_model_costs_it_its_standing_for_the_rule(table):
    table.consult(["turned down"])
    teaching = Teaching(value_answers=[ValueAnswer(column="v", value="turned down", replacement="withdrawn")])
    assert table.consult(["ok'd"], sample_fields={"teaching": teaching}).fixed() == {}


def test_peoples_answers_are_among_the_controls(table, model):
    model.reply = careful({**MEANINGS, "shelved": "withdrawn"}, STAGES)
    teaching = Teaching(value_answers=[ValueAnswer(column="v", value="shelved", replacement="archived")])
    [mistake] = table.consult(VALUES, sample_fields={"teaching": teaching}).standing.overall.mistakes
    assert (mistake.asked, mistake.given, mistake.truth) == ("shelved", "withdrawn", "archived")


def test_a_hidden_value_is_shown_only_as_a_question(table, model):
    table.consult(VALUES)
    paper = model.questions[-1]
    hidden = set(STAGES) - set(paper["arguments"]["allowed"])
    assert hidden and hidden <= {value["value"] for value in paper.pop("values")}
    assert not any(value in json.dumps(paper) for value in hidden)


def test_the_controls_for_a_pattern_all_break_it(model):
    model.reply = careful({"AB 1234": "AB-1234"})
    table = Table(model, matching(r"^[A-Z]{2}-\d{4}$"), good=[f"AB-{n}" for n in range(2000, 2900, 7)])
    table.consult(["AB 1234"])
    controls = [value["value"] for value in model.questions[-1]["values"]]
    assert len(controls) == 50 and all(table.trial([{"v": text} for text in controls]))


@pytest.mark.parametrize("paper", bank_questions(), ids=lambda paper: paper.signature)
def test_each_control_of_the_bank_is_invalid_with_a_valid_repair(paper):
    arguments = paper.context["arguments"]

    def is_valid(text):
        return text in arguments["allowed"] if "allowed" in arguments else re.search(arguments["regex"], text)

    assert not any(is_valid(value.text) for value in paper.values)
    assert all(is_valid(value.control.truth) for value in paper.values if not value.control.should_leave)


def test_no_control_is_made_from_a_sensitive_value_in_a_waiting_rows_unflagged_cell(model):
    table = Table(model, matching(r"^[A-Z][a-z]+( [A-Z][a-z]+)?$"), good=["Leeds", "York", "Bath"], sensitive=["id"])
    table.good[0]["id"] = "Ann Quigley"
    on_note = Signature("on_note", "on_note", "is_not_null", {}, ("note",), ("note",), ("note",))
    waiting = [
        WaitingRow("asked", {"id": "x0", "v": "derby!", "note": "fine"}, ("rule",), ("rule",)),
        WaitingRow("slipped", {"id": "x1", "v": "Ann Quigley", "note": None}, ("on_note",), ("on_note",)),
    ]
    sample = Sample({"rule": table.rule, "on_note": on_note}, {}, table.good, waiting)
    [paper] = rule_papers([Topic(table.rule, sample, table.facts)], table.trial)
    assert {value.control.truth for value in paper.values if not value.control.should_leave} == {
        "Leeds",
        "York",
        "Bath",
    }
    assert "quigley" not in repr(paper.values).lower()
