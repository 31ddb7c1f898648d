"""Judges the value that a row's peers vote for. It may merge unless something in the row speaks against it.

Say a row has `sku` TEA-010, `product` Green tea and the flagged `category` tae. Its 97 peers by `sku` say `tea`.

    Word          Means                                                                         Here
    ballot        The values of the rows that share a determinant with this row                 97 times `tea`
    support       How many rows of a ballot have its commonest value                            97
    poll, lead    All ballots for one cell, and the surest of them                              The lead is by `sku`
    voted value   The lead's commonest value                                                    `tea`
    stated value  What the cell has now                                                         `tae`
    strength      How well a determinant predicts a column, from 0 (chance) to 1 (always)
    backer        A cell that points to the voted value. The lead's determinant is the first    `sku`, `product`
    objector      A cell that points to another value                                           An `aisle` of coffees
    slip          A stated value that is a typo away from the voted one                         `tae`
    garbled       A slip that cannot mean anything else, as one in a short word can             `cofee`, but not `tae`
    stray         One of many rare, odd values in a column
    flagged       The row's columns that fail a check                                           `category`
    decisive      A ballot whose determinant is strong enough to object to a value

`PeerWitness.vote` is the way in, and `_doubts` lists what can hold a vote back. `peer_polls` collects the ballots.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from rapidfuzz import process
from rapidfuzz.distance import OSA

from dqx_heal.judgement.confidence import Trials, rounded_down
from dqx_heal.judgement.dependencies import MAX_VOTERS, Ballot, Dependencies, Determinant
from dqx_heal.judgement.sample import WaitingRow
from dqx_heal.judgement.texts import edit_distance, tidy
from dqx_heal.judgement.thresholds import (
    DETERMINES,
    FAR_MORE,
    IMPLIES,
    MANY_VALUES,
    MIN_PEERS,
    MIN_WORD,
    RELIABLE,
    SELDOM,
    SURE,
)
from dqx_heal.judgement.witnesses import garbling
from dqx_heal.judgement.witnesses.garbling import Damage
from dqx_heal.judgement.witnesses.peer_polls import PeerPoll, PeerPolls
from dqx_heal.judgement.witnesses.typos import MAX_KNOWN
from dqx_heal.model.base import TextRow
from dqx_heal.model.reasons import peer_evidence as evidence
from dqx_heal.model.reasons.reason import Cell, Reason
from dqx_heal.model.reasons.value_evidence import Measured, NamesAnotherThing
from dqx_heal.model.shapes import exact_shape, shape
from dqx_heal.model.violation import Signature
from dqx_heal.values.evidence import MANY_WITNESSES
from dqx_heal.values.numbers import as_number

_MAX_SURVEYED = 2000  # waiting rows from which the table's damage is learnt


@dataclass(frozen=True)
class Vote:
    """The value that peers give a cell, with the evidence for it."""

    column: str
    value: str
    determinant: Determinant
    evidence: Reason
    confidence: float = 0.0
    doubt: Reason | None = None  # why the value may not merge


class PeerWitness:
    def __init__(self, polls: PeerPolls) -> None:
        self.polls = polls
        self.sample = polls.sample
        self.dependencies = polls.dependencies
        self._most_rows_of_a_stray = cache(self._count_most_rows_of_a_stray)

    def vote(self, row: WaitingRow, signature: Signature, column: str) -> Vote | None:
        """Return the vote on a flagged cell. If the row speaks against another cell, return a doubted vote on that."""
        poll = self.polls.poll(column, row.cells, self.sample.flagged(row.violations))
        if not poll:
            return None
        lead = poll.lead
        blamed = self._blame_another_cell(poll, signature)
        if blamed or lead.value == row.cells.get(column):
            return blamed
        trials = self._trials(poll)
        return Vote(
            column=column,
            value=lead.value,
            determinant=lead.determinant,
            evidence=Measured(evidence=_peers_say(lead, column, row.cells), right=trials.right, trials=trials.total),
            confidence=min(trials.confidence, rounded_down(lead.share(lead.value))),
            doubt=next(self._doubts(poll, signature, trials), None),
        )

    @cached_property
    def damage(self) -> Damage:
        """Compare flagged values with those of their peers, to learn how this table's cells get damaged."""
        pairs: dict[str, set[garbling.Pair]] = defaultdict(set)
        for row in self.sample.waiting[:: 1 + len(self.sample.waiting) // _MAX_SURVEYED]:
            flagged = self.sample.flagged(row.violations)
            for column in flagged & set(self.sample.columns):
                poll = self.polls.poll(column, row.cells, flagged)
                if poll and poll.stated and poll.stated not in poll.good.counts and self.polls.is_agreed(poll.lead):
                    pairs[column].add((poll.stated, poll.lead.value))
        return Damage(pairs, {column: self.sample.good_values(column) for column in pairs})

    def _blame_another_cell(self, poll: PeerPoll, signature: Signature) -> Vote | None:
        """Find a cell that the rule or the vote relies on, and that most of the row's other cells contradict."""
        for column in dict.fromkeys((*signature.read, *poll.lead.determinant)):
            if column in poll.flagged or column in self.sample.protected:
                continue
            ballots = self.polls.decisive(self.polls.ballots(column, poll.cells), column)
            independent = [ballot for ballot in ballots if poll.column not in ballot.determinant]
            against = [ballot for ballot in independent if _contradicts(ballot, poll.cells.get(column))]
            if len(against) > len(independent) / 2:
                best = max(against, key=lambda ballot: ballot.support)
                doubt = evidence.OtherCellMayBeWrong(column=column)
                return Vote(column, best.value, best.determinant, _peers_say(best, column, poll.cells), doubt=doubt)
        return None

    def _trials(self, poll: PeerPoll) -> Trials:
        """Return how often a vote like this one is right on trusted rows.

        Say the peers share `brand`, but `sku` predicts as well and this row's `sku` is new. The vote is then also
        tested with voters of another `sku` than the hidden row's, and the worse result counts.
        """
        determinant = poll.lead.determinant
        usual_trials = self.polls.trials(poll.lead, poll.column)
        if self._is_anchored(poll):
            return usual_trials
        all_trials = [usual_trials]
        min_strength = max(DETERMINES, RELIABLE * self.polls.strength(determinant, poll.column))  # about the lead's
        shared = {ballot.determinant for ballot in poll.ballots}
        for column in self.polls.related(poll.column):
            is_new = (column,) not in shared and column not in (*poll.flagged, *determinant) and poll.cells.get(column)
            if is_new and self.polls.strength((column,), poll.column) >= min_strength:
                among_peers = self.dependencies.ballot(determinant, column, poll.cells)  # the peers' skus
                if among_peers and not self._is_damaged(poll.cells, column, among_peers):
                    voters = min(len(among_peers.counts), MAX_VOTERS)
                    all_trials.append(self.dependencies.try_vote(determinant, poll.column, voters, column))
        return min(all_trials, key=lambda trials: trials.confidence)

    def _is_anchored(self, poll: PeerPoll) -> bool:
        """Tell whether enough peers report on the very thing that the cell is about, as on one flight for its time."""
        return poll.lead.determinant == self.polls.anchor(poll.column) and poll.lead.support >= MAX_VOTERS

    def _doubts(self, poll: PeerPoll, signature: Signature, trials: Trials) -> Iterator[Reason]:
        """Yield the reasons why the voted value may not merge. The first is the one that people see."""
        lead = poll.lead
        backer_count = self._count_backers(poll)
        is_garbled = self._is_garbled(poll, backer_count)
        if not self.polls.is_agreed(lead) or not (is_garbled or self._has_enough_peers(poll)):
            yield evidence.PeersTooFew()
        if poll.stated and (doubt := self._why_stated_may_be_true(poll, signature, is_garbled, backer_count)):
            yield doubt
        yield from self._doubts_from_other_cells(poll, backer_count, is_garbled)
        if backer_count < 2 and not is_garbled and lead.support < MANY_WITNESSES:
            yield from self._doubts_about_placeholders(poll)
        if not (self._has_second_witness(poll, signature, backer_count, is_garbled) or self._is_anchored(poll)):
            yield from self._doubts_about_one_determinant(poll, trials)

    def _doubts_from_other_cells(self, poll: PeerPoll, backer_count: int, is_garbled: bool) -> Iterator[Reason]:
        """Weigh the cells for the voted value against the objectors.

        The value needs two cells in favour, one more for each flagged objector, and two more for each unflagged one.
        The backers are in favour, and so is the cell itself if it is garbled or empty.
        """
        lead = poll.lead
        objectors = self._objectors(poll, backer_count)
        unflagged_objectors = [column for column in objectors if column not in poll.flagged]
        own_cell_is_in_favour = is_garbled or not poll.stated
        cells_in_favour = backer_count + (1 if own_cell_is_in_favour else 0)
        is_outvoted = cells_in_favour < 2 + len(objectors) + len(unflagged_objectors)
        if unflagged_objectors and (is_outvoted or not poll.stated):
            yield evidence.CellPointsElsewhere(column=unflagged_objectors[0])
        lead_is_flagged = any(column in poll.flagged for column in lead.determinant)
        lead_is_confirmed = backer_count + (1 if is_garbled else 0) >= 2  # an empty cell confirms nothing
        if is_outvoted or (lead_is_flagged and not lead_is_confirmed):
            yield evidence.OtherCellMayBeWrong(column=lead.determinant[0])

    def _doubts_about_placeholders(self, poll: PeerPoll) -> Iterator[Reason]:
        """Doubt peers that may share only a placeholder: the orders of customer `GUEST` have nothing in common."""
        for column in poll.lead.determinant:
            if self.sample.good_values(column).may_be_placeholder(poll.cells[column] or ""):
                yield evidence.SharedValueMayBePlaceholder(value=Cell(column=column, value=poll.cells[column]))

    def _has_second_witness(self, poll: PeerPoll, signature: Signature, backer_count: int, is_garbled: bool) -> bool:
        """Tell whether the cell's own spelling, or a second backer, confirms the lead.

        Backers prove little in a column of few values: a customer who always paid by card may pay cash today. There
        they count only against a stated value, under a rule which says that the column depends on other cells.
        """
        has_many_values = len(self.dependencies.values(poll.column)) >= MANY_VALUES
        backers_are_proof = has_many_values or (bool(poll.stated) and _relates_cells(signature))
        return (is_garbled and len(poll.lead.value) >= MIN_WORD) or (backer_count > 1 and backers_are_proof)

    def _has_enough_peers(self, poll: PeerPoll) -> bool:
        """Tell whether some determinant leads to the value through `probes.min_peers` rows."""
        needed = self.polls.settings.min_peers or MIN_PEERS
        backing = [poll.lead, *self.polls.decisive(poll.ballots, poll.column)]
        return any(ballot.value == poll.lead.value and ballot.support >= needed for ballot in backing)

    def _doubts_about_one_determinant(self, poll: PeerPoll, trials: Trials) -> Iterator[Reason]:
        """Doubt a vote that nothing else backs, if it is often wrong or more peers dissent than mistakes explain."""
        lead = poll.lead
        is_reliable = trials.accuracy >= RELIABLE
        if not is_reliable and trials.wrong > 1:
            yield evidence.PeersOftenWrong()
        # Two rows disagree if either is mistaken, so if 2% of the pairs of peers disagree, 1% of rows are mistaken.
        disagreement = 1 - self.dependencies.association(lead.determinant, poll.column).agreement if is_reliable else 0
        mistaken_share = disagreement / 2
        dissenting_share = 1 - lead.share(lead.value)
        if dissenting_share > FAR_MORE * mistaken_share:
            yield evidence.PeersTooFew()

    def _count_backers(self, poll: PeerPoll) -> int:
        """Count the independent cells that lead to the value, or stand beside it and never beside the stated one."""
        value = poll.lead.value
        column = poll.column
        backers = [poll.lead.determinant]
        for ballot in poll.ballots:
            if self.polls.strength(ballot.determinant, column) >= DETERMINES and ballot.share(value) > 0.5:
                backers.append(ballot.determinant)
        implied_columns = self.polls.predicted_by((column,), IMPLIES) if poll.stated else []
        for other in implied_columns:  # such as a postcode that goes with the voted city, and not the stated one
            beside_value = self.dependencies.ballot((column,), other, {column: value})
            beside_stated = self.dependencies.ballot((column,), other, {column: poll.stated})
            cell = poll.cells.get(other)
            if beside_value and beside_stated and beside_stated.share(cell) < SELDOM < beside_value.share(cell):
                backers.append((other,))
        return _count_independent(backers, poll.cells)

    def _objectors(self, poll: PeerPoll, backer_count: int) -> list[str]:
        """Return the row's cells that lead to other values, or seldom stand beside this value or among these peers.

        If the lead's strength is SURE and a second backer agrees, a weaker determinant's ballot does not object. A
        town's name is one, since several towns may have it.
        """
        lead = poll.lead
        min_strength = SURE if backer_count > 1 and self.polls.strength(lead.determinant, poll.column) >= SURE else 0
        objectors = [
            ballot.determinant[0]
            for ballot in self.polls.decisive(poll.ballots, poll.column)
            if len(ballot.determinant) == 1 and ballot.share(lead.value) < SELDOM
            if self.polls.strength(ballot.determinant, poll.column) >= min_strength
        ]
        objectors += self._unexpected_cells(poll, lead.determinant, min_strength=1)  # unlike the peers
        objectors += self._unexpected_cells(poll, (poll.column,), min_strength=IMPLIES)  # unlike rows with the value
        # A cell that most of the peers have too is no objector.
        among_peers = {column: self.dependencies.ballot(lead.determinant, column, poll.cells) for column in objectors}
        return [column for column, usual in among_peers.items() if not usual or usual.share(poll.cells[column]) <= 0.5]

    def _unexpected_cells(self, poll: PeerPoll, determinant: Determinant, min_strength: float) -> Iterator[str]:
        """Yield the columns in which the mended row would differ from the rows that share this determinant."""
        mended = poll.cells | {poll.column: poll.lead.value}
        for column in self.polls.predicted_by(determinant, min_strength):
            usual = self.dependencies.ballot(determinant, column, mended)
            differs = usual and mended.get(column) and usual.share(mended[column]) < SELDOM < usual.share(usual.value)
            if usual and differs and not self._is_junk(poll, column, usual):
                yield column

    def _is_junk(self, poll: PeerPoll, column: str, usual: Ballot) -> bool:
        """Tell whether another cell is no value that a row could truly have, and so says nothing."""
        value = poll.cells[column] or ""
        good = self.sample.good_values(column)
        if self._is_damaged(poll.cells, column, usual):
            return True
        if column not in poll.flagged or value in good.counts:
            return False
        return (
            shape(value) not in good.shapes
            or garbling.is_slip(value, usual.value, good)
            or self._is_stray(column, value)
        )

    def _is_damaged(self, cells: TextRow, column: str, usual: Ballot) -> bool:
        """Tell whether another cell of the row is only a garbled form of what the peers have."""
        value = cells[column] or ""
        good = self.sample.good_values(column)
        return good.counts[value] <= 1 and garbling.is_garbled(value, usual.value, good)

    def _is_garbled(self, poll: PeerPoll, backer_count: int) -> bool:
        """Tell whether the stated value is a garbled form of the peers'.

        One shared cell is too little for a value that could be a name of its own, unless typos are common here.
        """
        stated = poll.stated
        value = poll.lead.value
        if not stated or stated in poll.good.counts:
            return False
        if garbling.is_garbled(stated, value, poll.good) and (
            backer_count > 1 or not garbling.could_be_a_name(stated, value) or self.damage.typos_are_common
        ):
            return True
        if self.damage.is_confirmed(stated, value):
            return True
        slips_are_common = poll.column in self.damage.columns_with_many_slips
        return slips_are_common and garbling.is_slip(stated, value, poll.good) and self._is_stray(poll.column, stated)

    def _is_stray(self, column: str, value: str) -> bool:
        """Tell whether it is one of many rare, odd values. One that far more rows have was written on purpose."""
        return 0 < len(self.sample.waiting_with(column, value)) <= self._most_rows_of_a_stray(column)

    def _count_most_rows_of_a_stray(self, column: str) -> int:
        """Allow FAR_MORE times the rows of the median stray, or a tenth of all strays' rows if that is more."""
        rows = sorted(
            len(self.sample.waiting_with(column, value)) for value in self.damage.contradicted_values.get(column, ())
        )
        return max(FAR_MORE * rows[len(rows) // 2], sum(rows) // 10) if rows else 0

    def _why_stated_may_be_true(
        self, poll: PeerPoll, signature: Signature, is_garbled: bool, backer_count: int
    ) -> Reason | None:
        """Return why the stated value may be right although the rule flags it, or None if the vote may replace it.

        It is presumed right, unless it is garbled, only signs or out of place, or its rule relates it to other cells.
        """
        stated = poll.stated
        value = poll.lead.value
        if FAR_MORE * self._count_others_stating_it(poll) >= poll.lead.support:  # the voters do not far outnumber them
            return evidence.OthersStateItToo()
        if is_garbled:
            return None
        if doubt := self._why_stated_may_mean_something_else(poll, signature):
            return doubt
        is_only_signs = not any(map(str.isalnum, stated))
        if _relates_cells(signature) or is_only_signs or self._is_out_of_place(poll, signature, backer_count):
            return None
        is_short_slip = garbling.is_slip(stated, value, poll.good) and not garbling.is_garbled(stated, value, poll.good)
        return evidence.ShortWordsConfuse() if is_short_slip else evidence.MayBeTrue()

    def _count_others_stating_it(self, poll: PeerPoll) -> int:
        """Count the other waiting rows that share the lead's determinant, and have the stated value too."""
        waiting_peers = self._waiting_rows.ballot(poll.lead.determinant, poll.column, poll.cells)
        return waiting_peers.counts.get(poll.stated, 1) - 1 if waiting_peers else 0

    def _why_stated_may_mean_something_else(self, poll: PeerPoll, signature: Signature) -> Reason | None:
        """Return what the stated value's own text shows, if it shows another meaning than the voted value's."""
        stated = poll.stated
        value = poll.lead.value
        is_good_value = stated in poll.good.counts  # good rows have it too
        if not is_good_value and edit_distance(stated, value) > 1 and self._is_near_a_good_value(poll.column, stated):
            return evidence.MoreLikeAnotherValue()  # one edit from a good value, and further from the peers'
        relates_cells = _relates_cells(signature)
        if not relates_cells and (things := garbling.register_with_both(stated, value)):
            return NamesAnotherThing(things=things)  # `Iran`, where peers say `Iraq`
        if not is_good_value and garbling.addition(stated, value):
            return evidence.AdditionMayMatter()  # `Smith Jr`, where peers say `Smith`
        is_amount = as_number(tidy(stated)) is not None and as_number(value) is not None and not poll.good.is_code
        may_be_from_another_row = is_good_value and relates_cells
        differs_only_in_sign = stated.lstrip("-") == value.lstrip("-")
        if is_amount and (not may_be_from_another_row or differs_only_in_sign):
            return evidence.StatesItsOwnNumber()  # a price of 13, where peers say 12
        return None

    def _is_out_of_place(self, poll: PeerPoll, signature: Signature, backer_count: int) -> bool:
        """Tell whether the stated value belongs to another column, is one of many strays, or is alone and outvoted."""
        stated = poll.stated
        if any(stated in self.sample.good_values(column).counts for column in poll.flagged if column != poll.column):
            return True
        if signature.describes_form and self._is_stray(poll.column, stated):
            return True
        return self._is_alone_and_outvoted(poll, signature, backer_count)

    def _is_alone_and_outvoted(self, poll: PeerPoll, signature: Signature, backer_count: int) -> bool:
        """Tell whether a value that a rule's list lacks is in this row only, with three or more backers against it.

        The column must also predict the lead's determinant, as a `product` does its `sku`. A new product would then
        have come with a new `sku`. A `category` does not, so a known `sku` may truly have moved to a new one.
        """
        is_alone = len(self.sample.waiting_with(poll.column, poll.stated)) == 1
        may_be_a_new_code = poll.good.is_code and exact_shape(poll.stated) in poll.good.exact_shapes
        implies_determinant = poll.lead.determinant[0] in self.polls.predicted_by((poll.column,), IMPLIES)
        is_outvoted = backer_count > 2 and implies_determinant
        return bool(signature.allowed) and is_alone and is_outvoted and not may_be_a_new_code

    def _is_near_a_good_value(self, column: str, stated: str) -> bool:
        known = self.dependencies.values(column)[:MAX_KNOWN]
        return len(stated) > 1 and bool(process.extractOne(stated, known, scorer=OSA.distance, score_cutoff=1))

    @cached_property
    def _waiting_rows(self) -> Dependencies:
        return Dependencies([row.cells for row in self.sample.waiting])


def _contradicts(ballot: Ballot, value: str | None) -> bool:
    return ballot.share(value) < SELDOM and ballot.share(ballot.value) > 0.5


def _relates_cells(signature: Signature) -> bool:
    """Tell whether the rule itself says that the column depends on other cells."""
    return signature.contextual or len(signature.read) > 1


def _peers_say(ballot: Ballot, column: str, cells: TextRow) -> Reason:
    return evidence.PeersSay(
        agreeing=ballot.support,
        peers=ballot.size,
        determinant=ballot.determinant,
        shared=[Cell(column=shared, value=cells[shared]) for shared in ballot.determinant],
        value=Cell(column=column, value=ballot.value),
    )


def _count_independent(determinants: Iterable[Determinant], cells: TextRow) -> int:
    """Count the determinants that share no column, and whose cells do not just repeat another's words."""
    used_columns: set[str] = set()
    counted: list[set[str]] = []
    for determinant in determinants:
        words = {word for column in determinant for word in re.findall(r"[^\W_]+", (cells[column] or "").casefold())}
        if used_columns.isdisjoint(determinant) and not any(words <= other or other <= words for other in counted):
            used_columns.update(determinant)
            counted.append(words)
    return len(counted)
