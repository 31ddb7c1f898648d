"""Lists a cause's suggestions ("rivals"): fixes too doubtful to merge, which a person may accept for many rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from dqx_heal.errors import ReviewError
from dqx_heal.healing.settle.snapshot import Cause
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.base import TextRow
from dqx_heal.model.decision import FIX
from dqx_heal.model.fix import Fix
from dqx_heal.model.reasons.reason import Reason, read_reason
from dqx_heal.review.queue_rows import cells_changed_by, current_cells


@dataclass(frozen=True)
class Rival:
    """A suggestion. With `fix`, it is steps for the whole cause. Without, each row stores its own suggested cells."""

    id: str  # the same in every pass
    confidence: float
    evidence: Reason
    fix: Fix | None = None

    def cells(self, row: Row) -> TextRow:
        """Return the cells that accepting the rival would change in this row."""
        if self.fix:
            return cells_changed_by(self.fix, current_cells(row))
        return dict(self.entry_in(row).get("cells") or {})

    def entry_in(self, row: Row) -> Row:
        """Return the row's own suggestion under this id, which has the evidence for that row, or an empty dict."""
        return next((entry for entry in row.get("rivals") or () if entry["fix_id"] == self.id), {})


def rivals_of(cause: Cause, rows: Sequence[Row]) -> list[Rival]:
    """Return the suggestions for the whole cause, and then those that these rows store, most confident first."""
    rivals = {
        fix.id: Rival(fix.id, fix.confidence, fix.evidence, _as_a_persons_fix(fix))
        for fix in cause.rivals
        if fix.steps or fix.fill
    }
    entries = [
        entry
        for row in rows
        for entry in row.get("rivals") or ()
        if entry["cells"] and entry["signature"] == cause.signature
    ]
    for entry in sorted(entries, key=lambda entry: (-entry["confidence"], entry["fix_id"])):
        if entry["fix_id"] not in rivals:
            rivals[entry["fix_id"]] = Rival(entry["fix_id"], entry["confidence"], read_reason(entry["evidence"]))
    return list(rivals.values())


def _as_a_persons_fix(fix: Fix) -> Fix:
    fields = fix.model_dump(include={"signature", "steps", "fill", "only_values", "forms"})
    return Fix.model_validate(fields | {"source": "person", "method": FIX})


def distinct_rivals(rivals: Sequence[Rival], rows: Sequence[Row]) -> list[Rival]:
    """Drop the rivals that change none of these rows, or that do just what an earlier one does."""
    by_effect: dict[str, Rival] = {}
    for rival in rivals:
        effect = [rival.cells(row) for row in rows]
        if any(effect):
            by_effect.setdefault(repr(effect), rival)
    return list(by_effect.values())


def rival_named(rivals: Sequence[Rival], name: str, signature: str) -> Rival:
    """Return the rival with this id, or with this number counted from 1."""
    by_name = {str(number): rival for number, rival in enumerate(rivals, 1)} | {rival.id: rival for rival in rivals}
    if name not in by_name:
        raise ReviewError(f"{signature} has {len(rivals)} rival fixes, and {name} is none of them. See `review show`.")
    return by_name[name]
