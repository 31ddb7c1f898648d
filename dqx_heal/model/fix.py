"""What a stage concludes about a signature: a fix, or a diagnosis for a person."""

import json
from functools import cached_property
from typing import Literal

from dqx_heal.model.base import Model, digest
from dqx_heal.model.steps import Move, Step, Swap, spelled
from dqx_heal.model.tie_break import DedupeKeepLatest

Source = Literal["playbook", "probe", "model", "memory", "person"]
INFERRED = ("probe", "model", "memory")
REJECT, DEDUPE = "reject_rows", "dedupe_keep_latest"
DEDUPE_LOST, DEDUPE_TIED = "dedupe_lost", "dedupe_tied"


class Fix(Model):
    """Covers the rows of `signature` that it changes, within its scope."""

    signature: str
    source: Source
    method: str  # the strategy or probe
    steps: dict[str, tuple[Step, ...]] = {}
    fill: dict[str, str] = {}  # values for empty cells
    tabled: bool = False  # its changes are rows of a patches table
    determinant: tuple[str, ...] = ()
    dedupe: DedupeKeepLatest | None = None
    tabled_columns: tuple[str, ...] = ()

    where: str | None = None
    only_values: tuple[str, ...] | None = None
    skip_shapes: tuple[str, ...] = ()
    may_drop: tuple[str, ...] = ()  # text that evidence lets the guards see removed

    confidence: float = 1.0
    evidence: str = ""
    rule_fingerprint: str = ""

    @cached_property
    def id(self) -> str:
        return digest(self.model_dump(exclude={"confidence", "evidence", "only_values", "skip_shapes"}))[:10]

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def inferred(self) -> bool:
        return self.source in INFERRED

    @property
    def columns(self) -> list[str]:
        moved = [step.to for chain in self.steps.values() for step in chain if isinstance(step, Move | Swap)]
        return list(dict.fromkeys([*self.steps, *moved, *self.fill, *self.tabled_columns]))

    def but(self, **changes: object) -> "Fix":
        return Fix.model_validate(dict(self.model_dump()) | changes)

    def describe(self) -> str:
        chains = {name: [spelled(step) for step in chain] for name, chain in self.steps.items()}
        return json.dumps(chains or self.fill, ensure_ascii=False) if chains or self.fill else self.method


class Diagnosis(Model):
    """Why rows of a signature have no fix. `rivals` are fixes that a person might choose."""

    signature: str
    reason: str
    rivals: tuple[Fix, ...] = ()
    deferred: bool = False  # the model could not be asked: the rows stay pending
