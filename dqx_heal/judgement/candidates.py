"""Short chains of the vocabulary that are worth trying on a column, going by what its values look like."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from dqx_heal.judgement.affixes import Split, splits
from dqx_heal.judgement.dates import formats_of
from dqx_heal.judgement.lossless import INVISIBLE, MINUS, SEPARATOR, tidy
from dqx_heal.judgement.numbers import readings
from dqx_heal.judgement.witnesses import Witnesses
from dqx_heal.model import steps as s

Chain = tuple[s.AnyStep, ...]
MAX_AFFIXES = 8
_WRAPPERS = set("\"'`“”‘’#;,.:|")
_BARE = s.RegexpReplace(pattern=SEPARATOR, replacement="")
_CASES = tuple(s.Case(op=op) for op in ("upper", "lower", "title"))


def chains_for(values: Sequence[str], witnesses: Witnesses) -> list[Chain]:
    """Mildest first."""
    trim: Chain = (s.Trim(),) if any(s.Trim().text(value) != value for value in values) else ()
    values = [text for value in values if (text := s.Trim().text(value))]
    cases: list[Chain] = [(step,) for step in _CASES if any(value.lower() != value.upper() for value in values)]
    spaces = list(_spaces(values))
    layouts = list(_layouts([value for value in values if not formats_of(value)], witnesses))
    own = witnesses.dates.own
    chains = [
        (),
        *spaces,
        *cases,
        *_wrappers(values),
        *[(s.ReformatDate(from_format=source, to_format=own),) for source in witnesses.dates.sources() if own],
        *_numbers(values),
        *_minus(values),
        *_decimals(values, witnesses),
        *_affixes(values, witnesses),
        *layouts,
        *(first + case for first in (*spaces, *layouts) for case in cases),
        *_padding(values, witnesses),
    ]
    return [trim + chain for chain in chains if trim + chain]


def respellings(values: Sequence[str], witnesses: Witnesses) -> dict[str, str]:
    """Each value's nearest known one."""
    unknown = [value for value in values if value not in witnesses.good.counts]
    return {value: found for value in unknown if (found := witnesses.typos.nearest(value)) and found != value}


def _spaces(values: Sequence[str]) -> Iterator[Chain]:
    if any(re.search(INVISIBLE, value) for value in values):
        yield (s.RegexpReplace(pattern=INVISIBLE),)
    if any(re.search(r"\s\s|[^\S ]", value) for value in values):
        yield (s.CollapseSpaces(),)


def _wrappers(values: Sequence[str]) -> Iterator[Chain]:
    ends = {"strip_prefix": {value[0] for value in values}, "strip_suffix": {value[-1] for value in values}}
    if steps := [s.Strip(op=op, affixes=tuple(sorted(own & _WRAPPERS))) for op, own in ends.items() if own & _WRAPPERS]:
        yield tuple(steps)


def _numbers(values: Sequence[str]) -> Iterator[Chain]:
    """`reformat_number` drops zeros at the end, which a rule may want, so the marks are also changed in place."""
    marks = {mark for value in values if re.search(r"\d\D\d", value) for mark in readings(value)}
    if "." in marks:
        yield (s.ReformatNumber(decimal="."),)
        yield (s.RegexpReplace(pattern="[,' \u00a0\u202f]"),)
    if "," in marks:
        yield (s.ReformatNumber(decimal=","),)
        yield s.RegexpReplace(pattern="[.' \u00a0\u202f]"), s.RegexpReplace(pattern=",", replacement=".")


def _minus(values: Sequence[str]) -> Iterator[Chain]:
    if any(value.startswith(MINUS) for value in values):
        yield (s.RegexpReplace(pattern=MINUS, replacement="-"),)


def _decimals(values: Sequence[str], witnesses: Witnesses) -> Iterator[Chain]:
    """Write as many decimals as all the good values have."""
    places = {len(value.partition(".")[2]) for value in witnesses.good.counts}
    if len(places) == 1 and 0 < min(places) < 10 and witnesses.good.numbers and any(map(readings, values)):
        yield (s.WriteNumber(places=min(places)),)


def _names_something(affix: str) -> bool:
    """A word, or the symbol of a unit or a currency. What other marks mean is left to the model or a person."""
    return any(c.isalpha() or c in "%‰" or unicodedata.category(c) in ("Sc", "So") for c in affix)


def _affixes(values: Sequence[str], witnesses: Witnesses) -> Iterator[Chain]:
    found = [split for value in values for split in splits(tidy(value)) if _names_something(split.affix)]
    groups: dict[tuple[bool, str], list[Split]] = {}
    for split in found:
        groups.setdefault((bool(split.prefix), split.affix.casefold().strip(".")), []).append(split)
    for key, _ in Counter({key: len(own) for key, own in groups.items()}).most_common(MAX_AFFIXES):
        texts = tuple(sorted({split.affix.lower() for split in groups[key]}))
        strip: Chain = (s.Strip(op="strip_prefix" if key[0] else "strip_suffix", affixes=texts),)
        yield strip
        cores = [split.core for split in groups[key]]
        yield from (strip + number for number in (*_numbers(cores), *_decimals(cores, witnesses)))


def _layouts(values: Sequence[str], witnesses: Witnesses) -> Iterator[Chain]:
    """Remove the separators, then put back those that the good values have."""
    shapes = witnesses.good.exact_shapes
    parts = re.split(r"([-\s._/()]+)", next(iter(shapes)) if len(shapes) == 1 else "")
    if 1 < len(parts) <= 9 and max(map(len, parts)) < 100 and values:
        groups = iter(range(1, 10))
        pattern = "".join(f"(.{{{len(part)}}})" for part in parts[::2] if part)
        written = "".join(part if i % 2 or not part else f"${next(groups)}" for i, part in enumerate(parts))
        yield _BARE, s.RegexpReplace(pattern=f"^{pattern}$", replacement=written)
    elif any(re.search(_BARE.pattern, value) and not readings(value) for value in values):
        yield (_BARE,)


def _padding(values: Sequence[str], witnesses: Witnesses) -> Iterator[Chain]:
    if witnesses.good.is_code and witnesses.zeros.short and witnesses.zeros.width <= 100:
        yield (s.Pad(op="pad_left", width=witnesses.zeros.width),)
