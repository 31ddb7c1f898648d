"""The public Python API. These names keep working in every later release; all other modules are internal."""

from dqx_heal.errors import HealError
from dqx_heal.judgement.by_example.search import learn_transform
from dqx_heal.orchestration.execution import JobResult, heal, ingest, run
from dqx_heal.orchestration.factory import build_definitions

__all__ = ["HealError", "JobResult", "build_definitions", "heal", "ingest", "learn_transform", "run"]
