"""Making `_ingested_at` tell the order of a key's versions, in a dataset without `sequence_by`.

Of two rows with one key, the later `_ingested_at` wins. That is the time at which the row's file arrived, which
misleads if files arrive out of order. So some rows are *moved*: they get another time.

A delivery has these times. Say `2026-03-03.csv` came at 09:00, and `2026-03-02.csv` comes at 10:00:

    Time         Is                                                              For 2 March
    ingested_at  Its arrival, and its id. Its rows have it as DELIVERY           10:00
    place        Where it sorts by the age of its data (see `file_places`)       before 09:00, so it is *backdated*
    seen_at      When the ingest began that first saw the file                   10:00, like all files of that ingest
    previous     `ingested_at` of the file's earlier content, if it was resaved  None

A row is *tied* with another by taking its time and being marked ORDER_IN_DOUBT. The gate quarantines it, and a heal
leaves rows of equal time to a playbook or a person. Two kinds of row move:

    Kind       If                                                              The row
    late       A newer file has already delivered its key                      Takes its own file's place. If that file
                                                                               was resaved, or its place is a guess, it
                                                                               is tied with the newest file's row
    unordered  It differs between files of one ingest whose names prove no     Is tied with the first of those rows
               order, such as `north.csv` and `south.csv`

So if both files above have order 7, the row of 2 March gets a time before 09:00, and loses. If that file is edited and
saved again at 11:00, the edit may be older or newer than 3 March: the row gets 09:00, and is in doubt.

`_find_moves` then corrects these moves against the stored rows. That can only make a time later, or add a doubt.

A frame of `moves` has DELIVERY and KEY, which say what rows to move, and _MOVED_TO and ORDER_IN_DOUBT.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import reduce
from itertools import pairwise

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.medallion.changed_rows import UNCHANGED
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.file_names import FileName, read_file_names
from dqx_heal.medallion.gate_rows import (
    DELIVERY,
    KEY,
    ORDER_IN_DOUBT,
    RowExpressions,
    from_micros,
    in_deliveries,
    small_frame,
)
from dqx_heal.medallion.ingest_records import Delivery
from dqx_heal.medallion.silver import read_gate_rows

_MOVED_TO = "__heal_moved_to"  # the row's new `_ingested_at`
_STORED_AT = "__heal_stored_at"  # the `_ingested_at` of a row with the same key, in the target or the quarantine


def order_versions(
    view: DatasetView, history: DeliveryHistory, due: Sequence[Delivery], rows: DataFrame, expressions: RowExpressions
) -> DataFrame:
    """Move `_ingested_at` where it misleads, and add ORDER_IN_DOUBT. `due` are the deliveries that `rows` are from."""
    moves = _find_moves(view, history, due, expressions)
    if moves is None:
        return rows.withColumn(ORDER_IN_DOUBT, F.lit(False))
    rows = rows.withColumn(KEY, expressions.key()).join(moves, [DELIVERY, KEY], "left")
    # An UNCHANGED row was only read again under new settings. Drop it if it moves, since another file has its key.
    rows = rows.where(F.col(_MOVED_TO).isNull() | ~F.col(UNCHANGED))
    rows = rows.withColumn(INGESTED_AT, F.coalesce(_MOVED_TO, INGESTED_AT))
    return rows.withColumn(ORDER_IN_DOUBT, F.col(ORDER_IN_DOUBT).eqNullSafe(True)).drop(KEY, _MOVED_TO)


def _find_moves(
    view: DatasetView, history: DeliveryHistory, due: Sequence[Delivery], expressions: RowExpressions
) -> DataFrame | None:
    """Return the moves for the rows of the due deliveries, or None if there can be none."""
    if view.dataset.sequence_by or view.dataset.is_keyless:
        return None
    late = _moves_of_late_rows(view, history, due, expressions)
    unordered = _moves_of_unordered_rows(view, history, due, expressions)
    moves = late.unionByName(unordered) if late and unordered else (late or unordered)
    if moves is None:
        return None
    moves = _keep_one_move_per_key(moves)
    # A moved row may now be older than a stored row to which it must not lose unasked. Correct those two cases.
    target_rows = _read_target_rows(view, moves)
    if target_rows is not None:
        moves = _tie_doubted_rows_with_target(moves, target_rows, expressions)
    return _tie_with_rows_of_older_files(view, history, moves, target_rows, expressions)


def _keep_one_move_per_key(moves: DataFrame) -> DataFrame:
    """Choose one move for a row that is both late and unordered: one in doubt goes first, then the later time."""
    chosen = F.max(F.struct(ORDER_IN_DOUBT, _MOVED_TO)).alias("move")
    return moves.groupBy(DELIVERY, KEY).agg(chosen).select(DELIVERY, KEY, "move.*")


def _moves_of_late_rows(
    view: DatasetView, history: DeliveryHistory, due: Sequence[Delivery], expressions: RowExpressions
) -> DataFrame | None:
    """Move each late row to its file's place. If it may be newer than that, tie it with the newest file's row."""
    late_files, newer_files = _find_late_and_newer_files(history, due)
    if not late_files:
        return None
    pairs = _pair_with_newer_rows(
        _read_delivered_keys(view, late_files, expressions), _read_delivered_keys(view, newer_files, expressions)
    )
    # If the newest file was saved again, take its first delivery of the key: later ones may not have changed the row.
    newest_delivery = F.max_by("newer_delivery", F.struct("newer_place", -F.unix_micros("newer_delivery")))
    late_rows = pairs.groupBy(DELIVERY, KEY, "place").agg(newest_delivery.alias("newest_delivery"))
    in_doubt = in_deliveries([file.ingested_at for file in late_files if file.may_be_newer_than_its_place], DELIVERY)
    moved_to = F.when(in_doubt, F.col("newest_delivery")).otherwise(F.col("place"))
    return late_rows.select(DELIVERY, KEY, in_doubt.alias(ORDER_IN_DOUBT), moved_to.alias(_MOVED_TO))


def _find_late_and_newer_files(
    history: DeliveryHistory, due: Sequence[Delivery]
) -> tuple[list[Delivery], list[Delivery]]:
    """Return the due files that arrived after a file that may be newer, and all those newer files."""
    late_files: list[Delivery] = []
    newer_files: dict[datetime, Delivery] = {}
    backdated = [delivery for delivery in due if delivery.place < delivery.ingested_at]
    for delivery in backdated:
        arrived_before = [other for time, other in history.deliveries.items() if time < delivery.ingested_at]
        if newer := {other.ingested_at: other for other in arrived_before if _may_be_newer(other, delivery)}:
            late_files.append(delivery)
            newer_files |= newer
    return late_files, list(newer_files.values())


def _may_be_newer(other: Delivery, delivery: Delivery) -> bool:
    shares_guessed_place = delivery.place_is_guess and other.place == delivery.place and other.source != delivery.source
    return other.place > delivery.place or shares_guessed_place


def _pair_with_newer_rows(late_keys: DataFrame, newer_keys: DataFrame) -> DataFrame:
    """Join each late file's keys with the files that delivered them before and may be newer, as `newer_*` columns.

    This is `_may_be_newer` for one key. Files that share a place, as `a.xlsx` and `a.csv` do, count only if their rows
    differ.
    """
    newer_keys = newer_keys.select(
        KEY,
        F.col(DELIVERY).alias("newer_delivery"),
        *[F.col(name).alias(f"newer_{name}") for name in ("place", "source", "content")],
    )
    arrived_before = F.col("newer_delivery") < F.col(DELIVERY)
    has_later_place = F.col("newer_place") > F.col("place")
    differs_at_guessed_place = F.expr(
        "is_guess AND newer_place = place AND newer_source != source AND newer_content != content"
    )
    return late_keys.join(newer_keys, KEY).where(arrived_before).where(has_later_place | differs_at_guessed_place)


def _moves_of_unordered_rows(
    view: DatasetView, history: DeliveryHistory, due: Sequence[Delivery], expressions: RowExpressions
) -> DataFrame | None:
    """Tie the rows of a key that differs between files that arrived together, if their names prove no order.

    Sort a key's versions by place. If the names of any two neighbours do not prove their order, all the versions take
    the time of the first to arrive.
    """
    names = read_file_names({*history.latest, *history.kept_places})
    files = _files_without_proven_order(history, due, names)
    if not files:
        return None
    versions = _read_delivered_keys(view, files, expressions)
    same_key = Window.partitionBy("seen_at", KEY)  # among files that arrived together
    differs = F.min("content").over(same_key) != F.max("content").over(same_key)
    preceding = F.lag(DELIVERY).over(same_key.orderBy("place", DELIVERY))
    versions = versions.withColumns({"differs": differs, "preceding": preceding}).where("differs")
    unproven_neighbours = _find_unproven_neighbours(history, names, versions)
    if not unproven_neighbours:
        return None
    versions = versions.join(small_frame(view.session(), unproven_neighbours), ["preceding", DELIVERY], "left")
    any_is_unproven = F.max("unproven").over(same_key)
    first_delivery = F.min(DELIVERY).over(same_key)
    versions = versions.withColumns({ORDER_IN_DOUBT: any_is_unproven, _MOVED_TO: first_delivery})
    return versions.where(F.col(ORDER_IN_DOUBT)).select(DELIVERY, KEY, ORDER_IN_DOUBT, _MOVED_TO)


def _files_without_proven_order(
    history: DeliveryHistory, due: Sequence[Delivery], names: dict[str, FileName]
) -> list[Delivery]:
    """Return the files that arrived together with a due one, unless their names order them all. None is resaved."""
    ingest_starts = {delivery.seen_at for delivery in due if delivery.previous is None}
    files_by_ingest: dict[datetime, list[Delivery]] = defaultdict(list)
    for delivery in sorted(history.deliveries.values(), key=lambda delivery: delivery.place):
        if delivery.previous is None and delivery.seen_at in ingest_starts:
            files_by_ingest[delivery.seen_at].append(delivery)
    unordered: list[Delivery] = []
    for files in files_by_ingest.values():
        if not all(names[first.source].is_before(names[second.source]) for first, second in pairwise(files)):
            unordered += files
    return unordered


def _find_unproven_neighbours(
    history: DeliveryHistory, names: dict[str, FileName], versions: DataFrame
) -> list[dict[str, object]]:
    """Return each pair of `preceding` and DELIVERY in `versions` whose file names do not prove that order."""

    def name_of(micros: int) -> FileName:
        return names[history.deliveries[from_micros(micros)].source]

    pairs = versions.where("preceding IS NOT NULL").select(F.unix_micros("preceding"), F.unix_micros(DELIVERY))
    return [
        {"preceding": from_micros(first), DELIVERY: from_micros(second), "unproven": True}
        for first, second in pairs.distinct().collect()
        if not name_of(first).is_before(name_of(second))
    ]


def _read_target_rows(view: DatasetView, moves: DataFrame) -> DataFrame | None:
    """Return the target's rows that have the keys of `moves`, or None if it has no times to compare."""
    if not _has_arrival_times(view.tables.target):
        return None
    return view.target.rows_that_may_have_keys(moves.select(F.col(KEY).alias("key")))


