"""A value's shape: `AB-1234` has the shape `A-9`, and the exact shape `AA-9999`."""

import re
from itertools import groupby

from pyspark.sql import Column
from pyspark.sql import functions as F


def exact_shape(value: str) -> str:
    return "".join("9" if c.isnumeric() else "A" if c.isupper() else "a" if c.isalpha() else c for c in value)


def shape(value: str) -> str:
    return "".join(symbol if symbol in "9Aa" else "".join(run) for symbol, run in groupby(exact_shape(value)))


def shape_column(value: Column) -> Column:
    for run, symbol in ((r"\p{N}+", "9"), (r"\p{Lu}+", "A"), (r"[\p{L}&&\P{Lu}]+", "a")):
        value = F.regexp_replace(value, run, symbol)
    return value


def as_number(value: str | None) -> float | None:
    return float(value) if value and re.fullmatch(r"-?\d+(\.\d+)?([eE]-?\d+)?", value) else None
