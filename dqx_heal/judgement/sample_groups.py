"""Groups the waiting rows by their suggestions, chooses the rows to mark, and says which groups may be released.

A person marks a sample of a group's suggestions right or wrong. If few enough are wrong, the group is *released*: all
its rows may merge. Each row's *turn* is a hash of its id, so the order is random. A "right" counts only if all rows
with an earlier turn are marked, so a skipped row or a new delivery cannot bias the sample.

A row's *score* is that of its weakest suggestion, from 0 to 1. Its *band* is the highest of `SCORE_BANDS` it reaches.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from statistics import fmean

from dqx_heal.judgement.error_bound import bound_in_rounds
from dqx_heal.judgement.thresholds import AGREEING_ANSWERS, SCORE_BANDS
from dqx_heal.model.base import digest
from dqx_heal.model.suggestion import Mark, Release, Suggestion

_TOP_BAND = f"of any kind, score from {max(SCORE_BANDS):g}"
_MIN_ROWS_PER_MARK = 0.1  # a sample that is expected to release fewer rows for each mark is not worth asking for
_SOURCES = {"peers": "other rows", "trust": "a trusted origin", "model": "the model"}  # or else the cell's text
_PRIOR_MARKS = 5  # pseudo-count: in estimating a group's error rate, its mean score weighs as much as so many marks


@dataclass(frozen=True)
class UnmarkedRow:
    """A waiting row that nobody has marked, with its first choices. It is grouped again after every mark."""

    row_id: str
    suggestions: tuple[Suggestion, ...]
    is_complete: bool = True  # each of its violations has a suggestion, so the row would merge

    @cached_property
    def turn(self) -> str:
        return digest(self.row_id)

    @cached_property
    def groups(self) -> tuple[str, ...]:
        return groups_of(self.suggestions)

    @cached_property
    def score(self) -> float:
        return _lowest_score(self.suggestions)


def groups_of(suggestions: Sequence[Suggestion]) -> tuple[str, ...]:
    """Name the groups of a row's suggestions, by where they come from and the band of their lowest score.

    The top band is also one group as a whole, so that one sample can release it. A vetoed row is in no group.
    """
    if not suggestions or any(suggestion.is_vetoed for suggestion in suggestions):
        return ()
    sources = sorted({_SOURCES.get(suggestion.kind, "the cell's text") for suggestion in suggestions})
    band = _band_of(suggestions)
    by_source = f"from {' and '.join(sources)}, score from {band:g}"
    return (by_source, _TOP_BAND) if band == max(SCORE_BANDS) else (by_source,)


@dataclass(frozen=True)
class Group:
    """Waiting rows whose suggestions are alike in source and score, with the marks given so far."""

    name: str
    waiting: Sequence[UnmarkedRow]  # in the order in which they are to be marked
    marks: Sequence[Mark]
    max_error: float  # the highest `error_bound` at which it may be released

    @cached_property
    def sample(self) -> list[Mark]:
        """Return the marks that count now."""
        return self._marks_that_count(further_marks=0)

    @property
    def wrong(self) -> int:
        return sum(not mark.is_right for mark in self.marks)

    @property
    def error_bound(self) -> float:
        """Return the upper confidence bound on the share of the group's rows that are wrong."""
        return bound_in_rounds(self.wrong, len(self.sample))

    @cached_property
    def marks_needed(self) -> int | None:
        """Return how many more rows must be marked right for a release, or None if no row would be left by then."""
        rows = len(self.waiting) + len(self.marks)
        size = next(n for n in count() if n >= rows or bound_in_rounds(self.wrong, n) <= self.max_error)
        if size >= rows:  # the sample would take the whole group
            return None
        for further_marks in range(len(self.waiting)):
            if further_marks + len(self._marks_that_count(further_marks)) >= size:
                return further_marks
        return None

    @cached_property
    def rows_per_mark(self) -> float:
        """Estimate the rows released for each further mark: chance of a release * rows left by then / marks needed."""
        if not self.marks_needed:
            return 0
        score = fmean(row.score for row in self.waiting)
        wrong = self.wrong + _PRIOR_MARKS * (1 - score)
        seen = len(self.marks) + _PRIOR_MARKS
        chance_all_right = 1.0
        for further_marks in range(self.marks_needed):  # each "right" lowers the estimated error rate for the next
            chance_all_right *= 1 - wrong / (seen + further_marks)
        rows_left = sum(row.is_complete for row in self.waiting[self.marks_needed :])
        return chance_all_right * rows_left / self.marks_needed

    @cached_property
    def _turns_of_marks(self) -> list[str]:
        return [digest(mark.suggestions[0].row_id) for mark in self.marks]

    def _marks_that_count(self, further_marks: int) -> list[Mark]:
        """Return the marks so far that would count once the first `further_marks` waiting rows are marked too.

        Every "wrong" counts. A "right" counts if its turn comes before that of the first row that is still unmarked.
        """
        first_unmarked = self.waiting[further_marks].turn
        turns = zip(self.marks, self._turns_of_marks, strict=True)
        return [mark for mark, turn in turns if not mark.is_right or turn < first_unmarked]


