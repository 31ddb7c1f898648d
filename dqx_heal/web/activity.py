"""The page "What happened": each decision with its rows and its outcome, and the heals that can be undone.

An event is a dict with `at`, `who` and `kind` (decision, values, marks or release). Its other keys depend on the kind.
"""

from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice
from typing import Any

from starlette.responses import Response

from dqx_heal.healing.propose.past_feedback import refusals
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.decision import APPROVE, FIX
from dqx_heal.model.suggestion import Mark
from dqx_heal.review.decision_results import DecisionResult, first_entries, latest_results, merging_runs
from dqx_heal.review.given_answers import past_answers
from dqx_heal.review.given_marks import GivenMarks
from dqx_heal.review.masking import Mask
from dqx_heal.review.merged_fixes import merged_fixes_by_answer
from dqx_heal.review.open_decisions import parse_fix
from dqx_heal.review.queue_rows import proposed_cells
from dqx_heal.web.applying import command_status
from dqx_heal.web.plain_words import ACTIONS, STATUSES
from dqx_heal.web.shared_site import Site
from dqx_heal.web.shown_rows import cell_changes
from dqx_heal.web.visit import Visit

PAGE_EVENTS = 25
MAX_PAGES = 400
NAMED_ROWS = 3  # of each decision
LISTED_MARKS = 200  # the latest, of the marks that one person gave one after another


def activity(visit: Visit) -> Response:
    site = visit.site
    page = min(visit.number("page"), MAX_PAGES)
    end = page * PAGE_EVENTS
    views = site.views().values()
    # One event more than the pages so far can hold tells whether there is a further page.
    events = [
        event | {"dataset": view.name}
        for view in views
        for event in site.cached_until_any_change(view, ("events", end), partial(_events, site, view, end + 1))
    ]
    events.sort(key=lambda event: event["at"], reverse=True)
    runs = [
        run | {"dataset": view.name}
        for view in views
        for run in site.cached_until_heal(view, "runs", partial(merging_runs, view))
    ]
    return visit.page(
        "activity",
        events=events[end - PAGE_EVENTS : end],
        page=page,
        more=len(events) > end,
        runs=sorted(runs, key=lambda run: run["merged_at"], reverse=True),
        **command_status(site),
    )


def _events(site: Site, view: DatasetView, limit: int) -> list[dict[str, Any]]:
    outcomes = latest_results(view, limit)
    entries = first_entries(view, [outcome.decision_id for outcome in outcomes], NAMED_ROWS)
    return [
        *(_decision_event(site, view, outcome, entries.get(outcome.decision_id, [])) for outcome in outcomes),
        *_value_answer_events(view, limit),
        *_mark_and_release_events(view),
    ]


def _mark_and_release_events(view: DatasetView) -> Iterator[dict[str, Any]]:
    """Yield one event for each released group, and one for the marks that a person gave one after another."""
    given = GivenMarks.of(view)
    mask = Mask(view)
    for each in given.releases:
        yield {"kind": "release", "at": each.said_at, "who": each.record.who, "given": each}
    for (who, is_new), run in groupby(reversed(given.marks), lambda each: (each.record.who, each.is_new)):
        marks = list(run)
        shown = [_shown_mark(each.record, mask) for each in marks[:LISTED_MARKS]]
        yield {"kind": "marks", "at": marks[0].said_at, "who": who, "is_new": is_new, "marks": shown, "n": len(marks)}


def _shown_mark(mark: Mark, mask: Mask) -> dict[str, Any]:
    if mark.is_right:
        says = "Right"
    elif mark.is_unsure:
        says = "Can't tell"
    else:
        says = "Wrong"
    return {
        "row_id": mark.suggestions[0].row_id,
        "says": says,
        "change": [cell for each in mark.suggestions for cell in cell_changes(each.before, each.cells, mask)],
    }


def _decision_event(site: Site, view: DatasetView, outcome: DecisionResult, entries: list[Row]) -> dict[str, Any]:
    mask = Mask(view)
    snapshot = site.snapshot(view)
    cause_entry = next((entry for entry in entries if not entry["row_id"]), {})
    return {
        "kind": "decision",
        "at": outcome.decided_at,
        "who": outcome.who,
        "outcome": outcome,
        "did": ACTIONS[outcome.action],
        "wants": mask.rule(snapshot.rule(outcome.signature)).wants,
        "rows": [_decided_row(entry, outcome, mask) for entry in entries if entry["row"]],
        "steps": mask.fix_in_words(parse_fix(cause_entry["fix"])) if cause_entry.get("fix") else "",
        "cells": mask.cells(cause_entry.get("cells") or {}),
        "endings": {STATUSES.get(status, status): rows for status, rows in outcome.rows.items()},
        "sent_back": [
            {"signature": signature, "rows": rows, "wants": mask.rule(snapshot.rule(signature)).wants}
            for signature, rows in outcome.sent_back.items()
        ],
        "can_be_promoted": outcome.action == FIX and not outcome.named_rows and "merged" in outcome.rows,
    }


def _decided_row(entry: Row, outcome: DecisionResult, mask: Mask) -> dict[str, Any]:
    """Return a row's key, and the cells that the decision set beside those that were delivered."""
    row = entry["row"]
    applied = [change["cells"] for change in row["history"] if change["fix_id"] == outcome.decision_id]
    approved = proposed_cells(row) | (row["patch"] or {}) if entry["action"] == APPROVE else {}
    # An edit has its own cells. Steps leave theirs in the history. An approval accepts the row's fixes, held or made.
    cells = entry["cells"] or next(filter(None, applied), approved)
    return {
        "key": mask.key(row["key"]),
        "row_id": row["row_id"],
        "change": cell_changes(row["original"], cells, mask),
        "did": ACTIONS[entry["action"]] if entry["action"] != outcome.action else "",
    }


def _value_answer_events(view: DatasetView, limit: int) -> Iterator[dict[str, Any]]:
    """Yield one event for the answers that were saved together, newest first."""
    mask = Mask(view)
    all_answers = past_answers(view)
    fix_ids = merged_fixes_by_answer(view, [past.given.answer for past in all_answers if not past.given.is_new])
    refused = [fix for fix, lesson in refusals(view.tables.feedback.in_force()) if lesson.status == "active"]
    stopped = {lesson_id for fix in refused for lesson_id in fix.lesson_ids}
    for said_at, together in islice(groupby(all_answers, lambda past: past.given.said_at), limit):
        answers = list(together)
        shown = [
            {
                "id": past.given.id,
                "says": mask.value_answer(past.given.answer),
                "ended_by": past.ended_by,
                "is_stopped": past.given.answer.lesson_id in stopped,
                "fix_id": fix_ids.get(past.given.answer),
            }
            for past in answers
        ]
        first = answers[0].given
        yield {"kind": "values", "at": said_at, "who": first.answer.who, "is_new": first.is_new, "answers": shown}
