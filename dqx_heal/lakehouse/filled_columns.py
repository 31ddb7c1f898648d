"""The columns that a table fills by itself: identity columns, generated columns and those with a default."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import sqlglot
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from pyspark.sql import types as T
from sqlglot import Token, TokenType, exp
from sqlglot.errors import SqlglotError

from dqx_heal.lakehouse.backend.local_delta import schema_of
from dqx_heal.lakehouse.backend.spark_backend import unless_refused
from dqx_heal.lakehouse.backend.tables import Row, Table


@dataclass(frozen=True)
class Filled:
    """What a table fills, by column name."""

    generated: dict[str, str] = field(default_factory=dict)  # the SQL that computes the column
    identity: dict[str, bool] = field(default_factory=dict)  # whether an insert may give a value of its own
    defaults: dict[str, str] = field(default_factory=dict)  # the SQL of the default

    def values(self, written: Collection[str]) -> dict[str, str]:
        """Return SQL for the value that each other column gets when an insert gives only the `written` ones."""
        constants = self.defaults | dict.fromkeys(self.identity, "1L")  # any number will do for an identity
        constants = {name: sql for name, sql in constants.items() if name not in written}
        computed = {name: with_values(sql, constants) for name, sql in self.generated.items() if name not in written}
        return constants | computed


def with_values(sql: str, values: Mapping[str, str]) -> str:
    """Replace columns in the SQL with expressions: `a + b` and `{"a": "1"}` give `(1) + b`."""
    by_lower_name = {name.lower(): value for name, value in values.items()}
    if not by_lower_name:
        return sql
    try:
        columns = sqlglot.parse_one(sql, dialect="databricks").find_all(exp.Column)
    except SqlglotError:
        return sql
    names = [column.this for column in columns if not column.table and column.name.lower() in by_lower_name]
    located = [name for name in names if "start" in name.meta]
    for name in sorted(located, key=lambda name: -name.meta["start"]):  # from the end, so that offsets stay true
        before = sql[: name.meta["start"]]
        after = sql[name.meta["end"] + 1 :]
        sql = f"{before}({by_lower_name[name.name.lower()]}){after}"
    return sql


def filled_columns(table: Table, schema: T.StructType) -> Filled:
    """Find out what the table fills.

    Spark's `schema` shows defaults only. Databricks shows the rest in the table's DDL, and other Delta in its log.
    """
    if logged_schema := table.logged_schema():
        return _from_schema(logged_schema)
    defaults_only = _from_schema(schema)
    detail = _first_row(table, "DESCRIBE DETAIL")
    if detail and not {"generatedColumns", "identityColumns"} & set(detail["tableFeatures"] or ()):
        return defaults_only
    if statement := _first_row(table, "SHOW CREATE TABLE"):
        return from_ddl(statement["createtab_stmt"], schema.names, defaults_only.defaults)
    with suppress(DeltaError, OSError, KeyError):
        return _from_schema(schema_of(DeltaTable(detail["location"])))
    return defaults_only


def _first_row(table: Table, command: str) -> Row:
    """Run a command that describes the table. The answer is empty if this kind of table refuses it."""
    return unless_refused(lambda: table.session().sql(f"{command} {table.sql_name}").collect()[0].asDict()) or {}


def _from_schema(schema: T.StructType) -> Filled:
    def metadata(key: str) -> dict[str, str]:
        return {column.name: str(column.metadata[key]) for column in schema if key in column.metadata}

    identity = {name: flag.lower() == "true" for name, flag in metadata("delta.identity.allowExplicitInsert").items()}
    return Filled(metadata("delta.generationExpression"), identity, metadata("CURRENT_DEFAULT"))


def from_ddl(ddl: str, columns: list[str], defaults: dict[str, str]) -> Filled:
    """Read a CREATE TABLE by its tokens, since that of Databricks may hold clauses which sqlglot cannot parse."""
    filled = Filled(defaults=defaults)
    for name, tokens in _column_definitions(ddl, columns):
        words = [ddl[token.start : token.end + 1].upper() for token in tokens]
        for index in range(1, len(words)):
            match words[index:]:
                case ["GENERATED", "ALWAYS", "AS", "(", *_]:
                    opening, closing = tokens[index + 3 : index + 5]  # `_column_list` dropped what is between
                    filled.generated[name] = ddl[opening.end + 1 : closing.start].strip()
                case ["GENERATED", "ALWAYS", *_]:
                    filled.identity[name] = False
                case ["GENERATED", "BY", *_]:
                    filled.identity[name] = True
    return filled


def _column_definitions(ddl: str, columns: list[str]) -> Iterator[tuple[str, list[Token]]]:
    """Yield each column's name with the tokens that define it.

    Commas alone do not separate them, as `a STRUCT<x: INT, b: INT>, b INT` shows. So a definition starts where the
    next name of `columns` follows a comma, and no colon follows it.
    """
    tokens = _column_list(ddl)
    starts: list[int] = []
    for index, token in enumerate(tokens[:-1]):
        follows_comma = index == 0 or tokens[index - 1].token_type == TokenType.COMMA
        is_struct_field = tokens[index + 1].token_type == TokenType.COLON
        is_next_column = len(starts) < len(columns) and token.text == columns[len(starts)]
        if follows_comma and is_next_column and not is_struct_field:
            starts.append(index)
    for name, start, end in zip(columns, starts, [*starts[1:], len(tokens)], strict=False):
        yield name, tokens[start:end]


def _column_list(ddl: str) -> list[Token]:
    """Return the tokens inside the statement's first parentheses, without the content of nested parentheses."""
    tokens: list[Token] = []
    depth = 0
    for token in sqlglot.tokenize(ddl, dialect="databricks"):
        if token.token_type == TokenType.R_PAREN:
            depth -= 1
        if depth == 0 and tokens:
            break
        if depth == 1:
            tokens.append(token)
        if token.token_type == TokenType.L_PAREN:
            depth += 1
    return tokens
