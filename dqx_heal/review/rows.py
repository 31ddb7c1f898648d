"""Reading one whole row of the queue."""

from dqx_heal.lakehouse.tables import Row
from dqx_heal.model.base import Text
from dqx_heal.model.fix import Fix


def current_cells(row: Row) -> Text:
    return {**row["original"], **(row["patch"] or {})}


def proposed_cells(row: Row) -> Text:
    return {name: value for change in row["proposed"] or () for name, value in change["cells"].items()}


def fixed_cells(row: Row, fix: Fix) -> Text:
    """The cells that a person's fix would change."""
    before = current_cells(row)
    filled = {name: value for name, value in fix.fill.items() if not (before.get(name) or "").strip()}
    after = (fix.result(before) or {}) | filled
    return {name: value for name, value in after.items() if value != before.get(name)}


def review_id(row: Row) -> str:
    """Names a row as one pass left it, so that a decision about an older state is noticed."""
    return f"r{row['row_id']}@{row['pass_no']}"
