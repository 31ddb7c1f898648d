"""Kinds of violation. A signature is one kind: a rule and the columns that it flags. Fixes are chosen per signature."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dqx_heal.model.reasons import row_status
from dqx_heal.model.reasons.reason import Reason

# The violations that dqx_heal itself raises. It also raises COLUMN_type and NAME_constraint.
DUPLICATE_KEY = "duplicate_key"
KEY_TAKEN = "key_taken"  # a fix gave the row the key of another row
KEY_MISSING = "key_missing"
ORDER_UNKNOWN = "order_unknown"
UPDATE_NEEDS_APPROVAL = "update_needs_approval"
DELETED_FROM_TARGET = "deleted_from_target"
LEFT_FILTER = "left_filter"  # the fixed row passes only because a rule's filter no longer selects it
STALE_TRANSFORM = "stale_transform"  # a fix changed the input of a computed column that cannot be computed again
UNDONE = "undone"  # the row was merged, and a person took it back

# Approving a row with one of these overwrites the target's row that has the same key.
OVERWRITING = (ORDER_UNKNOWN, UPDATE_NEEDS_APPROVAL)
# With DELETED_FROM_TARGET, it brings back a key that someone deleted from the target.
OVERWRITING_OR_RESTORING = (*OVERWRITING, DELETED_FROM_TARGET)

# The violations that no fix can clear, each with the reason that the person reads.
FOR_A_PERSON: dict[str, Reason] = {
    KEY_MISSING: row_status.KeyMissing(),
    STALE_TRANSFORM: row_status.StaleTransform(),
    KEY_TAKEN: row_status.KeyTaken(),
    ORDER_UNKNOWN: row_status.OrderUnknown(),
    UPDATE_NEEDS_APPROVAL: row_status.UpdateNeedsApproval(),
    DELETED_FROM_TARGET: row_status.DeletedFromTarget(),
    LEFT_FILTER: row_status.LeftFilter(),
}

TYPE_FUNCTION = "fits_type"  # the check function that we name in a COLUMN_type violation


@dataclass(frozen=True)
class Signature:
    """One kind of violation, with what we know about its rule."""

    id: str  # the rule's name, with its columns in brackets if rules on other columns share that name
    name: str
    function: str  # DQX's check function
    arguments: dict[str, Any] = field(default_factory=dict)
    columns: tuple[str, ...] = ()  # the columns that the rule flags
    read: tuple[str, ...] = ()  # `columns`, and those that the rule compares them with
    involved: tuple[str, ...] = ()  # `read`, and the columns of the rule's filter
    contextual: bool = False  # whether the rule looks at other rows
    fingerprint: str = ""
    about_the_table: bool = False  # whether it checks the schema, or a figure over many rows

    @property
    def is_uniqueness(self) -> bool:
        return self.function == "is_unique"

    @property
    def is_inferable(self) -> bool:
        """Whether a probe or the model may propose values. Duplicates and foreign keys are handled separately."""
        handled_separately = self.is_uniqueness or self.function in ("foreign_key", KEY_MISSING)
        return bool(self.columns) and not handled_separately and not self.about_the_table

    @property
    def describes_form(self) -> bool:
        """Whether the rule says what a right value looks like, and not only what is forbidden."""
        if self.function == "regex_match":
            only_forbids = self.arguments.get("negate") or "(?!" in str(self.arguments.get("regex"))
            return not only_forbids
        is_format_check = self.function.startswith(("is_valid_", "has_valid_", TYPE_FUNCTION))
        return is_format_check or self.function.endswith("is_in_list")

    @cached_property
    def allowed(self) -> list[str]:
        """The values that a list check allows, without their SQL quotes."""
        values = self.arguments.get("allowed")
        texts = [str(value) for value in values] if isinstance(values, list) else []
        return [text[1:-1].replace("\\'", "'") if text[:1] in ("'", '"') else text for text in texts]


def type_rule(column: str) -> str:
    """Return the violation of a cell that does not fit the type of this column."""
    return f"{column}_type"
