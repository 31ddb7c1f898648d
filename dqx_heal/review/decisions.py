"""Records and withdraws people's decisions, without waiting for a heal. The next heal applies them.

The command line, spreadsheets, the app and the Dagster job all call `decide`. It works in three steps:

    _make_plan      Checks the request, and says what it would do: one entry for a cause, or one for each row
    _find_reach     Compares that with the earlier decisions, and leaves out the rows that are already decided
    _inbox_entries  Adds what the person saw, and gives the entries to append
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from uuid import uuid4

import yaml
from pydantic import Field, TypeAdapter, ValidationError

from dqx_heal.errors import ReviewError, StaleError
from dqx_heal.healing.apply.cells import Cells
from dqx_heal.healing.settle.snapshot import Cause, current_snapshot
from dqx_heal.healing.triage.taking_decisions import last_applied, row_digest
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Mailbox
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.archive import COLUMN_NAME
from dqx_heal.lakehouse.control.inbox import WITHDRAW, State
from dqx_heal.model.base import Model, TextRow, digest
from dqx_heal.model.decision import APPROVE, EDIT, FIX, REJECT, RETRY
from dqx_heal.model.fix import Fix
from dqx_heal.model.rule_wording import listed
from dqx_heal.model.steps import Chain
from dqx_heal.model.violation import OVERWRITING_OR_RESTORING, UNDONE
from dqx_heal.review import backlog, conflicts
from dqx_heal.review.conflicts import AlreadyDecided, Reach, RowEntry, RowsChangedError
from dqx_heal.review.open_decisions import InboxEntry, OpenDecisions, applies_to
from dqx_heal.review.queue_rows import current_cells
from dqx_heal.review.rivals import Rival, rival_named, rivals_of
from dqx_heal.settings.documents import TextLoader

MAX_ROWS = 100_000  # that one decision may name one by one


def new_id() -> str:
    return uuid4().hex[:10]


class RowDecision(Model):
    """What to do with one row, in a decision that treats its rows differently."""

    action: str  # APPROVE, REJECT or EDIT
    cells: TextRow = {}


class Decision(Model):
    """A person's request. It has an `action` for a `signature` or for `rows`, or else it has `by_row`."""

    who: str
    why: str = ""
    action: str | None = None
    signature: str | None = None
    rows: tuple[str, ...] = ()  # review ids
    by_row: dict[str, RowDecision] = {}  # by review id: the lines of a sheet, or a choice among duplicates

    # A fix is given in one of three ways.
    fix: str | None = None  # YAML that maps each column to its steps
    rival: str | None = None  # a suggestion's id or number
    cells: TextRow = {}

    replaces: tuple[str, ...] = ()  # the ids of earlier decisions that this one may overrule
    id: str = Field(default_factory=new_id, pattern="^[0-9a-f]{10}$")  # a request that is sent twice counts once
    cause_version: str | None = None  # the `Cause.version` that the person saw


@dataclass(frozen=True)
class Recorded:
    """What `decide` recorded."""

    decision_id: str
    rows: int  # that the decision reaches
    already_decided: tuple[AlreadyDecided, ...] = ()

    @property
    def already_decided_rows(self) -> int:
        return sum(earlier.rows for earlier in self.already_decided)


class AlreadyDecidedError(StaleError):
    """A decision reaches no row, because all its rows have one already."""

    def __init__(self, already_decided: Sequence[AlreadyDecided]) -> None:
        super().__init__(
            f"All these rows are already decided ({'; '.join(map(str, already_decided))}). Nothing was recorded."
        )
        self.already_decided = already_decided
        self.rows = sum(earlier.rows for earlier in already_decided)


@dataclass(frozen=True)
class _Plan:
    """What a decision would do if nobody had decided before: one entry for a cause, or one for each row."""

    row_entries: Sequence[RowEntry] = ()
    cause: Cause | None = None
    cause_entry: InboxEntry | None = None


