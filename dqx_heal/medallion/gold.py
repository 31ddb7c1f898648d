"""The `gold` stage: rebuilds the Gold table whenever Silver, or the dataset's `gold` settings, have changed.

With `gate_before: gold` it does nothing. Gold is then the target, which the quality gate and heals write.
"""

from uuid import uuid4

from pyspark.errors import PySparkException

from dqx_heal.errors import SettingsError
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.medallion.ingest_records import GoldBuilt
from dqx_heal.medallion.silver import apply_transforms
from dqx_heal.medallion.spark_errors import describe_error, hiding_sensitive_values
from dqx_heal.model.base import digest
from dqx_heal.model.stage_report import Report


def gold(view: DatasetView, writer: Writer) -> Report:
    """Rebuild Gold if it is out of date. Call it after anything that writes to Silver."""
    settings = view.dataset.gold
    if settings is None or is_current(view):
        return Report(summary="nothing to do")
    inputs_digest = _inputs_digest(view)
    silver_view = f"silver_{uuid4().hex}"
    apply_transforms(view.tables.silver.read(), settings.transform).createTempView(silver_view)
    sql = (settings.sql or "SELECT * FROM {silver}").replace("{silver}", silver_view)
    with hiding_sensitive_values(view.dataset):
        try:
            writer.tables.gold.write(view.session().sql(sql), "overwrite", overwriteSchema="true")
        except PySparkException as error:
            raise SettingsError(f"gold.sql: {describe_error(view.dataset, error)}") from None
        finally:
            view.session().catalog.dropTempView(silver_view)
    writer.note(GoldBuilt(built_from=inputs_digest))
    return Report(summary="rebuilt from Silver")


def is_current(view: DatasetView) -> bool:
    """Whether Gold reflects the present Silver and settings. It also does if this stage has no Gold to build."""
    if view.dataset.gold is None or view.dataset.gate_before == "gold" or not view.tables.silver.exists():
        return True
    last_build = view.tables.journal.latest(GoldBuilt)
    return last_build is not None and last_build.built_from == _inputs_digest(view)


def _inputs_digest(view: DatasetView) -> str:
    return digest([str(view.tables.silver.stamp()), view.dataset.gold])
