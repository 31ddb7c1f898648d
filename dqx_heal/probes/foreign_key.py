"""Foreign keys that fail only through spacing or letter case."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.fixes.samples import Sample
from dqx_heal.fixes.vocabulary import compile_chains
from dqx_heal.model.fix import Diagnosis, Fix
from dqx_heal.model.steps import AnyStep, Case, Trim

# Mildest first.
NORMALISERS: dict[str, tuple[AnyStep, ...]] = {
    "trim": (Trim(),),
    "lower_trim": (Trim(), Case(op="lower")),
    "upper_trim": (Trim(), Case(op="upper")),
}


@dataclass
class Match:
    """Sampled rows by what they meet once both sides are normalised."""

    clean: int = 0
    dirty_parent: int = 0
    several: int = 0


def _normalised(parts: Sequence[Column]) -> Column:
    def under(steps: tuple[AnyStep, ...]) -> Column:
        return F.array(*[compile_chains({"v": part}, {"v": steps})["v"] for part in parts])

    return F.explode(F.create_map(*[c for name, steps in NORMALISERS.items() for c in (F.lit(name), under(steps))]))


def _matches(sample: Sample, reference: DataFrame) -> dict[str, Match]:
    parts = [F.expr(sql).cast("string") for sql in sample.signature.arguments["ref_columns"]]
    parents = reference.select(F.array(*parts).alias("parent"), _normalised(parts).alias("normaliser", "value"))
    cells = [[failing.cells[name] for name in sample.signature.columns] for failing in sample.failing]
    data = pa.table({"case": range(len(cells)), "cells": pa.array(cells, pa.list_(pa.string()))})
    own = [F.col("cells")[index] for index in range(len(parts))]
    children = reference.sparkSession.createDataFrame(data).select(
        "case", _normalised(own).alias("normaliser", "value")
    )
    met = parents.join(F.broadcast(children), ["normaliser", "value"]).groupBy("normaliser", "case")
    matches = {name: Match() for name in NORMALISERS}
    exact = F.min(F.col("parent") == F.col("value"))
    for name, case, several, is_exact in met.agg(F.min("parent") != F.max("parent"), exact).collect():
        kind = "several" if several else "clean" if is_exact else "dirty_parent"
        setattr(matches[name], kind, getattr(matches[name], kind) + sample.failing[case].rows)
    return matches


def probe_foreign_key(sample: Sample, reference: DataFrame, threshold: float) -> Fix | Diagnosis:
    signature = sample.signature
    if signature.arguments.get("negate") or len(signature.columns) != len(signature.arguments["ref_columns"]):
        return Diagnosis(signature=signature.id, reason="this foreign key is not a plain match of columns")
    matches = _matches(sample, reference)
    total = sum(failing.rows for failing in sample.failing)
    fixes = {name: _fix(sample, name, match.clean / total) for name, match in matches.items()}
    for name, match in matches.items():
        if match.clean / total >= threshold and not match.several:
            return fixes[name]
    best = max(matches, key=lambda name: matches[name].clean)
    if several := max(match.several for match in matches.values()):
        reason = f"{several} of {total} sampled rows match several parents once spacing and case are ignored"
    elif dirty := min(match.dirty_parent for match in matches.values()) or (
        not matches[best].clean and matches["lower_trim"].dirty_parent
    ):
        reason = f"{dirty} of {total} sampled rows match a parent whose own spacing or case is off: fix the reference"
    else:
        reason = f"no parent: {best} matches {matches[best].clean} of {total} sampled rows, under {threshold:.0%}"
    return Diagnosis(signature=signature.id, reason=reason, rivals=(fixes[best],) if matches[best].clean else ())


def _fix(sample: Sample, normaliser: str, share: float) -> Fix:
    return Fix(
        signature=sample.signature.id,
        source="probe",
        method="foreign_key",
        steps=dict.fromkeys(sample.signature.columns, NORMALISERS[normaliser]),
        confidence=round(max(min(share, 0.99), 0.8), 3),
        evidence=f"after {normaliser}, {share:.0%} of the sampled rows match exactly one parent",
    )
