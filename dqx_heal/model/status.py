"""The statuses of a quarantined row."""

PENDING, MERGED, REJECTED, SUPERSEDED = "pending", "merged", "rejected", "superseded"

HELD, ESCALATED = "held", "escalated"

STATUSES = (MERGED, REJECTED, SUPERSEDED, HELD, ESCALATED, PENDING)

WAITING = (HELD, ESCALATED)

OPEN = (PENDING, *WAITING)
