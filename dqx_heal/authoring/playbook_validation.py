"""The part of `dqx-heal validate` that checks playbooks."""

from collections.abc import Iterator
from pathlib import Path

from dqx_heal.model.tie_break import DedupeKeepLatest
from dqx_heal.model.violation import DUPLICATE_KEY
from dqx_heal.quality.sql_parsing import unknown_names
from dqx_heal.settings.playbook import (
    Entry,
    FillDefault,
    FillFromPeers,
    Playbook,
    RejectRows,
    StandardizeValue,
    columns_named,
)
from dqx_heal.settings.project import Project
from dqx_heal.sources.names import comparable_name


def find_stray_playbooks(project: Project) -> list[str]:
    """Return a problem for each playbook file that is named after no dataset."""
    files = sorted(Path(project.path(project.playbooks)).glob("*.y*ml"))
    return [f"{file}:1: no dataset is named {file.stem}" for file in files if file.stem not in project.datasets]


def find_playbook_problems(playbook: Playbook, rule_names: set[str] | None, columns: set[str]) -> Iterator[str]:
    """Yield each problem. `rule_names` is None, and `columns` is empty, where they could not be worked out."""
    comparable_columns = set(map(comparable_name, columns))
    tried_earlier: dict[int, Entry] = {}  # by index in the file; entries are tried in the order of their priority
    for index, entry in playbook.entries:
        rule_name = _without_columns(entry.rule_name)
        if (
            rule_names is not None
            and rule_name not in rule_names
            and not _is_built_in(entry.rule_name, comparable_columns)
        ):
            yield f"{playbook.at(index)}: no rule is named {entry.rule_name}"
        if columns:
            unknown = [name for name in columns_named(entry.params) if comparable_name(name) not in comparable_columns]
            unknown += unknown_names(entry.where or "", comparable_columns)
            yield from (f"{playbook.at(index)}: there is no column {name}" for name in unknown)
        for earlier_index, earlier in tried_earlier.items():
            if _shadows(earlier, entry):
                yield f"{playbook.at(index)}: never applies, because entry {earlier_index + 1} takes all its rows first"
                break
        tried_earlier[index] = entry


def _without_columns(rule_name: str) -> str:
    """Return `present` for `present[email]`. Rules that share a name are told apart by their columns, in brackets."""
    return rule_name.partition("[")[0]


def _is_built_in(rule_name: str, comparable_columns: set[str]) -> bool:
    """Return whether dqx_heal itself reports violations under this name."""
    if rule_name.endswith("_type"):
        return not comparable_columns or comparable_name(rule_name.removesuffix("_type")) in comparable_columns
    return rule_name == DUPLICATE_KEY or rule_name.endswith("_constraint")


def _shadows(earlier: Entry, later: Entry) -> bool:
    """Return whether the earlier entry handles every row that the later one would."""
    if earlier.rule_name != later.rule_name or earlier.where not in (None, later.where):
        return False
    match earlier.params, later.params:
        case StandardizeValue(mapping=dict(first)) as one, StandardizeValue(mapping=dict(second)) as other:
            return one.column == other.column and set(second) <= set(first)
        case FillDefault(column=first_column), FillDefault(column=second_column) | FillFromPeers(column=second_column):
            return first_column == second_column
        case RejectRows() | DedupeKeepLatest(), _:
            return True
    return earlier.params == later.params
