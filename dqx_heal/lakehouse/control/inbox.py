"""Stores people's decisions. They wait in an append-only inbox until a heal copies them to the `decisions` table.

A heal first appends a `take` entry, and then files the decisions before it, that is, copies them to `decisions`:

    position  action    State of the decision
    1         approve   filed, as number 1
    2         take
    3         reject    gone, and it gets no number
    4         withdraw  (names the decision at 3)
    5         edit      taken, as number 2: it can no longer be withdrawn
    6         take      (this heal was killed before filing, so the next one files number 2)
    7         retry     waiting, as number 3: the person can still withdraw it

The inbox needs no lock. Every append has the next `position`, and succeeds only if nobody else used that position
first. So all writers agree on one order, and each can check its entries against all earlier ones.
"""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from dqx_heal.errors import BusyError
from dqx_heal.lakehouse.backend.tables import Row, Table
from dqx_heal.lakehouse.control.records import MOMENT, Records, now

TAKE = "take"
WITHDRAW = "withdraw"
MAX_TRIES = 60
DECISIONS = pa.schema(
    {
        "decided_at": MOMENT,
        "cells": pa.map_(pa.string(), pa.string()),
        **dict.fromkeys("decision_id action signature row_id fix who why".split(), pa.string()),
        "number": pa.int64(),
        "after_pass": pa.int64(),  # rows that a later pass handled are not those that the person saw
    }
)
# `seen` is a digest of what the person saw. In a `take` entry, `number` is that of the last decision taken.
SCHEMA = pa.schema([*DECISIONS, ("position", pa.int64()), ("seen", pa.string())])
_POSITIONS = """SELECT max(position) AS latest,
    max(CASE WHEN action <> :take THEN position END) AS posted,
    max(CASE WHEN action = :take THEN position END) AS taken,
    max(CASE WHEN action = :take AND number <= :filed THEN position END) AS filed FROM {table}"""


class _LastPositions(NamedTuple):
    """The result of `_POSITIONS`: the last position of each kind of entry, or 0 if there is none."""

    latest: int  # any entry
    posted: int  # a person's entry
    taken: int  # a `take`
    filed: int  # a `take` whose decisions have been filed


@dataclass(frozen=True)
class State:
    """The inbox at one position. Its decisions are numbered on from those in the `decisions` table."""

    position: int
    posted: int  # the position of the last entry by a person
    filed: int  # decisions in the `decisions` table
    taken: list[Row]  # by a heal that has yet to file them
    waiting: list[Row]

    @property
    def total(self) -> int:
        return self.filed + len(self.taken) + len(self.waiting)


class Inbox:
    """The inbox's `entries`, and the decisions that heals have `filed`."""

    def __init__(self, table: Table, decisions: Table) -> None:
        self.entries = Records(table, SCHEMA)
        self.filed = Records(decisions, DECISIONS)

    def state(self) -> State:
        """Read the inbox as it is now."""
        filed_count = sum(row["n"] for row in self.filed.table.query("SELECT count(*) AS n FROM {table}"))
        positions = self._last_positions(filed_count)
        entries = []
        if positions.posted > positions.filed:
            window = "position > :start AND position <= :latest ORDER BY position, row_id"
            entries = self.entries.where(window, start=positions.filed, latest=positions.latest)
        unfiled = [
            entry | {"number": number}
            for number, entry in enumerate(_decisions_not_withdrawn(entries), filed_count + 1)
        ]
        return State(
            position=positions.latest,
            posted=positions.posted,
            filed=filed_count,
            taken=[entry for entry in unfiled if entry["position"] < positions.taken],
            waiting=[entry for entry in unfiled if entry["position"] > positions.taken],
        )

    def _last_positions(self, filed_count: int) -> _LastPositions:
        rows = self.entries.table.query(_POSITIONS, take=TAKE, filed=filed_count)
        row = rows[0] if rows else {}
        return _LastPositions(*(row.get(name) or 0 for name in _LastPositions._fields))

    def decisions(self, after: int = 0, state: State | None = None) -> list[Row]:
        """Return the decisions numbered above `after` that were not withdrawn, taken or not, oldest first."""
        state = state or self.state()
        between = "number > :after AND number <= :filed ORDER BY number"
        filed = self.filed.where(between, after=after, filed=state.filed) if state.filed > after else []
        return [*filed, *(entry for entry in (*state.taken, *state.waiting) if entry["number"] > after)]

    def post(self, entries_for: Callable[[State], Sequence[Row]]) -> State:
        """Append the entries that `entries_for` returns for the current state, and return that state.

        If someone else wrote first, wait a random moment, read the new state and call `entries_for` again.
        """
        for attempt in range(MAX_TRIES):
            state = self.state()
            entries = [{"decided_at": now(), **entry} for entry in entries_for(state)]
            if not entries or self.entries.append_at(state.position + 1, entries):
                return state
            time.sleep(random.uniform(0, min(0.02 * 2**attempt, 1)))
        raise BusyError("Too many people are deciding at once. Nothing was recorded; try again.")

    def take(self, amend: Callable[[list[Row]], list[Row]]) -> State:
        """Move the waiting decisions to the `decisions` table, as `amend` returns them. It is safe to repeat."""
        state = self.post(lambda current: [{"action": TAKE, "number": current.total}] if current.waiting else [])
        self.filed.append(amend([*state.taken, *state.waiting]))
        return state


def _decisions_not_withdrawn(entries: Sequence[Row]) -> list[Row]:
    """Return the decisions among the entries that no later entry withdrew."""
    withdrawn = {entry["decision_id"] for entry in entries if entry["action"] == WITHDRAW}
    return [entry for entry in entries if entry["action"] != TAKE and entry["decision_id"] not in withdrawn]
