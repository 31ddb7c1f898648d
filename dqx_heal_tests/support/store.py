"""A local store as a heal would leave it, written without Spark.

The product takes the decisions, writes the journal and makes the snapshot. Only the queue's rows are written here,
because the product needs Spark for that.
"""

import csv
import json
import shutil
from contextlib import contextmanager
from copy import copy
from datetime import UTC, datetime, timedelta
from hashlib import md5
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import yaml
from deltalake import write_deltalake
from typer.testing import CliRunner

from dqx_heal.cli.main import app
from dqx_heal.healing.pass_records import Closed, Opened, Proposed
from dqx_heal.healing.settle.snapshot import current_snapshot, store_snapshot
from dqx_heal.healing.triage import taking_decisions
from dqx_heal.healing.triage.inputs import current_inputs
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.control import queue, records
from dqx_heal.lakehouse.control.dataset_tables import Tables
from dqx_heal.model.fix import Diagnosis, Fix
from dqx_heal.model.misplaced import NONE_MISPLACED
from dqx_heal.model.reasons.row_status import NoFixFound, PersonDecided, Unfixed, UnfixedViolation
from dqx_heal.model.violation import Signature
from dqx_heal.review.queue_rows import review_id
from dqx_heal.settings.project import load_project

DELIVERED = datetime(2026, 3, 31, 9, tzinfo=UTC)
WHOLE_ROWS = queue.SCHEMA.append(pa.field("original", queue.CELLS))
SIZES = {"allowed": ["'S'", "'M'", "'L'"]}
SIGNATURES = [
    Signature("size_known", "size_known", "is_in_list", SIZES, ("size",), ("size",)),
    Signature("pay_type", "pay_type", "fits_type", {"type": "int"}, ("pay",), ("pay",)),
    Signature("name_known", "name_known", "regex_match", {"regex": "^(tea|coffee|juice)$"}, ("name",), ("name",)),
    Signature("pay_agreed", "pay_agreed", "a_custom_check", {}, ("pay",), ("pay",)),
    Signature("duplicate_key", "duplicate_key", "is_unique", {}, ("id",), ("id",)),
]


def no_spark():
    raise AssertionError("this started a JVM")


def row(key, signature="size_known", cells=None, **fields):
    """Make a waiting row with the columns id, size and pay."""
    original = {"id": str(key), "size": "M", "pay": "100"} | (cells or {})
    return {
        "row_id": md5(repr(original).encode()).hexdigest(),
        "key": json.dumps([str(key)], ensure_ascii=False),
        "status": "held" if fields.get("proposed") else "escalated",
        "signature": signature,
        "reason": Unfixed(violations=[UnfixedViolation(signature=signature, why=NoFixFound())]).to_stored(),
        "retry_count": 0,
        "original": original,
        "first_violations": [signature],
        "violations": [signature],
        "tried": [],
        "history": [],
        "may_replace": False,
        "rules_changed": False,
        "delivered_at": DELIVERED,
        "queued_at": DELIVERED,
    } | fields


def change(signature, cells, **fields):
    """Make an entry for a row's `history`, `proposed` or `rivals`."""
    described = {"fix_id": "0123456789", "source": "probe", "method": "chain", "confidence": 0.6, "evidence": "a guess"}
    return described | {"signature": signature, "run_id": "run-1", "cells": cells} | fields


def rival(signature, steps, **fields):
    """Make an inferred fix."""
    return Fix.model_validate({"signature": signature, "source": "probe", "method": "chain", "steps": steps} | fields)


