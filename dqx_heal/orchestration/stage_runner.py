"""What happens around every stage: locking, the digest, and hiding sensitive values in errors.

Databricks jobs use this too, so it does not import Dagster.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from pyspark.errors import PySparkException

from dqx_heal.errors import HealError, PlatformError, SettingsError
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Mode, Writer
from dqx_heal.lakehouse.mergeable import require_mergeable
from dqx_heal.lakehouse.session import is_expiry
from dqx_heal.model.stage_report import Report
from dqx_heal.orchestration.catalogue import ESTIMATE, HEAL, Stage
from dqx_heal.orchestration.daily_digest import send_digest
from dqx_heal.settings.dataset import Dataset

T = TypeVar("T")
MAX_PASSES = 12  # of one dataset in one run
REFUSED_FILES_CHECK = "files_readable"  # when it fails, the run has an error, although the other files landed
TRACEBACK_VARIABLE = "DQX_HEAL_TRACEBACK"


def effective_mode(dataset: Dataset, requested: Mode) -> Mode:
    """Return the mode to heal in. A dataset whose own `mode` is estimate is never merged."""
    return "estimate" if requested == "apply" and dataset.mode == "estimate" else requested


def needs_another_pass(counts: Mapping[str, Any]) -> bool:
    """Return whether the counts of a pass's last stage say that more rows can be healed at once."""
    return bool(counts.get("ready for another pass"))


def prepare_stage(view: DatasetView, writer: Writer, stage: Stage) -> None:
    """Refuse a stage that must not run, and otherwise take the dataset's lock. An estimate needs neither step."""
    if stage is ESTIMATE:
        return
    if view.dataset.mode == "estimate" and writer.mode == "apply":
        raise SettingsError(f"{view.name} is only estimated until its `mode` is set to apply.")
    if stage.name in ("bronze", "triaged_queue") and view.tables.target.exists():  # each is its job's first stage
        is_heal = stage.name == "triaged_queue" and view.tables.quarantine.exists()
        row_types = view.types if is_heal else None  # the rows' columns are known only from a quarantine
        require_mergeable(view.target, row_types, updates=is_heal and view.dataset.updates == "apply")
    writer.hold_lock()


def run_with_digest(view: DatasetView, writer: Writer, stage: Stage, run: Callable[[], Report]) -> Report:
    """Call `run`, which runs the stage. If that fails or ends a heal, send the dataset's digest."""
    if not view.dataset.alerts.digest or writer.mode != "apply" or stage is ESTIMATE:
        return run()
    try:
        report = run()
    except Exception as error:
        if not is_expiry(error):  # an expired session is retried, so it is not reported
            with suppress(Exception):  # the digest may fail for the same cause; the stage's error matters more
                send_digest(view, failed_stage=stage.name)
        raise
    has_failed = any(check in stage.blocking or check == REFUSED_FILES_CHECK for check in report.failed_checks)
    is_last_stage = stage is HEAL[-1]
    ends_the_heal = is_last_stage and not needs_another_pass(report.counts)
    remarks: list[str] = []
    if has_failed:
        remarks = send_digest(view, failed_stage=stage.name)
    elif ends_the_heal:
        remarks = send_digest(view)
    return report.model_copy(update={"summary": "; for the digest, ".join([report.summary, *remarks])})


def hide_values_in_errors(dataset: Dataset, work: Callable[[], T]) -> T:
    """Call `work`. If the dataset has sensitive columns, replace an unexpected error with one that has no message.

    Spark and Python quote the value that they failed on. Our own errors mask it already.
    """
    try:
        return work()
    except Exception as error:
        is_safe = isinstance(error, HealError) or is_expiry(error) or not dataset.sensitive_columns
        if is_safe or os.environ.get(TRACEBACK_VARIABLE):
            raise
        condition = error.getCondition() if isinstance(error, PySparkException) else None
        kind = condition or type(error).__name__
    # Raised outside the `except` block, so that the first error is not attached to this one and logged with it.
    raise PlatformError(
        f"Failed with {kind}. The message is hidden because it may quote a sensitive value. "
        f"Set {TRACEBACK_VARIABLE}=1 to see it."
    )
