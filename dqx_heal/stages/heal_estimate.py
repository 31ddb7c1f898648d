"""Estimates what one pass would do, without asking the model. It stores one report row and nothing else."""

from dataclasses import replace

from pyspark.sql import functions as F

from dqx_heal.healing.pass_records import Staged
from dqx_heal.healing.passes import current_pass
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.control.dataset_tables import shared_records
from dqx_heal.lakehouse.control.records import now, replace_rows
from dqx_heal.lakehouse.text import text_array
from dqx_heal.model.stage_report import Report
from dqx_heal.model.status import MERGED, PENDING, STATUSES
from dqx_heal.stages.agent_proposals import agent_proposals
from dqx_heal.stages.gated_batch import gated_batch
from dqx_heal.stages.playbook_results import playbook_results
from dqx_heal.stages.probe_results import probe_results
from dqx_heal.stages.revalidated_staging import revalidated_staging
from dqx_heal.stages.triaged_queue import triaged_queue


def heal_estimate(view: DatasetView, writer: Writer) -> Report:
    """Run the stages up to staging with their writes kept in memory, and count the outcomes."""
    view, writer = open_overlay(view, writer.run_id)
    for stage in (triaged_queue, playbook_results, probe_results, agent_proposals, gated_batch, revalidated_staging):
        stage(view, writer)
    counts = _count_outcomes(view, writer)
    row = {"dataset": view.name, "run_id": writer.run_id, "estimated_at": now(), **counts}
    shared_records(view.project, view.session, "heal_estimates").append([row])
    healed = counts["by_playbook"] + counts["by_probes"] + counts["other_merges"]
    summary = f"{healed} of {counts['handled']} rows would merge; {counts['model_rows']} would go to the model"
    return Report(summary=summary, counts=dict(counts))


def open_overlay(view: DatasetView, run_id: str) -> tuple[DatasetView, Writer]:
    """Return a view and a writer with which stages can run, while all that they write stays in memory."""
    view = replace(view, is_estimate=True)
    writer = Writer.of(view.tables, run_id, "estimate")
    writer.hold_lock()  # an estimate has no lock, so this only lets the journal be cached
    _freeze_queue(view, writer)
    return view, writer


def _freeze_queue(view: DatasetView, writer: Writer) -> None:
    """Put the queue, as it is now, into the overlay. A heal may write to the stored one meanwhile."""
    queue = writer.tables.queue
    contents = {table: table.read() for table in (queue.rows.table, queue.table) if table.exists()}
    for table, rows in contents.items():
        replace_rows(table, rows)


def _count_outcomes(view: DatasetView, writer: Writer) -> dict[str, int]:
    """Return the counts of the `heal_estimates` row."""
    current = current_pass(view, writer)
    staged = view.tables.journal.latest(Staged, "estimate")
    outcomes = staged.outcomes if staged else {}
    merged_by_source = staged.merged_by_source if staged else {}
    by_playbook = merged_by_source.get("playbook", 0)
    # The source "memory" is a model's fix that merged before, which the probes offer again without a call.
    # A key may join several sources: a row under "playbook+probe" counts for the probes.
    by_probes = sum(count for source, count in merged_by_source.items() if "probe" in source or "memory" in source)
    for_the_model = [diagnosis.signature for diagnosis in current.diagnoses if diagnosis.deferred] if current else []
    return {
        "handled": sum(outcomes.values()),
        "by_playbook": by_playbook,
        "by_probes": by_probes,
        "other_merges": outcomes.get(MERGED, 0) - by_playbook - by_probes,
        **{status: outcomes.get(status, 0) for status in STATUSES if status != MERGED},
        "model_rows": _count_pending_rows(view, for_the_model) if for_the_model else 0,
        "model_calls": len(for_the_model),  # an estimate: one call for each signature
    }


def _count_pending_rows(view: DatasetView, signatures: list[str]) -> int:
    pending = view.tables.staging.read().where(F.col("outcome") == PENDING)
    return pending.where(F.arrays_overlap("still_fails", text_array(signatures))).count()
