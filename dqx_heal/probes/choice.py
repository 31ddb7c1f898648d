"""Choosing among tried candidates: the mildest that the evidence supports, or none."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from dqx_heal.fixes.evidence import CONVINCING, cleared, weigh
from dqx_heal.fixes.samples import Rows, Sample
from dqx_heal.fixes.trial import Outcome
from dqx_heal.fixes.typos import folded
from dqx_heal.model.fix import Diagnosis, Fix

MAX_FIXES = 6
MAX_RIVALS = 3
Results = dict[str, dict[str, str | None]]  # changed cells, by the sampled value's identity


def _results(fix: Fix, passed: Sequence[Outcome]) -> Results:
    first = fix.columns[0]
    in_scope = [o for o in passed if fix.only_values is None or o.failing.cells.get(first) in fix.only_values]
    return {repr((first, o.failing.cells.get(first))): o.after or {} for o in in_scope if fix.id not in o.failing.tried}


def _mildness(fix: Fix, passed: Sequence[Outcome], rows: Rows) -> tuple[bool, float, float, int]:
    """Sorts first what yields known values, then what changes least."""
    cells = [
        (name, o.failing.cells.get(name) or "", new or "") for o in passed for name, new in (o.after or {}).items()
    ]
    known = sum(new in rows.passing(name).counts for name, _, new in cells) / len(cells)
    edits = sum(Levenshtein.distance(old, new) for _, old, new in cells) / len(cells)
    return fix.method == "nearest", -round(known, 1), round(edits), sum(map(len, fix.steps.values()))


def _contradicts(ours: Results, theirs: Results) -> bool:
    def meaning(cells: dict[str, str | None]) -> dict[str, object]:
        return {name: _meaning(value or "") for name, value in cells.items()}

    return any(meaning(ours[value]) != meaning(theirs[value]) for value in ours.keys() & theirs.keys())


def _meaning(text: str) -> object:
    try:
        return float(text)
    except ValueError:
        return folded(text)


def choose(
    sample: Sample, tried: Sequence[tuple[Fix, Sequence[Outcome]]], rows: Rows
) -> tuple[list[Fix], Diagnosis | None]:
    """Fixes in order of precedence, and the doubtful ones as rivals for a person."""
    weighed = [(weigh(fix, sample, o, rows), passed) for fix, o in tried if (passed := cleared(fix, sample, o, rows))]
    ranked = [
        (fix, _results(fix, passed)) for fix, passed in sorted(weighed, key=lambda p: _mildness(p[0], p[1], rows))
    ]
    convincing = [(fix, results) for fix, results in ranked if fix.confidence >= CONVINCING]
    chosen: list[Fix] = []
    rivals: list[Fix] = []
    covered: set[str] = set()
    for fix, results in convincing:
        if any(other.method == fix.method and _contradicts(results, theirs) for other, theirs in convincing):
            rivals.append(fix.but(evidence=f"another fix also passes and gives other values; {fix.evidence}"))
        elif results.keys() - covered and len(chosen) < MAX_FIXES:
            chosen.append(fix)
            covered |= results.keys()
    for fix, results in ranked:
        guesses = fix.only_values is not None and any(
            step.op.startswith("reformat") for step in fix.steps[fix.columns[0]]
        )
        if guesses or (fix.confidence < CONVINCING and results.keys() - covered):
            rivals.append(fix.but(only_values=None))
    if not rivals:
        return chosen, None
    reason = "; ".join(rivals[0].evidence.split("; ")[:-1])
    return chosen, Diagnosis(signature=sample.signature.id, reason=reason, rivals=tuple(rivals[:MAX_RIVALS]))
