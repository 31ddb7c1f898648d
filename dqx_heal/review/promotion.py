"""Turns an approved or well-proven fix, or a lesson, into playbook entries.

An entry is applied without asking for evidence, so it gets a `where` if its fix was limited to some values. A fix has
two such limits, and covers a value that meets either: `only_values` lists values, and `forms` forms, such as `99 kg`.
The entry is also for later deliveries, so each listed value is widened to its form: `ORD-123` admits `ORD-456`.

The fix's condition on other cells goes into the `where` too. Each limit that a `where` cannot hold becomes a warning.
"""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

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
from dqx_heal.model.scope import Forms, OtherCells, form_of_change
from dqx_heal.model.shapes import letters_of
from dqx_heal.model.sql_quoting import identifier, quoted
from dqx_heal.model.steps import MapValues, to_playbook_form
from dqx_heal.review.lessons import find_lesson
from dqx_heal.review.masking import Mask
from dqx_heal.review.playbook_text import append_entries
from dqx_heal.review.queue_rows import cells_changed_by
from dqx_heal.settings.playbook import Entry, Playbook, PlaybookFile
from dqx_heal.settings.volumes import write_file

WELL_PROVEN_ROWS = 10  # that an inferred fix must have merged, if nobody approved it
PRIORITY_STEP = 10
_VOTE_WARNING = (
    "The fix left a row alone if its other cells or a person spoke against the peers' value. "
    "The new rule asks only the peers."
)
_LESSON_WARNING = (
    "The lesson left a row alone if its other cells or a person spoke against the change. "
    "The new rule may change such rows too."
)


@dataclass(frozen=True)
class _Draft:
    """A playbook entry that has no rule or priority yet."""

    strategy: str
    params: dict[str, Any]
    patterns: tuple[str, ...] = ()  # if there are any, the value of `params["column"]` must match one
    other_cells: OtherCells = field(default_factory=OtherCells)
    warnings: tuple[str, ...] = ()

    def to_entry(self, rule: str, priority: int) -> dict[str, Any]:
        entry: dict[str, Any] = {"rule_name": rule, "priority": priority}
        if where := self._where_sql():
            entry["where"] = where
        return entry | {"strategy": self.strategy, "params": self.params}

    def _where_sql(self) -> str:
        has_form = " or ".join(_rlike_sql(self.params["column"], pattern) for pattern in self.patterns)
        if not self.other_cells.columns:
            return has_form
        texts = {name: f"cast({identifier(name)} AS STRING)" for name in self.other_cells.columns}
        others_agree = self.other_cells.admit_sql(texts)
        return f"({has_form}) and {others_agree}" if has_form else others_agree


class _Effect(NamedTuple):
    """What a new entry does."""

    fix: Fix
    draft: _Draft  # has the parts of its `where`, which a preview can test without Spark


