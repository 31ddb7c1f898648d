"""Finds the delivery that a person wants to withdraw."""

from datetime import UTC, datetime

from dqx_heal.errors import SettingsError
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control.ended_deliveries import unfinished_withdrawal
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.ingest_records import Delivery

MAX_FILES_SHOWN = 10


def find_delivery(view: DatasetView, file: str, at: str = "") -> Delivery:
    """Return the file's latest delivery, or the one that was ingested `at` this time.

    `file` is the file's path in the project, or the end of that path.
    """
    if view.dataset.source is None:
        raise SettingsError(f"Your own job writes {view.name}, so dqx_heal cannot take a delivery out of it.")
    history = DeliveryHistory.load(view)
    name = _find_name(history, file.removeprefix(f"{view.project.root}/").removeprefix("./"))
    # If a withdrawal was killed, its delivery already counts as withdrawn. Asking for it again finishes the work.
    unfinished_time = unfinished_withdrawal(view.tables.journal)
    interrupted = [one for time, one in history.withdrawn.items() if time == unfinished_time]
    deliveries = [one for one in [*history.deliveries.values(), *interrupted] if one.source == name]
    if not deliveries:
        raise SettingsError(f"{name} has been withdrawn already.")
    delivery = _choose_by_time(deliveries, at) if at else deliveries[-1]
    was_replaced = delivery.ingested_at in history.replacements().values()  # by a later content of the same file
    if view.dataset.is_keyless and was_replaced:
        raise SettingsError(f"{name} has been saved again since then. Withdraw its later content first.")
    return delivery


def _find_name(history: DeliveryHistory, file: str) -> str:
    names = list(dict.fromkeys(one.source for one in [*history.withdrawn.values(), *history.deliveries.values()]))
    matches = [file] if file in names else [name for name in names if name.endswith(f"/{file}")]
    if len(matches) > 1:
        raise SettingsError(f"{file} could be {' or '.join(matches[:MAX_FILES_SHOWN])}. Give more of its path.")
    if not matches:
        latest = ", ".join(names[-MAX_FILES_SHOWN:]) or "none"
        raise SettingsError(f"No file called {file} has been ingested. The latest files are: {latest}.")
    return matches[0]


def _choose_by_time(deliveries: list[Delivery], at: str) -> Delivery:
    """Return the one delivery whose time in UTC starts with `at`, such as `2026-03-05` or `2026-03-05 14:00`."""
    start = at.strip().replace("T", " ")
    matches = [one for one in deliveries if _as_text(one.ingested_at).startswith(start)]
    if len(matches) != 1:
        times = ", ".join(_as_text(one.ingested_at) for one in (matches or deliveries)[-MAX_FILES_SHOWN:])
        raise SettingsError(f"{len(matches)} deliveries of this file were ingested at {at}. Choose from: {times}.")
    return matches[0]


def _as_text(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(" ")
