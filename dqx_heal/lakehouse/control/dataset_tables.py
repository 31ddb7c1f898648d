"""The tables of one dataset, and the audit tables that all datasets share."""

from copy import copy

import pyarrow as pa
from pyspark.sql import DataFrame

from dqx_heal.lakehouse.backend.protocol import Lock, Session
from dqx_heal.lakehouse.backend.tables import Guard, Row, Table, allow_writes
from dqx_heal.lakehouse.control import records
from dqx_heal.lakehouse.control.archive import Archive
from dqx_heal.lakehouse.control.feedback import Feedback
from dqx_heal.lakehouse.control.inbox import Inbox
from dqx_heal.lakehouse.control.journal import Journal
from dqx_heal.lakehouse.control.queue import Queue
from dqx_heal.lakehouse.control.records import MOMENT, Records
from dqx_heal.settings.project import Project

__all__ = ["SHARED", "Scratch", "Session", "Tables", "shared_records"]


def _schema(texts: str, counts: str, **others: pa.DataType) -> pa.Schema:
    """Build a schema from the names of its text columns and of its counts, each separated by spaces."""
    return pa.schema(others | dict.fromkeys(texts.split(), pa.string()) | dict.fromkeys(counts.split(), pa.int64()))


SHARED = {
    "heal_audit": _schema(
        texts="dataset run_id mode gate",
        counts="pass_no new_rows handled merged inserted updated rejected superseded held escalated pending "
        "backlog model_calls tokens by_playbook by_probes by_model by_people",
        finished_at=MOMENT,
        backlog_since=MOMENT,
    ),
    "heal_estimates": _schema(
        texts="dataset run_id",
        counts="handled by_playbook by_probes other_merges rejected superseded held escalated pending "
        "model_rows model_calls",
        estimated_at=MOMENT,
    ),
    "dq_audit_log": _schema(
        texts="dataset table_name run_id delivery",
        counts="rows_checked rows_passed rows_warned rows_quarantined",
        run_date=pa.date32(),
        run_timestamp=MOMENT,
    ),
}


def shared_records(project: Project, session: Session, name: str) -> Records:
    """Return one of the audit tables. Every dataset appends to them, so no dataset's lock protects them."""
    return Records(Table(project.own_table("audit", name), session), SHARED[name])


class Scratch:
    """A working table, which each pass replaces."""

    def __init__(self, table: Table, *partition_by: str) -> None:
        self.table = table
        self.partition_by = partition_by

    def read(self) -> DataFrame:
        return self.table.read()

    def write(self, rows: DataFrame) -> None:
        records.replace_rows(self.table, rows, self.partition_by)

    def query(self, sql: str, **values: object) -> list[Row]:
        return self.table.query(sql, **values)


class Tables:
    """All tables of one dataset. Making this neither creates a table nor starts Spark."""

    def __init__(self, project: Project, name: str, session: Session, guard: Guard = allow_writes) -> None:
        self._project = project
        self._name = name
        self._session = session
        self._guard = guard
        self._is_overlaid = False
        self._control_tables: dict[str, Table] = {}  # shared with the copies that `guarded` makes
        self._set_table_attributes()

    def _set_table_attributes(self) -> None:
        dataset = self._project.datasets[self._name]
        gold_location = dataset.gold.table if dataset.gold else None
        self.bronze = self._layer("bronze", dataset.bronze)
        self.quarantine = self._layer("quarantine", dataset.quarantine)
        if dataset.gate_before == "gold":
            self.silver = self._layer("silver", dataset.silver)
            self.gold = self.target = self._layer("gold", dataset.target or gold_location)
        else:
            self.silver = self.target = self._layer("silver", dataset.target or dataset.silver)
            self.gold = self._layer("gold", gold_location)

        control = self.control
        self.queue = Queue(control("queue"), control("rows"), control("replaced"))
        self.journal = Journal(control("journal"))
        self.inbox = Inbox(control("inbox"), control("decisions"))
        self.feedback = Feedback(control("feedback"))
        self.snapshot = Records(control("snapshot"), pa.schema({"body": pa.string()}))  # what waits, for reviewers
        self.to_replace = Scratch(control("to_replace"))  # the target's rows that waiting rows ask to replace
        self.staging = Scratch(control("staging"), "route")  # the rows of the pass, patched and checked
        self.preview = Scratch(control("preview"))  # the states that a dry run would change
        self.stored = Scratch(control("stored"))  # the target's rows that share a key with a row of the pass
        self.gated = Scratch(control("gated"))  # the latest delivery, with the results of its checks
        self.removed_keys = control("withdrawn")  # the `_row_key` of each row that a corrected file no longer has
        self.written = control("written")  # a hash of each row that our gate wrote to the target
        self.overwritten = Archive(control("overwritten"))  # the target's rows that our gate replaced or removed
        # Rows of withdrawn deliveries that had merged under another `_ingested_at` (see `medallion.version_order`).
        self.withdrawn_merges = control("withdrawn_merges")
        self.leaving = Scratch(control("leaving"))  # the rows that the latest withdrawal takes out of the target
        self.returning = Scratch(control("returning"))  # and the rows that may take their place
        self.profiles = control("profiles")  # statistics of each delivery, and what was unusual about it
        self.closings = control("closings")  # the incidents that people closed as expected
        self.landing = control("landing")  # a large delivery on its way to a remote Bronze
        self.digests = control("digests")  # when a digest was sent, and the failures that the next must tell of
        self.lease = control("lease")  # the dataset's lock
        self.patches = {stage: Scratch(control(f"{stage}_patches")) for stage in ("playbook", "probe", "agent")}

    def _layer(self, layer: str, declared: str | None) -> Table:
        location = self._project.locate(declared) if declared else self._project.own_table(layer, self._name)
        return Table(location, self._session, self._guard)

    def control(self, part: str) -> Table:
        """Return the dataset's control table of this name."""
        if part not in self._control_tables:
            table = Table(self._project.own_table("control", self._name, part), self._session)
            self._control_tables[part] = table.overlaid() if self._is_overlaid else table
        return self._control_tables[part].guarded(self._guard)

    def control_tables(self) -> list[Table]:
        """Return all of the dataset's control tables, whether or not they exist."""
        return [self.control(part) for part in self._control_tables]

    def guarded(self, guard: Guard) -> "Tables":
        """Return the same tables, with a guard that is called before each write to any of them."""
        tables = copy(self)
        tables._guard = guard
        tables._set_table_attributes()
        return tables

    def overlaid(self) -> "Tables":
        """Return tables for an estimate: what is written to a control table stays in memory."""
        tables = copy(self)
        tables._is_overlaid = True
        tables._control_tables = {}
        tables._set_table_attributes()
        return tables

    def queue_for(self, mode: str) -> Queue:
        """Return the queue as a pass of this mode sees it. A dry run's changes of state go to `preview`."""
        if mode != "dry-run":
            return self.queue
        states = self.queue.table.overlaid_with(self.preview.table, key="row_id")
        return Queue(states, self.queue.rows.table, self.queue.replaced.table)

    def working(self) -> list[Table]:
        """Return the tables that hold only the latest pass or delivery."""
        scratches = [self.gated, self.staging, self.preview, self.stored, self.leaving, self.returning]
        scratches += [self.to_replace, *self.patches.values()]
        return [self.snapshot.table, *(scratch.table for scratch in scratches)]

    def lock(self, holder: str, delegated: bool = False) -> Lock | None:
        """Return the dataset's lock, or None if the process that delegated this job holds it."""
        return self.lease.lock(holder, self._project.lock_wait_seconds, delegated)
