"""`init`: adds a dataset to a new or existing project, from a user's files, quarantine or layered JSON."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dqx_heal.authoring.draft_from_files import draft_from_files
from dqx_heal.authoring.draft_project_file import NEW_PROJECT, DatasetDraft, add_dataset, to_yaml
from dqx_heal.authoring.existing_quarantine import describe_quarantine
from dqx_heal.errors import SettingsError
from dqx_heal.lakehouse.backend.local_delta import is_delta_table
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.session import start_spark
from dqx_heal.settings.dataset import ResultColumns
from dqx_heal.settings.layered import read_layers
from dqx_heal.settings.project import DATASET_NAME, PROJECT_FILE, Project, load_project
from dqx_heal.sources.batches import ReadOptions
from dqx_heal.sources.names import comparable_name

DEFAULT_ENCODING = "utf-8"
MAX_LAYERS_FILE_BYTES = 1_000_000
_RULES_SEEN = """\
# The rules that the quarantine names. It does not record their arguments: fill those in, and add the rules
# that no row has broken yet. Better, point `checks` in dqx_heal.yaml at the ones that your job uses.
"""


@dataclass(frozen=True)
class InitOptions:
    """The options that the user gave to `init`."""

    key: list[str] = field(default_factory=list)
    name: str | None = None
    encoding: str = DEFAULT_ENCODING
    sheet: str | None = None
    target: str | None = None  # of an existing quarantine
    checks: str | None = None  # to use in place of drafts


class InitResult(NamedTuple):
    written: list[Path]
    notices: list[str]  # such as a sheet that was not read


def init_project(origin: str, folder: Path, options: InitOptions) -> InitResult:
    """Add the dataset. The project file is added to; no other file is overwritten."""
    project_file = folder / PROJECT_FILE
    is_new = not project_file.exists()
    project = Project() if is_new else load_project(folder)
    if _is_layers_file(Path(origin)):
        if not is_new:
            raise SettingsError(f"{project_file} exists already. Add `layers: {origin}` to it.")
        project_text = _from_layers(Path(origin), _as_setting(origin, folder))
        return InitResult(_write(folder, {PROJECT_FILE: project_text}), [])

    if options.target or is_delta_table(origin):
        table_name = Path(options.target or origin).name.rpartition(".")[2]
        name = _dataset_name(options.name, table_name, project)
        draft = _from_quarantine(origin, folder, options, project)
    else:
        name = _dataset_name(options.name, origin, project)
        draft = _from_files(name, origin, folder, options)

    files = {}
    if options.checks:
        draft.set("checks", _as_setting(options.checks, folder))
    else:
        checks_file = "checks.yaml" if is_new and not (folder / "checks.yaml").exists() else f"checks/{name}.yaml"
        if (folder / checks_file).exists():
            raise SettingsError(f"{folder / checks_file} exists already. Give the dataset another --name.")
        draft.set("checks", checks_file)
        files[checks_file] = f"{name}:\n{draft.checks_text}"
    project_text = NEW_PROJECT if is_new else project_file.read_text(encoding="utf-8-sig")
    return InitResult(_write(folder, files | {PROJECT_FILE: add_dataset(project_text, name, draft)}), draft.notices)


def _write(folder: Path, files: dict[str, str]) -> list[Path]:
    if not (folder / PROJECT_FILE).exists():
        (folder / "playbooks").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in reversed(files)]


def _as_setting(given: str, folder: Path) -> str:
    """Return a path as the project file should spell it. A catalog name or a URL stays as it is."""
    if not Path(given).exists():
        return given
    path = Path(given).resolve()
    root = folder.resolve()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _dataset_name(given: str | None, origin: str, project: Project) -> str:
    stem = Path(origin).resolve().name.lstrip(".").partition(".")[0]
    name = given or re.sub(r"\W+", "_", stem).strip("_").lower() or "data"
    if not re.fullmatch(DATASET_NAME, name):
        raise SettingsError(f"{name} cannot name a dataset. Use letters, digits, dashes and underscores.")
    if comparable_name(name) in map(comparable_name, project.datasets):
        raise SettingsError(f"The project has a dataset {name} already. Give this one another --name.")
    return name


def _is_layers_file(file: Path) -> bool:
    """Return whether the file is the JSON that `layers` in a project file names, and not data."""
    try:
        is_small = file.stat().st_size < MAX_LAYERS_FILE_BYTES
        return is_small and {"catalog", "schemas", "tables"} <= json.loads(file.read_bytes()).keys()
    except (ValueError, AttributeError, OSError, RecursionError):
        return False


def _from_layers(file: Path, setting: str) -> str:
    datasets = {name: dict.fromkeys(("source", "key", "checks")) for name in read_layers(file).datasets()}
    return "# Fill in each dataset's source, key and checks.\n" + to_yaml({"layers": setting, "datasets": datasets})


def _from_quarantine(origin: str, folder: Path, options: InitOptions, project: Project) -> DatasetDraft:
    if not options.target:
        raise SettingsError(f"{origin} is a table. Name the table that its healed rows go to with --target.")

    def open_table(given: str) -> Table:
        location = str(Path(given).resolve()) if Path(given).exists() else given
        return Table(location, lambda: start_spark(project))

    key, result_columns, rules = describe_quarantine(open_table(origin), open_table(options.target), options.key)
    if not (rules or options.checks):
        raise SettingsError(f"{origin} has no row with errors. Name its rules' file or table with --checks.")
    draft = DatasetDraft(checks_text=_RULES_SEEN + "".join(to_yaml([rule]) for rule in rules))
    draft.set("quarantine", _as_setting(origin, folder))
    draft.set("target", _as_setting(options.target, folder))
    draft.set("key", key, "as you gave it" if options.key else "a guess; no row of the target repeats it")
    if result_columns != ResultColumns():
        draft.set("result_columns", result_columns.model_dump(), "as the quarantine names them")
    draft.set("mode", "estimate", "so that nothing is written to your tables; remove this line to heal")
    return draft


def _from_files(name: str, origin: str, folder: Path, options: InitOptions) -> DatasetDraft:
    if not Path(origin).exists():
        raise SettingsError(f"{origin} does not exist. If it is a quarantine table, name its --target.")
    draft = DatasetDraft()
    draft.set("source", _as_setting(origin, folder))
    if options.encoding != DEFAULT_ENCODING:
        draft.set("encoding", options.encoding, "as you gave it")
    if options.sheet:
        draft.set("sheet", options.sheet, "as you gave it")
    read_options = ReadOptions(options.encoding, options.key, options.sheet)
    draft_from_files(draft, name, Path(origin).resolve(), read_options, drafts_checks=not options.checks)
    return draft
