"""Runs DQX's rules, and gives the same results as DQX's own engine.

DQX builds and analyses each rule's expression anew for every frame, which takes seconds. Here the expression of a
rule that needs only the row is built once, and reused for any frame with the same columns.
"""

import logging
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, cast
from uuid import uuid4

from databricks.labs.dqx.config import ExtraParams
from databricks.labs.dqx.engine import DQEngineCore
from databricks.labs.dqx.executor import DQRuleExecutorFactory
from databricks.labs.dqx.manager import DQRuleManager
from databricks.labs.dqx.rule import DQDatasetRule, DQRule
from databricks.labs.dqx.rule_fingerprint import compute_rule_set_fingerprint
from databricks.labs.dqx.schema.dq_result_schema import dq_result_schema
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

ERRORS, WARNINGS = "__heal_errors", "__heal_warnings"
_RESULT_COLUMNS = {"error": ERRORS, "warn": WARNINGS}


def offline_client() -> Any:
    """Return a stand-in for the workspace client that DQX's engine wants. A real one would look for credentials."""
    clusters = SimpleNamespace(select_spark_version=lambda *_, **__: None)
    return SimpleNamespace(config=SimpleNamespace(_product_info=("dqx", "0")), clusters=clusters)


def quiet_dqx() -> None:
    """Keep DQX's notices off the terminal."""
    for name in ("databricks", "databricks.labs.dqx"):
        logging.getLogger(name).setLevel(logging.ERROR)


class _NeverSkipped(DQRuleManager):
    """A rule manager without DQX's slow test for unresolvable rules. We refuse those when the checks load."""

    @property
    def skip_message(self) -> str:
        return ""


class Engine:
    """Runs any selection of one table's rules. A selection is given as positions in `rules`."""

    def __init__(self, rules: Sequence[DQRule]) -> None:
        self.rules = rules
        self.run_id = str(uuid4())
        self.fingerprint = compute_rule_set_fingerprint(list(rules))
        self._result_of_rule: dict[int, Column] = {}
        self._results_of_selection: dict[tuple[int, ...], Column] = {}

    def apply(self, rows: DataFrame, positions: Sequence[int], references: Mapping[str, DataFrame]) -> DataFrame:
        """Add ERRORS and WARNINGS from the rules at these positions."""
        table_rules = [self.rules[index] for index in positions if isinstance(self.rules[index], DQDatasetRule)]
        results = self.row_results(rows, positions)
        if table_rules:
            rows = self._apply_with_dqx(rows, table_rules, references)
            for name in {_RESULT_COLUMNS[rule.criticality] for rule in table_rules}:
                table_results = F.when(F.col(name).isNotNull(), F.transform(name, self._with_own_fingerprint))
                results[name] = _concat_arrays(table_results, results[name])
        return rows.withColumns(results)

    def failure_conditions(
        self, rows: DataFrame, positions: Sequence[int], references: Mapping[str, DataFrame]
    ) -> tuple[DataFrame, list[Column]]:
        """Return, for each of these rules, the condition under which DQX gives a row a result.

        Each rule must need only the row, or be a foreign key. For those, the returned rows have the columns that
        DQX joins in.
        """
        conditions = []
        for index in positions:
            rule = self.rules[index]
            applies = self._manager(DQRuleManager, rule, rows).filter_condition
            result = DQRuleExecutorFactory.create(rule).apply(rows, rows.sparkSession, dict(references))
            rows = result.check_df
            conditions.append(applies & result.condition.isNotNull())
        return rows, conditions

    def _manager(self, kind: type[DQRuleManager], rule: DQRule, rows: DataFrame, **fields: Any) -> DQRuleManager:
        spark = rows.sparkSession
        return kind(rule, rows, spark, engine_user_metadata={}, run_time_overwrite=None, run_id=self.run_id, **fields)

    def _with_own_fingerprint(self, result: Column) -> Column:
        """Name the whole rule set in a result, although DQX was given only some of its rules."""
        return result.withField("rule_set_fingerprint", F.lit(self.fingerprint))

    def row_results(self, rows: DataFrame, positions: Sequence[int]) -> dict[str, Column]:
        """Return ERRORS and WARNINGS from those of the rules that need only the row."""
        row_rules = [index for index in positions if not isinstance(self.rules[index], DQDatasetRule)]
        results = {}
        for criticality, name in _RESULT_COLUMNS.items():
            selected = tuple(index for index in row_rules if self.rules[index].criticality == criticality)
            results[name] = self._combined_results(rows, selected)
        return results

    def _combined_results(self, rows: DataFrame, positions: tuple[int, ...]) -> Column:
        if positions not in self._results_of_selection:
            results = [self._rule_result(rows, index) for index in positions]
            combined = _array_of_failures(results) if results else F.lit(None).cast(dq_result_schema)
            self._results_of_selection[positions] = combined
        return self._results_of_selection[positions]

    def _rule_result(self, rows: DataFrame, index: int) -> Column:
        if index not in self._result_of_rule:
            rule = self.rules[index]
            fingerprints: dict[str, Any] = {
                "rule_fingerprint": rule.rule_fingerprint,
                "rule_set_fingerprint": self.fingerprint,
            }
            manager = self._manager(_NeverSkipped, rule, rows, **fingerprints)
            self._result_of_rule[index] = manager.process().condition
        return self._result_of_rule[index]

    def _apply_with_dqx(self, rows: DataFrame, rules: list[DQRule], references: Mapping[str, DataFrame]) -> DataFrame:
        quiet_dqx()
        names = {"errors": ERRORS, "warnings": WARNINGS}
        extra = ExtraParams(result_column_names=names, run_id_overwrite=self.run_id)
        # A `sql_query` names its temporary view when it is built, and Spark Connect looks the name up late.
        fresh = [rule.replace() if rule.check_func.__name__ == "sql_query" else rule for rule in rules]
        engine = DQEngineCore(offline_client(), rows.sparkSession, extra_params=extra)
        return cast(DataFrame, engine.apply_checks(rows, fresh, dict(references)))


def _array_of_failures(results: list[Column]) -> Column:
    """Return the results that are not null, or null. `array_compact` is slow, so a clean row does not reach it."""
    return F.when(F.coalesce(*results).isNotNull(), F.array_compact(F.array(*results)))


def _concat_arrays(first: Column, second: Column) -> Column:
    """Concatenate two arrays, either of which may be null."""
    return F.when(first.isNull(), second).otherwise(F.concat(first, F.coalesce(second, F.array())))
