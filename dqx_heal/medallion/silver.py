"""Silver's rows: renamed, cast and transformed. A value that does not fit its type keeps its text in `_raw`."""

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.errors import SettingsError, first_line
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.casts import from_text
from dqx_heal.lakehouse.tables import Table
from dqx_heal.lakehouse.target import INGESTED_AT, RAW
from dqx_heal.lakehouse.text import Types, column, text_map, types_of
from dqx_heal.medallion.contract import stored_contract
from dqx_heal.model.stage_report import Report

if TYPE_CHECKING:
    from dqx_heal.quality.checks import ApprovedChecks


def transformed(rows: DataFrame, transform: Mapping[str, str]) -> DataFrame:
    for name, sql in transform.items():
        try:
            rows = rows.withColumn(name, F.expr(sql))
            rows.schema  # noqa: B018 (Spark Connect analyses only on request)
        except PySparkException as error:
            raise SettingsError(f"transform of {name}: {first_line(error)}") from error
    return rows


def refined(view: DatasetView, bronze_rows: DataFrame, contract: Types) -> DataFrame:
    rename = view.dataset.rename
    texts = {name: column(name) if name in bronze_rows.columns else F.lit(None).cast("string") for name in contract}
    typed = {name: from_text(texts[name], kind) for name, kind in contract.items()}
    unfit = {
        rename.get(n, n): F.when(typed[n].isNull(), texts[n])
        for n, kind in contract.items()
        if kind.typeName() != "string"
    }
    raw = F.map_filter(text_map(unfit), lambda _, text: text.isNotNull())
    values = [value.alias(rename.get(name, name)) for name, value in typed.items()]
    return transformed(
        bronze_rows.select(*values, INGESTED_AT, F.when(F.size(raw) > 0, raw).alias(RAW)), view.dataset.transform
    )


def gate_input(view: DatasetView, silver_rows: DataFrame) -> tuple[DataFrame, "ApprovedChecks"]:
    """The rows as the gate sees them, and its checks. Fails if the columns leave a check without its column."""
    gold = view.dataset.gold
    rows = transformed(silver_rows, gold.transform) if gold and view.dataset.gate_before == "gold" else silver_rows
    return rows, view.checks_for(types_of(rows.drop(RAW).schema))


def silver_rows(view: DatasetView, since: datetime, until: datetime) -> DataFrame:
    """Deliveries after `since`, up to `until`."""
    gates_gold = view.dataset.gate_before == "gold"
    feed = (view.tables.silver if gates_gold else view.tables.bronze).read()
    rows = feed.where((F.col(INGESTED_AT) > F.lit(since)) & (F.col(INGESTED_AT) <= F.lit(until)))
    return rows if gates_gold else refined(view, rows, stored_contract(view))


def _latest(table: Table) -> datetime | None:
    found = table.query(f"SELECT max({INGESTED_AT}) AS moment FROM {{table}}")
    return found[0]["moment"] if found else None


def is_caught_up(view: DatasetView) -> bool:
    return view.dataset.gate_before != "gold" or _latest(view.tables.bronze) in (None, _latest(view.tables.silver))


def silver(view: DatasetView, writer: Writer) -> Report:
    """Where the gate stands before Gold, Silver takes every row. Otherwise the gate writes Silver."""
    if is_caught_up(view):
        return Report(summary="nothing to do")
    since = _latest(view.tables.silver)
    rows = view.tables.bronze.read().where(F.col(INGESTED_AT) > F.lit(since) if since else F.lit(True))
    writer.fence()
    view.tables.silver.write(refined(view, rows, stored_contract(view)), mergeSchema="true")
    return Report(summary="appended the new deliveries")
