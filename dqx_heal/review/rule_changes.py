"""Drafts the change to a check that would admit values which a person says are right. We never make that change."""

import difflib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import yaml

from dqx_heal.healing.settle.snapshot import RuleForReview, Snapshot
from dqx_heal.healing.view import DatasetView
from dqx_heal.model.rule_wording import listed
from dqx_heal.quality.check_sources import checks_table
from dqx_heal.review.flagged_values import answerable_rules
from dqx_heal.review.given_answers import GivenAnswers
from dqx_heal.review.masking import Mask
from dqx_heal.review.typed_values import as_decimal, limit_arguments
from dqx_heal.review.value_counts import count_violations_by_value
from dqx_heal.settings.documents import read_bytes

Edits = dict[str, Any]  # by argument: its new value or, for a list, the items to add


@dataclass(frozen=True)
class RuleChange:
    """A request to whoever keeps the checks."""

    signature: str
    rows: int  # that wait for it
    request: str  # in words
    diff: str  # empty if we cannot draft one, or if it would show a sensitive value


class _TextEdit(NamedTuple):
    """Replaces `text[start:end]`."""

    start: int
    end: int
    new_text: str


def rule_changes(view: DatasetView, snapshot: Snapshot, mask: Mask) -> list[RuleChange]:
    """Return a change for each rule that still flags a value which a person has called right."""
    right_values = defaultdict(list)
    for given in GivenAnswers.of(view).all:
        if given.answer.says_value_is_right:
            right_values[given.answer.column].append(given.answer.value)
    rules = answerable_rules(view, snapshot) if right_values else {}
    changes = []
    for column in right_values.keys() & rules.keys():
        for signature in rules[column]:
            if change := _change_to_admit(view, snapshot, signature, column, right_values[column], mask):
                changes.append(change)
    return sorted(changes, key=lambda change: (-change.rows, change.signature))


def _change_to_admit(
    view: DatasetView, snapshot: Snapshot, signature: str, column: str, right_values: Sequence[str], mask: Mask
) -> RuleChange | None:
    """Return the change to one rule, or None if it flags none of the values."""
    rows_by_value = count_violations_by_value(view, column, [signature])
    flagged = [value for value in right_values if rows_by_value[value]]
    if not flagged:
        return None
    rule = snapshot.rule(signature)
    in_words = listed([mask.value(column, value) for value in flagged], "or")
    request = f"Change the rule {rule.name} so that {column} may be {in_words}"
    is_sensitive = any(mask.hides_value(column, value) for value in flagged)
    diff = "" if is_sensitive else draft_diff(view, rule, flagged, mask)
    admitted = flagged
    if _is_pattern_rule(rule):  # the wider pattern for `AB-12` admits `AB-34` too
        forms = set(map(_form_as_pattern, flagged))
        admitted = [value for value in rows_by_value if value and _form_as_pattern(value) in forms]
        request += ", with any other digits"
    return RuleChange(signature, sum(rows_by_value[value] for value in admitted), request, diff)


def draft_diff(view: DatasetView, rule: RuleForReview, values: Sequence[str], mask: Mask) -> str:
    """Return a unified diff of the checks file or, if the rule is kept elsewhere, of the arguments that change."""
    edits = _argument_edits(rule, values)
    if not edits:
        return ""
    name = str(view.dataset.checks)
    is_in_a_file = not checks_table(view.project, view.name)
    # A diff of the file shows the lines around the change too, and those could quote a sensitive value.
    if is_in_a_file and not mask.hidden_columns:
        before = (read_bytes(view.project.path(name)) or b"").decode(errors="replace")
        if after := _edit_file(before, view.name, rule, edits):
            return _unified_diff(before, after, name)
    # Show only the arguments that change. A list starts empty, so that the diff has just the added items.
    old_arguments: Edits = {
        argument: [] if isinstance(new, list) else rule.arguments[argument] for argument, new in edits.items()
    }
    return _unified_diff(_to_yaml(old_arguments), _to_yaml(edits), f"the arguments of {rule.name}")


def _to_yaml(arguments: Edits) -> str:
    """Write an empty list as `allowed:`, not `allowed: []`, so that this line is the same once it has items."""
    return yaml.safe_dump(arguments, allow_unicode=True).replace(" []\n", "\n")


