"""The project file, `dqx_heal.yaml`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PrivateAttr, StringConstraints, model_validator

from dqx_heal.errors import SettingsError
from dqx_heal.model.base import Lowered, Model, Names
from dqx_heal.settings.agent_settings import Agent as Agent
from dqx_heal.settings.agent_settings import Gate
from dqx_heal.settings.databricks_settings import Bundle, Databricks
from dqx_heal.settings.dataset import ChecksTable, Dataset, ResultColumns
from dqx_heal.settings.documents import Document
from dqx_heal.settings.layered import with_layers
from dqx_heal.settings.probe_settings import Probes as Probes

PROJECT_FILE = "dqx_heal.yaml"
DATASET_NAME = r"^\w[\w-]*$"


class Spark(Model):
    """Where Spark runs: on this machine, unless `remote` is a Spark Connect URL, `env:NAME` or `databricks`."""

    remote: str | None = None
    config: dict[str, str] = {}


class Watch(Model):
    """How often the sensor polls. While nothing changes, polls of remote Spark back off to `idle_seconds`."""

    interval_seconds: float = Field(15, ge=15)
    idle_seconds: float = Field(3600, ge=15)


class Discovery(Model):
    """Makes a dataset of each quarantine table that matches `pattern`. `{name}` stands for what the `*` matched."""

    pattern: str = Field(pattern=r"^[^*]*\*[^*/.]*$")  # one `*`, in the last part of the name
    target: str
    key: Names = ()
    checks: str | ChecksTable | None = None
    sequence_by: str | None = None
    sensitive: Names = ()
    result_columns: ResultColumns = ResultColumns()
    mode: Annotated[Literal["apply", "estimate"], Lowered] = "estimate"


class Project(Model):
    """The content of the project file."""

    storage: str = "lakehouse"
    playbooks: str = "playbooks"
    gate: Gate = Gate()
    agent: Agent | None = None
    probes: Probes = Probes()
    custom_checks: Names = ()
    variables: dict[str, str] = {}
    lock_wait_seconds: float = Field(3600, ge=0)
    spark: Spark = Spark()
    databricks: Databricks | None = None
    bundle: Bundle = Bundle()
    watch: Watch = Watch()
    layers: str | None = None
    datasets: dict[Annotated[str, StringConstraints(pattern=DATASET_NAME)], Dataset] = {}
    discover: tuple[Discovery, ...] = ()

    _root: Path = PrivateAttr(default_factory=Path.cwd)

    @model_validator(mode="after")
    def _require_distinct_names(self) -> "Project":
        if len({name.lower().replace("-", "_") for name in self.datasets}) < len(self.datasets):
            raise ValueError("dataset names must differ in more than letter case and dashes")
        return self

    @property
    def root(self) -> Path:
        """The folder of the project file."""
        return self._root

    def path(self, reference: str) -> str:
        """Make a path from the project file absolute. A URL stays as it is."""
        return reference if ":/" in reference else str(self.root / Path(reference).expanduser())

    def locate(self, reference: str) -> str:
        """Resolve a table reference. Words joined by dots are a catalog name, and anything else is a path.

        `main.silver.orders` is a name, unless the project's folder has a file or folder called that.
        """
        is_name = re.fullmatch(r"[\w`*-]+(\.[\w`*-]+){1,2}", reference)
        return reference if is_name and not (self.root / reference).exists() else self.path(reference)

    def own_table(self, *parts: str) -> str:
        """Return the path or catalog name, under `storage`, of a table that dqx_heal creates."""
        storage = self.locate(self.storage)
        if "/" in storage:
            return "/".join([storage, *parts])
        separator = "_" if storage.count(".") == 2 else "."  # in CATALOG.SCHEMA.PREFIX, it is a prefix
        return f"{storage}{separator}{'_'.join(parts).replace('-', '_')}"

    def select(self, names: Sequence[str]) -> list[str]:
        """Return the named datasets, or all if none is named. An unknown name is an error."""
        if unknown := [name for name in names if name not in self.datasets]:
            raise SettingsError(f"There is no dataset {unknown[0]}. The project has: {', '.join(self.datasets)}.")
        return list(dict.fromkeys(names or self.datasets))

    def replace(self, **changes: Any) -> "Project":
        """Return a copy with some fields changed."""
        return self.model_copy(update=changes)


def project_document(folder: Path) -> Document:
    """Read the project file without validating it."""
    document = Document.read(str(folder / PROJECT_FILE))
    if document is None:
        raise SettingsError(f"No {PROJECT_FILE} in {folder}. Pass --project, or run `dqx-heal init FILE`.")
    return document


def load_project(folder: str | Path = ".") -> Project:
    """Read `dqx_heal.yaml` from `folder`."""
    root = Path(folder).resolve()
    document = project_document(root)
    project = document.parse(Project, with_layers(document.content, root))
    project._root = root
    return project
