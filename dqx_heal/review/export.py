"""Writes a dataset's target and queue as JSON Lines. Nothing in them is masked."""

import json
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.review.masking import Mask


def to_json(content: object, indent: int | None = None) -> str:
    return json.dumps(content, default=_as_json_text, ensure_ascii=False, indent=indent)


def _as_json_text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)


def export(view: DatasetView, to: Path) -> dict[str, int]:
    """Write `target.jsonl` and `queue.jsonl` under `to/DATASET`, even if empty. Return the rows in each."""
    folder = to / view.name
    folder.mkdir(parents=True, exist_ok=True)
    with_reasons_in_words = Mask(view, show_sensitive=True).queue_row  # this mask hides nothing
    queue_rows = map(with_reasons_in_words, view.tables.queue.read_full_rows())
    return {
        "target": _write_lines(view.tables.target.stream("SELECT * FROM {table}"), folder / "target.jsonl"),
        "queue": _write_lines(queue_rows, folder / "queue.jsonl"),
    }


def _write_lines(rows: Iterable[Row], file: Path) -> int:
    count = 0
    with file.open("w", encoding="utf-8") as lines:
        for row in rows:
            lines.write(to_json(row) + "\n")
            count += 1
    return count
