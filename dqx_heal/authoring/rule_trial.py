"""Tries changed checks or a changed playbook on a dataset's tables. It stores nothing, and asks no model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import uuid4

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.errors import PlatformError
from dqx_heal.healing.apply.row_checks import check_rows
from dqx_heal.healing.few_rows import fetch_if_few
from dqx_heal.healing.pass_records import Proposed, Staged
from dqx_heal.healing.passes import PROPOSERS, Pass, current_pass
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.control.records import now
from dqx_heal.lakehouse.text import column, text_map
from dqx_heal.model.fields import patched
from dqx_heal.model.status import MERGED, OPEN, REJECTED
from dqx_heal.quality.checks import ERRORS, WARNINGS
from dqx_heal.quality.rules import Rule
from dqx_heal.review.masking import Mask
from dqx_heal.stages.gated_batch import gated_batch
from dqx_heal.stages.heal_estimate import open_overlay
from dqx_heal.stages.playbook_results import playbook_results, unknown_rule_names
from dqx_heal.stages.revalidated_staging import revalidated_staging
from dqx_heal.stages.triaged_queue import triaged_queue

EXAMPLES = 3
FETCHED_ROWS = 100_000
_ANY_ERROR = ""  # in place of a rule's id, to count each row with errors once


@dataclass
class RuleTrial:
    """What would happen. A *released* row is a waiting one that would merge. Sensitive values are masked."""

    dataset: str
    failing_rows: int = 0  # of the target, with errors
    failing_by_rule: list[Row] = field(default_factory=list)  # rule, rows, examples, criticality
    untried_rules: list[str] = field(default_factory=list)  # they read a column that the target lacks
    waiting_rows: int = 0
    released_rows: int = 0
    released_examples: list[Row] = field(default_factory=list)  # their keys
    rejected_rows: int = 0
    playbook_changes: list[Row] = field(default_factory=list)  # rule, strategy, fix_id, rows, released, examples
    unknown_rules: list[str] = field(default_factory=list)  # that the playbook names, and the checks do not have


def try_change(view: DatasetView, checks: Path | None = None, playbook: Path | None = None) -> RuleTrial:
    """Try these files in place of the project's own. With neither, try the project's files as they are now."""
    if not view.tables.quarantine.exists():
        raise PlatformError(f"{view.name} has no tables to try a change on yet. Run `dqx-heal run` first.")
    changed = replace(view, playbook_file=str(playbook.resolve()) if playbook else None)
    if checks:
        dataset = view.dataset.model_copy(update={"checks": str(checks.resolve())})
        changed = replace(changed, project=view.project.replace(datasets=view.project.datasets | {view.name: dataset}))
    trial = RuleTrial(view.name)
    if checks or not playbook:
        _check_target(changed, _rules_to_try(view, changed), trial)
    _heal_in_memory(changed, trial)
    return trial


def _rules_to_try(present: DatasetView, changed: DatasetView) -> list[Rule]:
    """Return the rules that are new or edited. If there is no other version to compare with, return them all."""
    known = {rule.dqx.rule_fingerprint for rule in present.checks.rules}
    if known == {rule.dqx.rule_fingerprint for rule in changed.checks.rules}:
        return changed.checks.rules
    return [rule for rule in changed.checks.rules if rule.dqx.rule_fingerprint not in known]


def _check_target(view: DatasetView, rules: Sequence[Rule], trial: RuleTrial) -> None:
    """Run the rules on the target's rows, and record in `trial` how many fail each, with examples."""
    checks = view.checks
    signatures = dict(zip(checks.rules, checks.rule_set.signatures, strict=True))
    types = {name: kind for name, kind in view.types.items() if name in view.target.types}
    tried = [rule for rule in rules if set(signatures[rule].involved) <= set(types)]
    trial.untried_rules = [rule.name for rule in rules if rule not in tried]
    if not tried:
        return
    example_columns = {signatures[rule].id: [*view.dataset.key, *signatures[rule].read] for rule in tried}
    blocking = {signatures[rule].id for rule in tried if rule.blocking}
    checked = checks.apply(view.tables.target.read().select(*map(column, types)), tried)
    any_error = F.when(F.size(ERRORS) > 0, F.array(F.lit(_ANY_ERROR))).otherwise(F.array().cast("array<string>"))
    failed = F.array_union(checks.signature_ids(F.col(ERRORS)), checks.signature_ids(F.col(WARNINGS)))
    names = {name for columns in example_columns.values() for name in columns if name in types}
    cells = F.to_json(text_map({name: to_text(column(name), view.target.types[name]) for name in sorted(names)}))
    failures = checked.select(F.explode(F.concat(failed, any_error)).alias("rule"), cells.alias("example"))
    mask = Mask(view)
    for group in _count_with_examples(failures, "rule"):
        if group["rule"] == _ANY_ERROR:
            trial.failing_rows = group["rows"]
            continue
        columns = example_columns.get(group["rule"], view.dataset.key)
        examples = [mask.cells({name: example.get(name) for name in columns}) for example in group["examples"]]
        criticality = "error" if group["rule"] in blocking else "warn"
        trial.failing_by_rule.append(group | {"criticality": criticality, "examples": examples})


