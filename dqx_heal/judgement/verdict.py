"""What a witness says of one change."""

from dataclasses import dataclass

from dqx_heal.judgement.rehearsal import Rehearsal

Bounds = tuple[float, float]


@dataclass(frozen=True)
class Verdict:
    """`confidence` is zero without a witness. `general` lets the fix go to unsampled values of the same form."""

    words: str
    confidence: float = 0.0
    general: bool = False
    bounds: Bounds | None = None

    @classmethod
    def lossless(cls, words: str, general: bool = True) -> "Verdict":
        """Nothing is inferred, so there is nothing to measure."""
        return cls(words, 1.0, general)

    @classmethod
    def witnessed(
        cls, words: str, rehearsal: Rehearsal, general: bool = True, bounds: Bounds | None = None
    ) -> "Verdict":
        return cls(f"{words} ({rehearsal})", rehearsal.confidence, general, bounds)

    def along_with(self, other: "Verdict") -> "Verdict":
        """For a change that needs both. A doubt gives only its own reason."""
        if doubts := [verdict for verdict in (self, other) if not verdict.confidence]:
            return doubts[0]
        confidence, general = min(self.confidence, other.confidence), self.general and other.general
        return Verdict(f"{self.words}; {other.words}", confidence, general, self.bounds or other.bounds)
