"""Learns from examples how to write a date or a time in another format.

From `4th May 2026` and its answer `2026-05-04`, it finds two steps: drop the `th`, then turn `d MMM yyyy` into
`yyyy-MM-dd`. Such a chain of steps is a *program*. Many may fit, so each has a cost, and `search` takes the cheapest.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, product

from dqx_heal.judgement.by_example.programs import Program, Steps, Texts, run_all
from dqx_heal.model.date_patterns import MAX_DATE_PATTERN, format_date, parse_date
from dqx_heal.model.steps import Case, ReformatDate, RegexpReplace
from dqx_heal.values.date_layouts import field_letters, possible_patterns

_MAX_STEPS = 8  # as in a playbook's chain
_MAX_MIXES = 12  # of input formats, where the examples share none
_MAX_OUTPUT_FORMATS = 60  # for one reading of one example
# What a program costs. With one input format and a usual output, that is 2.
_BASE_COST = 1.6
_COST_PER_INPUT_FORMAT = 0.4
_COST_IF_UNUSUAL = 0.7
_OUTPUT_FIELDS = "yyyy yy MMMM MMM MM M dd d EEEE EEE HH H hh h mm ss SSS a".split()
# Where the examples do not show whether a number is padded, formats that match these are the less likely.
_UNUSUAL_FORMATS = (
    r"\bMM\b.*\bd\b|\bd\b.*\bMM\b|\bdd\b.*\bM\b|\bM\b.*\bdd\b",  # one padded and one not
    r"MMM.*dd|dd MMM",  # `May 04`
    r"hh|\bH\b",  # `09:30 PM`, or `9:30` on the 24-hour clock
    r"y-M-|-d\b|\bd-MMM|yM(?!M)|Md(?!d)",  # `2026-5-4`, `4-May`, `202654`
)
_CLEANING_STEPS = (
    RegexpReplace(pattern=r"(?i)\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "),
    RegexpReplace(pattern=r"(\d)(?:st|nd|rd|th)\b", replacement="$1"),
    RegexpReplace(pattern=r"(?i)([ap])\.m\.", replacement="$1m"),
)
_COSTS_AND_CASE_STEPS: list[tuple[float, Steps]] = [(0, ()), (0.6, (Case(op="lower"),)), (0.6, (Case(op="upper"),))]


def date_programs(befores: Texts, afters: Texts) -> Iterator[Program]:
    """Yield the programs that fit the examples. The values may come in several formats, but the answers share one."""
    cleaning = tuple(step for step in _CLEANING_STEPS if run_all((step,), befores) != befores)
    cleaned = run_all(cleaning, befores)
    by_example = [_input_formats_by_output(value, after) for value, after in zip(cleaned, afters, strict=True)]
    for to_format in sorted(set(by_example[0]).intersection(*by_example[1:])):
        unusual = sum(bool(re.search(pattern, to_format)) for pattern in _UNUSUAL_FORMATS)
        for from_formats in _choose_input_formats([formats[to_format] for formats in by_example]):
            cost = _BASE_COST + _COST_PER_INPUT_FORMAT * len(set(from_formats)) + _COST_IF_UNUSUAL * unusual
            cost += to_format.count("'")  # a fixed word in the output, such as 'at', may fit only these examples
            for case_cost, case_steps in _COSTS_AND_CASE_STEPS:
                steps = (*cleaning, *_reformat_steps(from_formats, to_format), *case_steps)
                if run_all(steps, befores) == afters and len(steps) <= _MAX_STEPS:
                    yield Program(cost + case_cost, steps)


def _choose_input_formats(by_example: list[list[str]]) -> list[tuple[str, ...]]:
    """Return each format that reads all the examples. If there is none, return mixes with one format per example."""
    if shared := set(by_example[0]).intersection(*by_example):
        return [(from_format,) for from_format in sorted(shared)]
    return list(islice(product(*by_example), _MAX_MIXES))


def _reformat_steps(from_formats: tuple[str, ...], to_format: str) -> Steps:
    """Return a step for each format. One with a month's name gets two: for the short name and for the full one."""
    variants = [re.sub("MMM+", month, from_format) for from_format in from_formats for month in ("MMM", "MMMM")]
    return tuple(ReformatDate(from_format=variant, to_format=to_format) for variant in dict.fromkeys(variants))


def _input_formats_by_output(value: str, answer: str) -> dict[str, list[str]]:
    """Return each format that can write the answer, with the formats in which the value must then be read."""
    formats: dict[str, list[str]] = {}
    for from_format in possible_patterns(value):
        if moment := parse_date(value, from_format):
            to_formats = _output_formats(answer, moment, _known_fields(from_format), so_far="")
            for to_format in islice(to_formats, _MAX_OUTPUT_FORMATS):
                if field_letters(to_format) and len(to_format) <= MAX_DATE_PATTERN:
                    formats.setdefault(to_format, []).append(from_format)
    return formats


def _known_fields(from_format: str) -> set[str]:
    """Return the letters of the fields that can be written of a date that was read in this format."""
    known = set(field_letters(from_format))
    if known & set("Hh"):  # an hour can be written on either clock, and with minutes and seconds
        known |= set("Hhams")
    if known >= set("yMd"):  # a whole date gives the weekday
        known.add("E")
    return known


def _output_formats(rest: str, moment: datetime, unused_fields: set[str], so_far: str) -> Iterator[str]:
    """Yield each format that starts with `so_far` and goes on to write `rest`. No field is written twice."""
    if not rest:
        yield so_far
        return
    for field in _OUTPUT_FIELDS:
        if field[0] in unused_fields and rest.lower().startswith(text := format_date(moment, field).lower()):
            used = set("Hh") if field[0] in "Hh" else {field[0]}
            yield from _output_formats(rest[len(text) :], moment, unused_fields - used, so_far + field)
    constant = re.match("[-/.,: ]|[A-Za-z]+", rest)
    follows_a_word = so_far.endswith(("MMM", "E", "a"))  # else `March` could be `MMM` and a fixed `ch`
    if constant and not (constant[0].isalpha() and follows_a_word):
        quoted = f"'{constant[0]}'" if constant[0].isalpha() else constant[0]
        yield from _output_formats(rest[constant.end() :], moment, unused_fields, so_far + quoted)
