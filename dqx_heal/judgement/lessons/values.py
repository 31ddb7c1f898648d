"""Lessons about what a value should become: a mapping for one value, or a transform for all of one layout.

One answer may be a slip, so a lesson needs two that agree, and a single one against suspends it.
"""

import json
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import islice

from dqx_heal.judgement.by_example.familiarity import layout, layout_pattern
from dqx_heal.judgement.by_example.programs import Outcome, Program, Steps
from dqx_heal.judgement.by_example.search import Transform
from dqx_heal.judgement.dates import formats_of
from dqx_heal.judgement.garbling import is_slip
from dqx_heal.judgement.lessons.reach import AGREEING, MANY, Pair, Reach
from dqx_heal.judgement.lossless import says_nothing
from dqx_heal.judgement.sample import Sample
from dqx_heal.judgement.typos import Typos
from dqx_heal.judgement.verdict import Bounds
from dqx_heal.model.lesson import Answer, Lesson, labels, lesson_id
from dqx_heal.model.patterns import MAX_REGEX_INPUT
from dqx_heal.model.shapes import as_number, letters_of
from dqx_heal.model.steps import MapValues, applied, spelled

FEW_ROWS = 20  # that one answer may settle, if it confirms a typo that the spelling suggests
MAX_EXAMPLES, MAX_LAYOUTS = 6, 20  # that are searched; the other answers test what was found
ONE_ANSWER = "one answer could be a slip; a second would confirm it"


@dataclass(frozen=True)
class ValueLesson:
    lesson: Lesson
    steps_for: Callable[[str], Steps | None]  # None for a value that it is not sure of
    general: bool = False  # whether it may go to unsampled values of a sampled form
    bounds: Bounds | None = None  # of its results there
    doubt: Callable[[str], str | None] = lambda _: None  # why its result for a value is only a rival

    def settles(self, value: str) -> bool:
        return bool(self.steps_for(value)) and not self.doubt(value)

    def result(self, value: str) -> str | None:
        return applied({"": self.steps_for(value) or ()}, {"": value})[""]


def _confidence(agreeing: int) -> float:
    """That not all of them slipped, at the rate of slips that the rule of succession gives for so many in agreement."""
    return math.floor(1000 * (1 - math.pow(agreeing + 1, -agreeing))) / 1000


def _grouped(answers: Sequence[Answer], column: str, by: Callable[[str], str]) -> dict[str, list[Answer]]:
    found = defaultdict(list)
    for answer in answers:
        if column in answer.flagged and (value := answer.before.get(column)):
            found[by(value)].append(answer)
    return found


def mappings(sample: Sample, answers: Sequence[Answer], column: str) -> Iterator[ValueLesson]:
    """A wrong number, or a mark for a missing value, stands for something else in each row."""
    typos = Typos(_allowed(sample, column), sample.good_values(column), ())
    for value, own in _grouped(answers, column, str).items():
        first = next((answer for answer in own if not answer.rejected and answer.changed(column)), None)
        result = (first.after.get(column) or None) if first else None
        if first and not (result and (says_nothing(value) or _is_another_number(value, result))):
            typo = result is not None and typos.nearest(value) == result and is_slip(value, result, typos.good)
            found = _mapping(column, value, result, own, typo and _few_fail(sample, column, value))
            yield _held_back(found) if result and _may_be_a_gap(value, result, typos) else found


def _allowed(sample: Sample, column: str) -> list[str]:
    return [text for rule in sample.signatures.values() if column in rule.columns for text in rule.allowed]


def _may_be_a_gap(value: str, result: str, typos: Typos) -> bool:
    """A bare mark may only hold a place. So may `TBD`, or `0000-00-00`, where an amount or a date belongs."""
    if all(unicodedata.category(character)[0] in "PZ" for character in value):
        return True
    is_measure = not typos.allowed and (as_number(result) is not None or bool(formats_of(result)))
    return is_measure and not re.search("[1-9]", value) and not is_slip(value, result, typos.good)


def _held_back(own: ValueLesson) -> ValueLesson:
    if own.lesson.status != "active" or len(own.lesson.answers) >= MANY:
        return own
    return replace(own, lesson=own.lesson.stood("unconfirmed", "it may stand for something else in each row"))


def _is_another_number(value: str, result: str) -> bool:
    return as_number(value) is not None and as_number(result) not in (None, as_number(value))


def _few_fail(sample: Sample, column: str, value: str) -> bool:
    counts = [f.rows for own in sample.failing.values() for f in own if f.cells.get(column) == value]
    return sum(counts) <= FEW_ROWS


def _mapping(column: str, value: str, result: str | None, own: list[Answer], suggested: bool) -> ValueLesson:
    agreeing = [answer for answer in own if not answer.rejected and (answer.after.get(column) or None) == result]
    steps, voices = (MapValues(mapping={value: result}),), len(labels(agreeing)) + suggested
    lesson = Lesson(
        id=lesson_id("mapping", column, value),
        kind="mapping",
        column=column,
        says=f"{value!r} means {result!r}" if result else f"{value!r} means that there is no value",
        answers=labels(agreeing),
        confidence=_confidence(voices),
        steps=steps,
    )
    lesson = _standing(lesson, voices, [answer for answer in own if answer not in agreeing])
    return ValueLesson(lesson, lambda text: steps if text == value else None)


