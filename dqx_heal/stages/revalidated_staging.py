"""Applies every fix of the pass, runs the approved checks again, and stages each row with its outcome.

A row of the table `staging` has its state (`queue.SCHEMA`), its patched values in slots, and:

    Added by          Columns
    `with_changes`    `changes`, `next_patch`, `guesses`: what this pass's fixes do to it, and what they only suggest
    `check_rows`      `still_fails`: its violations after the changes
    `with_action`     `stale`, `stored_print`: how it compares with the target's row
    `with_outcome`    `outcome` (its next status), `attempt_failed`, `ready`
    This module       `held`, and the `summary` columns of `_write_staging`
"""

from collections import Counter

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.context_checks import find_objections
from dqx_heal.healing.apply.merge_actions import with_action
from dqx_heal.healing.apply.row_checks import check_rows
from dqx_heal.healing.apply.target_rows import read_stored_rows
from dqx_heal.healing.few_rows import fetch_if_few
from dqx_heal.healing.pass_records import Gated, Staged
from dqx_heal.healing.passes import IDLE, Pass, current_pass
from dqx_heal.healing.settle.outcomes import NO_ROUTE, with_outcome
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.text import text_array, with_barrier
from dqx_heal.model.stage_report import Report
from dqx_heal.model.status import MERGED, PENDING, WAITING, is_legal

FEW_OBJECTIONS = 10_000  # up to this many are fetched, so that they need not be computed twice
# `next_state` fills these columns, so they are not staged.
_SET_BY_SETTLING = ("proposed", "rivals", "updated_at", "run_id", "shelf")
_SUMMARY = """SELECT status, outcome, action, fix_ids, source, ready, violating, count(*) AS n FROM {table}
    GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY outcome, fix_ids"""


def revalidated_staging(view: DatasetView, writer: Writer) -> Report:
    current = current_pass(view, writer)
    gated = view.tables.journal.latest(Gated)
    if current is None or gated is None or gated.proposals_id != current.proposals_id:
        return IDLE
    view.session()
    target_stamp = str(view.tables.target.stamp())
    writer.tables.stored.write(read_stored_rows(view, current.queue.in_play(types={})))
    _write_staging(current, writer, _patch_and_check(current, gated))
    _check_in_context(current, writer)

    groups = view.tables.staging.query(_SUMMARY)
    staged = _summarise(current, writer, groups, target_stamp)
    report = _report(current, staged, groups)
    if not report.failed_checks:
        writer.note(staged)
    return report


def _patch_and_check(current: Pass, gated: Gated) -> DataFrame:
    """Return the rows of the pass with their changes, what they still fail alone, and what a merge would do."""
    view = current.view
    rows = current.with_changes(current.queue.in_play(view.types).drop(*_SET_BY_SETTLING))
    rows = check_rows(view, rows).withColumn("still_fails", _with_unchecked_violations(view))
    rows = with_action(view, rows, current.queue.in_play(types={}))
    is_held = F.arrays_overlap("changes.fix_id", text_array(gated.held_fixes)) if gated.held_fixes else F.lit(False)
    return rows.withColumn("held", is_held)


def _with_unchecked_violations(view: DatasetView) -> Column:
    """Return `still_fails`. For a row that fails by itself, add its unfixed violations of rules that compare rows.

    Those rules are not run on such a row, so the violations would otherwise be forgotten.
    """
    contextual = text_array(
        rule.id for rule in view.checks.signatures.values() if rule.contextual or rule.is_uniqueness
    )
    unchecked = F.array_except(F.array_intersect("violations", contextual), "changes.signature")
    return F.when(F.size("still_fails") > 0, F.array_union("still_fails", unchecked)).otherwise(F.col("still_fails"))


