"""Finds programs that read a value as a number, and round, scale or regroup it.

`befores` are the values, and `afters` people's answers. A cost says how complex a program is: about 1 for a plain step.
A program has three parts, and we try each combination of them. For `1,250 ct` answered with `12.50`:

    extract  the number from the text around it              1,250
    parse    it with a decimal point or a decimal comma      1250
    write    it times a power of ten, with places and marks  12.50
"""

import re
from collections.abc import Iterator
from itertools import product

from dqx_heal.judgement.by_example.programs import Program, Steps, Texts, fit_to_answers, run_all
from dqx_heal.model.steps import Pad, ReformatNumber, RegexpExtract, WriteNumber

_HAS_ONE_NUMBER = r"\D*\d[\d., ]*\D*"
_WITH_DECIMAL_COMMA: Steps = (ReformatNumber(decimal=","),)
# The choices, each with its cost
_EXTRACTING: list[tuple[float, Steps]] = [(0, ()), (1, (RegexpExtract(pattern=r"-?\d(?:[\d,.]*\d)?", group=0),))]
_PARSING: list[tuple[float, Steps]] = [(0, (ReformatNumber(),)), (0.6, _WITH_DECIMAL_COMMA)]
_COST_BY_POWER_OF_TEN = {0: 0, 2: 1, -2: 1, 3: 1, -3: 1, 6: 1.2, -6: 1.2, 1: 1.5, -1: 1.5}
# By decimal mark and thousands separator
_COST_BY_MARKS = {(".", ""): 0, (".", ","): 0.6, (",", ""): 0.6, (",", "."): 0.7, (",", " "): 1.2, (".", " "): 1.2}
_MAX_PADDED_WIDTH = 20
_BASE_COST = 1.2  # a little more than a plain edit


def number_programs(befores: Texts, afters: Texts) -> Iterator[Program]:
    """Yield the programs that fit the examples, if every value and every answer holds one number."""
    if not all(re.fullmatch(_HAS_ONE_NUMBER, text) for text in befores + afters):
        return
    for (extract_cost, extract), (parse_cost, parse) in product(_EXTRACTING, _PARSING):
        numbers = run_all(extract + parse, befores)
        if parse == _WITH_DECIMAL_COMMA and numbers == run_all(extract, befores):
            continue  # that parsing changed nothing, so no example calls for it
        for write_cost, write in _writing_steps(numbers, afters):
            program = Program(_BASE_COST + extract_cost + parse_cost + write_cost, extract + parse + write)
            yield from fit_to_answers(program, befores, afters)


def _writing_steps(numbers: Texts, afters: Texts) -> Iterator[tuple[float, Steps]]:
    """Yield the steps that may write the numbers as the answers have them, with their costs."""
    are_plain_numbers = all(map(WriteNumber(places=0).reads, numbers))  # `reads` does not depend on `places`
    if not are_plain_numbers:
        return
    yield 0.3, ()  # the number as it was parsed
    decimal_places = {len(match[1]) for after in afters if (match := re.search(r"[.,](\d{1,9})\D*$", after))}
    for places, power, (decimal, group) in product(sorted({0, *decimal_places}), _COST_BY_POWER_OF_TEN, _COST_BY_MARKS):
        step = WriteNumber.model_validate({"places": places, "power": power, "decimal": decimal, "group": group})
        cost = _COST_BY_POWER_OF_TEN[power] + _COST_BY_MARKS[decimal, group]
        if _may_lead_to(step.text(numbers[0]), afters[0]):  # the first example rules out most steps, and quickly
            yield cost, (step,)
            yield cost + 0.8, (step, ReformatNumber())  # and then without trailing zeros
            if 0 < len(afters[0]) <= _MAX_PADDED_WIDTH:
                yield cost + 1, (step, Pad(op="pad_left", width=len(afters[0])))


def _may_lead_to(written: str, answer: str) -> bool:
    """Tell whether the answer contains the number, its sign and last zeros aside: `12.50` may lead to `€12.5`."""
    return written.rstrip("0.,").lstrip("-") in answer
