"""Running DQX's rules. The expression for rules on single rows is built once, and fits any rows with the columns."""

import logging
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, cast
from uuid import uuid4

from databricks.labs.dqx.config import ExtraParams
from databricks.labs.dqx.engine import DQEngineCore
from databricks.labs.dqx.manager import DQRuleManager
from databricks.labs.dqx.rule import DQDatasetRule, DQRule
from databricks.labs.dqx.rule_fingerprint import compute_rule_set_fingerprint
from databricks.labs.dqx.schema.dq_result_schema import dq_result_schema
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

ERRORS, WARNINGS = "__heal_errors", "__heal_warnings"
_COLUMNS = {"error": ERRORS, "warn": WARNINGS}


def offline_client() -> Any:
    """All that DQX's engine asks of a workspace. A real client would go looking for credentials."""
    clusters = SimpleNamespace(select_spark_version=lambda *_, **__: None)
    return SimpleNamespace(config=SimpleNamespace(_product_info=("dqx", "0")), clusters=clusters)


def quiet_dqx() -> None:
    for name in ("databricks", "databricks.labs.dqx"):
        logging.getLogger(name).setLevel(logging.ERROR)


class _NeverSkipped(DQRuleManager):
    """DQX would analyse each rule twice to see whether to skip it. We refuse such a rule when the checks load."""

    @property
    def skip_message(self) -> str:
        return ""


class Engine:
    """Gives the results that DQX's engine gives for `rules`, or for some of them."""

    def __init__(self, rules: Sequence[DQRule]) -> None:
        self.rules, self.run_id = rules, str(uuid4())
        self.fingerprint = compute_rule_set_fingerprint(list(rules))
        self._each: dict[int, Column] = {}
        self._together: dict[tuple[int, ...], Column] = {}

    def apply(self, rows: DataFrame, chosen: Sequence[int], references: Mapping[str, DataFrame]) -> DataFrame:
        """Add ERRORS and WARNINGS from the rules at these positions."""
        on_tables = [self.rules[index] for index in chosen if isinstance(self.rules[index], DQDatasetRule)]
        results = self.row_results(rows, chosen)
        if on_tables:
            rows = self._through_dqx(rows, on_tables, references)
            for name in {_COLUMNS[rule.criticality] for rule in on_tables}:
                theirs = F.transform(name, lambda one: one.withField("rule_set_fingerprint", F.lit(self.fingerprint)))
                results[name] = _joined(F.when(F.col(name).isNotNull(), theirs), results[name])
        return rows.withColumns(results)

    def row_results(self, rows: DataFrame, chosen: Sequence[int]) -> dict[str, Column]:
        """ERRORS and WARNINGS from those of the rules that need only the row."""
        on_rows = [index for index in chosen if not isinstance(self.rules[index], DQDatasetRule)]
        return {
            name: self._results(rows, tuple(index for index in on_rows if self.rules[index].criticality == level))
            for level, name in _COLUMNS.items()
        }

    def _results(self, rows: DataFrame, chosen: tuple[int, ...]) -> Column:
        if chosen not in self._together:
            each = [self._result(rows, index) for index in chosen]
            none = F.lit(None).cast(dq_result_schema)
            self._together[chosen] = _if_any(each) if each else none
        return self._together[chosen]

    def _result(self, rows: DataFrame, index: int) -> Column:
        if index not in self._each:
            rule = self.rules[index]
            prints: dict[str, Any] = {"rule_fingerprint": rule.rule_fingerprint}
            prints["rule_set_fingerprint"] = self.fingerprint
            manager = _NeverSkipped(rule, rows, rows.sparkSession, {}, None, self.run_id, **prints)
            self._each[index] = manager.process().condition
        return self._each[index]

    def _through_dqx(self, rows: DataFrame, rules: list[DQRule], references: Mapping[str, DataFrame]) -> DataFrame:
        quiet_dqx()
        names = {"errors": ERRORS, "warnings": WARNINGS}
        extra = ExtraParams(result_column_names=names, run_id_overwrite=self.run_id)
        # A `sql_query` names its temporary view when it is built, and Spark Connect looks the name up late.
        fresh = [rule.replace() if rule.check_func.__name__ == "sql_query" else rule for rule in rules]
        engine = DQEngineCore(offline_client(), rows.sparkSession, extra_params=extra)
        return cast(DataFrame, engine.apply_checks(rows, fresh, dict(references)))


def _if_any(results: list[Column]) -> Column:
    """Spark interprets all that is under `array_compact`, so a compiled test settles the clean row first."""
    return F.when(F.coalesce(*results).isNotNull(), F.array_compact(F.array(*results)))


def _joined(first: Column, second: Column) -> Column:
    return F.when(first.isNull(), second).otherwise(F.concat(first, F.coalesce(second, F.array())))
