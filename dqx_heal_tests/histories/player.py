"""Doing each step of a history twice: to a real project, and to the reference model."""

import shutil
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from dqx_heal.errors import ReviewError
from dqx_heal.healing.writer import Writer
from dqx_heal.model.status import WAITING
from dqx_heal.orchestration.catalogue import HEAL, INGEST
from dqx_heal.orchestration.stage_runner import needs_another_pass
from dqx_heal.orchestration.undoing import undo_run_in_datasets
from dqx_heal.orchestration.withdrawing_deliveries import withdraw_file
from dqx_heal.review.decisions import Decision, RowDecision, decide
from dqx_heal.review.queue_rows import review_id
from dqx_heal_tests.histories.reference import FILES, FIXED_TIME, MAX_QTY, REJECT, SEQUENCE, Cells, Key
from dqx_heal_tests.support.lake import check, entry, mapping, regex

SCHEMA = "id INT, status STRING, qty INT, seq INT"
ARROW_SCHEMA = pa.schema({"id": pa.int32(), "status": pa.string(), "qty": pa.int32(), "seq": pa.int32()})
CHECKS = [
    regex("status", "^(placed|shipped)$"),
    check("qty_plausible", "is_not_greater_than", column="qty", limit=MAX_QTY),
]
MAX_PASSES = 20


class Content(NamedTuple):
    """What an ingest found in a file."""

    delivery: int
    rows: dict
    news: dict  # the rows that the file's earlier content did not have


