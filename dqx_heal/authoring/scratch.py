"""A throw-away project with one dataset's rules and other data, for `evaluate` and `validate --sample`."""

from pathlib import Path
from typing import Any

import yaml

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control import Tables
from dqx_heal.settings.dataset import ChecksTable
from dqx_heal.settings.project import PROJECT_FILE
from dqx_heal.sources.files import format_of

_RULES = {"key", "sequence_by", "sensitive", "dependencies"}
READING = {"encoding", "sheet", "schema_ddl", "rename", "transform", "new_columns", "gate_before"}


def write_scratch_project(view: DatasetView, folder: Path, source: dict[str, Any], with_model: bool) -> None:
    """`source` has the dataset's fields that say what to read. References stay the real ones, which are only read."""
    project, dataset = view.project, view.dataset
    checks = dataset.checks

    def absolute(reference: str) -> str:
        if reference in project.datasets and reference != view.name:
            return Tables(project, reference, view.session).target.location
        return (
            reference
            if reference == view.name
            else project.path(reference)
            if format_of(reference)
            else project.locate(reference)
        )

    own = dataset.model_dump(mode="json", include=_RULES) | source
    own["references"] = {alias: absolute(reference) for alias, reference in dataset.references.items()}
    if isinstance(checks, ChecksTable):
        own["checks"] = checks.model_dump() | {"table": project.locate(checks.table)}
    else:
        own["checks"] = project.path(checks) if Path(project.path(checks)).is_file() else project.locate(checks)
    settings = project.model_dump(
        mode="json", include={"probes", "spark", "agent"} if with_model else {"probes", "spark"}
    )
    settings |= {
        "playbooks": project.path(project.playbooks),
        "custom_checks": [project.path(name) if name.endswith(".py") else name for name in project.custom_checks],
        "gate": {"min_confidence": project.gate.min_confidence, "scope": "signature"},
        "datasets": {view.name: own},
    }
    (folder / PROJECT_FILE).write_text(yaml.safe_dump(settings), encoding="utf-8")
