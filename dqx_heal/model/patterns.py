"""The regular expressions that a step may carry: their limits, and running them in Python as Spark's Java does."""

import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby

MAX_REGEX_LENGTH = 200
MAX_REGEX_INPUT = 200  # with the limits of `bounded_regex`, this bounds backtracking
MAX_REPEATS = 4
SPACES = " \t\n\x0b\f\r\u00a0\u2007\u202f\u200b\ufeff"
SPACE = r"[ \t\n\x0b\f\r\u00a0\u2007\u202f\u200b\ufeff]"  # the same, as a class that Python and Java read alike

_ESCAPE = r"\\p\{L[ul]?\}|\\u[0-9a-fA-F]{4}|\\."
_ATOM = re.compile(rf"{_ESCAPE}|\[\^?\]?(?:\\.|[^\]\\])*\]", re.S)
_ALLOWED_ESCAPE = re.compile(r"\\(?:[dDsSwWtnr]|p\{.*|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|\W)")
_IN_PYTHON = {
    ".": r"[^\n\r\x85\u2028\u2029]",
    "$": r"(?=(?:\r\n|(?<!\r)\n|[\r\x85\u2028\u2029])?\Z)",
    r"\b": r"(?u:\b)",
}
_REPLACEMENT = re.compile(r"\\(.)|\$([0-9]+)|([^\\$])", re.S)


def bounded_regex(pattern: str) -> str:
    """Accept only what Python and Java can read alike, and whose backtracking is a low polynomial."""
    if len(pattern) > MAX_REGEX_LENGTH:
        raise ValueError(f"a pattern may have {MAX_REGEX_LENGTH} characters")
    for atom in _ATOM.findall(pattern):
        _check_atom(atom)
    frame = re.sub(r"\(\?:|^\(\?i\)", lambda m: "(" if m[0] == "(?:" else "", _ATOM.sub("x", pattern))
    if "(?" in frame or "{" in re.sub(r"\{[0-9]{1,3}(,[0-9]{0,3})?\}", "", frame):
        raise ValueError("look-around, named groups, flags and bare braces are not allowed in a pattern")
    if re.search(r"\)[*+{]", frame):
        raise ValueError("a repeated group can backtrack without bound; repeat a character class instead")
    repeats = len(re.findall(r"[*+]|\{\d+,(\d\d+)?\}", frame))
    if repeats > MAX_REPEATS or len(re.findall(r"[?|,]", frame)) > 10:
        raise ValueError(f"a pattern may have {MAX_REPEATS} open repeats, and 10 options or alternatives")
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
    """The ranges of a Unicode category, for which `re` has no name. No letters lie beyond the fourth plane."""
    runs = groupby(map(chr, range(0x32400)), lambda letter: unicodedata.category(letter).startswith(category))
    return "".join(f"{(run := list(letters))[0]}-{run[-1]}" for inside, letters in runs if inside)


def _for_python(token: re.Match[str]) -> str:
    spelt = re.sub(_ESCAPE, lambda m: _letters(m[0][3:-1]) if m[0][:3] == r"\p{" else m[0], token[0], flags=re.S)
    return f"[{spelt}]" if token[0].startswith(r"\p{") else _IN_PYTHON.get(spelt, spelt)


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> re.Pattern[str]:
    """The pattern with Java's meaning: ASCII classes, and its own idea of where a line ends."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of `[a||b]`, which both read as text
        return re.compile(re.sub(rf"{_ATOM.pattern}|[.$]", _for_python, pattern, flags=re.S), re.ASCII)


def for_java(pattern: str) -> str:
    """The pattern as Spark gets it. Java's word boundary depends on its version, and it can match in mid-emoji."""
    spelt = _ATOM.sub(lambda atom: r"(?U:\b)" if atom[0] == r"\b" else atom[0], pattern)
    return rf"(?![\udc00-\udfff])(?:{spelt})" if r"\b" in pattern or compiled(pattern).match("") else spelt


def matches(pattern: str, value: str) -> Iterator[re.Match[str]]:
    """Every match. Unlike `finditer`, Java moves on by a character after an empty one."""
    search, start = compiled(pattern).search, 0
    while start <= len(value) and (found := search(value, start)):
        yield found
        start = found.end() + (not found[0])


@lru_cache(maxsize=1024)
def replacement_pieces(replacement: str, groups: int) -> tuple[str | int, ...]:
    """A replacement as texts and group numbers. `$12` is group 12 if there is one, and else group 1 and a 2."""
    if _REPLACEMENT.sub("", replacement):
        raise ValueError(r"write \$ for a dollar sign and \\ for a backslash in a replacement")
    pieces: list[str | int] = []
    for escaped, digits, plain in _REPLACEMENT.findall(replacement):
        if digits and int(digits[0]) > groups:
            raise ValueError(f"the pattern has no group {digits[0]}")
        used = sum(int(digits[: end + 1]) <= groups for end in range(len(digits)))
        pieces += [int(digits[:used]), digits[used:]] if digits else [escaped or plain]
    return tuple(pieces)


def replaced(pattern: str, replacement: str, value: str) -> str:
    """Spark's `regexp_replace`."""
    pieces, result, end = replacement_pieces(replacement, compiled(pattern).groups), "", 0
    for found in matches(pattern, value):
        result += value[end : found.start()] + "".join(p if isinstance(p, str) else found[p] or "" for p in pieces)
        end = found.end()
    return result + value[end:]


def any_of(texts: Sequence[str]) -> str:
    """Any of these texts, in any letter case."""
    return "(?iu:" + "|".join(re.escape(text) for text in sorted(texts, key=len, reverse=True)) + ")"


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, whose other separators group thousands. Python and Java read it alike."""
    group = "[,' \u00a0\u202f]" if decimal == "." else "[.' \u00a0\u202f]"
    return rf"^-?(0|[1-9][0-9]*|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)([{decimal}][0-9]+)?$"
