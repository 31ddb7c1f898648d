"""Reading one file of any format to its end, into batches on disk. It needs no JVM, and little memory."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import types as T

from dqx_heal.errors import SourceError, first_line
from dqx_heal.lakehouse.text import Types
from dqx_heal.sources.batches import Batch, Reading, require_distinct
from dqx_heal.sources.files import File, opened
from dqx_heal.sources.names import plain

READERS = {"csv": "csv_files", "json": "json_files", "parquet": "parquet_files", "workbook": "workbooks"}


@dataclass
class Rows:
    """A file's rows. A column holds text, or the values of its Parquet type."""

    format: str = ""
    types: Types = field(default_factory=dict)
    count: int = 0
    serial_dates: bool = True
    parts: list[Path] = field(default_factory=list)

    def batches(self) -> Iterator[pa.Table]:
        """Each with every column."""
        for part in self.parts:
            with pq.ParquetFile(part) as file:
                rows = file.read()
            present, blank = set(rows.column_names), pa.nulls(rows.num_rows, pa.string())
            yield pa.table({name: rows[name] if name in present else blank for name in self.types})


def read_rows(
    file: File, reading: Reading, spool: Path, partition: Mapping[str, str | None] = {}, batches: int | None = None
) -> Rows:
    """All rows of a local file, or its first `batches`, kept under `spool`. An error gives the cause alone."""
    rows, folder = Rows(), Path(tempfile.mkdtemp(dir=spool))
    for rows.format, batch in islice(_batches(file, reading), batches):
        own = set(map(plain, batch.types))
        added = {name: value for name, value in partition.items() if plain(name) not in own}
        rows.types = {**batch.types, **dict.fromkeys(added, T.StringType())}
        rows.serial_dates = batch.serial_dates
        if table := batch.rows:
            for name, value in added.items():
                table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), table.num_rows))
            rows.parts.append(folder / f"{len(rows.parts)}.parquet")
            rows.count += table.num_rows
            pq.write_table(table, rows.parts[-1])
    require_distinct(rows.types)
    return rows


def _batches(file: File, reading: Reading) -> Iterator[tuple[str, Batch]]:
    try:
        with opened(file) as (kind, content):
            if Path(file.path).stat().st_size:
                reader = import_module(f"dqx_heal.sources.{READERS[kind]}")  # openpyxl is slow to import
                yield from ((kind, batch) for batch in reader.read(content, reading))
    except SourceError:
        raise
    except UnicodeEncodeError as error:
        raise SourceError("it holds half of a character (a lone surrogate), which cannot be stored.") from error
    except UnicodeError as error:
        raise SourceError(f"it is not {reading.encoding} text. Set the right `encoding` ({error}).") from error
    except Exception as error:  # on a damaged file the libraries raise nearly any type, and the other files must land
        raise SourceError(f"it cannot be read, and may be damaged or cut off: {first_line(error)}") from error


def read_table(path: Path, reading: Reading) -> pa.Table:
    """A small file, whole and in memory."""
    with tempfile.TemporaryDirectory() as spool:
        try:
            rows = read_rows(File(str(path)), reading, Path(spool))
        except SourceError as error:
            raise SourceError(f"{path}: {error}") from error
        blank = pa.schema(dict.fromkeys(rows.types, pa.string())).empty_table()
        return pa.concat_tables(list(rows.batches()) or [blank])
