"""Reads one file of any format to its end, into batches on disk. It needs no JVM, and little memory."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import types as T

from dqx_heal.errors import SourceError, first_line
from dqx_heal.lakehouse.text import Types
from dqx_heal.sources import limits
from dqx_heal.sources.batches import Batch, ReadAgainError, ReadOptions, require_distinct
from dqx_heal.sources.files import File, open_unpacked
from dqx_heal.sources.formats import FORMATS
from dqx_heal.sources.names import comparable_name

MAX_NOTICES = 10  # for one file

# What a Batch says about its rows is kept in columns beside the cells. No column's name starts with a space.
LINE_NUMBER = " line number"
DOUBTFUL_COLUMNS = " doubtful columns"
WHY_DOUBTFUL = " why doubtful"
WHY_NOT_A_ROW = " why no row"
TEXT_BESIDE = " text beside"
_REMARKS = (LINE_NUMBER, DOUBTFUL_COLUMNS, WHY_DOUBTFUL, WHY_NOT_A_ROW, TEXT_BESIDE)


@dataclass
class Rows:
    """A file's rows, on disk. A column holds text, or the values of its Parquet type."""

    format: str = ""
    types: Types = field(default_factory=dict)
    count: int = 0  # of lines kept, also those that are no rows of the table
    unpacked_bytes: int = 0
    serial_dates: bool = True  # whether a date like `46023` counts days from 1900, as in all but old Mac workbooks
    numbers_in_text: set[str] = field(default_factory=set)  # columns with a number as text, beside real numbers
    notices: list[str] = field(default_factory=list)
    parts: list[Path] = field(default_factory=list)  # a Parquet file for each batch

    def all_lines(self) -> Iterator[pa.Table]:
        """Yield every line, also those that are not rows, with all the file's columns and any remark columns."""
        for part in self.parts:
            with pq.ParquetFile(part) as file:
                lines = file.read()
            stored = set(lines.column_names)
            nulls = pa.nulls(lines.num_rows, pa.string())
            cells = {name: lines[name] if name in stored else nulls for name in self.types}
            yield pa.table(cells | {name: lines[name] for name in _REMARKS if name in stored})

    def table_rows(self) -> Iterator[pa.Table]:
        """Yield the lines that are rows of the table, with their remarks."""
        for lines in self.all_lines():
            yield lines.filter(lines[WHY_NOT_A_ROW].is_null()) if WHY_NOT_A_ROW in lines.column_names else lines

    def batches(self) -> Iterator[pa.Table]:
        """Yield the cells of the table's rows."""
        for rows in self.table_rows():
            yield rows.select(list(self.types))


def read_rows(
    file: File,
    options: ReadOptions,
    spool: Path,
    partition: Mapping[str, str | None] = {},
    max_batches: int | None = None,
) -> Rows:
    """Read a local file, up to `max_batches`, into a folder under `spool`. An error does not name the file.

    `partition` holds the columns that the file's folders give it.
    """
    rows = Rows()
    folder = Path(tempfile.mkdtemp(dir=spool))
    try:
        for file_format, batch in islice(_read_batches(file, options), max_batches):
            rows.format = file_format
            _store(_with_partition(batch, partition), rows, folder)
            bytes_if_all_empty = limits.ARROW_BYTES_PER_CELL * rows.count * len(rows.types)
            limits.require_modest_growth(max(rows.unpacked_bytes, bytes_if_all_empty), Path(file.path).stat().st_size)
    except ReadAgainError as again:  # the reader found midway that it needs other options, as for `\"` in a CSV file
        return read_rows(file, again.options, spool, partition, max_batches)
    require_distinct(rows.types)
    if len(rows.notices) > MAX_NOTICES:
        rows.notices[MAX_NOTICES:] = [f"there are {len(rows.notices) - MAX_NOTICES:,} more such remarks."]
    return rows


def read_table(path: Path, options: ReadOptions) -> pa.Table:
    """Read a small file into memory, with every filled line as a row."""
    with tempfile.TemporaryDirectory() as spool:
        try:
            rows = read_rows(File(str(path)), replace(options, verbatim=True), Path(spool))
        except SourceError as error:
            raise SourceError(f"{path}: {error}") from error
        no_rows = pa.schema(dict.fromkeys(rows.types, pa.string())).empty_table()
        return pa.concat_tables(list(rows.batches()) or [no_rows])


def _read_batches(file: File, options: ReadOptions) -> Iterator[tuple[str, Batch]]:
    try:
        with open_unpacked(file) as (file_format, content):
            if Path(file.path).stat().st_size:
                for batch in import_module(FORMATS[file_format].module).read(content, options):
                    yield file_format, batch
    except (SourceError, ReadAgainError):
        raise
    except UnicodeEncodeError as error:
        raise SourceError("it holds half of a character (a lone surrogate), which cannot be stored.") from error
    except UnicodeError as error:
        raise SourceError(f"it is not {options.encoding} text. Set the right `encoding` ({error}).") from error
    except Exception as error:  # on a damaged file the libraries raise nearly any type, and the other files must land
        raise SourceError(f"it cannot be read, and may be damaged or cut off: {first_line(error)}") from error


def _with_partition(batch: Batch, partition: Mapping[str, str | None]) -> Batch:
    """Add the columns that the file's folders give it, unless it has them."""
    names_in_file = set(map(comparable_name, batch.types))
    table = batch.rows
    types = dict(batch.types)
    for name, value in partition.items():
        if comparable_name(name) not in names_in_file:
            types[name] = T.StringType()
            table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), table.num_rows))
    return replace(batch, rows=table, types=types)


def _store(batch: Batch, rows: Rows, folder: Path) -> None:
    rows.types = batch.types
    rows.serial_dates = batch.serial_dates
    rows.numbers_in_text.update(batch.numbers_in_text)
    rows.notices += batch.notices
    table = batch.rows
    if not table.num_rows:
        return
    rows.count += table.num_rows
    rows.unpacked_bytes += table.nbytes
    if batch.line_numbers:
        table = table.append_column(LINE_NUMBER, pa.array(batch.line_numbers, pa.int64()))
    remarks: dict[str, Mapping[int, object]] = {
        DOUBTFUL_COLUMNS: batch.untrusted_cells,
        WHY_DOUBTFUL: batch.doubtful_lines,
        WHY_NOT_A_ROW: batch.not_rows,
        TEXT_BESIDE: batch.beside,
    }
    for name, by_row in remarks.items():
        if by_row:
            table = table.append_column(name, pa.array([by_row.get(index) for index in range(table.num_rows)]))
    rows.parts.append(folder / f"{len(rows.parts)}.parquet")
    pq.write_table(table, rows.parts[-1])
