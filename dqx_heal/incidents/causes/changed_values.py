"""Finds a column that has gone empty, has another format, or has categories that it did not have.

Each `find_` function compares one column's profile in the new delivery (`column`) with its profiles in the earlier,
normal deliveries (`usual`). `pooled` adds up the counts of those. A profile lists its values most frequent first.

To learn how much change is normal, each usual delivery is compared with the others in the same way (leave-one-out).

A finding's `marks` label the change, so that it is recognised in a later delivery. Findings of one kind that have the
same `group` are reported as one cause.
"""

import calendar
import re
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple

from dqx_heal.incidents.causes.comparison_basis import Basis
from dqx_heal.incidents.delivery_profile import MIN_VALUES, NEARLY_ALL, ColumnProfile, Tally
from dqx_heal.incidents.incident import Finding
from dqx_heal.incidents.surprise import MIN_HISTORY, Figure
from dqx_heal.model.reasons.delivery_changes import (
    CategoryAdded,
    CategoryRenamed,
    ColumnEmptied,
    ColumnHoldsOneValue,
    FormatChanged,
)
from dqx_heal.model.reasons.reason import Cell
from dqx_heal.values.dates import date_readings
from dqx_heal.values.numbers import as_number

MIN_RISE = 0.2  # the share of empty cells, or of new formats, must rise this much, as from 5% to 25%
MAX_STILL_FILLED = 0.6  # a column that is usually 90% filled has gone empty only at 54% or less
MIN_CATEGORY_RISE = 0.04  # like MIN_RISE, for the share of new values
MIN_CATEGORY_ROWS = 5  # new or gone values must account for this many rows
STRAY_SHARE = 0.02  # a value or format that is rarer than this counts as a typo, and not as usual
MIN_GROWTH_OF_A_NEW_VALUE = 50  # a value is new if its share is more than this many times its usual one
MIN_GROWTH_OF_A_NEW_NAME = 10  # less will do where an old name has gone, since the new one may have been a typo before
MIN_KNOWN_SHARE = 0.6  # a column holds categories if this share of its values usually recurs
MIN_KNOWN_SHARE_OF_A_LIST = 0.95  # at this share it is a fixed list, so any new value is worth reporting
MIN_NEW_ROWS = 2  # a value that occurs once may be a typo
MIN_REGULARITY = 0.8  # a value is regular if this share of the usual deliveries has it
FALL_OF_A_GONE_VALUE = 10  # a regular value has gone if it has at most a tenth of the rows that we expect
SHOWN_VALUES = 3

_CALENDAR_WORDS = {
    word.casefold()
    for words in (calendar.month_name, calendar.month_abbr, calendar.day_name, calendar.day_abbr)
    for word in words
}


class Proportion(NamedTuple):
    share: float
    out_of: int  # the number of cells or rows


def find_emptied_column(basis: Basis, name: str) -> Finding | None:
    def empty_share(column: ColumnProfile) -> Proportion:
        return Proportion(column.empty / (column.empty + column.filled), column.empty + column.filled)

    now = empty_share(basis.profile.columns[name])
    share = now.share
    history = [empty_share(past) for past in basis.usual_columns(name)]
    if not _has_risen(basis, now, history, MIN_RISE):
        return None
    usual_share = fmean(past.share for past in history)
    if 1 - share > MAX_STILL_FILLED * (1 - usual_share):
        return None
    reason = ColumnEmptied(column=name, share=share, usual_share=usual_share)
    return Finding(kind="emptied", columns=(name,), share=share, reasons=(reason,), marks=("emptied",))


def find_default_value(basis: Basis, name: str) -> Finding | None:
    """Find a column that usually varies, and now holds nothing but zero or a value that it never had."""
    column = basis.profile.columns[name]
    usual = _usual_with_values(basis, name)
    if not column.filled or any(_top_share(past) >= NEARLY_ALL for past in usual) or _top_share(column) < NEARLY_ALL:
        return None
    value = next(iter(column.values))
    pooled = pool([past.values for past in usual])
    history = [Proportion(past.values.get(value, 0) / past.filled, past.filled) for past in usual]
    if as_number(value) == 0:  # a sound column may have had some zeros
        is_default = all(share < MIN_RISE for share, _ in history)
    else:
        is_default = all(share < STRAY_SHARE for share, _ in history) and not _is_next_in_a_series(value, pooled)
    if not is_default or not _has_risen(basis, Proportion(_top_share(column), column.filled), history, MIN_RISE):
        return None
    reason = ColumnHoldsOneValue(column=name, value=Cell(column=name, value=value), share=_top_share(column))
    return Finding(kind="emptied", columns=(name,), share=reason.share, reasons=(reason,), marks=("emptied",))


def _usual_with_values(basis: Basis, name: str) -> list[ColumnProfile]:
    return [past for past in basis.usual_columns(name) if past.filled]


