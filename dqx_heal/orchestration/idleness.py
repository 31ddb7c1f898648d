"""Whether a stage has no work on rows, so that no remote job need be started for it."""

from dqx_heal.medallion.bronze import has_new_files
from dqx_heal.medallion.gold import is_current
from dqx_heal.medallion.quality_gate import deliveries_due
from dqx_heal.medallion.silver import is_caught_up
from dqx_heal.orchestration.catalogue import Stage
from dqx_heal.stages.inputs import current_inputs, is_settled
from dqx_heal.stages.passes import current_pass, open_pass
from dqx_heal.stages.run import Run


def is_idle(run: Run, stage: Stage) -> bool:
    match stage.name:
        case "bronze":
            return not has_new_files(run)
        case "silver":
            return is_caught_up(run)
        case "quality_gate":
            return not deliveries_due(run)
        case "gold":
            return is_current(run)
        case "triaged_queue" | "heal_estimate":
            return is_settled(run, current_inputs(run))
        case "gated_batch":  # it only compares numbers in the journal
            return True
        case "agent_proposals":
            current = current_pass(run, after=2)
            return not (current and run.project.agent and current.proposals[-1].still_open)
    opened = open_pass(run)
    return not (opened and opened.handled) or (stage.name == "playbook_results" and not run.playbook.entries)
