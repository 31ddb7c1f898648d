"""What a stage concludes about the rows that break a rule: a fix, or a diagnosis for a person."""

import json
import re
from functools import cached_property
from typing import Any, Literal

from pydantic import model_validator

from dqx_heal.model.base import Model, TextRow, digest
from dqx_heal.model.lesson import LESSON, TRUST
from dqx_heal.model.reasons.reason import AnyReason, NoReason
from dqx_heal.model.scope import Cells, Forms, OtherCells, joined
from dqx_heal.model.steps import Move, Step, Swap, apply_steps, to_playbook_form
from dqx_heal.model.tie_break import DedupeKeepLatest

Source = Literal["playbook", "probe", "model", "memory", "person"]
INFERRED = ("probe", "model", "memory")  # "memory" is a model's fix that merged before, used again without asking

# The values of `Fix.method` that other code needs to tell apart.
REJECT_ROWS = "reject_rows"
DEDUPE = "dedupe_keep_latest"  # on a row: the playbook's tie-break keeps this duplicate
DEDUPE_LOST = "dedupe_lost"  # it keeps another duplicate
DEDUPE_TIED = "dedupe_tied"  # it cannot choose
PEERS = "peers"  # a probe took the value from similar rows
PEER_FILL = "fill_from_peers"  # a playbook entry did
MARKED_RIGHT = "marked_right"  # a person confirmed the row's suggestion
CONFIRMED_SAMPLE = "confirmed_sample"  # a person confirmed a sample of such suggestions (see `Release`)
VOTED = (PEERS, PEER_FILL, TRUST)  # these copy a value from other rows
LEARNT = (LESSON, TRUST, CONFIRMED_SAMPLE)  # a person is their source, but nobody has seen each row

# These fields may differ from pass to pass while the fix stays the same, so its id leaves them out.
_SCOPE = {"only_values", "skip_shapes", "forms", "needs", "except_rows", "other_cells"}
_NOT_IN_ID = {*_SCOPE, "confidence", "evidence", "lesson_ids", "decision_ids", "examples"}

CellChange = tuple[str, str | None, str | None]  # a column, its old value and its new one


class Fix(Model):
    """A change for the rows that violate `signature`. It covers the rows that it changes, within its scope."""

    signature: str
    source: Source
    method: str  # the playbook's strategy, or the probe that found it
    steps: dict[str, tuple[Step, ...]] = {}
    fill: dict[str, str] = {}  # values for empty cells
    tabled: bool = False  # instead of steps, it has new cells for each row, which are kept in a table of patches
    determinant: tuple[str, ...] = ()  # the columns by which the row's peers are found
    dedupe: DedupeKeepLatest | None = None
    tabled_columns: tuple[str, ...] = ()  # the columns that its patches set
    examples: tuple[CellChange, ...] = ()  # one of each kind of change in its patches, for an undo to refuse

    # The scope. If `only_values` or `forms` is set, a value must be in the first or match the second.
    where: str | None = None
    only_values: tuple[str, ...] | None = None
    forms: Forms | None = None
    needs: tuple[str, ...] = ()  # the row must also violate one of these
    except_rows: tuple[str, ...] = ()  # the ids of rows whose other cells disagree with it
    other_cells: OtherCells | None = None

    confidence: float = 1.0
    evidence: AnyReason = NoReason()
    rule_fingerprint: str = ""
    lesson_ids: tuple[str, ...] = ()  # the lessons that it comes from
    decision_ids: tuple[str, ...] = ()  # the decisions that taught them

    known_as: str | None = None  # its id, where that does not follow from its fields

    @model_validator(mode="before")
    @classmethod
    def _read_older_formats(cls, stored: Any) -> Any:
        if not isinstance(stored, dict):
            return stored
        if "may_drop" in stored:  # a field that only format 1 had
            stored = _with_format_1_id(stored)
        return _with_lesson_ids_from_evidence(stored)

    @cached_property
    def id(self) -> str:
        return self.known_as or digest(self.model_dump(exclude=_NOT_IN_ID))[:10]

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def inferred(self) -> bool:
        """Tell whether it changes rows that neither a playbook nor a person has picked out."""
        return self.source in INFERRED or self.method in LEARNT

    @property
    def columns(self) -> list[str]:
        """Return the columns that it may change."""
        moved_to = [step.to for chain in self.steps.values() for step in chain if isinstance(step, Move | Swap)]
        return list(dict.fromkeys([*self.steps, *moved_to, *self.fill, *self.tabled_columns]))

    def result(self, cells: TextRow) -> TextRow | None:
        """Return the new cells of its columns, or None if it changes nothing or the cells are outside its scope."""
        columns = self.columns
        changed_row = apply_steps(self.steps, cells)
        before = [cells.get(column) for column in columns]
        after = [changed_row.get(column) for column in columns]
        if before == after or not self._covers(before, after):
            return None
        return dict(zip(columns, after, strict=True))

    def _covers(self, before: Cells, after: Cells) -> bool:
        if self.only_values is None and self.forms is None:
            return True
        if joined(before) in (self.only_values or ()):
            return True
        return self.forms is not None and self.forms.covers(before, after)

    def replace(self, **changes: object) -> "Fix":
        """Return a copy with these fields changed. Its id is worked out anew, unless `known_as` is among them."""
        fields = {name: getattr(self, name) for name in Fix.model_fields}
        return Fix.model_validate(fields | {"known_as": None} | changes)

    def describe(self) -> str:
        """Return its steps or its values as JSON, or else its method."""
        chains = {column: [to_playbook_form(step) for step in chain] for column, chain in self.steps.items()}
        changes = chains or self.fill
        return json.dumps(changes, ensure_ascii=False) if changes else self.method


def _with_format_1_id(stored: dict[str, Any]) -> dict[str, Any]:
    """Drop the fields that only format 1 had. They were part of the fix's id, so keep that id in `known_as`."""
    known_as = digest({name: value for name, value in stored.items() if name not in _NOT_IN_ID})[:10]
    return {name: value for name, value in stored.items() if name in Fix.model_fields} | {"known_as": known_as}


def _with_lesson_ids_from_evidence(stored: dict[str, Any]) -> dict[str, Any]:
    """Fill in `lesson_ids` for a fix of format 1 or 2, which named its lesson only in a sentence."""
    if stored.get("method") in (LESSON, TRUST) and isinstance(stored.get("evidence"), str):
        return {"lesson_ids": re.findall(r"lesson ([0-9a-f]{8}):", stored["evidence"])} | stored
    return stored


class RowFix(Model):
    """The new cells that a tabled fix gives one row."""

    row_id: str
    fix: Fix
    before: TextRow
    cells: TextRow
    confidence: float
    evidence: AnyReason

    def to_stored(self, run_id: str) -> dict[str, Any]:
        """Return the entry for the row's history."""
        return {
            "fix_id": self.fix.id,
            "signature": self.fix.signature,
            "source": self.fix.source,
            "method": self.fix.method,
            "confidence": self.confidence,
            "evidence": self.evidence.to_stored(),
            "run_id": run_id,
            "cells": self.cells,
        }


class Diagnosis(Model):
    """Why rows of a signature have no fix. `rivals` are fixes that a person might choose."""

    signature: str
    reason: AnyReason
    rivals: tuple[Fix, ...] = ()
    deferred: bool = False  # the model could not be asked: the rows stay pending
