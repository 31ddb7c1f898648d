"""Turns a project into the one that runs on Databricks, and gathers the files that go with it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dqx_heal.errors import SettingsError
from dqx_heal.settings.databricks_settings import Bundle, JobEnvironment
from dqx_heal.settings.dataset import SparkSource
from dqx_heal.settings.project import PROJECT_FILE, Project
from dqx_heal.sources.files import format_of

DEFAULT_STORAGE = "main.dqx_heal"
# Two Volumes, so that the app can edit playbooks without being able to change the code that the job runs.
PROJECTS_VOLUME = "projects"
PLAYBOOKS_VOLUME = "playbooks"

_NOT_DEPLOYED = {"spark", "databricks", "watch", "layers"}  # a job has its own Spark, and no Dagster
_SECRET_NAME = re.compile(r"password|passwd|pwd|secret|token|credential|(api|access|account|private)[._-]?key", re.I)
_SECRET_IN_TEXT = re.compile(r"://[^/@\s]*:[^/@\s]*@|[;?&](password|pwd|secret|token|sig|api[_-]?key)=", re.I)


@dataclass(frozen=True)
class DeployedProject:
    """The project as the job and the app see it."""

    settings: Project
    bundle: Bundle
    folder: str  # on a Volume
    files: dict[str, bytes]  # by path within `folder`; each deployment replaces them
    playbooks: dict[str, bytes]  # by file name; a deployment only adds those that the Volume lacks
    notes: list[str]  # what the user should know before deploying


def prepare_project(project: Project) -> DeployedProject:
    bundle = _bundle_settings(project)
    notes = []
    storage = bundle.storage or project.locate(project.storage)
    if "/" in storage:
        storage = DEFAULT_STORAGE
        notes.append(f"`storage` is a folder, so the bundle uses the schema {storage}. Set `bundle.storage` to choose.")
    _require_own_schema(project, storage)
    volumes = "/Volumes/" + storage.replace("`", "").replace(".", "/")
    folder = f"{volumes}/{PROJECTS_VOLUME}/{bundle.name}"
    has_local_playbooks = not project.playbooks.startswith("/Volumes/")

    content = project.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=_NOT_DEPLOYED)
    content["storage"] = storage
    content["playbooks"] = f"{volumes}/{PLAYBOOKS_VOLUME}/{bundle.name}" if has_local_playbooks else project.playbooks
    content["bundle"] = bundle.model_dump(mode="json", exclude_defaults=True)
    _refuse_secrets(project, content)
    files = {name: (project.root / name).read_bytes() for name in _files_named_by(project)}
    files[PROJECT_FILE] = yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()
    playbook_files = sorted(Path(project.path(project.playbooks)).glob("*.y*ml")) if has_local_playbooks else []
    notes += _notes_on_local_data(project, folder)
    notes += _notes_on_missing_secrets(project, bundle)
    playbooks = {file.name: file.read_bytes() for file in playbook_files}
    return DeployedProject(Project.model_validate(content), bundle, folder, files, playbooks, notes)


def _bundle_settings(project: Project) -> Bundle:
    """Return the `bundle` section, with the job settings that it lacks taken from the `databricks` section."""
    if project.databricks is None:
        return project.bundle
    inherited = project.databricks.model_dump(include=set(JobEnvironment.model_fields), exclude_unset=True)
    return Bundle.model_validate(inherited | project.bundle.model_dump(exclude_unset=True))


def named_tables(project: Project) -> list[str]:
    """Return the tables, and patterns of tables, that the project file names as layers, quarantines or targets."""
    tables = [name for discovery in project.discover for name in (discovery.pattern, discovery.target)]
    for dataset in project.datasets.values():
        gold = dataset.gold.table if dataset.gold else None
        tables += filter(None, [dataset.bronze, dataset.silver, dataset.quarantine, dataset.target, gold])
    return tables


def _require_own_schema(project: Project, storage: str) -> None:
    """Refuse a storage schema that holds the user's tables, since the app and operators get rights on all of it."""
    prefix = storage.replace("`", "").lower() + "."
    inside = [table for table in named_tables(project) if table.replace("`", "").lower().startswith(prefix)]
    if inside or storage.count(".") != 1:
        sharing = f"also holds {inside[0]}" if inside else "is only a prefix within a schema"
        raise SettingsError(
            f"The storage {storage} {sharing}, and the review app gets rights on that whole schema. "
            "Give dqx_heal a schema of its own, as `storage` or `bundle.storage`."
        )


