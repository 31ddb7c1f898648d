"""Makes exam questions (controls) look like real questions, so that the model cannot tell them apart."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from rapidfuzz import fuzz, process, utils

from dqx_heal.agent.question import AskedValue, Control
from dqx_heal.model.base import TextRow, digest

_ALIKE = 60  # percent; a spelling less alike than this would not be among our real suggestions either


def control_value(rule: str, text: str, control: Control, row: TextRow, allowed: Sequence[str]) -> AskedValue:
    """Return a control, with the nearest allowed value as our suggestion. That may be a wrong answer, on purpose."""
    nearest = process.extract(
        text, allowed, scorer=fuzz.ratio, processor=utils.default_process, limit=1, score_cutoff=_ALIKE
    )
    suggestions = tuple(value for value, _, _ in nearest)
    return AskedValue(digest(["control", rule, text]), text, suggestions=suggestions, example_row=row, control=control)


def in_random_order(values: Sequence[AskedValue], random: Random) -> list[AskedValue]:
    """Shuffle the controls, and give them falling row counts as real values have: 50, 25, 16 and so on for 50."""
    shuffled = random.sample(list(values), len(values))
    return [replace(value, rows=max(len(values) // rank, 1)) for rank, value in enumerate(shuffled, start=1)]
