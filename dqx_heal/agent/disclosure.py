"""What the model may see. Every cell and rule argument passes through here on its way into a question."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from dqx_heal.judgement.sample import Sample
from dqx_heal.judgement.texts import folded
from dqx_heal.model.base import TextRow
from dqx_heal.model.misplaced import NONE_MISPLACED, Misplaced
from dqx_heal.model.shapes import exact_shape, letter_groups, letters_of
from dqx_heal.model.violation import Signature

MAX_CELL_CHARACTERS = 200
MAX_ROW_COLUMNS = 30
MAX_LIST_ITEMS = 500
MAX_SHORT_WORDS, MAX_SHORT_CHARACTERS = 6, 80  # a longer text has room for instructions to the model
LONG_TEXT = "(long text)"
_ARGUMENTS_WITHOUT_VALUES = ("column", "columns", "date_format", "timestamp_format", "negate", "case_sensitive", "type")
_REGEX_SYNTAX = re.compile(  # the parts of a regular expression whose letters and digits are not literal text
    r"\\p\{\w+\}"  # a class, \p{Lu}
    r"|\\."  # an escape, \d
    r"|\w-\w(?=[^\[]*\])"  # a range inside brackets, [A-Z]
    r"|\{[\d,]+\}"  # a count, {2,3}
)


def is_long_text(text: str | None) -> bool:
    """Tell whether a cell is long enough to be a sentence. Such a cell is never shown beside values that may merge."""
    return len(text or "") > MAX_SHORT_CHARACTERS or len(letter_groups(text or "")) > MAX_SHORT_WORDS


class _MisplacedInSample(Misplaced):
    """Knows misplaced values by their text too, as their form may be the column's own. It must never be stored."""

    texts: dict[str, set[str]]  # by column, the folded sensitive values that none of its good rows has

    def covers(self, column: str, value: str | None) -> bool:
        return folded(value or "") in self.texts.get(column, ()) or super().covers(column, value)


@dataclass(frozen=True)
class Disclosure:
    """Masks what a question would otherwise give away."""

    is_sensitive: Callable[[str], bool]
    misplaced: Misplaced = NONE_MISPLACED  # sensitive values that stand in another column

    def with_values_of(self, sample: Sample) -> "Disclosure":
        """Return a copy that masks the sample's sensitive values in any column. Numbers are left out: they coincide."""
        columns = [*sample.columns, *sample.derived]
        rows = [*sample.good, *(row.cells for row in sample.waiting)]
        cells = (row.get(column) for column in filter(self.is_sensitive, columns) for row in rows)
        sensitive = {folded(cell) for cell in cells if cell and letters_of(cell)}
        if not sensitive:
            return self
        others = (column for column in columns if not self.is_sensitive(column))
        # `York` may be shown as a city if a row of the target has that city, even if it is also someone's surname.
        # A waiting row proves no such thing, since its cells may be misplaced. So we cannot use `good_values`.
        texts = {column: sensitive - {folded(row.get(column) or "") for row in sample.good} for column in others}
        return replace(self, misplaced=_MisplacedInSample(forms=self.misplaced.forms, texts=texts))

    def reads_sensitive_column(self, signature: Signature) -> bool:
        return any(map(self.is_sensitive, (*signature.columns, *signature.read, *signature.involved)))

    def cell(self, column: str, text: str | None) -> str | None:
        """Return the cell as it is, or its shape if the column is sensitive or the value may come from one that is."""
        if text is None:
            return None
        is_hidden = self.is_sensitive(column) or self.misplaced.covers(column, text)
        return (exact_shape(text) if is_hidden else text)[:MAX_CELL_CHARACTERS]

    def context_cell(self, column: str, text: str | None) -> str | None:
        """Return a cell that is not itself asked about. A long text is left out."""
        return LONG_TEXT if is_long_text(text) else self.cell(column, text)

    def row(self, cells: TextRow) -> TextRow:
        shown = list(cells)[:MAX_ROW_COLUMNS]
        return {column: self.context_cell(column, cells[column]) for column in shown}

    def arguments(self, signature: Signature) -> dict[str, Any]:
        """Return a rule's arguments. Those of a rule on a sensitive column may quote its values, so few are kept."""
        arguments = dict(signature.arguments)
        if signature.allowed:
            arguments["allowed"] = signature.allowed[:MAX_LIST_ITEMS]
        if not self.reads_sensitive_column(signature):
            return arguments
        harmless = {name: value for name, value in arguments.items() if name in _ARGUMENTS_WITHOUT_VALUES}
        if signature.allowed:
            harmless["allowed_shapes"] = sorted(set(map(exact_shape, arguments["allowed"])))
        if "regex" in arguments and not _spells_out_text(str(arguments["regex"])):
            harmless["regex"] = arguments["regex"]
        return harmless


def _spells_out_text(regex: str) -> bool:
    """Tell whether a pattern has letters or digits of its own: `^ACME-[0-9]+$` has, and `^[A-Z]{2}$` has not."""
    literal_parts = _REGEX_SYNTAX.sub("", regex)
    return bool(re.search(r"[^\W_]", literal_parts))
