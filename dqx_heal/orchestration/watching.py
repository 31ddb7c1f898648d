"""Finds the datasets that have changed, with as few Spark queries as possible: each keeps billed compute awake.

A *poll* of a dataset computes its fingerprint, and may need Spark. With remote Spark we first read a *change token*
for each file and table behind the fingerprint, which needs no compute, and poll only if a token has changed.
Some tables give no token. Their datasets are polled in *rounds*, which grow further apart while nothing changes:
by default 30 seconds, then 60, 120 and so on, up to an hour. Any change starts that again from 15 seconds.
"""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from dqx_heal.errors import HealError, first_line
from dqx_heal.healing.triage.inputs import current_inputs
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.local_delta import is_delta_table
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.control.dataset_tables import Session
from dqx_heal.lakehouse.discovery import discover
from dqx_heal.lakehouse.session import retry_on_expired_session
from dqx_heal.model.base import digest
from dqx_heal.orchestration.unity_catalog import Catalog, has_workspace
from dqx_heal.quality.check_sources import checks_table, tables_checked_against
from dqx_heal.settings.dataset import Dataset
from dqx_heal.settings.documents import read_bytes
from dqx_heal.settings.playbook import playbook_paths
from dqx_heal.settings.project import Project, Watch
from dqx_heal.settings.volumes import is_unmounted
from dqx_heal.sources.files import format_of, local_paths
from dqx_heal.sources.references import reference_location

TICK_SECONDS = 40  # Dagster ends a tick at 60. Datasets that a tick does not reach go first in the next.
UNKNOWN_LOCATION = "?"  # never gives a token, so whatever watches it is polled in every round


class Poll(BaseModel):
    """The result of a dataset's latest poll."""

    fingerprint: str | None = None  # a hash of all that a heal depends on, or None while there is no quarantine
    watched: list[str] = [UNKNOWN_LOCATION]  # the files and tables behind the fingerprint
    tokens: str = ""  # a hash of the change tokens of `watched`
    round: int = -1  # the round in which it was made


class WatchState(BaseModel):
    """What the sensor keeps in its cursor between ticks."""

    polls: dict[str, Poll] = {}
    discovery: Poll = Poll()
    discovered: dict[str, Dataset] = {}
    skipped: list[str] = []  # why tables that match a pattern are not used
    last_tick: float = 0
    round: int = 0
    round_began: float = 0
    quiet_rounds: int = 0  # since the last change


def watched_locations(view: DatasetView) -> list[str]:
    """Return the files and tables that `current_inputs` reads."""
    project = view.project
    checks = checks_table(project, view.name)
    checks_location = project.locate(checks.table) if checks else project.path(str(view.dataset.checks))
    references = [reference_location(project, name, view.session) for name in view.dataset.references.values()]
    inbox = view.tables.inbox
    tables = [view.tables.quarantine, inbox.entries.table, inbox.filed.table, view.tables.closings]
    tables += tables_checked_against(project, view.name, view.session)
    return [
        checks_location,
        *playbook_paths(project.path(project.playbooks), view.name),
        *(location for location in references if location != view.tables.target.location),
        *(table.location for table in tables),
    ]


def _size_and_time(file: Path) -> str:
    return f"{file.stat().st_size} {file.stat().st_mtime_ns}"


