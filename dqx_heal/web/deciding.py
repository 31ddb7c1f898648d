"""The forms that decide rows. They call the same `decide` as the command line does.

The field `do` names the button. A row's own button reads BUTTON:POSITION:REVIEW_ID, and may end in a suggestion's id.
POSITION is the row's number on the page, to which the browser scrolls back. A review id is `rROW_ID@PASS`.
Any other button reads BUTTON, except `steps:SUGGESTION_ID`, which applies one suggested fix to a whole cause.

EDIT gives one row its own cells. FIX sets the same cells in all the chosen rows; `decide` stores that as EDIT too.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from starlette.responses import Response

from dqx_heal.errors import ReviewError
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.base import TextRow, digest
from dqx_heal.model.decision import APPROVE, EDIT, FIX, REJECT, RETRY
from dqx_heal.model.rule_wording import counted, listed
from dqx_heal.model.violation import OVERWRITING
from dqx_heal.review import backlog
from dqx_heal.review.conflicts import RowsChangedError
from dqx_heal.review.decisions import Decision, Recorded, RowDecision, decide, preview_decision, withdraw
from dqx_heal.review.masking import Mask
from dqx_heal.review.queue_rows import proposed_cells
from dqx_heal.review.rivals import rival_named, rivals_of
from dqx_heal.review.typed_values import broken_rule
from dqx_heal.web.browser_memory import Notice
from dqx_heal.web.duplicates_page import other_broken_rules
from dqx_heal.web.plain_words import APPROVE_LABELS, ASKED_AGAIN, NOT_YET, describe_earlier
from dqx_heal.web.shown_rows import CELL_PREFIX, suggested_cells
from dqx_heal.web.visit import Visit

_MAY_FIX_SIMILAR_ROWS = "We may learn from this to fix similar rows, also in later files."
_FIXES_LATER_FILES = "Later files with the same problem are fixed the same way."
_TOOLBAR_INPUTS = ("set-value", "why")


class TypedValueError(ReviewError):
    """Typed values would break a rule. `problems` has the rule in words, by the name of the input."""

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__(f"Nothing was saved: {listed(list(dict.fromkeys(problems.values())), 'and')}.")
        self.problems = problems


class Correction(NamedTuple):
    """What a person typed into one row."""

    review_id: str
    row: Row
    cells: TextRow


@dataclass(frozen=True)
class _Request:
    """What a button asks for, and how to say so."""

    decision_fields: dict[str, Any]
    phrase: str  # what it does, with {rows} in it, such as "leave out {rows}"
    effect_on_later_files: str
    warnings: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)  # the names of the form's inputs that it saves

    def describe(self, recorded: Recorded) -> str:
        return self.phrase.replace("{rows}", counted(recorded.rows), 1)


def decide_rows(visit: Visit) -> Response:
    view = visit.view()
    button, position, review_id, suggestion_id = [*visit.text("do").split(":"), "", "", ""][:4]  # a missing part is ""
    if review_id:  # a row's own button. `steps:SUGGESTION_ID` has no third part, and `_read_toolbar` splits it again
        request = _read_row_button(visit, view, button, review_id, suggestion_id)
    else:
        request = _read_toolbar(visit, view)
    decision = Decision(
        id=digest([visit.text("id"), visit.text("do")])[:10],  # so that a double click counts once
        who=visit.who,
        why=visit.text("why").strip(),
        cause_version=visit.text("version") or None,
        replaces=visit.texts("replaces"),
        **request.decision_fields,
    )
    if question := _ask_first(visit, view, request, decision):
        return question
    recorded = decide(view, decision)
    visit.drop_drafts(*request.inputs, *_TOOLBAR_INPUTS)
    saved = f"Saved: {request.describe(recorded)}."
    sentences = [saved, _describe_already_decided(recorded), request.effect_on_later_files, NOT_YET]
    anchor = f"row-{position}" if position.isdecimal() and review_id else ""
    return visit.go_back(Notice(" ".join(filter(None, sentences)), can_apply=True), anchor)


def _ask_first(visit: Visit, view: DatasetView, request: _Request, decision: Decision) -> Response | None:
    """Ask before a decision about a whole cause, before one value goes into many rows, and before a likely slip.

    Return None if there is nothing to ask, or once the person has confirmed.
    """
    sets_one_value_in_many_rows = bool(decision.cells) and len(decision.rows) > 1
    if not (request.warnings or decision.signature or sets_one_value_in_many_rows):
        return None
    foreseen = preview_decision(view, decision)
    phrase = request.describe(foreseen)
    details = [*request.warnings, _describe_already_decided(foreseen), request.effect_on_later_files]
    return visit.ask_first(f"{phrase[:1].upper()}{phrase[1:]}?", list(filter(None, details)), "Yes, save it")


def _describe_already_decided(recorded: Recorded) -> str:
    return f"{describe_earlier(recorded.already_decided)}, and that stands." if recorded.already_decided else ""


def _read_row_button(visit: Visit, view: DatasetView, button: str, review_id: str, suggestion_id: str) -> _Request:
    row = _require_waiting_rows(view, [review_id])[review_id]
    match button:
        case "save":
            return _request_corrections(visit, view, [review_id])
        case "accept":
            return _request_acceptances(view, {review_id: suggestion_id})
        case "keep":
            return _request_keep_duplicate(visit, view, review_id, row)
    return _request_plain_action(button, {"rows": [review_id]}, row["signature"])


def _read_toolbar(visit: Visit, view: DatasetView) -> _Request:
    button, _, suggestion_id = visit.text("do").partition(":")
    signature = visit.text("signature")
    match button:
        case "save-all":
            return _request_corrections(visit, view, None)
        case "approve-all":
            return _Request(
                {"action": APPROVE, "signature": signature}, "accept our fix for {rows}", _FIXES_LATER_FILES
            )
        case "steps":  # apply one suggested fix to the whole cause
            rival = rival_named(rivals_of(backlog.cause_of(view, signature), []), suggestion_id, signature)
            words = Mask(view).fix_in_words(rival.fix) if rival.fix else "accept the suggestion"
            return _Request(
                {"action": APPROVE, "signature": signature, "rival": suggestion_id},
                f"in {{rows}}, {words}",
                _FIXES_LATER_FILES,
            )

    is_for_all = visit.text("scope") == "all"
    if not is_for_all and not visit.texts("row"):
        raise ReviewError("No row is ticked. Tick some rows, or choose all of them.")
    scope = {"signature": signature} if is_for_all else {"rows": visit.texts("row")}
    if button == "set":
        return _request_set_value(visit, view, scope)
    if button == "accept":
        if is_for_all:
            raise ReviewError("Tick the rows whose suggestions you have read. For many more, use the page Confirm.")
        return _request_acceptances(
            view, {review_id: visit.text(f"best:{review_id}") for review_id in visit.texts("row")}
        )
    return _request_plain_action(button, scope, signature)


def _request_plain_action(button: str, scope: dict[str, Any], signature: str) -> _Request:
    if button == REJECT:
        return _Request({"action": REJECT, **scope}, "leave out {rows} for good", ASKED_AGAIN)
    if button == RETRY:
        return _Request({"action": RETRY, **scope}, "start over with {rows} as delivered", "")
    if button == APPROVE and signature in OVERWRITING:
        return _Request({"action": APPROVE, **scope}, "let {rows} replace what the table has now", ASKED_AGAIN)
    if button == APPROVE and signature in APPROVE_LABELS:
        return _Request({"action": APPROVE, **scope}, "let {rows} into the table", ASKED_AGAIN)
    if button == APPROVE:
        return _Request({"action": APPROVE, **scope}, "accept our fix for {rows}", _MAY_FIX_SIMILAR_ROWS)
    raise ReviewError("This form does not say what to do. Load its page again.")


def _require_waiting_rows(view: DatasetView, review_ids: list[str]) -> dict[str, Row]:
    rows = backlog.rows_by_review_id(view, review_ids)
    if len(rows) < len(set(review_ids)):
        raise RowsChangedError("A row has changed since you saw it.")
    return rows


def read_corrections(visit: Visit, view: DatasetView, review_ids: list[str] | None) -> list[Correction]:
    """Return what was typed into these rows, or into any row if given None. Raise if a value would break a rule."""
    typed: dict[str, TextRow] = defaultdict(dict)
    for input_name, entered in visit.changed_inputs().items():
        review_id, _, column = input_name.removeprefix(CELL_PREFIX).partition(":")
        if input_name.startswith(CELL_PREFIX) and (review_ids is None or review_id in review_ids):
            typed[review_id][column] = entered.strip() or None
    if not typed:
        raise ReviewError("The value is as it was. Type the right one, then save.")
    rows = _require_waiting_rows(view, list(typed))
    problems = {}
    for review_id, cells in typed.items():
        for column, text in cells.items():
            if rule_in_words := _describe_broken_rule(visit, view, column, text, rows[review_id]["violations"]):
                problems[f"{CELL_PREFIX}{review_id}:{column}"] = rule_in_words
    if problems:
        raise TypedValueError(problems)
    return [Correction(review_id, rows[review_id], cells) for review_id, cells in typed.items()]


def _describe_broken_rule(
    visit: Visit, view: DatasetView, column: str, text: str | None, violations: list[str]
) -> str | None:
    rule = broken_rule(visit.site.snapshot(view), column, text, violations)
    return Mask(view).rule(rule).wants if rule else None


def _request_corrections(visit: Visit, view: DatasetView, review_ids: list[str] | None) -> _Request:
    """Save what was typed, together with each row's held fix, since the inputs showed that too."""
    corrections = read_corrections(visit, view, review_ids)
    by_row = {
        review_id: RowDecision(action=EDIT, cells=proposed_cells(row) | cells) for review_id, row, cells in corrections
    }
    emptied = sorted({column for each in corrections for column, text in each.cells.items() if text is None})
    warnings = _warn_of_replacing(each.row["signature"] for each in corrections)
    if emptied:
        warnings.append(f"The box for {listed(emptied, 'and')} is empty, so the table gets no value there.")
    return _Request(
        {"by_row": by_row},
        _describe_cells([each.cells for each in corrections], Mask(view)),
        _MAY_FIX_SIMILAR_ROWS,
        warnings=warnings,
        inputs=[f"{CELL_PREFIX}{review_id}:{column}" for review_id, _, cells in corrections for column in cells],
    )


