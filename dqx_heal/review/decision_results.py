"""What became of people's decisions, and which runs merged rows.

A decision is first in `inbox.entries`, and a heal copies it to `inbox.filed`, so queries read both and drop repeats.
In a row's history, a change by a person has the decision's id as its `fix_id`.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.inbox import TAKE, WITHDRAW
from dqx_heal.model.rule_wording import counted
from dqx_heal.model.status import WAITING
from dqx_heal.model.violation import UNDONE
from dqx_heal.review.open_decisions import OpenDecisions

# The states of a decision.
NOT_TAKEN = "waiting"
TAKEN = "taken"
WITHDRAWN = "withdrawn"
APPLIED = "applied"

DECIDED_AGAIN = "sent back and decided again"  # stands for the status of a row that had a later decision
RowCounts = Counter[tuple[str, str]]  # by status and signature

# One row for each decision. Where its entries differ, as the lines of a sheet can, min() picks one value.
_LATEST_DECISIONS = (
    "SELECT decision_id, min(decided_at) AS decided_at, min(who) AS who, min(why) AS why, min(action) AS action, "
    "min(signature) AS signature, count(row_id) AS named_rows, min(after_pass) AS after_pass FROM {table} "
    f"WHERE action NOT IN ('{TAKE}', '{WITHDRAW}') GROUP BY 1 ORDER BY 2 DESC"
)
# The entries of some decisions. `entry_no` numbers them from 1 within each decision.
_NUMBERED_ENTRIES = (
    "SELECT * FROM (SELECT decision_id, row_id, action, cells, fix, "
    "row_number() OVER (PARTITION BY decision_id ORDER BY action, row_id) AS entry_no "
    f"FROM {{table}} WHERE decision_id IN :ids AND action <> '{WITHDRAW}') entries"
)
# Counts (`n`) the rows of the queue by `status`, `signature` and `decisions`: the ids of those in a row's history.
_ROWS_BY_DECISIONS = (
    "SELECT decisions, status, signature, count(*) AS n FROM ("
    "SELECT row_id, status, signature, array_agg(entry.fix_id) AS decisions FROM ("
    "SELECT row_id, status, signature, explode(history) AS entry FROM {table} WHERE pass_no > :after"
    ") AS entries WHERE entry.source = 'person' GROUP BY 1, 2, 3) AS decided GROUP BY 1, 2, 3"
)


@dataclass(frozen=True)
class DecisionResult:
    """One decision, and what became of its rows."""

    decision_id: str
    decided_at: datetime
    who: str
    why: str
    action: str
    signature: str
    named_rows: int  # 0 for a decision about a whole cause
    state: str  # NOT_TAKEN, TAKEN, WITHDRAWN or APPLIED
    withdrawn_by: str | None = None
    rows: dict[str, int] = field(default_factory=dict)  # the number of rows that are settled, by status
    sent_back: dict[str, int] = field(default_factory=dict)  # the number that wait again, by the check that they fail

    def in_words(self) -> str:
        if self.state != APPLIED:
            return {NOT_TAKEN: "waiting for a heal", TAKEN: "a heal is applying it"}.get(self.state, self.state)
        parts = [f"{count:,} {status}" for status, count in self.rows.items()]
        parts += [f"{count:,} sent back by {check}" for check, count in self.sent_back.items()]
        return ", ".join(filter(None, [*parts, self.describe_missed_rows()]))

    def describe_missed_rows(self) -> str:
        """Say which rows an applied decision did not reach. The text is empty if it reached them all."""
        reached = sum(self.rows.values()) + sum(self.sent_back.values())
        if self.state == APPLIED and self.named_rows > reached:
            return f"not applied to {counted(self.named_rows - reached)} that had changed or had a later decision"
        return "it reached no row" if self.state == APPLIED and not reached else ""


def latest_results(view: DatasetView, limit: int) -> list[DecisionResult]:
    """Return the latest decisions, newest first."""
    inbox = view.tables.inbox
    by_id = {
        decision["decision_id"]: decision
        for records in (inbox.filed, inbox.entries)
        for decision in records.table.query(f"{_LATEST_DECISIONS} LIMIT {int(limit)}")
    }
    decisions = sorted(by_id.values(), key=lambda decision: decision["decided_at"], reverse=True)[:limit]
    unapplied = _states_of_unapplied(view)
    counts = _count_rows(view, [decision for decision in decisions if decision["decision_id"] not in unapplied])
    withdrawals = inbox.entries.where("action = :action", action=WITHDRAW)
    withdrawn_by = {entry["decision_id"]: entry["who"] for entry in withdrawals}
    results = []
    for decision in decisions:
        decision_id = decision["decision_id"]
        fields = decision | {"withdrawn_by": withdrawn_by.get(decision_id)}
        results.append(_to_result(fields, unapplied.get(decision_id, APPLIED), counts.get(decision_id, Counter())))
    return results


def first_entries(view: DatasetView, decision_ids: Sequence[str], limit: int) -> dict[str, list[Row]]:
    """Return the first inbox entries of each decision, each with the `row` that it names, or None."""
    inbox = view.tables.inbox
    entries = {
        (entry["decision_id"], entry["row_id"]): entry
        for records in ((inbox.filed, inbox.entries) if decision_ids else ())
        for entry in records.table.query(f"{_NUMBERED_ENTRIES} WHERE entry_no <= {int(limit)}", ids=list(decision_ids))
    }
    rows = {row["row_id"]: row for row in view.tables.queue.rows_by_id([row_id for _, row_id in entries if row_id])}
    by_decision = defaultdict(list)
    for (decision_id, row_id), entry in entries.items():
        by_decision[decision_id].append(entry | {"row": rows.get(row_id)})
    return {name: sorted(each, key=lambda entry: entry["entry_no"]) for name, each in by_decision.items()}


def _states_of_unapplied(view: DatasetView) -> dict[str, str]:
    """Return the state of each decision that is not APPLIED, by its id."""
    withdrawals = view.tables.inbox.entries.where("action = :action", action=WITHDRAW)
    states = {entry["decision_id"]: WITHDRAWN for entry in withdrawals}
    open_decisions = OpenDecisions.of(view)
    for entry in open_decisions.entries:
        states[entry["decision_id"]] = TAKEN if open_decisions.is_taken(entry) else NOT_TAKEN
    return states


def _count_rows(view: DatasetView, applied: Sequence[Row]) -> dict[str, RowCounts]:
    """Count each decision's rows. `applied` is newest first.

    Say Ann's correction of a row failed the checks, and Bob's then merged. It counts as merged for Bob's decision,
    and as DECIDED_AGAIN for Ann's.
    """
    if not applied:
        return {}
    counts: dict[str, RowCounts] = {decision["decision_id"]: Counter() for decision in applied}
    after = min(decision["after_pass"] for decision in applied)
    for group in view.tables.queue.query(_ROWS_BY_DECISIONS, after=after):
        decision_ids = [decision_id for decision_id in counts if decision_id in group["decisions"]]
        for decision_id in decision_ids:
            is_latest = decision_id == decision_ids[0]
            status = group["status"] if is_latest else DECIDED_AGAIN
            counts[decision_id][status, group["signature"]] += group["n"]
    return counts


def _to_result(decision: Row, state: str, counts: RowCounts) -> DecisionResult:
    settled = Counter[str]()
    sent_back = Counter[str]()
    for (status, signature), count in counts.items():
        if status not in WAITING:
            settled[status] += count
        elif signature == UNDONE:
            settled[UNDONE] += count
        else:
            sent_back[signature] += count
    fields = {name: value for name, value in decision.items() if name != "after_pass"}
    return DecisionResult(**fields, state=state, rows=dict(settled), sent_back=dict(sent_back))


def count_changed_since(view: DatasetView, moment: datetime) -> RowCounts:
    """Count the rows whose state has changed since then, by status and signature."""
    sql = "SELECT status, signature, count(*) AS n FROM {table} WHERE updated_at >= :moment GROUP BY 1, 2"
    return Counter(
        {(each["status"], each["signature"]): each["n"] for each in view.tables.queue.query(sql, moment=moment)}
    )


def merging_runs(view: DatasetView, limit: int = 10) -> list[Row]:
    """Return the latest runs that an undo could take back: `run_id`, `merged_at`, and `n` rows in the target."""
    return view.tables.queue.query(
        "SELECT run_id, count(*) AS n, max(updated_at) AS merged_at FROM {table} WHERE status = 'merged' "
        f"AND action IN ('insert', 'update') GROUP BY 1 ORDER BY 3 DESC LIMIT {int(limit)}"
    )
