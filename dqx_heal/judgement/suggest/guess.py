"""What a suggester is given, and what it yields."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from dqx_heal.judgement.lessons.all_lessons import AllLessons
from dqx_heal.judgement.lessons.rival_readings import RivalReadings
from dqx_heal.judgement.sample import Sample
from dqx_heal.judgement.witnesses.column_witnesses import Witnesses
from dqx_heal.judgement.witnesses.typos import MAX_KNOWN
from dqx_heal.model.reasons.reason import Reason

T = TypeVar("T")
POOR_FIT = 0.2  # of a guess that leaves out a part which is likely to change the meaning


class Guess(NamedTuple):
    """A value that a flagged cell may have been meant to hold."""

    value: str
    kind: str  # how it would have become the cell, such as "format"
    cost: float  # how unlikely that damage is. The unit is one character typed at random
    why: Reason | None = None  # None leaves it to the witnesses to say what is in doubt
    fit: float = 1  # how fully it explains the cell, from 0 to 1. `rank.score` gives the rest to "some other value"


class FlaggedColumn:
    """One column under one rule."""

    def __init__(self, sample: Sample, witnesses: Witnesses, lessons: AllLessons) -> None:
        self.sample = sample
        self.witnesses = witnesses
        self.lessons = lessons
        self.name = witnesses.column
        self.signature = witnesses.signature
        self.good = witnesses.good
        self.rival_readings = RivalReadings(sample, self.name)
        self._prepared: dict[object, Any] = {}

    @cached_property
    def known(self) -> list[str]:
        """Return the values that the rule lists, or else the commonest good ones."""
        return self.signature.allowed or [value for value, _ in self.good.counts.most_common(MAX_KNOWN)]

    def cached(self, prepare: Callable[["FlaggedColumn"], T]) -> T:
        """Return what a suggester needs for all values of the column, such as an index. It is made once."""
        if prepare not in self._prepared:
            self._prepared[prepare] = prepare(self)
        result: T = self._prepared[prepare]
        return result
