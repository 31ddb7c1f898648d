"""A program is a chain of steps that fits the examples. Its cost says how complex it is: about 1 for a plain step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dqx_heal.model.date_patterns import parse_date
from dqx_heal.model.steps import Compose, Pick, ReformatDate, RegexpExtract, ValueStep, WriteNumber

Texts = tuple[str, ...]  # one per example
Steps = tuple[ValueStep, ...]
_LAST_SURE_YEAR = 2049  # Spark reads 98 as 2098
_MAX_AFFIX_LENGTH = 20  # of a constant prefix and suffix together
_COST_OF_AFFIXES = 0.8


@dataclass(frozen=True)
class Prediction:
    """The result that one program gives for one value."""

    cost: float
    result: str
    steps: Steps

    @property
    def parses_value(self) -> bool:
        """Tell whether the steps read the whole value as a date or a number, and so refuse anything else."""
        kinds = set(map(type, self.steps))
        return bool(kinds & {ReformatDate, WriteNumber}) and RegexpExtract not in kinds


@dataclass(frozen=True)
class Program:
    cost: float
    steps: Steps

    def predict(self, value: str) -> list[Prediction]:
        """Return its one prediction, or none if the steps do not apply to the value."""
        result = run(self.steps, value)
        return [] if result is None else [Prediction(self.cost, result, self.steps)]


def run(steps: Steps, value: str) -> str | None:
    """Return the value after the steps, or None if they expect a date or a number and get something else."""
    read_a_date = []  # by each date step. There may be one per format, so it is enough that one succeeds
    for step in steps:
        if isinstance(step, ReformatDate):
            read_a_date.append(_is_sure_date(step, value))
        if isinstance(step, WriteNumber) and not step.reads(value):
            return None
        value = step.text(value) or ""
    return value if any(read_a_date) or not read_a_date else None


def _is_sure_date(step: ReformatDate, value: str) -> bool:
    """Tell whether the step can read the value as a date, without guessing its century."""
    moment = parse_date(value, step.from_format)
    gains_century = "yyyy" not in step.from_format and "yyyy" in step.to_format
    return moment is not None and not (gains_century and moment.year > _LAST_SURE_YEAR)


def run_all(steps: Steps, values: Sequence[str]) -> Texts:
    """Return each value's result, which is "" where the steps do not apply."""
    return tuple(run(steps, value) or "" for value in values)


def fit_to_answers(program: Program, befores: Texts, afters: Texts) -> Iterator[Program]:
    """Yield the program if it gives the answers. If all they add is one constant prefix and suffix, add those."""
    results = run_all(program.steps, befores)
    if results == afters:
        yield program
    elif all(result and result in after for result, after in zip(results, afters, strict=True)):
        parted = [after.partition(result) for result, after in zip(results, afters, strict=True)]
        affixes = {(prefix, suffix) for prefix, _, suffix in parted}
        [(prefix, suffix), *others] = affixes
        added = prefix + suffix
        if not others and len(added) <= _MAX_AFFIX_LENGTH and not any(map(str.isdigit, added)):
            parts = tuple(part for part in (prefix, Pick(pattern=".+"), suffix) if part)
            add_affixes = Compose.model_validate({"parts": parts})
            yield Program(program.cost + _COST_OF_AFFIXES, (*program.steps, add_affixes))
