"""The page "Confirm"."""

import re

import pytest

from dqx_heal.healing.propose.confirmations import read_marks, read_releases
from dqx_heal.model.suggestion import Suggestion
from dqx_heal_tests.support.store import decided, read_sheet, row, save_sheet

pytestmark = pytest.mark.wired


def suggested(key):
    waiting = row(key, "pay_type", {"pay": f"{key}k"})
    cells = {"before": {"pay": f"{key}k"}, "cells": {"pay": f"{key}000"}}
    suggestion = Suggestion(row_id=waiting["row_id"], signature="pay_type", kind="magnitude", score=0.99, **cells)
    return waiting | {"rivals": [suggestion.to_stored("run-1")]}


@pytest.fixture
def page(store, client):
    store.heal(map(suggested, range(1, 301)))
    return client.get("/confirm")


def marks(store):
    return [(mark.is_right, mark.is_unsure) for mark in read_marks(store.view.tables.feedback.in_force())]


def marks_needed(page):
    return int(re.search(r"(\d+) more right", page.text)[1])


def test_one_suggestion_is_shown_with_what_its_group_would_add(page):
    assert re.search(r"Is this change right\? pay (\d+)k → (?:\1)000 Right", page.text)
    assert f"and we also fix {300 - marks_needed(page)} other rows" in page.text


@pytest.mark.parametrize(
    ("button", "mark"), [("Right", (True, False)), ("Wrong", (False, False)), ("Can't tell", (False, True))]
)
def test_a_mark_leads_to_the_next_row(store, page, button, mark):
    assert page.press(button).value_of("row") != page.value_of("row")
    assert marks(store) == [mark]


def test_a_row_that_nobody_can_judge_makes_the_group_need_more_marks(page):
    assert marks_needed(page.press("Can't tell")) > marks_needed(page)


@pytest.fixture
def released(store, page):
    """The page after the mark that releases the group. The marks before it come from a sheet."""
    store.cli("confirm", "--rows", marks_needed(page) - 1, "--to", store.root / "marks.csv")
    save_sheet(store.root / "marks.csv", [line | {"_mark": "right"} for line in read_sheet(store.root / "marks.csv")])
    store.cli("confirm", "--from", store.root / "marks.csv")
    return page.client.get("/confirm").press("Right")


def releases(store):
    return read_releases(store.view.tables.feedback.in_force())


def test_the_promised_number_of_marks_releases_the_promised_rows(store, page, released):
    assert f"That was enough: we will also fix {300 - marks_needed(page)} other rows like these" in released.text
    assert len(releases(store)) == 1


def test_nobody_is_asked_about_the_rows_of_a_released_group(released):
    assert "No suggestion is left" in released.text


def test_a_slip_on_the_last_mark_is_taken_back_with_the_release_that_it_caused(store, released):
    assert (marks_needed(released.press("Take back my last mark")), releases(store)) == (1, [])


def test_every_row_of_a_released_group_counts_as_decided(released, client):
    assert "300 of 300 decided" in client.get("/").text


def test_a_release_is_listed_under_what_happened(page, released, client):
    assert f"Our suggestions for {300 - marks_needed(page)} rows, after checking" in client.get("/activity").text


def test_a_row_that_was_marked_right_says_so_among_the_rows(store, client):
    store.heal([suggested(1)])
    client.get("/confirm").press("Right")
    assert "Confirmed by bob 1k → 1000" in client.rows("pay_type").text


def test_a_mark_outside_a_sample_says_that_it_may_settle_its_value(store, client):
    store.heal([suggested(1)])
    assert "2 right marks for this value also settle its other rows" in client.get("/confirm").text


def test_leaving_out_all_rows_does_not_overrule_another_persons_marks(store, page, client, ann):
    ann.get("/confirm").press("Right")
    refused = client.rows("pay_type").press("Leave them out", {"scope": "all"})
    assert ("ann already confirmed our suggestions for 1 of these rows" in refused.text, decided(store)) == (True, [])


@pytest.fixture
def marked_value(store, client, ann):
    """The page Values, after another person has marked its one suggestion right."""
    store.heal([suggested(1)])
    ann.get("/confirm").press("Right")
    return client.cause("pay_type", "/values")


@pytest.fixture
def contradiction(marked_value):
    return marked_value.press("Save", {"The right value for 1k": "1024"}, ["Accept: 1k"])


def test_an_answer_that_contradicts_a_mark_asks_first(store, contradiction):
    assert ("ann has already marked this change right" in contradiction.text, marks(store)) == (True, [(True, False)])


def test_a_confirmed_answer_takes_back_the_mark_that_it_contradicts(store, contradiction):
    assert ("Saved: pay '1k' becomes '1024'" in contradiction.press("Replace it").text, marks(store)) == (True, [])


def test_an_answer_that_agrees_with_a_mark_leaves_it(store, marked_value):
    assert ("Saved" in marked_value.press("Save", ticked=["Accept: 1k"]).text, marks(store)) == (True, [(True, False)])


@pytest.fixture
def two_marks_listed(page, ann):
    page.press("Wrong").press("Right")
    return ann.get("/activity")


def test_any_mark_is_listed(two_marks_listed):
    assert re.search(r"Marked by bob .* Right: pay .* Wrong: pay ", two_marks_listed.text)


def test_any_mark_can_be_taken_back(store, two_marks_listed):
    two_marks_listed.press("Take back this mark")
    assert marks(store) == [(False, False)]


def test_a_mark_that_a_heal_has_used_cannot_be_taken_back(store, page):
    stale = page.press("Right")
    store.heal()
    assert ("has been applied" in stale.press("Take back my last mark").text, marks(store)) == (True, [(True, False)])


def test_a_slip_can_be_taken_back(store, page):
    again = page.press("Wrong").press("Take back my last mark")
    assert (again.value_of("row"), marks(store)) == (page.value_of("row"), [])


def test_a_stale_page_does_not_overwrite_another_persons_mark(store, page, ann):
    ann.get("/confirm").press("Wrong")
    assert ("this mark was not saved" in page.press("Right").text, marks(store)) == (True, [(False, False)])
