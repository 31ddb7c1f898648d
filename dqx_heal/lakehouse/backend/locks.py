"""One writer per dataset: an operating system lock for local tables, and a lease for all others."""

import threading
import time
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from filelock import FileLock, Timeout
from pyspark.errors import PySparkException

from dqx_heal.errors import BusyError, HealError
from dqx_heal.lakehouse.backend.protocol import Backend, Row
from dqx_heal.lakehouse.session import retry_on_expired_session

LEASE_SECONDS = 900
_LEASE_SCHEMA = pa.schema({"holder": pa.string(), "expires": pa.int64()})
_CLUSTER_CLOCK = "unix_seconds(current_timestamp())"


class LocalLock:
    """A lock on a file. The operating system releases it when its process dies."""

    def __init__(self, location: str, wait_seconds: float) -> None:
        self.location = location
        self.wait_seconds = wait_seconds
        self.file = FileLock(f"{location}.lock", thread_local=False)

    def acquire(self) -> None:
        if self.file.is_locked:
            return
        Path(self.location).parent.mkdir(parents=True, exist_ok=True)
        try:
            self.file.acquire(timeout=self.wait_seconds)
        except Timeout as error:
            raise BusyError(f"Another run holds {self.location}. Try again when it ends.") from error

    def release(self) -> None:
        self.file.release(force=True)


class Lease:
    """A lock kept in a one-row table, which names the holder and when the lock expires by the cluster's clock.

    A run takes it with an UPDATE that matches only if the lease is its own or has expired, and then reads the row to
    see who won. A thread renews it after each quarter of its time, so a live run keeps it and a dead one loses it.

    `acquire` is called again before every write. If half the time has passed without a renewal, the run may have
    stalled while another took over. So `acquire` then renews the lease itself, and raises if it cannot.
    """

    def __init__(self, table: Backend, sql_name: str, wait_seconds: float, holder: str) -> None:
        self.table = table
        self.sql_name = sql_name
        self.wait_seconds = wait_seconds
        self.holder = holder.encode().hex()  # needs no quoting in SQL
        self.renewed_at: float | None = None  # None while this run does not hold the lease
        self._released = threading.Event()
        self._guard = threading.Lock()

    def acquire(self) -> None:
        if self.renewed_at is None:
            self._wait_for_turn()
            self._released = threading.Event()
            threading.Thread(target=self._keep_renewing, args=[self._released], daemon=True, name="lease").start()
        elif time.time() - self.renewed_at >= LEASE_SECONDS / 2 and not self._renew():
            raise BusyError(f"The lease on {self.table.location} has passed to another run.")

    def release(self) -> None:
        self._released.set()
        with self._guard:
            if self.renewed_at is not None:
                retry_on_expired_session(lambda: self._update("holder = '', expires = 0"))
            self.renewed_at = None

    def _wait_for_turn(self) -> None:
        if not self._rows():
            self.table.write_records(pa.Table.from_pylist([{"holder": "", "expires": 0}], _LEASE_SCHEMA), "append")
        deadline = time.time() + self.wait_seconds
        while not self._take(or_when_sql=f"expires < {_CLUSTER_CLOCK}"):
            if time.time() >= deadline:
                raise BusyError(f"Another run holds {self.table.location}. Try again when it ends.")
            time.sleep(5)

    def _keep_renewing(self, released: threading.Event) -> None:
        while not released.wait(LEASE_SECONDS / 4):
            with suppress(PySparkException, HealError):  # there is time for another try, and `acquire` reports it
                if not self._renew():
                    return

    def _renew(self) -> bool:
        with self._guard:
            return self.renewed_at is not None and self._take()

    def _take(self, or_when_sql: str = "false") -> bool:
        """Extend the lease if it is ours or if `or_when_sql` holds. Return whether it is ours now."""
        began = time.time()
        self._update(f"holder = '{self.holder}', expires = {_CLUSTER_CLOCK} + {LEASE_SECONDS}", or_when_sql)
        is_ours = all(row["holder"] == self.holder for row in self._rows())
        if is_ours:
            self.renewed_at = began
        return is_ours

    def _update(self, assignments: str, or_when_sql: str = "false") -> None:
        self.table.execute(f"UPDATE {self.sql_name} SET {assignments} WHERE holder = '{self.holder}' OR {or_when_sql}")

    def _rows(self) -> list[Row]:
        return list(self.table.query("SELECT * FROM {table}", {"table": self.table}, {}))
