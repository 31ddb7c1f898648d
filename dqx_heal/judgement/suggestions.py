"""Ranks the guesses for each waiting cell, drops those that fail the rule, and returns the best as suggestions.

The options for a cell such as `shiped` have three sources, which `rank/score.py` weighs against each other:

    A suggester reads the cell's own text           `shipped`  its kind is the suggester's, such as `near_spelling`
    Similar rows have the value, whatever the text  `placed`   UNRELATED
    The cell is right                               `shiped`   AS_IT_STANDS

Other rows speak in two ways. A row's `shares` give every value a chance, by a weighted vote of all trusted rows. Its
`Vote`, if it has one, is the single cell that its closest peers would change, which may be in another column.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from dqx_heal.judgement.confidence import rounded_down
from dqx_heal.judgement.lessons.all_lessons import AllLessons
from dqx_heal.judgement.rank.score import AS_IT_STANDS, UNRELATED, Explanation, Scored, Scorer
from dqx_heal.judgement.rank.weighted_vote import VoteResult
from dqx_heal.judgement.sample import Sample, Trial, WaitingRow
from dqx_heal.judgement.suggest import near_spellings
from dqx_heal.judgement.suggest.all_suggesters import guesses_for, with_lowered_fit
from dqx_heal.judgement.suggest.guess import FlaggedColumn, Guess
from dqx_heal.judgement.suggested_cells import suggest_cells
from dqx_heal.judgement.thresholds import MIN_ROWS_FOR_NEW_RULE, MIN_SCORE
from dqx_heal.judgement.vetoes import Vetoes
from dqx_heal.judgement.witnesses.column_witnesses import Witnesses
from dqx_heal.judgement.witnesses.peer_polls import PeerPolls
from dqx_heal.judgement.witnesses.peer_witness import Vote
from dqx_heal.model.base import TextRow
from dqx_heal.model.reasons.reason import Cell, Reason, combine
from dqx_heal.model.reasons.suggested import RuleMayBeOutOfDate, SimilarRowsHaveIt
from dqx_heal.model.reasons.value_evidence import LooksLikeTypo, NothingVouches, TooFewTrials
from dqx_heal.model.shapes import exact_shape
from dqx_heal.model.suggestion import RULE_OUT_OF_DATE, Suggestion
from dqx_heal.settings.probe_settings import Probes
from dqx_heal.values.missing import is_missing_marker

PER_VIOLATION = 3  # suggested values
MOVED = "moved"  # the kind of a suggestion that moves a value between two columns
CellsToTry = tuple[tuple[str, str | None], ...]  # a *case*: each (column, value) that a rule reads, the changed first
_NEEDS_NO_TRIAL: CellsToTry = ()


class DoubtedMove(NamedTuple):
    new_cells: TextRow
    doubt: Reason


class ColumnRanking:
    """Ranks the guesses for one column's waiting cells. Put `cases_to_try` to a trial, then call `suggestions`.

    By row id, `votes` are the peers' votes and `moves` the moves to another column that were too doubtful to merge.
    """

    def __init__(
        self,
        column: FlaggedColumn,
        rows: Sequence[WaitingRow],
        polls: PeerPolls,
        votes: Mapping[str, Vote] | None = None,
        moves: Mapping[str, DoubtedMove] | None = None,
    ) -> None:
        self.column = column
        self.rows = rows
        self._name = column.name
        self._signature = column.signature
        self._polls = polls
        self._votes = votes or {}
        self._moves = moves or {}
        self._guesses = cache(lambda value: guesses_for(value, column))
        self._reason_for_guess = cache(self._find_reason_for_guess)

    def cases_to_try(self) -> set[CellsToTry]:
        """Return the changed cells that only the rule itself can judge."""
        cases: set[CellsToTry] = set()
        for row, shares in zip(self.rows, self._shares, strict=True):
            guessed = [guess.value for guess in self._guesses(row.cells[self._name])]
            cases |= {self._case(row, value) for value in [*guessed, *self._values_from_peers(row, shares)]}
        return {case for case in cases if case != _NEEDS_NO_TRIAL}

    def rank(self, failed: set[CellsToTry]) -> list[list[Scored]]:
        """Return the scored values for each row, given the cases that fail the rule."""
        scorer = Scorer(self.column.good, self._signature.allowed)
        explained = [self._explain(scorer, *pair, failed) for pair in zip(self.rows, self._shares, strict=True)]
        by_value = {row.cells[self._name]: explanations for row, explanations in zip(self.rows, explained, strict=True)}
        # Each distinct value counts once.
        scorer.learn_damage_kinds([explanations for value, explanations in by_value.items() if value])
        return list(map(scorer.score, explained))

    def suggestions(self, failed: set[CellsToTry], vetoes: Vetoes) -> Iterator[Suggestion]:
        """Yield each row's suggestions, best first."""
        for row, options in zip(self.rows, self.rank(failed), strict=True):
            for option in _worth_showing(options):
                if suggestion := self._suggestion(row, option, vetoes):
                    yield suggestion

    @cached_property
    def _shares(self) -> list[VoteResult]:
        """Return, for each row, how likely each value is by the row's other cells."""
        return list(self._polls.weighted_vote(self._name).results([row.cells for row in self.rows]))

    def _values_from_peers(self, row: WaitingRow, shares: VoteResult) -> list[str]:
        if self._name in self.column.sample.protected:
            return []
        vote = self._votes.get(row.row_id)
        values = [*shares.leaders(PER_VIOLATION), *([vote.value] if vote and vote.column == self._name else [])]
        return [value for value in values if value != row.cells[self._name]]

    def _case(self, row: WaitingRow, value: str) -> CellsToTry:
        """Return the cells to try. A good value needs no trial if the rule reads only it, or looks at other rows."""
        columns = dict.fromkeys((self._name, *self._signature.involved))
        if value in self.column.good.counts and (len(columns) == 1 or self._signature.contextual):
            return _NEEDS_NO_TRIAL
        return tuple((column, value if column == self._name else row.cells.get(column)) for column in columns)

    def _explain(
        self, scorer: Scorer, row: WaitingRow, shares: VoteResult, failed: set[CellsToTry]
    ) -> list[Explanation]:
        seen = row.cells[self._name]
        of_peers = [value for value in self._values_from_peers(row, shares) if self._case(row, value) not in failed]
        guesses = [guess for guess in self._guesses(seen) if self._case(row, guess.value) not in failed]
        if seen is None or is_missing_marker(seen, self.column.good.counts):
            # A missing cell has no text to guess from, so only other rows can suggest a value.
            return scorer.explain(seen=None, recurrences=0, vote=shares, guesses=[], peer_values=of_peers)
        guesses += [guess for value in of_peers for guess in near_spellings.compare(seen, value)]
        guesses = [with_lowered_fit(guess, seen, self.column) for guess in guesses]
        if row.row_id in self._moves and (moved_in := self._moves[row.row_id].new_cells.get(self._name)):
            guesses.append(Guess(moved_in, MOVED, cost=1))
        # Of the guesses with one value and kind, the cheapest comes last, and so stays.
        cheapest = {(guess.value, guess.kind): guess for guess in sorted(guesses, key=lambda guess: -guess.cost)}
        alike = self._count_rows_like(seen)
        recurrences = alike if alike >= MIN_ROWS_FOR_NEW_RULE else 0
        return scorer.explain(seen, recurrences, shares, cheapest.values(), of_peers)

    def _count_rows_like(self, value: str) -> int:
        """Count the waiting rows with this value or, where the rule asks for a form, with a value of its form."""
        if self._signature.describes_form and not self._signature.allowed:
            return self._rows_by_shape[exact_shape(value)]
        return len(self.column.sample.waiting_with(self._name, value))

    @cached_property
    def _rows_by_shape(self) -> Counter[str]:
        values = self.column.sample.flagged_counts(self._name).elements()
        return Counter(exact_shape(value) for value in values if any(map(str.isdigit, value)))

    def _suggestion(self, row: WaitingRow, option: Scored, vetoes: Vetoes) -> Suggestion | None:
        vote = self._votes.get(row.row_id)
        cells: TextRow = {self._name: option.value}
        kind = option.kind
        if kind == AS_IT_STANDS:  # this cell is right, so another cell that the rule reads is wrong, or else the rule
            if not (vote and vote.column != self._name and vote.column in self._signature.read):
                return self._rule_out_of_date(row, option)
            cells, kind, why = {vote.column: vote.value}, UNRELATED, _reason_for_vote(vote)
        elif kind == MOVED:
            cells, why = self._moves[row.row_id]
        elif vote and (vote.value == option.value or vote.column != self._name):  # peers agree, or blame another cell
            why = _reason_for_vote(vote)
        elif kind == UNRELATED:
            why = SimilarRowsHaveIt()
        else:
            why = self._reason_for_guess(row.cells[self._name], option.value, kind)
        return suggest_cells(row, self._signature, cells, kind, option.score, why, vetoes)

    def _find_reason_for_guess(self, seen: str, value: str, kind: str) -> Reason:
        """Return what the suggester says for its guess, or else what the witnesses doubt."""
        guesses = (guess for guess in self._guesses(seen) if (guess.value, guess.kind) == (value, kind))
        if why := next((guess.why for guess in guesses), None):
            return why
        verdict = self.column.witnesses.verdict(seen, value)
        if verdict.confidence:
            return TooFewTrials(evidence=verdict.reason)
        return LooksLikeTypo() if kind != "format" and verdict.reason == NothingVouches() else verdict.reason

    def _rule_out_of_date(self, row: WaitingRow, option: Scored) -> Suggestion | None:
        rows = self._count_rows_like(option.value)
        is_about_one_cell = len(self._signature.read) <= 1 and not self._signature.contextual
        if not is_about_one_cell or rows < MIN_ROWS_FOR_NEW_RULE or option.score < 0.5:  # likelier wrong than right
            return None
        return Suggestion(
            row_id=row.row_id,
            signature=self._signature.id,
            kind=RULE_OUT_OF_DATE,
            before={self._name: option.value},
            cells={},
            score=rounded_down(option.score),
            why=RuleMayBeOutOfDate(value=Cell(column=self._name, value=option.value), rows=rows),
        )


