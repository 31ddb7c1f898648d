"""The two ways to write to a dataset: a `Writer`, which holds its lock, and people's `Mailbox`, which needs none."""

from typing import Any, Literal

from dqx_heal.lakehouse.backend.protocol import Lock
from dqx_heal.lakehouse.backend.tables import allow_writes
from dqx_heal.lakehouse.control.dataset_tables import Tables
from dqx_heal.lakehouse.control.inbox import Inbox
from dqx_heal.lakehouse.control.journal import Note
from dqx_heal.lakehouse.control.queue import Queue

Mode = Literal["apply", "dry-run", "estimate"]


class Writer:
    """One run's right to write to a dataset. Each write to its `tables` first confirms that the run holds the lock."""

    def __init__(self, run_id: str, mode: Mode, tables: Tables, lock: Lock | None) -> None:
        self.run_id = run_id
        self.mode = mode
        self.tables = tables.guarded(self.hold_lock)
        self.journal = self.tables.journal
        self._lock = lock

    @classmethod
    def of(cls, tables: Tables, run_id: str, mode: Mode = "apply", delegated: bool = False) -> "Writer":
        """Make a writer. `delegated` is for a remote job, whose orchestrator has taken the lock."""
        lock = None if mode == "estimate" else tables.lock(run_id, delegated)  # an estimate stores nothing
        return cls(run_id, mode, tables, lock)

    @property
    def queue(self) -> Queue:
        """The queue that a pass works on in this writer's mode."""
        return self.tables.queue_for(self.mode)

    def hold_lock(self) -> None:
        """Take the dataset's lock, or confirm that this run still has it.

        Every write does this by itself. A run calls it once at its start, so that what it reads stays true.
        """
        if self._lock:
            self._lock.acquire()
        self.journal.hold()  # nobody else can add a note now, so the journal may be cached

    def release(self) -> None:
        self.journal.let_go()
        if self._lock:
            self._lock.release()

    def note_header(self, pass_no: int) -> dict[str, Any]:
        """Return the fields that every journal note has."""
        return {"pass_no": pass_no, "run_id": self.run_id, "mode": self.mode}

    def note(self, *notes: Note) -> None:
        self.journal.add(*notes)


class Mailbox:
    """The two tables to which people append their decisions and feedback, also while a heal is running."""

    def __init__(self, tables: Tables) -> None:
        unlocked = tables.guarded(allow_writes)
        # The second table has the decisions that heals have taken from the inbox. People may only read it.
        self.inbox = Inbox(unlocked.inbox.entries.table, tables.inbox.filed.table)
        self.feedback = unlocked.feedback
