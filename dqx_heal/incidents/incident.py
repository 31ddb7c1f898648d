"""A finding is one change in one delivery. An incident is all the findings that have one cause."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from dqx_heal.model.base import Model
from dqx_heal.model.reasons.reason import AnyReason

Kind = Literal["scale", "swapped", "shifted", "emptied", "format", "renamed", "new_category", "rule", "size"]
Status = Literal["open", "expected", "withdrawn", "replaced"]

# After these changes, a value may be wrong and still pass the checks.
DOUBTING_KINDS = ("scale", "swapped", "shifted", "emptied")


class Finding(Model):
    kind: Kind
    columns: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()  # the rules that fail more often because of it
    share: float = 1.0  # the share of the delivery's rows that it touches
    reasons: tuple[AnyReason, ...]
    # Labels of the change, such as `larger by 2 digits` or the new values, the most telling first. A later finding that
    # shares one is the same change. They have nothing to do with the marks that people give suggestions.
    marks: tuple[str, ...]
    group: str = ""  # findings of one delivery and kind that have the same group have one cause
    incident: str = ""  # its id, which the feed assigns


class ExaminedDelivery(Model):
    """A delivery that has been compared with its history: a file, or a DQX run in an adopted quarantine."""

    id: str
    name: str  # the file, or the run
    at: datetime  # its `_ingested_at`, or when the run's first row counts as delivered
    until: datetime | None = None  # when a run's last row counts as delivered
    rows: int  # of a file that was saved again, only those that are new or changed
    unchanged_rows: int = 0  # that file's other rows
    replaces: str | None = None  # the id of the file's earlier content
    # By the id of an earlier content with an incident: how many of its rows the file now lacks. They stay loaded.
    left_behind: dict[str, int] = {}
    findings: tuple[Finding, ...] = ()


class Closing(Model):
    """A person's statement that an incident was expected."""

    incident: str
    who: str
    why: str = ""
    closed_at: datetime


@dataclass(frozen=True)
class Incident:
    """A change in the data, with the deliveries that show it, oldest first.

    Withdrawn and corrected deliveries are left out of `deliveries`, unless no other is left.
    """

    id: str
    status: Status
    deliveries: tuple[ExaminedDelivery, ...]
    closing: Closing | None = None
    left_behind: dict[str, int] = field(default_factory=dict)  # by delivery: rows that its corrected file lacks

    def findings_in(self, delivery: ExaminedDelivery) -> list[Finding]:
        return [finding for finding in delivery.findings if finding.incident == self.id]

    @property
    def findings(self) -> list[Finding]:
        return [finding for delivery in self.deliveries for finding in self.findings_in(delivery)]

    @property
    def kind(self) -> Kind:
        return self.findings[0].kind

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for finding in self.findings for column in finding.columns))

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(rule for finding in self.findings for rule in finding.rules))

    @property
    def casts_doubt(self) -> bool:
        return self.status == "open" and self.kind in DOUBTING_KINDS
