"""The notes that ingestion keeps in a dataset's journal."""

from datetime import datetime

from pydantic import BaseModel

from dqx_heal.lakehouse.control.journal import Note
from dqx_heal.sources.conventions import ColumnEvidence


class FilePlace(BaseModel):
    """Where a file stands among the others. It keeps this when it is corrected, saved again or copied."""

    place: datetime  # a file with a later place is the newer one
    seen_at: datetime  # the start of the ingest that first saw it; equal for files that arrived together


class Delivery(FilePlace):
    """One content of one file, or one snapshot of a Spark source, as Bronze holds it."""

    source: str
    digest: str
    ingested_at: datetime  # identifies the delivery and its rows in Bronze
    previous: datetime | None = None  # `ingested_at` of the file's earlier content, if it was saved again
    place_is_guess: bool = False  # it looks older than its arrival, but may not be
    removes_rows: bool = False  # rows of `previous` that it lacks must leave the target
    is_another_day: bool = False  # it has the name of `previous`, but other rows, and adds to them
    spelling_evidence: dict[str, ColumnEvidence] = {}  # by column: how its values spell numbers and dates
    settings_digest: str | None = None  # of the settings that shaped its rows

    @property
    def may_be_newer_than_its_place(self) -> bool:
        """Monday's file, saved again on Wednesday, keeps Monday's place. Yet its edits may be newer than Tuesday's."""
        return self.previous is not None or self.place_is_guess


class FilesPlaced(Note):
    """The places that one ingest gave to files. It is written first, so Bronze may lack these deliveries."""

    kind = "files_placed"
    deliveries: list[Delivery]
    refused: dict[str, FilePlace]


class ContractNote(Note):
    """The source columns that every delivery must have, with their types as Spark JSON."""

    kind = "contract"
    columns: dict[str, str]


class PassedOver(Note):
    """Files that need not be read again while they are listed with these digests.

    They were empty or were copies, or they are remote and so are listed as `size@time`. A remote file may also be a
    delivery. Its digest in Bronze is then that of its bytes or, for Parquet, the same `size@time`.
    """

    kind = "passed_over"
    at: datetime
    digests: dict[str, str]
    originals: dict[str, datetime] = {}  # for each copy, `ingested_at` of the delivery that it equals


class Checked(Note):
    """The `gated` table holds the rows of these deliveries, with the results of their checks."""

    kind = "checked"
    until: datetime  # the last of them
    deliveries: list[datetime] = []
    columns: list[str] = []  # the real names of the table's columns, which are stored as c0, c1, ...


class Delivered(Note):
    """Every delivery up to `until` has reached the target or the quarantine, unless it is `held` or was withdrawn."""

    kind = "delivered"
    until: datetime
    held: list[datetime] = []  # kept in front of the gate, because an incident cast doubt on them

    def includes(self, delivery: datetime) -> bool:
        return delivery <= self.until and delivery not in self.held


class GoldBuilt(Note):
    """Gold was rebuilt. `built_from` is a digest of Silver's version and the `gold` settings."""

    kind = "gold_built"
    built_from: str