def _tie_doubted_rows_with_target(moves: DataFrame, target_rows: DataFrame, expressions: RowExpressions) -> DataFrame:
    """Make a row in doubt no older than the target's row, or a heal would drop it without asking anyone."""
    stored = target_rows.groupBy(expressions.key().alias(KEY)).agg(F.max(INGESTED_AT).alias(_STORED_AT))
    moved_to = F.greatest(F.col(_MOVED_TO), F.when(F.col(ORDER_IN_DOUBT), F.col(_STORED_AT)))
    return moves.join(stored, KEY, "left").withColumn(_MOVED_TO, moved_to).drop(_STORED_AT)


def _tie_with_rows_of_older_files(
    view: DatasetView,
    history: DeliveryHistory,
    moves: DataFrame,
    target_rows: DataFrame | None,
    expressions: RowExpressions,
) -> DataFrame:
    """Tie a moved row with a stored row that looks newer, but comes from an older file.

    Say these files arrive, named by their dates:

        09:00  3 March  lacks order 7
        10:00  1 March  has it first, so its row is not moved and is stored with 10:00
        11:00  4 March  has it, but the row is quarantined
        12:00  2 March  has it, and the row is moved to before 09:00

    The row of 2 March would lose to that of 1 March. So it gets 10:00 instead, and is in doubt.
    The stored row may be in the quarantine, since a heal can still merge it.
    """
    quarantined_rows = view.tables.quarantine.read() if _has_arrival_times(view.tables.quarantine) else None
    frames = [rows for rows in (target_rows, quarantined_rows) if rows is not None]
    if not frames:
        return moves
    keys_and_times = (expressions.key().alias(KEY), F.col(INGESTED_AT).alias(_STORED_AT))
    stored = reduce(lambda a, b: a.union(b), [rows.select(*keys_and_times) for rows in frames])
    stored = _keep_rows_of_backdated_files(view, history, stored)
    is_from_older_file = F.col("place") < F.col(_MOVED_TO)  # the place of the stored row's file
    looks_newer = F.col(_MOVED_TO) < F.col(_STORED_AT)
    misleading = moves.join(stored, KEY).where(is_from_older_file & looks_newer)
    ties = misleading.groupBy(DELIVERY, KEY).agg(F.max(_STORED_AT).alias(_STORED_AT))
    changes = {
        ORDER_IN_DOUBT: F.col(ORDER_IN_DOUBT) | F.col(_STORED_AT).isNotNull(),
        _MOVED_TO: F.coalesce(_STORED_AT, _MOVED_TO),
    }
    return moves.join(ties, [DELIVERY, KEY], "left").withColumns(changes).drop(_STORED_AT)


