"""The approved checks of one table, ready to run.

A *check* is as the user wrote it, and a *rule* is what DQX builds from it. A rule is *blocking* if it quarantines a
row, and *contextual* if it looks at the table's other rows, as `is_unique` does.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

from databricks.labs.dqx.errors import DQXError
from databricks.labs.dqx.rule import DQDatasetRule
from databricks.labs.dqx.schema.dq_result_schema import dq_result_item_schema
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.errors import ChecksError, first_line
from dqx_heal.lakehouse.backend.cache import remembered
from dqx_heal.lakehouse.casts import AnyNumber
from dqx_heal.lakehouse.control.dataset_tables import Session, Tables
from dqx_heal.lakehouse.session import is_expiry
from dqx_heal.lakehouse.text import Types, blank_frame, non_empty_texts, text_array
from dqx_heal.model.sql_quoting import quoted
from dqx_heal.model.violation import DUPLICATE_KEY, KEY_MISSING, TYPE_FUNCTION, Signature, type_rule
from dqx_heal.quality import results
from dqx_heal.quality.adapting import Adapted, adapt_rule
from dqx_heal.quality.check_sources import LoadedChecks, list_checks
from dqx_heal.quality.custom import check_functions
from dqx_heal.quality.engine import ERRORS, WARNINGS, Engine, offline_client, quiet_dqx
from dqx_heal.quality.rules import Rule, build_rules
from dqx_heal.quality.sql_parsing import mentioned
from dqx_heal.settings.project import Project

__all__ = ["ERRORS", "WARNINGS", "ApprovedChecks", "approved_checks_for", "offline_client", "own_result", "quiet_dqx"]
_RULE_SET_BYTES = 2_000_000  # a generous guess, for the cache


def own_result(name: str, function: str, columns: list[str], message: str | Column) -> Column:
    """Return a violation that dqx_heal found itself, in the shape of DQX's results."""
    values = {
        "name": name,
        "function": function,
        "columns": columns,
        "message": message,
        "run_time": F.current_timestamp(),
    }
    fields = [F.lit(values.get(field.name)).cast(field.dataType).alias(field.name) for field in dq_result_item_schema]
    return F.struct(*fields)


@dataclass(frozen=True)
class RuleSet:
    """The rules that are built from the checks and the table's types. It holds no session, so it can be cached.

    `rules`, `signatures` and `adapted` have one entry for each rule, in the same order.
    """

    rules: list[Rule]
    signatures: list[Signature]
    adapted: list[Adapted]  # each rule in the form in which we run it
    own_references: frozenset[str]  # the names under which the table refers to itself
    engine: Engine


