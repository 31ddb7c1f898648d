"""The `bronze` stage: appends each new file to Bronze once, as text, with where and when it came from."""

import tempfile
from collections.abc import Iterable
from functools import reduce
from pathlib import Path

from pyspark.sql import DataFrame

from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.control.records import append_delivery
from dqx_heal.lakehouse.session import shares_our_disk
from dqx_heal.lakehouse.target import RAW
from dqx_heal.lakehouse.text import Types, column, types_of
from dqx_heal.medallion.contract import (
    BRONZE_COLUMNS,
    WorkingContract,
    contract_note,
    current_contract,
    last_recorded_contract,
)
from dqx_heal.medallion.deliveries import Intake, find_new_files
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.gate_progress import gate_progress
from dqx_heal.medallion.ingest_records import FilesPlaced
from dqx_heal.medallion.row_keys import add_row_keys
from dqx_heal.medallion.silver import to_gate_rows, to_silver_rows
from dqx_heal.medallion.spark_errors import hiding_sensitive_values
from dqx_heal.medallion.widening import widen_tables
from dqx_heal.model.base import digest
from dqx_heal.model.stage_report import Report
from dqx_heal.settings.dataset import ROW_KEY, SparkSource
from dqx_heal.sources.frames import SENT_BYTES, Spool

MAX_CAUSES_SHOWN = 20  # further refused files are only named
MAX_NOTICES_SHOWN = 50


def bronze(view: DatasetView, writer: Writer) -> Report:
    """Append the source's new files to Bronze, and widen the tables if `schema` has changed."""
    source = view.dataset.source
    if source is None:
        return Report(summary="this dataset has no source")
    history = DeliveryHistory.load(view)
    files = find_new_files(view, history) if isinstance(source, str) else {}
    if isinstance(source, str) and not files and not _contract_needs_applying(view, history):
        return Report(summary="no new files")
    with tempfile.TemporaryDirectory() as folder, hiding_sensitive_values(view.dataset):
        contract = WorkingContract.of(view, current_contract(view))
        intake = Intake(view, contract, history.next_start(), Spool(Path(folder)), history)
        if isinstance(source, SparkSource):
            intake.take_snapshot(source)
        else:
            intake.take_files(files)
        if intake.deliveries:
            _append_deliveries(view, writer, intake)
        else:
            _note_intake(writer, intake)
            if _contract_needs_applying(view, history):
                view.session()  # building a Column needs a session
                _apply_contract(view, writer, view.tables.bronze.read(), contract.storable_types)
    if note := intake.passed_over_note():  # only now, or a kill could leave a file passed over that Bronze lacks
        writer.note(note)
    return _report(intake)


def has_new_files(view: DatasetView) -> bool:
    """Whether the `bronze` stage may have work: a new file, a Spark source, or a changed `schema`."""
    if not isinstance(view.dataset.source, str):
        return view.dataset.source is not None
    history = DeliveryHistory.load(view)
    return bool(find_new_files(view, history)) or _contract_needs_applying(view, history)


def _contract_needs_applying(view: DatasetView, history: DeliveryHistory) -> bool:
    """Whether `schema` has changed, or a delivery waits at the gate and the settings may have changed under it."""
    if not history.deliveries:
        return False
    progress = gate_progress(view)
    waits_at_gate = any(time > progress.until and time not in progress.held for time in history.deliveries)
    return waits_at_gate or last_recorded_contract(view) != current_contract(view)


def _apply_contract(view: DatasetView, writer: Writer, rows: DataFrame, contract: Types) -> None:
    """Confirm that the checks and the tables suit the contract, widen the tables, and only then record it."""
    silver_rows = to_silver_rows(view.dataset, rows, contract)
    silver_types = types_of(silver_rows.drop(RAW).schema)
    gate_types = types_of(to_gate_rows(view.dataset, silver_rows).drop(RAW).schema)
    view.checks_for(gate_types)  # raises if a check lacks its column
    widen_tables(view, writer, silver_types, gate_types)
    if last_recorded_contract(view) != contract:
        writer.note(contract_note(contract))


