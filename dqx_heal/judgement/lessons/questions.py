"""Chooses the waiting rows to ask a person about: those whose answers would teach most about the others."""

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
DISPUTE = "dispute"  # the rows are about one thing, such as a flight, and its trusted rows disagree
ORIGIN = "origin"  # an origin that has been right so far states their values, but too few answers have tested it
_ENOUGH_ANSWERS = {VALUE: AGREEING_ANSWERS, LAYOUT: AGREEING_ANSWERS + 1, DISPUTE: 1, ORIGIN: math.inf}
_CHANCE_TO_SETTLE = {VALUE: 1.0, LAYOUT: 0.5, DISPUTE: 1.0, ORIGIN: 0.1}  # trust takes about ten answers more


@dataclass(frozen=True)
class SharedTrait:
    """What some waiting cells have in common, such that answers about a few may settle the others."""

    kind: str
    column: str
    shared: str
    subject: str = ""  # for DISPUTE and ORIGIN, the column that names the thing

    def __str__(self) -> str:
        words = {
            VALUE: f"the same {self.column}",
            LAYOUT: f"a {self.column} of the same layout",
            DISPUTE: f"the same {self.subject}, and rows disagree about its {self.column}",
            ORIGIN: f"a {self.column} from an origin that needs more answers before we trust it",
        }
        return words[self.kind]

    def taught_by(self, cells: TextRow) -> str | None:
        """Return the cell that must be new for an answer to teach something: the thing, or else the value."""
        return cells.get(self.subject or self.column)


@dataclass(frozen=True)
class Ask:
    """A row to ask a person about."""

    row: WaitingRow
    riding: int  # other sampled rows that its answer may help to settle
    why: str


class Asking:
    """Estimates how many other rows an answer about each row would settle. Start at `choose`."""

    def __init__(self, all_lessons: AllLessons) -> None:
        self.sample = sample = all_lessons.sample
        flagged = {row.row_id: sample.flagged(row.violations) for row in sample.waiting}
        self._subjects = {column: subject_of(sample, column) for column in set().union(*flagged.values())}
        self._open_columns = {row.row_id: flagged[row.row_id] - set(all_lessons.changes(row)) for row in sample.waiting}
        self._traits: dict[str, list[SharedTrait]] = {}
        for row in sample.waiting:
            open_columns = self._open_columns[row.row_id]
            self._traits[row.row_id] = list(self._traits_of(row.cells, open_columns))
            for column, subject in all_lessons.awaiting_trust(row).items():
                if column in open_columns:
                    self._traits[row.row_id].append(SharedTrait(ORIGIN, column, "", subject))
        self._rows_with_trait: dict[SharedTrait, set[str]] = defaultdict(set)
        for row_id, traits in self._traits.items():
            for trait in traits:
                self._rows_with_trait[trait].add(row_id)
        # A cell is open if it is flagged and no lesson settles it. A row with two open cells is half settled by each.
        # `fsum` gives the same total in any order, and the order of a set differs from one process to the next.
        self._weights = {
            trait: math.fsum(1 / len(self._open_columns[each]) for each in ids)
            for trait, ids in self._rows_with_trait.items()
        }
        # Trust is confirmed for all columns at once, so a test in any of them helps the cells of all.
        about_origins = [trait for trait in self._weights if trait.kind == ORIGIN]
        self._weights |= dict.fromkeys(about_origins, math.fsum(self._weights[trait] for trait in about_origins))
        self._answered: dict[SharedTrait, list[str | None]] = defaultdict(list)  # what each answer was about
        for answer in all_lessons.answers:
            self._count_as_answered(answer.before, self._traits_of(answer.before, answer.flagged))

    def choose(self, count: int) -> list[Ask]:
        """Choose greedily. Leave out rows that lessons settle, and rows whose values an earlier choice has."""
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
        return bool(self._open_columns[row.row_id]) or not self.sample.flagged(row.violations)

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
            self._answered[trait].append(trait.taught_by(cells))

    def _gains(self, row: WaitingRow) -> Counter[SharedTrait]:
        """Estimate how many other rows an answer would settle, by trait."""
        gains: Counter[SharedTrait] = Counter()
        for trait in self._traits[row.row_id]:
            answered = self._answered.get(trait, ())
            is_repeat = trait.kind in (LAYOUT, ORIGIN) and trait.taught_by(row.cells) in answered
            others = self._weights[trait] - 1 / len(self._open_columns[row.row_id])
            if len(answered) < _ENOUGH_ANSWERS[trait.kind] and not is_repeat and others > 0:
                gains[trait] = math.ceil(_CHANCE_TO_SETTLE[trait.kind] * others)
        return gains

    def _ask_about(self, row: WaitingRow) -> Ask:
        gains = self._gains(row)
        riding = set().union(*(self._rows_with_trait[trait] for trait in gains)) - {row.row_id}
        return Ask(row, len(riding), f"they have {gains.most_common(1)[0][0]}" if riding else "")
