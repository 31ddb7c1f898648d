"""Spark expressions that read a queue row's cells, with the fixes so far applied.

The delivered values are in columns called slots: `c0`, `c1` and so on. Fixes leave them alone and write to `patch`, a
map from column name to new text, such as `{"country": "GB"}`. A cell is its text in the patch if it has one, and
otherwise the delivered value. A parameter called `patch` is the name of the column that holds that map.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.lakehouse.casts import FieldPath, field_paths, field_text, from_text, to_text, with_field_texts
from dqx_heal.lakehouse.control.archive import RAW, slots
from dqx_heal.lakehouse.text import BOOKKEEPING, Types
from dqx_heal.model.sql_quoting import literal

MAX_FIELDS = 100  # of one struct


def is_patched(name: str, patch: str = "patch") -> Column:
    """Tell whether the patch names this cell. It may set the cell to null."""
    return F.expr(f"coalesce(map_contains_key({patch}, {literal(name)}), false)")


def entry(mapping: str, name: str) -> Column:
    """Return the text that a map column holds under this name."""
    return F.expr(f"{mapping}[{literal(name)}]")


@dataclass(frozen=True)
class Cells:
    """Builds the expressions that read a queue row's cells, for columns of these types."""

    types: Types

    @cached_property
    def slots(self) -> dict[str, str]:
        return slots(self.types)

    @cached_property
    def fields(self) -> dict[str, tuple[str, FieldPath]]:
        """The fields of structs that a fix may name, such as `address.zip`, with their columns and paths."""
        paths = [(name, path) for name, kind in self.types.items() for path in islice(field_paths(kind), MAX_FIELDS)]
        by_dotted_name = {".".join((name, *path)): (name, path) for name, path in paths}
        return {dotted: field for dotted, field in by_dotted_name.items() if dotted not in self.types}

    def fields_of(self, name: str) -> list[str]:
        return [field for field, (column, _) in self.fields.items() if column == name]

    def is_changed(self, name: str, patch: str = "patch") -> Column:
        """Tell whether the patch names the column, or one of its fields."""
        return reduce(or_, [is_patched(cell, patch) for cell in (name, *self.fields_of(name))])

    def text(self, name: str, patch: str = "patch") -> Column:
        """Return the present text of a column, or of a field of a struct."""
        if name in self.fields:
            column, path = self.fields[name]
            stored = field_text(self._whole_text(column, patch), path)
            return F.when(self._is_set(name, patch), entry(patch, name)).otherwise(stored)
        text = self._whole_text(name, patch)
        patches_by_path = {
            self.fields[field][1]: (self._is_set(field, patch), entry(patch, field)) for field in self.fields_of(name)
        }
        if not patches_by_path:
            return text
        with_new_fields = with_field_texts(text, self.types[name], patches_by_path)
        return F.when(self.is_changed(name, patch), with_new_fields).otherwise(text)

    def _whole_text(self, name: str, patch: str) -> Column:
        """Return a column's text, ignoring patches to its fields. RAW has the delivered texts that fit no type."""
        stored = F.coalesce(entry(RAW, name), to_text(F.col(self.slots[name]), self.types[name]))
        return F.when(is_patched(name, patch), entry(patch, name)).otherwise(stored)

    def _is_set(self, field: str, patch: str) -> Column:
        """Tell whether the patch sets this field, and does not set its whole struct afterwards.

        A patch lists its cells in the order in which they were set. `array_position` gives 0 for one that it lacks.
        """
        field_position = f"array_position(map_keys({patch}), {literal(field)})"
        struct_position = f"array_position(map_keys({patch}), {literal(self.fields[field][0])})"
        return F.expr(f"coalesce({field_position} > {struct_position}, false)")

    def patch_text(self, name: str, patch: str = "patch") -> Column:
        """Return the text of a column that `is_changed`."""
        return self.text(name, patch) if self.fields_of(name) else entry(patch, name)

    def value(self, name: str, patch: str = "patch") -> Column:
        """Return a cell in its column's type, or null where it does not fit."""
        patched = from_text(self.patch_text(name, patch), self.types[name])
        return F.when(self.is_changed(name, patch), patched).otherwise(F.col(self.slots[name]))

    def values(self, columns: Iterable[str]) -> dict[str, Column]:
        return {name: self.value(name) for name in columns}


def with_user_names(rows: DataFrame, values: Mapping[str, Column], keep: Iterable[str] = ("*",)) -> DataFrame:
    """Select the values under the user's column names, so that the user's SQL can read them.

    Our own columns in `keep` go into one struct, BOOKKEEPING, where their names cannot clash with the user's.
    """
    return rows.select(F.struct(*keep).alias(BOOKKEEPING), *[value.alias(name) for name, value in values.items()])


def with_our_columns(rows: DataFrame, added: Mapping[str, Column]) -> DataFrame:
    """Reverse `with_user_names`: select our columns again, and `added`, which may read the user's columns."""
    return rows.select(f"{BOOKKEEPING}.*", *[value.alias(name) for name, value in added.items()])
