"""Works out which rows may take the place of those that a withdrawal takes out of the target. It writes nothing.

Say three dated files deliver order 7, and Wednesday's is then withdrawn:

    Arrives  File       Order 7    What the gate did               How it returns
    first    Monday     placed     Wrote it                        *Restored* from the copy kept when it was replaced
    second   Wednesday  cancelled  Wrote it over Monday's row
    third    Tuesday    shipped    Left it out, as an older row    It was *overtaken*, and is read from Bronze again

Returning rows face the gate again: the restored ones first, then the others by their *turn*, which is when the gate
first checked their delivery. So order 7 ends as `shipped`, as if Wednesday's file had never come.

`traced`, which `trace_back` makes, has a row for each key that leaves the target:

    since          The `_ingested_at` of the key's earliest withdrawn row: here Wednesday's
    restored_time  That of the row which it replaced: here Monday's. Null if there was none
    c0, c1, ...    The cells of that replaced row
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import types_with_lineage
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control.archive import slots
from dqx_heal.lakehouse.target import INGESTED_AT, RAW
from dqx_heal.lakehouse.text import TEXT_MAP, column
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.gate_passes import read_new_or_changed_rows
from dqx_heal.medallion.gate_progress import gate_progress
from dqx_heal.medallion.gate_rows import (
    DELIVERY,
    EPOCH,
    KEY,
    ORDER_IN_DOUBT,
    RowExpressions,
    checked_types,
    in_deliveries,
    small_frame,
)
from dqx_heal.medallion.ingest_records import Checked, Delivery
from dqx_heal.medallion.withdrawal.leaving_rows import WithdrawnRows
from dqx_heal.medallion.withdrawal.queued_rows import delivery_in_quarantine, read_unmerged_keys

TURN = "__heal_turn"  # returning rows face the gate in the order of this time
RESTORED_TURN = EPOCH  # the turn of the rows that the target held before
_BEFORE_FORMAT_3 = EPOCH + timedelta(seconds=1)  # the turn of deliveries from when no replaced row was kept

# What is known about each key whose rows may return:
_WITHDRAWN_TURN = "__heal_withdrawn_turn"  # the turn of its earliest withdrawn row
_LAST_WRITTEN_TURN = "__heal_last_written_turn"  # the last turn that wrote a row of it that does not leave now
_RESTORED_TIME = "__heal_restored_time"  # the `_ingested_at` of its restored row


def find_returning_rows(
    view: DatasetView, history: DeliveryHistory, delivery: Delivery, withdrawn_rows: WithdrawnRows, traced: DataFrame
) -> DataFrame:
    """Return the rows that face the gate, each with its TURN."""
    restored = _select_restored_rows(view, traced)
    keys = _find_affected_keys(view, history, delivery, traced)
    overtaken = _read_overtaken_rows(view, history, withdrawn_rows, keys)
    if overtaken is None:
        return restored
    shared_columns = [column(name) for name in overtaken.columns if name in restored.columns]
    return restored.unionByName(overtaken.select(*shared_columns), allowMissingColumns=True)


def _select_restored_rows(view: DatasetView, traced: DataFrame) -> DataFrame:
    """Return the rows that the withdrawn rows had replaced, with the columns that the gate expects."""
    cells = [F.col(slot).alias(name) for name, slot in slots(types_with_lineage(view)).items()]
    return traced.where("restored_time IS NOT NULL").select(
        *cells,
        F.lit(None).cast(TEXT_MAP).alias(RAW),
        F.col("restored_time").alias(DELIVERY),
        F.lit(False).alias(ORDER_IN_DOUBT),
        F.lit(RESTORED_TURN).alias(TURN),
    )


def _find_affected_keys(
    view: DatasetView, history: DeliveryHistory, delivery: Delivery, traced: DataFrame
) -> DataFrame:
    """Return `key`, `since` and `restored_time`, as in `traced`, of the keys to look for in Bronze.

    Those are the keys that leave the target. If the file was saved again, the keys of its quarantined rows count too:
    its later content may have the same rows, which the gate skipped as unchanged.
    """
    leaving = traced.select("key", "since", "restored_time")
    if not history.has_later_content(delivery):
        return leaving
    quarantined = read_unmerged_keys(view, delivery).join(leaving, "key", "left_anti")
    since, no_restored_time = F.lit(delivery.ingested_at), F.lit(None).cast("timestamp")
    return leaving.union(quarantined.select("key", since.alias("since"), no_restored_time.alias("restored_time")))


def _read_overtaken_rows(
    view: DatasetView, history: DeliveryHistory, withdrawn_rows: WithdrawnRows, keys: DataFrame
) -> DataFrame | None:
    """Read from Bronze the rows of these keys that reached the gate with the withdrawn row, or after it."""
    turns = _find_turns(view, [*history.deliveries, *history.withdrawn])
    # `delivery_by_row_time` maps each `_ingested_at` that a withdrawn row can have in the target to its delivery's.
    withdrawn_turns = {
        row_time: turns[ingested_at] for row_time, ingested_at in withdrawn_rows.delivery_by_row_time.items()
    }
    progress = gate_progress(view)  # it `includes` the deliveries that the gate has let through
    deliveries_to_reread = [
        delivery
        for time, delivery in history.deliveries.items()
        if progress.includes(time) and turns[time] >= min(withdrawn_turns.values())
    ]
    if not deliveries_to_reread:
        return None
    delivery_turns = small_frame(view.session(), [{DELIVERY: time, TURN: turn} for time, turn in turns.items()])
    keys = _add_last_written_turn(view, withdrawn_rows, keys, delivery_turns)
    keys = _add_withdrawn_turn(view, keys, withdrawn_turns)
    keys = keys.selectExpr(f"key AS {KEY}", _WITHDRAWN_TURN, _LAST_WRITTEN_TURN, f"restored_time AS {_RESTORED_TIME}")

    rows = read_new_or_changed_rows(view, history.without(progress.held), deliveries_to_reread)
    expressions = RowExpressions(view.dataset, checked_types(rows))
    rows = rows.join(delivery_turns, DELIVERY).withColumn(KEY, expressions.key()).join(keys, KEY)
    return _without_quarantined_rows(view, rows.where(_was_overtaken()), expressions)


def _was_overtaken() -> Column:
    """Tell whether a withdrawn row may be all that kept this row out of the target."""
    met_withdrawn_row = F.col(TURN) >= F.col(_WITHDRAWN_TURN)
    key_was_written_since = (F.col(TURN) <= F.col(_LAST_WRITTEN_TURN)).eqNullSafe(True)
    is_the_restored_row = F.col(INGESTED_AT).eqNullSafe(F.col(_RESTORED_TIME))
    return met_withdrawn_row & ~key_was_written_since & ~is_the_restored_row


def _add_withdrawn_turn(view: DatasetView, keys: DataFrame, withdrawn_turns: dict[datetime, datetime]) -> DataFrame:
    """Add _WITHDRAWN_TURN, by looking up each key's `since`, which is the time of its earliest withdrawn row."""
    turns = small_frame(
        view.session(), [{"since": time, _WITHDRAWN_TURN: turn} for time, turn in withdrawn_turns.items()]
    )
    return keys.join(turns, "since")


