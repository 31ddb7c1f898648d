"""Writing the staged rows that passed to the target.

A staged row's `route` is its action (insert, update or none) if it merges. In a MERGE, `s` is that row and `t` the
target's. `stored_print` is the fingerprint that the target's row had at staging.
"""

from collections.abc import Iterator

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.healing.apply.row_checks import target_value
from dqx_heal.healing.apply.target_rows import INSERT, STORED_FACTS, UPDATE, types_with_lineage
from dqx_heal.healing.pass_records import Staged
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse import merge
from dqx_heal.lakehouse.control.archive import RAW
from dqx_heal.lakehouse.control.records import now
from dqx_heal.lakehouse.text import BOOKKEEPING, TEXT_MAP
from dqx_heal.model.sql_quoting import identifier

BROADCAST_CELLS = 3_000_000  # updates up to this size are sent to each task, so that the target is not shuffled
_RESTORES_DELETED_KEY = f"route = '{INSERT}' AND target_changed"
_ANY_RESTORES_DELETED_KEY = f"SELECT 1 FROM {{table}} WHERE {_RESTORES_DELETED_KEY} LIMIT 1"
_HAS_NULL_KEY_PART = "SELECT 1 FROM {table} WHERE merged_key LIKE '%null%' LIMIT 1"  # a key is a JSON array


def merge_staged_rows(view: DatasetView, writer: Writer, staged: Staged) -> bool:
    """Merge the rows, and return whether all of them landed. A target row that changed since staging is left alone."""
    counts = {action: staged.actions[action] for action in (UPDATE, INSERT) if staged.actions.get(action)}
    if not counts:
        return True
    view.session()
    if UPDATE in counts or (view.dataset.source and view.tables.staging.query(_ANY_RESTORES_DELETED_KEY)):
        _save_replaced_rows(view, writer, staged.pass_no)
    equals = "<=>" if view.tables.staging.query(_HAS_NULL_KEY_PART) else "="  # only `<=>` matches null with null
    same_key = merge.join_condition(view.dataset.key, equals)
    landed = 0
    for actions in _actions_by_commit(view, list(counts)):
        source = _rows_to_merge(view, staged, actions)
        if actions == [UPDATE] and counts[UPDATE] * len(view.merged_types) <= BROADCAST_CELLS:
            source = source.hint("broadcast")
        condition = " AND ".join([same_key, *_key_ranges(view, actions)])
        result = merge.merge(
            writer.tables.target, source, condition, *[_when_clause(view, action) for action in actions]
        )
        landed += result["num_inserted_rows"] + result["num_updated_rows"]
    return landed == sum(counts.values())


def _save_replaced_rows(view: DatasetView, writer: Writer, pass_no: int) -> None:
    """Keep the target's rows that are about to be updated, for an undo or a withdrawal.

    A row that brings back a deleted key gets a record with null cells. Say it updated order 7 on Monday and was undone,
    and the owner then deleted order 7. When it merges again, it replaces nothing, so Monday's record must not count.
    """
    staged = view.tables.staging.read().where(f"route = '{UPDATE}' OR {_RESTORES_DELETED_KEY}")
    staged = staged.selectExpr("row_id", "key", "delivered_at AS replaced_by", "merged_hash AS replaced_by_hash")
    replaced = staged.join(view.tables.stored.read(), "key", "left").withColumn(RAW, F.lit(None).cast(TEXT_MAP))
    replaced = replaced.drop(*STORED_FACTS).withColumnRenamed("key", "replaced_key")
    writer.tables.queue.replaced.append(replaced, types_with_lineage(view), pass_no)


def _actions_by_commit(view: DatasetView, actions: list[str]) -> list[list[str]]:
    """Put updates and inserts into separate commits if no check relates rows of different keys.

    That is faster: to do both at once, Delta shuffles and sorts every file that it touches.
    """
    separately = len(actions) > 1 and view.checks.needs_only_the_key(view.checks.blocking(contextual=True))
    return [[action] for action in actions] if separately else [actions]


def _rows_to_merge(view: DatasetView, staged: Staged, actions: list[str]) -> DataFrame:
    rows = view.tables.staging.read().where(F.col("route").isin(actions))
    values = [target_value(view, name).alias(name) for name in view.merged_types]
    return rows.select(*values, *_lineage_columns(view, staged), F.struct("action", "stored_print").alias(BOOKKEEPING))


def _lineage_columns(view: DatasetView, staged: Staged) -> list[Column]:
    values = {
        "agent_curated": F.lit(True),
        "curation_confidence": F.col("confidence"),
        "curation_run_id": F.lit(staged.run_id),
        "curated_at": F.lit(now()),
        "curation_source": F.col("source"),
    }
    return [values[name].alias(name) for name in view.target.lineage]


def _when_clause(view: DatasetView, action: str) -> str:
    """Return the MERGE's clause for an action. An update skips a target row that has changed since staging."""
    written = [*view.merged_types, *view.target.lineage]
    has_action = f"s.{BOOKKEEPING}.action = '{action}'"
    if action == INSERT:
        return merge.insert(written, has_action)
    is_unchanged = merge.has_fingerprint(view.merged_types, f"s.{BOOKKEEPING}.stored_print")
    return merge.update([name for name in written if name not in view.dataset.key], f"{has_action} AND {is_unchanged}")


def _key_ranges(view: DatasetView, actions: list[str]) -> Iterator[str]:
    """Yield a condition on the range of each whole-number key column, by which Delta skips the files outside it."""
    for name in view.dataset.key:
        kind = view.types[name]
        if not isinstance(kind, T.IntegralType) or kind != view.target.types[name]:
            continue
        slot = view.cells.slots[name]
        sql = f"SELECT min({slot}) AS low, max({slot}) AS high, count(*) - count({slot}) AS empty FROM {{table}}"
        [key_range] = view.tables.staging.query(f"{sql} WHERE route IN :actions", actions=actions)
        if key_range["low"] is not None and not key_range["empty"]:
            yield f"{identifier(name, 't.')} BETWEEN {key_range['low']} AND {key_range['high']}"
