"""What every format's reader takes and gives. A reader's errors state the cause, and its caller names the file."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from dqx_heal.errors import SourceError
from dqx_heal.lakehouse.text import Types
from dqx_heal.sources.names import plain


@dataclass(frozen=True)
class Reading:
    """`expected` holds column names that the file should have, by which its header is found."""

    encoding: str = "utf-8"
    expected: Collection[str] = ()
    sheet: str | None = None

    @property
    def wanted(self) -> set[str]:
        return set(map(plain, self.expected))


class Batch(NamedTuple):
    """Some rows, and the types that the file gives all its columns so far. A column left out of `rows` is null."""

    rows: pa.Table
    types: Types
    serial_dates: bool = True  # whether a number of days would count from 1900, as in all but old Mac workbooks


def require_distinct(names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (spelling := plain(name)) in seen:
            raise SourceError(f"it names a column twice, as {seen[spelling]!r} and {name!r}. Rename one.")
        seen[spelling] = name
