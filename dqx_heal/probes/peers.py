"""Filling or correcting a cell from the trusted rows that share its determinant. All of it is joins."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.fixes.apply import change
from dqx_heal.lakehouse.queue import cell
from dqx_heal.lakehouse.text import names
from dqx_heal.model.fix import Fix
from dqx_heal.model.violation import Signature
from dqx_heal.probes.dependencies import STRICT, Link
from dqx_heal.settings.project import Probes

Plan = Sequence[tuple[Fix, Sequence[Link]]]


def _flagged(columns: Sequence[str], signatures: Mapping[str, Signature]) -> Column:
    flagging = [s.id for s in signatures.values() if set(s.columns) & set(columns) and not s.is_uniqueness]
    return F.arrays_overlap("violations", names(flagging))


def _questions(queued: DataFrame, plan: Plan, links: list[Link], signatures: Mapping[str, Signature]) -> DataFrame:
    """One row per suspect cell and determinant. A determinant that is itself flagged is not asked."""
    asked = [
        F.when(
            F.array_contains("open", fix.signature) & ~_flagged(link.determinant, signatures),
            F.struct(
                F.lit(fix.id).alias("fix_id"),
                F.lit(links.index(link)).alias("link"),
                F.lit(own.index(link)).alias("rank"),
                F.array(*map(cell, link.determinant)).alias("group"),
                cell(link.column).alias("current"),
            ),
        )
        for fix, own in plan
        for link in own
    ]
    relevant = queued.where(F.arrays_overlap("violations", names(fix.signature for fix, _ in plan)))
    return relevant.select("row_id", F.inline(F.array_compact(F.array(*asked))))


def _votes(trusted: DataFrame, questions: DataFrame, links: list[Link]) -> DataFrame:
    """The commonest value of each asked group, with its support. `trusted` has each row as text in `cells`."""
    row = F.col("cells")
    stated = [
        F.struct(
            F.lit(i).alias("link"),
            F.array(*[row[n] for n in link.determinant]).alias("group"),
            row[link.column].alias("value"),
        )
        for i, link in enumerate(links)
    ]
    known = trusted.select(F.inline(F.array(*stated))).where(F.col("value").isNotNull() & (F.col("value") != ""))
    known = known.where(F.forall("group", lambda part: part.isNotNull() & (part != "")))
    counted = known.join(questions, ["link", "group"], "left_semi").groupBy("link", "group", "value").count()
    return counted.groupBy("link", "group").agg(
        F.max_by("value", "count").alias("value"), F.max("count").alias("support"), F.sum("count").alias("peers")
    )


def peer_patches(
    queued: DataFrame, trusted: DataFrame, plan: Plan, signatures: Mapping[str, Signature], probes: Probes
) -> DataFrame:
    """`row_id` and `change` for the rows whose peers give a clear answer."""
    links = list(dict.fromkeys(link for _, own in plan for link in own))
    questions = _questions(queued, plan, links, signatures)

    def of_link(values: list[object]) -> Column:
        return F.lit(values)[F.col("link")]

    agreement = F.col("support") / F.col("peers")
    # A dependency that has exceptions needs one more witness.
    needed = of_link([probes.min_peers + (link.accuracy < STRICT) for link in links])
    sentence = F.format_string(
        "%d of the %d trusted rows with %s %s have this %s",
        "support",
        "peers",
        of_link([", ".join(link.determinant) for link in links]),
        F.concat_ws(", ", "group"),
        "column",
    )
    answers = (
        questions.join(_votes(trusted, questions, links), ["link", "group"])
        .withColumn("column", of_link([link.column for link in links]))
        .withColumn("clear", (F.col("support") >= needed) & (agreement >= probes.peer_agreement))
        .withColumn("objects", of_link([k.may_object for k in links]) & (agreement > 0.5) & (F.col("support") >= 2))
        .withColumn("confidence", F.when(F.col("clear"), F.least(agreement, 1 - 1 / (2 * F.col("support") + 2))))
        .withColumn("evidence", sentence)
    )
    return _as_changes(_agreed(answers), plan)


def _agreed(answers: DataFrame) -> DataFrame:
    """One row per cell to change. The best determinant that has any peers decides, unless an equal objects."""
    same_cell = Window.partitionBy("row_id", "fix_id", "column")
    others = F.when(F.col("objects"), F.col("value"))
    undisputed = F.coalesce(
        (F.min(others).over(same_cell) == F.col("value")) & (F.max(others).over(same_cell) == F.col("value")),
        F.lit(True),
    )
    best = F.col("rank") == F.min("rank").over(same_cell)
    changed = ~F.col("value").eqNullSafe(F.col("current"))
    return answers.withColumn("keep", undisputed & best & F.col("clear") & changed).where("keep")


def _as_changes(cells: DataFrame, plan: Plan) -> DataFrame:
    rows = cells.groupBy("row_id", "fix_id").agg(
        F.map_from_entries(F.collect_list(F.struct("column", "value"))).alias("cells"),
        F.round(F.min("confidence"), 3).alias("confidence"),
        F.concat_ws("; ", F.sort_array(F.collect_list("evidence"))).alias("evidence"),
    )
    entries = [
        F.when(
            F.col("fix_id") == fix.id,
            change(
                fix, F.col("cells"), evidence=F.col("evidence"), confidence=F.col("confidence") if fix.inferred else 1.0
            ),
        )
        for fix, _ in plan
    ]
    return rows.select("row_id", F.coalesce(*entries).alias("change"))
