"""The part of re-validation that needs other rows: the target as it would be after the merge."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.lakehouse.queue import MERGED, OPEN, SCHEMA, cell, next_cell
from dqx_heal.lakehouse.text import BOOK, column, from_text
from dqx_heal.quality.checks import ERRORS
from dqx_heal.quality.signatures import DUPLICATE_KEY, KEY_TAKEN
from dqx_heal.stages.run import Run
from dqx_heal.stages.target_rows import INSERT
from dqx_heal.stages.versions import flags_duplicate


def objections(run: Run, staging: DataFrame) -> DataFrame:
    """`row_id` and `objections` for each row that is about to merge and must not."""
    passing = staging.where(F.col("status") == MERGED)
    unresolved = staging.where(F.col("status").isin(*OPEN)).withColumns(
        {"patch": F.col("before.patch"), "violations": F.array_union("before.violations", "found")}
    )
    unresolved = unresolved.select(*SCHEMA.names).unionByName(run.tables.queue.waiting())
    found = _key_objections(run, passing, unresolved)
    if run.checks.blocking(contextual=True):
        duplicates = unresolved.where(flags_duplicate(run, F.col("violations")))
        found = found.unionByName(_check_objections(run, passing, duplicates))
    said = F.collect_set("objection")
    by_rule = F.array_remove(said, DUPLICATE_KEY)  # where the user's own is_unique objects, that says it all
    return found.groupBy("row_id").agg(
        F.when(flags_duplicate(run, by_rule), by_rule).otherwise(said).alias("objections")
    )


def _key_objections(run: Run, passing: DataFrame, unresolved: DataFrame) -> DataFrame:
    """No two rows may claim one key, and a patched key may claim nobody's."""
    claims = passing.select(
        "row_id", F.col("merged_key").alias("key"), (F.col("merged_key") != F.col("key")).alias("patched")
    )
    taken = run.target.near(claims.where("patched")).select(run.target.key_text().alias("key"))
    others = unresolved.select(run.key_of(cell).alias("key"), (run.key_of(cell) != F.col("key")).alias("patched"))
    everyone = claims.unionByName(others, allowMissingColumns=True).unionByName(taken, allowMissingColumns=True)
    same_key = Window.partitionBy("key")
    objection = F.when(F.col("patched") & (F.count("*").over(same_key) > 1), KEY_TAKEN).when(
        ~F.col("patched") & (F.count_if(~F.col("patched")).over(same_key) > 1), DUPLICATE_KEY
    )
    return everyone.select("row_id", objection.alias("objection")).dropna()


def in_context(run: Run, rows: DataFrame, replacing: DataFrame) -> DataFrame:
    """Typed rows and the target's, less those whose key is in `replacing.key`. BOOK is null for the target's."""
    target = run.target.table.read()
    target = target.join(replacing.select(F.col("key").alias(BOOK)), run.target.key_text() == F.col(BOOK), "left_anti")
    shared = [column(f.name).try_cast(f.dataType).alias(f.name) for f in rows.schema if f.name in run.target.types]
    return rows.unionByName(target.select(*shared), allowMissingColumns=True)


def _check_objections(run: Run, passing: DataFrame, duplicates: DataFrame) -> DataFrame:
    checks, rules = run.checks, run.checks.blocking(contextual=True)
    own = passing.select(
        F.col("row_id").alias(BOOK), *[from_text(next_cell(n), t).alias(n) for n, t in run.types.items()]
    )
    rivals = duplicates.select(*[from_text(cell(name), kind).alias(name) for name, kind in run.types.items()])
    rows = own.unionByName(rivals, allowMissingColumns=True)
    if not checks.needs_only_the_key(rules):
        rows = in_context(run, rows, passing.where(F.col("action") != INSERT))
    failed = checks.apply(rows, rules).where(F.col(BOOK).isNotNull())
    return failed.select(F.col(BOOK).alias("row_id"), F.explode(checks.signature_ids(F.col(ERRORS))).alias("objection"))
