"""Finding the pass in progress in the journal. A pass is one trip of the pending rows through the seven stages."""

from dataclasses import dataclass
from typing import Literal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.changes import with_changes
from dqx_heal.healing.doubted_rows import in_doubt_sql
from dqx_heal.healing.pass_records import Closed, Gated, Merging, Opened, Proposed
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.control.queue import Queue
from dqx_heal.lakehouse.control.records import FORMAT_VERSION
from dqx_heal.model.base import digest
from dqx_heal.model.fix import Diagnosis, Fix
from dqx_heal.model.stage_report import Report
from dqx_heal.model.status import PENDING

PROPOSERS = ("playbook", "probe", "agent")  # the stages that propose fixes, in order
PrecedingStage = Literal["triaged_queue", "playbook_results", "probe_results", "agent_proposals"]
_PROPOSERS_SO_FAR: dict[PrecedingStage, tuple[str, ...]] = {
    "triaged_queue": (),
    "playbook_results": PROPOSERS[:1],
    "probe_results": PROPOSERS[:2],
    "agent_proposals": PROPOSERS,
}
IDLE = Report(summary="nothing to do")


@dataclass(frozen=True)
class Pass:
    """An open pass, with what its stages have proposed so far."""

    view: DatasetView
    opened: Opened
    proposals: tuple[Proposed, ...]

    @property
    def number(self) -> int:
        return self.opened.pass_no

    @property
    def fixes(self) -> list[Fix]:
        """The fixes in order of precedence."""
        return [fix for proposed in self.proposals for fix in proposed.fixes]

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return [diagnosis for proposed in self.proposals for diagnosis in proposed.diagnoses]

    @property
    def proposals_id(self) -> str:
        """A digest of the proposals. The later stages compare it, to notice that their work is out of date."""
        return digest([proposed.model_dump() for proposed in self.proposals])

    @property
    def unfinished(self) -> list[str]:
        """The signatures with rows beyond the sample, which another pass may fix."""
        return [signature for proposed in self.proposals for signature in proposed.unfinished]

    @property
    def queue(self) -> Queue:
        return self.view.tables.queue_for(self.opened.mode)

    def pending(self) -> DataFrame:
        """Return the pending rows of the pass, with their cells."""
        return self.queue.in_play(self.view.types).where(F.col("status") == PENDING)

    def with_changes(self, rows: DataFrame) -> DataFrame:
        """Add to queue rows what the fixes so far do to them."""
        stages = [proposed.stage for proposed in self.proposals if proposed.has_patches]
        patches = [self.view.tables.patches[stage].read() for stage in stages]
        in_doubt = in_doubt_sql(self.opened.inputs.doubted)
        return with_changes(rows, self.view.cells, self.fixes, self.opened.run_id, patches, in_doubt)


def find_open_pass(view: DatasetView, writer: Writer) -> Opened | None:
    """Return the latest pass, unless it is closed, belongs to another mode, or was opened in an older stored format."""
    opened = view.tables.journal.latest(Opened)
    if opened is None or opened.mode != writer.mode or opened.stored_format != int(FORMAT_VERSION):
        return None
    closed = view.tables.journal.latest(Closed)
    return None if closed and closed.pass_no == opened.pass_no else opened


def current_pass(view: DatasetView, writer: Writer, after: PrecedingStage = "agent_proposals") -> Pass | None:
    """Return the open pass as the stage `after` left it, or None if it is empty, not that far, or already merging."""
    opened = find_open_pass(view, writer)
    if opened is None or not opened.handled or view.tables.journal.all(Merging, opened.pass_no):
        return None
    proposals = _latest_proposals(view, opened.pass_no)
    needed_stages = _PROPOSERS_SO_FAR[after]
    if any(stage not in proposals for stage in needed_stages):
        return None
    return Pass(view, opened, tuple(proposals[stage] for stage in needed_stages))


def gate_and_diagnoses(view: DatasetView, pass_no: int) -> tuple[Gated, list[Diagnosis]]:
    """Return the gate's decision and the diagnoses of the latest pass, once that pass has staged its rows."""
    proposals = _latest_proposals(view, pass_no).values()
    diagnoses = [diagnosis for proposed in proposals for diagnosis in proposed.diagnoses]
    return view.tables.journal.all(Gated, pass_no)[-1], diagnoses


def _latest_proposals(view: DatasetView, pass_no: int) -> dict[str, Proposed]:
    """Return each stage's last note, since a stage can be run again."""
    return {proposed.stage: proposed for proposed in view.tables.journal.all(Proposed, pass_no)}
