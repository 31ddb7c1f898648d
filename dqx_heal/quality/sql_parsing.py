"""Reads the SQL of a check or a playbook: its columns, its tables, and its comparisons with numbers."""

from collections.abc import Collection, Iterator
from decimal import Decimal
from functools import lru_cache

import sqlglot
from sqlglot import Token, TokenType, exp
from sqlglot.errors import SqlglotError

from dqx_heal.sources.names import comparable_name

DIALECT = "databricks"
DOUBLE_DIGITS = 15  # a double tells apart all numbers of this many digits
_DECIMAL_DIGITS = 38  # the most that a DECIMAL can have
_BIGINT_DIGITS = 20  # Spark compares a BIGINT as a DECIMAL of this many
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ)


@lru_cache(maxsize=4096)
def _parsed(sql: str) -> exp.Expr | None:
    """Parse the SQL, or return None if sqlglot cannot. Spark may still accept it."""
    try:
        tree = sqlglot.parse_one(sql, dialect=DIALECT)
    except (SqlglotError, RecursionError):
        return None
    return None if isinstance(tree, exp.Command) else tree


def _tokens(sql: str) -> list[Token]:
    try:
        return sqlglot.tokenize(sql, dialect=DIALECT)
    except SqlglotError:
        return []


def identifiers(sql: str) -> list[str]:
    """Return the words that could be column names. `a.b` is a field of `a`, or in a query a column of table `a`."""
    tree = _parsed(sql)
    if tree is None:
        return [token.text for token in _tokens(sql) if token.token_type != TokenType.STRING]
    words = []
    for column in tree.find_all(exp.Column, bfs=False):
        parts = column.parts if column.find_ancestor(exp.Select) else column.parts[:1]
        words += [part.name for part in parts]
    return words


def mentioned(sql: list[str], columns: Collection[str]) -> tuple[str, ...]:
    """Return those of the `columns` that the expressions read, in the order of their first mention."""
    known = {name.lower(): name for name in columns}
    words = []
    for text in sql:
        is_bare_name = text.lower() in known  # such as `unit price`, which would not parse as one name
        words += [text] if is_bare_name else identifiers(text)
    return tuple(dict.fromkeys(known[word.lower()] for word in words if word.lower() in known))


def unknown_names(sql: str, known: Collection[str]) -> list[str]:
    """Return the columns outside subqueries that are not `known`. Spell the known names with `comparable_name`."""
    if comparable_name(sql.strip("`")) in known or (tree := _parsed(sql)) is None:
        return []
    names = [column.parts[0].name for column in _outer_columns(tree)]
    return [name for name in names if comparable_name(name) not in known]


def _outer_columns(tree: exp.Expr) -> Iterator[exp.Column]:
    return (column for column in tree.find_all(exp.Column, bfs=False) if not column.find_ancestor(exp.Select))


def has_window(sql: str) -> bool:
    return any(token.token_type == TokenType.OVER for token in _tokens(sql))


def tables_in(sql: str) -> list[str]:
    """Return the tables that a query or subquery names with their schema. A path, as in delta.`/path`, is left out."""
    tree = _parsed(sql)
    tables = tree.find_all(exp.Table) if tree else ()
    return [".".join(part.name for part in table.parts) for table in tables if table.db and table.db != "delta"]


def number_in(sql: str) -> Decimal | None:
    """Return the number if the SQL is nothing but one."""
    tree = _parsed(sql)
    return _number(tree) if tree else None


def _number(node: exp.Expr) -> Decimal | None:
    if isinstance(node, exp.Neg):
        inner = _number(node.this)
        return None if inner is None else inner.copy_negate()
    if isinstance(node, exp.Paren) or (isinstance(node, exp.Cast) and node.is_type(*exp.DataType.NUMERIC_TYPES)):
        return _number(node.this)  # `5L` is read as a cast
    return Decimal(node.name) if isinstance(node, exp.Literal) and node.is_number else None


def as_number(sql: str, limits: Collection[Decimal]) -> str:
    """Return SQL that reads text as a number, exactly enough to be compared with these limits. A word becomes null.

    A DOUBLE will do for a limit such as 100. But it cannot tell 9007199254740993 from 9007199254740992, so such a
    limit gets a DECIMAL. A number too large for that DECIMAL is read as its largest value, with the same sign.
    """
    as_double = f"try_cast({sql} AS DOUBLE)"
    digits = max((len(f"{limit:f}".lstrip("-0.").replace(".", "")) for limit in limits), default=0)
    whole_digits = max((limit.adjusted() + 1 for limit in limits), default=0)
    if digits <= DOUBLE_DIGITS or whole_digits > _DECIMAL_DIGITS:
        return as_double
    # One more digit than the limits have, so that the largest value lies beyond them.
    whole_digits = min(max(whole_digits + 1, _BIGINT_DIGITS), _DECIMAL_DIGITS)
    largest = f"{'9' * whole_digits}BD"  # BD marks a DECIMAL literal
    out_of_range = f"CASE WHEN {as_double} > 0 THEN {largest} WHEN {as_double} < 0 THEN -{largest} END"
    decimal_type = f"DECIMAL({_DECIMAL_DIGITS}, {_DECIMAL_DIGITS - whole_digits})"
    return f"coalesce(try_cast({sql} AS {decimal_type}), {out_of_range})"


def _compared_with(operand: exp.Expr) -> list[exp.Expr]:
    """Return the other sides of the comparison, BETWEEN or IN that the operand stands in."""
    parent = operand.parent
    if isinstance(parent, exp.Paren):
        return _compared_with(parent)
    if isinstance(parent, _COMPARISONS):
        return [parent.right if operand is parent.left else parent.left]
    if isinstance(parent, exp.Between) and operand is parent.this:
        return [parent.args["low"], parent.args["high"]]
    return list(parent.expressions) if isinstance(parent, exp.In) and operand is parent.this else []


def compared_as_numbers(sql: str, text_columns: Collection[str]) -> tuple[str, list[str]]:
    """Cast each text column that the SQL compares with a number. Return the new SQL, and those columns.

    `price > 0` becomes `try_cast(price AS DOUBLE) > 0`. Without that, Spark in ANSI mode would cast the text to an
    integer, and one `12.5` or one word would fail the whole query. All else stays as it was typed.
    """
    tree = _parsed(sql)
    if tree is None:
        return sql, []
    known = {name.lower(): name for name in text_columns}
    columns = [column for column in _outer_columns(tree) if not column.table and column.name.lower() in known]
    located = [column for column in columns if "start" in column.this.meta]
    number_columns: list[str] = []
    for column in sorted(located, key=lambda column: -column.this.meta["start"]):  # from the end, so offsets stay true
        limits = [number for number in map(_number, _compared_with(column)) if number is not None]
        if limits:
            start = column.this.meta["start"]
            end = column.this.meta["end"] + 1
            sql = sql[:start] + as_number(sql[start:end], limits) + sql[end:]
            number_columns.insert(0, known[column.name.lower()])
    return sql, number_columns
