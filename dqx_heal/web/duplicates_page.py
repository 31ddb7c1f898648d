"""The page "Side by side": rows that share a value which must be unique, so that a person can keep one."""

import math
from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from dqx_heal.healing.settle.snapshot import RuleForReview, Snapshot
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.review.duplicates import duplicate_groups
from dqx_heal.review.masking import Mask
from dqx_heal.review.open_decisions import OpenDecisions
from dqx_heal.review.queue_rows import current_cells, proposed_cells, review_id
from dqx_heal.web.cause import cause_frame, find_cause, leave_settled_cause
from dqx_heal.web.shown_rows import describe_decision
from dqx_heal.web.visit import Visit, url

PAGE_GROUPS = 20


def duplicates(visit: Visit) -> Response:
    view = visit.view()
    cause = find_cause(visit, view)
    if cause is None:
        return leave_settled_cause(visit)
    snapshot = visit.site.snapshot(view)
    columns = snapshot.rule(cause.signature).columns
    page = visit.number("page")
    total, groups = visit.site.cached_until_heal(
        view,
        ("duplicates", cause.signature, page),
        lambda: duplicate_groups(view, cause, columns, PAGE_GROUPS, (page - 1) * PAGE_GROUPS),
    )
    open_decisions = OpenDecisions.of(view)
    return visit.page(
        "duplicates",
        **cause_frame(visit, view, cause, open_decisions),
        groups=[_side_by_side(rows, columns, snapshot, open_decisions, Mask(view)) for rows in groups],
        page=page,
        pages=max(math.ceil(total / PAGE_GROUPS), 1),
        here=url("/duplicates", dataset=view.name, signature=cause.signature, page=page),
    )


def other_broken_rules(row: Row, snapshot: Snapshot) -> list[RuleForReview]:
    """Return the rules that a duplicate would still break if it were the only one, and that no held fix is for."""
    fixed = {change["signature"] for change in row["proposed"] or ()}
    rules = [snapshot.rule(name) for name in dict.fromkeys([row["signature"], *row["violations"]]) if name not in fixed]
    return [rule for rule in rules if not rule.is_uniqueness]


def _side_by_side(
    rows: Sequence[Row], unique: Sequence[str], snapshot: Snapshot, open_decisions: OpenDecisions, mask: Mask
) -> dict[str, Any]:
    cells = [current_cells(row) | proposed_cells(row) for row in rows]
    shown = [mask.cells(each) for each in cells]
    broken = [other_broken_rules(row, snapshot) for row in rows]
    entries = [open_decisions.for_row(row) for row in rows]
    lines = [
        {
            "column": column,
            "cells": [
                {"text": each.get(column), "fails": any(column in rule.columns for rule in rules)}
                for each, rules in zip(shown, broken, strict=True)
            ],
            "differs": len({each.get(column) for each in cells}) > 1,
        }
        for column in cells[0]
        if column != INGESTED_AT and column not in unique
    ]
    return {
        "same": {column: shown[0].get(column) for column in unique},
        "lines": lines,
        "rows": [
            {
                "id": review_id(row),
                "row_id": row["row_id"],
                "fails": [mask.rule(rule).wants for rule in rules],
                "decision": describe_decision(entry, open_decisions, mask) if entry else None,
            }
            for row, rules, entry in zip(rows, broken, entries, strict=True)
        ],
    }
