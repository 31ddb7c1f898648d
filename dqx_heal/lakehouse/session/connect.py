"""Sessions over Spark Connect. The server lets an idle one expire, and it must then be replaced."""

import math
import threading
import time
from collections.abc import Callable
from importlib import import_module
from typing import TypeVar, cast

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from dqx_heal.errors import PlatformError

Result = TypeVar("Result")

TRUSTED_IDLE_SECONDS = 60  # after a longer pause, the server is asked whether it still has the session
INSTALL_CONNECT = (
    "In a clone, with Python 3.12: uv pip install --excludes <(echo pyspark) . --group databricks "
    "'databricks-connect==17.3.*'"
)
_EXPIRED = ("INVALID_HANDLE.SESSION_", "NO_ACTIVE_SESSION", "session_id is no longer usable", "INACTIVITY_TIMEOUT")


class _Connection:
    """The current session with one server."""

    def __init__(self, remote: str) -> None:
        self.remote = remote
        self.last_used = 0.0
        self._spark: SparkSession | None = None
        self._guard = threading.Lock()

    def session(self) -> SparkSession:
        with self._guard:
            was_idle = time.monotonic() - self.last_used > TRUSTED_IDLE_SECONDS
            if self._spark and was_idle and _has_expired(self._spark):
                self._spark.stop()
                self._spark = None
            self._spark = self._spark or _open(self.remote)
            self.last_used = time.monotonic()
            return self._spark


_CONNECTIONS: dict[str, _Connection] = {}


def connect_to(remote: str) -> SparkSession:
    """Return a working session with the server at an `sc://` address, or with `databricks`."""
    return _CONNECTIONS.setdefault(remote, _Connection(remote)).session()


def is_expiry(error: BaseException) -> bool:
    """Tell whether the server has forgotten the session. Trying again on that session can never work."""
    return any(sign in str(error)[:4000] for sign in _EXPIRED)


def retry_on_expired_session(work: Callable[[], Result]) -> Result:
    """Run `work`, and run it once more in a new session if the session expires. It must be safe to repeat."""
    try:
        return work()
    except Exception as error:
        if not (_CONNECTIONS and is_expiry(error)):
            raise
    for connection in _CONNECTIONS.values():
        connection.last_used = -math.inf  # so that its next use checks the session
    return work()


def _has_expired(spark: SparkSession) -> bool:
    try:
        spark.sql("SELECT 1")  # needs no action: over Connect, `sql` itself sends the statement to the server
    except PySparkException as error:
        if not is_expiry(error):
            raise
        return True
    return False


def _open(remote: str) -> SparkSession:
    if remote != "databricks":
        return SparkSession.builder.remote(remote).getOrCreate()
    try:
        builder = import_module("databricks.connect").DatabricksSession.builder
    except ImportError as error:
        raise PlatformError(f"`remote: databricks` needs Databricks Connect. {INSTALL_CONNECT}") from error
    return cast(SparkSession, builder.getOrCreate())
