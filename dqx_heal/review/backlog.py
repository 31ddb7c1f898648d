"""What waits for a person, read without Spark where the tables are local."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from dqx_heal.errors import ReviewError
from dqx_heal.healing.pass_records import Opened, Proposed
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.tables import Row
from dqx_heal.model.fix import Fix

WAITING = "status IN ('held', 'escalated')"
Text = dict[str, str | None]


@dataclass(frozen=True)
class Group:
    dataset: str
    signature: str
    rows: int
    held: int
    reason: str
    since: datetime
    decided: str | None  # a decision that the next heal will apply


def current_cells(row: Row) -> Text:
    return {**row["original"], **(row["patch"] or {})}


def proposed_cells(row: Row) -> Text:
    return {name: value for change in row["proposed"] or () for name, value in change["cells"].items()}


def review_id(row: Row) -> str:
    """Names a row as one pass left it, so that a decision about an older state is noticed."""
    return f"r{row['row_id']}@{row['pass_no']}"


def columns_of(view: DatasetView) -> dict[str, tuple[str, ...]]:
    """The columns that each signature reads."""
    opened = view.tables.journal.latest(Opened)
    return opened.columns if opened else {}


def unapplied_decisions(view: DatasetView) -> list[Row]:
    opened = view.tables.journal.latest(Opened)
    return view.tables.decisions.where("number > :seen ORDER BY number", seen=opened.inputs.decisions if opened else 0)


def groups(view: DatasetView) -> list[Group]:
    """Largest first."""
    found = view.tables.queue.table.query(
        "SELECT signature, count(*) AS n, sum(CASE WHEN status = 'held' THEN 1 ELSE 0 END) AS held, "
        f"mode(reason) AS reason, min(queued_at) AS since FROM {{table}} WHERE {WAITING} "
        "GROUP BY signature ORDER BY n DESC, signature"
    )
    decided = {d["signature"]: f"{d['action']} by {d['who']}" for d in unapplied_decisions(view) if not d["row_id"]}
    return [
        Group(view.name, g["signature"], g["n"], int(g["held"]), g["reason"], g["since"], decided.get(g["signature"]))
        for g in found
    ]


def group_of(view: DatasetView, signature: str) -> Group:
    found = {group.signature: group for group in groups(view)}
    if signature not in found:
        raise ReviewError(f"No row of {view.name} waits under {signature}. Waiting: {', '.join(found) or 'nothing'}.")
    return found[signature]


def waiting_rows(view: DatasetView, signature: str | None = None, limit: int | None = None) -> Iterator[Row]:
    fields = "row_id, pass_no, key, status, signature, reason, violations, original, patch, proposed"
    only, values = ("AND signature = :signature", {"signature": signature}) if signature else ("", {})
    tail = f"ORDER BY signature, key LIMIT {limit}" if limit else "ORDER BY signature, key"
    return view.tables.queue.table.stream(f"SELECT {fields} FROM {{table}} WHERE {WAITING} {only} {tail}", **values)


def rivals(view: DatasetView, signature: str) -> list[Fix]:
    """The fixes that were considered for the signature and not trusted, latest first."""
    notes = reversed(view.tables.journal.all(Proposed))
    found = [fix for note in notes for d in note.diagnoses if d.signature == signature for fix in d.rivals]
    unique: dict[str, Fix] = {}
    for fix in found:
        unique.setdefault(fix.describe(), fix)
    return list(unique.values())[:5]


def show(view: DatasetView, signature: str, samples: int = 10) -> Row:
    group, rows = group_of(view, signature), list(waiting_rows(view, signature, samples))
    columns = columns_of(view).get(signature, ())
    held = {change["fix_id"]: change for row in rows for change in row["proposed"] or ()}
    fixes = {fix.id: fix.describe() for note in view.tables.journal.all(Proposed) for fix in note.fixes} if held else {}
    return {
        **vars(group),
        "fixes": [
            {"fix": fixes.get(name), **{field: change[field] for field in ("source", "confidence", "evidence")}}
            for name, change in held.items()
        ],
        "rivals": [
            {"rival": number, "fix": fix.describe(), "confidence": fix.confidence, "evidence": fix.evidence}
            for number, fix in enumerate(rivals(view, signature), start=1)
        ],
        "samples": [_sample(row, columns) for row in rows],
    }


def _sample(row: Row, columns: tuple[str, ...]) -> Row:
    cells, after = current_cells(row), proposed_cells(row)
    before = {name: cells.get(name) for name in (*columns, *after)} or cells
    return {"row": review_id(row), "key": json.loads(row["key"]), "before": before, "after": after}


def explain(view: DatasetView, key: list[str]) -> list[Row]:
    """Every quarantined row that has, or had, this key. An empty part stands for null."""
    if len(key) != len(view.dataset.key):
        raise ReviewError(f"The key of {view.name} has these parts: {', '.join(view.dataset.key)}.")
    text = json.dumps([part or None for part in key], separators=(",", ":"), ensure_ascii=False)
    rows = view.tables.queue.table.query(
        "SELECT * FROM {table} WHERE key = :wanted OR merged_key = :wanted ORDER BY delivered_at", wanted=text
    )
    if not rows:
        raise ReviewError(f"No row of {view.name} with the key {', '.join(key)} was quarantined.")
    return [{"row": review_id(row), **row} for row in rows]
