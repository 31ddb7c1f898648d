"""`{{ name }}` in a check. DQX leaves one that it cannot fill in place, and the check may then pass every row."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from dqx_heal.quality.functions import QUERY

PLACEHOLDER = re.compile(r"\{\{([^}]*)\}\}")
Place = tuple[str | int, ...]


def filled(value: Any, variables: Mapping[str, str]) -> Any:
    """As DQX fills them: in every text but a key, and only once."""
    if isinstance(value, str):
        return PLACEHOLDER.sub(lambda found: variables.get(found[1].strip("{ \t"), found[0]), value)
    if isinstance(value, dict):
        return {key: filled(item, variables) for key, item in value.items()}
    return [filled(item, variables) for item in value] if isinstance(value, list) else value


def unfilled(check: dict[str, Any], references: Collection[str]) -> Iterator[tuple[str, Place]]:
    """Each placeholder with its place, except the tables of a `sql_query`, which DQX fills as it runs."""
    for text, place in _texts(check, ()):
        tables = []
        if place == ("check", "arguments", QUERY) and check["check"].get("function") == "sql_query":
            tables = [check["check"]["arguments"].get("input_placeholder", "input_view"), *references]
        yield from ((name, place) for name in map(str.strip, PLACEHOLDER.findall(text)) if name not in tables)


def _texts(value: Any, place: Place) -> Iterator[tuple[str, Place]]:
    if isinstance(value, str):
        yield value, place
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*place, key))


def as_plain_sql(query: str) -> str:
    """A `sql_query` with a name for each of its placeholders, so that it can be parsed."""
    return PLACEHOLDER.sub("placeholder", query)
