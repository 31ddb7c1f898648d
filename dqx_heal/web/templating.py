"""Loads the templates, with escaping on, and defines the filters that they use."""

import unicodedata
from datetime import UTC, datetime

import jinja2

from dqx_heal.model.rule_wording import counted, listed
from dqx_heal.web.comparison import SAME, Piece, split_into_pieces

SHOWN_CHARACTERS = 300


def cut(text: str) -> str:
    """Shorten a long text, and say how much was left out."""
    excess = len(text) - SHOWN_CHARACTERS
    return f"{text[:SHOWN_CHARACTERS]}… ({excess:,} more characters)" if excess > 0 else text


def visible(text: str, spaces: bool = False) -> str:
    """Replace invisible characters by symbols. Plain spaces count only at the ends or, with `spaces`, anywhere."""
    has_spaces_to_show = " " in text if spaces else text != text.strip(" ")
    if text.isprintable() and not has_spaces_to_show:
        return text
    first = len(text) - len(text.lstrip(" "))
    last = len(text.rstrip(" "))

    def shown(index: int, character: str) -> str:
        if character == " ":
            return "␣" if spaces or not first <= index < last else " "
        if unicodedata.category(character)[0] in "CZ":  # control characters and separators
            return {"\n": "↵", "\t": "⇥"}.get(character, f"‹U+{ord(character):04X}›")
        return character

    return "".join(shown(index, character) for index, character in enumerate(text))


def pieces(before: str | None, after: str | None) -> list[list[Piece]]:
    """Return both sides of a change, ready to be shown piece by piece."""
    sides = split_into_pieces(cut(before or ""), cut(after or ""))
    return [_visible_pieces([(kind, text) for kind, text in side if text]) for side in sides]


def _visible_pieces(side: list[Piece]) -> list[Piece]:
    """Show a changed space as a symbol if it is all that changed there, or stands at an end of the whole text."""
    # `visible` marks the spaces at both ends of a text. Where it must not, pad that end with a dot, and cut that off.
    shown = []
    for index, (kind, text) in enumerate(side):
        left_pad = "." if kind == SAME or index > 0 else ""
        right_pad = "." if kind == SAME or index < len(side) - 1 else ""
        padded = visible(left_pad + text + right_pad, spaces=kind != SAME and text.isspace())
        shown.append((kind, padded[len(left_pad) : len(padded) - len(right_pad)]))
    return shown


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dqx_heal.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["pieces"] = pieces
TEMPLATES.filters |= {
    "ago": ago,
    "counted": counted,
    "cut": cut,
    "listed": listed,
    "visible": visible,
    "moment": lambda moment: f"{moment.astimezone(UTC):%d %b %Y, %H:%M} UTC",
    "thousands": lambda number: f"{number:,}",
    "diff_lines": lambda diff: [line for line in diff.splitlines() if not line.startswith(("---", "+++", "@@"))],
    "sentence": lambda text: text[:1].upper() + text[1:],
}
