"""Undoes a run or a fix under the dataset's lock, updates Gold, and says what was done.

The command line and the Databricks job both use this, so it does not import Dagster.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from dqx_heal.errors import ReviewError
from dqx_heal.healing.settle.undo import UndoResult, undo_fix, undo_run
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.medallion.quality_gate import withdraw_restored_rows
from dqx_heal.model.reasons.words import MASK
from dqx_heal.model.rule_wording import counted
from dqx_heal.orchestration.changing_target import change_target
from dqx_heal.review.masking import Mask
from dqx_heal.review.merged_fixes import UndoOffers, undo_offers


def undo_run_in_datasets(views: Iterable[DatasetView], run_id: str) -> Iterator[str]:
    """Undo a run in each dataset where it merged rows, and yield the lines to show."""
    is_known = False
    for view in views:
        if undone := _undo_in_target(view, partial(undo_run, view, run_id=run_id)):
            is_known = True
            yield from _describe(view, undone)
            yield from _describe_next_steps(view, undo_offers(view, run_id=run_id))
    if not is_known:
        raise ReviewError(f"No merged row belongs to the run {run_id}. A row's run is its curation_run_id.")


def undo_fix_in_dataset(view: DatasetView, fix_id: str, who: str, why: str = "") -> list[str]:
    """Undo one fix, and return the lines to show."""
    undone = _undo_in_target(view, partial(undo_fix, view, fix_id=fix_id, who=who, why=why))
    if undone is None:
        raise ReviewError(f"No merged row of {view.name} has the fix {fix_id}.")
    return [*_describe(view, undone), *_describe_next_steps(view, undo_offers(view, fix_id=fix_id))]


def _undo_in_target(view: DatasetView, take_back: Callable[[Writer], UndoResult | None]) -> UndoResult | None:
    def undo_without_withdrawn_rows(writer: Writer) -> UndoResult | None:
        undone = take_back(writer)
        withdraw_restored_rows(view, writer)  # even if nothing was undone: an earlier try may have died before this
        return undone

    return change_target(view, undo_without_withdrawn_rows)


def _describe(view: DatasetView, undone: UndoResult) -> Iterator[str]:
    yield f"{view.name}: {undone.removed} removed, {undone.restored} restored, {undone.changed_since} changed since"
    for key in undone.changed_keys:
        yield f"  Left alone, because it has changed or its earlier value is taken: {_describe_key(view, key)}"


def _describe_next_steps(view: DatasetView, offers: UndoOffers) -> Iterator[str]:
    mask = Mask(view)
    for fix in offers.playbook_fixes:
        yield f"  The playbook will still {mask.fix_in_words(fix)} in later rows, and merge them."
        yield f"  To remove that entry: dqx-heal review remove-entry {view.name} {fix.id}"
    for fix, rows in offers.learnt_fixes.items():
        yield f"  What that answer taught ({mask.fix_in_words(fix)}) has merged {counted(rows)}."
        yield f"  To take them back too: dqx-heal review undo {view.name} {fix.id}"


def _describe_key(view: DatasetView, stored_key: str) -> str:
    cells = zip(view.dataset.key, json.loads(stored_key), strict=False)
    return ", ".join(f"{name} {MASK if view.dataset.is_sensitive(name) else repr(value)}" for name, value in cells)
