"""Finds the fixes and suggestions of one pass.

What people said goes first, then a value's own content, then its peers, and last the guess that it is a typo.
There are three kinds of result:

    A fix by value   Steps that mend a value in any row that has it   Drop `€` from `€14.25`
    A fix by row     New cells for one row                            Its peers say that the category is `tea`
    A suggestion     A guess that waits for a person                  `shipped` for `shiped`

A `rule` here is a `Signature`. A row is *open* for a rule if it fails it, and no earlier fix of this pass covers that.
A *candidate* is a fix by value that is being considered, with a `Change` for each sampled value that it alters. A
`trial` runs the real checks on changed cells. A *rival* is a candidate that may not merge unless a person accepts it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dqx_heal.judgement.confirmed import marked_fixes, released_fixes, tabled_fixes
from dqx_heal.judgement.lessons.all_lessons import AllLessons
from dqx_heal.judgement.sample import Failing, Sample, Trial, WaitingRow
from dqx_heal.judgement.suggest.guess import FlaggedColumn
from dqx_heal.judgement.suggest.moves import moves_for
from dqx_heal.judgement.suggest.reformatting import chains_for
from dqx_heal.judgement.suggestions import CellsToTry, ColumnRanking, DoubtedMove, failing_cases
from dqx_heal.judgement.vetoes import ChangeBasis
from dqx_heal.judgement.weighing import TYPO, Candidate, Change, Judge, as_rival, is_mapping
from dqx_heal.judgement.witnesses.peer_polls import PeerPolls
from dqx_heal.judgement.witnesses.peer_witness import PeerWitness, Vote
from dqx_heal.judgement.witnesses.stated_units import drop_stated_units
from dqx_heal.model.base import TextRow
from dqx_heal.model.fix import PEERS, Diagnosis, Fix, RowFix
from dqx_heal.model.reasons.peer_evidence import OriginsDisagree, SeveralCellsMayBeWrong
from dqx_heal.model.reasons.reason import combine
from dqx_heal.model.steps import AnyStep, MapValues
from dqx_heal.model.suggestion import Suggestion
from dqx_heal.model.violation import Signature

MOVE = "shift"  # the method of a fix that moves a value to another column
_MAX_COLUMNS = 3  # only the first so many columns of a rule are searched
_MAX_REMEMBERED = 3  # fixes of earlier passes that are tried again, per signature
_MAX_RIVALS = 3  # doubted fixes that a person is offered, per signature
_CLOSE_SECOND = 0.5  # a suggestion is a close second if it has this share of the best one's score


@dataclass
class Findings:
    fixes: list[Fix] = field(default_factory=list)  # in order of precedence
    row_fixes: list[RowFix] = field(default_factory=list)  # the new cells, for the fixes that differ by row
    suggestions: list[Suggestion] = field(default_factory=list)
    diagnoses: list[Diagnosis] = field(default_factory=list)
    unmended: dict[str, list[Failing]] = field(default_factory=dict)  # the values that no fix mends, by signature


class _Rival(NamedTuple):
    fix: Fix
    rows: int  # the sampled rows that it would change


class Probing:
    """Probes one sample. Call these, in this order:

        search     Chooses provisional `fixes` by value. `unmended` then has the values that they do not mend
        ask_peers  Finds fixes by row for those values
        conclude   Chooses the final `fixes`, and makes suggestions for the rest

    `min_confidence` is the confidence from which a fix may merge. With `infers=False`, only what people said is used.
    """

    def __init__(
        self, sample: Sample, min_confidence: float, remembered: Sequence[Fix] = (), infers: bool = True
    ) -> None:
        self.sample = sample
        self.all_lessons = AllLessons(sample, min_confidence, in_heal=True)
        self.fixes: list[Fix] = []  # the fixes by value
        self._judge = Judge(sample, min_confidence)
        self._remembered = remembered
        self._infers = infers
        self._rules = [sample.signatures[name] for name in sample.failing if sample.signatures[name].is_inferable]
        self._candidates: dict[str, list[Candidate]] = {}  # by rule id
        self._row_fixes: list[RowFix] = []
        self._doubted_votes: dict[tuple[str, str], dict[str, Vote]] = defaultdict(dict)  # [rule id, column][row id]

    def search(self, trial: Trial) -> None:
        """Find what lessons, each value's own content, and the other cells of its row say."""
        for rule in self._rules:
            inferred = map(self._judge.candidate, self._fixes_to_try(rule)) if self._infers else ()
            self._candidates[rule.id] = [*self.all_lessons.candidates(rule, self._judge), *inferred]
        self._judge.put_to_trial([each for candidates in self._candidates.values() for each in candidates], trial)
        self.fixes = [
            self._judge.narrow_to_accepted(candidate, accepted) for candidate, accepted in self._choose_winners()
        ]

    @property
    def unmended(self) -> dict[str, list[Failing]]:
        """Return the values that no fix by value mends, by signature."""
        unmended = {
            rule.id: [value for value in self.sample.failing[rule.id] if not self._is_mended(rule, value)]
            for rule in self._rules
        }
        return {rule_id: values for rule_id, values in unmended.items() if values}

    def ask_peers(self, polls: PeerPolls) -> None:
        """Find fixes for single rows. `polls` may have a sample with more rows, taken for the rules in `unmended`."""
        self._polls = polls
        self._peers = PeerWitness(polls)
        self.all_lessons = self.all_lessons.for_sample(polls.sample)
        for rule_id in self.unmended:
            rule = self.sample.signatures[rule_id]
            rows = self._open_rows(self.sample, rule)
            without_units = self._drop_stated_units(rule, rows)
            if polls.sample is not self.sample and any(rule_id in row.open for row in polls.sample.waiting):
                rows = self._open_rows(polls.sample, rule)
            fixed_ids = {row_fix.row_id for row_fix in without_units}
            other_rows = [row for row in rows if row.row_id not in fixed_ids]
            self._row_fixes += [*without_units, *self._fix_rows_from_others(rule, other_rows)]

    def conclude(self, trial: Trial) -> Findings:
        """Judge typos, now that peers have shown how cells get damaged, and suggest values for what is left."""
        self._judge_typos_again()
        self.fixes = []  # choose again, since the verdicts on typos may have changed
        for candidate, accepted in self._choose_winners():
            fix = self._judge.narrow_to_accepted(candidate, accepted)
            if for_all_rows := self._judge.beyond_the_sample(fix, accepted):
                self.fixes.append(for_all_rows)
            else:  # an unsampled row might object, so it goes only to the sampled ones
                self._row_fixes += self._judge.row_by_row(fix)
        marked = list(marked_fixes(self.sample))
        suggestions = self._suggest(trial, settled=[*marked, *self._row_fixes]) if self._infers else []
        released = released_fixes(self.sample, suggestions, self._judge.min_confidence)
        inferred = sorted([*self.fixes, *tabled_fixes(self._row_fixes)], key=_precedence)
        return Findings(
            fixes=[*tabled_fixes(marked), *inferred, *tabled_fixes(released)],
            row_fixes=[*marked, *self._row_fixes, *released],
            suggestions=suggestions,
            diagnoses=list(self._diagnoses(suggestions)),
            unmended=self.unmended,
        )

    # Fixes by value

    def _fixes_to_try(self, rule: Signature) -> Iterator[Fix]:
        for column in rule.columns[:_MAX_COLUMNS]:
            values = self.sample.failing_values(rule.id, column)
            witnesses = self._judge.witnesses(rule.id, column)
            yield from (_fix(rule, "search", column, *chain) for chain in chains_for(values, witnesses))
            if standard_names := witnesses.libraries.mapping(values):
                yield _fix(rule, "knowledge", column, MapValues(mapping=standard_names))
            if column in self.sample.protected:
                continue
            yield from (_fix(rule, MOVE, column, step) for step in moves_for(self.sample, rule.id, column))
            nearest = {value: witnesses.typos.nearest(value) for value in values if value not in witnesses.good.counts}
            if typos := {value: meant for value, meant in nearest.items() if meant not in (None, value)}:
                yield _fix(rule, TYPO, column, MapValues(mapping=typos))
        remembered = [fix for fix in self._remembered if fix.signature == rule.id]
        yield from [fix for fix in remembered if fix.rule_fingerprint == rule.fingerprint][-_MAX_REMEMBERED:]

    def _choose_winners(self) -> Iterator[tuple[Candidate, list[Change]]]:
        for candidates in self._candidates.values():
            yield from self._judge.choose(candidates)

    def _judge_typos_again(self) -> None:
        """Replace the verdicts on typo fixes with those of a judge that knows the damage which peers have shown."""
        typos = [each for candidates in self._candidates.values() for each in candidates if each.fix.method == TYPO]
        if not typos or not self.unmended:
            return
        judge = Judge(self.sample, self._judge.min_confidence, self._peers.damage)
        for candidate in typos:
            for change, again in zip(candidate.changes, judge.candidate(candidate.fix).changes, strict=True):
                change.verdict = again.verdict

    def _is_mended(self, rule: Signature, subject: Failing | WaitingRow) -> bool:
        """Tell whether a fix by value, for this rule or for one of its columns, changes this value or row."""
        row_id = subject.row_id if isinstance(subject, WaitingRow) else None
        return any(
            fix.id not in subject.tried and row_id not in fix.except_rows and fix.result(subject.cells)
            for fix in self.fixes
            if fix.signature == rule.id or not set(rule.columns).isdisjoint(fix.columns)
            if all(column in subject.cells for column in fix.columns)
        )

    def _open_rows(self, sample: Sample, rule: Signature) -> list[WaitingRow]:
        return [row for row in sample.waiting if rule.id in row.open and not self._is_mended(rule, row)]

    # Fixes by row

    def _drop_stated_units(self, rule: Signature, rows: Sequence[WaitingRow]) -> list[RowFix]:
        """Drop the units that another cell of the row states. This needs whole rows, which the peers' sample lacks."""
        if not self._infers:
            return []
        by_id = {row.row_id: row for row in rows}
        row_fixes = drop_stated_units(self.sample, rule, rows, self._judge.min_confidence)
        return [each for each in row_fixes if not self._judge.vetoes.against(by_id[each.row_id], each.cells)]

    def _fix_rows_from_others(self, rule: Signature, rows: list[WaitingRow]) -> Iterator[RowFix]:
        """Give each row its first fix that is not vetoed: a lesson from other rows, or else its peers' vote."""
        vetoes = self._judge.vetoes
        unfixed = {row.row_id: row for row in rows}
        for row_fix in self.all_lessons.row_fixes(rule, rows):
            row = unfixed.get(row_fix.row_id)
            if row and not vetoes.against(row, row_fix.cells, ChangeBasis.PEERS):
                del unfixed[row.row_id]
                yield row_fix
        if self._infers:
            yield from self._fix_rows_by_vote(rule, list(unfixed.values()))

    def _fix_rows_by_vote(self, rule: Signature, rows: Sequence[WaitingRow]) -> Iterator[RowFix]:
        columns = [column for column in rule.columns if column not in self.sample.protected]
        sure = [(row, votes) for row in rows if (votes := self._sure_votes(rule, row, columns))]
        if not sure:
            return
        determinants = Counter(vote.determinant for _, votes in sure for vote in votes)
        [(commonest, _)] = determinants.most_common(1)
        fix = _fix(rule, PEERS).replace(tabled=True, tabled_columns=columns, determinant=commonest)
        for row, votes in sure:
            if fix.id not in row.tried:
                cells: TextRow = {vote.column: vote.value for vote in votes}
                evidence = combine(*(vote.evidence for vote in votes))
                yield row.fixed_by(fix, cells, min(vote.confidence for vote in votes), evidence)

    def _sure_votes(self, rule: Signature, row: WaitingRow, columns: Sequence[str]) -> list[Vote]:
        """Return the votes that may merge. If there are none, keep the doubted ones for `_suggest`.

        Peers may fill an empty `city` and `zip` at once. If either has a value, both wait: it may be the right one.
        """
        vetoes = self._judge.vetoes
        votes = {
            column: vote
            for column in columns
            if (vote := self._peers.vote(row, rule, column))
            if not vetoes.was_overruled(row, vote.determinant, vote.column, vote.value)
        }
        for column, vote in votes.items():
            if not vote.doubt and self.all_lessons.is_disputed(row, column):  # peers that agree may copy each other
                votes[column] = replace(vote, doubt=OriginsDisagree())
        sure = [
            vote
            for vote in votes.values()
            if not vote.doubt and vote.confidence >= self._judge.min_confidence
            if not vetoes.against(row, {vote.column: vote.value}, ChangeBasis.PEERS)
        ]
        if len(sure) > 1 and any(row.cells.get(vote.column) for vote in sure):
            votes = {vote.column: replace(vote, doubt=SeveralCellsMayBeWrong()) for vote in sure}
            sure = []
        if not sure:
            for column, vote in votes.items():
                self._doubted_votes[rule.id, column][row.row_id] = vote
        return sure

    # What is left

    def _suggest(self, trial: Trial, settled: Sequence[RowFix]) -> list[Suggestion]:
        """Return suggestions for the open rows, best first, except for cells that a `settled` fix has changed.

        A row gets what a trusted origin states, if one does, and otherwise our ranked guesses.
        """
        settled_cells = {(row_fix.row_id, column) for row_fix in settled for column in row_fix.cells}
        suggestions: list[Suggestion] = []
        rankings = []
        for rule in self._rules:
            rows = self._open_rows(self.sample, rule)
            rows = [row for row in rows if not any((row.row_id, column) in settled_cells for column in rule.columns)]
            by_origin = self.all_lessons.suggestions_by_origin(rule, rows, self._judge.vetoes)
            suggestions += by_origin.values()
            rows = [row for row in rows if row.row_id not in by_origin]
            if rows:
                rankings += [self._ranking(rule, column, rows) for column in rule.columns[:_MAX_COLUMNS]]
        suggestions += self._try_guesses(rankings, trial)
        return sorted(suggestions, key=lambda suggestion: -suggestion.score)

    def _ranking(self, rule: Signature, column: str, rows: list[WaitingRow]) -> ColumnRanking:
        """Return the guesses for one column of these rows. Doubted votes and moves are among them."""
        flagged = FlaggedColumn(self.sample, self._judge.witnesses(rule.id, column), self.all_lessons)
        votes = self._doubted_votes[rule.id, column]
        return ColumnRanking(flagged, rows, self._polls, votes, self._doubted_moves(rule, column, rows))

    def _try_guesses(self, rankings: Sequence[ColumnRanking], trial: Trial) -> list[Suggestion]:
        """Run the checks on all the guesses in one trial, and return the suggestions that are left."""
        cases: dict[str, set[CellsToTry]] = defaultdict(set)  # by column
        for ranking in rankings:
            cases[ranking.column.name] |= ranking.cases_to_try()
        failed = failing_cases(self.sample, cases, trial)
        return [each for ranking in rankings for each in ranking.suggestions(failed, self._judge.vetoes)]

    def _doubted_moves(self, rule: Signature, column: str, rows: Sequence[WaitingRow]) -> dict[str, DoubtedMove]:
        """Return, by row, the cells that a move would give it and why that move may not merge."""
        moves: dict[tuple[str | None, ...], DoubtedMove] = {}  # by the cells before the move
        for candidate in reversed(self._candidates[rule.id]):  # so that an earlier one overwrites a later one
            if candidate.fix.method != MOVE or column not in candidate.fix.steps:
                continue
            for change in candidate.changes:
                if change.passes:
                    new_cells = dict(zip(candidate.fix.columns, change.after, strict=True))
                    moves[tuple(change.failing.cells.values())] = DoubtedMove(new_cells, change.verdict.reason)
        return {row.row_id: move for row in rows if moves and (move := moves.get(tuple(row.cells.values())))}

    def _diagnoses(self, suggestions: Sequence[Suggestion]) -> Iterator[Diagnosis]:
        """Yield, for each signature that has any, the rivals that a person may accept for all of it."""
        top_changes = _top_changes(suggestions)
        for rule_id, candidates in self._candidates.items():
            if rivals := _rivals(rule_id, candidates, top_changes):
                yield Diagnosis(signature=rule_id, reason=rivals[0].evidence, rivals=rivals)


