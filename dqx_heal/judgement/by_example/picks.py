"""Finds the parts of the values that turn up in their answers, and the `Pick` that takes each.

A part is a token, such as the second number, or a span, such as all that follows the comma. It may then be cut short,
put in another letter case or padded. The numbers in this module are costs: the more natural a pick, the less it costs.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

from dqx_heal.judgement.by_example.programs import Texts
from dqx_heal.model.patterns import compiled, matches, require_safe_regex
from dqx_heal.model.steps import LetterCase, recased

PatternsWithCosts = Iterator[tuple[float, str]]
MAX_MARKS = 8
MAX_KEYWORDS = 3
MAX_POSITION = 8  # how many tokens, or characters, are counted from an end of the value
MAX_SLICE = 16  # characters
MAX_ALIKE = 20  # picks that give the same texts
MAX_SPAN_COST = 2.6
MAX_COST_TO_SLICE = 2.8
MAX_COST_TO_SLICE_TWICE = 1.5
# A field between delimiters costs less than a run of one class, so that `O'Neil` stays whole by default.
_COST_BY_TOKEN = {
    r"\d+": 1.5,
    r"\p{L}+": 1.7,
    r"[\p{L}\d]+": 1.8,
    r"\p{L}[\p{L}'’-]*": 1.65,
    r"-?\d+(?:\.\d+)?": 2.1,
    r"\d(?:[\d,.]*\d)?": 2.1,
    r"\d(?:[\d:/-]*\d)?": 2.3,
    r"0*(\d+)": 2.4,
    r"\p{Lu}": 2.3,
    r"\p{Lu}+": 2.3,
    r"\p{Lu}\p{Ll}+": 2.3,
    r"\p{Ll}+": 2.6,
    r"\p{L}(?:[\p{L} .'-]*\p{L})?": 2.3,
    r"\b[A-Z]{2,}\b": 2.2,
    r"\b[A-Z\d][A-Z\d-]+\b": 2.6,
    r"\b[A-Za-z]+-?\d+\b": 2.6,
    r"\b\p{L}": 2.4,
    r"\d": 2.8,
}
_COST_BY_CASE: dict[LetterCase | None, float] = {None: 0, "lower": 0.6, "upper": 0.6, "title": 0.6}


@dataclass(frozen=True)
class PossiblePick:
    """A way to pick a part, with the text that it gives in each example."""

    cost: float
    texts: Texts
    arguments: dict[str, Any]  # those of a Pick


PicksByTexts = dict[Texts, list[PossiblePick]]


def escape_regex(text: str) -> str:
    """Return a pattern for this very text, which also works inside a character class."""
    return re.sub(r"[\\.^$*+?()\[\]{}|&-]", r"\\\g<0>", text)


def find_picks(befores: Texts, afters: Texts) -> PicksByTexts:
    """Return the picks whose text is in the answer in every example. Those with the same texts come cheapest first."""
    folded_afters = tuple(after.casefold() for after in afters)
    uncut = [*_token_picks(befores, afters), *_span_picks(befores, folded_afters)]
    sliced = _group_by_texts(part for whole in uncut for part in _slices(whole, folded_afters))
    return _group_by_texts(
        PossiblePick(part.cost + cost, styled, part.arguments | arguments)
        for texts, parts in sliced.items()
        for cost, styled, arguments in _cases_and_paddings(texts, afters)
        for part in parts
    )


def _group_by_texts(parts: Iterable[PossiblePick]) -> PicksByTexts:
    groups: PicksByTexts = {}
    for part in parts:
        groups.setdefault(part.texts, []).append(part)
    return {texts: sorted(alike, key=lambda part: part.cost)[:MAX_ALIKE] for texts, alike in groups.items()}


def _match_texts(pattern: str, befores: Texts) -> list[list[str]]:
    """Return the text of each match in each value. If the pattern has a group, that is the group's text."""
    return [[match[match.re.groups] or "" for match in matches(pattern, before)] for before in befores]


def _marks(befores: Texts) -> list[str]:
    """Return the characters that may be delimiters. The most widely shared come first."""
    marks = dict.fromkeys(mark for before in befores for mark in before if not mark.isalnum())
    return sorted(marks, key=lambda mark: -sum(mark in before for before in befores))[:MAX_MARKS]


def _keywords(befores: Texts) -> list[str]:
    """Return the words that every value has, such as `Ref:`, which may point at a part."""
    words = dict.fromkeys(re.findall(r"[^\W\d_]{2,20}[^\w\s]?", befores[0]))
    shared = [word for word in words if all(word in before for before in befores)]
    return shared[:MAX_KEYWORDS] if len(befores) > 1 else []


