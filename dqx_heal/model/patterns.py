"""Limits on the regular expressions and date patterns that a step may carry."""

import re

MAX_REGEX_LENGTH = 200
MAX_REPEATS = 4
_ATOM = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]"
_DATE_FIELD = "yyyy|yy|MMMM|MMM|MM|M|dd|d|HH|H|hh|h|mm|ss|SSSSSS|SSS|XXX|X|a"


def bounded_regex(pattern: str) -> str:
    """Accept only what Python and Java read alike, and whose backtracking is a low polynomial."""
    if len(pattern) > MAX_REGEX_LENGTH:
        raise ValueError(f"a pattern may have {MAX_REGEX_LENGTH} characters")
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    for atom in re.findall(_ATOM, pattern):
        if re.search(r"(?<!\\)\\(?![dDsSwWtnr]|u[0-9a-fA-F]{4}|\W)", atom) and atom != r"\b":
            raise ValueError(f"{atom} is not allowed in a pattern")
        if re.search(r"(?<!\\)\[|&&", atom[1:]) and atom[0] == "[":
            raise ValueError("escape [ and & inside a character class")
    frame = re.sub(r"\(\?:|^\(\?i\)", lambda m: "(" if m[0] == "(?:" else "", re.sub(_ATOM, "x", pattern))
    if "(?" in frame or "{" in re.sub(r"\{\d{1,3}(,\d{0,3})?\}", "", frame):
        raise ValueError("look-around, named groups, flags and bare braces are not allowed in a pattern")
    if re.search(r"\)[*+{]", frame):
        raise ValueError("a repeated group can backtrack without bound; repeat a character class instead")
    repeats = len(re.findall(r"[*+]|\{\d+,(\d\d+)?\}", frame))
    if repeats > MAX_REPEATS or len(re.findall(r"[?|,]", frame)) > 10:
        raise ValueError(f"a pattern may have {MAX_REPEATS} open repeats, and 10 options or alternatives")
    return pattern


def date_pattern(pattern: str) -> str:
    """Accept the part of Spark's datetime patterns that it can both parse and print."""
    runs = [match[0] for match in re.finditer(r"([A-Za-z])\1*", re.sub(r"'[A-Za-z]+'", " ", pattern))]
    others = re.sub(r"'[A-Za-z]+'|[A-Za-z]", "", pattern)
    if not runs or not all(re.fullmatch(_DATE_FIELD, run) for run in runs) or re.search(r"[^-/.,: ]", others):
        raise ValueError(f"{pattern!r} is not a date pattern made of {_DATE_FIELD.replace('|', ' ')}")
    return pattern
