"""The confidence gate: holds back fixes of low confidence for a person. Staging does not run without its decision."""

from collections.abc import Callable, Sequence
from functools import partial

from dqx_heal.healing.pass_records import Gated
from dqx_heal.healing.passes import IDLE, current_pass
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.model.fix import Fix
from dqx_heal.model.stage_report import Report, describe_fix
from dqx_heal.settings.agent_settings import Gate

NAMED_FIXES = 3  # in the message; the asset's table has them all


def gated_batch(view: DatasetView, writer: Writer) -> Report:
    current = current_pass(view, writer)
    if current is None:
        return IDLE
    gate = view.project.gate
    doubtful = sorted((fix for fix in current.fixes if fix.confidence < gate.min_confidence), key=_confidence)
    closed_by = {fix.signature: fix.confidence for fix in reversed(doubtful)}  # the lowest for each signature
    held = _held_fixes(current.fixes, doubtful, gate)
    writer.note(
        Gated(
            **writer.note_header(current.number),
            proposals_id=current.proposals_id,
            held_fixes=held,
            closed_by=closed_by,
        )
    )
    describe = partial(describe_fix, sensitive=view.dataset.sensitive_columns, misplaced=current.opened.misplaced)
    listed = [
        {"signature": fix.signature, "id": fix.id, "fix": describe(fix), "confidence": fix.confidence}
        for fix in doubtful
    ]
    report = Report(
        summary=f"closed by {', '.join(closed_by)}" if closed_by else "open",
        counts={
            "lowest confidence": min(map(_confidence, current.fixes), default=1.0),
            "threshold": gate.min_confidence,
        },
        tables={"below the threshold": listed},
    )
    return report.expect("gate_open", not doubtful, _closed_message(view, doubtful, describe))


def _confidence(fix: Fix) -> float:
    return fix.confidence


def _held_fixes(fixes: Sequence[Fix], doubtful: Sequence[Fix], gate: Gate) -> list[str]:
    """Return the ids of the fixes to hold: the whole batch, or the inferred fixes of each doubtful fix's signature."""
    if doubtful and gate.scope == "batch":
        return [fix.id for fix in fixes]
    signatures = {fix.signature for fix in doubtful}
    return [fix.id for fix in fixes if fix.inferred and fix.signature in signatures]


def _closed_message(view: DatasetView, doubtful: Sequence[Fix], describe: Callable[[Fix], str]) -> str:
    gate = view.project.gate
    named = [
        f"the {fix.source}'s fix {fix.id} for {fix.signature}, {describe(fix)}, has confidence {fix.confidence:.2f}"
        for fix in doubtful[:NAMED_FIXES]
    ]
    held = "All fixes of this batch" if gate.scope == "batch" else "The guessed fixes for the same rule"
    return (
        f"The gate is closed: it needs confidence {gate.min_confidence:g}, and {'; '.join(named)}. "
        f"{held} wait for you. See `dqx-heal review list {view.name}`."
    )
