"""Working out each staged row's next state in the queue: its status, its reason, and which changes it keeps."""

from collections import defaultdict
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.changes import CHANGE, apply_to_patch, is_inferred
from dqx_heal.healing.doubted_rows import is_in_doubt
from dqx_heal.healing.pass_records import Gated, Staged
from dqx_heal.healing.reason_columns import constant_reason, reason_per_row
from dqx_heal.healing.row_conditions import uniqueness_signatures
from dqx_heal.healing.settle.outcomes import MAX_ATTEMPTS, NO_ROUTE, correction_has_failed, is_out_of_attempts, verdict
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control.queue import ONCE_MERGED, to_state_schema
from dqx_heal.lakehouse.control.records import now
from dqx_heal.lakehouse.text import text_array, text_map
from dqx_heal.model.fix import Diagnosis
from dqx_heal.model.reasons import row_status
from dqx_heal.model.reasons.reason import Reason, combine
from dqx_heal.model.status import ESCALATED, HELD, MERGED, PENDING, SUPERSEDED
from dqx_heal.model.violation import DUPLICATE_KEY, FOR_A_PERSON, LEFT_FILTER, OVERWRITING_OR_RESTORING

MANY_ROWS = 10_000  # from here on, a second and simpler plan is worth the time that it takes to build


def next_states(view: DatasetView, staged: Staged, diagnoses: Sequence[Diagnosis], gated: Gated) -> DataFrame:
    """Return each staged row's next state.

    In a large pass, the merged rows are handled apart. What is true of them all is set as constants, so that Spark's
    optimiser drops the branches of `next_state` that are for other rows.
    """
    staging = view.tables.staging.read().withColumn("verdict", verdict())
    if sum(staged.outcomes.values()) < MANY_ROWS:
        return next_state(view, staging, diagnoses, gated)
    true_of_merged_rows = {
        "status": F.lit(PENDING),
        "outcome": F.lit(MERGED),
        "still_fails": text_array([]),
        "verdict": F.lit(None).cast(CHANGE),
    }
    merged = staging.where(F.col("route") != NO_ROUTE).withColumns(true_of_merged_rows)
    others = staging.where(F.col("route") == NO_ROUTE)
    return next_state(view, merged, diagnoses, gated).union(next_state(view, others, diagnoses, gated))


def next_state(
    view: DatasetView, staging: DataFrame, diagnoses: Sequence[Diagnosis], gated: Gated, *extra_columns: str
) -> DataFrame:
    """Return the states of these staged rows after the pass. What becomes of a row's `changes` depends on the row:

        The row                            Its changes
        Passes                             All go into `patch` and `history`
        Still fails                        Likewise, except an inferred one that did not clear its violation
        Fails as LEFT_FILTER               All inferred ones are dropped, and the row keeps its old violations
        Is held                            Wait in `proposed`
        Has a verdict, or is not pending   Are not applied

    LEFT_FILTER means that the fixed row passes only because a rule's filter no longer selects it. A verdict is a
    playbook's change that rejects the row, or says that it lost or tied a tie-break.
    The fixes that failed go into `tried`, so that no later pass repeats them.
    """
    outcome = F.col("outcome")
    passes = F.size("still_fails") == 0
    takes_changes = (F.col("status") == PENDING) & F.col("verdict").isNull() & (outcome != HELD)
    left_a_filter = F.array_contains("still_fails", LEFT_FILTER)

    def has_failed(change: Column) -> Column:
        return F.array_contains("still_fails", change["signature"]) | left_a_filter

    def is_kept(change: Column) -> Column:
        return ~(is_inferred(change) & has_failed(change) & (outcome != HELD))

    rows = staging.withColumn("kept", F.when(passes, F.col("changes")).otherwise(F.filter("changes", is_kept)))
    violations = (
        F.when(~takes_changes | left_a_filter, F.col("violations"))
        # A violation that is new in this pass may come from a change that was just dropped.
        .when(F.size("kept") < F.size("changes"), F.array_intersect("still_fails", "violations"))
        .otherwise(F.col("still_fails"))
    )
    patch = (
        F.when(~takes_changes, F.col("patch"))
        .when(passes, F.col("next_patch"))
        .otherwise(apply_to_patch(F.col("patch"), F.col("kept")))
    )
    failed_fixes = F.filter("changes", lambda change: has_failed(change) | F.col("attempt_failed"))["fix_id"]
    return to_state_schema(
        rows,
        *extra_columns,
        status=outcome,
        signature=_signature(),
        reason=_reason(view, diagnoses, gated),
        retry_count=F.col("retry_count") + (takes_changes & F.col("attempt_failed")).cast("int"),
        patch=patch,
        violations=violations,
        tried=F.when(takes_changes & ~passes, F.array_union("tried", failed_fixes)).otherwise(F.col("tried")),
        history=F.when(takes_changes, F.concat("history", "kept")).otherwise(F.col("history")),
        proposed=F.when(outcome == HELD, F.col("kept")),
        rivals=F.when((outcome == ESCALATED) & (F.size("guesses") > 0), F.col("guesses")),
        updated_at=F.lit(now()),
        run_id=F.lit(gated.run_id),
        pass_no=F.lit(gated.pass_no),
        shelf=F.when(outcome == PENDING, 0).otherwise(gated.pass_no),
        **{name: F.when(outcome == MERGED, F.col(name)) for name in ONCE_MERGED},
    )


