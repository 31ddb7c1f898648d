"""Suggests a quantity as the column writes it: `90k` is 90000, `(7.50)` is -7.50, and `750 g` is 0.75 in kilograms."""

from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import product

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

_COST_OF_A_DIGIT = 0.7  # in characters typed at random, like every cost


def suggest(value: str, column: FlaggedColumn) -> Iterator[Guess]:
    cell = Cell(column=column.name, value=value)
    marks = _possible_marks(value, column)
    for number, zeros in magnitude_readings(tidy(value), marks):
        # Any number that rounds to this one would be written the same, which makes up for the rarity of its zeros.
        yield Guess(f"{number:f}", "magnitude", 1 - zeros * _COST_OF_A_DIGIT, HasMagnitude(value=cell))
    if (good := column.good.numbers) and column.signature.describes_form:
        for number in notation_readings(value, as_share=-1 <= good[0] <= good[-1] <= 1, marks=marks):
            yield Guess(_write_number(number, column), "format", 0, Abbreviates(value=cell))
    for measure, source, target in _measures(value, column, marks):
        if factor := conversion_factor(source, target):
            result = _write_number(Decimal(f"{measure * factor:.6f}"), column)
            yield Guess(result, "format", 0, HasOtherUnit(value=cell))


def drops_unit(value: str, guessed: str, column: FlaggedColumn) -> bool:
    """Tell whether the guess keeps the number of a value that is in another unit than the column."""
    return any(number == as_number(guessed) for number, _, _ in _measures(value, column))


def drops_word(value: str, guessed: str, column: FlaggedColumn) -> bool:
    """Tell whether the guess is a number, time or date without a word of the value that the column's name lacks.

    Any such word may change it: `minus 3.5`, `07:30 PM EST`, `before 2026-03-04`.
    """
    is_quantity = as_number(guessed) is not None or time_of_day(guessed) or date_formats(guessed)
    if not is_quantity or date_formats(tidy(value)):  # a date's own words are read, not dropped
        return False
    dropped = set(letter_groups(value)) - set(letter_groups(guessed))
    return not all(_is_stated_by_name(word, column) for word in dropped)


def _is_stated_by_name(word: str, column: FlaggedColumn) -> bool:
    is_named_unit = not units_of(word).isdisjoint(column.prepared(_find_named_units))
    is_in_name = folded(word) in map(folded, words_of(column.name))
    return (is_named_unit or is_in_name) and not may_differ_by_case(word, column.name)


def _possible_marks(value: str, column: FlaggedColumn) -> list[str]:
    """Return the decimal marks to read the value with. `2,750 g` is not 2750 grams beside `312,5 g` and `90,25 g`."""
    has_two_readings = len(set(meanings(tidy(value)).values())) > 1
    return [mark for mark in (POINT, COMMA) if not (has_two_readings and column.rivals.rules_out(Convention(mark)))]


def _measures(
    value: str, column: FlaggedColumn, marks: Collection[str] = (POINT, COMMA)
) -> Iterator[tuple[float, str, str]]:
    """Yield the value's number with its own unit and the one in the column's name, if those differ."""
    targets = column.prepared(_find_named_units)
    for split in splits(tidy(value)) if targets else ():
        if targets.isdisjoint(sources := units_of(split.affix)):
            numbers = [number for mark, number in numbers_by_mark(split.core).items() if mark in marks]
            yield from product(numbers, sorted(sources), sorted(targets))


def _find_named_units(column: FlaggedColumn) -> frozenset[str]:
    return frozenset[str]().union(*units_named_in(column.name)) if column.good.numbers else frozenset()


def _count_decimals(column: FlaggedColumn) -> int:
    """Return how many decimals every good number has at least."""
    return min(len(value.partition(".")[2]) for value in column.good.counts if as_number(value) is not None)


def _write_number(number: Decimal, column: FlaggedColumn) -> str:
    places = column.prepared(_count_decimals)
    whole, _, fraction = f"{number:f}".partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(places, '0')}".removesuffix(".")
