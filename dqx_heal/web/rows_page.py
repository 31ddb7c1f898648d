"""The page "Rows": the rows of one cause, each with its suggestions and a box for the right value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.responses import Response

from dqx_heal.healing.settle.snapshot import Cause, Snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.judgement.dependencies import Ballot
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.model.base import TextRow
from dqx_heal.model.fields import with_fields
from dqx_heal.review.confirming import ConfirmedRow
from dqx_heal.review.given_answers import GivenAnswer, GivenAnswers
from dqx_heal.review.masking import Mask
from dqx_heal.review.open_decisions import OpenDecisions
from dqx_heal.review.queue_rows import current_cells, proposed_cells, review_id
from dqx_heal.review.replacing import replacements_of
from dqx_heal.review.rivals import distinct_rivals, rivals_of
from dqx_heal.review.row_search import BLOCK_ROWS, Listed, RowSearch, failed_correction, read_listed
from dqx_heal.review.value_counts import answerable_column
from dqx_heal.web.cause import cause_frame, find_cause, leave_settled_cause
from dqx_heal.web.comparison import GoodRows
from dqx_heal.web.plain_words import APPROVE_LABELS
from dqx_heal.web.shown_rows import cell_changes, cell_input, changes_so_far, describe_decision, shown_suggestions
from dqx_heal.web.values_page import value_id
from dqx_heal.web.visit import Visit, url

PAGE_ROWS = 50
MAX_BLOCKS = 2  # one page reads at most this many blocks, so that it stays quick when a filter drops most rows
MAX_INPUTS = 3  # flagged cells of a row that can be corrected on this page
FILTER_VALUES = 200  # the filter offers this many of the flagged values
EXAMPLES = 3  # of a fix for many rows
EMPTY = "empty"  # ?value=empty selects the rows whose flagged cell is empty


@dataclass(frozen=True)
class _RowPresenter:
    """Prepares the rows of one cause for the template."""

    dataset: str
    signature: str
    snapshot: Snapshot
    mask: Mask
    open_decisions: OpenDecisions
    answers: GivenAnswers
    confirmed: dict[str, ConfirmedRow]
    good_rows: GoodRows

    @property
    def flagged_columns(self) -> tuple[str, ...]:
        return self.snapshot.rule(self.signature).columns

    def new_answer(self, row: Row) -> GivenAnswer | None:
        """Return the answer for the row's flagged value, if the next heal will correct the row by it."""
        given = self.answers.for_row(row, self.flagged_columns)
        return given if given and given.will_correct else None

    def is_decided(self, row: Row) -> bool:
        return bool(self.open_decisions.for_row(row) or self.new_answer(row) or row["row_id"] in self.confirmed)

    def for_template(self, row: Row) -> dict[str, Any]:
        mask = self.mask
        cells = with_fields(current_cells(row), self.flagged_columns)
        shown = mask.cells(cells)
        key = mask.key(row["key"])
        decision = self.open_decisions.for_row(row)
        answer = None if decision else self.new_answer(row)
        confirmed = self.confirmed.get(row["row_id"])
        correction = failed_correction(row)
        other_signatures = [signature for signature in row["violations"] if signature != self.signature]
        return {
            "id": review_id(row),
            "row_id": row["row_id"],
            "key": key,
            "story_url": url("/find", dataset=self.dataset, row=row["row_id"]),
            "flagged": {column: shown.get(column) for column in self.flagged_columns},
            "others": {
                name: text for name, text in shown.items() if name not in (*self.flagged_columns, *key, INGESTED_AT)
            },
            "inputs": [cell_input(row, column, mask) for column in self.flagged_columns[:MAX_INPUTS]],
            "so_far": changes_so_far(row, mask),
            "was_sent_back": bool(correction),
            "held": cell_changes(cells, proposed_cells(row), mask),
            "suggestions": shown_suggestions(row, self.signature, mask),
            "also_fails": [mask.rule(self.snapshot.rule(signature)).wants for signature in other_signatures],
            "votes": {} if row["rivals"] else self._votes(cells),  # a suggestion has weighed them already
            "decision": describe_decision(decision, self.open_decisions, mask) if decision else None,
            "confirmed": confirmed
            and {"who": confirmed.who, "change": cell_changes(cells, confirmed.suggested.cells, mask)},
            "answer": answer and {"id": answer.id, "who": answer.answer.who, "says": mask.value_answer(answer.answer)},
        }

    def _votes(self, cells: TextRow) -> dict[str, Ballot]:
        """Return, for each flagged column, what similar good rows hold in it."""
        visible = {column: value for column, value in cells.items() if not self.mask.hides_value(column, value)}
        flagged = [column for column in self.flagged_columns if column in visible]
        ballots = {column: self.good_rows.clearest_vote(visible, column) for column in flagged}
        return {column: ballot for column, ballot in ballots.items() if ballot}


