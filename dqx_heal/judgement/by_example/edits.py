"""Finds programs that edit a value in place: they remove or replace characters and words, change case, or pad.

`befores` are the values, and `afters` people's answers. A cost says how complex a program is: about 1 for a plain step.
A *mark* here is a punctuation character or a space.
"""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from rapidfuzz.distance import Indel

from dqx_heal.judgement.by_example.picks import escape_regex
from dqx_heal.judgement.by_example.programs import Program, Texts, fit_to_answers, run_all
from dqx_heal.model.steps import Case, CollapseSpaces, Pad, RegexpReplace, Trim, ValueStep

MAX_STEPS = 4
BEAM_WIDTH = 12
MAX_MARKS = 6
MAX_PADDED_WIDTH = 100
MAX_WORD_EDITS = 8
MAX_WORD_EDIT_LENGTH = 40  # of the old and the new text together
StepsWithCosts = Iterator[tuple[float, ValueStep]]
_COST_OF_REMOVING = {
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
# Where an answer may put in a mark: inside `camelCase`, `AB12` or `12AB`.
_BOUNDARIES = (r"(\p{Ll})(\p{Lu})", r"(\p{L})(\d)", r"(\d)(\p{L})")


def replace_step(pattern: str, text: str = "") -> RegexpReplace:
    """Return the step that replaces each match with this very text, even if it has a `$` or a backslash."""
    return RegexpReplace(pattern=pattern, replacement=re.sub(r"[\\$]", r"\\\g<0>", text))


class _Attempt(NamedTuple):
    """A program that the search is building, with its results and how far they are from the answers."""

    distance: int
    program: Program
    results: Texts


def edit_programs(befores: Texts, afters: Texts) -> Iterator[Program]:
    """Yield the programs that fit the examples, by a beam search. Each step must get nearer to the answers."""
    steps = [*_general_steps(afters), *_mark_steps(befores, afters), *_word_steps(befores, afters)]
    no_steps = Program(0, ())
    if befores == afters:
        yield no_steps
    beam = [_Attempt(_distance(befores, afters), no_steps, befores)]
    for _ in range(MAX_STEPS):
        nearer = []
        for distance, program, texts in beam:
            for cost, step in steps:
                results = run_all((step,), texts)
                if results != texts and (new_distance := _distance(results, afters)) < distance:
                    longer = Program(program.cost + cost, (*program.steps, step))
                    nearer.append(_Attempt(new_distance, longer, results))
        nearer.sort(key=lambda attempt: (attempt.distance, attempt.program.cost))
        for attempt in nearer[: 4 * BEAM_WIDTH]:  # wider than the beam: a near miss may only lack a prefix or suffix
            yield from fit_to_answers(attempt.program, befores, afters)
        beam = [attempt for attempt in nearer if attempt.distance][:BEAM_WIDTH]


def _distance(texts: Texts, afters: Texts) -> int:
    """Return the edit distance to the answers. A difference in letter case counts a fifth of any other."""
    pairs = zip(texts, afters, strict=True)
    return sum(4 * Indel.distance(text.lower(), after.lower()) + Indel.distance(text, after) for text, after in pairs)


def _general_steps(afters: Texts) -> StepsWithCosts:
    """Yield the steps that are always worth trying, and the paddings that the answers suggest."""
    yield 0.8, Trim()
    yield 0.9, CollapseSpaces()
    yield from [(0.8, Case(op="lower")), (0.8, Case(op="upper")), (0.8, Case(op="title"))]
    yield from ((cost, replace_step(pattern)) for pattern, cost in _COST_OF_REMOVING.items())
    yield 1.6, RegexpReplace(pattern=r"^0+(\d)", replacement="$1")
    width = min(map(len, afters))
    if 1 < width <= MAX_PADDED_WIDTH:
        for fill in sorted({after[0] for after in afters if after[0] == "0" or not after[0].isalnum()}):
            yield 1.0, Pad(op="pad_left", width=width, fill=fill)
        for fill in sorted({after[-1] for after in afters if after[-1] == "0" or not after[-1].isalnum()}):
            yield 1.5, Pad(op="pad_right", width=width, fill=fill)


def mark_changes(befores: Texts, afters: Texts) -> tuple[list[str], list[str]]:
    """Return the marks that the answers have fewer of, and those that they have more of."""
    was, now = (Counter(re.findall(r"[\W_]", "".join(texts))) for texts in (befores, afters))
    return list(was - now)[:MAX_MARKS], list(now - was)[:MAX_MARKS]


def _mark_steps(befores: Texts, afters: Texts) -> StepsWithCosts:
    """Yield steps that remove, replace or put in the marks in which the values and the answers differ."""
    lost, gained = mark_changes(befores, afters)
    for old in lost:
        yield from ((1.3, replace_step(escape_regex(old), new)) for new in ["", *gained])
        yield 1.9, replace_step(f"{escape_regex(old)}+", old)
    for new in sorted(set(re.findall(r"[\W_]", afters[0])) - set("\\$"))[:MAX_MARKS]:
        yield 1.8, replace_step(r"[^\p{L}\d]+", new)
        yield from ((1.8, RegexpReplace(pattern=boundary, replacement=f"$1{new}$2")) for boundary in _BOUNDARIES)


def _word_steps(befores: Texts, afters: Texts) -> StepsWithCosts:
    """Yield the replacements that at least two examples show. One alone could be chance."""
    seen = Counter(edit for pair in zip(befores, afters, strict=True) for edit in dict.fromkeys(_differences(*pair)))
    for (old, new), count in seen.most_common(MAX_WORD_EDITS):
        if count > 1 and old and len(old + new) <= MAX_WORD_EDIT_LENGTH:
            left, right = (r"\b" if end.isalpha() else "" for end in (old[0], old[-1]))
            yield 1.9, replace_step(f"{left}{escape_regex(old)}{right}", new)
            yield 2.0, replace_step(f"{escape_regex(old)}$", new)
            yield 2.0, replace_step(f"^{escape_regex(old)}", new)


def _differences(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Yield each run of words, numbers and marks that the answer changes, with what it has there instead."""
    old, new = (re.findall(r"[^\W\d_]+|\d+|.", text, re.S) for text in (before, after))
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind != "equal":
            yield "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
