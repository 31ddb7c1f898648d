"""Decides which fixes a person must see first. Staging refuses to run without this decision."""

from dqx_heal.healing.pass_records import Gated
from dqx_heal.healing.passes import IDLE, current_pass
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.model.stage_report import Report


def gated_batch(view: DatasetView, writer: Writer) -> Report:
    current = current_pass(view, writer)
    if current is None:
        return IDLE
    gate, fixes = view.project.gate, current.fixes
    doubtful = sorted((fix for fix in fixes if fix.confidence < gate.min_confidence), key=lambda fix: -fix.confidence)
    closed_by = {fix.signature: fix.confidence for fix in doubtful}
    held = [
        fix.id
        for fix in fixes
        if (closed_by and gate.scope == "batch") or (fix.inferred and fix.signature in closed_by)
    ]
    writer.note(
        Gated(**writer.stamp(current.number), proposals_id=current.proposals_id, held_fixes=held, closed_by=closed_by)
    )
    report = Report(
        summary=f"closed by {', '.join(closed_by)}" if closed_by else "open",
        counts={
            "lowest confidence": min((fix.confidence for fix in fixes), default=1.0),
            "threshold": gate.min_confidence,
        },
        tables={"below the threshold": [{"signature": name, "confidence": value} for name, value in closed_by.items()]},
    )
    return report.expect("gate_open", not closed_by, f"fixes are held for review because of {', '.join(closed_by)}")
