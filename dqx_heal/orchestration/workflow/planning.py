"""Decides which datasets have work, and which of them must be healed together, in order."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter

from dqx_heal.errors import first_line
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Mode, Writer
from dqx_heal.orchestration.catalogue import GOLD, HEAL, INGEST
from dqx_heal.orchestration.daily_digest import is_digest_due
from dqx_heal.orchestration.idleness import is_idle
from dqx_heal.orchestration.stage_runner import effective_mode, hide_values_in_errors
from dqx_heal.quality.check_sources import tables_checked_against
from dqx_heal.sources.references import reference_location

Parents = Mapping[str, Collection[str]]  # for each dataset, the datasets whose targets its checks read


def plan_groups(views: Sequence[DatasetView], mode: Mode) -> list[list[str]]:
    """Return the groups of datasets to heal. Groups can run side by side; within one, parents come first."""
    parents: dict[str, set[str]] = {}
    busy = set()
    for view in views:
        parents[view.name] = set()
        try:
            parents[view.name] = _find_parents(view, views)
            has_work = hide_values_in_errors(view.dataset, partial(_has_work, view, mode))
        except Exception as error:  # its own task will fail with this, and the other datasets still get their turn
            print(f"{view.name}: {first_line(error)}")
            has_work = True
        if has_work:
            busy.add(view.name)
    return group_datasets(parents, busy)


def _has_work(view: DatasetView, mode: Mode) -> bool:
    """Return whether any stage has rows to work on. A digest that is due counts too, since only a heal sends it."""
    stages = [HEAL[0]]  # triage, with which every pass starts
    if effective_mode(view.dataset, mode) == "apply":
        if is_digest_due(view):
            return True
        stages += [*INGEST, GOLD] if view.dataset.source else [GOLD]
    reader = Writer.of(view.tables, "planning", "estimate")  # takes no lock
    return not all(is_idle(view, reader, stage) for stage in stages)


def _find_parents(child: DatasetView, views: Sequence[DatasetView]) -> set[str]:
    """Return the datasets whose targets the child's checks read, through a reference or a check's own arguments."""
    project = child.project
    locations = [reference_location(project, name, child.session) for name in child.dataset.references.values()]
    locations += [table.location for table in tables_checked_against(project, child.name, child.session)]

    def is_read(view: DatasetView) -> bool:
        target = view.tables.target
        return any(target.location == location or target.is_called(location) for location in locations)

    return {view.name for view in views if view is not child and is_read(view)}


def group_datasets(parents: Parents, busy: Collection[str]) -> list[list[str]]:
    """Group the busy datasets with all their descendants, for which a parent's healed rows may be new work.

    Say `orders` checks against both `customers` and `products`, and only `customers` is busy. Then the one group is
    `customers, orders`. If `products` is busy too, it joins that group, since `orders` must wait for both.
    """
    due = set(busy)
    while children := {name for name in parents if name not in due and due & set(parents[name])}:
        due |= children
    groups: list[set[str]] = []
    for name in sorted(due):
        family = {name} | (due & set(parents[name]))
        related = [group for group in groups if group & family]
        groups = [group for group in groups if group not in related] + [family.union(*related)]
    return sorted(_parents_first(group, parents) for group in groups)


def _parents_first(group: set[str], parents: Parents) -> list[str]:
    parents_in_group = {name: sorted(group & set(parents[name])) for name in sorted(group)}
    try:
        return list(TopologicalSorter(parents_in_group).static_order())
    except CycleError:  # no order is right, so the next run heals what this one leaves
        return sorted(group)
