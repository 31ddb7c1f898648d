"""Upgrading a dataset's control tables from an earlier stored format.

Format 1 kept each row as a map of text in `queue` itself. Format 2 moved the rows to `rows` and `replaced`. Format 3
keeps reasons as JSON, and remembers which target row an approval is for.

Every step can be repeated, and the last one is a single commit. Until that commit the store is read in its old format.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import UPDATE, read_stored_rows, types_with_lineage
from dqx_heal.healing.few_rows import fetch_if_few
from dqx_heal.healing.pass_records import Opened, Staged
from dqx_heal.healing.passes import gate_and_diagnoses
from dqx_heal.healing.reason_columns import constant_reason
from dqx_heal.healing.settle.closing import close_settled_pass, interrupted_pass, keep_unlanded_rows_pending
from dqx_heal.healing.settle.next_states import next_state
from dqx_heal.healing.settle.outcomes import verdict, with_outcome
from dqx_heal.healing.triage.arrivals import to_slots
from dqx_heal.healing.triage.delivery_order import with_stated_times
from dqx_heal.healing.triage.row_ids import HasUnescapedIds, holds_separator, with_row_ids
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.casts import from_text
from dqx_heal.lakehouse.control import archive, records
from dqx_heal.lakehouse.control.queue import AS_DELIVERED, CHANGES, Queue, to_state_schema
from dqx_heal.lakehouse.text import Types, with_columns
from dqx_heal.model.reasons.row_status import NewerVersionExists
from dqx_heal.model.status import MERGED, SUPERSEDED, WAITING
from dqx_heal.model.violation import type_rule

# The one reason on which behaviour depends. Any other sentence stays as it is, and is read as a `StoredSentence`.
_NEWER_VERSION_SENTENCE = "a newer version of this row exists"


def migrate(view: DatasetView, writer: Writer) -> None:
    """Bring the store to the present format, unless it has it. For an estimate, this happens in memory only."""
    queue = writer.tables.queue
    stored_format = queue.stored_format()
    if stored_format == int(records.FORMAT_VERSION):
        return
    view.session()
    if writer.mode != "estimate":
        records.mark_format(queue.table)  # from here on, earlier releases refuse the store
        if staged := interrupted_pass(view):
            _close_interrupted_pass(view, writer, staged)
    if stored_format == 1:
        _move_rows_to_archives(view, queue)
    if queue.has_rows() and not queue.rows.read(view.types).where(holds_separator(view)).isEmpty():
        writer.note(HasUnescapedIds())
    states = _upgraded_states(view, queue.states(), stored_format)
    if writer.mode == "estimate":
        records.replace_rows(queue.table, fetch_if_few(states) or states)
    else:
        records.replace_partitioned_rows(queue.table, states, "shelf")


def _upgraded_states(view: DatasetView, states: DataFrame, stored_format: int) -> DataFrame:
    """Return old states in the present format.

    An approval that a pass has already applied lapses, since nothing says which row it was for. One that is still in
    the inbox goes for the target's row as it is now.
    """
    is_waiting = F.col("status").isin(*WAITING)
    stored = read_stored_rows(view, states.where(is_waiting)).select("key", "stored_identity")
    states = states.join(stored, "key", "left").join(_latest_deliveries(view), "row_id", "left")
    is_older_version = (F.col("status") == SUPERSEDED) & (F.col("reason") == _NEWER_VERSION_SENTENCE)
    return to_state_schema(
        states,
        reason=F.when(is_older_version, constant_reason(NewerVersionExists())).otherwise(F.col("reason")),
        stored_row=F.when(is_waiting, F.col("stored_identity")),
        may_replace=F.lit(False),
        delivered_at=F.greatest("delivered_at", F.when(F.col("status") == MERGED, F.col("redelivered_at"))),
        arrival=F.lit(0) if stored_format == 1 else F.col("arrival"),
    )


def _latest_deliveries(view: DatasetView) -> DataFrame:
    """Return `row_id` and `redelivered_at`, the last delivery of each row that a pass has seen.

    Earlier formats kept only a merged row's first delivery. If a row came on Monday and again on Tuesday, its state
    says Monday, and reading Tuesday's copy once more would look like a new delivery.
    """
    last_pass = view.tables.journal.latest(Opened, "apply")
    rows = to_slots(view, with_stated_times(view, view.tables.quarantine.read()))
    rows = rows.where(F.col("redelivered_at") <= F.lit(last_pass and last_pass.noted_at))
    return with_row_ids(view, rows).select("row_id", "redelivered_at")


def _move_rows_to_archives(view: DatasetView, queue: Queue) -> None:
    """Write `rows` and `replaced` from a format 1 queue. The rows count as having arrived before the first pass."""
    old_queue = queue.states()
    first_signature = F.get("first_violations", 0).alias("first_signature")
    rows = _from_text_map(old_queue, "original", view.types, F.col("first_violations"), *AS_DELIVERED, first_signature)
    records.replace_rows(queue.rows.table, archive.to_stored_columns(rows, view.types, 0))

    types = types_with_lineage(view)
    updates = old_queue.where(F.col("action") == UPDATE)
    replaced = _from_text_map(updates, "replaced", types, F.array(F.lit("")), "row_id", "pass_no")
    replaced = archive.to_stored_columns(replaced, types, 0).withColumn("arrival", F.col("pass_no")).drop("pass_no")
    records.replace_rows(queue.replaced.table, replaced)


def _from_text_map(rows: DataFrame, texts: str, types: Types, violations: Column, *others: str | Column) -> DataFrame:
    """Turn the map in the column `texts` into slots.

    A text stays raw if it was flagged as not fitting, if it gives no value now, or if its column is gone.
    """
    slots = archive.slots(types)
    values = {}
    for name, kind in types.items():
        was_unfit = F.array_contains(violations, type_rule(name)) & F.lit(kind.typeName() != "string")
        values[slots[name]] = F.when(~was_unfit, from_text(F.col(texts)[name], kind))
    typed = F.array(*[F.when(F.col(slot).isNotNull(), name) for name, slot in slots.items()])
    raw = F.map_filter(texts, lambda name, text: text.isNotNull() & ~F.array_contains(typed, name).eqNullSafe(True))
    return with_columns(rows, values).select(*others, F.when(F.size(raw) > 0, raw).alias(archive.RAW), *slots.values())


def _close_interrupted_pass(view: DatasetView, writer: Writer, staged: Staged) -> None:
    """Close, still in the old format, a pass that an earlier release left after it had begun to merge."""
    queue = writer.tables.queue
    old_columns = queue.states().columns
    if queue.stored_format() == 1:
        before = queue.states().where("shelf = 0")
        after = _format_1_states_after(view, staged)
    else:
        upgraded = queue.table.overlaid()
        records.replace_rows(upgraded, to_state_schema(queue.states()))
        before = Queue(upgraded, queue.rows.table, queue.replaced.table).in_play({})
        gated, diagnoses = gate_and_diagnoses(view, staged.pass_no)
        after = next_state(view, _read_old_staging(view), diagnoses, gated)
    states = keep_unlanded_rows_pending(view, after.select(*old_columns), before.select(*old_columns))
    queue.settle(states, staged.pass_no)
    close_settled_pass(view, writer, staged)


def _format_1_states_after(view: DatasetView, staged: Staged) -> DataFrame:
    if staged.staging_stamp:  # staging holds each row's next state; before this stamp existed, it held only the facts
        return view.tables.staging.read()
    gated, diagnoses = gate_and_diagnoses(view, staged.pass_no)
    rows = with_outcome(view, _read_old_staging(view).withColumn("guesses", F.array().cast(CHANGES)), diagnoses, ())
    rows = rows.withColumn("replaced", F.when(F.col("outcome") == MERGED, F.col("replaced")))
    return next_state(view, rows, diagnoses, gated, "original", "replaced")


def _read_old_staging(view: DatasetView) -> DataFrame:
    return view.tables.staging.read().withColumnRenamed("found", "still_fails").withColumn("verdict", verdict())