def _cost_if_rare(mark: str, befores: Texts) -> float:
    """Return the extra cost of relying on a mark that some value lacks."""
    return 0 if all(mark in before for before in befores) else 0.7


def _token_patterns(befores: Texts, afters: Texts) -> PatternsWithCosts:
    """Yield the general tokens, those beside a mark or a keyword, and numbers as long as one in the first answer."""
    yield from ((cost, pattern) for pattern, cost in _COST_BY_TOKEN.items())
    for mark in _marks(befores):
        escaped = escape_regex(mark)
        cost = 1 + _cost_if_rare(mark, befores)
        yield cost, r"\S+" if mark == " " else rf"[^{escaped}\s](?:[^{escaped}]*[^{escaped}\s])?"
        if mark != " ":
            yield cost + 1.1, rf"([^{escaped}\s]+){escaped}"
            yield cost + 1.1, rf"{escaped}\s*([^{escaped}\s]+)"
            yield cost + 1.2, rf"\S*{escaped}\S*"
            yield cost + 1.4, rf"(\d+){escaped}"
            yield cost + 1.4, rf"{escaped}\s*(\d+)"
            yield cost + 1.5, rf"{escaped}\s*([A-Za-z]+)"
    for word in map(escape_regex, _keywords(befores)):
        yield 2.2, rf"(\d[\d.,]*)\s*{word}"
        yield 1.9, rf"{word}\W*(\w+)"
    for width in sorted({len(run) for run in re.findall(r"\d+", afters[0])} & set(range(2, MAX_SLICE))):
        yield 2.1, rf"\b\d{{{width}}}\b"
        yield 2.7, rf"\d{{{width}}}"


def _token_picks(befores: Texts, afters: Texts) -> Iterator[PossiblePick]:
    """Yield each token by its position from the start and from the end, and all tokens of one kind joined."""
    separators = sorted({"", *re.findall(r"[\W_]{1,3}", afters[0])})
    for cost, pattern in _token_patterns(befores, afters):
        by_example = _match_texts(pattern, befores)
        fewest = min(map(len, by_example))
        for index in range(min(fewest, MAX_POSITION)):
            position_cost = 0.8 + 0.15 * index if index else 0
            from_start = tuple(tokens[index] for tokens in by_example)
            yield PossiblePick(cost + position_cost, from_start, {"pattern": pattern, "at": index + 1})
            from_end = tuple(tokens[-index - 1] for tokens in by_example)
            yield PossiblePick(cost + position_cost + 0.25, from_end, {"pattern": pattern, "at": -index - 1})
        if fewest and max(map(len, by_example)) > 1:
            for separator in separators:
                joined = tuple(map(separator.join, by_example))
                yield PossiblePick(cost + 1.3, joined, {"pattern": pattern, "join": separator})


def _span_starts(befores: Texts) -> PatternsWithCosts:
    """Yield patterns for what comes before a span."""
    yield 0, "^"
    yield 0.9, r"^\D*\d+\s*"
    yield 1.1, r"^\D*"
    yield 1.2, r"^[^A-Za-z]*"
    yield 1.4, r"^[^A-Z]*"
    yield 1.6, r"^.*\d\s*"
    for mark in _marks(befores):
        escaped = escape_regex(mark)
        if not _cost_if_rare(mark, befores):
            yield 0.75, rf"{escaped}\s?"
            yield 0.8, rf"^.*{escaped}\s?"
            yield 1.4, rf"{escaped}[^{escaped}]*{escaped}\s?"
            yield 1.9, rf"{escaped}[^{escaped}]*{escaped}[^{escaped}]*{escaped}\s?"
        yield 1.5, rf"^(?:[^{escaped}]*{escaped}\s?)?"
    for word in _keywords(befores):
        yield 0.9, rf"{escape_regex(word)}\s?"
    for skipped in range(1, min(*map(len, befores), MAX_SLICE)):
        yield 1.6, rf"^.{{{skipped}}}"


