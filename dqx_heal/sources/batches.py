"""The options that every format's reader takes, and the batches of rows that it yields.

A reader's error states the cause and quotes no cell, since any cell may be sensitive. Its caller names the file.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from dqx_heal.errors import SourceError
from dqx_heal.lakehouse.text import Types
from dqx_heal.sources.names import comparable_name


@dataclass(frozen=True)
class ReadOptions:
    """The options with which a file is read."""

    encoding: str = "utf-8"
    expected: Collection[str] = ()  # column names that the file should have, by which its header is found
    sheet: str | None = None
    verbatim: bool = False  # every filled line is a row, and `\N` is a text
    backslash_quotes: bool = False  # a CSV file writes a quote inside a cell as \" and not as ""

    @property
    def wanted(self) -> set[str]:
        """The expected column names, without their letter case and spacing."""
        return set(map(comparable_name, self.expected))


class ReadAgainError(Exception):
    """Raised by a reader that finds out, part of the way through, that the file needs other options.

    The CSV reader does so for quotes written with a backslash. `sources/reading.py` then starts again with `options`.
    """

    def __init__(self, options: ReadOptions) -> None:
        self.options = options


@dataclass(frozen=True)
class Batch:
    """Some of a file's rows. The keys of its mappings are indexes of rows in this batch.

    Every column of `rows` is text, whatever `types` says: JSON's number 7 is "7", and an object is its JSON. Only
    Parquet's columns keep their types, and `conventions.py` and `authoring/profile.py` make that exception by name.
    """

    rows: pa.Table  # a column that is left out is null
    types: Types  # of all the file's columns so far, as the file has them; string, if the format has no types
    line_numbers: Sequence[int] = ()  # of each row, where the format has lines
    untrusted_cells: Mapping[int, list[str]] = field(default_factory=dict)  # columns whose text may not be the value
    doubtful_lines: Mapping[int, str] = field(default_factory=dict)  # what the line may be, such as "a notice"
    not_rows: Mapping[int, str] = field(default_factory=dict)  # what the line surely is, such as "a notice"
    beside: Mapping[int, str] = field(default_factory=dict)  # the text that stands to the right of the table
    numbers_in_text: Collection[str] = ()  # columns with a text such as `1.500`, in a format that also has numbers
    notices: Sequence[str] = ()  # what the user should be told
    # Whether a number such as 45000 may be read as Excel's days since 1900. Old Mac workbooks count from 1904.
    serial_dates: bool = True


def require_distinct(names: Iterable[str]) -> None:
    """Refuse two names that differ only in letter case or spacing."""
    seen: dict[str, str] = {}
    for name in names:
        if (spelling := comparable_name(name)) in seen:
            raise SourceError(f"it names a column twice, as {seen[spelling]!r} and {name!r}. Rename one.")
        seen[spelling] = name
