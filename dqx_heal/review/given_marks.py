"""Reads people's marks on suggestions and the groups that those released, and whether a heal has used each yet.

`confirming.py` explains marks and releases.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from dqx_heal.healing.propose.confirmations import MARKED, RELEASED, read_marks, read_releases
from dqx_heal.healing.view import DatasetView
from dqx_heal.model.suggestion import Mark, Release
from dqx_heal.review.given_answers import is_unused, start_of_last_pass

Record = TypeVar("Record", Mark, Release)


@dataclass(frozen=True)
class Given(Generic[Record]):
    """A mark or a release, with when it was recorded."""

    record: Record
    subject: str  # of its entry in the feedback table
    said_at: datetime
    is_new: bool  # no heal has used it yet


@dataclass(frozen=True)
class GivenMarks:
    """The marks and releases that have not been taken back, oldest first."""

    marks: list[Given[Mark]]
    releases: list[Given[Release]]

    @classmethod
    def of(cls, view: DatasetView) -> "GivenMarks":
        feedback = view.tables.feedback.in_force()
        entries = [entry for entry in feedback if entry["kind"] in (MARKED, RELEASED)]
        started = start_of_last_pass(view) if entries else None
        releases = {release.id: release for release in read_releases(feedback)}
        given = cls([], [])
        for entry in entries:
            subject, said_at = entry["subject"], entry["said_at"]
            is_new = is_unused(entry, started)
            given.marks.extend(Given(mark, subject, said_at, is_new) for mark in read_marks([entry]))
            if subject in releases:
                given.releases.append(Given(releases[subject], subject, said_at, is_new))
        return given

    def newly_released(self) -> dict[str, str]:
        """Return who released each row that the next heal is to fix with its group, by row id."""
        new = [given.record for given in self.releases if given.is_new]
        return {row_id: release.who for release in new for row_id in release.row_ids}

    def newly_confirmed(self) -> dict[str, str]:
        """Return who confirmed each row that the next heal is to fix, by its own mark or with its group."""
        marks = [(given.record.suggestions[0].row_id, given) for given in self.marks]
        right = {row_id: given.record.who for row_id, given in marks if given.is_new and given.record.is_right}
        wrong = {row_id for row_id, given in marks if not given.record.is_right}
        return {row_id: who for row_id, who in (self.newly_released() | right).items() if row_id not in wrong}
