"""Reads the YAML and JSON files that people write, and reports each mistake with its file and line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from dqx_heal.errors import SettingsError
from dqx_heal.settings.volumes import open_file

KeyPath = Sequence[str | int]  # the keys and list indexes that lead to a value
M = TypeVar("M", bound=BaseModel)


class TextLoader(yaml.CSafeLoader):
    """Reads every value except null as text, so that `NO` does not become false, nor `007` the number 7."""

    # PyYAML's patterns that give unquoted text a type, by its first character. Those under None apply to any text.
    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuse a key that appears twice, and read all keys as text."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} appears twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
            if key.value != "<<":  # YAML's key for merging in another mapping
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def _add_type(loader: type[TextLoader], tag: str, pattern: str) -> None:
    """Make the loader read unquoted text that matches `pattern` as the YAML type `tag`."""
    loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"^(?:{pattern})$"), None)


_add_type(TextLoader, "null", "~|null|Null|NULL|")
_add_type(TextLoader, "merge", "<<")


class TypedLoader(TextLoader):
    """Also reads the booleans, numbers and dates that DQX arguments need, in their plain spelling only."""

    yaml_implicit_resolvers = {None: [*TextLoader.yaml_implicit_resolvers[None]]}  # a copy, to add to


_add_type(TypedLoader, "bool", "true|True|TRUE|false|False|FALSE")
_add_type(TypedLoader, "int", "-?(0|[1-9][0-9]*)")
_add_type(TypedLoader, "float", r"-?[0-9]+\.[0-9]+([eE][-+][0-9]+)?")
_add_type(TypedLoader, "timestamp", r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)?)?")


def read_bytes(path: str) -> bytes | None:
    """Return a file's content, or None if there is no such file."""
    try:
        with open_file(path) as file:
            return file.read()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None


@lru_cache(maxsize=16)
def _load(raw: bytes, loader: type[TextLoader]) -> Any:
    """Parse YAML. The result is cached, because hundreds of datasets may share one checks file."""
    return yaml.load(raw, loader)


@dataclass(frozen=True)
class Document:
    """A parsed file. It keeps its bytes, to find the line of a value later."""

    path: str
    raw: bytes
    content: Any

    @classmethod
    def read(cls, path: str, loader: type[TextLoader] = TextLoader) -> "Document | None":
        """Read and parse a file, or return None if it does not exist."""
        raw = read_bytes(path)
        return None if raw is None else cls.of(path, raw, loader)

    @classmethod
    def of(cls, path: str, raw: bytes, loader: type[TextLoader] = TextLoader) -> "Document":
        """Parse bytes that were read from `path`."""
        try:
            return cls(path, raw, _load(raw, loader))  # type: ignore[arg-type]
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise SettingsError(f"{path}:{line}: {error.problem}") from error
        except (yaml.YAMLError, ValueError) as error:
            raise SettingsError(f"{path}: not readable as UTF-8 YAML: {error}") from error

    def at(self, key_path: KeyPath) -> str:
        """Return `FILE:LINE` of a value. If the file lacks it, return that of its nearest parent."""
        try:
            node = yaml.compose(self.raw, TextLoader)
        except yaml.YAMLError:  # not all JSON is valid YAML
            return self.path
        line = 0
        for part in key_path:
            if isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == part:
                        node = value
                        line = key.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
        return f"{self.path}:{line + 1}"

    def parse(self, model: type[M], content: Any) -> M:
        """Validate `content` as `model`. The error lists every problem, each with its line."""
        try:
            return model.model_validate(content)
        except ValidationError as error:
            problems = [f"{self.at(problem['loc'])}: {_describe_problem(problem)}" for problem in error.errors()]
            raise SettingsError("\n".join(problems)) from error


def _describe_problem(problem: Any) -> str:
    """Put one of pydantic's errors into words, such as "datasets, orders, kye: unknown field"."""
    rewordings = {"extra_forbidden": "unknown field", "missing": "this field is required"}
    cause = rewordings.get(problem["type"]) or str(problem["msg"]).removeprefix("Value error, ")
    key_path = [part for part in problem["loc"] if "[" not in str(part)]  # the others are pydantic's own names
    names = [f"entry {part + 1}" if isinstance(part, int) else part for part in key_path]
    return f"{', '.join(names)}: {cause}" if names else cause