def _worth_showing(options: Sequence[Scored]) -> list[Scored]:
    """Keep the options that score enough, the first unless it is UNRELATED, and the best guess from the cell's text."""
    shown = [each for each in options if each.score >= MIN_SCORE or (each is options[0] and each.kind != UNRELATED)]
    first_guess = next((option for option in options if option.kind not in (UNRELATED, AS_IT_STANDS)), None)
    if first_guess and first_guess not in shown:
        shown.append(first_guess)
    return shown[: PER_VIOLATION + 1]


def _reason_for_vote(vote: Vote) -> Reason:
    return combine(vote.evidence, vote.doubt) if vote.doubt else TooFewTrials(evidence=vote.evidence)


def failing_cases(sample: Sample, cases: Mapping[str, Iterable[CellsToTry]], trial: Trial) -> set[CellsToTry]:
    """Put the cases of each column to the checks, all in one trial, and return those that fail."""
    listed = [(column, case) for column in cases for case in sorted(cases[column], key=repr)]
    violations = trial([dict(case) for _, case in listed]) if listed else []
    outcomes = zip(listed, violations, strict=True)
    return {case for (column, case), broken in outcomes if not sample.changed_cells_pass(dict(case), [column], broken)}


def likely_values(sample: Sample, signature: str, column: str, values: Iterable[str]) -> dict[str, list[str]]:
    """Return our best guesses for each value, for a prompt. Only those that other rows have are sure to pass."""
    rule = sample.signatures[signature]
    flagged = FlaggedColumn(sample, Witnesses(sample, rule, column), AllLessons(sample, min_confidence=1))
    distinct = list(dict.fromkeys(values))
    rows = [_row_with(sample, column, value) for value in distinct]
    ranking = ColumnRanking(flagged, rows, PeerPolls(sample, Probes(), declared={}))
    # No trial is run here, so only the values that the rule's list lacks are known to fail.
    unlisted = {case for case in ranking.cases_to_try() if rule.allowed and dict(case)[column] not in rule.allowed}
    return {
        value: [each.value for each in options if each.value != value and each.score >= MIN_SCORE][:PER_VIOLATION]
        for value, options in zip(distinct, ranking.rank(unlisted), strict=True)
    }


def _row_with(sample: Sample, column: str, value: str) -> WaitingRow:
    """Return a waiting row in which the value is flagged, or else a stand-in that has only this cell."""
    rows = sample.waiting_with(column, value)
    return rows[0] if rows else WaitingRow(row_id="", cells={column: value}, violations=(), open=())
