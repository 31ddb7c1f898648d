"""The record of one call to the model. These records are all that we keep: answers and exam results come from them."""

import json
from typing import Literal

from pydantic import BaseModel

from dqx_heal.agent.question import Purpose
from dqx_heal.model.base import Model
from dqx_heal.model.reasons.model_answers import ModelRefusesRequests, ModelUnavailable
from dqx_heal.model.reasons.reason import AnyReason, FreeText
from dqx_heal.model.steps import Step

StepsByColumn = dict[str, tuple[Step, ...]]


class ModelAnswer(Model):
    """What the model said about one value. With the verdict `steps`, the steps of its reply apply."""

    key: str  # of the `AskedValue`, as are `text` and `form`
    text: str
    form: str = ""
    verdict: Literal["replace", "steps", "right", "unknown", "skipped"]
    replacement: str | None = None
    confidence: float = 0


class ControlResult(Model):
    """What the model did with a control question. `given` is the value that it would have written, if any."""

    key: str
    asked: str
    truth: str
    should_leave: bool
    answered: bool
    given: str | None = None
    confidence: float = 0


class Exchange(BaseModel):
    """One question and what came back."""

    model: str
    signature: str
    prompt: str
    reply: str
    tokens: int
    run_id: str = ""
    column: str = ""
    purpose: Purpose = "values"
    prompt_id: str = ""
    rule_fingerprint: str = ""
    asked: tuple[str, ...] = ()  # the keys of the values
    failure: AnyReason | None = None
    remark: FreeText | None = None  # the model's own sentence of explanation
    steps: StepsByColumn = {}
    answers: tuple[ModelAnswer, ...] = ()
    controls: tuple[ControlResult, ...] = ()
    exam_size: int = 0  # how many controls the whole bank or paper has
    is_examinable: bool = False  # the answers depend on the values alone, so people's answers can grade them

    def showed_any_example(self, changes: set[tuple[str, str]]) -> bool:
        """Tell whether the question showed one of these values and replacements as a person's answer."""
        examples = json.loads(self.prompt).get("people_answered", ()) if changes and self.answers else ()
        return any((example["value"], example["replacement"]) in changes for example in examples)

    @property
    def is_outage(self) -> bool:
        """Whether the endpoint gave no reply at all."""
        return isinstance(self.failure, ModelUnavailable | ModelRefusesRequests)

    @property
    def is_lasting_outage(self) -> bool:
        """Whether the outage will not clear with time."""
        return isinstance(self.failure, ModelRefusesRequests)
