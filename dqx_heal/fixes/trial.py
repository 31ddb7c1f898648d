"""Trying candidate fixes on sampled values against the real checks, all in one query."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from dqx_heal.fixes.apply import changed_cells, typed_view, unpacked
from dqx_heal.fixes.fix import Fix
from dqx_heal.fixes.samples import Failing, Text
from dqx_heal.lakehouse.queue import CELLS, cell
from dqx_heal.lakehouse.text import TEXT_MAP, misfits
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
    chains = {_chain(fix): fix for fix, _ in candidates if fix.steps}
    data = {
        "case": pa.array(range(len(cases))),
        "chain": pa.array([_chain(candidates[index][0]) for index, _ in cases]),
        "original": pa.array([failing.cells for _, failing in cases], CELLS),
    }
    nothing = F.lit(None).cast(TEXT_MAP)
    tried = [F.when(F.col("chain") == name, changed_cells(fix)) for name, fix in chains.items()]
    rows = spark.createDataFrame(pa.table(data)).withColumn("patch", nothing)
    rows = rows.select("case", "original", F.coalesce(*tried, nothing).alias("patch"))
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


def _chain(fix: Fix) -> str:
    """Signatures on one column often try the same steps; those are compiled once."""
    return f"{fix.describe()} {fix.may_drop}"
