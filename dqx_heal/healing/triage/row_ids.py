"""Giving each quarantined row an id, by which we know it when we read it again.

An id is a hash of the row's cells as text, and a number that tells identical rows of one delivery apart. Null cells
are left out, so a new column changes no id. A queued row keeps its id for good, also when a wider type changes the
text of its cells, as from `5` to `5.0`.
"""

from functools import reduce

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.control.archive import RAW, convert_through_text, widen_as_delta_does
from dqx_heal.lakehouse.control.journal import Note
from dqx_heal.lakehouse.target import INGESTED_AT

MANY_ROWS = 50_000  # from here on it pays to ask whether any two rows are alike, before shuffling them all
_BETWEEN_CELLS = "\x1e"  # doubled where a cell holds it
_AFTER_NAME = "\x1f"


class HasUnescapedIds(Note):
    """Some queued rows hold the separator of cells, and got their ids before format 3, which began to escape it."""

    kind = "has_unescaped_ids"


def delivered_text(view: DatasetView, name: str) -> Column:
    """Return a cell as it was quarantined, for rows that have slots and raw text."""
    return F.coalesce(F.col(RAW)[name], to_text(F.col(view.cells.slots[name]), view.types[name]))


def holds_separator(view: DatasetView) -> Column:
    """Tell whether a row's text contains the character that separates cells in the hashed content."""
    return _joined_cells(view).contains(_BETWEEN_CELLS * 2)


def with_row_ids(view: DatasetView, rows: DataFrame, count: int = 0) -> DataFrame:
    """Add `row_id` to rows that have slots, raw text and `redelivered_at`.

    Of a row that came in several deliveries, only the latest is kept.

    `count` is the expected number of rows. If there are that many different ones, no two are alike, and we skip the
    numbering. A count that is too high, or 0, only takes the slower path. It must not be too low, since it could then
    equal the number of different rows.
    """
    all_differ = count >= MANY_ROWS and _all_differ(view, rows, count)
    rows = rows.withColumn("content_hash", F.md5(_joined_cells(view)))
    rows = rows.withColumn("copy", F.lit(0)) if all_differ else _number_copies(rows)
    rows = rows.withColumn("row_id", F.concat_ws("-", "content_hash", "copy"))
    return _with_queued_ids(view, rows) if _queued_ids_may_differ(view) else rows


def _all_differ(view: DatasetView, rows: DataFrame, count: int) -> bool:
    """Tell whether the rows have `count` different contents. Their keys and versions mostly show it, and are quick."""

    def differ_in(columns: list[str]) -> bool:
        hashes = rows.select(F.xxhash64(*[delivered_text(view, name) for name in columns]))
        return hashes.distinct().count() == count

    columns = _identifying_columns(view)
    key_and_version = [name for name in columns if name in (*view.dataset.key, view.dataset.sequence_by)]
    return (bool(key_and_version) and differ_in(key_and_version)) or differ_in(columns)


def _identifying_columns(view: DatasetView) -> list[str]:
    return sorted(set(view.types) - {INGESTED_AT})


def _joined_cells(view: DatasetView) -> Column:
    cells = []
    for name in _identifying_columns(view):
        text = F.replace(delivered_text(view, name), F.lit(_BETWEEN_CELLS), F.lit(_BETWEEN_CELLS * 2))
        cells.append(F.concat(F.lit(name + _AFTER_NAME), text))
    return F.concat_ws(_BETWEEN_CELLS, *cells)


def _number_copies(rows: DataFrame) -> DataFrame:
    """Number the identical rows of each delivery from 0, and keep each number from the latest delivery that has it.

    If a row came three times on Monday and twice on Tuesday, copies 0 and 1 are Tuesday's, and copy 2 is Monday's.
    The rows of one delivery share a `rank`, so `row_number` less `rank` counts from 0 within each delivery.
    """
    rows = rows.withColumn("age", -F.unix_micros(F.coalesce("redelivered_at", "delivered_at")))
    newest_first = Window.partitionBy("content_hash").orderBy("age")
    rows = rows.withColumn("copy", F.row_number().over(newest_first) - F.rank().over(newest_first))
    later_deliveries = newest_first.rangeBetween(Window.unboundedPreceding, -1)
    rows = rows.withColumn("last_later_copy", F.max("copy").over(later_deliveries))
    return rows.where("last_later_copy IS NULL OR copy > last_later_copy")


def _queued_ids_may_differ(view: DatasetView) -> bool:
    """Tell whether some queued row would get another id if it arrived today."""
    queue = view.tables.queue
    if not queue.has_rows():
        return False
    return queue.rows.has_other_types(view.types) or view.tables.journal.latest(HasUnescapedIds) is not None


def _with_queued_ids(view: DatasetView, rows: DataFrame) -> DataFrame:
    """Give a row the id of the queued row that has the same cells under today's types.

    A quarantine that Delta widened and a file that is read again can spell a number differently, so we try both.
    """
    todays_id = F.concat_ws("-", F.md5(_joined_cells(view)), F.substring_index("row_id", "-", -1))
    pairs = [
        view.tables.queue.rows.read(view.types, convert).select(
            todays_id.alias("row_id"), F.col("row_id").alias("queued_id"), "arrival"
        )
        for convert in (convert_through_text, widen_as_delta_does)
    ]
    queued_ids = (
        reduce(DataFrame.union, pairs).groupBy("row_id").agg(F.max_by("queued_id", "arrival").alias("queued_id"))
    )
    rows = rows.join(queued_ids, "row_id", "left").withColumn("row_id", F.coalesce("queued_id", "row_id"))
    return rows.dropDuplicates(["row_id"])
