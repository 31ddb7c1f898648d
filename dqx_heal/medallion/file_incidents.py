"""Profiles the deliveries at the gate, so that `incidents` can compare them with earlier ones."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.incidents.delivery_profile import Profile, Tally, build_profile
from dqx_heal.incidents.feed import Feed
from dqx_heal.incidents.incident import ExaminedDelivery
from dqx_heal.incidents.incident_log import examine_and_store, load_feed
from dqx_heal.incidents.row_samples import MAX_DELIVERIES, rules_in_force, sample_deliveries
from dqx_heal.lakehouse.control.ended_deliveries import DeliveriesReplaced
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.gate_output import count_results, load_results
from dqx_heal.medallion.gate_passes import read_new_or_changed_rows
from dqx_heal.medallion.gate_progress import gate_progress
from dqx_heal.medallion.gate_rows import DELIVERY, KEY, RowExpressions, checked_types, to_micros
from dqx_heal.medallion.ingest_records import Checked, Delivery
from dqx_heal.medallion.silver import read_gate_rows
from dqx_heal.quality.checks import ERRORS, WARNINGS
from dqx_heal.sources.conventions import ColumnEvidence
from dqx_heal.values.dates import DAY_FIRST


def examine_deliveries(
    view: DatasetView,
    writer: Writer,
    history: DeliveryHistory,
    checked: Checked,
    bronze_rows: Sequence[tuple[Delivery, int]],
) -> None:
    """Profile each delivery, compare it with the feed's history, and store both. One that was examined is skipped.

    `checked` is the gate's note that these deliveries' rows are in `gated`, with the results of their checks.
    `bronze_rows` pairs each delivery with its number of rows in Bronze.
    """
    feed = load_feed(view.tables)
    examined_before = {delivery.at for delivery in feed.deliveries}
    latest = bronze_rows[-MAX_DELIVERIES:]
    new = [(delivery, row_count) for delivery, row_count in latest if delivery.ingested_at not in examined_before]
    if not new:
        return
    counts = count_results(view, checked)
    row_counts = {_id_of(delivery): counts.get(delivery.ingested_at, Counter())["rows_checked"] for delivery, _ in new}
    rows = load_results(view, checked)
    checks = view.checks_for(checked_types(rows.drop(ERRORS, WARNINGS)))
    failed_rules = F.concat(checks.signature_ids(F.col(ERRORS)), checks.signature_ids(F.col(WARNINGS)))
    samples = sample_deliveries(rows, F.unix_micros(DELIVERY).cast("string"), failed_rules, checks.types, row_counts)
    rules = rules_in_force([*checks.signatures.values(), *checks.rule_set.signatures])
    replacements = view.tables.journal.all(DeliveriesReplaced)  # of files that were saved again
    replaced_time_of = {later: earlier for note in replacements for later, earlier in note.replaced.items()}

    def profile(delivery: Delivery, rows_in_file: int) -> tuple[ExaminedDelivery, Profile]:
        delivery_id = _id_of(delivery)
        replaced_time = replaced_time_of.get(delivery.ingested_at)
        # Of a file that was saved again, the gate checks only the rows that are new or changed.
        checked_rows = row_counts[delivery_id]
        examined = ExaminedDelivery(
            id=delivery_id,
            name=delivery.source,
            at=delivery.ingested_at,
            rows=checked_rows,
            unchanged_rows=rows_in_file - checked_rows if replaced_time and delivery.previous else 0,
            replaces=str(to_micros(replaced_time)) if replaced_time else None,
            left_behind=_count_rows_left_behind(view, history, feed, delivery),
        )
        renamed = view.dataset.rename
        spellings = {renamed.get(name, name): count_spellings(one) for name, one in delivery.spelling_evidence.items()}
        return examined, build_profile(examined.rows, samples.get(delivery_id, []), rules, spellings)

    examine_and_store(writer.tables, view.dataset, feed, (profile(*pair) for pair in new))


def _count_rows_left_behind(
    view: DatasetView, history: DeliveryHistory, feed: Feed, delivery: Delivery
) -> dict[str, int]:
    """Count the rows that a faulty file left in the target, and that saving it again did not replace.

    Say a file has orders 1 to 100 with prices in cents, and is saved again in euros with orders 1 to 90. A missing key
    is not deleted, so 10 rows stay in cents. Each saving of a file is a delivery, and the result has a count for each
    earlier one with an open incident, by its id. Without a key there is none, since a correction deletes missing rows.
    """
    if view.dataset.is_keyless or delivery.previous is None:
        return {}
    savings = [delivery]  # all deliveries of the file, newest first
    while previous := savings[-1].previous:
        savings.append(history.deliveries[previous])
    faulty_times = _times_with_open_incident(view, feed)
    faulty = [saving for saving in savings[1:] if saving.ingested_at in faulty_times]
    if not faulty:
        return {}
    faulty_rows = read_new_or_changed_rows(view, history, faulty)
    key = RowExpressions(view.dataset, checked_types(faulty_rows)).key().alias(KEY)
    after_oldest_faulty = savings[: savings.index(faulty[-1])]
    later_rows = read_gate_rows(view, [saving.ingested_at for saving in after_oldest_faulty])
    last_seen = later_rows.groupBy(key).agg(F.max(INGESTED_AT).alias("last_seen"))
    keys = faulty_rows.select(key, DELIVERY).join(last_seen, KEY, "left")
    no_later_saving_has_key = F.col("last_seen").isNull() | (F.col("last_seen") <= F.col(DELIVERY))
    left_behind = keys.where(no_later_saving_has_key)
    counts = left_behind.groupBy(F.unix_micros(DELIVERY).cast("string").alias("id")).count().collect()
    return dict.fromkeys(map(_id_of, faulty), 0) | {row["id"]: row["count"] for row in counts}


def _times_with_open_incident(view: DatasetView, feed: Feed) -> set[datetime]:
    """Return the `ingested_at` of the deliveries with an open incident, except those that the gate holds back."""
    open_incidents = [incident for incident in feed.incidents() if incident.status == "open"]
    times = {delivery.at for incident in open_incidents for delivery in incident.deliveries}
    if view.dataset.hold_doubted_deliveries:
        progress = gate_progress(view)
        times -= {delivery.at for delivery in feed.doubted_deliveries() if not progress.includes(delivery.at)}
    return times


def count_spellings(evidence: ColumnEvidence) -> dict[str, Tally]:
    """Count how a file wrote a column's dates or numbers. Each spelling is named by an example."""
    dates = evidence.dates
    layouts = Counter({"2026-12-31": dates.iso, "46387 (a spreadsheet's day number)": dates.serial})
    orders = Counter[str]()
    for separator, rows in dates.ambiguous.items():  # such as 04/05/2026
        layouts[separator.join(["01", "01", "2026"])] += rows
    for separator, by_order in dates.witnesses.items():  # such as 25/01/2026, which proves its order
        layouts[separator.join(["01", "01", "2026"])] += sum(by_order.values())
        for order, rows in by_order.items():
            orders["31/12/2026" if order == DAY_FIRST else "12/31/2026"] += rows
    decimal_marks = Counter({f"12{mark}50": rows for mark, rows in evidence.numbers.decimals.items()})
    # Unary plus drops the counts of zero.
    tallies = {"date layout": +layouts, "date order": +orders, "decimal mark": +decimal_marks}
    return {aspect: dict(tally.most_common()) for aspect, tally in tallies.items() if tally}


def _id_of(delivery: Delivery) -> str:
    return str(to_micros(delivery.ingested_at))
