"""Measured confidence: how far the data supports a fix, whoever proposed it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dqx_heal.fixes.affixes import Licence, licences
from dqx_heal.fixes.readings import date_reading, number_reading
from dqx_heal.fixes.samples import Passing, Rows, Sample
from dqx_heal.fixes.shapes import as_number, exact_shape, shape
from dqx_heal.fixes.trial import Outcome
from dqx_heal.fixes.typos import respelled, template
from dqx_heal.model import steps as s
from dqx_heal.model.fix import Fix

CONVINCING = 0.8  # a probe abstains below this
DOUBTFUL = 0.5
Pair = tuple[str, str]
Finding = tuple[float, str]


def known_templates(sample: Sample, passing: Passing) -> set[str]:
    """What a typo may be corrected to: the allowed values, or else the frequent passing ones."""
    counts = Counter(template(value) for value in passing.counts.elements())
    return set(map(template, sample.signature.allowed)) or {text for text, count in counts.items() if count >= 3}


def licensed(fix: Fix, sample: Sample, rows: Rows) -> Fix:
    """The fix, allowed past the guards to drop units and affixes. `weigh` then prices what it dropped."""
    found = [x for name in fix.steps for x in licences(name, sample.values(name), rows.passing(name))]
    return fix.but(may_drop=tuple(text for licence in found for text in licence.all_texts))


def cleared(fix: Fix, sample: Sample, outcomes: Sequence[Outcome], rows: Rows) -> list[Outcome]:
    """The outcomes in which the changed cells pass every rule that could be tried on them."""

    def concerns(violation: str, outcome: Outcome) -> bool:
        signature = rows.signatures.get(violation)
        triable = signature and set(signature.involved) <= set(outcome.failing.cells)
        return bool(signature and triable and set(signature.columns) & set(fix.columns))

    def familiar(name: str, value: str | None) -> bool:
        passing = rows.passing(name)
        is_code = not sample.signature.contextual and any(map(str.isdigit, value or ""))
        return value in passing.counts or (is_code and exact_shape(value or "") in passing.exact_shapes)

    passed = [o for o in outcomes if o.after is not None and not any(concerns(v, o) for v in o.violations)]
    if _passing_proves_little(fix, sample):
        return [o for o in passed if all(familiar(name, value) for name, value in (o.after or {}).items())]
    return passed


def _passing_proves_little(fix: Fix, sample: Sample) -> bool:
    """A rule that needs other rows cannot be tried on a sample, and one that only forbids is easily evaded."""
    harmless = s.Trim | s.CollapseSpaces | s.Move | s.Swap
    respells = not all(isinstance(step, harmless) for chain in fix.steps.values() for step in chain)
    return sample.signature.contextual or (respells and not sample.signature.describes_form)


@dataclass(frozen=True)
class _Column:
    """One column's sampled values before and after a fix."""

    name: str
    steps: tuple[s.AnyStep, ...]
    pairs: list[Pair]
    sample: Sample
    passing: Passing
    vouched: bool  # a model read the values and also holds the dropped text to be junk

    def findings(self) -> Iterator[Finding]:
        yield from self._dropped()
        yield from self._fit()
        for step in self.steps:
            if isinstance(step, s.Pad):
                yield self._padding()
            elif isinstance(step, s.MapValues):
                yield self._mapping()
            elif isinstance(step, s.RegexpReplace | s.RegexpExtract | s.Strip):
                yield from self._regrouping()

    def _known(self, value: str) -> bool:
        return value in self.passing.counts or value in self.sample.signature.allowed

    def _dropped(self) -> Iterator[Finding]:
        def drops(licence: Licence, before: str, after: str) -> bool:
            return any(before.lower().count(text) > after.lower().count(text) for text in licence.all_texts)

        if any(isinstance(step, s.RegexpReplace | s.RegexpExtract | s.Strip) for step in self.steps):
            for licence in licences(self.name, self.sample.values(self.name), self.passing):
                if any(drops(licence, *pair) for pair in self.pairs):
                    yield 0.85 if licence.constant and self.vouched else licence.confidence, licence.evidence

    def _fit(self) -> Iterator[Finding]:
        """White space is never information, and a list or a date format says itself what fits."""
        exact = all(isinstance(step, s.Trim | s.CollapseSpaces | s.ReformatDate | s.MapValues) for step in self.steps)
        if exact or not self.passing.counts:
            return
        numeric = bool(self.passing.numbers)
        fitting = sum(
            self._known(after) or shape(after) in self.passing.shapes or (numeric and as_number(after) is not None)
            for _, after in self.pairs
        )
        if len(self.passing.counts) >= 3 and fitting < len(self.pairs):
            share = fitting / len(self.pairs)
            yield 0.6 + 0.38 * share, f"{share:.0%} of the results look like passing values"

    def _padding(self) -> Finding:
        zeros = max(len(after) - len(after.lstrip("0")) for _, after in self.pairs)
        alike = sum(value.startswith("0" * zeros) for value in self.passing.counts)
        if alike >= 3 and len(self.pairs) >= 3 and alike >= len(self.passing.counts) / 20:
            return 0.85, f"{alike} passing values begin with as many zeros"
        return DOUBTFUL, "nothing shows that leading zeros were lost"

    def _mapping(self) -> Finding:
        templates = known_templates(self.sample, self.passing)
        others = [pair for pair in self.pairs if respelled(pair[0], templates) != pair[1]]
        if others:
            return DOUBTFUL, f"{len(others)} of the mapped values are no plain misspelling of their result"
        return 0.9, "each value is close to one known value only, and is not a word itself"

    def _regrouping(self) -> Iterator[Finding]:
        """`U.K.` is not `UK`, nor `10-20` `1020`, unless the passing values say so."""
        for before, after in self.pairs:
            groups = [re.findall(r"[^\W_]+", text.casefold()) for text in (before, after)]
            joined = "".join(groups[0]) == "".join(groups[1])
            if not joined or groups[0] == groups[1] or (self._known(after) and not after.isdigit()):
                continue
            code = sum(map(str.isdigit, after)) >= (6 if as_number(after) is not None else 1)
            fixed = len(self.passing.exact_shapes) <= 3 and exact_shape(after) in self.passing.exact_shapes
            if not (code and (fixed or (not self.passing.counts and _one_shape(self.pairs)))):
                yield DOUBTFUL, "it joins or splits parts of a value, and no fixed layout calls for that"
                return


