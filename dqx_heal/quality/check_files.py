"""Reads a YAML or JSON file of checks to the same values as DQX would."""

import json
import re
from contextlib import suppress
from copy import copy
from decimal import Decimal, InvalidOperation
from typing import Any

import yaml

from dqx_heal.errors import ChecksError, SettingsError
from dqx_heal.quality.functions import FLAGGED, NAMES_COLUMNS
from dqx_heal.settings.documents import Document, TypedLoader, read_bytes

_ALWAYS_TEXT = ("name", "msg", "regex", "country", "language", "ref_df_name", *FLAGGED, *NAMES_COLUMNS)
_NON_TEXT_TAGS = [f"tag:yaml.org,2002:{kind}" for kind in ("int", "float", "bool")]
_UNQUOTED_VARIABLE = re.compile(rb"[:\-\[,]\s*\{\{")  # `limit: {{ most }}`, which YAML takes for a mapping


class ChecksLoader(TypedLoader):
    """Gives a check's arguments the types that DQX would, but keeps names and listed codes as text.

    DQX reads standard YAML. Our parent class reads all keys as text, and types only plain spellings such as `true`.

        YAML           TypedLoader    Standard YAML  This class
        negate: yes    "yes"          True           True
        column: no     "no"           False          "no"
        allowed: [NO]  ["NO"]         [False]        ["NO"]
        {1: a}         {"1": "a"}     {1: "a"}       {1: "a"}
    """

    # A list of its own, so that the pattern which is added below does not reach the parent class.
    yaml_implicit_resolvers = {None: [*TypedLoader.yaml_implicit_resolvers[None]]}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # Build the number and boolean keys before the parent makes them text, as in {"1": 1}. PyYAML caches what it
        # builds from a node, so it gets a copy: the parent must still get text from the original.
        typed_keys = {key.value: self.construct_object(copy(key)) for key, _ in node.value if key.tag in _NON_TEXT_TAGS}
        for key, value in node.value:
            is_unquoted = isinstance(value, yaml.ScalarNode) and not value.style
            if is_unquoted and key.value not in _ALWAYS_TEXT:
                value.tag = _standard_tag(value.value)
        with_text_keys = super().construct_mapping(node, deep)
        return {typed_keys.get(key, key): value for key, value in with_text_keys.items()}


# For a list such as `[0, .inf]`, whose items `construct_mapping` does not see.
ChecksLoader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^(-?\.inf|\.nan)$"), None)


def _standard_tag(text: str) -> str:
    """Return the tag, which names the type, that standard YAML gives to this text without quotes."""
    as_unquoted = (True, False)  # PyYAML's `implicit` flags, for a plain and for a quoted scalar
    tag: str = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, as_unquoted)
    return tag


def read_checks_file(path: str) -> Document:
    raw = read_bytes(path)
    if raw is None:
        raise ChecksError(f"{path}: the checks file does not exist.")
    try:
        return Document(path, raw, _with_decimals(_content(path, raw)))
    except InvalidOperation as error:
        raise ChecksError(f"{path}: a __decimal__ is not a number.") from error
    except SettingsError as error:
        if _UNQUOTED_VARIABLE.search(raw):
            raise ChecksError(f'{error}. A value that starts with a variable needs quotes: "{{{{ name }}}}"') from error
        raise


def _content(path: str, raw: bytes) -> Any:
    """Parse the file. YAML would misread JSON's `1e-05` and emoji, but gives the better message for broken JSON."""
    if path.lower().endswith(".json"):
        with suppress(ValueError):
            return json.loads(raw)
    return Document.of(path, raw, ChecksLoader).content


def _with_decimals(value: Any) -> Any:
    """Turn each `{__decimal__: ...}`, which is how DQX saves a decimal, back into one."""
    if isinstance(value, dict):
        if list(value) == ["__decimal__"]:
            return Decimal(str(value["__decimal__"]))
        return {key: _with_decimals(item) for key, item in value.items()}
    return [_with_decimals(item) for item in value] if isinstance(value, list) else value
