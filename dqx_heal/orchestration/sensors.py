"""The two sensors that heal a table when it changes: one notices the change, and the other starts the run.

The first passes on the dataset's `mode`, by which the second chooses the job:

    apply     The heal job, which also runs for an event without a mode
    estimate  The estimate job, which asks no model and merges nothing
"""

import warnings

import dagster as dg

from dqx_heal.orchestration.assets import PARTITIONS_NAME
from dqx_heal.orchestration.catalogue import QUARANTINE
from dqx_heal.orchestration.jobs import ESTIMATE_JOB, HEAL_JOB
from dqx_heal.orchestration.resources import HealResource, lazy_session
from dqx_heal.orchestration.watching import Watcher
from dqx_heal.settings.project import load_project


@dg.sensor(minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def watch_tables(context: dg.SensorEvaluationContext, heal: HealResource) -> dg.SensorResult:
    """Adds partitions, and reports each change of a quarantine, playbook, checks, reference or decision."""
    declared = load_project(heal.project_dir)
    watcher = Watcher(declared, lazy_session(declared), context.cursor)
    changes = [
        dg.AssetMaterialization(QUARANTINE, partition=name, metadata={"mode": mode})
        for name, mode in watcher.find_changes().items()
    ]
    for problem in watcher.state.skipped:
        context.log.warning(problem)
    partitions = set(context.instance.get_dynamic_partitions(PARTITIONS_NAME))
    context.instance.add_dynamic_partitions(PARTITIONS_NAME, sorted(set(watcher.project.datasets) - partitions))
    return dg.SensorResult(
        asset_events=list(changes),
        cursor=watcher.state.model_dump_json(exclude_defaults=True),
        skip_reason="; ".join(watcher.state.skipped) or None,
    )


def heal_changed_tables(context: dg.MultiAssetSensorEvaluationContext) -> list[dg.RunRequest]:
    """Starts one run per changed table."""
    key = dg.AssetKey(QUARANTINE)
    requests = []
    for name, record in context.latest_materialization_records_by_partition(key).items():
        mode = record.asset_materialization.metadata.get("mode") if record.asset_materialization else None
        job = ESTIMATE_JOB if mode and mode.value == "estimate" else HEAL_JOB
        requests.append(dg.RunRequest(run_key=f"{name}:{record.storage_id}", job_name=job.name, partition_key=name))
        context.advance_cursor({key: record})  # `advance_all_cursors` would lose an event that arrives mid-tick
    return requests


def build_change_sensors() -> list[dg.SensorDefinition]:
    # Dagster prefers automation conditions now, but they cannot choose between two jobs per partition.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.SupersessionWarning)
        as_sensor = dg.multi_asset_sensor(
            [dg.AssetKey(QUARANTINE)],
            jobs=[HEAL_JOB, ESTIMATE_JOB],
            minimum_interval_seconds=10,
            default_status=dg.DefaultSensorStatus.RUNNING,
        )
        return [watch_tables, as_sensor(heal_changed_tables)]
