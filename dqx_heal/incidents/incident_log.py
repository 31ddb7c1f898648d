"""Stores profiles and closings, and lists and closes incidents. On local tables, none of this starts Spark."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import pyarrow as pa

from dqx_heal.errors import HealError
from dqx_heal.incidents.delivery_profile import Profile
from dqx_heal.incidents.feed import Feed
from dqx_heal.incidents.incident import Closing, ExaminedDelivery, Incident
from dqx_heal.incidents.surprise import MIN_HISTORY
from dqx_heal.lakehouse.backend.tables import allow_writes
from dqx_heal.lakehouse.control.dataset_tables import Tables
from dqx_heal.lakehouse.control.ended_deliveries import withdrawn_deliveries
from dqx_heal.lakehouse.control.records import MOMENT, Records, now
from dqx_heal.settings.dataset import Dataset

# The stored column `place` is no time: it only numbers the deliveries from 1.
# `delivery` is an ExaminedDelivery and `profile` a Profile, both as JSON.
_PROFILES = pa.schema({"id": pa.string(), "place": pa.int64(), "delivery": pa.string(), "profile": pa.string()})
_CLOSINGS = pa.schema({"incident": pa.string(), "who": pa.string(), "why": pa.string(), "closed_at": MOMENT})


def _closings(tables: Tables) -> Records:
    """People append to this table, also while a heal holds the dataset."""
    return Records(tables.closings.guarded(allow_writes), _CLOSINGS)


def load_feed(tables: Tables) -> Feed:
    profiles = tables.profiles
    rows = profiles.query("SELECT delivery FROM {table} ORDER BY place")
    deliveries = [ExaminedDelivery.model_validate_json(row["delivery"]) for row in rows]
    any_findings = any(delivery.findings for delivery in deliveries)
    # Newest first, so that of two closings of one incident the earlier ends up in the dict.
    closings = _closings(tables).where("true ORDER BY closed_at DESC") if any_findings else []

    def load_profiles(ids: Sequence[str]) -> dict[str, Profile]:
        stored = profiles.query("SELECT id, profile FROM {table} WHERE id IN :ids", ids=list(ids))
        return {row["id"]: Profile.model_validate_json(row["profile"]) for row in stored}

    return Feed(
        deliveries=deliveries,
        closings={row["incident"]: Closing.model_validate(row) for row in closings},
        withdrawn=withdrawn_deliveries(tables.journal) if deliveries else (),
        load_profiles=load_profiles,
    )


def examine_and_store(
    tables: Tables, dataset: Dataset, feed: Feed, new: Iterable[tuple[ExaminedDelivery, Profile]]
) -> None:
    """Compare each new delivery with those before it, and store them all in one commit."""
    identifiers = [*dataset.key, *filter(None, [dataset.sequence_by])]
    rows = []
    for delivery, profile in new:
        examined = feed.examine(delivery, profile, identifiers)  # which also adds it to `feed.deliveries`
        texts = {"delivery": examined.model_dump_json(), "profile": profile.model_dump_json(exclude_defaults=True)}
        rows.append({"id": examined.id, "place": len(feed.deliveries), **texts})
    Records(tables.profiles, _PROFILES).append(rows)


def list_incidents(tables: Tables, *, include_closed: bool = False) -> list[Incident]:
    """Return the dataset's open incidents, or all of them, oldest first."""
    return [incident for incident in load_feed(tables).incidents() if include_closed or incident.status == "open"]


def find_incident(tables: Tables, incident_id: str) -> Incident:
    for incident in list_incidents(tables, include_closed=True):
        if incident.id == incident_id.strip().lower():
            return incident
    raise HealError(f"There is no incident {incident_id}. `dqx-heal incidents --all` lists them.")


def close_as_expected(tables: Tables, incident_id: str, who: str, why: str = "") -> Incident:
    """Record that the change was meant. This needs no lock, so a view's read-only tables will do."""
    incident = find_incident(tables, incident_id)
    if incident.status != "open":
        raise HealError(f"The incident {incident.id} is already closed, as {incident.status}.")
    _closings(tables).append([Closing(incident=incident.id, who=who, why=why, closed_at=now()).model_dump()])
    return incident


def doubted_deliveries(tables: Tables) -> set[datetime]:
    """Return the time of each delivery on whose values an open incident casts doubt."""
    return {delivery.at for delivery in load_feed(tables).doubted_deliveries()}


def describe_short_history(tables: Tables) -> str | None:
    """Say so if the dataset has too few deliveries for the next one to be judged."""
    length = load_feed(tables).history_length()
    if length >= MIN_HISTORY:
        return None
    return f"Too little history to tell what is unusual: it takes {MIN_HISTORY} deliveries, and there are {length}."
