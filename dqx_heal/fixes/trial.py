"""Trying candidate fixes on sampled values against the real checks, all in one query."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from dqx_heal.fixes.apply import changed_texts, typed_view, unpacked
from dqx_heal.fixes.samples import Failing, Text
from dqx_heal.lakehouse.queue import CELLS, NAMES, cell
from dqx_heal.lakehouse.text import misfits
from dqx_heal.model.base import digest
from dqx_heal.model.fix import Fix
from dqx_heal.quality.checks import ERRORS, ApprovedChecks

Candidate = tuple[Fix, Sequence[Failing]]


@dataclass(frozen=True)
class Outcome:
    """What one fix does to one sampled value."""

    failing: Failing
    after: Text | None  # None where it changes nothing, or a guard stops it
    violations: frozenset[str]
    messages: dict[str, str]


def try_fixes(spark: SparkSession, checks: ApprovedChecks, candidates: Sequence[Candidate]) -> list[list[Outcome]]:
    """Outcomes per candidate, under the row-level checks. A fix without steps shows the rows as they are."""
    cases = [(index, failing) for index, (_, sample) in enumerate(candidates) for failing in sample]
    outcomes: list[list[Outcome]] = [[] for _ in candidates]
    if not cases:
        return outcomes
    rows = _patched(spark, [fix for fix, _ in candidates], cases)
    present = {name for _, failing in cases for name in failing.cells}
    rules = [
        rule
        for rule in checks.blocking(contextual=False)
        if rule.function != "foreign_key" and present & set(checks.signatures[rule.signature_id].columns)
    ]
    checked = checks.apply(typed_view(rows, checks.types), rules)
    found = unpacked(checked, names=checks.signature_ids(F.col(ERRORS)), results=F.col(ERRORS))
    for row in found.select("case", "patch", "names", "results", misfits(cell, checks.required_types)).collect():
        index, failing = cases[row.case]
        messages = {result["name"]: result["message"] for result in row.results or ()}
        outcomes[index].append(Outcome(failing, row.patch, frozenset(row.names + row[4]), messages))
    return outcomes


def _patched(spark: SparkSession, fixes: list[Fix], cases: list[tuple[int, Failing]]) -> DataFrame:
    """`case`, `original` and `patch`. Steps that several signatures try are compiled once."""
    chains, columns = [_chain(fix) for fix in fixes], [fix.columns for fix in fixes]
    data = {
        "case": pa.array(range(len(cases))),
        "chain": pa.array([chains[index] for index, _ in cases]),
        "original": pa.array([failing.cells for _, failing in cases], CELLS),
        "columns": pa.array([columns[index] for index, _ in cases], NAMES),
        "texts": pa.array([list(map(failing.cells.get, columns[index])) for index, failing in cases], NAMES),
    }
    distinct = {chain: fix for chain, fix in zip(chains, fixes, strict=True) if fix.steps}
    tried = [F.when(F.col("chain") == chain, _texts_after(fix)) for chain, fix in distinct.items()]
    patch = F.map_from_arrays("columns", F.coalesce(*tried, F.lit(None).cast("array<string>")))
    return spark.createDataFrame(pa.table(data)).select("case", "original", patch.alias("patch"))


@lru_cache(maxsize=512)
def _texts_after(fix: Fix) -> Column:
    """Each pass tries much the same candidates, and building one takes hundreds of calls to the JVM."""
    before = {name: F.col("texts")[index] for index, name in enumerate(fix.columns)}
    return changed_texts(fix, before, lambda after: F.array(*after.values()))


def _chain(fix: Fix) -> str:
    """What a fix does to its columns' texts. With one column, the name does not matter."""
    steps = fix.describe() if len(fix.columns) > 1 else list(fix.steps.values())
    return digest([repr(steps), fix.may_drop, fix.inferred])
