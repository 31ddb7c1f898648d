"""An example project: a small shop's customers and orders, with the faults that such data has."""

import json
import re
import shutil
from importlib.resources import files
from pathlib import Path

from dqx_heal.authoring.examination import count_rows_for_a_model
from dqx_heal.demo import shop
from dqx_heal.errors import SettingsError
from dqx_heal.healing.propose.model_history import standing_of
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.session import cache_folder
from dqx_heal.model.base import TextRow
from dqx_heal.model.reasons.words import MASK
from dqx_heal.settings.project import PROJECT_FILE

_PACKAGE_FOLDER = Path(str(files(__name__)))


def write_demo(folder: Path) -> None:
    """Write the project with its first delivery. A folder that already holds the demo is left as it is."""
    project = folder / PROJECT_FILE
    if project.exists() and (folder / "data" / "orders" / shop.FIRST_FILE).exists():
        return
    if folder.exists() and any(folder.iterdir()):
        raise SettingsError(f"{folder} is not empty. Give the demo a new folder.")
    playbooks = _PACKAGE_FOLDER / "playbooks"
    if not playbooks.exists():  # only a wheel has them there; a checkout has them at its top
        playbooks = _PACKAGE_FOLDER.parents[1] / "playbooks"
    shutil.copytree(playbooks, folder / "playbooks")
    shop.write_customers(folder / "data" / "customers.csv")
    shop.write_orders(folder / "data" / "orders", second=False)
    for name in ("checks.yaml", PROJECT_FILE):
        shutil.copyfile(_PACKAGE_FOLDER / name, folder / name)


def set_model(folder: Path, model: str, base_url: str | None) -> None:
    """Name the model in the demo's project file, in place of one that an earlier call named."""
    project = folder / PROJECT_FILE
    text = re.sub(r"(?m)^agent:.*\n(?: .*\n)*", "", project.read_text(encoding="utf-8"))
    project.write_text(f"agent: {json.dumps({'model': model, 'base_url': base_url})}\n{text}", encoding="utf-8")


def describe_model_use(view: DatasetView) -> str:
    """Describe the model's exam results or, if no model is set, how many waiting rows one would be asked about."""
    if standing := standing_of(view):
        return standing.describe()
    return (
        f"No model is set. One would have been asked about {count_rows_for_a_model(view)} of the waiting {view.name}. "
        "Try it with --model NAME --model-url URL."
    )


def write_second_delivery(folder: Path) -> None:
    shop.write_orders(folder / "data" / "orders", second=True)


def default_project() -> Path:
    """Return the folder of the demo that Dagster shows when no project is named, and write it if need be."""
    folder = cache_folder() / "demo"
    write_demo(folder)
    return folder


def before_and_after(view: DatasetView) -> list[Row]:
    """Return one example of a healed row for each pair of signature and method. Sensitive values are masked."""

    def masked(cells: TextRow) -> TextRow:
        return {name: MASK if view.dataset.is_sensitive(name) else value for name, value in cells.items()}

    examples: dict[tuple[str, str], Row] = {}
    for row in view.tables.queue.read_full_rows("status = 'merged' ORDER BY key"):
        for change in row["history"]:
            if change["cells"]:
                before = {name: row["original"][name] for name in change["cells"]}
                method = f"{change['source']}: {change['method']}"
                example = {"before": masked(before), "after": masked(change["cells"]), "by": method}
                examples.setdefault((change["signature"], method), example)
    return list(examples.values())
