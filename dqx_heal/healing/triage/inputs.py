"""Telling cheaply whether a dataset has anything to heal. Sensors use this too."""

from collections import defaultdict

from dqx_heal.errors import PlatformError
from dqx_heal.healing.doubted_rows import find_doubted_spans
from dqx_heal.healing.pass_records import Closed, Inputs, Opened
from dqx_heal.healing.propose.confirmations import last_feedback_time
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control import feedback
from dqx_heal.lakehouse.control.ended_deliveries import last_withdrawal_time
from dqx_heal.model.base import digest
from dqx_heal.model.status import PENDING
from dqx_heal.quality.check_sources import checks_digest, tables_checked_against
from dqx_heal.sources.references import references_fingerprint

_SETTINGS_THAT_DECIDE_ROWS = {
    "dependencies",
    "model_only_suggests",
    "never_infer",
    "schema_ddl",
    "sensitive",
    "sequence_by",
    "updates",
}


def current_inputs(view: DatasetView) -> Inputs:
    """Read everything that can give a heal work. Comparing the result with the last pass's shows what changed."""
    inbox = view.tables.inbox.state()
    return Inputs(
        quarantine=str(view.tables.quarantine.stamp() or ""),
        checks=checks_digest(view.project, view.name, view.session),
        playbook=_playbook_digests(view),
        rules=_settings_digest(view),
        references=_compared_data_fingerprint(view),
        decisions=inbox.total,
        inbox=inbox.posted,
        feedback=last_feedback_time(view),
        doubted=find_doubted_spans(view),
        refusals=_last_refusal_time(view),
        withdrawals=last_withdrawal_time(view.tables.journal),
        removed_rows=str(view.tables.removed_keys.stamp() or "") if view.dataset.is_keyless else "",
    )


def is_settled(view: DatasetView, inputs: Inputs) -> bool:
    """Tell whether the last pass left nothing to do, and nothing has changed since."""
    if not inputs.quarantine:
        if view.dataset.source is None:
            raise PlatformError(f"The quarantine {view.tables.quarantine.location} does not exist.")
        return True  # nothing has been ingested yet
    opened = view.tables.journal.latest(Opened)
    closed = view.tables.journal.latest(Closed)
    if opened is None or closed is None or closed.pass_no != opened.pass_no:  # no pass yet, or the last did not finish
        return False
    only_previewed = closed.mode != "apply" and bool(closed.outcomes)
    left_rows_for_next_pass = closed.outcomes.get(PENDING) or closed.to_revive  # or superseded rows that come back
    if only_previewed or left_rows_for_next_pass or target_has_changed(view, closed):
        return False
    return opened.inputs == inputs and closed.queue_stamp == view.tables.queue.stamp()


def target_has_changed(view: DatasetView, closed: Closed) -> bool:
    """Tell whether rows wait, and the target was written since this pass. It may now have newer versions of them."""
    return closed.backlog > 0 and closed.target_stamp != str(view.tables.target.stamp())


def _playbook_digests(view: DatasetView) -> dict[str, str]:
    """Return a digest of each rule's entries. Comments and layout do not count."""
    entries_by_rule = defaultdict(list)
    for _, entry in view.playbook.entries:
        entries_by_rule[entry.rule_name].append(entry.model_dump())
    return {rule_name: digest(entries) for rule_name, entries in entries_by_rule.items()}


def _settings_digest(view: DatasetView) -> str:
    project = view.project
    settings = [project.gate.model_dump(), project.probes.model_dump(), project.agent and project.agent.model]
    return digest([settings, view.dataset.model_dump(include=_SETTINGS_THAT_DECIDE_ROWS)])


def _compared_data_fingerprint(view: DatasetView) -> str:
    table_stamps = [str(table.stamp()) for table in tables_checked_against(view.project, view.name, view.session)]
    return " ".join([references_fingerprint(view.project, view.name, view.session), *table_stamps])


def _last_refusal_time(view: DatasetView) -> str:
    """Return when a person last said something that can take a fix away."""
    refusing_kinds = (feedback.FIX_UNDONE, feedback.WRONG, feedback.WITHDRAWN)
    times = [entry["said_at"] for entry in view.tables.feedback.in_force() if entry["kind"] in refusing_kinds]
    return max(times).isoformat() if times else ""