def _unified_diff(before: str, after: str, name: str) -> str:
    lines = difflib.unified_diff(before.splitlines(keepends=True), after.splitlines(keepends=True), name, name)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _argument_edits(rule: RuleForReview, values: Sequence[str]) -> Edits:
    """Return the changes to a rule's arguments that admit the values: a longer list, or a wider pattern or range."""
    if rule.allowed and rule.lists_numbers:
        return {"allowed": list(map(_as_number, values))} if None not in map(as_decimal, values) else {}
    if rule.allowed:  # DQX reads each text as SQL
        return {"allowed": ["'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'" for value in values]}
    if _is_pattern_rule(rule):
        forms = dict.fromkeys(map(_form_as_pattern, values))
        return {"regex": f"{rule.arguments['regex']}|^(?:{'|'.join(forms)})$"}
    return _wider_limits(rule, values)


def _is_pattern_rule(rule: RuleForReview) -> bool:
    return rule.function == "regex_match" and "regex" in rule.arguments and not rule.arguments.get("negate")


def _form_as_pattern(value: str) -> str:
    """Return a pattern for the values that differ from this one only in their digits, as `AB34` does from `AB12`."""
    runs = ((is_digit, "".join(run)) for is_digit, run in groupby(value, "0123456789".__contains__))
    return "".join(rf"\d{{{len(run)}}}" if is_digit else re.escape(run) for is_digit, run in runs)


def _wider_limits(rule: RuleForReview, values: Sequence[str]) -> Edits:
    numbers = [number for value in values if (number := as_decimal(value)) is not None]
    edits = {}
    for argument, outermost in zip(limit_arguments(rule), (min, max), strict=True):
        limit = as_decimal(rule.arguments.get(argument or ""))
        if argument and limit is not None and (wider := outermost([limit, *numbers])) != limit:
            edits[argument] = _as_number(str(wider))
    return edits


def _as_number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _edit_file(text: str, dataset: str, rule: RuleForReview, edits: Edits) -> str | None:
    """Change only the edited values in the file's text. Return None unless just one check in it is this rule."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError:
        return None
    checks = _fields(root).get(dataset, root)  # a file is a list of checks, or has such a list for each dataset
    candidates = list(_arguments_of(rule, checks))
    if len(candidates) != 1:
        return None
    text_edits = [_text_edit(candidates[0].get(argument), new) for argument, new in edits.items()]
    if None in text_edits:
        return None
    for start, end, new_text in sorted(filter(None, text_edits), reverse=True):  # last first, so offsets hold
        text = text[:start] + new_text + text[end:]
    return text


def _fields(node: yaml.Node | None) -> dict[str, yaml.Node]:
    return {str(key.value): value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}


def _arguments_of(rule: RuleForReview, checks: yaml.Node | None) -> Iterator[dict[str, yaml.Node]]:
    """Yield the arguments of each check in the file that has the rule's name, function and column."""
    for entry in map(_fields, checks.value if isinstance(checks, yaml.SequenceNode) else ()):
        check = _fields(entry.get("check"))
        arguments = _fields(check.get("arguments"))
        written = [node.value if node else None for node in (check.get("function"), arguments.get("column"))]
        has_its_name = "name" not in entry or entry["name"].value == rule.name
        if has_its_name and written == [rule.function, *rule.columns]:
            yield arguments


def _text_edit(node: yaml.Node | None, new: Any) -> _TextEdit | None:
    """Add items to a list in the file, or replace a single value. They are written as JSON, which is valid YAML."""
    if isinstance(new, list) and isinstance(node, yaml.SequenceNode) and node.value:
        end = node.value[-1].end_mark.index
        up_to_item = "\n" + " " * node.value[-1].start_mark.column
        up_to_dash = up_to_item[: -len("- ")]
        separator = ", " if node.flow_style else f"{up_to_dash}- "  # flow style is `[a, b]`
        return _TextEdit(end, end, "".join(separator + json.dumps(item, ensure_ascii=False) for item in new))
    # Leave alone a block of text (`|` or `>`), and a value with a variable (`{{ name }}`).
    is_plain_value = isinstance(node, yaml.ScalarNode) and node.style not in ("|", ">") and "{{" not in node.value
    if node and is_plain_value and not isinstance(new, list):
        return _TextEdit(node.start_mark.index, node.end_mark.index, json.dumps(new, ensure_ascii=False))
    return None
