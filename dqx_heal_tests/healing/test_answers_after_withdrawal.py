"""What people's answers still teach once the file of their rows is withdrawn."""

import pytest

from dqx_heal.healing.propose.confirmations import record_marks
from dqx_heal.healing.propose.past_feedback import teaching_of
from dqx_heal.model.reasons.row_status import DeliveryWasWithdrawn
from dqx_heal.model.suggestion import Mark, Suggestion
from dqx_heal_tests.support.bench import Bench, column, matches
from dqx_heal_tests.support.store import SIGNATURES, Store, applied, row

pytestmark = pytest.mark.wired

WITHDRAWN = {"status": "superseded", "reason": DeliveryWasWithdrawn().to_stored()}
MERGED = {"status": "merged"}


def later_fixes(store, value):
    """Return what a heal makes of a later row with this size."""
    teaching = teaching_of(store.view, {each.id: each for each in SIGNATURES})
    bench = Bench(column("size", value, *"SML" * 10), matches("size", "^[SML]$"))
    return bench.having(teaching=teaching).probed()


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([("L", MERGED), ("L", MERGED)], {0: {"size": "L"}}),
        ([("L", WITHDRAWN), ("L", WITHDRAWN)], {}),
        ([("L", WITHDRAWN), ("L", MERGED)], {0: {"size": "L"}}),
        ([("S", WITHDRAWN), ("L", MERGED), ("L", MERGED)], {}),
    ],
    ids=["not withdrawn", "only withdrawn", "confirmed by another file", "against a lesson"],
)
def test_answers_about_withdrawn_rows_teach_nothing_by_themselves(tmp_path, answers, expected):
    rows = [row(key, cells={"size": "other"}) for key in range(len(answers))]
    store = Store(tmp_path).heal(rows)
    for each, (size, _) in zip(rows, answers, strict=True):
        store.cli("fix", "--row", store.id_of(each), "--set", f"size={size}")
    decisions = {decision["row_id"]: decision for decision in store.open_pass()}
    store.close_pass(
        applied(each, decisions[each["row_id"]], **end) for each, (_, end) in zip(rows, answers, strict=True)
    )
    assert later_fixes(store, "other") == expected
    taught = teaching_of(store.view, {}).answers
    assert [answer.is_withdrawn for answer in taught] == [end is WITHDRAWN for _, end in answers]


def test_a_fix_for_a_whole_cause_outlives_its_withdrawn_rows(tmp_path):
    odd = row(1, cells={"size": "other"})
    store = Store(tmp_path).heal([odd])
    store.cli("fix", "size_known", "--steps", "size: [{op: map_values, mapping: {other: L}}]")
    [decision] = store.open_pass()
    store.close_pass([applied(odd, decision | {"cells": {"size": "L"}}, **WITHDRAWN)])
    assert later_fixes(store, "other") == {0: {"size": "L"}}


def test_marked_rows_are_known_as_withdrawn(tmp_path):
    gone, kept = row(1, cells={"size": "other"}), row(2, cells={"size": "other"})
    store = Store(tmp_path).heal([gone, kept])
    change = {"signature": "size_known", "kind": "model", "before": {"size": "other"}, "cells": {"size": "L"}}
    suggestions = [Suggestion(row_id=each["row_id"], score=0.5, **change) for each in (gone, kept)]
    record_marks(store.view, [Mark(suggestions=[each], is_right=True) for each in suggestions], "ann")
    store.heal([gone | WITHDRAWN, kept | MERGED])
    assert teaching_of(store.view, {}).withdrawn_rows == {gone["row_id"]}
