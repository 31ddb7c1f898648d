"""Foreign keys that fail only through spacing or letter case."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from dqx_heal.judgement.lossless import LetterCase
from dqx_heal.judgement.sample import Failing
from dqx_heal.model.fix import Diagnosis, Fix
from dqx_heal.model.scope import Forms, joined
from dqx_heal.model.steps import AnyStep, Case, Trim, applied
from dqx_heal.model.violation import Signature

Key = tuple[str, ...]
# Mildest first.
NORMALISERS: dict[str, tuple[AnyStep, ...]] = {
    "trim": (Trim(),),
    "lower_trim": (Trim(), Case(op="lower")),
    "upper_trim": (Trim(), Case(op="upper")),
}


def _under(normaliser: str, key: Sequence[str | None]) -> Key:
    return tuple(applied({"v": NORMALISERS[normaliser]}, {"v": part})["v"] or "" for part in key)


def judge_foreign_key(
    signature: Signature, failing: Sequence[Failing], parents: Collection[Key], threshold: float
) -> Fix | Diagnosis:
    """`parents` are those that equal a sampled key but for spacing and case, and some others to show the casing."""
    children = Counter[Key]()
    for value in failing:
        children[tuple(value.cells[name] or "" for name in signature.columns)] += value.rows
    spellings: dict[str, dict[Key, set[Key]]] = {name: defaultdict(set) for name in NORMALISERS}
    for name in NORMALISERS:
        for parent in parents:
            spellings[name][_under(name, parent)].add(parent)

    def rows_that(name: str, meet: str) -> list[Key]:
        met = {child: spellings[name].get(_under(name, child), set()) for child in children}
        kinds = {
            c: "several" if len(p) > 1 else "clean" if p == {_under(name, c)} else "dirty" for c, p in met.items() if p
        }
        return [child for child, kind in kinds.items() if kind == meet]

    def count(name: str, meet: str) -> int:
        return sum(children[child] for child in rows_that(name, meet))

    total, best = children.total(), max(NORMALISERS, key=lambda name: count(name, "clean"))
    for name in NORMALISERS:
        if count(name, "clean") >= threshold * total and not count(name, "several"):
            return _judged(signature, name, rows_that(name, "clean"), parents, count(name, "clean") / total)
    if several := max(count(name, "several") for name in NORMALISERS):
        reason = f"{several} of {total} sampled rows match several parents once spacing and case are ignored"
    elif not count(best, "clean") and (dirty := count("lower_trim", "dirty")):
        reason = f"{dirty} of {total} sampled rows match a parent whose own spacing or case differs: fix the reference"
    else:
        reason = f"no parent: {best} matches {count(best, 'clean')} of {total} sampled rows, under {threshold:.0%}"
    rivals = [_fix(signature, best, confidence=0, evidence=reason)] if count(best, "clean") else []
    return Diagnosis(signature=signature.id, reason=reason, rivals=rivals)


def _judged(
    signature: Signature, name: str, matched: list[Key], parents: Collection[Key], share: float
) -> Fix | Diagnosis:
    evidence = f"after {name}, {share:.0%} of the sampled rows match exactly one parent"
    if name == "trim":
        return _fix(signature, name, evidence=evidence)
    cases = [LetterCase({parent[index] for parent in parents}) for index in range(len(signature.columns))]
    doubts = {
        child: verdict.words
        for child in matched
        for case, before, after in zip(cases, _under("trim", child), _under(name, child), strict=True)
        if before != after and not (verdict := case.verdict(before, after)).general
    }
    if sure := [child for child in matched if child not in doubts]:
        changes = {Forms().change(c, _under(name, c)) for c in sure} - {
            Forms().change(c, _under(name, c)) for c in doubts
        }
        forms = Forms(changes=sorted(changes)) if changes else None
        values = [joined(child) for child in sure if Forms().change(child, _under(name, child)) not in changes]
        return _fix(signature, name, evidence=evidence, forms=forms, only_values=sorted(values))
    reason = next(iter(doubts.values()))
    return Diagnosis(
        signature=signature.id, reason=reason, rivals=[_fix(signature, name, confidence=0, evidence=reason)]
    )


def _fix(signature: Signature, normaliser: str, **fields: object) -> Fix:
    steps = dict.fromkeys(signature.columns, NORMALISERS[normaliser])
    return Fix(signature=signature.id, source="probe", method="foreign_key", steps=steps).but(**fields)
