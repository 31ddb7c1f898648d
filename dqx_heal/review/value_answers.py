"""Records one answer for each flagged value. It holds for the rows that wait, and for later deliveries.

An answer is, say, "`shiped` in `status` means `shipped`". If it contradicts what someone said before, a ConflictError
with an id is raised. A person who insists sends the answers again, with that id in `replaces`.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dqx_heal.errors import ReviewError
from dqx_heal.healing.propose.confirmations import record_value_answers
from dqx_heal.healing.settle.snapshot import current_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Mailbox
from dqx_heal.lakehouse.control.feedback import WITHDRAWN
from dqx_heal.model.base import digest
from dqx_heal.model.decision import REJECT
from dqx_heal.model.rule_wording import counted
from dqx_heal.model.suggestion import ValueAnswer
from dqx_heal.review import backlog
from dqx_heal.review.confirming import take_back_mark
from dqx_heal.review.conflicts import ConflictError
from dqx_heal.review.decisions import MAX_ROWS, AlreadyDecidedError, Decision, decide
from dqx_heal.review.entry_removal import remove_entries_of_lesson
from dqx_heal.review.flagged_values import answerable_rules
from dqx_heal.review.given_answers import GivenAnswer, GivenAnswers
from dqx_heal.review.given_marks import GivenMarks
from dqx_heal.review.masking import Mask
from dqx_heal.review.open_decisions import OpenDecisions
from dqx_heal.review.queue_rows import review_id
from dqx_heal.review.value_counts import count_violations_by_value


@dataclass(frozen=True)
class AnswersRecorded:
    """The waiting rows that the answers reach, by what happens to them."""

    corrected_rows: int
    rows_awaiting_a_rule: int  # their value is right, so they wait until the rule admits it
    left_out_rows: int


def answer_values(
    view: DatasetView,
    answers: Sequence[ValueAnswer],
    who: str,
    left_out: Sequence[tuple[str, str]] = (),
    replaces: Collection[str] = (),
    why: str = "",
) -> AnswersRecorded:
    """Record answers, and reject the waiting rows that have one of the `left_out` (column, value) pairs.

    An answer whose replacement is the value itself says that the value is right. On a conflict, nothing is recorded.
    """
    lessons_to_withdraw = _check_against_earlier_answers(view, answers, left_out, replaces)
    rows_to_unmark = _check_against_marks(view, answers, replaces)

    rules_by_column = answerable_rules(view, current_snapshot(view))
    left_out_rows = _leave_out(view, left_out, rules_by_column, Decision(who=who, why=why, action=REJECT))
    withdrawals = [{"kind": WITHDRAWN, "subject": lesson_id} for lesson_id in lessons_to_withdraw]
    Mailbox(view.tables).feedback.add(withdrawals, who)
    for row_id in rows_to_unmark:
        take_back_mark(view, row_id, who)
    record_value_answers(view, answers, who)

    counts = {
        column: _count_undecided(view, column, rules_by_column[column])
        for column in {answer.column for answer in answers} & rules_by_column.keys()
    }
    row_counts = [(answer, counts[answer.column][answer.value]) for answer in answers if answer.column in counts]
    return AnswersRecorded(
        corrected_rows=sum(count for answer, count in row_counts if not answer.says_value_is_right),
        rows_awaiting_a_rule=sum(count for answer, count in row_counts if answer.says_value_is_right),
        left_out_rows=left_out_rows,
    )


def _check_against_earlier_answers(
    view: DatasetView, answers: Sequence[ValueAnswer], left_out: Sequence[tuple[str, str]], replaces: Collection[str]
) -> list[str]:
    """Raise if a value has another answer already, unless `replaces` allows it.

    Return the lesson ids of the earlier answers for `left_out` values. These must be withdrawn, whereas a new answer
    takes the place of the earlier one by itself.
    """
    given = GivenAnswers.of(view)

    def raise_unless_replaced(earlier: GivenAnswer) -> None:
        if earlier.id not in replaces:
            change = Mask(view).value_answer(earlier.answer)
            raise ConflictError(f"{earlier.answer.who} has already answered: {change}.", earlier.id)

    for answer in answers:
        earlier = given.for_value(answer.column, answer.value)
        if earlier and answer.replacement != earlier.answer.replacement:
            raise_unless_replaced(earlier)
    lessons_to_withdraw = []
    for column, value in left_out:
        if earlier := given.for_value(column, value):
            raise_unless_replaced(earlier)
            lessons_to_withdraw.append(earlier.answer.lesson_id)
    return lessons_to_withdraw


def _check_against_marks(view: DatasetView, answers: Sequence[ValueAnswer], replaces: Collection[str]) -> list[str]:
    """Raise if the answers contradict a mark of "right" that no heal has used yet, unless `replaces` allows it.

    Return the marked rows' ids. The marks must be taken back, or a heal would follow them and not the answers.
    """
    replacements = {(answer.column, answer.value): answer.replacement for answer in answers}
    unused_marks = [each.record for each in GivenMarks.of(view).marks if each.is_new and each.record.is_right]
    contradicted = {}
    for mark in unused_marks:
        for suggestion in mark.suggestions:
            for column, after in suggestion.cells.items():
                value = suggestion.before.get(column)
                if value and (column, value) in replacements and replacements[column, value] != after:
                    marked_change = ValueAnswer(column=column, value=value, replacement=after, who=mark.who)
                    contradicted[suggestion.row_id] = marked_change
    conflict_id = digest(sorted(contradicted))[:10]
    if contradicted and conflict_id not in replaces:
        first = next(iter(contradicted.values()))
        problem = f"{first.who} has already marked this change right: {Mask(view).value_answer(first)}."
        effect = f"Your answers would take back {counted(len(contradicted), 'mark')}, and any group confirmed by that."
        raise ConflictError(f"{problem} {effect}", conflict_id)
    return list(contradicted)


def _count_undecided(view: DatasetView, column: str, signatures: Sequence[str]) -> Counter[str | None]:
    """Count the rows with each value, without those that have a decision of their own, which goes first."""
    counts = count_violations_by_value(view, column, signatures)
    open_decisions = OpenDecisions.of(view)
    for row in backlog.waiting_rows_by_id(view, [each["row_id"] for each in open_decisions.entries if each["row_id"]]):
        if open_decisions.for_row_itself(row) and not {row["signature"], *row["violations"]}.isdisjoint(signatures):
            counts[backlog.values_in(row, [column])[0]] -= 1
    return counts


def take_back_value_answer(view: DatasetView, column: str, value: str, who: str) -> None:
    """Stop using the answer for a value. Rows that it has corrected stay as they are."""
    given = GivenAnswers.of(view).for_value(column, value)
    if given:
        remove_entries_of_lesson(view, given.answer.lesson_id)
        Mailbox(view.tables).feedback.add([{"kind": WITHDRAWN, "subject": given.answer.lesson_id}], who)


def _leave_out(
    view: DatasetView, pairs: Sequence[tuple[str, str]], rules_by_column: dict[str, list[str]], decision: Decision
) -> int:
    """Reject the waiting rows with these values, passing over those that were decided one by one."""
    open_decisions = OpenDecisions.of(view)
    rows = {}
    for column in {column for column, _ in pairs} & rules_by_column.keys():
        values = [value for each, value in pairs if each == column]
        for row in backlog.rows_with_values(view, column, values, rules_by_column[column], MAX_ROWS + 1):
            if not open_decisions.for_row_itself(row):
                rows[review_id(row)] = row
    if len(rows) > MAX_ROWS:
        raise ReviewError(f"At most {MAX_ROWS:,} rows can be left out by their value at once. Nothing was recorded.")
    if not rows:
        return 0
    try:
        return decide(view, decision.model_copy(update={"rows": tuple(rows)})).rows
    except AlreadyDecidedError:
        return 0
