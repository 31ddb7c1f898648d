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


class ChecksLoader(TypedLoader):
    """Reads arguments as DQX does, so that `negate: yes` is true, but keeps a column called `no` as a name."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # The parent class turns every key into text, so first note the keys that are tagged as numbers or booleans.
        typed_keys = {key.value: self.construct_object(copy(key)) for key, _ in node.value if key.tag in _NON_TEXT_TAGS}
        for key, value in node.value:
            is_unquoted = isinstance(value, yaml.ScalarNode) and not value.style
            if is_unquoted and key.value not in _ALWAYS_TEXT:  # give it the type that standard YAML would
                as_unquoted = (True, False)  # PyYAML's `implicit` flags, for a plain and for a quoted scalar
                value.tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, value.value, as_unquoted)
        return {typed_keys.get(key, key): value for key, value in super().construct_mapping(node, deep).items()}


ChecksLoader.yaml_implicit_resolvers = {None: [*TypedLoader.yaml_implicit_resolvers[None]]}
ChecksLoader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^(-?\.inf|\.nan)$"), None)


def read_checks_file(path: str) -> Document:
    raw = read_bytes(path)
    if raw is None:
        raise ChecksError(f"{path}: the checks file does not exist.")
    try:
        return Document(path, raw, _with_decimals(_content(path, raw)))
    except InvalidOperation as error:
        raise ChecksError(f"{path}: a __decimal__ is not a number.") from error
    except SettingsError as error:
        if re.search(rb"[:\-\[,]\s*\{\{", raw):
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
