"""The `agent` and `gate` sections of the project file."""

from typing import Annotated, Literal

from pydantic import Field

from dqx_heal.model.base import Lowered, Model


class Gate(Model):
    """A fix below `min_confidence` holds back all fixes of its batch, or the inferred fixes of its signature."""

    min_confidence: float = Field(0.8, ge=0, le=1)
    scope: Annotated[Literal["batch", "signature"], Lowered] = "batch"


class Agent(Model):
    """An OpenAI-compatible endpoint, or with `databricks: true` the workspace's Model Serving."""

    model: str
    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"
    databricks: bool = False
    timeout_seconds: float = Field(120, gt=0)
    retries: int = Field(2, ge=0, le=10)
    rate_limit_seconds: float = Field(90, ge=0)  # quotas are per minute, so this outlasts one
    max_calls: int = Field(50, ge=0)
    # Model Serving reserves `max_tokens` of a per-minute quota for each open call. So both defaults are small.
    max_tokens: int = Field(4000, ge=1)
    concurrency: int = Field(2, ge=1)
