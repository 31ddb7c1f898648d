"""Telling cheaply whether a dataset has anything to do. Sensors use this too."""

from dqx_heal.lakehouse.queue import PENDING
from dqx_heal.lakehouse.references import references_stamp
from dqx_heal.quality.sources import checks_stamp, digest
from dqx_heal.stages.notes import Closed, Inputs, Opened
from dqx_heal.stages.run import Run


def _rules_stamp(run: Run) -> str:
    """Changes when a waiting row deserves another chance. A playbook's comments do not count."""
    project = run.project
    entries = [entry.model_dump() for _, entry in run.playbook.entries]
    settings = [project.gate.model_dump(), project.probes.model_dump(), project.agent and project.agent.model]
    dependencies = [dependency.model_dump() for dependency in run.dataset.dependencies]
    return digest([entries, settings, dependencies])


def current_inputs(run: Run) -> Inputs:
    decisions = run.tables.decisions.table.query("SELECT count(*) AS n FROM {table}")
    return Inputs(
        quarantine=str(run.tables.quarantine.stamp() or ""),
        checks=checks_stamp(run.project, run.name, run.session),
        rules=_rules_stamp(run),
        references=references_stamp(run.project, run.name, run.session),
        decisions=decisions[0]["n"] if decisions else 0,
    )


def is_settled(run: Run, inputs: Inputs) -> bool:
    """Whether the last pass left nothing pending, and nothing has changed since."""
    if not inputs.quarantine:
        return True
    opened, closed = run.tables.journal.latest(Opened), run.tables.journal.latest(Closed)
    if not (opened and closed and closed.pass_no == opened.pass_no) or closed.outcomes.get(PENDING):
        return False
    if closed.mode != "apply" and closed.outcomes:
        return False
    return opened.inputs == inputs and closed.queue_stamp == str(run.tables.queue.table.stamp())
