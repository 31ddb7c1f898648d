"""The `silver` stage, and the step from Bronze's text to typed rows: rename, cast and transform.

A value that does not fit its type becomes null, and keeps its text in `_raw`.
"""

from collections.abc import Collection, Mapping
from datetime import datetime

from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.errors import SettingsError, first_line
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.casts import from_text
from dqx_heal.lakehouse.control.ended_deliveries import withdrawn_deliveries
from dqx_heal.lakehouse.target import INGESTED_AT, RAW
from dqx_heal.lakehouse.text import BOOKKEEPING, Types, column, text_map
from dqx_heal.medallion.contract import current_contract
from dqx_heal.medallion.gate_rows import EPOCH, in_deliveries
from dqx_heal.medallion.spark_errors import hiding_sensitive_values
from dqx_heal.model.stage_report import Report
from dqx_heal.settings.dataset import ROW_KEY, Dataset
from dqx_heal.sources.bronze_rows import NOT_A_ROW, READ_AS
from dqx_heal.values.evidence import IN_DOUBT


def silver(view: DatasetView, writer: Writer) -> Report:
    """Append Bronze's new rows to Silver, if the gate stands before Gold. Otherwise the gate writes Silver."""
    if is_caught_up(view):
        return Report(summary="nothing to do")
    rows = view.tables.bronze.read().where(~in_deliveries(withdrawn_deliveries(view.tables.journal)))
    if since := _last_ingested_at(view.tables.silver):
        rows = rows.where(F.col(INGESTED_AT) > F.lit(since))
    with hiding_sensitive_values(view.dataset):
        writer.tables.silver.write(to_silver_rows(view.dataset, rows, current_contract(view)), mergeSchema="true")
    return Report(summary="appended the new deliveries")


def is_caught_up(view: DatasetView) -> bool:
    """Whether the `silver` stage has nothing to do."""
    if view.dataset.gate_before != "gold":
        return True
    last = _last_ingested_at(view.tables.silver) or EPOCH
    sql = f"SELECT DISTINCT {INGESTED_AT} FROM {{table}} WHERE {INGESTED_AT} > :last"
    later = view.tables.bronze.query(sql, last=last)
    return not later or {row[INGESTED_AT] for row in later} <= withdrawn_deliveries(view.tables.journal)


def _last_ingested_at(table: Table) -> datetime | None:
    rows = table.query(f"SELECT max({INGESTED_AT}) AS latest FROM {{table}}")
    return rows[0]["latest"] if rows else None


def read_gate_rows(view: DatasetView, deliveries: Collection[datetime]) -> DataFrame:
    """Read the rows of these deliveries as the checks will see them."""
    if view.dataset.gate_before == "gold":
        silver_rows = view.tables.silver.read().where(in_deliveries(deliveries))
    else:
        bronze_rows = view.tables.bronze.read().where(in_deliveries(deliveries))
        silver_rows = to_silver_rows(view.dataset, bronze_rows, current_contract(view))
    return to_gate_rows(view.dataset, silver_rows)


def to_gate_rows(dataset: Dataset, silver_rows: DataFrame) -> DataFrame:
    """Add Gold's computed columns, if the gate stands before Gold."""
    if dataset.gold and dataset.gate_before == "gold":
        return apply_transforms(silver_rows, dataset.gold.transform)
    return silver_rows


def to_silver_rows(dataset: Dataset, bronze_rows: DataFrame, contract: Types) -> DataFrame:
    """Rename, cast and transform Bronze rows."""
    if dataset.is_keyless:
        contract = {**contract, ROW_KEY: T.StringType()}
    silver_names = {name: dataset.rename.get(name, name) for name in contract}
    texts = delivered_texts(bronze_rows, contract)
    # Any text fits a text column, unless the reader doubted it, which it says in READ_AS.
    may_be_unfit = list(contract) if READ_AS in bronze_rows.columns else _typed_columns(contract)
    text_aliases = {name: f"{BOOKKEEPING}_{index}" for index, name in enumerate(may_be_unfit)}
    rows = without_non_data_lines(bronze_rows).select(
        *[value.alias(silver_names[name]) for name, value in cast_cells(bronze_rows, contract).items()],
        INGESTED_AT,
        *[texts[name].alias(alias) for name, alias in text_aliases.items()],
    )
    raw = _unfit_texts({silver_names[name]: F.col(alias) for name, alias in text_aliases.items()})
    return apply_transforms(rows.withColumn(RAW, raw).drop(*text_aliases.values()), dataset.transform)


def without_non_data_lines(bronze_rows: DataFrame) -> DataFrame:
    """Drop the lines that are no rows of the table, such as a total. They stay in Bronze only."""
    return bronze_rows.where(F.col(NOT_A_ROW).isNull()) if NOT_A_ROW in bronze_rows.columns else bronze_rows


def delivered_texts(bronze_rows: DataFrame, contract: Types) -> dict[str, Column]:
    """Return the text of each column of the contract. It is null for a column that no file has had yet."""
    present = set(bronze_rows.columns)
    return {name: column(name) if name in present else F.lit(None).cast("string") for name in contract}


def cast_cells(bronze_rows: DataFrame, contract: Types) -> dict[str, Column]:
    """Return the typed value of each column of the contract, cast from its plain spelling in `_read_as` or its text."""
    texts = delivered_texts(bronze_rows, contract)
    if READ_AS in bronze_rows.columns:
        texts = {name: _as_read(text, F.col(READ_AS)[name]) for name, text in texts.items()}
    return {name: from_text(texts[name], kind) for name, kind in contract.items()}


def _as_read(text: Column, plain_spelling: Column) -> Column:
    """Return the text to cast: the reader's plain spelling if it has one. A doubted cell, such as `#N/A`, is null."""
    return F.when(plain_spelling.isNull(), text).when(plain_spelling != IN_DOUBT, plain_spelling)


def _typed_columns(contract: Types) -> list[str]:
    return [name for name, kind in contract.items() if not isinstance(kind, T.StringType)]


def _unfit_texts(texts: Mapping[str, Column]) -> Column:
    """Build `_raw`: the text of each column that was delivered with one, yet is null after its cast."""
    is_unfit = {name: column(name).isNull() & text.isNotNull() for name, text in texts.items()}
    entries = text_map({name: F.when(is_unfit[name], text) for name, text in texts.items()})
    # Spark does not compile `map_filter`, so test first whether a row needs it. `greatest` takes two arguments or more.
    any_unfit = F.greatest(F.lit(False), F.lit(False), *is_unfit.values())
    return F.when(any_unfit, F.map_filter(entries, lambda _, text: text.isNotNull()))


def apply_transforms(rows: DataFrame, transforms: Mapping[str, str]) -> DataFrame:
    """Compute each column from its SQL, in order."""
    for name, sql in transforms.items():
        try:
            rows = rows.withColumn(name, F.expr(sql))
            rows.schema  # noqa: B018 (Spark Connect analyses only on request)
        except PySparkException as error:
            raise SettingsError(f"transform of {name}: {first_line(error)}") from error
    return rows
