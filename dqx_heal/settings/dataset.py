"""The settings of one dataset."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from dqx_heal.model.base import Lowered, Model, Names

ROW_KEY = "_row_key"  # made at ingest, for a source that has no key


class ChecksTable(Model):
    """A table in DQX's checks format. Without a fingerprint, its latest rule set is used."""

    table: str
    run_config_name: str = "default"
    rule_set_fingerprint: str | None = None


class SparkSource(Model):
    """Anything that `spark.read` loads. An option written `env:NAME` is taken from the environment."""

    format: str
    path: str | None = None
    options: dict[str, str] = {}


class ResultColumns(Model):
    errors: str = "_errors"
    warnings: str = "_warnings"


class Dependency(Model):
    """Rows that share `determinant` share `columns`."""

    determinant: Names = Field(min_length=1)
    columns: Names = Field(min_length=1)


class Email(Model):
    host: str
    port: int = 587
    sender: str
    to: Names
    starttls: bool = True
    user: str | None = None
    password_env: str = "SMTP_PASSWORD"


class Alerts(Model):
    max_quarantined: int | None = Field(None, ge=0)
    max_rate: float | None = Field(None, ge=0, le=1)
    webhook_env: str | None = None
    email: Email | None = None


class Gold(Model):
    """How Gold is made from Silver: computed columns, or a query in which `{silver}` is the table."""

    transform: dict[str, str] = {}
    sql: str | None = None
    table: str | None = None


class Dataset(Model):
    key: Names = Field((ROW_KEY,), min_length=1)
    checks: str | ChecksTable
    sequence_by: str | None = None
    references: dict[str, str] = {}
    variables: dict[str, str] = {}
    sensitive: Names = ()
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
    gate_before: Annotated[Literal["silver", "gold"], Lowered] = "silver"
    bronze: str | None = None
    silver: str | None = None
    gold: Gold | None = None
    alerts: Alerts = Alerts()

    @property
    def is_keyless(self) -> bool:
        return self.key == (ROW_KEY,)

    @model_validator(mode="after")
    def _has_input(self) -> "Dataset":
        if self.source is None and not (self.quarantine and self.target):
            raise ValueError("give a source, or both quarantine and target")
        if self.source is None and "key" not in self.model_fields_set:
            raise ValueError("give the key of the target; only a source can do without one")
        if self.gate_before == "gold" and self.gold and self.gold.sql:
            raise ValueError("a gate before Gold heals row by row, so use gold.transform, not gold.sql")
        return self
