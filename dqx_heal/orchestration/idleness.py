"""Tells whether a stage has rows to work on. Starting a Databricks job for one that has none would be a waste.

An idle stage still runs, but in the orchestrator's own process (see `run_remotely`).
"""

from dqx_heal.healing.passes import current_pass, find_open_pass
from dqx_heal.healing.triage.inputs import current_inputs, is_settled
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.medallion.bronze import has_new_files
from dqx_heal.medallion.gate_progress import gate_has_work
from dqx_heal.medallion.gold import is_current
from dqx_heal.medallion.silver import is_caught_up
from dqx_heal.orchestration.catalogue import Stage


def is_idle(view: DatasetView, writer: Writer, stage: Stage) -> bool:
    """Return whether the stage would touch no rows if it ran now."""
    match stage.name:
        case "bronze":
            return not has_new_files(view)
        case "silver":
            return is_caught_up(view)
        case "quality_gate":
            return not gate_has_work(view)
        case "gold":
            return is_current(view)
        case "triaged_queue" | "heal_estimate":
            return is_settled(view, current_inputs(view))
        case "gated_batch":  # it only compares numbers in the journal
            return True
        case "agent_proposals":
            current = current_pass(view, writer, after="probe_results")
            if not (current and view.project.agent):
                return True
            by_probes = current.proposals[-1]
            return not by_probes.still_open
    # The other stages of a pass work on the rows that triage chose, which `handled` counts.
    opened = find_open_pass(view, writer)
    if opened is None or not opened.handled:
        return True
    return stage.name == "playbook_results" and not view.playbook.entries
