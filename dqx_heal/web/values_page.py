"""The page "Values": all distinct values that break a rule, each settled by one answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from starlette.responses import Response

from dqx_heal.errors import ReviewError
from dqx_heal.healing.view import DatasetView
from dqx_heal.model.base import digest
from dqx_heal.model.rule_wording import counted
from dqx_heal.model.suggestion import ValueAnswer
from dqx_heal.review import backlog
from dqx_heal.review.conflicts import RowsChangedError
from dqx_heal.review.flagged_values import FlaggedValue
from dqx_heal.review.given_answers import GivenAnswers
from dqx_heal.review.masking import Mask
from dqx_heal.review.open_decisions import OpenDecisions
from dqx_heal.review.row_search import RowSearch, failed_correction
from dqx_heal.review.rule_changes import rule_changes
from dqx_heal.review.typed_values import broken_rule
from dqx_heal.review.value_answers import AnswersRecorded, answer_values, take_back_value_answer
from dqx_heal.web.browser_memory import Notice
from dqx_heal.web.cause import cause_frame, find_cause, leave_settled_cause
from dqx_heal.web.plain_words import ASKED_AGAIN, NOT_YET
from dqx_heal.web.playbook_page import PLAYBOOK_LOCK
from dqx_heal.web.shown_rows import WEAK_SCORE, describe_decision, input_text
from dqx_heal.web.visit import Visit, go_to, url

PAGE_VALUES = 500
NAMED_VALUES = 3  # in a notice

# What a person can choose for a value.
CORRECT = "correct"
LEAVE_OUT = "leave-out"
IS_RIGHT = "right"


def value_id(flagged: FlaggedValue) -> str:
    """Return the id under which forms and addresses name a value."""
    return digest([flagged.column, flagged.value])


def values(visit: Visit) -> Response:
    view = visit.view()
    site = visit.site
    cause = find_cause(visit, view)
    if cause is None:
        return leave_settled_cause(visit)
    flagged = site.values(view, cause.signature)
    if not flagged:
        return go_to(url("/rows", dataset=view.name, signature=cause.signature))

    snapshot = site.snapshot(view)
    mask = Mask(view)
    open_decisions = OpenDecisions.of(view)
    answers = site.given_answers(view)
    column = flagged[0].column
    pages = math.ceil(len(flagged) / PAGE_VALUES)
    page = min(visit.number("page"), pages)
    presenter = _ValuePresenter(
        mask, answers, _decisions_by_value(view, column, open_decisions), _values_sent_back(visit, view, column)
    )
    changes = site.cached_until_any_change(view, "rule changes", lambda: rule_changes(view, snapshot, mask))
    return visit.page(
        "values",
        **cause_frame(visit, view, cause, open_decisions),
        column=column,
        lines=[presenter.line(each) for each in flagged[(page - 1) * PAGE_VALUES : page * PAGE_VALUES]],
        distinct=len(flagged),
        rows=sum(each.rows for each in flagged),
        rule_changes=[change for change in changes if change.signature == cause.signature],
        page=page,
        pages=pages,
        here=url("/values", dataset=view.name, signature=cause.signature, page=page),
    )


@dataclass(frozen=True)
class _ValuePresenter:
    """Prepares one line of the page for each flagged value."""

    mask: Mask
    answers: GivenAnswers
    decided_rows: dict[str | None, list[dict[str, Any]]]  # by value: the decision about each of its named rows
    sent_back: set[str | None]  # values that a person typed, and that failed the checks

    def line(self, flagged: FlaggedValue) -> dict[str, Any]:
        advice = flagged.advice
        may_be_right = bool(advice and advice.replacement == flagged.value)
        decisions = self.decided_rows.get(flagged.value, [])
        return {
            "id": value_id(flagged),
            "value": flagged.value,
            "rows": flagged.rows,
            "suggestion": input_text(advice.replacement) if advice and not may_be_right else "",
            "why": self.mask.reason(advice.why) if advice else "",
            "is_weak": bool(advice and not may_be_right and advice.score < WEAK_SCORE),
            "may_be_right": may_be_right,
            "given": self.answers.for_value(flagged.column, flagged.value),
            "decided_rows": len(decisions),
            "decision": decisions[0] if len(decisions) >= flagged.rows else None,  # only if all its rows have one
            "was_sent_back": flagged.value in self.sent_back,
        }


def _decisions_by_value(
    view: DatasetView, column: str, open_decisions: OpenDecisions
) -> dict[str | None, list[dict[str, Any]]]:
    by_value: dict[str | None, list[dict[str, Any]]] = {}
    row_ids = [entry["row_id"] for entry in open_decisions.entries if entry["row_id"]]
    for row in backlog.waiting_rows_by_id(view, row_ids):
        if entry := open_decisions.for_row_itself(row):
            shown = describe_decision(entry, open_decisions, Mask(view))
            by_value.setdefault(backlog.values_in(row, [column])[0], []).append(shown)
    return by_value


def _values_sent_back(visit: Visit, view: DatasetView, column: str) -> set[str | None]:
    """Return the values that a person typed as a correction, and that then failed the checks."""
    rows = visit.site.block_rows(view, RowSearch(visit.text("signature"), only_sent_back=True), 0)
    return {entry["cells"][column] for entry in map(failed_correction, rows) if entry and column in entry["cells"]}


@dataclass
class _Form:
    """What a person chose on the page."""

    answers: dict[FlaggedValue, ValueAnswer] = field(default_factory=dict)
    left_out: list[FlaggedValue] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # by the name of the input

    @property
    def emptied(self) -> list[FlaggedValue]:
        return [flagged for flagged, answer in self.answers.items() if answer.replacement is None]


def save_values(visit: Visit) -> Response:
    view = visit.view()
    form = _read_form(visit, view)
    if form.problems:
        text = f"Nothing was saved, because {counted(len(form.problems), 'answer')} would break a rule."
        return visit.go_back(Notice(text, is_problem=True, problems=form.problems))
    if not form.answers and not form.left_out:
        raise ReviewError("Nothing is chosen yet. Accept or change a value, then save.")
    if question := _ask_about_losses(visit, form, Mask(view)):
        return question
    left_out = [(each.column, each.value) for each in form.left_out]
    recorded = answer_values(view, list(form.answers.values()), visit.who, left_out, visit.texts("replaces"))
    saved = [*form.answers, *form.left_out]
    visit.drop_drafts(*(f"{kind}:{value_id(each)}" for each in saved for kind in ("value", "choice")))
    return visit.go_back(Notice(_describe_saved(form, recorded, Mask(view)), can_apply=True))


def _read_form(visit: Visit, view: DatasetView) -> _Form:
    """Read each value's inputs: `choice:ID` has what the person chose, and `value:ID` the replacement they typed."""
    signature = visit.text("signature")
    snapshot = visit.site.snapshot(view)
    by_id = {value_id(each): each for each in visit.site.values(view, signature)}
    choices = {name.removeprefix("choice:"): visit.text(name) for name in visit.fields if name.startswith("choice:")}
    form = _Form()
    for chosen_id, choice in choices.items():
        if choice not in (CORRECT, LEAVE_OUT, IS_RIGHT):
            continue
        if chosen_id not in by_id:
            raise RowsChangedError("A value no longer waits.")
        flagged = by_id[chosen_id]
        if choice == LEAVE_OUT:
            form.left_out.append(flagged)
            continue
        replacement = flagged.value if choice == IS_RIGHT else visit.text(f"value:{chosen_id}").strip() or None
        rule = broken_rule(snapshot, flagged.column, replacement, [signature]) if choice == CORRECT else None
        if rule:
            form.problems[f"value:{chosen_id}"] = Mask(view).rule(rule).wants
        form.answers[flagged] = ValueAnswer(column=flagged.column, value=flagged.value, replacement=replacement)
    return form


