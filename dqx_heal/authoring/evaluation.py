"""Measures precision and recall on the user's own data: damage good rows, heal them in scratch tables, and compare."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from pyspark.sql import types as T

from dqx_heal.authoring.damage import Check, damage_rows, shorten_lists
from dqx_heal.authoring.scores import EvaluatedRow, Repair, Truth, score_outcomes
from dqx_heal.authoring.scratch import write_scratch_project
from dqx_heal.errors import ReviewError
from dqx_heal.healing.propose.table_facts import table_facts
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import Types, column, row_as_text
from dqx_heal.model.base import TextRow
from dqx_heal.model.reasons.words import MASK
from dqx_heal.model.sql_quoting import quoted
from dqx_heal.model.status import HELD, MERGED, WAITING
from dqx_heal.model.suggestion import first_choices, suggestions_of
from dqx_heal.quality.check_sources import list_checks

MAX_ROWS = 50_000
_SAMPLE_FILE, _CHECKS_FILE = "sample.parquet", "checks.yaml"


class _ChecksDumper(yaml.SafeDumper):
    """Writes a decimal as DQX does."""


_ChecksDumper.add_representer(Decimal, lambda dumper, number: dumper.represent_dict({"__decimal__": str(number)}))


@dataclass(frozen=True)
class DamagedSample:
    """Damaged rows of the target, and checks whose allowed lists each lack a true value."""

    truth: Truth
    checks: list[Check]


def damage_sample(view: DatasetView, rows: int, seed: int, share: float) -> DamagedSample:
    random = Random(seed)
    good_by_key = untouched_rows(view, min(rows, MAX_ROWS))
    good = list(good_by_key.values())
    undamaged_columns = {*view.dataset.key, view.dataset.sequence_by}
    columns = [
        name for name, kind in _types(view).items() if name not in undamaged_columns and isinstance(kind, T.AtomicType)
    ]
    damaged = damage_rows(good, columns, share, random)
    if damaged == good:
        raise ReviewError(f"{view.name} has too few rows that passed by themselves, or no column besides its key.")
    checks, unlisted = shorten_lists(list_checks(view.project, view.name, view.session).checks, good, random)
    return DamagedSample(Truth(good_by_key, dict(zip(good_by_key, damaged, strict=True)), unlisted), checks)


def untouched_rows(view: DatasetView, count: int) -> dict[str, TextRow]:
    """Return rows of the target that no heal changed, by the text of their key."""
    rows = view.target.table.read()
    if "agent_curated" in rows.columns:
        rows = rows.where(~column("agent_curated").eqNullSafe(True))
    keyed = rows.select(view.target.key_text().alias("key"), row_as_text(_types(view)).alias("cells")).head(count)
    return {_normalise_key(key): cells for key, cells in sorted(keyed, key=lambda row: row["key"])}


def write_damaged_project(view: DatasetView, sample: DamagedSample, folder: Path, with_model: bool) -> None:
    """Write a scratch project whose source is the damaged sample."""
    types = _types(view)
    schema = pa.schema(dict.fromkeys(types, pa.string()))
    pq.write_table(pa.Table.from_pylist(list(sample.truth.damaged.values()), schema), folder / _SAMPLE_FILE)
    settings: dict[str, Any] = {
        "source": _SAMPLE_FILE,
        "schema": ", ".join(f"{quoted(name)} {kind.simpleString()}" for name, kind in types.items()),
        # The scratch project has no `rename` or `transform` to follow, so each sensitive column is named.
        "sensitive": [name for name in types if view.dataset.is_sensitive(name)],
    }
    if sample.truth.unlisted:
        (folder / _CHECKS_FILE).write_text(yaml.dump(sample.checks, Dumper=_ChecksDumper), encoding="utf-8")
        settings["checks"] = _CHECKS_FILE
    if with_model:
        table = table_facts(view)
        settings |= {"description": table.description, "column_descriptions": dict(table.column_descriptions)}
    write_scratch_project(view, folder, settings, with_model)


def score_heal(scratch: DatasetView, truth: Truth) -> Row:
    """Score what the heal of the scratch project did."""
    result = {"dataset": scratch.name, **score_outcomes(truth, list(_outcomes(scratch)))}
    unlisted = {name: MASK if scratch.dataset.is_sensitive(name) else value for name, value in truth.unlisted.items()}
    return result | {"unlisted": unlisted}


def _types(view: DatasetView) -> Types:
    return {name: kind for name, kind in view.target.types.items() if name != INGESTED_AT}


def _normalise_key(key: str) -> str:
    """Write a key's JSON in one way, so that the target's and the queue's texts can be compared."""
    return json.dumps(json.loads(key))


def _outcomes(scratch: DatasetView) -> Iterator[EvaluatedRow]:
    for row in scratch.tables.queue.read_full_rows():
        changes = [*row["history"], *(row["proposed"] or ())] if row["status"] in (MERGED, HELD) else []
        repairs = {}
        for change in changes:
            for name, value in dict(change["cells"] or {}).items():
                repairs[name] = Repair(value, _source(change), change["confidence"])
        suggestions = first_choices(suggestions_of(row)) if row["status"] in WAITING else []
        suggested = {name: value for suggestion in suggestions for name, value in suggestion.cells.items()}
        yield EvaluatedRow(_normalise_key(row["key"]), row["status"] == MERGED, repairs, suggested)


def _source(change: Row) -> str:
    return f"probe: {change['method']}" if change["source"] == "probe" else str(change["source"])
