"""One question to the model: a rule with its context, and a page of the values that fail it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from dqx_heal.model.base import TextRow

PAGE_SIZE = 50  # values; their answers take about 1,500 tokens
EXAMPLE_ROWS = 5  # per page

# A question is about real values, the built-in exam questions (the bank), or exam questions made from the dataset.
Purpose = Literal["values", "bank", "rule_exam"]


@dataclass(frozen=True)
class Control:
    """The known answer to an exam question (a control). Any change other than to `truth` is wrong."""

    truth: str
    should_leave: bool = False


@dataclass(frozen=True)
class AskedValue:
    """One distinct value as the model sees it. A sensitive value is shown only as its shape, such as `Aaa 99`."""

    key: str  # a hash by which its answer is looked up later; not the dataset's key
    text: str
    form: str = ""  # the same for values that differ only in their digits
    rows: int = 1
    other_cells: TextRow = field(default_factory=dict)  # the row's other cells that the rule reads
    suggestions: tuple[str, ...] = ()
    example_row: TextRow = field(default_factory=dict)
    also_flagged: tuple[str, ...] = ()  # the example row's other flagged columns
    control: Control | None = None  # never sent


@dataclass(frozen=True)
class ModelQuestion:
    purpose: Purpose
    signature: str
    columns: tuple[str, ...]  # that the rule flags; the values are those of the first
    context: Mapping[str, Any]
    values: Sequence[AskedValue]
    rule_fingerprint: str = ""
    table_columns: tuple[str, ...] = ()
    exam_size: int = 0  # how many controls the whole exam paper has, of which this is one page
    is_examinable: bool = True

    def render(self) -> str:
        """Return the question as JSON, in which every cell is a string and so stays data."""
        values = [_describe(value, number) for number, value in enumerate(self.values, start=1)]
        content = {"columns": self.columns, **self.context, "values": values}
        return json.dumps(_without_empty(content), ensure_ascii=False, default=str)

    def split(self, size: int = PAGE_SIZE) -> list["ModelQuestion"]:
        """Return the same question as pages of at most `size` values."""
        return [replace(self, values=self.values[start : start + size]) for start in range(0, len(self.values), size)]


def _describe(value: AskedValue, number: int) -> dict[str, Any]:
    described = {"id": number, "value": value.text, "rows": value.rows}
    described |= {"other_cells": value.other_cells, "suggestions": value.suggestions}
    if number <= EXAMPLE_ROWS:
        described |= {"example_row": value.example_row, "also_flagged": value.also_flagged}
    return _without_empty(described)


def _without_empty(content: Mapping[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in content.items() if item}
