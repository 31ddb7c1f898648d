"""Applying any number of fixes to queue rows in one projection.

Each violation takes the first fix that covers it. A cell takes one fix per pass, so a second fix
for the same cell waits until the row has been checked again.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from operator import or_
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.fixes import guards
from dqx_heal.fixes.shapes import shape_column
from dqx_heal.fixes.vocabulary import Cells, compile_chains, is_empty
from dqx_heal.lakehouse.casts import from_text
from dqx_heal.lakehouse.queue import CHANGES, cell
from dqx_heal.lakehouse.text import BOOK, TEXT_MAP, Types, let_each, names, overlaid, text_columns, text_map
from dqx_heal.model.fix import DEDUPE, REJECT, Fix
from dqx_heal.model.violation import type_rule
from dqx_heal.quality.sql import compared_as_numbers

assert isinstance(CHANGES, T.ArrayType)
CHANGE = CHANGES.elementType


def typed_view(rows: DataFrame, types: Types, text: Callable[[str], Column] = cell) -> DataFrame:
    """The user's columns, typed, with everything else packed into BOOK."""
    return rows.select(F.struct("*").alias(BOOK), *[from_text(text(n), kind).alias(n) for n, kind in types.items()])


def unpacked(view: DataFrame, **added: Column) -> DataFrame:
    """The inverse of `typed_view`, with columns computed on the view."""
    return view.select(f"{BOOK}.*", *[value.alias(name) for name, value in added.items()])


def change(fix: Fix, cells: Column, **overrides: Any) -> Column:
    """One entry of a row's history."""
    fields = {"fix_id": fix.id, "signature": fix.signature, "source": fix.source, "method": fix.method}
    values = fields | {"confidence": fix.confidence, "evidence": fix.evidence, "run_id": ""} | overrides
    return F.struct(*[F.lit(value).alias(name) for name, value in values.items()], cells.alias("cells")).cast(CHANGE)


def changed_cells(fix: Fix, then: Callable[[Cells], Column] = text_map) -> Column:
    """The cells that the fix changes in a queue row, given to `then`. Null if it changes none, or a guard objects."""
    return let_each({name: cell(name) for name in fix.columns}, lambda before: changed_texts(fix, before, then))


def changed_texts(fix: Fix, before: Cells, then: Callable[[Cells], Column]) -> Column:
    """The same for the texts of the fix's columns, which must be cheap to read."""
    guard = partial(guards.step_keeps, may_drop=fix.may_drop) if fix.inferred else None
    after = compile_chains(before, fix.steps, guard)
    after |= {name: F.when(is_empty(before[name]), F.lit(v)).otherwise(before[name]) for name, v in fix.fill.items()}

    def checked(now: Cells) -> Column:
        differs = reduce(or_, [~now[name].eqNullSafe(before[name]) for name in before])
        return F.when(differs & guards.row_keeps(before, now) if guard else differs, then(now))

    return let_each(after, checked)


def _in_scope(fix: Fix) -> Column:
    scope = ~F.array_contains("tried", fix.id)
    if fix.where:
        scope &= F.col(_where_column(fix))[fix.id]
    if fix.only_values is not None:
        scope &= F.array_contains(names(fix.only_values), cell(fix.columns[0]))
    if fix.skip_shapes:
        scope &= ~shape_column(cell(fix.columns[0])).isin(*fix.skip_shapes)
    return scope


def _where_column(fix: Fix) -> str:
    return "raw_matches" if fix.signature.endswith(type_rule("")) else "matches"


