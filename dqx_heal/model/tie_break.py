"""How a playbook chooses among duplicates."""

from typing import Annotated, Literal

from pydantic import Field

from dqx_heal.model.base import Lowered, Model, Names


class DedupeKeepLatest(Model):
    partition_by: Names = Field(min_length=1)
    order_by: str
    order_direction: Annotated[Literal["asc", "desc"], Lowered] = "desc"