def _span_ends(befores: Texts) -> PatternsWithCosts:
    """Yield patterns for a span, as their group, and for what comes after it."""
    yield 0, "(.+)"
    yield 0.9, r"(.+?)\s?\d"
    yield 1.2, r"(.*\d)"
    yield 1.3, r"(.*[A-Za-z])"
    yield 1.3, r"(.*\D)\s\d"
    for mark in _marks(befores):
        escaped = escape_regex(mark)
        yield 0.5 + _cost_if_rare(mark, befores), rf"([^{escaped}]*[^{escaped}\s])"
        if not _cost_if_rare(mark, befores):
            yield 0.5, rf"(.*\S)\s?{escaped}"
            yield 1.3, rf"([^{escaped}]*{escaped}[^{escaped}]+)"
            yield 1.3, rf"(.*{escaped})"
            yield 1.5, rf"(.+){escaped}[^{escaped}]*{escaped}"
            yield 1.9, rf"([^{escaped}]*{escaped}[^{escaped}]*{escaped}[^{escaped}]+)"
    for word in _keywords(befores):
        yield 1.0, rf"(.+?)\s?{escape_regex(word)}"
    for dropped in range(1, min(*map(len, befores), MAX_POSITION)):
        yield 1.6, rf"(.+).{{{dropped}}}$"


def _span_patterns(befores: Texts, folded_afters: Texts) -> PatternsWithCosts:
    """Yield each start with each end. If the answers lack a start's next two characters, its span runs to the end."""
    ends = list(_span_ends(befores))
    for cost, start in _span_starts(befores):
        openings = [texts[0][:2] if texts else "" for texts in _match_texts(f"{start}(.+)", befores)]
        if _are_in_answers(tuple(openings), folded_afters):
            yield from ((1 + cost + end_cost, start + end) for end_cost, end in ends if cost + end_cost < MAX_SPAN_COST)
        else:
            yield 1 + cost, f"{start}(.+)"
    for escaped in map(escape_regex, _marks(befores)):
        yield 2.3, rf"([^{escaped}\s][^{escaped}]*{escaped}[^{escaped}]*)$"


def _span_picks(befores: Texts, folded_afters: Texts) -> Iterator[PossiblePick]:
    """Yield the spans that are in the answers, and those that run to the value's end, since a slice of one may be."""
    for cost, pattern in _span_patterns(befores, folded_afters):
        if not _is_safe_regex(pattern):
            continue
        texts = tuple(match[1] if (match := compiled(pattern).search(before)) else "" for before in befores)
        if pattern.endswith("(.+)") or _are_in_answers(texts, folded_afters):
            yield PossiblePick(cost, texts, {"pattern": pattern})


@lru_cache(maxsize=4096)
def _is_safe_regex(pattern: str) -> bool:
    try:
        return bool(require_safe_regex(pattern))
    except ValueError:
        return False


def _are_in_answers(texts: Texts, answers: Texts) -> bool:
    return all(text and text.casefold() in answer for text, answer in zip(texts, answers, strict=True))


def _slices(whole: PossiblePick, folded_afters: Texts) -> Iterator[PossiblePick]:
    """Yield the part, and for a cheap one also its first, last or middle characters, where the answers have them."""
    if _are_in_answers(whole.texts, folded_afters):
        yield whole
    if whole.cost > MAX_COST_TO_SLICE:
        return
    longest = min(max(map(len, whole.texts)), MAX_SLICE + 1)
    # A cut keeps the `first` characters, and the `last` of those. 0 keeps them all.
    cuts = [(0.5 if n == 1 else 0.9, n, 0) for n in range(1, longest)] + [(1.0, 0, n) for n in range(1, longest)]
    if whole.cost <= MAX_COST_TO_SLICE_TWICE and "join" not in whole.arguments:
        cuts += [(1.6, first, last) for first in range(3, longest) for last in range(2, first)]
    for cost, first, last in cuts:
        if whole.texts[0][: first or None][-last:].casefold() in folded_afters[0]:
            texts = tuple(text[: first or None][-last:] for text in whole.texts)
            if _are_in_answers(texts, folded_afters):
                cut = {"first": first or None, "last": last or None}
                yield PossiblePick(whole.cost + cost, texts, whole.arguments | cut)


def _cases_and_paddings(plain: Texts, afters: Texts) -> Iterator[tuple[float, Texts, dict[str, Any]]]:
    """Yield each letter case and zero padding in which the answers have a part: its cost, texts and arguments."""
    if not any(map(str.isalnum, "".join(plain))):
        return
    is_number = all(map(str.isdigit, plain))
    widths = [None, *range(max(2, *map(len, plain)), MAX_SLICE)] if is_number else [None]
    for case, width in product([None] if is_number else _COST_BY_CASE, widths):
        texts = tuple(recased(text, case).rjust(width or 0, "0") for text in plain)
        if all(text in after for text, after in zip(texts, afters, strict=True)):
            yield _COST_BY_CASE[case] + 0.7 * bool(width), texts, {"case": case, "width": width}
