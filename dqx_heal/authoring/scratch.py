"""A throw-away project with one dataset's rules and other data, for `evaluate` and `validate --sample`."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import yaml

from dqx_heal.errors import SettingsError
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.control.dataset_tables import Tables
from dqx_heal.lakehouse.discovery import matches
from dqx_heal.lakehouse.session import shares_our_disk
from dqx_heal.settings.dataset import ChecksTable
from dqx_heal.settings.project import PROJECT_FILE, Project
from dqx_heal.sources.files import format_of

# The settings of a dataset that say how its files are read, and how its rows are healed.
FILE_SETTINGS = {"encoding", "sheet", "schema_ddl", "rename", "transform", "new_columns", "gate_before"}
_HEALING = {"key", "sequence_by", "sensitive", "dependencies", "variables", "never_infer", "model_only_suggests"}


@contextmanager
def scratch_folder(view: DatasetView) -> Iterator[Path]:
    """Yield a folder for the project. It is removed afterwards, and so are its tables if they are in the catalog."""
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, f"scratch_{uuid4().hex[:12]}")
        folder.mkdir()
        storage = _catalog_storage(view.project, folder)
        try:
            yield folder
        finally:
            if storage:
                for location in matches(f"{storage}_*", view.session).values():
                    Table(location, view.session).drop()


def _catalog_storage(project: Project, folder: Path) -> str | None:
    """Return where the tables go if Spark is remote and cannot see our folder: the project's schema, with a prefix."""
    if shares_our_disk(project):
        return None
    if "/" in (storage := project.own_table(folder.name)):
        raise SettingsError("With remote Spark, scratch tables need `storage` to be a catalog.schema.")
    return storage


def write_scratch_project(view: DatasetView, folder: Path, source: dict[str, Any], with_model: bool) -> None:
    """Write the project file. `source` has the dataset's settings that say what to read.

    References stay the real ones, which are only read.
    """
    project = view.project
    dataset = view.dataset.model_dump(mode="json", include=_HEALING)
    dataset["references"] = {alias: _locate_reference(view, name) for alias, name in view.dataset.references.items()}
    dataset["checks"] = _locate_checks(view)
    sections = {"probes", "spark", "agent"} if with_model else {"probes", "spark"}
    settings = project.model_dump(mode="json", include=sections) | {
        "storage": _catalog_storage(project, folder) or "lakehouse",
        "variables": project.variables,
        "playbooks": project.path(project.playbooks),
        "custom_checks": [project.path(name) if name.endswith(".py") else name for name in project.custom_checks],
        "gate": {"min_confidence": project.gate.min_confidence, "scope": "signature"},
        "datasets": {view.name: dataset | source},
    }
    (folder / PROJECT_FILE).write_text(yaml.safe_dump(settings), encoding="utf-8")


def _locate_reference(view: DatasetView, reference: str) -> str:
    """Return the reference in a form that holds from another folder. The dataset itself stays a name."""
    project = view.project
    if reference == view.name:
        return reference
    if reference in project.datasets:
        return Tables(project, reference, view.session).target.location
    return project.path(reference) if format_of(reference) else project.locate(reference)


def _locate_checks(view: DatasetView) -> str | dict[str, Any]:
    project = view.project
    checks = view.dataset.checks
    if isinstance(checks, ChecksTable):
        return checks.model_dump() | {"table": project.locate(checks.table)}
    return project.path(checks) if Path(project.path(checks)).is_file() else project.locate(checks)
