"""Prepares rows, fixes and reasons for people to read: it puts them into words, and hides sensitive values.

A value is hidden if its column is `sensitive`, or if it is *misplaced*: a sensitive value in another column.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from dqx_heal.healing.misplaced_values import last_misplaced
from dqx_heal.healing.settle.snapshot import RuleForReview
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.base import TextRow
from dqx_heal.model.fix import VOTED, Fix
from dqx_heal.model.lesson import Lesson
from dqx_heal.model.misplaced import NONE_MISPLACED, Misplaced
from dqx_heal.model.reasons.reason import Cell, Reason
from dqx_heal.model.reasons.words import HIDDEN, MASK, cell_in_words, in_words
from dqx_heal.model.rule_wording import listed
from dqx_heal.model.suggestion import ValueAnswer
from dqx_heal.review.step_wording import describe_steps
from dqx_heal.settings.dataset import Dataset


@dataclass(frozen=True)
class Mask:
    """Each method returns its argument as a person may see it. With `show_sensitive`, they only format."""

    view: DatasetView
    show_sensitive: bool = False  # for the exports, and for commands that are given `--show-sensitive`

    @property
    def dataset(self) -> Dataset:
        return self.view.dataset

    @cached_property
    def _misplaced(self) -> Misplaced:
        return NONE_MISPLACED if self.show_sensitive else last_misplaced(self.view)

    @property
    def hidden_columns(self) -> tuple[str, ...]:
        return () if self.show_sensitive else self.dataset.sensitive_columns

    def hides(self, column: str) -> bool:
        return not self.show_sensitive and self.dataset.is_sensitive(column)

    def hides_any(self, columns: Iterable[str]) -> bool:
        return any(self.hides(column) for column in columns)

    def hides_value(self, column: str, value: str | None) -> bool:
        return self.hides(column) or self._misplaced.covers(column, value)

    def _hides_steps(self, fix: Fix) -> bool:
        return self.hides_any(fix.columns) or self._misplaced.is_quoted_by(fix)

    def cells(self, cells: Mapping[str, str | None]) -> TextRow:
        return {column: MASK if self.hides_value(column, value) else value for column, value in cells.items()}

    def before_and_after(self, before: TextRow, after: TextRow) -> dict[str, TextRow]:
        """Return both sides of a change. A hidden value hides all cells, since it may have moved or been respelt."""
        sides = {"before": {column: before.get(column) for column in after}, "after": after}
        if any(self.hides_value(column, value) for cells in sides.values() for column, value in cells.items()):
            return {side: dict.fromkeys(after, MASK) for side in sides}
        return sides

    def value(self, column: str, value: str | None) -> str:
        """Return a value as a sentence quotes it."""
        return cell_in_words(Cell(column=column, value=value), self.hidden_columns, self._misplaced)

    def value_answer(self, answer: ValueAnswer) -> str:
        value = f"{answer.column} {self.value(answer.column, answer.value)}"
        if answer.says_value_is_right:
            return f"{value} is right"
        return f"{value} becomes {self.value(answer.column, answer.replacement)}"

    def key(self, stored_key: str) -> TextRow:
        """Return a key, which the queue stores as a JSON list, as cells."""
        return self.cells(dict(zip(self.dataset.key, json.loads(stored_key), strict=False)))

    def key_text(self, stored_key: str) -> str:
        """Return a key as the JSON list that the queue stores."""
        shown = list(self.key(stored_key).values())
        if MASK not in shown:
            return stored_key
        return json.dumps(shown, separators=(",", ":"), ensure_ascii=False)

    def reason(self, reason: Reason | str | None) -> str:
        """Return a reason, or its stored form, in words."""
        return in_words(reason, self.hidden_columns, self._misplaced)

    def rule(self, rule: RuleForReview) -> RuleForReview:
        """Return a rule without its example, limits and allowed values, if it reads a sensitive column."""
        return rule.without_values() if self.hides_any((*rule.columns, *rule.read)) else rule

    def fix(self, fix: Fix) -> str:
        """Describe a fix. Its steps can quote values."""
        return HIDDEN if self._hides_steps(fix) else fix.describe()

    def fix_in_words(self, fix: Fix) -> str:
        """Say what a fix does, as in "write size in capitals"."""
        columns = listed(fix.columns, "and")
        if fix.method in VOTED:
            return f"take {columns} from similar rows"
        if not fix.columns:
            return "keep one of several duplicates" if fix.dedupe else "leave rows out"
        steps = "" if self._hides_steps(fix) else describe_steps(fix.steps, fix.fill)
        return steps or f"correct {columns}"

    def lesson(self, lesson: Lesson) -> Row:
        """Return a lesson's fields as plain data, with its reasons in words."""
        fields = lesson.model_dump(mode="json")
        fields["says"] = self.reason(lesson.says)
        fields["why"] = self.reason(lesson.why)
        fields["answers"] = [self.reason(answer) for answer in lesson.answers]
        if self.hides(lesson.column) or MASK in fields["says"]:
            fields |= {"steps": [], "where": None}
        return fields

    def change(self, change: Row) -> Row:
        """Return an entry of a row's history, held fixes or suggestions, with its evidence in words."""
        return change | {"evidence": self.reason(change["evidence"]), "cells": self.cells(change["cells"] or {})}

    def queue_row(self, row: Row) -> Row:
        """Return a whole row of the queue, with its reason and the evidence for each change in words."""
        shown = row | {"reason": self.reason(row["reason"]) or None}
        for field in ("key", "merged_key"):
            if row.get(field):
                shown[field] = self.key_text(row[field])
        for field in ("original", "patch", "replaced"):
            if row.get(field):
                shown[field] = self.cells(row[field])
        for field in ("history", "proposed", "rivals"):
            if row.get(field):
                shown[field] = [self.change(change) for change in row[field]]
        return shown
