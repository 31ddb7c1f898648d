"""The page "Confirm": a person marks one suggestion at a time, until enough are right to accept their whole group."""

from functools import partial
from typing import Any

from starlette.responses import Response

from dqx_heal.errors import ReviewError
from dqx_heal.judgement.thresholds import AGREEING_ANSWERS, MAX_ERROR
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.model.base import digest
from dqx_heal.model.rule_wording import counted
from dqx_heal.review.confirming import RowToMark, find_rows_to_mark, record_marks, take_back_mark
from dqx_heal.review.conflicts import RowsChangedError
from dqx_heal.review.given_answers import count_unused_feedback
from dqx_heal.review.masking import Mask
from dqx_heal.review.queue_rows import current_cells
from dqx_heal.web.browser_memory import Notice
from dqx_heal.web.plain_words import NOT_YET
from dqx_heal.web.shown_rows import cell_changes
from dqx_heal.web.visit import Visit, go_to, url

RIGHT = "right"
WRONG = "wrong"
UNSURE = "unsure"
_SAVED = {
    RIGHT: "Marked right: that change will be made.",
    WRONG: "Marked wrong: that row stays in the Inbox.",
    UNSURE: "That row stays in the Inbox. To be safe, it counts as a miss for its group.",
}


def confirm(visit: Visit) -> Response:
    view = visit.view_or_fullest()
    if view is None:
        return go_to("/")
    upcoming = visit.site.next_to_mark(view)
    waiting = sum(visit.site.counts(view).values())
    visit.site.read_ahead(waiting, partial(view.tables.queue.rows_by_id, upcoming.likely_next))
    has_new_marks = bool(count_unused_feedback(view))
    return visit.page(
        "confirm",
        dataset=view.name,
        here=url("/confirm", dataset=view.name),
        row=_shown_row(upcoming.row, Mask(view)) if upcoming.row else None,
        group=upcoming.group,
        unmarked=upcoming.unmarked,
        last_mark=visit.memory.last_marks.get(view.name) if has_new_marks else None,
        has_new_marks=has_new_marks,
        agreeing_marks=AGREEING_ANSWERS,
        allowed_errors=round(MAX_ERROR * 100),
    )


def _shown_row(to_mark: RowToMark, mask: Mask) -> dict[str, Any]:
    cells = current_cells(to_mark.row)
    key = mask.key(to_mark.row["key"])
    others = {name: text for name, text in cells.items() if name not in (*to_mark.cells, *key, INGESTED_AT)}
    return {
        "id": to_mark.review_id,
        "row_id": to_mark.row["row_id"],
        "seen": _digest_of_suggestions(to_mark),  # sent back with the mark, to prove what it is about
        "key": key,
        "change": cell_changes(cells, to_mark.cells, mask),
        "why": [mask.reason(suggestion.why) for suggestion in to_mark.suggestions],
        "is_from_model": any(suggestion.source == "model" for suggestion in to_mark.suggestions),
        "teaches_a_value": any(suggestion.flagged_value for suggestion in to_mark.suggestions),
        "others": mask.cells(others),
    }


def _digest_of_suggestions(to_mark: RowToMark) -> str:
    return digest([suggestion.id for suggestion in to_mark.suggestions])


def mark_suggestion(visit: Visit) -> Response:
    view = visit.view()
    mark = visit.text("do")
    review_id = visit.text("row")
    if mark not in _SAVED:
        raise ReviewError("Say whether the suggestion is right or wrong.")
    to_mark = find_rows_to_mark(view, [review_id]).get(review_id)
    if to_mark is None:
        raise ReviewError("That row was marked or decided in the meantime, so this mark was not saved.")
    if _digest_of_suggestions(to_mark) != visit.text("seen"):
        raise RowsChangedError("The suggestion has changed since you saw it.")

    recorded = record_marks(view, {review_id: mark == RIGHT}, visit.who, unsure=[review_id] if mark == UNSURE else ())
    visit.memory.last_marks[view.name] = to_mark.row["row_id"]
    if rows := sum(len(release.row_ids) for release in recorded.released):
        released = (
            f"That was enough: we will also fix {counted(rows, 'other row')} like these, and such rows in later files."
        )
        return visit.go_back(Notice(f"{released} {NOT_YET}"))
    return visit.go_back(Notice(_SAVED[mark]))


def take_back_a_mark(visit: Visit) -> Response:
    view = visit.view()
    rows = take_back_mark(view, visit.text("row"), visit.who)
    visit.memory.last_marks[view.name] = None
    unreleased = f" So {counted(rows, 'other row')} will not be fixed until the sample is complete." if rows else ""
    return visit.go_back(Notice(f"The mark is taken back.{unreleased}"))
