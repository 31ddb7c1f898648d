"""Lessons that a person gave outright, and that need no second answer: for a value, or for a whole cause."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from dqx_heal.judgement.by_example.programs import Steps
from dqx_heal.judgement.lessons.rival_readings import RivalReadings
from dqx_heal.judgement.lessons.value_lessons import ValueLesson, mapping_lesson
from dqx_heal.judgement.sample import Sample
from dqx_heal.model.lesson import Answer, Lesson, lesson_id
from dqx_heal.model.reasons.lesson_evidence import AnsweredValue, ValuesBecome
from dqx_heal.model.reasons.reason import Cell
from dqx_heal.model.shapes import form, letters_of
from dqx_heal.model.steps import MapValues, Move, Swap


def lessons_from_values(sample: Sample) -> Iterator[ValueLesson]:
    """Yield a lesson for each value that a person has answered."""
    rivals_in = cache(partial(RivalReadings, sample))
    for answer in sample.teaching.value_answers:
        rules = [rule for rule in sample.signatures.values() if answer.column in rule.columns and rule.is_inferable]
        taught = mapping_lesson(rivals_in(answer.column), answer.value, answer.replacement)
        given = {"answers": (AnsweredValue(who=answer.who),), "signatures": tuple(rule.id for rule in rules)}
        yield _as_given(taught, taught.lesson.model_copy(update=given))


def lessons_from_causes(sample: Sample) -> Iterator[ValueLesson]:
    """Yield the lessons of the fixes that people gave for whole causes, the latest first."""
    by_decision = defaultdict(list)
    for answer in reversed(sample.teaching.answers):
        if len(answer.steps) == 1:  # a change to one of several columns may be wrong without the others
            by_decision[answer.decision_id].append(answer)
    for answers in by_decision.values():
        [(column, all_steps)] = answers[0].steps.items()
        steps = tuple(step for step in all_steps if not isinstance(step, Move | Swap))
        involves_another_column = steps != all_steps
        changed = [answer for answer in answers if answer.before.get(column) and answer.changed(column)]
        if not changed or involves_another_column:
            continue
        if len(steps) == 1 and isinstance(steps[0], MapValues):
            rivals = RivalReadings(sample, column)
            for value, replacement in steps[0].mapping.items():
                taught = mapping_lesson(rivals, value, replacement)
                yield _as_given(taught, taught.lesson.with_answers(changed))
        else:
            yield _lesson_for_forms(sample, column, steps, changed)


def _as_given(taught: ValueLesson, lesson: Lesson) -> ValueLesson:
    return replace(taught, lesson=lesson.model_copy(update={"confidence": 1}), is_given=True)


def _lesson_for_forms(sample: Sample, column: str, steps: Steps, answers: Sequence[Answer]) -> ValueLesson:
    """Cover the values of the same forms. If the steps touch letters, as in `ORD-12`, those must be the same too."""
    pairs = [(answer.before[column] or "", answer.after[column]) for answer in answers]
    with_letters = any(sorted(letters_of(before)) != sorted(letters_of(after or "")) for before, after in pairs)

    def form_of(value: str) -> str:
        """Return `9,999` for `1,250` and `12,500`, but `9,99` for `1,25`: only the first number's length may vary."""
        return re.sub("9+", "9", form(value, with_letters), count=1)

    forms = {form_of(before) for before, _ in pairs}
    before, after = pairs[0]
    lesson = Lesson(
        id=lesson_id("transform", column, answers[0].decision_id),
        kind="transform",
        column=column,
        says=ValuesBecome(before=Cell(column=column, value=before), after=Cell(column=column, value=after)),
        confidence=1,
        steps=steps,
        where=_pattern_for(forms, with_letters),
    )
    rivals = RivalReadings(sample, column)
    return ValueLesson(
        lesson.with_answers(answers),
        lambda value: steps if form_of(value) in forms else None,
        covers_unsampled=True,
        doubt=lambda value: rivals.doubt_about_steps(value, steps),
        is_given=True,
    )


def _pattern_for(forms: Collection[str], with_letters: bool) -> str:
    """Return a regular expression for the values of these forms: `^(?:[0-9]+,[0-9][0-9])$` for `9,99`."""
    classes = {"9": "[0-9]"} if with_letters else {"9": "[0-9]", "a": "[a-z]+", "A": "[A-Z]+"}
    options = ["".join(classes.get(symbol) or re.escape(symbol) for symbol in one_form) for one_form in sorted(forms)]
    return f"^(?:{'|'.join(option.replace('[0-9]', '[0-9]+', 1) for option in options)})$"
