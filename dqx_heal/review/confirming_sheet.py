"""The sheet on which a person marks suggestions as right or wrong."""

from pathlib import Path

from dqx_heal.healing.view import DatasetView
from dqx_heal.model.base import TextRow
from dqx_heal.model.fields import patched
from dqx_heal.model.reasons.words import in_words
from dqx_heal.review.confirming import MarksRecorded, RowToMark, find_rows_to_mark, record_marks, rows_to_mark
from dqx_heal.review.sheet_files import ID, MARK, read_marked_lines, write_sheet_file
from dqx_heal.review.spreadsheet import REASON, compare_with_export, exported_cells


def write_confirming_sheet(view: DatasetView, to: Path, most: int, max_error: float) -> int:
    """Write rows with our suggestions filled in, unmasked. Return how many there are."""
    rows = rows_to_mark(view, most, max_error)
    shown = [_cells_as_suggested(each) for each in rows]
    columns = list(dict.fromkeys(column for cells in shown for column in cells))
    lines = [
        [each.review_id, *map(cells.get, columns), _describe(each), ""] for each, cells in zip(rows, shown, strict=True)
    ]
    write_sheet_file(to, [ID, *columns, REASON, MARK], lines)
    return len(rows)


def import_confirming_sheet(
    view: DatasetView, file: Path, who: str, max_error: float, encoding: str = "utf-8"
) -> tuple[MarksRecorded, list[str]]:
    """Record a sheet's marks. Skip the lines that are marked `right` but were also edited, and say where they are."""
    marked = read_marked_lines(file, encoding)
    rows = find_rows_to_mark(view, list(marked))
    edited = {}
    for review_id, (line, is_right) in marked.items():
        if is_right and review_id in rows:
            edits, _ = compare_with_export(line, _cells_as_suggested(rows[review_id]), flagged=set())
            if edits:
                edited[review_id] = line.location
    marks = {review_id: is_right for review_id, (_, is_right) in marked.items() if review_id not in edited}
    return record_marks(view, marks, who, max_error), list(edited.values())


def _cells_as_suggested(each: RowToMark) -> TextRow:
    return patched(exported_cells(each.row), each.cells)


def _describe(each: RowToMark) -> str:
    """Say what each changed cell holds now, since the sheet shows only what it would become."""
    sentences = []
    for suggestion in each.suggestions:
        now = ", ".join(
            f"{column} is {value!r}" if value else f"{column} is empty" for column, value in suggestion.before.items()
        )
        sentences.append(": ".join(filter(None, [now, in_words(suggestion.why, sensitive=())])))
    return " | ".join(sentences)
