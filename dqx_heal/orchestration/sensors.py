"""Sensors: one watches tables that are written outside Dagster, one heals them, and one tries again."""

import json
import time
import warnings
from datetime import UTC, datetime

import dagster as dg

from dqx_heal.healing.pass_records import Closed, ModelCall
from dqx_heal.healing.view import DatasetView
from dqx_heal.model.status import PENDING
from dqx_heal.orchestration.assets import DATASETS
from dqx_heal.orchestration.catalogue import QUARANTINE
from dqx_heal.orchestration.jobs import ESTIMATE_JOB, HEAL_JOB
from dqx_heal.orchestration.resources import HealResource, open_project, session_of
from dqx_heal.orchestration.watching import Watcher
from dqx_heal.settings.project import Project, load_project

RETRY_TAG, PARTITION_TAG = "dqx_heal/retry", "dagster/partition"
MAX_RETRIES, FIRST_BACKOFF_SECONDS = 8, 60
RUNNING = dg.DefaultSensorStatus.RUNNING


def _looking_at(project: Project, name: str) -> DatasetView:
    return DatasetView(project, name, session_of(project))


@dg.sensor(minimum_interval_seconds=15, default_status=RUNNING)
def watch_tables(context: dg.SensorEvaluationContext, heal: HealResource) -> dg.SensorResult:
    """Adds partitions, and reports each change of a quarantine, playbook, checks, reference or decision."""
    declared = load_project(heal.project_dir)
    watcher = Watcher(declared, session_of(declared), context.cursor)
    modes = watcher.changed()
    for problem in watcher.state.skipped:
        context.log.warning(problem)
    partitions = set(context.instance.get_dynamic_partitions(DATASETS.name or ""))
    context.instance.add_dynamic_partitions(DATASETS.name or "", sorted(set(watcher.project.datasets) - partitions))
    return dg.SensorResult(
        asset_events=[dg.AssetMaterialization(QUARANTINE, partition=n, metadata={"mode": m}) for n, m in modes.items()],
        cursor=watcher.state.model_dump_json(exclude_defaults=True),
        skip_reason="; ".join(watcher.state.skipped) or None,
    )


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
    journal = _looking_at(project, done.tags[PARTITION_TAG]).tables.journal
    closed = journal.latest(Closed, "apply")
    pending = closed.outcomes.get(PENDING, 0) if closed and closed.run_id == done.run_id else 0
    if not (closed and pending):
        return None
    if pending > closed.deferred:
        return 0
    outages = [call for call in journal.all(ModelCall) if call.run_id == done.run_id and call.outage]
    return None if outages and all(call.lasting for call in outages) else backoff  # a wrong key does not heal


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
