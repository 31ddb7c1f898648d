"""What a dataset has received so far, read from Bronze and the journal."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control.ended_deliveries import withdrawn_deliveries
from dqx_heal.lakehouse.control.records import now
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.medallion.contract import DIGEST, SOURCE
from dqx_heal.medallion.ingest_records import Delivery, FilePlace, FilesPlaced, PassedOver


@dataclass(frozen=True)
class DeliveryHistory:
    """The deliveries in Bronze, and what is known about each file's name. Deliveries are known by `ingested_at`.

    A file's *place* is a time that sorts it among the other files by how new its data is (see `file_places`).
    A delivery's `previous` is the earlier content of its file, if the file was saved again.
    """

    deliveries: dict[datetime, Delivery] = field(default_factory=dict)  # oldest first, without the withdrawn ones
    withdrawn: dict[datetime, Delivery] = field(default_factory=dict)

    # The other fields are by file name.
    # How the file was listed when last read, which may be `size@time`. While that stays, it need not be opened.
    last_read_digests: dict[str, str] = field(default_factory=dict)
    # The digest of the bytes of its last delivery, even if withdrawn. While that stays, it was only uploaded again.
    last_delivered_digests: dict[str, str] = field(default_factory=dict)
    latest: dict[str, Delivery] = field(default_factory=dict)  # its last delivery in force, or the one that it copies
    kept_places: dict[str, FilePlace] = field(default_factory=dict)  # where a refused or withdrawn file goes once fixed

    @classmethod
    def load(cls, view: DatasetView, also_withdrawn: Collection[datetime] = ()) -> "DeliveryHistory":
        """Read the history, or the one that withdrawing some more deliveries would leave."""
        placements = view.tables.journal.all(FilesPlaced)
        planned = {delivery.ingested_at: delivery for note in placements for delivery in note.deliveries}
        # Bronze says which deliveries exist. One without a note has its arrival as its place.
        in_bronze = {one.ingested_at: planned.get(one.ingested_at, one) for one in _bronze_deliveries(view)}
        withdrawn_times = {*withdrawn_deliveries(view.tables.journal), *also_withdrawn} & set(in_bronze)
        # Monday's file is saved again on Wednesday, and its first content is withdrawn. The second then loses its
        # `previous`, but may still be newer than Tuesday's file. So `place_is_guess` must say that instead.
        remaining = dict(in_bronze)
        for time, delivery in in_bronze.items():
            if delivery.previous in withdrawn_times:
                remaining[time] = delivery.model_copy(update={"place_is_guess": True})
        history = cls(
            deliveries=_without(remaining, withdrawn_times),
            withdrawn={time: in_bronze[time] for time in sorted(withdrawn_times)},
            kept_places={name: place for note in placements for name, place in note.refused.items()},
        )
        events: list[tuple[datetime, Delivery | PassedOver]] = list(in_bronze.items())
        events += [(note.at, note) for note in view.tables.journal.all(PassedOver)]
        for _, event in sorted(events, key=lambda timed_event: timed_event[0]):
            history._replay(event)
        return history

    def _replay(self, event: Delivery | PassedOver) -> None:
        """Update the fields that are by file name with the next event in time."""
        if isinstance(event, PassedOver):  # files that an ingest need not read again, such as empty ones and copies
            self.last_read_digests.update(event.digests)
            copies = {name: time for name, time in event.originals.items() if time in self.deliveries}
            self.latest.update({name: self.deliveries[time] for name, time in copies.items()})
            for name in event.originals:  # it has become a copy of another file
                self.last_delivered_digests.pop(name, None)
            return
        self.last_read_digests[event.source] = self.last_delivered_digests[event.source] = event.digest
        if event.ingested_at in self.withdrawn:
            # A late file's rows may have its place as their `_ingested_at`, by which a withdrawal finds them.
            # So the corrected file must not get the very same place.
            just_after = event.place + timedelta(microseconds=1)
            self.kept_places[event.source] = FilePlace(place=just_after, seen_at=event.seen_at)
        else:
            self.latest[event.source] = self.deliveries[event.ingested_at]

    def without(self, times: Collection[datetime]) -> "DeliveryHistory":
        """Return the history with these deliveries left out of `deliveries`, as if they had never come."""
        return replace(self, deliveries=_without(self.deliveries, times))

    def replacements(self) -> dict[datetime, datetime]:
        """Map each delivery of a file that was saved again to the delivery that it replaces."""
        return {
            delivery.ingested_at: delivery.previous
            for delivery in self.deliveries.values()
            if delivery.previous and not delivery.is_another_day  # new rows under an old name replace nothing
        }

    def has_later_content(self, delivery: Delivery) -> bool:
        """Tell whether the delivery's file has been delivered again since."""
        latest = self.latest.get(delivery.source)
        return latest is not None and latest.ingested_at > delivery.ingested_at

    def may_be_a_copy(self, delivery: Delivery) -> bool:
        """Tell whether the delivery took the place of an earlier file only because it has the same bytes."""
        if not delivery.place_is_guess:
            return False
        twins = [other for other in self.deliveries.values() if other.digest == delivery.digest]
        return any(twin.place == delivery.place and twin.ingested_at < delivery.ingested_at for twin in twins)

    def next_start(self) -> datetime:
        """Return the time at which the next ingest starts: after every earlier one, even if the clock went back."""
        times = [*self.deliveries, *self.withdrawn, *(file.place for file in self.kept_places.values())]
        return max(now(), max(times) + timedelta(seconds=1)) if times else now()


def _without(deliveries: dict[datetime, Delivery], times: Collection[datetime]) -> dict[datetime, Delivery]:
    """Leave out some deliveries. If a file was saved as A, B and C, and B is left out, C's `previous` becomes A."""
    remaining = {}
    for time, delivery in deliveries.items():
        previous = delivery.previous
        while previous and previous in times:
            previous = deliveries[previous].previous
        if time not in times:
            is_same = previous == delivery.previous
            remaining[time] = delivery if is_same else delivery.model_copy(update={"previous": previous})
    return remaining


def _bronze_deliveries(view: DatasetView) -> list[Delivery]:
    """Return Bronze's deliveries, oldest first."""
    sql = f"SELECT DISTINCT {INGESTED_AT} AS arrival, {SOURCE}, {DIGEST} FROM {{table}} ORDER BY arrival"
    return [
        Delivery(
            source=row[SOURCE],
            digest=row[DIGEST],
            ingested_at=row["arrival"],
            place=row["arrival"],
            seen_at=row["arrival"],
        )
        for row in view.tables.bronze.query(sql)
    ]
