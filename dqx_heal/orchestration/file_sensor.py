"""The sensor that starts `ingest` when a source has new files."""

import json
import time
from pathlib import Path

import dagster as dg

from dqx_heal.errors import first_line
from dqx_heal.healing.view import DatasetView
from dqx_heal.medallion.deliveries import deliveries_taken, digests_seen, new_files
from dqx_heal.model.base import digest
from dqx_heal.orchestration.assets import DATASETS
from dqx_heal.orchestration.resources import HealResource, session_of
from dqx_heal.settings.project import load_project
from dqx_heal.sources.files import is_local, local_paths
from dqx_heal.sources.frames import list_files

TICK_SECONDS = 40  # Dagster ends a tick at 60; sources that are not reached go first in the next


def _listing(view: DatasetView) -> str:
    """Changes with any file, or with the settings that may let a refused one in. Local files are not opened."""
    source = view.project.path(str(view.dataset.source))
    files: list[object] = (
        [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(local_paths(Path(source)))]
        if is_local(source)
        else list(list_files(source, view.session))
    )
    return digest([files, view.dataset.model_dump()])


@dg.sensor(job_name="ingest", minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.STOPPED)
def ingest_new_files(context: dg.SensorEvaluationContext, heal: HealResource) -> dg.SensorResult:
    """Starts one ingest per source whose files have changed, once they are the same on two ticks in a row."""
    project = load_project(heal.project_dir)
    names = [name for name, dataset in project.datasets.items() if isinstance(dataset.source, str)]
    state = {name: seen for name, seen in json.loads(context.cursor or "{}").items() if name in names}
    deadline, requests = time.monotonic() + TICK_SECONDS, []
    for name in [*(name for name in names if name not in state), *state]:
        if time.monotonic() > deadline:
            break
        view = DatasetView(project, name, session_of(project))
        before, handled = state[name] = state.pop(name, (None, None))
        try:
            listing = _listing(view)
            if listing == before != handled and new_files(view, digests_seen(view, deliveries_taken(view))):
                requests.append(dg.RunRequest(partition_key=name))
            state[name] = listing, listing if listing == before else handled
        except Exception as error:  # one source must not stop the watch
            context.log.warning(f"{name}: {first_line(error)}")
    context.instance.add_dynamic_partitions(DATASETS.name or "", [str(run.partition_key) for run in requests])
    return dg.SensorResult(requests, cursor=json.dumps(state))
