"""Checks that describe most rows of a file, so that the rest stand out. Each knows the rows that it would flag."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import types as T
from rapidfuzz.distance import OSA

from dqx_heal.authoring.draft_dependencies import Dependency, dependencies_in
from dqx_heal.authoring.profile import Profile, Values
from dqx_heal.lakehouse.ddl import sql_name

MIN_ROWS = 20  # below which a file shows no pattern
MOST, NEARLY_ALL = 0.9, 0.98
MAX_ALLOWED, MAX_FORMS, MAX_TOKENS = 15, 4, 12
_TOKEN = re.compile(r"[0-9]+|[A-Za-z]+|.", re.S)
_DIGITS = r"\d"


@dataclass(frozen=True)
class Draft:
    check: dict[str, Any]
    flagged: list[str]  # each such row, in words


def draft_checks(profile: Profile, key: Sequence[str]) -> list[Draft]:
    columns = {name: _without(values, profile.misfits.get(name, ())) for name, values in profile.values.items()}
    texts = {name: values for name, values in columns.items() if profile.types[name] == T.StringType()}
    # A misfit such as N/A may well stand for null, and a check for presence would forbid that fix.
    full = [name for name, values in profile.values.items() if _is_full(values) and not profile.misfits.get(name)]
    drafts = [_present(name, profile.values) for name in profile.values if name in (*key, *full)]
    if profile.sampled >= MIN_ROWS:
        measured = (T.DoubleType(), T.FloatType(), T.TimestampType(), T.BooleanType())
        others = {name: values for name, values in columns.items() if [name] != list(key)}
        found = dependencies_in(others, [name for name in others if profile.types[name] not in measured])
        for name, values in texts.items():
            confirmed = next((dependency.confirmed for dependency in found if dependency.column == name), set())
            drafts += filter(None, [(name not in key and _allowed(name, values, confirmed)) or _format(name, values)])
        drafts += [_agreement(dependency, columns) for dependency in found]
    return list(_named_apart(drafts))


def _without(values: Values, misfits: Sequence[str]) -> Values:
    unfit = set(misfits)
    return [None if value in unfit else value for value in values]


def _draft(name: str, function: str, flagged: list[str], **arguments: Any) -> Draft:
    return Draft({"name": name, "check": {"function": function, "arguments": arguments}}, flagged)


def _named_apart(drafts: list[Draft]) -> Iterator[Draft]:
    seen = Counter[str]()
    for draft in drafts:
        name = re.sub(r"[\W_]+", "_", draft.check["name"]).strip("_").lower()
        seen[name] += 1
        yield Draft(draft.check | {"name": name if seen[name] == 1 else f"{name}_{seen[name]}"}, draft.flagged)


def shown(value: str | None) -> str:
    return "empty" if value is None else repr(value if len(value) <= 60 else f"{value[:57]}...")


def _is_full(values: Values) -> bool:
    return values.count(None) <= (1 - NEARLY_ALL) * len(values)


def _present(name: str, columns: dict[str, Values]) -> Draft:
    other = next((other for other in columns if other != name), name)
    empty = (row for row, value in enumerate(columns[name]) if value is None)
    beside = [f"the one where {other} is {shown(columns[other][row])}" for row in empty]
    return _draft(f"{name}_present", "is_not_null", beside, column=sql_name(name))


def _allowed(name: str, values: Values, confirmed: set[str]) -> Draft | None:
    """A few values, less one-offs and near misses of a far commoner one. One that a whole group has is no slip."""
    counts = Counter(value for value in values if value is not None)
    common = counts.most_common(MAX_ALLOWED)

    def is_slip(value: str, count: int) -> bool:
        if count == 1 and counts.total() >= 200:
            return True
        rarer = (other for other, times in common if times >= 20 * count)
        return any(OSA.distance(value.strip().lower(), other.lower()) <= max(1, len(other) // 3) for other in rarer)

    if not counts or sum(count for _, count in common) < MOST * counts.total() or max(map(len, dict(common))) > 80:
        return None
    allowed = sorted(value for value, count in counts.items() if value in confirmed or not is_slip(value, count))
    flagged = [shown(value) for value in values if value is not None and value not in allowed[: MAX_ALLOWED + 1]]
    few = len(allowed) <= min(MAX_ALLOWED, counts.total() / 10) and len(flagged) <= (1 - MOST) * counts.total()
    if not few or (len(allowed) < 2 and not flagged):
        return None
    literals = ["'" + re.sub(r"['\\]|(?<=\$)\{", r"\\\g<0>", value) + "'" for value in allowed]
    return _draft(f"{name}_allowed", "is_in_list", flagged, column=sql_name(name), allowed=literals)


def _format(name: str, values: Values) -> Draft | None:
    """A few forms that most values have. Words without digits have no format, unless they are codes of one length."""
    counts = Counter(value for value in values if value is not None)
    tokens = {value: _TOKEN.findall(value[:200]) for value in counts}
    words = Counter[str]()
    for value, count in counts.items():
        words.update(dict.fromkeys(filter(str.isalpha, tokens[value]), count))
    fixed = {word for word, count in words.items() if count >= 0.2 * counts.total()}
    forms: dict[tuple[str, ...], list[list[str]]] = {}
    for value, count in counts.items():
        forms.setdefault(tuple(_class_of(token, fixed) for token in tokens[value]), []).extend([tokens[value]] * count)
    usual = {f: rows for f, rows in forms.items() if len(rows) >= 0.03 * counts.total() and len(f) <= MAX_TOKENS}
    patterns = [_pattern(form, usual[form]) for form in sorted(usual, key=lambda form: -len(usual[form]))]
    numeric = sum(len(rows) for form, rows in usual.items() if _DIGITS in form) >= 0.25 * counts.total()
    if not 0 < len(patterns) <= MAX_FORMS or not (numeric or re.fullmatch(r"\[A-Z]\{\d}", "|".join(patterns))):
        return None
    regex = f"^{patterns[0]}$" if len(patterns) == 1 else f"^({'|'.join(patterns)})$"
    flagged = [shown(value) for value in values if value is not None and not re.search(regex, value, re.ASCII)]
    if len(flagged) > (1 - MOST) * counts.total():
        return None
    return _draft(f"{name}_format", "regex_match", flagged, column=sql_name(name), regex=regex)


def _class_of(token: str, fixed: set[str]) -> str:
    if token.isascii() and token.isdigit():
        return _DIGITS
    if token in fixed or not (token.isascii() and token.isalpha()):
        return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", token)
    return "[A-Z]" if token.isupper() else "[a-z]" if token.islower() else "[A-Za-z]"


def _pattern(form: tuple[str, ...], rows: list[list[str]]) -> str:
    """A run has a length only where nearly all have that length, and it is not a count that may yet grow."""
    parts = []
    for place, part in enumerate(form):
        if part in (_DIGITS, "[A-Z]", "[a-z]", "[A-Za-z]"):
            length, count = Counter(len(row[place]) for row in rows).most_common(1)[0]
            part += f"{{{length}}}" if length > 1 and count >= NEARLY_ALL * len(rows) else "+"
        parts.append(part)
    return "".join(parts)


def _agreement(dependency: Dependency, columns: dict[str, Values]) -> Draft:
    name, by = sql_name(dependency.column), ", ".join(map(sql_name, dependency.determinant))
    agrees = f"2 * count({name}) over (partition by {by}, {name}) > count({name}) over (partition by {by})"
    exempt = [other for other in dependency.determinant if None in columns[other]]
    exempt += [dependency.column] * dependency.may_be_empty
    expression = " or ".join([*(f"{sql_name(other)} is null" for other in exempt), agrees])
    first = dependency.determinant[0]
    flagged = [
        f"{shown(columns[dependency.column][row])} where {first} is {shown(columns[first][row])}"
        for row in dependency.flagged
    ]
    rule = f"{dependency.column}_agrees_within_{'_and_'.join(dependency.determinant)}"
    return _draft(rule, "sql_expression", flagged, expression=expression, columns=[name])
