"""How decisions and passes meet in the inbox."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import dagster as dg
import pytest

from dqx_heal import api
from dqx_heal.errors import ReviewError, StaleError
from dqx_heal.healing.triage.inputs import current_inputs
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.control.inbox import Inbox
from dqx_heal.lakehouse.control.records import now
from dqx_heal.review.decisions import Decision, decide, withdraw
from dqx_heal_tests.support.store import Store, rival, row

pytestmark = pytest.mark.wired

ROWS = [row(number, cells={"size": size}) for number, size in enumerate(["s", "m", "XXL", "?"])]
UPPER = rival("size_known", {"size": ["upper"]})


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("store")).heal(ROWS, rivals=[UPPER])


@pytest.fixture
def store(original, tmp_path):
    return original.copied(tmp_path)


def record(store, action, *rows, **fields):
    about = {"rows": tuple(map(store.id_of, rows))} if rows else {"signature": "size_known"}
    return decide(store.view, Decision(action=action, who="reviewer", **about, **fields)).decision_id


def ids(decisions):
    return [decision["decision_id"] for decision in decisions]


def test_a_decision_needs_no_lock(store):
    heal = Writer.of(store.view.tables, "heal")
    heal.hold_lock()
    decision = record(store, "reject", ROWS[0])
    heal.release()
    assert ids(store.open_pass()) == [decision]


def test_a_decision_made_during_a_pass_goes_to_the_next(store):
    before = record(store, "reject", ROWS[0])
    first = store.open_pass()
    during = record(store, "reject", ROWS[1])
    store.close_pass([ROWS[0] | {"status": "rejected"}])
    assert (ids(first), ids(store.open_pass()), store.open_pass()) == ([before], [during], [])


def test_decisions_made_at_once_beside_passes_are_each_applied_once(tmp_path):
    rows = [row(number) for number in range(4)]
    store = Store(tmp_path).heal(rows)
    applied = []

    def attempt(each):
        with suppress(StaleError):
            return record(store, "reject", each)

    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(attempt, each) for each in rows for _ in range(2)]
        while not all(future.done() for future in attempts):
            applied += store.open_pass()
    applied += store.open_pass()
    assert sorted(decision["row_id"] for decision in applied) == sorted(each["row_id"] for each in rows)
    assert set(ids(applied)) == {future.result() for future in attempts} - {None}


def test_a_decision_sent_twice_is_recorded_once(store):
    for _ in range(2):
        record(store, "reject", ROWS[0], id="abcdef0123")
    assert ids(store.open_pass()) == ["abcdef0123"]


def test_a_withdrawn_decision_frees_its_row(store):
    withdraw(store.view, record(store, "reject", ROWS[0]), "reviewer")
    second = record(store, "retry", ROWS[0])
    assert ids(store.open_pass()) == [second]


def test_a_sensor_sees_a_withdrawal_as_a_change(store):
    before = current_inputs(store.view)
    decision = record(store, "reject", ROWS[0])
    decided = current_inputs(store.view)
    withdraw(store.view, decision, "reviewer")
    assert before != decided != current_inputs(store.view) != before


def test_a_decision_that_a_heal_has_taken_cannot_be_withdrawn(store):
    decision = record(store, "reject", ROWS[0])
    store.open_pass()
    with pytest.raises(StaleError, match="A heal has taken"):
        withdraw(store.view, decision, "reviewer")


def test_a_heal_killed_after_taking_files_the_decisions_once_the_next_time(store):
    first = record(store, "reject", ROWS[0])

    def killed(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.tables.inbox.take(killed)
    second = record(store, "reject", ROWS[1])
    assert ids(store.open_pass()) == ids(store.view.tables.inbox.filed.where("true ORDER BY number")) == [first, second]


def test_decisions_stored_before_there_was_an_inbox_keep_their_meaning(store):
    old = {"action": "retry", "signature": "size_known", "after_pass": 1, "decided_at": now()}
    store.tables.inbox.filed.append([old | {"decision_id": f"old{n}", "number": n} for n in (1, 2)])
    assert (current_inputs(store.view).decisions, ids(store.open_pass())) == (2, ["old2"])
    store.close_pass(ROWS)
    record(store, "reject", ROWS[0])
    assert [decision["number"] for decision in store.open_pass()] == [3]


def test_a_decision_made_during_a_pass_holds_only_for_a_row_that_it_left_as_it_was(store):
    store.open_pass()
    record(store, "reject", ROWS[0], ROWS[1])
    store.close_pass([ROWS[0], ROWS[1] | {"patch": {"size": "Q"}}])
    assert {d["row_id"]: d["after_pass"] for d in store.open_pass()} == {ROWS[0]["row_id"]: 2, ROWS[1]["row_id"]: 1}


def test_a_rival_keeps_its_id_when_a_later_pass_ranks_another_first(store):
    store.heal(ROWS, rivals=[rival("size_known", {"size": ["lower"]})])
    assert [(each["rival"], each["id"]) for each in store.json("show", "size_known")["rivals"]][1] == (2, UPPER.id)
    record(store, "approve", rival=UPPER.id)
    assert "upper" in store.open_pass()[0]["fix"]


def test_an_unknown_rival_is_refused(store):
    with pytest.raises(ReviewError, match="3 is none of them"):
        record(store, "approve", rival="3")


def test_a_rival_still_covers_the_values_that_an_earlier_pass_offered_it_for(tmp_path):
    store = Store(tmp_path).heal(ROWS, rivals=[rival("size_known", {"size": ["upper"]}, only_values=["s"])])
    store.heal(ROWS[1:2], rivals=[rival("size_known", {"size": ["upper"]}, only_values=["m"])])
    record(store, "approve", *ROWS, rival="1")
    assert len(store.open_pass()) == 2


def test_the_review_job_rejects_even_with_cells_left_filled_in(store):
    config = {"dataset": "t", "action": "reject", "signature": "size_known", "who": "reviewer", "cells": {"size": "M"}}
    job = api.build_definitions(store.root).resolve_job_def("review")
    assert job.execute_in_process({"ops": {"record_decision": {"config": config}}}).success
    assert [(decision["action"], decision["cells"]) for decision in store.open_pass()] == [("reject", None)]


@pytest.fixture
def idle_metadata(tmp_path, monkeypatch):
    store = Store(tmp_path, source="incoming").heal(ROWS)  # without a quarantine yet, a heal starts no JVM
    monkeypatch.setenv("DQX_HEAL_REVIEW_URL", "https://review.example/")
    with dg.DagsterInstance.ephemeral() as instance:
        instance.add_dynamic_partitions("quarantine_tables", ["t"])
        job = api.build_definitions(store.root).resolve_job_def("heal")
        result = job.execute_in_process(instance=instance, partition_key="t")
    [merge] = result.asset_materializations_for_node("silver_merge")
    return {name: entry.value for name, entry in merge.metadata.items()}


def test_an_idle_run_says_what_waits(idle_metadata):
    assert idle_metadata["summary"] == "nothing new to heal; 4 rows waiting for a person"


def test_an_idle_run_links_to_the_app(idle_metadata):
    assert idle_metadata["size_known: 4 rows"] == "https://review.example/cause?dataset=t&signature=size_known"
    assert idle_metadata["report"] == "https://review.example/report"


def test_in_a_catalog_table_two_writers_cannot_take_one_position(spark):
    inbox = Inbox(*(Table(f"inbox_test.{name}", lambda: spark) for name in ("inbox", "decisions")))
    first, second = ({"decision_id": name, "action": "reject", "decided_at": now()} for name in "ab")
    assert [inbox.entries.append_at(1, [entry]) for entry in (first, second)] == [True, False]
    assert ids(inbox.state().waiting) == ["a"]
