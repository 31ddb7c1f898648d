"""Two special cases of a row that arrives after a newer version of its key.

- If the table's owner has deleted the newer version, the older one must not bring the key back.
- If a heal wrote the newer version, an undo can take it out again. So the older one is quarantined: the queue keeps it
  as superseded, and puts it before a person if the newer one is rejected.
"""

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
from dqx_heal.medallion.gate_rows import DELIVERY, KEY, LANDS, REPLACES, RowExpressions
from dqx_heal.medallion.ingest_records import Checked
from dqx_heal.quality.checks import ERRORS

_NEWEST = "__heal_newest"  # the order of the newest version that we wrote
_NEWEST_FROM_GATE = "__heal_newest_from_gate"


def settle_older_versions(view: DatasetView, writer: Writer, checked: Checked, expressions: RowExpressions) -> None:
    """Correct the results in `gated` for those two cases. A usual delivery needs no Spark job for this."""
    if not _may_have_older_versions(view):
        return
    writes = read_earlier_writes(view, DeliveryHistory.load(view), expressions)
    newest = writes.groupBy(F.col("key").alias(KEY)).agg(
        F.max("order").alias(_NEWEST), F.max(F.when(~F.col("is_healed"), F.col("order"))).alias(_NEWEST_FROM_GATE)
    )
    results = load_results(view, checked)
    rows = results.withColumn(KEY, expressions.key()).join(newest, KEY, "left")
    order = expressions.order()
    is_older = (order < F.col(_NEWEST)).eqNullSafe(True)
    is_clean = F.col(ERRORS).isNull()
    was_deleted = is_older & ~F.col(REPLACES)
    only_heals_are_newer = is_older & ~(order <= F.col(_NEWEST_FROM_GATE)).eqNullSafe(True)
    is_behind_a_heal = only_heals_are_newer & is_clean & F.col(REPLACES) & ~F.col(LANDS)
    if rows.where(was_deleted | is_behind_a_heal).isEmpty():
        return
    rows = add_behind_a_heal_error(rows, view.dataset, is_behind_a_heal)
    # The older version of a deleted row does not land. If it has errors, it goes to the quarantine with REPLACES, which
    # records that the target held its key. A heal then finds the key gone, and asks a person before it merges the row.
    changes = {LANDS: F.col(LANDS) & ~was_deleted, REPLACES: F.col(REPLACES) | (was_deleted & ~is_clean)}
    store_results(writer, rows.withColumns(changes).select(*map(column, results.columns)), checked.deliveries)


def _may_have_older_versions(view: DatasetView) -> bool:
    """Tell cheaply whether `gated` may hold a row of either case."""
    tables = view.tables
    # A withdrawal brings older versions back on purpose.
    if not (tables.written.exists() and tables.target.exists()) or unfinished_withdrawal(tables.journal):
        return False
    # Without `sequence_by`, a row can be older only if its time was moved back, or a later delivery passed before it.
    is_late_or_was_held = f"({INGESTED_AT} < {DELIVERY} OR {INGESTED_AT} < :passed)"
    may_be_older = "true" if view.dataset.sequence_by else is_late_or_was_held
    values = {} if view.dataset.sequence_by else {"passed": gate_progress(view).until}

    def has_row(condition: str) -> bool:
        sql = f"SELECT 1 FROM {{table}} WHERE {may_be_older} AND {condition} LIMIT 1"
        return bool(tables.gated.query(sql, **values))

    is_clean_but_stays_out = f"{REPLACES} AND NOT {LANDS} AND {ERRORS} IS NULL"
    may_be_behind_a_heal = tables.queue.has_rows() and has_row(is_clean_but_stays_out)
    if may_be_behind_a_heal:
        return True
    key_is_not_in_target = f"NOT {REPLACES}"
    return has_row(key_is_not_in_target) and _may_have_lost_rows(tables.target)


def _may_have_lost_rows(target: Table) -> bool:
    """Tell whether a row may ever have been deleted. Only a complete history can rule that out."""
    stamp = target.stamp()
    if stamp is None or stamp.version == UNVERSIONED:
        return True
    commits = target.commits_after(-1)
    return commits[0].version > 0 or any(commit.may_delete for commit in commits)
