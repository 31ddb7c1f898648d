"""The open decisions: those that people have recorded, and that no heal has finished applying.

A decision is stored as one inbox entry about a whole cause, or as one entry for each row that it names. An entry has:

    decision_id, who  The same in all entries of a decision
    signature         The cause
    row_id            The row, or None for the whole cause
    action            approve, reject, retry, edit (which sets `cells`) or fix (which runs the steps in `fix`, as JSON)
    after_pass        The last pass whose result the person saw
    seen              A digest of the row or cause as they saw it. While it matches, the entry outlasts later passes
"""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

from dqx_heal.healing.settle.snapshot import Cause
from dqx_heal.healing.triage.taking_decisions import extend_to_latest_pass, last_applied, row_digest
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.inbox import State
from dqx_heal.model.base import TextRow
from dqx_heal.model.fix import Fix
from dqx_heal.review.queue_rows import cells_changed_by, current_cells

InboxEntry = Row
parse_fix = lru_cache(maxsize=256)(Fix.model_validate_json)


def applies_to(entry: InboxEntry, cells: TextRow) -> bool:
    """Tell whether an inbox entry affects a row with these cells. It does, unless it has steps that change nothing."""
    return not entry.get("fix") or bool(cells_changed_by(parse_fix(entry["fix"]), cells))


class OpenDecisions:
    """Answers which open decision, if any, a heal will apply to a row."""

    def __init__(self, entries: Sequence[InboxEntry], inbox: State) -> None:
        self.entries = entries
        self._inbox = inbox
        self._withdrawable = {entry["decision_id"] for entry in inbox.waiting}
        self.sizes = Counter(entry["decision_id"] for entry in entries)  # the number of entries of each decision
        self._by_row_id = {entry["row_id"]: entry for entry in entries if entry["row_id"]}
        self._about_causes = [entry for entry in entries if not entry["row_id"]]

    @classmethod
    def of(cls, view: DatasetView) -> "OpenDecisions":
        applied = last_applied(view)
        return cls.after(view, applied.decision_number, view.tables.inbox.state())

    @classmethod
    def after(cls, view: DatasetView, decision_number: int, inbox: State) -> "OpenDecisions":
        """Return the decisions after this number. One about a cause outlasts a pass that left the cause as it was."""
        entries = view.tables.inbox.decisions(decision_number, inbox)
        about_rows = [entry for entry in entries if entry["row_id"]]
        about_causes = [entry for entry in entries if not entry["row_id"]]
        return cls([*about_rows, *extend_to_latest_pass(view, about_causes)], inbox)

    def without(self, decision_ids: Collection[str]) -> "OpenDecisions":
        """Return what would be open if these decisions were withdrawn."""
        return OpenDecisions([entry for entry in self.entries if entry["decision_id"] not in decision_ids], self._inbox)

    def is_about_one_row(self, entry: InboxEntry) -> bool:
        return bool(entry["row_id"]) and self.sizes[entry["decision_id"]] == 1

    def is_taken(self, entry: InboxEntry) -> bool:
        """Tell whether a heal is applying the decision, so that it can no longer be withdrawn or replaced."""
        return entry["decision_id"] not in self._withdrawable

    def for_row_itself(self, row: Row) -> InboxEntry | None:
        """Return the decision that names this row, unless a pass has changed the row since."""
        entry = self._by_row_id.get(row["row_id"])
        if entry and (row["pass_no"] <= entry["after_pass"] or entry.get("seen") == row_digest(row)):
            return entry
        return None

    def for_row(self, row: Row) -> InboxEntry | None:
        """Return the decision that a heal will apply: the row's own, or else the first about its cause."""
        if entry := self.for_row_itself(row):
            return entry
        for entry in self._about_causes:
            covers_row = entry["signature"] == row["signature"] and row["pass_no"] <= entry["after_pass"]
            if covers_row and applies_to(entry, current_cells(row)):
                return entry
        return None

    def for_cause(self, cause: Cause) -> list[InboxEntry]:
        """Return the decisions about the whole cause, oldest first, unless its rows have changed since.

        There can be several, because a decision with steps takes only the rows that its steps change.
        """
        return [
            entry
            for entry in self._about_causes
            if entry["signature"] == cause.signature and cause.last_pass <= entry["after_pass"]
        ]

    def named_row_ids(self, signature: str) -> list[str]:
        """Return the ids of the cause's rows that have a decision of their own."""
        return [row_id for row_id, entry in self._by_row_id.items() if entry["signature"] == signature]
