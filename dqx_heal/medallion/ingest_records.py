"""The notes that ingestion keeps in a dataset's journal. They tell the next run what is done, even after a kill.

Who writes each note, in the order of one ingest:

    Stage         Note          When
    bronze        ContractNote  After the tables are widened, if the columns or their types have changed
    bronze        FilesPlaced   Before the new rows are appended to Bronze
    bronze        PassedOver    After they are appended
    quality_gate  Checked       After the checked rows are stored in the table `gated`
    quality_gate  Delivered     After they are written to the target and the quarantine, or when a delivery is held
    gold          GoldBuilt     After Gold is rebuilt

`FilePlace` and `Delivery` are not notes, but parts of `FilesPlaced`.
"""

from datetime import datetime

from pydantic import BaseModel

from dqx_heal.lakehouse.control.journal import Note
from dqx_heal.sources.conventions import ColumnEvidence

# Both are stored as times, but neither should be read as the time at which something happened.
DeliveryId = datetime  # the `_ingested_at` of a delivery's rows in Bronze. A later delivery has a greater id
Place = datetime  # sorts a file among the others by how new its data is. A late file's may lie before its arrival


class FilePlace(BaseModel):
    """Where a file stands among the others. It keeps this when it is corrected, saved again or copied."""

    place: Place  # a file with a later place is the newer one
    seen_at: datetime  # a real time: the start of the ingest that first saw it; equal for files that arrived together


class Delivery(FilePlace):
    """One content of one file, or one snapshot of a Spark source, as Bronze holds it.

    `removes_rows` and `is_another_day` are for a dataset without a key, whose file is saved again. Say that
    `orders.csv` held `tea, milk`, and now holds `tea, jam`. The setting `resaved_files` says what that means, so the
    two are never both true:

        resaved_files  Sets            The target then holds
        correction     removes_rows    tea, jam
        new_delivery   is_another_day  tea, milk, tea, jam
    """

    source: str  # the name of the file, or of the Spark source
    digest: str
    ingested_at: DeliveryId
    previous: DeliveryId | None = None  # the delivery of the file's earlier content, if it was saved again
    place_is_guess: bool = False  # it looks older than its arrival, but may not be
    removes_rows: bool = False  # it corrects the previous delivery, so the rows that it lacks must leave the target
    is_another_day: bool = False  # it lacks rows of the previous delivery, and is added to it as another day's data
    spelling_evidence: dict[str, ColumnEvidence] = {}  # by column: how its values spell numbers and dates
    settings_digest: str | None = None  # of the settings that shaped its rows

    @property
    def may_be_newer_than_its_place(self) -> bool:
        """Monday's file, saved again on Wednesday, keeps Monday's place. Yet its edits may be newer than Tuesday's."""
        return self.previous is not None or self.place_is_guess


class FilesPlaced(Note):
    """The places that one ingest gave to files.

    It is written before their rows are appended to Bronze. If the run is killed in between, it lists deliveries that
    never came to be. So use only those that Bronze has too, as `DeliveryHistory.load` does.
    """

    kind = "files_placed"
    deliveries: list[Delivery]
    refused: dict[str, FilePlace]  # by file name: the place that a refused file takes once it is corrected


class ContractNote(Note):
    """The source columns that every delivery must have, with their types as Spark JSON."""

    kind = "contract"
    columns: dict[str, str]


class PassedOver(Note):
    """Files that need not be read again until they change, although Bronze alone does not show that.

    An ingest lists the source's files, each with a digest, and skips those whose digest is the one last read. Bronze
    has the digest of each delivery. This note has the digests for three more cases:

        Empty   `sunday.csv` has a header and no rows, so nothing of it is in Bronze.
        Copy    `monday (1).csv` has the bytes of `monday.csv`, so only `monday.csv` is in Bronze.
        Remote  `s3://shop/monday.csv` is listed with `size@time` for a digest, since a hash would need a download.
                Bronze has the hash of its bytes, which never equals that. So it is noted even if it was delivered,
                and anew when it is uploaded again unchanged.

    A remote Parquet file is noted too, though Bronze has the same `size@time` for it: we never download its bytes.
    """

    kind = "passed_over"
    at: datetime  # sorts the note among the deliveries: the id of its ingest's last one, or else that ingest's start
    digests: dict[str, str]  # by file name, as in `Delivery.source`: the digest with which the file was listed
    originals: dict[str, DeliveryId] = {}  # by the file name of a copy: the delivery that it equals


class Checked(Note):
    """The `gated` table holds the rows of these deliveries, with the results of their checks."""

    kind = "checked"
    until: DeliveryId  # the last of them
    deliveries: list[DeliveryId] = []
    columns: list[str] = []  # the real names of the table's columns, which are stored as c0, c1, ...


class Delivered(Note):
    """Every delivery up to `until` has reached the target or the quarantine, unless it is `held` or was withdrawn."""

    kind = "delivered"
    until: DeliveryId
    held: list[DeliveryId] = []  # kept in front of the gate, because an incident cast doubt on them

    def includes(self, delivery: DeliveryId) -> bool:
        return delivery <= self.until and delivery not in self.held


class GoldBuilt(Note):
    """Gold was rebuilt. `built_from` is a digest of Silver's version and the `gold` settings."""

    kind = "gold_built"
    built_from: str
