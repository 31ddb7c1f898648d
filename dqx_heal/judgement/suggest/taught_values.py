"""Suggests what a lesson would make of the value, where the lesson alone may not merge it."""

from collections.abc import Iterator

from dqx_heal.judgement.suggest.guess import FlaggedColumn, Guess
from dqx_heal.model.lesson import LESSON


def suggest(value: str, column: FlaggedColumn) -> Iterator[Guess]:
    for lesson in column.lessons.lessons_for(column.name, value):
        if result := lesson.result(value):
            yield Guess(result, LESSON, cost=0, why=lesson.verdict(value, column.signature).reason)
