"""Finds rows in the queue: those that wait under a cause, and those with a given id or key."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache, partial
from itertools import islice
from pathlib import PurePosixPath

from dqx_heal.errors import ReviewError
from dqx_heal.healing.pass_records import Opened
from dqx_heal.healing.settle.snapshot import WAITS_SQL, Cause, current_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.cell_lookup import rows_that_may_hold
from dqx_heal.lakehouse.control.dataset_tables import shared_records
from dqx_heal.model.fields import with_fields
from dqx_heal.model.status import WAITING
from dqx_heal.review.queue_rows import current_cells, review_id, row_id_in

SAMPLE_ROWS = 500  # of a cause, from which its suggestions are listed
CARRIES_A_SUGGESTION = "(status = 'held' OR rivals IS NOT NULL)"
MANY_IDS = 10_000  # more rows than these are read past the cache, which they would only crowd out
MAX_PASS_DIGITS = 9  # a review id comes from a person, and a longer number may not fit SQL's integers


def cause_of(view: DatasetView, signature: str) -> Cause:
    causes = {cause.signature: cause for cause in current_snapshot(view).causes}
    if signature not in causes:
        raise ReviewError(f"No row of {view.name} waits under {signature}. Waiting: {', '.join(causes) or 'nothing'}.")
    return causes[signature]


def delivery_names(view: DatasetView, moments: Sequence[datetime]) -> dict[datetime, str]:
    """Return the names of the files that were delivered at these times. Only our own ingestion records them."""
    if not moments or not view.dataset.source:
        return {}
    audit_log = shared_records(view.project, view.session, "dq_audit_log")
    between = "dataset = :name AND run_timestamp >= :first AND run_timestamp <= :last"
    entries = audit_log.where(between, name=view.name, first=min(moments), last=max(moments))
    return {entry["run_timestamp"]: PurePosixPath(entry["delivery"]).name for entry in entries if entry["delivery"]}


def values_in(row: Row, columns: Sequence[str]) -> tuple[str | None, ...]:
    """Return the row's present value in each of these columns or fields."""
    cells = with_fields(current_cells(row), columns)
    return tuple(cells.get(column) for column in columns)


def waiting_rows(view: DatasetView, signature: str | None = None) -> Iterator[Row]:
    """Stream the waiting rows of one cause, or of all."""
    if signature is None:
        return view.tables.queue.read_full_rows(f"{WAITS_SQL} ORDER BY signature, key")
    return view.tables.queue.read_full_rows(f"{WAITS_SQL} AND signature = :signature ORDER BY key", signature=signature)


def waiting_rows_by_id(view: DatasetView, row_ids: Sequence[str]) -> list[Row]:
    """Return those of these rows that still wait, in no set order."""
    queue = view.tables.queue
    rows = queue.read_full_rows_by_id(row_ids) if len(row_ids) > MANY_IDS else queue.rows_by_id(row_ids)
    return [row for row in rows if row["status"] in WAITING]


def breaking_any(signatures: Sequence[str]) -> tuple[str, dict[str, str]]:
    """Return SQL for the rows that break one of these rules, and its parameters."""
    values = {f"signature_{index}": signature for index, signature in enumerate(signatures)}
    tests = [f"signature = :{name} OR array_contains(violations, :{name})" for name in values]
    return f"({' OR '.join(tests) or 'false'})", values


def rows_with_values(
    view: DatasetView, column: str, texts: Sequence[str], signatures: Sequence[str], limit: int
) -> list[Row]:
    """Return waiting rows that break one of these rules, and have one of these texts in the column."""
    breaking, values = breaking_any(signatures)
    row_ids = rows_that_may_hold(view.tables.queue, column, texts, f"{WAITS_SQL} AND {breaking}", order="", **values)
    rows = view.tables.queue.read_full_rows_by_id(list(row_ids))
    return list(islice((row for row in rows if values_in(row, [column])[0] in texts), limit))


def sample_with_suggestions(view: DatasetView, signatures: Sequence[str], size: int) -> list[Row]:
    """Return a random sample of the rows that break one of these rules, and carry a suggestion or a held fix."""
    breaking, values = breaking_any(signatures)
    carrying = f"SELECT row_id FROM {{table}} WHERE {WAITS_SQL} AND {breaking} AND {CARRIES_A_SUGGESTION}"
    lowest = view.tables.queue.query(f"{carrying} ORDER BY row_id LIMIT {int(size)}", **values)
    return _sorted_by_key(waiting_rows_by_id(view, [row["row_id"] for row in lowest]))


