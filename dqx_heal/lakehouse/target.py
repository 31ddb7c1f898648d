"""The table that the checks protect: its types, its constraints and its lineage columns."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.filled_columns import Filled, filled_columns, with_values
from dqx_heal.lakehouse.text import Types, column, types_of
from dqx_heal.model.violation import type_rule

INGESTED_AT = "_ingested_at"
RAW = "_raw"  # by column name, the text of each cell that did not fit its type
FROM_DELIVERY = "_delivery"  # in our own quarantine: the `_ingested_at` that the row has in Bronze
LINEAGE: Types = {
    "agent_curated": T.BooleanType(),
    "curation_confidence": T.DoubleType(),
    "curation_run_id": T.StringType(),
    "curated_at": T.TimestampType(),
    "curation_source": T.StringType(),
}


@dataclass(frozen=True)
class Target:
    """Describes the target. To write to it, use a writer's `tables.target`."""

    table: Table
    key: tuple[str, ...]
    lineage: Types

    @cached_property
    def schema(self) -> T.StructType:
        return self.table.schema()

    @cached_property
    def types(self) -> Types:
        """The user's columns, that is all but our lineage."""
        return {name: kind for name, kind in types_of(self.schema).items() if name not in self.lineage}

    def _key_parts(self) -> Column:
        return F.array(*[to_text(column(name), self.types[name]) for name in self.key])

    def key_text(self) -> Column:
        """Return a target row's key as the JSON text that the queue uses."""
        return F.to_json(self._key_parts())

    def rows_that_may_have_keys(self, keys: DataFrame) -> DataFrame:
        """Return the rows whose key is in `keys.key`, and perhaps more: it compares hashes, to avoid a shuffle.

        `keys.key` is JSON text, as `key_text` gives it.
        """
        parts = F.from_json("key", "array<string>")
        if len(self.key) == 1:  # `["A7"]` needs no slow JSON parser: just cut two characters off each end
            has_no_escapes = F.col("key").startswith('["') & ~F.col("key").contains("\\")
            parts = F.when(has_no_escapes, F.expr("array(substring(key, 3, length(key) - 4))")).otherwise(parts)
        hashes = keys.select(F.xxhash64(parts).alias("__hash")).hint("broadcast")
        return self.table.read().join(hashes, F.xxhash64(self._key_parts()) == F.col("__hash"), "left_semi")

    @cached_property
    def filled(self) -> Filled:
        return filled_columns(self.table, self.schema)

    @property
    def generated(self) -> dict[str, str]:
        """The SQL of each column that the target computes from the others."""
        return self.filled.generated

    def written(self, given: Collection[str]) -> Types:
        """Return those of the `given` columns that a merge writes: the key, and all that the target does not fill."""
        filled_by_target = {*self.generated, *self.filled.identity} - set(self.key)
        return {name: kind for name, kind in self.types.items() if name in given and name not in filled_by_target}

    def constraints(self, given: Collection[str] | None = None) -> dict[str, list[Column]]:
        """Return, by violation name, the conditions on a typed row under which Delta would fail the whole write.

        `given` names the columns that the row has. A column that the target would fill is tested with that value.
        """
        filled_values = self.filled.values(self.written(self.types if given is None else given))
        violations: dict[str, list[Column]] = {}
        for field in self.schema:
            value = F.expr(filled_values[field.name]) if field.name in filled_values else column(field.name)
            if field.name in self.types and (conditions := _column_violations(field, value)):
                violations[type_rule(field.name)] = conditions
        for name, sql in self.table.properties().items():
            if name.startswith("delta.constraints."):
                holds = F.expr(with_values(sql, filled_values)).eqNullSafe(True)  # Delta also refuses a null result
                violations[f"{name.rpartition('.')[2]}_constraint"] = [~holds]
        return violations


def _column_violations(field: T.StructField, value: Column) -> list[Column]:
    """Return the conditions under which the value breaks its column's length or NOT NULL."""
    conditions = []
    if max_length := re.fullmatch(r"\w*char\((\d+)\)", field.metadata.get("__CHAR_VARCHAR_TYPE_STRING", "")):
        conditions.append(F.length(value) > int(max_length[1]))
    if not field.nullable:
        conditions.append(value.isNull())
    return conditions
