"""One pass of the quality gate: reading what deliveries add or change, checking it, and storing it in `gated`.

A row *lands* if it goes to the target. A *cross-key rule* compares rows of different keys, as a unique email does.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import count

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.medallion.changed_rows import drop_copied_rows, drop_removed_rows, drop_unchanged_rows
from dqx_heal.medallion.cross_key_rules import (
    find_cross_key_rules,
    may_involve_other_keys,
    recheck_landing_rows,
    rules_to_recheck,
)
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.gate_checks import GatePass
from dqx_heal.medallion.gate_output import load_results, store_results, total_counts
from dqx_heal.medallion.gate_rows import DELIVERY, RowExpressions, checked_types
from dqx_heal.medallion.ingest_records import Checked, Delivery
from dqx_heal.medallion.older_versions import settle_older_versions
from dqx_heal.medallion.repeated_keys import find_first_repeat, find_repeated_keys
from dqx_heal.medallion.silver import read_gate_rows
from dqx_heal.medallion.version_order import order_versions

# A row that is held back keeps its stored row in the target, which may hold back another row, and so on.
# After this many rounds we stop following such a chain, and assume that every stored row stays.
MAX_EXACT_RECHECKS = 4


def read_new_or_changed_rows(view: DatasetView, history: DeliveryHistory, deliveries: Sequence[Delivery]) -> DataFrame:
    """Return the rows that these deliveries add or change, with DELIVERY and ORDER_IN_DOUBT."""
    rows = read_gate_rows(view, [delivery.ingested_at for delivery in deliveries])
    expressions = RowExpressions(view.dataset, checked_types(rows))
    rows = drop_removed_rows(view, rows.withColumn(DELIVERY, F.col(INGESTED_AT)))
    rows = drop_unchanged_rows(view, history, deliveries, rows, expressions)
    rows = order_versions(view, history, deliveries, rows, expressions)
    return drop_copied_rows(view, history, deliveries, rows, expressions)


def check_and_store(view: DatasetView, writer: Writer, rows: DataFrame, row_counts: Mapping[datetime, int]) -> Checked:
    """Check the rows of as many of these deliveries as one pass can take, from the oldest on."""
    checks = view.checks_for(checked_types(rows))
    deliveries = sorted(row_counts)
    repeated_keys = find_repeated_keys(view, rows)
    cross_key_rules = find_cross_key_rules(checks)
    if cross_key_rules and repeated_keys.spans_deliveries:
        if may_involve_other_keys(view, rows, cross_key_rules, checks.types):
            # Stop before the first delivery that repeats a key. The next pass starts with it.
            first_repeat = find_first_repeat(view, rows)
            deliveries = [time for time in deliveries if time < first_repeat]
            rows = rows.where(F.col(DELIVERY) < F.lit(first_repeat))
        else:  # here these rules can only flag rows of one key, so all deliveries can go together
            cross_key_rules = []
    gate_pass = GatePass(view, checks, repeated_keys, cross_key_rules)
    checked = store_results(writer, gate_pass.check(rows, sum(row_counts.values())), deliveries)
    settle_older_versions(view, writer, checked, RowExpressions(view.dataset, checks.types))
    _recheck_until_stable(gate_pass, writer, checked)
    return checked


def _recheck_until_stable(gate_pass: GatePass, writer: Writer, checked: Checked) -> None:
    """Hold back rows until those that land pass the cross-key rules in the target as it will really be."""
    view = gate_pass.view
    rules = rules_to_recheck(gate_pass.cross_key_rules)
    if not rules:
        return
    totals = total_counts(view, checked)
    # Uniqueness can only break through a stored row that stays: if customer 7's update is held back, its old email is
    # still taken. Other rules may depend on any row that does not land.
    only_uniqueness = all(rule.function == "is_unique" for rule in rules)
    rows_that_may_matter = totals["stored_rows_kept"] if only_uniqueness else totals["rows_checked"] - totals["landing"]
    if not rows_that_may_matter or not totals["landing"]:
        return
    for rounds_done in count():
        results = load_results(view, checked)
        assume_all_stay = rounds_done >= MAX_EXACT_RECHECKS
        corrected = recheck_landing_rows(view, results, gate_pass.checks, rules, keep_stored_rows=assume_all_stay)
        if corrected is None:  # no further row is held back
            return
        store_results(writer, corrected, checked.deliveries)
