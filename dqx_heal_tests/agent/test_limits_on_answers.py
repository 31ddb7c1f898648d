"""An examined model's answers stop at rows that object, and owe nothing to withdrawn files. No server is needed."""

import json

import pytest

from dqx_heal.agent.client import Endpoint
from dqx_heal.judgement.sample import WaitingRow
from dqx_heal.judgement.teaching import Teaching
from dqx_heal.model.lesson import Answer
from dqx_heal.model.suggestion import Mark, Suggestion
from dqx_heal_tests.agent.table import MEANINGS, STAGES, Table, listed, matching
from dqx_heal_tests.support.examinees import careful
from dqx_heal_tests.support.loopback import ModelServer

LARGE = {"lacks_rows": frozenset(["rule"]), "lacks_values": frozenset(["rule"])}
SHELVED = Answer(id="a", label="ann", before={"v": "shelved"}, after={"v": "archived"}, flagged=("v",))
WITHDRAWN = SHELVED.model_copy(update={"is_withdrawn": True})


@pytest.fixture
def table(monkeypatch):
    """A table of stages, with a careful model that answers within this process."""
    model = ModelServer()
    model.url = "http://127.0.0.1"  # never called
    model.reply = careful(MEANINGS | {"shelved": "archived"}, STAGES)

    def post(_endpoint, _url, _key, question, _value_count):
        _, body = model.handle("POST", "", json.dumps({"messages": [{"content": question}]}))
        return json.dumps(body).encode()

    monkeypatch.setattr(Endpoint, "_post_within_quota", post)
    return Table(model, listed(*STAGES))


def unsampled(table, row_id="unsampled", **cells):
    """Return what the fixes write into a row that was not sampled."""
    fixes = [fix for fix in table.proposals.fixes if not fix.tabled and row_id not in fix.except_rows]
    results = (fix.result(cells) for fix in fixes if not fix.other_cells or fix.other_cells.admit(cells))
    return next((result["v"] for result in results if result), None)


def told(*answers):
    return {"teaching": Teaching(answers=answers)}


def test_a_mapping_that_no_row_can_contradict_stays_plain(table):
    [fix] = table.consult(["sbmtd"], sample_fields=LARGE).proposals.fixes
    assert (fix.tabled, fix.other_cells, unsampled(table, v="sbmtd")) == (False, None, "submitted")


@pytest.mark.parametrize(("currency", "expected"), [("EUR", "12.50"), ("USD", None)])
def test_a_sign_is_dropped_only_where_the_currency_agrees(table, currency, expected):
    table.model.reply = careful({"€12.50": "12.50"})
    table.rule = matching(r"^\d+\.\d\d$")
    table.good = [{"id": str(n), "v": f"{n}.50", "currency": "EUR"} for n in range(10, 60)]
    row = WaitingRow("row0", {"id": "x", "v": "€12.50", "currency": "EUR"}, ("rule",), ("rule",))
    table.consult(["€12.50"], sample_fields=LARGE | {"waiting": [row]})
    assert unsampled(table, v="€12.50", currency=currency) == expected


def test_where_another_column_predicts_the_value_only_sampled_rows_are_fixed(table):
    table.good = [row | {"note": f"desk {STAGES.index(row['v'])}"} for row in table.good * 4]
    table.consult(["sbmtd"] * 2, note="desk 1", sample_fields=LARGE)
    assert unsampled(table, v="sbmtd", note="desk 2") is None
    fixed = {each.row_id: each.cells["v"] for each in table.proposals.row_fixes}
    assert (fixed, table.suggested()) == ({"row0": "submitted", "row1": "submitted"}, {})
    assert table.consult(["sbmtd"], note="desk 1").fixed() == {"sbmtd": "submitted"}  # all rows are sampled


def test_an_unsampled_row_that_was_marked_wrong_holds_back_itself(table):
    wrong = Suggestion(
        row_id="marked", signature="rule", before={"v": "sbmtd"}, cells={"v": "submitted"}, kind="model", score=0.5
    )
    other = wrong.model_copy(update={"before": {"note": "x"}, "cells": {"note": "y"}})
    teaching = Teaching(marks=[Mark(suggestions=[wrong, other], is_right=False)])
    table.consult(["sbmtd"], sample_fields=LARGE | {"teaching": teaching})
    assert (unsampled(table, v="sbmtd"), unsampled(table, "marked", v="sbmtd")) == ("submitted", None)


@pytest.mark.parametrize(("answer", "is_sent"), [(SHELVED, True), (WITHDRAWN, False)])
def test_a_withdrawn_answer_is_neither_example_nor_control(table, answer, is_sent):
    first, *_, paper = table.consult(["sbmtd"], sample_fields=told(answer)).model.questions
    assert ("shelved" in json.dumps(first), "shelved" in json.dumps(paper)) == (is_sent, is_sent)


@pytest.mark.parametrize(("withdrawn_rows", "is_sent"), [([], True), (["marked"], False)])
def test_a_mark_on_a_withdrawn_row_is_neither_example_nor_control(table, withdrawn_rows, is_sent):
    change = {"before": SHELVED.before, "cells": SHELVED.after}
    right = Suggestion(row_id="marked", signature="rule", kind="model", score=0.5, **change)
    teaching = Teaching(marks=[Mark(suggestions=[right], is_right=True)], withdrawn_rows=frozenset(withdrawn_rows))
    first, *_, paper = table.consult(["sbmtd"], sample_fields={"teaching": teaching}).model.questions
    assert ("shelved" in json.dumps(first), "shelved" in json.dumps(paper)) == (is_sent, is_sent)


@pytest.mark.parametrize("value", ["sbmtd", "shelved"])
def test_agreeing_with_an_answer_stops_counting_when_it_is_withdrawn(table, value):
    def credits(answer):
        graded = table.consult([value], sample_fields=told(answer)).standing.overall.graded
        return [control for control in graded if control.asked == "shelved"]

    assert credits(SHELVED)
    assert credits(WITHDRAWN) == []


def test_a_withdrawn_answer_still_counts_against_the_model(table):
    table.consult(["shelved"])
    otherwise = WITHDRAWN.model_copy(update={"after": {"v": "rejected"}})
    assert table.consult(["sbmtd"], sample_fields=told(otherwise)).fixed() == {}


def test_a_value_that_a_withdrawn_answer_disputes_is_no_control(table):
    otherwise = WITHDRAWN.model_copy(update={"after": {"v": "rejected"}})
    paper = table.consult(["sbmtd"], sample_fields=told(SHELVED, otherwise)).model.questions[-1]
    assert "shelved" not in [value["value"] for value in paper["values"]]


def test_what_the_model_said_beside_a_withdrawn_example_is_asked_again_once(table):
    assert table.consult(["shelved"], sample_fields=told(SHELVED)).fixed() == {"shelved": "archived"}
    table.model.reply = careful(MEANINGS, STAGES)  # without the example it cannot tell
    assert (table.consult(["shelved"], sample_fields=told(WITHDRAWN)).fixed(), len(table.pages())) == ({}, 1)
    assert table.consult(["shelved"], sample_fields=told(WITHDRAWN)).pages() == []


def test_an_example_stands_while_another_row_has_the_same_answer(table):
    table.consult(["shelved"], sample_fields=told(SHELVED))
    table.consult(["shelved"], sample_fields=told(WITHDRAWN, SHELVED))
    assert (table.fixed(), table.pages()) == ({"shelved": "archived"}, [])
