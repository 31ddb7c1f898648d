"""A dataset's playbook: what the team has decided to do about each rule."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from dqx_heal.errors import SettingsError
from dqx_heal.model.base import Model, Names
from dqx_heal.model.steps import Chain
from dqx_heal.model.tie_break import DedupeKeepLatest
from dqx_heal.settings.documents import Document


class RejectRows(Model):
    reason: str = Field(min_length=1)


class StandardizeValue(Model):
    column: str
    mapping: dict[str, str | None] | None = None
    transforms: Chain | None = None

    @model_validator(mode="after")
    def _one_way(self) -> "StandardizeValue":
        if bool(self.mapping) == bool(self.transforms):
            raise ValueError("give either a mapping or transforms")
        return self


class FillDefault(Model):
    column: str
    value: str


class FillFromPeers(Model):
    column: str
    determinant: Names = Field(min_length=1)


Params = RejectRows | DedupeKeepLatest | StandardizeValue | FillDefault | FillFromPeers


class _Entry(Model):
    rule_name: str
    priority: int
    where: str | None = None


class RejectEntry(_Entry):
    strategy: Literal["reject_rows"]
    params: RejectRows


class DedupeEntry(_Entry):
    strategy: Literal["dedupe_keep_latest"]
    params: DedupeKeepLatest


class StandardizeEntry(_Entry):
    strategy: Literal["standardize_value"]
    params: StandardizeValue


class FillEntry(_Entry):
    strategy: Literal["fill_default"]
    params: FillDefault


class PeersEntry(_Entry):
    strategy: Literal["fill_from_peers"]
    params: FillFromPeers


Entry = RejectEntry | DedupeEntry | StandardizeEntry | FillEntry | PeersEntry


class PlaybookFile(Model):
    playbooks: list[Annotated[Entry, Field(discriminator="strategy")]] | None


@dataclass(frozen=True)
class Playbook:
    """Entries with their index in the file, lowest priority number first."""

    document: Document | None
    entries: tuple[tuple[int, Entry], ...]

    @classmethod
    def load(cls, folder: str, dataset: str) -> "Playbook":
        found = [d for end in ("yaml", "yml") if (d := Document.read(f"{folder}/{dataset}.{end}"))]
        if len(found) > 1:
            raise SettingsError(f"{folder}: both {dataset}.yaml and {dataset}.yml exist; keep one")
        if not found:
            return cls(None, ())
        content: Any = found[0].content or {"playbooks": None}
        entries = found[0].parse(PlaybookFile, content).playbooks or []
        return cls(found[0], tuple(sorted(enumerate(entries), key=lambda pair: pair[1].priority)))

    def at(self, index: int) -> str:
        assert self.document
        return f"{self.document.at(['playbooks', index])}: entry {index + 1}"


def columns_named(params: Params) -> list[str]:
    """Every column that an entry's params mention."""
    fields = params.model_dump()
    moved = [step["to"] for step in fields.get("transforms") or () if "to" in step]
    single = [fields[name] for name in ("column", "order_by") if name in fields]
    return [*single, *fields.get("partition_by", ()), *fields.get("determinant", ()), *moved]