@dataclass(frozen=True)
class Promotion:
    """A change to a playbook that has not been written yet."""

    path: Path
    before: str
    after: str
    comment: str  # stands above the new entries
    columns: tuple[str, ...]  # those whose values the new entries may quote
    effects: tuple[_Effect, ...]

    @property
    def fixes(self) -> tuple[Fix, ...]:
        return tuple(effect.fix for effect in self.effects)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Return a message for each limit of the fixes that the new entries lack. None quotes a value."""
        return tuple(dict.fromkeys(warning for effect in self.effects for warning in effect.draft.warnings))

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
        for fix, draft in self.effects:
            value = (cells.get(fix.columns[0]) if fix.columns else None) or ""
            is_in_scope = not draft.patterns or any(first_match(pattern, value) for pattern in draft.patterns)
            if is_in_scope and draft.other_cells.admit(cells) and (changed := cells_changed_by(fix, cells)):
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
    comment = f"{decision['action']} by {decision['who']}: {decision['why']}".rstrip(": ") if decision else ""
    if decision and decision["action"] == REJECT:
        drafts = [_Draft("reject_rows", {"reason": decision["why"] or comment})]
    elif decision and decision["action"] == FIX and decision["fix"]:
        drafts = _drafts_for(Fix.model_validate_json(decision["fix"]))
    else:
        proven = _proven_fixes(view, signature, decision)
        drafts = [draft for fix in proven for draft in _drafts_for(fix)]
        comment = comment or f"merged {sum(proven.values())} rows"
    return _add_entries(view, [(signature, draft) for draft in drafts], comment, f"this fix for {signature}")


def lesson_promotion(view: DatasetView, lesson_id: str) -> Promotion:
    """Draft playbook entries from a lesson: one under each rule that flags its column."""
    lesson = find_lesson(view, lesson_id)
    if not lesson.steps:
        raise ReviewError(f"The lesson {lesson_id} has no steps that a playbook could hold.")
    if not can_be_promoted(lesson):
        raise ReviewError(f"The lesson {lesson_id} is {lesson.status}, so it cannot be promoted.")
    [draft] = _drafts_for(Fix(signature="", source="person", method=FIX, steps={lesson.column: lesson.steps}))
    draft = replace(draft, warnings=(_LESSON_WARNING,))
    if lesson.where:
        draft = replace(draft, patterns=(lesson.where,))
    comment = f"lesson {lesson_id}, from {len(lesson.answers)} answers"
    return _add_entries(view, [(rule, draft) for rule in lesson.signatures], comment, f"the lesson {lesson_id}")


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


def _add_entries(view: DatasetView, by_rule: list[tuple[str, _Draft]], comment: str, description: str) -> Promotion:
    """Append the entries that the playbook lacks, under the comment, and after all others in priority."""
    playbook = view.playbook
    existing = [entry.model_dump(exclude={"priority"}) for _, entry in playbook.entries]
    priority = max((entry.priority for _, entry in playbook.entries), default=0)
    entries = []
    effects: dict[str, _Effect] = {}  # one for each draft, even if it stands under several rules
    for rule, draft in by_rule:
        priority += PRIORITY_STEP
        entry = draft.to_entry(rule, priority)
        [parsed] = PlaybookFile.model_validate({"playbooks": [entry]}).playbooks or []
        if parsed.model_dump(exclude={"priority"}) not in existing:
            entries.append(entry)
            effects[repr(draft)] = _Effect(_fix_of(parsed, rule), draft)
    if not entries:
        raise ReviewError(f"The playbook already has {description}.")

    document = playbook.document
    path = Path(document.path if document else f"{view.project.path(view.project.playbooks)}/{view.name}.yaml")
    before = document.raw.decode() if document else ""
    comment = " ".join(comment.split())  # on one line
    columns = tuple(entry["params"]["column"] for entry in entries if "column" in entry["params"])
    columns += tuple(name for effect in effects.values() for name in effect.draft.other_cells.columns)
    return Promotion(path, before, append_entries(before, entries, comment), comment, columns, tuple(effects.values()))


def _fix_of(entry: Entry, rule: str) -> Fix:
    """Return the fix that a heal would make of this entry, for a row that breaks its rule."""
    only_this_entry = Playbook(document=None, entries=((0, entry),))
    [fix] = playbook_fixes(only_this_entry, signatures={}, violated=[rule])
    return fix


def _drafts_for(fix: Fix) -> list[_Draft]:
    if fix.determinant:
        params = {"column": fix.columns[0], "determinant": list(fix.determinant)}
        return [_Draft("fill_from_peers", params, warnings=(_VOTE_WARNING,))]
    if len(fix.columns) > 1 and (fix.only_values or fix.forms):
        raise ReviewError(
            f"This fix changes {' and '.join(fix.columns)} together, and only for some values. As a playbook entry it "
            "would change any value. Write the entry yourself, with a `where` that says which rows it is for."
        )
    other_cells = fix.other_cells if fix.other_cells and _fits_a_where(fix.other_cells) else OtherCells()
    warnings = tuple(_warn_of_lost_limits(fix))
    return [replace(_draft_for_column(fix, column), other_cells=other_cells, warnings=warnings) for column in fix.steps]


def _fits_a_where(condition: OtherCells) -> bool:
    """Tell whether we can name its columns in SQL. A name with a dot may be a column, or a field of a struct."""
    return not any("." in name for name in condition.columns)


def _warn_of_lost_limits(fix: Fix) -> Iterator[str]:
    """Yield a message for each way in which an entry may change rows that the fix held back."""
    if fix.except_rows:
        yield (
            "The fix left some rows alone, because their other cells or a person spoke against it. "
            "The new rule may change such rows too."
        )
    if fix.tabled:
        yield "The fix was checked against each row's other cells. The new rule is not."
    if fix.needs:
        yield "The fix changed only rows that also broke another rule. The new rule changes the others too."
    if fix.forms and fix.forms.bounds:
        yield "The fix held back results outside the usual range. The new rule does not."
    if fix.forms and fix.forms.guarded:
        yield "The fix held back values that would lose a digit or a letter. The new rule does not."
    if fix.other_cells and not _fits_a_where(fix.other_cells):
        yield "The fix changed only rows whose other cells agreed with it. The new rule changes the others too."
    elif fix.other_cells and fix.other_cells.unlike:  # a `where` reads typed values, so a mistyped cell is null
        yield (
            "The fix left a row alone if another of its dates had day and month the other way round. "
            "The new rule misses such a date if it does not fit its column's type."
        )


def _draft_for_column(fix: Fix, column: str) -> _Draft:
    steps = fix.steps[column]
    if len(steps) == 1 and isinstance(steps[0], MapValues):  # a mapping names its own values, and needs no `where`
        mapping = dict(steps[0].mapping)
        if fix.only_values and not fix.forms:  # then the fix covered no other value
            mapping = {old: new for old, new in mapping.items() if old in fix.only_values}
        return _Draft("standardize_value", {"column": column, "mapping": mapping})
    limits = [fix.forms, *_forms_of_listed_values(fix, column)]
    patterns = dict.fromkeys(forms.pattern() for forms in limits if forms and forms.changes)
    params = {"column": column, "transforms": [*map(to_playbook_form, steps)]}
    return _Draft("standardize_value", params, tuple(patterns))


def _forms_of_listed_values(fix: Fix, column: str) -> list[Forms]:
    """Widen `fix.only_values` to forms: first those whose letters the fix changes, and then the others.

    The fix           The letters   Form    So it may take
    12 kg to 12       Change        99 kg   `34 kg`, but not `34 lb`
    AB 12 to AB12     Stay          A 99    `XY 34`
    """
    results = {value: (fix.result({column: value}) or {}).get(column) for value in fix.only_values or ()}
    letters_change = {value: result for value, result in results.items() if _changes_letters(value, result)}
    letters_stay = {value: result for value, result in results.items() if value not in letters_change}
    return [_forms_of(letters_change, with_letters=True), _forms_of(letters_stay, with_letters=False)]


def _changes_letters(value: str, result: str | None) -> bool:
    return sorted(letters_of(value)) != sorted(letters_of(result or ""))


def _forms_of(results: dict[str, str | None], with_letters: bool) -> Forms:
    """Return the forms of these values and their results. `with_letters` keeps the letters, in place of `a` or `A`."""
    changes = {form_of_change([value], [result], with_letters) for value, result in results.items()}
    return Forms(changes=tuple(changes), with_letters=with_letters)


def _rlike_sql(column: str, pattern: str) -> str:
    # The brace is escaped too, because Spark would substitute a `${name}` even inside a literal.
    escaped = re.sub(r"['\\]|(?<=\$)\{", r"\\\g<0>", pattern)
    return f"{quoted(column)} rlike '{escaped}'"
