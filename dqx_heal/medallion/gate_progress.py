"""Which deliveries have passed the gate, which are held in front of it, and which are due.

A delivery is known by its `_ingested_at`. A pass here is one batch of deliveries through the gate, not a heal's pass.
"""

from datetime import datetime

from dqx_heal.healing.view import DatasetView
from dqx_heal.incidents.incident_log import doubted_deliveries
from dqx_heal.lakehouse.control.ended_deliveries import unfinished_withdrawal, withdrawn_deliveries
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.gate_rows import EPOCH
from dqx_heal.medallion.ingest_records import Checked, Delivered


def gate_progress(view: DatasetView) -> Delivered:
    """Return how far the gate has come: it has let every delivery up to `until` through, except those `held`."""
    return view.tables.journal.latest(Delivered) or Delivered(until=EPOCH)


def unfinished_gate_pass(view: DatasetView) -> Checked | None:
    """Return the pass whose rows were checked by a run that was killed before it had written them all."""
    checked = view.tables.journal.latest(Checked)
    return checked if checked and not gate_progress(view).includes(checked.until) else None


def deliveries_to_hold(view: DatasetView) -> set[datetime]:
    return doubted_deliveries(view.tables) if view.dataset.hold_doubted_deliveries else set()


def gate_has_work(view: DatasetView) -> bool:
    return bool(deliveries_due(view) or unfinished_withdrawal(view.tables.journal))


def deliveries_due(view: DatasetView) -> dict[datetime, int]:
    """Return the number of rows of each delivery that the gate must still check, by its `_ingested_at`."""
    if view.dataset.source is None:
        return {}
    progress = gate_progress(view)
    input_table = view.tables.silver if view.dataset.gate_before == "gold" else view.tables.bronze
    sql = f"SELECT {INGESTED_AT}, count(*) AS n FROM {{table}} WHERE {INGESTED_AT} >= :first GROUP BY {INGESTED_AT}"
    earliest = min([progress.until, *progress.held])
    row_counts = {row[INGESTED_AT]: row["n"] for row in input_table.query(sql, first=earliest)}
    due = {time for time in row_counts if not progress.includes(time)}
    if due:
        due -= withdrawn_deliveries(view.tables.journal)
    if held := due & set(progress.held):
        # A delivery stays held while its incident is open, and for good once its file is replaced.
        replaced = DeliveryHistory.load(view).replacements().values()
        due -= held & {*deliveries_to_hold(view), *replaced}
    return {time: row_counts[time] for time in sorted(due)}
