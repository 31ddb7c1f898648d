"""The one vocabulary of transforms, shared by playbooks, probes, the model and reviewers.

The docstrings are shown to the model. `fixes.vocabulary` compiles the steps to Spark columns.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from dqx_heal.model.base import Model
from dqx_heal.model.patterns import bounded_regex, date_pattern

Regex = Annotated[str, AfterValidator(bounded_regex)]
DatePattern = Annotated[str, AfterValidator(date_pattern)]
Affixes = Annotated[
    tuple[Annotated[str, Field(min_length=1)], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]


class Trim(Model):
    """Remove white space from both ends."""

    op: Literal["trim"] = "trim"


class CollapseSpaces(Model):
    """Turn each run of white space into one space."""

    op: Literal["collapse_spaces"] = "collapse_spaces"


class Case(Model):
    """Change the letter case."""

    op: Literal["lower", "upper", "title"]


class Pad(Model):
    """Pad with `fill` to `width` characters. A longer value stays as it is."""

    op: Literal["pad_left", "pad_right"]
    width: int = Field(ge=1, le=100)
    fill: str = Field("0", min_length=1, max_length=1)


class RegexpReplace(Model):
    """Replace each match of `pattern` with `replacement`, in which $1 is the first group."""

    op: Literal["regexp_replace"] = "regexp_replace"
    pattern: Regex
    replacement: str = Field("", max_length=100, pattern=r"^([^\\$]|\\.|\$\d)*$")

    @model_validator(mode="after")
    def _groups_exist(self) -> "RegexpReplace":
        _require_group(self.pattern, max(map(int, re.findall(r"(?<!\\)\$(\d)", self.replacement)), default=0))
        return self


class RegexpExtract(Model):
    """Keep `group` of the first match of `pattern`. Without a match the value stays."""

    op: Literal["regexp_extract"] = "regexp_extract"
    pattern: Regex
    group: int = Field(1, ge=0)

    @model_validator(mode="after")
    def _group_exists(self) -> "RegexpExtract":
        _require_group(self.pattern, self.group)
        return self


class Strip(Model):
    """Remove `text` (one spelling or a list), in any letter case, with the spaces beside it."""

    op: Literal["strip_prefix", "strip_suffix"]
    text: Affixes


class ReformatDate(Model):
    """Read a date or time as `from_format` and write it as `to_format` (Spark patterns such as d/M/yyyy)."""

    op: Literal["reformat_date"] = "reformat_date"
    from_format: DatePattern
    to_format: DatePattern


class ReformatNumber(Model):
    """Read a number whose decimal mark is `decimal`, and write it plainly: 1.234,50 becomes 1234.5."""

    op: Literal["reformat_number"] = "reformat_number"
    decimal: Literal[".", ","] = "."


class MapValues(Model):
    """Replace whole values by `mapping`, an object from the wrong value to the right one."""

    op: Literal["map_values"] = "map_values"
    mapping: dict[str, str | None] = Field(min_length=1)


class Move(Model):
    """Move the value, or only the match of `pattern`, to the column `to` if that is empty."""

    op: Literal["move"] = "move"
    to: str
    pattern: Regex | None = None


class Swap(Model):
    """Exchange the value with that of the column `to`."""

    op: Literal["swap"] = "swap"
    to: str


def _require_group(pattern: str, group: int) -> None:
    if group > re.compile(pattern).groups:
        raise ValueError(f"the pattern has no group {group}")


def _few_moves(chain: tuple[Any, ...]) -> tuple[Any, ...]:
    if sum(isinstance(step, Move | Swap) for step in chain) > 2:
        raise ValueError("a chain may move values twice at most")
    return chain


def _named(step: Any) -> Any:
    return {"op": step} if isinstance(step, str) else step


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
    | MapValues
)
AnyStep = ValueStep | Move | Swap
_Tagged = Annotated[AnyStep, Field(discriminator="op")]
Step = Annotated[_Tagged, BeforeValidator(_named, json_schema_input_type=_Tagged | str)]
Chain = Annotated[tuple[Step, ...], Field(min_length=1, max_length=8), AfterValidator(_few_moves)]


def spelled(step: AnyStep) -> str | dict[str, Any]:
    """A step as a playbook writes it."""
    arguments = step.model_dump(mode="json", exclude={"op"}, exclude_none=True)
    return {"op": step.op, **arguments} if arguments else step.op
