"""Spark's types as DDL text, read and written without a JVM, and which types can widen to which."""

import sqlglot
from pyspark.sql import types as T
from sqlglot import Dialect, Token, TokenType, exp
from sqlglot.errors import ParseError, TokenError

from dqx_heal.errors import SettingsError
from dqx_heal.model.sql_quoting import quoted

MAX_DECIMAL_DIGITS = 38
_SCALARS: dict[str, T.DataType] = {  # by sqlglot's name for each
    "TEXT": T.StringType(),
    "BOOLEAN": T.BooleanType(),
    "TINYINT": T.ByteType(),
    "SMALLINT": T.ShortType(),
    "INT": T.IntegerType(),
    "BIGINT": T.LongType(),
    "FLOAT": T.FloatType(),
    "DOUBLE": T.DoubleType(),
    "DATE": T.DateType(),
    "TIMESTAMPTZ": T.TimestampType(),
    "TIMESTAMPLTZ": T.TimestampType(),
    "TIMESTAMPNTZ": T.TimestampNTZType(),
    "BINARY": T.BinaryType(),
    "VARIANT": T.VariantType(),
}
_INTEGERS: list[T.DataType] = [T.ByteType(), T.ShortType(), T.IntegerType(), T.LongType()]


def parse_schema(ddl: str) -> T.StructType:
    """Read a dataset's `schema`. Spark's own parser needs a JVM, and would replace `${...}` in a name."""
    is_wrapped = "".join(ddl.split()).lower().startswith("struct<")
    sql = ddl if is_wrapped else f"STRUCT<{ddl}\n>"
    try:
        tokens = _with_names_marked(sqlglot.tokenize(sql, dialect="spark"))
        [parsed, *_] = Dialect.get_or_raise("spark").parser().parse_into(exp.DataType, tokens, sql)
    except TokenError as error:
        raise _error("a quote is not closed") from error
    except ParseError as error:
        first_error = error.errors[0]
        unread = (first_error["highlight"] + first_error["end_context"]).removesuffix("\n>").split(",")[0]
        raise _error(f"cannot read {unread or ddl!r} as a name and a type") from error
    assert isinstance(parsed, exp.DataType)
    return _struct(parsed)


def _with_names_marked(tokens: list[Token]) -> list[Token]:
    """Mark the first word of each field as a name. Spark allows a column called `from`, and sqlglot does not."""
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        starts_field = before.token_type in (TokenType.LT, TokenType.COMMA) and token.text.isidentifier()
        if starts_field and (after.token_type == TokenType.COLON or after.text.isidentifier()):
            token.token_type = TokenType.VAR
    return tokens


def _struct(parsed: exp.DataType) -> T.StructType:
    fields = []
    for column in parsed.expressions:
        if not isinstance(column, exp.ColumnDef) or column.kind is None:
            raise _error(f"{column.sql('spark')} needs both a name and a type")
        for constraint in column.constraints:
            if not isinstance(constraint.kind, exp.NotNullColumnConstraint | exp.CommentColumnConstraint):
                raise _error(f"{column.name} cannot have {constraint.sql('spark')}")
        fields.append(T.StructField(column.name, _spark_type(column.kind, column.name)))
    if not fields:
        raise _error("a struct needs at least one field")
    return T.StructType(fields)


def _spark_type(parsed: exp.DataType, column_name: str) -> T.DataType:
    match getattr(parsed.this, "name", ""), parsed.expressions:
        case name, [] if name in _SCALARS:
            return _SCALARS[name]
        case "DECIMAL", parameters:
            return _decimal([parameter.name for parameter in parameters], column_name)
        case "ARRAY", [element]:
            return T.ArrayType(_spark_type(element, column_name))
        case "MAP", [key, value]:
            return T.MapType(_spark_type(key, column_name), _spark_type(value, column_name))
        case "STRUCT", _:
            return _struct(parsed)
    raise _error(f"{column_name} needs a type such as STRING, INT, DOUBLE, DATE or TIMESTAMP, not {parsed.sql()}")


def _decimal(parameters: list[str], column_name: str) -> T.DecimalType:
    if len(parameters) <= 2 and all(parameter.isdecimal() for parameter in parameters):
        kind = T.DecimalType(*map(int, parameters))
        if kind.scale <= kind.precision <= MAX_DECIMAL_DIGITS:
            return kind
    raise _error(
        f"{column_name} is a DECIMAL({','.join(parameters)}), but a DECIMAL has at most {MAX_DECIMAL_DIGITS} digits, "
        "and no more than that after the point"
    )


def _error(problem: str) -> SettingsError:
    return SettingsError(f"schema: {problem}. Write it like: id INT, `unit price` DECIMAL(8,2), tags ARRAY<STRING>")


def as_ddl(kind: T.DataType) -> str:
    """Write a type as DDL, quoting the names that need it."""
    if isinstance(kind, T.StructType):
        fields = ", ".join(f"{sql_name(field.name)}: {as_ddl(field.dataType)}" for field in kind)
        return f"struct<{fields}>"
    if isinstance(kind, T.MapType):
        return f"map<{as_ddl(kind.keyType)}, {as_ddl(kind.valueType)}>"
    return f"array<{as_ddl(kind.elementType)}>" if isinstance(kind, T.ArrayType) else kind.simpleString()


def sql_name(name: str) -> str:
    """Return the name, in backticks only if it needs them."""
    return name if name.isidentifier() and name.isascii() else quoted(name)


def field_names(kind: T.DataType) -> list[str]:
    """Return the names of all struct fields, at every depth."""
    if isinstance(kind, T.StructType):
        return [name for field in kind for name in (field.name, *field_names(field.dataType))]
    if isinstance(kind, T.MapType):
        return field_names(kind.valueType)
    return field_names(kind.elementType) if isinstance(kind, T.ArrayType) else []


def widens(old: T.DataType, new: T.DataType) -> bool:
    """Tell whether `new` holds every value of the scalar type `old`. Delta makes such a change without a rewrite."""
    if old in _INTEGERS and new in _INTEGERS:
        return _INTEGERS.index(old) < _INTEGERS.index(new)
    if isinstance(new, T.DecimalType):
        if old in _INTEGERS:
            old = T.DecimalType(20 if old == T.LongType() else 10, 0)  # the digits that Delta demands for an integer
        if not isinstance(old, T.DecimalType):
            return False
        return new.scale >= old.scale and new.precision - new.scale >= old.precision - old.scale
    if new == T.DoubleType():
        return old in (T.ByteType(), T.ShortType(), T.IntegerType(), T.FloatType())
    return old == T.DateType() and new == T.TimestampNTZType()
