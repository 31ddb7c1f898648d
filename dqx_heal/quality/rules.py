"""What dqx_heal needs to know about each DQX rule.

FLAGGED, READ and the like are names of DQX's arguments, grouped by what they hold (see `functions`). For a range check
on `price` with `max_limit: list_price` and `filter: country = 'GB'`, the signature has:

    columns   price                       the FLAGGED arguments, such as `column`
    read      price, list_price           and the READ arguments, such as limits, and a QUERY
    involved  price, list_price, country  and the filters

`own_references` are the names under which a rule can refer to its own table, as a foreign key to a parent row does.
"""

import copy
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

from databricks.labs.dqx.checks_serializer import ChecksNormalizer, deserialize_checks
from databricks.labs.dqx.errors import DQXError
from databricks.labs.dqx.rule import DQDatasetRule, DQRule
from pyspark.sql import SparkSession

from dqx_heal.errors import ChecksError
from dqx_heal.model.violation import Signature
from dqx_heal.quality.check_sources import Check, LoadedChecks, texts_of
from dqx_heal.quality.custom import Functions
from dqx_heal.quality.functions import FLAGGED, LISTS, NAMES_COLUMNS, NEEDS, QUERY, READ, ROW_FILTER, Needs
from dqx_heal.quality.sql_parsing import has_window, mentioned
from dqx_heal.quality.variables import as_plain_sql

_CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"


@dataclass(frozen=True, eq=False)
class Rule:
    """One DQX rule. An entry of the checks file with `for_each_column` gives several."""

    dqx: DQRule
    index: int  # of its entry in the checks file
    signature_id: str

    @property
    def name(self) -> str:
        return self.dqx.name

    @property
    def function(self) -> str:
        return self.dqx.check_func.__name__

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The arguments as DQX would save them, except that decimals stay decimals."""
        saved = dict(self.dqx.to_dict()["check"]["arguments"])
        return dict(ChecksNormalizer.denormalize_value(saved))

    @property
    def blocking(self) -> bool:
        """Whether a row that fails is quarantined, and not only warned about."""
        return self.dqx.criticality == "error"

    @property
    def needs(self) -> Needs:
        """What the verdict depends on. A user's own dataset rule is assumed to read other rows."""
        unknown = Needs.OTHER_ROWS if isinstance(self.dqx, DQDatasetRule) else Needs.NOTHING
        return NEEDS.get(self.function, unknown)

    @property
    def reference(self) -> str | None:
        """The name of the table that the rule looks values up in."""
        return self.arguments.get("ref_df_name") or self.arguments.get("ref_table")

    @property
    def filters(self) -> list[str]:
        return [text for text in (self.dqx.filter, self.arguments.get(ROW_FILTER)) if text]

    @property
    def column_sql(self) -> list[str]:
        """The columns, or expressions, that the rule finds fault with."""
        return [text for text in texts_of(self.arguments, FLAGGED) if text != "*"]

    @property
    def expressions(self) -> list[str]:
        """All the SQL in the rule that must resolve against the table."""
        return [*self.column_sql, *self.filters, *texts_of(self.arguments, (*NAMES_COLUMNS, *LISTS))]

    def needs_other_rows(self, own_references: Collection[str]) -> bool:
        """Tell whether a row's verdict depends on the other rows of its table."""
        if any(map(has_window, [*self.column_sql, *self.filters, *texts_of(self.arguments, READ)])):
            return True
        if self.needs is Needs.OTHER_TABLE:
            return self.reference in own_references
        return self.needs in (Needs.OTHER_ROWS, Needs.WHOLE_TABLE)

    def signature(self, columns: Collection[str], own_references: Collection[str]) -> Signature:
        """Describe the rule for a table with these `columns`, in a form that needs neither Spark nor DQX."""
        flagged = mentioned(self.column_sql, columns)
        read = mentioned(self.column_sql + texts_of(self.arguments, READ), columns)
        queried = mentioned([*map(as_plain_sql, texts_of(self.arguments, [QUERY]))], columns)
        return Signature(
            id=self.signature_id,
            name=self.name,
            function=self.function,
            arguments=_as_json(self.arguments),
            columns=flagged or read,
            read=tuple(dict.fromkeys(read + queried)),
            involved=tuple(dict.fromkeys(read + queried + mentioned(self.filters, columns))),
            contextual=self.needs_other_rows(own_references),
            fingerprint=self.dqx.rule_fingerprint,
            about_the_table=self.needs in (Needs.SCHEMA, Needs.WHOLE_TABLE),
        )


def _as_json(value: Any) -> Any:
    """Turn decimals into floats, since a signature goes into prompts and the journal as JSON."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value


def _reported_columns(rule: DQRule) -> str:
    """Return the `columns` of the rule's results, as `results.signature_id` joins them."""
    columns = [rule.column] if rule.column is not None else rule.columns or []
    return ",".join(map(str, columns)).replace("`", "")


@contextmanager
def columns_without_a_jvm() -> Iterator[None]:
    """Let rules be built while no JVM runs. DQX builds a Column for each, and Spark Connect's are plain Python."""
    if SparkSession.getActiveSession() or _CONNECT_MODE in os.environ:
        yield
        return
    os.environ[_CONNECT_MODE] = "1"
    try:
        yield
    finally:
        del os.environ[_CONNECT_MODE]


def build_rules(listed: LoadedChecks, functions: Functions) -> list[Rule]:
    """Build DQX's rules. Where rules on different columns share a name, their signature ids include the columns."""
    dqx_rules = [
        (index, rule)
        for index, check in enumerate(listed.checks)
        for rule in _deserialize(check, functions, partial(listed.at, index))
    ]
    columns_by_name: dict[str, set[str]] = {}
    for _, rule in dqx_rules:
        columns_by_name.setdefault(rule.name, set()).add(_reported_columns(rule))

    def signature_id(rule: DQRule) -> str:
        return rule.name if len(columns_by_name[rule.name]) == 1 else f"{rule.name}[{_reported_columns(rule)}]"

    return [Rule(rule, index, signature_id(rule)) for index, rule in dqx_rules]


def _deserialize(check: Check, functions: Functions, at: Callable[..., str]) -> Iterator[DQRule]:
    if isinstance(check.get("check"), dict) and "criticality" in check["check"]:
        raise ChecksError(f"{at('check', 'criticality')}: DQX ignores criticality under `check`; move it up a level.")
    try:
        yield from deserialize_checks([copy.deepcopy(check)], functions)
    except (DQXError, TypeError, ValueError) as error:
        raise ChecksError(f"{at()}: {' '.join(str(error).split())[:400]}") from error
