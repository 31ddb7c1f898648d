"""Running the Dagster jobs in this process, for the command line and for programs."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import dagster as dg

from dqx_heal.healing.writer import Mode
from dqx_heal.orchestration.assets import DATASETS
from dqx_heal.orchestration.factory import build_definitions
from dqx_heal.orchestration.resources import RUN_TAG, open_project
from dqx_heal.sources.references import parents_first

MAX_PASSES = 12
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_REFUSALS = "files_readable"  # an error of the job, though the other files landed
_SUMMARISED = {"ingest": "quality_gate", "heal": "silver_merge", "dry_run": "silver_merge", "estimate": "heal_estimate"}


@dataclass(frozen=True)
class JobResult:
    """One job on one dataset. `counts` are those of its last stage."""

    dataset: str
    job: str
    run_id: str
    summary: str = ""
    counts: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    error: str | None = None


Listener = Callable[[JobResult], None]


class Executor:
    """Every job of one invocation carries one run id, which is what `undo` takes."""

    def __init__(self, project_dir: str | Path, listener: Listener | None = None) -> None:
        self.project, skipped = open_project(project_dir)
        self.definitions = build_definitions(project_dir)
        self.run_id = str(uuid4())
        self.listener = listener or (lambda _: None)
        for problem in skipped:
            self.listener(JobResult("", "discover", self.run_id, problem))

    def in_order(self, names: Sequence[str]) -> list[str]:
        return parents_first(self.project, self.project.select(names))

    def execute(self, job: str, dataset: str) -> JobResult:
        with dg.DagsterInstance.ephemeral() as instance:
            instance.add_dynamic_partitions(DATASETS.name or "", [dataset])
            done = self.definitions.resolve_job_def(job).execute_in_process(
                _QUIET, instance, dataset, raise_on_error=False, tags={RUN_TAG: self.run_id}
            )
        result = _result(done, JobResult(dataset, job, self.run_id))
        self.listener(result)
        return result

    def ingest(self, dataset: str) -> Iterator[JobResult]:
        if self.project.datasets[dataset].source:
            yield self.execute("ingest", dataset)

    def heal(self, dataset: str, mode: Mode = "apply") -> Iterator[JobResult]:
        if mode == "apply" and self.project.datasets[dataset].mode == "estimate":
            mode = "estimate"
        for _ in range(MAX_PASSES):
            yield (result := self.execute({"apply": "heal", "dry-run": "dry_run"}.get(mode, mode), dataset))
            if result.error or not result.counts.get("ready for another pass"):
                return


def _result(done: dg.ExecuteInProcessResult, blank: JobResult) -> JobResult:
    failed = [check for check in done.get_asset_check_evaluations() if not check.passed]
    refused = next((check.description for check in failed if check.check_name == _REFUSALS), None)
    warnings = tuple(f"{check.check_name}: {check.description}" for check in failed if check.check_name != _REFUSALS)
    if not done.success:
        return JobResult(blank.dataset, blank.job, blank.run_id, warnings=warnings, error=_cause(done))
    [last] = done.asset_materializations_for_node(_SUMMARISED[blank.job])
    values = {name: entry.value for name, entry in last.metadata.items()}
    counts = {name: value for name, value in values.items() if isinstance(value, int | float)}
    return JobResult(blank.dataset, blank.job, blank.run_id, str(values["summary"]), counts, warnings, refused)


def _cause(done: dg.ExecuteInProcessResult) -> str:
    for event in done.get_step_failure_events():
        data = event.step_failure_data
        if data.user_failure_data and data.user_failure_data.description:
            return data.user_failure_data.description
        if data.error:
            error = data.error.cause or data.error
            if os.environ.get("DQX_HEAL_TRACEBACK"):
                return error.to_string()
            return f"{event.step_key}: {' '.join(error.message.strip().splitlines()[:2])[:600]}"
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
    """Ingest and then heal each dataset, parents first, so that a child finds its healed parents."""
    executor = Executor(project_dir, listener)
    names = executor.in_order(datasets)
    return [result for name in names for result in (*executor.ingest(name), *executor.heal(name))]