def _append_deliveries(view: DatasetView, writer: Writer, intake: Intake) -> None:
    """Append all rows in one commit, so that a file is taken whole or not at all."""
    spark = view.session()
    landing = writer.tables.landing
    is_remote = not shares_our_disk(view.project)
    uses_landing = is_remote and intake.spool.size > SENT_BYTES
    spooled = map(_cells_as_text, intake.spool.sent_to(spark) if is_remote else intake.spool.read_by(spark))
    frames = [_send_through(landing, spooled)] if uses_landing else list(spooled)
    frames += map(_cells_as_text, intake.frames)
    rows = reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), frames)
    if view.dataset.is_keyless and ROW_KEY not in rows.columns:
        rows = add_row_keys(view, intake, rows)
    if intake.deliveries:  # `add_row_keys` may have refused them all
        _apply_contract(view, writer, rows, intake.contract.storable_types)
    _note_intake(writer, intake)
    if intake.deliveries:
        append_delivery(writer.tables.bronze, rows, {"delta.appendOnly": "true"})
    if uses_landing:
        landing.write(landing.read().limit(0), "overwrite")


def _note_intake(writer: Writer, intake: Intake) -> None:
    """Record what later ingests must know about these files: their order, and how they spell numbers and dates."""
    if not (intake.deliveries or intake.refused_places):
        return
    dataset = intake.view.dataset
    gold_transforms = dataset.gold.transform if dataset.gold and dataset.gate_before == "gold" else {}
    settings = [
        contract_note(intake.contract.storable_types).columns,
        dataset.rename,
        dataset.transform,
        gold_transforms,
    ]
    deliveries = [delivery.model_copy(update={"settings_digest": digest(settings)}) for delivery in intake.deliveries]
    writer.note(FilesPlaced(deliveries=deliveries, refused=intake.refused_places))


def _cells_as_text(rows: DataFrame) -> DataFrame:
    cells = [
        column(name) if name in BRONZE_COLUMNS else to_text(column(name), kind).alias(name)
        for name, kind in types_of(rows.schema).items()
    ]
    return rows.select(*cells)


def _send_through(landing: Table, frames: Iterable[DataFrame]) -> DataFrame:
    """Send more rows than memory should hold to a remote Spark, by writing them to a table part by part."""
    for index, rows in enumerate(frames):
        if index == 0:
            landing.write(rows, "overwrite", overwriteSchema="true")
        else:
            landing.write(rows, mergeSchema="true")
    return landing.read()


def _report(intake: Intake) -> Report:
    report = Report(
        summary=f"{len(intake.taken)} new" if intake.taken else "no new files",
        counts={
            "deliveries": len(intake.taken),
            "refused": len(intake.refused),
            "without new rows": len(intake.passed_over),
        },
        tables={
            "sources": [{"source": name} for name in intake.taken],
            "refused files": [{"source": name, "cause": cause} for name, cause in intake.refused.items()],
        },
    )
    ignored = ", ".join(intake.contract.ignored)
    report = report.expect("no_new_columns", not ignored, f"kept in Bronze only: {ignored} (see new_columns)")
    notices = [f"{name}: {notice}" for name, file_notices in intake.notices.items() for notice in file_notices]
    report = report.expect("no_lines_left_out", not notices, _describe_notices(notices))
    return report.expect("files_readable", not intake.refused, _describe_refusals(intake.refused))


def _describe_notices(notices: list[str]) -> str:
    lines = notices[:MAX_NOTICES_SHOWN]
    if len(notices) > MAX_NOTICES_SHOWN:
        lines.append(f"There are {len(notices) - MAX_NOTICES_SHOWN} more. See `_not_a_row` and `_beside` in Bronze.")
    return "\n".join(lines)


def _describe_refusals(causes: dict[str, str]) -> str:
    names = list(causes)
    lines = [f"{name} was not ingested: {causes[name]}" for name in names[:MAX_CAUSES_SHOWN]]
    if further_names := names[MAX_CAUSES_SHOWN:]:
        lines.append(f"Nor were {', '.join(further_names)}.")
    return "\n".join(lines)
