"""Calls an OpenAI-compatible endpoint, with bounded retries. Whatever comes back, the result is a `Completion`."""

import json
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import openai

from dqx_heal.agent.prompt import INSTRUCTIONS, reply_schema
from dqx_heal.errors import SettingsError, first_line
from dqx_heal.model.reasons import model_answers as why
from dqx_heal.model.reasons.reason import FreeText, Reason
from dqx_heal.settings.agent_settings import Agent

TRIES_FOR_A_BLANK_REPLY = 2
MAX_REPLY_BYTES = 1_000_000
MAX_COUNTED_TOKENS = 10**9
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 5, 20  # after a 429 that does not say how long to wait
FEWEST_REPLY_TOKENS = 1000
_OTHER_LIMIT_OPTION = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
# Servers share no code for a question that is too long, so this looks for the words of each.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)"  # OpenAI, llama.cpp, vLLM
    r"|maximum model length|string_above_max_length"  # vLLM, OpenAI
    r"|prompt token count|max_tokens \(\d+\) cannot exceed"  # Databricks
    r"|(prompt|input) is too long",  # the models that Databricks passes requests on to
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Completion:
    """The text of the model's reply, or the reason why there is no usable one."""

    text: str = ""
    tokens: int = 0
    failure: Reason | None = None


