"""The vocabulary as Spark columns. A step that does not apply to a value leaves it as it is."""

import re
from collections.abc import Callable, Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from dqx_heal.lakehouse.text import let
from dqx_heal.model import steps as s

SPACE = r"[\s\u00a0\u2007\u202f\u200b\ufeff]"
MAX_REGEX_INPUT = 200  # with `settings.patterns`, this bounds backtracking
Cells = dict[str, Column]
Guard = Callable[[s.ValueStep, Column, Column], Column]


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, whose other separators group thousands. Python and Java read it alike."""
    group = "[,' \u00a0\u202f]" if decimal == "." else "[.' \u00a0\u202f]"
    return rf"^-?(0|[1-9][0-9]*|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)([{decimal}][0-9]+)?$"


def any_of(texts: Sequence[str]) -> str:
    return "(?iu:" + "|".join(re.escape(text) for text in sorted(texts, key=len, reverse=True)) + ")"


def trimmed(value: Column) -> Column:
    return F.regexp_replace(value, f"^{SPACE}+|{SPACE}+$", "")


def is_empty(value: Column) -> Column:
    return value.isNull() | value.rlike(rf"\A{SPACE}*\z")


def _where_matches(value: Column, pattern: str, result: Column) -> Column:
    return F.when((F.length(value) <= MAX_REGEX_INPUT) & value.rlike(pattern), result).otherwise(value)


def _number(value: Column, decimal: str) -> Column:
    digits = F.translate(F.regexp_replace(value, f"[^-0-9{decimal}]", ""), ",", ".")
    return _where_matches(value, number_pattern(decimal), F.regexp_replace(digits, r"\.0+$|(\.\d*[1-9])0+$", "$1"))


def _date(value: Column, step: s.ReformatDate) -> Column:
    return F.coalesce(F.date_format(F.try_to_timestamp(value, F.lit(step.from_format)), step.to_format), value)


def _mapped(value: Column, mapping: dict[str, str | None]) -> Column:
    pairs = F.create_map(*[F.lit(text).cast("string") for pair in mapping.items() for text in pair])
    return F.when(F.map_contains_key(pairs, value), F.try_element_at(pairs, value)).otherwise(value)


def transformed(value: Column, step: s.ValueStep) -> Column:
    match step:
        case s.Trim():
            return trimmed(value)
        case s.CollapseSpaces():
            return F.regexp_replace(value, f"{SPACE}+", " ")
        case s.Case():
            return {"lower": F.lower, "upper": F.upper, "title": F.initcap}[step.op](value)
        case s.Pad():
            pad = F.lpad if step.op == "pad_left" else F.rpad
            return F.when(F.length(value).between(1, step.width), pad(value, step.width, step.fill)).otherwise(value)
        case s.RegexpReplace():
            return _where_matches(value, step.pattern, F.regexp_replace(value, step.pattern, step.replacement))
        case s.RegexpExtract():
            return _where_matches(value, step.pattern, F.regexp_extract(value, step.pattern, step.group))
        case s.Strip():
            text = any_of(step.affixes)
            return F.regexp_replace(value, f"^{text}{SPACE}*" if step.op == "strip_prefix" else f"{SPACE}*{text}$", "")
        case s.ReformatDate():
            return _date(value, step)
        case s.ReformatNumber():
            return _number(value, step.decimal)
        case s.MapValues():
            return _mapped(value, step.mapping)
        case _:
            return value


def _moved(source: Column, destination: Column, pattern: str | None) -> tuple[Column, Column]:
    if pattern is None:
        moves = is_empty(destination) & ~is_empty(source)
        return F.when(~moves, source), F.when(moves, source).otherwise(destination)
    short = F.length(source) <= MAX_REGEX_INPUT
    moves = is_empty(destination) & short & (F.regexp_count(source, F.lit(pattern)) == 1)
    edge = f"^({SPACE}|[,;|])+|({SPACE}|[,;|])+$"
    rest = F.nullif(F.regexp_replace(F.regexp_replace(source, pattern, " "), edge, ""), F.lit(""))
    part = F.regexp_replace(F.regexp_extract(source, pattern, 0), edge, "")
    return F.when(moves, rest).otherwise(source), F.when(moves, part).otherwise(destination)


def compile_chains(cells: Cells, chains: dict[str, tuple[s.AnyStep, ...]], guard: Guard | None = None) -> Cells:
    """The cells, which are cheap to read, after the steps. A value that a step takes past `guard` becomes null."""
    given, cells = cells, dict(cells)
    for name, chain in chains.items():
        for step in chain:
            if isinstance(step, s.Swap):
                cells[name], cells[step.to] = cells[step.to], cells[name]
            elif isinstance(step, s.Move):
                cells[name], cells[step.to] = _moved(cells[name], cells[step.to], step.pattern)
            else:
                cells[name] = _stepped(cells[name], step, guard, is_cheap=cells[name] is given[name])
    return cells


def _stepped(value: Column, step: s.ValueStep, guard: Guard | None, is_cheap: bool) -> Column:
    if isinstance(step, s.Trim | s.CollapseSpaces | s.Case):  # these lose nothing, and read their input once
        return transformed(value, step)

    def stepped(before: Column) -> Column:
        result = transformed(before, step)
        if guard is None:
            return result
        return let(result, lambda after: F.when((after == before) | guard(step, before, after), after))

    return stepped(value) if is_cheap else let(value, stepped)
