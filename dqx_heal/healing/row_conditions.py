"""Conditions on queue rows that both triage and staging use."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import text_array


def order_column(view: DatasetView) -> str | None:
    """Return the column, of both quarantine and target, that orders the versions of a key. There may be none."""
    return view.dataset.sequence_by or (INGESTED_AT if INGESTED_AT in view.merged_types else None)


def has_key(view: DatasetView, key_column: str = "key") -> Column:
    """Tell whether any part of the key is not null. A key is JSON text, so one without a value is `[null,null]`."""
    return F.col(key_column) != f"[{','.join(['null'] * len(view.dataset.key))}]"


def doubts_key_or_order(view: DatasetView, violations: Column) -> Column:
    """Tell whether one of the violations flags a key column or `sequence_by`, whose value then proves nothing."""
    columns = {*view.dataset.key, view.dataset.sequence_by}
    signatures = view.checks.signatures.values()
    on_those_columns = [rule.id for rule in signatures if columns & set(rule.columns) and not rule.is_uniqueness]
    return F.arrays_overlap(violations, text_array(on_those_columns))


def uniqueness_signatures(view: DatasetView) -> list[str]:
    return [signature.id for signature in view.checks.signatures.values() if signature.is_uniqueness]


def flags_duplicate(view: DatasetView, violations: Column) -> Column:
    """Tell whether one of the violations is of a uniqueness rule."""
    return F.arrays_overlap(violations, text_array(uniqueness_signatures(view)))


def only_duplicate_flags(view: DatasetView, violations: Column) -> Column:
    """Keep only the violations of uniqueness rules. Use it when the checks may have changed.

    A row without violations gets no fix: the pass only checks it, and so finds what it fails under today's rules.
    A duplicate that is checked without its twin would pass, so its violation must stay.
    """
    return F.array_intersect(violations, text_array(uniqueness_signatures(view)))