def _top_share(column: ColumnProfile) -> float:
    """Return the share of the filled cells that hold the most frequent value."""
    return max(column.values.values()) / column.filled


def find_renamed_category(basis: Basis, name: str) -> Finding | None:
    """Find one value of a fixed list that has gone, while a new one has about its share and the others stay.

    Say `tea` had a tenth of the rows, and now `Tea` has. That shows even in a few rows, since chance would have to put
    every one of them under the new name.
    """
    column = basis.profile.columns[name]
    usual = _usual_with_values(basis, name)
    if len(usual) < MIN_HISTORY or not column.filled or name in basis.identifiers:
        return None
    pooled = pool([past.values for past in usual])
    grown = _values_grown(column, pooled, MIN_CATEGORY_ROWS, MIN_GROWTH_OF_A_NEW_NAME)
    new = [value for value in grown if not _is_next_in_a_series(value, pooled)]
    if not new or usual_known_share(usual) < MIN_KNOWN_SHARE_OF_A_LIST:
        return None
    new_name = new[0]  # the most frequent
    rows = column.values[new_name]
    share = rows / column.filled
    notable_share = share / 2  # rarer values come and go by chance
    min_old_share = notable_share / 2  # lower still, since a few rows may overstate the new name's share
    gone = [value for value in _gone_values(column, usual, rows) if pooled[value] / pooled.total() > min_old_share]
    notable_new = [value for value in new if column.values[value] / column.filled > notable_share]
    if len(gone) != 1 or len(notable_new) != 1:
        return None
    if any(_had_a_new_name(past, pooled, notable_share) for past in usual):
        return None  # values come and go in this feed
    delivery_share = column.filled / (column.filled + sum(past.filled for past in usual))
    # If rows were dealt to deliveries at random, each would land in this one with the chance `delivery_share`. Yet all
    # of the new name's did, and none of the old name's. Any value could have been the old name (Bonferroni).
    p_value = delivery_share**rows * (1 - delivery_share) ** pooled[gone[0]] * len(pooled)
    if not basis.is_rare(p_value):
        return None
    reason = CategoryRenamed(column=name, share=share, gone=_cells(name, gone), new=_cells(name, [new_name]))
    return Finding(kind="renamed", columns=(name,), share=share, reasons=(reason,), marks=(new_name,), group=str(rows))


def _had_a_new_name(past: ColumnProfile, pooled: Counter[str], min_share: float) -> bool:
    """Whether a usual delivery, too, had a common value that the others had rarely or never."""
    min_rows = max(MIN_NEW_ROWS, min_share * past.filled)
    return bool(_values_grown(past, pooled - Counter(past.values), min_rows, MIN_GROWTH_OF_A_NEW_NAME))


def find_changed_format(basis: Basis, name: str) -> Finding | None:
    """Look at how the file spelt the column's dates or numbers, and then at the values as the checks saw them."""
    column = basis.profile.columns[name]
    usual = _usual_with_values(basis, name)
    # Pairs of this delivery's tally and the earlier ones. The first in which new formats have risen is reported.
    spelling_tallies = [
        (tally, [past.spellings[aspect] for past in usual if aspect in past.spellings])
        for aspect, tally in column.spellings.items()
    ]
    examples = {layout: value for each in (column, *usual) for layout, value in each.examples.items()}
    for tally, history in [*spelling_tallies, (column.formats, [past.formats for past in usual])]:
        pooled = pool(history)
        new = _new_formats(tally, pooled)
        past_shares = [_share_of(_new_formats(past, pooled - Counter(past)), past) for past in history]
        share, cells = _share_of(new, tally)
        if _has_risen(basis, Proportion(share, cells), past_shares, MIN_RISE):
            usual_format, _ = pooled.most_common(1)[0]
            new_cell, usual_cell = [Cell(column=name, value=examples.get(one, one)) for one in (new[0], usual_format)]
            common_formats = tuple(layout for layout in new if layout == new[0] or tally[layout] >= MIN_RISE * cells)
            reason = FormatChanged(column=name, share=share, example=new_cell, usual=usual_cell)
            return Finding(
                kind="format", columns=(name,), share=share, reasons=(reason,), marks=common_formats, group=new[0]
            )
    return None


