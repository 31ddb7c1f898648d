"""The one bounded sample that judgement sees: failing values, good rows and waiting rows, all as text."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dqx_heal.judgement.dependencies import Dependencies
from dqx_heal.judgement.teaching import Teaching
from dqx_heal.judgement.thresholds import (
    MAX_CHANCE_OF_NEW_VALUE,
    MIN_GOOD_NUMBERS,
    MIN_PEERS,
    MIN_VALUES_IF_UNNAMED,
    NEAR_FACTOR,
)
from dqx_heal.model.base import TextRow
from dqx_heal.model.fix import Fix, RowFix
from dqx_heal.model.reasons.reason import Reason
from dqx_heal.model.shapes import exact_shape, shape
from dqx_heal.model.violation import Signature
from dqx_heal.values.missing import is_missing_marker
from dqx_heal.values.numbers import as_number

MAX_CELL = 2000  # characters; a longer cell is never sampled, and waits for a person
_MAX_OLDER_VALUES = 200  # of rows that already wait, beyond twice the number of new values
_LARGEST = 1e300  # bounds are written into SQL, which has no literal for infinity
_FILLER = re.compile(r"\D*(0+|9{3,})|-\d+|\D+")  # `C-000`, `999`, `-1`, `GUEST`

NumberRange = tuple[float, float]
Trial = Callable[[Sequence[TextRow]], list[frozenset[str]]]  # returns the row-level violations of each of these rows


@dataclass(frozen=True)
class Failing:
    """One distinct failing value, as the cells that its rule reads."""

    cells: TextRow
    rows: int = 1
    tried: tuple[str, ...] = ()  # the fixes that failed on it


@dataclass(frozen=True)
class WaitingRow:
    """A quarantined row that has not merged."""

    row_id: str
    cells: TextRow
    violations: tuple[str, ...]
    open: tuple[str, ...]  # the violations that no earlier fix of this pass covers
    tried: tuple[str, ...] = ()
    waits: bool = False  # for a person, since an earlier pass; it is in the sample only as evidence

    def fixed_by(self, fix: Fix, cells: TextRow, confidence: float, evidence: Reason) -> RowFix:
        """Return the record of a fix that gives this row these cells."""
        return RowFix(
            row_id=self.row_id, fix=fix, before=self.cells, cells=cells, confidence=confidence, evidence=evidence
        )


@dataclass(frozen=True)
class GoodValues:
    """One column's values that no check flags."""

    counts: Counter[str]

    @cached_property
    def shapes(self) -> Counter[str]:
        """Count the distinct values of each shape."""
        return Counter(map(shape, self.counts))

    @cached_property
    def exact_shapes(self) -> set[str]:
        return set(map(exact_shape, self.counts))

    @cached_property
    def numbers(self) -> list[float]:
        return sorted(number for value in self.counts.elements() if (number := as_number(value)) is not None)

    @cached_property
    def has_fixed_set(self) -> bool:
        """Tell whether the column has a fixed set of values, as a status has.

        The chance of a new value is estimated as the share of values seen once (Good-Turing).
        """
        seen_once = sum(count == 1 for count in self.counts.values())
        return (1 + seen_once) / (1 + self.counts.total()) < MAX_CHANCE_OF_NEW_VALUE

    @cached_property
    def is_code(self) -> bool:
        """Tell whether all values have one length, as identifiers do and quantities seldom."""
        return len(set(map(len, self.counts))) == 1 and not any("." in value for value in self.counts)

    def may_be_placeholder(self, value: str) -> bool:
        """Tell whether the value says "missing", or is out of line with a column of identifiers, as `GUEST` or 0 is."""
        if is_missing_marker(value):
            return True
        return self._holds_identifiers and (self.shapes[shape(value)] < MIN_PEERS or bool(_FILLER.fullmatch(value)))

    @cached_property
    def _holds_identifiers(self) -> bool:
        """Tell whether at least half of the distinct values share a shape with digits, as `C-17` and `C-204` do.

        A shape writes a run of digits as `9`.
        """
        usual_shape, value_count = next(iter(self.shapes.most_common(1)), ("", 0))
        return "9" in usual_shape and value_count >= max(MIN_VALUES_IF_UNNAMED, len(self.counts) / 2)

    def proportional_sample(self, most: int) -> list[str]:
        """Return at most so many values, each about as often as its share of the rows."""
        return list(self.counts.elements())[:: 1 + self.counts.total() // most]

    def bounds(self, factor: float = NEAR_FACTOR) -> NumberRange | None:
        """Return the range of the good numbers without the outermost hundredth, widened by a factor.

        With a factor of 2, numbers from 10 to 40 give 5 to 80.
        """
        if len(self.numbers) < MIN_GOOD_NUMBERS:
            return None
        outermost = len(self.numbers) // 100
        low = self.numbers[outermost]
        high = self.numbers[-1 - outermost]
        return max(min(low / factor, low * factor), -_LARGEST), min(max(high / factor, high * factor), _LARGEST)


def is_inside(number: float | None, bounds: NumberRange | None) -> bool:
    return number is not None and (bounds is None or bounds[0] <= number <= bounds[1])


@dataclass(frozen=True)
class Sample:
    """What judgement knows of a dataset. A *trusted* row is a good one, or a waiting one less its flagged cells."""

    signatures: Mapping[str, Signature]
    failing: Mapping[str, Sequence[Failing]]  # by signature
    good: Sequence[TextRow]  # rows of the target
    waiting: Sequence[WaitingRow]
    protected: frozenset[str] = frozenset()  # columns whose value no other row or cell can supply
    derived: frozenset[str] = frozenset()  # columns computed from others, which therefore are no evidence
    lacks_values: frozenset[str] = frozenset()  # signatures of which `failing` has only some of the distinct values
    teaching: Teaching = field(default_factory=Teaching)
    never_infer: frozenset[str] = frozenset()  # columns that only a playbook or a person may change
    lacks_rows: frozenset[str] = frozenset()  # signatures of which `waiting` has only some of the rows
    # By column, the original texts of cells that earlier passes healed, such as `€12`. They count as evidence.
    healed_before: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # By column, original texts that may count against a guess but never for one, such as those that people corrected.
    only_against: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def flagged(self, violations: Sequence[str]) -> set[str]:
        """Return the columns that these violations flag."""
        rules = [self.signatures[name] for name in violations if name in self.signatures]
        return {column for rule in rules if not rule.is_uniqueness for column in rule.columns}

    def allowed(self, column: str) -> list[str]:
        """Return the values that a rule lists for the column."""
        return [value for rule in self.signatures.values() if column in rule.columns for value in rule.allowed]

    @cached_property
    def trusted(self) -> list[TextRow]:
        """Return the good rows, and the waiting ones with None in place of each flagged cell."""
        return [*self.good, *(row.cells | dict.fromkeys(self.flagged(row.violations)) for row in self.waiting)]

    @cached_property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.trusted)

    @cached_property
    def columns(self) -> list[str]:
        """Return the sampled columns that are not computed from others."""
        return [column for row in self.trusted[:1] for column in row if column not in self.derived]

    @cached_property
    def _good_values(self) -> dict[str, GoodValues]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for row in self.trusted:
            for column, value in row.items():
                if value:
                    counts[column][value] += 1
        return {column: GoodValues(counted) for column, counted in counts.items()}

    def good_values(self, column: str) -> GoodValues:
        return self._good_values.get(column) or GoodValues(Counter())

    def texts_of(self, column: str) -> list[str]:
        """Return the column's distinct values, good or flagged."""
        waiting = (row.cells.get(column) for row in self.waiting)
        return sorted({*self.good_values(column).counts, *filter(None, waiting)})

    def failing_values(self, signature: str, column: str) -> list[str]:
        """Return the values to be judged, then those of rows that already wait, which may speak against a reading."""
        new = [failing.cells.get(column) for failing in self.failing.get(signature, ())]
        older = [row.cells.get(column) for row in self.waiting if row.waits and signature in row.violations]
        return list(dict.fromkeys(filter(None, [*new, *older[: 2 * len(new) + _MAX_OLDER_VALUES]])))

    @cached_property
    def _by_flagged_cell(self) -> dict[tuple[str, str | None], list[WaitingRow]]:
        rows = defaultdict(list)
        for row in self.waiting:
            for column in self.flagged(row.violations):
                rows[column, row.cells.get(column)].append(row)
        return rows

    def waiting_with(self, column: str, value: str) -> list[WaitingRow]:
        """Return the waiting rows in which this value is flagged."""
        return self._by_flagged_cell.get((column, value), [])

    def flagged_counts(self, column: str) -> Counter[str]:
        """Count the waiting rows of each value that is flagged in the column."""
        cells = self._by_flagged_cell.items()
        return Counter({value: len(rows) for (name, value), rows in cells if name == column and value})

    def changed_cells_pass(self, row: TextRow, changed: Sequence[str], violations: frozenset[str]) -> bool:
        """Tell whether none of the violations is about a changed column. Ignore rules whose cells the row lacks."""
        rules = [self.signatures[name] for name in violations if name in self.signatures]
        testable = [rule for rule in rules if set(rule.involved).issubset(row)]
        return all(set(rule.columns).isdisjoint(changed) for rule in testable)
