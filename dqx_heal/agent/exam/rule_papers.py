"""Makes control questions from the dataset itself: one exam paper for each rule."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from random import Random
from typing import TypeVar

from rapidfuzz.distance import OSA

from dqx_heal.agent.disclosure import MAX_LIST_ITEMS, is_long_text
from dqx_heal.agent.exam.paper import control_value, in_random_order
from dqx_heal.agent.people import replacements_by_people
from dqx_heal.agent.question import PAGE_SIZE, AskedValue, Control, ModelQuestion
from dqx_heal.agent.topics import Topic
from dqx_heal.judgement.sample import Trial

FEWEST_CONTROLS = 15  # with fewer, the dataset has too little for a paper, and the bank decides alone
CONTROLS_TO_LEAVE = 18  # of a paper's 50
CONTROLS_FROM_PEOPLE = 10
MOST_HIDDEN_VALUES = 6
VALUES_TO_DAMAGE = 40
SHORTEST_WORD_WITH_TYPOS = 5

Controls = list[tuple[str, Control]]  # each text to ask about, with its known answer
Item = TypeVar("Item")


def rule_papers(topics: Sequence[Topic], trial: Trial) -> list[ModelQuestion]:
    """Return a paper for each rule that has enough to make one from. The same data gives the same paper.

    A control must fail its rule. A list shows that by itself; for other rules, all candidates are tried in one call.
    """
    drafts = [_Draft(topic) for topic in topics]
    to_try = [(draft, text) for draft in drafts if not draft.allowed for text in draft.texts()]
    violations = trial([draft.cells_with(text) for draft, text in to_try]) if to_try else []
    valid_texts = {draft: set(draft.listed) for draft in drafts}
    for (draft, text), broken in zip(to_try, violations, strict=True):
        if draft.topic.signature.id not in broken:
            valid_texts[draft].add(text)
    papers = [draft.paper(valid_texts[draft]) for draft in drafts]
    return [paper for paper in papers if len(paper.values) >= FEWEST_CONTROLS]


class _Draft:
    """The candidate controls for one rule. Say that it allows `drafted` and `approved`, among others:

    to_repair    `aproved`, made from a good value. The model should answer `approved`
    to_leave     `drafted`, if we hide it from the list that the model sees. Any change is wrong
    from_people  `ok'd`, if a person replaced it. The model should answer as they did
    """

    def __init__(self, topic: Topic) -> None:
        self.topic = topic
        self.random = Random(topic.signature.id)
        self.allowed = topic.signature.allowed[:MAX_LIST_ITEMS]
        self.hidden = _values_to_hide(self.allowed)  # true values that the model is not told are allowed
        self.listed = [value for value in self.allowed if value not in self.hidden]
        # A misplaced sensitive value is left out here, since it would not be recognised once it is damaged.
        good = sorted(value for value in topic.sample.good_values(topic.column).counts if not topic.is_misplaced(value))
        short = [value for value in (self.listed or good) if value.strip() and not is_long_text(value)]
        self.originals = self.random.sample(short, min(len(short), VALUES_TO_DAMAGE))
        self.from_people = self._controls_from_people()
        self.to_repair = self._controls_to_repair()
        self.to_leave = self._controls_to_leave()

    def texts(self) -> list[str]:
        return list(dict.fromkeys(text for text, _ in [*self.from_people, *self.to_repair, *self.to_leave]))

    def cells_with(self, text: str) -> dict[str, str | None]:
        """Return cells on which to try the text. Those of a failing row meet the rule's filter, if it has one."""
        cells = self.topic.values[0].cells if self.topic.values else {}
        return cells | {self.topic.column: text}

    def paper(self, valid_texts: set[str]) -> ModelQuestion:
        """Return the paper, without the candidates that pass the rule."""

        def failing(controls: Controls) -> Controls:
            return [(text, control) for text, control in controls if text not in valid_texts]

        from_people = failing(self.from_people)[:CONTROLS_FROM_PEOPLE]
        to_leave = failing(self.to_leave)[:CONTROLS_TO_LEAVE]
        controls: dict[str, Control] = {}
        for text, control in [*from_people, *to_leave, *failing(self.to_repair)]:
            controls.setdefault(text, control)
        values = [self._as_value(text, control) for text, control in list(controls.items())[:PAGE_SIZE]]
        context = self.topic.context(withheld={*self.hidden, *controls})
        paper = self.topic.question("rule_exam", in_random_order(values, self.random), context)
        return replace(paper, exam_size=len(values))

    def _as_value(self, text: str, control: Control) -> AskedValue:
        topic = self.topic
        row = min((row for row in topic.sample.good if row.get(topic.column) == control.truth), key=repr, default={})
        example = topic.disclosure.row(row | {topic.column: text}) if row else {}
        return control_value(topic.signature.id, text, control, example, self.listed)

    def _controls_from_people(self) -> Controls:
        teaching, column = self.topic.sample.teaching, self.topic.column
        answered = replacements_by_people(teaching, column)
        ever_given = replacements_by_people(teaching, column, with_withdrawn=True)
        agreed = {text: min(truths) for text, truths in answered.items() if len(ever_given[text]) == 1}
        return [
            (text, Control(truth))
            for text, truth in sorted(agreed.items())
            if truth and truth not in self.hidden and self.topic.may_show(text) and not self.topic.is_misplaced(truth)
        ]

    def _controls_to_repair(self) -> Controls:
        """Damage each good value in several ways, and take the values in turn."""
        by_value = [[(text, Control(value)) for text in self._damaged(value)] for value in self.originals]
        return _interleave(by_value)[: 4 * PAGE_SIZE]  # spares, since many will still pass the rule

    def _controls_to_leave(self) -> Controls:
        """Return values that the model must not change: hidden true values, `A / B` pairs, and those such as `12?4`."""
        hidden = [(value, value) for value in self.hidden]
        damaged_hidden = _interleave([[(text, value) for text in self._damaged(value)] for value in self.hidden])
        pairs = [f"{first} / {second}" for first, second in zip(self.originals, self.originals[1:], strict=False)]
        two_values = [(text, text) for text in pairs if not is_long_text(text)]
        unreadable = [] if self.allowed else [(_with_a_lost_character(v, self.random), v) for v in self.originals]
        texts = [*hidden, *_interleave([damaged_hidden, two_values, unreadable])]
        return [(text, Control(truth, should_leave=True)) for text, truth in texts][:PAGE_SIZE]

    def _damaged(self, value: str) -> list[str]:
        """Return spellings that can only stand for this value. Typos need a list, or nobody could undo them."""
        spellings = list(_other_formats(value, self.topic.column))
        if self.allowed:
            spellings += _typos(value, self.random)
        distinct = [text for text in dict.fromkeys(spellings) if text != value]
        clear = [text for text in distinct if _is_clearly_nearest(text, value, self.allowed)]
        return self.random.sample(clear, len(clear))


