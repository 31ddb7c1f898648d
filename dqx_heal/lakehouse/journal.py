"""A dataset's journal: the small records through which stages talk to each other and to reviewers."""

from collections.abc import Sequence
from datetime import datetime
from typing import ClassVar, TypeVar

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field

from dqx_heal.lakehouse.records import MOMENT, Records, now
from dqx_heal.lakehouse.tables import Table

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


class Note(BaseModel):
    """One journal record. Subclasses add fields, which are stored as JSON, and name their `kind`."""

    model_config = ConfigDict(frozen=True)
    kind: ClassVar[str]
    noted_at: datetime = Field(default_factory=now)
    pass_no: int = 0
    run_id: str = ""
    mode: str = "apply"


N = TypeVar("N", bound=Note)


class Journal:
    def __init__(self, table: Table) -> None:
        self.records = Records(table, SCHEMA)

    def add(self, *notes: Note) -> None:
        shared = set(Note.model_fields)
        self.records.append(
            [n.model_dump(include=shared) | {"kind": n.kind, "body": n.model_dump_json()} for n in notes]
        )

    def _find(self, kind: type[N], tail: str, **values: object) -> list[N]:
        rows = self.records.where(f"kind = :kind {tail}", kind=kind.kind, **values)
        return [kind.model_validate_json(row["body"]) for row in rows]

    def all(self, kind: type[N], since_pass: int = 0) -> Sequence[N]:
        """Oldest first."""
        return self._find(kind, "AND pass_no >= :since ORDER BY pass_no, noted_at", since=since_pass)

    def latest(self, kind: type[N], mode: str = "%") -> N | None:
        found = self._find(kind, "AND mode LIKE :mode ORDER BY pass_no DESC, noted_at DESC LIMIT 1", mode=mode)
        return found[0] if found else None


class UnwrittenJournal(Journal):
    """Reads the stored journal, and keeps what is added in memory. Estimates use it."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.added: list[Note] = []

    def add(self, *notes: Note) -> None:
        self.added.extend(notes)

    def all(self, kind: type[N], since_pass: int = 0) -> Sequence[N]:
        added = [note for note in self.added if isinstance(note, kind) and note.pass_no >= since_pass]
        return [*super().all(kind, since_pass), *added]

    def latest(self, kind: type[N], mode: str = "%") -> N | None:
        added = [note for note in self.added if isinstance(note, kind) and mode in ("%", note.mode)]
        return added[-1] if added else super().latest(kind, mode)
