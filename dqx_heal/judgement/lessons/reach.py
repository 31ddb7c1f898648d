"""Limits a learnt transform to changes like those in the answers. Dropping `kg` twice says nothing about `lb`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property

from dqx_heal.judgement.by_example.familiarity import dropped_tokens, layout
from dqx_heal.judgement.knowledge.name_suffixes import is_name_suffix
from dqx_heal.judgement.knowledge.units import are_other_units, units_of
from dqx_heal.judgement.sample import GoodValues, NumberRange, Sample, is_inside
from dqx_heal.judgement.thresholds import (
    AGREEING_ANSWERS,
    MANY_ANSWERS,
    MIN_GOOD_NUMBERS,
    NEARLY_ALL,
    SAME_SCALE_FACTOR,
)
from dqx_heal.judgement.witnesses.date_formats import format_of_all
from dqx_heal.model.date_patterns import parse_date
from dqx_heal.model.reasons import format_evidence as formats
from dqx_heal.model.reasons import lesson_evidence as evidence
from dqx_heal.model.reasons.reason import Cell, Reason
from dqx_heal.model.shapes import letter_groups
from dqx_heal.values.conventions import conventions_giving, needed_convention
from dqx_heal.values.dates import date_formats
from dqx_heal.values.numbers import as_number, numbers_by_mark

AnsweredPair = tuple[str, str]  # a value, and a person's answer for it
_ALL_ROWS = ""  # among counts of rows by word, the entry for their total


class TransformReach:
    """Finds doubts about the results of one transform. `answers` are those that agree with it."""

    def __init__(self, sample: Sample, column: str, answers: Sequence[AnsweredPair]) -> None:
        self.sample = sample
        self.column = column
        self.answers = answers
        self.good = sample.good_values(column)
        self._words_lost_by_answer = [_lost_words(*pair) for pair in answers]
        self._answers_by_lost_digits = Counter(_lost_digits(*pair) for pair in answers)

    def doubt(self, value: str, result: str, parses_value: bool) -> Reason | None:
        """Return why the answers do not vouch for this result, or None if they do.

        `parses_value` says that the steps read a date or a number and write it anew. Such steps may lose digits, and a
        date's words: `4 March 2026` loses `March` on its way to `2026-03-04`.
        """
        doubts = [*self._doubts_about_date(value, result), *self._doubts_about_number(value, result)]
        if not (parses_value and date_formats(value)):
            doubts += self._doubts_about_words(value, result)
        if not parses_value and self._drops_other_digits(value, result):
            doubts.append(evidence.DigitsNotShown())
        return doubts[0] if doubts else None

    @cached_property
    def is_general(self) -> bool:
        """Tell whether it suits unsampled values: no answer moves a word, loses a digit or adds a century."""
        loses_digits = any(lost != "" for lost in self._answers_by_lost_digits)
        if loses_digits or any(_moved_words(*pair) for pair in self.answers):
            return False
        return all(str(moment.year) in before for before, after in self.answers if (moment := self._moment(after)))

    @cached_property
    def bounds(self) -> NumberRange | None:
        """Return where the good numbers and the answers lie, if those are numbers. No answer counts as an outlier."""
        results = [after for _, after in self.answers]
        if len(self.good.numbers) < MIN_GOOD_NUMBERS or any(as_number(result) is None for result in results):
            return None
        # `GoodValues.bounds` cuts off 1% at each end. Each answer is repeated to 2% of the good numbers to survive it.
        copies = 1 + len(self.good.numbers) // 50
        return GoodValues(self.good.counts + Counter(results * copies)).bounds(SAME_SCALE_FACTOR)

    # Words

    def _doubts_about_words(self, value: str, result: str) -> Iterator[Reason]:
        lost = _lost_words(value, result)
        for word in sorted(lost):
            if not self._may_drop_word(word, result):
                yield evidence.WordNotShown(word=Cell(column=self.column, value=word))
        added = set() if lost else _added_words(value, result)
        for word in sorted(added):
            if word not in self._usual_words(layout(result)):
                yield evidence.AddsUnusualWord(word=Cell(column=self.column, value=word))
        moved_in_answers = {word for pair in self.answers for word in _moved_words(*pair)}
        for word in _moved_words(value, result):
            if is_name_suffix(word) and word not in moved_in_answers:
                yield evidence.MayBeNoPersonsName(word=Cell(column=self.column, value=word))

    def _may_drop_word(self, word: str, result: str) -> bool:
        """Tell whether the answers show that this word may be dropped or shortened.

        It may if enough answers lose this very word. Unless the column has a fixed set of values (where `CA` and `CO`
        do not make Alaska `AL`), there are two more ways:

            All answers keep a lost word's initial, and so does this result    `Jane Doe` to `J. Doe`
            Many answers lose different words, and this word is no unit        `5 approx` to `5`, but not `5 lb`
        """
        times_lost = sum(any(_is_same_word(word, other) for other in lost) for lost in self._words_lost_by_answer)
        if times_lost >= AGREEING_ANSWERS:
            return True
        if self.sample.allowed(self.column) or self.good.has_fixed_set:
            return False
        keeps_initial = word[0].casefold() in _initials(result)
        drops_any_word = len({frozenset(lost) for lost in self._words_lost_by_answer if lost}) >= MANY_ANSWERS
        return (keeps_initial and self._answers_keep_initials) or (drops_any_word and not units_of(word))

    @cached_property
    def _answers_keep_initials(self) -> bool:
        pairs = zip(self._words_lost_by_answer, self.answers, strict=True)
        return all(any(word[0].casefold() in _initials(after) for word in lost) for lost, (_, after) in pairs)

    def _usual_words(self, of_layout: str) -> set[str]:
        """Return the words of nearly all good values in this layout or, without any, those that the answers add."""
        rows_with = self._words_by_layout.get(of_layout)
        if not rows_with:
            return {word for pair in self.answers for word in _added_words(*pair)}
        return {word for word, rows in rows_with.items() if rows >= NEARLY_ALL * rows_with[_ALL_ROWS]}

    @cached_property
    def _words_by_layout(self) -> dict[str, Counter[str]]:
        """Count the good rows of each layout that have each word."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for value, rows in self.good.counts.items():
            counts[layout(value)].update(dict.fromkeys([_ALL_ROWS, *letter_groups(value.casefold())], rows))
        return counts

    # Numbers

    def _drops_other_digits(self, value: str, result: str) -> bool:
        """Tell whether it drops other digits than the answers do. Dropping `+00:00` says nothing about `+09:00`."""
        lost = _lost_digits(value, result)
        if self._answers_by_lost_digits[lost] >= AGREEING_ANSWERS:
            return False
        distinct_losses = len(self._answers_by_lost_digits)
        if lost:
            return distinct_losses < MANY_ANSWERS  # many different losses show that any digits may go
        return distinct_losses == 1  # to lose none is odd only if all answers lose the same

    def _doubts_about_number(self, value: str, result: str) -> Iterator[Reason]:
        if (number := as_number(result)) is None:
            return
        readings = numbers_by_mark(value)
        as_answers_read_it = [readings.get(mark) for mark in self._decimal_marks]
        if as_answers_read_it and number not in as_answers_read_it:  # `1,250` to 1250, after `2,50` to 2.5
            yield evidence.ResultNotShown()
        becomes_another_number = as_number(value) is not None and number not in readings.values()  # `1250` to 12.5
        if becomes_another_number and len(self.answers) < MANY_ANSWERS:
            yield evidence.DigitsNotShown()
        if not is_inside(number, self.bounds):
            yield formats.FarFromGoodValues()

    @cached_property
    def _decimal_marks(self) -> list[str]:
        """Return the decimal marks under which every answer is its value's own number."""
        readings = [(numbers_by_mark(before), as_number(after)) for before, after in self.answers]
        return [mark for mark in ".," if all(mark in read and read[mark] == number for read, number in readings)]

    # Dates

    @cached_property
    def _date_format(self) -> str | None:
        return format_of_all(self.good.counts or [after for _, after in self.answers])

    def _moment(self, text: str) -> datetime | None:
        return parse_date(text, self._date_format) if self._date_format else None

    def _doubts_about_date(self, value: str, result: str) -> Iterator[Reason]:
        if not self._date_format:
            return
        if not (moment := self._moment(result)):
            yield formats.NotTheSameDate()
        elif str(moment.year) not in value and not self._is_clearly_the_century(moment.year):
            yield formats.DatePartGuessed()
        elif _has_several_date_readings(value) and not self._date_order_is_proven:
            yield formats.DateOrderUnknown()

    @cached_property
    def _years(self) -> set[int]:
        known = [*self.good.counts, *(after for _, after in self.answers)]
        return {moment.year for text in known if (moment := self._moment(text))}

    def _is_clearly_the_century(self, year: int) -> bool:
        """Tell whether the year is over twice as near to the known years as it would be a century earlier or later."""
        low = min(self._years, default=year)
        high = max(self._years, default=year)

        def distance(candidate: int) -> int:
            return max(low - candidate, candidate - high, 0)

        return 2 * distance(year) < min(distance(year - 100), distance(year + 100))

    @cached_property
    def _date_order_is_proven(self) -> bool:
        """Tell whether two answers prove day first (or month first), and no answer or waiting value needs the other."""
        formats_of_result = [self._date_format or ""]
        possible = [conventions_giving(before, after, formats_of_result) for before, after in self.answers]
        proven = [orders[0] for orders in possible if len(orders) == 1]
        first_value, _ = self.answers[0]
        alike = [each for each in self.sample.flagged_counts(self.column) if layout(each) == layout(first_value)]
        needed = filter(None, map(needed_convention, alike))  # `25/03/2026` needs the day first
        return len(proven) >= AGREEING_ANSWERS and len({*proven, *needed}) == 1


def _has_several_date_readings(value: str) -> bool:
    return len({parse_date(value, pattern) for pattern in date_formats(value)}) > 1


def _added_words(before: str, after: str) -> set[str]:
    return set(filter(str.isalpha, dropped_tokens(after, before)))


def _lost_words(before: str, after: str) -> set[str]:
    gone = dropped_tokens(before, after)
    return {word for word in letter_groups(before) if word.casefold() in gone}


def _moved_words(before: str, after: str) -> list[str]:
    """Return the words that are kept, if their order changes."""
    old, new = (letter_groups(text.casefold()) for text in (before, after))
    kept = [word for word in old if word in new]
    return kept if kept != [word for word in new if word in old] else []


def _initials(text: str) -> set[str]:
    return {word[0] for word in letter_groups(text.casefold())}


def _lost_digits(before: str, after: str) -> str:
    """Return the digits that are gone, sorted: `0009` for `12:30+09:00` and `12:30`."""
    return "".join(sorted((Counter(filter(str.isdigit, before)) - Counter(after)).elements()))


def _is_same_word(first: str, second: str) -> bool:
    return first.casefold() == second.casefold() and not are_other_units(first, second)
