"""Taking the merges of one run or one fix back out of the target. It needs no time travel: the queue kept the rows."""

from collections import Counter
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import INSERT, STORED_FACTS, UPDATE, read_stored_rows, types_with_lineage
from dqx_heal.healing.propose.past_feedback import refuse_fixes, uncertain_fixes_of_run
from dqx_heal.healing.reason_columns import constant_reason
from dqx_heal.healing.row_conditions import order_column
from dqx_heal.healing.settle.closing import interrupted_pass, settle_pass
from dqx_heal.healing.settle.snapshot import leave_snapshot
from dqx_heal.healing.settle.undo_conflicts import without_conflicts
from dqx_heal.healing.triage.migration import migrate
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse import merge
from dqx_heal.lakehouse.control.archive import slots
from dqx_heal.lakehouse.control.ended_deliveries import require_no_unfinished_withdrawal
from dqx_heal.lakehouse.control.journal import Note
from dqx_heal.lakehouse.control.queue import ONCE_MERGED, to_state_schema
from dqx_heal.lakehouse.control.records import now
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import BOOKKEEPING
from dqx_heal.model.reasons.row_status import WasUndone
from dqx_heal.model.status import ESCALATED, statuses_changed_by
from dqx_heal.model.violation import UNDONE

SHOWN_KEYS = 20


@dataclass(frozen=True)
class UndoResult:
    """What an undo did."""

    removed: int
    restored: int
    changed_since: int  # rows that were left alone: they have changed, or `undo_conflicts` cannot put them back
    changed_keys: tuple[str, ...]  # some of their keys


class UndoLeftRows(Note):
    """An undo left some rows alone. `undo_returned_rows` reads this note."""

    kind = "undo_left_rows"
    undone: WasUndone


def undo_run(view: DatasetView, writer: Writer, run_id: str) -> UndoResult | None:
    """Take back the rows that a run merged. Return None if it merged none."""
    finish_earlier_work(view, writer)
    merged_by_run = "SELECT 1 FROM {table} WHERE run_id = :id AND action IS NOT NULL LIMIT 1"
    if not view.tables.queue.query(merged_by_run, id=run_id):
        return None
    refuse_fixes(view, uncertain_fixes_of_run(view, run_id), who=f"the undo of run {run_id}")
    view.session()  # start Spark, which building a Column needs
    return _undo_and_note(view, writer, WasUndone(subject="run", id=run_id))


def undo_fix(view: DatasetView, writer: Writer, fix_id: str, who: str, why: str = "") -> UndoResult | None:
    """Take back every merged row that the fix changed, with all its other changes. Return None if there is none."""
    finish_earlier_work(view, writer)
    if not view.tables.queue.table.exists():
        return None
    view.session()  # start Spark, which building a Column needs
    reason = WasUndone(subject="fix", id=fix_id)
    if view.tables.queue.stored_states().where(_was_merged_by(reason) & F.col("action").isNotNull()).isEmpty():
        return None
    refuse_fixes(view, [fix_id], who, why)
    return _undo_and_note(view, writer, reason)


def undo_returned_rows(view: DatasetView, writer: Writer) -> int:
    """Finish earlier undos after a delivery was withdrawn. Return the number of rows that are taken back.

    On Monday a heal merges order 7, and on Tuesday a delivery replaces it. So an undo of Monday's run leaves it alone.
    If Tuesday's delivery is then withdrawn, Monday's row is in the target again, and must be undone after all.
    """
    results = []
    for note in view.tables.journal.all(UndoLeftRows):
        merged_before = F.col("updated_at") <= F.lit(note.noted_at)
        results.append(_undo_rows(view, writer, _was_merged_by(note.undone) & merged_before, note.undone))
    return sum(result.removed + result.restored for result in results)


def _was_merged_by(reason: WasUndone) -> Column:
    """Tell whether a row belongs to the run or the fix that the reason names."""
    return F.col("run_id") == reason.id if reason.subject == "run" else F.array_contains("history.fix_id", reason.id)


def _undo_and_note(view: DatasetView, writer: Writer, reason: WasUndone) -> UndoResult:
    result = _undo_rows(view, writer, _was_merged_by(reason), reason)
    if result.changed_since and view.dataset.source:  # a withdrawal may bring those rows back
        writer.note(UndoLeftRows(undone=reason))
    return result


def finish_earlier_work(view: DatasetView, writer: Writer) -> None:
    """Bring the queue up to date with the target: migrate it, and close a pass that was killed."""
    writer.hold_lock()
    require_no_unfinished_withdrawal(view.tables.journal)
    migrate(view, writer)
    if staged := interrupted_pass(view):
        settle_pass(view, writer, staged, all_landed=False)