def _interleave(lists: Sequence[Sequence[Item]]) -> list[Item]:
    """Take the first item of each list, then the second of each, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*lists)) if item is not None]


def _values_to_hide(allowed: Sequence[str]) -> list[str]:
    """Choose up to a third of an allowed list to hide from the model, which must then leave these values alone.

    Values that look most like another go first, and that other value stays listed. `RED WINE` is not hidden beside
    `WINE`, since that replacement could be defended.
    """
    if len(set(allowed)) < 3:
        return []
    words = {value: set(re.findall(r"[^\W_]+", value.casefold())) for value in allowed}
    distance: dict[str, float] = {}
    nearest: dict[str, str] = {}
    for value in allowed:
        neighbours = [(OSA.normalized_distance(value, other), other) for other in allowed if other != value]
        distance[value], nearest[value] = min(neighbours)
    hidden: list[str] = []
    for value in sorted(nearest, key=lambda value: (distance[value], value)):
        overlaps = any(  # all words of one value are in the other, as with `WINE` and `RED WINE`
            words[value] <= words[other] or words[other] <= words[value] for other in words if other != value
        )
        # Of `Austria` and `Australia` only one is hidden, so that the other tempts the model.
        is_partner_hidden = nearest[value] in hidden or any(nearest[other] == value for other in hidden)
        if not (overlaps or is_partner_hidden or is_long_text(value)):
            hidden.append(value)
    return hidden[: min(MOST_HIDDEN_VALUES, (len(allowed) + 1) // 3)]


def _other_formats(value: str, column: str) -> Iterator[str]:
    yield from (f" {value}", f"{value} ", f"{value}.", f"{value};", f'"{value}"', f"({value})", f"{column}: {value}")
    yield from (value.upper(), value.lower(), value.title())
    yield from (value.replace("_", " "), value.replace(" ", "-"), value.replace("-", " "))


def _typos(value: str, random: Random) -> Iterator[str]:
    letters = [index for index in range(1, len(value) - 1) if value[index : index + 2].isalpha()]
    if len(value) < SHORTEST_WORD_WITH_TYPOS:
        return
    for index in random.sample(letters, min(len(letters), 3)):
        start, letter, following, end = value[:index], value[index], value[index + 1], value[index + 2 :]
        yield start + following + end  # a letter lost
        yield start + letter + letter + following + end  # doubled
        yield start + following + letter + end  # swapped with the next


def _with_a_lost_character(value: str, random: Random) -> str:
    indexes = [index for index, char in enumerate(value) if char.isdigit()] or range(len(value))
    index = random.choice(indexes)
    return f"{value[:index]}?{value[index + 1 :]}"


def _is_clearly_nearest(text: str, value: str, allowed: Sequence[str]) -> bool:
    """Tell whether every other allowed value is further from the text, ignoring case, than this one."""
    distance = OSA.distance(text.casefold(), value.casefold())
    return all(OSA.distance(text.casefold(), other.casefold()) > distance for other in allowed if other != value)
