"""Putting new files in order among the earlier ones, and recognising copies and files that were saved again.

A file's *place* is a timestamp that says how new its data is. Usually that is when it arrived. If `2026-03-01.csv`
arrives after `2026-03-02.csv`, it is backdated: it gets a place before that file's.

Names that differ only in their numbers, as `day9.csv` and `day10.csv` do, are one *series*.

Files with the same bytes are *twins*. Their names decide whether the later one is only a copy, which is skipped.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import PurePosixPath

from dqx_heal.errors import SourceError
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.file_names import read_file_names, without_extension
from dqx_heal.medallion.ingest_records import Delivery, FilePlace
from dqx_heal.settings.dataset import Dataset
from dqx_heal.sources.files import File, unpacked_digest
from dqx_heal.sources.formats import COMPRESSIONS, FORMAT_OF_SUFFIX

# A backdated file goes a thousandth of the way from its older neighbour to its newer one, leaving room for more.
_PARTS_OF_GAP = 1000
_TICK = timedelta(microseconds=1)


class FilePlacer:
    """Places the new files of the ingest that starts at `start`."""

    def __init__(self, dataset: Dataset, history: DeliveryHistory, new_names: Collection[str], start: datetime) -> None:
        self._dataset = dataset
        self._history = history
        self._new_names = new_names
        self._start = start
        self._earlier_files: dict[str, FilePlace] = {**history.kept_places, **history.latest}
        self._taken_places = [file.place for file in self._earlier_files.values()]
        self._names = read_file_names({*self._earlier_files, *new_names})
        self._names_by_stem: dict[str, list[str]] = defaultdict(list)
        for name in history.latest:
            self._names_by_stem[_stem(name)].append(name)
        self._unpacked_names: set[str] = set()  # the words of each delivery's name, unless it is compressed
        self._deliveries_by_digest: dict[str, list[Delivery]] = defaultdict(list)
        for delivery in [*history.withdrawn.values(), *history.deliveries.values()]:
            self.remember(delivery)

    def remember(self, delivery: Delivery) -> None:
        """Record a delivery, so that copies of it are recognised."""
        self._deliveries_by_digest[delivery.digest].append(delivery)
        if not delivery.source.lower().endswith(COMPRESSIONS):
            self._unpacked_names.add(_spaced_words(delivery.source))

    def names_in_order(self) -> list[str]:
        """Return the new files, oldest first: those that already have a place, and then the rest by name."""
        by_name = sorted(self._new_names, key=lambda name: (self._names[name].sort_key, name))
        placed = [name for name in by_name if name in self._earlier_files]
        unplaced = [name for name in by_name if name not in self._earlier_files]
        return sorted(placed, key=lambda name: self._earlier_files[name].place) + unplaced

    def find_original(
        self, name: str, file: File, fetch: Callable[[File], File] = lambda file: file
    ) -> Delivery | None:
        """Return the delivery of which this file is a copy, compressed or not. `fetch` brings it to this machine."""
        twins = self._find_twins(name, file)
        if self._may_be_compressed_copy(name, file):
            with suppress(SourceError):  # a file that cannot be fetched is refused when it is read
                if digest := unpacked_digest(fetch(file)):
                    twins += self._find_twins(name, File(file.path, digest))
        return next((twin for twin in twins if self._is_copy(name, twin)), None)

    def plan_delivery(self, name: str, file: File, ingested_at: datetime) -> Delivery:
        """Describe the delivery that this file will be, if it can be read. The first case that fits gives its place."""
        delivery = Delivery(
            source=name, digest=file.digest, ingested_at=ingested_at, place=ingested_at, seen_at=self._start
        )
        if name in self._history.latest:
            return self._as_saved_again(delivery, self._history.latest[name])
        return (
            self._as_another_format(delivery)
            or self._at_kept_place(delivery)
            or self._as_archived(delivery)
            or self._as_possible_copy(delivery, file)
            or self._backdate_if_late(delivery)
        )

    def _as_saved_again(self, delivery: Delivery, previous: Delivery) -> Delivery:
        """Plan a delivery as a new content of the file `previous`, as the setting `resaved_files` says."""
        keyless = self._dataset.is_keyless
        if self._dataset.resaved_files == "new_delivery" and not keyless:
            return delivery
        removes_rows = keyless and self._dataset.resaved_files == "correction"
        return _at_place_of(previous, delivery, previous=previous.ingested_at, removes_rows=removes_rows)

    def _as_another_format(self, delivery: Delivery) -> Delivery | None:
        """Plan `day1.xlsx` as a new content of `day1.csv`. What differs between them may be older or newer."""
        other_formats = [self._history.latest[name] for name in self._names_by_stem[_stem(delivery.source)]]
        if not other_formats:
            return None
        last = max(other_formats, key=lambda other: other.ingested_at)
        return _at_place_of(last, delivery, previous=last.ingested_at, place_is_guess=True)

    def _at_kept_place(self, delivery: Delivery) -> Delivery | None:
        """Give a file that was refused or withdrawn the place that was kept for it."""
        kept_place = self._history.kept_places.get(delivery.source)
        return _at_place_of(kept_place, delivery) if kept_place else None

    def _as_archived(self, delivery: Delivery) -> Delivery | None:
        """Place `archive/a.csv` by `a.csv`.

        Some producers archive `a.csv` and write a new one each day. If `a.csv` has been saved again, the archived file
        is probably a content that we missed, and goes just before it. If not, and the name is the same, it is `a.csv`
        itself, edited and moved.
        """
        original = self._find_archived_original(delivery.source)
        if original is None:
            return None
        was_overwritten = original.previous is not None or original.source in self._new_names
        if was_overwritten:
            return delivery.model_copy(update={"place": original.place - _TICK, "place_is_guess": True})
        has_same_name = _spaced_words(original.source) == _spaced_words(delivery.source)
        return self._as_saved_again(delivery, original) if has_same_name else None

    def _as_possible_copy(self, delivery: Delivery, file: File) -> Delivery | None:
        """Guess that `backup.csv` belongs at the place of an earlier file that has the same bytes."""
        name = delivery.source
        twins = [twin for twin in self._find_twins(name, file) if not self._is_another_day(name, twin)]
        return _at_place_of(twins[-1], delivery, place_is_guess=True) if twins else None

    def _find_twins(self, name: str, file: File) -> list[Delivery]:
        """Return the deliveries of other files that have the same bytes, in the same partition."""
        if not file.has_content_digest:
            return []
        same_bytes = self._deliveries_by_digest[file.digest]
        return [twin for twin in same_bytes if twin.source != name and _partition(twin.source) == _partition(name)]

    def _has_own_delivery(self, name: str) -> bool:
        """Whether the file was delivered before. For one that was skipped as a copy, `latest` has its original."""
        latest = self._history.latest.get(name)
        return latest is not None and latest.source == name

    def _may_be_compressed_copy(self, name: str, file: File) -> bool:
        """Whether a file is worth unpacking for comparison: it is new, and named like an uncompressed delivery."""
        is_new = not self._has_own_delivery(name)
        is_compressed = file.path.lower().endswith((*COMPRESSIONS, ".zip"))
        return is_new and is_compressed and file.has_content_digest and _spaced_words(name) in self._unpacked_names

    def _is_copy(self, name: str, twin: Delivery) -> bool:
        """Whether a file that has the same bytes as the delivery `twin` is only a copy, and should be skipped."""
        if self._is_another_day(name, twin):  # `day3.csv` may well equal `day1.csv`
            return False
        # `monday (1).csv` is a copy of `monday.csv`. And withdrawn content must not return under another name.
        if _is_named_after(name, twin.source) or twin.ingested_at in self._history.withdrawn:
            return True
        if self._has_own_delivery(name):  # it was saved again
            return False
        # The names say nothing, as with `backup.csv`. Arriving later, it may set values back on purpose, so it is read.
        arrived_together = twin.ingested_at >= self._start
        return self._dataset.is_keyless or arrived_together  # without a key, reading it would double the rows

    def _is_another_day(self, name: str, twin: Delivery) -> bool:
        """Whether the names say that two equal files are separate deliveries, as when a price goes 5, 6, 5."""
        if _stem(name) == _stem(twin.source):
            return False
        mine, theirs = self._names[name], self._names[twin.source]
        if mine.dates and theirs.dates and not set(mine.dates) & set(theirs.dates):
            return True
        return mine.series == theirs.series and not self._dataset.is_keyless  # without a key, a copy doubles rows

    def _find_archived_original(self, name: str) -> Delivery | None:
        """Return the last delivery of the file that this one is named after, as `archive/a.csv` is after `a.csv`."""
        folders = set(PurePosixPath(name).parent.parts)
        for other_name, delivery in self._history.latest.items():
            is_archived = _is_named_after(name, other_name) and set(PurePosixPath(other_name).parent.parts) < folders
            if is_archived and _partition(other_name) == _partition(name):
                return delivery
        return None

    def _backdate_if_late(self, delivery: Delivery) -> Delivery:
        """Place a file before those that came earlier but whose names suggest that they are newer.

        `2026-03-01.csv` is surely older than `2026-03-02.csv`, which is of its series. Against another series, the
        place is only a guess: `fix_2026-03-01.csv` may be a late correction, and so the newer of the two.
        """
        name = self._names[delivery.source]
        later_dated = [other for other in self._earlier_files if name.looks_dated_before(self._names[other])]
        if proven_newer := [other for other in later_dated if self._names[other].series == name.series]:
            return delivery.model_copy(update={"place": self._new_place_before(min(self._places_of(proven_newer)))})
        # Go before the files that may be newer, but never before one that is surely older.
        maybe_newer = self._places_of([*later_dated, *self._files_after_original(delivery.source)])
        maybe_newer = self._keep_places_after_older_files(delivery.source, maybe_newer)
        if not maybe_newer:
            return delivery
        return delivery.model_copy(update={"place": self._new_place_before(min(maybe_newer)), "place_is_guess": True})

    def _places_of(self, names: list[str]) -> list[datetime]:
        return [self._earlier_files[name].place for name in names]

    def _keep_places_after_older_files(self, name: str, places: list[datetime]) -> list[datetime]:
        """Keep the places that come after every file that is proven to be older than this one."""
        if not places:
            return []
        proven_older = [other for other in self._earlier_files if self._names[other].is_before(self._names[name])]
        newest_older = max(self._places_of(proven_older), default=None)
        return [place for place in places if newest_older is None or place > newest_older]

    def _files_after_original(self, name: str) -> list[str]:
        """For a name such as `monday fixed.csv`, return the unrelated files that came after `monday.csv`."""
        original = max((other for other in self._earlier_files if _is_named_after(name, other)), key=len, default=None)
        if original is None or _spaced_words(original) == _spaced_words(name):  # as in `tuesday/orders.csv`
            return []
        place = self._earlier_files[original].place
        later = [other for other, file in self._earlier_files.items() if file.place > place]
        return [other for other in later if not _is_named_after(other, original)]

    def _new_place_before(self, upper: datetime) -> datetime:
        """Reserve a place between `upper` and the place before it."""
        lower = max((place for place in self._taken_places if place < upper), default=upper - timedelta(days=1))
        place = min(lower + max((upper - lower) / _PARTS_OF_GAP, _TICK), upper - _TICK)
        self._taken_places.append(place)
        return place


def _at_place_of(file: FilePlace, delivery: Delivery, **changes: object) -> Delivery:
    return delivery.model_copy(update={"place": file.place, "seen_at": file.seen_at, **changes})


def _is_named_after(name: str, original_name: str) -> bool:
    """Whether a file's name contains another's, as `monday (1).csv` and `archive/monday.csv` do `monday.csv`."""
    return _spaced_words(original_name) in _spaced_words(name)


def _stem(name: str) -> str:
    """Return the name without its format and compression, which `day1.csv`, `day1.csv.gz` and `day1.xlsx` share."""
    for suffixes in ((*COMPRESSIONS, ".zip"), tuple(FORMAT_OF_SUFFIX)):
        if name.lower().endswith(suffixes):
            name = name.rpartition(".")[0]
    return name


@lru_cache(maxsize=100_000)
def _spaced_words(name: str) -> str:
    """Return the words and numbers of a file's own name, each between spaces, so that `in` matches whole words."""
    words = re.findall(r"[^\W_]+", without_extension(PurePosixPath(name).name))
    return f" {' '.join(words)} "


@lru_cache(maxsize=100_000)
def _partition(name: str) -> tuple[str, ...]:
    """Return the folders such as `region=south`, which give the file's rows a column."""
    return tuple(folder for folder in PurePosixPath(name).parent.parts if "=" in folder[1:])
