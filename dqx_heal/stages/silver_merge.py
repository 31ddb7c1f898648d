"""The only stage that writes to the target. It merges what staging passed, and closes the pass."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.errors import PlatformError
from dqx_heal.lakehouse import merge
from dqx_heal.lakehouse.queue import MERGED, PENDING, with_next_texts
from dqx_heal.lakehouse.records import now
from dqx_heal.lakehouse.text import from_text
from dqx_heal.quality.sources import checks_stamp
from dqx_heal.stages.notes import Closed, Merging, Staged
from dqx_heal.stages.passes import current_pass, has_begun_merging, open_pass
from dqx_heal.stages.report import Report
from dqx_heal.stages.revalidated_staging import curation_source, revalidated_staging
from dqx_heal.stages.run import Run
from dqx_heal.stages.settling import close, settle, write_audit
from dqx_heal.stages.target_rows import INSERT, UPDATE
from dqx_heal.stages.upkeep import keep_healthy

BROADCAST_CELLS = 3_000_000  # updates up to this size go to each task, and the target stays where it is


def silver_merge(run: Run) -> Report:
    opened = open_pass(run)
    if opened and not opened.handled:
        return _report(close(run, opened), 0)
    if opened and has_begun_merging(run, opened.pass_no):
        return _report(settle(run, all_landed=False), opened.handled)
    staged = _current_staging(run)
    if opened is None or staged is None:
        write_audit(run, None)
        return Report(summary="nothing is staged" if opened else "nothing to do")
    if run.mode == "dry-run":
        return _report(close(run, staged), opened.handled)
    if staged.actions.get(INSERT) or staged.actions.get(UPDATE):
        run.target.add_columns(run.target.lineage)
    run.note(Merging(**run.stamp(staged.pass_no)))
    closed = settle(run, all_landed=_merge(run, staged))
    keep_healthy(run, closed.pass_no)
    missed = staged.outcomes.get(MERGED, 0) - closed.outcomes.get(MERGED, 0)
    return _report(closed, opened.handled).expect(
        "staged_rows_landed", not missed, f"{missed} rows met another writer and stay pending"
    )


def _current_staging(run: Run) -> Staged | None:
    """Staging for the pass's present fixes. If the target or the rules moved on, the rows are checked again."""
    current, staged = current_pass(run), run.tables.journal.latest(Staged)
    if current is None or staged is None or staged.proposals_id != current.proposals_id:
        return None
    same_checks = current.opened.inputs.checks == checks_stamp(run.project, run.name, run.session)
    stamps = str(run.tables.target.stamp()), str(run.tables.staging.table.stamp())
    if same_checks and stamps == (staged.target_stamp, staged.staging_stamp):
        return staged
    if failed := revalidated_staging(run).failed_checks:
        raise PlatformError(f"Staging failed its checks: {failed}")
    return run.tables.journal.latest(Staged)


def _lineage(run: Run, staged: Staged) -> list[Column]:
    values = {
        "agent_curated": F.lit(True),
        "curation_confidence": F.coalesce(F.array_min("history.confidence"), F.lit(1.0)),
        "curation_run_id": F.lit(staged.run_id),
        "curated_at": F.lit(now()),
        "curation_source": curation_source(),
    }
    return [values[name].alias(name) for name in run.target.lineage]


def _merge(run: Run, staged: Staged) -> bool:
    """Whether every staged row landed. A target row that changed since staging is left alone."""
    counts = {action: count for action in (UPDATE, INSERT) if (count := staged.actions.get(action, 0))}
    if not counts:
        return True
    run.start_engine()
    rows = run.tables.staging.read().where(F.col("status") == MERGED)
    whole_keys = rows.where(F.col("merged_key").contains("null")).isEmpty()  # the key is a JSON array
    on = merge.same(run.dataset.key, "=" if whole_keys else "<=>")
    landed = 0
    for actions in _commits(run, list(counts)):
        source, clauses = _source(run, staged, rows, actions)
        few = actions == [UPDATE] and counts[UPDATE] * len(run.merged_types) <= BROADCAST_CELLS
        run.fence()
        done = merge.merge(run.tables.target, source.hint("broadcast") if few else source, on, *clauses)
        landed += done["num_inserted_rows"] + done["num_updated_rows"]
    return landed == sum(counts.values())


def _commits(run: Run, actions: list[str]) -> list[list[str]]:
    """To both update and insert, Delta shuffles and sorts every file it touches. It needs that for neither alone.

    They go apart only where no check relates one key's row to another's, so that either half is valid alone.
    """
    apart = len(actions) > 1 and run.checks.needs_only_the_key(run.checks.blocking(contextual=True))
    return [[action] for action in actions] if apart else [actions]


def _source(run: Run, staged: Staged, rows: DataFrame, actions: list[str]) -> tuple[DataFrame, list[str]]:
    types, written = run.merged_types, [*run.merged_types, *run.target.lineage]
    columns = [from_text(run.next_text(name), kind).alias(name) for name, kind in types.items()]
    columns += [*_lineage(run, staged), F.col("action").alias("__action")]
    clauses = []
    if UPDATE in actions:
        former, unchanged = merge.with_former(types, lambda name: from_text(F.col("replaced")[name], types[name]))
        columns += former
        clauses.append(merge.update(written, f"s.__action = '{UPDATE}' AND {unchanged}"))
    if INSERT in actions:
        clauses.append(merge.insert(written, f"s.__action = '{INSERT}'"))
    return with_next_texts(rows.where(F.col("route").isin(actions)), run.columns).select(*columns), clauses


def _report(closed: Closed, handled: int) -> Report:
    tense = "" if closed.mode == "apply" else "would be "
    counts = {f"{tense}{status}": count for status, count in closed.outcomes.items()}
    written = {f"{tense}inserted": closed.actions.get(INSERT, 0), f"{tense}updated": closed.actions.get(UPDATE, 0)}
    ready = closed.outcomes.get(PENDING, 0) - closed.deferred if closed.mode == "apply" else 0
    report = Report(
        summary=", ".join(f"{count} {status}" for status, count in counts.items()) or "nothing to do",
        counts={**counts, **written, "ready for another pass": ready, "waiting for a person": closed.backlog},
    )
    return report.expect("counts_reconcile", sum(closed.outcomes.values()) == handled, "rows in and out differ")
