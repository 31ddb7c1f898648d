"""A delivery's profile: a few counts for each column and rule, made from a sample of its rows."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from dqx_heal.model.base import Model, TextRow
from dqx_heal.values.missing import is_missing_marker
from dqx_heal.values.numbers import as_number

MIN_VALUES = 10  # fewer values say nothing about a column
LISTED = 50  # the most frequent values and formats of a column
QUANTILES = 20
ORDERED_COLUMNS = 8  # the number columns, and the date columns, whose order within a row is counted
MOST = 0.6  # the share that we call "most of those rows"
NEARLY_ALL = 0.9
NUMBER_FORMAT = "9"

Tally = dict[str, int]  # counts by text, the most frequent first

_WORDS = re.compile(r"a(?:[\W_]*(?<!@)a)*")  # several words in a row, once each is written as `a`
_NUMERIC_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])\d\d?\2(\d{4}|\d\d?)(?![\d.])")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Magnitudes(Model):
    """The logarithms, to base 10, of a column's numbers without their sign. Zeros are left out."""

    count: int
    mean: float
    deviation: float
    quantiles: tuple[float, ...]  # evenly spaced, from the smallest to the largest

    def at(self, share: float) -> float:
        """Return the quantile at this share: `at(0.5)` is the median."""
        return self.quantiles[round(share * (len(self.quantiles) - 1))]


class ColumnProfile(Model):
    filled: int
    empty: int
    values: Tally = {}  # only the LISTED most frequent
    formats: Tally = {}  # likewise, by `format_of`
    examples: dict[str, str] = {}  # a value of each format
    magnitudes: Magnitudes | None = None
    spellings: dict[str, Tally] = {}  # how the file wrote dates or numbers that ingestion then read, by aspect

    @property
    def holds_numbers(self) -> bool:
        return self.formats.get(NUMBER_FORMAT, 0) > self.filled / 2


class SharedValue(Model):
    """A value that most rows which fail a rule have."""

    column: str
    value: str
    share: float
    share_elsewhere: float  # among the sample's other rows


class RuleProfile(Model):
    columns: tuple[str, ...] = ()
    fingerprint: str = ""
    failures: int = 0  # in the sample
    example: str | None = None  # the first column's most frequent value among them
    shared: tuple[SharedValue, ...] = ()  # the most telling comes first
    fails_with: tuple[str, ...] = ()  # the rules that most of the same rows fail


class ColumnOrder(Model):
    """In how many rows one column's number or date is less than another's, and in how many greater."""

    columns: tuple[str, str]
    less: int
    greater: int


class Profile(Model):
    rows: int
    sampled: int
    flagged_rows_only: bool = False  # it comes from an adopted quarantine, which has no other rows
    columns: dict[str, ColumnProfile] = {}
    rules: dict[str, RuleProfile] = {}
    orders: tuple[ColumnOrder, ...] = ()


@dataclass(frozen=True)
class SampledRow:
    cells: TextRow
    failed_rules: Sequence[str] = ()


def build_profile(
    rows: int,
    sample: Sequence[SampledRow],
    rules: Mapping[str, RuleProfile],
    spellings: Mapping[str, dict[str, Tally]] = {},
    flagged_rows_only: bool = False,
) -> Profile:
    """Profile a delivery of so many `rows`. `rules` gives the columns and the fingerprint of each rule in force."""
    cells = {name: [row.cells[name] for row in sample] for name in (sample[0].cells if sample else ())}
    counts = {name: Counter(texts) for name, texts in cells.items()}
    columns = {name: _profile_column(counts[name], spellings.get(name, {})) for name in cells}
    return Profile(
        rows=rows,
        sampled=len(sample),
        flagged_rows_only=flagged_rows_only,
        columns=columns,
        rules={name: _profile_rule(name, rule, sample, counts) for name, rule in rules.items()},
        orders=_count_orders(cells, columns),
    )


