"""Exact counts of the values that waiting rows hold."""

from collections import Counter
from collections.abc import Sequence

from dqx_heal.healing.settle.snapshot import WAITS_SQL, RuleForReview
from dqx_heal.healing.view import DatasetView
from dqx_heal.model.fields import with_fields
from dqx_heal.review.backlog import breaking_any

Values = tuple[str | None, ...]  # one for each column that was asked for


def count_by_cells(view: DatasetView, columns: Sequence[str], signature: str) -> Counter[Values]:
    """Count the rows of one cause by their present values in some columns."""
    return _count(view, columns, "signature = :signature", {"signature": signature})


def count_violations_by_value(view: DatasetView, column: str, signatures: Sequence[str]) -> Counter[str | None]:
    """Count the waiting rows that break one of these rules by their value, whichever cause they are listed under."""
    counts = _count(view, [column], *breaking_any(signatures))
    return Counter({value: rows for (value,), rows in counts.items()})


def flagged_column(rule: RuleForReview) -> str | None:
    """Return the one column whose value a rule finds wrong. A duplicate, or a pair of cells, has no such value."""
    return rule.columns[0] if len(rule.columns) == 1 and not rule.is_uniqueness else None


def answerable_column(rule: RuleForReview) -> str | None:
    """Return the flagged column if the rule looks at no other, so that one answer suits a value in every row."""
    return flagged_column(rule) if len(rule.read) <= 1 else None


def most_rows_first(counts: Counter[str | None]) -> list[tuple[str | None, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0] or ""))


def _count(view: DatasetView, columns: Sequence[str], condition: str, values: dict[str, str]) -> Counter[Values]:
    # A field such as `address.zip` is read out of its struct's column.
    stored_columns = list(dict.fromkeys([*columns, *(column.partition(".")[0] for column in columns)]))
    counts = Counter[Values]()
    for cells, rows in view.tables.queue.count_by_cells(stored_columns, f"{WAITS_SQL} AND {condition}", **values):
        present = with_fields({column: text for column, text in cells.items() if text is not None}, columns)
        counts[tuple(present.get(column) for column in columns)] += rows
    return counts
