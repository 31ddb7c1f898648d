"""Finds out how a file writes each number and date column, and rewrites cells for a cast: `1.234,5` as `1234.5`.

`dqx_heal.values` makes every decision. This module feeds it from Arrow batches, and keeps plain cells out of Python.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from dqx_heal.lakehouse.text import Types
from dqx_heal.model.base import Model
from dqx_heal.sources.formats import FORMATS
from dqx_heal.sources.reading import Rows
from dqx_heal.values.date_proof import ISO_PATTERN, DateEvidence, DateProof
from dqx_heal.values.number_proof import DECIMAL_PATTERN, WHOLE_PATTERN, NumberEvidence, NumberProof
from dqx_heal.values.numbers import POINT

_DATE_TYPES = T.DateType | T.TimestampType | T.TimestampNTZType


class ColumnEvidence(Model):
    """What a column's values showed about its spelling. Add it up over deliveries, and keep it for the next."""

    numbers: NumberEvidence = NumberEvidence()
    dates: DateEvidence = DateEvidence()

    def __add__(self, other: "ColumnEvidence") -> "ColumnEvidence":
        return ColumnEvidence(numbers=self.numbers + other.numbers, dates=self.dates + other.dates)


@dataclass(frozen=True)
class ColumnSpelling:
    """How one column of one file is spelt."""

    evidence: ColumnEvidence  # from this file alone
    proof: NumberProof | DateProof
    plain_pattern: str  # matches the cells that a cast reads rightly as they are

    def respelt(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Return the plain spelling of each cell that needs one, and null for the others."""
        if pa.types.is_floating(cells.type):
            return _whole_floats_as_text(cells)
        texts = pc.unique(_not_matching(cells, self.plain_pattern))
        spellings = []
        for text in texts.to_pylist():
            plain = self.proof.read(text)
            spellings.append(None if plain == text else plain)
        return pa.array(spellings, pa.string()).take(pc.index_in(cells, texts))


def conventions_of(rows: Rows, types: Types, earlier: Mapping[str, ColumnEvidence] = {}) -> dict[str, ColumnSpelling]:
    """Return the convention of each number and date column. `types` and `earlier` go by the file's column names.

    A cell such as `1.500` has two readings. The evidence for one is the rest of its column, that column in `earlier`
    deliveries and, for numbers, the file's other columns.
    """
    types = {name: kind for name, kind in types.items() if _needs_a_convention(rows, name, kind)}
    evidence = dict.fromkeys(types, ColumnEvidence())
    for batch in rows.batches() if types else ():
        for name, kind in types.items():
            if pa.types.is_string(batch[name].type):
                evidence[name] += _count_evidence(batch[name], kind)

    past = {name: earlier.get(name, ColumnEvidence()) for name in types}
    # What each column tells the others about the decimal mark. Its whole numbers tell them nothing.
    shared = {name: (evidence[name] + past[name]).numbers.model_copy(update={"whole": {}}) for name in types}
    all_columns = sum(shared.values(), NumberEvidence())

    def convention(name: str, kind: T.DataType) -> ColumnSpelling:
        if isinstance(kind, _DATE_TYPES):
            dates = DateProof(evidence[name].dates, past[name].dates, rows.serial_dates)
            return ColumnSpelling(evidence[name], dates, dates.plain_pattern)
        numbers = NumberProof(
            column=evidence[name].numbers,
            earlier=past[name].numbers,
            other_columns=all_columns - shared[name],
            scale=_scale(kind),
            format_uses_point=FORMATS[rows.format].has_numbers,
            has_quoted_numbers=name in rows.numbers_in_text,
        )
        return ColumnSpelling(evidence[name], numbers, numbers.plain_pattern)

    return {name: convention(name, kind) for name, kind in types.items()}


def _needs_a_convention(rows: Rows, name: str, kind: T.DataType) -> bool:
    """Return whether the column is to be a number or a date, and is text. Floats that are to be whole count too."""
    if not isinstance(kind, T.NumericType | _DATE_TYPES):
        return False
    if rows.format != "parquet" or isinstance(rows.types[name], T.StringType):
        return True
    return _scale(kind) == 0 and isinstance(rows.types[name], T.FloatType | T.DoubleType)


def _scale(kind: T.DataType) -> int | None:
    """Return how many decimals the type holds, or None if it has no fixed number."""
    if isinstance(kind, T.DecimalType):
        return kind.scale
    return 0 if isinstance(kind, T.IntegralType) else None


def _count_evidence(cells: pa.ChunkedArray, kind: T.DataType) -> ColumnEvidence:
    if isinstance(kind, _DATE_TYPES):
        return ColumnEvidence(dates=_count_dates(cells.drop_null()))
    return ColumnEvidence(numbers=_count_numbers(cells.drop_null()))


def _count_numbers(cells: pa.ChunkedArray) -> NumberEvidence:
    """Count plain cells such as `12` and `1.5` in Arrow, and only the others in Python.

    Whole numbers are counted by their length, since beside `750`, unlike beside `7`, `1.500` may be fifteen hundred.
    """
    is_whole = pc.match_substring_regex(cells, WHOLE_PATTERN)
    digits = pc.utf8_length(pc.utf8_ltrim(cells.filter(is_whole), "-"))
    not_whole = cells.filter(pc.invert(is_whole))
    others = _not_matching(not_whole, DECIMAL_PATTERN)
    plain = NumberEvidence(whole=_counts(digits), decimals={POINT: len(not_whole) - len(others)})
    return plain + NumberEvidence.of(_counts(others))


def _count_dates(cells: pa.ChunkedArray) -> DateEvidence:
    is_iso = pc.match_substring_regex(cells, ISO_PATTERN)
    iso_days = pc.utf8_slice_codeunits(cells.filter(is_iso), 0, len("2026-03-05"))
    return DateEvidence.of(_counts(iso_days)) + DateEvidence.of(_counts(cells.filter(pc.invert(is_iso))))


def _counts(values: pa.ChunkedArray) -> dict[Any, int]:
    return {entry["values"]: entry["counts"] for entry in pc.value_counts(values).to_pylist()}


def _not_matching(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return cells.filter(pc.invert(pc.match_substring_regex(cells, pattern)))


def _whole_floats_as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Write 7.0 as `7`, and other floats as null. Pandas saves whole numbers as floats once one is missing."""
    is_exact = pc.less(pc.abs(cells), 2.0**53)  # a larger float may have lost its last digits
    is_whole = pc.and_(pc.equal(pc.floor(cells), cells), is_exact)
    return pc.if_else(is_whole, cells, None).cast(pa.int64()).cast(pa.string())
