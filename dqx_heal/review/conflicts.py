"""Works out what happens when a new decision is about rows that already have one.

A row keeps its earlier decision, unless the new one lists that under `replaces`. Say row 7 is one row of a cause:

    Earlier decision    New decision        Outcome
    Reject row 7        Reject row 7        Row 7 counts as already decided, since both do the same to it
    Reject row 7        Approve row 7       Refused
    Reject the cause    Approve row 7       Refused
    Reject row 7        Approve the cause   Row 7 counts as already decided. The rest are approved
    `trim` the cause    Reject the cause    The rows that `trim` changes count as already decided. The rest are rejected
    `trim` the cause    `upper` the cause   Refused if both would change one row, such as ` gb`

A refused decision is recorded for none of its rows.

A heal applies decisions before answers for values and confirmed suggestions. Say Ann answers that `shiped` means
`shipped`, and before the next heal Bob rejects the whole cause. That would reject Ann's rows, so it is refused too.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dqx_heal.errors import ReviewError, StaleError
from dqx_heal.healing.settle.snapshot import Cause, current_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.base import TextRow
from dqx_heal.model.decision import EDIT, FIX
from dqx_heal.model.rule_wording import counted, listed
from dqx_heal.review import backlog
from dqx_heal.review.confirming import confirmed_rows
from dqx_heal.review.given_answers import GivenAnswers
from dqx_heal.review.open_decisions import InboxEntry, OpenDecisions, applies_to, parse_fix
from dqx_heal.review.queue_rows import cells_changed_by, current_cells, review_id
from dqx_heal.review.value_counts import Values, answerable_column, count_by_cells


class RowEntry(NamedTuple):
    """A waiting row, and what a new decision does to it."""

    row: Row
    entry: InboxEntry  # so far only its `action`, and any `fix` or `cells`


@dataclass
class AlreadyDecided:
    """An earlier decision that keeps some of the rows which a new one is about."""

    decision_id: str
    who: str
    action: str
    rows: int = 0
    review_ids: list[str] = field(default_factory=list)  # of those rows, where either decision names them

    def __str__(self) -> str:
        return f"{counted(self.rows)}: {self.action} by {self.who} (decision {self.decision_id})"


@dataclass
class Reach:
    """How many rows a new decision applies to, and which earlier decisions keep the others."""

    rows: int = 0
    row_entries: list[RowEntry] = field(default_factory=list)  # empty for a decision about a whole cause
    already_decided: dict[str, AlreadyDecided] = field(default_factory=dict)

    def add_already_decided(self, earlier: InboxEntry, rows: int, review_ids: Sequence[str] = ()) -> None:
        decision_id = earlier["decision_id"]
        blank = AlreadyDecided(decision_id, earlier["who"], earlier["action"])
        decided = self.already_decided.setdefault(decision_id, blank)
        decided.rows += rows
        decided.review_ids.extend(review_ids)


def require_replaceable(open_decisions: OpenDecisions, decision_ids: Collection[str]) -> None:
    """Refuse to replace a decision that is not open, or that a heal has taken."""
    by_id = {entry["decision_id"]: entry for entry in open_decisions.entries}
    for decision_id in decision_ids:
        if decision_id not in by_id:
            raise ReviewError(f"No decision {decision_id} waits for a heal, so it cannot be replaced.")
        if open_decisions.is_taken(by_id[decision_id]):
            raise _conflict("these rows", by_id[decision_id], open_decisions)


def require_no_new_value_answers(view: DatasetView, cause: Cause, entry: InboxEntry) -> None:
    """Refuse an entry about a whole cause if answers for values are about to correct some of the same rows."""
    new_answers = [given.answer for given in GivenAnswers.of(view).all if given.will_correct]
    if not new_answers:
        return
    column = answerable_column(current_snapshot(view).rule(cause.signature))
    answers = [each for each in new_answers if each.column == column and applies_to(entry, {each.column: each.value})]
    if not column or not answers:
        return
    counts = count_by_cells(view, [column], cause.signature)
    rows_by_value = Counter({value: rows for (value,), rows in counts.items()})
    if answered := sum(rows_by_value[answer.value] for answer in answers):
        people = listed(sorted({answer.who for answer in answers if rows_by_value[answer.value]}), "and")
        raise StaleError(
            f"{people} already answered the values of {answered:,} of these rows, which leaves "
            f"{counted(cause.rows - answered)}. Let a heal apply those answers first. Nothing was recorded."
        )


def require_no_confirmed_rows(view: DatasetView, cause: Cause, entry: InboxEntry) -> None:
    """Refuse an entry about a whole cause if confirmed suggestions are about to correct some of the same rows."""
    confirmed = [
        each.who
        for each in confirmed_rows(view).values()
        if each.suggested.row["signature"] == cause.signature and applies_to(entry, dict(each.suggested.flagged_values))
    ]
    if confirmed:
        raise StaleError(
            f"{listed(sorted(set(confirmed)), 'and')} already confirmed our suggestions for {len(confirmed):,} of "
            "these rows. Let a heal apply those first. Nothing was recorded."
        )


def reach_of_rows(planned: Sequence[RowEntry], not_replaced: OpenDecisions, is_about_cause: bool) -> Reach:
    """Find which of the `planned` rows a decision applies to.

    `is_about_cause` says that the person chose a whole cause, and that we turned this into an edit of each row.
    """
    reach = Reach()
    for row, entry in planned:
        earlier = not_replaced.for_row(row)
        if earlier is None:
            reach.rows += 1
            reach.row_entries.append(RowEntry(row, entry))
        elif (is_about_cause and _names_a_row(earlier)) or _do_the_same(earlier, entry, current_cells(row)):
            reach.add_already_decided(earlier, 1, [review_id(row)])
        else:
            raise _conflict(f"the row {review_id(row)}", earlier, not_replaced)
    return reach


def reach_of_cause(view: DatasetView, cause: Cause, entry: InboxEntry, not_replaced: OpenDecisions) -> Reach:
    """Count the rows that a decision about a whole cause applies to.

    The rows are not read one by one. They are counted by their values in the columns that any of the steps read.
    """
    earlier_entries = not_replaced.for_cause(cause)
    fixes = [parse_fix(each["fix"]) for each in (entry, *earlier_entries) if each.get("fix")]
    columns = list(dict.fromkeys(column for fix in fixes for column in fix.columns))
    counts = count_by_cells(view, columns, cause.signature) if columns else Counter[Values]({(): cause.rows})

    reach = Reach()
    # Rows with a decision of their own keep it, so take them out of the counts.
    for row in backlog.waiting_rows_by_id(view, not_replaced.named_row_ids(cause.signature)):
        if row["signature"] == cause.signature and (earlier := not_replaced.for_row_itself(row)):
            counts[backlog.values_in(row, columns)] -= 1
            if applies_to(entry, current_cells(row)):
                reach.add_already_decided(earlier, 1, [review_id(row)])

    # The others may fall under an earlier decision about the whole cause.
    for values, rows in counts.items():
        cells = dict(zip(columns, values, strict=True))
        if rows <= 0 or not applies_to(entry, cells):
            continue
        earlier = next((each for each in earlier_entries if applies_to(each, cells)), None)
        if earlier is None:
            reach.rows += rows
        elif _takes_what_steps_leave(entry, earlier) or _do_the_same(earlier, entry, cells):
            reach.add_already_decided(earlier, rows)
        else:
            raise _conflict(f"rows of {cause.signature}", earlier, not_replaced)
    return reach


def _names_a_row(entry: InboxEntry) -> bool:
    return bool(entry["row_id"])


def _takes_what_steps_leave(entry: InboxEntry, earlier: InboxEntry) -> bool:
    """Tell whether `entry` means "the rest", as when a person first trims a cause and then rejects it."""
    return bool(earlier["fix"]) and not entry.get("fix")


def _do_the_same(first: InboxEntry, second: InboxEntry, cells: TextRow) -> bool:
    return _effect(first, cells) == _effect(second, cells)


def _effect(entry: InboxEntry, cells: TextRow) -> tuple[str, TextRow]:
    """Return an entry's action and the cells that it sets. Steps count as an edit, so that the two compare equal."""
    if entry["action"] == FIX:
        return EDIT, cells_changed_by(parse_fix(entry["fix"]), cells)
    return entry["action"], dict(entry.get("cells") or {})


class ConflictError(StaleError):
    """Someone has decided the same rows otherwise, and that decision can still be replaced."""

    def __init__(self, problem: str, decision_id: str, earlier: InboxEntry | None = None) -> None:
        super().__init__(
            f"{problem} Nothing was recorded. To replace their decision, repeat yours with --replaces {decision_id}."
        )
        self.problem = problem
        self.decision_id = decision_id
        self.earlier = earlier  # its inbox entry, if it is a decision about rows


class BeingAppliedError(StaleError):
    """Someone has decided the same rows otherwise, and a heal is applying that."""

    def __init__(self, problem: str, earlier: InboxEntry) -> None:
        super().__init__(f"{problem}, and a heal has taken that. Nothing was recorded.")
        self.earlier = earlier


class RowsChangedError(StaleError):
    """A heal has changed or settled the rows since the person saw them."""


def _conflict(subject: str, earlier: InboxEntry, open_decisions: OpenDecisions) -> StaleError:
    problem = f"{earlier['who']} has already decided on {subject}: {earlier['action']}"
    if open_decisions.is_taken(earlier):
        return BeingAppliedError(problem, earlier)
    return ConflictError(f"{problem}.", earlier["decision_id"], earlier)
