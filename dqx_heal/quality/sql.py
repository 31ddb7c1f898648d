"""Finding column names in the SQL of a check or a playbook, without a parser."""

import re
from collections.abc import Collection

from dqx_heal.sources.names import plain

_KEYWORDS = frozenset(
    """and or not null is in like ilike rlike regexp between case when then else end true false as over
    partition by order asc desc nulls first last rows range unbounded preceding following current row
    distinct escape div interval from for both leading trailing filter where ignore any all r x current_date
    current_timestamp date timestamp timestamp_ntz string int integer bigint smallint tinyint long double
    float decimal boolean array map struct year years month months week weeks day days hour hours minute
    minutes second seconds""".split()
)
COLUMN_ARGUMENTS = ("column", "columns", "col_name", "column1", "column2", "merge_columns")
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"[^"]*"|`((?:[^`]|``)+)`|(?<![\w.])([^\W\d]\w*)\b(?!\s*\()""")


def identifiers(sql: str) -> list[str]:
    """The words of an expression that could be column names."""
    return [(m[1] or m[2]).replace("``", "`") for m in _TOKEN.finditer(sql) if m[1] or m[2]]


def mentioned(sql: list[str], columns: Collection[str]) -> tuple[str, ...]:
    known = {name.lower(): name for name in columns}
    words = [w for text in sql for w in ([text] if text.lower() in known else identifiers(text))]
    return tuple(dict.fromkeys(known[word.lower()] for word in words if word.lower() in known))


def unknown_names(sql: str, known: Collection[str]) -> list[str]:
    """Words that can only be columns, and are not among the `known` ones, which are in their plain spelling."""
    if plain(sql.strip("`")) in known or re.search(r"->|\bselect\b", sql, re.I):  # lambdas and subqueries bring names
        return []
    return [word for word in identifiers(sql) if word.lower() not in _KEYWORDS and plain(word) not in known]


def compared_as_numbers(sql: str, text_columns: Collection[str]) -> tuple[str, list[str]]:
    """The SQL with each text column that it compares with a number read as one, and those columns.

    Under ANSI mode Spark would read `12.5` as a failed integer, and one word would fail the whole query.
    """
    found: list[str] = []

    def rewritten(token: re.Match[str]) -> str:
        named = mentioned([token[0]], text_columns)
        if not named or not re.match(r"\s*([<>!=]+|(not\s+)?between\s)\s*-?\d", sql[token.end() :], re.I):
            return token[0]
        found.extend(named)
        return f"try_cast({token[0]} AS DOUBLE)"

    return _TOKEN.sub(rewritten, sql), found
