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
    """Count each row once that is decided in one of these ways:

    - By its value: a person answered `shiped`, or gave the whole cause steps that would change the row.
    - By its id: a person decided that very row.

    SQL counts the rows by value, so only those that are decided by id have to be read.
    """
    cause_decisions = open_decisions.for_cause(cause)
    if any(not decision["fix"] for decision in cause_decisions):  # it has no steps, so it covers every row
        return cause.rows
    named_ids = open_decisions.named_row_ids(cause.signature)
    column = answerable_column(rule)
    answered = {given.answer.value for given in answers.all if given.will_correct and given.answer.column == column}
    columns = [name for decision in cause_decisions for name in parse_fix(decision["fix"]).columns]
    if column and answered:
        columns.append(column)
    columns = list(dict.fromkeys(columns))
    if not columns:
        return min(len(named_ids), cause.rows)

    def is_decided_by_value(values: Values) -> bool:
        cells = dict(zip(columns, values, strict=True))
        is_answered = cells.get(column or "") in answered  # without such a column, `answered` is empty
        return is_answered or any(applies_to(decision, cells) for decision in cause_decisions)

    counts: Counter[Values] = count_by_cells(view, columns, cause.signature)
    named_rows = backlog.waiting_rows_by_id(view, named_ids)
    decided_only_by_id = sum(not is_decided_by_value(backlog.values_in(row, columns)) for row in named_rows)
    decided_by_value = sum(rows for values, rows in counts.items() if is_decided_by_value(values))
    return min(decided_only_by_id + decided_by_value, cause.rows)
