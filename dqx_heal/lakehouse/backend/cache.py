"""The process's one read cache, and the wrapper that puts it around a backend.

Nothing is ever invalidated. Each key includes the state of the tables that its value came from, so after a write
the old entries are no longer asked for, and make way for newer ones.
"""

import pickle
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, TypeVar, cast

from cachetools import LRUCache

from dqx_heal.lakehouse.backend.protocol import Backend, Row, Stamp

Value = TypeVar("Value")

CACHE_BYTES = 100_000_000
MAX_ANSWER_BYTES = 4_000_000  # a longer answer to a query is not cached
TYPICAL_BYTES = 500_000  # assumed of a value whose size the caller does not give
_SMALL_ENTRY_BYTES = 1000  # of a stamp, or of an answer without its key and rows
_NOT_COMPUTED: Any = object()


@dataclass
class _Entry:
    size: int
    value: Any = _NOT_COMPUTED
    computing: Lock = field(default_factory=Lock)


_entries: LRUCache[Hashable, _Entry] = LRUCache(CACHE_BYTES, getsizeof=lambda entry: entry.size)
_entries_lock = Lock()


def remembered(key: Hashable, compute: Callable[[], Value], size: int = TYPICAL_BYTES) -> Value:
    """Return the cached value, or compute it: once, however many threads ask at the same time.

    The key must include the location and stamp of every table that `compute` reads. Callers share the value, so
    they must not change it. A failure is not cached.
    """
    with _entries_lock:
        entry = _entries.setdefault(key, _Entry(size))
    with entry.computing:
        if entry.value is _NOT_COMPUTED:
            entry.value = compute()
        return cast(Value, entry.value)


def look_up(key: Hashable) -> Any:
    """Return the value that `store` put under the key, or None."""
    with _entries_lock:
        entry = _entries.get(key)
    return entry.value if entry else None


def store(key: Hashable, value: object, size: int) -> None:
    with _entries_lock:
        _entries[key] = _Entry(size, value)


class CachedBackend:
    """Wraps a backend, and answers a repeated question from the cache while the tables have not changed.

    Each cache key includes a change marker: a value that is different after every write. A local table's marker is
    its newest commit file. A remote table has none, so its answers are cached in two cases only:

    - between `hold` and `let_go`, while the caller's lock keeps other writers out. We make up a marker at each write.
    - after `pin`. The marker is the table's stamp, which we read once, and again after each write of ours.
    """

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._held_marker: object | None = None
        self._is_pinned = False
        self._pinned_marker: tuple[Stamp | None] | None = None

    @property
    def is_held(self) -> bool:
        return self._held_marker is not None

    def hold(self) -> None:
        self._held_marker = self._held_marker or object()

    def let_go(self) -> None:
        self._held_marker = None

    def pin(self) -> None:
        self._is_pinned = True

    def change_marker(self) -> Hashable | None:
        return self.backend.change_marker() or self._held_marker or self._pinned_stamp()

    def _pinned_stamp(self) -> tuple[Stamp | None] | None:
        """Return a pinned table's stamp, in a tuple so that a table which does not exist has a marker too."""
        if self._is_pinned and self._pinned_marker is None:
            self._pinned_marker = (self.backend.stamp(),)
        return self._pinned_marker

    def describe(self, question: Callable[[], Value]) -> Value:
        """Call a backend method such as `exists` or `schema`. For a pinned remote table, cache the result."""
        if not self._is_pinned or self.backend.change_marker():
            return question()
        return remembered((question.__name__, self.backend.location, self.change_marker()), question, size=10_000)

    def change(self, write: Callable[[Backend], Value]) -> Value:
        """Run a write, after which no earlier answer is used. A write that fails may still have landed."""
        try:
            return write(self.backend)
        finally:
            if self.is_held:
                self._held_marker = object()
            self._pinned_marker = None

    def stamp(self) -> Stamp | None:
        marker = self.change_marker()
        if marker is None:
            return self.backend.stamp()
        if marker is self._pinned_marker:
            return cast(tuple[Stamp | None], marker)[0]
        return remembered(("stamp", self.backend.location, marker), self.backend.stamp, size=_SMALL_ENTRY_BYTES)

    def query(self, sql: str, tables: Mapping[str, "CachedBackend"], values: Mapping[str, Any]) -> Iterator[Row]:
        markers = tuple((name, table.backend.location, table.change_marker()) for name, table in tables.items())
        backends = {name: table.backend for name, table in tables.items()}
        if any(marker is None for _, _, marker in markers):
            return self.backend.query(sql, backends, values)
        parameters = repr(values)
        key = ("query", markers, sql, parameters)
        pickled_rows = look_up(key)
        if pickled_rows is not None:
            return map(pickle.loads, pickled_rows)
        return _yield_and_cache(key, len(sql) + len(parameters), self.backend.query(sql, backends, values))


def _yield_and_cache(key: Hashable, key_size: int, rows: Iterator[Row]) -> Iterator[Row]:
    """Yield the rows, and cache them if they are few and were all read. Pickling gives each caller a copy."""
    pickled_rows = []
    size = key_size + _SMALL_ENTRY_BYTES
    for row in rows:
        if size <= MAX_ANSWER_BYTES:
            pickled_rows.append(pickle.dumps(row))
            size += len(pickled_rows[-1])
        yield row
    if size <= MAX_ANSWER_BYTES:
        store(key, pickled_rows, size)
