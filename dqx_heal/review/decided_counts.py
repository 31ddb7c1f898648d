"""Counts the waiting rows of a cause that have a decision, or an answer for their value, which no heal has applied."""

from collections import Counter

from dqx_heal.healing.settle.snapshot import Cause, RuleForReview
from dqx_heal.healing.view import DatasetView
from dqx_heal.review import backlog
from dqx_heal.review.given_answers import GivenAnswers
from dqx_heal.review.open_decisions import OpenDecisions, applies_to, parse_fix
from dqx_heal.review.value_counts import Values, answerable_column, count_by_cells


def count_decided(
    view: DatasetView, cause: Cause, rule: RuleForReview, open_decisions: OpenDecisions, answers: GivenAnswers
) -> int:
    """Add the rows that steps or an answer cover by their values, and the other rows that a decision names.

    The first are counted by value in SQL, so only the named rows are read.
    """
    entries = open_decisions.for_cause(cause)
    if any(not entry["fix"] for entry in entries):  # without steps, a decision covers the whole cause
        return cause.rows
    named_ids = open_decisions.named_row_ids(cause.signature)
    column = answerable_column(rule)
    answered = {given.answer.value for given in answers.all if given.will_correct and given.answer.column == column}
    columns = [name for entry in entries for name in parse_fix(entry["fix"]).columns]
    if column and answered:
        columns.append(column)
    columns = list(dict.fromkeys(columns))
    if not columns:
        return min(len(named_ids), cause.rows)

    def is_covered(values: Values) -> bool:
        cells = dict(zip(columns, values, strict=True))
        return cells.get(column or "") in answered or any(applies_to(entry, cells) for entry in entries)

    counts: Counter[Values] = count_by_cells(view, columns, cause.signature)
    named_rows = backlog.waiting_rows_by_id(view, named_ids)
    decided_only_by_id = sum(not is_covered(backlog.values_in(row, columns)) for row in named_rows)
    decided_by_value = sum(rows for values, rows in counts.items() if is_covered(values))
    return min(decided_only_by_id + decided_by_value, cause.rows)
