"""Checking a project's file, rules and playbooks against each other, without data and without a JVM."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deltalake import DeltaTable
from pyspark.sql import SparkSession

from dqx_heal.errors import HealError
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.model.tie_break import DedupeKeepLatest
from dqx_heal.model.violation import DUPLICATE_KEY
from dqx_heal.quality.custom import Functions, check_functions
from dqx_heal.quality.rules import Rule, build_rules
from dqx_heal.quality.sources import Listed, list_checks
from dqx_heal.quality.sql import unknown_names
from dqx_heal.settings import playbook as p
from dqx_heal.settings.project import project_document
from dqx_heal.sources.csv_files import plain, read_csv
from dqx_heal.sources.files import format_of, list_files


@contextmanager
def _columns_without_a_jvm() -> Iterator[None]:
    """DQX names a rule by building its Column. Spark Connect's Columns are plain Python."""
    switch = (
        {}
        if SparkSession.getActiveSession() or "SPARK_CONNECT_MODE_ENABLED" in os.environ
        else {"SPARK_CONNECT_MODE_ENABLED": "1"}
    )
    os.environ.update(switch)
    try:
        yield
    finally:
        for name in switch:
            del os.environ[name]


def problems_in(views: list[DatasetView]) -> list[str]:
    """Each as `FILE:LINE: cause`."""
    functions = check_functions(views[0].project) if views else {}
    problems: list[str] = []
    for view in views:
        try:
            problems.extend(_dataset_problems(view, functions))
        except HealError as error:
            problems.extend(str(error).splitlines())
    return problems


def stray_playbooks(views: list[DatasetView]) -> list[str]:
    files = [file for view in views[:1] for file in Path(view.project.path(view.project.playbooks)).glob("*.y*ml")]
    return [
        f"{file}:1: no dataset is named {file.stem}"
        for file in sorted(files)
        if file.stem not in views[0].project.datasets
    ]


def _known_columns(view: DatasetView) -> set[str] | None:
    """From the declared schema, a local table or a CSV header. None where only Spark could tell."""
    dataset = view.dataset
    computed = {*dataset.transform, *(dataset.gold.transform if dataset.gold else ()), INGESTED_AT}
    if dataset.schema_ddl and dataset.new_columns == "ignore":
        flat = re.sub(r"<.*?>+|\([^)]*\)", "", dataset.schema_ddl)
        return computed | {(m[1] or m[2]) for m in re.finditer(r"(?:^|,)\s*(?:`([^`]+)`|(\w+))", flat)}
    if view.tables.quarantine.is_local and view.tables.quarantine.exists():
        return computed | {field.name for field in DeltaTable(view.tables.quarantine.location).schema().fields}
    source = view.project.path(dataset.source) if isinstance(dataset.source, str) else ""
    files = (
        [f.path for f in list_files(source, view.session) if format_of(f.path) == "csv"]
        if source and Path(source).exists()
        else []
    )
    if not files:
        return None
    with read_csv(Path(files[-1]), dataset.encoding, (), files[-1]) as rows:
        renamed = {plain(old): new for old, new in dataset.rename.items()}
        return computed | {renamed.get(plain(name), name) for name in rows.columns}


def _dataset_problems(view: DatasetView, functions: Functions) -> Iterator[str]:
    listed, columns = list_checks(view.project, view.name, view.session), _known_columns(view)
    known = columns and set(map(plain, columns))
    rules: list[Rule] = []
    complete = True
    with _columns_without_a_jvm():
        for index, check in enumerate(listed.checks):
            try:
                built = build_rules(Listed([check], lambda _=0, *place, i=index: listed.at(i, *place)), functions)
                rules += [Rule(rule.dqx, index, rule.signature_id) for rule in built]
            except HealError as error:
                complete = False
                yield str(error)
        yield from _rule_problems(view, listed, rules, known)
    for field in ("key", "sequence_by", "sensitive"):
        value = getattr(view.dataset, field) or ()
        for name in [value] if isinstance(value, str) else value:
            if known and plain(name) not in known:
                place = project_document(view.project.root).at(["datasets", view.name, field])
                yield f"{place}: there is no column {name}"
    yield from _playbook_problems(view.playbook, {rule.name for rule in rules} if complete else None, known)


def _rule_problems(view: DatasetView, listed: Listed, rules: list[Rule], known: set[str] | None) -> Iterator[str]:
    first: dict[str, int] = {}
    for rule in rules:
        at = listed.at
        if first.setdefault(rule.name, rule.index) != rule.index:
            yield f"{at(rule.index)}: the name {rule.name} is also that of {at(first[rule.name])}"
        if (reference := rule.arguments.get("ref_df_name")) and reference not in view.dataset.references:
            yield f"{at(rule.index)}: {reference} is not among the dataset's references"
        for name in (name for sql in rule.expressions for name in unknown_names(sql, known or set()) if known):
            hint = f"; to mean the text, write \"'{name}'\"" if name in (rule.arguments.get("allowed") or ()) else ""
            yield f"{at(rule.index)}: there is no column {name}{hint}"


def _playbook_problems(playbook: p.Playbook, rules: set[str] | None, known: set[str] | None) -> Iterator[str]:
    for position, (index, entry) in enumerate(playbook.entries):
        stem = re.sub(r"_type$", "", entry.rule_name)
        ours = entry.rule_name == DUPLICATE_KEY or entry.rule_name.endswith("_constraint")
        ours |= stem != entry.rule_name and (not known or plain(stem) in known)
        if rules is not None and entry.rule_name.partition("[")[0] not in rules and not ours:
            yield f"{playbook.at(index)}: no rule is named {entry.rule_name}"
        if known:
            named = [name for name in p.columns_named(entry.params) if plain(name) not in known]
            yield from (
                f"{playbook.at(index)}: there is no column {name}"
                for name in named + unknown_names(entry.where or "", known)
            )
        if earlier := [i for i, other in playbook.entries[:position] if _shadows(other, entry)]:
            yield f"{playbook.at(index)}: never applies, because entry {earlier[0] + 1} takes all its rows first"


def _shadows(first: p.Entry, second: p.Entry) -> bool:
    if first.rule_name != second.rule_name or first.where not in (None, second.where):
        return False
    ours, theirs = first.params, second.params
    if (
        isinstance(ours, p.StandardizeValue)
        and isinstance(theirs, p.StandardizeValue)
        and ours.mapping
        and theirs.mapping
    ):
        return ours.column == theirs.column and set(theirs.mapping) <= set(ours.mapping)
    if isinstance(ours, p.FillDefault) and isinstance(theirs, p.FillDefault | p.FillFromPeers):
        return ours.column == theirs.column
    return isinstance(ours, p.RejectRows | DedupeKeepLatest) or ours == theirs
