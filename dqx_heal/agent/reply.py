"""The model's reply: an escalation, or steps from the vocabulary."""

import json
import re
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from dqx_heal.model.fix import Diagnosis, Fix
from dqx_heal.model.steps import Chain
from dqx_heal.model.violation import Signature

MAX_REPLY = 20_000
_CHAINS = TypeAdapter(dict[str, Chain])


class Reply(BaseModel):
    """Flat, because some endpoints accept only part of JSON Schema. Each step names its `column`."""

    action: Literal["fix", "escalate"]
    confidence: float = Field(0, ge=0, le=1)
    reason: str = ""
    steps: list[dict[str, Any]] | None = Field(None, max_length=16)


def read_reply(text: str, signature: Signature, writable: set[str]) -> Fix | Diagnosis:
    """Anything but a well-formed fix of this rule's own columns is an escalation."""
    try:
        return _interpret(text, signature, writable)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    return Diagnosis(signature=signature.id, reason=f"the model's reply is invalid ({ascii(cause[:200])[1:-1]})")


def _interpret(text: str, signature: Signature, writable: set[str]) -> Fix | Diagnosis:
    found = re.search(r"\{.*\}", text[:MAX_REPLY], re.S)  # models like to wrap JSON in prose or fences
    if not found:
        raise ValueError("it holds no JSON object")
    content = json.loads(found[0])
    json.dumps(content, ensure_ascii=False).encode()  # refuses an escaped half of a character, which nothing can store
    reply = Reply.model_validate(content)
    reason = reply.reason[:300]
    if reply.action == "escalate" or not reply.steps:
        return Diagnosis(signature=signature.id, reason=f"the model escalated: {reason or 'it gave no fix'}")
    chains: dict[str, list[dict[str, Any]]] = {}
    for step in reply.steps:
        arguments = {name: value for name, value in step.items() if name != "column" and value is not None}
        chains.setdefault(str(step.get("column", signature.columns[0])), []).append(arguments)
    fix = Fix(
        signature=signature.id,
        source="model",
        method="model",
        steps=_CHAINS.validate_python(chains),
        confidence=reply.confidence,
        evidence=f"the model says: {reason}" if reason else "",
        rule_fingerprint=signature.fingerprint,
    )
    if not set(fix.columns) & set(signature.columns):
        raise ValueError("it changes none of the rule's columns")
    moved_to = {getattr(step, "to", None) for chain in fix.steps.values() for step in chain}
    for name in fix.columns:
        if name not in writable or (name not in signature.columns and name not in moved_to):
            raise ValueError(f"it may not change the column {name}")
    return fix
