"""The part of re-validation that needs only the patched row itself. It never reads the target's rows."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.fixes.apply import patched, typed_view, unpacked
from dqx_heal.healing.derived import with_derived
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.queue import with_next_texts
from dqx_heal.lakehouse.text import BOOK, misfits, names, present
from dqx_heal.model.fix import INFERRED
from dqx_heal.model.violation import LEFT_FILTER
from dqx_heal.quality.checks import ERRORS


def with_found(view: DatasetView, rows: DataFrame) -> DataFrame:
    """To rows with `changes`, add `next_patch`, `next_texts`, and in `found` what the patched row still violates."""
    checks, filters, text = view.checks, view.checks.filters(), view.next_text
    rows = with_derived(view, rows.withColumn("next_patch", patched(F.col("patch"), F.col("changes"))))
    rows = with_next_texts(rows, view.columns)
    columns = rows.columns
    if filters:
        rows = unpacked(typed_view(rows, view.types), was_filtered=F.array(*map(F.expr, filters)))
    checked = checks.apply(typed_view(rows, view.types, text), checks.blocking(contextual=False))
    left = [_left_filter(index, sql, read) for index, (sql, read) in enumerate(filters.items())]
    rows = unpacked(checked, failed=F.concat(checks.signature_ids(F.col(ERRORS)), present(left)))
    broken = [F.when(test, name) for name, tests in view.target.constraints(view.types).items() for test in tests]
    rows = unpacked(typed_view(rows, view.target.types, text), broken=present(broken))
    narrower = {name: kind for name, kind in view.merged_types.items() if kind != checks.required_types[name]}
    found = F.concat("failed", misfits(text, checks.required_types), misfits(text, narrower), "broken")
    return rows.select(*columns, F.sort_array(F.array_distinct(found)).alias("found"))


def _left_filter(index: int, sql: str, read: tuple[str, ...]) -> Column:
    def inferred_there(entry: Column) -> Column:
        return entry["source"].isin(*INFERRED) & F.arrays_overlap(F.map_keys(entry["cells"]), names(read))

    left = F.col(BOOK)["was_filtered"][index] & ~F.expr(sql).eqNullSafe(True)
    return F.when(left & F.exists(F.col(BOOK)["changes"], inferred_there), LEFT_FILTER)
