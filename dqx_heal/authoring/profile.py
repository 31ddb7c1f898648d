"""Profiles a user's files: a sample of their rows, a type for each column, and the cells that do not fit it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import pyarrow as pa
from pyspark.sql import types as T

from dqx_heal.authoring.draft_types import fits_type, propose_type
from dqx_heal.lakehouse.text import Types
from dqx_heal.sources.conventions import ColumnSpelling, conventions_of
from dqx_heal.sources.reading import DOUBTFUL_COLUMNS, LINE_NUMBER, Rows

SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 1_000_000
SAMPLE_BYTES = 50_000_000
MAX_UNREAD_DATES = 0.1  # beyond this share, the file does not show the order of day and month

Values = list[str | None]
Files = Mapping[str, Rows]  # by name


@dataclass(frozen=True)
class DraftSample:
    """A sample of the rows. Nested and binary columns have a type, and no values."""

    types: Types
    values: dict[str, Values]  # in their plain spelling, and None where a cell is empty or does not fit its type
    misfits: dict[str, dict[int, str]]  # the cells that do not fit, by column and sampled row
    locations: list[str]  # where each sampled row is, such as "line 12"
    total: int  # of rows, sampled or not

    @property
    def sampled(self) -> int:
        return len(self.locations)


def profile_of(files: Files, key: Sequence[str]) -> DraftSample:
    """Sample the files, and propose a type for each column of text. The key stays text."""
    first_file = next(iter(files.values()))
    types = {name: T.StringType() if kind == T.NullType() else kind for name, kind in first_file.types.items()}
    values, locations, total = _sample(files, [name for name, kind in types.items() if not _is_nested_or_binary(kind)])
    untyped = [name for name in values if types[name] == T.StringType() and name not in key]
    if first_file.format != "parquet":
        types |= {name: propose_type(name, values[name]) for name in untyped}
    conventions = conventions_of(first_file, types)
    misfits = {}
    for name in untyped:
        if types[name] == T.StringType():
            continue
        spellings, unfit = _read_column(values[name], types[name], conventions.get(name))
        if isinstance(types[name], T.DateType | T.TimestampType) and len(unfit) > MAX_UNREAD_DATES * len(locations):
            types[name] = T.StringType()
        else:
            values[name] = spellings
            misfits[name] = unfit
    return DraftSample(types, values, misfits, locations, total)


def _is_nested_or_binary(kind: T.DataType) -> bool:
    return isinstance(kind, T.StructType | T.ArrayType | T.MapType | T.BinaryType)


def _sample(files: Files, columns: list[str]) -> tuple[dict[str, Values], list[str], int]:
    """Return evenly spread rows, where each of them is, and the number of all rows."""
    most_rows = min(SAMPLE_ROWS, SAMPLE_CELLS // max(len(columns), 1))
    step = max(  # we take one row in so many
        ceil(sum(rows.count for rows in files.values()) / most_rows),
        ceil(sum(rows.unpacked_bytes for rows in files.values()) / SAMPLE_BYTES),
    )
    values: dict[str, Values] = {name: [] for name in columns}
    locations = []
    total = 0
    for file_name, rows in files.items():
        rows_before_file = total
        of_file = f" of {file_name}" if len(files) > 1 else ""
        for batch in rows.table_rows():
            first_index = -total % step  # so that the steps carry on from the batch before
            indexes = range(first_index, batch.num_rows, step)
            sampled = batch.take(pa.array(indexes, pa.int64()))
            for name, texts in _trusted_texts(sampled, columns).items():
                values[name] += texts
            if LINE_NUMBER in sampled.column_names:
                locations += [f"line {number}{of_file}" for number in sampled[LINE_NUMBER].to_pylist()]
            else:
                locations += [f"row {total - rows_before_file + index + 1}{of_file}" for index in indexes]
            total += batch.num_rows
    return values, locations, total


def _trusted_texts(rows: pa.Table, columns: list[str]) -> dict[str, Values]:
    """Return the cells as text, with None for those that the file's reader doubts."""
    texts = {name: rows[name].cast(pa.string()).to_pylist() for name in columns}
    if DOUBTFUL_COLUMNS in rows.column_names:
        for index, names in enumerate(rows[DOUBTFUL_COLUMNS].to_pylist()):
            for name in texts.keys() & set(names or ()):
                texts[name][index] = None
    return texts


def _read_column(texts: Values, kind: T.DataType, convention: ColumnSpelling | None) -> tuple[Values, dict[int, str]]:
    """Read the texts as ingestion will. Return their plain spellings, and the texts that fit no value of the type."""
    respelt = convention.respelt(pa.chunked_array([texts], pa.string())).to_pylist() if convention else texts
    values: Values = []
    misfits = {}
    for row, (text, other_spelling) in enumerate(zip(texts, respelt, strict=True)):
        plain = text if other_spelling is None else other_spelling
        if text is not None and not fits_type(plain or "", kind):
            misfits[row] = text
            plain = None
        values.append(plain)
    return values, misfits
