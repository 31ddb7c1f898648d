"""Steps that read a date or number in one stated format and write it in another.

Which format a column is in is for `values` to prove. These steps only apply it, in Python and in SQL alike.
"""

from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from dqx_heal.model.date_patterns import date_pattern, format_date, parse_date, parse_date_sql, readable_date_pattern
from dqx_heal.model.patterns import first_match, has_match_sql, number_pattern, replace_matches, replace_sql
from dqx_heal.model.sql_quoting import literal
from dqx_heal.model.steps.base_step import OneCellStep

_SPARE_ZEROS = r"\.0+$|(\.\d*[1-9])0+$"  # replaced by its group, it turns 12.00 into 12 and 12.50 into 12.5
_PLAIN_NUMBER = r"\A-?[0-9]{1,15}(\.[0-9]{1,9})?(?![\s\S])"


class ReformatDate(OneCellStep):
    """Read a date or time as `from_format` and write it as `to_format` (Spark patterns such as d/M/yyyy)."""

    op: Literal["reformat_date"] = "reformat_date"
    from_format: Annotated[str, AfterValidator(readable_date_pattern)]
    to_format: Annotated[str, AfterValidator(date_pattern)]

    def text(self, value: str) -> str:
        moment = parse_date(value, self.from_format)
        return format_date(moment, self.to_format) if moment else value

    def sql(self, value: str) -> str:
        return f"coalesce(date_format({parse_date_sql(value, self.from_format)}, {literal(self.to_format)}), {value})"


class ReformatNumber(OneCellStep):
    """Read a number whose decimal mark is `decimal`, and write it plainly: 1.234,50 becomes 1234.5."""

    op: Literal["reformat_number"] = "reformat_number"
    decimal: Literal[".", ","] = "."

    def text(self, value: str) -> str:
        if not first_match(number_pattern(self.decimal), value):
            return value
        digits = replace_matches(f"[^-0-9{self.decimal}]", "", value).replace(",", ".")
        return replace_matches(_SPARE_ZEROS, "$1", digits)

    def sql(self, value: str) -> str:
        digits = f"replace({replace_sql(value, f'[^-0-9{self.decimal}]', '')}, ',', '.')"
        plain = replace_sql(digits, _SPARE_ZEROS, "$1")
        return f"IF({has_match_sql(number_pattern(self.decimal), value)}, {plain}, {value})"


class WriteNumber(OneCellStep):
    """Write a plain number times 10 to the `power`, rounded to `places`, with these `decimal` and `group` marks."""

    op: Literal["write_number"] = "write_number"
    places: int = Field(ge=0, le=9)
    power: int = Field(0, ge=-6, le=6)
    decimal: Literal[".", ","] = "."
    group: Literal["", ",", ".", " ", "'"] = ""

    @model_validator(mode="after")
    def _require_different_marks(self) -> Self:
        if self.decimal == self.group:
            raise ValueError("the decimal mark cannot also group thousands")
        return self

    def reads(self, value: str) -> bool:
        return bool(first_match(_PLAIN_NUMBER, value))

    def text(self, value: str) -> str:
        if not self.reads(value):
            return value
        exact = Context(prec=38, rounding=ROUND_HALF_UP)
        number = exact.quantize(exact.scaleb(Decimal(value), self.power), Decimal(f"1e-{self.places}"))
        return f"{number:z,f}".translate({ord("."): self.decimal, ord(","): self.group})

    def sql(self, value: str) -> str:
        number = f"round(try_cast({value} AS DECIMAL(24, 9)) * {Decimal(f'1e{self.power}'):f}BD, {self.places})"
        written = f"translate(format_number({number}, {self.places}), '.,', {literal(self.decimal + self.group)})"
        return f"IF({has_match_sql(_PLAIN_NUMBER, value)}, {written}, {value})"