def format_of(text: str) -> str:
    """Return a value's format, in which the lengths of words and numbers do not count: `INV-2026-7` is `a-9-9`.

    `31-12-2026` is `9-9-9`. To differ from that, `2026-12-31` is `9-9-9 from the year`.
    """
    if as_number(text) is not None:
        return NUMBER_FORMAT
    if not any(character.isdigit() or character == "@" for character in text):
        return "a"
    layout = re.sub(r"\d+", "9", text)
    layout = re.sub(r"[^\W\d_]+", "a", layout)
    layout = _WORDS.sub("a", layout)
    date = _NUMERIC_DATE.match(text)
    return f"{layout} from the year" if date and len(date[1]) == 4 else layout


def _profile_column(counts: Counter[str | None], spellings: dict[str, Tally]) -> ColumnProfile:
    values = Counter({text: count for text, count in counts.items() if text and not is_missing_marker(text)})
    formats = Counter[str]()
    examples: dict[str, str] = {}
    for text, count in values.most_common():
        layout = format_of(text)
        formats[layout] += count
        examples.setdefault(layout, text)
    listed_formats = dict(formats.most_common(LISTED))
    return ColumnProfile(
        filled=values.total(),
        empty=counts.total() - values.total(),
        values=dict(values.most_common(LISTED)),
        formats=listed_formats,
        examples={layout: examples[layout] for layout in listed_formats},
        magnitudes=_measure_magnitudes(values),
        spellings=spellings,
    )


def _measure_magnitudes(values: Counter[str]) -> Magnitudes | None:
    numbers = map(as_number, values.elements())
    logs = sorted(math.log10(abs(number)) for number in numbers if number and math.isfinite(number))
    if len(logs) < MIN_VALUES:
        return None
    mean = fmean(logs)
    return Magnitudes(
        count=len(logs),
        mean=mean,
        deviation=math.sqrt(fmean((log - mean) ** 2 for log in logs)),
        quantiles=tuple(round(logs[step * (len(logs) - 1) // QUANTILES], 6) for step in range(QUANTILES + 1)),
    )


def _profile_rule(
    name: str, rule: RuleProfile, sample: Sequence[SampledRow], counts: Mapping[str, Counter[str | None]]
) -> RuleProfile:
    failing = [row for row in sample if name in row.failed_rules]
    if not failing:
        return rule
    # By column: its most frequent value among the failing rows, and how many of them have it.
    top_values = {column: Counter(row.cells[column] for row in failing).most_common(1)[0] for column in counts}
    others = max(1, len(sample) - len(failing))
    shared = [
        SharedValue(
            column=column,
            value=value,
            share=rows / len(failing),
            share_elsewhere=(counts[column][value] - rows) / others,
        )
        for column, (value, rows) in top_values.items()
        if value and column not in rule.columns and rows >= MOST * len(failing)
    ]
    failures_by_rule = Counter(other for row in failing for other in row.failed_rules if other != name)
    return RuleProfile(
        columns=rule.columns,
        fingerprint=rule.fingerprint,
        failures=len(failing),
        example=top_values[rule.columns[0]][0] if rule.columns and rule.columns[0] in top_values else None,
        shared=tuple(sorted(shared, key=lambda one: one.share_elsewhere - one.share)),
        fails_with=tuple(other for other, rows in failures_by_rule.items() if rows >= MOST * len(failing)),
    )


def _count_orders(
    cells: Mapping[str, list[str | None]], columns: Mapping[str, ColumnProfile]
) -> tuple[ColumnOrder, ...]:
    """Compare each pair of number columns, and of date columns, row by row. Swapped columns reverse the counts."""
    number_columns = [name for name, column in columns.items() if column.holds_numbers]
    date_columns = [name for name, column in columns.items() if _ISO_DAY.match(next(iter(column.values), ""))]
    orders = []
    for names, read in ((number_columns, as_number), (date_columns, _as_day_number)):
        numbers = {name: [read(text) for text in cells[name]] for name in names[:ORDERED_COLUMNS]}
        for first, second in combinations(numbers, 2):
            pairs = zip(numbers[first], numbers[second], strict=True)
            gaps = [b - a for a, b in pairs if a is not None and b is not None and a != b]
            less = sum(gap > 0 for gap in gaps)
            orders.append(ColumnOrder(columns=(first, second), less=less, greater=len(gaps) - less))
    return tuple(orders)


def _as_day_number(text: str | None) -> float | None:
    day = _ISO_DAY.match(text or "")
    return float(day[0].replace("-", "")) if day else None
