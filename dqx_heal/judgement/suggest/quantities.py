"""Suggests a quantity as the column writes it: `90k` is 90000, `(7.50)` is -7.50, and `750 g` is 0.75 in kilograms."""

from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from dqx_heal.judgement.knowledge.units import conversion_factor, may_differ_by_case, units_named_in, units_of, words_of
from dqx_heal.judgement.suggest.guess import FlaggedColumn, Guess
from dqx_heal.judgement.texts import folded, tidy
from dqx_heal.judgement.witnesses.affixes import splits
from dqx_heal.model.reasons.reason import Cell
from dqx_heal.model.reasons.suggested import Abbreviates, HasMagnitude, HasOtherUnit
from dqx_heal.model.shapes import letter_groups
from dqx_heal.values.conventions import Convention, meanings
from dqx_heal.values.dates import date_formats, time_of_day
from dqx_heal.values.numbers import COMMA, POINT, as_number, magnitude_readings, notation_readings, numbers_by_mark

# A guess's cost says how unlikely it is that its value was written as the cell. The unit is one random character.
_COST_OF_A_DIGIT = 0.7


class _Measure(NamedTuple):
    """A number in another unit than its column's, such as `750 g` under `weight_kg`."""

    number: float
    unit: str
    column_unit: str


def suggest(value: str, column: FlaggedColumn) -> Iterator[Guess]:
    cell = Cell(column=column.name, value=value)
    marks = _possible_marks(value, column)
    for number, zeros in magnitude_readings(tidy(value), marks):
        # Exactly 90000 is a rare value, but the thousand numbers around it are written `90k` too. So each zero
        # takes a digit's cost off.
        yield Guess(f"{number:f}", "magnitude", cost=1 - zeros * _COST_OF_A_DIGIT, why=HasMagnitude(value=cell))
    if (sorted_good := column.good.numbers) and column.signature.describes_form:
        holds_shares = -1 <= sorted_good[0] <= sorted_good[-1] <= 1  # then `45%` is 0.45
        for number in notation_readings(value, as_share=holds_shares, marks=marks):
            yield Guess(_write_number(number, column), "format", cost=0, why=Abbreviates(value=cell))
    for measure in _measures(value, column, marks):
        if factor := conversion_factor(measure.unit, measure.column_unit):
            result = _write_number(Decimal(f"{measure.number * factor:.6f}"), column)
            yield Guess(result, "format", cost=0, why=HasOtherUnit(value=cell))


def drops_unit(value: str, guessed: str, column: FlaggedColumn) -> bool:
    """Tell whether the guess keeps the number of a value that is in another unit than the column."""
    return any(measure.number == as_number(guessed) for measure in _measures(value, column))


def drops_word(value: str, guessed: str, column: FlaggedColumn) -> bool:
    """Tell whether the guess is a number, time or date that drops a word which the column's name does not state.

    Any such word may change it: `minus 3.5`, `07:30 PM EST`, `before 2026-03-04`.
    """
    is_quantity = as_number(guessed) is not None or time_of_day(guessed) or date_formats(guessed)
    if not is_quantity or date_formats(tidy(value)):  # a date's own words are read, not dropped
        return False
    dropped = set(letter_groups(value)) - set(letter_groups(guessed))
    return not all(_is_stated_by_name(word, column) for word in dropped)


def _is_stated_by_name(word: str, column: FlaggedColumn) -> bool:
    is_named_unit = not units_of(word).isdisjoint(column.cached(_find_named_units))
    is_in_name = folded(word) in map(folded, words_of(column.name))
    return (is_named_unit or is_in_name) and not may_differ_by_case(word, column.name)


def _possible_marks(value: str, column: FlaggedColumn) -> list[str]:
    """Return the decimal marks to read the value with. `2,750 g` is not 2750 grams beside `312,5 g` and `90,25 g`."""
    has_two_readings = len(set(meanings(tidy(value)).values())) > 1
    return [
        mark for mark in (POINT, COMMA) if not (has_two_readings and column.rival_readings.rules_out(Convention(mark)))
    ]


def _measures(value: str, column: FlaggedColumn, marks: Collection[str] = (POINT, COMMA)) -> Iterator[_Measure]:
    """Yield each reading of the value as a number in another unit than the column's name states."""
    column_units = column.cached(_find_named_units)  # cached for the column
    for split in splits(tidy(value)) if column_units else ():
        if column_units.isdisjoint(units := units_of(split.affix)):
            numbers = [number for mark, number in numbers_by_mark(split.core).items() if mark in marks]
            yield from map(_Measure._make, product(numbers, sorted(units), sorted(column_units)))


def _find_named_units(column: FlaggedColumn) -> frozenset[str]:
    return frozenset[str]().union(*units_named_in(column.name)) if column.good.numbers else frozenset()


def _count_decimals(column: FlaggedColumn) -> int:
    """Return how many decimals every good number has at least."""
    return min(len(value.partition(".")[2]) for value in column.good.counts if as_number(value) is not None)


def _write_number(number: Decimal, column: FlaggedColumn) -> str:
    places = column.cached(_count_decimals)
    whole, _, fraction = f"{number:f}".partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(places, '0')}".removesuffix(".")
