"""Lets a person confirm a large group of similar suggestions by checking only a random sample of it.

The person marks each sampled suggestion right or wrong. Once the marks show that at most `max_error` of the group is
wrong, the group is *released*: the next heal applies all its suggestions, also the unmarked ones.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dqx_heal.errors import ReviewError
from dqx_heal.healing.propose import confirmations
from dqx_heal.healing.settle.snapshot import WAITS_SQL, Snapshot, current_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Mailbox
from dqx_heal.judgement.sample_groups import Group, Groups, UnmarkedRow
from dqx_heal.judgement.thresholds import MAX_ERROR
from dqx_heal.lakehouse.backend.cache import remembered
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.feedback import WITHDRAWN
from dqx_heal.model.base import TextRow
from dqx_heal.model.suggestion import Mark, Release, Suggestion, first_choices, suggestions_of
from dqx_heal.review import backlog
from dqx_heal.review.given_marks import GivenMarks
from dqx_heal.review.open_decisions import OpenDecisions
from dqx_heal.review.queue_rows import review_id

# Candidates are the waiting rows with a suggestion. Groups are made from at most this many. The others are not lost:
# a heal merges those that look like a released group's sample.
MAX_CANDIDATES = 20_000
_CANDIDATES_BYTES = 20_000_000  # a guess, for the cache
_GROUPS_BYTES = 2_000_000
_ROWS_TO_PREFETCH = 3


@dataclass(frozen=True)
class RowToMark:
    """A waiting row with our first suggestion for each of its violations."""

    row: Row
    suggestions: tuple[Suggestion, ...]

    @property
    def review_id(self) -> str:
        return review_id(self.row)

    @property
    def row_id(self) -> str:
        return str(self.row["row_id"])

    @property
    def cells(self) -> TextRow:
        """Return the cells that the suggestions would change, with their new values."""
        return {column: value for suggestion in self.suggestions for column, value in suggestion.cells.items()}

    @property
    def has_suggestion_for_its_cause(self) -> bool:
        return any(suggestion.signature == self.row["signature"] for suggestion in self.suggestions)

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(suggestion.id for suggestion in self.suggestions)

    @cached_property
    def flagged_values(self) -> tuple[tuple[str, str | None], ...]:
        """Return each column and value that the suggestions are about."""
        return tuple(pair for suggestion in self.suggestions for pair in suggestion.before.items())


@dataclass(frozen=True)
class ConfirmedRow:
    """A row whose suggestions `who` has marked right, or has released with their group."""

    suggested: RowToMark
    who: str


@dataclass(frozen=True)
class Progress:
    """How far one group is from its release."""

    group: str
    rows: int  # that wait unmarked
    marked: int
    wrong: int
    error_bound: float
    marks_needed: int | None  # further `right` marks that would release it. None if it has too few rows for that
    fix_id: str | None = None  # once it is released: one undo of this fix takes the group back


@dataclass(frozen=True)
class MarksRecorded:
    right: int
    wrong: int
    stale: int  # the row no longer waits as it was shown, or has been marked or decided since
    released: list[Release]


@dataclass(frozen=True)
class NextToMark:
    """The row that the page "Confirm" shows next."""

    row: RowToMark | None
    group: Progress | None  # the group whose sample the row belongs to, if its marks can release it
    unmarked: int  # rows with a suggestion
    likely_next: tuple[str, ...] = ()  # the ids of the rows that follow, unless the mark changes the order


@dataclass(frozen=True)
class _GroupedRows:
    """The candidates that can still be marked, and the groups that they form."""

    rows: dict[str, RowToMark]  # by row id
    grouping: Groups


class _Candidates(NamedTuple):
    """All candidates, marked or not: as a person is shown them, and as `Groups` takes them."""

    rows: list[RowToMark]
    for_grouping: dict[str, UnmarkedRow]  # by row id


def next_to_mark(view: DatasetView, max_error: float = MAX_ERROR) -> NextToMark:
    """Return the first of `rows_to_mark`, with how near its group is to release."""
    unmarked = _current_groups(view, max_error)
    if not unmarked.rows:
        return NextToMark(None, None, 0)
    first, *following = unmarked.grouping.rows_to_mark(1 + _ROWS_TO_PREFETCH)
    releasable = (group for group in unmarked.grouping.groups if group.marks_needed)
    # A group's `waiting` rows are in the order of marking, so a row counts for the sample of the group that it heads.
    its_group = next((group for group in releasable if group.waiting[0] is first), None)
    [to_mark] = _with_cells(view, [unmarked.rows[first.row_id]])
    likely_next = tuple(row.row_id for row in following)
    return NextToMark(to_mark, _progress_of(its_group) if its_group else None, len(unmarked.rows), likely_next)


def take_back_mark(view: DatasetView, row_id: str, who: str) -> int:
    """Take back a mark that no heal has used, and any release that rests on it. Return the rows of those releases."""
    given = GivenMarks.of(view)
    marks = [mark for mark in given.marks if mark.is_new and mark.record.suggestions[0].row_id == row_id]
    releases = [release for release in given.releases if row_id in release.record.sampled_row_ids]
    if not marks or not all(release.is_new for release in releases):
        raise ReviewError("That mark has been applied or taken back already.")
    subjects = [mark.subject for mark in marks] + [release.subject for release in releases]
    Mailbox(view.tables).feedback.add([{"kind": WITHDRAWN, "subject": subject} for subject in subjects], who)
    return sum(len(release.record.row_ids) for release in releases)


def confirmed_rows(view: DatasetView) -> dict[str, ConfirmedRow]:
    """Return, by id, the waiting rows whose suggestion the next heal is to apply, and that have no other answer."""
    given = GivenMarks.of(view)
    confirmed_by = given.newly_confirmed()
    if not confirmed_by:
        return {}
    if given.newly_released():  # too many to read one by one
        rows = _candidates(view, current_snapshot(view)).rows
    else:
        rows = [*map(_with_suggestions, backlog.waiting_rows_by_id(view, list(confirmed_by)))]
    confirmed = [each for each in rows if each.row_id in confirmed_by]
    return {
        row_id: ConfirmedRow(each, confirmed_by[row_id])
        for row_id, each in _keep_undecided(view, confirmed).items()
        if each.has_suggestion_for_its_cause
    }


def rows_to_mark(view: DatasetView, most: int, max_error: float = MAX_ERROR) -> list[RowToMark]:
    """Return the rows whose marks would release most others, and then those that are likeliest to be right."""
    unmarked = _current_groups(view, max_error)
    return _with_cells(view, [unmarked.rows[row.row_id] for row in unmarked.grouping.rows_to_mark(most)])


def find_rows_to_mark(view: DatasetView, review_ids: Sequence[str]) -> dict[str, RowToMark]:
    """Return those of these rows that can still be marked, by review id."""
    rows = backlog.rows_by_review_id(view, review_ids)
    unmarked = _keep_unmarked(view, [*map(_with_suggestions, rows.values())])
    return {name: unmarked[row["row_id"]] for name, row in rows.items() if row["row_id"] in unmarked}


def record_marks(
    view: DatasetView,
    is_right: Mapping[str, bool],
    who: str,
    max_error: float = MAX_ERROR,
    unsure: Collection[str] = (),
) -> MarksRecorded:
    """Record marks by review id, and release each group whose bound is then met. The next heal merges the rows."""
    _require_a_share(max_error)
    rows = find_rows_to_mark(view, list(is_right))
    marks = [
        Mark(suggestions=each.suggestions, is_right=is_right[name], is_unsure=name in unsure)
        for name, each in rows.items()
    ]
    confirmations.record_marks(view, marks, who)
    released = _current_groups(view, max_error).grouping.releases()
    confirmations.record_releases(view, released, who)
    right = sum(mark.is_right for mark in marks)
    return MarksRecorded(right, len(marks) - right, len(is_right) - len(marks), released)


def group_progress(view: DatasetView, max_error: float = MAX_ERROR) -> list[Progress]:
    """Return the released groups, and then the others, the one that is most worth marking first."""
    released = [
        Progress(
            each.group, len(each.row_ids), each.marked, each.wrong, each.error_bound, marks_needed=0, fix_id=each.id
        )
        for each in confirmations.read_releases(view.tables.feedback.in_force())
    ]
    return [*released, *map(_progress_of, _current_groups(view, max_error).grouping.groups)]


def _progress_of(group: Group) -> Progress:
    return Progress(
        group.name, len(group.waiting), len(group.sample), group.wrong, group.error_bound, group.marks_needed
    )


def _require_a_share(max_error: float) -> None:
    if not 0 < max_error < 1:
        raise ReviewError(f"The error to allow is a share between 0 and 1, such as 0.05, and not {max_error:g}.")


def _current_groups(view: DatasetView, max_error: float) -> _GroupedRows:
    """Group the rows that can still be marked. The result is cached until the queue, a decision or a mark changes."""
    _require_a_share(max_error)
    tables = view.tables
    inputs = (tables.snapshot, tables.journal.records, tables.inbox.entries, tables.feedback.records)
    key = "groups", tables.queue.table.location, tables.queue.stamp(), *(each.table.stamp() for each in inputs)
    return remembered((*key, max_error), lambda: _group_unmarked_rows(view, max_error), _GROUPS_BYTES)


def _group_unmarked_rows(view: DatasetView, max_error: float) -> _GroupedRows:
    snapshot = current_snapshot(view)
    rows, for_grouping = _candidates(view, snapshot)
    released = GivenMarks.of(view).newly_released()
    unmarked = _keep_unmarked(view, [each for each in rows if each.row_id not in released])
    to_group = []
    for row_id, each in unmarked.items():
        cached = for_grouping[row_id]
        has_same_suggestions = cached.suggestions is each.suggestions  # an answer for a value may have removed some
        to_group.append(cached if has_same_suggestions else _for_grouping(each, snapshot))
    feedback = view.tables.feedback.in_force()
    marks = confirmations.marks_that_count(feedback)
    return _GroupedRows(unmarked, Groups(to_group, marks, max_error, confirmations.read_releases(feedback)))


def _candidates(view: DatasetView, snapshot: Snapshot) -> _Candidates:
    """Return `_read_candidates`, cached until the next heal."""
    key = "candidates", view.tables.queue.table.location, snapshot.queue_stamp, snapshot.sampled_by
    return remembered(key, lambda: _read_candidates(view, snapshot), _CANDIDATES_BYTES)


def _read_candidates(view: DatasetView, snapshot: Snapshot) -> _Candidates:
    """Read a random sample (the lowest ids) of the rows with suggestions. Their cells are left out, for speed."""
    sql = f"SELECT * FROM {{table}} WHERE {WAITS_SQL} AND rivals IS NOT NULL ORDER BY row_id LIMIT {MAX_CANDIDATES}"
    without_cells = view.tables.queue.query(sql) if snapshot.causes else []
    rows = [each for each in map(_with_suggestions, without_cells) if each.suggestions]
    return _Candidates(rows, {each.row_id: _for_grouping(each, snapshot) for each in rows})


def _for_grouping(each: RowToMark, snapshot: Snapshot) -> UnmarkedRow:
    """Prepare a row for `Groups`. It should merge if each rule that it fails has a suggestion, or a changed cell."""
    other_rules = set(each.row["violations"] or ()) - {suggestion.signature for suggestion in each.suggestions}
    would_merge = all(not each.cells.keys().isdisjoint(snapshot.rule(name).read) for name in other_rules)
    return UnmarkedRow(each.row_id, each.suggestions, would_merge)


def _with_suggestions(row: Row) -> RowToMark:
    return RowToMark(row, tuple(first_choices(suggestions_of(row))))


def _with_cells(view: DatasetView, without_cells: Sequence[RowToMark]) -> list[RowToMark]:
    """Read the whole rows, cells included, for rows that were read without them."""
    rows = {row["row_id"]: row for row in view.tables.queue.rows_by_id([each.row_id for each in without_cells])}
    return [RowToMark(rows[each.row_id], each.suggestions) for each in without_cells]


def _keep_unmarked(view: DatasetView, rows: Sequence[RowToMark]) -> dict[str, RowToMark]:
    """Keep the undecided rows that have an unmarked suggestion, and none that was marked wrong."""
    marks = confirmations.read_marks(view.tables.feedback.in_force())
    wrong_rows = {suggestion.row_id for mark in marks if not mark.is_right for suggestion in mark.suggestions}
    marked = {suggestion.id for mark in marks for suggestion in mark.suggestions}
    return {
        row_id: each
        for row_id, each in _keep_undecided(view, rows).items()
        if row_id not in wrong_rows and not marked.issuperset(each.ids)
    }


def _keep_undecided(view: DatasetView, rows: Sequence[RowToMark]) -> dict[str, RowToMark]:
    """Keep the rows that have no decision. Drop their suggestions for values that a person has already answered."""
    answers = confirmations.read_value_answers(view.tables.feedback.in_force())
    answered = {(answer.column, answer.value) for answer in answers}
    open_decisions = OpenDecisions.of(view)
    # Whether a decision with steps applies to a row depends on the row's cells, so those must be read.
    with_steps = {entry["signature"] for entry in open_decisions.entries if entry["fix"]}
    whole_rows = _with_cells(view, [each for each in rows if each.row["signature"] in with_steps])
    other_rows = [each for each in rows if each.row["signature"] not in with_steps]
    undecided = {}
    for each in (*whole_rows, *other_rows):
        if not answered.isdisjoint(each.flagged_values):
            unanswered = [
                suggestion for suggestion in each.suggestions if answered.isdisjoint(suggestion.before.items())
            ]
            each = RowToMark(each.row, tuple(unanswered))
        if not open_decisions.for_row(each.row):
            undecided[each.row_id] = each
    return undecided
