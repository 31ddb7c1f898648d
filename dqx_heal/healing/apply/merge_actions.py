"""Comparing a patched row with the target's row of its key: insert, update, leave alone, or ask a person.

    The target has                                 The row
    No row with the key                            Is inserted
    None, because someone deleted it               Waits as DELETED_FROM_TARGET
    A row with the same values                     Counts as merged, and nothing is written
    A newer version                                Is `stale`, and will be superseded
    An older version                               Updates it. Under `updates: review` it first waits for approval
    A row that someone edited, or of unknown age   Waits as ORDER_UNKNOWN. So it does if the target has the key twice

These columns describe the target's row, and are null if it has none (see `target_rows.STORED_FACTS`):

    copies           How many of the target's rows have the key
    stored_hash      A hash of its content, like the patched row's `merged_hash`
    stored_order     Its `sequence_by`, or else its `_ingested_at`, as a number
    stored_identity  `stored_hash@stored_order`. The queue keeps the one that it last saw as `stored_row`
    stored_print     A fingerprint, by which the MERGE sees that the row has not changed since we read it
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.row_checks import target_value
from dqx_heal.healing.apply.target_rows import INSERT, STORED_FACTS, UNCHANGED, UPDATE
from dqx_heal.healing.apply.written_rows import remembers_writes
from dqx_heal.healing.row_conditions import doubts_key_or_order, has_key, order_column
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import sort_number, with_barrier
from dqx_heal.model.status import MERGED
from dqx_heal.model.violation import DELETED_FROM_TARGET, ORDER_UNKNOWN, UPDATE_NEEDS_APPROVAL

FEW_STORED_ROWS = 500_000  # up to this many are sent to each task, so that the batch is not shuffled


def with_action(view: DatasetView, rows: DataFrame, keys: DataFrame) -> DataFrame:
    """Decide what a merge would do with each checked row, and add to `still_fails` what only a person may allow.

    The rows come from `row_checks` with `still_fails`, their remaining violations, and `next_key`, their key after the
    patch. This fills `action`, `merged_key`, `merged_hash`, `stored_row`, `target_changed` and `may_replace`, and adds
    `stored_print` and `stale`. `keys` has the `key` of each row, and is cheaper to read than `rows`.
    """
    columns = rows.columns
    rows = _with_newness(view, _with_stored_facts(view, rows))
    rows = _detect_target_changes(view, rows, keys)
    merged_hash = view.hash_of(lambda name: target_value(view, name))
    rows = rows.withColumns({"merged_key": F.col("next_key"), "merged_hash": merged_hash})
    keeps_its_key = (F.col("merged_key") == F.col("key")) & has_key(view)
    rows = _with_action_and_stale(view, rows, keeps_its_key)
    question = F.when((F.size("still_fails") == 0) & keeps_its_key, _question_for_a_person(view))
    still_fails = F.when(question.isNotNull(), F.array(question)).otherwise(F.col("still_fails"))
    rows = with_barrier(rows, "still_fails", still_fails)  # like `withColumn`, but Spark cannot inline it
    return rows.select(*columns, "stale", "stored_print").drop("next_key")


def _with_action_and_stale(view: DatasetView, rows: DataFrame, keeps_its_key: Column) -> DataFrame:
    """Set `action`, and add `stale`: whether the target has another, newer version.

    A row whose key was patched counts as an insert. `context_checks` sees later whether that key is taken.
    """
    meets_stored_row = F.col("copies").isNotNull() & keeps_its_key
    has_same_values = F.col("stored_hash") == F.col("merged_hash")
    action = F.when(~meets_stored_row, INSERT).when(has_same_values, UNCHANGED).otherwise(UPDATE)
    is_older = (F.col("copies") == 1) & (F.col("newness") < 0) & ~doubts_key_or_order(view, F.col("still_fails"))
    stale = (meets_stored_row & ~has_same_values & is_older).eqNullSafe(True)
    return rows.withColumns({"action": action, "stale": stale})


def _with_stored_facts(view: DatasetView, rows: DataFrame) -> DataFrame:
    stored = view.tables.stored.read().select("key", *STORED_FACTS)
    [counted] = view.tables.stored.query("SELECT count(*) AS n FROM {table}")
    return rows.join(stored.hint("broadcast") if counted["n"] <= FEW_STORED_ROWS else stored, "key", "left")


def _with_newness(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Add `newness`: 1 if the row is newer than the stored one, -1 if it is older, and 0 or null if we cannot tell."""
    name = order_column(view)
    order = sort_number(to_text(F.col(view.cells.slots[name]), view.types[name])) if name else None
    if order is not None and view.dataset.sequence_by:
        stored_order = F.col("stored_order")
        return rows.withColumn("newness", F.when(stored_order.isNotNull(), F.signum(order - stored_order)))
    return _with_newness_by_delivery(view, rows, F.unix_micros("delivered_at") if order is None else order)


