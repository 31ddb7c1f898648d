"""Chooses the waiting rows to ask a person about: those whose answers would teach most about the others.

A cell is *open* if it is flagged and no lesson settles it. Open cells that share a *trait* may be settled together. A
row's *gain* is the number of other rows that its answer is expected to settle through its traits.

A column's *subject* is the column that says what a row is about: `flight`, for a departure time. An *origin* is who
reported the row, such as a website. Enough answers in an origin's favour teach us to trust it (see `trust`).
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from dqx_heal.judgement.by_example.familiarity import layout
from dqx_heal.judgement.lessons.all_lessons import AllLessons
from dqx_heal.judgement.lessons.trust import subject_of
from dqx_heal.judgement.sample import WaitingRow
from dqx_heal.judgement.thresholds import AGREEING_ANSWERS
from dqx_heal.model.base import TextRow
from dqx_heal.values.missing import is_missing_marker

VALUE = "value"  # the cells all say `shiped`
LAYOUT = "layout"  # `ORD-12` and `ORD-345` are both `a-9`
DISPUTE = "dispute"  # the rows are about one flight, say, and the trusted rows of that flight disagree
ORIGIN = "origin"  # an origin that has been right so far states their values, but too few answers have tested it
# By kind of trait: the answers after which another gains nothing, and the chance that one settles the other rows.
_ENOUGH_ANSWERS = {VALUE: AGREEING_ANSWERS, LAYOUT: AGREEING_ANSWERS + 1, DISPUTE: 1, ORIGIN: math.inf}
_CHANCE_TO_SETTLE = {VALUE: 1.0, LAYOUT: 0.5, DISPUTE: 1.0, ORIGIN: 0.1}  # an origin needs about ten answers


@dataclass(frozen=True)
class SharedTrait:
    """What some waiting cells have in common, such that answers about a few may settle the others."""

    kind: str
    column: str
    shared: str  # the value, the layout or the subject's cell; empty for ORIGIN
    subject: str = ""  # a column; only for DISPUTE and ORIGIN

    def __str__(self) -> str:
        words = {
            VALUE: f"the same {self.column}",
            LAYOUT: f"a {self.column} of the same layout",
            DISPUTE: f"the same {self.subject}, and rows disagree about its {self.column}",
            ORIGIN: f"a {self.column} from an origin that needs more answers before we trust it",
        }
        return words[self.kind]

    def example_in(self, cells: TextRow) -> str | None:
        """Return what an answer about this row is an example of: its subject's cell, or else its value."""
        return cells.get(self.subject or self.column)


@dataclass(frozen=True)
class Ask:
    """A row to ask a person about."""

    row: WaitingRow
    similar_rows: int  # other sampled rows that its answer may help to settle
    why: str


