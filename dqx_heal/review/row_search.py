"""Lists the rows of a cause in blocks: all of them, those with one value, or those that were sent back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dqx_heal.healing.settle.snapshot import WAITS_SQL
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.cell_lookup import rows_that_may_hold
from dqx_heal.model.decision import EDIT, FIX, RETRY
from dqx_heal.model.status import WAITING
from dqx_heal.model.violation import UNDONE
from dqx_heal.review import backlog

BLOCK_ROWS = 250  # listed at once, because several pages take hardly longer than one
_CORRECTED_IDS_SQL = (
    "SELECT row_id FROM (SELECT row_id, explode(history) AS entry FROM {table} WHERE " + WAITS_SQL + ") changes "
    f"WHERE entry.source = 'person' AND entry.method IN ('{EDIT}', '{FIX}')"
)


@dataclass(frozen=True)
class RowSearch:
    """A filter on a cause's rows. A row was "sent back" if a person corrected it and it failed the checks again."""

    signature: str
    column: str | None = None  # with `value`: any row that breaks the rule with this value, whatever its cause
    value: str | None = None
    only_sent_back: bool = False

    def matches(self, row: Row) -> bool:
        has_value = self.column is None or (backlog.values_in(row, [self.column])[0] or None) == self.value
        return has_value and (not self.only_sent_back or bool(failed_correction(row)))


class Listed(NamedTuple):
    """A row in a list, of which no cell has been read yet."""

    position: int  # in the whole list, from 0
    row_id: str
    key: str


def list_block(view: DatasetView, search: RowSearch, number: int) -> list[Listed]:
    """List block `number` (from 0) of the rows, by key. It may hold extra rows, so apply `search.matches` too."""
    first = int(number) * BLOCK_ROWS
    order = f"ORDER BY key, row_id LIMIT {BLOCK_ROWS} OFFSET {first}"
    queue = view.tables.queue
    if search.column:
        breaks_sql, parameters = backlog.breaking_any([search.signature])
        where = f"{WAITS_SQL} AND {breaks_sql}"
        keys = rows_that_may_hold(queue, search.column, [search.value], where, order, **parameters)
    else:
        where = f"{WAITS_SQL} AND signature = :signature"
        if search.only_sent_back:
            where += f" AND row_id IN ({_CORRECTED_IDS_SQL})"
        rows = queue.query(f"SELECT row_id, key FROM {{table}} WHERE {where} {order}", signature=search.signature)
        keys = {row["row_id"]: row["key"] for row in rows}
    return [Listed(position, row_id, key) for position, (row_id, key) in enumerate(keys.items(), first)]


def read_listed(view: DatasetView, listed: Sequence[Listed]) -> dict[int, Row]:
    """Return those of the rows that still wait, by their position. The closer their keys are, the less is scanned."""
    found = view.tables.queue.rows_by_id([each.row_id for each in listed], [each.key for each in listed])
    rows = {row["row_id"]: row for row in found if row["status"] in WAITING}
    return {each.position: rows[each.row_id] for each in listed if each.row_id in rows}


def failed_correction(row: Row) -> Row | None:
    """Return the history entry of a person's last correction of a waiting row. As the row still waits, it failed.

    That does not follow if an undo sent the row back, or if a retry has discarded the correction since.
    """
    if row["signature"] == UNDONE:
        return None
    by_people = [entry for entry in row["history"] if entry["source"] == "person"]
    latest = next((entry for entry in reversed(by_people) if entry["method"] in (EDIT, FIX, RETRY)), None)
    return latest if latest and latest["method"] != RETRY else None
