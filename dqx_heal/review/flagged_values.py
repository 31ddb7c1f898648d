"""Lists the distinct values that a rule flags, each with its exact number of rows and our suggestion."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dqx_heal.healing.settle.snapshot import WAITS_SQL, Snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.fix import VOTED
from dqx_heal.model.reasons.reason import Reason, read_reason
from dqx_heal.model.suggestion import RULE_OUT_OF_DATE, suggestions_of
from dqx_heal.review import backlog
from dqx_heal.review.queue_rows import cells_changed_by
from dqx_heal.review.value_counts import answerable_column, count_violations_by_value, most_rows_first

SAMPLE_ROWS = 3000  # from which the suggestions are read


@dataclass(frozen=True)
class Advice:
    """What we suggest for a value. A `replacement` that equals the value says that the rule may be out of date."""

    replacement: str
    why: Reason
    score: float


@dataclass(frozen=True)
class FlaggedValue:
    column: str
    value: str
    rows: int
    advice: Advice | None


def answerable_rules(view: DatasetView, snapshot: Snapshot) -> dict[str, list[str]]:
    """Return, by column, the rules that waiting rows break with the value of that column alone."""
    broken = f"SELECT DISTINCT explode(violations) AS signature FROM {{table}} WHERE {WAITS_SQL}"
    rules = defaultdict(list)
    for signature in sorted(row["signature"] for row in view.tables.queue.query(broken)):
        if column := answerable_column(snapshot.rule(signature)):
            rules[column].append(signature)
    return rules


def flagged_values(view: DatasetView, snapshot: Snapshot, column: str, signatures: Sequence[str]) -> list[FlaggedValue]:
    """Return the values of a column that break these rules, most rows first. An empty cell is not a value."""
    counts = count_violations_by_value(view, column, signatures)
    advice = advice_by_value(view, snapshot, column, signatures)
    return [FlaggedValue(column, value, rows, advice.get(value)) for value, rows in most_rows_first(counts) if value]


def all_flagged_values(view: DatasetView, snapshot: Snapshot, signature: str | None = None) -> list[FlaggedValue]:
    """Return the flagged values of one rule or of all, most rows first."""
    values = []
    for column, signatures in answerable_rules(view, snapshot).items():
        if chosen := [name for name in signatures if signature in (None, name)]:
            values += flagged_values(view, snapshot, column, chosen)
    return sorted(values, key=lambda each: -each.rows)


def advice_by_value(view: DatasetView, snapshot: Snapshot, column: str, signatures: Sequence[str]) -> dict[str, Advice]:
    """Return a suggestion for each sampled value, where most of its rows that have one get the same."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    examples: dict[tuple[str, str], Advice] = {}
    for row in backlog.sample_with_suggestions(view, signatures, SAMPLE_ROWS):
        [value] = backlog.values_in(row, [column])
        if value and (advice := _advice_in(row, column, value, signatures)):
            votes[value][advice.replacement] += 1
            examples.setdefault((value, advice.replacement), advice)
    by_value = _advice_from_steps(snapshot, column, signatures)
    for value, replacements in votes.items():
        [(replacement, rows)] = replacements.most_common(1)
        is_majority = rows > replacements.total() / 2
        if is_majority:
            by_value[value] = examples[value, replacement]
    return by_value


def _advice_in(row: Row, column: str, value: str, signatures: Sequence[str]) -> Advice | None:
    """Return the row's held fix or its best suggestion, if that would suit every row with this value.

    A value from the row's peers would not: category `n/a` may become `tea` in one row and `coffee` in the next.
    """

    def is_about_the_value(signature: str, method: str, cells: Mapping[str, str | None]) -> bool:
        return signature in signatures and method not in VOTED and list(cells) == [column] and bool(cells[column])

    for held in row["proposed"] or ():
        if is_about_the_value(held["signature"], held["method"], held["cells"]):
            return Advice(held["cells"][column], read_reason(held["evidence"]), held["confidence"])
    for suggestion in suggestions_of(row):
        if suggestion.kind == RULE_OUT_OF_DATE and suggestion.signature in signatures:
            return Advice(value, suggestion.why, suggestion.score)
        if is_about_the_value(suggestion.signature, suggestion.kind, suggestion.cells):
            return Advice(str(suggestion.cells[column]), suggestion.why, suggestion.score)
    return None


def _advice_from_steps(snapshot: Snapshot, column: str, signatures: Sequence[str]) -> dict[str, Advice]:
    """Apply the steps that are suggested for a whole cause to the values that they were made for."""
    fixes = [fix for cause in snapshot.causes if cause.signature in signatures for fix in cause.rivals]
    by_value: dict[str, Advice] = {}
    for fix in (fix for fix in fixes if fix.columns == [column]):
        for value in fix.only_values or ():
            if replacement := cells_changed_by(fix, {column: value}).get(column):
                by_value.setdefault(value, Advice(replacement, fix.evidence, fix.confidence))
    return by_value