def _one_shape(pairs: list[Pair]) -> bool:
    return len(pairs) >= 3 and len({exact_shape(after) for _, after in pairs}) == 1


def weigh(fix: Fix, sample: Sample, outcomes: Sequence[Outcome], rows: Rows) -> Fix:
    """The fix with its measured confidence, its evidence and the scope that the evidence covers."""
    passed = cleared(fix, sample, outcomes, rows)
    findings: list[Finding] = []
    undecided: set[str] = set()
    for name, steps in fix.steps.items():
        pairs = [(b, a) for o in passed if (b := o.failing.cells.get(name)) and (a := (o.after or {}).get(name))]
        if any(isinstance(step, s.Move | s.Swap) for step in steps):
            findings.append(_shift(fix, passed, rows))
        if pairs:
            findings += _Column(name, steps, pairs, sample, rows.passing(name), fix.source != "probe").findings()
        for step in (step for step in steps if isinstance(step, s.ReformatDate | s.ReformatNumber)):
            values, changed = sample.values(name), [before for before, _ in pairs]
            reading = (
                date_reading(step, values, changed)
                if isinstance(step, s.ReformatDate)
                else number_reading(step, values)
            )
            guessed = reading.undecided & set(changed)
            undecided |= reading.undecided
            findings.append((DOUBTFUL if guessed and guessed == set(changed) else 0.95, reading.evidence))
    if _passing_proves_little(fix, sample):
        findings += [] if passed else [(DOUBTFUL, "no result is a value that passes elsewhere")]
    return _scoped(fix, sample, outcomes, passed, undecided, findings)


def _shift(fix: Fix, passed: Sequence[Outcome], rows: Rows) -> Finding:
    """A moved value must look like its new column's values, and more so than like its old one's."""

    def likeness(name: str, value: str | None) -> int:
        passing = rows.passing(name)
        return (value in passing.counts) + (value is not None and exact_shape(value) in passing.exact_shapes)

    def improves(outcome: Outcome) -> bool:
        after = {name: value for name, value in (outcome.after or {}).items() if value}
        gain = sum(likeness(n, v) - likeness(n, outcome.failing.cells.get(n)) for n, v in after.items())
        return gain > 0 and all(shape(v) in rows.passing(n).shapes for n, v in after.items() if n not in fix.steps)

    share = sum(map(improves, passed)) / max(len(passed), 1)
    return min(share, 0.95), f"{share:.0%} of the moved values look like the passing values of their new column"


def _scoped(
    fix: Fix,
    sample: Sample,
    outcomes: Sequence[Outcome],
    passed: Sequence[Outcome],
    undecided: set[str],
    findings: list[Finding],
) -> Fix:
    first = fix.columns[0]
    confidence = min([fix.confidence, 0.99, *(score for score, _ in findings)])
    sentences = dict.fromkeys(text for _, text in sorted(findings)) or {
        "it changes only spacing, case or punctuation": 0
    }
    good = {value for o in passed if (value := o.failing.cells.get(first))}
    bad = {shape(value) for o in outcomes if o.after is not None and (value := o.failing.cells.get(first))}
    # Beyond the sample, a fix may only go where its evidence carries over.
    maps = fix.source != "probe" and any(isinstance(step, s.MapValues) for step in fix.steps.get(first, ()))
    sampled = {value for o in outcomes if (value := o.failing.cells.get(first))}
    narrow = undecided or maps or _passing_proves_little(fix, sample)
    only = sampled if not passed else (good - undecided or good) if narrow else None
    return fix.but(
        confidence=round(confidence, 3),
        evidence="; ".join(
            [*filter(None, [fix.evidence]), *sentences, f"{len(passed)} of {len(outcomes)} sampled values then pass"]
        ),
        only_values=only and tuple(sorted(only)),
        skip_shapes=tuple(sorted(bad - set(map(shape, good)))) if good else (),
    )
