"""The entry point of a Databricks job that Dagster starts: it runs one stage and sends the report back."""

from dagster_pipes import (
    PipesCliArgsParamsLoader,
    PipesUnityCatalogVolumesContextLoader,
    PipesUnityCatalogVolumesMessageWriter,
    open_dagster_pipes,
)

from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.discovery import discover
from dqx_heal.lakehouse.session import start_spark
from dqx_heal.orchestration.catalogue import STAGES
from dqx_heal.orchestration.stage_runner import hide_values_in_errors
from dqx_heal.settings.project import Spark, load_project
from dqx_heal.settings.secrets import export_secrets


def main() -> None:
    with open_dagster_pipes(
        context_loader=PipesUnityCatalogVolumesContextLoader(),
        message_writer=PipesUnityCatalogVolumesMessageWriter(),
        params_loader=PipesCliArgsParamsLoader(),
    ) as pipes:
        request = pipes.extras
        view = _open_dataset(request["project"], request["dataset"])
        writer = Writer.of(view.tables, request["run_id"], request["mode"], delegated=True)
        stage = STAGES[request["stage"]]
        report = hide_values_in_errors(view.dataset, lambda: stage.function(view, writer))
        pipes.report_custom_message(report.model_dump(mode="json"))


def _open_dataset(folder: str, name: str) -> DatasetView:
    declared = load_project(folder)
    export_secrets(declared.databricks.secrets if declared.databricks else {})
    declared = declared.replace(spark=Spark(config=declared.spark.config))  # use the job's Spark, not `spark.remote`
    project, _skipped_tables = discover(declared, lambda: start_spark(declared))
    return DatasetView(project, name, lambda: start_spark(project))
