"""Gold downstream of a gated Silver: rebuilt whenever Silver, or its own definition, has changed."""

from uuid import uuid4

from pyspark.errors import PySparkException

from dqx_heal.errors import SettingsError, first_line
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.medallion.ingest_records import GoldBuilt
from dqx_heal.medallion.silver import transformed
from dqx_heal.model.base import digest
from dqx_heal.model.stage_report import Report


def _built_from(view: DatasetView) -> str:
    return digest([str(view.tables.silver.stamp()), view.dataset.gold])


def is_current(view: DatasetView) -> bool:
    if view.dataset.gold is None or view.dataset.gate_before == "gold" or not view.tables.silver.exists():
        return True
    built = view.tables.journal.latest(GoldBuilt)
    return built is not None and built.built_from == _built_from(view)


def gold(view: DatasetView, writer: Writer) -> Report:
    settings = view.dataset.gold
    if settings is None or is_current(view):
        return Report(summary="nothing to do")
    built_from = _built_from(view)
    name = f"silver_{uuid4().hex}"
    transformed(view.tables.silver.read(), settings.transform).createTempView(name)
    try:
        writer.fence()
        rows = view.session().sql((settings.sql or "SELECT * FROM {silver}").replace("{silver}", name))
        view.tables.gold.write(rows, "overwrite", overwriteSchema="true")
    except PySparkException as error:
        raise SettingsError(f"gold.sql: {first_line(error)}") from error
    finally:
        view.session().catalog.dropTempView(name)
    writer.note(GoldBuilt(built_from=built_from))
    return Report(summary="rebuilt from Silver")
