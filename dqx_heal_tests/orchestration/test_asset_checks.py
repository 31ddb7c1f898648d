"""Each asset check of a heal can fail. A fault is put into one stage, and the same stage is then run without it.

The checks in TESTED_ELSEWHERE, and those of ingest, fail in the tests of what they watch.
"""

import shutil
from unittest import mock

import pytest
from pyspark.sql import functions as F

from dqx_heal.agent.caller import Caller
from dqx_heal.healing.settle import closing
from dqx_heal.healing.writer import Writer
from dqx_heal.judgement.probes import Findings, Probing
from dqx_heal.lakehouse import merge
from dqx_heal.model.fix import Fix
from dqx_heal.orchestration.catalogue import STAGES
from dqx_heal.stages import revalidated_staging, triaged_queue
from dqx_heal_tests.support.lake import COUNTRY, UK, mapping
from dqx_heal_tests.support.loopback import ModelServer


def spoiling(module, name, spoil):
    """Patch a function so that its result goes through `spoil`."""
    function = getattr(module, name)
    return mock.patch.object(module, name, lambda *arguments: spoil(function(*arguments)))


@pytest.fixture(scope="module")
def failed(shared_lake):
    """Return every pair of stage and check that failed."""
    lake = shared_lake
    failures = set()

    def run(stage):
        view = lake.view()
        writer = Writer.of(view.tables, "test")
        try:
            writer.hold_lock()
            failures.update((stage, check) for check in STAGES[stage].function(view, writer).failed_checks)
        finally:
            writer.release()

    def another_writer_first(table, *arguments):
        table.execute(f"INSERT INTO {table.sql_name} (id, country) VALUES (1, 'DE')")
        return real_merge(table, *arguments)

    real_merge = merge.merge
    weak = Fix(signature="country_format", source="probe", method="m", confidence=0.1)
    with ModelServer() as model:
        model.reply = lambda _: (503, {})
        playbook = [UK, mapping("gone", "country", {"a": "b"})]
        lake.configure([COUNTRY], playbook, {"agent": model.settings(retries=0)})
        lake.deliver([(1, "U.K."), (2, "12")], "id int, country string")
        with spoiling(
            triaged_queue, "to_queued_rows", lambda rows: rows.withColumn("row_id", F.lit("x")).union(rows.limit(1))
        ):
            run("triaged_queue")
        shutil.rmtree(lake.root / "lakehouse/control")
        run("triaged_queue")
        run("playbook_results")
        with mock.patch.object(Probing, "conclude", return_value=Findings(fixes=[weak])):
            run("probe_results")
        run("probe_results")
        with spoiling(Caller, "in_this_run", lambda calls: calls * 51):
            run("agent_proposals")
        run("gated_batch")
        with spoiling(
            revalidated_staging,
            "with_outcome",
            lambda rows: rows.where("c0 = 2").withColumn("outcome", F.lit("merged")),
        ):
            run("revalidated_staging")
        run("revalidated_staging")
        loses_a_state = spoiling(
            closing, "keep_unlanded_rows_pending", lambda states: states.where("pass_no IS NOT NULL")
        )
        with mock.patch.object(merge, "merge", another_writer_first), loses_a_state:
            run("silver_merge")
    return failures


TESTED_ELSEWHERE = {"rules_unchanged", "gate_open", "model_passed_exam", "no_open_incidents"}
CHECKS = [(s.name, name) for s in STAGES.values() if s.package == "stages" for name in s.blocking | s.warning]


@pytest.mark.parametrize(("stage", "check"), [pair for pair in CHECKS if pair[1] not in TESTED_ELSEWHERE])
def test_the_check_fails_on_its_fault(failed, stage, check):
    assert (stage, check) in failed