class Store:
    """A project with one dataset, named `t`. `view` reads it, and `tables` may write to it."""

    def __init__(self, root, **dataset):
        self.root = Path(root)
        self.rows = {}
        self.pass_no = 0
        self.root.mkdir(parents=True, exist_ok=True)
        (self.root / "checks.yaml").write_text(yaml.safe_dump([{"check": {"function": "is_not_null"}}]))
        self.configure(**dataset)

    def configure(self, **dataset):
        defaults = {"key": ["id"], "checks": "checks.yaml", "quarantine": "tables/bad", "target": "tables/good"}
        (self.root / "dqx_heal.yaml").write_text(yaml.safe_dump({"datasets": {"t": defaults | dataset}}))
        self._open()

    def _open(self):
        project = load_project(self.root)
        self.view = DatasetView(project, "t", no_spark)
        self.tables = Tables(project, "t", no_spark)

    def copied(self, root):
        """Return a copy in another folder, which is quicker than making another store."""
        shutil.copytree(self.root, root, dirs_exist_ok=True)
        other = copy(self)
        other.root = root
        other.rows = dict(self.rows)
        other._open()
        return other

    @contextmanager
    def writer(self):
        writer = Writer(f"run-{self.pass_no}", "apply", self.view.tables, None)
        try:
            yield writer
        finally:
            writer.release()

    def heal(self, rows=(), misplaced=NONE_MISPLACED, **more):
        self.open_pass(misplaced)
        return self.close_pass(rows, **more)

    def heal_many(self, rows, rivals):
        """Like `heal`, for an iterator over more rows than fit in memory."""
        self.open_pass()
        batches = iter(lambda: [*map(self._as_handled, islice(rows, 100_000))], [])
        self.write_queue(pa.Table.from_pylist(batch, WHOLE_ROWS) for batch in batches)
        return self._close(rivals, (), snapshot=True)

    def open_pass(self, misplaced=NONE_MISPLACED):
        """Take the decisions, as triage does, and return those that the pass is to apply."""
        self.pass_no += 1
        last = self.view.tables.journal.latest(Opened)
        columns = {signature.id: signature.read for signature in SIGNATURES}
        with self.writer() as writer:
            inputs = taking_decisions.take_waiting_decisions(self.view, writer, current_inputs(self.view))
            counts = {"new_rows": 0, "handled": 0, "violations": {}}
            writer.note(Opened(**self._note_header(), **counts, inputs=inputs, columns=columns, misplaced=misplaced))
        about_rows, about_causes = taking_decisions.decisions_to_apply(
            self.view, last.inputs.decisions if last else 0, inputs.decisions
        )
        return [*about_rows, *about_causes]

    def close_pass(self, rows=(), rivals=(), good=(), snapshot=True):
        """`rows` are those that the pass handled, as it leaves them."""
        self.rows |= {each["row_id"]: self._as_handled(each) for each in rows}
        self.write_queue([pa.Table.from_pylist(list(self.rows.values()), WHOLE_ROWS)])
        return self._close(rivals, good, snapshot)

    def _as_handled(self, each):
        stored = {"shelf": self.pass_no, "arrival": 0, "updated_at": DELIVERED + timedelta(hours=self.pass_no)}
        return stored | each | self._note_header()

    def _close(self, rivals, good, snapshot):
        diagnoses = [Diagnosis(signature=fix.signature, reason="", rivals=(fix,)) for fix in rivals]
        counts = {"outcomes": {}, "actions": {}, "deferred": 0, "backlog": 0, "backlog_since": None, "queue_stamp": ""}
        with self.writer() as writer:
            writer.note(
                Proposed(**self._note_header(), stage="probe", diagnoses=diagnoses),
                Closed(**self._note_header(), **counts),
            )
            if snapshot:
                store_snapshot(writer, current_snapshot(self.view).with_rules(SIGNATURES, good, writer.run_id))
        return self

    def write_queue(self, batches):
        """Replace all that the queue holds by these Arrow tables of whole rows."""
        stored = self.tables.queue
        stored.create()
        for index, batch in enumerate(batches):
            mode = "append" if index else "overwrite"
            write_deltalake(stored.table.location, batch.select(queue.SCHEMA.names), mode=mode)
            if len(batch):
                delivered = _as_delivered(batch)
                records.create(stored.rows.table, delivered.schema)
                write_deltalake(stored.rows.table.location, delivered, mode=mode, schema_mode="merge")

    def write_playbook(self, entries):
        (self.root / "playbooks").mkdir(exist_ok=True)
        (self.root / "playbooks/t.yaml").write_text(yaml.safe_dump({"playbooks": entries}))
        self._open()

    def read_playbook(self):
        self._open()
        return self.view.playbook

    def id_of(self, each):
        return review_id(self.rows[each["row_id"]])

    def cli(self, *arguments):
        """Run `dqx-heal review` with these arguments, and return what it prints."""
        [command, *others] = map(str, arguments)
        words = ["review", command, "t", *others, "--project", str(self.root)]
        return CliRunner().invoke(app, words, catch_exceptions=False, env={"COLUMNS": "200"}).stdout

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json"))

    def _note_header(self):
        return {"pass_no": self.pass_no, "run_id": f"run-{self.pass_no}"}


def _as_delivered(batch):
    """Lay out the original cells as the table `rows` does, with each column's name in its metadata."""
    table = batch.select(["row_id", "arrival"]).append_column("raw", pa.nulls(len(batch), queue.CELLS))
    for index, name in enumerate(batch["original"].combine_chunks().keys.unique().to_pylist()):
        field = pa.field(f"c{index}", pa.string(), metadata={"dqx_heal.column": name})
        table = table.append_column(field, pc.map_lookup(batch["original"], name, "first"))
    return table


def read_sheet(file):
    with file.open(newline="", encoding="utf-8-sig") as text:
        return list(csv.DictReader(text))


def save_sheet(file, lines):
    with file.open("w", newline="", encoding="utf-8") as text:
        writer = csv.DictWriter(text, list(lines[0]))
        writer.writeheader()
        writer.writerows(lines)


def decided(store):
    """Return the action, the row's key and the cells of each decision that stands."""
    keys = {row_id: each["original"]["id"] for row_id, each in store.rows.items()}
    return [(each["action"], keys.get(each["row_id"]), each["cells"]) for each in store.view.tables.inbox.decisions()]


def applied(each, decision, **fields):
    """Return a row as a heal leaves it after applying a decision to it."""
    cells = dict(decision["cells"] or {})
    evidence = PersonDecided(action=decision["action"], who=decision["who"]).to_stored()
    by_person = {"fix_id": decision["decision_id"], "source": "person", "method": decision["action"]}
    return (
        each | {"patch": cells, "history": [change(each["signature"], cells, evidence=evidence, **by_person)]} | fields
    )
