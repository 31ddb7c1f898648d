"""The base class and the field types that our pydantic models share."""

import hashlib
import json
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

TextRow = dict[str, str | None]  # a row, or some of its cells, as text by column


class Model(BaseModel):
    """A model that cannot be changed, and that refuses a misspelt field."""

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True, coerce_numbers_to_str=True)


# A list of names. A single name may be written without the list.
Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]

# Accepts a keyword in any letter case.
Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def digest(content: object) -> str:
    """Return a short hash of the content that is the same in every process."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:16]
