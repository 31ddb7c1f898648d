"""An append-only table that keeps a user's rows in their own types, beside a few columns of ours.

Each pair of a column name and a type is stored in a column of its own, named by their digest. So any name can be
stored, and a type can change without a file being rewritten. In a DataFrame, the user's columns are called `c0`, `c1`
and so on. We call those names slots. They never clash with our own columns.

Our column `arrival` is a number that rises from one append to the next. In `rows` and `replaced` it is the number of
the pass. In `overwritten`, which is written outside any pass, it is the time in microseconds.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.casts import from_text, to_text
from dqx_heal.lakehouse.control import records
from dqx_heal.lakehouse.stored_text import as_text
from dqx_heal.lakehouse.text import Types
from dqx_heal.model.base import TextRow, digest

RAW = "raw"  # a map from column name to the text of each cell that does not fit its type
COLUMN_NAME = "dqx_heal.column"  # in a stored column's metadata: the user's name for it
_SINCE = "dqx_heal.since"  # in a stored column's metadata: the `arrival` of the append that added it

Conversion = Callable[[T.StructField, T.DataType], Column]


def slots(types: Types) -> dict[str, str]:
    """Return the slot of each of the user's columns."""
    return {name: f"c{index}" for index, name in enumerate(types)}


def convert_through_text(field: T.StructField, kind: T.DataType) -> Column:
    """Convert a stored column to a new type as a person reads it: the FLOAT 0.1 becomes the DOUBLE 0.1."""
    return from_text(to_text(F.col(field.name), field.dataType), kind)


def widen_as_delta_does(field: T.StructField, kind: T.DataType) -> Column:
    """Convert a stored column to a wider type as Delta does: the FLOAT 0.1 becomes 0.10000000149011612."""
    are_numbers = isinstance(field.dataType, T.NumericType) and isinstance(kind, T.NumericType)
    return F.col(field.name).try_cast(kind) if are_numbers else convert_through_text(field, kind)


class Archive:
    def __init__(self, table: Table) -> None:
        self.table = table

    def append(self, rows: DataFrame, types: Types, arrival: int) -> None:
        records.append_rows(self.table, to_stored_columns(rows, types, arrival))

    def read(self, types: Types, convert: Conversion = convert_through_text) -> DataFrame:
        """Return our columns, and the user's in slots with the given types."""
        rows = self.table.read()
        fields_by_name = defaultdict(list)
        for field in rows.schema:
            fields_by_name[field.metadata.get(COLUMN_NAME)].append(field)
        our_columns = [field.name for field in fields_by_name[None]]
        values = [
            _read_column(name, types[name], fields_by_name[name], convert).alias(slot)
            for name, slot in slots(types).items()
        ]
        return rows.select(*our_columns, *values)

    def fields(self) -> list[T.StructField]:
        """Return the stored columns that hold the user's values."""
        return [field for field in self.table.schema() if COLUMN_NAME in field.metadata]

    def has_other_types(self, types: Types) -> bool:
        """Tell whether one of these columns was ever stored with another type."""
        for field in self.fields():
            name = field.metadata[COLUMN_NAME]
            if name in types and field.name != _stored_name(name, types[name]):
                return True
        return False


def to_stored_columns(rows: DataFrame, types: Types, arrival: int) -> DataFrame:
    """Give the slots the names that the table stores them under, and add the column `arrival`."""
    our_columns = [name for name in rows.columns if name not in {*slots(types).values(), "arrival"}]
    user_columns = [
        F.col(slot).alias(_stored_name(name, types[name]), metadata={COLUMN_NAME: name, _SINCE: str(arrival)})
        for name, slot in slots(types).items()
    ]
    return rows.select(*our_columns, F.lit(arrival).cast("long").alias("arrival"), *user_columns)


def _stored_name(name: str, kind: T.DataType) -> str:
    return f"c_{digest([name, kind.simpleString()])}"


def _read_column(name: str, kind: T.DataType, fields: list[T.StructField], convert: Conversion) -> Column:
    """Read one of the user's columns from the `fields` that have held it.

    Say `quantity` was an INT in pass 1, and has been a DOUBLE since pass 2:

        arrival  INT field  DOUBLE field  RAW     Is read as
        1        2                                2.0, converted
        1                                 "2.5"   2.5: the text did not fit an INT, so it is tried as a DOUBLE
        2                   3.5                   3.5
        2                                 "many"  null: the text has been tried as a DOUBLE already
    """
    current = next((field for field in fields if field.name == _stored_name(name, kind)), None)
    values = [F.col(current.name)] if current else [F.lit(None).cast(kind)]
    earlier_fields = [field for field in fields if field is not current]
    if not earlier_fields:
        return values[0]
    values += [convert(field, kind) for field in earlier_fields]
    predates_this_type = F.col("arrival") < int(current.metadata[_SINCE]) if current else F.lit(True)
    text_to_retry = F.when(predates_this_type, F.col(RAW)[name])
    return F.coalesce(*values, from_text(text_to_retry, kind))


def archived_row_as_text(values: Mapping[str, Any], fields: list[T.StructField]) -> TextRow:
    """Return a row of an archive, read without Spark, as text under the user's column names.

    A column that changed type has several fields, of which a row fills one at most.
    """
    cells: TextRow = {}
    for field in fields:
        name = field.metadata[COLUMN_NAME]
        text = as_text(values[field.name], field.dataType)
        cells[name] = cells.get(name) if text is None else text
    return cells | (values[RAW] or {})
