"""Deciding each row's outcome, which is its status after the pass, from what the checks found."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.changes import first_with_method
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.text import non_empty_texts, text_array
from dqx_heal.model.decision import EDIT, FIX
from dqx_heal.model.fix import DEDUPE_LOST, DEDUPE_TIED, REJECT_ROWS, Diagnosis
from dqx_heal.model.status import ESCALATED, HELD, MERGED, PENDING, REJECTED, SUPERSEDED
from dqx_heal.model.violation import FOR_A_PERSON, Signature

MAX_ATTEMPTS = 3
NO_ROUTE = "none"  # the `route` of a staged row that no MERGE writes. For the others, it is their action.


def verdict() -> Column:
    """Return the row's verdict, or null: the playbook's change that rejects it, or says it lost or tied a tie-break."""
    return first_with_method(REJECT_ROWS, DEDUPE_LOST, DEDUPE_TIED)


def correction_has_failed(view: DatasetView) -> Column:
    """Tell whether a person has just corrected the row, and it fails a rule that their correction affects.

    We do not try to fix what a person typed. So if they set `qty` to -1 and the rule on `qty` fails, the row goes back
    to them. If only a rule on `country` fails, the row gets a pass like any other. A correction has just been made if
    it is the last entry of `history`, and `violations` is still as triage cleared it.
    """
    last_change = F.try_element_at("history", F.lit(-1))
    was_corrected = (F.size("violations") == 0) & last_change["method"].isin(FIX, EDIT).eqNullSafe(True)

    def is_untouched(rule: Signature) -> Column:
        cells = [cell for name in (*rule.columns, *rule.involved) for cell in (name, *view.cells.fields_of(name))]
        return ~F.arrays_overlap(F.map_keys(last_change["cells"]), text_array(cells))

    rules = [rule for rule in view.checks.signatures.values() if rule.is_inferable]
    untouched_rule_ids = non_empty_texts([F.when(is_untouched(rule), rule.id) for rule in rules])
    return F.when(was_corrected, F.size(F.array_except("still_fails", untouched_rule_ids)) > 0).otherwise(False)


def is_out_of_attempts() -> Column:
    return F.col("attempt_failed") & (F.col("retry_count") + 1 >= MAX_ATTEMPTS)


def with_outcome(
    view: DatasetView, rows: DataFrame, diagnoses: Sequence[Diagnosis], unfinished: Sequence[str]
) -> DataFrame:
    """Add each row's `outcome`. The first case that fits decides. It reads or adds these columns:

        violations      the signatures that the row failed before this pass's `changes`
        still_fails     those that it fails with them
        stale           the target has a newer version
        held            the confidence gate holds one of the changes
        attempt_failed  (added) the row was changed, and fails as many rules as before, or more
        ready           (added) another pass could move the row at once

    `unfinished` are the signatures with rows beyond this pass's sample. A row that is not ready stays pending only if
    its signature's diagnosis is `deferred`, which means that the model could not be asked.

    A held row is not superseded as stale, since the comparison with the target rests on changes that nobody approved.
    """
    has_changes = F.size("changes") > 0
    has_new_violation = F.size(F.array_except("still_fails", "violations")) > 0
    rows = rows.withColumns(
        {
            "verdict_method": verdict()["method"],
            "attempt_failed": has_changes & (F.size("still_fails") >= F.greatest(F.size("violations"), F.lit(1))),
            "ready": has_changes | has_new_violation | F.arrays_overlap("still_fails", text_array(unfinished)),
        }
    )
    method = F.col("verdict_method")
    needs_a_person = F.arrays_overlap("still_fails", text_array(FOR_A_PERSON))
    deferred_signatures = text_array(diagnosis.signature for diagnosis in diagnoses if diagnosis.deferred)
    outcome = (
        F.when(F.col("status") != PENDING, F.col("status"))
        .when(method == REJECT_ROWS, REJECTED)
        .when((method == DEDUPE_LOST) | (F.col("stale") & ~F.col("held")), SUPERSEDED)
        .when(method == DEDUPE_TIED, ESCALATED)
        .when(F.col("held"), HELD)
        .when(F.size("still_fails") == 0, MERGED)
        .when(needs_a_person | correction_has_failed(view) | is_out_of_attempts(), ESCALATED)
        .when(F.col("ready") | F.arrays_overlap("still_fails", deferred_signatures), PENDING)
        .otherwise(ESCALATED)
    )
    return rows.withColumn("outcome", outcome).drop("verdict_method")
