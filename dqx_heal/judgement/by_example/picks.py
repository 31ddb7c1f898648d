"""The parts of a value that an answer may have been made from, each with its cost."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

from dqx_heal.judgement.by_example.programs import Texts
from dqx_heal.model.patterns import bounded_regex, compiled, matches
from dqx_heal.model.steps import LetterCase, recased

Priced = Iterator[tuple[float, str]]
MAX_MARKS, MAX_KEYWORDS, MAX_PLACE, MAX_SLICE, MAX_ALIKE = 8, 3, 8, 16, 20
MAX_SPAN_COST = 2.6
# A field between delimiters costs less than a run of one class, so that `O'Neil` stays whole where nothing says more.
_TOKENS = {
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
_CASES: dict[LetterCase | None, float] = {None: 0, "lower": 0.6, "upper": 0.6, "title": 0.6}


@dataclass(frozen=True)
class Candidate:
    cost: float
    texts: Texts
    arguments: dict[str, Any]  # those of a Pick


def escaped(text: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|&-]", r"\\\g<0>", text)


def candidates(befores: Texts, afters: Texts) -> dict[Texts, list[Candidate]]:
    """Every part whose text stands somewhere in its answer, in each example: by those texts, the cheapest first."""
    folded = tuple(after.casefold() for after in afters)
    found = [*_tokens(befores, afters), *_spans(befores, folded)]
    sliced = _by_texts(part for whole in found for part in _slices(whole, folded))
    return _by_texts(
        Candidate(part.cost + cost, dressed, part.arguments | arguments)
        for texts, parts in sliced.items()
        for cost, dressed, arguments in _dressings(texts, afters)
        for part in parts
    )


def _by_texts(parts: Iterable[Candidate]) -> dict[Texts, list[Candidate]]:
    found: dict[Texts, list[Candidate]] = {}
    for part in parts:
        found.setdefault(part.texts, []).append(part)
    return {texts: sorted(alike, key=lambda part: part.cost)[:MAX_ALIKE] for texts, alike in found.items()}


def _found(pattern: str, befores: Texts) -> list[list[str]]:
    return [[match[match.re.groups] or "" for match in matches(pattern, before)] for before in befores]


def _marks(befores: Texts) -> list[str]:
    """Characters that may be delimiters, those that most examples have first."""
    marks = dict.fromkeys(mark for before in befores for mark in before if not mark.isalnum())
    return sorted(marks, key=lambda mark: -sum(mark in before for before in befores))[:MAX_MARKS]


def _keywords(befores: Texts) -> list[str]:
    words = dict.fromkeys(re.findall(r"[^\W\d_]{2,20}[^\w\s]?", befores[0]))
    shared = [word for word in words if all(word in before for before in befores)]
    return shared[:MAX_KEYWORDS] if len(befores) > 1 else []


def _rarity(mark: str, befores: Texts) -> float:
    return 0 if all(mark in before for before in befores) else 0.7


def _token_patterns(befores: Texts, afters: Texts) -> Priced:
    yield from ((cost, pattern) for pattern, cost in _TOKENS.items())
    for mark in _marks(befores):
        own, cost = escaped(mark), 1 + _rarity(mark, befores)
        yield cost, r"\S+" if mark == " " else rf"[^{own}\s](?:[^{own}]*[^{own}\s])?"
        if mark != " ":
            yield cost + 1.1, rf"([^{own}\s]+){own}"
            yield cost + 1.1, rf"{own}\s*([^{own}\s]+)"
            yield cost + 1.2, rf"\S*{own}\S*"
            yield cost + 1.4, rf"(\d+){own}"
            yield cost + 1.4, rf"{own}\s*(\d+)"
            yield cost + 1.5, rf"{own}\s*([A-Za-z]+)"
    for word in map(escaped, _keywords(befores)):
        yield 2.2, rf"(\d[\d.,]*)\s*{word}"
        yield 1.9, rf"{word}\W*(\w+)"
    for width in sorted({len(run) for run in re.findall(r"\d+", afters[0])} & set(range(2, MAX_SLICE))):
        yield 2.1, rf"\b\d{{{width}}}\b"
        yield 2.7, rf"\d{{{width}}}"


def _tokens(befores: Texts, afters: Texts) -> Iterator[Candidate]:
    separators = sorted({"", *re.findall(r"[\W_]{1,3}", afters[0])})
    for cost, pattern in _token_patterns(befores, afters):
        found = _found(pattern, befores)
        fewest = min(map(len, found))
        for n in range(min(fewest, MAX_PLACE)):
            further = 0.8 + 0.15 * n if n else 0
            yield Candidate(cost + further, tuple(each[n] for each in found), {"pattern": pattern, "at": n + 1})
            back = tuple(each[-n - 1] for each in found)
            yield Candidate(cost + further + 0.25, back, {"pattern": pattern, "at": -n - 1})
        for separator in separators if fewest and max(map(len, found)) > 1 else ():
            yield Candidate(cost + 1.3, tuple(map(separator.join, found)), {"pattern": pattern, "join": separator})


def _starts(befores: Texts) -> Priced:
    """Patterns that end where a part begins."""
    yield 0, "^"
    yield 0.9, r"^\D*\d+\s*"
    yield 1.1, r"^\D*"
    yield 1.2, r"^[^A-Za-z]*"
    yield 1.4, r"^[^A-Z]*"
    yield 1.6, r"^.*\d\s*"
    for mark in _marks(befores):
        own = escaped(mark)
        if not _rarity(mark, befores):
            yield 0.75, rf"{own}\s?"
            yield 0.8, rf"^.*{own}\s?"
            yield 1.4, rf"{own}[^{own}]*{own}\s?"
            yield 1.9, rf"{own}[^{own}]*{own}[^{own}]*{own}\s?"
        yield 1.5, rf"^(?:[^{own}]*{own}\s?)?"
    for word in _keywords(befores):
        yield 0.9, rf"{escaped(word)}\s?"
    for skipped in range(1, min(*map(len, befores), MAX_SLICE)):
        yield 1.6, rf"^.{{{skipped}}}"


def _ends(befores: Texts) -> Priced:
    """Patterns whose group is the part."""
    yield 0, "(.+)"
    yield 0.9, r"(.+?)\s?\d"
    yield 1.2, r"(.*\d)"
    yield 1.3, r"(.*[A-Za-z])"
    yield 1.3, r"(.*\D)\s\d"
    for mark in _marks(befores):
        own = escaped(mark)
        yield 0.5 + _rarity(mark, befores), rf"([^{own}]*[^{own}\s])"
        if not _rarity(mark, befores):
            yield 0.5, rf"(.*\S)\s?{own}"
            yield 1.3, rf"([^{own}]*{own}[^{own}]+)"
            yield 1.3, rf"(.*{own})"
            yield 1.5, rf"(.+){own}[^{own}]*{own}"
            yield 1.9, rf"([^{own}]*{own}[^{own}]*{own}[^{own}]+)"
    for word in _keywords(befores):
        yield 1.0, rf"(.+?)\s?{escaped(word)}"
    for dropped in range(1, min(*map(len, befores), MAX_PLACE)):
        yield 1.6, rf"(.+).{{{dropped}}}$"


def _span_patterns(befores: Texts, folded: Texts) -> Priced:
    ends = list(_ends(befores))
    for cost, start in _starts(befores):
        rests = [found[0][:2] if found else "" for found in _found(f"{start}(.+)", befores)]
        if all(rest and rest.casefold() in after for rest, after in zip(rests, folded, strict=True)):
            yield from ((1 + cost + more, start + end) for more, end in ends if cost + more < MAX_SPAN_COST)
        else:
            yield 1 + cost, f"{start}(.+)"
    for own in map(escaped, _marks(befores)):
        yield 2.3, rf"([^{own}\s][^{own}]*{own}[^{own}]*)$"


def _spans(befores: Texts, folded: Texts) -> Iterator[Candidate]:
    for cost, pattern in _span_patterns(befores, folded):
        if not _is_bounded(pattern):
            continue
        texts = tuple(found[1] if (found := compiled(pattern).search(before)) else "" for before in befores)
        if pattern.endswith("(.+)") or _stand_in(texts, folded):
            yield Candidate(cost, texts, {"pattern": pattern})


@lru_cache(maxsize=4096)
def _is_bounded(pattern: str) -> bool:
    try:
        return bool(bounded_regex(pattern))
    except ValueError:
        return False


def _stand_in(texts: Texts, answers: Texts) -> bool:
    return all(text and text.casefold() in answer for text, answer in zip(texts, answers, strict=True))


def _slices(whole: Candidate, folded: Texts) -> Iterator[Candidate]:
    """The part itself, and for a simple one also its first, last or middle characters."""
    if _stand_in(whole.texts, folded):
        yield whole
    longest = min(max(map(len, whole.texts)), MAX_SLICE + 1)
    cuts = [(0.5 if n == 1 else 0.9, n, 0) for n in range(1, longest)] + [(1.0, 0, n) for n in range(1, longest)]
    if whole.cost <= 1.5 and "join" not in whole.arguments:
        cuts += [(1.6, first, last) for first in range(3, longest) for last in range(2, first)]
    for cost, first, last in cuts if whole.cost <= 2.8 else ():
        if whole.texts[0][: first or None][-last:].casefold() in folded[0]:
            texts = tuple(text[: first or None][-last:] for text in whole.texts)
            if _stand_in(texts, folded):
                cut = {"first": first or None, "last": last or None}
                yield Candidate(whole.cost + cost, texts, whole.arguments | cut)


def _dressings(plain: Texts, afters: Texts) -> Iterator[tuple[float, Texts, dict[str, Any]]]:
    """Each letter case and zero padding in which the answers have a part."""
    if not any(map(str.isalnum, "".join(plain))):
        return
    is_number = all(map(str.isdigit, plain))
    widths = [None, *range(max(2, *map(len, plain)), MAX_SLICE)] if is_number else [None]
    for case, width in product([None] if is_number else _CASES, widths):
        texts = tuple(recased(text, case).rjust(width or 0, "0") for text in plain)
        if all(text in after for text, after in zip(texts, afters, strict=True)):
            yield _CASES[case] + 0.7 * bool(width), texts, {"case": case, "width": width}
