"""Committing to a Delta table, and telling which of its commits changed data."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import tenacity
from deltalake.exceptions import CommitFailedError

from dqx_heal.lakehouse.backend.protocol import Commit

Result = TypeVar("Result")

# Databricks' predictive optimisation commits several of these by itself.
UPKEEP_OPERATIONS = {
    "OPTIMIZE",
    "VACUUM START",
    "VACUUM END",
    "REORG",
    "COMPUTE STATS",
    "CLUSTER BY",
    "ROW TRACKING BACKFILL",
    "UPGRADE PROTOCOL",
    "SET TBLPROPERTIES",
    "UNSET TBLPROPERTIES",
}


def is_conflict(error: BaseException) -> bool:
    """Tell whether a write failed because another writer committed first."""
    spark_conflict = re.search(r"DELTA_(CONCURRENT|METADATA_CHANGED|PROTOCOL_CHANGED)", str(error)[:2000])
    return isinstance(error, CommitFailedError) or bool(spark_conflict)


@tenacity.retry(
    retry=tenacity.retry_if_exception(is_conflict),
    stop=tenacity.stop_after_attempt(6),
    wait=tenacity.wait_random_exponential(max=20),
    reraise=True,
)
def commit(write: Callable[[], Result]) -> Result:
    """Run a write, and retry it if another writer committed first. Every write goes through here."""
    return write()


def describe_commit(version: int, info: Mapping[str, Any], only_moves_rows: bool) -> Commit:
    """Read Delta's `commitInfo`. `only_moves_rows` is true of a write with `dataChange=false`."""
    operation = info.get("operation") or ""
    if operation in UPKEEP_OPERATIONS or only_moves_rows:
        return Commit(version, changes_data=False)
    parameters = info.get("operationParameters") or {}
    mode = parameters.get("mode") or parameters.get("outputMode")  # the latter is a stream's
    overwrites = "REPLACE" in operation or mode == "Overwrite"
    appends = mode == "Append"
    metrics = info.get("operationMetrics") or {}
    keeps_rows = appends or str(metrics.get("numTargetRowsDeleted")) == "0"  # a MERGE that deleted nothing
    return Commit(version, changes_data=True, overwrites=overwrites, only_appends=appends, may_delete=not keeps_rows)


def last_data_version(latest_commits: Callable[[int], list[Commit]]) -> int:
    """Return the version of the last commit that changed data, reading no more history than it takes."""
    limit = 1
    while True:
        history = latest_commits(limit)
        for entry in history:
            if entry.changes_data:
                return entry.version
        if len(history) < limit:  # the log no longer holds that commit
            return history[-1].version
        limit *= 30  # in large steps, since each look at a remote history is a query
