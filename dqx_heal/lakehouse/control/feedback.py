"""What people said about our merges, fixes, suggestions and lessons. Appending needs no lock."""

from collections.abc import Sequence

import pyarrow as pa

from dqx_heal.lakehouse.backend.tables import Row, Table
from dqx_heal.lakehouse.control.records import MOMENT, Records, now

# The kinds of entry, and what the `subject` of each is. `healing.propose.confirmations` adds kinds for suggestions.
RIGHT = "right"  # a merged row, by its review id, that a person audited
WRONG = "wrong"  # the same
FIX_UNDONE = "undone"  # a fix's id
WITHDRAWN = "withdrawn"  # a lesson's id, or the subject of an earlier entry that a person takes back

# `fixes` is JSON: the fixes concerned, or for the added kinds a `Mark`, `Release` or `ValueAnswer`.
SCHEMA = pa.schema({"said_at": MOMENT, **dict.fromkeys("kind subject fixes who why".split(), pa.string())})


class Feedback:
    """The dataset's `feedback` table."""

    def __init__(self, table: Table) -> None:
        self.records = Records(table, SCHEMA)

    def add(self, entries: Sequence[Row], who: str, why: str = "") -> None:
        author = {"said_at": now(), "who": who, "why": why}
        self.records.append([author | entry for entry in entries])

    def in_force(self) -> list[Row]:
        """Return the latest entry about each subject, in the order in which the subjects first came up."""
        return list({entry["subject"]: entry for entry in self.records.where("true ORDER BY said_at")}.values())
