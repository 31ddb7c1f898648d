"""What people have said so far: their answers, and the changes that they do not want to see again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dqx_heal.judgement.verdict import Verdict
from dqx_heal.model.base import Text
from dqx_heal.model.fix import Fix
from dqx_heal.model.lesson import Answer
from dqx_heal.model.steps import applied

REFUSED = Verdict("a person has refused this change")


@dataclass(frozen=True)
class Teaching:
    answers: Sequence[Answer] = ()
    refused: Sequence[Fix] = ()  # undone, or marked wrong in an audit
    withdrawn: frozenset[str] = frozenset()  # the ids of lessons

    def bars(self, before: Text, after: Text) -> bool:
        """It goes by the effect, so that other steps with the same result are barred too."""
        own = (fix for fix in self.refused if fix.steps and set(fix.columns) <= set(before))
        return any(applied(fix.steps, before) == after for fix in own)

    def weighed(self, verdict: Verdict, before: Text, after: Text) -> Verdict:
        """A barred change is not made. Nor is a guess shown again once people have passed it over."""
        return (
            REFUSED
            if self.bars(before, after) or (not verdict.confidence and self._passed_over(before, after))
            else verdict
        )

    def bars_tabled(self, method: str, cells: Text) -> bool:
        return any(fix.tabled and fix.method == method and set(fix.columns) & set(cells) for fix in self.refused)

    @cached_property
    def _given(self) -> dict[tuple[str, str], set[str | None]]:
        """What people made of each flagged value. A rejected row gave it nothing."""
        given: dict[tuple[str, str], set[str | None]] = defaultdict(set)
        for answer in self.answers:
            for name in answer.flagged:
                if value := answer.before.get(name):
                    given[name, value].add(None if answer.rejected else answer.after.get(name))
        return given

    def _passed_over(self, before: Text, after: Text) -> bool:
        """Whether people have seen such a value, and none of them gave it this result."""
        changed = [(name, value) for name, value in before.items() if value and after.get(name) != value]
        return any(cell in self._given and after.get(cell[0]) not in self._given[cell] for cell in changed)
