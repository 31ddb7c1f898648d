"""Compares each new delivery with a dataset's earlier ones, and groups the findings into incidents.

A file that is saved again is a new delivery, which `replaces` the file's earlier content. If it corrects that content,
the incident ends. Its `rows` are only the new and changed ones. If a file of 1000 rows is saved again:

    With                   rows  unchanged_rows  _rows_changed  So it is
    10 rows edited         10    990             10             A small correction, which is not compared
    100 rows appended      100   1000            0              Compared, by those 100 rows
    every price corrected  1000  0               1000           Compared, and it ends an incident about the prices

An `ExaminedDelivery` is a delivery with its findings, and `at` is its time. Each `Subject` (a column, a rule or the
size) has a history of its own, so an incident about prices leaves the history of the other columns whole.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import pairwise

from dqx_heal.incidents.causes.all_causes import find_changed_size, find_changes
from dqx_heal.incidents.causes.comparison_basis import SIZE, Basis, Subject, column_subject, rule_subject
from dqx_heal.incidents.delivery_profile import Profile
from dqx_heal.incidents.incident import DOUBTING_KINDS, Closing, ExaminedDelivery, Finding, Incident, Status
from dqx_heal.model.base import digest

HISTORY = 30  # the latest deliveries that a new one is compared with
LASTING = 6  # after this many deliveries a change is the new normal, unless their rows are still in doubt
ID_LENGTH = 8
MIN_EDITED_SHARE = 0.5  # of a delivery's `rows`; with fewer edits it mostly appends rows, which are a fair sample
MIN_CORRECTED_SHARE = 0.5  # of the faulty rows, whose number is only estimated, so that we cannot ask for all
_NO_SUBJECT: Subject = ("any", "")  # no finding is about it, so no incident shortens its history


@dataclass
class Feed:
    """A dataset's deliveries so far. It reads no table itself: `load_profiles` fetches profiles when needed."""

    deliveries: list[ExaminedDelivery] = field(default_factory=list)  # oldest first
    closings: Mapping[str, Closing] = field(default_factory=dict)  # by incident
    withdrawn: Collection[datetime] = ()
    load_profiles: Callable[[Sequence[str]], Mapping[str, Profile]] = lambda _: {}
    profiles: dict[str, Profile] = field(default_factory=dict)

    def incidents(self) -> list[Incident]:
        """Return every incident, open or not, oldest first."""
        deliveries_of: dict[str, list[ExaminedDelivery]] = {}
        for delivery in self.deliveries:
            for incident_id in dict.fromkeys(finding.incident for finding in delivery.findings):
                deliveries_of.setdefault(incident_id, []).append(delivery)
        successors = self._successors()
        return [self._incident(incident_id, each, successors) for incident_id, each in deliveries_of.items()]

    def doubted_deliveries(self) -> list[ExaminedDelivery]:
        """Return the deliveries on whose values an open incident casts doubt."""
        return [delivery for incident in self.incidents() if incident.casts_doubt for delivery in incident.deliveries]

    def history_length(self) -> int:
        """Return how many deliveries the next one can be compared with, at most."""
        return len(self._usual_deliveries(_NO_SUBJECT, incidents=[]))

    def examine(
        self, delivery: ExaminedDelivery, profile: Profile, identifiers: Sequence[str] = ()
    ) -> ExaminedDelivery:
        """Compare a new delivery with the history, add it to the feed, and return it with its findings."""
        incidents = self.incidents()
        basis = Basis(profile, cache(lambda subject: self._usual_profiles(subject, incidents)), identifiers)
        findings = [] if self._is_small_correction(delivery) else find_changes(basis)
        counts_all_rows = not (delivery.unchanged_rows or profile.flagged_rows_only)
        if counts_all_rows and (size := find_changed_size(basis)):
            findings.append(size)
        delivery = delivery.model_copy(update={"findings": self._assign_incidents(delivery, findings, incidents)})
        self.deliveries.append(delivery)
        self.profiles[delivery.id] = profile
        return delivery

    def _successors(self) -> dict[str, ExaminedDelivery]:
        """Map each delivery's id to its file's next content that has not been withdrawn.

        If a file's contents were A, B and C, and B was withdrawn, then C is the successor of A.
        """
        successors: dict[str, ExaminedDelivery] = {}
        for delivery in reversed(self.deliveries):
            later = successors.get(delivery.id) if delivery.at in self.withdrawn else delivery
            if delivery.replaces and later:
                successors.setdefault(delivery.replaces, later)
        return successors

    def _incident(
        self, incident_id: str, deliveries: list[ExaminedDelivery], successors: Mapping[str, ExaminedDelivery]
    ) -> Incident:
        """Build an incident. It is open until a person closes it, or all its deliveries are withdrawn or corrected.

        A correction resolves a delivery only if it leaves no rows behind: rows that the file now lacks stay loaded.
        """
        statuses: dict[str, Status] = {}
        left_behind = {}
        for delivery in deliveries:
            later = _later_contents(delivery, successors)
            if delivery.at in self.withdrawn:
                statuses[delivery.id] = "withdrawn"
            elif _is_corrected(delivery, incident_id, later):
                if rows := _rows_left_behind(delivery, later):
                    left_behind[delivery.id] = rows
                else:
                    statuses[delivery.id] = "replaced"
        unresolved = tuple(delivery for delivery in deliveries if delivery.id not in statuses)
        if not unresolved:
            return Incident(incident_id, statuses[deliveries[-1].id], tuple(deliveries))
        closing = self.closings.get(incident_id)
        return Incident(incident_id, "expected" if closing else "open", unresolved, closing, left_behind)

    def _is_small_correction(self, delivery: ExaminedDelivery) -> bool:
        """Whether a file was saved again with a few rows changed. Those are no random sample, so we do not compare."""
        if delivery.rows >= delivery.unchanged_rows:
            return False
        earlier = next((each for each in self.deliveries if each.id == delivery.replaces), None)
        return earlier is None or _rows_changed(earlier, delivery) >= MIN_EDITED_SHARE * delivery.rows

    def _usual_profiles(self, subject: Subject, incidents: Sequence[Incident]) -> list[Profile]:
        ids = [delivery.id for delivery in self._usual_deliveries(subject, incidents)]
        if missing := [each for each in ids if each not in self.profiles]:
            self.profiles |= self.load_profiles(missing)
        return [self.profiles[each] for each in ids]

    def _usual_deliveries(self, subject: Subject, incidents: Sequence[Incident]) -> list[ExaminedDelivery]:
        """Return the history to compare with: the latest deliveries with no incident in this column, rule or size.

        Once a change has become the new normal, the history starts at the first delivery that had it.
        """
        new_normal = {incident.id for incident in incidents if _is_new_normal(incident)}
        first_of_new_normal = {
            (incident.id, incident.deliveries[0].id) for incident in incidents if incident.id in new_normal
        }
        usual: list[ExaminedDelivery] = []
        for delivery in reversed(self.deliveries):
            its_incidents = {finding.incident for finding in delivery.findings if subject in _subjects(finding)}
            is_comparable = delivery.rows and not (subject == SIZE and delivery.unchanged_rows)
            is_sound = its_incidents <= new_normal and delivery.at not in self.withdrawn
            if is_comparable and is_sound and not self._is_small_correction(delivery):
                usual.append(delivery)
            starts_new_normal = any((incident_id, delivery.id) in first_of_new_normal for incident_id in its_incidents)
            if len(usual) == HISTORY or starts_new_normal:
                break
        return usual[::-1]

    def _assign_incidents(
        self, delivery: ExaminedDelivery, findings: Sequence[Finding], incidents: Sequence[Incident]
    ) -> tuple[Finding, ...]:
        """Give each finding the recent incident that it continues, or else a new one."""
        recent = {each.id for each in self.deliveries[-HISTORY:]}
        ongoing = [
            incident
            for incident in reversed(incidents)
            if incident.status in ("open", "expected") and incident.deliveries[-1].id in recent
            if not _is_new_normal(incident)
        ]

        def incident_of(finding: Finding) -> str:
            continued = next((incident.id for incident in ongoing if _continues(finding, incident)), None)
            return continued or digest([delivery.id, finding.kind, finding.group])[:ID_LENGTH]

        return tuple(finding.model_copy(update={"incident": incident_of(finding)}) for finding in findings)