class Asking:
    """Estimates how many other rows an answer about each row would settle. Start at `choose`."""

    def __init__(self, all_lessons: AllLessons) -> None:
        self.sample = sample = all_lessons.sample
        flagged = {row.row_id: sample.flagged(row.violations) for row in sample.waiting}
        self._subjects = {column: subject_of(sample, column) for column in set().union(*flagged.values())}
        self._open_columns = {row.row_id: flagged[row.row_id] - set(all_lessons.changes(row)) for row in sample.waiting}
        self._traits = {row.row_id: self._traits_of_open_cells(row, all_lessons) for row in sample.waiting}
        self._rows_with_trait: dict[SharedTrait, set[str]] = defaultdict(set)
        for row_id, traits in self._traits.items():
            for trait in traits:
                self._rows_with_trait[trait].add(row_id)
        self._rows_at_stake = self._count_rows_at_stake()  # by trait
        self._answered: dict[SharedTrait, list[str | None]] = defaultdict(list)  # each answer's `example_in`
        for answer in all_lessons.answers:
            self._count_as_answered(answer.before, self._traits_of(answer.before, answer.flagged))

    def _traits_of_open_cells(self, row: WaitingRow, all_lessons: AllLessons) -> list[SharedTrait]:
        open_columns = self._open_columns[row.row_id]
        traits = list(self._traits_of(row.cells, open_columns))
        for column, subject in all_lessons.awaiting_trust(row).items():
            if column in open_columns:
                traits.append(SharedTrait(ORIGIN, column, shared="", subject=subject))
        return traits

    def _count_rows_at_stake(self) -> dict[SharedTrait, float]:
        """Count the rows that each trait could settle. A row with two open cells is half settled by each."""
        # `fsum` gives the same total in any order, and the order of a set differs from one process to the next.
        rows = {
            trait: math.fsum(1 / len(self._open_columns[row_id]) for row_id in row_ids)
            for trait, row_ids in self._rows_with_trait.items()
        }
        # An origin is trusted for all columns at once, so an answer in any of them helps the cells of all.
        about_origins = [trait for trait in rows if trait.kind == ORIGIN]
        return rows | dict.fromkeys(about_origins, math.fsum(rows[trait] for trait in about_origins))

    def choose(self, count: int) -> list[Ask]:
        """Choose greedily. Leave out rows that lessons settle, and rows whose values an earlier choice has.

        Each chosen row counts as answered from then on, also in a second call.
        """
        left = sorted((row for row in self.sample.waiting if self._needs_an_answer(row)), key=lambda row: row.row_id)
        chosen: list[Ask] = []
        asked_values: set[SharedTrait] = set()
        while left and len(chosen) < count:
            row = max(left, key=lambda row: self._gains(row).total())
            chosen.append(self._ask_about(row))
            self._count_as_answered(row.cells, self._traits[row.row_id])
            asked_values.update(self._values_of(row))
            left = [other for other in left if other is not row and not self._is_covered_by(other, asked_values)]
        return chosen

    def _needs_an_answer(self, row: WaitingRow) -> bool:
        has_no_flagged_cell = not self.sample.flagged(row.violations)  # a duplicate, say, which no lesson settles
        return bool(self._open_columns[row.row_id]) or has_no_flagged_cell

    def _values_of(self, row: WaitingRow) -> set[SharedTrait]:
        return {trait for trait in self._traits[row.row_id] if trait.kind == VALUE}

    def _is_covered_by(self, row: WaitingRow, asked_values: set[SharedTrait]) -> bool:
        """Tell whether each open cell of the row has a value that we already ask about."""
        values = self._values_of(row)
        return bool(values) and values <= asked_values and len(values) == len(self._open_columns[row.row_id])

    def _traits_of(self, cells: TextRow, columns: Collection[str]) -> Iterator[SharedTrait]:
        for column in sorted(columns):
            subject = self._subjects.get(column)
            peers = self.sample.dependencies.ballot((subject,), column, cells) if subject else None
            if subject and peers and len(peers.counts) > 1:
                yield SharedTrait(DISPUTE, column, cells[subject] or "", subject)
            if (value := cells.get(column)) and not is_missing_marker(value):
                yield SharedTrait(VALUE, column, value)
                yield SharedTrait(LAYOUT, column, layout(value))

    def _count_as_answered(self, cells: TextRow, traits: Iterable[SharedTrait]) -> None:
        for trait in traits:
            self._answered[trait].append(trait.example_in(cells))

    def _gains(self, row: WaitingRow) -> Counter[SharedTrait]:
        """Estimate how many other rows an answer would settle, by trait.

        If 11 rows have the layout `a-9` in their only open cell, that trait gains 5: half of the other 10.
        """
        gains: Counter[SharedTrait] = Counter()
        for trait in self._traits[row.row_id]:
            own_share = 1 / len(self._open_columns[row.row_id])
            other_rows = self._rows_at_stake[trait] - own_share
            if self._would_teach(row, trait) and other_rows > 0:
                gains[trait] = math.ceil(_CHANCE_TO_SETTLE[trait.kind] * other_rows)
        return gains

    def _would_teach(self, row: WaitingRow, trait: SharedTrait) -> bool:
        """Tell whether the trait still needs answers. A layout needs new values, and an origin new subjects."""
        answered = self._answered.get(trait, ())
        is_repeat = trait.kind in (LAYOUT, ORIGIN) and trait.example_in(row.cells) in answered
        return len(answered) < _ENOUGH_ANSWERS[trait.kind] and not is_repeat

    def _ask_about(self, row: WaitingRow) -> Ask:
        gains = self._gains(row)
        similar_rows = set().union(*(self._rows_with_trait[trait] for trait in gains)) - {row.row_id}
        return Ask(row, len(similar_rows), f"they have {gains.most_common(1)[0][0]}" if similar_rows else "")
