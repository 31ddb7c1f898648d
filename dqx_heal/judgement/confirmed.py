"""Turns what people confirmed into fixes: the rows that they marked right, and the groups that they released."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from dqx_heal.judgement.confidence import rounded_down
from dqx_heal.judgement.lessons.rival_readings import RivalReadings
from dqx_heal.judgement.sample import Sample
from dqx_heal.judgement.undone_changes import one_of_each_kind
from dqx_heal.model.base import TextRow
from dqx_heal.model.fix import CONFIRMED_SAMPLE, MARKED_RIGHT, Fix, RowFix
from dqx_heal.model.reasons.suggested import MarkedRight, SampleConfirmed
from dqx_heal.model.suggestion import Release, Suggestion, first_choices


def marked_fixes(sample: Sample) -> Iterator[RowFix]:
    """Yield a fix for each suggestion that was marked right, if its row still has the cells that the person saw."""
    rows = {row.row_id: row for row in sample.waiting}
    latest = {suggestion.id: (suggestion, mark) for mark in sample.teaching.marks for suggestion in mark.suggestions}
    right = [(suggestion, mark) for suggestion, mark in latest.values() if mark.is_right and suggestion.cells]
    columns: dict[str, set[str]] = defaultdict(set)
    for suggestion, _ in right:
        columns[suggestion.signature].update(suggestion.cells)
    for suggestion, mark in right:
        row = rows.get(suggestion.row_id)
        if row and suggestion.signature in row.open and _has_cells(row.cells, suggestion.before):
            fix = _tabled_fix(suggestion.signature, MARKED_RIGHT, columns[suggestion.signature])
            if fix.id not in row.tried:
                yield row.fixed_by(fix, suggestion.cells, confidence=1, evidence=MarkedRight(who=mark.who))


def _has_cells(row: TextRow, cells: TextRow) -> bool:
    return cells.items() <= row.items()


def released_fixes(sample: Sample, suggestions: Iterable[Suggestion], min_confidence: float) -> list[RowFix]:
    """Return a fix for each row whose suggestions belong to a released group. No veto may hold for them.

    The person chose how much error to allow, so the fix states at least the `min_confidence` that the gate asks for.
    """
    if not sample.teaching.releases:
        return []
    wrong_rows = {each.row_id for mark in sample.teaching.marks if not mark.is_right for each in mark.suggestions}
    unreleased = defaultdict(list)  # the suggestions of each row that no release has taken yet
    for suggestion in suggestions:
        if suggestion.row_id not in wrong_rows:
            unreleased[suggestion.row_id].append(suggestion)
    tried = {row.row_id: row.tried for row in sample.waiting}
    readings_of = cache(partial(RivalReadings, sample))

    def may_be_misread(suggestion: Suggestion) -> bool:
        """Tell whether the column speaks for another reading, such as month first for `04/01/2026`."""
        changes = ((name, suggestion.before.get(name), after) for name, after in suggestion.cells.items())
        return any(readings_of(name).doubt_about_change(before or "", after or "") for name, before, after in changes)

    fixes: list[RowFix] = []
    for release in sample.teaching.releases:
        rows_at_release = set(release.row_ids)
        released_rows = []
        for row_id in list(unreleased):
            chosen = release.covered(unreleased[row_id])
            if not chosen or release.id in tried[row_id]:
                continue
            # A later row may come from a file with other conventions than the sample that the person checked.
            if row_id in rows_at_release or not any(map(may_be_misread, chosen)):
                released_rows.append(first_choices(chosen))
                del unreleased[row_id]
        fixes += _fixes_of_release(release, released_rows, min_confidence)
    return fixes


def _fixes_of_release(
    release: Release, chosen_by_row: Sequence[Sequence[Suggestion]], min_confidence: float
) -> Iterator[RowFix]:
    """Yield one change for each row's suggestions. All carry the release's id, so that one undo takes them back."""
    columns = {column for chosen in chosen_by_row for suggestion in chosen for column in suggestion.cells}
    signatures = release.signatures
    fixes = {name: _tabled_fix(name, CONFIRMED_SAMPLE, columns).replace(known_as=release.id) for name in signatures}
    confidence = max(rounded_down(1 - release.error_bound), min_confidence)
    confirmed = SampleConfirmed(
        who=release.who, marked=release.marked, wrong=release.wrong, error_bound=release.error_bound
    )
    for chosen in chosen_by_row:
        cells: TextRow = {column: value for suggestion in chosen for column, value in suggestion.cells.items()}
        before: TextRow = {column: value for suggestion in chosen for column, value in suggestion.before.items()}
        fix = fixes[chosen[0].signature]
        yield RowFix(
            row_id=chosen[0].row_id, fix=fix, before=before, cells=cells, confidence=confidence, evidence=confirmed
        )


def _tabled_fix(signature: str, method: str, columns: Iterable[str]) -> Fix:
    """Return a fix without steps: its new cells are stored row by row, in a table of patches."""
    return Fix(signature=signature, source="person", method=method, tabled=True, tabled_columns=sorted(columns))


def tabled_fixes(row_fixes: Iterable[RowFix]) -> list[Fix]:
    """Return the fixes behind these changes, each with the confidence and the evidence of its weakest row."""
    by_fix = defaultdict(list)
    for row_fix in row_fixes:
        by_fix[row_fix.fix.id, row_fix.fix.signature].append(row_fix)
    return list(map(_fix_behind, by_fix.values()))


def _fix_behind(rows: Sequence[RowFix]) -> Fix:
    weakest = min(reversed(rows), key=lambda row: row.confidence)  # of equally weak rows, the last
    changes = ((column, row.before.get(column), after) for row in rows for column, after in row.cells.items())
    return weakest.fix.replace(
        confidence=weakest.confidence,
        evidence=weakest.evidence,
        examples=one_of_each_kind(changes),
        known_as=weakest.fix.known_as,  # or `replace` would give it a new id
    )
