"""Waiting rows that go back into play: through a person's decision, or because the rules changed."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.fixes.apply import change, changed_cells, patched
from dqx_heal.healing.pass_records import Inputs
from dqx_heal.healing.versions import unconfirmed
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse import queue
from dqx_heal.lakehouse.text import TEXT_MAP, names
from dqx_heal.model.fix import Fix
from dqx_heal.model.status import HELD, PENDING, REJECTED
from dqx_heal.model.violation import ORDER_UNKNOWN, UNDONE

APPROVE, REJECT, RETRY, FIX, EDIT = "approve", "reject", "retry", "fix", "edit"
AGAIN = "again"  # nobody's decision: something that the row depends on has changed


def _with_decisions(
    view: DatasetView, rows: DataFrame, seen: int, upto: int
) -> tuple[DataFrame, list[tuple[str, Fix]]]:
    """Each row's latest decision. One about the row itself goes before one about its signature."""
    fresh = view.tables.decisions.table.read().where(F.col("number").between(seen + 1, upto))
    decision = F.struct("number", "decision_id", "action", "who", "why", "cells", "after_pass")

    def latest(by: str, alias: str, among: DataFrame) -> DataFrame:
        return among.groupBy(by).agg(F.max_by(decision, "number").alias(alias))

    rows = rows.join(latest("row_id", "own", fresh.where("row_id IS NOT NULL")), "row_id", "left")
    rows = rows.join(latest("signature", "shared", fresh.where("row_id IS NULL")), "signature", "left")
    chosen = F.coalesce("own", "shared")
    supplied = fresh.where("fix IS NOT NULL").select("decision_id", "fix").distinct().collect()
    rows = rows.withColumn("decision", F.when(F.col("pass_no") <= chosen["after_pass"], chosen))
    return rows, [(decision_id, Fix.model_validate_json(fix)) for decision_id, fix in supplied]


def _own_cells(supplied: Sequence[tuple[str, Fix]]) -> Column:
    fixed = [F.when(F.col("decision.decision_id") == name, changed_cells(fix)) for name, fix in supplied]
    return F.coalesce(*fixed, F.col("decision.cells"))


def _released(view: DatasetView) -> Column:
    """Held only with its batch, in which no doubtful fix is left undecided."""
    held = F.col("status") == HELD
    doubtful = F.exists("proposed", lambda entry: entry["confidence"] < view.project.gate.min_confidence)
    blocks = held & doubtful & F.col("action_taken").isNull()
    return held & ~doubtful & ~F.max(blocks).over(Window.partitionBy("pass_no"))


def reopened(view: DatasetView, writer: Writer, before: Inputs, inputs: Inputs) -> DataFrame:
    rows = view.tables.queue.waiting()
    nobody = "struct<decision_id:string,action:string,who:string,why:string,cells:map<string,string>>"
    rows, supplied = rows.withColumn("decision", F.lit(None).cast(nobody)), list[tuple[str, Fix]]()
    if inputs.decisions > before.decisions:
        rows, supplied = _with_decisions(view, rows.drop("decision"), before.decisions, inputs.decisions)
    rows = rows.withColumn("own_cells", _own_cells(supplied))
    changes_nothing = (F.col("decision.action") == FIX) & F.col("own_cells").isNull()
    rows = rows.withColumn("action_taken", F.when(~changes_nothing, F.col("decision.action")))
    orphans = names(s.id for s in view.checks.signatures.values() if s.function == "foreign_key")
    new_checks = inputs.checks != before.checks
    due = F.lit(new_checks or inputs.rules != before.rules) | _released(view)
    due |= F.lit(inputs.references != before.references) & F.arrays_overlap("violations", orphans)
    taken = F.coalesce("action_taken", F.when(due & (F.col("signature") != UNDONE), AGAIN))
    if new_checks:
        rows = rows.withColumn("violations", unconfirmed(view))
    return _in_play(view, writer, rows.withColumn("taken", taken).where("taken IS NOT NULL"))


def _in_play(view: DatasetView, writer: Writer, rows: DataFrame) -> DataFrame:
    """A row that a person vouches for has its violations cleared, so that it goes straight to the checks."""
    taken, nothing = F.col("taken"), F.array().cast(queue.CHANGES)
    said = F.concat_ws(": ", F.concat(taken, F.lit(" by "), F.col("decision.who")), F.nullif("decision.why", F.lit("")))
    entry = change(
        Fix(signature="", source="person", method=""),
        F.coalesce("own_cells", F.create_map().cast(TEXT_MAP)),
        fix_id=F.col("decision.decision_id"),
        signature=F.col("signature"),
        method=taken,
        evidence=said,
        run_id=writer.run_id,
    )
    approved = F.when(taken == APPROVE, F.coalesce("proposed", nothing)).otherwise(nothing)
    added = F.when(taken == AGAIN, nothing).otherwise(F.array_append(approved, entry))
    violations = F.when(taken.isin(APPROVE, FIX, EDIT), names([])).when(taken == RETRY, F.col("first_violations"))
    return queue.shaped(
        rows,
        status=F.when(taken == REJECT, REJECTED).otherwise(PENDING),
        reason=F.when(taken == REJECT, said),
        patch=F.when(taken != RETRY, patched(F.col("patch"), added)),
        history=F.concat("history", added),
        violations=violations.otherwise(F.col("violations")),
        may_replace=F.col("may_replace") | (taken.isin(APPROVE, EDIT) & (F.col("signature") == ORDER_UNKNOWN)),
        proposed=F.lit(None),
        retry_count=F.lit(0),
        tried=names([]),
        shelf=F.lit(0),
    )
