"""Our best guess for a waiting cell, and the three ways in which a person lets guesses merge.

A person can mark one suggestion (`Mark`), confirm a sample so that its whole group merges (`Release`), or say what a
value means wherever it stands (`ValueAnswer`).
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from dqx_heal.model.base import Model, TextRow, digest
from dqx_heal.model.fix import VOTED, Source
from dqx_heal.model.lesson import lesson_id
from dqx_heal.model.reasons.reason import AnyReason, Cell, NoReason, read_reason
from dqx_heal.model.reasons.suggested import Suggested

RULE_OUT_OF_DATE = "rule_out_of_date"  # the kind of suggestion that says that the value is right as it stands


class Suggestion(Model):
    """New cells for one violation of one waiting row. They pass the rule, if it can be tried on a single row."""

    row_id: str
    signature: str
    kind: str  # the suggester, such as `near_spelling`, `peers` or `model`
    before: TextRow
    cells: TextRow  # empty for RULE_OUT_OF_DATE
    score: float  # from 0 to 1. It orders suggestions, and proves nothing
    why: AnyReason = NoReason()
    veto: AnyReason = NoReason()
    pattern: str = ""  # a digest that is the same for changes that look alike
    source: Source = "probe"

    @property
    def is_vetoed(self) -> bool:
        """Tell whether it may merge only if a person confirms this very row."""
        return not isinstance(self.veto, NoReason)

    @property
    def flagged_value(self) -> tuple[str, str] | None:
        """Return the column and the value, if the suggestion would be the same in any row with that value."""
        if len(self.cells) != 1 or self.kind in VOTED or self.is_vetoed:
            return None
        return next(((column, value) for column, value in self.before.items() if value), None)

    @cached_property
    def id(self) -> str:
        """Identify this change to this row. The id stays the same from pass to pass."""
        return digest([self.row_id, self.cells])

    def to_stored(self, run_id: str, rank: int = 0) -> dict[str, Any]:
        """Return the entry for the queue's `rivals`. `rank` is its index among those for the violation, from 0."""
        before = [Cell(column=column, value=value) for column, value in self.before.items()]
        evidence = Suggested(why=self.why, before=before, pattern=self.pattern, veto=self.veto)
        return {
            "fix_id": digest([self.signature, self.source, rank])[:10],
            "signature": self.signature,
            "source": self.source,
            "method": self.kind,
            "confidence": self.score,
            "evidence": evidence.to_stored(),
            "run_id": run_id,
            "cells": self.cells,
        }

    @classmethod
    def from_stored(cls, row_id: str, entry: Mapping[str, Any]) -> "Suggestion":
        """Read an entry of the queue's `rivals`, in any stored format."""
        reason = read_reason(entry["evidence"])
        evidence = reason if isinstance(reason, Suggested) else Suggested(why=reason)
        return cls(
            row_id=row_id,
            signature=entry["signature"],
            kind=entry["method"],
            before={cell.column: cell.value for cell in evidence.before},
            cells=dict(entry["cells"] or {}),
            score=entry["confidence"],
            why=evidence.why,
            veto=evidence.veto,
            pattern=evidence.pattern,
            source=entry["source"],
        )


def suggestions_of(row: Mapping[str, Any]) -> list[Suggestion]:
    """Return all the suggestions that a row of the queue carries, with the highest score first."""
    suggestions = [Suggestion.from_stored(row["row_id"], entry) for entry in row.get("rivals") or ()]
    return sorted(suggestions, key=lambda suggestion: -suggestion.score)


