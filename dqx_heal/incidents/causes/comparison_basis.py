"""`Basis`: a delivery with its history, which is the input of every test for a cause."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dqx_heal.incidents.delivery_profile import ColumnProfile, Profile
from dqx_heal.incidents.surprise import FALSE_ALARM_BUDGET, Figure, chance_of

CAUSES = 7  # moved, emptied, scale, format, category, rule and size, which have equal parts of the budget

Subject = tuple[str, str]  # what a history is about: a column, a rule or the size
SIZE: Subject = ("size", "")


def column_subject(name: str) -> Subject:
    return ("column", name)


def rule_subject(name: str) -> Subject:
    return ("rule", name)


@dataclass(frozen=True)
class Basis:
    """A delivery's profile, and the earlier profiles that are usual for each subject, oldest first."""

    profile: Profile
    usual: Callable[[Subject], Sequence[Profile]]
    identifiers: Sequence[str] = ()  # the key and `sequence_by`, whose values are meant to advance

    def usual_columns(self, name: str) -> list[ColumnProfile]:
        return [past.columns[name] for past in self.usual(column_subject(name)) if name in past.columns]

    def is_surprising(self, figure: Figure, history: Sequence[Figure], among: int | None = None) -> bool:
        return self.is_rare(chance_of(figure, history), among)

    def is_rare(self, chance: float, among: int | None = None) -> bool:
        """Whether a p-value is below this test's equal part of the budget for false alarms (Bonferroni's correction).

        `among` is the number of tests for the same cause, which by default is one for each column.
        """
        return chance < FALSE_ALARM_BUDGET / CAUSES / (among or len(self.profile.columns))
