"""Prepares rows and decisions for the templates, with sensitive cells masked."""

import re
from typing import Any

from dqx_heal.healing.settle.snapshot import Snapshot
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.model.base import TextRow, digest
from dqx_heal.model.fields import with_fields
from dqx_heal.model.reasons.words import MASK
from dqx_heal.model.suggestion import suggestions_of
from dqx_heal.review.masking import Mask
from dqx_heal.review.open_decisions import OpenDecisions, parse_fix
from dqx_heal.review.queue_rows import current_cells, proposed_cells, review_id
from dqx_heal.review.value_counts import flagged_column
from dqx_heal.web.comparison import choices_for
from dqx_heal.web.plain_words import ACTIONS
from dqx_heal.web.templating import SHOWN_CHARACTERS

SHOWN_SUGGESTIONS = 2  # of a row
WEAK_SCORE = 0.5  # a suggestion below this is labelled as a weak guess
CELL_PREFIX = "cell:"  # a cell's input is named cell:REVIEW_ID:COLUMN


def input_text(value: str | None, hidden: bool = False) -> str:
    """Return the text that a cell's input starts with. It is empty if the value is hidden, or does not fit."""
    if not value or hidden or len(value) > SHOWN_CHARACTERS or re.search(r"[\r\n\0]", value):
        return ""
    return value


def cell_input(row: Row, column: str, mask: Mask) -> dict[str, str]:
    """Return the name of a cell's input, and its text: the cell as it is now, with any held fix."""
    value = with_fields(current_cells(row) | proposed_cells(row), [column]).get(column)
    name = f"{CELL_PREFIX}{review_id(row)}:{column}"
    return {"column": column, "name": name, "text": input_text(value, mask.hides_value(column, value))}


def cell_changes(before: TextRow, after: TextRow, mask: Mask) -> list[dict[str, Any]]:
    """Pair each cell of `after` with what it was."""
    # `after` may name a struct's field, such as `address.zip`, while `before` has only the whole `address`.
    shown_before = mask.cells(with_fields(before, after.keys()))
    return [
        {
            "column": column,
            "before": shown_before.get(column),
            "after": value,
            "hidden": mask.hides(column) or value == MASK,
        }
        for column, value in mask.cells(after).items()
    ]


def changes_so_far(row: Row, mask: Mask) -> list[dict[str, Any]]:
    """Pair each cell that fixes and people have changed with what was delivered."""
    changed = {column: value for column, value in current_cells(row).items() if value != row["original"].get(column)}
    return cell_changes(row["original"], changed, mask)


def shown_row(row: Row, mask: Mask) -> dict[str, Any]:
    """Return a row's id and key, and each cell as it was delivered and as it is now, with any held fix."""
    present = current_cells(row) | proposed_cells(row)
    present.pop(INGESTED_AT, None)
    changes = cell_changes(row["original"], present, mask)
    cells = [change | {"input": cell_input(row, change["column"], mask)} for change in changes]
    return {"id": review_id(row), "key": mask.key(row["key"]), "cells": cells}


def flagged_cells(row: Row, snapshot: Snapshot, mask: Mask) -> dict[str, dict[str, Any]]:
    """Return the columns in which a waiting row breaks a rule, each with the values that a person can pick from."""
    flagged: dict[str, dict[str, Any]] = {}
    for signature in row["violations"] or [row["signature"]]:
        rule = snapshot.rule(signature)
        for column in rule.columns:
            choices = choices_for(snapshot, signature, mask) if flagged_column(rule) else ()
            if choices or column not in flagged:  # of several rules for a column, the last one with choices wins
                flagged[column] = {"choices": choices, "is_complete": rule.allowed_is_complete}
    return flagged


def suggested_cells(row: Row) -> dict[str, TextRow]:
    """Return what each of a row's suggestions would set, best first, by an id that a form can send back."""
    return {_suggestion_id(row, each.cells): each.cells for each in suggestions_of(row) if each.cells}


def shown_suggestions(row: Row, signature: str, mask: Mask) -> list[dict[str, Any]]:
    """Return the row's best suggestions for one rule, and the model's wherever it ranks."""
    by_id: dict[str, dict[str, Any]] = {}
    for suggestion in suggestions_of(row):
        if suggestion.cells and suggestion.signature == signature:
            suggestion_id = _suggestion_id(row, suggestion.cells)
            change = cell_changes(current_cells(row), suggestion.cells, mask)
            shown = {"id": suggestion_id, "change": change, "why": mask.reason(suggestion.why), "is_from_model": False}
            shown["is_weak"] = suggestion.score < WEAK_SCORE
            by_id.setdefault(suggestion_id, shown)  # suggestions that set the same cells are shown once
            if suggestion.source == "model":
                by_id[suggestion_id]["is_from_model"] = True
    return [each for index, each in enumerate(by_id.values()) if index < SHOWN_SUGGESTIONS or each["is_from_model"]]


def _suggestion_id(row: Row, cells: TextRow) -> str:
    return digest([row["row_id"], cells])[:10]


def describe_decision(entry: Row, open_decisions: OpenDecisions, mask: Mask) -> dict[str, Any]:
    """Return an open decision as a page shows it."""
    return {
        "id": entry["decision_id"],
        "who": entry["who"],
        "action": entry["action"],
        "did": ACTIONS[entry["action"]],
        "cells": mask.cells(entry["cells"] or {}),
        "steps": mask.fix_in_words(parse_fix(entry["fix"])) if entry["fix"] else "",
        "is_taken": open_decisions.is_taken(entry),
        "is_about_one_row": open_decisions.is_about_one_row(entry),
    }