class Watcher:
    """Does the work of one tick of the sensor."""

    def __init__(self, declared: Project, session: Session, cursor: str | None) -> None:
        self.declared = declared
        self.session = session
        self.state = WatchState.model_validate_json(cursor or "{}")
        self.catalog = Catalog() if has_workspace(declared) else None
        self.change_token: Callable[[str], str | None] = cache(self._read_change_token)

    @property
    def project(self) -> Project:
        """The project with its discovered datasets."""
        return self.declared.replace(datasets=self.state.discovered | self.declared.datasets)

    def find_changes(self) -> dict[str, str]:
        """Return each dataset that may have new work, with its mode."""
        now = time.time()
        if self._is_too_soon(now):
            return {}
        self.state.last_tick = now
        self._start_round_if_due(now)
        self._discover()
        project = self.project
        polls = {name: poll for name, poll in self.state.polls.items() if name in project.datasets}
        never_polled = sorted(set(project.datasets) - set(polls))
        changes: dict[str, str] = {}
        for name in [*never_polled, *polls]:
            if time.time() > now + TICK_SECONDS:
                break
            previous = polls.pop(name, Poll())  # it is added again at the end, so that the others go first next time
            polls[name] = self._poll_if_due(project, name, previous)
            if polls[name].fingerprint not in (None, previous.fingerprint):
                changes[name] = project.datasets[name].mode
                self.state.quiet_rounds = 0
        self.state.polls = polls
        return changes

    def _is_too_soon(self, now: float) -> bool:
        """Dagster ticks at the default interval, so a longer one is kept by skipping ticks."""
        interval = self.declared.watch.interval_seconds
        return interval > Watch().interval_seconds and now - self.state.last_tick < interval

    def _start_round_if_due(self, now: float) -> None:
        watch = self.declared.watch
        backoff = watch.interval_seconds * 2 ** min(self.state.quiet_rounds, 30)  # capped against overflow
        if now - self.state.round_began >= min(backoff, watch.idle_seconds):
            self.state.round += 1
            self.state.round_began = now
            self.state.quiet_rounds += 1

    def _discover(self) -> None:
        patterns = [self.declared.locate(discovery.pattern) for discovery in self.declared.discover]
        # A skipped table lacks a target, key or checks, and we cannot tell where those will appear.
        watched = [*patterns, UNKNOWN_LOCATION] if self.state.skipped else patterns
        if patterns and not self._is_due(self.state.discovery, watched):
            return
        self.state.discovery = self._new_poll(watched)
        project, self.state.skipped = retry_on_expired_session(lambda: discover(self.declared, self.session))
        self.state.discovered = {
            name: dataset for name, dataset in project.datasets.items() if name not in self.declared.datasets
        }

    def _poll_if_due(self, project: Project, name: str, previous: Poll) -> Poll:
        if not self._is_due(previous, previous.watched):
            return previous
        try:
            return retry_on_expired_session(lambda: self._poll(DatasetView(project, name, self.session)))
        except Exception as error:  # one table must not stop the others; the run that this starts shows the error
            poll = self._new_poll(list(dict.fromkeys([*previous.watched, UNKNOWN_LOCATION])))
            poll.fingerprint = digest(first_line(error))
            return poll

    def _poll(self, view: DatasetView) -> Poll:
        # The tokens are read before the fingerprint, so a change between the two is seen twice instead of missed.
        poll = self._new_poll(watched_locations(view) if self.declared.spark.remote else [])
        inputs = current_inputs(view)
        if inputs.quarantine:
            poll.fingerprint = digest([inputs.model_dump(), view.dataset.mode])
        return poll

    def _is_due(self, previous: Poll, watched: list[str]) -> bool:
        """Tell whether to poll again: a token has changed, or one is missing and a new round has begun."""
        if not self.declared.spark.remote:  # a local poll costs nothing
            return True
        if self._new_poll(watched).tokens != previous.tokens:
            return True
        lacks_a_token = None in map(self.change_token, watched)
        return lacks_a_token and previous.round < self.state.round

    def _new_poll(self, watched: list[str]) -> Poll:
        """Return a poll that has the current tokens, and no fingerprint yet."""
        tokens = [self.declared.model_dump(), *map(self.change_token, watched)] if self.declared.spark.remote else []
        return Poll(watched=watched, tokens=digest(tokens), round=self.state.round)

    def _read_change_token(self, location: str) -> str | None:
        """Return text that changes when the file or table does, or None if only Spark could tell."""
        table = Table(location, self.session)
        if not table.is_path:  # a name in a catalog
            return self.catalog.change_token(location) if self.catalog else None
        if ":/" in location:  # a URL, such as s3://bucket/orders
            return None
        try:
            if location.lower().endswith((".yaml", ".yml", ".json")):  # such as checks, which may be in a Volume
                return digest(read_bytes(location))
            is_pattern = "*" in location
            if is_pattern or is_unmounted(location):
                return None
            path = Path(location)
            if path.is_file():
                return _size_and_time(path)
            if path.is_dir() and format_of(location) and not is_delta_table(location):  # a reference of several files
                return digest({str(file): _size_and_time(file) for file in local_paths(path)})
            return table.stamp_without_spark()
        except (HealError, OSError):
            return None
