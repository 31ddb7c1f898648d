"""Variables in checks, written `{{ name }}`. DQX leaves an unset one unfilled, so its check may pass any row."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from dqx_heal.quality.functions import QUERY

PLACEHOLDER = re.compile(r"\{\{([^}]*)\}\}")
KeyPath = tuple[str | int, ...]  # the keys and indexes that lead to a value inside a check


def fill_variables(value: Any, variables: Mapping[str, str]) -> Any:
    """Fill in the variables as DQX does: in every text that is no key, and only once."""
    if isinstance(value, str):
        return PLACEHOLDER.sub(lambda match: variables.get(match[1].strip("{ \t"), match[0]), value)
    if isinstance(value, dict):
        return {key: fill_variables(item, variables) for key, item in value.items()}
    return [fill_variables(item, variables) for item in value] if isinstance(value, list) else value


def unfilled_variables(check: dict[str, Any], references: Collection[str]) -> Iterator[tuple[str, KeyPath]]:
    """Yield each variable that is left, with its key path. The tables of a `sql_query` are filled later, by DQX."""
    for text, key_path in _texts(check, ()):
        tables = []
        if key_path == ("check", "arguments", QUERY) and check["check"].get("function") == "sql_query":
            tables = [check["check"]["arguments"].get("input_placeholder", "input_view"), *references]
        for name in map(str.strip, PLACEHOLDER.findall(text)):
            if name not in tables:
                yield name, key_path


def _texts(value: Any, key_path: KeyPath) -> Iterator[tuple[str, KeyPath]]:
    if isinstance(value, str):
        yield value, key_path
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, (*key_path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _texts(item, (*key_path, index))


def as_plain_sql(query: str) -> str:
    """Replace each placeholder of a `sql_query` with a name, so that the query can be parsed."""
    return PLACEHOLDER.sub("placeholder", query)
