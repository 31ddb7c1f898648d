"""Taking one run's merges back out of the target, from what the queue kept. It needs no time travel."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.settling import recover
from dqx_heal.healing.snapshot import leave_snapshot
from dqx_heal.healing.target_rows import INSERT, UPDATE, rows_at, stored_cell
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse import merge, queue
from dqx_heal.lakehouse.casts import from_text
from dqx_heal.lakehouse.records import now
from dqx_heal.lakehouse.text import types_of
from dqx_heal.model.status import ESCALATED
from dqx_heal.model.violation import UNDONE

SHOWN_KEYS = 20


@dataclass(frozen=True)
class Undone:
    removed: int
    restored: int
    changed_since: int
    changed_keys: tuple[str, ...]


def _states(view: DatasetView, run_id: str) -> DataFrame:
    """The run's merged rows, each `ours` if the target still has it, `undone`, or `changed` by someone."""
    rows = view.tables.queue.read().where((F.col("run_id") == run_id) & F.col("action").isin(INSERT, UPDATE))
    rows = rows.join(rows_at(view, rows.select(F.col("merged_key").alias("key")), "merged_key"), "merged_key", "left")
    stored, inserted = view.hash_of(stored_cell), F.col("action") == INSERT
    as_before = F.when(inserted, F.col("stored").isNull()).otherwise(
        stored == view.hash_of(lambda n: F.col("replaced")[n])
    )
    state = F.when((F.col("copies") == 1) & (stored == F.col("merged_hash")), "ours").when(as_before, UNDONE)
    return rows.withColumn("state", state.otherwise("changed"))


def undo(view: DatasetView, writer: Writer, run_id: str) -> Undone | None:
    """Safe to repeat after a kill: rows that are already out of the target are handed over all the same."""
    writer.fence()
    recover(view, writer)
    if not view.tables.queue.table.query(
        "SELECT 1 FROM {table} WHERE run_id = :id AND action IS NOT NULL LIMIT 1", id=run_id
    ):
        return None
    done = _take_back(view, _states(view, run_id).where("state = 'ours'"))
    states = _states(view, run_id)
    changed = states.where("state = 'changed'").select("merged_key")
    result = Undone(
        done["num_deleted_rows"],
        done["num_updated_rows"],
        changed.count(),
        tuple(row[0] for row in changed.head(SHOWN_KEYS)),
    )
    handed_over = queue.shaped(
        states.where(F.col("state") == UNDONE),
        status=F.lit(ESCALATED),
        signature=F.lit(UNDONE),
        reason=F.lit(f"run {run_id} was undone; approve to merge the row again, or retry to start from the original"),
        updated_at=F.lit(now()),
        **dict.fromkeys(queue.ONCE_MERGED, F.lit(None)),
    )
    view.tables.queue.update(handed_over)
    leave_snapshot(view)
    return result


def _take_back(view: DatasetView, rows: DataFrame) -> dict[str, int]:
    present = types_of(view.target.schema)
    types = {name: kind for name, kind in present.items() if name in view.merged_types or name in view.target.lineage}
    former, unchanged = merge.with_former(types, lambda name: from_text(stored_cell(name), types[name]))
    before = F.coalesce("replaced", "stored")
    source = rows.select(
        *[from_text(before[n], t).alias(n) for n, t in types.items()], *former, F.col("action").alias("__action")
    )
    delete = f"WHEN MATCHED AND s.__action = '{INSERT}' AND {unchanged} THEN DELETE"
    return merge.merge(view.tables.target, source, merge.same(view.dataset.key), delete, merge.update(types, unchanged))