def _request_acceptances(view: DatasetView, suggestion_ids: dict[str, str]) -> _Request:
    """Accept, for each row, the suggestion that its page showed."""
    chosen = {review_id: suggestion_id for review_id, suggestion_id in suggestion_ids.items() if suggestion_id}
    if not chosen:
        raise ReviewError("We have no suggestion for the ticked rows.")
    by_row = {}
    for review_id, row in _require_waiting_rows(view, list(chosen)).items():
        cells = suggested_cells(row).get(chosen[review_id])
        if cells is None:
            raise RowsChangedError("A suggestion has changed since you saw it.")
        by_row[review_id] = RowDecision(action=EDIT, cells=cells)
    phrase = _describe_cells([each.cells for each in by_row.values()], Mask(view))
    return _Request({"by_row": by_row}, phrase, _MAY_FIX_SIMILAR_ROWS)


def _request_set_value(visit: Visit, view: DatasetView, scope: dict[str, Any]) -> _Request:
    """Put the toolbar's one typed value into all the chosen rows."""
    column = visit.text("column")
    text = visit.text("set-value").strip()
    if not text:
        raise ReviewError("Type the right value first.")
    if rule_in_words := _describe_broken_rule(visit, view, column, text, [visit.text("signature")]):
        raise TypedValueError({"set-value": rule_in_words})
    phrase = _describe_cells([{column: text}], Mask(view))
    warnings = _warn_of_replacing([visit.text("signature")])
    return _Request({"action": FIX, "cells": {column: text}, **scope}, phrase, _MAY_FIX_SIMILAR_ROWS, warnings)


