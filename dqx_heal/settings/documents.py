"""Hand-typed YAML and JSON: read without YAML's guesses, with errors that name file and line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from dqx_heal.errors import SettingsError
from dqx_heal.settings.volumes import open_file

Place = Sequence[str | int]
M = TypeVar("M", bound=BaseModel)


class TextLoader(yaml.CSafeLoader):
    """Keeps every scalar but null as typed, so `NO` is not false and `007` is not 7."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} appears twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
            if key.value != "<<":
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def _resolve(loader: type[TextLoader], tag: str, pattern: str) -> None:
    loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"^(?:{pattern})$"), None)


_resolve(TextLoader, "null", "~|null|Null|NULL|")
_resolve(TextLoader, "merge", "<<")


class TypedLoader(TextLoader):
    """Also reads the booleans, numbers and dates that DQX arguments need, in their plain spelling only."""

    yaml_implicit_resolvers = {None: [*TextLoader.yaml_implicit_resolvers[None]]}


_resolve(TypedLoader, "bool", "true|True|TRUE|false|False|FALSE")
_resolve(TypedLoader, "int", "-?(0|[1-9][0-9]*)")
_resolve(TypedLoader, "float", r"-?[0-9]+\.[0-9]+([eE][-+][0-9]+)?")
_resolve(TypedLoader, "timestamp", r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)?)?")


def read_bytes(path: str) -> bytes | None:
    """A file's content, or None if there is none."""
    try:
        with open_file(path) as file:
            return file.read()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None


@lru_cache(maxsize=16)
def _load(raw: bytes, loader: type[TextLoader]) -> Any:
    """Hundreds of datasets may share one checks file."""
    return yaml.load(raw, loader)


@dataclass(frozen=True)
class Document:
    path: str
    raw: bytes
    content: Any

    @classmethod
    def read(cls, path: str, loader: type[TextLoader] = TextLoader) -> "Document | None":
        raw = read_bytes(path)
        return None if raw is None else cls.of(path, raw, loader)

    @classmethod
    def of(cls, path: str, raw: bytes, loader: type[TextLoader] = TextLoader) -> "Document":
        try:
            return cls(path, raw, _load(raw, loader))  # type: ignore[arg-type]
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise SettingsError(f"{path}:{line}: {error.problem}") from error
        except (yaml.YAMLError, ValueError) as error:
            raise SettingsError(f"{path}: not readable as UTF-8 YAML: {error}") from error

    def at(self, place: Place) -> str:
        """`FILE:LINE` of the deepest part of `place` that the file has."""
        try:
            node = yaml.compose(self.raw, TextLoader)
        except yaml.YAMLError:  # some JSON is no YAML
            return self.path
        line = 0
        for part in place:
            if isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == part:
                        node, line = value, key.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
        return f"{self.path}:{line + 1}"

    def parse(self, model: type[M], content: Any) -> M:
        try:
            return model.model_validate(content)
        except ValidationError as error:
            problems = (f"{self.at(e['loc'])}: {_name(e['loc'])}{_cause(e)}" for e in error.errors())
            raise SettingsError("\n".join(problems)) from error


def _name(place: Place) -> str:
    parts = [f"entry {part + 1}" if isinstance(part, int) else part for part in place if "[" not in str(part)]
    return f"{', '.join(parts)}: " if parts else ""


def _cause(error: Any) -> str:
    plain = {"extra_forbidden": "unknown field", "missing": "this field is required"}
    return plain.get(error["type"]) or str(error["msg"]).removeprefix("Value error, ")
