"""Fixes that are found for one row at a time: the peers' vote, and a unit that another cell of the row states."""

from collections.abc import Iterator
from dataclasses import dataclass

from dqx_heal.judgement.affixes import Split, splits
from dqx_heal.judgement.lossless import tidy
from dqx_heal.judgement.numbers import NumberFormat, bounds_of, inside
from dqx_heal.judgement.peers import Peers, Vote, strongest
from dqx_heal.judgement.rehearsal import Rehearsal
from dqx_heal.judgement.sample import Row, Sample
from dqx_heal.judgement.teaching import Teaching
from dqx_heal.judgement.units import is_currency, is_sign_of, scale_named_in, units_named_in, units_of
from dqx_heal.model.base import Text
from dqx_heal.model.fix import PEERS, Fix
from dqx_heal.model.shapes import as_number
from dqx_heal.model.violation import Signature

STATED_UNIT = "stated_unit"


@dataclass(frozen=True)
class RowFinding:
    """New cells for one row, under a tabled fix. Unless it is `accepted`, it is a rival."""

    row_id: str
    fix: Fix
    cells: Text
    confidence: float
    evidence: str
    accepted: bool
    garbled: tuple[tuple[str, str], ...] = ()  # the typos that it confirms


def peer_findings(
    peers: Peers, signature: Signature, rows: list[Row], needed: float, teaching: Teaching
) -> list[RowFinding]:
    def votes_on(row: Row) -> list[Vote]:
        votes = filter(None, (peers.vote(row, signature, name) for name in columns))
        return [vote for vote in votes if not teaching.overrules(row.cells, vote.shared, vote.column, vote.value)]

    columns = [name for name in signature.columns if name not in peers.sample.protected]
    voted = [(row, own) for row in rows if (own := votes_on(row))]
    if not voted:
        return []
    fix = Fix(signature=signature.id, source="probe", method=PEERS, tabled=True, tabled_columns=columns)
    fix = fix.but(determinant=strongest([vote for _, votes in voted for vote in votes]))
    return [_finding(row, fix, votes, needed) for row, votes in voted if fix.id not in row.tried]


def _finding(row: Row, fix: Fix, votes: list[Vote], needed: float) -> RowFinding:
    """Under a rule on several columns, the row waits unless exactly one of them is to blame."""
    sure = [vote for vote in votes if not vote.doubt and vote.confidence >= needed]
    empty = all(not row.cells.get(vote.column) for vote in sure)
    if sure and (len(sure) == 1 or empty):
        cells: Text = {vote.column: vote.value for vote in sure}
        garbled = tuple(
            (stated, v.value) for v in sure if (stated := row.cells.get(v.column)) and len(stated) == len(v.value)
        )
        evidence = "; ".join(vote.words for vote in sure)
        return RowFinding(row.row_id, fix, cells, min(vote.confidence for vote in sure), evidence, True, garbled)
    vote = max(votes, key=lambda vote: vote.confidence)
    doubt = vote.doubt or ("either of two cells may be the wrong one" if sure else "too few trials stand behind it")
    return RowFinding(row.row_id, fix, {vote.column: vote.value}, 0.0, f"{doubt}: {vote.words}", False)


def _unit_columns(sample: Sample, column: str) -> Iterator[tuple[str, Rehearsal]]:
    """Columns whose good values name a unit, with how many do. Capitals alone, as `M` and `F`, may be any code."""
    for name in sample.waiting[0].cells:
        counts = sample.good_values(name).counts
        if name != column and 0 < len(counts) <= 30 and any(len(value) > 1 or not value.isupper() for value in counts):
            yield name, Rehearsal(sum(n for value, n in counts.items() if units_of(value)), counts.total())


def unit_findings(sample: Sample, signature: Signature, rows: list[Row], needed: float) -> Iterator[RowFinding]:
    column = signature.columns[0]
    measures = [(row, own) for row in rows for own in splits(tidy(row.cells.get(column) or ""))[:1]]
    stating = [pair for pair in _unit_columns(sample, column) if pair[1].confidence >= needed] if measures else []
    stating = [pair for pair in stating if any(_states(row, pair[0], own) for row, own in measures)]
    if len(stating) != 1 or not signature.describes_form or column in sample.protected:
        return
    [(name, rehearsal)], named = stating, units_named_in(column)
    words = f"the row's {name} states this unit, as it names one in {rehearsal.right} of {rehearsal.trials} rows"
    numbers = NumberFormat(
        [*sample.failing_values(signature.id, column), *(o.core for _, o in measures)], sample.good_values(column)
    )
    bounds = bounds_of(sample.good_values(column), factor=20)
    fix = Fix(signature=signature.id, source="probe", method=STATED_UNIT, tabled=True, tabled_columns=(column,))
    for row, own in measures:
        agreed = _states(row, name, own) and all(units_of(own.affix) <= unit for unit in named)
        agreed = agreed and not (is_currency(own.affix) and scale_named_in(column))
        if agreed and name not in sample.flagged(row.violations) and fix.id not in row.tried:
            for number, reading in numbers.plain(own.core):
                confidence = min(rehearsal.confidence, reading.confidence)
                if confidence >= needed and inside(as_number(number), bounds):
                    yield RowFinding(row.row_id, fix, {column: number}, confidence, words, True)


def _states(row: Row, name: str, measure: Split) -> bool:
    unit, stated = units_of(measure.affix), row.cells.get(name) or ""
    return (len(unit) == 1 and unit == units_of(stated)) or is_sign_of(measure.affix, stated)
