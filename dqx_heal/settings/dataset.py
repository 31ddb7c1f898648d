"""The settings of one dataset."""

from collections.abc import Collection
from functools import cache
from typing import Annotated, Literal

from pydantic import Field, model_validator

from dqx_heal.model.base import Lowered, Model, Names
from dqx_heal.model.violation import Signature

ROW_KEY = "_row_key"  # the key that ingestion gives to the rows of a source that has none


class ChecksTable(Model):
    """A table in DQX's checks format. Without a fingerprint, its latest rule set is used."""

    table: str
    run_config_name: str = "default"
    rule_set_fingerprint: str | None = None


class SparkSource(Model):
    """A source that `spark.read` loads. An option written `env:NAME` is taken from the environment."""

    format: str
    path: str | None = None
    options: dict[str, str] = {}


class ResultColumns(Model):
    """The names of DQX's result columns in the quarantine."""

    errors: str = "_errors"
    warnings: str = "_warnings"


class Dependency(Model):
    """A functional dependency: rows with equal values in `determinant` have equal values in `columns`."""

    determinant: Names = Field(min_length=1)
    columns: Names = Field(min_length=1)


class Email(Model):
    """An SMTP server, and the addresses to which alerts go."""

    host: str
    port: int = 587
    sender: str
    to: Names
    starttls: bool = True
    user: str | None = None
    password_env: str = "SMTP_PASSWORD"


class Alerts(Model):
    """How many rows one ingest may quarantine, and whom to tell of that and of incidents."""

    max_quarantined: int | None = Field(None, ge=0)
    max_rate: float | None = Field(None, ge=0, le=1)
    webhook_env: str | None = None
    email: Email | None = None
    digest: bool = False  # also send what is new, after a run and at most once a day

    @property
    def channel_count(self) -> int:
        return bool(self.webhook_env) + bool(self.email)

    @model_validator(mode="after")
    def _require_a_channel_for_the_digest(self) -> "Alerts":
        if self.digest and not self.channel_count:
            raise ValueError("a digest needs webhook_env or email")
        return self


class Gold(Model):
    """How Gold is made from Silver: computed columns, or a query in which `{silver}` is the table."""

    transform: dict[str, str] = {}
    sql: str | None = None
    table: str | None = None


class Dataset(Model):
    """One table that checks protect: either an existing quarantine and target, or a source to ingest."""

    key: Names = Field((ROW_KEY,), min_length=1)
    checks: str | ChecksTable
    sequence_by: str | None = None
    references: dict[str, str] = {}
    variables: dict[str, str] = {}
    sensitive: Names = ()
    never_infer: Names = ()  # columns that only a playbook or a person may change
    description: str = ""  # what one row is, for the model; by default the target table's comment
    column_descriptions: dict[str, str] = {}  # for the model; by default the target's column comments
    model_only_suggests: bool | Names = False  # true, or the rules for which the model's answers never merge
    dependencies: tuple[Dependency, ...] = ()
    result_columns: ResultColumns = ResultColumns()
    lineage_columns: bool = True
    mode: Annotated[Literal["apply", "estimate"], Lowered] = "apply"
    updates: Annotated[Literal["apply", "review"], Lowered] = "apply"

    quarantine: str | None = None
    target: str | None = None

    source: str | SparkSource | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    schema_ddl: str | None = Field(None, alias="schema")
    rename: dict[str, str] = {}
    transform: dict[str, str] = {}
    new_columns: Annotated[Literal["ignore", "add"], Lowered] = "ignore"
    resaved_files: Annotated[Literal["correction", "new_delivery"] | None, Lowered] = None
    hold_doubted_deliveries: bool = False  # keep a delivery in Bronze while an incident casts doubt on its values
    gate_before: Annotated[Literal["silver", "gold"], Lowered] = "silver"
    bronze: str | None = None
    silver: str | None = None
    gold: Gold | None = None
    alerts: Alerts = Alerts()

    @property
    def is_keyless(self) -> bool:
        return self.key == (ROW_KEY,)

    @property
    def sensitive_columns(self) -> tuple[str, ...]:
        """Every column whose values must not be shown. Use this or `is_sensitive`, and not `sensitive`.

        They are the columns under `sensitive`, by their names before and after `rename`, and the columns that a
        transform computes from them. If a sensitive column is computed from a single column, that one counts too.
        """
        if not self.sensitive:
            return ()
        transforms = [*self.transform.items(), *(self.gold.transform.items() if self.gold else ())]
        columns = list(self.sensitive)
        while True:
            reached = _linked_columns(columns, self.rename.items(), transforms)
            added = [name for name in dict.fromkeys(reached) if name not in columns]
            if not added:
                return tuple(columns)
            columns += added

    def is_sensitive(self, column: str) -> bool:
        """Whether a column, or a field such as `address.zip`, holds values that must not be shown. Ignores case."""
        return any(f"{column.lower()}.".startswith(f"{name.lower()}.") for name in self.sensitive_columns)

    def model_may_merge(self, rule: Signature) -> bool:
        """Whether an answer of the model may merge rows that break this rule, or is only ever a suggestion."""
        if set(rule.columns) & set(self.never_infer):
            return False
        if isinstance(self.model_only_suggests, bool):
            return not self.model_only_suggests
        return rule.name not in self.model_only_suggests

    @model_validator(mode="after")
    def _require_consistent_fields(self) -> "Dataset":
        if self.source is None and not (self.quarantine and self.target):
            raise ValueError("give a source, or both quarantine and target")
        if self.source is None and "key" not in self.model_fields_set:
            raise ValueError("give the key of the target; only a source can do without one")
        if self.gate_before == "gold" and self.gold and self.gold.sql:
            raise ValueError("a gate before Gold heals row by row, so use gold.transform, not gold.sql")
        return self


def _linked_columns(
    columns: Collection[str], renames: Collection[tuple[str, str]], transforms: Collection[tuple[str, str]]
) -> list[str]:
    """Return the columns that one rename or transform links to any of `columns`.

    `domain: split(email, '@')[1]` links `email` to `domain`, and `domain` back to `email`, its only input.
    `label: concat(name, city)` links `name` to `label`, but `label` to neither input.
    """
    lowered = {name.lower() for name in columns}
    linked: list[str] = []
    for old_name, new_name in renames:
        if old_name.lower() in lowered or new_name.lower() in lowered:
            linked += [old_name, new_name]
    for output, sql in transforms:
        inputs = _columns_read_by(sql)
        if inputs is None or any(name.lower() in lowered for name in inputs):
            linked.append(output)
        elif len(inputs) == 1 and output.lower() in lowered:
            linked += inputs
    return linked


@cache
def _columns_read_by(sql: str) -> frozenset[str] | None:
    """Return the columns that a SQL expression reads, or None if it may read any."""
    from sqlglot import exp, parse_one  # slow to import, and few datasets need it here
    from sqlglot.errors import SqlglotError

    try:
        tree = parse_one(sql, dialect="databricks")
    except SqlglotError:
        return None
    if any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star)):
        return None
    return frozenset(column.parts[0].name for column in tree.find_all(exp.Column))
