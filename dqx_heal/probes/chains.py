"""Short chains of the vocabulary that are worth trying on a column, going by what its values look like."""

import re
from collections import Counter
from collections.abc import Iterator

from dqx_heal.fixes.affixes import licences
from dqx_heal.fixes.samples import Passing
from dqx_heal.fixes.shapes import exact_shape
from dqx_heal.fixes.vocabulary import number_pattern
from dqx_heal.model import steps as s
from dqx_heal.model.dates import readable_date_pattern
from dqx_heal.model.violation import Signature

Chain = tuple[s.AnyStep, ...]
_ISO = {"date": "yyyy-MM-dd", "timestamp": "yyyy-MM-dd HH:mm:ss"}
_DATES = {
    r"\d\d?([-/. ])\d\d?\1\d{4}": ("d{0}M{0}yyyy", "M{0}d{0}yyyy"),
    r"\d{4}([-/.])\d\d?\1\d\d?": ("yyyy{0}M{0}d",),
    r"(?:19|20)\d{6}()": ("yyyyMMdd",),
    r"\d\d?([-/ ]?)[A-Za-z]{3}\1\d{4}": ("d{0}MMM{0}yyyy",),
    r"\d\d?([- ])[A-Za-z]{4,9}\1\d{4}": ("d{0}MMMM{0}yyyy",),
    r"[A-Za-z]{3} \d\d?(,? )\d{4}": ("MMM d{0}yyyy",),
    r"[A-Za-z]{4,9} \d\d?(,? )\d{4}": ("MMMM d{0}yyyy",),
}
_TIMES = {
    "": "",
    r" \d\d?:\d\d": " H:mm",
    r" \d\d?:\d\d:\d\d": " H:mm:ss",
    r"T\d\d:\d\d:\d\d": "'T'HH:mm:ss",
    r" \d\d?:\d\d [AaPp][Mm]": " h:mm a",
    r" \d\d?:\d\d:\d\d [AaPp][Mm]": " h:mm:ss a",
}
_WRAPPERS = "\"'`“”‘’#*;,.:_|[]"


def chains_for(signature: Signature, column: str, values: list[str], passing: Passing) -> list[Chain]:
    """Mildest first."""
    tidy: Chain = (s.Trim(),) if any(value != value.strip(" \t\r\n\u00a0\u200b\ufeff") for value in values) else ()
    values = [value.strip() for value in values if value.strip()]
    cases: list[Chain] = [(s.Case(op=op),) for op in ("upper", "lower", "title") if _has_letters(values)]
    layouts = list(_layouts(values, passing))
    chains = [
        (),
        *_spaces(values),
        *cases,
        *_dates(signature, values, passing),
        *_numbers(values),
        *_affixes(column, values, passing),
        *layouts,
        *(layout + case for layout in layouts for case in cases[:2]),
        *_padding(values, passing),
    ]
    return [tidy + chain for chain in chains if tidy + chain]


def _has_letters(values: list[str]) -> bool:
    return any(value.lower() != value.upper() for value in values)


def _spaces(values: list[str]) -> Iterator[Chain]:
    if any(re.search(r"\s\s|[^\S ]", value) for value in values):
        yield (s.CollapseSpaces(),)


def _date_format(signature: Signature, passing: Passing) -> str | None:
    kind = str(signature.arguments.get("type") or signature.function.removeprefix("is_valid_")).removesuffix("_ntz")
    if kind in _ISO:
        try:
            return readable_date_pattern(signature.arguments.get(f"{kind}_format") or _ISO[kind])
        except ValueError:
            return None
    shapes = passing.exact_shapes or {"9999-99-99"}
    return next((iso for iso in _ISO.values() if shapes == {re.sub("[A-Za-z]", "9", iso)}), None)


def _dates(signature: Signature, values: list[str], passing: Passing) -> Iterator[Chain]:
    if not (wanted := _date_format(signature, passing)):
        return
    formats = Counter(
        spelling.format(match[1]) + time
        for value in values
        for date, spellings in _DATES.items()
        for clock, time in _TIMES.items()
        if (match := re.fullmatch(date + clock, value))
        for spelling in spellings
    )
    for found, _ in formats.most_common(10):
        yield (s.ReformatDate(from_format=found, to_format=wanted),)


def _numbers(values: list[str]) -> Iterator[Chain]:
    for step in (s.ReformatNumber(decimal="."), s.ReformatNumber(decimal=",")):
        if any(re.search(r"\d\D\d", value) and re.match(number_pattern(step.decimal), value) for value in values):
            yield (step,)


def _affixes(column: str, values: list[str], passing: Passing) -> Iterator[Chain]:
    for licence in licences(column, values, passing):
        strip: Chain = tuple(s.Strip(op=side, affixes=texts) for side, texts in licence.texts.items())
        yield strip
        yield from (strip + number for number in _numbers([re.sub(r"^[^\d-]+|\D+$", "", v) for v in values]))
    ends = {"strip_prefix": {v[0] for v in values}, "strip_suffix": {v[-1] for v in values}}
    wrappers = [
        s.Strip(op=side, affixes=tuple(sorted(found))) for side, c in ends.items() if (found := c & set(_WRAPPERS))
    ]
    if wrappers:
        yield tuple(wrappers)


def _layouts(values: list[str], passing: Passing) -> Iterator[Chain]:
    """Remove the separators, then put back those that the passing values have."""
    bare = s.RegexpReplace(pattern=r"[-\s._/()]", replacement="")
    layout = next(iter(passing.exact_shapes)) if len(passing.exact_shapes) == 1 else ""
    parts = re.split(r"([-\s._/()]+)", layout)
    if 1 < len(parts) <= 9:
        groups = iter(range(1, 10))
        pattern = "".join(f"(.{{{len(part)}}})" for part in parts[::2] if part)
        written = "".join(part if i % 2 or not part else f"${next(groups)}" for i, part in enumerate(parts))
        yield bare, s.RegexpReplace(pattern=f"^{pattern}$", replacement=written)
    elif any(re.search(bare.pattern, value) for value in values):
        yield (bare,)


def _padding(values: list[str], passing: Passing) -> Iterator[Chain]:
    shapes = passing.exact_shapes
    only = next(iter(shapes)) if len(shapes) == 1 else ""
    if only.isdigit() and len(only) <= 100 and any(only.startswith(exact_shape(value)) for value in values):
        yield (s.Pad(op="pad_left", width=len(only)),)
