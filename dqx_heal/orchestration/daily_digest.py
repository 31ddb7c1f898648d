"""The digest: what is new in a dataset, sent on its alert channels after a run, at most once a day."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import pyarrow as pa

from dqx_heal.healing.settle.snapshot import Cause, current_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.incidents.alerts import send_alert
from dqx_heal.incidents.incident_log import list_incidents
from dqx_heal.incidents.producer_note import headline
from dqx_heal.lakehouse.backend.tables import Row, allow_writes
from dqx_heal.lakehouse.control.records import MOMENT, Records, now
from dqx_heal.model.rule_wording import counted

LISTED_ITEMS = 20
SENT = "sent"  # `items` has the keys of what was open when a digest was sent
FAILED = "failed"  # `items` has the stage that failed
_SCHEMA = pa.schema({"noted_at": MOMENT, "event": pa.string(), "items": pa.list_(pa.string())})
# The last SENT event and those after it, or all events if no digest was ever sent.
_SINCE_LAST_SENT = (
    "noted_at >= coalesce((SELECT max(noted_at) FROM {table} WHERE event = 'sent'), noted_at) ORDER BY noted_at"
)


@dataclass(frozen=True)
class _Digest:
    text: str
    items: list[str]  # the keys of all open incidents, closed gates and causes, also those reported before


def send_digest(view: DatasetView, failed_stage: str | None = None, at: datetime | None = None) -> list[str]:
    """Send the digest if one is due, and return a remark for each channel that failed.

    A failure is remembered until a digest has told of it. This takes no lock, since a run that failed may have none.
    """
    alerts = view.dataset.alerts
    if not alerts.digest:
        return []
    at = at or now()
    log = _digest_log(view)
    if failed_stage and failed_stage not in _failures(log.where(_SINCE_LAST_SENT)):
        # Just before `at`, so that a digest sent now comes after the failure, and the next one does not repeat it.
        log.append([{"noted_at": at - timedelta(microseconds=1), "event": FAILED, "items": [failed_stage]}])
    digest = _due_digest(view, at)
    if digest is None:
        return []
    remarks = send_alert(alerts, digest.text)
    if len(remarks) < alerts.channel_count:  # at least one channel took it
        log.append([{"noted_at": at, "event": SENT, "items": digest.items}])
    return remarks


def is_digest_due(view: DatasetView) -> bool:
    """Tell whether a heal that ended now would send a digest."""
    return view.dataset.alerts.digest and _due_digest(view, now()) is not None


def _digest_log(view: DatasetView) -> Records:
    """Open the log for appending without a `Writer`, since a run that failed may hold no lock."""
    return Records(view.tables.digests.guarded(allow_writes), _SCHEMA)


def _failures(events: list[Row]) -> dict[str, datetime]:
    """Return the time of each failure, by the name of its stage."""
    return {event["items"][0]: event["noted_at"] for event in events if event["event"] == FAILED}


def _due_digest(view: DatasetView, at: datetime) -> _Digest | None:
    """Return the digest to send, or None if nothing is new or one has already been sent on this day."""
    events = _digest_log(view).where(_SINCE_LAST_SENT)
    last_sent = next((event for event in events if event["event"] == SENT), None)
    if last_sent and last_sent["noted_at"].date() == at.date():
        return None

    causes = current_snapshot(view).causes
    items = _present_items(view, causes)
    reported: set[str] = set()
    if last_sent:
        # A cause that was cleared and came back is new again.
        came_back = {f"cause:{cause.signature}" for cause in causes if cause.since > last_sent["noted_at"]}
        reported = set(last_sent["items"]) - came_back
    news = [f"A run failed at {stage}, on {time:%F %H:%M} UTC" for stage, time in _failures(events).items()]
    news += [line for key, line in items.items() if key not in reported]
    if not news:
        return None
    unlisted = [f"and {len(news) - LISTED_ITEMS} more"] if len(news) > LISTED_ITEMS else []
    lines = [f"dqx_heal, {view.name}: what is new", *news[:LISTED_ITEMS], *unlisted, _describe_backlog(causes, at)]
    return _Digest("\n".join(lines), list(items))


def _present_items(view: DatasetView, causes: tuple[Cause, ...]) -> dict[str, str]:
    """Return a line for each open incident, closed gate and cause, under a key that stays the same while it lasts."""
    items = {f"incident:{each.id}": f"Incident in {headline(each)}" for each in list_incidents(view.tables)}
    for cause in causes:
        if cause.held:
            items[f"gate:{cause.signature}"] = f"The gate is closed for {counted(cause.held)} of {cause.signature}"
        items[f"cause:{cause.signature}"] = f"New cause: {cause.signature}, with {counted(cause.rows)}"
    return items


def _describe_backlog(causes: tuple[Cause, ...], at: datetime) -> str:
    if not causes:
        return "No row waits for a person."
    days = (at - min(cause.since for cause in causes)).days
    age = counted(days, "day") if days > 0 else "less than a day"
    return f"Waiting for a person: {counted(sum(cause.rows for cause in causes))}, the oldest for {age}."
