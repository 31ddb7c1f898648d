"""The notes that each stage of a pass leaves in the journal for the stages after it."""

from datetime import datetime

from dqx_heal.lakehouse.control.journal import Note
from dqx_heal.model.base import Model
from dqx_heal.model.fix import Diagnosis, Fix
from dqx_heal.model.misplaced import NONE_MISPLACED, Misplaced
from dqx_heal.model.status import PENDING

Span = tuple[datetime, datetime]  # from and until, both included


class Inputs(Model):
    """The things outside the queue that can give a pass work.

    Each is a table's stamp, a digest, a number or a time. Triage compares it with the last pass's.
    """

    quarantine: str = ""
    checks: str = ""
    playbook: dict[str, str] = {}  # a digest of each rule's entries, by the rule's name
    rules: str = ""  # a digest of the settings that decide what is inferred and what may merge
    references: str = ""  # the tables that checks compare rows with
    decisions: int = 0  # the number of the last decision
    inbox: int = 0  # the position of the last entry, which also moves when a decision is withdrawn
    feedback: str = ""  # the marks and answers that can let a waiting row merge
    refusals: str = ""  # the undos, wrong marks and withdrawn lessons, which can take a fix away
    removed_rows: str = ""  # the rows that corrected files no longer have
    withdrawals: str = ""  # the deliveries that people took back
    doubted: tuple[Span, ...] = ()  # the delivery times of the rows on which an incident casts doubt


class Opened(Note):
    """Triage has chosen the rows of the pass."""

    kind = "opened"
    inputs: Inputs
    new_rows: int
    handled: int  # rows in this pass
    quarantined: int | None = None  # rows that must have a status once the pass closes
    violations: dict[str, int]  # pending rows by signature
    columns: dict[str, tuple[str, ...]]  # by signature, for reviewers, who have no Spark to load the checks with
    stored_format: int | None = None  # None before format 3
    misplaced: Misplaced = NONE_MISPLACED  # by which to mask a sensitive value that is in the wrong column


class Proposed(Note):
    """The playbook, the probes or the model have proposed their fixes."""

    kind = "proposed"
    stage: str
    fixes: tuple[Fix, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    has_patches: bool = False  # whether the stage wrote changes for single rows to its patches table
    still_open: tuple[str, ...] = ()  # signatures that may have rows left for the model
    unfinished: tuple[str, ...] = ()  # signatures with rows beyond the sample, which another pass may fix


class Gated(Note):
    """The gate has decided which fixes a person must see first."""

    kind = "gated"
    proposals_id: str  # a digest of the proposals that it is about, to tell if it is out of date
    held_fixes: tuple[str, ...]
    closed_by: dict[str, float]  # by signature, the lowest confidence of a fix, if it is below `min_confidence`


class Staged(Note):
    """The staging table holds each row of the pass with its outcome."""

    kind = "staged"
    proposals_id: str  # a digest of the proposals that it is about, to tell if it is out of date
    target_stamp: str
    staging_stamp: str = ""
    outcomes: dict[str, int]  # rows by their status after the pass
    actions: dict[str, int]  # merged rows by what the MERGE does with them: insert, update or none
    merged_by_fix: dict[str, int]
    merged_by_source: dict[str, int]  # a row with several sources counts under their names joined by "+"
    deferred: int  # pending rows that wait for the model


class Merging(Note):
    """The pass is about to write to the target. If no `Closed` follows, the next run looks at what landed."""

    kind = "merging"


class Closed(Note):
    """The queue holds the outcomes of the pass."""

    kind = "closed"
    outcomes: dict[str, int]
    actions: dict[str, int]
    deferred: int  # pending rows that wait for the model
    backlog: int  # rows that wait for a person
    backlog_since: datetime | None
    queue_stamp: str
    target_stamp: str = ""
    merged_by_fix: dict[str, int] = {}
    merged_by_source: dict[str, int] = {}
    has_echoes: bool = True  # whether the target may hold values that were copied from other rows
    to_revive: int = 0  # superseded rows that get another pass, because this one dropped the row that they gave way to

    @property
    def ready_for_another_pass(self) -> int:
        """The number of rows that another pass could move without waiting for anybody."""
        if self.mode != "apply":
            return 0
        return self.outcomes.get(PENDING, 0) - self.deferred + self.to_revive
