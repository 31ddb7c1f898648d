"""Chains that edit a value in place: removing or replacing characters and words, changing case, padding."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from rapidfuzz.distance import Indel

from dqx_heal.judgement.by_example.picks import escaped
from dqx_heal.judgement.by_example.programs import Program, Texts, completed, run_all
from dqx_heal.model.steps import Case, CollapseSpaces, Pad, RegexpReplace, Trim, ValueStep

MAX_DEPTH, BEAM, MAX_MARKS = 4, 12, 6
Priced = Iterator[tuple[float, ValueStep]]
_REMOVED = {
    r"\D": 1.4,
    r"\d": 1.6,
    r"[^\p{L}\d]": 1.7,
    r"[^\p{L}\d\s]": 1.8,
    r"[^\p{L}]": 2.0,
    r"[^\d.]": 2.2,
    r"\p{L}": 2.2,
    r"\s*\([^)]*\)": 2.0,
    r"<[^>]*>": 2.0,
    r"[^\p{L}\d]+$": 1.9,
    r"^[^\p{L}\d]+": 1.9,
    r"\s*\d+$": 1.9,
}
_JOINTS = (r"(\p{Ll})(\p{Lu})", r"(\p{L})(\d)", r"(\d)(\p{L})")


def replacing(pattern: str, text: str = "") -> RegexpReplace:
    return RegexpReplace(pattern=pattern, replacement=re.sub(r"[\\$]", r"\\\g<0>", text))


def edit_programs(befores: Texts, afters: Texts) -> Iterator[Program]:
    """A beam search in which each step must bring the values nearer to their answers."""
    steps = [*_general(afters), *_of_marks(befores, afters), *_of_words(befores, afters)]
    beam = [(_distance(befores, afters), Program(0, ()), befores)]
    if befores == afters:
        yield beam[0][1]
    for _ in range(MAX_DEPTH):
        nearer = []
        for distance, program, texts in beam:
            for cost, step in steps:
                results = run_all((step,), texts)
                if results != texts and (left := _distance(results, afters)) < distance:
                    nearer.append((left, Program(program.cost + cost, (*program.steps, step)), results))
        nearer.sort(key=lambda way: (way[0], way[1].cost))
        for _, program, _ in nearer[: 4 * BEAM]:
            yield from completed(program, befores, afters)
        beam = [way for way in nearer if way[0]][:BEAM]


def _distance(texts: Texts, afters: Texts) -> int:
    pairs = zip(texts, afters, strict=True)
    return sum(4 * Indel.distance(text.lower(), after.lower()) + Indel.distance(text, after) for text, after in pairs)


def _general(afters: Texts) -> Priced:
    yield 0.8, Trim()
    yield 0.9, CollapseSpaces()
    yield from [(0.8, Case(op="lower")), (0.8, Case(op="upper")), (0.8, Case(op="title"))]
    yield from ((cost, replacing(pattern)) for pattern, cost in _REMOVED.items())
    yield 1.6, RegexpReplace(pattern=r"^0+(\d)", replacement="$1")
    width = min(map(len, afters))
    if 1 < width <= 100:
        for fill in sorted({after[0] for after in afters if after[0] == "0" or not after[0].isalnum()}):
            yield 1.0, Pad(op="pad_left", width=width, fill=fill)
        for fill in sorted({after[-1] for after in afters if after[-1] == "0" or not after[-1].isalnum()}):
            yield 1.5, Pad(op="pad_right", width=width, fill=fill)


def mark_changes(befores: Texts, afters: Texts) -> tuple[list[str], list[str]]:
    """The marks that the answers have fewer of, and those that they have more of."""
    was, now = (Counter(re.findall(r"[\W_]", "".join(texts))) for texts in (befores, afters))
    return list(was - now)[:MAX_MARKS], list(now - was)[:MAX_MARKS]


def _of_marks(befores: Texts, afters: Texts) -> Priced:
    lost, gained = mark_changes(befores, afters)
    for old in lost:
        yield from ((1.3, replacing(escaped(old), new)) for new in ["", *gained])
        yield 1.9, replacing(f"{escaped(old)}+", old)
    for new in sorted(set(re.findall(r"[\W_]", afters[0])) - set("\\$"))[:MAX_MARKS]:
        yield 1.8, replacing(r"[^\p{L}\d]+", new)
        yield from ((1.8, RegexpReplace(pattern=joint, replacement=f"$1{new}$2")) for joint in _JOINTS)


def _of_words(befores: Texts, afters: Texts) -> Priced:
    """Replacements that two examples show. One alone could be anything."""
    seen = Counter(edit for pair in zip(befores, afters, strict=True) for edit in dict.fromkeys(_differences(*pair)))
    for (old, new), count in seen.most_common(8):
        if count > 1 and old and len(old + new) <= 40:
            left, right = (r"\b" if end.isalpha() else "" for end in (old[0], old[-1]))
            yield 1.9, replacing(f"{left}{escaped(old)}{right}", new)
            yield 2.0, replacing(f"{escaped(old)}$", new)
            yield 2.0, replacing(f"^{escaped(old)}", new)


def _differences(before: str, after: str) -> Iterator[tuple[str, str]]:
    old, new = (re.findall(r"[^\W\d_]+|\d+|.", text, re.S) for text in (before, after))
    for kind, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind != "equal":
            yield "".join(old[a:b]), "".join(new[c:d])