def _rivals(rule_id: str, candidates: Sequence[Candidate], top_changes: set[tuple[object, ...]]) -> list[Fix]:
    """Return the candidates that give what we suggest, each limited to those values, and with most rows first.

    If two are for the same values, the first is kept. A mere list of replacements is no rival.
    """
    by_values: dict[frozenset[object], _Rival] = {}
    for candidate in candidates:
        changes = [
            each for each in candidate.changes if (rule_id, tuple(each.before), tuple(each.after)) in top_changes
        ]
        if changes and not is_mapping(candidate.fix):
            rival = _Rival(as_rival(candidate.fix, changes), rows=sum(change.failing.rows for change in changes))
            by_values.setdefault(frozenset(change.value_key for change in changes), rival)
    most_rows_first = sorted(by_values.values(), key=lambda rival: -rival.rows)
    return [rival.fix for rival in most_rows_first[:_MAX_RIVALS]]


def _top_changes(best_first: Sequence[Suggestion]) -> set[tuple[object, ...]]:
    """Return (rule id, cells before, cells after) for each row's first suggestion, and for any close second."""
    best_scores: dict[tuple[str, str], float] = {}  # by row id and rule id
    changes: set[tuple[object, ...]] = set()
    for suggestion in (each for each in best_first if each.cells):
        best_score = best_scores.setdefault((suggestion.row_id, suggestion.signature), suggestion.score)
        if suggestion.score >= _CLOSE_SECOND * best_score:
            changes.add((suggestion.signature, tuple(suggestion.before.values()), tuple(suggestion.cells.values())))
    return changes


def _precedence(fix: Fix) -> tuple[bool, bool]:
    """Sort fixes by value before fixes by row, and typo fixes after both."""
    return fix.method == TYPO, fix.tabled


def _fix(rule: Signature, method: str, column: str = "", *steps: AnyStep) -> Fix:
    return Fix(signature=rule.id, source="probe", method=method, steps={column: steps} if steps else {})
