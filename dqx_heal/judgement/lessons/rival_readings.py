"""Finds where a column's own values speak against the way in which a lesson reads `04/01/2026` or `1,250`."""

from collections import Counter
from functools import cached_property

from dqx_heal.judgement.by_example.programs import Steps
from dqx_heal.judgement.sample import Sample
from dqx_heal.judgement.texts import apply_to_value, tidy
from dqx_heal.model.reasons.format_evidence import DateOrderUnknown, DecimalMarkUnknown
from dqx_heal.model.reasons.reason import Reason
from dqx_heal.model.steps import ReformatDate
from dqx_heal.values.conventions import Convention, assumed_convention, needed_convention
from dqx_heal.values.dates import OTHER_ORDER, date_readings
from dqx_heal.values.evidence import MIN_WITNESSES, STRAY_RATIO
from dqx_heal.values.numbers import amount_readings


class RivalReadings:
    """Counts the column's witnesses for each convention, which is a date order or a decimal mark.

    A witness is a value with only one reading: `25/01/2026` needs the day first. Those that are flagged now count for a
    lesson or against it. Those that were healed or corrected earlier are mainly evidence against it.
    """

    def __init__(self, sample: Sample, column: str) -> None:
        self.sample = sample
        self.column = column

    def doubt(self, value: str, steps: Steps) -> Reason | None:
        """Return a doubt if the value has two readings, and enough witnesses need the one that the steps do not take.

        One `01/25/2026` is enough, unless several dates need the day first. One `1,25` never is: it may lack a digit.
        """
        formats = tuple(step.to_format for step in steps if isinstance(step, ReformatDate))
        return self.doubt_about_change(value, apply_to_value(steps, value) or "", formats)

    def doubt_about_change(self, value: str, result: str, formats: tuple[str, ...] = ()) -> Reason | None:
        """Return the same doubt, given the result. `formats` are those in which it may be a date."""
        if not (assumed := assumed_convention(tidy(value), result, formats)):
            return None
        in_favour = self._flagged_witnesses[assumed]
        against = self._all_witnesses[assumed.opposite]
        one_is_enough = _is_date_order(assumed) and in_favour <= 1
        enough = 1 if one_is_enough else max(MIN_WITNESSES, in_favour / STRAY_RATIO)
        return _reason(assumed) if against >= enough else None

    def doubt_about_answer(self, value: str, result: str) -> Reason | None:
        """Return a doubt about a person's answer for this very value, if the column rules out that reading.

        The answer stands in a column that is written both ways, since only a person can settle such a value.
        """
        # With a unit, an answer shows no convention: `1,250 g` to `1.25` may be a conversion to kilograms.
        is_date_or_amount = bool(date_readings(tidy(value)) or amount_readings(tidy(value)))
        assumed = assumed_convention(tidy(value), result) if is_date_or_amount else None
        return _reason(assumed) if assumed and self.rules_out(assumed) else None

    def rules_out(self, convention: Convention) -> bool:
        """Tell whether all but stray witnesses need the opposite. Earlier values count only if few are flagged now."""
        flagged = self._flagged_witnesses
        enough_are_flagged = flagged[convention] + flagged[convention.opposite] >= MIN_WITNESSES
        witnesses = flagged if enough_are_flagged else self._all_witnesses
        return witnesses[convention.opposite] >= max(MIN_WITNESSES, STRAY_RATIO * witnesses[convention])

    @cached_property
    def _flagged_witnesses(self) -> Counter[Convention | None]:
        return Counter(needed_convention(tidy(value)) for value in self.sample.flagged_counts(self.column))

    @cached_property
    def _all_witnesses(self) -> Counter[Convention | None]:
        earlier = [*self.sample.healed_before.get(self.column, ()), *self.sample.only_against.get(self.column, ())]
        return Counter(needed_convention(tidy(value)) for value in {*earlier, *self.sample.flagged_counts(self.column)})


def _is_date_order(convention: Convention) -> bool:
    return convention.name in OTHER_ORDER


def _reason(assumed: Convention) -> Reason:
    return DateOrderUnknown() if _is_date_order(assumed) else DecimalMarkUnknown()
