"""Finds where a column's own values speak against the way in which a change reads `04/01/2026` or `1,250`.

A *convention* is a date order or a decimal mark. A *witness* is a distinct value that only one convention can read:
`25/01/2026` needs the day first. A few witnesses against a convention put it *in doubt*, and far more *rule it out*.
Say a change reads the day first, and the flagged values have these witnesses:

    Day first   Month first   In doubt   Ruled out
    1           1             yes        no          A column may be written both ways
    2           1             no         no          The one may be a stray
    20          2             yes        no
    21          2             no         no          Outnumbered by more than STRAY_RATIO (ten) to one: strays
    2           20            yes        yes
"""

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
    """Judges changes to one column by its witnesses.

    Method               Judges                                       Objects if the convention is
    doubt                A lesson's steps, for one value              in doubt
    doubt_about_change   A change whose result is known               in doubt
    doubt_about_answer   A person's own answer for that very value    ruled out
    rules_out            A convention, before a suggester uses it     ruled out
    """

    def __init__(self, sample: Sample, column: str) -> None:
        self.sample = sample
        self.column = column

    def doubt_about_steps(self, value: str, steps: Steps) -> Reason | None:
        """Run the steps on the value, and return any doubt about that change."""
        formats = tuple(step.to_format for step in steps if isinstance(step, ReformatDate))
        return self.doubt_about_change(value, apply_to_value(steps, value) or "", formats)

    def doubt_about_change(self, value: str, result: str, formats: tuple[str, ...] = ()) -> Reason | None:
        """Return a doubt if the change assumes a convention that is in doubt. `result` may be a date in `formats`."""
        assumed = assumed_convention(tidy(value), result, formats)
        return _reason(assumed) if assumed and self._is_in_doubt(assumed) else None

    def doubt_about_answer(self, value: str, result: str) -> Reason | None:
        """Return a doubt about a person's answer for this very value, if the column rules out that reading.

        The answer stands in a column that is written both ways, since only a person can settle such a value.
        """
        # With a unit, an answer shows no convention: `1,250 g` to `1.25` may be a conversion to kilograms.
        is_date_or_amount = bool(date_readings(tidy(value)) or amount_readings(tidy(value)))
        assumed = assumed_convention(tidy(value), result) if is_date_or_amount else None
        return _reason(assumed) if assumed and self.rules_out(assumed) else None

    def rules_out(self, convention: Convention) -> bool:
        """Tell whether the opposite convention has so many witnesses that any for this one are strays."""
        flagged = self._flagged_witnesses
        enough_are_flagged = flagged[convention] + flagged[convention.opposite] >= MIN_WITNESSES
        witnesses = flagged if enough_are_flagged else self._all_witnesses
        in_favour, against = witnesses[convention], witnesses[convention.opposite]
        those_in_favour_are_strays = against >= STRAY_RATIO * in_favour
        return against >= MIN_WITNESSES and those_in_favour_are_strays

    def _is_in_doubt(self, convention: Convention) -> bool:
        """Tell whether the witnesses against it are more than strays. Values fixed earlier count only against it."""
        in_favour, against = self._flagged_witnesses[convention], self._all_witnesses[convention.opposite]
        if _is_date_order(convention) and in_favour <= 1:
            return against >= 1  # one `01/25/2026` is enough. One `1,25` never is, since it may just lack a digit
        those_against_are_strays = in_favour > STRAY_RATIO * against
        return against >= MIN_WITNESSES and not those_against_are_strays

    @cached_property
    def _flagged_witnesses(self) -> Counter[Convention | None]:
        """By convention, the witnesses among the values that are flagged now. None counts the other values."""
        return Counter(needed_convention(tidy(value)) for value in self.sample.flagged_counts(self.column))

    @cached_property
    def _all_witnesses(self) -> Counter[Convention | None]:
        """The same, with the original texts of the cells that were fixed earlier."""
        fixed_by_heals = self.sample.healed_before.get(self.column, ())
        fixed_by_people = self.sample.only_against.get(self.column, ())
        values = {*fixed_by_heals, *fixed_by_people, *self.sample.flagged_counts(self.column)}
        return Counter(needed_convention(tidy(value)) for value in values)


def _is_date_order(convention: Convention) -> bool:
    return convention.name in OTHER_ORDER


def _reason(assumed: Convention) -> Reason:
    return DateOrderUnknown() if _is_date_order(assumed) else DecimalMarkUnknown()
