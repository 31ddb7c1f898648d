"""Starts a heal or an undo, follows it, and says in one sentence how it ended."""

import re
from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

from starlette.responses import Response

from dqx_heal.errors import ReviewError
from dqx_heal.healing.pass_records import Gated, Merging, Opened, Proposed, Staged
from dqx_heal.healing.propose.past_feedback import fixes_by_id
from dqx_heal.healing.view import DatasetView
from dqx_heal.model.rule_wording import counted
from dqx_heal.model.status import ESCALATED, PENDING, WAITING
from dqx_heal.model.violation import UNDONE
from dqx_heal.review.decision_results import count_changed_since, merging_runs
from dqx_heal.review.entry_removal import remove_entries_of_fix
from dqx_heal.review.masking import Mask
from dqx_heal.review.merged_fixes import examples_of, merged_rows_by_fix, undo_offers
from dqx_heal.web.browser_memory import Notice
from dqx_heal.web.commands import Command
from dqx_heal.web.plain_words import describe_counts
from dqx_heal.web.playbook_page import PLAYBOOK_LOCK
from dqx_heal.web.shared_site import Site
from dqx_heal.web.shown_rows import cell_changes
from dqx_heal.web.visit import Visit, go_to

_STEP_AFTER_NOTE = {  # what a pass does next, by the kind of its latest journal note
    Opened.kind: "Looking for fixes",
    Proposed.kind: "Looking for fixes",
    Gated.kind: "Checking the rows again",
    Staged.kind: "Adding rows",
    Merging.kind: "Adding rows",
}
_ROWS_RETURN = "The rows leave the table and return to the Inbox. Older rows that they replaced come back."


class _UndoQuestion(NamedTuple):
    what: str  # completes "Undo ...?"
    effect_on_later_files: str
    examples: list[list[dict[str, Any]]]  # the `cell_changes` of a few rows


def progress(visit: Visit) -> Response:
    """Render the part of the page that a script fetches again and again while a command runs."""
    return visit.page("progress", **command_status(visit.site))


def command_status(site: Site) -> dict[str, Any]:
    """Return the template's values for the latest heal or undo that this app started."""
    command = site.commands.latest
    status: dict[str, Any] = {"command": command, "steps": [], "result": "", "offers": []}
    if command is None or command.failed:
        return status
    views = site.views().values()
    if command.running:
        return status | {"steps": list(filter(None, (_current_step(view, command.started) for view in views)))}
    return status | {"result": _describe_result(site, command), "offers": _fixes_left_in_force(site)}


def _current_step(view: DatasetView, since: datetime) -> str | None:
    sql = "SELECT kind FROM {table} WHERE noted_at >= :since ORDER BY noted_at DESC LIMIT 1"
    for note in view.tables.journal.records.table.query(sql, since=since):
        return f"{_STEP_AFTER_NOTE.get(note['kind'], 'Working')} in {view.name}."
    return None


def _describe_result(site: Site, command: Command) -> str:
    """Say what the command did. It is counted from the queues, since a Databricks job's output is not at hand."""
    if site.commands.latest_arguments[0] == "withdraw":
        return "The file's rows have left the table and the Inbox."
    counts = Counter[str]()
    for view in site.views().values():
        for (status, signature), rows in count_changed_since(view, command.started).items():
            if status in WAITING:
                counts[UNDONE] += rows if signature == UNDONE else 0
            elif status != PENDING:
                counts[status] += rows
        counts[ESCALATED] += sum(cause.rows for cause in site.snapshot(view).causes)  # all that wait, held ones too
    has_changed = counts.total() > counts[ESCALATED]
    return describe_counts(counts) if has_changed else f"No row was added; {describe_counts(counts)}"


def _fixes_left_in_force(site: Site) -> list[dict[str, Any]]:
    """Return what the undo that has just ended leaves in force."""
    match site.commands.latest_arguments:
        case ["undo", run_id, dataset]:
            undone = {"run_id": run_id}
        case ["review", "undo", dataset, fix_id, *_]:
            undone = {"fix_id": fix_id}
        case _:
            return []
    view = site.views()[dataset]
    mask = Mask(view)
    offers = undo_offers(view, **undone)
    fixes = [*((fix, 0) for fix in offers.playbook_fixes), *offers.learnt_fixes.items()]
    return [
        {"dataset": dataset, "id": fix.id, "does": mask.fix_in_words(fix), "learnt_rows": rows} for fix, rows in fixes
    ]


def start_heal(visit: Visit) -> Response:
    visit.site.commands.start("Applying your decisions", visit.who, ["heal"])
    return go_to("/activity")


def start_first_run(visit: Visit) -> Response:
    """Take in the project's files and heal, for a person who finds the app empty."""
    visit.site.commands.start("Checking the data", visit.who, ["run"])
    return go_to("/activity")


def start_undo(visit: Visit) -> Response:
    """Undo a run or one fix, once the person has confirmed it."""
    view = visit.view()
    name = visit.text("fix") or visit.text("run")
    if not re.fullmatch(r"\w[\w-]*", name):
        raise ReviewError("This form does not say what to undo. Load its page again.")
    if visit.text("fix"):
        what, later, examples = _describe_fix(view, name)
        arguments = ["review", "undo", view.name, name, f"--who={visit.who}"]
    else:
        what, later, examples = _describe_run(view, name)
        arguments = ["undo", name, view.name]
    if question := visit.ask_first(f"Undo {what}?", [_ROWS_RETURN, later], "Undo it", examples=examples):
        return question
    visit.site.commands.start(f"Undoing {what}", visit.who, arguments)
    return go_to("/activity")


def _describe_fix(view: DatasetView, fix_id: str) -> _UndoQuestion:
    rows = merged_rows_by_fix(view).get(fix_id)
    if not rows:
        raise ReviewError("No row in the table has this fix any more.")
    mask = Mask(view)
    fix = fixes_by_id(view).get(fix_id)
    if fix is None:
        later = "Afterwards we show what else was learnt from it, if anything."
    elif fix.source == "playbook":
        later = "A standing rule made this fix, and will make it in later files too. Afterwards you can remove it."
    else:
        later = "Later files are no longer fixed this way." if fix.inferred else "Later files are not affected."
    examples = [
        cell_changes(row["original"], change["cells"], mask)
        for row in examples_of(view, fix_id)
        for change in row["history"]
        if change["fix_id"] == fix_id
    ]
    name = f"“{mask.fix_in_words(fix)}”" if fix else "this decision"
    return _UndoQuestion(f"{name} for {counted(rows)}", later, examples)


def _describe_run(view: DatasetView, run_id: str) -> _UndoQuestion:
    run = next((run for run in merging_runs(view) if run["run_id"] == run_id), None)
    if run is None:
        raise ReviewError("No row of that heal is in the table any more.")
    what = f"the heal that added {counted(run['n'])} to {view.name} on {run['merged_at']:%d %b at %H:%M} UTC"
    return _UndoQuestion(what, "The guesses that it made are not made again in later files. Standing rules stay.", [])


def remove_standing_rule(visit: Visit) -> Response:
    with PLAYBOOK_LOCK:
        remove_entries_of_fix(visit.view(), visit.text("fix"))
    return visit.go_back(Notice("The standing rule is removed. Later files are no longer fixed by it."))
