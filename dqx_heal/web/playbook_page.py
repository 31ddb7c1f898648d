"""The page "Always fix it this way", which turns a lesson or a decision into a playbook entry."""

from threading import Lock
from typing import Any

from starlette.responses import Response

from dqx_heal.errors import ReviewError, StaleError
from dqx_heal.healing.view import DatasetView
from dqx_heal.model.base import digest
from dqx_heal.review.masking import Mask
from dqx_heal.review.promotion import Promotion, lesson_promotion, promotion
from dqx_heal.web.browser_memory import Notice
from dqx_heal.web.shown_rows import cell_changes
from dqx_heal.web.visit import Visit

EXAMPLES = 6
PLAYBOOK_LOCK = Lock()  # held from reading a playbook to writing it, so that two requests lose no edit


def offer_entry(visit: Visit) -> Response:
    """Show in words, and by examples, what the entry would do."""
    view = visit.view()
    change, diff = _read_promotion(visit, view)
    mask = Mask(view)
    return visit.page(
        "playbook",
        about={name: visit.text(name) for name in ("dataset", "lesson", "signature")},
        does=[mask.fix_in_words(fix) for fix in change.fixes],
        examples=_examples(visit, view, change),
        warnings=change.warnings,
        file=change.path.name,
        diff=diff,
        seen=digest(change.after),  # the form sends this back to `add_entry`
        back=visit.back,
    )


def _examples(visit: Visit, view: DatasetView, change: Promotion) -> list[list[dict[str, Any]]]:
    """Return what the entry would make of values that people answered, and of other values that wait."""
    distinct = {}
    for cells in visit.site.learning(view).known_cells():
        if after := change.result(cells):
            example = cell_changes(cells, after, Mask(view))
            distinct[repr(example)] = example
    return list(distinct.values())[:EXAMPLES]


def add_entry(visit: Visit) -> Response:
    """Draft the entry again, and write it if the playbook would still read as it did on the page of the offer."""
    view = visit.view()
    with PLAYBOOK_LOCK:
        change, _ = _read_promotion(visit, view)
        offered_playbook_digest = visit.text("seen")
        if digest(change.after) != offered_playbook_digest:
            raise StaleError("The standing rules, or what was learnt, have changed since. Nothing was saved.")
        change.write()
    does = ", and ".join(Mask(view).fix_in_words(fix) for fix in change.fixes)
    return visit.go_back(Notice(f"Saved as a standing rule, for waiting rows and later files: {does}.", can_apply=True))


def _read_promotion(visit: Visit, view: DatasetView) -> tuple[Promotion, str]:
    """Draft the entry for the request's `lesson`, or else for its `signature`. Return it with its diff."""
    lesson_id = visit.text("lesson")
    change = lesson_promotion(view, lesson_id) if lesson_id else promotion(view, visit.text("signature"))
    diff = change.diff(Mask(view))
    if diff is None:
        raise ReviewError("This rule may quote a sensitive column, so only the command line can add it.")
    return change, diff
