"""What spreadsheets do to cells: run them as formulas, and rewrite what looks like a number or a date."""

import math
import re
from contextlib import suppress
from datetime import datetime

from dateutil import parser

_RISKY = re.compile(r"\s*[=+\-@]|[\t\r']")
_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?\s*")


def as_text(value: str | None) -> str:
    """An apostrophe keeps a spreadsheet from running the cell."""
    text = value or ""
    return f"'{text}" if _RISKY.match(text) and not re.fullmatch(r"-\d+(\.\d+)?", text) else text


def from_sheet(cell: str | None) -> str | None:
    return cell[1:] if cell and cell[0] == "'" and _RISKY.match(cell[1:]) else cell


def _moments(text: str) -> set[datetime]:
    """To the minute, which is all that a spreadsheet shows, under both orders of day and month."""
    found = set()
    for day_first in (False, True) if re.search(r"\w[-/.: ]\w", text) and re.search(r"\d", text) else ():
        with suppress(ValueError, OverflowError):
            moment = parser.parse(text, dayfirst=day_first, ignoretz=True)
            found.add(moment.replace(second=0, microsecond=0))
    return found


def mangling(before: str | None, after: str | None, flagged: bool) -> str | None:
    """How a spreadsheet may have made `after` of `before`. In a flagged cell, a new date spelling is the likely fix."""
    if before is None or after is None:
        return None
    if _NUMBER.fullmatch(before) and _NUMBER.fullmatch(after):
        old, new = (float(text.replace(",", ".")) for text in (before, after))
        if "e" in after.lower() and math.isclose(old, new, rel_tol=1e-2):
            return "rounded to scientific notation"
        if math.isclose(old, new, rel_tol=1e-14) and (not flagged or re.match(r"\s*0\d|\s*\d{16}", before)):
            return "reformatted as a number, or stripped of its zeros"
        return None
    if flagged:
        return None
    if before.strip() == after or (before.lower() == after.lower() and before.lower() in ("true", "false")):
        return "tidied by the spreadsheet"
    if after.startswith(("#NAME", "#VALUE", "#REF")) or (
        before.encode("ascii", "replace") == after.encode("ascii", "replace") and "?" in after
    ):
        return "garbled by the spreadsheet"
    return "reformatted as a date" if _moments(before) & _moments(after) else None
