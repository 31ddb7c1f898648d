"""Shows what withdrawing a delivery would do, or withdraws it under the dataset's lock and updates Gold.

The command line and the Databricks job both use this, so it does not import Dagster.
"""

from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.medallion.ingest_records import Delivery
from dqx_heal.medallion.quality_gate import withdraw_delivery
from dqx_heal.medallion.withdrawal.choosing import find_delivery
from dqx_heal.medallion.withdrawal.withdrawing import preview_withdrawal
from dqx_heal.orchestration.changing_target import change_target
from dqx_heal.orchestration.stage_runner import hide_values_in_errors


def describe_withdrawal(view: DatasetView, delivery: Delivery) -> list[str]:
    """Return the lines that say what withdrawing the delivery would do."""
    effect = hide_values_in_errors(view.dataset, lambda: preview_withdrawal(view, delivery))
    return [
        f"To withdraw {delivery.source}, ingested at {delivery.ingested_at:%Y-%m-%d %H:%M:%S} UTC:",
        f"  Rows that leave the target: {effect.in_target:,}",
        f"  Keys that get their earlier version back, if it still passes the checks: {effect.earlier_versions:,}",
        f"  Rows that leave the quarantine: {effect.quarantined:,}",
        "  Later deliveries stay, and Bronze keeps the file's rows.",
    ]


def withdraw_file(view: DatasetView, file: str, at: str, who: str, why: str = "") -> str:
    """Withdraw the file's delivery, and return the line to show."""

    def withdraw(writer: Writer) -> Delivery:
        writer.hold_lock()
        delivery = find_delivery(view, file, at)
        withdraw_delivery(view, writer, delivery, who, why)
        return delivery

    delivery = change_target(view, withdraw)
    return f"Withdrew {delivery.source}. Put the corrected file in its place, and it loads with the next run."
