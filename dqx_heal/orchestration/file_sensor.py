"""The sensor that starts `ingest` when a source has new files."""

import json
import time
from pathlib import Path
from typing import NamedTuple

import dagster as dg

from dqx_heal.errors import first_line
from dqx_heal.healing.view import DatasetView
from dqx_heal.medallion.deliveries import find_new_files
from dqx_heal.medallion.gate_progress import deliveries_due
from dqx_heal.model.base import digest
from dqx_heal.orchestration.assets import PARTITIONS_NAME
from dqx_heal.orchestration.resources import HealResource, lazy_session
from dqx_heal.orchestration.watching import TICK_SECONDS
from dqx_heal.settings.project import load_project
from dqx_heal.sources.files import is_local, local_paths
from dqx_heal.sources.frames import list_files


class _SourceState(NamedTuple):
    """What the cursor holds for one source: two hashes of its list of files."""

    last_seen: str | None = None  # at the previous tick
    last_handled: str | None = None  # when we last decided whether to ingest


@dg.sensor(job_name="ingest", minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.STOPPED)
def ingest_new_files(context: dg.SensorEvaluationContext, heal: HealResource) -> dg.SensorResult:
    """Starts one ingest per source whose files have changed, once they are the same on two ticks in a row."""
    project = load_project(heal.project_dir)
    names = [name for name, dataset in project.datasets.items() if isinstance(dataset.source, str)]
    saved = json.loads(context.cursor or "{}")
    states = {name: _SourceState(*state) for name, state in saved.items() if name in names}
    unseen = [name for name in names if name not in states]
    deadline = time.monotonic() + TICK_SECONDS
    to_ingest = []
    for name in [*unseen, *states]:
        if time.monotonic() > deadline:
            break
        states[name] = states.pop(name, _SourceState())  # moves it to the end, so that the others go first next time
        try:
            states[name], is_due = _poll_source(DatasetView(project, name, lazy_session(project)), states[name])
        except Exception as error:  # one source must not stop the others
            context.log.warning(f"{name}: {first_line(error)}")
            continue
        if is_due:
            to_ingest.append(name)
    context.instance.add_dynamic_partitions(PARTITIONS_NAME, to_ingest)
    return dg.SensorResult([dg.RunRequest(partition_key=name) for name in to_ingest], cursor=json.dumps(states))


def _poll_source(view: DatasetView, state: _SourceState) -> tuple[_SourceState, bool]:
    """Return the source's next state, and whether to ingest it now."""
    listing = _hash_listing(view)
    if listing != state.last_seen:  # a file may still be being written
        return _SourceState(listing, state.last_handled), False
    is_due = listing != state.last_handled and bool(find_new_files(view) or _releases_held_files(view))
    return _SourceState(listing, listing), is_due


def _releases_held_files(view: DatasetView) -> bool:
    """Tell whether a delivery that an incident kept in Bronze may now go through the gate."""
    return view.dataset.hold_doubted_deliveries and bool(deliveries_due(view))


def _hash_listing(view: DatasetView) -> str:
    """Hash the source's list of files, without opening local ones.

    The dataset's settings are part of the hash, because changing them may let a refused file in. So are the closed
    incidents, which may release a held one.
    """
    source = view.project.path(str(view.dataset.source))
    files: list[object]
    if is_local(source):
        files = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(local_paths(Path(source)))]
    else:
        files = list(list_files(source, view.session))
    closings = str(view.tables.closings.stamp()) if view.dataset.hold_doubted_deliveries else ""
    return digest([files, view.dataset.model_dump(), closings])
