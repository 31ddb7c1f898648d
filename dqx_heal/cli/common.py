"""Options and output that the commands share."""

import getpass
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from uuid import uuid4

import typer
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from dqx_heal.healing.view import DatasetView
    from dqx_heal.healing.writer import Writer

ProjectDir = Annotated[Path, typer.Option("--project", help="The folder with dqx_heal.yaml.")]
Datasets = Annotated[list[str] | None, typer.Argument(help="All, unless some are named.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HERE = Path()
LONGEST_ID = 120  # characters; a longer word may be broken across lines
COLUMN_GAP = 3
TABLE_EDGES = 2  # Rich draws one space on either side

# Row values are never read as Rich markup.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def views(folder: Path, names: Sequence[str] | None) -> "list[DatasetView]":
    """Load the project, and return a view of each named dataset, or of all."""
    from dqx_heal.healing.view import DatasetView
    from dqx_heal.lakehouse.discovery import discover
    from dqx_heal.lakehouse.session import start_spark
    from dqx_heal.settings.project import load_project

    declared = load_project(folder)
    project, _skipped_tables = discover(declared, lambda: start_spark(declared))
    return [DatasetView(project, name, lambda: start_spark(project)) for name in project.select(names or ())]


@contextmanager
def holding(folder: Path, name: str) -> "Iterator[tuple[DatasetView, Writer]]":
    """Open a dataset for a command that writes to its journal, and release its lock afterwards."""
    from dqx_heal.healing.writer import Writer

    [view] = views(folder, [name])
    writer = Writer.of(view.tables, str(uuid4()))
    try:
        yield view, writer
    finally:
        writer.release()


def current_user() -> str:
    return getpass.getuser()


def print_json(content: object) -> None:
    from dqx_heal.review.export import to_json

    print(to_json(content, indent=2))


def print_table(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Print rows that all have the same keys. An empty table prints nothing."""
    if not rows:
        return
    header = list(rows[0])
    body = [[_format_cell(value) for value in row.values()] for row in rows]
    widths = _fit_widths([list(column) for column in zip(header, *body, strict=True)])
    table = Table(title=Text(title), title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False)
    for name, width in zip(header, widths, strict=True):
        is_number = isinstance(rows[0][name], int | float)
        table.add_column(Text(name), justify="right" if is_number else "left", overflow="fold", width=width)
    for cells in body:
        table.add_row(*map(Text, cells))
    table.width = _table_width(widths)
    out.print(table, crop=False)


def _format_cell(value: Any) -> str:
    """Return a value as text, with control characters escaped so that they cannot act on the terminal."""
    if value is None:
        text = ""
    elif isinstance(value, Mapping):
        text = "\n".join(f"{name}: {'null' if item is None else repr(item)}" for name, item in value.items())
    elif isinstance(value, list | tuple):
        text = ", ".join(map(str, value))
    else:
        text = f"{value:,}" if type(value) is int else str(value)
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def _table_width(widths: list[int]) -> int:
    return sum(widths) + COLUMN_GAP * (len(widths) - 1) + TABLE_EDGES


def _fit_widths(columns: list[list[str]]) -> list[int]:
    """Narrow the columns to fit the terminal, but never below their longest word, so that an id can be copied."""
    narrowest = [min(LONGEST_ID, _longest(" ".join(column).split())) for column in columns]
    widths = [
        min(_longest("\n".join(column).split("\n")), max(out.width, minimum))
        for column, minimum in zip(columns, narrowest, strict=True)
    ]
    while _table_width(widths) > out.width and widths != narrowest:
        roomiest = max(range(len(widths)), key=lambda index: widths[index] - narrowest[index])
        widths[roomiest] -= 1
    return widths


def _longest(texts: list[str]) -> int:
    return max([1, *map(cell_len, texts)])