def decide(view: DatasetView, decision: Decision) -> Recorded:
    """Record a decision, whole or not at all. `conflicts.py` has the rule for rows that are already decided."""
    # Read this before the rows. Otherwise pass 5 could close after we had read them, and the decision would claim
    # that the person saw what pass 5 made of them.
    applied = last_applied(view)
    plan = _make_plan(view, decision)
    inbox = Mailbox(view.tables).inbox
    recorded = Recorded(decision.id, 0)

    def entries_to_append(state: State) -> list[InboxEntry]:
        nonlocal recorded
        if sent_before := inbox.entries.where("decision_id = :id", id=decision.id):
            recorded = _accept_repeat(decision, plan, sent_before)
            return []
        open_decisions = OpenDecisions.after(view, applied.decision_number, state)
        reach = _find_reach(view, decision, plan, open_decisions)
        recorded = Recorded(decision.id, reach.rows, tuple(reach.already_decided.values()))
        entries = [*_withdrawal_entries(decision, reach, open_decisions), *_inbox_entries(plan, reach, applied.pass_no)]
        return [{"decision_id": decision.id, "who": decision.who, "why": decision.why} | entry for entry in entries]

    inbox.post(entries_to_append)  # calls it again if someone else posts first
    return recorded


def preview_decision(view: DatasetView, decision: Decision) -> Recorded:
    """Do a dry run of `decide`: return or raise the same, and record nothing."""
    reach = _find_reach(view, decision, _make_plan(view, decision), OpenDecisions.of(view))
    return Recorded(decision.id, reach.rows, tuple(reach.already_decided.values()))


def withdraw(view: DatasetView, decision_id: str, who: str) -> None:
    """Take back a decision that no heal has taken. Doing so twice changes nothing."""
    inbox = Mailbox(view.tables).inbox

    def entries_to_append(state: State) -> list[InboxEntry]:
        if any(entry["decision_id"] == decision_id for entry in state.waiting):
            return [{"action": WITHDRAW, "decision_id": decision_id, "who": who}]
        if inbox.entries.where("decision_id = :id AND action = :action", id=decision_id, action=WITHDRAW):
            return []
        if any(entry["decision_id"] == decision_id for entry in inbox.decisions(0, state)):
            raise StaleError(
                "A heal has taken this decision, so it is too late to take it back. You can undo its rows."
            )
        raise ReviewError(f"{view.name} has no decision {decision_id}. See `review decisions`.")

    inbox.post(entries_to_append)


def _make_plan(view: DatasetView, decision: Decision) -> _Plan:
    """Check a decision, and turn it into inbox entries."""
    if decision.by_row:
        return _plan_row_by_row(view, decision.by_row)
    if decision.action not in (APPROVE, REJECT, RETRY, FIX) or bool(decision.signature) == bool(decision.rows):
        raise ReviewError("Give one of approve, reject, retry and fix, for either a signature or rows.")
    if decision.action in (REJECT, RETRY):  # a form may still hold the values of an earlier fix
        decision = decision.model_copy(update={"fix": None, "rival": None, "cells": {}})

    named_rows = list(_require_waiting(view, decision.rows).values())
    cause = backlog.cause_of(view, decision.signature or named_rows[0]["signature"])
    cause_has_changed = decision.cause_version not in (None, cause.version)
    if cause_has_changed and (decision.signature or decision.rival):  # other decisions depend only on their own rows
        raise RowsChangedError(
            f"The rows under {cause.signature} have changed since you saw them. Nothing was recorded."
        )

    rival = None if decision.rival is None else _find_rival(view, decision.rival, cause, named_rows)
    if rival and not rival.fix:  # it has no steps: each row stores its own suggested cells
        return _Plan(_suggestions_as_edits(view, rival, cause, named_rows))
    fix = rival.fix if rival else _parse_steps(decision.fix, cause.signature)
    _require_columns(view, {*decision.cells, *(fix.columns if fix else ())}, cause, named_rows)
    if (len(named_rows) or cause.rows) > 1:
        _require_no_shared_key(view, decision.cells)
    entry = _make_entry(decision, fix, cause)
    if named_rows:
        return _Plan([RowEntry(row, entry) for row in named_rows if applies_to(entry, current_cells(row))])
    return _Plan(cause=cause, cause_entry=entry)


