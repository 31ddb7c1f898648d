"""Builds Bronze's rows from a file's lines: the cells as delivered, plus columns that say how to read them."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from dqx_heal.lakehouse.text import Types
from dqx_heal.sources.conventions import ColumnSpelling
from dqx_heal.sources.reading import DOUBTFUL_COLUMNS, TEXT_BESIDE, WHY_DOUBTFUL, WHY_NOT_A_ROW, Rows
from dqx_heal.values.evidence import IN_DOUBT
from dqx_heal.values.missing import is_missing_marker

READ_AS = "_read_as"  # by column: the text to cast instead ("1234.5" for "1.234,5"), or IN_DOUBT for a person
NOT_A_ROW = "_not_a_row"  # why the line stays in Bronze
BESIDE = "_beside"  # the text that stood to the right of the table


def bronze_batches(
    rows: Rows, names: Mapping[str, str], types: Types, conventions: Mapping[str, ColumnSpelling]
) -> Iterator[pa.Table]:
    """Yield the lines under our column names, and delete each temporary file of lines after use.

    `names` maps the file's names to ours, and `types` has those of the file's columns that are loaded into Silver.
    A batch has READ_AS, NOT_A_ROW and BESIDE only if one of its lines needs them.
    """
    for lines, part in zip(rows.all_lines(), rows.parts, strict=True):
        columns = {our_name: lines[name] for name, our_name in names.items()}
        if spellings := _texts_to_cast(lines, types, conventions):
            columns[READ_AS] = _as_map({names[name]: texts for name, texts in spellings.items()}, lines.num_rows)
        for remark, our_name in [(WHY_NOT_A_ROW, NOT_A_ROW), (TEXT_BESIDE, BESIDE)]:
            if remark in lines.column_names:
                columns[our_name] = lines[remark]
        yield pa.table(columns)
        part.unlink()


def _texts_to_cast(
    lines: pa.Table, types: Types, conventions: Mapping[str, ColumnSpelling]
) -> dict[str, pa.ChunkedArray]:
    """Return, for each column that has any, the texts that the cast must read in place of the cells."""
    spellings = {name: convention.respelt(lines[name]) for name, convention in conventions.items()}
    if DOUBTFUL_COLUMNS in lines.column_names:
        doubtful = _doubtful_columns(lines, types)
        nulls = pa.chunked_array([pa.nulls(lines.num_rows, pa.string())])
        for name in sorted({name for row in doubtful for name in row or ()}):
            is_doubtful = pa.array([name in (row or ()) for row in doubtful])
            spellings[name] = pc.if_else(is_doubtful, IN_DOUBT, spellings.get(name, nulls))
    return {name: texts for name, texts in spellings.items() if texts.null_count < len(texts)}


def _doubtful_columns(lines: pa.Table, types: Types) -> list[list[str] | None]:
    """Return, for each line, the columns that the cast must read as IN_DOUBT.

    A doubtful line must reach a person. IN_DOUBT quarantines it, but a heal may then repair a number or a date
    and merge the line. It never repairs such a string. So we choose one string column, or else all filled ones.
    """
    doubtful: list[list[str] | None] = lines[DOUBTFUL_COLUMNS].to_pylist()
    if WHY_DOUBTFUL not in lines.column_names:
        return doubtful
    indexes = pc.indices_nonzero(lines[WHY_DOUBTFUL].is_valid())
    for index, cells in zip(indexes.to_pylist(), lines.select(list(types)).take(indexes).to_pylist(), strict=True):
        filled = [name for name, text in cells.items() if text is not None]
        strings = [name for name in filled if types[name] == T.StringType() and not is_missing_marker(cells[name])]
        marked = doubtful[index] or []
        if not set(marked) & set(strings):
            doubtful[index] = marked + (strings[-1:] or filled)  # the last, since the first is often the key
    return doubtful


def _as_map(columns: Mapping[str, pa.ChunkedArray], row_count: int) -> pa.MapArray:
    """Turn columns into one map for each row, without the nulls."""
    is_filled = np.column_stack([texts.is_valid().to_numpy() for texts in columns.values()])
    row_index, column_index = np.nonzero(is_filled)
    all_texts = pa.concat_arrays([texts.combine_chunks() for texts in columns.values()])  # the columns end to end
    keys = pa.array(list(columns)).take(column_index)
    values = all_texts.take(column_index * row_count + row_index)
    offsets = pa.array(np.concatenate([[0], is_filled.sum(axis=1).cumsum()]), pa.int32())
    return pa.MapArray.from_arrays(offsets, keys, values)
