"""Finding the rows that an undo cannot put back, because another row has since taken a value that must be unique."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.context_checks import with_target_rows
from dqx_heal.healing.apply.target_rows import UPDATE, types_with_lineage
from dqx_heal.healing.few_rows import fetch_if_few
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control.archive import slots
from dqx_heal.lakehouse.text import BOOKKEEPING
from dqx_heal.quality.checks import ERRORS


def without_conflicts(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Return those of the merged rows that can be taken back. The slots of an update hold the row that it replaced.

    Say a heal changed customer 1's unique email from A to B, and customer 2 has since been given A. Customer 1 cannot
    be put back, and keeps B. That may block a third row whose old email was B, so we check until nothing conflicts.
    """
    if not view.tables.queue.replaced.table.exists():  # no heal has updated a row, so an undo only deletes
        return rows
    rules = [rule for rule in view.checks.blocking(contextual=True) if rule.function == "is_unique"]
    if view.checks.needs_only_the_key(rules):
        return rows
    slot_of = slots(types_with_lineage(view))
    old_values = [
        (F.col(slot_of[name]) if name in slot_of else F.lit(None)).try_cast(kind).alias(name)
        for name, kind in view.types.items()
    ]
    while True:
        # Check the target as the undo would leave it. BOOKKEEPING has a restored row's id, and is null in the others.
        restored = rows.where(F.col("action") == UPDATE).select(F.col("row_id").alias(BOOKKEEPING), *old_values)
        undone_keys = rows.select(F.col("merged_key").alias("key"))
        checked = view.checks.apply(with_target_rows(view, restored, undone_keys), rules)
        failing = checked.where(F.col(BOOKKEEPING).isNotNull() & F.col(ERRORS).isNotNull())
        conflicts = fetch_if_few(failing.select(F.col(BOOKKEEPING).alias("row_id")))
        if conflicts is None:  # no row fails
            return rows
        rows = rows.join(conflicts, "row_id", "left_anti")