@dataclass(frozen=True)
class ApprovedChecks:
    """The checks that guard one target, with the reference tables that they need."""

    listed: LoadedChecks  # the checks as loaded; `listed.at()` says where they are written, for messages
    rule_set: RuleSet
    types: Types
    key: tuple[str, ...]
    reference: Callable[[str], DataFrame]  # reads the reference table of this name
    reference_names: tuple[str, ...]

    @property
    def rules(self) -> list[Rule]:
        return self.rule_set.rules

    @property
    def own_references(self) -> frozenset[str]:
        return self.rule_set.own_references

    @cached_property
    def _signature_of(self) -> dict[Rule, Signature]:
        return dict(zip(self.rules, self.rule_set.signatures, strict=True))

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        """Everything that a row can violate and a fix can address: its key, its types and the blocking rules."""
        signatures = [
            _own_signature(DUPLICATE_KEY, "is_unique", self.key),
            _own_signature(KEY_MISSING, KEY_MISSING, self.key),
        ]
        for name, kind in self.required_types.items():
            signatures.append(_own_signature(type_rule(name), TYPE_FUNCTION, (name,), type=kind.simpleString()))
        signatures += [signature for rule, signature in self._signature_of.items() if rule.blocking]
        return {signature.id: signature for signature in signatures}

    @cached_property
    def required_types(self) -> Types:
        """The table's types, except that text which a blocking rule compares with a number must be a number."""
        types = dict(self.types)
        for rule, adapted in zip(self.rules, self.rule_set.adapted, strict=True):
            if rule.blocking:
                types |= dict.fromkeys(adapted.number_columns, AnyNumber())
        return types

    def blocking(self, *, contextual: bool) -> list[Rule]:
        """Return the rules that quarantine a row: those that need the table's other rows, or those that do not."""
        return [rule for rule in self.rules if rule.blocking and self._signature_of[rule].contextual == contextual]

    def needs_only_the_key(self, rules: Sequence[Rule]) -> bool:
        """Tell whether these rules ask nothing of the target's other rows, except that the key be unique."""
        unique_sql = [sql for rule in rules if rule.function == "is_unique" for sql in rule.column_sql]
        if not all(sql.strip("`") in self.types for sql in unique_sql):  # such as lower(id), which two keys can share
            return False
        signatures = [self._signature_of[rule] for rule in rules]
        contextual = [signature for signature in signatures if signature.contextual]
        return all(signature.is_uniqueness and set(self.key) <= set(signature.columns) for signature in contextual)

    def filters(self) -> dict[str, tuple[str, ...]]:
        """Return each filter of a blocking rule, with the columns that it reads."""
        return {sql: mentioned([sql], self.types) for rule in self.rules if rule.blocking for sql in rule.filters}

    def signature_ids(self, errors: Column) -> Column:
        """Return the distinct signature ids of a row's DQX results."""
        shared_names = {rule.name for rule in self.rules if rule.signature_id != rule.name}
        ids = errors["name"]
        if shared_names:
            ids = F.transform(errors, lambda result: results.signature_id(result, shared_names))
        return F.coalesce(F.array_distinct(ids), text_array([]))

    def apply(self, rows: DataFrame, rules: Sequence[Rule]) -> DataFrame:
        """Run these rules on typed rows, and add DQX's results as the columns ERRORS and WARNINGS."""
        with self._naming_the_checks_on_error():
            return self.rule_set.engine.apply(rows, self._positions(rules), self._references(rows, rules))

    def failed_rules(self, rows: DataFrame, rules: Sequence[Rule]) -> tuple[DataFrame, Column]:
        """Run these blocking rules on typed rows. Return the rows, and a column with the signature ids that each fails.

        It leaves out DQX's messages, so that Spark can compile the checks. That is several times as fast as `apply`.
        """
        simple = [rule for rule in rules if _has_plain_condition(rule)]
        others = [rule for rule in rules if rule not in simple]
        failed_others = text_array([])
        if others:
            rows = self.apply(rows, others)
            failed_others = self.signature_ids(F.col(ERRORS))
        with self._naming_the_checks_on_error():
            engine = self.rule_set.engine
            rows, conditions = engine.failure_conditions(rows, self._positions(simple), self._references(rows, simple))
        failed = non_empty_texts(
            [F.when(fails, rule.signature_id) for rule, fails in zip(simple, conditions, strict=True)]
        )
        return rows, F.concat(failed, failed_others)

    def _positions(self, rules: Sequence[Rule]) -> list[int]:
        return [self.rules.index(rule) for rule in rules]

    def _references(self, rows: DataFrame, rules: Sequence[Rule]) -> dict[str, DataFrame]:
        """Return the reference tables that these rules read. Where the table refers to itself, that is `rows`."""
        needed: set[str] = set()
        for position in self._positions(rules):
            arguments = self.rule_set.adapted[position].rule.check_func_kwargs
            if name := arguments.get("ref_df_name"):
                needed.add(name)
        if any(rule.function == "sql_query" for rule in rules):
            needed |= set(self.reference_names)
        return {name: rows if name in self.own_references else self.reference(name) for name in needed}

    @contextmanager
    def _naming_the_checks_on_error(self) -> Iterator[None]:
        try:
            yield
        except (PySparkException, DQXError) as error:
            if is_expiry(error):
                raise
            raise ChecksError(f"{self.listed.at()}: a check cannot run: {first_line(error)}") from error

    def fingerprints(self) -> list[str]:
        """Return DQX's fingerprint of each rule, both as it was written and as we run it."""
        as_written = [rule.dqx for rule in self.rules]
        return [rule.rule_fingerprint for rule in (*as_written, *self.rule_set.engine.rules)]