def _plan_row_by_row(view: DatasetView, by_row: dict[str, RowDecision]) -> _Plan:
    rows = _require_waiting(view, list(by_row))
    entries = [
        RowEntry(rows[review_id], {"action": choice.action, "cells": choice.cells or None})
        for review_id, choice in by_row.items()
    ]
    return _Plan(entries)


def _make_entry(decision: Decision, fix: Fix | None, cause: Cause) -> InboxEntry:
    if fix:
        return {"action": FIX, "fix": fix.model_dump_json()}
    if decision.cells:
        return {"action": EDIT, "cells": decision.cells}
    if decision.action == FIX:
        raise ReviewError("Say what the fix is: --steps, --rival or --set.")
    if decision.action == APPROVE and decision.signature and not can_approve(cause):
        raise ReviewError(
            f"No fix is held for {cause.signature}. Choose one with --rival, or give your own with `fix`."
        )
    return {"action": decision.action}


def can_approve(cause: Cause) -> bool:
    """Tell whether approving the whole cause means something: it has held fixes, or its rows only lack consent."""
    return bool(cause.held) or cause.signature in (*OVERWRITING_OR_RESTORING, UNDONE)


def _require_waiting(view: DatasetView, review_ids: Sequence[str]) -> dict[str, Row]:
    rows = backlog.rows_by_review_id(view, review_ids)
    for review_id in review_ids:
        if review_id not in rows:
            raise RowsChangedError(f"{review_id} does not wait for review, or has changed since. Nothing was recorded.")
    return rows


def _require_columns(view: DatasetView, columns: set[str], cause: Cause, named_rows: list[Row]) -> None:
    if not columns:
        return
    [row, *_] = named_rows or backlog.page_of(view, cause.signature, 1)
    unknown = columns - set(row["original"])
    if any("." in column for column in unknown):  # only then is it worth reading the table's types
        unknown -= _struct_fields(view)
    if unknown:
        raise ReviewError(f"{view.name} has no column {min(unknown)}.")


def _struct_fields(view: DatasetView) -> set[str]:
    """Return the names of struct fields, like `address.zip`.

    They are read from the queue, because a reviewer may not be allowed to read the user's tables.
    """
    queue = view.tables.queue
    if not queue.has_rows():  # a store in format 1 has no table `rows`, and so no types
        return set(view.cells.fields)
    stored_types = ({field.metadata[COLUMN_NAME]: field.dataType} for field in queue.rows.fields())
    return {name for types in stored_types for name in Cells(types).fields}


def _require_no_shared_key(view: DatasetView, cells: TextRow) -> None:
    """Refuse cells that would give several rows the same key, or the same value in another unique column."""
    unique = [view.dataset.key, *(rule.columns for rule in current_snapshot(view).rules.values() if rule.is_uniqueness)]
    for columns in unique:
        if columns and all(cells.get(column) for column in columns):
            raise ReviewError(f"No two rows may have the same {listed(columns, 'and')}, so correct it row by row.")


def _find_rival(view: DatasetView, name: str, cause: Cause, named_rows: list[Row]) -> Rival:
    rivals = rivals_of(cause, named_rows)
    if name not in (rival.id for rival in rivals):  # numbers refer to the list that `review show` prints
        rivals = rivals_of(cause, backlog.sample_of(view, cause.signature))
    return rival_named(rivals, name, cause.signature)


def _suggestions_as_edits(view: DatasetView, rival: Rival, cause: Cause, named_rows: list[Row]) -> list[RowEntry]:
    """Turn a suggestion that differs from row to row into an edit of each row that has it."""
    if not named_rows and cause.rows > MAX_ROWS:
        raise ReviewError(f"Suggestions for single rows are accepted for {MAX_ROWS:,} rows at most. Name the rows.")
    rows = named_rows or (
        row for row in backlog.waiting_rows(view, cause.signature) if row["pass_no"] <= cause.last_pass
    )
    edits: list[RowEntry] = []
    for row in rows:
        if cells := rival.cells(row):
            edits.append(RowEntry(row, {"action": EDIT, "cells": cells}))
    return edits


