"""A kill leaves the tables as they were after some commit, so each such state is copied and then resumed."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from deltalake import DeltaTable
from deltalake.exceptions import CommitFailedError
from hypothesis import given, settings
from hypothesis import strategies as st
from pyspark import SparkContext

from dqx_heal import api
from dqx_heal.errors import BusyError
from dqx_heal.healing.pass_records import Merging, Opened
from dqx_heal.healing.settle import upkeep
from dqx_heal.healing.settle.undo import undo_run
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.backend import commits
from dqx_heal.lakehouse.control.dataset_tables import shared_records
from dqx_heal.orchestration.catalogue import ESTIMATE, GOLD, HEAL, INGEST, STAGES
from dqx_heal_tests.support.lake import COUNTRY, UK, Lake, check, entry
from dqx_heal_tests.support.loopback import fix

SCHEMA = "id int, country string, seq int"
ROWS = [(1, "FR", 1), (1, "U.K.", 2), (2, "U.K.", 1), (3, "junk", 1)]
PLAYBOOK = [UK, entry("country_format", "reject_rows", 2, "country = 'junk'", reason="junk")]
NO_PROBES = {"probes": {"enabled": False}}


def run_stages(lake, stages, run_id="test"):
    view = lake.view()
    writer = Writer.of(view.tables, run_id)
    try:
        writer.hold_lock()
        return [stage.function(view, writer) for stage in stages]
    finally:
        writer.release()


def run_apart(lake, stages):
    """As if each stage had a process of its own, in which no Column can be built until Spark is asked for."""

    def start():
        SparkContext._active_spark_context = lake.spark.sparkContext
        return lake.spark

    for stage in stages:
        view = replace(lake.view(), session=start)
        writer = Writer.of(view.tables, "resumed")
        SparkContext._active_spark_context = None
        try:
            stage.function(view, writer)
        finally:
            start()
            writer.release()


def states_after_each_commit(lake, monkeypatch, stages):
    states, commit = [], commits.commit

    def commit_and_copy(write):
        result = commit(write)
        states.append(Lake(lake.spark, shutil.copytree(lake.root, lake.root.parent / f"state{len(states)}")))
        return result

    with monkeypatch.context() as patch:
        patch.setattr(commits, "commit", commit_and_copy)
        run_stages(lake, stages)
    return states


def audited(lake, table, column):
    view = lake.view()
    return sum(row[column] for row in shared_records(view.project, view.session, table).where())


def ending(lake):
    queue = sorted((row["row_id"], row["status"], row["action"], row["retry_count"]) for row in lake.queue())
    return lake.target("id", "country", "agent_curated"), queue, audited(lake, "heal_audit", "merged")


def with_rows(lake):
    return lake.configure([COUNTRY], PLAYBOOK, NO_PROBES, sequence_by="seq").deliver(ROWS, SCHEMA)


@pytest.fixture
def delivered(lake):
    return with_rows(lake)


def test_a_heal_killed_after_any_commit_ends_as_a_clean_one(delivered, monkeypatch):
    states = states_after_each_commit(delivered, monkeypatch, HEAL)
    assert len(states) > 12 and ending(delivered)[0] == [(1, "GB", True), (2, "GB", True)]
    # Until its MERGE is announced, an open pass is simply begun again, so the first and last such state stand for all.
    journals = [state.view().tables.journal for state in states]
    alike = [s for s, own in zip(states, journals, strict=True) if own.latest(Opened) and not own.latest(Merging)]
    for state in (state for state in states if state not in alike[1:-1]):
        run_apart(state, HEAL)
        assert ending(state) == ending(delivered), state.root.name


def test_a_pass_that_an_earlier_release_left_half_done_is_finished(lake):
    """The archive is the `delivered` project as commit 138bb61 leaves it when killed just after its MERGE."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "killed_after_merge.tar.xz", lake.root, filter="data")
    run_stages(lake, HEAL)
    assert lake.target("id", "country") == [(1, "GB"), (2, "GB")]
    ends = [(row["status"], row["action"], row["patch"]) for row in map(lake.queued, (1, 2, 3))]
    assert ends == [
        ("merged", "update", {"country": "GB"}),
        ("merged", "insert", {"country": "GB"}),
        ("rejected", None, None),
    ]
    assert audited(lake, "heal_audit", "merged") == 2


