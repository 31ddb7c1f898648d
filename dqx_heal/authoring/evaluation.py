"""Precision and recall on the user's own data: spoil good rows, heal them in scratch tables, compare."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq

from dqx_heal.authoring.damage import damaged
from dqx_heal.authoring.scratch import write_scratch_project
from dqx_heal.errors import ReviewError
from dqx_heal.fixes.samples import Text
from dqx_heal.fixes.shapes import as_number
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.tables import Row
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import column, row_as_text
from dqx_heal.model.sql import quoted
from dqx_heal.model.status import HELD, MERGED
from dqx_heal.review.rows import current_cells, proposed_cells

MAX_ROWS = 50_000
DAMAGED_SHARE = 0.15
BANDS = ((0.95, "0.95 and up"), (0.9, "0.90 to 0.95"), (0.8, "0.80 to 0.90"), (0.0, "below 0.80"))


@dataclass(frozen=True)
class Truth:
    rows: dict[str, Text]  # by key text
    damaged: set[str]


def prepare(view: DatasetView, folder: Path, rows: int, seed: int) -> Truth:
    """Write a scratch project whose source is a sample of the target, with one checked cell spoilt in some rows."""
    target, random = view.target, Random(seed)
    types = {name: kind for name, kind in target.types.items() if name != INGESTED_AT}
    good = target.table.read()
    if "agent_curated" in good.columns:
        good = good.where(~column("agent_curated").eqNullSafe(True))
    sample = dict(
        sorted((r[0], r[1]) for r in good.select(target.key_text(), row_as_text(types)).head(min(rows, MAX_ROWS)))
    )
    checked = {name for signature in view.checks_for(target.types).signatures.values() for name in signature.columns}
    columns = sorted(checked & set(types) - {*view.dataset.key, view.dataset.sequence_by})
    spoilt = {key: dict(row) for key, row in sample.items()}
    for row in random.sample(list(spoilt.values()), round(DAMAGED_SHARE * len(spoilt))):
        if filled := [name for name in columns if row[name]]:
            name = random.choice(filled)
            row[name] = damaged(row[name], random)
    if spoilt == sample:
        raise ReviewError(
            f"{view.name} has too few rows that passed by themselves, or no checked column besides its key."
        )
    pq.write_table(
        pa.Table.from_pylist(list(spoilt.values()), pa.schema(dict.fromkeys(types, pa.string()))),
        folder / "sample.parquet",
    )
    schema = ", ".join(f"{quoted(name)} {kind.simpleString()}" for name, kind in types.items())
    write_scratch_project(view, folder, {"source": "sample.parquet", "schema": schema}, with_model=True)
    return Truth(sample, {key for key in sample if spoilt[key] != sample[key]})


def _same(a: str | None, b: str | None) -> bool:
    return a == b or (as_number(a) is not None and as_number(a) == as_number(b) and "." in f"{a}{b}")


def score(scratch: DatasetView, truth: Truth) -> Row:
    """Held fixes are scored under their band too, so that a lower threshold can be judged."""
    tallies: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    caught = 0
    for row in scratch.tables.queue.table.stream("SELECT * FROM {table}"):
        key = json.dumps(json.loads(row["key"]), separators=(",", ":"), ensure_ascii=False)
        caught += key in truth.damaged
        changes = [change for change in (*row["history"], *(row["proposed"] or ())) if change["cells"]]
        if row["status"] not in (MERGED, HELD) or not changes:
            continue
        cells = current_cells(row) | proposed_cells(row)
        verdict = "right" if all(_same(cells[name], value) for name, value in truth.rows[key].items()) else "wrong"
        band = next(name for floor, name in BANDS if min(change["confidence"] for change in changes) >= floor)
        source = "+".join(sorted({c["source"] if c["source"] != "probe" else f"probe: {c['method']}" for c in changes}))
        for group in [("band", band), *([("all", "merged"), ("source", source)] if row["status"] == MERGED else [])]:
            tallies[group][verdict] += 1
    scores = [
        {
            "by": by,
            "name": name,
            "fixed": t.total(),
            "precision": round(t["right"] / t.total(), 3),
            "recall": round(t["right"] / max(caught, 1), 3),
        }
        for (by, name), t in sorted(tallies.items())
    ]
    return {
        "dataset": scratch.name,
        "rows": len(truth.rows),
        "damaged": len(truth.damaged),
        "caught": caught,
        "scores": scores,
    }
