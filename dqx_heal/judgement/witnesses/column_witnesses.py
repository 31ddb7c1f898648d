"""Asks each witness about the change of one value, from the smallest kind of change (spacing) to a typo.

A witness returns None if the change is not of its kind. A `Verdict` with a confidence vouches for the change, and one
without is a doubt. Its `covers_unsampled` lets the fix also change values of the same form that the sample lacks.
*Idle marks* are quotes and stray punctuation around a value.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dqx_heal.judgement.confidence import Trials, rounded_down
from dqx_heal.judgement.sample import Sample
from dqx_heal.judgement.texts import MINUS, has_currency_sign, tidy
from dqx_heal.judgement.thresholds import MIN_WORD
from dqx_heal.judgement.witnesses.affixes import AffixWitness, splits
from dqx_heal.judgement.witnesses.date_formats import DateFormat
from dqx_heal.judgement.witnesses.garbling import Damage
from dqx_heal.judgement.witnesses.libraries import Libraries
from dqx_heal.judgement.witnesses.lossless import CaseWitness, judge_separators, without_idle_marks
from dqx_heal.judgement.witnesses.number_formats import LeadingZeros, NumberFormat
from dqx_heal.judgement.witnesses.stated_units import find_currency_column
from dqx_heal.judgement.witnesses.typos import Typos
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model.reasons import value_evidence as evidence
from dqx_heal.model.reasons.format_evidence import MayHaveLostDecimals, NotTheSameDate
from dqx_heal.model.shapes import digit_groups, exact_shape
from dqx_heal.model.violation import Signature
from dqx_heal.values.numbers import as_number


class Witnesses:
    """The witnesses for one column under one rule. `damage` is what peers have confirmed in the table.

    Some earlier values, such as those that people fixed, may hold a change back but never vouch for it (the sample's
    `only_against`). So each change is judged twice: without them, and by a second `Witnesses` that has them as
    `extra_values`. The verdict with the lower confidence stands.
    """

    def __init__(
        self,
        sample: Sample,
        signature: Signature,
        column: str,
        damage: Damage | None = None,
        extra_values: Sequence[str] = (),
    ) -> None:
        self.signature = signature
        self.column = column
        self.good = sample.good_values(column)
        self.known = {*self.good.counts, *signature.allowed}
        self.values = _distinct_bare_values(sample.failing_values(signature.id, column))
        self._healed_before = _distinct_bare_values([*sample.healed_before.get(column, ()), *extra_values])
        only_against = () if extra_values else sample.only_against.get(column, ())
        self._second_opinion = Witnesses(sample, signature, column, damage, only_against) if only_against else None
        currency_column = find_currency_column(sample) if has_currency_sign("".join(self.values)) else None
        self.dates = DateFormat(signature, self.values, self.good, self._healed_before)
        self.affixes = AffixWitness(column, self.values, self.good, self._healed_before, currency_column)
        self.zeros = LeadingZeros(self.values, self.good)
        self.typos = Typos(sample, column, damage)
        self.libraries = Libraries(column, self.good, signature.allowed, self.dates)

    @cached_property
    def numbers(self) -> NumberFormat:
        cores = [split.core for split in self.affixes.column_splits]
        return NumberFormat(self.signature, [*self.values, *self._healed_before, *cores], self.good)

    @cached_property
    def letter_case(self) -> CaseWitness:
        has_short_codes = any(len(value) < MIN_WORD for value in self.known)
        return CaseWitness(self.known, holds_standard_codes=has_short_codes and bool(self.libraries.spellings))

    def verdict(self, before: str | None, after: str | None, named_formats: Sequence[str] = ()) -> Verdict:
        """Judge one change. `named_formats` are the date formats that its steps read."""
        verdict = self._judge_change(before, after, named_formats)
        if not (verdict.confidence and self._second_opinion):
            return verdict
        other = self._second_opinion.verdict(before, after, named_formats)
        return other if other.confidence < verdict.confidence else verdict

    def _judge_change(self, before: str | None, after: str | None, named_formats: Sequence[str]) -> Verdict:
        if not before or not after or not tidy(after):
            return Verdict(evidence.EmptiesOrFills())
        if tidy(after) == tidy(before) and not self.signature.contextual:
            return Verdict.lossless(evidence.OnlySpacing())
        verdict = self._ask_witnesses(without_idle_marks(before), tidy(after), named_formats)
        if not verdict.confidence and self.typos.damage and (as_typo := self.typos.verdict(before, after)).confidence:
            verdict = as_typo  # a typo may move a separator, or look like a unit
        if not verdict.confidence:
            return self.libraries.verdict(before, after) or verdict
        return verdict if self.signature.describes_form else self._require_familiar_result(verdict, after)

    def _require_familiar_result(self, verdict: Verdict, after: str) -> Verdict:
        """Keep the verdict only if the result looks like a good value, or is a known one.

        This is for a rule that does not say what a right value looks like. Any respelling passes one that only forbids
        values, and one that needs other rows (`contextual`) cannot be tried on a sample.
        """
        if digit_groups(after) and exact_shape(after) in self.good.exact_shapes and not self.signature.contextual:
            return verdict
        if after in self.known:
            return Verdict(verdict.reason, verdict.confidence, covers_unsampled=False)
        return Verdict(evidence.UnknownResult())

    def _ask_witnesses(self, layers: list[str], after: str, named_formats: Sequence[str]) -> Verdict:
        """Return the first witness's verdict. `layers` is the value as quotes and the like come off: `'ab'`, `ab`."""
        if after in layers:
            # Among numbers with decimals, `12.` may have been `12.50`.
            lost_its_point = after.isdigit() and f"{after}." in layers and any("." in v for v in self.good.counts)
            return Verdict(MayHaveLostDecimals()) if lost_its_point else Verdict.lossless(evidence.OnlyIdleMarks())
        if after.replace("-", MINUS, 1) in layers and as_number(after) is not None:
            return Verdict.lossless(evidence.OnlyIdleMarks())  # a typographic minus became a plain one
        for layer in layers:
            if after.lower() == layer.lower() and len(after) == len(layer):
                return self._judge_case(layer, after)
        before = layers[-1]
        return (
            self.dates.verdict(before, after, named_formats)
            or self.numbers.verdict(before, after)
            or self.zeros.verdict(before, after)
            or self._judge_dropped_affix(before, after)
            or self._judge_separators(before, after)
            or self.typos.verdict(before, after)
        )

    def _judge_case(self, before: str, after: str) -> Verdict:
        verdict = self.letter_case.verdict(before, after)
        if not self.good.has_fixed_set or not verdict.confidence:
            return verdict
        # The column has a fixed set of values, as a status has.
        if after not in self.known:
            return Verdict(evidence.UnknownResult())
        trials = self._known_in_other_case.get(exact_shape(before))
        if len(before) < MIN_WORD and trials and trials.wrong:  # if `xq` is no known code, `de` may be `DE` by chance
            measured = Verdict.measured(evidence.CodesKnownInOtherCase(), trials, covers_unsampled=False)
            return replace(measured, confidence=rounded_down(trials.accuracy))
        return replace(verdict, covers_unsampled=False)

    @cached_property
    def _known_in_other_case(self) -> dict[str, Trials]:
        """For each exact shape of the failing values, count those that are a known value in another case."""
        known = {value.casefold() for value in self.known}
        outcomes = defaultdict(list)
        for value in self.values:
            outcomes[exact_shape(value)].append(value.casefold() in known)
        return {shape: Trials.of(are_known) for shape, are_known in outcomes.items()}

    def _judge_dropped_affix(self, before: str, after: str) -> Verdict | None:
        for split in splits(before):
            if split.core == after:
                return self.affixes.verdict(split, after)
            if number_verdict := self.numbers.verdict(split.core, after):
                return self.affixes.verdict(split, after).along_with(number_verdict)  # `€12,50` to `12.50`
        return None

    def _judge_separators(self, before: str, after: str) -> Verdict | None:
        verdict = judge_separators(before, after, self.good, self.known)
        if not verdict:
            return None
        if self.good.counts and self.dates.column_format:
            return Verdict(NotTheSameDate())  # in a column of dates, only the date witness may move separators
        changes_case = list(filter(str.isalpha, before)) != list(filter(str.isalpha, after))
        return verdict.along_with(self.letter_case.verdict(before, after)) if changes_case else verdict


def _distinct_bare_values(values: Sequence[str]) -> list[str]:
    """Return the distinct values, without the quotes and stray punctuation around them."""
    return list(dict.fromkeys(without_idle_marks(value)[-1] for value in values))
