"""Finds the parts of the values that turn up in their answers, and the `Pick` (see `model.steps`) that takes each.

`befores` are the values that people corrected, and `afters` their answers. From `Lee, ann` to `Ann Lee`, one pick is
"the second word, in title case". A pick is built in three steps:

    1. Take a *token* (one match of a pattern, such as the second number) or a *span* (all between a start and an end)
    2. Perhaps cut it to a *slice*, such as its first three characters
    3. Perhaps change its letter case, or pad it with zeros

The numbers here are costs, which add up: the more natural a pick, the less it costs. In the samples beside the
patterns, `<` and `>` enclose what is taken, the delimiter is `/`, and the keyword is `Ref` or `kg`.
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
MAX_DELIMITERS = 8
MAX_KEYWORDS = 3
MAX_POSITION = 8  # how many tokens, or characters, are counted from an end of the value
MAX_SLICE = 16  # characters
MAX_ALIKE = 20  # picks that give the same texts
MAX_SPAN_COST = 2.6  # of its start and its end together
MAX_COST_TO_SLICE = 2.8  # a part that costs more is only used whole
MAX_COST_TO_SLICE_BOTH_ENDS = 1.5
# A field between delimiters costs less than a run of one class, so that `O'Neil` stays whole by default.
_COST_BY_TOKEN = {
    r"\d+": 1.5,
    r"\p{L}+": 1.7,
    r"[\p{L}\d]+": 1.8,
    r"\p{L}[\p{L}'’-]*": 1.65,  # <O'Neil> 3
    r"-?\d+(?:\.\d+)?": 2.1,  # <-1.5> kg
    r"\d(?:[\d,.]*\d)?": 2.1,  # $<1,250.75>
    r"\d(?:[\d:/-]*\d)?": 2.3,  # on <2026-03-05>
    r"0*(\d+)": 2.4,  # 00<42>
    r"\p{Lu}": 2.3,
    r"\p{Lu}+": 2.3,
    r"\p{Lu}\p{Ll}+": 2.3,  # <Ann><Lee>
    r"\p{Ll}+": 2.6,
    r"\p{L}(?:[\p{L} .'-]*\p{L})?": 2.3,  # 12 <St. Mary Road>
    r"\b[A-Z]{2,}\b": 2.2,  # Leeds <GB>
    r"\b[A-Z\d][A-Z\d-]+\b": 2.6,  # box <7-AB>
    r"\b[A-Za-z]+-?\d+\b": 2.6,  # see <inv-42>
    r"\b\p{L}": 2.4,  # <A>nn <L>ee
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


def _delimiters(befores: Texts) -> list[str]:
    """Return the characters that may be delimiters. The most widely shared come first."""
    delimiters = dict.fromkeys(delimiter for before in befores for delimiter in before if not delimiter.isalnum())
    return sorted(delimiters, key=lambda delimiter: -sum(delimiter in before for before in befores))[:MAX_DELIMITERS]


def _keywords(befores: Texts) -> list[str]:
    """Return the words that every value has, such as `Ref:`, which may point at a part."""
    words = dict.fromkeys(re.findall(r"[^\W\d_]{2,20}[^\w\s]?", befores[0]))
    shared = [word for word in words if _is_in_every_value(word, befores)]
    return shared[:MAX_KEYWORDS] if len(befores) > 1 else []


def _is_in_every_value(text: str, befores: Texts) -> bool:
    return all(text in before for before in befores)


def _cost_if_rare(delimiter: str, befores: Texts) -> float:
    """Return the extra cost of relying on a delimiter that some value lacks."""
    return 0 if _is_in_every_value(delimiter, befores) else 0.7


def _token_patterns(befores: Texts, afters: Texts) -> PatternsWithCosts:
    """Yield general tokens, those beside a delimiter or keyword, and numbers as long as one in the first answer."""
    yield from ((cost, pattern) for pattern, cost in _COST_BY_TOKEN.items())
    for delimiter in _delimiters(befores):
        escaped = escape_regex(delimiter)
        cost = 1 + _cost_if_rare(delimiter, befores)
        yield cost, r"\S+" if delimiter == " " else rf"[^{escaped}\s](?:[^{escaped}]*[^{escaped}\s])?"  # <a b> / <c>
        if delimiter != " ":
            yield cost + 1.1, rf"([^{escaped}\s]+){escaped}"  # a <b>/c
            yield cost + 1.1, rf"{escaped}\s*([^{escaped}\s]+)"  # a/<b> c
            yield cost + 1.2, rf"\S*{escaped}\S*"  # a <b/c> d
            yield cost + 1.4, rf"(\d+){escaped}"  # a<1>/2
            yield cost + 1.4, rf"{escaped}\s*(\d+)"  # 1/<2>a
            yield cost + 1.5, rf"{escaped}\s*([A-Za-z]+)"  # a/<b>2
    for word in map(escape_regex, _keywords(befores)):
        yield 2.2, rf"(\d[\d.,]*)\s*{word}"  # 2 of <1.5> kg
        yield 1.9, rf"{word}\W*(\w+)"  # Ref #<A1> paid
    for width in sorted({len(run) for run in re.findall(r"\d+", afters[0])} & set(range(2, MAX_SLICE))):
        yield 2.1, rf"\b\d{{{width}}}\b"  # 12345 <2026>
        yield 2.7, rf"\d{{{width}}}"  # <2026><0305>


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
    yield 0.9, r"^\D*\d+\s*"  # No 12 <High St>
    yield 1.1, r"^\D*"  # No <12 High St>
    yield 1.2, r"^[^A-Za-z]*"  # 12-<b High St>
    yield 1.4, r"^[^A-Z]*"  # 12-b <High St>
    yield 1.6, r"^.*\d\s*"  # 1 or 2 <High St>
    for delimiter in _delimiters(befores):
        escaped = escape_regex(delimiter)
        if _is_in_every_value(delimiter, befores):
            yield 0.75, rf"{escaped}\s?"  # a/<b/c/d/e>
            yield 0.8, rf"^.*{escaped}\s?"  # a/b/c/d/<e>
            yield 1.4, rf"{escaped}[^{escaped}]*{escaped}\s?"  # a/b/<c/d/e>
            yield 1.9, rf"{escaped}[^{escaped}]*{escaped}[^{escaped}]*{escaped}\s?"  # a/b/c/<d/e>
        yield 1.5, rf"^(?:[^{escaped}]*{escaped}\s?)?"  # a/<b/c>, and also <a>
    for word in _keywords(befores):
        yield 0.9, rf"{escape_regex(word)}\s?"  # paid Ref <A1 today>
    for skipped in range(1, min(*map(len, befores), MAX_SLICE)):
        yield 1.6, rf"^.{{{skipped}}}"


def _span_ends(befores: Texts) -> PatternsWithCosts:
    """Yield patterns for a span, as their group, and for what comes after it."""
    yield 0, "(.+)"
    yield 0.9, r"(.+?)\s?\d"  # <Flat> 1 or 2 b
    yield 1.2, r"(.*\d)"  # <Flat 1 or 2> b
    yield 1.3, r"(.*[A-Za-z])"  # <Flat 1 or> 2
    yield 1.3, r"(.*\D)\s\d"  # <Flat 1 or> 2 b
    for delimiter in _delimiters(befores):
        escaped = escape_regex(delimiter)
        yield 0.5 + _cost_if_rare(delimiter, befores), rf"([^{escaped}]*[^{escaped}\s])"  # <a>/b/c/d/e
        if _is_in_every_value(delimiter, befores):
            yield 0.5, rf"(.*\S)\s?{escaped}"  # <a/b/c/d>/e
            yield 1.3, rf"([^{escaped}]*{escaped}[^{escaped}]+)"  # <a/b>/c/d/e
            yield 1.3, rf"(.*{escaped})"  # <a/b/c/d/>e
            yield 1.5, rf"(.+){escaped}[^{escaped}]*{escaped}"  # <a/b/c>/d/e
            yield 1.9, rf"([^{escaped}]*{escaped}[^{escaped}]*{escaped}[^{escaped}]+)"  # <a/b/c>/d/e
    for word in _keywords(befores):
        yield 1.0, rf"(.+?)\s?{escape_regex(word)}"  # <paid today> Ref A1
    for dropped in range(1, min(*map(len, befores), MAX_POSITION)):
        yield 1.6, rf"(.+).{{{dropped}}}$"


def _span_patterns(befores: Texts, folded_afters: Texts) -> PatternsWithCosts:
    """Yield each start with each end.

    To save time, the ends are tried only if the span's first two characters are in the answers. Otherwise we yield
    just the span to the value's end, since a slice of it may still be in them.
    """
    ends = list(_span_ends(befores))
    for cost, start in _span_starts(befores):
        openings = [texts[0][:2] if texts else "" for texts in _match_texts(f"{start}(.+)", befores)]
        if _are_in_answers(tuple(openings), folded_afters):
            yield from ((1 + cost + end_cost, start + end) for end_cost, end in ends if cost + end_cost < MAX_SPAN_COST)
        else:
            yield 1 + cost, f"{start}(.+)"
    for escaped in map(escape_regex, _delimiters(befores)):
        yield 2.3, rf"([^{escaped}\s][^{escaped}]*{escaped}[^{escaped}]*)$"  # a/b/c/<d/e>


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


def _are_in_answers(texts: Texts, folded_afters: Texts) -> bool:
    return all(text and text.casefold() in after for text, after in zip(texts, folded_afters, strict=True))


def _slices(whole: PossiblePick, folded_afters: Texts) -> Iterator[PossiblePick]:
    """Yield the part, and for a cheap one also its first, last or middle characters, where the answers have them."""
    if _are_in_answers(whole.texts, folded_afters):
        yield whole
    if whole.cost > MAX_COST_TO_SLICE:
        return
    longest = min(max(map(len, whole.texts)), MAX_SLICE + 1)
    cuts: list[tuple[float, int | None, int | None]] = []  # cost, and the lengths `first` and `last` (see `_cut`)
    cuts += [(0.5 if first == 1 else 0.9, first, None) for first in range(1, longest)]
    cuts += [(1.0, None, last) for last in range(1, longest)]
    if whole.cost <= MAX_COST_TO_SLICE_BOTH_ENDS and "join" not in whole.arguments:
        cuts += [(1.6, first, last) for first in range(3, longest) for last in range(2, first)]
    for cost, first, last in cuts:
        if _cut(whole.texts[0], first, last).casefold() not in folded_afters[0]:  # a quick way out for most cuts
            continue
        texts = tuple(_cut(text, first, last) for text in whole.texts)
        if _are_in_answers(texts, folded_afters):
            yield PossiblePick(whole.cost + cost, texts, whole.arguments | {"first": first, "last": last})


def _cut(text: str, first: int | None, last: int | None) -> str:
    """Keep the `first` characters, and the `last` of those, as a `Pick` does. With 4 and 2, `abcde` gives `cd`."""
    return text[:first][-last:] if last else text[:first]


def _cases_and_paddings(unstyled: Texts, afters: Texts) -> Iterator[tuple[float, Texts, dict[str, Any]]]:
    """Yield each letter case and zero padding in which the answers have a part: its cost, texts and arguments."""
    if not any(map(str.isalnum, "".join(unstyled))):
        return
    is_number = all(map(str.isdigit, unstyled))
    widths = [None, *range(max(2, *map(len, unstyled)), MAX_SLICE)] if is_number else [None]
    for case, width in product([None] if is_number else _COST_BY_CASE, widths):
        texts = tuple(recased(text, case).rjust(width or 0, "0") for text in unstyled)
        if all(text in after for text, after in zip(texts, afters, strict=True)):
            yield _COST_BY_CASE[case] + 0.7 * bool(width), texts, {"case": case, "width": width}
