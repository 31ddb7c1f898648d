"""Turns candidate fixes into those that may merge, each limited to the values that a witness vouches for.

A fix goes through these methods of `Judge`, in this order:

    candidate           Apply it to each sampled failing value, and get the witnesses' verdict on each change
    put_to_trial        Run the real checks on the results
    choose              Where several fixes can mend one value, pick one
    narrow_to_accepted  Narrow the fix to the values that it won, and to unsampled values that look like them
    beyond_the_sample   Keep it away from unsampled rows that might veto it. If that cannot be done, use `row_by_row`
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial, reduce

from dqx_heal.judgement.sample import Failing, Sample, Trial, WaitingRow
from dqx_heal.judgement.vetoes import ChangeBasis, Vetoes
from dqx_heal.judgement.witnesses.column_witnesses import Witnesses
from dqx_heal.judgement.witnesses.garbling import Damage
from dqx_heal.judgement.witnesses.shifts import Shift, resemblance
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model import steps as s
from dqx_heal.model.base import TextRow
from dqx_heal.model.fix import Diagnosis, Fix, RowFix
from dqx_heal.model.lesson import LESSON
from dqx_heal.model.reasons import value_evidence as evidence
from dqx_heal.model.reasons.reason import combine
from dqx_heal.model.scope import Forms, OtherCells, form_of_change, joined
from dqx_heal.model.shapes import letters_of

TYPO = "nearest"  # the method of a fix that maps values to the known ones that are spelt most like them
_SPACING = (s.Trim, s.CollapseSpaces)  # a fix of these steps alone is safe for a value of any form
_KEEPS_CONTENT = (*_SPACING, s.Case, s.Strip, s.ReformatDate, s.ReformatNumber, s.Move, s.Swap)


@dataclass(eq=False)
class Change:
    """What a candidate does to one sampled value."""

    failing: Failing  # the value, with its number of rows and the ids of the fixes already `tried` on it
    before: list[str | None]  # the cells of the fix's columns
    after: list[str | None]
    row: TextRow  # all the sampled cells, after the change
    verdict: Verdict
    basis: ChangeBasis  # where the new value comes from, which decides the vetoes that apply
    passes: bool = False  # whether the result passes the checks. `put_to_trial` sets it

    @property
    def value_key(self) -> tuple[object, ...]:
        """Identify the sampled value, for which candidates compete."""
        return (*sorted((name, value or "") for name, value in self.failing.cells.items()), self.failing.tried)


@dataclass
class Candidate:
    """A fix that is being considered, with what it does to each sampled value."""

    fix: Fix
    changes: list[Change] = field(default_factory=list)


class Judge:
    """Weighs candidates on one sample. `min_confidence` is the confidence from which a fix may merge."""

    def __init__(self, sample: Sample, min_confidence: float, damage: Damage | None = None) -> None:
        self.sample = sample
        self.min_confidence = min_confidence
        self.vetoes = Vetoes(sample)
        self.witnesses = cache(lambda rule, column: Witnesses(sample, sample.signatures[rule], column, damage))

    def candidate(self, fix: Fix) -> Candidate:
        """Return the fix with the witnesses' verdict on each sampled value that it changes."""
        moves = [step for step in _steps_of(fix) if isinstance(step, s.Move | s.Swap)]
        if not moves:
            return self.weigh(fix, partial(self._ask_witnesses, fix))
        shift = Shift(self.sample, fix.columns[0], moves[0].to)
        candidate = Candidate(fix)
        for row in self.sample.waiting:  # a move involves a second cell, so each row is judged by itself
            if fix.signature in row.open:
                verdict_on = partial(self._judge_move, shift, self.sample.flagged(row.violations))
                whole_row = Failing(row.cells, rows=1, tried=row.tried)
                candidate.changes += self.weigh(fix, verdict_on, values=[whole_row]).changes
        return candidate

    def weigh(
        self,
        fix: Fix,
        verdict_on: Callable[[TextRow, TextRow], Verdict],
        basis: ChangeBasis | None = None,
        values: Iterable[Failing] | None = None,
    ) -> Candidate:
        """Return the fix with `verdict_on(cells before, cells after)` for each value that it changes.

        A veto overrides the verdict. `values` are by default all the sampled values that fail the fix's rule.
        """
        candidate = Candidate(fix)
        columns = fix.columns
        for failing in self.sample.failing.get(fix.signature, ()) if values is None else values:
            row = s.apply_steps(fix.steps, failing.cells)
            before = [failing.cells.get(column) for column in columns]
            after = [row.get(column) for column in columns]
            if before == after or fix.id in failing.tried:
                continue
            verdict = verdict_on(failing.cells, row)
            change_basis = basis or (ChangeBasis.LOSSLESS if verdict.confidence == 1 else ChangeBasis.READING)
            if verdict.confidence and (veto := self.vetoes.against_change(failing.cells, row, change_basis)):
                verdict = Verdict(veto)
            candidate.changes.append(Change(failing, before, after, row, verdict, change_basis))
        return candidate

    def _ask_witnesses(self, fix: Fix, before: TextRow, after: TextRow) -> Verdict:
        verdicts = []
        for column in _changed(before, after):
            if column not in self.sample.signatures[fix.signature].columns:
                return Verdict(evidence.ChangesUnflaggedCell(column=column))
            formats = [step.from_format for step in fix.steps[column] if isinstance(step, s.ReformatDate)]
            verdicts.append(self.witnesses(fix.signature, column).verdict(before.get(column), after[column], formats))
        return reduce(Verdict.along_with, verdicts)

    def _judge_move(self, shift: Shift, flagged: Collection[str], before: TextRow, after: TextRow) -> Verdict:
        changed = set(_changed(before, after))
        if unflagged := changed - set(flagged):
            return Verdict(evidence.ChangesUnflaggedCell(column=min(unflagged)))
        if protected := changed & self.sample.protected:
            return Verdict(evidence.MovesProtectedCell(column=min(protected)))
        if changed != {shift.source, shift.destination}:
            return Verdict(evidence.MovesTooMuch())
        return shift.verdict(before, after)

    def put_to_trial(self, candidates: Sequence[Candidate], trial: Trial) -> None:
        """Run the checks on all the candidates' results at once, and set `passes` on each change."""
        changes = [(candidate.fix.columns, change) for candidate in candidates for change in candidate.changes]
        rows = {tuple(change.row.items()): change.row for _, change in changes}
        violations = dict(zip(rows, trial(list(rows.values())) if rows else [], strict=True))
        for columns, change in changes:
            change.passes = self.sample.changed_cells_pass(change.row, columns, violations[tuple(change.row.items())])

    def choose(self, candidates: Sequence[Candidate]) -> list[tuple[Candidate, list[Change]]]:
        """Give each sampled value to the best of one signature's candidates that may merge it."""
        offers = []
        for position, candidate in enumerate(candidates):
            for change in candidate.changes:
                if change.passes and change.verdict.confidence >= self.min_confidence:
                    offers.append(((*_precedence(self.sample, candidate, change), position), change))
        worst_first = sorted(offers, key=lambda offer: offer[0], reverse=True)
        best_by_value = {change.value_key: change for _, change in worst_first}  # a better offer overwrites a worse
        winners = set(best_by_value.values())
        won = [(candidate, [change for change in candidate.changes if change in winners]) for candidate in candidates]
        return [(candidate, changes) for candidate, changes in won if changes]

    def narrow_to_accepted(self, candidate: Candidate, accepted: Sequence[Change]) -> Fix:
        """Return the fix for the accepted values, and for unsampled ones of a form in which none was refused.

        A verdict on `€4.50` may cover an unsampled `€7.25`, unless it would then cover a refused `€9.99` too.
        """
        fix = candidate.fix
        accepted_values = {joined(change.before) for change in accepted}
        refused = [change for change in candidate.changes if joined(change.before) not in accepted_values]
        covering = [change for change in accepted if change.verdict.covers_unsampled]
        weakest = min((change.verdict for change in accepted), key=lambda verdict: verdict.confidence)
        fix = fix.replace(
            confidence=min(fix.confidence, weakest.confidence),
            evidence=combine(fix.evidence, weakest.reason),
            needs=self._rules_on_other_columns(fix),
        )
        only_fixes_spacing = all(isinstance(step, _SPACING) for step in _steps_of(fix))
        suits_any_value = only_fixes_spacing and not refused and len(covering) == len(accepted)
        if not suits_any_value:
            forms = _forms_to_cover(fix, covering, refused)
            uncovered = {joined(c.before) for c in accepted if not (forms and forms.covers(c.before, c.after))}
            fix = fix.replace(forms=forms, only_values=sorted(uncovered))
        return fix.replace(except_rows=self._vetoed_rows(fix, accepted))

    def _rules_on_other_columns(self, fix: Fix) -> list[str]:
        """Return the rules that flag the other column of a move. A row must violate one of them too."""
        others = set(fix.columns) - set(self.sample.signatures[fix.signature].columns)
        return sorted(name for name in self.sample.signatures if others & self.sample.flagged([name]))

    def _vetoed_rows(self, fix: Fix, accepted: Sequence[Change]) -> list[str]:
        """Return the ids of the sampled rows that the fix must skip, because of their other cells or a mark."""
        basis = _basis_of(accepted)
        if not any(map(self.vetoes.may_depend_on_row, fix.columns)):
            return []
        rows = (row for row in self.sample.waiting if fix.signature in row.open)
        result = cache(lambda *values: fix.result(dict(zip(fix.columns, values, strict=True))))
        fixed = ((row, result(*map(row.cells.get, fix.columns))) for row in rows)
        return [row.row_id for row, cells in fixed if cells and self.vetoes.against_row(row, cells, basis)]

    def beyond_the_sample(self, fix: Fix, accepted: Sequence[Change]) -> Fix | None:
        """Return the fix in a form that is safe for unsampled rows too, or None if each row must be looked at.

        Say it reads `04/05/2026` day first. A row from the `US` would object, but `except_rows` names only sampled
        rows. So if some rows were not sampled, the fix gets a condition: the countries that do not object.
        """
        if fix.signature not in self.sample.lacks_rows:
            return fix  # all of the rule's rows were sampled
        basis = _basis_of(accepted)
        fix = fix.replace(except_rows=sorted({*fix.except_rows, *self.vetoes.find_rows_marked_wrong(fix, basis)}))
        conditions = []
        for index, column in enumerate(fix.columns):
            changes = {(change.before[index] or "", after) for change in accepted if (after := change.after[index])}
            conditions.append(self.vetoes.condition_on_other_cells(column, changes, basis))
        any_row = OtherCells()  # the empty condition
        if all(condition == any_row for condition in conditions):
            return fix
        condition = conditions[0]
        if len(conditions) > 1 or condition is None:  # we do not combine the conditions of several columns
            return None
        fixes_a_sampled_row = any(condition.admit(row.cells) and fix.result(row.cells) for row in self._rows_for(fix))
        return fix.replace(other_cells=condition) if fixes_a_sampled_row else None

    def row_by_row(self, fix: Fix) -> list[RowFix]:
        """Return the new cells for each sampled row, as a tabled fix with the same id. Other rows are left alone."""
        tabled = fix.replace(tabled=True, known_as=fix.id)
        return [
            row.fixed_by(tabled, cells, fix.confidence, fix.evidence)
            for row in self._rows_for(fix)
            if (cells := fix.result(row.cells)) and (not fix.needs or set(fix.needs) & set(row.violations))
        ]

    def _rows_for(self, fix: Fix) -> list[WaitingRow]:
        return [row for row in self.sample.waiting if fix.signature in row.open and row.row_id not in fix.except_rows]


