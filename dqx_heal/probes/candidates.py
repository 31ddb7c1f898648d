"""Candidate fixes for a signature: transform search, shifts and nearest values."""

import re
from collections import Counter
from collections.abc import Iterator

from dqx_heal.fixes.evidence import known_templates, licensed
from dqx_heal.fixes.samples import Failing, Rows, Sample, Text
from dqx_heal.fixes.shapes import exact_shape
from dqx_heal.fixes.trial import Candidate
from dqx_heal.fixes.typos import respelled
from dqx_heal.model.fix import Fix
from dqx_heal.model.steps import AnyStep, MapValues, Move, Swap
from dqx_heal.probes.chains import chains_for

MAX_COLUMNS = 3  # searched per signature
MAX_SHIFTS = 3
_PARTS = (r"[\s,;|]+[^\s,;|]+$", r"^[^\s,;|]+[\s,;|]+")  # the last word, and the first


def _fix(sample: Sample, method: str, column: str, *steps: AnyStep) -> Fix:
    return Fix(signature=sample.signature.id, source="probe", method=method, steps={column: steps})


def searched(sample: Sample, rows: Rows) -> Iterator[Candidate]:
    for column in sample.signature.columns[:MAX_COLUMNS]:
        base = licensed(_fix(sample, "search", column), sample, rows)
        for chain in chains_for(sample.signature, column, sample.values(column), rows.passing(column)):
            strips = any(step.op.startswith("strip") for step in chain)
            yield base.but(steps={column: chain}, may_drop=base.may_drop if strips else ()), sample.failing


def nearest_values(sample: Sample, rows: Rows, protected: set[str]) -> Iterator[Candidate]:
    for column in [name for name in sample.signature.columns[:MAX_COLUMNS] if name not in protected]:
        templates = known_templates(sample, rows.passing(column))
        unknown = [value for value in sample.values(column) if value not in rows.passing(column).counts]
        mapping = {value: found for value in unknown if (found := respelled(value, templates)) and found != value}
        if mapping:
            yield _fix(sample, "nearest", column, MapValues(mapping=dict(mapping))), sample.failing


def shifted(sample: Sample, rows: Rows, protected: set[str]) -> Iterator[Candidate]:
    """Values that sit in a flagged column and look like those of an empty or flagged neighbour."""
    own = [(row, violations) for row, violations in rows.queued if sample.signature.id in violations][:100]
    for column in [name for name in sample.signature.columns[:1] if name not in protected]:
        votes: Counter[Move | Swap] = Counter()
        for row, violations in own:
            votes.update(_moves(row, column, rows.flagged(violations) - protected - {column}, rows))
        for step, _ in votes.most_common(MAX_SHIFTS):
            yield _fix(sample, "shift", column, step), [Failing(row, 1) for row, _ in own]


def _moves(row: Text, column: str, others: set[str], rows: Rows) -> Iterator[Move | Swap]:
    def belongs(text: str, name: str) -> bool:
        return exact_shape(text.strip(" ,;|")) in rows.passing(name).exact_shapes

    value = row.get(column) or ""
    for other in sorted(others) if value else ():
        if theirs := row.get(other):
            if belongs(value, other) and belongs(theirs, column):
                yield Swap(to=other)
        elif belongs(value, other):
            yield Move(to=other)
        else:
            yield from (
                Move(to=other, pattern=p) for p in _PARTS if (m := re.search(p, value)) and belongs(m[0], other)
            )
