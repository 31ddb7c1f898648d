"""JSON Schemas for editors."""

import json

from dqx_heal.settings.playbook import PlaybookFile
from dqx_heal.settings.project import Project


def json_schemas() -> dict[str, str]:
    """Text by file name."""
    models = {"project.schema.json": Project, "playbook.schema.json": PlaybookFile}
    return {name: json.dumps(model.model_json_schema(), indent=1) + "\n" for name, model in models.items()}  # type: ignore[attr-defined]