def _signature() -> Column:
    """Return the violation under which a reviewer finds the row.

    That is its verdict's, or for a held row that of its least confident change. A row that still fails goes under a
    violation that only a person can settle, or else under its first. Any other row keeps the signature that it had.
    """
    confidences = F.transform("changes", lambda change: F.struct(change["confidence"], change["signature"].alias("id")))
    most_doubtful = F.array_min(confidences)["id"]
    for_a_person = F.get(F.array_intersect("still_fails", text_array(FOR_A_PERSON)), 0)
    first_unfixed = F.coalesce(for_a_person, F.get("still_fails", 0))
    outcome = F.col("outcome")
    signature_if_open = F.when(outcome == HELD, most_doubtful).when(outcome.isin(PENDING, ESCALATED), first_unfixed)
    return F.coalesce(F.col("verdict")["signature"], signature_if_open, F.col("signature"))


def _reason(view: DatasetView, diagnoses: Sequence[Diagnosis], gated: Gated) -> Column:
    """Return the stored reason for the row's outcome. It is null for a row that merges with changes."""
    outcome = F.col("outcome")
    violations = F.col("still_fails")
    closed_by = [row_status.DoubtfulFix(signature=name, confidence=value) for name, value in gated.closed_by.items()]
    gate_closed = row_status.GateClosed(needed=view.project.gate.min_confidence, closed_by=closed_by)
    is_unchanged = F.size("history") + F.size("changes") == 0
    out_of_attempts = reason_per_row(row_status.OutOfAttempts, attempts=F.lit(MAX_ATTEMPTS), signatures=violations)
    edit_failed = correction_has_failed(view) & ~F.arrays_overlap(violations, text_array(OVERWRITING_OR_RESTORING))
    return (
        F.when(F.col("status") != PENDING, F.col("reason"))
        .when((outcome == SUPERSEDED) & F.col("verdict").isNull(), constant_reason(row_status.NewerVersionExists()))
        .when(F.col("verdict").isNotNull(), F.col("verdict")["evidence"])
        .when(outcome == HELD, constant_reason(gate_closed))
        .when(outcome == MERGED, F.when(is_unchanged, constant_reason(row_status.PassesUnchanged())))
        .when(edit_failed, reason_per_row(row_status.StillFailsAfterEdit, signatures=violations))
        .when(is_out_of_attempts(), out_of_attempts)
        .otherwise(_why_unfixed(view, diagnoses))
    )


def _why_unfixed(view: DatasetView, diagnoses: Sequence[Diagnosis]) -> Column:
    """Return the reason for each violation that a row still has. The evidence for the row's own guess goes first."""
    reason_by_signature = text_map(
        {name: constant_reason(why) for name, why in _reasons_by_signature(view, diagnoses).items()}
    )
    default_reason = constant_reason(row_status.NoFixFound() if view.project.agent else row_status.NoModel())
    inferable = text_array(
        rule.id for rule in view.checks.signatures.values() if rule.is_inferable or rule.function == "foreign_key"
    )
    in_doubt = is_in_doubt(view)

    def explain(violation: Column) -> Column:
        guess = F.get(F.filter("guesses", lambda entry: entry["signature"] == violation), 0)
        doubt = F.when(in_doubt & F.array_contains(inferable, violation), constant_reason(row_status.DeliveryInDoubt()))
        why = F.coalesce(doubt, guess["evidence"], F.try_element_at(reason_by_signature, violation), default_reason)
        return F.struct(violation.alias("signature"), why.alias("why"))

    return reason_per_row(row_status.Unfixed, violations=F.transform("still_fails", explain))


def _reasons_by_signature(view: DatasetView, diagnoses: Sequence[Diagnosis]) -> dict[str, Reason]:
    """Return why a violation stays unfixed, where that is the same for all its rows."""
    diagnosed: dict[str, list[Reason]] = defaultdict(list)
    for diagnosis in diagnoses:
        diagnosed[diagnosis.signature].append(diagnosis.reason)
    combined = {signature: combine(*reasons) for signature, reasons in diagnosed.items()}
    duplicates = dict.fromkeys([DUPLICATE_KEY, *uniqueness_signatures(view)], row_status.IsDuplicate())
    return combined | duplicates | FOR_A_PERSON
