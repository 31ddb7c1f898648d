"""Runs the Dagster jobs in this process, for the command line and for `dqx_heal.api`."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import dagster as dg

from dqx_heal.healing.writer import Mode
from dqx_heal.orchestration.assets import PARTITIONS_NAME
from dqx_heal.orchestration.factory import build_definitions
from dqx_heal.orchestration.resources import RUN_TAG, open_project
from dqx_heal.orchestration.stage_runner import (
    MAX_PASSES,
    REFUSED_FILES_CHECK,
    TRACEBACK_VARIABLE,
    effective_mode,
    needs_another_pass,
)
from dqx_heal.sources.references import parents_first

_MAX_ERROR_CHARACTERS = 600
_NO_CONSOLE_LOG = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_JOB_OF_MODE = {"apply": "heal", "dry-run": "dry_run", "estimate": "estimate"}
_SUMMARY_STAGE_OF_JOB = {
    "ingest": "quality_gate",
    "heal": "silver_merge",
    "dry_run": "silver_merge",
    "estimate": "heal_estimate",
}


@dataclass(frozen=True)
class JobResult:
    """The outcome of one job on one dataset. `summary` and `counts` come from the job's main stage."""

    dataset: str
    job: str
    run_id: str
    summary: str = ""
    counts: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    error: str | None = None


Listener = Callable[[JobResult], None]  # called as each job ends


class Executor:
    """Runs jobs on a project's datasets. They all get one run id, so that one `undo` takes them all back."""

    def __init__(self, project_dir: str | Path, listener: Listener | None = None) -> None:
        self.project, skipped = open_project(project_dir)
        self.definitions = build_definitions(project_dir)
        self.run_id = str(uuid4())
        self.listener = listener or (lambda _: None)
        for problem in skipped:
            self.listener(JobResult("", "discover", self.run_id, problem))

    def in_order(self, names: Sequence[str]) -> list[str]:
        """Return the named datasets, or all, with each parent before its children."""
        return parents_first(self.project, self.project.select(names))

    def execute(self, job: str, dataset: str) -> JobResult:
        with dg.DagsterInstance.ephemeral() as instance:
            instance.add_dynamic_partitions(PARTITIONS_NAME, [dataset])
            execution = self.definitions.resolve_job_def(job).execute_in_process(
                run_config=_NO_CONSOLE_LOG,
                instance=instance,
                partition_key=dataset,
                raise_on_error=False,
                tags={RUN_TAG: self.run_id},
            )
        result = _with_outcome(JobResult(dataset, job, self.run_id), execution)
        self.listener(result)
        return result

    def ingest(self, dataset: str) -> Iterator[JobResult]:
        if self.project.datasets[dataset].source:
            yield self.execute("ingest", dataset)

    def heal(self, dataset: str, mode: Mode = "apply") -> Iterator[JobResult]:
        """Run pass after pass, until no row can move."""
        job = _JOB_OF_MODE[effective_mode(self.project.datasets[dataset], mode)]
        for _ in range(MAX_PASSES):
            result = self.execute(job, dataset)
            yield result
            if result.error or not needs_another_pass(result.counts):
                return


def _with_outcome(result: JobResult, execution: dg.ExecuteInProcessResult) -> JobResult:
    """Fill in a result from what Dagster recorded."""
    failed_checks = {
        check.check_name: check.description for check in execution.get_asset_check_evaluations() if not check.passed
    }
    refused_files = failed_checks.pop(REFUSED_FILES_CHECK, None)
    warnings = tuple(f"{name}: {cause}" for name, cause in failed_checks.items())
    if not execution.success:
        return replace(result, warnings=warnings, error=_failure_message(execution))
    [materialization] = execution.asset_materializations_for_node(_SUMMARY_STAGE_OF_JOB[result.job])
    metadata = {name: entry.value for name, entry in materialization.metadata.items()}
    counts = {name: value for name, value in metadata.items() if isinstance(value, int | float)}
    return replace(result, summary=str(metadata["summary"]), counts=counts, warnings=warnings, error=refused_files)


def _failure_message(execution: dg.ExecuteInProcessResult) -> str:
    """Return our own error's message, or the first lines of an unexpected one."""
    for event in execution.get_step_failure_events():
        failure = event.step_failure_data
        if failure.user_failure_data and failure.user_failure_data.description:
            return failure.user_failure_data.description
        if failure.error:
            error = failure.error.cause or failure.error
            if os.environ.get(TRACEBACK_VARIABLE):
                return error.to_string()
            first_lines = " ".join(error.message.strip().splitlines()[:2])
            return f"{event.step_key}: {first_lines[:_MAX_ERROR_CHARACTERS]}"
    return "the run failed"


def ingest(
    project_dir: str | Path = ".", datasets: Sequence[str] = (), listener: Listener | None = None
) -> list[JobResult]:
    """Take new source files through the gate. One dataset's failure does not stop the others."""
    executor = Executor(project_dir, listener)
    return [result for name in executor.in_order(datasets) for result in executor.ingest(name)]


def heal(
    project_dir: str | Path = ".", datasets: Sequence[str] = (), mode: Mode = "apply", listener: Listener | None = None
) -> list[JobResult]:
    """Heal each dataset, pass after pass until no row can move."""
    executor = Executor(project_dir, listener)
    return [result for name in executor.in_order(datasets) for result in executor.heal(name, mode)]


def run(
    project_dir: str | Path = ".", datasets: Sequence[str] = (), listener: Listener | None = None
) -> list[JobResult]:
    """Ingest and then heal each dataset. Parents go first, so that a child finds their healed rows."""
    executor = Executor(project_dir, listener)
    results: list[JobResult] = []
    for name in executor.in_order(datasets):
        results += executor.ingest(name)
        results += executor.heal(name)
    return results
