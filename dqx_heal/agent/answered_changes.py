"""The changes that the model's answers would make, and which of them may never merge on the model's word alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from dqx_heal.agent.kept_answers import KeptAnswer, KeptAnswers
from dqx_heal.agent.topics import FailingValue, Topic
from dqx_heal.model.reasons import model_answers as why
from dqx_heal.model.reasons.reason import Reason
from dqx_heal.model.steps import Move, Swap, apply_steps
from dqx_heal.values.dates import SERIAL, date_readings
from dqx_heal.values.numbers import amount_readings, is_negative, magnitude_readings, number_readings

_SPARE_ZEROS = re.compile(r"([.,]\d*?)0+(?=\D*$)")  # those that end a fraction, as in `12.50`


@dataclass(frozen=True, eq=False)
class AnsweredChange:
    """One failing value, and what the model would write in its place."""

    value: FailingValue
    replacement: str
    kept: KeptAnswer  # the answer that it comes from

    @property
    def confidence(self) -> float:
        return self.kept.answer.confidence

    @property
    def is_by_steps(self) -> bool:
        return self.kept.answer.verdict == "steps"


def changes_one_column(kept: KeptAnswer, column: str) -> bool:
    steps = kept.exchange.steps
    return set(steps) == {column} and not any(isinstance(step, Move | Swap) for step in steps[column])


def answered_changes(topic: Topic, answers: KeptAnswers) -> Iterator[AnsweredChange]:
    """Yield a change for each value that the model would replace.

    The model sees only the shape of a sensitive value, so only steps can change one.
    """
    column = topic.column
    for value in topic.values:
        kept = answers.answer_for(value.asked)
        if kept is None:
            continue
        if kept.answer.verdict == "steps" and changes_one_column(kept, column):
            replacement = apply_steps(kept.exchange.steps, value.cells)[column]
        else:
            replacement = kept.answer.replacement if value.asked.text == value.text else None
        if replacement and replacement != value.text:
            yield AnsweredChange(value, replacement, kept)


def limit_on(change: AnsweredChange, topic: Topic) -> Reason | None:
    """Return why this change needs a person even if the model has passed its exam, or None."""
    text = change.value.text
    if not topic.can_be_examined or change.value.is_long:
        return why.BeyondTheExam()
    if topic.column in topic.sample.protected and not change.is_by_steps:
        return why.ModelRewritesKey()
    if _reads_two_ways(text):
        return why.ValueReadsTwoWays()
    names_a_listed_word = topic.signature.allowed and not re.search(r"\d", change.replacement)
    if names_a_listed_word or _is_same_date(text, change.replacement):
        return None  # the digits may change: `1st` to `first`, or `3 May 2026` to `2026-05-03`
    if is_negative(text) != is_negative(change.replacement):
        return why.ModelChangesSign()
    return None if _keeps_digits(text, change.replacement) else why.ModelChangesDigits()


def _dates(text: str) -> set[object]:
    return {reading.moment for way, reading in date_readings(text).items() if way != SERIAL}


def _reads_two_ways(text: str) -> bool:
    """Return whether the value could be either of two numbers or dates, as `EUR 1.500` and `03/04/2026` could."""
    digits = re.search(r"\d(.*\d)?", text)
    core = digits[0] if digits else ""
    return len(_dates(core)) > 1 or len({reading.value for reading in number_readings(core).values()}) > 1


def _is_same_date(text: str, replacement: str) -> bool:
    return bool(_dates(text) & _dates(replacement))


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text).lstrip("0")


def _keeps_digits(text: str, replacement: str) -> bool:
    """Return whether the digits stay the same, apart from leading zeros, a fraction's last zeros, and `5k` to `5000`.

    A value without digits, such as `twelve`, may gain some.
    """
    if not re.search(r"\d", text) or _digits(text) == _digits(replacement):
        return True
    before, after = (_digits(_SPARE_ZEROS.sub(r"\1", spelling)) for spelling in (text, replacement))
    spelt_out = {number for number, _ in magnitude_readings(text.strip())}
    return before == after or bool(spelt_out & set(amount_readings(replacement).values()))
