"""CSV files as people save them. DuckDB works out the dialect, and every cell stays text."""

import re
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from dqx_heal.errors import SourceError

HEADER_WITHIN = 20
_READ = """read_csv(?, header = false, all_varchar = true, quote = '"', escape = '"', comment = '')"""


def plain(name: str) -> str:
    """A header without its letter case and spacing, for comparison."""
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


@contextmanager
def read_csv(file: Path, encoding: str, expected: Collection[str], label: str) -> Iterator[duckdb.DuckDBPyRelation]:
    """The rows below the header, without empty ones. The header is the first row with an `expected` name."""
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect(f"{scratch}/rows.db") as db:
        try:
            with file.open(encoding=encoding) as source, Path(scratch, "rows.csv").open("w", encoding="utf-8") as copy:
                copy.writelines(_without_blank_lines(source))
            db.execute(f"CREATE TABLE cells AS FROM {_READ}", [f"{scratch}/rows.csv"])
        except (UnicodeError, LookupError) as error:
            raise SourceError(f"{label} is not {encoding} text; set the right `encoding` ({error}).") from error
        except duckdb.Error as error:
            cause = " ".join(line for line in str(error).splitlines()[:4] if not line.startswith("Original"))
            raise SourceError(f"{label} is malformed: {cause.replace(scratch + '/rows.csv', file.name)}") from error
        yield _below_header(db, expected, label)


def _without_blank_lines(lines: Iterable[str]) -> Iterator[str]:
    """DuckDB would take a line of spaces for a row with too few fields."""
    quoted = False
    for line in lines:
        if quoted or line.strip(" \n"):
            yield line
        quoted ^= line.count('"') % 2 == 1


def _below_header(db: duckdb.DuckDBPyConnection, expected: Collection[str], label: str) -> duckdb.DuckDBPyRelation:
    typed = db.table("cells").limit(HEADER_WITHIN).fetchall()
    top = [[(cell or "").strip() for cell in row] for row in typed]
    wanted = set(map(plain, expected))
    scores = [sum(bool(cell) and (plain(cell) in wanted or not wanted) for cell in row) for row in top]
    if not any(scores):
        first = next((row for row in top if any(row)), None)
        raise SourceError(
            f"{label} has no header with {', '.join(expected)}: its first row reads {first}. A renamed column, "
            "rows with different numbers of fields or an unclosed quote cause this."
            if first
            else f"{label} is empty."
        )
    index = scores.index(max(scores))
    header = dict(zip(db.table("cells").columns, top[index], strict=True))
    named = {cell: name for cell, name in header.items() if name}
    if len(set(map(plain, named.values()))) < len(named):
        raise SourceError(f"{label} names a column twice: {list(named.values())}.")
    filled = " OR ".join(f"trim({cell}) <> ''" for cell in header)
    again = duckdb.ConstantExpression(True)
    for cell, name in named.items():
        again &= duckdb.SQLExpression(f"coalesce(trim({cell}), '')") == duckdb.ConstantExpression(name)
    rows = db.sql(f"FROM cells WHERE rowid > {index} AND ({filled})").filter(~again)
    for number, cell in enumerate(header, start=1):
        if cell not in named and rows.filter(f"trim({cell}) <> ''").limit(1).fetchall():
            raise SourceError(f"{label} has values in column {number}, which has no name in the header.")
    spaced = len(header) > 1 and all(name.startswith(" ") for name in typed[index][1:] if name)  # as in `a, b, c`
    value = "nullif(regexp_replace({}, '^ ', ''), '')" if spaced else "{}"
    return rows.project(*[duckdb.SQLExpression(value.format(cell)).alias(name) for cell, name in named.items()])