def _undo_rows(view: DatasetView, writer: Writer, chosen: Column, reason: WasUndone) -> UndoResult:
    """Take the chosen rows back, and hand them to a person. After a kill, doing it again finishes the work.

    It takes rounds, since two chosen rows may be versions of one key: undoing the newer puts the older back, which the
    next round undoes. Each `_compare_with_target` reads the target and the queue as the line before it left them.
    """
    counts = Counter[str]()
    while True:
        rows = without_conflicts(view, _compare_with_target(view, chosen).where("is_as_merged"))
        removed, restored = _restore_target(view, writer, rows)
        counts.update(removed=removed, restored=restored)
        _hand_to_a_person(writer, _compare_with_target(view, chosen).where("is_taken_back"), reason)
        remaining = _compare_with_target(view, chosen)
        left_alone, still_as_merged = remaining.agg(F.count("*"), F.count_if("is_as_merged")).collect()[0]
        made_progress = removed + restored > 0  # false if all that are still as merged have conflicts
        if not (still_as_merged and made_progress):
            break
    changed_keys = tuple(row[0] for row in remaining.select("merged_key").head(SHOWN_KEYS)) if left_alone else ()
    leave_snapshot(view, writer)
    return UndoResult(counts["removed"], counts["restored"], left_alone, changed_keys)


def _hand_to_a_person(writer: Writer, rows: DataFrame, reason: WasUndone) -> None:
    states = to_state_schema(
        rows,
        status=F.lit(ESCALATED),
        signature=F.lit(UNDONE),
        reason=constant_reason(reason),
        updated_at=F.lit(now()),
        **dict.fromkeys(ONCE_MERGED, F.lit(None)),
    )
    writer.tables.queue.update(states)


def _compare_with_target(view: DatasetView, chosen: Column) -> DataFrame:
    """Return the chosen merged rows, with what the target now holds for each.

    `is_as_merged`: it holds what we merged. `is_taken_back`: it holds what it did before. Neither is true if someone
    has changed the row. The slots of an update hold the row that it replaced, and `key_0`, `key_1` and so on hold the
    typed key.
    """
    queue = view.tables.queue
    types = types_with_lineage(view)
    values = {name: F.col(slot) for name, slot in slots(types).items()}
    rows = queue.stored_states().where(F.col("status").isin(*statuses_changed_by("undo")) & chosen)
    rows = rows.where(F.col("action").isin(INSERT, UPDATE))

    stored = read_stored_rows(view, rows.select(F.col("merged_key").alias("key")))
    key = [values[name].alias(f"key_{index}") for index, name in enumerate(view.dataset.key)]
    rows = rows.join(stored.select(F.col("key").alias("merged_key"), *STORED_FACTS, *key), "merged_key", "left")
    if queue.replaced.table.exists():  # a record's `arrival` is the pass that replaced the row
        replaced = queue.replaced.read(types).select("row_id", F.col("arrival").alias("pass_no"), *values.values())
        rows = rows.join(replaced, ["row_id", "pass_no"], "left")
    else:
        rows = rows.withColumns({slot: F.lit(None).cast(types[name]) for name, slot in slots(types).items()})

    stored_hash = F.col("stored_hash")
    key_is_unique = F.col("copies") == 1  # in the target
    is_as_merged = (key_is_unique & (stored_hash == F.col("merged_hash"))).eqNullSafe(True)
    if order_column(view) == INGESTED_AT:  # a later delivery may have brought the same values, and needed no fix
        is_as_merged &= ~(F.col("stored_order") > F.unix_micros("delivered_at")).eqNullSafe(True)
    is_restored = stored_hash == view.hash_of(lambda name: values[name])  # the hash of the replaced row
    is_as_before = F.when(F.col("action") == INSERT, stored_hash.isNull()).otherwise(is_restored).eqNullSafe(True)
    return rows.withColumns({"is_as_merged": is_as_merged, "is_taken_back": is_as_before & ~is_as_merged})


def _restore_target(view: DatasetView, writer: Writer, rows: DataFrame) -> tuple[int, int]:
    """Delete the rows that were inserted, and put back those that were replaced. Return the two counts."""
    slot_of = slots(types_with_lineage(view))
    key = view.dataset.key
    written = {*view.merged_types, *view.target.lineage} & set(view.target.schema.names)
    restored = [name for name in slot_of if name in written - set(key)]
    source = rows.select(
        *[F.col(slot_of[name]).alias(name) for name in restored],
        *[F.col(f"key_{index}").alias(name) for index, name in enumerate(key)],
        F.struct("action", "stored_print").alias(BOOKKEEPING),
    )
    # `s` is the source of the MERGE. The fingerprint shows that nobody has changed the row since we read it.
    is_unchanged = merge.has_fingerprint(view.merged_types, f"s.{BOOKKEEPING}.stored_print")
    delete = f"WHEN MATCHED AND s.{BOOKKEEPING}.action = '{INSERT}' AND {is_unchanged} THEN DELETE"
    result = merge.merge(
        writer.tables.target, source, merge.join_condition(key), delete, merge.update(restored, is_unchanged)
    )
    return result["num_deleted_rows"], result["num_updated_rows"]
