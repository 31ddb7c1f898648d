"""Calls to an OpenAI-compatible endpoint, with bounded retries."""

import json
import os
from dataclasses import dataclass
from typing import Any

import openai

from dqx_heal.agent.prompt import INSTRUCTIONS
from dqx_heal.settings.project import Agent

MAX_TOKENS = 1500
UNUSABLE_TRIES = 2  # for a refused, truncated or empty reply


@dataclass(frozen=True)
class Answer:
    """`outage` is set when the endpoint gave no answer at all, `fault` when its answer cannot be used."""

    text: str = ""
    tokens: int = 0
    outage: str | None = None
    fault: str | None = None


class Endpoint:
    def __init__(self, settings: Agent) -> None:
        self.settings = settings

    def _credentials(self) -> tuple[str | None, str]:
        if not self.settings.databricks:
            return self.settings.base_url, os.environ.get(self.settings.api_key_env) or "unset"
        from databricks.sdk.core import Config

        config = Config()
        token = config.authenticate()["Authorization"].removeprefix("Bearer ")
        return self.settings.base_url or f"{config.host}/serving-endpoints", token

    def ask(self, question: str) -> Answer:
        tokens = 0
        for _ in range(UNUSABLE_TRIES):
            answer = self._ask_once(question)
            tokens += answer.tokens
            if not answer.fault:
                break
        return Answer(answer.text, tokens, answer.outage, answer.fault)

    def _ask_once(self, question: str) -> Answer:
        """The client retries timeouts, 429s and 5xx. Errors are kept by kind, since their text may hold the key."""
        settings = self.settings
        try:
            url, key = self._credentials()
            with openai.OpenAI(
                base_url=url, api_key=key, timeout=settings.timeout_seconds, max_retries=settings.retries
            ) as client:
                options: dict[str, Any] = {"max_tokens": MAX_TOKENS} if url else {"max_completion_tokens": MAX_TOKENS}
                response = client.chat.completions.with_raw_response.create(
                    model=settings.model,
                    messages=[{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question}],
                    extra_body=options,
                )
                return _answer(json.loads(response.text.replace(key, "[key]") if len(key) > 8 else response.text))
        except openai.APIStatusError as error:
            return Answer(outage=f"HTTP {error.status_code}")
        except (openai.OpenAIError, ValueError, LookupError, TypeError, AttributeError) as error:
            return Answer(outage=type(error).__name__)


def _answer(body: dict[str, Any]) -> Answer:
    choice = body["choices"][0]
    content = choice["message"].get("content") or ""
    if isinstance(content, list):  # some Databricks endpoints reply in blocks
        content = "".join(block.get("text", "") for block in content if block.get("type") == "text")
    tokens = (body.get("usage") or {}).get("total_tokens") or 0
    if choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter":
        return Answer(content, tokens, fault="the model refused")
    if choice.get("finish_reason") == "length":
        return Answer(content, tokens, fault="the model's reply was cut off")
    return Answer(content, tokens, fault=None if content.strip() else "the model's reply was empty")
