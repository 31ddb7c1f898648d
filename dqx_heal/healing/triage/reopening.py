"""Reopening waiting rows for the next pass: a person has decided them, or something they depend on has changed.

`before` and `inputs` are the `Inputs` of the last pass and of this one. A row whose merge a person took back waits
under the signature UNDONE. A *derived* change is one that a pass can work out again (see `derived_changes`).
Shelf 0 of the queue holds the rows of the next pass, so to reopen a row is to move it there.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import read_stored_rows
from dqx_heal.healing.pass_records import Inputs
from dqx_heal.healing.propose.confirmations import signatures_with_new_feedback
from dqx_heal.healing.propose.past_feedback import taught_signatures
from dqx_heal.healing.reason_columns import constant_reason
from dqx_heal.healing.row_conditions import only_duplicate_flags
from dqx_heal.healing.triage import taking_decisions
from dqx_heal.healing.triage.decided_rows import state_after_decision, with_decision
from dqx_heal.healing.triage.derived_changes import drop_derived_changes, has_outdated_change, outdated_by
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.control.queue import to_state_schema
from dqx_heal.lakehouse.text import text_array
from dqx_heal.model.decision import RETRY
from dqx_heal.model.reasons.row_status import CheckedAgain
from dqx_heal.model.status import HELD, PENDING, REJECTED, WAITING
from dqx_heal.model.violation import UNDONE


def reopen_rows(view: DatasetView, writer: Writer, before: Inputs, inputs: Inputs) -> DataFrame:
    """Return the new states of the open rows that the changes between `before` and `inputs` concern.

    A row that waits because its merge was undone is reopened only by a person's decision.
    """
    taught = _newly_taught_signatures(view, before, inputs)
    is_outdated = has_outdated_change(view, outdated_by(before, inputs, taught))
    decisions = taking_decisions.decisions_to_apply(view, before.decisions, inputs.decisions)
    waiting = with_decision(view, writer.queue.waiting(view.types), *decisions)
    deserves_a_pass = _deserves_a_pass(view, before, inputs, taught) | is_outdated
    is_due = F.col("decision").isNotNull() | (deserves_a_pass & (F.col("signature") != UNDONE))
    reopened = _reopened_states(waiting.withColumn("is_due", is_due).where("is_due"), writer.run_id)

    # A row that an earlier pass left pending can have outdated changes too.
    pending = writer.queue.stored_states().where((F.col("shelf") == 0) & (F.col("status") == PENDING) & is_outdated)
    states = reopened.union(to_state_schema(pending))
    # While an undone row was merged, no edit of the playbook or the checks reached it. So any change may be outdated.
    must_rework = (F.col("status") != REJECTED) & (is_outdated | (F.col("signature") == UNDONE))
    states = drop_derived_changes(view, states, must_rework)
    states = _restore_signatures_after_undo(states)
    return states if inputs.checks == before.checks else _forget_violations_of_old_checks(view, states)


def _restore_signatures_after_undo(states: DataFrame) -> DataFrame:
    """File an undone row that a decision has made pending under its first violation again."""
    is_decided_after_undo = (F.col("signature") == UNDONE) & (F.col("status") == PENDING)
    signature = F.when(is_decided_after_undo, F.get("first_violations", 0)).otherwise(F.col("signature"))
    return states.withColumn("signature", signature)


def _forget_violations_of_old_checks(view: DatasetView, states: DataFrame) -> DataFrame:
    """Clear all violations but those of uniqueness, so that the pass finds them anew.

    A retried row keeps them all: it starts over with the violations for which it was quarantined.
    """
    was_retried = F.try_element_at("history", F.lit(-1))["method"].eqNullSafe(RETRY)
    kept = F.when(was_retried, F.col("violations")).otherwise(only_duplicate_flags(view, F.col("violations")))
    return states.withColumn("violations", kept)


def reopen_rows_of_changed_keys(view: DatasetView, writer: Writer) -> DataFrame:
    """Return new states for the waiting rows whose key's row in the target was added, changed or deleted since."""
    is_waiting = (F.col("shelf") != 0) & F.col("status").isin(*WAITING) & (F.col("signature") != UNDONE)
    waiting = writer.queue.stored_states().where(is_waiting)
    stored = read_stored_rows(view, waiting).select("key", "stored_identity")
    seen_by_last_pass, in_target_now = F.col("stored_row"), F.col("stored_identity")
    changed = waiting.join(stored, "key", "left").where(~seen_by_last_pass.eqNullSafe(in_target_now))
    return _to_next_pass(changed, status=F.lit(PENDING), reason=constant_reason(CheckedAgain()))


def _newly_taught_signatures(view: DatasetView, before: Inputs, inputs: Inputs) -> list[str]:
    """Return the signatures about which people have said something new."""
    signatures = taught_signatures(view, before.decisions, inputs.decisions)
    if inputs.feedback != before.feedback:
        signatures += signatures_with_new_feedback(view, before.feedback)
    return signatures


def _deserves_a_pass(view: DatasetView, before: Inputs, inputs: Inputs, taught: list[str]) -> Column:
    """Tell whether a waiting row might end differently now."""
    if (inputs.checks, inputs.playbook, inputs.rules) != (before.checks, before.playbook, before.rules):
        return F.lit(True)  # `rules` is a digest of the settings for inferring and merging
    if inputs.withdrawals != before.withdrawals:  # another version of its key may have left the target
        return F.lit(True)
    no_longer_doubted = set(before.doubted) - set(inputs.doubted)
    if no_longer_doubted:  # those rows may now be fixed, and be evidence for fixing others
        return F.lit(True)
    may_learn = (F.col("status") != HELD) & F.arrays_overlap("violations", text_array(taught))
    foreign_keys = text_array(rule.id for rule in view.checks.signatures.values() if rule.function == "foreign_key")
    may_find_parent = F.lit(inputs.references != before.references) & F.arrays_overlap("violations", foreign_keys)
    return may_learn | may_find_parent | _is_no_longer_held_by_others(view)


def _is_no_longer_held_by_others(view: DatasetView) -> Column:
    """Tell whether a row was held only for other rows' doubtful fixes, and people have now decided all those rows.

    The confidence gate also holds sound fixes: those of the same rule, or under `scope: batch` all of the pass.
    """
    is_held = F.col("status") == HELD
    is_doubtful = F.exists("proposed", lambda change: change["confidence"] < view.project.gate.min_confidence)
    is_undecided_doubt = is_held & is_doubtful & F.col("decision").isNull()
    its_pass_has_one = F.max(is_undecided_doubt).over(Window.partitionBy("pass_no"))  # the max of booleans is "any"
    return is_held & ~is_doubtful & ~its_pass_has_one


def _reopened_states(rows: DataFrame, run_id: str) -> DataFrame:
    """Return the states with which waiting rows enter the pass, after their `decision` if they have one."""
    undecided = {"status": F.lit(PENDING), "reason": constant_reason(CheckedAgain())}
    new_values = {
        name: F.when(F.col("decision").isNotNull(), value).otherwise(undecided.get(name, F.col(name)))
        for name, value in state_after_decision(run_id).items()
    }
    return _to_next_pass(rows, **new_values)


def _to_next_pass(rows: DataFrame, **new_values: Column) -> DataFrame:
    """Move rows to the shelf of the next pass, and forget their held fixes, suggestions and failed attempts."""
    return to_state_schema(
        rows,
        **new_values,
        proposed=F.lit(None),
        rivals=F.lit(None),
        retry_count=F.lit(0),
        tried=text_array([]),
        shelf=F.lit(0),
    )
