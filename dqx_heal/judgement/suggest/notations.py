"""Suggests the same date, time of day, month or truth value in the column's own notation: `7pm`, `III`, `yes`."""

from collections.abc import Iterator

from dqx_heal.judgement.knowledge.registers import months
from dqx_heal.judgement.suggest.guess import FlaggedColumn, Guess
from dqx_heal.judgement.texts import folded, tidy
from dqx_heal.model.date_patterns import format_date
from dqx_heal.model.reasons.reason import Cell
from dqx_heal.model.reasons.suggested import Abbreviates
from dqx_heal.values.characters import in_ascii
from dqx_heal.values.dates import SERIAL, date_readings, time_of_day

_TRUTH_VALUES = ({"true", "t", "yes", "y", "1"}, {"false", "f", "no", "n", "0"})
_NUMERALS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")
_ROMAN = {numeral: str(number) for number, numeral in enumerate(_NUMERALS, start=1)}


def suggest(value: str, column: FlaggedColumn) -> Iterator[Guess]:
    """Yield other notations of the value. They cost nothing, since none of them supposes a typo."""
    why = Abbreviates(value=Cell(column=column.name, value=value))
    if truth_value := column.cached(_index_truth_values).get(folded(value)):
        yield Guess(truth_value, "abbreviation", cost=0, why=why)
    if number := _named_number(tidy(value), column):
        yield Guess(number, "abbreviation", cost=0, why=why)
    if column.signature.describes_form:
        if in_ascii(value) != tidy(value):
            yield Guess(in_ascii(value), "format", cost=0, why=why)
        for result in dict.fromkeys([*_dates(tidy(value), column), *_times(value, column)]):
            yield Guess(result, "format", cost=0, why=why)


def _index_truth_values(column: FlaggedColumn) -> dict[str, str]:
    """Map each way to say yes or no to the column's own: in a column of `Y` and `N`, "true" to `Y` and "0" to `N`.

    The column's allowed or good values (`known`) must have both, since an `F` without a `T` may mean female.
    """
    yes_and_no = [next((value for value in column.known if folded(value) in words), "") for words in _TRUTH_VALUES]
    if not all(yes_and_no) or len(column.known) > len(yes_and_no) + 1:  # a third value may say "unknown"
        return {}
    return {word: value for words, value in zip(_TRUTH_VALUES, yes_and_no, strict=True) for word in words}


def _named_number(text: str, column: FlaggedColumn) -> str | None:
    """Read a month's name or a Roman numeral, in a column that counts from one to twelve at most."""
    good_numbers = column.good.numbers  # sorted
    if not good_numbers or not 1 <= good_numbers[0] <= good_numbers[-1] <= 12:
        return None
    number = _ROMAN.get(text) or months().code_of(text)
    return number and number.zfill(2 if any(known.startswith("0") for known in column.known) else 1)


def _dates(text: str, column: FlaggedColumn) -> Iterator[str]:
    """Write in the column's format a spreadsheet's count of days (`46023`), or the day of a time with a zone."""
    dates = column.witnesses.dates
    for way, reading in date_readings(text).items():
        if reading.pattern:  # the transform `reformat_date` can read it, so it needs no guess
            continue
        column_format = dates.column_format
        if not column_format or not dates.is_near_good_dates(reading.moment):
            continue
        has_hours = "h" in column_format.lower()
        if way == SERIAL or not has_hours:  # without its zone, the hour would mean another moment
            yield format_date(reading.moment, column_format)


def _times(text: str, column: FlaggedColumn) -> Iterator[str]:
    """Write a time of day on the 24-hour clock, in a column of such times."""
    for layout in ("99:99", "99:99:99"):
        if layout in column.good.exact_shapes and (time := time_of_day(text)):
            yield time.isoformat()[: len(layout)]
