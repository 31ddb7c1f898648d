"""Gold downstream of a gated Silver: rebuilt whenever Silver, or its own definition, has changed."""

from uuid import uuid4

from pyspark.errors import PySparkException

from dqx_heal.errors import SettingsError, first_line
from dqx_heal.medallion.notes import GoldBuilt
from dqx_heal.medallion.silver import transformed
from dqx_heal.quality.sources import digest
from dqx_heal.stages.report import Report
from dqx_heal.stages.run import Run


def _built_from(run: Run) -> str:
    return digest([str(run.tables.silver.stamp()), run.dataset.gold])


def is_current(run: Run) -> bool:
    if run.dataset.gold is None or run.dataset.gate_before == "gold" or not run.tables.silver.exists():
        return True
    built = run.tables.journal.latest(GoldBuilt)
    return built is not None and built.built_from == _built_from(run)


def gold(run: Run) -> Report:
    settings = run.dataset.gold
    if settings is None or is_current(run):
        return Report(summary="nothing to do")
    built_from = _built_from(run)
    view = f"silver_{uuid4().hex}"
    transformed(run.tables.silver.read(), settings.transform).createTempView(view)
    try:
        run.fence()
        rows = run.session().sql((settings.sql or "SELECT * FROM {silver}").replace("{silver}", view))
        run.tables.gold.write(rows, "overwrite", overwriteSchema="true")
    except PySparkException as error:
        raise SettingsError(f"gold.sql: {first_line(error)}") from error
    finally:
        run.session().catalog.dropTempView(view)
    run.note(GoldBuilt(built_from=built_from))
    return Report(summary="rebuilt from Silver")