def _with_newness_by_delivery(view: DatasetView, rows: DataFrame, delivered: Column) -> DataFrame:
    """Add `newness` where there is no `sequence_by`, so that the later delivery is the newer version.

    If we merged Monday's row and Wednesday's file repeated it, the stored row counts as Wednesday's, though its
    `_ingested_at` still says Monday.
    """
    rows = rows.join(_last_deliveries_of_merged_rows(view), "stored_hash", "left")
    newness = F.signum(delivered - F.greatest(F.col("stored_order"), F.unix_micros("merged_delivery")))
    if not remembers_writes(view):  # without the table `written`, we cannot tell who wrote the stored row
        return rows.withColumn("newness", newness)
    rows = rows.join(_rows_as_the_gate_wrote_them(view), ["stored_hash", "stored_order"], "left")
    # If someone else has edited the stored row, we cannot tell that our row is newer than that edit.
    is_ours = F.col("merged_delivery").isNotNull() | F.col("is_from_gate").isNotNull()
    return rows.withColumn("newness", F.when(is_ours | (newness < 0), newness))


def _last_deliveries_of_merged_rows(view: DatasetView) -> DataFrame:
    """Return `stored_hash` and `merged_delivery` for the stored rows that are as a heal wrote them."""
    stored_hashes = view.tables.stored.read().select("stored_hash")
    merged = view.tables.queue.stored_states().where(F.col("status") == MERGED)
    merged = merged.select(F.col("merged_hash").alias("stored_hash"), "delivered_at")
    merged = merged.join(stored_hashes, "stored_hash", "left_semi")
    return merged.groupBy("stored_hash").agg(F.max("delivered_at").alias("merged_delivery"))


def _rows_as_the_gate_wrote_them(view: DatasetView) -> DataFrame:
    """Return `stored_hash`, `stored_order` and `is_from_gate` for the stored rows that nobody has changed since."""
    stored_order = F.unix_micros(INGESTED_AT).cast("decimal(38,9)").alias("stored_order")
    written = view.tables.written.read().select(F.col("hash").alias("stored_hash"), stored_order)
    written = written.join(view.tables.stored.read().select("stored_hash"), "stored_hash", "left_semi")
    return written.distinct().withColumn("is_from_gate", F.lit(True))


def _detect_target_changes(view: DatasetView, rows: DataFrame, keys: DataFrame) -> DataFrame:
    """Set `target_changed` if someone has deleted or edited the key's row in the target.

    `stored_row` identifies the target's row that we last saw, and is updated. A person's approval to replace that row,
    `may_replace`, lapses if it has changed.
    """
    last_seen, present = F.col("stored_row"), F.col("stored_identity")
    was_there = last_seen.isNotNull()
    if remembers_writes(view):  # then we also know of a row that was there at delivery, and gone before any pass
        rows = rows.join(_last_known_to_be_stored(view, keys), "key", "left")
        was_there |= F.col("stored_until") >= F.col("delivered_at")
    was_deleted = was_there & present.isNull()
    # Another hash with the same order (the part after `@`) is an edit, and not a new version.
    was_edited = (last_seen != present) & (F.substring_index(last_seen, "@", -1) == F.substring_index(present, "@", -1))
    return rows.withColumns(
        {
            "target_changed": (F.col("target_changed") | was_deleted | was_edited).eqNullSafe(True),
            "may_replace": F.col("may_replace").eqNullSafe(True) & last_seen.eqNullSafe(present),
            "stored_row": present,
        }
    )


def _last_known_to_be_stored(view: DatasetView, keys: DataFrame) -> DataFrame:
    """Return `key` and `stored_until`, the last delivery at which the target held the key."""
    written = view.tables.written.read().join(keys.select("key"), "key", "left_semi")
    return written.groupBy("key").agg(F.max("stored_until").alias("stored_until"))


def _question_for_a_person(view: DatasetView) -> Column:
    """Return the violation under which a row that passes the checks must wait, or null."""
    is_approved = F.col("may_replace")
    is_newer = (F.col("newness") > 0).eqNullSafe(True) & ~F.col("target_changed")
    may_update = (F.col("copies") == 1) & (is_newer | is_approved)
    updates = F.col("action") == UPDATE
    question = F.when((F.col("action") == INSERT) & F.col("target_changed") & ~is_approved, DELETED_FROM_TARGET)
    question = question.when(updates & ~may_update, ORDER_UNKNOWN)
    if view.dataset.updates == "review":
        question = question.when(updates & ~is_approved, UPDATE_NEEDS_APPROVAL)
    return question
