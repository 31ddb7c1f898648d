"""What helps a person judge a cell: its change character by character, the column's good values, the row's peers."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from rapidfuzz.distance import LCSseq

from dqx_heal.model.base import Text

SAME, REMOVED, ADDED = "same", "removed", "added"
Piece = tuple[str, str]


def changes(before: str, after: str) -> tuple[list[Piece], list[Piece]]:
    """Each text in pieces. Texts that share little are shown as replaced whole, not as confetti."""
    if LCSseq.similarity(before, after) * 2 < min(len(before), len(after)):
        return [(REMOVED, before)], [(ADDED, after)]
    edits = LCSseq.opcodes(before, after)
    old = [(SAME if e.tag == "equal" else REMOVED, before[e.src_start : e.src_end]) for e in edits]
    new = [(SAME if e.tag == "equal" else ADDED, after[e.dest_start : e.dest_end]) for e in edits]
    return [piece for piece in old if piece[1]], [piece for piece in new if piece[1]]


class GoodRows:
    """A sample of the target."""

    def __init__(self, rows: Sequence[Text]) -> None:
        self.rows = rows
        self._having: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index, row in enumerate(rows):
            for name, value in row.items():
                if value:
                    self._having[name, value].append(index)

    def common(self, column: str, limit: int = 6) -> list[str]:
        counts = Counter(filter(None, (row.get(column) for row in self.rows)))
        return [value for value, _ in counts.most_common(limit)]

    def closest(self, cells: Text, flagged: Collection[str]) -> tuple[Text, list[str]] | None:
        """The good row that shares most with these cells, rare values weighing more, and the columns it shares."""
        scores: dict[int, float] = defaultdict(float)
        for name, value in cells.items():
            having = self._having.get((name, value or ""), []) if name not in flagged else []
            for index in having:
                scores[index] += math.log(len(self.rows) / len(having))
        if not scores or not scores[best := max(scores, key=lambda index: scores[index])]:
            return None
        peer = self.rows[best]
        return peer, [
            name for name, value in cells.items() if value and name not in flagged and peer.get(name) == value
        ]
