"""Suggests short chains of steps that rewrite a value's format, going by what the column's values look like.

`chains_for` lists the chains. Each `_..._chains` function yields those of one kind, if the flagged values call for it.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

from dqx_heal.judgement.suggest.guess import FlaggedColumn, Guess
from dqx_heal.judgement.texts import INVISIBLE, MINUS, SEPARATOR, folded, tidy
from dqx_heal.judgement.witnesses.affixes import Split, splits
from dqx_heal.judgement.witnesses.column_witnesses import Witnesses
from dqx_heal.model import steps as s
from dqx_heal.model.shapes import digit_groups
from dqx_heal.values.dates import date_formats
from dqx_heal.values.numbers import numbers_by_mark

Reformatting = tuple[s.ValueStep, ...]
_MAX_AFFIXES = 8
_MAX_LAYOUT_PARTS = 9  # `AA-999` has three: `AA`, `-` and `999`
_MAX_DECIMAL_PLACES = 9
_MAX_WIDTH = 100  # of a step's padding, and of a part of a layout
_LAYOUT_SEPARATORS = r"-\s._/()"  # the inside of a character class
_WRAPPERS = set("\"'`“”‘’#;,.:|")
_REMOVE_SEPARATORS = s.RegexpReplace(pattern=SEPARATOR, replacement="")
_CASES = tuple(s.Case(op=op) for op in ("upper", "lower", "title"))
_COST_OF_A_FORMAT = 0.5
_COST_OF_REGROUPING = 2


def suggest(value: str, column: FlaggedColumn) -> Iterator[Guess]:
    for result in dict.fromkeys(_run(chain, value) for chain in column.cached(_chains_of_column)):
        # Any respelling passes a rule that only forbids values, so there the result must be a known value.
        if result != value and (column.signature.describes_form or result in column.good.counts):
            yield Guess(result, "format", _cost(value, result))


def _chains_of_column(column: FlaggedColumn) -> list[Reformatting]:
    return chains_for(column.sample.failing_values(column.signature.id, column.name), column.witnesses)


def _run(chain: Reformatting, value: str) -> str:
    for step in chain:
        value = step.text(value) or ""
    return value


def _cost(value: str, result: str) -> float:
    if date_formats(tidy(value)) and date_formats(result):
        return _COST_OF_A_FORMAT
    lost = Counter(folded(value)) - Counter(folded(result))
    dropped = sum(map(str.isalnum, lost.elements()))
    regroups = len(digit_groups(value)) != len(digit_groups(result)) and not numbers_by_mark(value)
    return _COST_OF_A_FORMAT + dropped + _COST_OF_REGROUPING * regroups  # each lost letter or digit costs 1


def chains_for(values: Sequence[str], witnesses: Witnesses) -> list[Reformatting]:
    """Return the chains that are worth trying on these values, mildest first."""
    trim: Reformatting = (s.Trim(),) if any(s.Trim().text(value) != value for value in values) else ()
    values = [text for value in values if (text := s.Trim().text(value))]
    cases: list[Reformatting] = [(step,) for step in _CASES if any(value.lower() != value.upper() for value in values)]
    spacings = list(_spacing_chains(values))
    layouts = list(_layout_chains([value for value in values if not date_formats(value)], witnesses))
    chains = [
        (),
        *spacings,
        *cases,
        *_unwrapping_chains(values),
        *_date_chains(witnesses),
        *_number_chains(values),
        *_minus_sign_chains(values),
        *_decimal_place_chains(values, witnesses),
        *_affix_chains(values, witnesses),
        *layouts,
        *(first + case for first in (*spacings, *layouts) for case in cases),
        *_padding_chains(witnesses),
    ]
    return [trim + chain for chain in chains if trim + chain]


def _spacing_chains(values: Sequence[str]) -> Iterator[Reformatting]:
    if any(re.search(INVISIBLE, value) for value in values):
        yield (s.RegexpReplace(pattern=INVISIBLE),)
    if any(re.search(r"\s\s|[^\S ]", value) for value in values):
        yield (s.CollapseSpaces(),)


def _unwrapping_chains(values: Sequence[str]) -> Iterator[Reformatting]:
    """Strip quotes and stray punctuation from the ends, as in `'GB'` or `#123`."""
    wrappers_by_op = {
        "strip_prefix": {value[0] for value in values} & _WRAPPERS,
        "strip_suffix": {value[-1] for value in values} & _WRAPPERS,
    }
    if any(wrappers_by_op.values()):
        yield tuple(s.Strip(op=op, affixes=tuple(sorted(found))) for op, found in wrappers_by_op.items() if found)


def _date_chains(witnesses: Witnesses) -> Iterator[Reformatting]:
    if target := witnesses.dates.column_format:
        for source in witnesses.dates.commonest_formats():
            yield (s.ReformatDate(from_format=source, to_format=target),)


def _number_chains(values: Sequence[str]) -> Iterator[Reformatting]:
    """Yield two chains per decimal mark: `reformat_number`, and a replacement that keeps zeros at the end."""
    marks = {mark for value in values if re.search(r"\d\D\d", value) for mark in numbers_by_mark(value)}
    if "." in marks:
        yield (s.ReformatNumber(decimal="."),)
        yield (s.RegexpReplace(pattern="[,' \u00a0\u202f]"),)
    if "," in marks:
        yield (s.ReformatNumber(decimal=","),)
        yield s.RegexpReplace(pattern="[.' \u00a0\u202f]"), s.RegexpReplace(pattern=",", replacement=".")


def _minus_sign_chains(values: Sequence[str]) -> Iterator[Reformatting]:
    if any(value.startswith(MINUS) for value in values):
        yield (s.RegexpReplace(pattern=MINUS, replacement="-"),)


def _decimal_place_chains(values: Sequence[str], witnesses: Witnesses) -> Iterator[Reformatting]:
    """Write as many decimals as all the good values have."""
    places = {len(value.partition(".")[2]) for value in witnesses.good.counts}
    has_fixed_places = len(places) == 1 and 0 < min(places) <= _MAX_DECIMAL_PLACES
    if has_fixed_places and witnesses.good.numbers and any(map(numbers_by_mark, values)):
        yield (s.WriteNumber(places=min(places)),)


def _names_something(affix: str) -> bool:
    """Tell whether it has a letter, or the symbol of a unit or a currency."""
    return any(c.isalpha() or c in "%‰" or unicodedata.category(c) in ("Sc", "So") for c in affix)


def _affix_chains(values: Sequence[str], witnesses: Witnesses) -> Iterator[Reformatting]:
    """Strip one of the commonest units or words, as in `12 kg`, and perhaps reformat the number that is left."""
    by_affix: dict[tuple[bool, str], list[Split]] = defaultdict(list)  # by (is a prefix, its text)
    for value in values:
        for split in splits(tidy(value)):
            if _names_something(split.affix):
                by_affix[bool(split.prefix), split.affix.casefold().strip(".")].append(split)
    for group in sorted(by_affix.values(), key=len, reverse=True)[:_MAX_AFFIXES]:
        spellings = tuple(sorted({split.affix.lower() for split in group}))
        strip: Reformatting = (s.Strip(op="strip_prefix" if group[0].prefix else "strip_suffix", affixes=spellings),)
        yield strip
        cores = [split.core for split in group]
        yield from (strip + number for number in (*_number_chains(cores), *_decimal_place_chains(cores, witnesses)))


def _layout_chains(values: Sequence[str], witnesses: Witnesses) -> Iterator[Reformatting]:
    """Remove the separators, then put back those that all the good values have: `AB 123` becomes `AB-123`."""
    shapes = witnesses.good.exact_shapes
    shape = next(iter(shapes)) if len(shapes) == 1 else ""  # such as `AA-999`, if all good values have it
    parts = re.split(f"([{_LAYOUT_SEPARATORS}]+)", shape)
    if values and 1 < len(parts) <= _MAX_LAYOUT_PARTS and max(map(len, parts)) < _MAX_WIDTH:
        yield _REMOVE_SEPARATORS, _insert_separators_of(shape)
    elif any(re.search(SEPARATOR, value) and not numbers_by_mark(value) for value in values):
        yield (_REMOVE_SEPARATORS,)


def _insert_separators_of(shape: str) -> s.RegexpReplace:
    """For `AA-999`, return the step that replaces `^(.{2})(.{3})$` by `$1-$2`."""
    between_separators = re.compile(f"[^{_LAYOUT_SEPARATORS}]+")
    groups = "".join(f"(.{{{len(part)}}})" for part in between_separators.findall(shape))
    group_numbers = count(1)
    replacement = between_separators.sub(lambda _: f"${next(group_numbers)}", shape)
    return s.RegexpReplace(pattern=f"^{groups}$", replacement=replacement)


def _padding_chains(witnesses: Witnesses) -> Iterator[Reformatting]:
    """Put back the leading zeros of codes that are shorter than the good ones: `123` becomes `00123`."""
    if witnesses.good.is_code and witnesses.zeros.short_values and witnesses.zeros.width <= _MAX_WIDTH:
        yield (s.Pad(op="pad_left", width=witnesses.zeros.width),)
