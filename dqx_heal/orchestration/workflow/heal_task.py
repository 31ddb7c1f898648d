"""Heals a group of datasets by walking the catalogue's stages, as Dagster's jobs do."""

import traceback
from collections.abc import Sequence
from functools import partial

from dqx_heal.errors import HealError, PlatformError, first_line
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Mode, Writer
from dqx_heal.model.stage_report import Report
from dqx_heal.orchestration.catalogue import ESTIMATE, GOLD, HEAL, INGEST, Stage
from dqx_heal.orchestration.stage_runner import (
    MAX_PASSES,
    REFUSED_FILES_CHECK,
    effective_mode,
    hide_values_in_errors,
    needs_another_pass,
    prepare_stage,
    run_with_digest,
)

_STAGES_OF_MODE = {"apply": (*HEAL, GOLD), "dry-run": HEAL, "estimate": (ESTIMATE,)}


def heal_group(views: Sequence[DatasetView], mode: Mode, run_id: str) -> None:
    """Ingest and heal each dataset in turn. If any step failed, raise after all have had their turn."""
    failures = []
    for view in views:
        dataset_mode = effective_mode(view.dataset, mode)
        steps = [_ingest, _heal] if view.dataset.source and dataset_mode == "apply" else [_heal]
        for step in steps:
            try:
                step(view, dataset_mode, run_id)
            except Exception as error:
                failures.append(f"{view.name}: {first_line(error)}")
                if not isinstance(error, HealError):
                    traceback.print_exc()
    if failures:
        raise PlatformError("\n".join(failures))


def _ingest(view: DatasetView, mode: Mode, run_id: str) -> None:
    reports = _run_stages(view, INGEST, mode, run_id)  # Gold follows in the heal that comes next
    if refused_files := reports["bronze"].failed_checks.get(REFUSED_FILES_CHECK):
        raise PlatformError(refused_files)


def _heal(view: DatasetView, mode: Mode, run_id: str) -> None:
    for _ in range(MAX_PASSES):
        reports = _run_stages(view, _STAGES_OF_MODE[mode], mode, run_id)
        if not any(needs_another_pass(report.counts) for report in reports.values()):
            return


def _run_stage(view: DatasetView, writer: Writer, stage: Stage) -> Report:
    prepare_stage(view, writer, stage)
    return hide_values_in_errors(view.dataset, partial(stage.function, view, writer))


def _run_stages(view: DatasetView, stages: Sequence[Stage], mode: Mode, run_id: str) -> dict[str, Report]:
    """Run the stages under the dataset's lock, and print their reports. A failed blocking check stops them."""
    view = DatasetView(view.project, view.name, view.session)  # without what an earlier pass has cached
    writer = Writer.of(view.tables, run_id, mode)
    reports = {}
    try:
        for stage in stages:
            report = run_with_digest(view, writer, stage, partial(_run_stage, view, writer, stage))
            reports[stage.name] = report
            print(f"{view.name}: {stage.name}: {report.summary}", flush=True)
            for check, cause in report.failed_checks.items():
                if check in stage.blocking:
                    raise PlatformError(f"{stage.name} failed its check {check}: {cause}")
                print(f"{view.name}: warning: {cause}")
    finally:
        writer.release()
    return reports
