"""Upgrading a dataset's control tables from an earlier stored format.

Format 1 kept each row as a map of text in `queue` itself. Format 2 moved the rows to `rows` and `replaced`. Format 3
keeps reasons as JSON, and remembers which target row an approval is for.

`migrate` takes these steps:

1. Mark the store, so that earlier releases refuse it.
2. If a pass was killed during its MERGE, close it, still in the old format.
3. From format 1 only: move the rows out of `queue`.
4. Rewrite the states in `queue`.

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

# Old formats stored each reason as a sentence. Only this one is converted, because heals look for it to revive a
# superseded row. The others are only shown, and are read as a `StoredSentence`.
_NEWER_VERSION_SENTENCE = "a newer version of this row exists"
_BEFORE_FIRST_PASS = 0  # the `arrival` of format 1's rows. That column is the number of the pass that queued a row


def migrate(view: DatasetView, writer: Writer) -> None:
    """Bring the store to the present format, unless it has it. For an estimate, this happens in memory only."""
    queue = writer.tables.queue
    stored_format = queue.stored_format()
    if stored_format == int(records.FORMAT_VERSION):
        return
    view.session()  # start Spark, which building a Column needs
    if writer.mode != "estimate":
        records.mark_format(queue.table)
        if staged := interrupted_pass(view):
            _close_interrupted_pass(view, writer, staged)
    if stored_format == 1:
        _move_rows_to_archives(view, queue)
    if queue.has_rows() and not queue.rows.read(view.types).where(holds_separator(view)).isEmpty():
        writer.note(HasUnescapedIds())  # today's hash would give these rows other ids, so heals must look theirs up
    states = _upgraded_states(view, queue.stored_states(), stored_format)
    if writer.mode == "estimate":
        records.replace_rows(queue.table, fetch_if_few(states) or states)  # it gives None for no rows
    else:
        records.replace_partitioned_rows(queue.table, states, "shelf")


def _upgraded_states(view: DatasetView, states: DataFrame, stored_format: int) -> DataFrame:
    """Return old states in the present format.

    Old states do not say which target row a person agreed to replace. So `may_replace` is reset, and `stored_row`
    becomes the target's row as it is now. An approval that is still in the inbox then applies to that row.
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
        arrival=F.lit(_BEFORE_FIRST_PASS) if stored_format == 1 else F.col("arrival"),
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
    """Write `rows` and `replaced` from a format 1 queue."""
    old_queue = queue.stored_states()
    first_signature = F.get("first_violations", 0).alias("first_signature")
    rows = _from_text_map(old_queue, "original", view.types, F.col("first_violations"), *AS_DELIVERED, first_signature)
    records.replace_rows(queue.rows.table, archive.to_stored_columns(rows, view.types, _BEFORE_FIRST_PASS))

    types = types_with_lineage(view)
    updates = old_queue.where(F.col("action") == UPDATE)
    no_violations = F.array(F.lit(""))  # an array of text that names no rule
    replaced = _from_text_map(updates, "replaced", types, no_violations, "row_id", "pass_no")
    replaced = archive.to_stored_columns(replaced, types, _BEFORE_FIRST_PASS)
    # A replaced row's `arrival` is the pass that replaced it.
    replaced = replaced.withColumn("arrival", F.col("pass_no")).drop("pass_no")
    records.replace_rows(queue.replaced.table, replaced)


def _from_text_map(
    rows: DataFrame, map_column: str, types: Types, violations: Column, *kept_columns: str | Column
) -> DataFrame:
    """Turn a map of texts into typed slots, and a `raw` map of the texts that give no value.

    `{sku: "A1", quantity: "two"}` becomes c0 = "A1", c1 = null and `raw = {quantity: "two"}`. A text stays raw if
    `violations` says that it did not fit its type, if it cannot be cast now, or if its column is gone.
    """
    slots = archive.slots(types)
    values = {}
    for name, kind in types.items():
        was_unfit = F.array_contains(violations, type_rule(name)) & F.lit(kind.typeName() != "string")
        values[slots[name]] = F.when(~was_unfit, from_text(F.col(map_column)[name], kind))
    typed_names = F.array(*[F.when(F.col(slot).isNotNull(), name) for name, slot in slots.items()])
    raw = F.map_filter(
        map_column, lambda name, text: text.isNotNull() & ~F.array_contains(typed_names, name).eqNullSafe(True)
    )
    return with_columns(rows, values).select(
        *kept_columns, F.when(F.size(raw) > 0, raw).alias(archive.RAW), *slots.values()
    )


def _close_interrupted_pass(view: DatasetView, writer: Writer, staged: Staged) -> None:
    """Do what `settle_pass` does after a kill, but write only the columns that the old format has."""
    queue = writer.tables.queue
    old_columns = queue.stored_states().columns
    if queue.stored_format() == 1:
        before = queue.stored_states().where("shelf = 0")
        after = _format_1_states_after(view, staged)
    else:  # `in_play` reads the present format, so it gets an upgraded copy in memory
        upgraded = queue.table.overlaid()
        records.replace_rows(upgraded, to_state_schema(queue.stored_states()))
        before = Queue(upgraded, queue.rows.table, queue.replaced.table).in_play(types={})
        gated, diagnoses = gate_and_diagnoses(view, staged.pass_no)
        after = next_state(view, _read_old_staging(view), diagnoses, gated)
    states = keep_unlanded_rows_pending(view, after.select(*old_columns), before.select(*old_columns))
    queue.settle(states, staged.pass_no)
    close_settled_pass(view, writer, staged)


def _format_1_states_after(view: DatasetView, staged: Staged) -> DataFrame:
    """Return the states that a killed pass would have stored. Format 1 had two kinds of staging table."""
    if staged.staging_stamp:  # the later kind holds the states themselves
        return view.tables.staging.read()
    # The earlier kind holds each row's changes and check results, from which its outcome and state follow.
    gated, diagnoses = gate_and_diagnoses(view, staged.pass_no)
    rows = _read_old_staging(view).withColumn("guesses", F.array().cast(CHANGES))
    rows = with_outcome(view, rows, diagnoses, unfinished=())
    rows = rows.withColumn("replaced", F.when(F.col("outcome") == MERGED, F.col("replaced")))
    text_maps = ("original", "replaced")  # the columns in which format 1 kept the rows
    return next_state(view, rows, diagnoses, gated, *text_maps)


def _read_old_staging(view: DatasetView) -> DataFrame:
    """Read an earlier release's staging table, with the columns that `next_state` expects."""
    return view.tables.staging.read().withColumnRenamed("found", "still_fails").withColumn("verdict", verdict())
