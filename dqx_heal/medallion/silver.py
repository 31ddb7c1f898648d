"""Silver's rows: renamed, cast and transformed. A value that does not fit its type keeps its text in `_raw`."""

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.errors import SettingsError, first_line
from dqx_heal.lakehouse.tables import Table
from dqx_heal.lakehouse.target import INGESTED_AT, RAW
from dqx_heal.lakehouse.text import Types, column, from_text, text_map, types_of
from dqx_heal.medallion.contract import stored_contract
from dqx_heal.stages.report import Report
from dqx_heal.stages.run import Run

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


def refined(run: Run, bronze_rows: DataFrame, contract: Types) -> DataFrame:
    rename = run.dataset.rename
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
        bronze_rows.select(*values, INGESTED_AT, F.when(F.size(raw) > 0, raw).alias(RAW)), run.dataset.transform
    )


def gate_input(run: Run, silver_rows: DataFrame) -> tuple[DataFrame, "ApprovedChecks"]:
    """The rows as the gate sees them, and its checks. Fails if the columns leave a check without its column."""
    gold = run.dataset.gold
    rows = transformed(silver_rows, gold.transform) if gold and run.dataset.gate_before == "gold" else silver_rows
    return rows, run.checks_for(types_of(rows.drop(RAW).schema))


def silver_rows(run: Run, since: datetime, until: datetime) -> DataFrame:
    """Deliveries after `since`, up to `until`."""
    gates_gold = run.dataset.gate_before == "gold"
    feed = (run.tables.silver if gates_gold else run.tables.bronze).read()
    rows = feed.where((F.col(INGESTED_AT) > F.lit(since)) & (F.col(INGESTED_AT) <= F.lit(until)))
    return rows if gates_gold else refined(run, rows, stored_contract(run))


def _latest(table: Table) -> datetime | None:
    found = table.query(f"SELECT max({INGESTED_AT}) AS moment FROM {{table}}")
    return found[0]["moment"] if found else None


def is_caught_up(run: Run) -> bool:
    return run.dataset.gate_before != "gold" or _latest(run.tables.bronze) in (None, _latest(run.tables.silver))


def silver(run: Run) -> Report:
    """Where the gate stands before Gold, Silver takes every row. Otherwise the gate writes Silver."""
    if is_caught_up(run):
        return Report(summary="nothing to do")
    since = _latest(run.tables.silver)
    rows = run.tables.bronze.read().where(F.col(INGESTED_AT) > F.lit(since) if since else F.lit(True))
    run.fence()
    run.tables.silver.write(refined(run, rows, stored_contract(run)), mergeSchema="true")
    return Report(summary="appended the new deliveries")
