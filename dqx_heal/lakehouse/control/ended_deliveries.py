"""The journal's record of deliveries that no longer count: a person withdrew them, or their file was saved again."""

from datetime import datetime

from dqx_heal.errors import PlatformError
from dqx_heal.lakehouse.control.journal import Journal, Note


class DeliveryWithdrawn(Note):
    """A person withdrew a delivery. Bronze still holds its rows."""

    kind = "delivery_withdrawn"
    delivery: datetime  # its `_ingested_at` in Bronze
    who: str
    why: str = ""
    # Say a heal replaces a row of Monday's file, the file is withdrawn, and then the heal is undone. That puts Monday's
    # row back, so the last withdrawal is run again, with the next `repeat`.
    repeat: int = 0


class WithdrawalFinished(Note):
    """The delivery's rows have left the target and the queue."""

    kind = "withdrawal_finished"
    delivery: datetime
    repeat: int = 0


class DeliveriesReplaced(Note):
    """Files were saved again. `replaced` gives each new content's delivery, and the delivery that it replaces."""

    kind = "deliveries_replaced"
    replaced: dict[datetime, datetime]


def withdrawn_deliveries(journal: Journal) -> set[datetime]:
    return {note.delivery for note in journal.all(DeliveryWithdrawn)}


def unfinished_withdrawal(journal: Journal) -> datetime | None:
    """Return the withdrawn delivery that may still have rows in the target. There is at most one."""
    asked = journal.latest(DeliveryWithdrawn)
    finished = journal.latest(WithdrawalFinished)
    if asked is None or (finished and (finished.delivery, finished.repeat) == (asked.delivery, asked.repeat)):
        return None
    return asked.delivery


def require_no_unfinished_withdrawal(journal: Journal) -> None:
    if unfinished_withdrawal(journal):
        raise PlatformError("The withdrawal of a delivery was interrupted. Run `dqx-heal ingest` to finish it.")


def last_withdrawal_time(journal: Journal) -> str:
    """Return a text that changes whenever a withdrawal finishes."""
    finished = journal.latest(WithdrawalFinished)
    return finished.noted_at.isoformat() if finished else ""
