"""Tells a person's edit from what a spreadsheet does to a cell by itself, such as dropping leading zeros."""

import math
import re

from dqx_heal.values.spreadsheet_guesses import guessed_moments, guessed_numbers

MAX_CHARACTERS = 32_767  # that an Excel cell holds
SHOWN_CHARACTERS = 11  # of a number that Excel saves as CSV

# How near a number stays to the original when a spreadsheet rewrites it.
_SCIENTIFIC_TOLERANCE = 1e-2  # 1.23E+11 keeps three digits
_STORED_TOLERANCE = 1e-14  # Excel stores 15 digits
_SHOWN_TOLERANCE = 1e-9  # SHOWN_CHARACTERS leave room for about nine decimals


def describe_rewrite(before: str | None, after: str | None, flagged: bool) -> str | None:
    """Say how a spreadsheet may have turned `before` into `after`, or return None if it looks like an edit.

    In a `flagged` cell, a new spelling of the same value is probably the person's fix. So there we report only
    lost information, such as `007` turned into `7`.
    """
    if before is None or after is None:
        return None
    if len(after) == MAX_CHARACTERS and before.startswith(after):
        return "cut off by the spreadsheet"
    if guessed_numbers(before) and guessed_numbers(after):
        return _describe_number_rewrite(before, after, flagged)
    return None if flagged else _describe_text_rewrite(before, after)


def _describe_number_rewrite(before: str, after: str, flagged: bool) -> str | None:
    if "e" in after.lower() and _are_close(before, after, rel_tol=_SCIENTIFIC_TOLERANCE):
        return "rounded to scientific notation"  # 123456789012 to 1.23E+11
    has_leading_zero_or_16_digits = re.fullmatch(r"\s*(0\d+|\d{16,})([.,]\d+)?\s*", before)
    if _are_close(before, after, rel_tol=_STORED_TOLERANCE) and (has_leading_zero_or_16_digits or not flagged):
        return "reformatted as a number, or stripped of its zeros"  # 007 to 7 or, if not flagged, 1.50 to 1.5
    if not flagged and _is_rounded_to_fit(before, after):
        return "rounded to the digits that the spreadsheet shows"  # 0.123456789012 to 0.123456789
    return None


def _is_rounded_to_fit(before: str, after: str) -> bool:
    was_shortened = len(before) > SHOWN_CHARACTERS >= len(after.lstrip("-"))
    has_fraction = not all(number.is_integer() for number in guessed_numbers(before))
    return (
        was_shortened and has_fraction and _are_close(before, after, rel_tol=_SHOWN_TOLERANCE, abs_tol=_SHOWN_TOLERANCE)
    )


def _are_close(first: str, second: str, **tolerance: float) -> bool:
    return any(math.isclose(a, b, **tolerance) for a in guessed_numbers(first) for b in guessed_numbers(second))


def _describe_text_rewrite(before: str, after: str) -> str | None:
    is_same_truth_value = before.lower() == after.lower() and before.lower() in ("true", "false")
    if before.strip() == after or is_same_truth_value:
        return "tidied by the spreadsheet"
    if after.startswith(("#NAME", "#VALUE", "#REF")) or _is_misencoded(before, after):
        return "garbled by the spreadsheet"
    return "reformatted as a date" if _is_same_moment(before, after) else None


def _is_misencoded(before: str, after: str) -> bool:
    """Tell whether the sheet was saved or opened in the wrong encoding, which turns `café` into `caf?` or `cafÃ©`."""
    lost_accents = "?" in after and after.encode("ascii", "replace") == before.encode("ascii", "replace")
    return lost_accents or after == before.encode().decode("cp1252", "replace")


def _is_same_moment(before: str, after: str) -> bool:
    # Of a time with a fraction of a second, Excel shows only the minutes and seconds.
    if re.fullmatch(r"\d\d:\d\d[.,]\d", after) and re.search(r":\d\d:\d\d[.,]\d", before):
        return True
    return bool(guessed_moments(before) & guessed_moments(after))
