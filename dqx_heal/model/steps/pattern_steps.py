"""Steps that rewrite a value with regular expressions."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dqx_heal.model.patterns import (
    compiled,
    first_match,
    for_java,
    has_match_sql,
    is_short,
    is_short_sql,
    matches,
    replace_matches,
    replace_sql,
    replacement_pieces,
)
from dqx_heal.model.sql_quoting import literal
from dqx_heal.model.steps.base_step import BaseStep, OneCellStep, Regex
from dqx_heal.model.steps.text_steps import LetterCase, Pad, change_case_sql, recased


class RegexpReplace(OneCellStep):
    """Replace each match of `pattern` with `replacement`, in which $1 is the first group."""

    op: Literal["regexp_replace"] = "regexp_replace"
    pattern: Regex
    replacement: str = Field("", max_length=100)

    @model_validator(mode="after")
    def _require_valid_replacement(self) -> Self:
        replacement_pieces(self.replacement, compiled(self.pattern).groups)
        return self

    def text(self, value: str) -> str:
        return replace_matches(self.pattern, self.replacement, value) if is_short(value) else value

    def sql(self, value: str) -> str:
        replaced = replace_sql(value, for_java(self.pattern), self.replacement)
        return f"IF({is_short_sql(value)}, {replaced}, {value})"


class RegexpExtract(OneCellStep):
    """Keep `group` of the first match of `pattern`. Without a match the value stays."""

    op: Literal["regexp_extract"] = "regexp_extract"
    pattern: Regex
    group: int = Field(1, ge=0)

    @model_validator(mode="after")
    def _require_group(self) -> Self:
        if self.group > compiled(self.pattern).groups:
            raise ValueError(f"the pattern has no group {self.group}")
        return self

    def text(self, value: str) -> str:
        match = first_match(self.pattern, value)
        return (match[self.group] or "") if match else value

    def sql(self, value: str) -> str:
        pattern = for_java(self.pattern)
        return (
            f"IF({has_match_sql(pattern, value)}, regexp_extract({value}, {literal(pattern)}, {self.group}), {value})"
        )


class Pick(BaseStep):
    """One part of a value: a match of `pattern`, or its group if it has one."""

    pattern: Regex
    at: int = Field(1, ge=-50, le=50)  # which match; -1 is the last
    join: str | None = Field(None, max_length=10)  # every match instead, with this between them
    first: int | None = Field(None, ge=1, le=100)  # only so many characters
    last: int | None = Field(None, ge=1, le=100)
    case: LetterCase | None = None
    width: int | None = Field(None, ge=1, le=100)  # padded with zeros

    @model_validator(mode="after")
    def _require_one_part(self) -> Self:
        if not self.at or compiled(self.pattern).groups > 1:
            raise ValueError("a part's pattern has one group at most, and `at` counts from 1, or back from -1")
        return self

    def text(self, value: str) -> str | None:
        """Return the part, or None if the value lacks it. `Compose` then leaves the whole value as it is."""
        group = compiled(self.pattern).groups  # 1, or 0 for the whole match
        texts = [match[group] or "" for match in matches(self.pattern, value)]
        if self.join is not None:
            part = self.join.join(texts)
        elif abs(self.at) <= len(texts):
            part = texts[self.at - 1 if self.at > 0 else self.at]
        else:
            return None
        part = part[: self.first]
        part = part[-self.last :] if self.last else part
        part = recased(part, self.case)
        return part.rjust(self.width or 0, "0") if part else None

    def sql(self, value: str) -> str:
        arguments = f"({value}, {literal(for_java(self.pattern))}, {compiled(self.pattern).groups})"
        if self.join is not None:
            part = f"array_join(regexp_extract_all{arguments}, {literal(self.join)})"
        elif self.at == 1:
            part = f"regexp_extract{arguments}"
        else:
            part = f"try_element_at(regexp_extract_all{arguments}, {self.at})"
        part = f"substring({part}, 1, {self.first})" if self.first else part
        part = f"substring({part}, -{self.last})" if self.last else part
        part = change_case_sql(part, self.case)
        part = Pad(op="pad_left", width=self.width).sql(part) if self.width else part
        return f"IF({part} = '', NULL, {part})"


class Compose(OneCellStep):
    """Write `parts` in turn. Each is a text, or {"pattern": ..., "at": 1}: that match of the pattern in the value."""

    op: Literal["compose"] = "compose"
    parts: tuple[Annotated[str, Field(max_length=100)] | Pick, ...] = Field(min_length=1, max_length=16)

    @model_validator(mode="after")
    def _require_a_part_of_the_value(self) -> Self:
        if not any(isinstance(part, Pick) for part in self.parts):
            raise ValueError("at least one part must come from the value")
        return self

    def text(self, value: str) -> str:
        if not is_short(value):
            return value
        parts = [part if isinstance(part, str) else part.text(value) for part in self.parts]
        return value if None in parts else "".join(filter(None, parts))

    def sql(self, value: str) -> str:
        parts = ", ".join(literal(part) if isinstance(part, str) else part.sql(value) for part in self.parts)
        return f"coalesce(IF({is_short_sql(value)}, concat({parts}), NULL), {value})"