def first_choices(suggestions: Iterable[Suggestion]) -> list[Suggestion]:
    """Of one row's suggestions, pick the best for each violation.

    Skip those that change nothing, and those that set a cell which a better one has set:

        Score  Violation        Sets         Outcome
        0.9    country_allowed  country=GB   Chosen
        0.8    country_format   country=UK   Skipped, since country is set. This violation is still open
        0.7    country_format   country=GB   Not needed: the first does the same, and so settles this violation too
    """
    chosen = []
    new_cells = TextRow()
    settled: set[str] = set()
    for suggestion in sorted(suggestions, key=lambda suggestion: -suggestion.score):
        if not suggestion.cells or suggestion.signature in settled:
            continue
        if new_cells.keys().isdisjoint(suggestion.cells):
            chosen.append(suggestion)
            new_cells |= suggestion.cells
        if suggestion.cells.items() <= new_cells.items():  # one change may settle several violations
            settled.add(suggestion.signature)
    return chosen


class Mark(Model):
    """A person's verdict, right or wrong, on the suggestions that were shown together for one row."""

    suggestions: tuple[Suggestion, ...]
    is_right: bool
    is_unsure: bool = False  # the person could not tell. That counts as wrong, but says nothing of other rows
    who: str = ""


class Release(Model):
    """A group of suggestions that may merge, because a person found few enough errors in a random sample of it."""

    id: str  # also the id of its fix, so one undo takes the whole group back
    members: tuple[str, ...]  # the ids of the suggestions from which the sample was drawn
    row_ids: tuple[str, ...]  # the rows of those suggestions
    signatures: tuple[str, ...]
    patterns: tuple[str, ...]  # a later row merges only with one of these patterns, and at least `min_score`
    min_score: float
    marked: int
    wrong: int
    error_bound: float
    group: str = ""
    sampled_row_ids: tuple[str, ...] = ()
    who: str = ""

    @cached_property
    def _member_ids(self) -> frozenset[str]:
        return frozenset(self.members)

    def covered(self, suggestions: Sequence[Suggestion]) -> list[Suggestion]:
        """Of one row's suggestions, return those that this release lets merge.

        They are the group's members. For a row with none, they are its first choices that look like the sample.
        """
        members = [suggestion for suggestion in suggestions if suggestion.id in self._member_ids]
        like_the_sample = [
            suggestion
            for suggestion in first_choices(suggestions)
            if suggestion.pattern in self.patterns and suggestion.score >= self.min_score
        ]
        candidates = members or like_the_sample
        return [each for each in candidates if each.signature in self.signatures and not each.is_vetoed]

    @classmethod
    def of(
        cls, group: str, members: Iterable[Suggestion], sample: Iterable[Mark], error_bound: float, min_score: float
    ) -> "Release":
        """Describe the release of a group, given its waiting suggestions and the marks on its sample."""
        waiting = [suggestion for suggestion in members if not suggestion.is_vetoed]
        marks = list(sample)
        right = [suggestion for mark in marks if mark.is_right for suggestion in mark.suggestions]
        wrong = [suggestion for mark in marks if not mark.is_right for suggestion in mark.suggestions]
        sampled_row_ids = sorted({suggestion.row_id for suggestion in (*right, *wrong)})
        return cls(
            id=digest(["release", group, sampled_row_ids])[:10],
            members=sorted({suggestion.id for suggestion in waiting}),
            row_ids=sorted({suggestion.row_id for suggestion in waiting}),
            signatures=sorted({suggestion.signature for suggestion in (*waiting, *right)}),
            patterns=sorted({s.pattern for s in right} - {s.pattern for s in wrong} - {""}),
            min_score=min_score,
            marked=len(marks),
            wrong=sum(not mark.is_right for mark in marks),
            error_bound=error_bound,
            group=group,
            sampled_row_ids=sampled_row_ids,
        )


class ValueAnswer(Model):
    """What a person says that a flagged value stands for, now and in later deliveries."""

    column: str
    value: str
    replacement: str | None  # None empties the cell
    who: str = ""

    @property
    def says_value_is_right(self) -> bool:
        """Tell whether the person kept the value, so that it is the rule that has to change."""
        return self.replacement == self.value

    @property
    def lesson_id(self) -> str:
        return lesson_id("mapping", self.column, self.value)
