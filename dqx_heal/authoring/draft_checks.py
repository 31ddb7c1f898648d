"""Drafts checks that describe most rows of a file, so that the others stand out."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import types as T

from dqx_heal.authoring.draft_dependencies import FoundDependency, find_dependencies
from dqx_heal.authoring.draft_formats import find_format
from dqx_heal.authoring.draft_spellings import cluster_spellings, is_damaged_form_of
from dqx_heal.authoring.draft_types import MIN_DESCRIBED_SHARE
from dqx_heal.authoring.profile import DraftSample, Values
from dqx_heal.lakehouse.ddl import sql_name
from dqx_heal.values.missing import is_missing_marker
from dqx_heal.values.numbers import as_number

MIN_ROWS = 20  # fewer show no pattern
MAX_EMPTY_SHARE = 0.02  # of a column that must be filled

MAX_SHORT_LIST = 20  # values, where the allowed list has every value of the column
MAX_LONG_LIST = 60  # values, where the allowed list leaves out the rare ones
MAX_SPELLINGS = 2_000  # distinct texts, in a column that gets an allowed list
MAX_LISTED_LENGTH = 80  # characters
MIN_ROWS_PER_VALUE = 10  # on average, for a short list
MIN_VARIANTS = 10  # so many show that a column with a long tail has a vocabulary, and is not free text
MIN_LISTED_SHARE = 0.002  # of the rows, for a value of a long list
MIN_COVERAGE = 0.75  # of the rows, by a long list's values and their variants

MIN_DISTINCT_NUMBERS = 10  # fewer are codes or grades, which have no range
RANGE_MARGIN = 10  # times the width of the middle 98% of the values


@dataclass(frozen=True)
class DraftedCheck:
    """A check, and what it would do to the sample."""

    check: dict[str, Any]
    flagged: dict[int, str]  # the cell that it flags in each sampled row, in words
    unsafe_column: str | None = None  # where it flags values that may be right, which a heal must not overwrite


def draft_checks(profile: DraftSample, key: Sequence[str]) -> list[DraftedCheck]:
    """Draft checks for presence, then an allowed list, a format or a range for each column, then for dependencies."""
    drafts = [
        _draft_presence(name, profile) for name in profile.values if name in key or _is_always_filled(name, profile)
    ]
    if profile.sampled < MIN_ROWS:
        return list(_with_distinct_names(drafts))
    measurements = T.FractionalType | T.TimestampType | T.BooleanType
    discrete = [name for name in profile.values if not isinstance(profile.types[name], measurements)]
    dependencies = find_dependencies({name: profile.values[name] for name in discrete if [name] != list(key)})
    confirmed = {dependency.column: dependency.confirmed for dependency in dependencies}
    for name, values in profile.values.items():
        draft = None
        if profile.types[name] == T.StringType():
            draft = None if name in key else _draft_allowed_list(name, values, confirmed.get(name, set()))
            if draft and profile.sampled < profile.total:
                draft = replace(draft, unsafe_column=name)  # the list lacks the rare values that the sample missed
            draft = draft or _draft_format(name, values)
        elif isinstance(profile.types[name], T.NumericType) and name not in key:
            draft = _draft_range(name, values)
        if draft:
            drafts.append(draft)
    drafts += [_draft_agreement(dependency, profile.values) for dependency in dependencies]
    return list(_with_distinct_names(drafts))


def uniqueness_check(name: str) -> dict[str, Any]:
    return _check(_as_rule_name(f"{name}_unique"), "is_unique", columns=[sql_name(name)])


def quoted(value: str | None) -> str:
    """Write a cell for a comment."""
    if value is None:
        return "an empty cell"
    return repr(value if len(value) <= 60 else f"{value[:57]}...")


def _check(name: str, function: str, **arguments: Any) -> dict[str, Any]:
    return {"name": name, "check": {"function": function, "arguments": arguments}}


def _as_rule_name(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text).strip("_").lower()


def _with_distinct_names(drafts: list[DraftedCheck]) -> Iterator[DraftedCheck]:
    uses = Counter[str]()
    for draft in drafts:
        name = _as_rule_name(draft.check["name"])
        uses[name] += 1
        yield replace(draft, check=draft.check | {"name": name if uses[name] == 1 else f"{name}_{uses[name]}"})


def _cells_among(wrong: Collection[str | None], values: Values) -> dict[int, str]:
    return {row: quoted(value) for row, value in enumerate(values) if value in wrong}


def _is_always_filled(name: str, profile: DraftSample) -> bool:
    """Return whether the column is nearly always filled, and has no cell such as N/A, whose right fix may be null."""
    return not profile.misfits.get(name) and profile.values[name].count(None) <= MAX_EMPTY_SHARE * profile.sampled


def _draft_presence(name: str, profile: DraftSample) -> DraftedCheck:
    check = _check(f"{name}_present", "is_not_null", column=sql_name(name))
    return DraftedCheck(check, _cells_among({None}, profile.values[name]))


def _draft_allowed_list(name: str, values: Values, confirmed: set[str]) -> DraftedCheck | None:
    """Draft a list with the best spelling of each value. `confirmed` are the values that another column supports."""
    counts = Counter(value for value in values if value is not None)
    if not counts or len(counts) > min(MAX_SPELLINGS, counts.total() / 2):
        return None  # values hardly repeat, as in names or free text
    clusters = cluster_spellings(counts, confirmed)
    if len(clusters) <= min(MAX_SHORT_LIST, counts.total() / MIN_ROWS_PER_VALUE):
        allowed = list(clusters)
    else:
        # A column with confirmed values gets a check of its dependency, and needs no long list.
        allowed = [] if confirmed else _common_values(clusters, counts)
    wrong = counts.keys() - set(allowed)
    if not allowed or max(map(len, allowed)) > MAX_LISTED_LENGTH or (len(allowed) == 1 and not wrong):
        return None
    are_measurements = 2 * sum(bool(re.search(r"\d", value)) for value in allowed) > len(allowed)
    if are_measurements and sum(counts[value] for value in wrong) > (1 - MIN_DESCRIBED_SHARE) * counts.total():
        return None  # `12 oz` and `12.0 ounce` need a number and a unit, and no list
    literals = [_as_sql_literal(value) for value in sorted(allowed)]
    check = _check(f"{name}_allowed", "is_in_list", column=sql_name(name), allowed=literals)
    return DraftedCheck(check, _cells_among(wrong, values), name if len(allowed) < len(clusters) else None)


def _as_sql_literal(value: str) -> str:
    """Quote a value, or DQX would take it for a column. `${` is escaped too, since Spark would substitute it."""
    return "'" + re.sub(r"['\\]|(?<=\$)\{", r"\\\g<0>", value) + "'"


def _common_values(clusters: dict[str, Counter[str]], counts: Counter[str]) -> list[str]:
    """Return the common values of a column that has a long tail of their variants, and otherwise none."""
    least_rows = max(3, MIN_LISTED_SHARE * counts.total())
    common = [value for value, spellings in clusters.items() if spellings.total() >= least_rows][:MAX_LONG_LIST]
    variants = sum(len(clusters[value]) - 1 for value in common)
    covered_rows = sum(clusters[value].total() for value in common)
    is_a_vocabulary = variants >= MIN_VARIANTS and covered_rows >= MIN_COVERAGE * counts.total()
    return common if is_a_vocabulary else []


def _draft_format(name: str, values: Values) -> DraftedCheck | None:
    counts = Counter(value for value in values if value is not None)
    regex = find_format(counts)
    if regex is None:
        return None
    wrong = {value for value in counts if not re.search(regex, value, re.ASCII)}
    if sum(counts[value] for value in wrong) > (1 - MIN_DESCRIBED_SHARE) * counts.total():
        return None
    # Among codes of letters, another word is more likely a value of its own than a damaged code.
    has_other_words = "\\d" not in regex and not all(re.search(regex, value.strip().upper()) for value in wrong)
    # Where a column has several forms, one more is likely to be as right as they are.
    has_other_forms = bool(wrong) and regex.startswith("^(")
    check = _check(f"{name}_format", "regex_match", column=sql_name(name), regex=regex)
    return DraftedCheck(check, _cells_among(wrong, values), name if has_other_words or has_other_forms else None)


def _draft_range(name: str, values: Values) -> DraftedCheck | None:
    """Draft wide bounds from the middle of the values, so that a few wild ones do not move them.

    If the middle runs from 5 to 40, the margin is 350. Rounded outwards to hundreds, and not below 0, that is 0 to 400.
    """
    parsed = {value: as_number(value) for value in set(values)}
    numbers = {value: number for value, number in parsed.items() if number is not None}
    ordered = sorted(numbers[value] for value in values if value in numbers)
    if len(numbers) < MIN_DISTINCT_NUMBERS:
        return None
    trimmed = max(1, len(ordered) // 100)
    low, high = ordered[trimmed], ordered[-1 - trimmed]
    margin = RANGE_MARGIN * (high - low)
    if not 0 < margin < 1e15:  # beyond that, a float loses whole numbers
        return None
    unit = 10 ** max(0, math.floor(math.log10(margin)))
    minimum = math.floor((low - margin) / unit) * unit
    minimum = max(minimum, 0) if low >= 0 else minimum
    maximum = math.ceil((high + margin) / unit) * unit
    wrong = {value for value, number in numbers.items() if not minimum <= number <= maximum}
    check = _check(f"{name}_range", "is_in_range", column=sql_name(name), min_limit=minimum, max_limit=maximum)
    return DraftedCheck(check, _cells_among(wrong, values), name if wrong else None)


def _draft_agreement(dependency: FoundDependency, columns: dict[str, Values]) -> DraftedCheck:
    """Draft a check that a row agrees with the majority of its group, as a product's rows do on its category."""
    name = sql_name(dependency.column)
    group = ", ".join(map(sql_name, dependency.determinant))
    agrees = f"2 * count({name}) over (partition by {group}, {name}) > count({name}) over (partition by {group})"
    may_be_null = [other for other in dependency.determinant if None in columns[other]]
    may_be_null += [dependency.column] if dependency.may_be_empty else []
    expression = " or ".join([*(f"{sql_name(other)} is null" for other in may_be_null), agrees])
    rule = f"{dependency.column}_agrees_within_{'_and_'.join(dependency.determinant)}"
    check = _check(rule, "sql_expression", expression=expression, columns=[name])

    values = columns[dependency.column]
    first = dependency.determinant[0]
    flagged = {
        row: f"{quoted(values[row])} where {first} is {quoted(columns[first][row])}" for row in dependency.flagged
    }
    return DraftedCheck(check, flagged, dependency.column if _may_be_exceptions(dependency, values) else None)


def _may_be_exceptions(dependency: FoundDependency, values: Values) -> bool:
    """Return whether over a third of the rows that disagree may be true exceptions, and not typos of the majority."""
    is_damage = []
    for row, majority in dependency.flagged.items():
        value = values[row]
        if majority and value and not is_missing_marker(value):
            is_damage.append(value not in dependency.confirmed and is_damaged_form_of(value, majority))
    not_damaged = is_damage.count(False)
    return 3 * not_damaged > len(is_damage)
