"""The statuses of a quarantined row, and every way in which one becomes another."""

from typing import Literal

PENDING, MERGED, REJECTED, SUPERSEDED = "pending", "merged", "rejected", "superseded"
HELD, ESCALATED = "held", "escalated"
STATUSES = (MERGED, REJECTED, SUPERSEDED, HELD, ESCALATED, PENDING)
WAITING = (HELD, ESCALATED)
OPEN = (PENDING, *WAITING)

Event = Literal["pass", "decision", "new rules", "newer version", "delivered again", "undo"]
# What happens, to rows of which statuses, and what it can make of them. A new row is pending.
TRANSITIONS: dict[Event, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "pass": ((PENDING,), STATUSES),
    "decision": (WAITING, (PENDING, REJECTED)),
    "new rules": (WAITING, (PENDING,)),
    "newer version": (OPEN, (SUPERSEDED,)),
    "delivered again": ((MERGED, SUPERSEDED), (PENDING,)),
    "undo": ((MERGED,), (ESCALATED,)),
}


def open_to(event: Event) -> tuple[str, ...]:
    """The statuses that the event can change."""
    return TRANSITIONS[event][0]


def is_legal(event: Event, before: str, after: str) -> bool:
    return before == after or (before in TRANSITIONS[event][0] and after in TRANSITIONS[event][1])
