"""Turning an approved or well-proven fix into playbook entries."""

import difflib
import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dqx_heal.errors import ReviewError
from dqx_heal.healing.pass_records import Closed, Proposed
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.tables import Row
from dqx_heal.model.decision import APPROVE, FIX, REJECT
from dqx_heal.model.fix import Fix
from dqx_heal.model.sql import quoted
from dqx_heal.model.steps import MapValues, spelled
from dqx_heal.settings.documents import Document, TextLoader
from dqx_heal.settings.playbook import PlaybookFile

WELL_PROVEN_ROWS = 10
Entry = dict[str, Any]


@dataclass(frozen=True)
class Promotion:
    path: Path
    before: str
    after: str

    @property
    def diff(self) -> str:
        lines = self.before.splitlines(True), self.after.splitlines(True)
        return "".join(difflib.unified_diff(*lines, str(self.path), str(self.path)))

    def write(self) -> None:
        if str(self.path).startswith("/Volumes/") and not self.path.parent.exists():
            raise ReviewError(f"{self.path} is in a Volume that is not mounted here; apply the diff there.")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(self.after, encoding="utf-8", newline="")


def promotion(view: DatasetView, signature: str) -> Promotion:
    """The playbook with the signature's settled fix added after its other entries."""
    playbook = view.playbook
    existing = [entry.model_dump(exclude={"priority"}) for _, entry in playbook.entries]
    last = max((entry.priority for _, entry in playbook.entries), default=0)
    entries, origin = _settled(view, signature)
    entries = [{"rule_name": signature, "priority": last + 10 * n, **entry} for n, entry in enumerate(entries, 1)]
    parsed = PlaybookFile.model_validate({"playbooks": entries}).playbooks or []
    entries = [
        entry
        for entry, model in zip(entries, parsed, strict=True)
        if model.model_dump(exclude={"priority"}) not in existing
    ]
    if not entries:
        raise ReviewError(f"The playbook already has this fix for {signature}.")
    document = playbook.document
    path = Path(document.path if document else f"{view.project.path(view.project.playbooks)}/{view.name}.yaml")
    before = document.raw.decode() if document else ""
    return Promotion(path, before, _appended(before, entries, origin, document))


def _settled(view: DatasetView, signature: str) -> tuple[list[Entry], str]:
    decisions = [d for d in view.tables.inbox.decisions() if d["signature"] == signature and not d["row_id"]]
    decision: Row = decisions[-1] if decisions else {"action": None}
    origin = f"{decision['action']} by {decision['who']}: {decision['why']}".rstrip(": ") if decisions else ""
    if decision["action"] == REJECT:
        return [{"strategy": "reject_rows", "params": {"reason": decision["why"] or origin}}], origin
    if decision["action"] == FIX and decision["fix"]:
        return _entries(Fix.model_validate_json(decision["fix"])), origin
    merged: Counter[str] = Counter()
    for closed in (note for note in view.tables.journal.all(Closed) if note.mode == "apply"):
        merged.update(closed.merged_by_fix)
    fixes = {
        f.id: f
        for note in view.tables.journal.all(Proposed)
        for f in note.fixes
        if f.signature == signature and f.inferred
    }
    needed = 1 if decision["action"] == APPROVE else WELL_PROVEN_ROWS
    proven = [fix for name, fix in fixes.items() if merged[name] >= needed]
    if not proven:
        raise ReviewError(
            f"{signature} has no fix that was approved and merged, or that merged {WELL_PROVEN_ROWS} rows."
        )
    return [
        entry for fix in proven for entry in _entries(fix)
    ], origin or f"merged {sum(merged[f.id] for f in proven)} rows"


def _entries(fix: Fix) -> list[Entry]:
    if fix.determinant:
        return [
            {"strategy": "fill_from_peers", "params": {"column": fix.columns[0], "determinant": list(fix.determinant)}}
        ]
    entries = []
    for column, chain in fix.steps.items():
        only = chain[0] if len(chain) == 1 else None
        how = {"mapping": only.mapping} if isinstance(only, MapValues) else {"transforms": [*map(spelled, chain)]}
        values = ", ".join("'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'" for value in fix.only_values or ())
        where = {"where": f"{quoted(column)} in ({values})"} if values else {}
        entries.append({**where, "strategy": "standardize_value", "params": {"column": column, **how}})
    return entries


def _appended(text: str, entries: list[Entry], origin: str, document: Document | None) -> str:
    """Text is only added, so every comment and every hand-made layout survives."""
    root = yaml.compose(text, TextLoader) if document else None
    listed = root.value[0][1] if isinstance(root, yaml.MappingNode) else None
    indent = 2
    if listed is None:
        text += "\nplaybooks:" if text else "playbooks:"
    elif not listed.value:
        text = re.sub(r"(?m)^(playbooks:)\s*(\[\s*\]|null|~)", r"\1", text)
    elif listed.flow_style:
        raise ReviewError("The playbook's list is written in [brackets]. Write it with dashes to promote into it.")
    else:
        indent = listed.start_mark.column
    block = f"# {' '.join(origin.split())}\n" + yaml.safe_dump(
        entries, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
    added = ("" if text.endswith("\n") else "\n") + textwrap.indent(block, " " * indent)
    return text + (added.replace("\n", "\r\n") if "\r\n" in text else added)
