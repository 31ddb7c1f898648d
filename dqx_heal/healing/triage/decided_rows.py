"""Matching people's decisions with the waiting rows that they are about, and applying them to those rows' states.

A decision comes as a row of `inbox.DECISIONS`. It names one row, or is *shared* by all that wait under a signature. Its
`after_pass` is the last pass before the person decided. A row that a later pass handled is not what they saw.

    Action        The row
    approve       Takes its held changes, and is checked again
    edit, fix     Takes the cells that the person typed, or that their fix gives, and is checked again
    retry         Loses its patch, and starts again with the violations that it was quarantined with
    reject        Is rejected
"""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.changes import apply_to_patch, history_entry, with_fixed_cells
from dqx_heal.healing.reason_columns import reason_per_row
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control import inbox, queue
from dqx_heal.lakehouse.text import TEXT_MAP, from_arrow, text_array, text_map
from dqx_heal.model.decision import APPROVE, EDIT, FIX, REJECT, RETRY
from dqx_heal.model.fix import Fix
from dqx_heal.model.reasons.row_status import PersonDecided, PersonExplained
from dqx_heal.model.status import PENDING, REJECTED
from dqx_heal.model.violation import OVERWRITING_OR_RESTORING, UNDONE

_TEXT_FIELDS = ("decision_id", "action", "who", "why")
_DECISION_TYPE = f"struct<{','.join(f'{name}:string' for name in _TEXT_FIELDS)},cells:{TEXT_MAP},is_shared:boolean>"


def with_decision(
    view: DatasetView, rows: DataFrame, for_rows: Sequence[Row], for_signatures: Sequence[Row]
) -> DataFrame:
    """Add `decision` to waiting rows: the one about the row itself, or else the first about its signature, or null.

    It is a struct of _DECISION_TYPE. For a decision that is a fix, `cells` is what that fix does to this row.
    """
    fixes = {decision["decision_id"]: decision["fix"] for decision in (*for_rows, *for_signatures) if decision["fix"]}
    rows = with_fixed_cells(rows, view.cells, [Fix.model_validate_json(fix) for fix in fixes.values()])
    fixed_cells = {decision_id: F.col("fixed")[index] for index, decision_id in enumerate(fixes)}
    candidates = [_signature_decision(decision, fixed_cells) for decision in for_signatures]
    chosen = F.coalesce(*candidates, F.lit(None).cast(_DECISION_TYPE))
    if for_rows:
        decisions = from_arrow(view.session(), pa.Table.from_pylist(list(for_rows), inbox.DECISIONS))
        rows = rows.join(decisions.select("row_id", F.struct("*").alias("for_row")), "row_id", "left")
        is_as_seen = F.col("pass_no") <= F.col("for_row.after_pass")  # no pass has handled the row since
        chosen = F.when(is_as_seen, _row_decision(fixed_cells)).otherwise(chosen)
    return rows.withColumn("decision", chosen)


def _row_decision(fixed_cells: Mapping[str, Column]) -> Column:
    """Return the decision that names this very row, from the joined column `for_row`."""
    from_fixes = [
        F.when(F.col("for_row.decision_id") == decision_id, cells) for decision_id, cells in fixed_cells.items()
    ]
    texts = {name: F.col(f"for_row.{name}") for name in _TEXT_FIELDS}
    return _decision_struct(texts, F.coalesce(*from_fixes, "for_row.cells"), is_shared=False)


def _signature_decision(decision: Row, fixed_cells: Mapping[str, Column]) -> Column:
    """Return the decision for the rows that waited under its signature when it was made, and null for the others."""
    covers_row = (F.col("signature") == decision["signature"]) & (F.col("pass_no") <= decision["after_pass"])
    if decision["signature"] == UNDONE:  # an undo does not count as a pass
        covers_row &= F.col("updated_at") <= F.lit(decision["decided_at"])
    typed_cells = text_map({name: F.lit(value).cast("string") for name, value in (decision["cells"] or {}).items()})
    cells = fixed_cells.get(decision["decision_id"], typed_cells)
    texts = {name: F.lit(decision[name]) for name in _TEXT_FIELDS}
    return F.when(covers_row, _decision_struct(texts, cells, is_shared=True))


def _decision_struct(texts: Mapping[str, Column], cells: Column, is_shared: bool) -> Column:
    """Build a decision. It is null for a fix that does not change the row."""
    has_effect = (texts["action"] != FIX) | cells.isNotNull()
    return F.when(has_effect, F.struct(*texts.values(), cells, F.lit(is_shared)).cast(_DECISION_TYPE))


def state_after_decision(run_id: str) -> dict[str, Column]:
    """Return the columns of a state that its `decision` changes, with their new values."""
    action = F.col("decision.action")
    entry = history_entry(
        Fix(signature="", source="person", method=""),
        F.coalesce("decision.cells", F.create_map().cast(TEXT_MAP)),
        fix_id=F.col("decision.decision_id"),
        signature=F.col("signature"),
        method=action,
        evidence=_decision_as_reason(),
        run_id=run_id,
    )
    approved = _approved_changes()
    added = F.array_append(approved, entry)
    # A row that a person vouches for has its violations cleared, so that it goes straight to the checks.
    is_partly_approved = (action == APPROVE) & (F.size(approved) < F.size("proposed"))
    violations = (
        F.when(is_partly_approved, F.array_remove("violations", F.col("signature")))
        .when(action.isin(APPROVE, FIX, EDIT), text_array([]))
        .when(action == RETRY, F.col("first_violations"))
        .otherwise(F.col("violations"))
    )
    return {
        "status": F.when(action == REJECT, REJECTED).otherwise(PENDING),
        "reason": F.when(action == REJECT, _decision_as_reason()),
        "patch": F.when(action != RETRY, apply_to_patch(F.col("patch"), added)),
        "history": F.concat("history", added),
        "violations": violations,
        "may_replace": F.col("may_replace")
        | (action.isin(APPROVE, EDIT) & F.col("signature").isin(*OVERWRITING_OR_RESTORING)),
    }


def _approved_changes() -> Column:
    """Return the held changes that the decision approves.

    Whoever approves a whole signature has seen its fix, and not what is held for the row's other violations.
    """
    seen = F.filter("proposed", lambda held: ~F.col("decision.is_shared") | (held["signature"] == F.col("signature")))
    return F.coalesce(F.when(F.col("decision.action") == APPROVE, seen), F.array().cast(queue.CHANGES))


def _decision_as_reason() -> Column:
    fields = {"action": F.col("decision.action"), "who": F.coalesce("decision.who", F.lit(""))}
    explained = reason_per_row(PersonExplained, **fields, why=F.col("decision.why"))
    return F.when(F.col("decision.why") != "", explained).otherwise(reason_per_row(PersonDecided, **fields))
