"""The statuses that a quarantined row can have, and the events that change them."""

from typing import Literal, NamedTuple

PENDING = "pending"  # the next pass handles it; every new row starts here
MERGED = "merged"  # it reached the target
REJECTED = "rejected"  # a playbook entry or a person left it out; only a rejected duplicate can come back
SUPERSEDED = "superseded"  # a newer version or a duplicate takes its place
HELD = "held"  # it has a fix, which the gate holds back for a person to approve
ESCALATED = "escalated"  # it needs a person

STATUSES = (MERGED, REJECTED, SUPERSEDED, HELD, ESCALATED, PENDING)
WAITING = (HELD, ESCALATED)  # for a person
OPEN = (PENDING, *WAITING)  # may still reach the target

Event = Literal[
    "pass",  # a heal handles the row
    "decision",  # a person decides it
    "new rules",  # something that it depends on has changed, such as the checks or the playbook
    "newer version",  # a later row has its key
    "newer version dropped",  # that later row will never reach the target
    "delivered again",  # a later delivery has the same row. A rejected duplicate returns if it now comes alone
    "undo",  # a person takes back the fix that merged it
    "withdrawal",  # a person takes back a delivery: its own, or one that replaced it
]


class Transition(NamedTuple):
    before: tuple[str, ...]
    after: tuple[str, ...]


TRANSITIONS: dict[Event, Transition] = {
    "pass": Transition(before=(PENDING,), after=STATUSES),
    "decision": Transition(before=WAITING, after=(PENDING, REJECTED)),
    "new rules": Transition(before=WAITING, after=(PENDING,)),
    "newer version": Transition(before=OPEN, after=(SUPERSEDED,)),
    "newer version dropped": Transition(before=(SUPERSEDED,), after=(PENDING, ESCALATED)),
    "delivered again": Transition(before=(MERGED, SUPERSEDED, REJECTED), after=(PENDING, ESCALATED)),
    "undo": Transition(before=(MERGED,), after=(ESCALATED,)),
    "withdrawal": Transition(before=(MERGED, SUPERSEDED, *OPEN), after=(SUPERSEDED, PENDING, ESCALATED)),
}


def statuses_changed_by(event: Event) -> tuple[str, ...]:
    """Return the statuses that a row must have for the event to change it."""
    return TRANSITIONS[event].before


def is_legal(event: Event, before: str, after: str) -> bool:
    """Tell whether the event may take a row from one status to the other. Keeping a status is always legal."""
    transition = TRANSITIONS[event]
    return before == after or (before in transition.before and after in transition.after)
