"""Suggests what a library knows the value as: a country's code, a valid identifier, a date in words."""

from collections.abc import Iterator

from dqx_heal.judgement.suggest.guess import FlaggedColumn, Guess


def suggest(value: str, column: FlaggedColumn) -> Iterator[Guess]:
    if respelling := column.witnesses.libraries.respell(value):
        yield Guess(respelling.text, kind="library", cost=0, why=respelling.verdict.reason)
