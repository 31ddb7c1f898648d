"""Saves evidence in the journal for later passes, which no longer see the rows that it came from.

That is a few values of each form as they were before their fix, such as `€14.25`, and the lessons that only a heal has
the rows to judge. For example, once `25/01/2026` is healed, it still shows that its column puts the day first.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest

from dqx_heal.healing.passes import Pass
from dqx_heal.healing.propose.past_feedback import Learnt, last_learnt
from dqx_heal.healing.writer import Writer
from dqx_heal.judgement.sample import Sample
from dqx_heal.model.fix import Fix
from dqx_heal.model.lesson import Lesson
from dqx_heal.model.shapes import digit_groups, stratum_of

MAX_VALUES = 200  # of one column
VALUES_PER_STRATUM = 3
MAX_LENGTH = 60


def with_kept_evidence(sample: Sample, learnt: Learnt) -> Sample:
    """Return the sample with the values that earlier passes healed, and those that people have corrected.

    People's values go into `only_against`: they can count against a guess, but only a lesson can count for one.
    """
    only_against = _add_values(learnt.only_against, _values_fixed_by_people(sample))
    return replace(sample, healed_before=learnt.healed_values, only_against=only_against)


def keep_evidence(
    current: Pass, writer: Writer, sample: Sample, fixes: Sequence[Fix], lessons: Sequence[Lesson] | None = None
) -> None:
    """Save what these fixes add to the evidence, if anything. Without `lessons`, the earlier ones are kept."""
    earlier = last_learnt(current.view)
    learnt = Learnt(
        **writer.note_header(current.number),
        lessons=earlier.lessons if lessons is None else tuple(lessons),
        healed_values=healed_values(sample, fixes),
        only_against={column: tuple(values) for column, values in sample.only_against.items()},
    )
    if any(getattr(learnt, name) != getattr(earlier, name) for name in ("lessons", "healed_values", "only_against")):
        writer.note(learnt)


def healed_values(sample: Sample, fixes: Sequence[Fix]) -> dict[str, tuple[str, ...]]:
    """Return the sample's `healed_before`, with the flagged values that this pass fixes added."""
    return _add_values(sample.healed_before, _values_fixed_in_this_pass(sample, fixes))


def _add_values(
    earlier: Mapping[str, Sequence[str]], cells: Iterable[tuple[str, str | None]]
) -> dict[str, tuple[str, ...]]:
    values = defaultdict(list, {column: list(healed) for column, healed in earlier.items()})
    for column, value in cells:
        values[column].append(value or "")
    picked = {column: _pick_some_of_each_form(values[column]) for column in sorted(values)}
    return {column: kept for column, kept in picked.items() if kept}


def _values_fixed_by_people(sample: Sample) -> Iterator[tuple[str, str | None]]:
    for answer in sample.teaching.answers:
        yield from ((column, answer.before.get(column)) for column in answer.flagged if answer.changed(column))
    for mark in sample.teaching.marks:
        for suggestion in mark.suggestions if mark.is_right else ():
            yield from suggestion.before.items()


def _values_fixed_in_this_pass(sample: Sample, fixes: Sequence[Fix]) -> Iterator[tuple[str, str | None]]:
    """Yield the column and the present value of each sampled cell that this stage or an earlier one fixes."""
    by_steps = [fix for fix in fixes if fix.steps]
    for row in sample.waiting:
        if row.waits:  # for a person, so this pass does not handle it
            continue
        # `row.open` has the violations that are still unfixed, so an earlier stage fixes these columns.
        columns = sample.flagged(row.violations) - sample.flagged(row.open)
        for fix in by_steps:
            if fix.signature in row.open and fix.result(row.cells):
                columns.update(fix.steps)
        yield from ((column, row.cells.get(column)) for column in sorted(columns))


def _pick_some_of_each_form(values: Sequence[str]) -> tuple[str, ...]:
    """Pick a few values of each stratum, which is a finer kind of form: `5 kg` and `5 lb` are in different ones.

    The strata take turns, so that MAX_VALUES does not cut off the last ones first.
    Only values with digits count, since the evidence is about units, numbers and dates.
    """
    strata = defaultdict(list)
    for value in dict.fromkeys(values):
        if len(value) <= MAX_LENGTH and digit_groups(value):
            strata[stratum_of(value)].append(value)
    in_turn = chain.from_iterable(zip_longest(*(stratum[:VALUES_PER_STRATUM] for stratum in strata.values())))
    return tuple(islice(filter(None, in_turn), MAX_VALUES))
