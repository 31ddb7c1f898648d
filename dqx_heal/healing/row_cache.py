"""The rows that were read last. Finding one among a million takes a scan, and an answer reads it again."""

from collections import OrderedDict
from collections.abc import Sequence
from threading import Lock

from dqx_heal.healing.decisions import among
from dqx_heal.lakehouse.queue import Queue
from dqx_heal.lakehouse.tables import Row


class RowCache:
    """Rows are kept under the queue's stamp, so none outlives a change to the queue. Callers must not change them."""

    def __init__(self, size: int) -> None:
        self.size, self._lock = size, Lock()
        self._rows: OrderedDict[tuple[str, str], Row] = OrderedDict()

    def rows(self, queue: Queue, ids: Sequence[str]) -> list[Row]:
        if not ids:
            return []
        stamp = f"{queue.table.location} {queue.stamp()}"  # a copy of a table has its id
        with self._lock:
            found = {name: self._rows[stamp, name] for name in ids if (stamp, name) in self._rows}
        for where, named in among("row_id", [name for name in ids if name not in found]):
            found |= {row["row_id"]: row for row in queue.stories(where, **named)}
        with self._lock:
            for name, row in found.items():
                self._rows[stamp, name] = row
                self._rows.move_to_end((stamp, name))
            while len(self._rows) > self.size:
                self._rows.popitem(last=False)
        return list(found.values())


LATELY_READ = RowCache(5000)