def _basis_of(changes: Sequence[Change]) -> ChangeBasis:
    """Return the basis that the changes share, or else the one to which most vetoes apply."""
    bases = {change.basis for change in changes}
    return ChangeBasis.READING if len(bases) > 1 else bases.pop()


def _precedence(sample: Sample, candidate: Candidate, change: Change) -> tuple[bool, bool, int]:
    """Return a sort key that is lowest for the best change.

    A person's word beats all else, and a typo fix loses to any other. Then the result most like the good values wins.
    """
    good = sample.good_values(candidate.fix.columns[0])
    return (
        change.basis is not ChangeBasis.GIVEN,
        candidate.fix.method == TYPO,
        -resemblance(change.after[0] or "", good),
    )


def as_rival(fix: Fix, changes: Sequence[Change]) -> Fix:
    """Return the fix for these doubted values, with the commonest doubt, for a person to accept or not."""
    verdict = Counter(change.verdict for change in changes).most_common(1)[0][0]
    doubt = evidence.TooFewTrials(evidence=verdict.reason) if verdict.confidence else verdict.reason
    return fix.replace(
        confidence=min(fix.confidence, verdict.confidence),
        evidence=combine(doubt, fix.evidence),
        only_values=sorted({joined(change.before) for change in changes}),
    )


