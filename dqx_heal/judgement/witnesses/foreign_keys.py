"""The witness for a foreign key that fails only through spacing or letter case: it then has exactly one parent.

A *child* is the key of a failing row, and a *parent* is a key of the table that it refers to.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dqx_heal.judgement.sample import Failing
from dqx_heal.judgement.texts import apply_to_value
from dqx_heal.judgement.vetoes import ChangeBasis, Vetoes
from dqx_heal.judgement.witnesses.lossless import CaseWitness
from dqx_heal.model.fix import Diagnosis, Fix
from dqx_heal.model.reasons import format_evidence as evidence
from dqx_heal.model.reasons.reason import Reason
from dqx_heal.model.scope import Forms, form_of_change, joined
from dqx_heal.model.steps import AnyStep, Case, Trim
from dqx_heal.model.violation import Signature

Key = tuple[str, ...]
TRIMMED = "without spaces around them"
SPELLINGS: dict[str, tuple[AnyStep, ...]] = {  # mildest first
    TRIMMED: (Trim(),),
    "in small letters and without spaces": (Trim(), Case(op="lower")),
    "in capitals and without spaces": (Trim(), Case(op="upper")),
}


@dataclass(frozen=True)
class _Matches:
    """The failing keys that meet parents under one spelling, with their numbers of rows."""

    spelling: str
    one_parent: Counter[Key]  # in capitals: ` c1` finds `C1`
    several_parents: Counter[Key]  # it finds both `C1` and `c1`
    untidy_parent: Counter[Key]  # it finds only `c1`, which `C1` would still not equal


def judge_foreign_key(
    signature: Signature, failing: Sequence[Failing], parents: Collection[Key], threshold: float
) -> Fix | Diagnosis:
    """Return the mildest respelling that gives a `threshold` share of the rows one parent, or say why none does.

    `parents` are the keys that equal a sampled key but for spacing and case, and some others to show their case.
    """
    children = Counter[Key]()
    for value in failing:
        children[tuple(value.cells[column] or "" for column in signature.columns)] += value.rows
    total = children.total()
    options = [_match(spelling, children, parents) for spelling in SPELLINGS]
    for matches in options:
        if matches.one_parent.total() >= threshold * total and not matches.several_parents:
            return _judge_spelling(signature, matches, parents, total)
    best = max(options, key=lambda matches: matches.one_parent.total())
    reason: Reason = evidence.NotInReference(rows=best.one_parent.total(), total=total, needed=threshold)
    if several := max(matches.several_parents.total() for matches in options):
        reason = evidence.MatchesSeveralParents(rows=several, total=total)
    elif not best.one_parent and (untidy := max(matches.untidy_parent.total() for matches in options)):
        reason = evidence.ReferenceIsUntidy(rows=untidy, total=total)
    rivals = [_fix(signature, best.spelling, confidence=0, evidence=reason)] if best.one_parent else []
    return Diagnosis(signature=signature.id, reason=reason, rivals=rivals)


def without_vetoed_values(fix: Fix, failing: Sequence[Failing], vetoes: Vetoes) -> Fix | Diagnosis:
    """Limit the fix to the sampled keys that no veto holds for, if one holds for any."""
    changes = [(value.cells, cells) for value in failing if (cells := fix.result(value.cells))]
    outcomes = [(before, vetoes.against_change(before, after, ChangeBasis.LOSSLESS)) for before, after in changes]
    if not (veto := next((veto for _, veto in outcomes if veto), None)):
        return fix
    allowed = sorted({joined([before[column] for column in fix.columns]) for before, veto in outcomes if not veto})
    return fix.replace(forms=None, only_values=allowed) if allowed else Diagnosis(signature=fix.signature, reason=veto)


def _respell(key: Key, spelling: str) -> Key:
    return tuple(apply_to_value(SPELLINGS[spelling], part) or "" for part in key)


def _match(spelling: str, children: Counter[Key], parents: Collection[Key]) -> _Matches:
    parents_by_spelling = defaultdict(set)
    for parent in parents:
        parents_by_spelling[_respell(parent, spelling)].add(parent)
    matches = _Matches(spelling, Counter(), Counter(), Counter())
    for child, rows in children.items():
        key = _respell(child, spelling)
        if len(parents_by_spelling[key]) > 1:
            matches.several_parents[child] = rows
        elif key in parents_by_spelling[key]:
            matches.one_parent[child] = rows
        elif parents_by_spelling[key]:
            matches.untidy_parent[child] = rows
    return matches


def _judge_spelling(signature: Signature, matches: _Matches, parents: Collection[Key], total: int) -> Fix | Diagnosis:
    """Limit the fix to the keys whose change of letter case is safe, going by how the parents are written."""
    spelling = matches.spelling
    reason = evidence.MatchesOneParent(spelling=spelling, share=matches.one_parent.total() / total)
    if spelling == TRIMMED:
        return _fix(signature, spelling, evidence=reason)
    doubts = _find_case_doubts(matches, parents, len(signature.columns))
    if len(doubts) == len(matches.one_parent):
        doubt = next(iter(doubts.values()))
        rival = _fix(signature, spelling, confidence=0, evidence=doubt)
        return Diagnosis(signature=signature.id, reason=doubt, rivals=[rival])
    forms, values = _scope_without(doubts, matches)
    return _fix(signature, spelling, evidence=reason, forms=forms, only_values=values)


def _find_case_doubts(matches: _Matches, parents: Collection[Key], key_length: int) -> dict[Key, Reason]:
    """Return the matched keys whose change of letter case is not safe for every value of its form, and why."""
    witnesses = [CaseWitness({parent[index] for parent in parents}) for index in range(key_length)]
    doubts = {}
    for child in matches.one_parent:
        parts = zip(witnesses, _respell(child, TRIMMED), _respell(child, matches.spelling), strict=True)
        for witness, before, after in parts:
            if before != after and not (verdict := witness.verdict(before, after)).covers_unsampled:
                doubts[child] = verdict.reason
    return doubts


def _scope_without(doubted: Collection[Key], matches: _Matches) -> tuple[Forms | None, list[str]]:
    """Return the `forms` and `only_values` for a fix of the other matched keys. It covers a key that is in either.

    `c17` to `C17` gives the form `a99` to `A99`, which also covers keys outside the sample. But if a doubted key has
    that form too, then `c17` is listed as a value instead.
    """
    form_of = {
        child: form_of_change(child, _respell(child, matches.spelling), with_letters=False)
        for child in matches.one_parent
    }
    safe_keys = [child for child in matches.one_parent if child not in doubted]
    safe_forms = {form_of[child] for child in safe_keys} - {form_of[child] for child in doubted}
    values = sorted(joined(child) for child in safe_keys if form_of[child] not in safe_forms)
    return (Forms(changes=sorted(safe_forms)) if safe_forms else None), values


def _fix(signature: Signature, spelling: str, **fields: object) -> Fix:
    steps = dict.fromkeys(signature.columns, SPELLINGS[spelling])
    return Fix(signature=signature.id, source="probe", method="foreign_key", steps=steps).replace(**fields)
