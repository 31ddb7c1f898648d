"""A dataset's journal: the small notes through which stages talk to each other and to reviewers."""

from collections.abc import Sequence
from datetime import datetime
from typing import ClassVar, TypeVar

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field

from dqx_heal.lakehouse.backend.tables import Row, Table
from dqx_heal.lakehouse.control.records import MOMENT, Records, now

SCHEMA = pa.schema(
    {
        "noted_at": MOMENT,
        "kind": pa.string(),
        "pass_no": pa.int64(),
        "run_id": pa.string(),
        "mode": pa.string(),
        "body": pa.string(),
    }
)

_ANY_MODE = "%"  # as a pattern for LIKE
# All notes of the last pass, and the latest note of each kind and mode.
_RECENT = """SELECT kind, mode, pass_no, body FROM (
    SELECT *, row_number() OVER (PARTITION BY kind, mode ORDER BY pass_no DESC, noted_at DESC) AS recency,
        max(pass_no) OVER () AS last_pass FROM {table}
) notes WHERE recency = 1 OR pass_no = last_pass ORDER BY pass_no, noted_at"""


class Note(BaseModel):
    """One journal record. A subclass names its `kind` and adds fields, which are stored as JSON."""

    model_config = ConfigDict(frozen=True)
    kind: ClassVar[str]
    noted_at: datetime = Field(default_factory=now)
    pass_no: int = 0
    run_id: str = ""
    mode: str = "apply"


N = TypeVar("N", bound=Note)


class Journal:
    """Appends and finds notes.

    Stages ask many questions about the last pass. While a run holds the table, one cached query answers them all.
    """

    def __init__(self, table: Table) -> None:
        self.records = Records(table, SCHEMA)

    def hold(self) -> None:
        """Promise that no other process adds a note until `let_go`, so that answers can be cached."""
        self.records.table.hold()

    def let_go(self) -> None:
        self.records.table.let_go()

    def add(self, *notes: Note) -> None:
        """Append the notes in one commit."""
        columns = set(Note.model_fields)
        self.records.append(
            [note.model_dump(include=columns) | {"kind": note.kind, "body": note.model_dump_json()} for note in notes]
        )

    def all(self, kind: type[N], since_pass: int = 0) -> Sequence[N]:
        """Return the notes of this kind, oldest first."""
        recent = self._recent_notes()
        if recent and since_pass >= recent[-1]["pass_no"]:  # only the last pass is wanted, and it is cached
            rows = [row for row in recent if row["kind"] == kind.kind and row["pass_no"] >= since_pass]
        else:
            condition = "kind = :kind AND pass_no >= :since ORDER BY pass_no, noted_at"
            rows = self.records.where(condition, kind=kind.kind, since=since_pass)
        return [kind.model_validate_json(row["body"]) for row in rows]

    def latest(self, kind: type[N], mode: str = _ANY_MODE) -> N | None:
        """Return the last note of this kind, from a pass of this mode or, by default, of any."""
        recent = self._recent_notes()
        if recent is not None:
            rows = [row for row in recent if row["kind"] == kind.kind and mode in (_ANY_MODE, row["mode"])]
        else:
            condition = "kind = :kind AND mode LIKE :mode ORDER BY pass_no DESC, noted_at DESC LIMIT 1"
            rows = self.records.where(condition, kind=kind.kind, mode=mode)
        return kind.model_validate_json(rows[-1]["body"]) if rows else None

    def _recent_notes(self) -> list[Row] | None:
        """Return the cached result of `_RECENT`, or None if the table is not held and so cannot be cached."""
        table = self.records.table
        return table.query(_RECENT) if table.is_held else None
