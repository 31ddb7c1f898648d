"""Recording what a person decided. The next heal applies it, and checks the rows like any others."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import yaml
from pydantic import TypeAdapter, ValidationError

from dqx_heal.errors import ReviewError
from dqx_heal.healing.pass_records import Opened
from dqx_heal.healing.reopening import APPROVE, EDIT, FIX, REJECT, RETRY
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.records import now
from dqx_heal.lakehouse.tables import Row
from dqx_heal.model.base import Model
from dqx_heal.model.fix import Fix
from dqx_heal.model.steps import Chain
from dqx_heal.model.violation import ORDER_UNKNOWN, UNDONE
from dqx_heal.review import backlog
from dqx_heal.settings.documents import TextLoader


class Decision(Model):
    """About a whole `signature` or single `rows`. A fix is `fix` (YAML: column to steps), a `rival`, or `cells`."""

    action: str
    who: str
    why: str = ""
    signature: str | None = None
    rows: tuple[str, ...] = ()
    fix: str | None = None
    rival: int | None = None
    cells: dict[str, str | None] = {}


def decide(view: DatasetView, writer: Writer, decision: Decision) -> int:
    """Returns the number of rows that the decision is about."""
    if decision.action not in (APPROVE, REJECT, RETRY, FIX) or bool(decision.signature) == bool(decision.rows):
        raise ReviewError("Give one of approve, reject, retry and fix, for either a signature or rows.")
    writer.fence()
    rows = (
        _named_rows(view, decision.rows) if decision.rows else list(backlog.waiting_rows(view, decision.signature, 1))
    )
    group = backlog.group_of(view, decision.signature or rows[0]["signature"])
    fix = _supplied_fix(view, decision, group.signature)
    action = FIX if fix else EDIT if decision.cells else decision.action
    if unknown := {*decision.cells, *(fix.columns if fix else ())} - set(rows[0]["original"]):
        raise ReviewError(f"{view.name} has no column {min(unknown)}.")
    if action == FIX and not fix:
        raise ReviewError("Say what the fix is: --steps, --rival or --set.")
    if action == APPROVE and decision.signature and not group.held and group.signature not in (ORDER_UNKNOWN, UNDONE):
        raise ReviewError(
            f"No fix is held for {group.signature}. Choose one with --rival, or give your own with `fix`."
        )
    entry = {"action": action, "fix": fix and fix.model_dump_json(), "cells": decision.cells or None}
    about = (
        [{"row_id": row["row_id"], "signature": row["signature"]} for row in rows]
        if decision.rows
        else [{"signature": group.signature}]
    )
    record(view, [entry | subject for subject in about], decision.who, decision.why)
    return len(rows) if decision.rows else group.rows


def _named_rows(view: DatasetView, ids: Sequence[str]) -> list[Row]:
    rows = {backlog.review_id(row): row for row in backlog.waiting_rows(view) if backlog.review_id(row) in ids}
    if stale := [name for name in ids if name not in rows]:
        raise ReviewError(f"{stale[0]} does not wait for review, or has changed since. See `review show`.")
    return list(rows.values())


def _supplied_fix(view: DatasetView, decision: Decision, signature: str) -> Fix | None:
    if decision.rival is not None:
        rivals = backlog.rivals(view, signature)
        if not 1 <= decision.rival <= len(rivals):
            raise ReviewError(f"{signature} has {len(rivals)} rival fixes. See `review show`.")
        return Fix(signature=signature, source="person", method=FIX, steps=rivals[decision.rival - 1].steps)
    if decision.fix is None:
        return None
    try:
        steps = TypeAdapter(dict[str, Chain]).validate_python(yaml.load(decision.fix, TextLoader))
    except (yaml.YAMLError, ValidationError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise ReviewError(f"Steps are written like `country: [trim, upper]`. {cause}") from error
    return Fix(signature=signature, source="person", method=FIX, steps=steps)


def record(view: DatasetView, entries: Sequence[dict[str, Any]], who: str, why: str) -> None:
    """All entries in one commit. The caller holds the dataset's lock."""
    opened = view.tables.journal.latest(Opened)
    counted = view.tables.decisions.table.query("SELECT count(*) AS n FROM {table}")
    shared = {"decision_id": uuid4().hex[:10], "decided_at": now(), "who": who, "why": why}
    shared |= {"after_pass": opened.pass_no if opened else 0}
    first = counted[0]["n"] + 1 if counted else 1
    view.tables.decisions.append([shared | entry | {"number": number} for number, entry in enumerate(entries, first)])
