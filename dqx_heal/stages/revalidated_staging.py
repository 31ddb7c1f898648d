"""Applies every fix of the pass, runs the approved checks again, and stages each row with its outcome."""

from collections import Counter

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.context_checks import objections
from dqx_heal.healing.outcomes import next_state
from dqx_heal.healing.pass_records import Gated, Staged
from dqx_heal.healing.passes import IDLE, Pass, current_pass
from dqx_heal.healing.row_checks import with_found
from dqx_heal.healing.target_rows import rows_at, with_action
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.text import names
from dqx_heal.model.stage_report import Report
from dqx_heal.model.status import MERGED, PENDING

FEW_OBJECTIONS = 10_000  # up to this many are fetched, which spares computing them twice


def revalidated_staging(view: DatasetView, writer: Writer) -> Report:
    current, gated = current_pass(view, writer), view.tables.journal.latest(Gated)
    if current is None or gated is None or gated.proposals_id != current.proposals_id:
        return IDLE
    view.start_engine()
    target_stamp = str(view.tables.target.stamp())
    writer.fence()
    # Once these are written, Spark knows how few they are, and joins them without shuffling the batch.
    view.tables.stored.write(rows_at(view, view.tables.queue.in_play(), "key"))
    _write(view, writer, next_state(view, _facts(current, gated), current.diagnoses, gated))
    while (found := _objections(view)) is not None:  # each round leaves fewer rows to merge, so it ends
        stopped = next_state(view, _facts_of_objected(view, found), current.diagnoses, gated)
        _write(view, writer, view.tables.staging.read().join(found, "row_id", "left_anti").unionByName(stopped))
    staged, violating = _summary(current, writer, target_stamp)
    report = Report(
        summary=", ".join(f"{count} to be {status}" for status, count in staged.outcomes.items()),
        counts=dict(staged.outcomes),
        tables={"passing rows by fix": [_usage(current, name, count) for name, count in staged.merged_by_fix.items()]},
    )
    report = report.expect(
        "counts_reconcile", sum(staged.outcomes.values()) == current.opened.handled, "rows in and out differ"
    )
    report = report.expect("staged_rows_pass", not violating, f"{violating} staged rows have violations")
    if not report.failed_checks:
        writer.note(staged)
    return report


def _facts(current: Pass, gated: Gated) -> DataFrame:
    view = current.view
    pending = F.col("status") == PENDING
    rows = view.tables.queue.in_play().withColumns(
        {
            "settled_violations": F.col("violations"),
            "violations": F.when(pending, F.col("violations")).otherwise(names([])),
        }
    )
    rows = current.with_changes(rows).withColumn("violations", F.col("settled_violations")).drop("settled_violations")
    rows = with_found(view, rows)
    rows = with_action(view, rows.withColumn("found", _with_unchecked(view))).drop("next_texts")
    return rows.withColumn("held", F.arrays_overlap("changes.fix_id", names(gated.held_fixes)))


def _with_unchecked(view: DatasetView) -> Column:
    """A row that fails alone is not checked in context, so it keeps the contextual violations that no fix addressed."""
    contextual = names(s.id for s in view.checks.signatures.values() if s.contextual or s.is_uniqueness)
    unchecked = F.array_except(F.array_intersect("violations", contextual), "changes.signature")
    return F.when(F.size("found") > 0, F.array_union("found", unchecked)).otherwise(F.col("found"))


def _facts_of_objected(view: DatasetView, found: DataFrame) -> DataFrame:
    """These rows were about to merge, so each of their changes is at the end of their staged history."""
    staged = view.tables.staging.read().join(found, "row_id")
    staged = staged.select("row_id", "next_patch", "objections", F.col("history").alias("staged_history"))
    facts = {
        "changes": F.slice("staged_history", F.size("history") + 1, F.size("staged_history")),
        "found": F.sort_array("objections"),
        "stale": F.lit(False),
        "held": F.lit(False),
    }
    return view.tables.queue.in_play().join(staged, "row_id").withColumns(facts)


def _write(view: DatasetView, writer: Writer, rows: DataFrame) -> None:
    writer.fence()
    view.tables.staging.write(rows)


def _objections(view: DatasetView) -> DataFrame | None:
    found = objections(view, view.tables.staging.read())
    some = found.limit(FEW_OBJECTIONS).toArrow()
    if not some.num_rows:
        return None
    return view.session().createDataFrame(some) if some.num_rows < FEW_OBJECTIONS else found


def curation_source() -> Column:
    sources = F.array_join(F.sort_array(F.array_distinct("history.source")), "+")
    return F.coalesce(F.nullif(sources, F.lit("")), F.lit("unchanged"))


def _summary(current: Pass, writer: Writer, target_stamp: str) -> tuple[Staged, int]:
    staging = current.view.tables.staging
    by_machine = F.when(
        F.array_contains("history.source", "person"), F.filter("history", lambda e: e["source"] != "person")["fix_id"]
    ).otherwise(F.col("history.fix_id"))
    groups = staging.read().groupBy(
        "status",
        "action",
        F.when(F.col("status") == MERGED, by_machine).alias("fixes"),
        curation_source().alias("source"),
        "deferred",
        (F.size("found") > 0).alias("violating"),
    )
    tallies: dict[str, Counter[str]] = {
        name: Counter() for name in ("outcomes", "actions", "merged_by_fix", "merged_by_source")
    }
    deferred = violating = 0
    for end, action, fixes, source, waits, fails, count in groups.count().collect():
        tallies["outcomes"][end] += count
        deferred += count * waits
        if end == MERGED:
            violating += count * fails
            tallies["actions"][action] += count
            tallies["merged_by_source"][source] += count
            tallies["merged_by_fix"].update(dict.fromkeys(fixes, count))
    stamps = {"target_stamp": target_stamp, "staging_stamp": str(staging.table.stamp())}
    stamps |= writer.stamp(current.number)
    return Staged(**stamps, proposals_id=current.proposals_id, deferred=deferred, **tallies), violating


def _usage(current: Pass, fix_id: str, rows: int) -> dict[str, object]:
    fix = next((fix for fix in current.fixes if fix.id == fix_id), None)
    return {"signature": fix.signature if fix else "(an earlier pass)", "by": fix.method if fix else "", "rows": rows}
