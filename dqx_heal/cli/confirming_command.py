"""`dqx-heal review confirm`: mark a sample of suggestions right or wrong, so that their whole group may merge."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dqx_heal.cli.common import HERE, AsJson, ProjectDir, out, print_json, print_table, views
from dqx_heal.cli.learning import FromSheet, ToSheet
from dqx_heal.cli.reviewing import Who
from dqx_heal.errors import ReviewError
from dqx_heal.judgement.thresholds import MAX_ERROR

if TYPE_CHECKING:
    from dqx_heal.healing.view import DatasetView
    from dqx_heal.review.confirming import Progress

app = typer.Typer()


@app.command()
def confirm(
    dataset: str,
    who: Who,
    rows: Annotated[int, typer.Option(min=1, max=10_000, help="With --to: how many rows to write at most.")] = 80,
    to: ToSheet = None,
    marked_sheet: FromSheet = None,
    max_error: Annotated[float, typer.Option(help="The share of a released group that may be wrong.")] = MAX_ERROR,
    encoding: str = "utf-8",
    project: ProjectDir = HERE,
    as_json: AsJson = False,
) -> None:
    """Mark a sample of our suggestions right or wrong, so that their whole group may merge."""
    from dqx_heal.review.confirming import group_progress
    from dqx_heal.review.confirming_sheet import write_confirming_sheet

    if to and marked_sheet:
        raise ReviewError("Give either --to or --from.")
    [view] = views(project, [dataset])
    if to:
        written = write_confirming_sheet(view, to, rows, max_error)
        advice = "Write right or wrong under _mark, from the top down, and read it back with --from."
        out.print(f"Wrote {written} rows to {to}. {advice}" if written else "No suggestion waits.", soft_wrap=True)
        return
    messages = _import_marks(view, marked_sheet, who, max_error, encoding) if marked_sheet else []
    groups = group_progress(view, max_error)
    if as_json:
        print_json([asdict(group) for group in groups])
        return
    print_table("Groups of suggestions", [_as_line(group) for group in groups])
    next_step = f"Next: dqx-heal review confirm {dataset} --to marks.csv" if groups else "No suggestion waits."
    for message in messages or [next_step]:
        out.print(message, soft_wrap=True)


def _import_marks(view: "DatasetView", sheet: Path, who: str, max_error: float, encoding: str) -> list[str]:
    from dqx_heal.review.confirming_sheet import import_confirming_sheet

    recorded, edited = import_confirming_sheet(view, sheet, who, max_error, encoding)
    messages = [
        f"{line} is skipped: it says right, but its cells are not our suggestion. To edit a row, use `review export`."
        for line in edited
    ]
    if recorded.stale:
        messages.append(f"{recorded.stale} marks are skipped: their rows were marked, decided or changed since.")
    messages.append(f"Recorded {recorded.right} right and {recorded.wrong} wrong.")
    messages += [
        f"Released {len(release.row_ids):,} more rows. To take them back: dqx-heal review undo {view.name} {release.id}"
        for release in recorded.released
    ]
    return [*messages, "The next heal merges them."] if recorded.right or recorded.released else messages


def _as_line(group: "Progress") -> dict[str, object]:
    if group.fix_id:
        state = f"released as fix {group.fix_id}"
    elif group.marks_needed is None:
        state = "too few rows to release; mark them one by one"
    else:
        state = f"needs {group.marks_needed} more right marks"
    percent = math.ceil(1000 * group.error_bound) / 10 if group.marked else None  # rounded up to one decimal
    error = "unknown" if percent is None else f"at most {percent:g}%"
    counts = {"rows": group.rows, "marked": group.marked, "wrong": group.wrong}
    return {"group": group.group, **counts, "error": error, "state": state}
