"""Taking outdated changes out of a row that has not merged, so that a pass works its cells out again.

A person's decision is a fact, and stays until it is undone. A change by a playbook entry, a lesson, a probe or the
model is derived from the facts. When one derived change is outdated, all of the row's derived changes go, since a
later one may have built on it.

On Monday the playbook sets a row's `country` to `UK`, and the row waits because of its `qty`. On Tuesday the entry is
edited to say `GB`. Monday's change is taken out, the row has its `country` violation again, and the pass sets `GB`.
"""

from collections.abc import Callable, Collection

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.apply.changes import apply_to_patch, is_inferred
from dqx_heal.healing.pass_records import Inputs
from dqx_heal.healing.reason_columns import constant_reason
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control import feedback
from dqx_heal.lakehouse.control.queue import to_state_schema
from dqx_heal.lakehouse.text import TEXT_MAP, text_array
from dqx_heal.model.decision import APPROVE, RETRY
from dqx_heal.model.fix import LEARNT
from dqx_heal.model.reasons.row_status import CheckedAgain
from dqx_heal.model.violation import OVERWRITING_OR_RESTORING, UNDONE

ChangeTest = Callable[[Column], Column]  # a condition on one entry of a row's history


def every_change(change: Column) -> Column:
    return F.lit(True)


def outdated_by(before: Inputs, inputs: Inputs, taught_signatures: Collection[str]) -> ChangeTest:
    """Return the test for a change that may come out differently now than it did under the inputs `before`."""
    if inputs.checks != before.checks:
        return every_change
    rule_names = {*before.playbook, *inputs.playbook}
    edited_rules = text_array(name for name in rule_names if before.playbook.get(name) != inputs.playbook.get(name))
    # `Inputs.rules` is a digest of the settings for inference, and `refusals` one of undos and the like.
    inference_changed = (inputs.rules, inputs.refusals) != (before.rules, before.refusals)

    def is_outdated(change: Column) -> Column:
        signature = change["signature"]
        entry_names = F.array(signature, F.substring_index(signature, "[", 1))  # an entry may omit the columns
        lesson_changed = change["method"].isin(*LEARNT) & F.array_contains(text_array(taught_signatures), signature)
        is_playbook = change["source"] == "playbook"
        return F.arrays_overlap(entry_names, edited_rules) | lesson_changed | (~is_playbook & F.lit(inference_changed))

    return is_outdated


def has_outdated_change(view: DatasetView, is_outdated: ChangeTest) -> Column:
    """Tell whether one of a row's derived changes is outdated."""
    is_derived = _derived_test(view)
    outdated = F.filter("history", lambda change, index: is_derived(change, index) & is_outdated(change))
    return F.size(outdated) > 0


def drop_derived_changes(view: DatasetView, states: DataFrame, where: Column) -> DataFrame:
    """Take the derived changes out of the states that meet a condition, and give back the violations they cleared."""
    is_derived = _derived_test(view)
    rows = states.withColumn("dropped", F.when(where, F.filter("history", is_derived)))
    rows = rows.withColumn("staying", F.filter("history", lambda change, index: ~is_derived(change, index)))
    # A retry empties the patch, so only later changes count. Add 1 to get past it, and 1 since `slice` counts from 1.
    since_retry = F.slice("staying", _last_index(_is_retry, "staying") + 2, F.size("staying"))
    rows = rows.withColumn("staying_patch", apply_to_patch(F.lit(None).cast(TEXT_MAP), since_retry))

    def is_overruled(change: Column) -> Column:
        """Tell whether a change that stays, such as a person's edit, sets one of the same cells."""
        return F.arrays_overlap(F.map_keys(change["cells"]), F.map_keys("staying_patch")).eqNullSafe(True)

    cleared = F.filter("dropped", lambda change: ~is_overruled(change))["signature"]
    new_values = {
        "history": F.col("staying"),
        "patch": F.col("staying_patch"),
        # A violation that the row did not arrive with may have been caused by a dropped change. If not, the checks
        # will find it again.
        "violations": F.array_intersect("first_violations", F.array_union("violations", cleared)),
        "reason": constant_reason(CheckedAgain()),
        "retry_count": F.lit(0),
        "tried": text_array([]),
    }
    has_dropped = F.size("dropped") > 0
    return to_state_schema(
        rows, **{name: F.when(has_dropped, value).otherwise(F.col(name)) for name, value in new_values.items()}
    )


def _derived_test(view: DatasetView) -> Callable[[Column, Column], Column]:
    """Return a test for whether the change at an index of `history` is derived.

        A change by                        Is derived
        The playbook                       Always
        A probe, the model or a lesson     Until a person approves the row. Approving only that it may replace the
                                           target's row does not count
        A person                           Only once that decision has been undone

    None is derived if a retry came after it, which already took it out of the patch. Nor is it if a person approved the
    row after an undo, which vouches for all of the row.
    """
    undone_ids = text_array(
        entry["subject"] for entry in view.tables.feedback.in_force() if entry["kind"] == feedback.FIX_UNDONE
    )
    last_retry = _last_index(_is_retry)
    last_approval = _last_index(
        lambda change: (change["method"] == APPROVE) & ~change["signature"].isin(*OVERWRITING_OR_RESTORING)
    )
    last_full_approval = _last_index(lambda change: (change["method"] == APPROVE) & (change["signature"] == UNDONE))

    def is_derived(change: Column, index: Column) -> Column:
        is_undone_answer = (change["source"] == "person") & F.array_contains(undone_ids, change["fix_id"])
        is_unapproved_guess = is_inferred(change) & (index > last_approval)
        in_force = index > F.greatest(last_retry, last_full_approval)
        return in_force & ((change["source"] == "playbook") | is_unapproved_guess | is_undone_answer)

    return is_derived


def _is_retry(change: Column) -> Column:
    return change["method"] == RETRY


def _last_index(test: ChangeTest, changes: str = "history") -> Column:
    """Return the index of the last change that passes the test, or -1."""
    indexes = F.transform(changes, lambda change, index: F.when(test(change), index))
    return F.coalesce(F.array_max(indexes), F.lit(-1))
