"""Puts a simple regular expression into words, such as "2 capital letters"."""

import re

_CLASSES = {
    r"\d": "digit",
    "[0-9]": "digit",
    "[A-Z]": "capital letter",
    "[a-z]": "small letter",
    "[A-Za-z]": "letter",
    "[a-zA-Z]": "letter",
}
_CLASS = "|".join(map(re.escape, _CLASSES))
_LITERAL = r"(?:[\w /#:@-]|\\[^\w|])+"
# One part of a pattern: a class with its count, such as `[A-Z]{2}`, `\d{1,3}` or `\d+`, or else fixed text.
_PART = re.compile(rf"(?P<kind>{_CLASS})(?:\{{(?P<least>\d+)(?:,(?P<most>\d+))?\}}|(?P<any>\+))?|(?P<text>{_LITERAL})")
MAX_PARTS = 6  # beyond these, the words are harder to read than an example


def describe_pattern(pattern: str) -> str | None:
    """Return the words for a pattern that spans the whole value with letters, digits and fixed text, or else None."""
    whole = re.fullmatch(r"\^\((?:\?:)?([^()]+)\)\$|\^([^()|]+)\$", pattern)  # ^(one|other)$ or ^one$
    if not whole:
        return None
    alternatives = (whole[1] or whole[2]).split("|")
    forms = [_describe_parts(alternative) for alternative in alternatives]
    if not all(forms) or sum(map(len, forms)) > MAX_PARTS:
        return None
    return ", or ".join(" + ".join(parts) for parts in forms)


def _describe_parts(form: str) -> list[str]:
    parts = list(_PART.finditer(form))
    is_all_understood = "".join(part[0] for part in parts) == form
    return [_describe_part(part) for part in parts] if is_all_understood else []


def _describe_part(part: re.Match[str]) -> str:
    if part["text"]:
        return "'" + part["text"].replace("\\", "") + "'"
    noun = _CLASSES[part["kind"]]
    if part["any"]:
        return f"{noun}s"
    count = f"{part['least']} to {part['most']}" if part["most"] else part["least"] or "1"
    return f"{count} {noun}{'' if count == '1' else 's'}"