def _refuse_secrets(project: Project, content: dict[str, Any]) -> None:
    paths = [path for path, text in _texts_in(content) if _SECRET_IN_TEXT.search(text)]
    for name, dataset in project.datasets.items():
        options = dataset.source.options if isinstance(dataset.source, SparkSource) else {}
        paths += [
            f"datasets.{name}.source.options.{option}"
            for option, value in options.items()
            if _SECRET_NAME.search(option) and not value.startswith("env:")
        ]
    if paths:
        raise SettingsError(
            f"{paths[0]} seems to hold a secret, and a bundle is uploaded as plain files. Take the value from an "
            "environment variable (`env:NAME` in a source's options), and add `NAME: SCOPE/KEY` under bundle.secrets."
        )


def _texts_in(content: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield every text in nested settings, with its path, such as `datasets.orders.source`."""
    if isinstance(content, str):
        yield path, content
    elif isinstance(content, dict | list):
        for key, value in content.items() if isinstance(content, dict) else enumerate(content):
            yield from _texts_in(value, f"{path}.{key}" if path else str(key))


def _is_local_path(project: Project, reference: str) -> bool:
    return "/" in project.locate(reference) and ":/" not in reference and not reference.startswith("/Volumes/")


def _files_named_by(project: Project) -> list[str]:
    """Return the local checks files, custom checks and reference files, relative to the project's folder."""
    checks = [discovery.checks for discovery in project.discover]
    checks += [dataset.checks for dataset in project.datasets.values()]
    names = [name for name in checks if isinstance(name, str) and name.lower().endswith((".yaml", ".yml", ".json"))]
    names += [module for module in project.custom_checks if module.endswith(".py")]
    names += [name for dataset in project.datasets.values() for name in dataset.references.values() if format_of(name)]
    files: list[str] = []
    for name in names:
        if not name.startswith("/Volumes/") and ":/" not in name:
            files += _find_files(project.root, name)
    return files


def _find_files(root: Path, name: str) -> list[str]:
    if Path(name).expanduser().is_absolute() or ".." in Path(name).parts:
        raise SettingsError(
            f"The bundle cannot carry {name}. Put it inside {root} and name it by a relative path, or use a Volume."
        )
    if "{name}" in name:
        return [file.relative_to(root).as_posix() for file in sorted(root.glob(name.replace("{name}", "*")))]
    if not (root / name).is_file():
        raise SettingsError(f"{root / name} does not exist.")
    return [Path(name).as_posix()]


def _notes_on_local_data(project: Project, folder: str) -> Iterator[str]:
    for name, dataset in project.datasets.items():
        source = dataset.source
        if isinstance(source, str) and not source.startswith("/Volumes/") and ":/" not in source:
            yield f"The data of {name} is not uploaded. The job looks for it in {Path(folder, source).as_posix()}."
    for table in named_tables(project):
        if _is_local_path(project, table.replace("{name}", "any")):
            yield f"{table} is a folder on this machine, which the job cannot see. Name a table in Unity Catalog."


def _notes_on_missing_secrets(project: Project, bundle: Bundle) -> Iterator[str]:
    variables = [project.agent.api_key_env] if project.agent and not project.agent.databricks else []
    for dataset in project.datasets.values():
        alerts = dataset.alerts
        if alerts.webhook_env:
            variables.append(alerts.webhook_env)
        if alerts.email and alerts.email.user:
            variables.append(alerts.email.password_env)
        if isinstance(dataset.source, SparkSource):
            options = dataset.source.options.values()
            variables += [value.removeprefix("env:") for value in options if value.startswith("env:")]
    for variable in sorted(set(variables) - set(bundle.secrets)):
        yield f"The job will have no {variable}. Add `{variable}: SCOPE/KEY` under bundle.secrets."
