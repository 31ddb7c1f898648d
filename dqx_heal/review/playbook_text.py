"""Adds and removes entries in a playbook's text, and keeps its comments, its quotes and the spelling of each value."""

import io
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import chain
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.util import load_yaml_guess_indent

from dqx_heal.errors import ReviewError
from dqx_heal.settings.documents import TextLoader

_BYTE_ORDER_MARK = "\ufeff"
_DEFAULT_INDENT = 2


class _TextResolver(VersionedResolver):
    """Reads no value as a number or a boolean, since those would be written back in another spelling."""

    @property
    def versioned_resolver(self) -> dict[str, list[tuple[str, re.Pattern[str]]]]:
        return {"": [("tag:yaml.org,2002:null", re.compile("^$"))]}


def append_entries(text: str, entries: list[dict[str, Any]], comment: str) -> str:
    """Return the text with the entries at the end of its list, under the comment."""
    source = text.removeprefix(_BYTE_ORDER_MARK).replace("\r\n", "\n")
    if source and not source.endswith("\n"):
        source += "\n"
    old_entries = _entries_in(source)
    edited = _append_with_editor(source, len(old_entries), entries, " ".join(comment.split()))
    if _entries_in(edited)[: len(old_entries)] != old_entries:
        raise ReviewError("The playbook cannot be edited without changing what it says. Add the entry by hand.")
    if text.startswith(_BYTE_ORDER_MARK):
        edited = _BYTE_ORDER_MARK + edited
    return edited.replace("\n", "\r\n") if "\r\n" in text else edited


def remove_entries(text: str, indexes: Collection[int], comment: str | None = None) -> str:
    """Return the text without the entries at these indexes. A comment above one goes if it starts with `comment`."""
    lines = text.splitlines(keepends=True)
    comments = comments_above_entries(text)
    for index, span in reversed(list(enumerate(_lines_of_entries(text)))):
        if index in indexes:
            has_comment = comment and comments[index].startswith(comment)
            first_line = span.start - 1 if has_comment else span.start
            del lines[first_line : span.stop]
    edited = "".join(lines)
    expected = [entry for index, entry in enumerate(_entries_in(text)) if index not in indexes]
    with suppress(yaml.YAMLError):
        if "playbooks" in edited and _entries_in(edited) == expected:
            return edited
    raise ReviewError("The playbook cannot be edited without changing its other entries. Remove the entry by hand.")


def comments_above_entries(text: str) -> list[str]:
    """Return, for each entry, the comment on the line above it, or an empty text."""
    lines = ["", *text.splitlines()]  # shifted by one, so that lines[n] is the line above line n
    above = [lines[span.start].strip() for span in _lines_of_entries(text)]
    return [line[1:].strip() if line.startswith("#") else "" for line in above]


def _lines_of_entries(text: str) -> list[range]:
    root = yaml.compose(text, TextLoader)
    if not isinstance(root, yaml.MappingNode):
        return []
    lists = [value for key, value in root.value if key.value == "playbooks"]
    entries = lists[0].value if lists and isinstance(lists[0], yaml.SequenceNode) else []
    return [range(entry.start_mark.line, _last_line(entry) + 1) for entry in entries]


def _last_line(node: yaml.Node) -> int:
    """Return the last line of a node's content. A block's own end mark would include the comments after it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        parts = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        return max(map(_last_line, parts))
    ends_at_start_of_next_line = node.end_mark.column == 0  # as a text after `|` does
    return int(node.end_mark.line - ends_at_start_of_next_line)


def _append_with_editor(source: str, old_count: int, entries: list[dict[str, Any]], comment: str) -> str:
    indent = _indent_of_dashes(source) if old_count else _DEFAULT_INDENT
    editor = _make_editor(indent)
    content = editor.load(source) or editor.load(f"{source}playbooks:\n")
    if not old_count:
        content["playbooks"] = CommentedSeq()
    sequence = content["playbooks"]
    sequence.fa.set_block_style()
    sequence.extend(_as_nodes(editor, entries))
    sequence.yaml_set_comment_before_after_key(old_count, before=comment, indent=indent)

    # Comments that closed the file stay where they were, above ours.
    comments_above_new_entries = sequence.ca.items[old_count][1]  # `ca` is where ruamel keeps comments
    comments_above_new_entries[:0] = [*content.ca.end, *sequence.ca.end]
    content.ca.end = []
    sequence.ca.end = []

    edited = io.StringIO()
    editor.dump(content, edited)
    return edited.getvalue()


def _indent_of_dashes(source: str) -> int:
    _, _, indent = load_yaml_guess_indent(source, yaml=_make_editor(0))
    return int(indent or 0)


def _make_editor(indent: int) -> YAML:
    """Make a round-trip YAML editor that puts a list's dashes at this indent."""
    editor = YAML()
    editor.Resolver = _TextResolver
    editor.preserve_quotes = True
    editor.width = 4096  # so that it folds no long line
    editor.indent(mapping=2, sequence=indent + 2, offset=indent)
    return editor


def _entries_in(text: str) -> list[Any]:
    return list((yaml.load(text, TextLoader) or {}).get("playbooks") or ())


def _as_nodes(editor: YAML, entries: list[dict[str, Any]]) -> list[CommentedMap]:
    """Convert entries to the editor's nodes. PyYAML writes them first, as it quotes texts like `null` and `007`."""
    return list(editor.load(yaml.safe_dump(entries, sort_keys=False, allow_unicode=True, default_flow_style=None)))
