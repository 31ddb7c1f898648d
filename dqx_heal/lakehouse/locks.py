"""One writer per dataset: an OS lock for local tables, a fenced lease for all others."""

import time
from pathlib import Path

import pyarrow as pa
from filelock import FileLock, Timeout

from dqx_heal.errors import BusyError
from dqx_heal.lakehouse.records import Records
from dqx_heal.lakehouse.tables import Table

LEASE_SECONDS = 3600
_CLOCK = "unix_seconds(current_timestamp())"


class Lock:
    """Dies with its process. Acquiring it again is free."""

    def __init__(self, table: Table, wait_seconds: float) -> None:
        self.name = table.location
        self.wait_seconds = wait_seconds
        self.file = FileLock(f"{table.location}.lock", thread_local=False)

    def acquire(self) -> None:
        if self.file.is_locked:
            return
        Path(self.name).parent.mkdir(parents=True, exist_ok=True)
        try:
            self.file.acquire(timeout=self.wait_seconds)
        except Timeout as error:
            raise BusyError(f"Another run holds {self.name}. Try again when it ends.") from error

    def release(self) -> None:
        self.file.release(force=True)


class Lease:
    """A row that names its holder, changed only by conditional updates, on the cluster's clock.

    Acquiring again renews it, and fails if it has passed to another run. Stages do so before they
    write, which fences off a run that stalled past its lease.
    """

    def __init__(self, table: Table, wait_seconds: float, holder: str) -> None:
        self.records = Records(table, pa.schema({"holder": pa.string(), "expires": pa.int64()}))
        self.wait_seconds = wait_seconds
        self.holder = holder.encode().hex()
        self.renewed: float | None = None

    def acquire(self) -> None:
        if self.renewed is not None and time.time() - self.renewed < LEASE_SECONDS / 10:
            return
        if self.renewed is not None and not self._set(LEASE_SECONDS, "false"):
            raise BusyError(f"The lease on {self.records.table.location} has passed to another run.")
        if self.renewed is None:
            self._wait_for_turn()
        self.renewed = time.time()

    def _wait_for_turn(self) -> None:
        if not self.records.where():
            self.records.append([{"holder": "", "expires": 0}])
        deadline = time.time() + self.wait_seconds
        while not self._set(LEASE_SECONDS, f"expires < {_CLOCK}"):
            if time.time() >= deadline:
                raise BusyError(f"Another run holds {self.records.table.location}. Try again when it ends.")
            time.sleep(5)

    def _set(self, seconds: int, or_when: str) -> bool:
        table = self.records.table
        table.execute(
            f"UPDATE {table.sql_name} SET holder = '{self.holder}', expires = {_CLOCK} + {seconds} "
            f"WHERE holder = '{self.holder}' OR {or_when}"
        )
        return all(row["holder"] == self.holder for row in self.records.where())

    def release(self) -> None:
        if self.renewed is not None:
            self._set(-1, "false")
        self.renewed = None
