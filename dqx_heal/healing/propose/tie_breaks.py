"""Chooses which of some duplicate rows to keep, by a playbook's `dedupe_keep_latest`."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.apply.cells import Cells
from dqx_heal.healing.apply.changes import first_with_method, with_changes
from dqx_heal.healing.reason_columns import reason_per_row
from dqx_heal.lakehouse.text import sort_number, text_array, with_barrier
from dqx_heal.model.fix import DEDUPE, DEDUPE_LOST, DEDUPE_TIED, REJECT_ROWS, Fix
from dqx_heal.model.reasons.playbook_entries import LostTieBreak, TieNotBroken
from dqx_heal.model.reasons.reason import Reason


def _pick_by_fix_id(values: dict[str, Column]) -> Column:
    """Return, of these expressions by fix id, the one for the fix in the row's `change`."""
    return F.coalesce(*[F.when(F.col("change.fix_id") == fix_id, value) for fix_id, value in values.items()])


def dedupe_patches(rows: DataFrame, cells: Cells, fixes: Sequence[Fix], run_id: str) -> DataFrame:
    """Return `row_id` and `change` for each row that a dedupe entry matches before any entry that rejects it.

    Rows that are null in all of `partition_by` are not known to be duplicates of each other.
    """
    tie_breaks = {fix.id: fix.dedupe for fix in fixes if fix.dedupe}
    deciding = {fix.signature for fix in fixes if fix.method in (REJECT_ROWS, DEDUPE)}
    rows = rows.where(F.arrays_overlap("violations", text_array(fix.signature for fix in fixes if fix.dedupe)))
    rows = with_changes(rows, cells, [fix for fix in fixes if fix.signature in deciding], run_id)
    chosen = with_barrier(rows, "change", first_with_method(REJECT_ROWS, DEDUPE))
    orders = {fix_id: _sort_key(cells.text(each.order_by), each.order_direction) for fix_id, each in tie_breaks.items()}
    groups = {fix_id: F.array(*map(cells.text, each.partition_by)) for fix_id, each in tie_breaks.items()}
    duplicates = chosen.where(F.col("change.method") == DEDUPE).select(
        "row_id",
        "change",
        F.substring_index("row_id", "-", 1).alias("content"),  # an id is the hash of the content, and a copy number
        _pick_by_fix_id(groups).alias("group"),
        _pick_by_fix_id(orders).alias("order"),
    )
    group_has_a_value = F.array_max("group").isNotNull()
    return _pick_winners(duplicates.where(group_has_a_value))


def _sort_key(text: Column, direction: str) -> Column:
    """Return a number that is highest for the row to keep."""
    return sort_number(text) if direction == "desc" else -sort_number(text)


def _pick_winners(duplicates: DataFrame) -> DataFrame:
    """Return `row_id` and `change`, whose method says whether the row won, lost or tied in its `group`.

    The best rows are those with the highest `order`, or all of the group if one row has none. If the best rows have the
    same `content`, the one with the lowest id wins. Otherwise they tie, and go to a person. All other rows lose.
    """
    group = Window.partitionBy("change.fix_id", "group")
    lacks_an_order = F.max(F.col("order").isNull()).over(group)
    duplicates = duplicates.withColumn("best", lacks_an_order | (F.col("order") == F.max("order").over(group)))
    best_content = F.when(F.col("best"), F.col("content"))
    tied = F.col("best") & (F.min(best_content).over(group) != F.max(best_content).over(group))
    wins = F.col("row_id") == F.min(F.when(F.col("best"), F.col("row_id"))).over(group)
    entry = F.col("change")

    def verdict(method: str, kind: type[Reason]) -> Column:
        evidence = reason_per_row(kind, tie_break=entry["evidence"])
        return entry.withField("method", F.lit(method)).withField("evidence", evidence)

    lost = verdict(DEDUPE_LOST, LostTieBreak)
    return duplicates.select(
        "row_id", F.when(tied, verdict(DEDUPE_TIED, TieNotBroken)).when(wins, entry).otherwise(lost).alias("change")
    )