class Groups:
    """All the groups of the waiting rows, the most rewarding to mark first.

    `released` are the releases in force. Their marks are used up, so other rows need a sample of their own.
    """

    def __init__(
        self,
        candidates: Iterable[UnmarkedRow],
        marks: Iterable[Mark],
        max_error: float,
        released: Sequence[Release] = (),
    ) -> None:
        self._candidates = sorted(candidates, key=lambda row: row.turn)
        self._marks = list(marks)
        used_up_row_ids = {row_id for release in released for row_id in release.sampled_row_ids}
        released_ids = {suggestion_id for release in released for suggestion_id in release.members}
        waiting = defaultdict(list)
        for row in self._candidates:
            if not released_ids or not all(suggestion.id in released_ids for suggestion in row.suggestions):
                for name in row.groups:
                    waiting[name].append(row)
        marked: dict[str, list[Mark]] = defaultdict(list)
        for mark in self._marks:
            for name in groups_of(mark.suggestions):
                if mark.suggestions[0].row_id not in used_up_row_ids:
                    marked[name].append(mark)
        groups = [Group(name, rows, marked[name], max_error) for name, rows in waiting.items()]
        if any(group.name != _TOP_BAND and group.waiting == waiting.get(_TOP_BAND) for group in groups):
            groups = [group for group in groups if group.name != _TOP_BAND]  # it only repeats a group of one source
        self.groups = sorted(groups, key=lambda group: (-group.rows_per_mark, group.name))

    def rows_to_mark(self, most: int) -> list[UnmarkedRow]:
        """Return the rows whose marks would release most others, and then those that are likeliest to merge."""
        samples = [(group.rows_per_mark, group.waiting[: group.marks_needed]) for group in self.groups]
        options = sorted([*samples, *self._marks_for_values()], key=lambda option: -option[0])
        promising = [row for rows_per_mark, rows in options if rows_per_mark >= _MIN_ROWS_PER_MARK for row in rows]
        likeliest = sorted(self._candidates, key=lambda row: (not row.is_complete, -row.score))
        return list({row.row_id: row for row in (*promising, *likeliest)}.values())[:most]

    def _marks_for_values(self) -> Iterator[tuple[float, Sequence[UnmarkedRow]]]:
        """Yield (rows settled per mark, rows to mark) by value. Two marks on ten `shiped` rows may settle eight."""
        marked_right = defaultdict(list)
        for mark in self._marks:
            for suggestion in mark.suggestions:
                marked_right[suggestion.flagged_value].append(mark.is_right)
        by_value = defaultdict(list)
        for row in self._candidates:
            if row.is_complete and len(row.suggestions) == 1 and (value := row.suggestions[0].flagged_value):
                by_value[value].append(row)
        for value, rows in by_value.items():
            needed = AGREEING_ANSWERS - len(marked_right[value])
            if needed > 0 and all(marked_right[value]):
                chance = 1 if marked_right[value] else rows[0].score
                yield chance * (len(rows) - needed) / needed, rows[:needed]

    def releases(self) -> list[Release]:
        """Return a release for each group whose error is within the limit, unless the top band's covers it."""
        releasable = [group for group in self.groups if group.marks_needed == 0]
        in_top_band = {row.row_id for group in releasable if group.name == _TOP_BAND for row in group.waiting}
        distinct = (each for each in releasable if each.name == _TOP_BAND or each.waiting[0].row_id not in in_top_band)
        return list(map(_release, distinct))


def _release(group: Group) -> Release:
    members = [suggestion for row in group.waiting for suggestion in row.suggestions]
    return Release.of(group.name, members, group.sample, group.error_bound, min_score=_band_of(members))


def _band_of(suggestions: Sequence[Suggestion]) -> float:
    return max(edge for edge in SCORE_BANDS if edge <= _lowest_score(suggestions))


def _lowest_score(suggestions: Sequence[Suggestion]) -> float:
    return min(suggestion.score for suggestion in suggestions)
