"""Compares a waiting row with the target's row that it would replace."""

from collections.abc import Sequence
from dataclasses import dataclass

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.model.base import TextRow
from dqx_heal.model.status import WAITING
from dqx_heal.model.violation import OVERWRITING
from dqx_heal.review.masking import Mask
from dqx_heal.review.queue_rows import current_cells, proposed_cells


@dataclass(frozen=True)
class Replacement:
    """The target's row and the waiting row, masked, with the same columns."""

    stored: TextRow
    waiting: TextRow
    differing: tuple[str, ...]  # the columns that would change, also if their values are masked
    copies: int  # how many rows of the target have the key. Only a single one can be replaced


def replacements_of(view: DatasetView, rows: Sequence[Row], mask: Mask) -> dict[str, Replacement | None]:
    """Return, by row id, what each row that asks to replace a stored row would change.

    The target is not read: each heal saves a copy of such stored rows. Where a copy is missing, the result is None.
    """
    asking = [row for row in rows if row["status"] in WAITING and row["signature"] in OVERWRITING]
    identities = [row["stored_row"] for row in asking if row["stored_row"]]
    sql = "SELECT * FROM {table} WHERE stored_identity IN :identities"
    copies = view.tables.to_replace.query(sql, identities=identities) if identities else []
    by_identity = {copy["stored_identity"]: copy for copy in copies}
    replacements = {}
    for row in asking:
        copy = by_identity.get(row["stored_row"])
        replacements[row["row_id"]] = _compare(copy, row, mask) if copy else None
    return replacements


def _compare(copy: Row, row: Row, mask: Mask) -> Replacement:
    """Compare the columns that both rows have, since a merge writes only those."""
    cells = current_cells(row) | proposed_cells(row)
    by_lower_name = {name.lower(): text for name, text in copy["cells"].items()}
    waiting = {name: text for name, text in cells.items() if name.lower() in by_lower_name and name != INGESTED_AT}
    stored = {name: by_lower_name[name.lower()] for name in waiting}
    differing = tuple(name for name in waiting if waiting[name] != stored[name])
    return Replacement(mask.cells(stored), mask.cells(waiting), differing, copy["copies"])
