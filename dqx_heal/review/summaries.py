"""What `review list`, `review show` and `explain` say, as plain data with sensitive values masked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from dqx_heal.errors import ReviewError
from dqx_heal.healing.propose.past_feedback import fixes_by_id
from dqx_heal.healing.settle.snapshot import WAITS_SQL, Cause, RuleForReview, current_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.reasons.row_status import reason_for_violation
from dqx_heal.model.reasons.words import MASK
from dqx_heal.review import backlog
from dqx_heal.review.masking import Mask
from dqx_heal.review.open_decisions import OpenDecisions
from dqx_heal.review.queue_rows import current_cells, proposed_cells, review_id
from dqx_heal.review.rivals import rivals_of
from dqx_heal.review.value_counts import count_by_cells, flagged_column, most_rows_first

LISTED_VALUES = 3  # of each cause, in `review list`
SHOWN_VALUES = 15  # in `review show`


@dataclass(frozen=True)
class CauseSummary:
    """One line of `review list`."""

    dataset: str
    signature: str
    rows: int
    held: int
    reason: str  # the commonest among its rows
    since: datetime
    decided: str | None  # a decision about the whole cause, which the next heal will apply
    wants: str  # the rule in words
    values: list[Row]  # the commonest flagged values, each with `value` and `rows`
    distinct_values: int


def list_causes(view: DatasetView, mask: Mask, values: int = LISTED_VALUES) -> list[CauseSummary]:
    """Summarise each cause, largest first, with at most this many of its values."""
    snapshot = current_snapshot(view)
    open_decisions = OpenDecisions.of(view)
    return [
        _summarise(view, cause, snapshot.rule(cause.signature), open_decisions, mask, values)
        for cause in snapshot.causes
    ]


def _summarise(
    view: DatasetView, cause: Cause, rule: RuleForReview, open_decisions: OpenDecisions, mask: Mask, values: int
) -> CauseSummary:
    column = flagged_column(rule)
    counts = Counter[str | None]()
    if values and column and not mask.hides(column):
        counts.update({value: rows for (value,), rows in count_by_cells(view, [column], cause.signature).items()})
    shown = Counter[str | None]()
    for value, rows in counts.items():
        shown[MASK if mask.hides_value(column or "", value) else value] += rows
    decisions = open_decisions.for_cause(cause)
    return CauseSummary(
        dataset=view.name,
        signature=cause.signature,
        rows=cause.rows,
        held=cause.held,
        reason=mask.reason(reason_for_violation(cause.reason, cause.signature)),
        since=cause.since,
        decided=f"{decisions[-1]['action']} by {decisions[-1]['who']}" if decisions else None,
        wants=mask.rule(rule).wants,
        values=[{"value": value, "rows": rows} for value, rows in most_rows_first(shown)[:values]],
        distinct_values=len(shown),
    )


def show_cause(view: DatasetView, signature: str, mask: Mask, samples: int = 10) -> Row:
    """Describe one cause: its summary, its held fixes, the suggestions to choose from, and some of its rows."""
    cause = backlog.cause_of(view, signature)
    rule = current_snapshot(view).rule(signature)
    sample = backlog.sample_of(view, signature)
    rivals = [
        {
            "rival": number,
            "id": rival.id,
            "fix": mask.fix(rival.fix) if rival.fix else "a value for each row",
            "confidence": rival.confidence,
            "evidence": mask.reason(rival.evidence),
        }
        for number, rival in enumerate(rivals_of(cause, sample), start=1)
    ]
    return asdict(_summarise(view, cause, rule, OpenDecisions.of(view), mask, SHOWN_VALUES)) | {
        "rows_with_reason": _count_rows_with_commonest_reason(view, signature),
        "fixes": _held_fixes(view, signature, sample, mask),
        "rivals": rivals,
        "samples": [sample_row(row, rule.read, mask) for row in backlog.page_of(view, signature, samples)],
    }


def _count_rows_with_commonest_reason(view: DatasetView, signature: str) -> int:
    by_reason = f"SELECT count(*) AS n FROM {{table}} WHERE {WAITS_SQL} AND signature = :signature GROUP BY reason"
    [largest] = view.tables.queue.query(f"{by_reason} ORDER BY n DESC LIMIT 1", signature=signature)
    return int(largest["n"])


def _held_fixes(view: DatasetView, signature: str, rows: Sequence[Row], mask: Mask) -> list[Row]:
    held = [change for row in rows for change in row["proposed"] or () if change["signature"] == signature]
    fixes = fixes_by_id(view) if held else {}
    return [
        {
            "fix": mask.fix(fixes[fix_id]) if fix_id in fixes else None,
            "source": change["source"],
            "confidence": change["confidence"],
            "evidence": mask.reason(change["evidence"]),
        }
        for fix_id, change in {change["fix_id"]: change for change in held}.items()
    ]


def sample_row(row: Row, columns: Sequence[str], mask: Mask) -> Row:
    """Return a row's id and key, its cells in these columns, and what its held fix would make of them."""
    cells = current_cells(row)
    after = proposed_cells(row)
    before = {column: cells.get(column) for column in (*columns, *after)} or cells
    key = list(mask.key(row["key"]).values())
    return {"row": review_id(row), "key": key, "before": mask.cells(before), "after": mask.cells(after)}


def explain(view: DatasetView, key: Sequence[str], mask: Mask) -> list[Row]:
    """Return everything that the queue holds about the rows with this key."""
    rows = backlog.rows_with_key(view, key)
    if not rows:
        named = "that key" if mask.hides_any(view.dataset.key) else f"the key {', '.join(key)}"
        raise ReviewError(f"No row of {view.name} with {named} was quarantined.")
    return [{"row": review_id(row), **mask.queue_row(row)} for row in rows]
