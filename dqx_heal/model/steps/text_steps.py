"""Steps that change spacing, letter case, padding or affixes, or that replace a whole value."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from dqx_heal.model.patterns import SPACE, SPACES, any_of, compiled, replace_matches, replace_sql
from dqx_heal.model.sql_quoting import literal
from dqx_heal.model.steps.base_step import OneCellStep

Affixes = Annotated[
    tuple[Annotated[str, Field(min_length=1)], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]
LetterCase = Literal["lower", "upper", "title"]


class Trim(OneCellStep):
    """Remove white space from both ends."""

    op: Literal["trim"] = "trim"

    def text(self, value: str) -> str:
        return value.strip(SPACES)

    def sql(self, value: str) -> str:
        return f"btrim({value}, {literal(SPACES)})"


class CollapseSpaces(OneCellStep):
    """Turn each run of white space into one space."""

    op: Literal["collapse_spaces"] = "collapse_spaces"

    def text(self, value: str) -> str:
        return compiled(f"{SPACE}+").sub(" ", value)

    def sql(self, value: str) -> str:
        return replace_sql(value, f"{SPACE}+", " ")


class Case(OneCellStep):
    """Change the letter case."""

    op: LetterCase

    def text(self, value: str) -> str:
        return recased(value, self.op)

    def sql(self, value: str) -> str:
        return change_case_sql(value, self.op)


class Pad(OneCellStep):
    """Pad with `fill` to `width` characters. A longer value stays as it is."""

    op: Literal["pad_left", "pad_right"]
    width: int = Field(ge=1, le=100)
    fill: str = Field("0", min_length=1, max_length=1)

    def text(self, value: str) -> str:
        if not value:
            return value
        return value.rjust(self.width, self.fill) if self.op == "pad_left" else value.ljust(self.width, self.fill)

    def sql(self, value: str) -> str:
        function = "lpad" if self.op == "pad_left" else "rpad"
        padded = f"{function}({value}, {self.width}, {literal(self.fill)})"
        return f"IF(length({value}) BETWEEN 1 AND {self.width}, {padded}, {value})"


class Strip(OneCellStep):
    """Remove `text` (one spelling or a list), in any letter case, with the spaces beside it."""

    op: Literal["strip_prefix", "strip_suffix"]
    affixes: Affixes = Field(alias="text")  # `text` is also the method

    model_config = {"serialize_by_alias": True}

    def _pattern(self) -> str:
        return f"^{any_of(self.affixes)}{SPACE}*" if self.op == "strip_prefix" else f"{SPACE}*{any_of(self.affixes)}$"

    def text(self, value: str) -> str:
        return replace_matches(self._pattern(), "", value)

    def sql(self, value: str) -> str:
        return replace_sql(value, self._pattern(), "")


class MapValues(OneCellStep):
    """Replace whole values by `mapping`, an object from the wrong value to the right one."""

    op: Literal["map_values"] = "map_values"
    mapping: dict[str, str | None] = Field(min_length=1)

    def text(self, value: str) -> str | None:
        return self.mapping.get(value, value)

    def sql(self, value: str) -> str:
        wrong = ", ".join(map(literal, self.mapping))
        right = ", ".join("CAST(NULL AS STRING)" if text is None else literal(text) for text in self.mapping.values())
        looked_up = f"try_element_at(map_from_arrays(array({wrong}), array({right})), {value})"
        return f"IF({value} IN ({wrong}), {looked_up}, {value})"


def recased(value: str, case: LetterCase | None) -> str:
    """Return the value in this letter case. As in Spark's `initcap`, only a space starts a word."""
    match case:
        case "lower":
            return value.lower()
        case "upper":
            return value.upper()
        case "title":
            return " ".join(map(_capitalise, value.split(" ")))
    return value


def _capitalise(word: str) -> str:
    """Lower the word as a whole, because a letter's small form can depend on its neighbours."""
    first_letter = word[:1]
    return first_letter.title() + word.lower()[len(first_letter.lower()) :]


def change_case_sql(value: str, case: LetterCase | None) -> str:
    if case is None:
        return value
    function = "initcap" if case == "title" else case
    return f"{function}({value})"
