"""A reviewer who answers from the truth, and heals between the rounds, all in Python."""

from dqx_heal.judgement.lessons.all_lessons import AllLessons
from dqx_heal.judgement.lessons.questions import Asking
from dqx_heal.judgement.sample_groups import Groups, UnmarkedRow
from dqx_heal.judgement.thresholds import MAX_ERROR
from dqx_heal.model.lesson import Answer
from dqx_heal.model.suggestion import Mark, first_choices
from dqx_heal_tests.support.bench import Bench


def _cells(suggestions):
    return {column: value for suggestion in suggestions for column, value in suggestion.cells.items()}


class Taught(Bench):
    """A bench with answers. Merged rows leave the queue, and do not join the good rows."""

    def answer(self, index, /, rejected=False, **cells):
        [row] = [row for row in self.sample.waiting if row.row_id == str(index)]
        flagged, after = tuple(sorted(self.sample.flagged(row.violations))), row.cells | cells
        label = f"ann on {index}"
        given = Answer(id=label, label=label, before=row.cells, after=after, flagged=flagged, rejected=rejected)
        self.told(answers=[*self.sample.teaching.answers, given])
        self.settle({index})
        return self

    def settle(self, indexes):
        self.wait([row for row in self.sample.waiting if int(row.row_id) not in indexes])

    def asked(self, count):
        return Asking(AllLessons(self.sample, 0.8)).choose(count)

    def mark(self, count, is_right):
        """Mark the rows that `review confirm` picks after the last pass, release what may be, and return their indexes.

        `is_right` is given a row's index and its suggested cells.
        """
        rows = self._groups().rows_to_mark(count)
        marks = [
            Mark(suggestions=row.suggestions, is_right=is_right(int(row.row_id), _cells(row.suggestions)))
            for row in rows
        ]
        self.told(marks=[*self.sample.teaching.marks, *marks])
        self.told(releases=[*self.sample.teaching.releases, *self._groups().releases()])
        return {int(row.row_id) for row in rows}

    def _groups(self):
        teaching, suggestions, unmarked = self.sample.teaching, self.suggestions(), []
        marked = {suggestion.row_id for mark in teaching.marks for suggestion in mark.suggestions}
        for row in self.sample.waiting:
            if row.row_id not in marked and (chosen := first_choices(suggestions[int(row.row_id)])):
                is_complete = all(_cells(chosen).keys() & self.sample.signatures[name].read for name in row.violations)
                unmarked.append(UnmarkedRow(row.row_id, tuple(chosen), is_complete))
        return Groups(unmarked, teaching.marks, MAX_ERROR, teaching.releases)

    def lessons(self, kind):
        return [lesson for lesson in AllLessons(self.sample, 0.8, in_heal=True).lessons if lesson.kind == kind]
