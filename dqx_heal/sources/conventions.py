"""How each typed column of a file is spelt, decided from all its values. Arrow passes over the plain ones."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from dqx_heal.lakehouse.text import Types
from dqx_heal.sources import dates, numbers
from dqx_heal.sources.reading import Rows

_WHOLE = r"^-?\d+$"
_POINTED = r"^-?(\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d{3})$"  # all but the likes of 1.500
_ISO = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d[-+:.\dZ]*)?$"
_DATES = T.DateType | T.TimestampType | T.TimestampNTZType


@dataclass(frozen=True)
class Convention:
    plain: str  # matches what the cast reads as it is
    read: Callable[[str], str | None]

    def respelt(self, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        """The plain spelling of each cell that needs one, and null for the others."""
        if pa.types.is_floating(texts.type):  # pandas saves whole numbers so, once one is missing
            whole = pc.and_(pc.equal(pc.floor(texts), texts), pc.less(pc.abs(texts), 2.0**53))
            return pc.if_else(whole, texts, None).cast(pa.int64()).cast(pa.string())
        odd = pc.unique(_without(texts, self.plain))
        read = [None if (new := self.read(text)) == text else new for text in odd.to_pylist()]
        return pa.array(read, pa.string()).take(pc.index_in(texts, odd))


def is_whole(kind: T.DataType) -> bool:
    return isinstance(kind, T.IntegralType) or (isinstance(kind, T.DecimalType) and kind.scale == 0)


def _without(texts: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return texts.filter(pc.invert(pc.match_substring_regex(texts, pattern)))


def _evidence(texts: pa.ChunkedArray, kind: T.DataType) -> Counter[str]:
    if isinstance(kind, _DATES):
        texts, pattern, proves, judge = texts.drop_null(), _ISO, dates.ISO, dates.evidence
    else:
        texts, pattern, proves, judge = _without(texts, _WHOLE), _POINTED, ".", numbers.evidence
    odd = _without(texts, pattern)
    found = Counter({proves: len(texts) - len(odd)})
    for entry in pc.value_counts(odd).to_pylist():
        for name in judge(entry["values"]):
            found[name] += entry["counts"]
    return found


def conventions_of(rows: Rows, types: Types) -> dict[str, Convention]:
    """For the columns of text that `types`, by the file's names, makes numbers or dates."""
    typed = {name: kind for name, kind in types.items() if isinstance(kind, T.NumericType | _DATES)}
    floats = {}
    if rows.format == "parquet":
        floats = {n: k for n, k in typed.items() if is_whole(k) and rows.types[n] in (T.FloatType(), T.DoubleType())}
        typed = {name: kind for name, kind in typed.items() if isinstance(rows.types[name], T.StringType)}
    seen = {name: Counter[str]() for name in typed}
    batches: Iterable[pa.Table] = rows.batches() if typed else ()
    for batch in batches:
        for name, kind in typed.items():
            seen[name] += _evidence(batch[name], kind)
    in_file = sum(seen.values(), Counter[str]())

    def convention(own: Counter[str], kind: T.DataType) -> Convention:
        if isinstance(kind, _DATES):
            return Convention(_ISO, dates.DateConvention(own, rows.serial_dates).read)
        plain = _WHOLE if is_whole(kind) else f"{_WHOLE}|{_POINTED}" if in_file[","] else r"^-?\d+(\.\d+)?$"
        native = rows.format in ("json", "workbook")
        return Convention(plain, numbers.NumberConvention(own, in_file, is_whole(kind), native).read)

    return {name: convention(seen.get(name, Counter()), kind) for name, kind in (typed | floats).items()}