class Endpoint:
    """One model on one server. It remembers which request options the server has refused."""

    def __init__(self, settings: Agent) -> None:
        self.settings = settings
        self.max_tokens = settings.max_tokens
        # OpenAI's reasoning models refuse `max_tokens`, and other servers may silently ignore `max_completion_tokens`.
        is_openai = not (settings.base_url or settings.databricks or os.environ.get("OPENAI_BASE_URL"))
        self._limit_option = "max_completion_tokens" if is_openai else "max_tokens"
        self._sends_schema = True
        self._refusal_of_all: Completion | None = None  # once set, every later question gets it without a call

    def ask(self, question: str, value_count: int = 1) -> Completion:
        """Send one question about this many values. A declined or empty reply is asked for once more."""
        tokens = 0
        for _ in range(TRIES_FOR_A_BLANK_REPLY):
            completion = self._refusal_of_all or self._ask_once(question, value_count)
            tokens += completion.tokens
            if not isinstance(completion.failure, why.ModelDeclined | why.EmptyReply):
                break
        return replace(completion, tokens=tokens)

    def reserve_fewer_tokens(self) -> None:
        """Halve the cap on replies, since some servers count it against the model's context."""
        self.max_tokens = min(self.max_tokens, max(self.max_tokens // 2, FEWEST_REPLY_TOKENS))

    def _ask_once(self, question: str, value_count: int) -> Completion:
        try:
            url, key = self._credentials()
        except OSError as error:
            return _outage(first_line(error))
        except (SettingsError, ValueError) as error:
            return _outage(first_line(error), lasting=True)
        try:
            return self._read_response(self._post_within_quota(url, key, _storable(question), value_count), key)
        except openai.APIStatusError as error:
            return self._read_error(error, key)
        except (openai.OpenAIError, ValueError, RecursionError) as error:
            return _outage(type(error).__name__)  # the error's text may hold the key

    def _credentials(self) -> tuple[str | None, str]:
        """Return the server's address and the key for it."""
        settings = self.settings
        if settings.databricks:
            from databricks.sdk.core import Config

            config = Config()
            token = config.authenticate()["Authorization"].removeprefix("Bearer ")
            return settings.base_url or f"{config.host}/serving-endpoints", token
        key = os.environ.get(settings.api_key_env, "").strip()
        if not (key or settings.base_url or os.environ.get("OPENAI_BASE_URL")):
            raise SettingsError(f"the environment variable {settings.api_key_env} is not set")
        if not (key.isascii() and key.isprintable()):
            raise SettingsError(f"{settings.api_key_env} has characters that no key has")
        return settings.base_url, key or "unset"

    def _post_within_quota(self, url: str | None, key: str, question: str, value_count: int) -> bytes:
        """Post the question, and wait out a rate limit. The OpenAI client itself retries for a few seconds only."""
        settings = self.settings
        deadline = time.monotonic() + settings.rate_limit_seconds
        default_pause = FIRST_PAUSE_SECONDS
        with openai.OpenAI(
            base_url=url, api_key=key, timeout=settings.timeout_seconds, max_retries=settings.retries
        ) as client:
            while True:
                try:
                    return self._post(client, question, value_count)
                except openai.RateLimitError as error:
                    pause = _requested_pause(error) or default_pause
                    if error.code == "insufficient_quota" or time.monotonic() + pause > deadline:
                        raise
                    time.sleep(pause)
                    default_pause = min(2 * default_pause, LONGEST_PAUSE_SECONDS)

    def _post(self, client: openai.OpenAI, question: str, value_count: int) -> bytes:
        """Post the question. After a 400 or 422, try the token limit's other name, and then leave out the schema."""
        first_limit_option = limit_option = self._limit_option
        sends_schema = self._sends_schema
        while True:
            options: dict[str, Any] = {limit_option: self.max_tokens}
            if sends_schema:
                schema = {"name": "reply", "strict": True, "schema": reply_schema(value_count)}
                options["response_format"] = {"type": "json_schema", "json_schema": schema}
            try:
                response = client.chat.completions.with_raw_response.create(
                    model=self.settings.model,
                    messages=[{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question}],
                    extra_body=options,
                )
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if _is_too_long(error) or error.code == "content_filter":
                    raise
                if limit_option == first_limit_option and limit_option in error.response.text:
                    limit_option = _OTHER_LIMIT_OPTION[limit_option]
                elif sends_schema:
                    sends_schema = False
                else:
                    raise
            else:
                self._limit_option = limit_option
                self._sends_schema = sends_schema
                return response.content

    def _read_error(self, error: openai.APIStatusError, key: str) -> Completion:
        status = error.status_code
        message = _server_message(error.body, key)
        detail = f"HTTP {status}: {message}" if message else f"HTTP {status}"
        if _is_too_long(error):
            return Completion(failure=why.QuestionTooLong(detail=_detail(detail)))
        if error.code == "content_filter":
            return Completion(failure=why.ModelDeclined())
        # A server error, timeout, conflict or rate limit may pass. A spent quota does not.
        may_clear = status >= 500 or (status in (408, 409, 429) and error.code != "insufficient_quota")
        completion = _outage(detail, lasting=not may_clear)
        if status in (401, 403, 404, 429):  # the other questions would fare no better
            self._refusal_of_all = completion
        return completion

    def _read_response(self, raw: bytes, key: str) -> Completion:
        if len(raw) > MAX_REPLY_BYTES:
            return Completion(failure=why.InvalidReply(detail=_detail(f"longer than {MAX_REPLY_BYTES:,} bytes")))
        body = json.loads(raw)
        match body:
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                text = _without_key(_text_of(message.get("content")), key)
                return Completion(text, _tokens_used(body), self._failure(choice.get("finish_reason"), message, text))
        return _outage(f"the reply is no chat completion: {_server_message(body, key)}")

    def _failure(self, finish_reason: object, message: dict[str, Any], text: str) -> Reason | None:
        if message.get("refusal") or finish_reason == "content_filter":
            return why.ModelDeclined()
        if finish_reason == "length":
            return why.ReplyCutOff(max_tokens=self.max_tokens)
        return None if text.strip() else why.EmptyReply()


def _detail(text: str) -> FreeText:
    return FreeText(text=text, may_quote=())  # the server was sent no sensitive value


def _outage(detail: str, lasting: bool = False) -> Completion:
    kind = why.ModelRefusesRequests if lasting else why.ModelUnavailable
    return Completion(failure=kind(detail=_detail(detail)))


def _is_too_long(error: openai.APIStatusError) -> bool:
    return error.status_code == 413 or (error.status_code in (400, 422) and bool(_TOO_LONG.search(error.response.text)))


def _requested_pause(error: openai.RateLimitError) -> float | None:
    """Return the seconds that the server asks us to wait. Databricks puts them in the body."""
    in_body = error.body.get("retry_after") if isinstance(error.body, dict) else None
    with suppress(TypeError, ValueError):
        seconds = float(error.response.headers.get("retry-after") or in_body or 0)
        return seconds if seconds > 0 else None
    return None


def _text_of(content: object) -> str:
    """Return a message's text. Some servers send a list of blocks, with the reasoning in blocks of its own."""
    if isinstance(content, list):
        texts = [block.get("text") for block in content if isinstance(block, dict) and block.get("type") == "text"]
        return "".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


def _tokens_used(body: dict[str, Any]) -> int:
    match body:
        case {"usage": {"total_tokens": int(count)}} if 0 <= count <= MAX_COUNTED_TOKENS:
            return int(count)
    return 0


def _server_message(body: object, key: str) -> str:
    """Return what the server said, on one line."""
    match body:
        case {"message": str(text)} | {"error": {"message": str(text)}} | {"error": str(text)} | {"detail": str(text)}:
            body = text
    message = _without_key(str(body or ""), key)[:2000]
    printable = "".join(char if char.isprintable() else " " for char in message)
    return " ".join(printable.split())[:400]


def _without_key(text: str, key: str) -> str:
    """Mask the API key in what the server sent. A short stand-in such as `unset` may be an ordinary word."""
    return _storable(text.replace(key, "[key]") if len(key) > 8 else text)


def _storable(text: str) -> str:
    """Replace each half of a surrogate pair, which JSON can hold and UTF-8, and so the journal, cannot."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
