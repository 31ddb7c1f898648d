"""The layered JSON that many teams keep, read as table names for the project's datasets."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dqx_heal.errors import SettingsError
from dqx_heal.settings.documents import Document


class LayerTable(BaseModel):
    target_table: str
    source_table: str | None = None


class Layers(BaseModel):
    catalog: str
    schemas: dict[str, str]
    tables: dict[str, dict[str, LayerTable]]

    def name(self, layer: str, table: str) -> str:
        return f"{self.catalog}.{self.schemas.get(layer, layer)}.{table}"

    def datasets(self) -> dict[str, dict[str, Any]]:
        """One dataset per Silver table, named without its `silver_` prefix."""
        return {_short(t.target_table): self._tables(t) for t in self.tables.get("silver", {}).values()}

    def _tables(self, silver: LayerTable) -> dict[str, Any]:
        if silver.source_table not in [t.target_table for t in self.tables.get("bronze", {}).values()]:
            raise SettingsError(f"{silver.target_table} reads {silver.source_table}, which is no Bronze table")
        golds = [t for t in self.tables.get("gold", {}).values() if t.source_table == silver.target_table]
        if len(golds) > 1:
            raise SettingsError(f"{silver.target_table} feeds several Gold tables; a dataset has at most one")
        return {
            "bronze": self.name("bronze", silver.source_table or ""),
            "silver": self.name("silver", silver.target_table),
            "quarantine": self.name("silver", f"{silver.target_table}_quarantine"),
            "gold": {"table": self.name("gold", golds[0].target_table)} if golds else None,
        }


def _short(table: str) -> str:
    return re.sub(r"^silver_", "", table)


def read_layers(path: Path) -> Layers:
    document = Document.read(str(path))
    if document is None:
        raise SettingsError(f"{path}: the layers file does not exist")
    return document.parse(Layers, document.content)


def with_layers(content: Any, root: Path) -> Any:
    """The project file's content, completed from the file that its `layers` field names."""
    if not isinstance(content, dict) or not content.get("layers"):
        return content
    layers = read_layers(root / content["layers"])
    datasets = dict(content.get("datasets") or {})
    lacking = []
    for name, tables in layers.datasets().items():
        own = datasets.get(name) or {}
        gold = (tables["gold"] or {}) | (own.get("gold") or {})
        datasets[name] = tables | own | {"gold": gold or None}
        if missing := [field for field in ("source", "key", "checks") if not own.get(field)]:
            lacking.append(f"datasets.{name} needs: {', '.join(missing)}")
    if lacking:
        raise SettingsError(f"{content['layers']} gives table names only. In dqx_heal.yaml, " + "; ".join(lacking))
    return {"storage": layers.name("silver", "").rstrip("."), **content, "datasets": datasets}
