"""What helps a person judge a cell: its change character by character, the column's good values, the row's peers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import LCSseq

from dqx_heal.model.base import Text

SAME, REMOVED, ADDED = "same", "removed", "added"
Piece = tuple[str, str]
MIN_PEERS, AGREEMENT = 2, 0.8  # fewer, or less agreed, and they would only mislead


@dataclass(frozen=True)
class Peers:
    """Of the `rows` good rows that share the cell `shared`, `agreeing` have `value`."""

    shared: str
    value: str
    agreeing: int
    rows: int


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

    def peers(self, cells: Text, column: str) -> Peers | None:
        """What the good rows that share one of the other cells have in `column`, where they agree best."""
        found = []
        for name, text in cells.items():
            having = self._having.get((name, text or ""), []) if name != column else []
            for value, count in Counter(self.rows[index].get(column) for index in having).most_common(1):
                if value and count >= max(MIN_PEERS, AGREEMENT * len(having)):
                    found.append(Peers(name, value, count, len(having)))
        return max(found, key=lambda peers: peers.agreeing / (peers.rows + 1), default=None)
