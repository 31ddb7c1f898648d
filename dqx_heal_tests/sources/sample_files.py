"""Builds small files, and shows what reading them gave."""

import io
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from openpyxl import Workbook

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.ddl import parse_schema
from dqx_heal.lakehouse.text import types_of
from dqx_heal.settings.project import load_project
from dqx_heal.sources.batches import ReadOptions
from dqx_heal.sources.bronze_rows import NOT_A_ROW, READ_AS, bronze_batches
from dqx_heal.sources.conventions import conventions_of
from dqx_heal.sources.files import File
from dqx_heal.sources.reading import read_rows
from dqx_heal_tests.support.lake import check

ANN = [{"id": "1", "name": "Ann"}]
BOTH = [*ANN, {"id": "2", "name": "Bo"}]


def project(folder, files, checked="id", **dataset):
    for name, content in files.items():
        (folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "in" / name).write_bytes(content.encode() if isinstance(content, str) else content)
    dataset = {k: v for k, v in ({"source": "in", "key": "id", "checks": "checks.yaml"} | dataset).items() if v}
    (folder / "dqx_heal.yaml").write_text(yaml.safe_dump({"datasets": {"t": dataset}}))
    (folder / "checks.yaml").write_text(yaml.safe_dump([check("present", "is_not_null", column=checked)]))
    return DatasetView(load_project(folder), "t", lambda: pytest.fail("Spark was asked for"))


def rows_of(intake):
    """As the casts will see them, without nulls and our own columns."""
    rows = sorted(
        (row for table in intake.spool.tables() for row in table.to_pylist()), key=lambda r: r["_ingested_at"]
    )
    rows = [row | dict(row.get(READ_AS) or {}) for row in rows]
    return [{name: cell for name, cell in row.items() if name[0] != "_" and cell is not None} for row in rows]


def workbook(formats=(), merged=(), **sheets):
    book, saved = Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell, shown_as in dict(formats).items():
            sheet[cell].number_format = shown_as
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(saved)
    return saved.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), saved := io.BytesIO())
    return saved.getvalue()


def zipped(**members):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return saved.getvalue()


def lines_of(folder, name, content, expected=("id",), schema="", earlier={}):  # noqa: B006
    """Read one file. Return its notices, and each line as a list: `?` is a cell in doubt, `left out` no row."""
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    rows = read_rows(File(str(folder / name)), ReadOptions(expected=expected), folder)
    types = types_of(parse_schema(schema)) if schema else {}
    conventions = conventions_of(rows, types, earlier)
    lines = []
    for batch in bronze_batches(rows, {column: column for column in rows.types}, types or rows.types, conventions):
        for line in batch.to_pylist():
            cells = line | {column: text or "?" for column, text in line.get(READ_AS) or ()}
            lines.append("left out" if line.get(NOT_A_ROW) else [cells[column] for column in rows.types])
    return rows.notices, lines