def find_changed_categories(basis: Basis, name: str) -> Finding | None:
    """Find more new values than usual. They are renamed ones if regular values have gone, and else new categories."""
    column = basis.profile.columns[name]
    usual = _usual_with_values(basis, name)
    if len(usual) < MIN_HISTORY or not column.filled or name in basis.identifiers:
        return None
    pooled = pool([past.values for past in usual])
    known_share = usual_known_share(usual)
    new = tuple(value for value in _new_values(column, pooled) if not _is_next_in_a_series(value, pooled))
    rows = sum(column.values[value] for value in new)
    if rows < MIN_CATEGORY_ROWS or known_share < MIN_KNOWN_SHARE:
        return None
    share = rows / column.filled
    history = [Proportion(_past_share_of_new_values(past, pooled), past.filled) for past in usual]
    if not _has_risen(basis, Proportion(share, column.filled), history, MIN_CATEGORY_RISE):
        return None
    # Columns whose new values have equally many rows probably changed together, as a shop's code and its name do.
    finding = {"columns": (name,), "share": share, "marks": new, "group": str(rows)}
    if gone := _gone_values(column, usual, rows):
        renamed = CategoryRenamed(column=name, share=share, gone=_cells(name, gone), new=_cells(name, new))
        return Finding.model_validate(finding | {"kind": "renamed", "reasons": [renamed]})
    added = CategoryAdded(column=name, share=share, new=_cells(name, new))
    is_fixed_list = known_share >= MIN_KNOWN_SHARE_OF_A_LIST
    return Finding.model_validate(finding | {"kind": "new_category", "reasons": [added]}) if is_fixed_list else None


def pool(tallies: Sequence[Tally]) -> Counter[str]:
    pooled = Counter[str]()
    for tally in tallies:
        pooled.update(tally)
    return pooled


def usual_known_share(usual: Sequence[ColumnProfile]) -> float:
    """Return the share of a delivery's values that usually occur in other deliveries too."""
    pooled = pool([past.values for past in usual])
    return fmean(
        sum(count for value, count in past.values.items() if pooled[value] > count) / max(1, past.filled)
        for past in usual
    )


def _has_risen(basis: Basis, now: Proportion, history: Sequence[Proportion], min_rise: float) -> bool:
    """Whether the share `now` is statistically surprising, and at least `min_rise` above the mean of its history."""
    figures = [Figure.of_share(*past) for past in history if past.out_of]
    if now.out_of < MIN_VALUES or not basis.is_surprising(Figure.of_share(*now), figures):
        return False
    return now.share - fmean(past.share for past in history) >= min_rise


def _new_formats(tally: Tally, earlier: Counter[str]) -> tuple[str, ...]:
    stray = STRAY_SHARE * earlier.total()
    return tuple(layout for layout in tally if earlier[layout] <= stray)


def _share_of(keys: Collection[str], tally: Tally) -> Proportion:
    total = sum(tally.values())
    return Proportion(sum(tally[key] for key in keys) / max(1, total), total)


def _new_values(column: ColumnProfile, earlier: Counter[str]) -> list[str]:
    """Return the values that are common now, and that earlier deliveries had rarely or never."""
    return _values_grown(column, earlier, max(MIN_NEW_ROWS, STRAY_SHARE * column.filled), MIN_GROWTH_OF_A_NEW_VALUE)


def _values_grown(column: ColumnProfile, earlier: Counter[str], min_rows: float, factor: float) -> list[str]:
    """Return the values with at least `min_rows` rows, whose share is over `factor` times their share in `earlier`."""
    return [
        value
        for value, count in column.values.items()
        if count >= min_rows and count / column.filled > factor * earlier[value] / max(1, earlier.total())
    ]


def _past_share_of_new_values(past: ColumnProfile, pooled: Counter[str]) -> float:
    """Return the share of an earlier delivery's values that the other earlier deliveries did not have."""
    return sum(past.values[value] for value in _new_values(past, pooled - Counter(past.values))) / past.filled


def _gone_values(column: ColumnProfile, usual: Sequence[ColumnProfile], new_rows: int) -> list[str]:
    """Return the regular values that the column now lacks, if they account for a quarter of `new_rows` or more."""
    scale = column.filled / sum(past.filled for past in usual)  # from a count in the history to one in this delivery
    expected_rows = {
        value: count * scale
        for value, count in pool([past.values for past in usual]).most_common()
        if column.values.get(value, 0) <= count * scale / FALL_OF_A_GONE_VALUE
        and fmean(value in past.values for past in usual) >= MIN_REGULARITY
    }
    return list(expected_rows) if sum(expected_rows.values()) >= max(MIN_CATEGORY_ROWS, new_rows / 4) else []


def _is_next_in_a_series(value: str, earlier: Collection[str]) -> bool:
    """Whether a new value is another number, a date, a month's name, or an earlier value with other digits."""
    if as_number(value) is not None:
        return any(as_number(text) is not None for text in earlier)
    if date_readings(value):
        return True
    if all(text.casefold() in _CALENDAR_WORDS for text in (value, *earlier)):
        return True
    words = re.split(r"\d+", value)
    return len(words) > 1 and any(re.split(r"\d+", text) == words for text in earlier)


def _cells(column: str, values: Sequence[str]) -> tuple[Cell, ...]:
    return tuple(Cell(column=column, value=value) for value in values[:SHOWN_VALUES])
