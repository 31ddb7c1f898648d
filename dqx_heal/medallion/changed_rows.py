"""Comparing a file that was saved again with its earlier content, so that only the changed rows are delivered.

In a dataset without a key, the rows that a corrected file no longer has are also deleted from the target.

`due` is the deliveries that the gate is about to check. One is *resaved* if it has a `previous`, which is the
`ingested_at` of its file's earlier content.
"""

from collections.abc import Sequence
from datetime import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse import merge
from dqx_heal.lakehouse.control.records import append_rows
from dqx_heal.lakehouse.target import FROM_DELIVERY, INGESTED_AT
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.earlier_writes import CHANGED_KEY, find_keys_changed_by_others
from dqx_heal.medallion.gate_rows import (
    DELIVERY,
    KEY,
    ORDER_IN_DOUBT,
    RowExpressions,
    as_previous_content,
    in_deliveries,
)
from dqx_heal.medallion.ingest_records import Delivery
from dqx_heal.medallion.overwritten_rows import keep_overwritten_rows
from dqx_heal.medallion.silver import read_gate_rows, without_non_data_lines
from dqx_heal.settings.dataset import ROW_KEY

UNCHANGED = "__heal_unchanged"
_VERSION = "__heal_version"
_CONTENT = "__heal_content"


def drop_unchanged_rows(
    view: DatasetView, history: DeliveryHistory, due: Sequence[Delivery], rows: DataFrame, expressions: RowExpressions
) -> DataFrame:
    """Drop the rows that their file already had when it was last delivered.

    A key's rows are compared together, so that removing one of two duplicates delivers the other.

    If `schema` or a transform has changed since, unchanged rows stay, marked UNCHANGED, so that the target gets their
    new values. They are still dropped where the table's owner has edited or deleted the row, or if we cannot tell.
    """
    resaved = [delivery for delivery in due if delivery.previous]
    if not resaved:
        return rows.withColumn(UNCHANGED, F.lit(False))
    rows = _mark_unchanged_rows(view, resaved, rows, expressions)
    to_refresh = _deliveries_under_new_settings(view, history, resaved)
    if not (to_refresh and _knows_what_we_wrote(view)):
        return rows.where(~F.col(UNCHANGED))
    rows = rows.where(~F.col(UNCHANGED) | in_deliveries(to_refresh, DELIVERY))
    return _drop_if_changed_by_others(view, history, rows, F.col(UNCHANGED), expressions)


def _mark_unchanged_rows(
    view: DatasetView, resaved: Sequence[Delivery], rows: DataFrame, expressions: RowExpressions
) -> DataFrame:
    """Add UNCHANGED: whether the file had the same rows before for this version (the key, with any `sequence_by`)."""
    sequence_by = view.dataset.sequence_by
    version = F.to_json(F.array(expressions.key(), expressions.text(sequence_by))) if sequence_by else expressions.key()

    def hash_each_version(some_rows: DataFrame) -> DataFrame:
        return some_rows.groupBy(DELIVERY, version.alias(_VERSION)).agg(expressions.content_of_group().alias(_CONTENT))

    previous_times = [delivery.previous for delivery in resaved if delivery.previous]
    before = hash_each_version(as_previous_content(read_gate_rows(view, previous_times), resaved))
    after = hash_each_version(rows.where(in_deliveries([delivery.ingested_at for delivery in resaved], DELIVERY)))
    unchanged = after.join(before, [DELIVERY, _VERSION, _CONTENT], "left_semi")
    unchanged = unchanged.select(DELIVERY, _VERSION, F.lit(True).alias(UNCHANGED))
    marked = rows.withColumn(_VERSION, version).join(unchanged, [DELIVERY, _VERSION], "left").drop(_VERSION)
    return marked.withColumn(UNCHANGED, F.col(UNCHANGED).isNotNull())


