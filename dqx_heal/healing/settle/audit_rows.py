"""Writing the table `heal_audit`, which has a row for each pass, and one for each run that found nothing to do."""

from collections.abc import Mapping

from dqx_heal.healing.apply.target_rows import INSERT, UPDATE
from dqx_heal.healing.pass_records import Closed, Gated, Opened
from dqx_heal.healing.propose.model_calls import ModelCall
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.dataset_tables import shared_records
from dqx_heal.lakehouse.control.records import now
from dqx_heal.model.status import STATUSES

# A row that several sources fixed counts under the first of these that had a part in it.
_COLUMN_OF_SOURCE = {
    "person": "by_people",
    "model": "by_model",
    "memory": "by_model",  # a model's fix that merged before, and was used again without a call
    "probe": "by_probes",
    "playbook": "by_playbook",
}
_COUNTS = (
    *STATUSES,
    *_COLUMN_OF_SOURCE.values(),
    "new_rows",
    "handled",
    "inserted",
    "updated",
    "model_calls",
    "tokens",
)


def write_idle_audit_row(view: DatasetView, writer: Writer) -> None:
    """Record a run that found nothing to do."""
    row = _row_without_counts(view, writer, view.tables.journal.latest(Closed))
    shared_records(view.project, view.session, "heal_audit").append([row])


def write_audit_row_once(view: DatasetView, writer: Writer, closed: Closed) -> None:
    """Record a pass, unless an interrupted run has already written its row."""
    audit = shared_records(view.project, view.session, "heal_audit")
    is_this_pass = "dataset = :name AND pass_no = :number AND run_id = :run"
    if not audit.where(is_this_pass, name=view.name, number=closed.pass_no, run=closed.run_id):
        audit.append([_row_without_counts(view, writer, closed) | _pass_counts(view, closed)])


def _row_without_counts(view: DatasetView, writer: Writer, last_closed: Closed | None) -> Row:
    return dict.fromkeys(_COUNTS, 0) | {
        "dataset": view.name,
        "run_id": writer.run_id,
        "mode": writer.mode,
        "pass_no": None,
        "finished_at": now(),
        "gate": "open",
        "backlog": last_closed.backlog if last_closed else 0,
        "backlog_since": last_closed.backlog_since if last_closed else None,
    }


def _pass_counts(view: DatasetView, closed: Closed) -> Row:
    journal = view.tables.journal
    opened = journal.all(Opened, closed.pass_no)[0]
    calls = journal.all(ModelCall, closed.pass_no)
    gate_decisions = journal.all(Gated, closed.pass_no)
    has_doubtful_fixes = bool(gate_decisions and gate_decisions[-1].closed_by)
    return {
        **closed.model_dump(include={"run_id", "mode", "pass_no"}),
        **closed.outcomes,
        **_count_by_source(closed.merged_by_source),
        "new_rows": opened.new_rows,
        "handled": opened.handled,
        "inserted": closed.actions.get(INSERT, 0),
        "updated": closed.actions.get(UPDATE, 0),
        "model_calls": len(calls),
        "tokens": sum(call.tokens for call in calls),
        "gate": "closed" if has_doubtful_fixes else "open",
    }


def _count_by_source(merged_by_source: Mapping[str, int]) -> dict[str, int]:
    counts = dict.fromkeys(_COLUMN_OF_SOURCE.values(), 0)
    for sources, rows in merged_by_source.items():  # such as "playbook+probe"
        columns = [name for source, name in _COLUMN_OF_SOURCE.items() if source in sources.split("+")]
        if columns:
            counts[columns[0]] += rows
    return counts
