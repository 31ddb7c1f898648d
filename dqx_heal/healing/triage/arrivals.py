"""Turning quarantined rows into queue rows, with their ids, keys and violations.

These are the *arrivals* of a pass. The queue may already have some of them: see `redelivery`.
"""

from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.row_conditions import only_duplicate_flags
from dqx_heal.healing.triage.delivery_order import DELIVERED_AT, REDELIVERED_AT, GainedRows, errors_of
from dqx_heal.healing.triage.row_ids import delivered_text, with_row_ids
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control import archive
from dqx_heal.lakehouse.control.queue import AS_DELIVERED
from dqx_heal.lakehouse.control.records import now
from dqx_heal.lakehouse.target import RAW
from dqx_heal.lakehouse.text import TEXT_MAP, column, text_array


def to_arrivals(view: DatasetView, gained: GainedRows) -> DataFrame:
    """Convert newly quarantined rows to the queue's shape: slots, `row_id`, `key`, violations and delivery times.

    `first_violations` are those that DQX reported, and `violations` those that a pass tries to fix. They differ if the
    row's rules have changed since. The pass then checks the row anew, and we keep only its flags as a duplicate, which
    a check without the other duplicates would miss.
    """
    errors = errors_of(view)
    rows = to_slots(
        view,
        gained.rows,
        F.sort_array(view.checks.signature_ids(errors)).alias("first_violations"),
        _rules_changed(view, errors).alias("rules_changed"),
    )
    violations = F.col("first_violations")
    still_certain = F.when(F.col("rules_changed"), only_duplicate_flags(view, violations)).otherwise(violations)
    key = view.key_of(partial(delivered_text, view))
    return with_row_ids(view, rows, gained.count).withColumns({"key": key, "violations": still_certain})


def to_slots(view: DatasetView, quarantined: DataFrame, *extra_columns: Column) -> DataFrame:
    """Select the slots, the raw text and the delivery times of quarantined rows."""
    raw = F.col(RAW) if RAW in view.quarantine_schema.names else F.lit(None)
    return quarantined.select(
        F.col(DELIVERED_AT).alias("delivered_at"),
        F.col(REDELIVERED_AT).alias("redelivered_at"),
        *extra_columns,
        raw.cast(TEXT_MAP).alias(archive.RAW),
        *[column(name).alias(slot) for name, slot in view.cells.slots.items()],
    )


def to_queued_rows(view: DatasetView, arrivals: DataFrame, run_id: str) -> DataFrame:
    """Select the columns that the table `rows` keeps."""
    added = {"first_signature": F.get("first_violations", 0), "queued_at": F.lit(now()), "run_id": F.lit(run_id)}
    return arrivals.withColumns(added).select(*AS_DELIVERED, "first_signature", archive.RAW, *view.cells.slots.values())


def _rules_changed(view: DatasetView, errors: Column) -> Column:
    """Tell whether a rule that flagged the row has since been changed or removed."""
    known_names = text_array(signature.name for signature in view.checks.signatures.values())
    known_fingerprints = text_array(view.checks.fingerprints())
    # Most rows have one error of a known rule. Testing for that first spares them the hash sets of `array_except`.
    first_error = F.get(errors, 0)
    has_one_known_error = (
        (F.size(errors) == 1)
        & F.array_contains(known_names, first_error["name"])
        & F.array_contains(known_fingerprints, first_error["rule_fingerprint"])
    )
    known_fingerprints = F.array_append(known_fingerprints, F.lit(None))  # older versions of DQX wrote none
    unknown = F.concat(
        F.array_except(errors["name"], known_names), F.array_except(errors["rule_fingerprint"], known_fingerprints)
    )
    return F.when(has_one_known_error, False).otherwise(F.size(unknown) > 0)
