"""What dqx_heal needs to know about each DQX rule."""

import copy
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from databricks.labs.dqx.checks_serializer import deserialize_checks
from databricks.labs.dqx.errors import DQXError
from databricks.labs.dqx.rule import DQDatasetRule, DQRule

from dqx_heal.errors import ChecksError
from dqx_heal.model.violation import Signature
from dqx_heal.quality.custom import Functions
from dqx_heal.quality.sources import Check, Listed
from dqx_heal.quality.sql import COLUMN_ARGUMENTS, mentioned

_SQL_ARGUMENTS = ("expression", "limit", "min_limit", "max_limit", "value", "group_by", "allowed")


@dataclass(frozen=True, eq=False)
class Rule:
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
        return dict(self.dqx.to_dict()["check"]["arguments"])

    @property
    def blocking(self) -> bool:
        return self.dqx.criticality == "error"

    @property
    def filters(self) -> list[str]:
        return [text for text in (self.dqx.filter, self.arguments.get("row_filter")) if text]

    @property
    def column_sql(self) -> list[str]:
        return [text for text in self._texts(COLUMN_ARGUMENTS) if text != "*"]

    @property
    def expressions(self) -> list[str]:
        """All the SQL in the rule that must resolve against the table."""
        return [*self.column_sql, *self.filters, *self._texts(("expression", "allowed"))]

    def _texts(self, names: tuple[str, ...]) -> list[str]:
        values = [self.arguments.get(name) for name in names]
        return [v for value in values for v in (value if isinstance(value, list) else [value]) if isinstance(v, str)]

    def needs_other_rows(self, own_references: Collection[str]) -> bool:
        """Whether a row's verdict depends on the other rows of its table."""
        if self.function == "foreign_key":
            return self.arguments.get("ref_df_name") in own_references
        windowed = any(re.search(r"\bover\s*\(", sql, re.I) for sql in self._texts(("expression", "column")))
        return windowed or (isinstance(self.dqx, DQDatasetRule) and self.function != "has_valid_schema")

    def signature(self, columns: Collection[str], own_references: Collection[str]) -> Signature:
        read = mentioned(self.column_sql + self._texts(_SQL_ARGUMENTS), columns)
        return Signature(
            id=self.signature_id,
            name=self.name,
            function=self.function,
            arguments=self.arguments,
            columns=mentioned(self.column_sql, columns) or read,
            read=read,
            involved=tuple(dict.fromkeys(read + mentioned(self.filters, columns))),
            contextual=self.needs_other_rows(own_references),
            fingerprint=self.dqx.rule_fingerprint,
        )


def _reported_columns(rule: DQRule) -> str:
    """The `columns` of the rule's results, as `results.signature_id` joins them."""
    return ",".join(map(str, [rule.column] if rule.column is not None else rule.columns or [])).replace("`", "")


def build_rules(listed: Listed, functions: Functions) -> list[Rule]:
    """A name that rules on different columns share gets those columns in its signature."""
    built = [
        (index, rule)
        for index, check in enumerate(listed.checks)
        for rule in _deserialize(check, functions, lambda *place, i=index: listed.at(i, *place))
    ]
    columns: dict[str, set[str]] = {}
    for _, rule in built:
        columns.setdefault(rule.name, set()).add(_reported_columns(rule))
    return [
        Rule(rule, index, rule.name if len(columns[rule.name]) == 1 else f"{rule.name}[{_reported_columns(rule)}]")
        for index, rule in built
    ]


def _deserialize(check: Check, functions: Functions, at: Any) -> Iterator[DQRule]:
    if isinstance(check.get("check"), dict) and "criticality" in check["check"]:
        raise ChecksError(f"{at('check', 'criticality')}: DQX ignores criticality under `check`; move it up a level.")
    try:
        yield from deserialize_checks([copy.deepcopy(check)], functions)
    except (DQXError, TypeError, ValueError) as error:
        raise ChecksError(f"{at()}: {' '.join(str(error).split())[:400]}") from error
