"""The cells of queue rows: each is the patch's text if a fix named it, and otherwise the stored value, untouched."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.lakehouse.archive import RAW, slots
from dqx_heal.lakehouse.casts import from_text, to_text
from dqx_heal.lakehouse.text import BOOK, Types
from dqx_heal.model.sql import literal


def is_patched(name: str, patch: str = "patch") -> Column:
    """A patch may set a cell to null, so its key decides."""
    return F.expr(f"coalesce(map_contains_key({patch}, {literal(name)}), false)")


def entry(mapping: str, name: str) -> Column:
    return F.expr(f"{mapping}[{literal(name)}]")


@dataclass(frozen=True)
class Cells:
    types: Types

    @cached_property
    def slots(self) -> dict[str, str]:
        return slots(self.types)

    def text(self, name: str, patch: str = "patch") -> Column:
        stored = F.coalesce(entry(RAW, name), to_text(F.col(self.slots[name]), self.types[name]))
        return F.when(is_patched(name, patch), entry(patch, name)).otherwise(stored)

    def value(self, name: str, patch: str = "patch") -> Column:
        """Null where the cell fits no type."""
        patched = from_text(entry(patch, name), self.types[name])
        return F.when(is_patched(name, patch), patched).otherwise(F.col(self.slots[name]))

    def values(self, columns: Iterable[str]) -> dict[str, Column]:
        return {name: self.value(name) for name in columns}


def named(rows: DataFrame, values: Mapping[str, Column], keep: Iterable[str] = ("*",)) -> DataFrame:
    """The values under the user's names, for the user's SQL, with our own columns packed into BOOK."""
    return rows.select(F.struct(*keep).alias(BOOK), *[value.alias(name) for name, value in values.items()])


def unpacked(rows: DataFrame, added: Mapping[str, Column]) -> DataFrame:
    """The inverse of `named`, with columns computed on the user's."""
    return rows.select(f"{BOOK}.*", *[value.alias(name) for name, value in added.items()])
