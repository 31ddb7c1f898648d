"""Reading the rows that the quarantine gained, each with a time that tells the order of their deliveries.

In our own pipeline that time is `_ingested_at`. Elsewhere it is DQX's `run_time`, as long as that rises from one
append to the next. It need not: DQX's `run_time_overwrite` fixes it, and old versions of DQX wrote none. We then move
each append's times just past those before it, so that the order is the one in which the quarantine gained the rows.

A *batch* is the rows of one append, and is numbered by its Delta version. All other new rows form the batch _UNORDERED.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import reduce
from itertools import takewhile
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.new_rows import UNREADABLE
from dqx_heal.lakehouse.backend.tables import UNVERSIONED, Stamp
from dqx_heal.lakehouse.control.records import now
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import column
from dqx_heal.quality.results import to_uniform_results

DELIVERED_AT = "__heal_delivered_at"  # the time to use if the queue does not have the row yet
REDELIVERED_AT = "__heal_redelivered_at"  # the time to use if it has; null if the row has no time
_BATCH = "__heal_batch"
_UNORDERED = 0  # the batch of rows whose commits we cannot tell apart. It may repeat rows that we have seen.
MAX_APPENDS = 20  # each is read by itself; rows of earlier appends have only their `run_time`
_MAX_COMMITS = 10 * MAX_APPENDS  # how far back we look for them, since OPTIMIZE and VACUUM commit in between


class _BatchTimes(NamedTuple):
    """The range of a batch's own times, in microseconds."""

    batch: int
    earliest: int
    latest: int
    rows: int

    @property
    def has_several_runs(self) -> bool:
        return self.earliest < self.latest


@dataclass(frozen=True)
class GainedRows:
    """Quarantined rows with errors, with the columns DELIVERED_AT and REDELIVERED_AT."""

    rows: DataFrame
    count: int


def read_gained_rows(view: DatasetView, seen: Stamp | None, latest: Stamp, newest_known: datetime | None) -> GainedRows:
    """Read at least the rows that were quarantined after `seen`. `newest_known` is the latest delivery in the queue."""
    quarantine = view.tables.quarantine
    if INGESTED_AT in view.types:
        rows = with_stated_times(view, quarantine.read_since(seen, latest))
        return GainedRows(rows, rows.count())
    with suppress(*UNREADABLE):  # the files of single appends may have been compacted and vacuumed
        if batches := _read_by_commit(view, seen, latest):
            return _put_in_order(view, batches, newest_known, was_rebuilt=_was_rebuilt(view, seen, latest))
    return _put_in_order(view, {_UNORDERED: quarantine.read_since(seen, latest)}, newest_known, was_rebuilt=False)


def _was_rebuilt(view: DatasetView, seen: Stamp | None, latest: Stamp) -> bool:
    return seen is not None and view.tables.quarantine.was_overwritten(seen, latest)


def with_stated_times(view: DatasetView, quarantined: DataFrame) -> DataFrame:
    """Keep the rows that have errors, and date each by its own `_ingested_at`, or else by DQX's `run_time`."""
    rows = quarantined.where(F.size(column(view.dataset.result_columns.errors)) > 0)
    stated = column(INGESTED_AT) if INGESTED_AT in view.types else F.get(errors_of(view), 0)["run_time"]
    return rows.withColumns({DELIVERED_AT: F.coalesce(stated, F.lit(now())), REDELIVERED_AT: stated})


def errors_of(view: DatasetView) -> Column:
    """Return a quarantined row's errors in one shape, whichever version of DQX wrote them."""
    name = view.dataset.result_columns.errors
    return to_uniform_results(column(name), view.quarantine_schema[name].dataType)


def _read_by_commit(view: DatasetView, seen: Stamp | None, latest: Stamp) -> dict[int, DataFrame]:
    """Return the rows of each of the latest appends under its version, and any earlier new rows under _UNORDERED.

    Return nothing if there is no such append, or if the columns have changed since one.
    """
    if latest.version == UNVERSIONED:
        return {}
    quarantine = view.tables.quarantine
    seen_version = seen.version if seen and seen.table_id == latest.table_id else -1  # -1: all of it is new
    after_version = max(seen_version, latest.version - _MAX_COMMITS, 0)
    commits = [c for c in quarantine.commits_after(after_version) if c.changes_data and c.version <= latest.version]
    # The unbroken run of appends at the end of the history, newest first.
    appends = [commit.version for commit in takewhile(lambda commit: commit.only_appends, reversed(commits))]
    batches = {version: quarantine.read_appended(version) for version in appends[:MAX_APPENDS]}
    may_lack_earlier_rows = after_version != seen_version or len(batches) < len(commits)
    if batches and may_lack_earlier_rows:
        batches[_UNORDERED] = quarantine.read_since(seen, replace(latest, version=min(batches) - 1))
    columns = quarantine.read().schema.simpleString()
    return batches if all(rows.schema.simpleString() == columns for rows in batches.values()) else {}


def _put_in_order(
    view: DatasetView, batches: dict[int, DataFrame], newest_known: datetime | None, was_rebuilt: bool
) -> GainedRows:
    """Unite the batches, and move each one's times past those of the batch before it where they are not later.

    If the queue's newest row is from 09:00, and two appends both say 08:00, they become 09:00 plus one microsecond and
    plus two. An append that says 10:00 keeps its time.

    A batch may be a copy of rows that we have seen: if it is the _UNORDERED one, if the quarantine was rebuilt, or if
    it holds several DQX runs. Its REDELIVERED_AT stays each row's own `run_time`, or a copy would seem redelivered.
    """
    numbered = [batch.withColumn(_BATCH, F.lit(number)) for number, batch in batches.items()]
    rows = with_stated_times(view, reduce(DataFrame.union, numbered))
    micros = F.unix_micros(DELIVERED_AT)
    ranges = rows.groupBy(_BATCH).agg(F.min(micros), F.max(micros), F.count("*")).collect()
    spans = [_BatchTimes(*values) for values in ranges]
    possible_copies = [span.batch for span in spans if span.batch == _UNORDERED or was_rebuilt or span.has_several_runs]

    next_free = round(newest_known.timestamp() * 1e6) + 1 if newest_known else 0  # the earliest time a batch may have
    new_micros = micros
    for batch, earliest, latest, _ in sorted(spans):
        shift = max(next_free - earliest, 0)
        if batch in possible_copies:
            # Move only the rows that are too early. A shift that suits a year-old row would put the rest in the future.
            moved = F.greatest(micros, F.lit(next_free))
            next_free = max(latest, next_free) + 1
        else:
            moved = micros + shift
            next_free = latest + shift + 1
        if shift:
            new_micros = F.when(F.col(_BATCH) == batch, moved).otherwise(new_micros)

    rows = rows.withColumn(DELIVERED_AT, F.timestamp_micros(new_micros))
    is_no_copy = ~F.col(_BATCH).isin(possible_copies)
    rows = rows.withColumn(REDELIVERED_AT, F.when(is_no_copy, F.col(DELIVERED_AT)).otherwise(F.col(REDELIVERED_AT)))
    return GainedRows(rows.drop(_BATCH), sum(span.rows for span in spans))
