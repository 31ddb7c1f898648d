"""The row judged whole: the trusted rows most like it vote on each flagged cell, and its other cells may object."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dqx_heal.judgement.dependencies import EMPTY, MAX_VOTERS, UNSEEN, Codes, Dependencies
from dqx_heal.judgement.lossless import says_nothing, tidy
from dqx_heal.judgement.rehearsal import Rehearsal
from dqx_heal.judgement.sample import Row, Sample
from dqx_heal.judgement.typos import distance, is_garbled, says_more
from dqx_heal.model.base import Text
from dqx_heal.model.shapes import as_number, digit_groups
from dqx_heal.model.violation import Signature
from dqx_heal.settings.project import Probes

# Strengths of a tie at which a column helps choose peers, leads to a value by itself, and is expected beside a value.
RELATED, DETERMINES, IMPLIES = 0.1, 0.6, 0.8
MAX_RELATED = 12
MANY_VALUES = 10
MIN_OBJECTORS = 3  # rows behind a determinant that has exceptions; fewer may be those exceptions
RELIABLE = 0.97  # a vote that is right less often describes a habit, not a dependency


@dataclass(frozen=True)
class Vote:
    """`doubt` is why the value may not merge unattended."""

    column: str
    value: str
    shared: tuple[str, ...]  # the columns in which the peers equal the row, the strongest determinant first
    words: str
    confidence: float = 0.0
    doubt: str | None = None
    garbled: bool = False


@dataclass(frozen=True)
class _Question:
    column: str
    cells: Text
    flagged: Collection[str]
    signature: Signature

    @property
    def stated(self) -> str | None:
        return None if says_nothing(value := self.cells.get(self.column)) else value


class Peers:
    """`declared` has the determinants that the project names for a column, in place of those found here."""

    def __init__(self, sample: Sample, settings: Probes, declared: Mapping[str, Sequence[str]]) -> None:
        self.sample, self.settings, self.declared = sample, settings, declared
        self.table = Dependencies(sample.trusted)
        self.columns = [name for name in (sample.trusted or [{}])[0] if name not in sample.derived]
        self._related: dict[str, list[str]] = {}
        self._votes: dict[tuple[object, ...], Vote | None] = {}

    def _strength(self, a: str, b: str) -> float:
        return max(self.table.tie(a, b).strength, self.table.tie(b, a).strength)

    def related(self, column: str) -> list[str]:
        """The columns that say something about this one, the best determinant first."""
        if column not in self._related:
            others = [name for name in self.columns if name != column and self._strength(name, column) >= RELATED]
            others.sort(key=lambda name: (-self.table.tie(name, column).strength, name))
            self._related[column] = list(self.declared.get(column) or others[:MAX_RELATED])
        return self._related[column]

    def vote(self, row: Row, signature: Signature, column: str) -> Vote | None:
        """The vote on a flagged cell. Where the peers confirm that cell, it is a doubtful vote on an unflagged one."""
        flagged, names = self.sample.flagged(row.violations), [column, *self.related(column)]
        key = signature.id, column, *[(row.cells.get(name), name in flagged) for name in names]
        if key not in self._votes:
            self._votes[key] = self._vote(_Question(column, row.cells, flagged, signature)) if names[1:] else None
        return self._votes[key]

    def _nearest(self, asked: _Question) -> tuple[tuple[str, ...], Codes]:
        """The columns that the likest trusted row shares with this one, and all the rows that share those."""
        table, voters = self.table, self.table.codes(asked.column) >= 0
        alike = {
            name: table.codes(name) == code
            for name in self.related(asked.column)
            if (code := table.code(name, asked.cells.get(name))) >= 0
        }
        if not alike:
            return (), np.array([], np.int64)
        if anchor := self._anchor(asked):  # the likest rows may only have copied the same mistake
            peers = np.flatnonzero(voters & alike[anchor])
            usual = [name for name, same in alike.items() if 2 * same[peers].sum() > len(peers)]
            return tuple(sorted(usual, key=lambda name: name != anchor)), peers
        weights = {
            name: math.log(1 + len(same) / same.sum()) * self._strength(name, asked.column)
            for name, same in alike.items()
        }
        best = int(np.argmax(sum((same & voters) * weights[name] for name, same in alike.items())))
        shared = tuple(name for name, same in alike.items() if same[best] and voters[best])
        return shared, np.flatnonzero(np.logical_and.reduce([voters, *(alike[name] for name in shared)]))

    def _commonest(self, column: str, rows: Codes) -> tuple[str, int]:
        """Among rows of which one at least has a value."""
        codes = self.table.codes(column)[rows]
        counts = np.bincount(codes[codes >= 0])
        return self.table.rows[rows[np.argmax(codes == counts.argmax())]][column] or "", int(counts.max())

    def _vote(self, asked: _Question) -> Vote | None:
        shared, peers = self._nearest(asked)
        if not shared:
            return None
        value, support = self._commonest(asked.column, peers)
        if value == asked.cells.get(asked.column):
            return self._blame(asked, shared, peers)
        if self.table.tie(shared[0], asked.column).strength < RELATED and asked.column not in self.declared:
            return None
        like = ", ".join(f"{name} {(asked.cells[name] or '')[:40]}" for name in shared[:3])
        words = f"{support} of the {len(peers)} trusted rows with {like} have this {asked.column}"
        garbled = bool(asked.stated) and is_garbled(asked.stated or "", value, self.sample.good_values(asked.column))
        vote = Vote(asked.column, value, shared, words, garbled=garbled)
        rehearsal = self._rehearsal(asked, vote, len(peers))
        doubt = next(self._doubts(asked, vote, peers, support, rehearsal), None)
        confidence = min(rehearsal.confidence, math.floor(1000 * support / len(peers)) / 1000)
        return replace(vote, words=f"{words} ({rehearsal})", confidence=confidence, doubt=doubt)

    def _blame(self, asked: _Question, shared: tuple[str, ...], peers: Codes) -> Vote | None:
        for name in asked.signature.read:
            if (
                name not in asked.flagged
                and name not in self.sample.protected
                and self.table.codes(name)[peers].max() >= 0
            ):
                value, support = self._commonest(name, peers)
                if value != asked.cells.get(name) and support > len(peers) / 2:
                    words = (
                        f"{support} of the {len(peers)} trusted rows with this {', '.join(shared[:3])} have this {name}"
                    )
                    return Vote(name, value, shared, words, doubt=f"the wrong cell may be {name}, which no check flags")
        return None

    def _rehearsal(self, asked: _Question, vote: Vote, voters: int) -> Rehearsal:
        """A row with a good determinant that no peer shares is something new, and is rehearsed as such."""
        table, column = self.table, asked.column
        if anchor := self._anchor(asked):
            return table.rehearse(column, [anchor], voters, None)
        as_good = max(DETERMINES, RELIABLE * table.tie(vote.shared[0], column).strength)
        unseen: list[str | None] = [
            name
            for name in self.related(column)
            if asked.cells.get(name)
            and name not in (*vote.shared, *asked.flagged)
            and table.tie(name, column).strength >= as_good
            and not self._is_garbled(asked, vote, name)
        ]
        found = [table.rehearse(column, vote.shared, voters, name) for name in unseen or [None]]
        return min(found, key=lambda rehearsal: rehearsal.confidence)

    def _with_value(self, vote: Vote) -> Codes:
        return np.flatnonzero(self.table.codes(vote.column) == self.table.code(vote.column, vote.value))

    def _is_garbled(self, asked: _Question, vote: Vote, name: str) -> bool:
        """Whether another cell of the row is only a damaged form of what the peers have."""
        alike = [self.table.codes(own) == self.table.code(own, asked.cells[own]) for own in vote.shared]
        peers = np.flatnonzero(np.logical_and.reduce([self.table.codes(name) >= 0, *alike]))
        value = asked.cells.get(name) or ""
        return bool(len(peers)) and is_garbled(value, self._commonest(name, peers)[0], self.sample.good_values(name))

    def _objectors(self, asked: _Question, vote: Vote, peers: Codes) -> Iterator[str]:
        """The row's other cells that lead to other rows, or that the value seldom stands beside."""
        table, column, theirs = self.table, asked.column, self._with_value(vote)
        for name in self.related(column):
            code, codes = table.code(name, asked.cells.get(name)), table.codes(name)
            if name in vote.shared or code == EMPTY or (code == UNSEEN and name in asked.flagged):
                continue
            together = int((codes[theirs] == code).sum())
            among_peers = int((codes[peers] == code).sum())
            own = int(((codes == code) & (table.codes(column) >= 0)).sum())
            tie = table.tie(name, column)
            heard = tie.strength >= DETERMINES and (tie.agreement >= RELIABLE or own >= MIN_OBJECTORS)
            if heard and max(together, among_peers) < own / 2:
                yield name
            elif table.tie(column, name).strength >= IMPLIES and together < (codes[theirs] >= 0).sum() / 2:
                yield from [] if self._is_garbled(asked, vote, name) else [name]

    def _backers(self, asked: _Question, vote: Vote) -> list[str]:
        """The determinants that each lead to the value by themselves. A cell that contains another only repeats it."""
        backers: list[str] = []
        for name in vote.shared:
            text, strong = (
                (asked.cells[name] or "").casefold(),
                self.table.tie(name, asked.column).strength >= DETERMINES,
            )
            earlier = [(asked.cells[other] or "").casefold() for other in backers]
            if strong and self._share(asked, vote, name) > 0.5 and not any(text in e or e in text for e in earlier):
                backers.append(name)
        return backers

    def _share(self, asked: _Question, vote: Vote, name: str) -> float:
        """Of the rows that share this one cell, how many have the value."""
        values = self.table.codes(vote.column)[self.table.codes(name) == self.table.code(name, asked.cells[name])]
        return float((values == self.table.code(vote.column, vote.value)).sum() / (values >= 0).sum())

    def _doubts(self, asked: _Question, vote: Vote, peers: Codes, support: int, rehearsal: Rehearsal) -> Iterator[str]:
        settings, best = self.settings, vote.shared[0]
        if support < settings.peer_agreement * len(peers) or support < settings.min_peers:
            yield "the peers are too few, or disagree"
        if self._is_divided(asked, vote):
            yield f"rows with this {best} disagree"
        objectors = list(self._objectors(asked, vote, peers))
        if unflagged := [name for name in objectors if name not in asked.flagged]:
            yield f"the row's {unflagged[0]} points elsewhere"
        backers = self._backers(asked, vote)
        witnesses = max(len(backers), 1) + (vote.garbled or not asked.stated)
        if witnesses < len(objectors) + 2 or (
            set(vote.shared) <= set(asked.flagged) and len(backers) + vote.garbled < 2
        ):
            yield f"the wrong cell may as well be {best}"
        if asked.stated and (reason := self._may_be_true(asked, vote, asked.stated, support)):
            yield reason
        anchored = bool(self._anchor(asked)) and support >= MAX_VOTERS
        if rehearsal.accuracy < RELIABLE and len(backers) + vote.garbled < 2 and not anchored:
            yield "on trusted rows like this one, such a vote is too often wrong"

    def _anchor(self, asked: _Question) -> str | None:
        """For a noisy column that states a fact about something: the column that names that thing for most rows.

        Each group then has a value of its own. Under a habit, such as a usual way to pay, groups share a few values.
        """
        table, column = self.table, asked.column
        known = [name for name in self.related(column) if table.code(name, asked.cells.get(name)) >= 0]
        if (
            any(table.tie(name, column).agreement >= RELIABLE for name in known)
            or table.codes(column).max() < MANY_VALUES
        ):
            return None
        mutual = [
            name
            for name in known
            if min(table.tie(name, column).strength, table.tie(column, name).strength) >= DETERMINES
        ]
        return max(mutual, key=lambda name: (table.tie(column, name).strength, name), default=None)

    def _is_divided(self, asked: _Question, vote: Vote) -> bool:
        """Whether the row has determinants, and no group of one of them is agreed on the value by itself."""
        strong = [name for name in vote.shared if self.table.tie(name, asked.column).strength >= DETERMINES]
        return bool(strong) and all(self._share(asked, vote, name) < self.settings.peer_agreement for name in strong)

    def _may_be_true(self, asked: _Question, vote: Vote, stated: str, support: int) -> str | None:
        """Why a stated value may be right and only beyond the rule's reach."""
        good, signature = self.sample.good_values(asked.column), asked.signature
        alike = [row.cells for row in self.sample.waiting_with(asked.column, stated)]
        twins = sum(all(cells.get(name) == asked.cells[name] for name in vote.shared) for cells in alike)
        if 3 * (twins - 1) >= support:
            return "other rows like this one state the same value"
        if says_more(stated, vote.value):
            return "the value is the peers' with something added, which may be the point of it"
        relates = signature.contextual or len(signature.read) > 1
        signs = {(as_number(tidy(text)) or 0) < 0 for text in (stated, vote.value)}
        amount = as_number(vote.value) is not None and not good.is_code and bool(digit_groups(stated))
        if len(signs) > 1 or (amount and not relates and not vote.garbled):
            return "the row states a number of its own"
        misplaced = any(stated in self.sample.good_values(name).counts for name in asked.flagged)
        near = distance(stated, vote.value) <= max(1, len(vote.value) // 2)
        if not (relates or near or misplaced) and (signature.allowed or len(alike) > 1):
            return "the value is nothing like the peers', and may be one that the rule lacks"
        return None


def strongest(votes: Sequence[Vote]) -> tuple[str, ...]:
    """The determinant that led to most of these votes, as a playbook entry would name it."""
    return (Counter(vote.shared[0] for vote in votes).most_common(1)[0][0],)
