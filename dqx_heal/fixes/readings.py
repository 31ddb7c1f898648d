"""Values with two readings: day or month first, comma or point. The whole signature decides, or nobody."""

import re
from dataclasses import dataclass

from dqx_heal.fixes.shapes import shape
from dqx_heal.fixes.vocabulary import number_pattern
from dqx_heal.model.steps import ReformatDate, ReformatNumber

MIN_WITNESSES = 2


@dataclass(frozen=True)
class Reading:
    """`undecided` are the values that this reading would merely guess at."""

    undecided: frozenset[str]
    evidence: str


def _decide(only_ours: set[str], only_rival: set[str], both: set[str], ours: str, rival: str) -> Reading:
    witnesses = len(only_ours)
    if not both:
        return Reading(frozenset(), f"the values can only be read {ours}")
    if not only_rival and witnesses >= max(MIN_WITNESSES, len(both) / 4):
        return Reading(frozenset(), f"every value reads {ours}, and {witnesses} cannot be read {rival}")
    return Reading(frozenset(both), f"{len(both)} of the values read {ours} or {rival}, and nothing settles which")


def date_reading(step: ReformatDate, values: list[str], changed: list[str]) -> Reading:
    fields = "".join(run[0] for run in re.findall(r"y+|d+|M+", step.from_format))
    if "MMM" in step.from_format or fields[:2] not in ("dM", "Md", "yd"):
        return Reading(frozenset(), "the dates have one reading")
    first_is_day = fields.index("d") < fields.find("M")
    only_ours, only_rival, both = set[str](), set[str](), set[str]()
    shapes = {shape(value.strip()) for value in changed}
    for value in (value for value in values if shape(value.strip()) in shapes):
        text = re.sub(r"^\d{4}\D?", "", value.strip()) if fields[0] == "y" else value.strip()
        if pair := re.match(r"(\d\d?)\D?(\d\d?)", text):
            day, month = (int(pair[1]), int(pair[2])) if first_is_day else (int(pair[2]), int(pair[1]))
            if day != month and min(day, month) <= 12:
                (only_ours if day > 12 else only_rival if month > 12 else both).add(value)
    ours, rival = ("day first", "month first") if first_is_day else ("month first", "day first")
    return _decide(only_ours, only_rival, both, ours, rival)


def number_reading(step: ReformatNumber, values: list[str]) -> Reading:
    """`1,234` has two readings even where only one of them would pass the check."""

    def read_by(decimal: str) -> set[str]:
        numbers = {value: re.sub(r"^[^\d-]+|\D+$", "", value) for value in values}
        return {v for v, n in numbers.items() if re.search("[.,]", n) and re.match(number_pattern(decimal), n)}

    marks = {".": "with a decimal point", ",": "with a decimal comma"}
    other = "," if step.decimal == "." else "."
    ours, rival = read_by(step.decimal), read_by(other)
    return _decide(ours - rival, rival - ours, ours & rival, marks[step.decimal], marks[other])
