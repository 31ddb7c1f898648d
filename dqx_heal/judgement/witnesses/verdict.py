"""What a witness says about one change."""

from dataclasses import dataclass

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.sample import NumberRange
from dqx_heal.judgement.thresholds import HIGHEST_CONFIDENCE
from dqx_heal.model.reasons.reason import Reason, combine
from dqx_heal.model.reasons.value_evidence import Measured


@dataclass(frozen=True)
class Verdict:
    """A witness's reason and confidence. With a confidence of 0, the reason is a doubt."""

    reason: Reason
    confidence: float = 0.0
    covers_unsampled: bool = False  # the change may also go to unsampled values of the same form
    bounds: NumberRange | None = None  # if set, such an unsampled value's result must lie in this range

    @classmethod
    def lossless(cls, reason: Reason, covers_unsampled: bool = True) -> "Verdict":
        """Accept a change after which any reader sees the same value."""
        return cls(reason, 1.0, covers_unsampled)

    @classmethod
    def proven(cls, reason: Reason, covers_unsampled: bool = True, bounds: NumberRange | None = None) -> "Verdict":
        """Accept a change of a value that has no other reading."""
        return cls(reason, HIGHEST_CONFIDENCE, covers_unsampled, bounds)

    @classmethod
    def measured(
        cls, reason: Reason, trials: Trials, covers_unsampled: bool = True, bounds: NumberRange | None = None
    ) -> "Verdict":
        evidence = Measured(evidence=reason, right=trials.right, trials=trials.total)
        return cls(evidence, trials.confidence, covers_unsampled, bounds)

    def along_with(self, other: "Verdict") -> "Verdict":
        """Return the verdict on a change that needs both witnesses."""
        for verdict in (self, other):
            if not verdict.confidence:
                return verdict
        return Verdict(
            reason=combine(self.reason, other.reason),
            confidence=min(self.confidence, other.confidence),
            covers_unsampled=self.covers_unsampled and other.covers_unsampled,
            bounds=_overlap(self.bounds, other.bounds),
        )


def _overlap(first: NumberRange | None, second: NumberRange | None) -> NumberRange | None:
    if first is None or second is None:
        return first or second
    return max(first[0], second[0]), min(first[1], second[1])
