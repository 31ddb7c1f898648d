"""Bounded samples of what fails and what passes. Each takes one Spark query for all signatures."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.fixes.apply import first_with_method
from dqx_heal.fixes.shapes import as_number, exact_shape, shape, shape_column
from dqx_heal.lakehouse.queue import cell
from dqx_heal.lakehouse.text import names, overlaid
from dqx_heal.model.fix import DEDUPE_LOST, DEDUPE_TIED, REJECT
from dqx_heal.model.violation import Signature

MAX_VALUES = 400  # distinct failing values per signature
MAX_CELLS = 200_000  # in a sample of whole rows
Text = dict[str, str | None]


@dataclass(frozen=True)
class Failing:
    """One distinct failing value, as the cells that its rule reads."""

    cells: Text
    rows: int
    tried: tuple[str, ...] = ()


@dataclass
class Sample:
    signature: Signature
    failing: list[Failing] = field(default_factory=list)

    def values(self, column: str) -> list[str]:
        return list(dict.fromkeys(value for f in self.failing if (value := f.cells.get(column)) is not None))


@dataclass(frozen=True)
class Passing:
    """A sample of one column's values that no check flags."""

    counts: Counter[str]

    @cached_property
    def shapes(self) -> set[str]:
        return set(map(shape, self.counts))

    @cached_property
    def exact_shapes(self) -> set[str]:
        return set(map(exact_shape, self.counts))

    @cached_property
    def numbers(self) -> list[float]:
        return sorted(number for value in self.counts.elements() if (number := as_number(value)) is not None)


@dataclass(frozen=True)
class Rows:
    """Samples of whole rows: from the target, and from the queue with their violations."""

    target: list[Text]
    queued: list[tuple[Text, list[str]]]
    signatures: Mapping[str, Signature]

    @cached_property
    def _passing(self) -> dict[str, Passing]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for row, violations in [*((row, []) for row in self.target), *self.queued]:
            flagged = self.flagged(violations)
            for name, value in row.items():
                if value and name not in flagged:
                    counts[name][value] += 1
        return {name: Passing(counted) for name, counted in counts.items()}

    @cached_property
    def shaky(self) -> set[str]:
        """Columns that are flagged in more than a twentieth of the sampled rows."""
        flagged = Counter(name for _, violations in self.queued for name in self.flagged(violations))
        return {name for name, count in flagged.items() if count > (len(self.target) + len(self.queued)) / 20}

    def flagged(self, violations: Sequence[str]) -> set[str]:
        return {name for v in violations if v in self.signatures for name in self.signatures[v].columns}

    def passing(self, column: str) -> Passing:
        return self._passing.get(column) or Passing(Counter())


def with_open(rows: DataFrame, signatures: Mapping[str, Signature]) -> DataFrame:
    """Add `open` to rows with `changes`: the violations that no change addresses or touches."""
    flagged = F.create_map(*[c for s in signatures.values() for c in (F.lit(s.id), names(s.columns))])

    def is_open(violation: Column) -> Column:
        def covers(entry: Column) -> Column:
            touches = F.arrays_overlap(F.map_keys(entry["cells"]), F.try_element_at(flagged, violation))
            return (entry["signature"] == violation) | touches.eqNullSafe(True)

        return ~F.exists("changes", covers)

    addressed = F.size(F.array_except("violations", "changes.signature")) == 0
    settled = addressed | first_with_method(REJECT, DEDUPE_LOST, DEDUPE_TIED).isNotNull()
    left = F.when(F.size("changes") == 0, F.col("violations")).when(settled, names([]))
    return rows.withColumn("open", left.otherwise(F.filter("violations", is_open)))


def _stratum(value: Column) -> Column:
    """Values that could lead to different conclusions: by shape, by unit, and by which number exceeds 12."""
    unit = F.when(value.rlike(r"^[\d\W]*\d[\d\W]*\D{1,12}$|^\D{1,4}[\d\W]+$"), F.regexp_replace(value, r"[\d\W]", ""))
    large = [value.rlike(rf"^{skip}(1[3-9]|[2-9]\d)\D").cast("string") for skip in ("", r"\d+\D")]
    return F.concat_ws(" ", shape_column(value), unit, *large)


def failing_values(open_rows: DataFrame, signatures: Sequence[Signature]) -> dict[str, Sample]:
    """Distinct failing values, taken from each stratum in turn, commonest first."""
    if not signatures:
        return {}
    own = {s.id: F.array(*map(cell, dict.fromkeys(s.columns + s.involved))) for s in signatures}
    cells = F.coalesce(*[F.when(F.col("violation") == name, value) for name, value in own.items()])
    # From a plain `explode` Spark infers a filter, into which it copies every fix's expression dozens of times.
    counted = (
        open_rows.select("original", "patch", "tried", F.explode_outer("open").alias("violation"))
        .where(F.col("violation").isNotNull())
        .select("violation", cells.alias("cells"), "tried")
        .groupBy("violation", "cells", "tried")
        .count()
        .where(F.col("cells").isNotNull())
        .withColumn("stratum", _stratum(F.col("cells")[0]))
    )
    order = F.desc("count"), F.xxhash64("cells")
    turn = F.row_number().over(Window.partitionBy("violation", "stratum").orderBy(*order))
    place = F.row_number().over(Window.partitionBy("violation").orderBy("turn", *order))
    chosen = counted.withColumn("turn", turn).where(F.col("turn") <= MAX_VALUES).withColumn("place", place)
    by_id = {signature.id: signature for signature in signatures}
    samples: dict[str, Sample] = {}
    for row in sorted(chosen.where(F.col("place") <= MAX_VALUES).collect(), key=lambda r: (r.violation, r.place)):
        signature = by_id[row.violation]
        text = dict(zip(dict.fromkeys(signature.columns + signature.involved), row.cells, strict=True))
        samples.setdefault(signature.id, Sample(signature)).failing.append(
            Failing(text, row["count"], tuple(row.tried))
        )
    return samples


def whole_rows(
    target: DataFrame, queued: DataFrame, signatures: Mapping[str, Signature], width: int, wanted: Sequence[str]
) -> Rows:
    """`target` has one text map per row. A second look at the queue finds the rarer `wanted` signatures."""
    limit = max(MAX_CELLS // width // 4, 100)
    current = queued.select(overlaid(F.col("original"), F.col("patch")), "violations")
    rows = current.limit(limit).collect()
    seen = Counter(violation for row in rows for violation in row[1])
    if len(rows) == limit and (rare := [name for name in wanted if seen[name] < 20]):
        rows += current.where(F.arrays_overlap("violations", names(rare))).limit(limit).collect()
    return Rows([row[0] for row in target.limit(2 * limit).collect()], [(row[0], row[1]) for row in rows], signatures)
