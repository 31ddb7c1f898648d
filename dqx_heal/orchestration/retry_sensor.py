"""The sensor that heals a dataset again after a run that failed or left rows pending."""

import time
from datetime import UTC, datetime
from typing import NamedTuple

import dagster as dg
from pydantic import BaseModel

from dqx_heal.healing.pass_records import Closed
from dqx_heal.healing.propose.model_calls import ModelCall
from dqx_heal.healing.view import DatasetView
from dqx_heal.model.status import PENDING
from dqx_heal.orchestration.jobs import HEAL_JOB
from dqx_heal.orchestration.resources import HealResource, lazy_session, open_project
from dqx_heal.settings.project import Project

RETRY_TAG = "dqx_heal/retry"  # how many retries led to this run
PARTITION_TAG = "dagster/partition"
MAX_RETRIES = 8
FIRST_BACKOFF_SECONDS = 60
RUNS_PER_TICK = 200  # later ones wait for the next tick


class _Retry(NamedTuple):
    due_at: float
    number: int
    after_run_id: str


class _Cursor(BaseModel):
    since: float = 0  # when the latest run that we have seen ended
    seen: list[str] = []  # the runs that the last tick listed. Listings overlap, so these are skipped in the next
    due: dict[str, _Retry] = {}  # by dataset


@dg.sensor(job=HEAL_JOB, minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def retry_unfinished(context: dg.SensorEvaluationContext, heal: HealResource) -> dg.SensorResult:
    """Runs again, a bounded number of times, after a pass that failed or left rows pending."""
    cursor = _Cursor.model_validate_json(context.cursor or "{}")
    if ended_runs := _take_ended_runs(context.instance, cursor):
        project, _ = open_project(heal.project_dir)
        for run in ended_runs:
            if retry := _plan_retry(project, run):
                cursor.due[run.tags[PARTITION_TAG]] = retry
    requests = []
    for name, retry in list(cursor.due.items()):
        if retry.due_at <= time.time():
            del cursor.due[name]
            tags = {RETRY_TAG: str(retry.number)}
            requests.append(dg.RunRequest(f"after:{retry.after_run_id}", partition_key=name, tags=tags))
    return dg.SensorResult(requests, cursor=cursor.model_dump_json())


def _take_ended_runs(instance: dg.DagsterInstance, cursor: _Cursor) -> list[dg.DagsterRun]:
    """Return the runs that ended since the last tick, and move the cursor past them."""
    ended = dg.RunsFilter(
        statuses=[dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE],
        updated_after=datetime.fromtimestamp(cursor.since - 2, UTC),  # some run stores keep whole seconds
    )
    records = instance.get_run_records(ended, order_by="update_timestamp", ascending=True, limit=RUNS_PER_TICK)
    new_records = [record for record in records if record.dagster_run.run_id not in cursor.seen]
    cursor.seen = [record.dagster_run.run_id for record in records]
    if new_records:
        cursor.since = new_records[-1].update_timestamp.timestamp()
    return [record.dagster_run for record in new_records]


def _plan_retry(project: Project, run: dg.DagsterRun) -> _Retry | None:
    """Return the retry that should follow this run, if any. The backoff doubles with each: 1, 2, 4... minutes."""
    name = run.tags.get(PARTITION_TAG, "")
    retries = int(run.tags.get(RETRY_TAG, 0))
    if name not in project.datasets or project.datasets[name].mode != "apply" or retries >= MAX_RETRIES:
        return None
    view = DatasetView(project, name, lazy_session(project))
    delay = _retry_delay(view, run, backoff=FIRST_BACKOFF_SECONDS * 2.0**retries)
    return None if delay is None else _Retry(time.time() + delay, retries + 1, run.run_id)


def _retry_delay(view: DatasetView, run: dg.DagsterRun, backoff: float) -> float | None:
    """Return the seconds to wait, or None if the run left nothing to retry. Estimates and dry runs never do."""
    if run.is_failure:
        return backoff if run.job_name == HEAL_JOB.name else None
    journal = view.tables.journal
    closed = journal.latest(Closed, "apply")
    if closed is None or closed.run_id != run.run_id or not closed.outcomes.get(PENDING):
        return None  # this run closed no pass, or its pass left no row pending
    if closed.outcomes[PENDING] > closed.deferred:  # the deferred wait for the model; the others need only a pass
        return 0
    outages = [call for call in journal.all(ModelCall) if call.run_id == run.run_id and call.is_outage]
    if outages and all(call.is_lasting_outage for call in outages):  # such as a wrong key, which waiting does not fix
        return None
    return backoff
