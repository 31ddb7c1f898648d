"""The first page, which lists what waits by dataset and cause, and the page of the report."""

from datetime import date, timedelta
from functools import partial
from typing import Any

from starlette.responses import Response

from dqx_heal.healing.pass_records import Opened
from dqx_heal.healing.settle.snapshot import Snapshot
from dqx_heal.healing.triage.taking_decisions import last_applied
from dqx_heal.healing.view import DatasetView
from dqx_heal.incidents.incident_log import list_incidents
from dqx_heal.lakehouse.control.records import now
from dqx_heal.model.status import PENDING
from dqx_heal.review.figures import figures
from dqx_heal.review.given_answers import count_unused_feedback
from dqx_heal.review.open_decisions import OpenDecisions
from dqx_heal.review.report import render_sections, report_styles
from dqx_heal.review.row_search import RowSearch
from dqx_heal.web.cause import describe_causes
from dqx_heal.web.plain_words import describe_counts
from dqx_heal.web.shared_site import Site
from dqx_heal.web.visit import Visit

CAUSES_READ_AHEAD = 5
LONGEST_PASS = timedelta(hours=2)  # a pass that began before this, and never closed, is taken to have been stopped


def inbox(visit: Visit) -> Response:
    datasets = [_describe_dataset(visit.site, view) for view in visit.site.views().values()]
    return visit.page("inbox", datasets=sorted(datasets, key=lambda dataset: -dataset["waiting"]))


def _describe_dataset(site: Site, view: DatasetView) -> dict[str, Any]:
    snapshot = site.snapshot(view)
    open_decisions = OpenDecisions.of(view)
    counts = site.counts(view)
    waiting = sum(cause.rows for cause in snapshot.causes)
    _read_next_pages_ahead(site, view, snapshot, waiting)
    return {
        "name": view.name,
        "summary": describe_counts(counts) if counts else "",
        "waiting": waiting,
        "pending": counts.get(PENDING, 0),
        "is_healing": _is_healing(view),
        "decisions": len(open_decisions.sizes) + count_unused_feedback(view),
        "incidents": len(list_incidents(view.tables)),
        "causes": describe_causes(site, view, snapshot.causes, open_decisions),
    }


def _read_next_pages_ahead(site: Site, view: DatasetView, snapshot: Snapshot, waiting: int) -> None:
    """Fill the cache for the pages of the largest causes, and for Confirm, Teach and the report."""
    for cause in snapshot.causes[:CAUSES_READ_AHEAD]:
        site.read_ahead(waiting, partial(site.values, view, cause.signature))
        for search in (RowSearch(cause.signature, only_sent_back=True), RowSearch(cause.signature)):
            site.read_ahead(waiting, partial(site.block_rows, view, search, number=0))
        if cause.held or cause.rivals:
            site.read_ahead(waiting, partial(site.sample, view, cause.signature))
    site.read_ahead(waiting, partial(site.next_to_mark, view))
    site.read_ahead(waiting, partial(site.questions, view, count=1))
    site.read_ahead(waiting, partial(_figures, site, view))


def _is_healing(view: DatasetView) -> bool:
    """Tell whether a pass is under way, whoever started it."""
    opened = view.tables.journal.latest(Opened, "apply")
    return bool(opened and opened.pass_no > last_applied(view).pass_no and now() - opened.noted_at < LONGEST_PASS)


def _figures(site: Site, view: DatasetView) -> dict[str, Any]:
    return site.cached_until_any_change(view, ("figures", date.today()), partial(figures, view))


def report(visit: Visit) -> Response:
    all_figures = [_figures(visit.site, view) for view in visit.site.views().values()]
    return visit.page("served_report", sections=render_sections(all_figures, served=True))


def report_css(visit: Visit) -> Response:
    return Response(report_styles(), media_type="text/css")
