"""Learns a transform from examples, such as `Doe, Jane` to `Jane Doe`, and applies it only where it is sure.

A *program* is a chain of steps that turns each example's value into its *answer*. Its *cost* says how complex it is:
about 1 for a plain step. Many programs fit, so a new value gets a result only if the cheapest ones agree on it.

The less a value looks like the examples, the more is asked. `familiarity` compares looks at two levels:

    Value               Layout    Outline
    Doe, Jane           a, a      a, a
    de Wit, Anne-Marie  a a, a-a  a, a
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from dqx_heal.errors import SettingsError
from dqx_heal.judgement.by_example.compositions import Compositions, find_compositions
from dqx_heal.judgement.by_example.date_programs import date_programs
from dqx_heal.judgement.by_example.edits import edit_programs, mark_changes, replace_step
from dqx_heal.judgement.by_example.familiarity import Examples, layout, outline
from dqx_heal.judgement.by_example.number_programs import number_programs
from dqx_heal.judgement.by_example.picks import escape_regex
from dqx_heal.judgement.by_example.programs import Prediction, Program, Steps, Texts, run_all
from dqx_heal.model.patterns import MAX_REGEX_INPUT
from dqx_heal.model.steps import CollapseSpaces, Trim

MAX_EXAMPLES = 200
MAX_PROGRAMS = 60  # that are run on a value
SLACK = 2.5  # a program that costs this much more than the cheapest is still considered
LEAD = 0.45  # how much cheaper a program must be than any that gives another result
CAREFUL_LEAD = 1.0  # the same, for an unfamiliar value or a result that nobody will look at
COST_IF_UNLIKE_ANSWERS = 1.5
COST_OF_OTHER_LENGTH = 0.4
_MAX_REPLACING_PREPARATIONS = 3
_ANY_LAYOUT = None  # the key of a transform that serves all values

FittingPrograms = Program | Compositions  # one program that fits the examples, or a graph of many


class LearntPrograms:
    """The cheapest programs that fit some examples."""

    def __init__(self, examples: Sequence[tuple[str, str]]) -> None:
        befores, afters = zip(*examples, strict=True)
        self.examples = Examples(befores, afters)
        programs = sorted(_find_programs(befores, afters), key=lambda program: program.cost)
        self.cost = programs[0].cost if programs else 0.0
        self.programs = [program for program in programs if program.cost <= self.cost + SLACK]

    def predict(self, value: str, careful: bool = False) -> Prediction | None:
        """Return what the value should become, or None if the programs disagree or it is too unlike the examples.

        Use `careful` if nobody will look at the result. The value must then have an example's layout, and the best
        program needs a wider lead.
        """
        examples = self.examples
        if len(value) > MAX_REGEX_INPUT or not examples.has_same_units(value):
            return None
        if careful and layout(value) not in examples.layouts:
            return None
        ranked = self._rank_predictions(value)
        if not ranked or ranked[0].cost > self.cost + SLACK:
            return None
        best = ranked[0]
        lead = CAREFUL_LEAD if careful or self._breaks_the_only_outline(value) else LEAD
        if any(other.result != best.result and other.cost < best.cost + lead for other in ranked):
            return None
        # Steps that parse a date or a number refuse anything else, so their result needs no further test.
        return best if best.parses_value or self._is_plausible(value, best, careful) else None

    def _breaks_the_only_outline(self, value: str) -> bool:
        """Tell whether the examples all have one outline, as `Doe, Jane` has `a, a`, and the value has another."""
        return len(self.examples.outlines) == 1 and outline(value) not in self.examples.outlines

    def _is_plausible(self, value: str, best: Prediction, careful: bool) -> bool:
        """Tell whether the change is like those in the examples. The less familiar the value, the more is asked:

        When                                       We also ask that
        Always                                     The result adds and rearranges as the answers do
        `careful`                                  It drops what they drop, keeps what they keep, and has their outline
        The value's outline is new                 The program has steps, and the value the examples' shared symbols
        ... and the examples all have one outline  The result keeps what the answers keep
        ... and they even have one layout          It has the answers' outline
        """
        examples = self.examples
        if careful and not examples.drops_like_answers(value, best.result):
            return False
        if not examples.changes_like_answers(value, best.result):
            return False
        has_new_outline = outline(value) not in examples.outlines
        if has_new_outline and not (best.steps and examples.has_shared_symbols(value)):
            return False
        breaks_the_only_layout = has_new_outline and len(examples.layouts) == 1
        if (careful or breaks_the_only_layout) and not examples.has_answers_outline(best.result):
            return False
        if careful or self._breaks_the_only_outline(value):
            return examples.keeps_what_answers_keep(value, best.result)
        return True

    def _rank_predictions(self, value: str) -> list[Prediction]:
        predictions = (each for program in self.programs[:MAX_PROGRAMS] for each in program.predict(value))
        return sorted((self._penalise(value, each) for each in predictions), key=lambda prediction: prediction.cost)

    def _penalise(self, value: str, prediction: Prediction) -> Prediction:
        """Raise the cost of a prediction whose result is unlike the answers."""
        if prediction.parses_value:
            return prediction
        examples = self.examples
        result = prediction.result
        is_alike = (
            examples.has_answers_outline(result)
            and examples.changes_like_answers(value, result)
            and not examples.adds_leading_zero(value, result)
        )
        penalty = 0 if is_alike else COST_IF_UNLIKE_ANSWERS
        if not examples.has_answers_length(result):
            penalty += COST_OF_OTHER_LENGTH
        return replace(prediction, cost=prediction.cost + penalty)


def _find_programs(befores: Texts, afters: Texts) -> list[FittingPrograms]:
    programs: list[FittingPrograms] = [*edit_programs(befores, afters)]
    if not all(befores + afters):  # only an edit can start from, or end in, an empty text
        return programs
    programs += [*number_programs(befores, afters), *date_programs(befores, afters)]
    for cost, preparation in _preparations(befores, afters):
        best_cost = min((program.cost for program in programs), default=math.inf)
        if preparation and best_cost <= cost + SLACK:  # there is little for a preparation to gain
            continue
        if compositions := find_compositions(preparation, cost, befores, afters, SLACK, best_cost):
            programs.append(compositions)
    return programs


def _preparations(befores: Texts, afters: Texts) -> Iterator[tuple[float, Steps]]:
    """Yield the steps that may clean a value before its parts are picked, with their costs."""
    yield 0, ()
    options: list[tuple[float, Steps]] = [(0.8, (Trim(), CollapseSpaces()))]
    if len(set(map(layout, befores))) > 1:  # keep only the digits, or only the letters and digits
        options += [(1.2, (replace_step(r"\D"),)), (1.5, (replace_step(r"[^\p{L}\d]"),))]
    # Punctuation that no answer has is replaced with the first that the answers gained, or is removed.
    lost, gained = mark_changes(befores, afters)
    gone = [mark for mark in lost if mark not in "".join(afters)]
    replacements = [replace_step(escape_regex(old), new) for old in gone for new in [*gained[:1], ""]]
    options += [(1.3, (step,)) for step in replacements[:_MAX_REPLACING_PREPARATIONS]]
    seen = {befores}
    for cost, steps in options:
        if (texts := run_all(steps, befores)) not in seen and all(texts):
            seen.add(texts)
            yield cost, steps


def _learn_by_layout(examples: Sequence[tuple[str, str]]) -> dict[str | None, LearntPrograms]:
    """Return one transform under _ANY_LAYOUT or, if no program fits every example, one for each layout."""
    usable = [pair for pair in dict.fromkeys(examples) if max(map(len, pair)) <= MAX_REGEX_INPUT]
    if not usable:
        return {}
    if (whole := LearntPrograms(usable)).programs:
        return {_ANY_LAYOUT: whole}
    groups: dict[str | None, list[tuple[str, str]]] = {}
    for pair in usable:
        groups.setdefault(layout(pair[0]), []).append(pair)
    return {its_layout: LearntPrograms(pairs) for its_layout, pairs in groups.items()} if len(groups) > 1 else {}


def learn_transform(examples: Iterable[tuple[str, str]], values: Iterable[str | None]) -> list[str | None]:
    """Return what each value should become, going by the `(before, after)` examples, or None where that is unsure."""
    pairs = _validate_examples(examples)
    transforms = _learn_by_layout(pairs)
    answers_by_value: dict[str, set[str]] = {}
    for before, after in pairs:
        answers_by_value.setdefault(before, set()).add(after)

    @cache
    def result(value: str | None) -> str | None:
        if not isinstance(value, str):
            return None
        if value in answers_by_value:  # it is an example, whose answer stands unless it has several
            return min(answers_by_value[value]) if len(answers_by_value[value]) == 1 else None
        prediction = None
        if for_all_values := transforms.get(_ANY_LAYOUT):
            prediction = for_all_values.predict(value)
        elif for_this_layout := transforms.get(layout(value)):
            prediction = for_this_layout.predict(value, careful=True)
        return prediction.result if prediction else None

    return [result(value) for value in values]


def _validate_examples(examples: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    pairs = list(examples)
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2 or not all(isinstance(text, str) for text in pair):
            raise SettingsError(f"An example is a pair of texts, before and after; {pair!r} is not.")
        if any("\ud800" <= character <= "\udfff" for character in "".join(pair)):
            raise SettingsError(f"The example {pair!a} holds half of a character (a lone surrogate).")
    if len(pairs) > MAX_EXAMPLES:
        raise SettingsError(f"A transform is learnt from {MAX_EXAMPLES} examples at most, not {len(pairs)}.")
    return [(before, after) for before, after in pairs]
