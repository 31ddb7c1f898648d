"""Gold downstream of a gated Silver: rebuilt whenever Silver, or its own definition, has changed."""

from uuid import uuid4

from pyspark.errors import PySparkException

from dqx_heal.errors import SettingsError, first_line
from dqx_heal.medallion.notes import GoldBuilt
from dqx_heal.medallion.silver import transformed
from dqx_heal.quality.sources import digest
from dqx_heal.stages.report import Report
from dqx_heal.stages.run import Run


def gold(run: Run) -> Report:
    settings = run.dataset.gold
    if settings is None or run.dataset.gate_before == "gold" or not (stamp := run.tables.silver.stamp()):
        return Report(summary="nothing to build")
    built_from, built = digest([str(stamp), settings.model_dump()]), run.tables.journal.latest(GoldBuilt)
    if built and built.built_from == built_from:
        return Report(summary="up to date")
    view = f"silver_{uuid4().hex}"
    transformed(run.tables.silver.read(stamp.version), settings.transform).createTempView(view)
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
