"""Groups waiting duplicates, so that a person can keep one row of each group."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from dqx_heal.healing.settle.snapshot import WAITS_SQL, Cause
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.cell_lookup import rows_that_may_hold
from dqx_heal.review import backlog

MAX_ROWS_READ = 2000  # when whole rows must be read to group them
FEW_ROWS = 500  # up to this many, whole rows are read even for a key, so that a corrected key counts
MAX_GROUP = 50  # rows of one group that are shown side by side; the others come up once these are decided
_FROM_CAUSE_SQL = f"FROM {{table}} WHERE {WAITS_SQL} AND signature = :signature"


def duplicate_groups(
    view: DatasetView, cause: Cause, columns: Sequence[str], size: int, skip: int
) -> tuple[int, list[list[Row]]]:
    """Return the number of groups, and one page of them. `columns` are those that must be unique."""
    if set(columns) == set(view.dataset.key) and cause.rows > FEW_ROWS:
        total, page = _groups_by_stored_key(view, cause.signature, columns, size, skip)
    else:
        groups = _group(backlog.page_of(view, cause.signature, MAX_ROWS_READ), columns)
        total, page = len(groups), groups[skip : skip + size]
    return total, _add_duplicates_from_other_causes(view, page, cause.signature, columns)


def _add_duplicates_from_other_causes(
    view: DatasetView, groups: list[list[Row]], signature: str, columns: Sequence[str]
) -> list[list[Row]]:
    """Add to each group the rows that have its values, and are listed under another rule that they break."""
    if not groups or not columns:
        return groups
    values = [backlog.values_in(group[0], columns) for group in groups]
    elsewhere_sql = f"{WAITS_SQL} AND signature <> :signature"
    first_column_values = [each[0] for each in values]
    row_ids = rows_that_may_hold(
        view.tables.queue, columns[0], first_column_values, elsewhere_sql, f"LIMIT {MAX_ROWS_READ}", signature=signature
    )
    duplicates_by_values = defaultdict(list)
    for row in backlog.oldest_first(backlog.waiting_rows_by_id(view, list(row_ids))):
        duplicates_by_values[backlog.values_in(row, columns)].append(row)
    return [[*group, *duplicates_by_values[shared]][:MAX_GROUP] for group, shared in zip(groups, values, strict=True)]


def _groups_by_stored_key(
    view: DatasetView, signature: str, columns: Sequence[str], size: int, skip: int
) -> tuple[int, list[list[Row]]]:
    """Choose the page in SQL, which the queue's `key` column allows without reading whole rows."""
    queue = view.tables.queue
    [total] = queue.query(f"SELECT count(DISTINCT key) AS n {_FROM_CAUSE_SQL}", signature=signature)
    page_sql = f"""
        SELECT row_id FROM (
            SELECT row_id, row_number() OVER (PARTITION BY key ORDER BY row_id) AS row_no
            {_FROM_CAUSE_SQL} AND key IN (
                SELECT DISTINCT key {_FROM_CAUSE_SQL} ORDER BY key LIMIT {int(size)} OFFSET {int(skip)}
            )
        ) AS numbered WHERE row_no <= {MAX_GROUP}
    """
    page = queue.query(page_sql, signature=signature)
    rows = backlog.waiting_rows_by_id(view, [row["row_id"] for row in page])
    return total["n"], _group(rows, columns)


def _group(rows: Iterable[Row], columns: Sequence[str]) -> list[list[Row]]:
    """Group rows by their present values in these columns or, if `columns` is empty, by key."""
    groups: dict[object, list[Row]] = {}
    for row in sorted(rows, key=lambda row: (row["key"], row["delivered_at"], row["row_id"])):
        groups.setdefault(backlog.values_in(row, columns) or row["key"], []).append(row)
    return [group[:MAX_GROUP] for group in groups.values()]
