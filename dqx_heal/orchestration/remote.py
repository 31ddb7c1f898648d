"""The wheel's entry point on Databricks: runs one stage and sends its report back."""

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
from dqx_heal.settings.project import Spark, load_project
from dqx_heal.settings.secrets import export_secrets


def main() -> None:
    with open_dagster_pipes(
        context_loader=PipesUnityCatalogVolumesContextLoader(),
        message_writer=PipesUnityCatalogVolumesMessageWriter(),
        params_loader=PipesCliArgsParamsLoader(),
    ) as pipes:
        asked = pipes.extras
        declared = load_project(asked["project"])
        export_secrets(declared.databricks.secrets if declared.databricks else {})
        declared = declared.replace(spark=Spark(config=declared.spark.config))  # the job's own Spark, not a remote one
        project, _ = discover(declared, lambda: start_spark(declared))
        view = DatasetView(project, asked["dataset"], lambda: start_spark(project))
        writer = Writer.of(view.tables, asked["run_id"], asked["mode"], delegated=True)
        pipes.report_custom_message(STAGES[asked["stage"]].function(view, writer).model_dump(mode="json"))