def _subjects(finding: Finding) -> list[Subject]:
    if finding.kind == "size":
        return [SIZE]
    return [*map(column_subject, finding.columns), *map(rule_subject, finding.rules)]


def _continues(finding: Finding, incident: Incident) -> bool:
    """Whether a finding shows the same change, in the same columns, as one of the incident's findings.

    It does if they share one of their `marks`, the labels of a change, such as `larger by 2 digits`. A failing rule is
    labelled by its name, so it also continues a finding that made this rule fail.
    """
    return any(
        set(finding.columns) == set(earlier.columns) and set(finding.marks) & {*earlier.marks, *earlier.rules}
        for earlier in incident.findings
    )


def _is_new_normal(incident: Incident) -> bool:
    is_accepted = incident.status == "expected" or (incident.status == "open" and incident.kind not in DOUBTING_KINDS)
    return is_accepted and len(incident.deliveries) >= LASTING


def _rows_changed(earlier: ExaminedDelivery, later: ExaminedDelivery) -> int:
    """Return how many rows of a file's earlier content its later content has changed or dropped."""
    return earlier.rows + earlier.unchanged_rows - later.unchanged_rows


def _later_contents(delivery: ExaminedDelivery, successors: Mapping[str, ExaminedDelivery]) -> list[ExaminedDelivery]:
    """Return the deliveries that replaced this one, in order."""
    contents = [delivery]
    while later := successors.get(contents[-1].id):
        contents.append(later)
    return contents[1:]


def _is_corrected(delivery: ExaminedDelivery, incident_id: str, later: Sequence[ExaminedDelivery]) -> bool:
    """Whether the file was saved again with enough rows changed to undo a finding. Adding rows corrects nothing."""
    faulty_share = max(finding.share for finding in delivery.findings if finding.incident == incident_id)
    changed = sum(_rows_changed(*pair) for pair in pairwise([delivery, *later]))
    return bool(later) and changed >= MIN_CORRECTED_SHARE * faulty_share * delivery.rows


def _rows_left_behind(delivery: ExaminedDelivery, later: Sequence[ExaminedDelivery]) -> int:
    """Return the latest count of the delivery's rows that no later content of its file has."""
    return next((each.left_behind[delivery.id] for each in reversed(later) if delivery.id in each.left_behind), 0)
