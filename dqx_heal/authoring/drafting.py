"""Starting a project from a user's own file, with draft checks from DQX's profiler."""

import json
import re
from pathlib import Path

import yaml
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.errors import SettingsError
from dqx_heal.lakehouse.casts import from_text, to_text
from dqx_heal.lakehouse.session import start_spark
from dqx_heal.lakehouse.text import Types, column
from dqx_heal.model.sql import quoted
from dqx_heal.quality.profiling import draft_checks
from dqx_heal.settings.layered import read_layers
from dqx_heal.settings.project import PROJECT_FILE, Project
from dqx_heal.sources.batches import Reading
from dqx_heal.sources.files import format_of
from dqx_heal.sources.frames import read_frame

_GUESSES = {
    T.LongType(): r"^-?(0|[1-9]\d{0,8})$",
    T.DoubleType(): r"^-?(0|[1-9]\d{0,8})(\.\d{1,6})?$",
    T.DateType(): r"^\d{4}-\d\d-\d\d$",
}


def init_project(file: Path, folder: Path, key: list[str], encoding: str = "utf-8") -> list[Path]:
    """Returns the files written. None that exists is overwritten."""
    if not file.is_file() or not format_of(str(file)):
        raise SettingsError(f"{file} is not a CSV, JSON, JSON Lines or Parquet file.")
    if taken := [name for name in (PROJECT_FILE, "checks.yaml") if (folder / name).exists()]:
        raise SettingsError(f"{folder / taken[0]} exists already.")
    resolved, root = file.resolve(), folder.resolve()
    source = str(resolved.relative_to(root) if resolved.is_relative_to(root) else resolved)
    files = _from_layers(file, source) if _is_layered(file) else _from_data(resolved, source, key, encoding)
    (folder / "playbooks").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in files]


def _is_layered(file: Path) -> bool:
    try:
        return (
            file.stat().st_size < 1_000_000 and {"catalog", "schemas", "tables"} <= json.loads(file.read_bytes()).keys()
        )
    except (ValueError, AttributeError):
        return False


def _dump(content: object, comment: str) -> str:
    return f"# {comment}\n" + yaml.safe_dump(
        content, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110
    )


def _from_layers(file: Path, source: str) -> dict[str, str]:
    datasets = {name: dict.fromkeys(("source", "key", "checks")) for name in read_layers(file).datasets()}
    return {
        PROJECT_FILE: _dump({"layers": source, "datasets": datasets}, "Fill in each dataset's source, key and checks.")
    }


def _from_data(file: Path, source: str, key: list[str], encoding: str) -> dict[str, str]:
    rows = read_frame(str(file), Reading(encoding, key), lambda: start_spark(Project()))
    types: Types = {field.name: field.dataType for field in rows.schema}
    rows = rows.select(*[to_text(column(field.name), field.dataType).alias(field.name) for field in rows.schema])
    if unknown := set(key) - set(types):
        raise SettingsError(f"{file} has no column {min(unknown)}; it has {', '.join(types)}.")
    key = key or [_guess_key(rows)]
    types = {**types, **_guess_types(rows.drop(*key))} if format_of(str(file)) == "csv" else types
    name = re.sub(r"\W+", "_", file.stem).strip("_").lower() or "data"
    schema = ", ".join(f"{n if n.isidentifier() else quoted(n)} {kind.simpleString()}" for n, kind in types.items())
    dataset = {"source": source, "encoding": encoding, "schema": schema, "key": key, "checks": "checks.yaml"}
    checks = draft_checks(rows.select(*[from_text(column(n), kind).alias(n) for n, kind in types.items()]), key)
    return {
        PROJECT_FILE: _dump(
            {"playbooks": "playbooks", "datasets": {name: dataset}}, "The key and the types are guesses; confirm them."
        ),
        "checks.yaml": _dump({name: checks}, "Drafts that describe this file. Edit them into what should be true."),
    }


def _guess_key(rows: DataFrame) -> str:
    """The first column that is unique or nearly so, since the file may well have duplicates."""
    total, *distinct = rows.agg(
        F.count("*"), *[F.count_distinct(column(name)) for name in rows.columns[:10]]
    ).collect()[0]
    for name, count in zip(rows.columns, distinct, strict=False):
        if total and count >= 0.9 * total:
            return name
    raise SettingsError("No single column identifies a row. Name the key with --key, once per column.")


def _guess_types(rows: DataFrame) -> Types:
    """Numbers with a leading zero, and long ones, are codes and stay text."""
    guesses = [(name, kind, pattern) for name in rows.columns for kind, pattern in _GUESSES.items()]
    shares = [F.avg(column(name).rlike(pattern).cast("int")) for name, _, pattern in guesses]
    coded = [F.max(column(name).rlike(r"^0\d")) for name, _, _ in guesses]
    found = rows.agg(F.array(*shares), F.array(*coded)).collect()[0] if guesses else ([], [])
    best: dict[str, tuple[float, T.DataType]] = {}
    for (name, kind, _), share, is_code in zip(guesses, *found, strict=True):
        if (share or 0) >= 0.9 and share > best.get(name, (0,))[0] and not is_code:
            best[name] = share, kind
    return {name: kind for name, (_, kind) in best.items()}
