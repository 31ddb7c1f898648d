"""The playbook's `fill_from_peers`: fills a cell from the target's rows that agree on other columns, the determinant.

With the determinant `sku`, an order's `category` becomes that of the other orders with its `sku`. This is the vote of
`judgement.dependencies` in Spark, because a playbook covers every row and not only a sample. A property test holds the
two equal.
"""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.changes import history_entry
from dqx_heal.healing.doubted_rows import read_undoubted_target
from dqx_heal.healing.pass_records import Closed
from dqx_heal.healing.reason_columns import reason_per_row
from dqx_heal.healing.view import DatasetView
from dqx_heal.judgement.thresholds import MIN_PEERS
from dqx_heal.lakehouse.casts import field_text, to_text
from dqx_heal.lakehouse.text import column, text_array
from dqx_heal.model.fix import VOTED, Fix
from dqx_heal.model.reasons.playbook_entries import FilledFromPeers


def voters(view: DatasetView) -> DataFrame:
    """Return the target's rows that may serve as evidence.

    Rows in doubt are left out. So are rows with a value copied from other rows, or a majority would feed on itself.
    """
    rows = read_undoubted_target(view)
    last_pass = view.tables.journal.latest(Closed, "apply")
    may_hold_copied_values = last_pass and last_pass.has_echoes
    if not may_hold_copied_values:
        return rows
    copied = view.tables.queue.stored_states().where(F.arrays_overlap("history.method", text_array(VOTED)))
    return rows.join(
        copied.select(F.col("merged_key").alias("__key")), view.target.key_text() == F.col("__key"), "left_anti"
    )


def target_text(view: DatasetView, name: str) -> Column:
    """Return a column or a struct's field of the target as text. It is null if the target lacks the column."""
    if name in view.cells.fields:
        struct_column, path = view.cells.fields[name]
        return field_text(target_text(view, struct_column), path)
    return to_text(column(name), view.target.types[name]) if name in view.target.types else F.lit(None).cast("string")


def _find_cells_to_fill(view: DatasetView, pending: DataFrame, fixes: Sequence[Fix]) -> DataFrame:
    """Return a question for each fix and each pending row that it may fill: none if the determinant is itself flagged.

    A question has `row_id`, `fix_id`, `group` (the row's values of the determinant) and `current` (the cell to fill).
    """

    def question(fix: Fix) -> Column:
        rules_on_determinant = [
            signature.id
            for signature in view.checks.signatures.values()
            if set(signature.columns) & set(fix.determinant) and not signature.is_uniqueness
        ]
        determinant_is_flagged = F.arrays_overlap("violations", text_array(rules_on_determinant))
        asked = F.array_contains("violations", fix.signature) & ~determinant_is_flagged
        group = F.array(*map(view.cells.text, fix.determinant)).alias("group")
        return F.when(
            asked, F.struct(F.lit(fix.id).alias("fix_id"), group, view.cells.text(fix.columns[0]).alias("current"))
        )

    questions_of_a_row = F.array_compact(F.array(*map(question, fixes)))  # without the nulls of fixes that do not apply
    return pending.select("row_id", F.inline(questions_of_a_row))


def _count_votes(view: DatasetView, questions: DataFrame, fixes: Sequence[Fix]) -> DataFrame:
    """Return each asked group's commonest `value`, the rows that have it (`support`), and all its rows (`peers`)."""
    votes_of_a_row = [
        F.struct(
            F.lit(fix.id).alias("fix_id"),
            F.array(*[target_text(view, name) for name in fix.determinant]).alias("group"),
            target_text(view, fix.columns[0]).alias("value"),
        )
        for fix in fixes
    ]
    known = voters(view).select(F.inline(F.array(*votes_of_a_row)))
    known = known.where((F.col("value") != "") & F.forall("group", lambda part: part.isNotNull() & (part != "")))
    counted = known.join(questions, ["fix_id", "group"], "left_semi").groupBy("fix_id", "group", "value").count()
    return counted.groupBy("fix_id", "group").agg(
        F.max_by("value", "count").alias("value"), F.max("count").alias("support"), F.sum("count").alias("peers")
    )


def peer_patches(view: DatasetView, pending: DataFrame, fixes: Sequence[Fix], run_id: str) -> DataFrame:
    """Return `row_id` and `change` for the rows whose peers agree clearly on another value."""
    questions = _find_cells_to_fill(view, pending, fixes)
    settings = view.project.probes
    is_clear = F.col("support") >= F.greatest(
        F.lit(settings.min_peers or MIN_PEERS), settings.peer_agreement * F.col("peers")
    )
    answers = questions.join(_count_votes(view, questions, fixes), ["fix_id", "group"])

    def change_by(fix: Fix) -> Column:
        determinant = text_array(fix.determinant)
        evidence = reason_per_row(
            FilledFromPeers,
            agreeing=F.col("support"),
            peers=F.col("peers"),
            determinant=determinant,
            shared=F.zip_with(
                determinant, "group", lambda name, value: F.struct(name.alias("column"), value.alias("value"))
            ),
            column=F.lit(fix.columns[0]),
        )
        cells = F.create_map(F.lit(fix.columns[0]), "value")
        return F.when(F.col("fix_id") == fix.id, history_entry(fix, cells, evidence=evidence, run_id=run_id))

    answers = answers.where(is_clear & ~F.col("value").eqNullSafe(F.col("current")))
    change_by_its_fix = F.coalesce(*map(change_by, fixes))  # all the others are null
    return answers.select("row_id", change_by_its_fix.alias("change"))