def _heal_in_memory(view: DatasetView, trial: RuleTrial) -> None:
    """Run one pass without probes or model, so that each row that it releases is due to the checks or playbook."""
    view, writer = open_overlay(view, str(uuid4()))
    triaged_queue(view, writer)
    trial.waiting_rows = sum(writer.queue.counts().get(status, 0) for status in OPEN)
    if view.playbook.entries and (opened := current_pass(view, writer, after="triaged_queue")):
        _find_violations_again(opened, writer)
    playbook_results(view, writer)
    current = current_pass(view, writer, after="playbook_results")
    trial.unknown_rules = unknown_rule_names(view, current.opened.violations if current else ())
    if current is None:
        return
    # The gate runs only after all proposing stages, so we note that the probes and the model proposed nothing.
    skipped = [stage for stage in PROPOSERS if stage != "playbook"]
    writer.note(*[Proposed(**writer.note_header(current.number), stage=stage) for stage in skipped])
    gated_batch(view, writer)
    report = revalidated_staging(view, writer)
    staged = view.tables.journal.latest(Staged, "estimate")
    if staged is None:
        raise PlatformError(f"The trial failed: {'; '.join(report.failed_checks.values())}")
    trial.released_rows = staged.outcomes.get(MERGED, 0)
    trial.rejected_rows = staged.outcomes.get(REJECTED, 0)
    rows = view.tables.staging.read()
    if trial.released_rows:
        released = rows.where(F.col("outcome") == MERGED).select("key").orderBy("key").limit(EXAMPLES).collect()
        trial.released_examples = [Mask(view).key(row["key"]) for row in released]
    if current.fixes:
        trial.playbook_changes = _describe_changes(view, writer, rows)


def _find_violations_again(current: Pass, writer: Writer) -> None:
    """Run the changed checks on the pending rows, and add what they fail now, as a real heal's first pass would."""
    checked = check_rows(current.view, current.with_changes(current.pending()))
    changed = checked.where(F.size(F.array_except("still_fails", "violations")) > 0).select("row_id", "still_fails")
    # The overlay keeps plans, not rows. Unless these are fetched, every later read of the queue runs the checks again.
    newly_failing = fetch_if_few(changed, few=FETCHED_ROWS)
    if newly_failing is None:
        return
    states = current.queue.in_play(types={}).join(newly_failing, "row_id")
    writer.queue.update(states.withColumn("violations", F.array_union("violations", "still_fails")))
    counts = current.pending().select(F.explode("violations").alias("rule")).groupBy("rule").count().collect()
    violations = {row["rule"]: row["count"] for row in counts}
    writer.note(current.opened.model_copy(update={"violations": violations, "noted_at": now()}))


def _describe_changes(view: DatasetView, writer: Writer, staged: DataFrame) -> list[Row]:
    changes = staged.select("row_id", "outcome", F.explode("changes").alias("change")).select(
        F.col("change.fix_id"),
        F.col("change.signature").alias("rule"),
        F.col("change.method").alias("strategy"),
        F.to_json(F.struct("row_id", "change.cells")).alias("example"),
        "outcome",
    )
    released = F.count_if(F.col("outcome") == MERGED).alias("released")
    groups = _count_with_examples(changes, "rule", "strategy", "fix_id", more=[released])
    ids = sorted({example["row_id"] for group in groups for example in group["examples"]})
    full_rows = {row["row_id"]: row for row in writer.queue.read_full_rows_by_id(ids)}
    mask = Mask(view)

    def describe(example: Row) -> Row:
        full_row = full_rows[example["row_id"]]
        before = patched(full_row["original"], full_row["patch"] or {})
        return {"key": mask.key(full_row["key"]), **mask.before_and_after(before, example.get("cells", {}))}

    return [group | {"examples": [*map(describe, group["examples"])]} for group in groups]


def _count_with_examples(rows: DataFrame, *by: str, more: Sequence[Column] = ()) -> list[Row]:
    """Count each group, largest first. Its examples are the least and the greatest of the JSON texts in `example`."""
    examples = F.array_distinct(F.array(F.min("example"), F.max("example"))).alias("examples")
    groups = rows.groupBy(*by).agg(F.count("*").alias("rows"), *more, examples).orderBy(F.desc("rows"), *by)
    return [group.asDict() | {"examples": [*map(json.loads, group["examples"])]} for group in groups.collect()]
