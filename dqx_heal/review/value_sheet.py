"""Writes the distinct flagged values to a sheet, and reads a person's replacements from it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from dqx_heal.errors import ReviewError
from dqx_heal.healing.settle.snapshot import current_snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.model.lesson import lesson_id
from dqx_heal.model.suggestion import ValueAnswer
from dqx_heal.review.flagged_values import FlaggedValue, all_flagged_values
from dqx_heal.review.masking import Mask
from dqx_heal.review.sheet_cells import describe_rewrite
from dqx_heal.review.sheet_files import MAX_LINES, SheetLine, read_sheet_file, unescape_cell, write_sheet_file
from dqx_heal.review.typed_values import broken_rule
from dqx_heal.review.value_answers import AnswersRecorded, answer_values
from dqx_heal.review.value_counts import answerable_column

VALUE_ID = "_value_id"  # finds the value again after a spreadsheet has rewritten it, as it does with `007`
HEADER = ("column", "value", "rows", "suggestion", "replacement", VALUE_ID)

# What a person may write in place of a replacement.
EMPTY = "(empty)"
LEAVE_OUT = "(leave out)"
IS_RIGHT = "(right)"


@dataclass
class ValueSheet:
    """What a filled sheet asks for."""

    answers: list[ValueAnswer] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)  # column and value
    notices: list[str] = field(default_factory=list)  # about the lines that were skipped


def write_value_sheet(view: DatasetView, to: Path, signature: str | None = None) -> int:
    """Write the values of one rule or of all, unmasked. Return how many there are."""
    values = all_flagged_values(view, current_snapshot(view), signature)[:MAX_LINES]
    lines = [
        [each.column, each.value, str(each.rows), _suggestion(each), "", _id_of(each.column, each.value)]
        for each in values
    ]
    write_sheet_file(to, HEADER, lines)
    return len(values)


def _suggestion(flagged: FlaggedValue) -> str:
    if flagged.advice is None:
        return ""
    return IS_RIGHT if flagged.advice.replacement == flagged.value else flagged.advice.replacement


def _id_of(column: str, value: str) -> str:
    return f"v{lesson_id('mapping', column, value)}"  # the letter keeps a spreadsheet from reading it as a number


def import_value_sheet(
    view: DatasetView, file: Path, who: str, why: str = "", encoding: str = "utf-8", replaces: Collection[str] = ()
) -> tuple[ValueSheet, AnswersRecorded]:
    """Record a sheet's replacements: all, or none if a line cannot be read or conflicts with an earlier answer.

    `replaces` has the ids of the earlier answers that the sheet may overrule.
    """
    sheet = _read_answers(view, read_sheet_file(file, ("column", "value", "replacement"), encoding))
    return sheet, answer_values(view, sheet.answers, who, sheet.left_out, replaces, why or f"from {file.name}")


def _read_answers(view: DatasetView, lines: list[SheetLine]) -> ValueSheet:
    snapshot = current_snapshot(view)
    waiting = {_id_of(each.column, each.value): each for each in all_flagged_values(view, snapshot)}
    answerable = {answerable_column(rule) for rule in snapshot.rules.values()}
    sheet = ValueSheet()
    typed_so_far: dict[tuple[str, str], str] = {}
    for line in lines:
        typed = unescape_cell(line.stripped_cell("replacement")) or ""
        if not typed:
            continue
        column, value = _read_value(line, waiting, answerable)
        if typed_so_far.get((column, value), typed) != typed:
            raise ReviewError(f"{line.location}: an earlier row gives this value another replacement.")
        typed_so_far[column, value] = typed
        if typed.lower() == LEAVE_OUT:
            sheet.left_out.append((column, value))
            continue
        replacement = {EMPTY: None, IS_RIGHT: value}.get(typed.lower(), typed)
        flagged = waiting.get(_id_of(column, value))
        suggested = flagged.advice.replacement if flagged and flagged.advice else None
        if replacement != value and (rule := broken_rule(snapshot, column, replacement)):
            sheet.notices.append(f"{line.location} is skipped: {Mask(view).rule(rule).wants}.")
        elif suggested != replacement and (how := describe_rewrite(suggested, replacement, flagged=True)):
            # The person copied our suggestion `007`, say, and the spreadsheet made it `7`.
            sheet.notices.append(f"{line.location} is skipped: its replacement looks like the suggestion, {how}.")
        else:
            sheet.answers.append(ValueAnswer(column=column, value=value, replacement=replacement))
    return sheet


def _read_value(line: SheetLine, waiting: dict[str, FlaggedValue], columns: Collection[str | None]) -> tuple[str, str]:
    """Return the column and the value that a line is about. A line without an id may name a value of a later file."""
    column = unescape_cell(line.stripped_cell("column")) or ""
    value = unescape_cell(line.cell("value")) or ""
    value_id = line.stripped_cell(VALUE_ID)
    if column not in columns:
        raise ReviewError(f"{line.location}: no rule flags single values of a column named {column!r}.")
    if value and value_id in ("", _id_of(column, value)):
        return column, value
    exported = waiting.get(value_id)
    if exported and exported.column == column and _may_have_become(exported.value, value):
        return column, exported.value
    raise ReviewError(
        f"{line.location}: its value is not the one that was exported under this {VALUE_ID}. "
        "Change only the column `replacement`, and sort whole rows."
    )


def _may_have_become(exported: str, value: str) -> bool:
    """Tell whether a spreadsheet may have turned the exported text into `value` by itself."""
    return exported.split() == value.split() or bool(describe_rewrite(exported, value, flagged=False))
