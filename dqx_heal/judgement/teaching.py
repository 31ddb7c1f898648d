"""Everything that people have said about a dataset, as judgement needs it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dqx_heal.model.fix import Fix
from dqx_heal.model.lesson import Answer, Lesson
from dqx_heal.model.suggestion import Mark, Release, ValueAnswer


@dataclass(frozen=True)
class Teaching:
    answers: Sequence[Answer] = ()
    refused: Sequence[Fix] = ()  # undone, or marked wrong in an audit
    withdrawn_lessons: frozenset[str] = frozenset()  # their ids
    # For each withdrawn lesson, the ids of the decisions made since, which may teach it again.
    decided_since: Mapping[str, frozenset[str]] = field(default_factory=dict)
    value_answers: Sequence[ValueAnswer] = ()
    marks: Sequence[Mark] = ()
    withdrawn_rows: frozenset[str] = frozenset()  # the ids of the marked rows whose file was withdrawn since
    releases: Sequence[Release] = ()
    saved_lessons: Sequence[Lesson] = ()  # by the last heal, because only a heal has enough rows to judge them
