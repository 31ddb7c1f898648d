"""Turns an approved or well-proven fix, or a lesson, into playbook entries."""

import difflib
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dqx_heal.errors import ReviewError
from dqx_heal.healing.pass_records import Closed
from dqx_heal.healing.propose.past_feedback import fixes_by_id
from dqx_heal.healing.propose.strategies import playbook_fixes
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.base import TextRow
from dqx_heal.model.decision import APPROVE, FIX, REJECT
from dqx_heal.model.fix import Fix
from dqx_heal.model.lesson import Lesson
from dqx_heal.model.patterns import first_match
from dqx_heal.model.scope import Forms
from dqx_heal.model.shapes import letters_of
from dqx_heal.model.sql_quoting import quoted
from dqx_heal.model.steps import MapValues, to_playbook_form
from dqx_heal.review.lessons import find_lesson
from dqx_heal.review.masking import Mask
from dqx_heal.review.playbook_text import append_entries
from dqx_heal.review.queue_rows import cells_changed_by
from dqx_heal.settings.playbook import Playbook, PlaybookFile
from dqx_heal.settings.volumes import write_file

WELL_PROVEN_ROWS = 10  # that an inferred fix must have merged, if nobody approved it
PRIORITY_STEP = 10
Entry = dict[str, Any]  # a playbook entry as YAML has it: `strategy`, `params` and perhaps `where`


@dataclass(frozen=True)
class Promotion:
    """A change to a playbook that has not been written yet."""

    path: Path
    before: str
    after: str
    comment: str  # stands above the new entries
    columns: tuple[str, ...]  # those whose values the new entries may quote
    fixes: tuple[Fix, ...]  # what the new entries do

    def diff(self, mask: Mask) -> str | None:
        """Return the change as a unified diff, or None if the new entries may quote a sensitive column.

        Where any column is sensitive, only the added lines are shown: the entries around them may quote it.
        """
        if mask.hides_any(self.columns):
            return None
        before = self.before.splitlines(keepends=True)
        after = self.after.splitlines(keepends=True)
        if not mask.hidden_columns:
            return "".join(difflib.unified_diff(before, after, str(self.path), str(self.path)))
        # The new entries run from our comment to the end of the file. Earlier lines can differ only in layout.
        added = after[max(index for index, line in enumerate(after) if line.strip() == f"# {self.comment}") :]
        return "".join(difflib.unified_diff([], added, str(self.path), str(self.path)))

    def result(self, cells: TextRow) -> TextRow:
        """Return the cells that the new entries would change in a row which breaks their rule."""
        for fix in self.fixes:
            patterns = _patterns_in(fix.where or "")
            value = (cells.get(fix.columns[0]) if fix.columns else None) or ""
            is_in_scope = not patterns or any(first_match(pattern, value) for pattern in patterns)
            if is_in_scope and (changed := cells_changed_by(fix, cells)):
                return changed
        return {}

    def write(self) -> None:
        write_file(str(self.path), self.after.encode("utf-8"))


def promotion(view: DatasetView, signature: str) -> Promotion:
    """Draft playbook entries from a person's decision about a whole cause, or else from its well-proven fixes."""
    decisions = [
        each for each in view.tables.inbox.decisions() if each["signature"] == signature and not each["row_id"]
    ]
    decision = decisions[-1] if decisions else None
    origin = f"{decision['action']} by {decision['who']}: {decision['why']}".rstrip(": ") if decision else ""
    if decision and decision["action"] == REJECT:
        entries = [{"strategy": "reject_rows", "params": {"reason": decision["why"] or origin}}]
    elif decision and decision["action"] == FIX and decision["fix"]:
        entries = _entries_for(Fix.model_validate_json(decision["fix"]))
    else:
        proven = _proven_fixes(view, signature, decision)
        entries = [entry for fix in proven for entry in _entries_for(fix)]
        origin = origin or f"merged {sum(proven.values())} rows"
    return _add_entries(view, [(signature, entry) for entry in entries], origin, f"this fix for {signature}")


def lesson_promotion(view: DatasetView, lesson_id: str) -> Promotion:
    """Draft playbook entries from a lesson: one under each rule that flags its column."""
    lesson = find_lesson(view, lesson_id)
    if not lesson.steps:
        raise ReviewError(f"The lesson {lesson_id} has no steps that a playbook could hold.")
    if not can_be_promoted(lesson):
        raise ReviewError(f"The lesson {lesson_id} is {lesson.status}, so it cannot be promoted.")
    [entry] = _entries_for(Fix(signature="", source="person", method=FIX, steps={lesson.column: lesson.steps}))
    if lesson.where:
        entry = {"where": _rlike_sql(lesson.column, lesson.where)} | entry
    origin = f"lesson {lesson_id}, from {len(lesson.answers)} answers"
    return _add_entries(view, [(rule, entry) for rule in lesson.signatures], origin, f"the lesson {lesson_id}")


def can_be_promoted(lesson: Lesson) -> bool:
    """Tell whether a lesson is safe as a playbook entry, which is applied without asking for evidence.

    Steps for any value must be confirmed first. A mapping need not be, since it changes only the value that it names.
    """
    allowed = ("active", "unconfirmed") if lesson.kind == "mapping" else ("active",)
    return bool(lesson.steps) and lesson.status in allowed


