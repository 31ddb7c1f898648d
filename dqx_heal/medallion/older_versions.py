"""Handles two cases in which a row arrives after a newer version of its key.

Say we wrote order 7 as `shipped`, and its older version `placed` arrives now. Usually the target still has `shipped`,
and the gate leaves `placed` out. But:

    `shipped` was                 So `placed`
    deleted by the table's owner  stays out, although the target lacks its key. Order 7 must not come back
    written by a heal             is quarantined, because an undo can take `shipped` out again. The queue keeps it as
                                  superseded, and puts it before a person if `shipped` is rejected

The checked rows are in the table `gated`, with two flags: LANDS (the row goes to the target) and KEY_IN_TARGET (the
target has a row with its key). A row's *order* is a number that is greater for a newer version.
"""

from datetime import datetime

from pyspark.sql import Column
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.backend.tables import UNVERSIONED, Table
from dqx_heal.lakehouse.control.ended_deliveries import unfinished_withdrawal
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import column
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.earlier_writes import read_earlier_writes
from dqx_heal.medallion.gate_errors import add_behind_a_heal_error
from dqx_heal.medallion.gate_output import load_results, store_results
from dqx_heal.medallion.gate_progress import gate_progress
from dqx_heal.medallion.gate_rows import DELIVERY, KEY, KEY_IN_TARGET, LANDS, RowExpressions
from dqx_heal.medallion.ingest_records import Checked
from dqx_heal.quality.checks import ERRORS

_NEWEST = "__heal_newest"  # the order of the newest version that we wrote
_NEWEST_FROM_GATE = "__heal_newest_from_gate"  # the same, without the versions that heals wrote


def settle_older_versions(view: DatasetView, writer: Writer, checked: Checked, expressions: RowExpressions) -> None:
    """Rewrite the flags and errors in `gated` for those two cases. A usual delivery needs no Spark job for this."""
    if not _may_have_older_versions(view):
        return
    writes = read_earlier_writes(view, DeliveryHistory.load(view), expressions)
    newest = writes.groupBy(F.col("key").alias(KEY)).agg(
        F.max("order").alias(_NEWEST), F.max(F.when(~F.col("is_healed"), F.col("order"))).alias(_NEWEST_FROM_GATE)
    )
    results = load_results(view, checked)
    rows = results.withColumn(KEY, expressions.key()).join(newest, KEY, "left")
    order = expressions.order()
    is_older = _false_if_null(order < F.col(_NEWEST))
    is_clean = F.col(ERRORS).isNull()
    was_deleted = is_older & ~F.col(KEY_IN_TARGET)  # we wrote a newer version, and yet the target lacks the key
    gate_wrote_one_as_new = _false_if_null(order <= F.col(_NEWEST_FROM_GATE))
    only_heals_are_newer = is_older & ~gate_wrote_one_as_new
    is_behind_a_heal = only_heals_are_newer & is_clean & F.col(KEY_IN_TARGET) & ~F.col(LANDS)
    if rows.where(was_deleted | is_behind_a_heal).isEmpty():
        return
    rows = add_behind_a_heal_error(rows, view.dataset, is_behind_a_heal)
    # The older version of a deleted row does not land. If it has errors, it goes to the quarantine with KEY_IN_TARGET,
    # since the target held its key. A heal then finds the key gone, and asks a person before it merges the row.
    changes = {LANDS: F.col(LANDS) & ~was_deleted, KEY_IN_TARGET: F.col(KEY_IN_TARGET) | (was_deleted & ~is_clean)}
    store_results(writer, rows.withColumns(changes).select(*map(column, results.columns)), checked.deliveries)


def _false_if_null(condition: Column) -> Column:
    return condition.eqNullSafe(True)


def _may_have_older_versions(view: DatasetView) -> bool:
    """Tell cheaply whether `gated` may hold a row of either case."""
    tables = view.tables
    # A withdrawal brings older versions back on purpose.
    if not (tables.written.exists() and tables.target.exists()) or unfinished_withdrawal(tables.journal):
        return False
    may_be_older = "true"
    values: dict[str, datetime] = {}
    if not view.dataset.sequence_by:
        # Versions are then ordered by `_ingested_at`. A row can be older only if that was moved back because its file
        # came late, or if its delivery was held while the gate passed a later one.
        may_be_older = f"({INGESTED_AT} < {DELIVERY} OR {INGESTED_AT} < :last_passed)"
        values = {"last_passed": gate_progress(view).until}

    def has_row(condition: str) -> bool:
        sql = f"SELECT 1 FROM {{table}} WHERE {may_be_older} AND {condition} LIMIT 1"
        return bool(tables.gated.query(sql, **values))

    is_clean_but_stays_out = f"{KEY_IN_TARGET} AND NOT {LANDS} AND {ERRORS} IS NULL"
    if tables.queue.has_rows() and has_row(is_clean_but_stays_out):  # a heal may have written the newer version
        return True
    key_is_not_in_target = f"NOT {KEY_IN_TARGET}"
    return has_row(key_is_not_in_target) and _may_have_lost_rows(tables.target)


def _may_have_lost_rows(target: Table) -> bool:
    """Tell whether a row may ever have been deleted. Only a complete history can rule that out."""
    stamp = target.stamp()
    if stamp is None or stamp.version == UNVERSIONED:
        return True
    commits = target.commits_after(-1)  # all that the log still has
    return commits[0].version > 0 or any(commit.may_delete for commit in commits)
