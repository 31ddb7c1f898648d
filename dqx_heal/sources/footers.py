"""Finds where a table's footer starts, and recognises the row counts and notices in it.

`rows` are the data rows above a line. The samples in comments stand below rows such as `A1,Ann,10.5`.
"""

import re
from collections.abc import Sequence

from dqx_heal.sources.lines import COMPARED_ROWS, Line, OddLine, extent, filled_cells, has_fewer_cells
from dqx_heal.sources.row_likeness import (
    count_words,
    fits_its_column,
    is_leading_column,
    is_like_a_row,
    recent_values,
    starts_with_words_among_codes,
)
from dqx_heal.sources.totals import amounts_in, may_be_a_total

MAX_FOOTER = 100  # lines at the end of a table that may be no rows of it
MAX_WORDS_OF_A_NAME = 3  # a column with longer texts may hold sentences

_MAX_COUNT_LENGTH = 100  # characters of a line that the patterns below are tried on
_COUNTED = r"rows?|row\(s\)|records?|lines?|count|entries|trailer"
_COUNT = re.compile(  # what may be a count
    rf"\(?(\d+) (?:{_COUNTED})\b[a-z .]*\)?"  # `(3 rows)`, `3 entries in all`
    rf"|[a-z #]*\b(?:{_COUNTED})[a-z ]*[:= ]+(\d+)",  # `Count 3`, but also `Fishing line 3`
    re.IGNORECASE,
)
_PLAIN_COUNT = re.compile(  # the counts that cannot be mistaken for a row
    r"\(?\d+ (?:rows?|row\(s\)|records?)(?: [a-z]+ed)?[.)]*"  # `(3 rows affected)`
    r"|(?:(?:row|record|line) count|(?:total|number of) (?:rows|records|lines))[:= ]+\d+"  # `Total rows 3`
    r"|[a-z ]+[:=] *\d+",  # `Entries: 3`
    re.IGNORECASE,
)


def find_footer_start(lines: Sequence[Line]) -> int:
    """Return the index from which lines may be a footer.

    The last line always may. The line above joins it if that may be a total, or if the footer's top line so far has
    fewer filled cells than each of the table's first lines. If there is a gap higher up, within MAX_FOOTER lines of the
    end, the footer starts there instead. It can include true rows: a line stays a row unless a test recognises it.
    """
    earliest = max(1, len(lines) - MAX_FOOTER)  # the first line is never a footer
    # In a short table `earliest` is 1. We still take two lines, or a fuller first one would make all rows short.
    first_lines = lines[: max(earliest, 2)][:COMPARED_ROWS]
    fewest_cells = min((len(filled_cells(line.cells)) for line in first_lines), default=0)
    start = len(lines) - 1
    while start > earliest:
        is_short = len(filled_cells(lines[start].cells)) < fewest_cells
        if not (is_short or may_be_a_total(lines[start - 1])):
            break
        start -= 1
    return next((index for index in range(earliest, start) if lines[index].follows_a_gap), start)


def as_count(line: Line, row_count: int, rows: list[Line]) -> OddLine | None:
    """Recognise the likes of `(3 rows)` and `Count,3`. It is certain only if it states the true `row_count`."""
    count = _COUNT.fullmatch(text := _as_one_text(line))
    if not count or _COUNT.fullmatch(_as_one_text(rows[-1])):  # rows such as `Line 1` and `Line 2`
        return None
    is_plainly_a_count = bool(_PLAIN_COUNT.fullmatch(text))  # and not `Fishing line,3`
    stated_count = int(count[1] or count[2])  # the number before the word, or after it
    if stated_count == row_count:
        return OddLine(
            "a count of the rows", is_certain=is_plainly_a_count or starts_with_words_among_codes(line, rows)
        )
    is_a_row = is_like_a_row(line, rows) and not is_plainly_a_count
    return None if is_a_row else OddLine("a count of the rows", is_certain=False)


def _as_one_text(line: Line) -> str:
    return " ".join(filled_cells(line.cells).values())[:_MAX_COUNT_LENGTH]