def _standing(lesson: Lesson, voices: int, against: Sequence[Answer]) -> Lesson:
    if against:
        return lesson.stood("suspended", f"an answer says otherwise: {against[0].label}")
    return lesson if voices >= AGREEING else lesson.stood("unconfirmed", ONE_ANSWER)


@lru_cache(maxsize=512)
def _transform(pairs: tuple[Pair, ...]) -> Transform:
    return Transform(pairs)


def _pairs(answers: Sequence[Answer], column: str) -> tuple[Pair, ...]:
    pairs = [(answer.before[column] or "", answer.after.get(column) or "") for answer in answers if not answer.rejected]
    usable = [pair for pair in pairs if pair[1] and pair[0] != pair[1] and max(map(len, pair)) <= MAX_REGEX_INPUT]
    return tuple(dict.fromkeys(pair for pair in usable if not says_nothing(pair[0])))


def transforms(sample: Sample, answers: Sequence[Answer], column: str) -> Iterator[ValueLesson]:
    """From the answers of each layout. If no chain explains them all, the later ones contradict the first."""
    groups = [own for own in _grouped(answers, column, layout).values() if _pairs(own, column)]
    for own in groups[:MAX_LAYOUTS]:
        pairs = _pairs(own, column)
        if len(pairs) == 1 and len(own) > 1:  # that is a mapping
            continue
        tries = (_transform(pairs[:count]) for count in (MAX_EXAMPLES, AGREEING, 1))
        yield from islice(filter(None, (_transform_lesson(sample, column, own, learnt) for learnt in tries)), 1)


def _transform_lesson(sample: Sample, column: str, teachers: list[Answer], learnt: Transform) -> ValueLesson | None:
    shape = layout(learnt.shown.befores[0])
    simplest = learnt.outcome(learnt.shown.befores[0], careful=True)
    if simplest is None:
        return None
    results = [(a, learnt.outcome(a.before[column] or "", careful=True)) for a in teachers if not a.rejected]
    agreeing = [answer for answer, outcome in results if outcome and outcome.result == answer.after.get(column)]
    unsure = [answer for answer, outcome in results if not outcome and _is_explained(answer, column, simplest.steps)]
    against = [answer for answer, _ in results if answer not in agreeing + unsure]
    guesses_digits = _guesses_digits(learnt.shown.befores[0], simplest)
    voices = min(len(labels(agreeing)), len(_pairs(agreeing, column))) - guesses_digits
    written = json.dumps([*map(spelled, simplest.steps)], ensure_ascii=False)
    lesson = Lesson(
        id=lesson_id("transform", column, shape),
        kind="transform",
        column=column,
        says=f"values like {learnt.shown.befores[0]!r} become like {simplest.result!r}, by {written}",
        answers=labels(agreeing),
        confidence=_confidence(voices),
        steps=simplest.steps,
        where=layout_pattern(shape),
    )
    reach = _reach(sample, column, shape, _pairs(agreeing + unsure, column))
    return _within(reach, _standing(lesson, voices, against), learnt)


def _reach(sample: Sample, column: str, shape: str, shown: Sequence[Pair]) -> Reach:
    waiting = {one.cells.get(column) for own in sample.failing.values() for one in own}
    waiting |= {row.cells.get(column) for row in sample.waiting if row.waits}
    others, good = [value for value in waiting if value and layout(value) == shape], sample.good_values(column)
    return Reach(shown, others, good, is_listed=bool(_allowed(sample, column)) or good.is_closed)


def _within(reach: Reach, lesson: Lesson, learnt: Transform) -> ValueLesson:
    @cache
    def outcome(value: str) -> Outcome | None:
        return learnt.outcome(value, careful=True)

    def steps_for(value: str) -> Steps | None:
        return found.steps if (found := outcome(value)) else None

    @cache
    def doubt(value: str) -> str | None:
        found = outcome(value)
        return reach.doubt(value, found.result, Program(0, found.steps).reads_meaning) if found else None

    return ValueLesson(lesson, steps_for, reach.is_general, reach.bounds, doubt)


def _is_explained(answer: Answer, column: str, steps: Steps) -> bool:
    return applied({column: steps}, answer.before)[column] == answer.after.get(column)


def _digits(text: str) -> int:
    return sum(map(str.isdigit, text))


def _guesses_digits(before: str, outcome: Outcome) -> bool:
    """`8x` and `9x` may both have ended in 0 by chance."""
    loses_letters = len(letters_of(outcome.result)) < len(letters_of(before))
    return loses_letters and _digits(outcome.result) > _digits(before) and not Program(0, outcome.steps).reads_meaning