def _proven_fixes(view: DatasetView, signature: str, decision: Row | None) -> dict[Fix, int]:
    """Return the signature's inferred fixes that have merged enough rows, each with that number."""
    merged = Counter[str]()
    for closed in view.tables.journal.all(Closed):
        if closed.mode == "apply":
            merged.update(closed.merged_by_fix)
    needed = 1 if decision and decision["action"] == APPROVE else WELL_PROVEN_ROWS
    proven = {
        fix: merged[fix.id]
        for fix in fixes_by_id(view).values()
        if fix.signature == signature and fix.inferred and merged[fix.id] >= needed and (fix.steps or fix.determinant)
    }
    if not proven:
        raise ReviewError(
            f"{signature} has no fix that was approved and merged, or that merged {WELL_PROVEN_ROWS} rows."
        )
    return proven


def _add_entries(view: DatasetView, by_rule: list[tuple[str, Entry]], origin: str, subject: str) -> Promotion:
    """Append the entries that the playbook lacks, after all others in priority, under a comment on their origin."""
    playbook = view.playbook
    existing = [entry.model_dump(exclude={"priority"}) for _, entry in playbook.entries]
    priority = max((entry.priority for _, entry in playbook.entries), default=0)
    entries = []
    fixes: dict[str, Fix] = {}
    for rule, fields in by_rule:
        priority += PRIORITY_STEP
        entry = {"rule_name": rule, "priority": priority, **fields}
        [parsed] = PlaybookFile.model_validate({"playbooks": [entry]}).playbooks or []
        if parsed.model_dump(exclude={"priority"}) not in existing:
            entries.append(entry)
            [fix] = playbook_fixes(Playbook(document=None, entries=((0, parsed),)), signatures={}, violated=[rule])
            fixes[repr(fields)] = fix  # once, even if the entry stands under several rules
    if not entries:
        raise ReviewError(f"The playbook already has {subject}.")

    document = playbook.document
    path = Path(document.path if document else f"{view.project.path(view.project.playbooks)}/{view.name}.yaml")
    before = document.raw.decode() if document else ""
    comment = " ".join(origin.split())
    columns = tuple(entry["params"]["column"] for entry in entries if "column" in entry["params"])
    return Promotion(path, before, append_entries(before, entries, comment), comment, columns, tuple(fixes.values()))


def _entries_for(fix: Fix) -> list[Entry]:
    if fix.determinant:
        params = {"column": fix.columns[0], "determinant": list(fix.determinant)}
        return [{"strategy": "fill_from_peers", "params": params}]
    if len(fix.columns) > 1 and (fix.only_values or fix.forms):
        raise ReviewError(
            f"This fix changes {' and '.join(fix.columns)} together, and only for some values. As a playbook entry it "
            "would change any value. Write the entry yourself, with a `where` that says which rows it is for."
        )
    entries = []
    for column, steps in fix.steps.items():
        if len(steps) == 1 and isinstance(steps[0], MapValues):  # a mapping names its own values
            mapping = dict(steps[0].mapping)
            if fix.only_values and not fix.forms:
                mapping = {old: new for old, new in mapping.items() if old in fix.only_values}
            entries.append({"strategy": "standardize_value", "params": {"column": column, "mapping": mapping}})
            continue
        entry = {
            "strategy": "standardize_value",
            "params": {"column": column, "transforms": [*map(to_playbook_form, steps)]},
        }
        condition = _form_condition(fix, column)
        entries.append({"where": condition} | entry if condition else entry)
    return entries


def _form_condition(fix: Fix, column: str) -> str | None:
    """Return SQL that limits an entry to values of the same form as those that the fix was made for.

    A fix for `ORD-123` should also take `ORD-456`. Without a limit, the entry would be applied to any value.
    """
    forms = [fix.forms, *_forms_of_listed_values(fix, column)]
    patterns = dict.fromkeys(each.pattern() for each in forms if each and each.changes)
    return " or ".join(_rlike_sql(column, pattern) for pattern in patterns) or None


def _forms_of_listed_values(fix: Fix, column: str) -> list[Forms]:
    """Return the forms of `fix.only_values`, in two sets.

    A fix of `12 kg` to `12` drops letters, so it may take `34 kg` but not `34 lb`. One of `AB 12` to `AB12` keeps its
    letters, so it may take `XY 34`.
    """
    changes: dict[bool, set[str]] = {True: set(), False: set()}  # by whether the fix changes the letters
    for value in fix.only_values or ():
        result = (fix.result({column: value}) or {}).get(column)
        with_letters = sorted(letters_of(value)) != sorted(letters_of(result or ""))
        changes[with_letters].add(Forms(with_letters=with_letters).change([value], [result]))
    return [Forms(changes=tuple(each), with_letters=with_letters) for with_letters, each in changes.items()]


def _rlike_sql(column: str, pattern: str) -> str:
    # The brace is escaped too, because Spark would substitute a `${name}` even inside a literal.
    escaped = re.sub(r"['\\]|(?<=\$)\{", r"\\\g<0>", pattern)
    return f"{quoted(column)} rlike '{escaped}'"


def _patterns_in(sql: str) -> list[str]:
    """Read back the patterns that `_rlike_sql` wrote, so that a preview can test them without Spark."""
    escaped = re.findall(r"rlike '((?:[^'\\]|\\.)*)'", sql)
    return [re.sub(r"\\(.)", r"\1", pattern) for pattern in escaped]
