"""The Dagster resource that every asset uses. It opens the project and runs a stage, here or on Databricks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

import dagster as dg
from dagster_pyspark import LazyPySparkResource
from pydantic import PrivateAttr
from pyspark.sql import SparkSession

from dqx_heal.errors import HealError
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Mode, Writer
from dqx_heal.lakehouse.control.dataset_tables import Session
from dqx_heal.lakehouse.discovery import discover
from dqx_heal.lakehouse.session import is_expiry, retry_on_expired_session, start_spark
from dqx_heal.model.progress import announce
from dqx_heal.model.stage_report import Report
from dqx_heal.orchestration.catalogue import HEAL, INGEST, Stage
from dqx_heal.orchestration.stage_runner import hide_values_in_errors, prepare_stage, run_with_digest
from dqx_heal.settings.project import Project, load_project

MODE_TAG = "dqx_heal/mode"
RUN_TAG = "dqx_heal/run_id"  # gives several Dagster runs one id, so that one `undo` covers them


def lazy_session(project: Project) -> Session:
    """Return a function that gives the Spark session, and starts it through dagster-pyspark on its first call."""
    return lambda: start_spark(project, _start_with_dagster)


def _start_with_dagster(config: dict[str, str]) -> SparkSession:
    return cast(SparkSession, LazyPySparkResource(spark_config=config).spark_session)


def open_project(folder: str | os.PathLike[str]) -> tuple[Project, list[str]]:
    """Load the project and discover its tables. Also return why any matching table was skipped."""
    project = load_project(os.fspath(folder))
    return discover(project, lazy_session(project))


class HealResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """Runs the stages of one Dagster run, and holds the dataset's lock from the first stage to the end of the run."""

    project_dir: str
    _open_datasets: dict[str, tuple[DatasetView, Writer]] = PrivateAttr(default_factory=dict)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["HealResource"]:
        try:
            yield self
        finally:
            while self._open_datasets:
                _, (_, writer) = self._open_datasets.popitem()
                writer.release()

    def open_dataset(self, name: str, run: dg.DagsterRun) -> tuple[DatasetView, Writer]:
        """Return the dataset's view and writer. All stages of a run share them."""
        if name not in self._open_datasets:
            project, _ = open_project(self.project_dir)
            project.select([name])  # refuses an unknown name
            is_dry_run = run.job_name == "dry_run" or run.tags.get(MODE_TAG) == "dry-run"
            mode: Mode = "dry-run" if is_dry_run else "apply"
            view = DatasetView(project, name, lazy_session(project))
            self._open_datasets[name] = view, Writer.of(view.tables, run.tags.get(RUN_TAG, run.run_id), mode)
        return self._open_datasets[name]

    def execute(self, context: dg.AssetExecutionContext, stage: Stage) -> Report:
        """Run a stage on the dataset that is the context's partition."""
        with as_dagster_failure():
            return retry_on_expired_session(lambda: self._execute_once(context, stage))

    def _execute_once(self, context: dg.AssetExecutionContext, stage: Stage) -> Report:
        view, writer = self.open_dataset(context.partition_key, context.run)

        def run() -> Report:
            prepare_stage(view, writer, stage)
            _announce_stage(view.name, stage)
            return hide_values_in_errors(view.dataset, lambda: _run_stage(context, view, writer, stage))

        try:
            return run_with_digest(view, writer, stage, run)
        except Exception as error:
            if is_expiry(error):  # the view may have cached rows of the expired session, so the retry gets a new one
                self._open_datasets[view.name] = replace(view), writer
            raise


def _run_stage(context: dg.AssetExecutionContext, view: DatasetView, writer: Writer, stage: Stage) -> Report:
    if view.project.databricks is None:
        return stage.function(view, writer)
    from dqx_heal.orchestration.pipes import run_remotely  # imports the Databricks SDK, which takes a second

    return run_remotely(context, view.project.databricks, view, writer, stage)


def _announce_stage(dataset: str, stage: Stage) -> None:
    job_stages = next((stages for stages in (INGEST, HEAL) if stage in stages), (stage,))
    announce(f"{dataset}: {stage.name}", job_stages.index(stage), len(job_stages))


@contextmanager
def as_dagster_failure() -> Iterator[None]:
    """Make Dagster show our own errors as their message, without a stack."""
    try:
        yield
    except HealError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