def test_an_ingest_killed_after_any_commit_ends_as_a_clean_one(lake, monkeypatch):
    lake.configure([COUNTRY], source="in.csv").write("in.csv", "id,country\n1,GB\n2,U.K.\n")
    for state in states_after_each_commit(lake, monkeypatch, INGEST):
        run_apart(state, INGEST)
        own = state.tables()
        counts = [len(state.rows(table)) for table in (own.bronze, own.target, own.quarantine)]
        assert (counts, audited(state, "dq_audit_log", "rows_checked")) == ([2, 1, 1], 2), state.root.name


def test_each_stage_of_a_full_pipeline_can_run_in_a_process_of_its_own(lake, model):
    model.reply = lambda question: fix(0.95, {"column": "country", "op": "strip_suffix", "text": "!"})
    lake.configure([COUNTRY], [UK], {"agent": model.settings()}, source="in.csv", gate_before="gold")
    lake.write("in.csv", "id,country\n1,FR\n2,U.K.\n3,de\n4,FR!\n")
    run_apart(lake, [*INGEST, ESTIMATE, *HEAL, GOLD, ESTIMATE])
    assert lake.target("country") == [("DE",), ("FR",), ("FR",), ("GB",)]


@pytest.fixture(scope="module")
def raced(spark, tmp_path_factory):
    """Two heals run at once, with upkeep. After a vacuum their run is undone twice, around the owner's edits."""
    lake, seen = with_rows(Lake(spark, tmp_path_factory.mktemp("raced"))), SimpleNamespace()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(upkeep, "EVERY_PASSES", 1)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda name: run_stages(lake, HEAL, name), "ab"))
        seen.ending = ending(lake)

        run_id = lake.queued(2)["run_id"]
        DeltaTable(lake.view().tables.target.location).vacuum(0, dry_run=False, enforce_retention_duration=False)
        spark.sql(f"UPDATE {lake.view().tables.target.sql_name} SET country = 'DE' WHERE id = 2")
        seen.first_undo = lake.cli("undo", run_id).stdout
        seen.target_after_undo = lake.target("id", "country", "agent_curated")
        seen.queue_after_undo = (lake.queued(1)["signature"], lake.statuses(2))

        spark.sql(f"UPDATE {lake.view().tables.target.sql_name} SET country = 'GB' WHERE id = 2")
        view = lake.view()
        writer = Writer.of(view.tables, "undo")
        seen.second_undo = undo_run(view, writer, run_id)
        writer.release()
        lake.heal()
        seen.target_after_next_heal = lake.target("id", "country")
    return seen


def test_two_heals_at_once_end_as_one(raced):
    target, queue, merged = raced.ending
    assert (len(target), len(queue), merged) == (2, 3, 2)


def test_an_undo_after_upkeep_takes_back_the_rows_that_nobody_changed_since(raced):
    assert "0 removed, 1 restored, 1 changed since" in raced.first_undo
    assert raced.target_after_undo == [(1, "FR", None), (2, "DE", True)]
    assert raced.queue_after_undo == ("undone", ["merged"])


def test_a_second_undo_removes_a_row_that_was_changed_back(raced):
    assert raced.second_undo.removed == 1


def test_the_next_heal_brings_back_no_undone_row(raced):
    assert raced.target_after_next_heal == [(1, "FR")]


def test_upkeep_is_done_even_if_a_dry_run_used_up_its_pass_number(delivered, monkeypatch):
    monkeypatch.setattr(upkeep, "EVERY_PASSES", 2)
    for mode in ("dry-run", "dry-run", "apply"):
        delivered.heal(mode)
    assert delivered.view().tables.journal.latest(upkeep.UpkeepDone).pass_no == 3


