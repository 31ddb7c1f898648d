"""Collects the replacements that people gave for a column's values. They are the model's examples, and its exam."""

from collections import defaultdict

from dqx_heal.judgement.teaching import Teaching


def replacements_by_people(teaching: Teaching, column: str, with_withdrawn: bool = False) -> dict[str, set[str]]:
    """Return each value that people have replaced, with what they wrote for it. An emptied cell is "".

    What was right for a withdrawn file may be wrong for any other, so use `with_withdrawn` only to hold a change back.
    """
    pairs = [
        (answer.before.get(column), answer.after.get(column))
        for answer in teaching.answers
        if not answer.rejected and answer.changed(column) and (with_withdrawn or not answer.is_withdrawn)
    ]
    pairs += [(answer.value, answer.replacement) for answer in teaching.value_answers if answer.column == column]
    confirmed = [suggestion for mark in teaching.marks if mark.is_right for suggestion in mark.suggestions]
    pairs += [
        (right.before.get(column), right.cells[column])
        for right in confirmed
        if column in right.cells and (with_withdrawn or right.row_id not in teaching.withdrawn_rows)
    ]
    replacements = defaultdict(set)
    for value, replacement in pairs:
        if value:
            replacements[value].add(replacement or "")
    return dict(replacements)


def withdrawn_changes(teaching: Teaching, column: str) -> set[tuple[str, str]]:
    """Return each value and replacement that people gave only for rows of withdrawn files."""
    in_force = replacements_by_people(teaching, column)
    ever_given = replacements_by_people(teaching, column, with_withdrawn=True)
    return {(value, new) for value in ever_given for new in ever_given[value] - in_force.get(value, set())}


def changes_marked_wrong(teaching: Teaching, column: str) -> set[tuple[str | None, str | None]]:
    """Return each value and replacement that a person marked wrong, where it was the row's only suggestion."""
    alone = [mark.suggestions[0] for mark in teaching.marks if not mark.is_right and len(mark.suggestions) == 1]
    return {(wrong.before.get(column), wrong.cells[column]) for wrong in alone if column in wrong.cells}
