"""Turns the playbook's entries into this pass's first fixes."""

from collections.abc import Collection
from functools import reduce

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.errors import SettingsError, first_line
from dqx_heal.healing.apply.cells import Cells
from dqx_heal.healing.pass_records import Proposed
from dqx_heal.healing.passes import IDLE, Pass, current_pass
from dqx_heal.healing.propose.peer_fill import peer_patches
from dqx_heal.healing.propose.strategies import playbook_fixes
from dqx_heal.healing.propose.tie_breaks import dedupe_patches
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.control.queue import CHANGES
from dqx_heal.lakehouse.text import Types, blank_frame
from dqx_heal.model.fix import Fix
from dqx_heal.model.stage_report import Report, proposals_report
from dqx_heal.settings.playbook import Playbook, columns_named


def playbook_results(view: DatasetView, writer: Writer) -> Report:
    current = current_pass(view, writer, after="triaged_queue")
    if current is None:
        return IDLE
    require_sound_playbook(view)
    fixes = playbook_fixes(view.playbook, view.checks.signatures, list(current.opened.violations))
    patches = _row_patches(current, fixes)
    if patches is not None:
        writer.tables.patches["playbook"].write(patches)
    writer.note(
        Proposed(**writer.note_header(current.number), stage="playbook", fixes=fixes, has_patches=patches is not None)
    )
    unknown = unknown_rule_names(view, current.opened.violations)
    report = proposals_report(
        fixes, [], view.dataset.sensitive_columns, current.opened.misplaced, entries=len(view.playbook.entries)
    )
    return report.expect("entries_name_rules", not unknown, f"no current rule is named {', '.join(unknown)}")


def unknown_rule_names(view: DatasetView, violations: Collection[str]) -> list[str]:
    """Return the names in the playbook that are neither a current rule's nor among these violations."""
    known_names = {name for signature in view.checks.signatures.values() for name in (signature.id, signature.name)}
    known_names |= {*(rule.name for rule in view.checks.rules), *violations}
    return sorted({entry.rule_name for _, entry in view.playbook.entries} - known_names)


def _row_patches(current: Pass, fixes: list[Fix]) -> DataFrame | None:
    """Return each row's changes that depend on other rows: tie-breaks, and values that are filled in from peers."""
    view = current.view
    run_id = current.opened.run_id
    changes = []
    if any(fix.dedupe for fix in fixes):
        changes.append(dedupe_patches(current.pending(), view.cells, fixes, run_id))
    if fills := [fix for fix in fixes if fix.determinant]:
        changes.append(peer_patches(view, current.pending(), fills, run_id))
    if not changes:
        return None
    accepted = F.collect_list("change").alias("accepted")
    doubted = F.array().cast(CHANGES).alias("doubted")
    return reduce(DataFrame.unionByName, changes).groupBy("row_id").agg(accepted, doubted)


def require_sound_playbook(view: DatasetView) -> None:
    """Refuse a playbook that does not fit the columns. Triage calls this too, before anything is written."""
    blank = blank_frame(view.session(), view.checks.types)
    if problems := playbook_problems(view.playbook, view.types, blank):
        raise SettingsError("\n".join(problems))


def playbook_problems(playbook: Playbook, types: Types, blank: DataFrame) -> list[str]:
    """Describe each entry that names an unknown column, or whose `where` Spark cannot evaluate."""
    problems = [
        f"{playbook.at(index)}: there is no column {name}"
        for index, entry in playbook.entries
        for name in columns_named(entry.params)
        if name not in types and name not in Cells(types).fields
    ]
    conditions = {index: entry.where for index, entry in playbook.entries if entry.where}
    if _why_invalid(blank, *conditions.values()):  # one analysis for all, and one for each only if that fails
        for index, where in conditions.items():
            if cause := _why_invalid(blank, where):
                problems.append(f"{playbook.at(index)}: where: {cause}")
    return problems


def _why_invalid(blank: DataFrame, *conditions: str) -> str | None:
    try:
        kinds = blank.select(*map(F.expr, conditions)).dtypes
    except PySparkException as error:
        return first_line(error)
    return None if all(kind == "boolean" for _, kind in kinds) else "this is not a true-or-false condition"