def _parse_steps(text: str | None, signature: str) -> Fix | None:
    if text is None:
        return None
    try:
        steps = TypeAdapter(dict[str, Chain]).validate_python(yaml.load(text, TextLoader))
    except (yaml.YAMLError, ValidationError) as error:
        problem = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise ReviewError(f"Steps are written like `country: [trim, upper]`. {problem}") from error
    return Fix(signature=signature, source="person", method=FIX, steps=steps) if steps else None


def _find_reach(view: DatasetView, decision: Decision, plan: _Plan, open_decisions: OpenDecisions) -> Reach:
    """Find the rows that a plan applies to, given the earlier decisions. Raise if they conflict, or none is left."""
    conflicts.require_replaceable(open_decisions, decision.replaces)
    not_replaced = open_decisions.without(decision.replaces)
    if plan.cause and plan.cause_entry:
        conflicts.require_no_new_value_answers(view, plan.cause, plan.cause_entry)
        conflicts.require_no_confirmed_rows(view, plan.cause, plan.cause_entry)
        reach = conflicts.reach_of_cause(view, plan.cause, plan.cause_entry, not_replaced)
    else:
        reach = conflicts.reach_of_rows(plan.row_entries, not_replaced, is_about_cause=bool(decision.signature))
    if reach.rows:
        return reach
    if reach.already_decided:
        raise AlreadyDecidedError(list(reach.already_decided.values()))
    raise ReviewError("That fix changes none of these rows. Nothing was recorded.")


def _withdrawal_entries(decision: Decision, reach: Reach, open_decisions: OpenDecisions) -> list[InboxEntry]:
    """Withdraw the replaced decisions.

    Say Ann rejected rows 7 and 8, and Bob replaces that for row 7 only. Hers is not withdrawn, since row 8 needs it.
    A decision about a whole cause always withdraws those that it replaces.
    """
    row_ids = {row["row_id"] for row, _ in reach.row_entries}
    overruled = Counter(entry["decision_id"] for entry in open_decisions.entries if entry["row_id"] in row_ids)
    return [
        {"action": WITHDRAW, "decision_id": replaced}
        for replaced in dict.fromkeys(decision.replaces)
        if decision.signature or overruled[replaced] == open_decisions.sizes[replaced]
    ]


def _inbox_entries(plan: _Plan, reach: Reach, last_closed_pass: int) -> list[InboxEntry]:
    """Add to each entry what the person saw, so that a heal can tell whether a later pass has changed it."""
    if plan.cause and plan.cause_entry:
        # A decision outlasts a later pass only if its digest, `seen`, still matches. An approval gets no digest,
        # because that pass may hold another fix for the same rows.
        seen = None if plan.cause_entry["action"] == APPROVE else plan.cause.membership_digest
        after_pass = max(last_closed_pass, plan.cause.last_pass)
        return [plan.cause_entry | {"signature": plan.cause.signature, "after_pass": after_pass, "seen": seen}]
    return [
        entry
        | {"row_id": row["row_id"], "signature": row["signature"]}
        | {"after_pass": max(last_closed_pass, row["pass_no"]), "seen": row_digest(row)}
        for row, entry in reach.row_entries
    ]


def _accept_repeat(decision: Decision, plan: _Plan, sent_before: list[InboxEntry]) -> Recorded:
    """Accept a request whose id is in the inbox already, if it still asks for the same."""
    if any(entry["action"] == WITHDRAW for entry in sent_before):
        raise StaleError("This decision was made and withdrawn before. To make it again, load its page afresh.")
    planned = [entry | {"row_id": row["row_id"]} for row, entry in plan.row_entries]
    wanted = _digests([plan.cause_entry] if plan.cause_entry else planned)
    stored = _digests(sent_before)
    has_dropped_entries = bool(stored - wanted)
    # A cause or a sheet may want more than was stored, because the first request skipped rows that were decided.
    names_further_rows = bool(decision.rows and wanted - stored)
    if has_dropped_entries or names_further_rows:
        raise StaleError("This form was sent before, with another decision. Load its page again. Nothing was recorded.")
    return Recorded(decision.id, plan.cause.rows if plan.cause else len(sent_before))


def _digests(entries: Iterable[InboxEntry]) -> set[str]:
    return {digest([entry.get("row_id"), entry["action"], entry.get("fix"), entry.get("cells")]) for entry in entries}
