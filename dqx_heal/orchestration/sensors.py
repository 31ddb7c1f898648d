"""Sensors: one watches tables that are written outside Dagster, one heals them, and one tries again."""

import json
import time
import warnings
from datetime import UTC, datetime

import dagster as dg

from dqx_heal.errors import first_line
from dqx_heal.healing.inputs import current_inputs
from dqx_heal.healing.pass_records import Closed
from dqx_heal.healing.view import DatasetView
from dqx_heal.model.base import digest
from dqx_heal.model.status import PENDING
from dqx_heal.orchestration.assets import DATASETS
from dqx_heal.orchestration.catalogue import QUARANTINE
from dqx_heal.orchestration.jobs import ESTIMATE_JOB, HEAL_JOB
from dqx_heal.orchestration.resources import HealResource, open_project, session_of
from dqx_heal.settings.project import Project

RETRY_TAG, PARTITION_TAG = "dqx_heal/retry", "dagster/partition"
MAX_RETRIES, FIRST_BACKOFF_SECONDS = 8, 60
TICK_SECONDS = 40  # Dagster ends a tick at 60; tables that are not reached go first in the next
RUNNING = dg.DefaultSensorStatus.RUNNING


def _looking_at(project: Project, name: str) -> DatasetView:
    return DatasetView(project, name, session_of(project))


def _fingerprint(view: DatasetView) -> str | None:
    """Of everything that can give the table work. None until it has a quarantine."""
    try:
        inputs = current_inputs(view)
    except Exception as error:  # one table must not stop the watch; the run that this starts shows the error
        return digest(first_line(error))
    return digest([inputs.model_dump(), view.dataset.mode]) if inputs.quarantine else None


@dg.sensor(minimum_interval_seconds=15, default_status=RUNNING)
def watch_tables(context: dg.SensorEvaluationContext, heal: HealResource) -> dg.SensorResult:
    """Adds partitions, and reports each change of a quarantine, playbook, checks or decision."""
    project, skipped = open_project(heal.project_dir)
    for problem in skipped:
        context.log.warning(problem)
    seen: dict[str, str | None] = {
        name: v for name, v in json.loads(context.cursor or "{}").items() if name in project.datasets
    }
    partitions = set(context.instance.get_dynamic_partitions(DATASETS.name or ""))
    context.instance.add_dynamic_partitions(DATASETS.name or "", sorted(set(project.datasets) - partitions))
    deadline, events = time.monotonic() + TICK_SECONDS, []
    for name in [*sorted(set(project.datasets) - set(seen)), *seen]:
        if time.monotonic() > deadline:
            break
        before, seen[name] = seen.pop(name, None), _fingerprint(_looking_at(project, name))
        if seen[name] and seen[name] != before:
            events.append(
                dg.AssetMaterialization(QUARANTINE, partition=name, metadata={"mode": project.datasets[name].mode})
            )
    return dg.SensorResult(asset_events=events, cursor=json.dumps(seen), skip_reason="; ".join(skipped) or None)


def heal_changed_tables(context: dg.MultiAssetSensorEvaluationContext) -> list[dg.RunRequest]:
    """Starts one run per changed table. Advancing per record keeps an event that arrives mid-tick."""
    key, requests = dg.AssetKey(QUARANTINE), []
    for name, record in context.latest_materialization_records_by_partition(key).items():
        mode = record.asset_materialization.metadata.get("mode") if record.asset_materialization else None
        job = ESTIMATE_JOB if mode and mode.value == "estimate" else HEAL_JOB
        requests.append(dg.RunRequest(run_key=f"{name}:{record.storage_id}", job_name=job.name, partition_key=name))
        context.advance_cursor({key: record})
    return requests


def _wait_before_retry(project: Project, done: dg.DagsterRun, retries: int) -> float | None:
    """None if the run left nothing to retry. Estimates and dry runs never do."""
    backoff = FIRST_BACKOFF_SECONDS * 2.0**retries
    if done.is_failure:
        return backoff if done.job_name == HEAL_JOB.name else None
    closed = _looking_at(project, done.tags[PARTITION_TAG]).tables.journal.latest(Closed, "apply")
    pending = closed.outcomes.get(PENDING, 0) if closed and closed.run_id == done.run_id else 0
    return None if not (closed and pending) else 0 if pending > closed.deferred else backoff


@dg.sensor(job=HEAL_JOB, minimum_interval_seconds=15, default_status=RUNNING)
def retry_unfinished(context: dg.SensorEvaluationContext, heal: HealResource) -> dg.SensorResult:
    """Runs again, a bounded number of times, after a pass that failed or left rows pending."""
    state = json.loads(context.cursor or '{"since": 0, "seen": [], "due": {}}')
    ended = dg.RunsFilter(
        statuses=[dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE],
        updated_after=datetime.fromtimestamp(state["since"] - 2, UTC),  # some run stores keep whole seconds
    )
    records = context.instance.get_run_records(ended, order_by="update_timestamp", ascending=True, limit=200)
    fresh = [record for record in records if record.dagster_run.run_id not in state["seen"]]
    state["seen"] = [record.dagster_run.run_id for record in records]
    project = open_project(heal.project_dir)[0] if fresh else Project()
    for record in fresh:
        done, state["since"] = record.dagster_run, record.update_timestamp.timestamp()
        name, retries = done.tags.get(PARTITION_TAG), int(done.tags.get(RETRY_TAG, 0))
        if name in project.datasets and project.datasets[name].mode == "apply" and retries < MAX_RETRIES:
            wait = _wait_before_retry(project, done, retries)
            if wait is not None:
                state["due"][name] = [time.time() + wait, retries + 1, done.run_id]
    ripe = {name: state["due"].pop(name) for name, (due, _, _) in list(state["due"].items()) if due <= time.time()}
    requests = [
        dg.RunRequest(f"after:{after}", partition_key=name, tags={RETRY_TAG: str(n)})
        for name, (_, n, after) in ripe.items()
    ]
    return dg.SensorResult(requests, cursor=json.dumps(state))


def build_sensors() -> list[dg.SensorDefinition]:
    # Dagster prefers automation conditions now, but they cannot choose between two jobs per partition.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.SupersessionWarning)
        on_change = dg.multi_asset_sensor(
            [dg.AssetKey(QUARANTINE)],
            jobs=[HEAL_JOB, ESTIMATE_JOB],
            minimum_interval_seconds=10,
            default_status=RUNNING,
        )(heal_changed_tables)
    return [watch_tables, on_change, retry_unfinished]
