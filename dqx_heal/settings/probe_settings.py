"""The `probes` section of the project file."""

from pydantic import Field

from dqx_heal.model.base import Model


class Probes(Model):
    enabled: bool = True
    foreign_key_match: float = Field(0.95, ge=0, le=1)  # the share of sampled rows for which a fix must find a parent
    min_peers: int | None = Field(None, ge=1)  # how many similar rows it takes to fill a cell
    peer_agreement: float = Field(0.85, gt=0.5, le=1)  # the share of them that must agree
