"""The regular expressions that a step may carry: their limits, and running them in Python as Spark's Java does."""

import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby

from dqx_heal.model.sql_quoting import literal

MAX_REGEX_LENGTH = 200
MAX_CHOICES = 10  # each ?, | and {n,m} is one
MAX_REGEX_INPUT = 200  # with the limits of `require_safe_regex`, this bounds backtracking
MAX_REPEATS = 4
SPACES = " \t\n\x0b\f\r\u00a0\u2007\u202f\u200b\ufeff"
SPACE = r"[ \t\n\x0b\f\r\u00a0\u2007\u202f\u200b\ufeff]"  # the same, as a class that Python and Java read alike

_ESCAPE = r"\\p\{L[ul]?\}|\\u[0-9a-fA-F]{4}|\\."
# An atom is one escape, such as \d, or one whole character class, such as [a-z].
_ATOM = re.compile(rf"{_ESCAPE}|\[\^?\]?(?:\\.|[^\]\\])*\]", re.S)
# Allowed: \d \s \w and their capitals, \t \n \r, \p{L}, \uXXXX except surrogates, and escaped punctuation.
_ALLOWED_ESCAPE = re.compile(r"\\(?:[dDsSwWtnr]|p\{.*|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|\W)")
_IN_PYTHON = {  # Java's meaning of each, written for Python. Java knows more line endings than \n
    ".": r"[^\n\r\x85\u2028\u2029]",
    "$": r"(?=(?:\r\n|(?<!\r)\n|[\r\x85\u2028\u2029])?\Z)",
    r"\b": r"(?u:\b)",
}
_REPLACEMENT = re.compile(r"\\(.)|\$([0-9]+)|([^\\$])", re.S)  # an escape, a group's number or a plain character


def require_safe_regex(pattern: str) -> str:
    """Return the pattern, or raise if Python and Java could read it differently or it could take too long to match."""
    if len(pattern) > MAX_REGEX_LENGTH:
        raise ValueError(f"a pattern may have {MAX_REGEX_LENGTH} characters")
    for atom in _ATOM.findall(pattern):
        _check_atom(atom)
    # The frame is the pattern's groups and repeats alone: each escape or class becomes one plain character.
    frame = _ATOM.sub("x", pattern).removeprefix("(?i)").replace("(?:", "(")
    if "(?" in frame or "{" in re.sub(r"\{[0-9]{1,3}(,[0-9]{0,3})?\}", "", frame):
        raise ValueError("look-around, named groups, flags and bare braces are not allowed in a pattern")
    if re.search(r"\)[*+{]", frame):
        raise ValueError("a repeated group can backtrack without bound; repeat a character class instead")
    open_repeats = len(re.findall(r"[*+]|\{\d+,(\d\d+)?\}", frame))  # *, +, {n,}, and {n,m} from m = 10
    choices = len(re.findall(r"[?|,]", frame))
    if open_repeats > MAX_REPEATS or choices > MAX_CHOICES:
        raise ValueError(f"a pattern may have {MAX_REPEATS} open repeats, and {MAX_CHOICES} options or alternatives")
    try:
        compiled(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error.msg}") from error
    return pattern


def _check_atom(atom: str) -> None:
    if atom != r"\b" and not all(_ALLOWED_ESCAPE.fullmatch(escape) for escape in re.findall(_ESCAPE, atom, re.S)):
        raise ValueError(f"{atom} is not allowed in a pattern")
    if atom[0] == "[" and re.search(r"\[|&&", re.sub(_ESCAPE, "x", atom[1:], flags=re.S)):
        raise ValueError("escape [ and & inside a character class")
    if atom[0] == "[" and re.search(r"-\\p|\\p\{\w+\}-[^\]]", atom):
        raise ValueError(f"{atom} has a range that starts or ends with a class")


@cache
def _letters(category: str) -> str:
    """Return the ranges of a Unicode category, for which `re` has no name. No letter lies past the fourth plane."""
    groups = groupby(map(chr, range(0x32400)), lambda letter: unicodedata.category(letter).startswith(category))
    runs = [list(letters) for is_in_category, letters in groups if is_in_category]
    return "".join(f"{run[0]}-{run[-1]}" for run in runs)


