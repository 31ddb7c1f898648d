"""The pass in progress, as the journal records it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.fixes.apply import with_changes
from dqx_heal.fixes.samples import Rows, whole_rows, with_open
from dqx_heal.healing.pass_records import Closed, Merging, Opened, Proposed
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.text import names, row_as_text
from dqx_heal.model.base import digest
from dqx_heal.model.fix import Diagnosis, Fix
from dqx_heal.model.stage_report import Report

PROPOSERS = ("playbook", "probe", "agent")
IDLE = Report(summary="nothing to do")


@dataclass(frozen=True)
class Pass:
    """`proposals` are those of the stages so far, in order."""

    view: DatasetView
    opened: Opened
    proposals: tuple[Proposed, ...]

    @property
    def number(self) -> int:
        return self.opened.pass_no

    @property
    def fixes(self) -> list[Fix]:
        return [fix for proposed in self.proposals for fix in proposed.fixes]

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return [diagnosis for proposed in self.proposals for diagnosis in proposed.diagnoses]

    @property
    def proposals_id(self) -> str:
        return digest([proposed.model_dump() for proposed in self.proposals])

    def with_changes(self, rows: DataFrame) -> DataFrame:
        tables = [self.view.tables.patches[p.stage].read() for p in self.proposals if p.has_patches]
        patches = reduce(DataFrame.unionByName, tables) if tables else None
        return with_changes(rows, self.fixes, self.view.types, patches)

    def open_rows(self, signatures: Sequence[str]) -> DataFrame:
        """The pending rows of these signatures, with the violations that no fix so far covers in `open`."""
        rows = self.view.tables.queue.pending().where(F.arrays_overlap("violations", names(signatures)))
        return with_open(self.with_changes(rows), self.view.checks.signatures)

    def sample_rows(self, wanted: list[str]) -> Rows:
        view = self.view
        target = view.target.table.read().select(row_as_text(view.merged_types))
        return whole_rows(target, view.tables.queue.pending(), view.checks.signatures, len(view.types), wanted)


def open_pass(view: DatasetView, writer: Writer) -> Opened | None:
    """The latest pass, unless it is closed or belongs to another mode."""
    opened, closed = view.tables.journal.latest(Opened), view.tables.journal.latest(Closed)
    is_open = opened and opened.mode == writer.mode and not (closed and closed.pass_no == opened.pass_no)
    return opened if is_open else None


def has_begun_merging(view: DatasetView, pass_no: int) -> bool:
    return bool(view.tables.journal.all(Merging, pass_no))


def current_pass(view: DatasetView, writer: Writer, after: int = len(PROPOSERS)) -> Pass | None:
    """The open pass, if it has rows, its first `after` proposing stages have run, and nothing is merged yet."""
    opened = open_pass(view, writer)
    if opened is None or not opened.handled or has_begun_merging(view, opened.pass_no):
        return None
    latest = {proposed.stage: proposed for proposed in view.tables.journal.all(Proposed, opened.pass_no)}
    if not set(PROPOSERS[:after]) <= set(latest):
        return None
    return Pass(view, opened, tuple(latest[stage] for stage in PROPOSERS[:after]))
