"""Takes people's decisions from the inbox for a heal, and works out which ones a pass must apply."""

from functools import partial
from typing import NamedTuple

from dqx_heal.healing.pass_records import Closed, Inputs, Opened
from dqx_heal.healing.settle.snapshot import WAITS_SQL, current_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.backend.tables import Row, in_parts
from dqx_heal.model.base import digest


class LastApplied(NamedTuple):
    """The last pass that closed, and the last decision that it applied."""

    pass_no: int
    decision_number: int


class Decisions(NamedTuple):
    """Rows of `inbox.DECISIONS`. A cause is all the rows that wait under one signature."""

    about_rows: list[Row]  # the latest for each row
    about_causes: list[Row]


def take_waiting_decisions(view: DatasetView, writer: Writer, inputs: Inputs) -> Inputs:
    """Take the waiting decisions, which can then no longer be withdrawn. Later ones are left for the next pass."""
    state = writer.tables.inbox.take(partial(extend_to_latest_pass, view))
    return inputs.model_copy(update={"decisions": state.total, "inbox": state.posted})


def decisions_to_apply(view: DatasetView, after: int, upto: int) -> Decisions:
    """Return the decisions with a number above `after`, up to and including `upto`."""
    decisions = [decision for decision in view.tables.inbox.decisions(after) if decision["number"] <= upto]
    by_row_id = {decision["row_id"]: decision for decision in decisions if decision["row_id"]}
    about_causes = [decision for decision in decisions if not decision["row_id"]]
    return Decisions(list(by_row_id.values()), _drop_overruled_in_format_1(view, about_causes))


def _drop_overruled_in_format_1(view: DatasetView, about_causes: list[Row]) -> list[Row]:
    """In stored format 1, only the latest decision about a cause counted. Its decisions are those not in the inbox."""
    latest = {decision["signature"]: decision for decision in about_causes}
    if len(latest) == len(about_causes):
        return about_causes
    in_inbox = {entry["decision_id"] for entry in view.tables.inbox.entries.where("row_id IS NULL")}
    return [each for each in about_causes if each["decision_id"] in in_inbox or each is latest[each["signature"]]]


def last_applied(view: DatasetView) -> LastApplied:
    closed = view.tables.journal.latest(Closed, "apply")
    if closed is None:
        return LastApplied(0, 0)
    opened = view.tables.journal.all(Opened, closed.pass_no)[0]
    return LastApplied(closed.pass_no, opened.inputs.decisions)


def row_digest(row: Row) -> str:
    """Return a digest of what a person sees of a waiting row. A pass that changes none of that keeps the digest."""
    held = [sorted(change["cells"].items()) for change in row["proposed"] or ()]
    seen = [row["signature"], row["status"], sorted((row["patch"] or {}).items()), held, len(row["history"])]
    if row.get("stored_row"):  # the target's row that an approval would replace
        seen.append(row["stored_row"])
    return digest(seen)


def extend_to_latest_pass(view: DatasetView, decisions: list[Row]) -> list[Row]:
    """Keep a decision valid after a pass that ran meanwhile, if that pass left its rows as the person saw them.

    A person sees a row after pass 4, pass 5 checks it again, and then they approve it. The decision has `after_pass` 4,
    so it would not apply. If its `seen` digest still matches the row or the cause, `after_pass` becomes 5.
    """
    opened = view.tables.journal.latest(Opened) if decisions else None
    outdated = [decision for decision in decisions if opened and decision["after_pass"] < opened.pass_no]
    if not opened or not outdated:
        return decisions

    current_digests = {(cause.signature, cause.membership_digest) for cause in current_snapshot(view).causes}
    for row_ids in in_parts([decision["row_id"] for decision in outdated if decision["row_id"]]):
        rows = view.tables.queue.query(f"SELECT * FROM {{table}} WHERE {WAITS_SQL} AND row_id IN :ids", ids=row_ids)
        current_digests |= {(row["row_id"], row_digest(row)) for row in rows}

    def is_as_seen(decision: Row) -> bool:
        return (decision["row_id"] or decision["signature"], decision["seen"]) in current_digests

    return [decision | {"after_pass": opened.pass_no} if is_as_seen(decision) else decision for decision in decisions]