def _expand_category(escape: re.Match[str]) -> str:
    return _letters(escape[0][3:-1]) if escape[0].startswith(r"\p{") else escape[0]


def _for_python(token: re.Match[str]) -> str:
    """Rewrite one escape, class, `.` or `$` so that Python gives it Java's meaning."""
    expanded = re.sub(_ESCAPE, _expand_category, token[0], flags=re.S)
    return f"[{expanded}]" if token[0].startswith(r"\p{") else _IN_PYTHON.get(expanded, expanded)


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> re.Pattern[str]:
    """Compile the pattern with Java's meaning: ASCII classes, and its own idea of where a line ends."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Python warns needlessly of `[a||b]`
        return re.compile(re.sub(rf"{_ATOM.pattern}|[.$]", _for_python, pattern, flags=re.S), re.ASCII)


def for_java(pattern: str) -> str:
    """Rewrite the pattern for Spark. Java's word boundary depends on its version, and it can match inside an emoji."""
    rewritten = _ATOM.sub(lambda atom: r"(?U:\b)" if atom[0] == r"\b" else atom[0], pattern)
    may_match_nothing = r"\b" in pattern or compiled(pattern).match("")
    # Java stores an emoji as two halves. An empty match must not start at the second.
    return rf"(?![\udc00-\udfff])(?:{rewritten})" if may_match_nothing else rewritten


def matches(pattern: str, value: str) -> Iterator[re.Match[str]]:
    """Yield every match. Unlike `finditer`, Java moves on by a character after an empty one."""
    start = 0
    while start <= len(value) and (match := compiled(pattern).search(value, start)):
        yield match
        start = match.end() if match[0] else match.end() + 1


def is_short(value: str) -> bool:
    """Tell whether the value is short enough for a pattern to run on. Steps leave a longer one as it is."""
    return len(value) <= MAX_REGEX_INPUT


def is_short_sql(value: str) -> str:
    return f"length({value}) <= {MAX_REGEX_INPUT}"


def first_match(pattern: str, value: str) -> re.Match[str] | None:
    return compiled(pattern).search(value) if is_short(value) else None


def has_match_sql(pattern: str, value: str) -> str:
    return f"{is_short_sql(value)} AND {value} RLIKE {literal(pattern)}"


@lru_cache(maxsize=1024)
def replacement_pieces(replacement: str, groups: int) -> tuple[str | int, ...]:
    """Split a replacement into texts and group numbers. `$12` is group 12 if there is one, else group 1 and a 2."""
    if _REPLACEMENT.sub("", replacement):
        raise ValueError(r"write \$ for a dollar sign and \\ for a backslash in a replacement")
    pieces: list[str | int] = []
    for escaped, digits, plain in _REPLACEMENT.findall(replacement):
        if digits and int(digits[0]) > groups:
            raise ValueError(f"the pattern has no group {digits[0]}")
        # The longest run of leading digits that names a group is its number. The rest is plain text.
        length = sum(int(digits[: end + 1]) <= groups for end in range(len(digits)))
        pieces += [int(digits[:length]), digits[length:]] if digits else [escaped or plain]
    return tuple(pieces)


def replace_matches(pattern: str, replacement: str, value: str) -> str:
    """Replace each match, as Spark's `regexp_replace` does."""
    pieces = replacement_pieces(replacement, compiled(pattern).groups)
    result = ""
    end = 0
    for match in matches(pattern, value):
        result += value[end : match.start()]
        result += "".join(piece if isinstance(piece, str) else match[piece] or "" for piece in pieces)
        end = match.end()
    return result + value[end:]


def replace_sql(value: str, pattern: str, replacement: str) -> str:
    return f"regexp_replace({value}, {literal(pattern)}, {literal(replacement)})"


def any_of(texts: Sequence[str]) -> str:
    """Return a pattern for any of these texts, in any letter case."""
    return "(?iu:" + "|".join(re.escape(text) for text in sorted(texts, key=len, reverse=True)) + ")"


def number_pattern(decimal: str) -> str:
    """Return a pattern, for Python and Java alike, for a number with this decimal mark and perhaps grouped digits."""
    group = "[,' \u00a0\u202f]" if decimal == "." else "[.' \u00a0\u202f]"
    return rf"^-?(0|[1-9][0-9]*|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)([{decimal}][0-9]+)?$"
