"""Reads DQX's result columns, in each of the shapes that its versions wrote."""

from collections.abc import Collection

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.errors import ChecksError

_FIELDS = {"name": "string", "columns": "array<string>", "run_time": "timestamp", "rule_fingerprint": "string"}


def to_uniform_results(results: Column, kind: T.DataType) -> Column:
    """Return the results as an array of structs with at least name, columns, run_time and rule_fingerprint."""
    if isinstance(kind, T.MapType):  # DQX 0.2
        return F.transform(F.map_keys(results), lambda name: _result({"name": name}))
    if not (isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.StructType)):
        raise ChecksError(f"The errors column is a {kind.simpleString()}, which is not how DQX writes it.")
    stored_types = {field.name: field.dataType.simpleString() for field in kind.elementType}
    if _FIELDS.items() <= stored_types.items():
        return results
    return F.transform(results, lambda result: _from_older_struct(result, stored_types))


def _from_older_struct(result: Column, field_names: Collection[str]) -> Column:
    """Convert a result that lacks some of `_FIELDS`, or has them in other types."""
    fields = {name: result[name] for name in field_names}
    if "col_name" in fields:  # DQX 0.3 and 0.4
        fields.setdefault("columns", F.array(result["col_name"]))
    return _result(fields)


def _result(fields: dict[str, Column]) -> Column:
    return F.struct(*[fields.get(name, F.lit(None)).cast(kind).alias(name) for name, kind in _FIELDS.items()])


def signature_id(result: Column, shared_names: Collection[str]) -> Column:
    """Return the rule's name, followed by its columns if rules on other columns have that name too."""
    columns = F.replace(F.concat_ws(",", result["columns"]), F.lit("`"))
    qualified = F.concat(result["name"], F.lit("["), columns, F.lit("]"))
    return F.when(result["name"].isin(*shared_names), qualified).otherwise(result["name"])
