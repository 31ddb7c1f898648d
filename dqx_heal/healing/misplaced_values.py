"""Detecting sensitive values in the wrong column, such as an email address under `city`, so that they are masked.

This runs when a pass opens. The forms of such values are saved in the pass's `Opened` note.
"""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.doubted_rows import in_doubt_sql
from dqx_heal.healing.pass_records import Inputs, Opened
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.control.queue import Queue
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import column
from dqx_heal.model.base import TextRow
from dqx_heal.model.misplaced import NONE_MISPLACED, Misplaced

MAX_GOOD_CELLS = 20_000
MAX_QUARANTINED_CELLS = 150_000
MAX_LENGTH = 200  # characters of a cell


def last_misplaced(view: DatasetView) -> Misplaced:
    """Load the forms that the latest pass found."""
    opened = view.tables.journal.latest(Opened) if view.dataset.sensitive else None
    return opened.misplaced if opened else NONE_MISPLACED


def find_misplaced(view: DatasetView, queue: Queue, inputs: Inputs) -> Misplaced:
    """Update the forms of misplaced values, by comparing some rows of the new pass with some of the target."""
    if not view.dataset.sensitive or not queue.has_rows():
        return NONE_MISPLACED
    names = [name for name in view.merged_types if name != INGESTED_AT]
    target = view.target.table.read()
    if INGESTED_AT in view.target.types:
        target = target.where(~F.expr(in_doubt_sql(inputs.doubted, INGESTED_AT)))
    good_texts = [to_text(column(name), view.merged_types[name]) for name in names]
    good = _fetch_texts(target, names, good_texts, MAX_GOOD_CELLS)
    quarantined = _fetch_texts(
        queue.in_play(view.types), names, list(map(view.cells.text, names)), MAX_QUARANTINED_CELLS
    )
    return last_misplaced(view).updated(list(filter(view.dataset.is_sensitive, names)), good, quarantined)


def _fetch_texts(rows: DataFrame, names: Sequence[str], texts: Sequence[Column], max_cells: int) -> list[TextRow]:
    cells = F.array(*[F.substring(text, 1, MAX_LENGTH) for text in texts])
    return [dict(zip(names, row[0], strict=True)) for row in rows.select(cells).head(max_cells // len(names))]
