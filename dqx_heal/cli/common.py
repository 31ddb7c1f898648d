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
LONGEST_ID = 120

# Row values are never read as Rich markup.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def views(folder: Path, names: Sequence[str] | None) -> "list[DatasetView]":
    from dqx_heal.healing.view import DatasetView
    from dqx_heal.lakehouse.discovery import discover
    from dqx_heal.lakehouse.session import start_spark
    from dqx_heal.settings.project import load_project

    declared = load_project(folder)
    project, _ = discover(declared, lambda: start_spark(declared))
    return [DatasetView(project, name, lambda: start_spark(project)) for name in project.select(names or ())]


@contextmanager
def holding(folder: Path, name: str) -> "Iterator[tuple[DatasetView, Writer]]":
    """For a command that writes: releases the dataset's lock at the end."""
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


def _cell(value: Any) -> Text:
    if isinstance(value, Mapping):
        value = "\n".join(f"{name}: {'null' if item is None else repr(item)}" for name, item in value.items())
    elif isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    text = "" if value is None else f"{value:,}" if type(value) is int else str(value)
    return Text("".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text))


def print_table(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    if not rows:
        return
    cells = [[Text(name) for name in rows[0]], *([*map(_cell, row.values())] for row in rows)]
    widths = _widths([[cell.plain for cell in column] for column in zip(*cells, strict=True)])
    table = Table(title=Text(title), title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False)
    for name, value, width in zip(cells[0], rows[0].values(), widths, strict=True):
        table.add_column(
            name, justify="right" if isinstance(value, int | float) else "left", overflow="fold", width=width
        )
    for row in cells[1:]:
        table.add_row(*row)
    table.width = sum(widths) + 3 * len(widths) - 1
    out.print(table, crop=False)


def _widths(columns: list[list[str]]) -> list[int]:
    """Text wraps to fit the terminal, but only between words, so that an id stays whole and can be copied."""
    widths = [max(1, *(cell_len(line) for text in column for line in text.split("\n"))) for column in columns]
    floors = [min(LONGEST_ID, max([1, *map(cell_len, " ".join(column).split())])) for column in columns]
    widths = [min(width, max(out.width, floor)) for width, floor in zip(widths, floors, strict=True)]
    while sum(widths) + 3 * len(widths) - 1 > out.width and widths != floors:
        widths[max(range(len(widths)), key=lambda place: widths[place] - floors[place])] -= 1
    return widths
