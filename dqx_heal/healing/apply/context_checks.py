"""Checking the staged rows against each other, and against the target as it would be after the merge.

A violation that is found this way, such as two rows with one key, is called an objection.
"""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import INSERT
from dqx_heal.healing.row_conditions import flags_duplicate
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.text import BOOKKEEPING, column
from dqx_heal.model.status import MERGED, OPEN
from dqx_heal.model.violation import DUPLICATE_KEY, KEY_TAKEN
from dqx_heal.quality.checks import ERRORS

# Zero only if every staged row that may merge has a key of its own, and no fix has changed a key. Hashes take less
# memory than keys. Two keys with one hash only cause a search that finds nothing.
_REPEATED_OR_PATCHED_KEYS = f"""
    SELECT count(*) - count(DISTINCT xxhash64(merged_key)) + count(CASE WHEN merged_key != key THEN 1 END) AS n
    FROM {{table}} WHERE outcome IN {(MERGED, *OPEN)}"""


def find_objections(view: DatasetView, waiting: DataFrame | None) -> DataFrame | None:
    """Return `row_id` and `objections` for each staged row that must not merge, or None if there can be no such row.

    `waiting` has the rows that earlier passes left for a person, if there are any.
    """
    contextual_rules = view.checks.blocking(contextual=True)
    only_keys_matter = view.checks.needs_only_the_key(contextual_rules)
    if only_keys_matter and waiting is None and not view.tables.staging.query(_REPEATED_OR_PATCHED_KEYS)[0]["n"]:
        return None
    staging = view.tables.staging.read()
    passing = staging.where(F.col("outcome") == MERGED)
    open_rows = _open_rows(view, staging, waiting)
    objections = _key_objections(view, passing, open_rows)
    if contextual_rules:
        duplicates = open_rows.where(flags_duplicate(view, F.col("violations")))
        objections = objections.unionByName(_check_objections(view, passing, duplicates))
    all_objections = F.collect_set("objection")
    # If the user's own is_unique rule objects, our DUPLICATE_KEY would only repeat it.
    without_duplicate_key = F.array_remove(all_objections, DUPLICATE_KEY)
    return objections.groupBy("row_id").agg(
        F.when(flags_duplicate(view, without_duplicate_key), without_duplicate_key)
        .otherwise(all_objections)
        .alias("objections")
    )


def _open_rows(view: DatasetView, staging: DataFrame, waiting: DataFrame | None) -> DataFrame:
    """Return the rows that do not merge now and still may, from this pass and from earlier ones.

    They have `key` (as delivered), `merged_key` (as patched), `violations`, and their patched values in slots.
    """
    cells = view.cells
    violations = F.array_union("violations", "still_fails").alias("violations")
    staged = staging.where(F.col("outcome").isin(*OPEN)).select("key", "merged_key", violations, *cells.slots.values())
    if waiting is None:
        return staged
    values = [cells.value(name).alias(slot) for name, slot in cells.slots.items()]
    return staged.unionByName(waiting.select("key", view.key_of(cells.text).alias("merged_key"), "violations", *values))


def _key_objections(view: DatasetView, passing: DataFrame, open_rows: DataFrame) -> DataFrame:
    """Return `row_id` and `objection` for the passing rows that share their key with another row.

    A key that a fix changed is KEY_TAKEN if any other row has it, in the queue or the target. A key as delivered is a
    DUPLICATE_KEY only if another open or passing row was delivered with it: to share it with the target is an update.
    Only passing rows are given a `row_id` here, so `dropna` removes the others.
    """
    key_columns = (F.col("merged_key").alias("key"), (F.col("merged_key") != F.col("key")).alias("is_patched"))
    passing_keys = passing.select("row_id", *key_columns)
    all_keys = passing_keys.unionByName(open_rows.select(*key_columns), allowMissingColumns=True)
    if view.tables.staging.query("SELECT 1 FROM {table} WHERE merged_key != key LIMIT 1"):
        stored_keys = view.target.rows_that_may_have_keys(passing_keys.where("is_patched")).select(
            view.target.key_text().alias("key")
        )
        all_keys = all_keys.unionByName(stored_keys, allowMissingColumns=True)
    same_key = Window.partitionBy("key")
    is_patched = F.col("is_patched")
    is_taken = is_patched & (F.count("*").over(same_key) > 1)
    is_duplicate = ~is_patched & (F.count_if(~is_patched).over(same_key) > 1)
    objection = F.when(is_taken, KEY_TAKEN).when(is_duplicate, DUPLICATE_KEY)
    return all_keys.select("row_id", objection.alias("objection")).dropna()


def with_target_rows(view: DatasetView, rows: DataFrame, replacing: DataFrame) -> DataFrame:
    """Return typed rows together with the target's, for checks that compare rows.

    The target's rows whose key is in `replacing.key` are left out. Callers keep each row's id in BOOKKEEPING, where it
    cannot clash with a column of the user's. It is null in the target's rows.
    """
    replaced_key = f"{BOOKKEEPING}_key"
    replaced_keys = replacing.select(F.col("key").alias(replaced_key))
    staying = view.target.table.read().join(replaced_keys, view.target.key_text() == F.col(replaced_key), "left_anti")
    shared_fields = [field for field in rows.schema if field.name in view.target.types]
    values = [column(field.name).try_cast(field.dataType).alias(field.name) for field in shared_fields]
    return rows.unionByName(staying.select(*values), allowMissingColumns=True)


def _check_objections(view: DatasetView, passing: DataFrame, duplicates: DataFrame) -> DataFrame:
    """Return `row_id` and `objection` for the passing rows that fail a check which looks at other rows.

    The open `duplicates` are among those other rows, so that a row does not pass just because its twin waits.
    """
    checks = view.checks
    rules = checks.blocking(contextual=True)
    values = [F.col(slot).alias(name) for name, slot in view.cells.slots.items()]
    rows = passing.select(F.col("row_id").alias(BOOKKEEPING), *values)
    rows = rows.unionByName(duplicates.select(*values), allowMissingColumns=True)
    if not checks.needs_only_the_key(rules):
        rows = with_target_rows(view, rows, passing.where(F.col("action") != INSERT))
    checked = checks.apply(rows, rules).where(F.col(BOOKKEEPING).isNotNull())
    objection = F.explode(checks.signature_ids(F.col(ERRORS)))
    return checked.select(F.col(BOOKKEEPING).alias("row_id"), objection.alias("objection"))
