"""Small Spark expressions over a user's columns and the text of their cells.

Spark interprets, instead of compiling, any expression under a lambda function (`transform`, `filter`, `exists`,
`array_sort`, `array_compact`). That is slow, so here and in the stages a simple condition handles the usual row first.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from dqx_heal.lakehouse.casts import from_text, to_text
from dqx_heal.model.sql_quoting import literal, quoted
from dqx_heal.model.violation import type_rule

Types = Mapping[str, T.DataType]
BOOKKEEPING = "__heal"  # the one column that carries our bookkeeping beside a user's columns
TEXT_MAP = "map<string,string>"


def column(name: str) -> Column:
    """Return the column of exactly this name, even if the name has a dot."""
    return F.col(quoted(name))


def types_of(schema: T.StructType) -> dict[str, T.DataType]:
    return {field.name: field.dataType for field in schema}


def text_columns(types: Types) -> list[str]:
    return [name for name, kind in types.items() if isinstance(kind, T.StringType)]


def blank_frame(spark: SparkSession, types: Types) -> DataFrame:
    """Return a frame with these columns and no rows, which is enough for Spark to analyse an expression."""
    return spark.range(0).select(*[F.lit(None).cast(kind).alias(name) for name, kind in types.items()])


def with_columns(rows: DataFrame, columns: Mapping[str, Column]) -> DataFrame:
    """Like `withColumns`, but accepts an empty mapping, which Spark Connect refuses."""
    return rows.withColumns(dict(columns)) if columns else rows


def from_arrow(spark: SparkSession, data: pa.Table) -> DataFrame:
    """Like `createDataFrame`, but accepts a table without rows, which Spark Connect refuses."""
    if data.num_rows:
        return spark.createDataFrame(data)
    return blank_frame(spark, types_of(from_arrow_schema(data.schema)))


def text_array(values: Iterable[str]) -> Column:
    """Return a constant array of texts, built in one call to the JVM."""
    return F.expr(f"CAST(array({', '.join(map(literal, values))}) AS array<string>)")


def text_map(values: Mapping[str, Column]) -> Column:
    """Return a map from these names to texts."""
    return F.create_map(*chain.from_iterable((F.lit(name), text) for name, text in values.items())).cast(TEXT_MAP)


def overlaid(base: Column, top: Column) -> Column:
    """Return the map `base` with the entries of `top` over it. Either may be null."""
    not_in_top = F.map_filter(base, lambda key, _: ~F.map_contains_key(top, key))
    return F.when(top.isNull(), base).when(base.isNull(), top).otherwise(F.map_concat(not_in_top, top))


def with_barrier(rows: DataFrame, name: str, value: Column) -> DataFrame:
    """Like `withColumn`, but stops Spark's optimiser from merging the expression into later ones.

    Without a barrier, Spark copies each expression into the next to push down a filter or trace a join key. The
    generated method then grows too long, and Spark gives up compiling it.
    """
    return rows.withColumn(name, F.explode_outer(F.array(value)))


def non_empty_texts(texts: Sequence[Column]) -> Column:
    """Return an array of the texts that are neither null nor empty."""
    return F.array_remove(F.array(*[F.coalesce(text, F.lit("")) for text in texts]), "") if texts else text_array([])


def row_as_text(types: Types) -> Column:
    """Return a typed row as a map from column name to text."""
    return text_map({name: to_text(column(name), kind) for name, kind in types.items()})


def content_text(cell: Callable[[str], Column], columns: Iterable[str]) -> Column:
    """Join a row's cells into one text. Nulls are left out, so that a new column does not change the result."""
    return F.concat_ws("\x1e", *[F.concat(F.lit(f"{name}\x1f"), cell(name)) for name in sorted(columns)])


def content_hash(cell: Callable[[str], Column], columns: Iterable[str]) -> Column:
    return F.md5(content_text(cell, columns))


def misfits(cell: Callable[[str], Column], types: Types) -> Column:
    """Return a `COLUMN_type` violation for each cell that does not fit its type. `cell(name)` gives its text."""
    violations = [
        F.when(cell(name).isNotNull() & from_text(cell(name), kind).isNull(), F.lit(type_rule(name)))
        for name, kind in types.items()
        if not isinstance(kind, T.StringType)
    ]
    return non_empty_texts(violations)


def key_text(cell: Callable[[str], Column], key: Types) -> Column:
    """Return a business key as one JSON text, in which null parts match and each value has one spelling."""
    parts = [F.coalesce(to_text(from_text(cell(name), kind), kind), cell(name)) for name, kind in key.items()]
    return F.to_json(F.array(*parts))


def sort_number(text: Column) -> Column:
    """Return a number by which to sort a number, or an ISO date or time. It is null for any other text."""
    moment = F.unix_micros(from_text(text, T.TimestampType())).cast("decimal(38,9)")
    return F.coalesce(moment, text.try_cast("decimal(38,9)"))