def _add_last_written_turn(
    view: DatasetView, withdrawn_rows: WithdrawnRows, keys: DataFrame, delivery_turns: DataFrame
) -> DataFrame:
    """Add _LAST_WRITTEN_TURN, the last turn in which the gate wrote a row of the key that does not leave now.

    Say the gate wrote Tuesday's row, and Wednesday's is withdrawn. Tuesday's is restored from its copy, or else the
    table's owner has deleted it. Either way, no row that was checked on Tuesday or before may come back from Bronze.
    """
    if not view.tables.written.exists():
        return keys.withColumn(_LAST_WRITTEN_TURN, F.lit(None).cast("timestamp"))
    # In `written` (see `written_rows`), a row that the gate wrote has a hash. Its `stored_until` is the last of the
    # deliveries that passed the gate together with it, and so gives its turn.
    writes = view.tables.written.read().where("hash IS NOT NULL").join(keys.select("key", "since"), "key")
    is_older_than_leaving_rows = F.col(INGESTED_AT) < F.col("since")
    is_from_withdrawn_delivery = in_deliveries(withdrawn_rows.delivery_by_row_time)
    does_not_leave_now = is_older_than_leaving_rows | ~is_from_withdrawn_delivery
    writes = writes.where(does_not_leave_now).withColumnRenamed("stored_until", DELIVERY).join(delivery_turns, DELIVERY)
    last_turns = writes.groupBy("key").agg(F.max(TURN).alias(_LAST_WRITTEN_TURN))
    return keys.join(last_turns, "key", "left")


def _find_turns(view: DatasetView, ingested_ats: Iterable[datetime]) -> dict[datetime, datetime]:
    """Return each delivery's turn, by its `ingested_at`. Deliveries that passed the gate together share a turn."""
    checked_at = {time: note.noted_at for note in view.tables.journal.all(Checked) for time in note.deliveries}
    return {time: checked_at.get(time, _BEFORE_FORMAT_3) for time in ingested_ats}


def _without_quarantined_rows(view: DatasetView, rows: DataFrame, expressions: RowExpressions) -> DataFrame:
    """Leave out the rows that had errors, since the queue has them."""
    errors = column(view.dataset.result_columns.errors)
    quarantined = view.tables.quarantine.read().where(errors.isNotNull())
    content = expressions.content().alias("__heal_content")
    quarantined = quarantined.select(F.expr(delivery_in_quarantine(view)).alias(DELIVERY), content)
    return rows.select("*", content).join(quarantined, [DELIVERY, "__heal_content"], "left_anti")