def rows(visit: Visit) -> Response:
    view = visit.view()
    site = visit.site
    cause = find_cause(visit, view)
    if cause is None:
        return leave_settled_cause(visit)
    snapshot = site.snapshot(view)
    mask = Mask(view)
    open_decisions = OpenDecisions.of(view)
    good_rows = site.cached(view, ("good rows", snapshot.sampled_by), lambda: GoodRows(snapshot.good_rows))
    answers, confirmed = site.given_answers(view), site.confirmed_rows(view)
    presenter = _RowPresenter(view.name, cause.signature, snapshot, mask, open_decisions, answers, confirmed, good_rows)

    filters = {name: visit.text(name) for name in ("value", "hide_decided", "only_sent_back")}
    start = visit.number("start", least=0)
    search = _read_search(visit, view)
    shown, next_start = _read_page(visit, view, search, presenter, start)
    address = {"dataset": view.name, "signature": cause.signature, **filters}
    frequent = site.values(view, cause.signature)[:FILTER_VALUES]
    page = visit.page(
        "rows",
        **cause_frame(visit, view, cause, open_decisions),
        rows=[presenter.for_template(row) for row in shown],
        replacements=replacements_of(view, shown, mask),
        columns=[column for column in (shown[0]["original"] if shown else ()) if column != INGESTED_AT],
        flagged=presenter.flagged_columns,
        approve_label=APPROVE_LABELS.get(cause.signature),
        for_many=_fixes_for_many(visit, view, cause, presenter),
        filters=filters,
        filter_values=[(value_id(each), each.value, each.rows) for each in frequent],
        here=url("/rows", **address, start=start or None),
        first=url("/rows", **address) if start else None,
        previous=url("/rows", **address, start=start - PAGE_ROWS) if start > PAGE_ROWS else None,
        following=url("/rows", **address, start=next_start) if next_start else None,
    )
    if next_start:
        next_page_block = (next_start + PAGE_ROWS) // BLOCK_ROWS
        row_count = sum(site.counts(view).values())
        site.read_ahead(row_count, partial(site.block_rows, view, search, next_page_block))
    return page


def _read_search(visit: Visit, view: DatasetView) -> RowSearch:
    signature = visit.text("signature")
    wanted = visit.text("value")
    only_sent_back = bool(visit.text("only_sent_back"))
    column = answerable_column(visit.site.snapshot(view).rule(signature))
    if wanted == EMPTY:
        return RowSearch(signature, column, None, only_sent_back)
    chosen = next((each for each in visit.site.values(view, signature) if wanted and value_id(each) == wanted), None)
    if chosen is None:
        return RowSearch(signature, only_sent_back=only_sent_back)
    return RowSearch(signature, column, chosen.value, only_sent_back)


def _read_page(
    visit: Visit, view: DatasetView, search: RowSearch, presenter: _RowPresenter, start: int
) -> tuple[list[Row], int | None]:
    """Return a page of rows from position `start` in the cause's list, and where any next page starts.

    Rows that a filter drops count as positions too. If MAX_BLOCKS blocks do not fill the page, it stays short, and
    the next page starts after them.
    """
    site = visit.site
    hide_decided = bool(visit.text("hide_decided"))
    shown: list[Row] = []
    first_block = start // BLOCK_ROWS
    for number in range(first_block, first_block + MAX_BLOCKS):
        block = site.block_ids(view, search, number)  # ids and keys only
        for position, row in _read_as_needed(view, [each for each in block if each.position >= start]):
            if not search.matches(row) or (hide_decided and presenter.is_decided(row)):
                continue
            if len(shown) == PAGE_ROWS:
                return shown, position
            shown.append(row)
        if len(block) < BLOCK_ROWS:
            return shown, None
    return shown, (first_block + MAX_BLOCKS) * BLOCK_ROWS


def _read_as_needed(view: DatasetView, listed: Sequence[Listed]) -> Iterator[tuple[int, Row]]:
    """Read one page and the row after it, which is enough unless a filter drops some. Then read the rest."""
    yield from read_listed(view, listed[: PAGE_ROWS + 1]).items()
    yield from read_listed(view, listed[PAGE_ROWS + 1 :]).items()


def _fixes_for_many(visit: Visit, view: DatasetView, cause: Cause, presenter: _RowPresenter) -> list[dict[str, Any]]:
    """Return the held fix, and the steps that we suggest for the whole cause, while they have undecided rows."""
    if not cause.held and not cause.rivals:
        return []
    sample = [row for row in visit.site.sample(view, cause.signature) if not presenter.is_decided(row)]
    held = [
        (row, change) for row in sample for change in row["proposed"] or () if change["signature"] == cause.signature
    ]
    fixes = []
    if held:
        _, first_change = held[0]
        why = presenter.mask.reason(first_change["evidence"])
        examples = _examples([(row, change["cells"]) for row, change in held], presenter.mask)
        fixes.append({"do": "approve-all", "title": "Our fix", "why": why, "examples": examples})
    for rival in distinct_rivals(rivals_of(cause, rows=[]), sample):
        title = f"Suggestion: {presenter.mask.fix_in_words(rival.fix)}" if rival.fix else "Suggestion"
        results = [(row, rival.cells(row)) for row in sample]
        examples = _examples([(row, cells) for row, cells in results if cells], presenter.mask)
        fixes.append(
            {
                "do": f"steps:{rival.id}",
                "title": title,
                "why": presenter.mask.reason(rival.evidence),
                "examples": examples,
            }
        )
    return fixes


def _examples(changed: Sequence[tuple[Row, TextRow]], mask: Mask) -> list[list[dict[str, Any]]]:
    changes = [cell_changes(current_cells(row), after, mask) for row, after in changed[:PAGE_ROWS]]
    return list({repr(change): change for change in changes}.values())[:EXAMPLES]
