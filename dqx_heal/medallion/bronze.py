"""Bronze: each new file, once, as text, with where and when it came from."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce
from pathlib import Path

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.errors import SourceError, first_line
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.records import now
from dqx_heal.lakehouse.session import from_environment, shares_our_disk
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import Types, column, row_as_text, types_of
from dqx_heal.medallion.contract import as_note, conform, source_names, stored_contract
from dqx_heal.medallion.ingest_records import Contract
from dqx_heal.medallion.silver import gate_input, refined
from dqx_heal.model.stage_report import Report
from dqx_heal.quality.sources import list_checks, words_in
from dqx_heal.settings.dataset import SparkSource
from dqx_heal.sources.files import File, list_files, read_file

SOURCE, DIGEST = "_source", "_source_digest"


@dataclass(frozen=True)
class Delivery:
    source: str
    digest: str
    rows: DataFrame
    types: Types


def deliveries_taken(view: DatasetView) -> list[tuple[datetime, str, str]]:
    """Time, source and digest of each delivery, oldest first. Bronze itself is the record."""
    fields = f"{INGESTED_AT} AS taken, {SOURCE}, {DIGEST}"
    found = view.tables.bronze.query(f"SELECT DISTINCT {fields} FROM {{table}}")
    return sorted((row["taken"], row[SOURCE], row[DIGEST]) for row in found)


def _new_files(view: DatasetView) -> list[tuple[str, File]]:
    """With their names in Bronze. A file that is saved anew with other content is a new delivery."""
    taken = {source: digest for _, source, digest in deliveries_taken(view)}
    files = list_files(view.project.path(str(view.dataset.source)), view.session)
    named = [(file.path.removeprefix(f"{view.project.root}/"), file) for file in files]
    return [(name, file) for name, file in named if taken.get(name) != file.digest]


def has_new_files(view: DatasetView) -> bool:
    return isinstance(view.dataset.source, SparkSource) or bool(view.dataset.source and _new_files(view))


def bronze(view: DatasetView, writer: Writer) -> Report:
    if view.dataset.source is None:
        return Report(summary="this dataset has no source")
    taken = deliveries_taken(view)
    with tempfile.TemporaryDirectory() as spool:
        fresh = list(_new_deliveries(view, {source: digest for _, source, digest in taken}, Path(spool)))
        if not fresh:
            return Report(summary="no new files")
        view.start_engine(view.project.path(source) if isinstance(source := view.dataset.source, str) else "unknown")
        start = max([now(), *(moment + timedelta(seconds=1) for moment, _, _ in taken[-1:])])
        ignored = _append(view, writer, fresh, start)
    report = Report(
        summary=f"{len(fresh)} new",
        counts={"deliveries": len(fresh)},
        tables={"sources": [{"source": d.source} for d in fresh]},
    )
    return report.expect("no_new_columns", not ignored, f"kept in Bronze only: {', '.join(ignored)} (see new_columns)")


def _new_deliveries(view: DatasetView, taken: dict[str, str], spool: Path) -> Iterator[Delivery]:
    dataset = view.dataset
    if isinstance(dataset.source, SparkSource):
        if (snapshot := _snapshot(view, dataset.source)).digest != taken.get(snapshot.source):
            yield snapshot
        return
    for name, file in _new_files(view):
        expected = [*source_names(dataset, dataset.key), *stored_contract(view)]
        shared = spool if shares_our_disk(view.project) else None
        yield Delivery(name, file.digest, *read_file(view.session(), file.path, dataset.encoding, expected, shared))


def _snapshot(view: DatasetView, source: SparkSource) -> Delivery:
    reader = (
        view.session().read.format(source.format).options(**{k: from_environment(v) for k, v in source.options.items()})
    )
    name = f"{source.format}:{source.path or source.options.get('dbtable', view.name)}"
    try:
        rows = reader.load(view.project.path(source.path) if source.path else None)
        types = types_of(rows.schema)
        total = F.sum(F.xxhash64(F.to_json(row_as_text(types))).cast("decimal(38,0)"))
        return Delivery(name, str(rows.agg(total).collect()[0][0]), rows, types)
    except PySparkException as error:
        raise SourceError(f"Cannot read the source {name}: {first_line(error)}") from error


def _append(view: DatasetView, writer: Writer, deliveries: list[Delivery], start: datetime) -> list[str]:
    """Every delivery is held against the contract and the checks before any is written. Returns the ignored columns."""
    contract = stored_contract(view)
    spellings = [*words_in(list_checks(view.project, view.name, view.session)), *view.dataset.key]
    spellings += filter(None, [view.dataset.sequence_by])
    frames = []
    for index, delivery in enumerate(deliveries):
        names, contract = conform(view.dataset, contract, delivery.types, spellings, delivery.source)
        spellings += names.values()
        cells = [to_text(column(f.name), f.dataType).alias(names[f.name]) for f in delivery.rows.schema]
        origin = {SOURCE: delivery.source, DIGEST: delivery.digest, INGESTED_AT: start + timedelta(microseconds=index)}
        frames.append(delivery.rows.select(*cells).withColumns({name: F.lit(value) for name, value in origin.items()}))
    rows = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)
    gate_input(view, refined(view, rows, contract))
    writer.fence()
    if (known := view.tables.journal.latest(Contract)) is None or known.columns != as_note(contract).columns:
        writer.note(as_note(contract))
    created = {} if view.tables.bronze.exists() else {"delta.appendOnly": "true"}
    view.tables.bronze.write(rows, mergeSchema="true", **created)
    return [name for name in rows.columns if name not in (*contract, SOURCE, DIGEST, INGESTED_AT)]
