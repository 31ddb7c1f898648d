"""The page "Find a row", which shows everything that happened to the rows with a key."""

from typing import Any

from starlette.responses import Response

from dqx_heal.errors import ReviewError
from dqx_heal.healing.settle.snapshot import Snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.reasons.reason import read_reason
from dqx_heal.model.reasons.row_status import PersonDecided, PersonExplained
from dqx_heal.model.status import HELD, WAITING
from dqx_heal.review import backlog
from dqx_heal.review.masking import Mask
from dqx_heal.review.open_decisions import OpenDecisions
from dqx_heal.review.replacing import replacements_of
from dqx_heal.review.row_search import failed_correction
from dqx_heal.web.plain_words import ACTIONS, APPROVE_LABELS, SOURCES, STATUSES, why_rows_wait
from dqx_heal.web.shown_rows import describe_decision, flagged_cells, shown_row
from dqx_heal.web.visit import Visit, url

SHOWN_ROWS = 20


def find(visit: Visit) -> Response:
    """Find rows by `key`, or by their ids under `row`. Our own links use ids, so that no key gets into an address."""
    views = visit.site.views()
    sensitive_keys = [name for name, view in views.items() if Mask(view).hides_any(view.dataset.key)]
    search = {
        "keys": {name: view.dataset.key for name, view in views.items()},
        "sensitive_keys": sensitive_keys,
        "dataset": visit.text("dataset"),
        "key": [] if visit.text("dataset") in sensitive_keys else visit.texts("key"),
    }
    if not visit.texts("key") and not visit.texts("row"):
        return visit.page("find", **search, stories=[], missing=None)

    view = visit.view()
    mask = Mask(view)
    try:
        rows = _find_rows(visit, view)[::-1][:SHOWN_ROWS]  # the newest
    except ReviewError as error:
        return visit.page("find", **search, stories=[], missing=str(error))
    snapshot = visit.site.snapshot(view)
    open_decisions = OpenDecisions.of(view)
    files = backlog.delivery_names(view, [row["delivered_at"] for row in rows])
    stories = [_story(row, snapshot, mask, open_decisions) | {"file": files.get(row["delivered_at"])} for row in rows]
    here = url("/find", dataset=view.name, row=[row["row_id"] for row in rows])
    replacements = replacements_of(view, rows, mask)
    return visit.page("find", **search, stories=stories, replacements=replacements, missing=None, here=here)


def _find_rows(visit: Visit, view: DatasetView) -> list[Row]:
    """Return the rows, oldest first. A key is also found in another case, or with spaces around it."""
    key = visit.texts("key")
    if key:
        rows = backlog.rows_with_key(view, key) or backlog.rows_with_key(view, [*map(str.strip, key)], any_case=True)
    else:
        rows = backlog.oldest_first(view.tables.queue.rows_by_id(visit.texts("row")[:SHOWN_ROWS]))
    if not rows:
        raise ReviewError(f"No row of {view.name} with that key has ever broken a rule.")
    return rows


def _story(row: Row, snapshot: Snapshot, mask: Mask, open_decisions: OpenDecisions) -> dict[str, Any]:
    waits = row["status"] in WAITING
    entry = open_decisions.for_row(row) if waits else None
    rule = snapshot.rule(row["signature"] or "")
    return shown_row(row, mask) | {
        **{field: row[field] for field in ("row_id", "status", "signature", "delivered_at", "run_id", "updated_at")},
        "status_words": STATUSES[row["status"]],
        "failed": [mask.rule(snapshot.rule(signature)).wants for signature in row["first_violations"]],
        "why": why_rows_wait(row["signature"], rule, have_a_fix=row["status"] == HELD) if waits else "",
        "sent_back_by": mask.rule(rule).wants if waits and failed_correction(row) else "",
        "reason": mask.reason(row["reason"]),
        "changes": [_shown_change(change, mask) for change in row["history"]],
        "held": [mask.change(change) for change in row["proposed"] or ()],
        "waits": waits,
        "flagged": flagged_cells(row, snapshot, mask) if waits else {},
        "approve_label": APPROVE_LABELS.get(row["signature"]) or ("Accept our fix" if row["proposed"] else None),
        "decision": describe_decision(entry, open_decisions, mask) if entry else None,
    }


def _shown_change(change: Row, mask: Mask) -> dict[str, Any]:
    evidence = read_reason(change["evidence"])
    if isinstance(evidence, PersonDecided | PersonExplained):
        title = f"{ACTIONS[evidence.action]} by {evidence.who}"
    else:
        title = SOURCES.get(change["source"], "Fixed from the table's own data")
    return mask.change(change) | {"title": title}
