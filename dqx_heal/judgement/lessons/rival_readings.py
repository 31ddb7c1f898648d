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
from dqx_heal.values.dates import OTHER_ORDER
from dqx_heal.values.evidence import MIN_WITNESSES, STRAY_RATIO


class RivalReadings:
    """Counts the column's witnesses: values with only one reading, such as `25/01/2026`.

    Values that were healed earlier may count against a lesson, but never for it.
    """

    def __init__(self, sample: Sample, column: str) -> None:
        self.sample = sample
        self.column = column

    def doubt(self, value: str, steps: Steps) -> Reason | None:
        """Return a doubt if the value has two readings, and enough witnesses need the one that the steps do not take.

        One `01/25/2026` is enough, unless several dates need the day first. One `1,25` never is: it may lack a digit.
        """
        formats = tuple(step.to_format for step in steps if isinstance(step, ReformatDate))
        if not (assumed := assumed_convention(tidy(value), apply_to_value(steps, value) or "", formats)):
            return None
        is_date = assumed.name in OTHER_ORDER
        in_favour = self._flagged_witnesses[assumed]
        enough = 1 if is_date and in_favour <= 1 else max(MIN_WITNESSES, in_favour / STRAY_RATIO)
        if self._all_witnesses[assumed.opposite] < enough:
            return None
        return DateOrderUnknown() if is_date else DecimalMarkUnknown()

    @cached_property
    def _flagged_witnesses(self) -> Counter[Convention | None]:
        return Counter(needed_convention(tidy(value)) for value in self.sample.flagged_counts(self.column))

    @cached_property
    def _all_witnesses(self) -> Counter[Convention | None]:
        earlier = [*self.sample.healed_before.get(self.column, ()), *self.sample.only_against.get(self.column, ())]
        return Counter(needed_convention(tidy(value)) for value in {*earlier, *self.sample.flagged_counts(self.column)})