def _ask_about_losses(visit: Visit, form: _Form, mask: Mask) -> Response | None:
    details = []
    if form.left_out:
        details.append(f"{_describe_rows_with(form.left_out, mask)} will never reach the table. {ASKED_AGAIN}")
    if form.emptied:
        details.append(
            f"In {_describe_rows_with(form.emptied, mask)}, the cell will be emptied, and so it will in later files."
        )
    acts = [f"leave out {counted(_count_rows(form.left_out))}"] if form.left_out else []
    acts += [f"empty {counted(_count_rows(form.emptied), 'cell')}"] if form.emptied else []
    return visit.ask_first(f"Really {' and '.join(acts)}?", details, "Yes, save my answers") if acts else None


def _count_rows(values: Sequence[FlaggedValue]) -> int:
    return sum(each.rows for each in values)


def _describe_rows_with(values: Sequence[FlaggedValue], mask: Mask) -> str:
    named = ", ".join(mask.value(each.column, each.value) for each in values[:NAMED_VALUES])
    others = f" or {counted(len(values) - NAMED_VALUES, 'other value')}" if len(values) > NAMED_VALUES else ""
    return f"{counted(_count_rows(values))} with {values[0].column} {named}{others}"


def _describe_saved(form: _Form, recorded: AnswersRecorded, mask: Mask) -> str:
    corrections = [answer for answer in form.answers.values() if not answer.says_value_is_right]
    right = [flagged for flagged, answer in form.answers.items() if answer.says_value_is_right]
    sentences = []
    if corrections:
        others = f", and {len(corrections) - 1:,} more like that" if len(corrections) > 1 else ""
        change = mask.value_answer(corrections[0]) + others
        sentences.append(f"Saved: {change}, in {counted(recorded.corrected_rows)} and in later files.")
    if form.left_out:
        sentences.append(f"Saved: leave out {counted(recorded.left_out_rows)}. {ASKED_AGAIN}")
    if right:
        sentences.append(
            f"Saved as right: {_describe_rows_with(right, mask)}. They wait until someone changes the rule."
        )
    return " ".join([*sentences, NOT_YET] if corrections or form.left_out else sentences)


def take_back_answer(visit: Visit) -> Response:
    view = visit.view()
    given = next((each for each in GivenAnswers.of(view).all if each.id == visit.text("answer")), None)
    if given is None:
        raise ReviewError("That answer has been taken back or changed already.")
    with PLAYBOOK_LOCK:  # the answer's playbook entry goes too
        take_back_value_answer(view, given.answer.column, given.answer.value, visit.who)
    kept = "" if given.is_new else " Rows that it has corrected stay until you undo them under What happened."
    return visit.go_back(Notice(f"Taken back: {Mask(view).value_answer(given.answer)}.{kept}"))
