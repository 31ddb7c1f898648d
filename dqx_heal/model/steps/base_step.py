"""What all steps share."""

import json
from abc import abstractmethod
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from dqx_heal.model.base import Model
from dqx_heal.model.patterns import require_safe_regex

Regex = Annotated[str, AfterValidator(require_safe_regex)]


class BaseStep(Model):
    @model_validator(mode="after")
    def _refuse_half_characters(self) -> Self:
        try:
            json.dumps(self.model_dump(), ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise ValueError("a text holds half of a character (a lone surrogate)") from None
        return self


class OneCellStep(BaseStep):
    """A step that rewrites one cell. Its two methods must agree, and leave alone a value that it does not apply to."""

    @abstractmethod
    def text(self, value: str) -> str | None:
        """Return the new value, or None to empty the cell. Fixes are judged on a sample with this."""

    @abstractmethod
    def sql(self, value: str) -> str:
        """Return the same as Spark SQL. `value` is an SQL expression that is cheap to repeat and may be null."""
