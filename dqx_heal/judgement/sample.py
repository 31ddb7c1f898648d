"""The one bounded sample that judgement sees: failing values, good rows and waiting rows, all as text."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dqx_heal.judgement.teaching import Teaching
from dqx_heal.model.base import Text
from dqx_heal.model.shapes import as_number, exact_shape, shape
from dqx_heal.model.violation import Signature

MAX_CELL = 2000  # characters; a longer cell is never sampled, and waits for a person
Trial = Callable[[Sequence[Text]], list[frozenset[str]]]  # the row-level violations of each of these rows


@dataclass(frozen=True)
class Failing:
    """One distinct failing value, as the cells that its rule reads."""

    cells: Text
    rows: int = 1
    tried: tuple[str, ...] = ()  # the fixes that failed on it


@dataclass(frozen=True)
class Row:
    """A waiting row. `open` are the violations that no earlier fix of this pass covers."""

    row_id: str
    cells: Text
    violations: tuple[str, ...]
    open: tuple[str, ...]
    tried: tuple[str, ...] = ()
    waits: bool = False  # for a person, since an earlier pass; it is in the sample only as a witness


@dataclass(frozen=True)
class GoodValues:
    """One column's values that no check flags."""

    counts: Counter[str]

    @cached_property
    def shapes(self) -> set[str]:
        return set(map(shape, self.counts))

    @cached_property
    def exact_shapes(self) -> set[str]:
        return set(map(exact_shape, self.counts))

    @cached_property
    def numbers(self) -> list[float]:
        return sorted(number for value in self.counts.elements() if (number := as_number(value)) is not None)

    @cached_property
    def is_closed(self) -> bool:
        """Whether a new value would be a surprise: by Good and Turing, its chance is the share of values seen once."""
        return (1 + sum(count == 1 for count in self.counts.values())) / (1 + self.counts.total()) < 0.02

    @cached_property
    def is_code(self) -> bool:
        """Whether all values have one length, as identifiers do and quantities seldom."""
        return len(set(map(len, self.counts))) == 1 and not any("." in value for value in self.counts)


@dataclass(frozen=True)
class Sample:
    signatures: Mapping[str, Signature]
    failing: Mapping[str, Sequence[Failing]]  # by signature
    good: Sequence[Text]  # rows of the target
    waiting: Sequence[Row]
    protected: frozenset[str] = frozenset()  # columns whose value no other row or cell can supply
    derived: frozenset[str] = frozenset()  # columns computed from others, which therefore witness nothing
    cut_short: frozenset[str] = field(default_factory=frozenset)  # signatures with more values than were sampled
    teaching: Teaching = field(default_factory=Teaching)

    def flagged(self, violations: Sequence[str]) -> set[str]:
        known = [self.signatures[name] for name in violations if name in self.signatures]
        return {column for signature in known if not signature.is_uniqueness for column in signature.columns}

    @cached_property
    def trusted(self) -> list[Text]:
        """The good rows, and the waiting ones without their flagged cells."""
        return [*self.good, *(row.cells | dict.fromkeys(self.flagged(row.violations)) for row in self.waiting)]

    @cached_property
    def _good_values(self) -> dict[str, GoodValues]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for row in self.trusted:
            for name, value in row.items():
                if value:
                    counts[name][value] += 1
        return {name: GoodValues(counted) for name, counted in counts.items()}

    def good_values(self, column: str) -> GoodValues:
        return self._good_values.get(column) or GoodValues(Counter())

    def failing_values(self, signature: str, column: str) -> list[str]:
        """The values to be judged, then those of rows that already wait: they may be the evidence against a reading."""
        own = [failing.cells.get(column) for failing in self.failing.get(signature, ())]
        others = [row.cells.get(column) for row in self.waiting if row.waits and signature in row.violations]
        return list(dict.fromkeys(filter(None, [*own, *others[: 2 * len(own) + 200]])))

    @cached_property
    def _by_flagged_cell(self) -> dict[tuple[str, str | None], list[Row]]:
        found = defaultdict(list)
        for row in self.waiting:
            for column in self.flagged(row.violations):
                found[column, row.cells.get(column)].append(row)
        return found

    def waiting_with(self, column: str, value: str) -> list[Row]:
        """The waiting rows in which this value is flagged."""
        return self._by_flagged_cell.get((column, value), [])
