"""The approved checks of one table, ready to run."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, cast

from databricks.labs.dqx.config import ExtraParams
from databricks.labs.dqx.engine import DQEngineCore
from databricks.labs.dqx.errors import DQXError
from databricks.labs.dqx.schema.dq_result_schema import dq_result_item_schema
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.errors import ChecksError, first_line
from dqx_heal.lakehouse.control import Session
from dqx_heal.lakehouse.text import Types, blank_frame, names
from dqx_heal.model.sql import quoted
from dqx_heal.model.violation import DUPLICATE_KEY, TYPE_FUNCTION, Signature, type_rule
from dqx_heal.quality import results
from dqx_heal.quality.adapting import adapted
from dqx_heal.quality.custom import check_functions
from dqx_heal.quality.rules import Rule, build_rules
from dqx_heal.quality.sources import Listed, list_checks
from dqx_heal.quality.sql import mentioned
from dqx_heal.settings.project import Project

ERRORS, WARNINGS = "__heal_errors", "__heal_warnings"


def offline_client() -> Any:
    """All that DQX's engine asks of a workspace. A real client would go looking for credentials."""
    clusters = SimpleNamespace(select_spark_version=lambda *_, **__: None)
    return SimpleNamespace(config=SimpleNamespace(_product_info=("dqx", "0")), clusters=clusters)


def own_result(name: str, function: str, columns: list[str], message: str) -> Column:
    """A violation of ours, shaped like DQX's."""
    known = {
        "name": name,
        "function": function,
        "columns": columns,
        "message": message,
        "run_time": F.current_timestamp(),
    }
    return F.struct(*[F.lit(known.get(f.name)).cast(f.dataType).alias(f.name) for f in dq_result_item_schema])


def quiet_dqx() -> None:
    for name in ("databricks", "databricks.labs.dqx"):
        logging.getLogger(name).setLevel(logging.ERROR)


@dataclass(frozen=True)
class ApprovedChecks:
    listed: Listed
    rules: list[Rule]
    types: Types
    key: tuple[str, ...]
    reference: Callable[[str], DataFrame]
    own_references: frozenset[str]  # names under which the table refers to itself
    reference_names: tuple[str, ...]

    @cached_property
    def _by_rule(self) -> list[tuple[Rule, Signature]]:
        return [(rule, rule.signature(self.types, self.own_references)) for rule in self.rules]

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        """Everything that a row can violate and a fix can address."""
        key = self.key
        found = {DUPLICATE_KEY: Signature(DUPLICATE_KEY, DUPLICATE_KEY, "is_unique", {}, key, key, key)}
        for name, kind in self.required_types.items():
            rule, own = type_rule(name), (name,)
            if not isinstance(kind, T.StringType):
                found[rule] = Signature(rule, rule, TYPE_FUNCTION, {"type": kind.simpleString()}, own, own, own)
        return found | {signature.id: signature for rule, signature in self._by_rule if rule.blocking}

    @cached_property
    def required_types(self) -> Types:
        """The table's types, except that text compared with a number must be a number."""
        implied = {
            name: T.DoubleType() for rule in self.rules if rule.blocking for name in adapted(rule, self.types).numbers
        }
        return {**self.types, **implied}

    def blocking(self, *, contextual: bool) -> list[Rule]:
        return [rule for rule, signature in self._by_rule if rule.blocking and signature.contextual == contextual]

    def needs_only_the_key(self, rules: Sequence[Rule]) -> bool:
        """Whether the target's other rows cannot matter to these rules: they only ask that the key be unique."""
        contextual = [signature for rule, signature in self._by_rule if rule in rules and signature.contextual]
        plain = all(
            sql.strip("`") in self.types for rule in rules if rule.function == "is_unique" for sql in rule.column_sql
        )
        return plain and all(s.is_uniqueness and set(self.key) <= set(s.columns) for s in contextual)

    def filters(self) -> dict[str, tuple[str, ...]]:
        """Each filter of a blocking rule, with the columns it reads."""
        return {f: mentioned([f], self.types) for rule in self.rules if rule.blocking for f in rule.filters}

    def signature_ids(self, errors: Column) -> Column:
        shared = {rule.name for rule in self.rules if rule.signature_id != rule.name}
        found = F.transform(errors, lambda result: results.signature_id(result, shared)) if shared else errors["name"]
        return F.coalesce(F.array_distinct(found), names([]))

    def apply(self, rows: DataFrame, rules: Sequence[Rule]) -> DataFrame:
        """Add DQX's results, as ERRORS and WARNINGS, to typed rows."""
        quiet_dqx()
        extra = ExtraParams(result_column_names={"errors": ERRORS, "warnings": WARNINGS})
        engine = DQEngineCore(offline_client(), rows.sparkSession, extra_params=extra)
        wanted = {name for rule in rules if (name := rule.arguments.get("ref_df_name"))}
        if any(rule.function == "sql_query" for rule in rules):
            wanted |= set(self.reference_names)
        references = {name: rows if name in self.own_references else self.reference(name) for name in wanted}
        try:
            return cast(DataFrame, engine.apply_checks(rows, [adapted(r, self.types).rule for r in rules], references))
        except (PySparkException, DQXError) as error:
            raise ChecksError(f"{self.listed.at()}: a check cannot run: {first_line(error)}") from error

    def fingerprints(self) -> list[str]:
        """Of the rules as written, and as our gate runs them."""
        return [form.rule_fingerprint for rule in self.rules for form in (rule.dqx, adapted(rule, self.types).rule)]

    def require_resolvable(self, typed: DataFrame) -> None:
        """DQX would mark every row as skipped instead."""
        if _unresolved(typed, [sql for rule in self.rules for sql in rule.expressions]):
            for rule in self.rules:
                if cause := _unresolved(typed, rule.expressions):
                    raise ChecksError(f"{self.listed.at(rule.index)}: {rule.name} cannot be resolved: {cause}")


def _unresolved(typed: DataFrame, expressions: list[str]) -> str | None:
    columns = [F.expr(quoted(sql) if sql in typed.columns and "." not in sql else sql) for sql in expressions]
    try:
        typed.select(*columns).schema  # noqa: B018 (Spark Connect analyses only on request)
    except PySparkException as error:
        return first_line(error)
    return None


def approved_checks_for(
    project: Project, name: str, types: Types, session: Session, references: Mapping[str, Callable[[], DataFrame]]
) -> ApprovedChecks:
    """The checks that guard the target of dataset `name`, whose rows have `types`."""
    dataset = project.datasets[name]
    blank = blank_frame(session(), types)  # first, since building a rule needs a running session
    listed = list_checks(project, name, session)

    def reference(wanted: str) -> DataFrame:
        if wanted not in references:
            raise ChecksError(f"{listed.at()}: a check refers to {wanted}; add it under `references` of {name}.")
        return references[wanted]()

    own = frozenset(alias for alias, value in dataset.references.items() if value in (name, dataset.target))
    rules = build_rules(listed, check_functions(project))
    checks = ApprovedChecks(listed, rules, types, dataset.key, reference, own, tuple(references))
    checks.require_resolvable(blank)
    return checks
