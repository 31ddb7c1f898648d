"""Gathers, for one rule, the failing values to ask about and the context that a person would want with them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from dqx_heal.agent.disclosure import MAX_CELL_CHARACTERS, MAX_ROW_COLUMNS, Disclosure, is_long_text
from dqx_heal.agent.people import replacements_by_people
from dqx_heal.agent.question import AskedValue, ModelQuestion, Purpose
from dqx_heal.judgement.sample import Sample, WaitingRow
from dqx_heal.judgement.suggestions import likely_values
from dqx_heal.model.base import TextRow, digest
from dqx_heal.model.fix import Fix
from dqx_heal.model.shapes import form, shape
from dqx_heal.model.violation import TYPE_FUNCTION, Signature
from dqx_heal.values.missing import is_missing_marker

# The most that one question shows of each.
COMMON_GOOD_VALUES, GOOD_VALUES = 6, 12  # the commonest come first, then one of each other shape
PEOPLES_ANSWERS = 20
SUGGESTIONS = 3
FAILED_FIXES = 5
MAX_DESCRIPTION_CHARACTERS = 500
MAX_FIX_CHARACTERS = 600


def _by_cells(row: WaitingRow) -> str:
    """Order rows by their content, so that the same data always gives the same question."""
    return repr(row.cells)


@dataclass(frozen=True)
class TableFacts:
    """What we know about the table, apart from its rows."""

    disclosure: Disclosure
    columns: tuple[str, ...]
    description: str = ""
    column_descriptions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FailingValue:
    """One distinct failing value, with the sampled rows that have it."""

    text: str
    cells: TextRow  # the cells that are needed to run the rule, from the first row
    rows: Sequence[WaitingRow]
    asked: AskedValue  # what the model sees; sensitive values of one shape look the same, and share its key
    is_long: bool  # long enough to hold instructions to the model


@dataclass(frozen=True)
class Topic:
    """One rule to ask about. `earlier_fixes` has, by id, the fixes that its rows have already tried."""

    signature: Signature
    sample: Sample
    table: TableFacts
    earlier_fixes: Mapping[str, Fix] = field(default_factory=dict)

    @property
    def column(self) -> str:
        return self.signature.columns[0]

    @cached_property
    def disclosure(self) -> Disclosure:
        return self.table.disclosure.with_values_of(self.sample)

    @property
    def is_sensitive(self) -> bool:
        return self.disclosure.reads_sensitive_column(self.signature)

    @property
    def can_be_examined(self) -> bool:
        """Whether we can make exam questions for the rule: it must check the form of one cell that is not sensitive."""
        signature = self.signature
        is_about_one_cell = set(signature.read) == set(signature.columns) and len(signature.columns) == 1
        return is_about_one_cell and signature.describes_form and not signature.contextual and not self.is_sensitive

    @property
    def is_about_a_type(self) -> bool:
        return self.signature.function == TYPE_FUNCTION

    def is_misplaced(self, text: str | None, column: str | None = None) -> bool:
        return self.disclosure.misplaced.covers(column or self.column, text)

    def may_show(self, text: str) -> bool:
        """Tell whether a text for the rule's column may stand beside the values, as a suggestion or an example."""
        return not is_long_text(text) and not self.is_misplaced(text)

    @cached_property
    def values(self) -> list[FailingValue]:
        """The failing values, commonest first.

        Empty cells and markers such as `N/A` are left out, and so are sensitive values that stand in the wrong column.
        """
        signature = self.signature
        read = list(dict.fromkeys([*signature.columns, *signature.read]))
        rows_by_value: dict[tuple[str | None, ...], list[WaitingRow]] = defaultdict(list)
        for row in self.sample.waiting:
            if signature.id in row.open:
                rows_by_value[tuple(row.cells.get(column) for column in read)].append(row)
        values = []
        for rows in rows_by_value.values():
            cells = rows[0].cells
            if all(is_missing_marker(cells.get(column)) for column in signature.columns):
                continue
            if any(self.is_misplaced(cells.get(column), column) for column in signature.columns):
                continue
            values.append(self._failing_value(read, sorted(rows, key=_by_cells)))
        return sorted(values, key=lambda value: (-len(value.rows), value.text, value.asked.key))

    def _failing_value(self, read: Sequence[str], rows: Sequence[WaitingRow]) -> FailingValue:
        disclosure = self.disclosure
        cells = rows[0].cells
        shown = [disclosure.cell(column, cells.get(column)) or "" for column in read]
        failed_fix_ids = sorted(
            {fix.id for row in rows for fix in self._fixes_that_failed_on(row) if fix.source == "model"}
        )
        flagged = self.sample.flagged(rows[0].violations)
        asked = AskedValue(
            key=digest([shown, failed_fix_ids]),  # a failed fix changes the key, so the value is asked again
            text=shown[0],
            form=digest([[form(text, with_letters=True) for text in shown], failed_fix_ids]),
            rows=len(rows),
            other_cells=dict(zip(read[1:], shown[1:], strict=True)),
            also_flagged=tuple(sorted(flagged - set(self.signature.columns))),
        )
        involved = {column: cells.get(column) for column in (*read, *self.signature.involved)}
        return FailingValue(cells.get(self.column) or "", involved, rows, asked, any(map(is_long_text, shown)))

    def _fixes_that_failed_on(self, row: WaitingRow) -> list[Fix]:
        tried = [self.earlier_fixes[fix_id] for fix_id in row.tried if fix_id in self.earlier_fixes]
        return [fix for fix in tried if fix.signature == self.signature.id]

    def question_about(self, values: Sequence[FailingValue]) -> ModelQuestion:
        """Return one question about these values, each with an example row and our own suggestions."""
        texts = [value.text for value in values if len(value.text) <= MAX_CELL_CHARACTERS]
        guesses = {} if self.is_sensitive else likely_values(self.sample, self.signature.id, self.column, texts)
        suggestions = {text: list(filter(self.may_show, guesses[text])) for text in guesses}
        asked = [
            replace(
                value.asked,
                example_row=self.disclosure.row(value.rows[0].cells),
                suggestions=tuple(suggestions.get(value.text, ())[:SUGGESTIONS]),
            )
            for value in values
        ]
        failed = {fix.id: fix for value in values for fix in self._fixes_that_failed_on(value.rows[0])}
        failed_fixes = [self._describe_failed_fix(fix) for fix in failed.values()][:FAILED_FIXES]
        return self.question("values", asked, self.context() | {"fixes_that_failed": failed_fixes})

    def _describe_failed_fix(self, fix: Fix) -> str:
        """Return a failed fix's steps, unless they may quote a sensitive value. The model's own never do."""
        disclosure = self.disclosure
        may_quote = any(map(disclosure.is_sensitive, fix.columns)) or disclosure.misplaced.is_quoted_by(fix)
        is_safe = fix.source == "model" or not may_quote
        return fix.describe()[:MAX_FIX_CHARACTERS] if is_safe else fix.method

    def question(self, purpose: Purpose, values: Sequence[AskedValue], context: Mapping[str, Any]) -> ModelQuestion:
        signature = self.signature
        return ModelQuestion(
            purpose=purpose,
            signature=signature.id,
            columns=signature.columns,
            context=context,
            values=values,
            rule_fingerprint=signature.fingerprint,
            table_columns=self.table.columns,
            is_examinable=self.can_be_examined,
        )

    def context(self, withheld: Collection[str] = ()) -> dict[str, Any]:
        """Return all that a question says besides its values. An exam keeps the `withheld` values out of it."""
        signature, table = self.signature, self.table
        arguments = self.disclosure.arguments(signature)
        if "allowed" in arguments and signature.allowed:
            arguments["allowed"] = [value for value in arguments["allowed"] if value not in withheld]
        described = dict.fromkeys([*signature.read, *table.columns[:MAX_ROW_COLUMNS]])
        return {
            "rule": "" if self.is_sensitive else signature.name,  # DQX may name a rule after the values in it
            "function": signature.function,
            "arguments": arguments,
            "table": table.description[:MAX_DESCRIPTION_CHARACTERS],
            "column_descriptions": {
                column: description[:MAX_DESCRIPTION_CHARACTERS]
                for column, description in table.column_descriptions.items()
                if column in described
            },
            "shapes_only": [column for column in table.columns if self.disclosure.is_sensitive(column)],
            "good_values": {column: self._good_values(column, withheld) for column in signature.read},
            "people_answered": self._peoples_answers(withheld),
        }

    def _good_values(self, column: str, withheld: Collection[str]) -> list[str | None]:
        counts = self.sample.good_values(column).counts
        by_count = sorted((value for value in counts if value not in withheld), key=lambda v: (-counts[v], v))
        one_per_shape = {shape(value): value for value in reversed(by_count)}  # the commonest of each
        varied = [*by_count[:COMMON_GOOD_VALUES], *reversed(one_per_shape.values())]
        return list(dict.fromkeys(self.disclosure.context_cell(column, value) for value in varied))[:GOOD_VALUES]

    def _peoples_answers(self, withheld: Collection[str]) -> list[dict[str, str]]:
        if self.is_sensitive:
            return []

        def must_hide(text: str) -> bool:
            return text in withheld or not self.may_show(text)

        answers = []
        for value, replacements in replacements_by_people(self.sample.teaching, self.column).items():
            for replacement in sorted(replacements):
                if not (must_hide(value) or must_hide(replacement)):
                    answers.append({"value": value, "replacement": replacement})
        return answers[-PEOPLES_ANSWERS:]