class Player:
    """A project whose keys are independent, so that each heal tries many histories at once.

    A delivery is a dict from each id to its cells.
    """

    def __init__(self, lake, pipeline, key_count):
        self.lake = lake
        self.pipeline = pipeline
        self.ids = range(key_count)
        self.keys = defaultdict(lambda: Key(pipeline))
        self.log = []  # each step, as its name and what it did to each id
        self.files = []  # the rows of each file
        self.texts = {}  # of each file, by its index
        self.texts_read = {}  # the same, as the last ingest found them
        self.contents = defaultdict(list)  # of each file, oldest first, less the withdrawn ones
        self.withdrawn_files = set()  # whose present content is withdrawn
        self.runs = []
        self.decided = set()  # the queue rows that were decided since the last heal
        self.last_delivery = 0
        self.set_playbook({})

    def set_playbook(self, playbook):
        self.log.append((f"playbook {playbook}", None))
        self.playbook = playbook
        entries = [
            entry("status_format", "reject_rows", where=f"status = '{bad}'", reason="junk")
            for bad, good in playbook.items()
            if good == REJECT
        ]
        if spellings := {bad: good for bad, good in playbook.items() if good != REJECT}:
            entries.append(mapping("status_format", "status", spellings, priority=2))
        dataset = {FILES: {"source": "in", "schema": SCHEMA}, SEQUENCE: {"sequence_by": "seq"}}.get(self.pipeline, {})
        self.lake.configure(CHECKS, entries, {"probes": {"enabled": False}}, **dataset)

    # Deliveries

    def deliver(self, rows):
        if self.pipeline == FILES:
            self.files.append(rows)
            self._save_file(len(self.files) - 1)
        else:
            self._run_users_job(rows)
            self._deliver_to_model(rows)

    def save_again(self, index, changed_rows, line_end="\n"):
        self.log.append((f"save file {index} again", None))
        self.files[index] = self.files[index] | changed_rows
        self._save_file(index, line_end)

    def copy_file(self, index):
        self.log.append((f"copy file {index}", None))
        archive = self.lake.root / "in" / "archive"
        archive.mkdir(exist_ok=True)
        shutil.copy(self.lake.root / "in" / f"{index:03}.csv", archive)

    def _save_file(self, index, line_end="\n"):
        lines = ["id,status,qty,seq", *(",".join(map(str, (key, *cells))) for key, cells in self.files[index].items())]
        self.texts[index] = line_end.join(lines) + line_end
        self.lake.write(f"in/{index:03}.csv", self.texts[index])

    def _deliver_to_model(self, rows):
        self.last_delivery += 1
        self.log.append((f"delivery {self.last_delivery}", rows))
        for key, cells in rows.items():
            self.keys[key].deliver(cells, self.last_delivery)

    def _run_users_job(self, rows):
        """Append the bad rows to the quarantine with DQX, and merge the good ones into the target."""
        extra = {"run_time_overwrite": "2020-01-01T00:00:00+00:00"} if self.pipeline == FIXED_TIME else {}
        tables = self.lake.tables()
        _, bad = self.lake.split([(key, *cells) for key, cells in rows.items()], SCHEMA, **extra)
        tables.quarantine.write(bad.coalesce(1))
        good = [{"id": key, **cells._asdict()} for key, cells in rows.items() if cells.pass_checks]
        good = pa.Table.from_pylist(good, ARROW_SCHEMA)
        if not tables.target.exists():
            write_deltalake(tables.target.location, good)
            return
        values = {name: f"s.{name}" for name in ARROW_SCHEMA.names}
        merge = self._target().merge(good, "t.id = s.id", source_alias="s", target_alias="t")
        merge = merge.when_matched_update(values, "s.seq > t.seq" if self.pipeline == SEQUENCE else None)
        merge.when_not_matched_insert(values).execute()

    def ingest(self):
        if self.pipeline != FILES:
            return
        self.log.append(("ingest", None))
        self._run_stages(INGEST, "ingest")
        for index, rows in enumerate(self.files):
            if self.texts[index] != self.texts_read.get(index):
                known = self.contents[index][-1].rows if self.contents[index] else {}
                news = {key: cells for key, cells in rows.items() if known.get(key) != cells}
                self._deliver_to_model(news)
                self.contents[index].append(Content(self.last_delivery, rows, news))
                self.withdrawn_files.discard(index)
        self.texts_read = dict(self.texts)

    def withdraw(self, index):
        """Withdraw the file's latest content."""
        content = self.contents[index].pop()
        self.withdrawn_files.add(index)
        self.log.append((f"withdraw delivery {content.delivery}", None))
        withdraw_file(self.lake.view(), f"in/{index:03}.csv", "", "ann")
        for key in self.keys.values():
            key.withdraw(content.delivery, self.last_delivery)

    # The table's owner

    def update(self, ids, qty):
        self.log.append(("owner updates", dict.fromkeys(ids, qty)))
        self._target().update({"qty": str(qty)}, predicate=f"id IN ({', '.join(map(str, ids))})")
        for key in ids:
            self.keys[key].update(qty)

    def delete(self, ids):
        self.log.append(("owner deletes", dict.fromkeys(ids, "")))
        self._target().delete(f"id IN ({', '.join(map(str, ids))})")
        for key in ids:
            self.keys[key].delete()

    def compact(self, vacuum=False):
        self.log.append((f"compact, {vacuum=}", None))
        tables = self.lake.tables()
        for table in (tables.quarantine, tables.target):
            DeltaTable(table.location).optimize.compact()
            if vacuum:
                DeltaTable(table.location).vacuum(0, dry_run=False, enforce_retention_duration=False)

    def _target(self):
        return DeltaTable(self.lake.tables().target.location)

    # Reviewers

    def waiting_rows(self):
        """Return the rows that a reviewer can decide, as the product shows them."""
        rows = [row for row in self.lake.queue() if row["status"] in WAITING and row["row_id"] not in self.decided]
        return sorted(rows, key=identify)

    def decide(self, answers):
        """Take pairs of a waiting row and its answer, which is "approve", "reject" or a quantity."""
        self.log.append(("decide", {identify(row)[0]: (identify(row)[1], answer) for row, answer in answers}))
        by_row = {}
        for row, answer in answers:
            key, delivered = identify(row)
            if isinstance(answer, int):
                by_row[review_id(row)] = RowDecision(action="edit", cells={"qty": str(answer)})
            else:
                by_row[review_id(row)] = RowDecision(action=answer)
            self.keys[key].decide(delivered, answer)
        decide(self.lake.view(), Decision(who="ann", by_row=by_row))
        self.decided |= {row["row_id"] for row, _ in answers}

    def undo(self, run):
        self.log.append((f"undo {run}", None))
        with suppress(ReviewError):  # none of the run's rows is still merged
            list(undo_run_in_datasets([self.lake.view()], run))
        for key in self.keys.values():
            key.undo(run, self.last_delivery)

    # Heals

    def run(self):
        self.ingest()
        run = f"run-{len(self.runs)}"
        self.log.append((run, None))
        self.runs.append(run)
        self.decided.clear()
        for key in self.keys.values():
            key.heal(self.playbook, run)
        for _ in range(MAX_PASSES):
            if not needs_another_pass(self._run_stages(HEAL, run).counts):
                return
        raise AssertionError("the heal does not end")

    def _run_stages(self, stages, run):
        view = self.lake.view()
        writer = Writer.of(view.tables, run)
        try:
            writer.hold_lock()
            reports = [stage.function(view, writer) for stage in stages]
        finally:
            writer.release()
        assert not [report.failed_checks for report in reports if report.failed_checks]
        return reports[-1]

    # Comparing

    def target(self):
        """Return each id's cells in the product's target."""
        rows = self.lake.target("id", "status", "qty", "seq")
        assert len({row[0] for row in rows}) == len(rows), "the target has a key twice"
        return {key: Cells(*cells) for key, *cells in rows}

    def differences(self):
        """Describe each key whose row in the target, or whose waiting version, is not what the model says."""
        target = self.target()
        waiting = defaultdict(set)
        for row in self.lake.queue():
            if row["status"] in WAITING:
                waiting[identify(row)[0]].add(identify(row)[1])
        descriptions = {}
        for key, model in self.keys.items():
            expected = (model.stored and model.stored.cells, {each.delivered for each in model.in_state("waiting")})
            if expected != (target.get(key), waiting[key]):
                ending = [f"expected {expected}", f"found {(target.get(key), waiting[key])}"]
                descriptions[key] = "\n  ".join([f"id {key}:", *self._steps_of(key), *ending])
        return descriptions

    def _steps_of(self, key):
        return [name if ids is None else f"{name} {ids[key]}" for name, ids in self.log if ids is None or key in ids]


def identify(row):
    """Return a queue row's id, and its cells as they were delivered."""
    cells = row["original"]
    return int(cells["id"]), Cells(cells["status"], int(cells["qty"]), int(cells["seq"]))