def _deliveries_under_new_settings(
    view: DatasetView, history: DeliveryHistory, resaved: Sequence[Delivery]
) -> list[datetime]:
    """Return the deliveries whose unchanged rows should reach the target again, since the settings have changed."""
    if view.dataset.sequence_by:  # the same version with other values would only clash with the stored one
        return []
    return [delivery.ingested_at for delivery in resaved if _settings_changed(history, delivery)]


def drop_copied_rows(
    view: DatasetView, history: DeliveryHistory, due: Sequence[Delivery], rows: DataFrame, expressions: RowExpressions
) -> DataFrame:
    """Drop the rows of a probable copy of an earlier file, where they would undo the owner's changes to the target.

    Say `monday.csv` delivered order 7, the owner deleted it, and `backup.csv` arrives with the same bytes. Order 7 must
    not come back. Rows with ORDER_IN_DOUBT stay, since they go to a person.
    """
    copies = [delivery.ingested_at for delivery in due if history.may_be_a_copy(delivery)]
    if not (copies and _knows_what_we_wrote(view)):
        return rows
    is_copied = in_deliveries(copies, DELIVERY) & ~F.col(ORDER_IN_DOUBT)
    return _drop_if_changed_by_others(view, history, rows, is_copied, expressions)


def _knows_what_we_wrote(view: DatasetView) -> bool:
    return all(table.exists() for table in (view.tables.written, view.tables.target, view.tables.quarantine))


def _drop_if_changed_by_others(
    view: DatasetView, history: DeliveryHistory, rows: DataFrame, is_redelivered: Column, expressions: RowExpressions
) -> DataFrame:
    """Drop each row that `is_redelivered`, if someone else has added, edited or deleted its key in the target."""
    changed_keys = find_keys_changed_by_others(view, history, expressions)
    rows = rows.withColumn(KEY, expressions.key())
    return rows.join(changed_keys, is_redelivered & (F.col(KEY) == F.col(CHANGED_KEY)), "left_anti").drop(KEY)


def _settings_changed(history: DeliveryHistory, delivery: Delivery) -> bool:
    previous = history.deliveries.get(delivery.previous) if delivery.previous else None
    return previous is not None and previous.settings_digest not in (None, delivery.settings_digest)


def delete_removed_rows(view: DatasetView, writer: Writer, due: Sequence[Delivery]) -> bool:
    """Delete from the target the rows that corrected files no longer have, and return whether there were any.

    `removed_keys` (stored as `withdrawn`) keeps each one's ROW_KEY, so that no heal merges one that is still in the
    quarantine. Its FROM_DELIVERY is the delivery that removed the row. Safe to repeat.
    """
    corrections = [delivery for delivery in due if delivery.removes_rows and delivery.previous]
    if not corrections:
        return False
    bronze_rows = without_non_data_lines(view.tables.bronze.read()).select(INGESTED_AT, ROW_KEY)
    present = bronze_rows.where(in_deliveries([delivery.ingested_at for delivery in corrections]))
    present = present.withColumnRenamed(INGESTED_AT, DELIVERY)
    removed = as_previous_content(bronze_rows, corrections).join(present, [DELIVERY, ROW_KEY], "left_anti")
    removed = removed.groupBy(ROW_KEY).agg(F.min(DELIVERY).alias(FROM_DELIVERY))
    if removed.isEmpty():
        return False
    append_rows(writer.tables.removed_keys, removed)
    if view.tables.target.exists():
        keep_overwritten_rows(view, writer, removed.withColumnRenamed(FROM_DELIVERY, INGESTED_AT))
        merge.merge(writer.tables.target, removed, merge.join_condition([ROW_KEY], "="), "WHEN MATCHED THEN DELETE")
    return True


def drop_removed_rows(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Drop the rows of a file that was corrected before they reached the gate."""
    if view.dataset.is_keyless and view.tables.removed_keys.exists():
        return rows.join(view.tables.removed_keys.read(), ROW_KEY, "left_anti")
    return rows
