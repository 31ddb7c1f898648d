"""Helpers that read the cells and the id of one row of the queue.

Such a row is a dict of the columns of `lakehouse.control.queue.SCHEMA`, and `original`: its cells as delivered.
"""

from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.base import TextRow
from dqx_heal.model.fields import patched, with_fields
from dqx_heal.model.fix import Fix


def current_cells(row: Row) -> TextRow:
    """Return the row's cells as delivered, with the fixes so far applied."""
    return patched(row["original"], row["patch"] or {})


def proposed_cells(row: Row) -> TextRow:
    """Return the cells that the row's held fixes would set. A change to a struct's field gives the whole struct."""
    held = {column: text for change in row["proposed"] or () for column, text in change["cells"].items()}
    current = current_cells(row)
    after = patched(current, held)
    return {column: text for column, text in after.items() if column in held or text != current.get(column)}


def cells_changed_by(fix: Fix, cells: TextRow) -> TextRow:
    """Return the new text of each cell that a person's fix would change."""
    before = with_fields(cells, fix.columns)
    filled = {column: text for column, text in fix.fill.items() if not (before.get(column) or "").strip()}
    after = (fix.result(before) or {}) | filled
    return {column: text for column, text in after.items() if text != before.get(column)}


def review_id(row: Row) -> str:
    """Return the id that people use for a row, `rROW_ID@PASS`. It goes stale when a pass handles the row."""
    return f"r{row['row_id']}@{row['pass_no']}"


def row_id_in(review_id: str) -> str:
    """Return the queue's own id of the row that a review id names."""
    return review_id[1:].rpartition("@")[0]