def _has_plain_condition(rule: Rule) -> bool:
    """Tell whether `Engine.failure_conditions` can run the rule. All others go through DQX's own engine."""
    return rule.function == "foreign_key" or not isinstance(rule.dqx, DQDatasetRule)


def _own_signature(name: str, function: str, columns: tuple[str, ...], **arguments: str) -> Signature:
    return Signature(name, name, function, dict(arguments), columns=columns, read=columns, involved=columns)


def approved_checks_for(
    project: Project, name: str, types: Types, session: Session, references: Mapping[str, Callable[[], DataFrame]]
) -> ApprovedChecks:
    """Load the checks that guard the target of dataset `name`, for rows that have these `types`."""
    spark = session()  # first, since building a rule needs a running session
    dataset = project.datasets[name]
    listed = list_checks(project, name, session)

    def reference(alias: str) -> DataFrame:
        if alias not in references:
            raise ChecksError(f"{listed.at()}: a check refers to {alias}; add it under `references` of {name}.")
        return references[alias]()

    build = partial(_build_rule_set, project, name, listed, types, session)
    if project.custom_checks:  # a user's function may read a clock or a file
        rule_set = build()
    else:
        inputs = repr([listed.checks, dict(types), name, dataset.references, dataset.target, project.storage])
        rule_set = remembered(("rules", inputs, repr(type(spark))), build, _RULE_SET_BYTES)
    return ApprovedChecks(listed, rule_set, types, dataset.key, reference, tuple(references))


def _build_rule_set(project: Project, name: str, listed: LoadedChecks, types: Types, session: Session) -> RuleSet:
    dataset = project.datasets[name]
    target = Tables(project, name, session).target
    rules = build_rules(listed, check_functions(project))
    own_references = {alias for alias, value in dataset.references.items() if value in (name, dataset.target)}
    for rule in rules:
        table = rule.arguments.get("ref_table")
        if table and target.is_called(table):
            own_references.add(table)
    adapted = [adapt_rule(rule, types, own_references) for rule in rules]
    signatures = [rule.signature(types, own_references) for rule in rules]
    engine = Engine([each.rule for each in adapted])
    rule_set = RuleSet(rules, signatures, adapted, frozenset(own_references), engine)
    _require_resolved(rule_set, listed, blank_frame(session(), types))
    return rule_set


def _require_resolved(rule_set: RuleSet, listed: LoadedChecks, no_rows: DataFrame) -> None:
    """Refuse a rule that Spark cannot resolve, for which DQX would mark every row as skipped."""
    if not _analysis_error(rule_set, range(len(rule_set.rules)), no_rows):  # one analysis settles the usual case
        return
    for position, rule in enumerate(rule_set.rules):
        if cause := _analysis_error(rule_set, [position], no_rows):
            raise ChecksError(f"{listed.at(rule.index)}: {rule.name} cannot be resolved: {cause}")


def _analysis_error(rule_set: RuleSet, positions: Sequence[int], no_rows: DataFrame) -> str | None:
    expressions = [sql for position in positions for sql in rule_set.rules[position].expressions]
    try:
        # A column's name, such as `unit price`, needs quotes. A name with a dot is read as SQL: a struct's field.
        columns = [F.expr(quoted(sql) if sql in no_rows.columns and "." not in sql else sql) for sql in expressions]
        row_results = rule_set.engine.row_results(no_rows, positions).values()
        no_rows.select(*columns, *row_results).schema  # noqa: B018 (makes Spark analyse the plan)
    except (AnalysisException, DQXError) as error:
        return first_line(error)
    return None
