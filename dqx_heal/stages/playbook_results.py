"""Turns the playbook's entries into this pass's first fixes."""

from functools import reduce

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.errors import SettingsError, first_line
from dqx_heal.fixes.dedupe import dedupe_patches
from dqx_heal.fixes.fix import Fix
from dqx_heal.fixes.strategies import playbook_fixes
from dqx_heal.lakehouse.text import Types, blank_frame
from dqx_heal.probes.dependencies import Link
from dqx_heal.settings.playbook import Playbook, columns_named
from dqx_heal.stages.notes import Proposed
from dqx_heal.stages.passes import IDLE, current_pass
from dqx_heal.stages.peer_votes import vote
from dqx_heal.stages.report import Report, proposals_report
from dqx_heal.stages.run import Run


def playbook_results(run: Run) -> Report:
    current = current_pass(run, after=0)
    if current is None:
        return IDLE
    require_sound_playbook(run)
    fixes = playbook_fixes(run.playbook, run.checks.signatures, list(current.opened.violations))
    tabled = _tabled_patches(run, fixes)
    if tabled:
        run.fence()
        run.tables.patches["playbook"].write(reduce(DataFrame.unionByName, tabled))
    run.note(Proposed(**run.stamp(current.number), stage="playbook", fixes=fixes, has_patches=bool(tabled)))
    named = {name for s in run.checks.signatures.values() for name in (s.id, s.name)} | {
        r.name for r in run.checks.rules
    }
    unknown = sorted({entry.rule_name for _, entry in run.playbook.entries} - named - set(current.opened.violations))
    report = proposals_report(fixes, [], entries=len(run.playbook.entries))
    return report.expect("entries_name_rules", not unknown, f"no current rule is named {', '.join(unknown)}")


def _tabled_patches(run: Run, fixes: list[Fix]) -> list[DataFrame]:
    pending = run.tables.queue.pending()
    plan = [(fix, [Link(fix.determinant, fix.columns[0])]) for fix in fixes if fix.determinant]
    deduped = [dedupe_patches(pending, fixes, run.types)] if any(fix.dedupe for fix in fixes) else []
    return deduped + ([vote(run, pending.withColumn("open", F.col("violations")), plan)] if plan else [])


def require_sound_playbook(run: Run) -> None:
    """Triage calls this too, so that a bad playbook stops the run before anything is written."""
    blank = blank_frame(run.session(), run.checks.types)
    if problems := playbook_problems(run.playbook, run.types, blank):
        raise SettingsError("\n".join(problems))


def playbook_problems(playbook: Playbook, types: Types, blank: DataFrame) -> list[str]:
    problems = [
        f"{playbook.at(index)}: there is no column {name}"
        for index, entry in playbook.entries
        for name in columns_named(entry.params)
        if name not in types
    ]
    routed = {index: entry.where for index, entry in playbook.entries if entry.where}
    if _fault(blank, *routed.values()):
        problems += [
            f"{playbook.at(i)}: where: {cause}" for i, where in routed.items() if (cause := _fault(blank, where))
        ]
    return problems


def _fault(blank: DataFrame, *conditions: str) -> str | None:
    try:
        kinds = blank.select(*map(F.expr, conditions)).dtypes
    except PySparkException as error:
        return first_line(error)
    return None if all(kind == "boolean" for _, kind in kinds) else "this is not a true-or-false condition"