def _warn_of_replacing(signatures: Iterable[str]) -> list[str]:
    """Warn if any of the rows waits to replace a row of the target: correcting it also approves that."""
    is_replacing = any(signature in OVERWRITING for signature in signatures)
    return ["A corrected row then replaces the row that the table has with its key."] if is_replacing else []


def _describe_cells(rows: list[TextRow], mask: Mask) -> str:
    if any(cells != rows[0] for cells in rows):
        return f"in {{rows}}, correct {listed(sorted({column for cells in rows for column in cells}), 'and')}"
    changes = [f"set {name} to {mask.value(name, text)}" if text else f"empty {name}" for name, text in rows[0].items()]
    return f"in {{rows}}, {listed(changes, 'and')}"


def _request_keep_duplicate(visit: Visit, view: DatasetView, review_id: str, row: Row) -> _Request:
    """Keep one of some duplicates, and leave out the others that the form names."""
    others = {other: RowDecision(action=REJECT) for other in visit.texts("row") if other != review_id}
    mask = Mask(view)
    broken = [mask.rule(rule).wants for rule in other_broken_rules(row, visit.site.snapshot(view))]
    warning = (
        f"This row also breaks another rule: {listed(broken, 'and')}. "
        "The table gets none of these rows until you have corrected it."
    )
    return _Request(
        {"by_row": others | {review_id: RowDecision(action=APPROVE)}},
        f"keep this row, and leave out {counted(len(others), 'other row')} for good" if others else "keep this row",
        ASKED_AGAIN,
        warnings=[warning] if broken else [],
    )


def withdraw_decision(visit: Visit) -> Response:
    withdraw(visit.view(), visit.text("decision"), visit.who)
    return visit.go_back(Notice("Taken back. Its rows are undecided again."))
