"""The one vocabulary of transforms, shared by playbooks, probes, the model and reviewers.

To add a transform:
1. Subclass `OneCellStep` in the module here for its kind. Give it an `op`, and the methods `text` and `sql`. The
   class's docstring is shown to the model.
2. Add it to `ValueStep` below, to the table in docs/playbooks.md, and to the cases in `test_steps.py`.
3. Add its `op` to `_WORDS` in review/step_wording.py. Otherwise people read "rewrite COLUMN by a pattern".
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from dqx_heal.model.steps.format_steps import ReformatDate, ReformatNumber, WriteNumber
from dqx_heal.model.steps.moving_steps import Move, Swap, is_empty, is_empty_sql
from dqx_heal.model.steps.pattern_steps import Compose, Pick, RegexpExtract, RegexpReplace
from dqx_heal.model.steps.text_steps import Case, CollapseSpaces, LetterCase, MapValues, Pad, Strip, Trim, recased

__all__ = [
    "AnyStep",
    "Case",
    "Chain",
    "CollapseSpaces",
    "Compose",
    "LetterCase",
    "MapValues",
    "Move",
    "Pad",
    "Pick",
    "ReformatDate",
    "ReformatNumber",
    "RegexpExtract",
    "RegexpReplace",
    "Step",
    "Strip",
    "Swap",
    "Trim",
    "ValueStep",
    "WriteNumber",
    "apply_steps",
    "is_empty",
    "is_empty_sql",
    "recased",
    "to_playbook_form",
]

ValueStep = (
    Trim
    | CollapseSpaces
    | Case
    | Pad
    | RegexpReplace
    | RegexpExtract
    | Strip
    | ReformatDate
    | ReformatNumber
    | WriteNumber
    | Compose
    | MapValues
)
AnyStep = ValueStep | Move | Swap


def _limit_moves(chain: tuple[AnyStep, ...]) -> tuple[AnyStep, ...]:
    if sum(isinstance(step, Move | Swap) for step in chain) > 2:
        raise ValueError("a chain may move values twice at most")
    return chain


def _expand_bare_name(step: Any) -> Any:
    """Let a playbook write `trim` for `{op: trim}`."""
    return {"op": step} if isinstance(step, str) else step


_Tagged = Annotated[AnyStep, Field(discriminator="op")]
Step = Annotated[_Tagged, BeforeValidator(_expand_bare_name, json_schema_input_type=_Tagged | str)]
Chain = Annotated[tuple[Step, ...], Field(min_length=1, max_length=8), AfterValidator(_limit_moves)]


def apply_steps(chains: Mapping[str, Sequence[AnyStep]], cells: Mapping[str, str | None]) -> dict[str, str | None]:
    """Run each column's chain, in order, and return all the cells. A cell that is not given is null."""
    result = dict(cells)
    for name, chain in chains.items():
        for step in chain:
            value = result.get(name)
            if isinstance(step, Move | Swap):
                result[name], result[step.to] = step.texts(value, result.get(step.to))
            else:
                result[name] = None if value is None else step.text(value)
    return result


def to_playbook_form(step: AnyStep) -> str | dict[str, Any]:
    """Return a step as a playbook writes it."""
    arguments = step.model_dump(mode="json", exclude={"op"}, exclude_none=True)
    return {"op": step.op, **arguments} if arguments else step.op
