"""Adding entries to a playbook's text, keeping its comments, its quotes and each value as it was typed."""

import io
import re
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.util import load_yaml_guess_indent

from dqx_heal.errors import ReviewError
from dqx_heal.settings.documents import TextLoader

_MARK = "\ufeff"


class _AsTyped(VersionedResolver):
    """Takes nothing for a number or a truth value, which would be written back in another spelling."""

    @property
    def versioned_resolver(self) -> dict[str, list[tuple[str, re.Pattern[str]]]]:
        return {"": [("tag:yaml.org,2002:null", re.compile("^$"))]}


def _editor(dashes_at: int) -> YAML:
    editor = YAML()
    editor.Resolver, editor.preserve_quotes, editor.width = _AsTyped, True, 4096
    editor.indent(mapping=2, sequence=dashes_at + 2, offset=dashes_at)
    return editor


def appended(text: str, entries: list[dict[str, Any]], comment: str) -> str:
    """The text with the entries at the end of its list, under the comment."""
    plain = text.removeprefix(_MARK).replace("\r\n", "\n")
    plain += "\n" if plain and not plain.endswith("\n") else ""
    old = _entries_in(plain)
    dashes_at = (load_yaml_guess_indent(plain, yaml=_editor(0))[2] or 0) if old else 2
    editor = _editor(dashes_at)
    content = editor.load(plain) or editor.load(f"{plain}playbooks:\n")
    listed = content["playbooks"] = content["playbooks"] if old else CommentedSeq()
    listed.fa.set_block_style()
    listed.extend(_parsed(editor, entries))
    listed.yaml_set_comment_before_after_key(len(old), before=" ".join(comment.split()), indent=dashes_at)
    listed.ca.items[len(old)][1][:0] = [*content.ca.end, *listed.ca.end]  # closing comments stay where they were
    content.ca.end, listed.ca.end = [], []
    editor.dump(content, written := io.StringIO())
    if _entries_in(written.getvalue())[: len(old)] != old:
        raise ReviewError("The playbook cannot be edited without changing what it says. Add the entry by hand.")
    result = _MARK * text.startswith(_MARK) + written.getvalue()
    return result.replace("\n", "\r\n") if "\r\n" in text else result


def _entries_in(text: str) -> list[Any]:
    return list((yaml.load(text, TextLoader) or {}).get("playbooks") or ())


def _parsed(editor: YAML, entries: list[dict[str, Any]]) -> list[CommentedMap]:
    """By way of text, in which a value that only looks like null or a number is quoted."""
    return list(editor.load(yaml.safe_dump(entries, sort_keys=False, allow_unicode=True, default_flow_style=None)))