def page_of(view: DatasetView, signature: str, size: int, skip: int = 0) -> list[Row]:
    """Return some rows of a cause, in the order of their keys."""
    return _sorted_by_key(waiting_rows_by_id(view, _page_ids(view, signature, size, skip)))


def first_rows_of(view: DatasetView, signatures: Sequence[str], size: int) -> dict[str, list[Row]]:
    """Return the first page of each of these causes. One scan reads the rows of them all."""
    row_ids = [row_id for signature in signatures for row_id in _page_ids(view, signature, size, 0)]
    rows = _sorted_by_key(waiting_rows_by_id(view, row_ids))
    return {signature: [row for row in rows if row["signature"] == signature] for signature in signatures}


def sample_of(view: DatasetView, signature: str) -> list[Row]:
    """Return a random sample of a cause's rows, which is the same each time."""
    return _sorted_by_key(waiting_rows_by_id(view, _sample_ids(view, signature)))


def _page_ids(view: DatasetView, signature: str, size: int, skip: int) -> list[str]:
    return _ids_in_order(view, signature, f"key, row_id LIMIT {int(size)} OFFSET {int(skip)}")


def _sample_ids(view: DatasetView, signature: str) -> list[str]:
    """Return the lowest row ids of a cause. Ids are hashes, so that is a random sample."""
    return _ids_in_order(view, signature, f"row_id LIMIT {SAMPLE_ROWS}")


def _ids_in_order(view: DatasetView, signature: str, order: str) -> list[str]:
    """Sort only the ids, which stays quick however many rows wait."""
    sql = f"SELECT row_id FROM {{table}} WHERE {WAITS_SQL} AND signature = :signature ORDER BY {order}"
    return [row["row_id"] for row in view.tables.queue.query(sql, signature=signature)]


def _sorted_by_key(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row["key"], row["row_id"]))


def rows_by_review_id(view: DatasetView, review_ids: Sequence[str]) -> dict[str, Row]:
    """Return the rows with these review ids. Rows that no longer wait, or that a pass has changed, are left out.

    Say a sheet names a row as `rab12@4`, and an answer about another row then gives it a pass 5. Its id is now
    `rab12@5`. The old id still holds if pass 5 ran under the same rules, and left the row as it was.
    """
    rows = {row["row_id"]: row for row in waiting_rows_by_id(view, [row_id_in(name) for name in review_ids])}
    runs_after = cache(partial(_runs_under_same_rules, view))
    unchanged = {}
    for name in review_ids:
        row = rows.get(row_id_in(name))
        seen_in_pass = name.rpartition("@")[2]
        if row and (name == review_id(row) or _was_left_as_it_was(row, runs_after(seen_in_pass))):
            unchanged[name] = row
    return unchanged


def _runs_under_same_rules(view: DatasetView, pass_no: str) -> set[str]:
    """Return the ids of the runs after a pass, or none if the checks, playbook or references have changed since."""
    if not pass_no.isdecimal() or len(pass_no) > MAX_PASS_DIGITS:
        return set()
    passes = view.tables.journal.all(Opened, since_pass=int(pass_no))  # that pass itself comes first
    rules = {(each.inputs.checks, each.inputs.rules, each.inputs.references) for each in passes}
    return {each.run_id for each in passes[1:]} if len(rules) == 1 else set()


def _was_left_as_it_was(row: Row, run_ids: set[str]) -> bool:
    """Tell whether one of these runs handled the row last, and they neither changed it nor gave it a new cause."""
    was_changed = bool(row["proposed"]) or any(entry["run_id"] in run_ids for entry in row["history"] or ())
    return row["run_id"] in run_ids and not was_changed and row["signature"] in row["first_violations"]


def rows_with_key(view: DatasetView, key: Sequence[str], any_case: bool = False) -> list[Row]:
    """Return every quarantined row that has or had this key, oldest first. An empty part stands for null."""
    if len(key) != len(view.dataset.key):
        raise ReviewError(f"The key of {view.name} has these parts: {', '.join(view.dataset.key)}.")
    stored_key = json.dumps([part or None for part in key], separators=(",", ":"), ensure_ascii=False)
    sql = "SELECT row_id FROM {table} WHERE key = :key OR merged_key = :key"
    if any_case:
        sql = "SELECT row_id FROM {table} WHERE lower(key) = lower(:key) OR lower(merged_key) = lower(:key)"
    matches = view.tables.queue.query(sql, key=stored_key)
    return oldest_first(view.tables.queue.rows_by_id([match["row_id"] for match in matches]))


def oldest_first(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row["delivered_at"], row["status"] not in WAITING))