def weigh_proposals(
    sample: Sample, proposed: Sequence[Fix], trial: Trial, min_confidence: float
) -> list[Fix | Diagnosis]:
    """Judge a model's fixes by the same witnesses as our own.

    A fix that they vouch for is returned even if it fails the checks, so that the failure counts as an attempt.
    """
    judge = Judge(sample, min_confidence)
    candidates = [judge.candidate(fix) for fix in proposed]
    judge.put_to_trial(candidates, trial)
    outcomes: list[Fix | Diagnosis] = []
    for candidate in candidates:
        signature = candidate.fix.signature
        accepted = [change for change in candidate.changes if change.verdict.confidence >= min_confidence]
        doubted = [change for change in candidate.changes if change.verdict.confidence < min_confidence]
        if accepted and (fix := judge.beyond_the_sample(judge.narrow_to_accepted(candidate, accepted), accepted)):
            outcomes.append(fix)
        else:  # an unsampled row may object, and a model's steps cannot go row by row
            doubted = candidate.changes
        if doubted:
            rival = as_rival(candidate.fix, doubted)
            rivals = [rival] if any(change.passes for change in doubted) else []
            reason = evidence.ModelsFixDoubted(doubt=rival.evidence)
            outcomes.append(Diagnosis(signature=signature, reason=reason, rivals=rivals))
        elif not accepted:
            outcomes.append(Diagnosis(signature=signature, reason=evidence.ModelsFixIsIdle()))
    return outcomes