def _with_matches(rows: DataFrame, fixes: Sequence[Fix], types: Types) -> DataFrame:
    """Evaluate each `where`: on typed values, except that a failed cast is routed by its raw text."""
    for target in ("matches", "raw_matches"):
        routed = {fix.id: fix for fix in fixes if fix.where and _where_column(fix) == target}
        if not routed:
            continue
        raw = {n: T.StringType() for n in types if any(fix.signature == type_rule(n) for fix in routed.values())}
        texts = text_columns({**types, **raw})
        matches = [
            F.when(
                F.array_contains(F.col(BOOK)["violations"], fix.signature),
                F.expr(compared_as_numbers(fix.where or "", texts)[0]),
            ).alias(name)
            for name, fix in routed.items()
        ]
        rows = unpacked(typed_view(rows, {**types, **raw}), **{target: F.struct(*matches)})
    return rows


@lru_cache(maxsize=2048)
def _offer(fix: Fix, rank: int, tabled: bool) -> Column:
    """Several stages apply the same fix, and building its expression takes hundreds of calls to the JVM."""

    def ranked(entry: Column) -> Column:
        return F.struct(F.lit(rank).alias("rank"), entry.alias("change"))

    if fix.tabled and tabled:
        place = F.array_position(F.col("tabled.fix_id"), fix.id).cast("int")
        offer = F.when(place > 0, ranked(F.get("tabled", place - 1)))
    elif fix.method in (REJECT, DEDUPE) or fix.tabled:
        offer = ranked(change(fix, F.create_map().cast(TEXT_MAP)))
    else:
        offer = changed_cells(fix, lambda cells: ranked(change(fix, text_map(cells))))
    return F.when(_in_scope(fix), offer)


def _accept(accepted: Column, ranked: Column) -> Column:
    offer = ranked["change"]
    taken = F.exists(accepted, lambda other: F.arrays_overlap(F.map_keys(other["cells"]), F.map_keys(offer["cells"])))
    return F.when(taken, accepted).otherwise(F.array_append(accepted, offer))


def with_changes(rows: DataFrame, fixes: Sequence[Fix], types: Types, patches: DataFrame | None) -> DataFrame:
    """Add `changes`: what the fixes, in order of precedence, do to each row.

    `patches` has the `row_id` and `change` of tabled fixes. Without it, they claim every row in scope.
    """
    if not fixes:
        return rows.withColumn("changes", F.array().cast(CHANGES))
    columns = rows.columns
    if patches is not None:
        by_row = patches.groupBy("row_id").agg(F.collect_list("change").alias("tabled"))
        rows = rows.join(by_row, "row_id", "left")
    offers: dict[str, list[Column]] = {}
    for rank, fix in enumerate(fixes):
        offers.setdefault(fix.signature, []).append(_offer(fix, rank, patches is not None))
    first = [F.when(F.array_contains("violations", signature), F.coalesce(*own)) for signature, own in offers.items()]
    offered = _with_matches(rows, fixes, types).select(*columns, F.array(*first).alias("offers"))
    return offered.select(*columns, _accepted(F.col("offers")).alias("changes"))


def _accepted(offers: Column) -> Column:
    """`offers` has one entry per signature, null where the row gets none."""
    none = F.array().cast(CHANGES)
    best, worst = F.array_min(offers["rank"]), F.array_max(offers["rank"])
    only = F.get(offers, F.array_position(offers["rank"], best).cast("int") - 1)["change"]
    ranked = F.array_sort(F.array_compact(offers), lambda a, b: a["rank"] - b["rank"])
    return F.when(best.isNull(), none).when(best == worst, F.array(only)).otherwise(F.aggregate(ranked, none, _accept))


def patched(patch: Column, changes: Column) -> Column:
    in_turn = F.aggregate(changes, patch, lambda so_far, entry: overlaid(so_far, entry["cells"]))
    only = overlaid(patch, F.get(changes, 0)["cells"])
    return F.when(F.size(changes) <= 1, only).otherwise(in_turn)


def first_with_method(*methods: str) -> Column:
    """The first of a row's `changes` that has one of these methods, or null."""
    places = [F.nullif(F.array_position("changes.method", method), F.lit(0)) for method in methods]
    return F.get("changes", F.least(*places, F.lit(None)).cast("int") - 1)
