"""Saying how far a long command is. It goes through `logging`, so programs see it only if they ask."""

import logging

PROGRESS = logging.getLogger("dqx_heal.progress")


def announce(doing: str, done: int, total: int) -> None:
    """Call as a step starts, with the number of steps before it."""
    PROGRESS.info("%s (%d of %d)", doing, done + 1, total)