def _steps_of(fix: Fix) -> list[s.AnyStep]:
    return [step for chain in fix.steps.values() for step in chain]


def is_mapping(fix: Fix) -> bool:
    return any(isinstance(step, s.MapValues) for step in _steps_of(fix))


def _changed(before: TextRow, after: TextRow) -> list[str]:
    return [column for column in after if after[column] != before.get(column)]


def _forms_to_cover(fix: Fix, covering: Sequence[Change], refused: Sequence[Change]) -> Forms | None:
    """Return the scope by which the fix reaches unsampled values, or None if it may reach none.

    The scope lists pairs of forms, such as `99,99` to `99.99`: those of the `covering` changes, less any pair that
    would also let a `refused` change through.
    """
    if is_mapping(fix):
        return None
    settings = _forms_settings(fix, covering)

    def pair_of(change: Change) -> str:
        return form_of_change(change.before, change.after, settings.with_letters)

    def scope_with(pairs: Iterable[str]) -> Forms:
        return settings.model_copy(update={"changes": tuple(sorted(pairs))})

    pairs = set(map(pair_of, covering))
    widest = scope_with(pairs)
    # A refused change that the bounds or the guard keep out anyway does not rule out its pair.
    unsafe_pairs = {pair_of(change) for change in refused if widest.covers(change.before, change.after)}
    safe_pairs = pairs - unsafe_pairs
    return scope_with(safe_pairs) if safe_pairs else None


def _forms_settings(fix: Fix, covering: Sequence[Change]) -> Forms:
    """Return how strictly an unsampled value must match the `covering` changes, as a scope with no pairs yet."""
    steps = _steps_of(fix)
    only_moves = all(isinstance(step, s.Move | s.Swap) for step in steps)
    changes_letters = any(letters_of(joined(c.before)) != letters_of(joined(c.after)) for c in covering)
    may_drop_content = fix.method != LESSON and not all(isinstance(step, _KEEPS_CONTENT) for step in steps)
    bounds = [change.verdict.bounds for change in covering if change.verdict.bounds]
    return Forms(
        with_letters=changes_letters and not only_moves,  # `5 kg` to `5` then says nothing about `5 lb`
        guarded=may_drop_content,  # each result is then checked for lost digits and letters
        bounds=(max(low for low, _ in bounds), min(high for _, high in bounds)) if bounds else None,  # their overlap
    )
