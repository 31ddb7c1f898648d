"""Brings a cell's characters into the form that the readers of numbers and dates expect."""

import re
import unicodedata

MAX_LENGTH = 100  # a longer text is no number or date

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # the wide forms of `!` to `~` in East Asian text
_TYPOGRAPHIC = {ord("\N{MINUS SIGN}"): ord("-"), ord("\N{RIGHT SINGLE QUOTATION MARK}"): ord("'")}
_TO_ASCII = _FULL_WIDTH | _TYPOGRAPHIC


def in_ascii(text: str) -> str:
    """Return the text with ASCII digits and signs, and single spaces. Of its letters, only full-width ones change."""
    if not text.isascii():
        text = text.translate(_TO_ASCII)
        text = re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text)
    return " ".join(text.split())