def _keep_rows_of_backdated_files(view: DatasetView, history: DeliveryHistory, stored: DataFrame) -> DataFrame:
    """Keep the rows whose _STORED_AT is the arrival of a backdated file, and add that file's `place`."""
    backdated = _deliveries_as_frame(view, list(history.deliveries.values())).where(F.col("place") < F.col(DELIVERY))
    return stored.join(backdated.select(F.col(DELIVERY).alias(_STORED_AT), "place"), _STORED_AT)


def _has_arrival_times(table: Table) -> bool:
    return table.exists() and INGESTED_AT in table.schema().names


def _read_delivered_keys(view: DatasetView, deliveries: Sequence[Delivery], expressions: RowExpressions) -> DataFrame:
    """Return a row for each key of each delivery, with a hash as `content`, and its delivery's columns."""
    rows = read_gate_rows(view, [delivery.ingested_at for delivery in deliveries])
    groups = rows.groupBy(F.col(INGESTED_AT).alias(DELIVERY), expressions.key().alias(KEY))
    return groups.agg(expressions.content_of_group().alias("content")).join(
        _deliveries_as_frame(view, deliveries), DELIVERY
    )


def _deliveries_as_frame(view: DatasetView, deliveries: Sequence[Delivery]) -> DataFrame:
    """Return DELIVERY, `place`, `is_guess`, `seen_at` and `source` of each delivery."""
    facts: list[dict[str, object]] = [
        {DELIVERY: one.ingested_at, "is_guess": one.place_is_guess}
        | one.model_dump(include={"place", "seen_at", "source"})
        for one in deliveries
    ]
    return small_frame(view.session(), facts)
