"""`review confirm`: the sheet, the marks and the releases that it stores."""

import pytest

from dqx_heal.errors import ReviewError
from dqx_heal.healing.pass_records import Proposed
from dqx_heal.healing.propose.confirmations import read_marks, read_releases
from dqx_heal.healing.propose.past_feedback import refuse_fixes, teaching_of
from dqx_heal.model.fix import CONFIRMED_SAMPLE, Fix
from dqx_heal.model.suggestion import Suggestion
from dqx_heal_tests.support.bench import Bench, column, listed
from dqx_heal_tests.support.store import Store, read_sheet, row, save_sheet


def suggested(key):
    waiting = row(key, cells={"size": "small"})
    fields = {"signature": "size_known", "kind": "abbreviation", "before": {"size": "small"}, "cells": {"size": "S"}}
    return waiting | {"rivals": [Suggestion(row_id=waiting["row_id"], score=0.99, **fields).to_stored("run-1")]}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path).heal([*map(suggested, range(200)), row(999, cells={"size": "?"})])


def drawn(store, rows):
    store.cli("confirm", "--rows", rows, "--to", store.root / "marks.csv")
    return read_sheet(store.root / "marks.csv")


def mark(store, lines, *options, word="right"):
    save_sheet(store.root / "marks.csv", [line | {"_mark": word} for line in lines])
    return store.cli("confirm", "--from", store.root / "marks.csv", *options)


def releases(store):
    return read_releases(store.view.tables.feedback.in_force())


def test_the_sheet_has_every_row_with_a_suggestion(store):
    assert len(drawn(store, 500)) == 200


def test_each_line_of_the_sheet_is_filled_in_ready_for_a_mark(store):
    lines = drawn(store, 500)
    assert {(line["size"], line["_reason"], line["_mark"]) for line in lines} == {("S", "size is 'small'", "")}


def test_marks_add_up_over_rounds_until_the_group_is_released(store):
    assert "needs 32 more right marks" in mark(store, drawn(store, 40))
    assert "Released 120 more rows" in mark(store, drawn(store, 40))
    assert [(group["marked"], group["fix_id"]) for group in store.json("confirm")] == [(80, releases(store)[0].id)]


def test_a_person_may_allow_more_error(store):
    mark(store, drawn(store, 20), "--max-error", "0.2")
    assert len(releases(store)) == 1


def test_an_error_of_five_is_refused_before_anything_is_recorded(store):
    with pytest.raises(ReviewError, match="between 0 and 1"):
        mark(store, drawn(store, 5), "--max-error", "5")
    assert not store.view.tables.feedback.in_force()


def test_a_sheet_that_is_read_twice_counts_once(store):
    lines = drawn(store, 40)
    mark(store, lines)
    assert "40 marks are skipped" in mark(store, lines)
    assert not releases(store)


def test_an_edited_line_is_not_taken_as_a_right_suggestion(store):
    [line] = drawn(store, 1)
    assert "its cells are not our suggestion" in mark(store, [line | {"size": "L"}])
    assert not read_marks(store.view.tables.feedback.in_force())


def test_an_undo_refuses_the_changes_that_a_group_made_in_any_pass(store):
    changes = [("size", "sm", "S"), ("size", "lg", "L")]
    for number, change in enumerate(changes):
        fix = Fix(signature="size_known", source="person", method=CONFIRMED_SAMPLE, tabled_columns=["size"])
        store.tables.journal.add(Proposed(pass_no=number, stage="probe", fixes=[fix.replace(examples=[change])]))
    refuse_fixes(store.view, [fix.id], "ann")
    [refused] = teaching_of(store.view, {}).refused
    assert set(refused.examples) == set(changes)


def test_an_undone_playbook_fix_is_not_inferred_once_its_entry_is_gone(store):
    fix = Fix(signature="size_known", source="playbook", method="standardize_value", steps={"size": [{"op": "upper"}]})
    store.tables.journal.add(Proposed(pass_no=1, stage="playbook", fixes=[fix]))
    refuse_fixes(store.view, [fix.id], "ann")
    bench = Bench(column("size", "xl", "S", "XL"), listed("size", "S", "XL"))
    assert bench.probed() == {0: {"size": "XL"}}
    assert bench.having(teaching=teaching_of(store.view, {})).probed() == {}


def test_the_marks_of_an_undone_group_do_not_release_it_again(store):
    mark(store, drawn(store, 80))
    [release] = releases(store)
    fix = Fix(
        signature="size_known", source="person", method=CONFIRMED_SAMPLE, tabled_columns=["size"], known_as=release.id
    )
    store.tables.journal.add(Proposed(pass_no=1, stage="probe", fixes=[fix]))
    refuse_fixes(store.view, [release.id], "ann")
    mark(store, drawn(store, 1))
    assert not releases(store)