def _write_staging(current: Pass, writer: Writer, checked: DataFrame) -> None:
    """Stage the rows with their outcomes, and with what the MERGE and the summary need in plain columns."""
    rows = with_outcome(current.view, checked, current.diagnoses, current.unfinished)
    merges = F.col("outcome") == MERGED
    sources = F.concat("history.source", "changes.source")
    all_sources = F.array_join(F.sort_array(F.array_distinct(sources)), "+")
    only_source = F.coalesce(F.get(sources, 0), F.lit("unchanged"))
    summary = {
        "route": F.when(merges, F.col("action")).otherwise(NO_ROUTE),
        "source": F.when(F.size(sources) > 1, all_sources).otherwise(only_source),
        "fix_ids": F.when(merges, F.concat_ws(" ", "history.fix_id", "changes.fix_id")),
        "confidence": F.least(F.array_min("history.confidence"), F.array_min("changes.confidence"), F.lit(1.0)),
    }
    # The barrier leaves only the writing of the row in Spark's last generated method. With the outcome in it too, the
    # JVM would spend a whole core on compiling that method, once for each of its loops.
    rows = with_barrier(rows.withColumns(summary), "violating", F.size("still_fails") > 0)
    writer.tables.staging.write(rows)


def _check_in_context(current: Pass, writer: Writer) -> None:
    """Run the checks that compare rows, and hold back the rows that fail, until the rest pass together.

    Each round leaves fewer rows to merge, so this ends.
    """
    view = current.view
    waiting = current.queue.waiting(view.types) if set(WAITING) & set(current.queue.counts()) else None
    while (objections := _fetch_objections(view, waiting)) is not None:
        rows = view.tables.staging.read().join(objections, "row_id", "left")
        rows = rows.withColumn("still_fails", F.coalesce(F.sort_array("objections"), "still_fails"))
        _write_staging(current, writer, rows.drop("objections"))


def _fetch_objections(view: DatasetView, waiting: DataFrame | None) -> DataFrame | None:
    objections = find_objections(view, waiting)
    return None if objections is None else fetch_if_few(objections, FEW_OBJECTIONS)


def _summarise(current: Pass, writer: Writer, groups: list[Row], target_stamp: str) -> Staged:
    counts = {name: Counter[str]() for name in ("outcomes", "actions", "merged_by_fix", "merged_by_source")}
    for group in groups:
        counts["outcomes"][group["outcome"]] += group["n"]
        if group["outcome"] == MERGED:
            counts["actions"][group["action"]] += group["n"]
            counts["merged_by_source"][group["source"]] += group["n"]
            counts["merged_by_fix"].update(dict.fromkeys(group["fix_ids"].split(), group["n"]))
    return Staged(
        **writer.note_header(current.number),
        **counts,
        proposals_id=current.proposals_id,
        target_stamp=target_stamp,
        staging_stamp=str(current.view.tables.staging.table.stamp()),
        deferred=sum(group["n"] for group in groups if group["outcome"] == PENDING and not group["ready"]),
    )


def _report(current: Pass, staged: Staged, groups: list[Row]) -> Report:
    by_fix = [_describe_fix(current, fix_id, rows) for fix_id, rows in staged.merged_by_fix.items()]
    report = Report(
        summary=", ".join(f"{count} to be {status}" for status, count in staged.outcomes.items()),
        counts=dict(staged.outcomes),
        tables={"passing rows by fix": by_fix},
    )
    handled = current.opened.handled
    legal = sum(group["n"] for group in groups if is_legal("pass", group["status"], group["outcome"]))
    violating = sum(group["n"] for group in groups if group["outcome"] == MERGED and group["violating"])
    report = report.expect("counts_reconcile", legal == handled, f"{legal} of {handled} rows are staged")
    return report.expect("staged_rows_pass", not violating, f"{violating} staged rows have violations")


def _describe_fix(current: Pass, fix_id: str, rows: int) -> dict[str, object]:
    fix = next((fix for fix in current.fixes if fix.id == fix_id), None)
    return {"signature": fix.signature if fix else "(earlier)", "by": fix.method if fix else "", "rows": rows}