def test_an_undo_that_loses_its_lease_writes_no_more(delivered):
    run_stages(delivered, HEAL, "healing")
    view = delivered.view()
    target_stamp = view.tables.target.stamp()

    class LostAfterTheMerge:
        def acquire(self):
            if delivered.view().tables.target.stamp() != target_stamp:
                raise BusyError("another run holds the dataset")

    with pytest.raises(BusyError):
        undo_run(view, Writer("undo", "apply", view.tables, LostAfterTheMerge()), "healing")
    assert delivered.statuses(2) == ["merged"]


@pytest.fixture(scope="module")
def gated_late(spark, tmp_path_factory):
    """A pass runs without its gate. Then the gate runs, and the owner writes to the target just before the MERGE."""
    lake = with_rows(Lake(spark, tmp_path_factory.mktemp("gated_late")))
    run_stages(lake, [stage for stage in HEAL if stage.name != "gated_batch"])
    without_gate = lake.target("id", "country")
    run_stages(lake, HEAL[4:6])
    spark.sql(f"UPDATE {lake.view().tables.target.sql_name} SET seq = 9")
    run_stages(lake, [STAGES["silver_merge"]])
    return SimpleNamespace(without_gate=without_gate, after_merge=lake.target("id", "country"))


def test_no_later_asset_can_skip_the_gate(gated_late):
    assert gated_late.without_gate == [(1, "FR")]


def test_a_late_writer_is_respected(gated_late):
    assert gated_late.after_merge == [(1, "FR"), (2, "GB")]


def test_a_busy_dataset_says_so(lake):
    holder, other = (
        Writer.of(lake.configure([COUNTRY], project={"lock_wait_seconds": 0}).view().tables, n) for n in "ab"
    )
    holder.hold_lock()
    with pytest.raises(BusyError):
        other.hold_lock()


def test_a_conflict_with_another_writer_is_retried(tmp_path, spark):
    path = str(tmp_path)
    spark.range(2).coalesce(1).write.format("delta").save(path)
    handles = [DeltaTable(path)]
    DeltaTable(path).delete("id = 0")
    with pytest.raises(CommitFailedError):
        DeltaTable(path, 0).delete("id = 1")
    commits.commit(lambda: (handles.pop() if handles else DeltaTable(path)).delete("id = 1"))
    assert spark.read.format("delta").load(path).isEmpty()


def test_one_table_failing_does_not_stop_the_next(lake):
    lake.write("a.csv", "id,country\n1,GB\n")
    lake.configure([COUNTRY], source="a.csv")
    settings = "{source: %s, key: id, checks: checks.yaml}"
    lake.write("dqx_heal.yaml", f"datasets: {{a: {settings % 'none.csv'}, t: {settings % 'a.csv'}}}")
    assert [bool(result.error) for result in api.ingest(lake.root)] == [True, False]


@settings(max_examples=2, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(st.none() | st.integers(0, 9), st.sampled_from(["GB", "U.K.", "junk", "?"]), st.integers(0, 2)),
        min_size=25,
        max_size=40,
    )
)
def test_every_quarantined_row_ends_with_exactly_one_status(spark, tmp_path_factory, rows):
    playbook = [*PLAYBOOK, entry("unique", "dedupe_keep_latest", 3, partition_by="id", order_by="seq")]
    lake = Lake(spark, tmp_path_factory.mktemp("any"))
    lake.configure([COUNTRY, check("unique", "is_unique", columns=["id"], nulls_distinct=False)], playbook, NO_PROBES)
    lake.deliver(rows, SCHEMA).heal()
    queued = [tuple(row["original"].values()) for row in lake.queue() if row["status"] != "pending"]
    quarantined = [(row["id"], row["country"], row["seq"]) for row in lake.rows(lake.view().tables.quarantine)]
    assert Counter(queued) == Counter(tuple(v if v is None else str(v) for v in row) for row in quarantined)
    assert set(Counter(lake.target("id")).values()) <= {1}
