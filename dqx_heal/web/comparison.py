"""What helps a person judge a cell: its change character by character, and what good rows hold in its column."""

from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import LCSseq

from dqx_heal.healing.settle.snapshot import Snapshot
from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.dependencies import Ballot, Dependencies
from dqx_heal.model.base import TextRow
from dqx_heal.review.masking import Mask
from dqx_heal.review.value_counts import flagged_column

SAME = "same"
REMOVED = "removed"
ADDED = "added"
Piece = tuple[str, str]  # one of those three, and some text: `shiped` to `shipped` has the piece (ADDED, "p")
MAX_EDITS = 4  # a change in more places than these is easier to read whole
MIN_KEPT = 0.5  # and so is one that keeps less than this share of the shorter text's characters

# A vote of fewer rows, or with less agreement, would only mislead.
MIN_SUPPORT = 2
MIN_SHARE = 0.8
COMMON_VALUES = 50


def split_into_pieces(before: str, after: str) -> tuple[list[Piece], list[Piece]]:
    """Split both texts into what stays and what changes. Texts that share little count as replaced whole."""
    edits = LCSseq.opcodes(before, after)
    shares_little = LCSseq.similarity(before, after) < MIN_KEPT * min(len(before), len(after))
    if shares_little or sum(edit.tag != "equal" for edit in edits) > MAX_EDITS:
        return [(REMOVED, before)], [(ADDED, after)]
    old = [(SAME if edit.tag == "equal" else REMOVED, before[edit.src_start : edit.src_end]) for edit in edits]
    new = [(SAME if edit.tag == "equal" else ADDED, after[edit.dest_start : edit.dest_end]) for edit in edits]
    return [(kind, text) for kind, text in old if text], [(kind, text) for kind, text in new if text]


def choices_for(snapshot: Snapshot, signature: str, mask: Mask) -> Sequence[str]:
    """Return values to pick from: those that the rule allows, those of the parent table, or common good ones."""
    rule = mask.rule(snapshot.rule(signature))
    column = flagged_column(rule)
    good_values = [row.get(column) for row in snapshot.good_rows] if column else []
    counts = Counter(value for value in good_values if value)
    common = [value for value, rows in counts.most_common(COMMON_VALUES) if rows > 1]
    return rule.allowed or rule.parent_values or ([] if mask.hides_any(rule.columns) else common)


class GoodRows:
    """A sample of the target's rows."""

    def __init__(self, rows: Sequence[TextRow]) -> None:
        self._rows = rows
        self._dependencies = Dependencies(rows)

    def clearest_vote(self, cells: TextRow, column: str) -> Ballot | None:
        """Let the good rows that share another cell with this row vote on `column`. Return the clearest such vote."""
        if not self._rows:
            return None
        ballots = [self._dependencies.ballot((shared,), column, cells) for shared in cells if shared != column]
        clear = [each for each in ballots if each and each.is_agreed(MIN_SUPPORT, MIN_SHARE)]
        return max(clear, key=lambda ballot: Trials(ballot.support, ballot.size).confidence, default=None)
