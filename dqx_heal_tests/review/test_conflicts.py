"""The one rule for a decision that meets an earlier one."""

import pytest

from dqx_heal import api
from dqx_heal.errors import ReviewError, StaleError
from dqx_heal.review.decisions import Decision, decide
from dqx_heal_tests.support.store import Store, read_sheet, row, save_sheet

pytestmark = pytest.mark.wired

ROWS = [row(number, cells={"size": size}) for number, size in enumerate(["s", "s", "m", "XXL"])]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("store")).heal(ROWS)


@pytest.fixture
def store(original, tmp_path):
    return original.copied(tmp_path)


def record(store, action, *rows, **fields):
    about = {"rows": tuple(map(store.id_of, rows))} if rows else {"signature": "size_known"}
    return decide(store.view, Decision(action=action, who="ann", **about, **fields))


def mapping(values):
    return f"size: [{{op: map_values, mapping: {values}}}]"


def actions_applied(store):
    return [decision["action"] for decision in store.open_pass()]


def correct_by_command(store, replaces):
    store.cli("fix", "--row", store.id_of(ROWS[0]), "--set", "size=S", *[f"--replaces={each}" for each in replaces])


def correct_by_sheet(store, replaces):
    store.cli("export", "--to", sheet := store.root / "rows.csv")
    save_sheet(sheet, [read_sheet(sheet)[0] | {"size": "S", "_decision": "approve"}])
    store.cli("import", sheet, *[f"--replaces={each}" for each in replaces])


def correct_by_job(store, replaces):
    config = {"dataset": "t", "action": "fix", "who": "bob", "rows": [store.id_of(ROWS[0])], "cells": {"size": "S"}}
    job = api.build_definitions(store.root).resolve_job_def("review")
    job.execute_in_process({"ops": {"record_decision": {"config": config | {"replaces": replaces}}}})


WAYS = pytest.mark.parametrize("correct", [correct_by_command, correct_by_sheet, correct_by_job])


@WAYS
def test_correcting_a_row_that_someone_rejected_is_refused(store, correct):
    rejection = record(store, "reject", ROWS[0])
    with pytest.raises(Exception, match=f"ann has already decided.*--replaces {rejection.decision_id}"):
        correct(store, [])
    assert actions_applied(store) == ["reject"]


@WAYS
def test_a_decision_replaces_the_one_that_it_names(store, correct):
    correct(store, [record(store, "reject", ROWS[0]).decision_id])
    assert actions_applied(store) == ["edit"]


def test_a_conflict_on_one_row_refuses_the_others_too(store):
    record(store, "reject", ROWS[0])
    with pytest.raises(StaleError):
        record(store, "retry", ROWS[1], ROWS[0])
    assert actions_applied(store) == ["reject"]


def test_a_decision_that_a_heal_has_taken_cannot_be_replaced(store):
    rejection = record(store, "reject", ROWS[0])
    store.open_pass()
    with pytest.raises(StaleError, match="a heal has taken that"):
        record(store, "retry", ROWS[0], replaces=[rejection.decision_id])


def test_a_decision_about_a_cause_still_conflicts_after_a_pass_that_changed_nothing(store):
    store.open_pass()
    record(store, "reject")
    store.close_pass(ROWS)
    with pytest.raises(StaleError):
        record(store, "retry", ROWS[0])


def test_replacing_an_unknown_decision_is_refused(store):
    with pytest.raises(ReviewError, match="No decision nonesuch"):
        record(store, "retry", ROWS[0], replaces=["nonesuch"])


def test_a_decision_that_is_replaced_for_one_row_stays_for_its_others(store):
    rejection = record(store, "reject")
    record(store, "retry", ROWS[0], replaces=[rejection.decision_id])
    assert actions_applied(store) == ["retry", "reject"]


def test_a_decision_about_a_cause_conflicts_with_another(store):
    record(store, "reject")
    with pytest.raises(StaleError, match="already decided on rows of size_known"):
        record(store, "retry")


def test_a_decision_about_a_cause_withdraws_the_one_that_it_replaces(store):
    record(store, "retry", replaces=[record(store, "reject").decision_id])
    assert actions_applied(store) == ["retry"]


def test_a_decision_about_a_cause_names_the_rows_that_keep_their_own(store):
    rejection = record(store, "reject", ROWS[0])
    recorded = record(store, "fix", fix="size: [upper]")
    [earlier] = recorded.already_decided
    assert (recorded.rows, earlier.decision_id, earlier.review_ids) == (
        2,
        rejection.decision_id,
        [store.id_of(ROWS[0])],
    )


def test_rejecting_a_cause_reaches_the_rows_that_earlier_steps_leave(store):
    record(store, "fix", fix="size: [upper]")
    recorded = record(store, "reject")
    assert (recorded.rows, recorded.already_decided_rows) == (1, 3)


def test_steps_that_agree_with_earlier_steps_reach_only_the_other_rows(store):
    record(store, "fix", fix=mapping({"s": "S"}))
    recorded = record(store, "fix", fix="size: [upper]")
    assert (recorded.rows, recorded.already_decided_rows) == (1, 2)


def test_steps_that_contradict_earlier_steps_are_refused(store):
    record(store, "fix", fix=mapping({"s": "L"}))
    with pytest.raises(StaleError, match="already decided"):
        record(store, "fix", fix="size: [upper]")


def test_steps_are_counted_on_cells_as_earlier_fixes_left_them(tmp_path):
    store = Store(tmp_path).heal([row(1, cells={"size": " s"}, patch={"size": "s"}), row(2, cells={"size": " s "})])
    assert record(store, "fix", fix=mapping({"s": "S"})).rows == 1


@pytest.mark.parametrize("rows", [[], ROWS[:1]])
def test_a_fix_that_changes_no_row_is_refused(store, rows):
    with pytest.raises(ReviewError, match="changes none of these rows"):
        record(store, "fix", *rows, fix=mapping({"tiny": "S"}))


def test_repeating_a_decision_is_refused_since_it_reaches_no_row(store):
    record(store, "reject", ROWS[0])
    with pytest.raises(StaleError, match=r"already decided \(1 row: reject by ann"):
        record(store, "reject", ROWS[0])


def test_the_command_says_how_many_rows_it_reached(store):
    record(store, "retry", ROWS[0])
    printed = store.cli("reject", "size_known")
    assert "Recorded for 3 rows" in printed
    assert "Already decided, and left so: 1 row: retry by ann" in printed
