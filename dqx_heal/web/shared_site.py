"""What all requests share: the project, and the cached reads that keep pages quick."""

import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from dqx_heal.healing.settle.snapshot import Cause, Snapshot, current_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.cache import remembered
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.review import backlog
from dqx_heal.review.asking import Learning, Question, learn_from_answers, questions, sample_waiting_rows
from dqx_heal.review.confirming import ConfirmedRow, NextToMark, confirmed_rows, next_to_mark
from dqx_heal.review.decided_counts import count_decided
from dqx_heal.review.flagged_values import FlaggedValue, flagged_values
from dqx_heal.review.given_answers import GivenAnswers
from dqx_heal.review.masking import Mask
from dqx_heal.review.open_decisions import OpenDecisions
from dqx_heal.review.row_search import Listed, RowSearch, list_block, read_listed
from dqx_heal.review.value_counts import answerable_column
from dqx_heal.web.access import Access
from dqx_heal.web.browser_memory import Memories
from dqx_heal.web.commands import Commands

Value = TypeVar("Value")
PROJECT_SECONDS = 5  # after which the project file is read again
MANY_ROWS = 2000  # with fewer waiting rows, reading ahead gains nothing


@dataclass(eq=False)
class Site:
    project: Path
    open_views: Callable[[], list[DatasetView]]
    access: Access
    commands: Commands
    dagster_url: str | None = None
    memories: Memories = field(default_factory=Memories)
    _background: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    def views(self) -> dict[str, DatasetView]:
        """Return a fresh view of each dataset, by name. Use it for one request only: it will not see later writes."""
        period = time.monotonic() // PROJECT_SECONDS  # in the cache's key, so that each period opens the project anew
        opened = remembered(("views", self, period), self.open_views, size=10_000)
        views = {view.name: DatasetView(view.project, view.name, view.session) for view in opened}
        for view in views.values():
            for table in view.tables.control_tables():
                table.pin()
        return views

    def cached(self, view: DatasetView, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Cache a value about a dataset. It is computed again if its settings, such as `sensitive`, change."""
        return remembered((view.tables.queue.table.location, view.dataset.model_dump_json(), key), compute)

    def cached_until_heal(self, view: DatasetView, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Cache a value until a heal or an undo changes the dataset."""
        return self.cached(view, (key, view.tables.queue.stamp(), view.tables.snapshot.table.stamp()), compute)

    def cached_until_any_change(self, view: DatasetView, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Cache a value until a heal or a person changes anything in the dataset."""
        tables = view.tables
        stamps = [
            each.table.stamp() for each in (tables.inbox.entries, tables.feedback.records, tables.journal.records)
        ]
        return self.cached_until_heal(view, (key, *stamps), compute)

    def read_ahead(self, waiting_rows: int, read: Callable[[], object]) -> None:
        """Fill the cache while the person reads a page. If that fails, the page that needs it will say why."""
        if waiting_rows > MANY_ROWS:
            self._background.submit(read)

    # The reads that several pages need

    def snapshot(self, view: DatasetView) -> Snapshot:
        return self.cached_until_heal(view, "snapshot", lambda: current_snapshot(view))

    def counts(self, view: DatasetView) -> dict[str, int]:
        return self.cached_until_heal(view, "counts", view.tables.queue.counts)

    def block_ids(self, view: DatasetView, search: RowSearch, number: int) -> list[Listed]:
        """Return the ids and keys in block `number` of a search. `block_rows` returns the whole rows."""
        return self.cached_until_heal(view, (search, number), lambda: list_block(view, search, number))

    def block_rows(self, view: DatasetView, search: RowSearch, number: int) -> list[Row]:
        return list(read_listed(view, self.block_ids(view, search, number)).values())

    def sample(self, view: DatasetView, signature: str) -> list[Row]:
        return self.cached_until_heal(view, ("sample", signature), lambda: backlog.sample_of(view, signature))

    def values(self, view: DatasetView, signature: str) -> list[FlaggedValue]:
        """Return the values that break a rule. There are none if it has no single column, or a sensitive one."""
        snapshot = self.snapshot(view)
        column = answerable_column(snapshot.rule(signature))
        if column is None or view.dataset.is_sensitive(column):
            return []
        values = self.cached_until_heal(
            view, ("values", signature), lambda: flagged_values(view, snapshot, column, [signature])
        )
        mask = Mask(view)
        return [each for each in values if not mask.hides_value(column, each.value)]

    def given_answers(self, view: DatasetView) -> GivenAnswers:
        return self.cached_until_any_change(view, "given answers", lambda: GivenAnswers.of(view))

    def decided_rows(self, view: DatasetView, cause: Cause, open_decisions: OpenDecisions) -> int:
        rule = self.snapshot(view).rule(cause.signature)
        decided = self.cached_until_any_change(
            view,
            ("decided rows", cause.signature),
            lambda: count_decided(view, cause, rule, open_decisions, self.given_answers(view)),
        )
        confirmed = self.confirmed_rows(view).values()
        return min(decided + sum(each.suggested.row["signature"] == cause.signature for each in confirmed), cause.rows)

    def confirmed_rows(self, view: DatasetView) -> dict[str, ConfirmedRow]:
        return self.cached_until_any_change(view, "confirmed rows", lambda: confirmed_rows(view))

    def next_to_mark(self, view: DatasetView) -> NextToMark:
        return self.cached_until_any_change(view, "next to mark", lambda: next_to_mark(view))

    def learning(self, view: DatasetView) -> Learning:
        """Return what questions, lessons and previews are worked out from."""
        rows = self.cached_until_heal(view, "waiting sample", lambda: sample_waiting_rows(view))
        return self.cached_until_any_change(view, "learning", lambda: learn_from_answers(view, rows))

    def questions(self, view: DatasetView, count: int) -> list[Question]:
        return self.cached_until_any_change(
            view, ("questions", count), lambda: questions(view, count, self.learning(view))
        )