def as_notice(line: Line, rows: list[Line], is_set_apart: bool) -> OddLine | None:
    """Recognise a remark below the rows. The first case that fits decides.

    A certain notice is left out of Silver. An uncertain one stays a row, and waits in the quarantine for a person.
    A line `is_set_apart` if it follows a gap, or another line that is no row.
    """
    texts = filled_cells(line.cells)
    column, first_text = next(iter(texts.items()))
    starts_like_a_row = fits_its_column(first_text, column, rows)
    if starts_like_a_row:
        return _notice(is_certain=False) if _is_a_label_and_a_sum(line, column, rows) else None

    is_sentence = len(first_text.split()) > 2 or first_text.endswith(":")
    has_a_value_that_fits = any(fits_its_column(text, at, rows) for at, text in amounts_in(line).items())
    reads_as_a_remark = is_set_apart and is_sentence and not has_a_value_that_fits

    is_prose_split_at_commas = _is_prose_with_separators(line) and not _is_prose_with_separators(rows[-1])
    if is_prose_split_at_commas:  # `For your information, no invoice`
        return _notice(is_certain=reads_as_a_remark)

    is_as_full_as_a_row = not has_fewer_cells(line, rows)
    if is_as_full_as_a_row:  # `Prices include tax,see,terms` may be a row with bad values, so it is never certain
        return _notice(is_certain=False) if reads_as_a_remark else None

    is_a_lone_text = len(texts) == 1
    if is_a_lone_text:  # `Exported by the shop system`, or `END`
        return _notice(is_certain=_is_plainly_a_notice(line, rows, is_sentence, is_set_apart))

    is_a_caption_with_values = is_set_apart and not is_like_a_row(line, rows)
    if is_a_caption_with_values:  # `Exported:,2026-03-05`. Without the colon, it may be a row that lacks cells
        return _notice(is_certain=first_text.endswith(":") and not has_a_value_that_fits)

    if starts_with_words_among_codes(line, rows):  # `Closing balance,,37`, right below the rows, may be one of them
        return _notice(is_certain=False)
    return None


def _notice(*, is_certain: bool) -> OddLine:
    return OddLine("a notice", is_certain)


def _is_a_label_and_a_sum(line: Line, first_column: int, rows: list[Line]) -> bool:
    """Return whether the line is like `,Closing balance,,45`, below rows that fill four cells or more."""
    has_only_those_two = len(filled_cells(line.cells)) == 2 and len(amounts_in(line)) == 1
    is_below_wide_rows = len(filled_cells(rows[-1].cells)) > 3
    is_indented = not is_leading_column(first_column, rows)
    return has_only_those_two and is_below_wide_rows and is_indented and has_fewer_cells(line, rows)


def _is_plainly_a_notice(line: Line, rows: list[Line], is_sentence: bool, is_set_apart: bool) -> bool:
    """Return whether a one-cell line is surely a notice. In a column of names or comments, it may be one of those."""
    [(column, text)] = filled_cells(line.cells).items()
    if starts_with_words_among_codes(line, rows):
        return is_sentence or (is_set_apart and not re.search(r"\d", text))
    is_among_short_texts = all(count_words(value) <= MAX_WORDS_OF_A_NAME for value in recent_values(rows, column))
    is_out_of_place = is_sentence and is_among_short_texts and not _is_written_like_a_name(text)
    return is_set_apart and is_out_of_place and is_leading_column(column, rows)


def _is_written_like_a_name(text: str) -> bool:
    """Return whether most words start with a capital, as in `Smith and Sons Trading Co.`."""
    words = text.split()
    return not re.search(r"[\d:]", text) and 2 * sum(word[0].isupper() for word in words) > len(words)


def _is_prose_with_separators(line: Line) -> bool:
    """Return whether a space follows each separator, as it follows the commas of a sentence."""
    others = line.cells[1 : extent(line.cells)]
    return bool(others) and all(cell.startswith(" ") for cell in others)
