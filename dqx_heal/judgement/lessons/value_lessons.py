"""Lessons from answers about single rows: a mapping for one value, or a transform for all values of one layout.

A mapping says that `shiped` means `shipped`. A transform says what becomes of all values laid out like `ORD-123`.
One answer may be a mistake, so a lesson needs a *support* of two that agree, and a single one against suspends it.

Even an active lesson only suggests where it has a *doubt* about a value. `RivalReadings` doubts a date order or decimal
mark that the column speaks against. `TransformReach` doubts a result that goes beyond what the answers show.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from dqx_heal.judgement.by_example.familiarity import layout, layout_pattern
from dqx_heal.judgement.by_example.programs import Prediction, Steps
from dqx_heal.judgement.by_example.search import LearntPrograms
from dqx_heal.judgement.lessons.reach import AnsweredPair, TransformReach
from dqx_heal.judgement.lessons.rival_readings import RivalReadings
from dqx_heal.judgement.sample import NumberRange, Sample
from dqx_heal.judgement.texts import apply_to_value, count_digits
from dqx_heal.judgement.thresholds import AGREEING_ANSWERS, LESSON_CONFIDENCE, MANY_ANSWERS, MAX_ROWS_FOR_ONE_ANSWER
from dqx_heal.judgement.witnesses.garbling import is_slip
from dqx_heal.judgement.witnesses.typos import Typos
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model.lesson import Answer, Lesson, lesson_id
from dqx_heal.model.patterns import MAX_REGEX_INPUT
from dqx_heal.model.reasons import lesson_evidence as evidence
from dqx_heal.model.reasons.reason import Cell, Reason, combine
from dqx_heal.model.shapes import letters_of
from dqx_heal.model.steps import MapValues, apply_steps
from dqx_heal.model.violation import Signature
from dqx_heal.values.dates import date_formats
from dqx_heal.values.missing import is_missing_marker
from dqx_heal.values.numbers import as_number

_MAX_EXAMPLES = 6  # answers from which a transform is learnt; the others only test it
_MAX_LAYOUTS = 20


@dataclass(frozen=True)
class ValueLesson:
    """A lesson, with the functions that apply it to a value."""

    lesson: Lesson
    steps_for: Callable[[str], Steps | None]  # None for a value that it does not cover
    covers_unsampled: bool = False  # it also applies to values outside the sample, if they have a sampled value's form
    bounds: NumberRange | None = None  # for those values, the range in which a result must lie
    doubt: Callable[[str], Reason | None] = lambda _: None  # why its result for a value is only a suggestion
    is_given: bool = False  # a person gave it for the value or the cause, and not for single rows

    def settles(self, value: str) -> bool:
        return self.lesson.status == "active" and bool(self.steps_for(value)) and not self.doubt(value)

    def result(self, value: str) -> str | None:
        return apply_to_value(self.steps_for(value) or (), value)

    def verdict(self, value: str, signature: Signature) -> Verdict:
        lesson = self.lesson
        doubt = self.doubt(value) if lesson.status == "active" else lesson.why
        compares_cells = len(signature.read) > 1 and not signature.contextual
        if lesson.kind == "mapping" and compares_cells and not self.is_given:
            doubt = doubt or evidence.MayDifferByRow()
        if doubt:
            return Verdict(combine(doubt, lesson.evidence))
        return Verdict(lesson.evidence, lesson.confidence, self.covers_unsampled, self.bounds)


def mapping_lesson(rivals: RivalReadings, value: str, result: str | None) -> ValueLesson:
    """Return the lesson that one value means another, as yet without the answers behind it."""
    column = rivals.column
    steps = (MapValues(mapping={value: result}),)
    says = evidence.ValueMeans(value=Cell(column=column, value=value), meaning=Cell(column=column, value=result))
    lesson = Lesson(id=lesson_id("mapping", column, value), kind="mapping", column=column, says=says, steps=steps)
    if result == value:
        lesson = lesson.model_copy(update={"says": evidence.ValueIsRight(value=says.value), "steps": ()})
    return ValueLesson(
        lesson,
        steps_for=lambda text: steps if text == value else None,
        doubt=lambda text: rivals.doubt_about_answer(text, result) if result and result != value else None,
    )


def mappings(sample: Sample, answers: Sequence[Answer], column: str) -> Iterator[ValueLesson]:
    """Yield a lesson for each answered value. Its first correction says what the value means.

    Some corrections hold only for their own row, and teach nothing: `N/A` to a value, or one number to another.
    """
    typos = Typos(sample, column)
    rivals = RivalReadings(sample, column)
    for value, about_value in _group_answers(answers, column, by=lambda value: value).items():
        correction = next((answer for answer in about_value if not answer.rejected and answer.changed(column)), None)
        if not correction:
            continue
        result = correction.after.get(column) or None
        if result and (is_missing_marker(value) or _is_another_number(value, result)):
            continue
        agreeing = [each for each in about_value if not each.rejected and (each.after.get(column) or None) == result]
        is_typo = result is not None and typos.nearest(value) == result and is_slip(value, result, typos.good)
        spelling_counts_as_answer = is_typo and _count_rows(sample, column, value) <= MAX_ROWS_FOR_ONE_ANSWER
        support = _count_distinct(agreeing) + (1 if spelling_counts_as_answer else 0)
        against = [each for each in about_value if each not in agreeing]
        taught = mapping_lesson(rivals, value, result)
        lesson = _with_status(taught.lesson, agreeing, support, against)
        rests_on_few_answers = lesson.status == "active" and support < MANY_ANSWERS
        if rests_on_few_answers and result and _may_be_placeholder(value, result, typos):
            lesson = lesson.with_status("unconfirmed", evidence.MayDifferByRow())
        yield replace(taught, lesson=lesson)


def mappings_from_marks(sample: Sample) -> list[ValueLesson]:
    """Return the mappings that marks confirm. A mark on a suggestion for a value is an answer about its row."""
    answers = [
        Answer(
            id="withdrawn" if each.row_id in sample.teaching.withdrawn_rows else each.row_id,  # those count as one
            label=evidence.MarkedSuggestion(who=mark.who),
            before=each.before,
            after=each.cells,
            flagged=tuple(each.cells),
            rejected=not mark.is_right,
            violations=(each.signature,),
        )
        for mark in sample.teaching.marks
        for each in mark.suggestions
        if each.flagged_value
    ]
    columns = sorted({column for answer in answers for column in answer.flagged})
    return [each for column in columns for each in mappings(sample, answers, column) if each.lesson.status == "active"]


def transforms(sample: Sample, answers: Sequence[Answer], column: str) -> Iterator[ValueLesson]:
    """Yield a lesson for each answered layout.

    We learn from the first six corrections. If no steps explain those, we try the first two, and then the first alone.
    Answers that the steps get wrong then count against the lesson.
    """
    groups = [group for group in _group_answers(answers, column, by=layout).values() if _changed_pairs(group, column)]
    for group in groups[:_MAX_LAYOUTS]:
        pairs = _changed_pairs(group, column)
        if len(pairs) == 1 and len(group) > 1:  # several answers with only one distinct change are left to `mappings`
            continue
        for count in (_MAX_EXAMPLES, AGREEING_ANSWERS, 1):
            if taught := _transform_lesson(sample, column, group, _learn_transform(pairs[:count])):
                yield taught
                break


def _group_answers(answers: Sequence[Answer], column: str, by: Callable[[str], str]) -> dict[str, list[Answer]]:
    groups = defaultdict(list)
    for answer in answers:
        if column in answer.flagged and (value := answer.before.get(column)):
            groups[by(value)].append(answer)
    return groups


def _count_distinct(answers: Sequence[Answer]) -> int:
    return len({answer.id for answer in answers})


def _count_rows(sample: Sample, column: str, value: str) -> int:
    return sum(each.rows for values in sample.failing.values() for each in values if each.cells.get(column) == value)


def _with_status(lesson: Lesson, agreeing: Sequence[Answer], support: int, against: Sequence[Answer]) -> Lesson:
    """Return the lesson as suspended if an answer is against it, and as unconfirmed if too few support it."""
    lesson = lesson.with_answers(agreeing)
    if against:
        return lesson.with_status("suspended", evidence.AnswerDisagrees(answer=against[0].label))
    if support < AGREEING_ANSWERS:
        return lesson.with_status("unconfirmed", evidence.NeedsSecondAnswer())
    return lesson.model_copy(update={"confidence": LESSON_CONFIDENCE})


def _may_be_placeholder(value: str, result: str, typos: Typos) -> bool:
    """Tell whether it is only punctuation, or stands for digits that it lacks, as `TBD`, `0000-00-00` and `x5` do."""
    if all(unicodedata.category(character)[0] in "PZ" for character in value):  # punctuation or space
        return True
    is_number_or_date = not typos.allowed and (not letters_of(result) or bool(date_formats(result)))
    gains_nonzero_digits = len(re.findall("[1-9]", result)) > len(re.findall("[1-9]", value))
    return is_number_or_date and gains_nonzero_digits and not date_formats(value)


def _is_another_number(value: str, result: str) -> bool:
    return as_number(value) is not None and as_number(result) not in (None, as_number(value))


@lru_cache(maxsize=512)
def _learn_transform(pairs: tuple[AnsweredPair, ...]) -> LearntPrograms:
    return LearntPrograms(pairs)


def _changed_pairs(answers: Sequence[Answer], column: str) -> tuple[AnsweredPair, ...]:
    pairs = [(answer.before[column] or "", answer.after.get(column) or "") for answer in answers if not answer.rejected]
    usable = [pair for pair in pairs if pair[1] and pair[0] != pair[1] and max(map(len, pair)) <= MAX_REGEX_INPUT]
    return tuple(dict.fromkeys(pair for pair in usable if not is_missing_marker(pair[0])))


def _transform_lesson(sample: Sample, column: str, answers: list[Answer], learnt: LearntPrograms) -> ValueLesson | None:
    """Return the lesson for one layout, or None if the transform predicts nothing even for its first example."""
    example = learnt.examples.befores[0]
    prediction_of = cache(lambda value: learnt.predict(value, careful=True))  # strict, as no person sees the result
    if not (simplest := prediction_of(example)):
        return None
    agreeing, fitting, against = _sort_answers(answers, column, prediction_of, simplest.steps)
    support = min(_count_distinct(agreeing), len(_changed_pairs(agreeing, column)))  # answers for one value count once
    if _guesses_digits(example, simplest):
        support -= 1  # so it needs one answer more
    before, after = (Cell(column=column, value=value) for value in (example, simplest.result))
    lesson = Lesson(
        id=lesson_id("transform", column, layout(example)),
        kind="transform",
        column=column,
        says=evidence.ValuesBecome(before=before, after=after),
        steps=simplest.steps,
        where=layout_pattern(layout(example)),
    )
    rivals = RivalReadings(sample, column)
    reach = TransformReach(sample, column, _changed_pairs(agreeing + fitting, column))

    def steps_for(value: str) -> Steps | None:
        return prediction.steps if (prediction := prediction_of(value)) else None

    @cache
    def doubt(value: str) -> Reason | None:
        if not (prediction := prediction_of(value)):
            return None
        beyond_reach = reach.doubt(value, prediction.result, prediction.parses_value)
        return beyond_reach or rivals.doubt_about_steps(value, prediction.steps)

    lesson = _with_status(lesson, agreeing, support, against)
    return ValueLesson(lesson, steps_for, covers_unsampled=reach.is_general, bounds=reach.bounds, doubt=doubt)


def _sort_answers(
    answers: Sequence[Answer], column: str, prediction_of: Callable[[str], Prediction | None], first_steps: Steps
) -> tuple[list[Answer], list[Answer], list[Answer]]:
    """Part the answers that are no rejections into three lists.

    agreeing  The transform predicts it. Only these count as support
    fitting   The transform makes no prediction for its value, but `first_steps`, of the first example, give its result
    against   Any other
    """
    steps = {column: first_steps}
    predicted = [(answer, prediction_of(answer.before[column] or "")) for answer in answers if not answer.rejected]
    agreeing = [answer for answer, guess in predicted if guess and guess.result == answer.after.get(column)]
    unpredicted = [answer for answer, guess in predicted if not guess]
    fitting = [each for each in unpredicted if apply_steps(steps, each.before)[column] == each.after.get(column)]
    against = [answer for answer, _ in predicted if answer not in agreeing + fitting]
    return agreeing, fitting, against


def _guesses_digits(before: str, prediction: Prediction) -> bool:
    """Tell whether letters become digits. `8x` and `9x` may both have ended in 0 by chance."""
    loses_letters = len(letters_of(prediction.result)) < len(letters_of(before))
    gains_digits = count_digits(prediction.result) > count_digits(before)
    return loses_letters and gains_digits and not prediction.parses_value
