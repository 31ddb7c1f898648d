"""Finds the rows that may use another date order, decimal mark or currency than the rest of their column.

`04/05/2026` is the 4th of May among British rows, but not in the one American row beside them. Nor is `$` a
dollar in the one Mexican row among American ones.

A *format* is a string. Those that a change can assume are DAY_FIRST, MONTH_FIRST, the marks "." and ",", and _PADDED.

    A text *proves* a format if no other can read it      `25/01/2026` proves DAY_FIRST
    A change *assumes* one if another could read it too   `04/05/2026` to `2026-05-04` assumes DAY_FIRST
    A cell of the same row *objects* to the assumption    The country `US`, or a second date `01/25/2026`
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache, cached_property, lru_cache

from babel.numbers import get_currency_symbol, get_decimal_symbol, get_territory_currencies

from dqx_heal.judgement.knowledge import registers
from dqx_heal.judgement.knowledge.units import units_named_in
from dqx_heal.judgement.sample import Sample, WaitingRow
from dqx_heal.judgement.texts import has_currency_sign, is_currency_sign, tidy
from dqx_heal.judgement.thresholds import NEARLY_ALL
from dqx_heal.model.reasons.format_evidence import DateOrderUnknown, DecimalMarkUnknown
from dqx_heal.model.reasons.reason import Reason
from dqx_heal.model.scope import OtherCells
from dqx_heal.values.conventions import OPPOSITE, assumed_convention, meanings, needed_convention
from dqx_heal.values.dates import DAY_FIRST, MONTH_FIRST, date_readings
from dqx_heal.values.evidence import MIN_WITNESSES

_MAX_COUNTRIES = 300  # distinct values of a column of countries
_PADDED = "leading zeros"  # the format that `123` to `00123` assumes
_DATE_ORDERS = {DAY_FIRST, MONTH_FIRST}
_LIKE_A_DATE = re.compile(r"\w[-/. ] ?\w+[-/., ]+\d\d")
_MONTH = "(0?[1-9]|1[0-2])[-/. ] ?"
_DAY_PAST_12 = "(1[3-9]|2[0-9]|3[01])[-/. ] ?"
# For each order, a regular expression for the dates that prove it.
_PROVES_ORDER = {DAY_FIRST: f"^[^0-9]*{_DAY_PAST_12}{_MONTH}", MONTH_FIRST: f"^[^0-9]*{_MONTH}{_DAY_PAST_12}"}


class LocalFormats:
    """Answers four questions for `Vetoes`:

    may_object                Could any row object to a change in this column?
    find_objecting_cell       Which cell of this sampled row objects to this change?
    condition_on_other_cells  Which unsampled rows cannot object, so that the fix may cover them?
    find_doubt_from_answers   Has a person read such a value the other way?
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        # Cached here, and not by a decorator, so that each cache ends with its sample.
        self._formats_by_country = cache(self._find_formats_by_country)
        self._always_uses_order = cache(self._check_always_uses_order)
        self._column_currency = cache(self._find_column_currency)
        self.may_object = cache(self._check_may_object)

    def find_objecting_cell(self, row: WaitingRow, column: str, after: str) -> str | None:
        """Return the column of the first cell that objects to changing the row's `column` to `after`, if any does."""
        assumed = _assumed_format(row.cells.get(column) or "", after)
        if country_column := self._find_currency_objector(row, column, after):
            return country_column
        if not assumed:
            return None
        if assumed in _DATE_ORDERS:
            for date_column, text in row.cells.items():
                if text and self._shows_order_of_row(date_column, text, OPPOSITE[assumed]):
                    return date_column
        for country_column in self._country_columns:
            if self._country_objects(country_column, row.cells.get(country_column), column, assumed):
                return country_column
        return None

    def _shows_order_of_row(self, column: str, text: str, order: str) -> bool:
        """Tell whether the text proves this date order, in a column that does not use it in all rows anyway."""
        if not re.search(_PROVES_ORDER[order], text):  # far quicker than reading the date
            return False
        return _proven_format(text) == order and not self._always_uses_order(column, order)

    def condition_on_other_cells(self, column: str, changes: Collection[tuple[str, str]]) -> OtherCells | None:
        """Return a condition that only rows which object to none of these (before, after) changes can meet.

        For dates read day first, it may be: the country is `one_of` empty, `GB` and `FR`, and each other date is
        `unlike` one that proves month first.
        An empty condition admits every row. None means that the changes need different formats, so none fits all.
        """
        formats = set(
            filter(None, (_assumed_format(before, after) or _proven_order(before) for before, after in changes))
        )
        if len(formats) > 1:
            return None
        assumed = next(iter(formats), None)
        signs = {sign for before, after in changes for sign in _dropped_signs(column, before, after)}
        if not assumed and not signs:
            return OtherCells()
        country_columns = filter(self._holds_countries, self.sample.columns)  # also those with one sampled country
        countries = {name: self._agreeing_countries(name, column, assumed, signs) for name in country_columns}
        if assumed not in _DATE_ORDERS:
            return OtherCells(one_of=countries)
        other_order = OPPOSITE[assumed]
        date_columns = filter(self._holds_dates, set(self.sample.columns) - {column})
        may_show_order = sorted(name for name in date_columns if not self._always_uses_order(name, other_order))
        return OtherCells(one_of=countries, unlike=dict.fromkeys(may_show_order, _PROVES_ORDER[other_order]))

    def _agreeing_countries(
        self, country_column: str, column: str, assumed: str | None, signs: Collection[str]
    ) -> tuple[str, ...]:
        """Return the sampled countries that object neither to the format nor to dropping the signs."""
        names = ("", *self._quotable_countries(country_column))  # "" admits the rows without a country
        if country_column not in self._country_columns:  # all good rows have the same country
            return names
        return tuple(
            name
            for name in names
            if not (assumed and self._country_objects(country_column, name, column, assumed))
            if not any(self._means_another_currency(country_column, name, column, sign) for sign in signs)
        )

    def _quotable_countries(self, column: str) -> list[str]:
        """Return the column's texts that a good row has, or that name a country.

        A condition may be shown, or written into a playbook, and any other text may be a misplaced sensitive value.
        A row with such a text gets another pass, as the unsampled rows do.
        """
        good = {row.get(column) for row in self.sample.good}  # `good_values` has waiting rows' unflagged cells too
        return [text for text in self.sample.texts_of(column) if text in good or registers.countries().code_of(text)]

    def _holds_dates(self, column: str) -> bool:
        return any(map(_LIKE_A_DATE.search, self.sample.texts_of(column)))

    def _country_objects(self, country_column: str, country_name: str | None, column: str, assumed: str) -> bool:
        """Tell whether the country's rows may be written in another format, and none of them proves the assumed one.

        `US` objects to DAY_FIRST, unless an American row has a date like `25/01/2026`. Any country objects to _PADDED
        unless one of its rows has a leading zero, since postcodes and the like differ in length by country.
        """
        country = registers.countries().code_of(country_name or "")
        if not country or assumed in self._formats_by_country(country_column, column)[country]:
            return False
        return assumed == _PADDED or OPPOSITE[assumed] in _usual_formats_of(country)

    def _find_currency_objector(self, row: WaitingRow, column: str, after: str) -> str | None:
        """Return the column of the row's country, if a sign that the change drops means another currency there."""
        for sign in _dropped_signs(column, row.cells.get(column) or "", after):
            for country_column in self._country_columns:
                if self._means_another_currency(country_column, row.cells.get(country_column), column, sign):
                    return country_column
        return None

    def _means_another_currency(self, country_column: str, country_name: str | None, column: str, sign: str) -> bool:
        """Tell whether the sign is this country's own, for another currency than the column's: `$` in Mexico."""
        currency, own_sign = _currency_of(country_name)
        return sign in own_sign and self._column_currency(country_column, column, sign) not in (currency, None)

    def _find_column_currency(self, country_column: str, column: str, sign: str) -> str | None:
        """Return the currency that we take the column to be in: that of the commonest country.

        Return None if that country's rows use a foreign sign. If German rows say `$5`, currency does not go by country.
        """
        [(country, _)] = self.sample.good_values(country_column).counts.most_common(1)
        currency, own_sign = _currency_of(country)
        its_rows = (row.cells for row in self.sample.waiting if row.cells.get(country_column) == country)
        uses_foreign_sign = sign not in own_sign and any(sign in (row.get(column) or "") for row in its_rows)
        return None if uses_foreign_sign else currency

    def find_doubt_from_answers(self, column: str, before: str, after: str) -> Reason | None:
        """Return the doubt about a reading, if a person read such a value of this column the other way."""
        assumed = _assumed_format(before, after) if self._answered_formats else None
        opposite_answers = self._answered_formats[column, OPPOSITE[assumed]] if assumed in OPPOSITE else 0
        if assumed in _DATE_ORDERS:
            return DateOrderUnknown() if opposite_answers else None
        # A person may read one `1,500` the other way just because of its size, so one answer is not enough.
        return DecimalMarkUnknown() if opposite_answers >= MIN_WITNESSES else None

    @cached_property
    def _answered_formats(self) -> Counter[tuple[str, str | None]]:
        """Count the answers that assumed each format, by column."""
        return Counter(
            (column, _assumed_format(answer.before.get(column) or "", answer.after.get(column) or ""))
            for answer in self.sample.teaching.answers
            if not answer.rejected
            for column in answer.flagged
        )

    def _check_always_uses_order(self, column: str, order: str) -> bool:
        """Tell whether all the column's good dates can be read in this order. It then says nothing about one row."""
        good = self.sample.good_values(column).counts
        return bool(good) and all(order in date_readings(value) for value in good)

    def _check_may_object(self, column: str) -> bool:
        """Tell whether a row's other cells could speak against a change to this column."""
        values = list(map(tidy, self.sample.flagged_counts(column)))
        if any(_DATE_ORDERS & date_readings(value).keys() for value in values):
            return True
        is_local = (has_currency_sign(value) or value.isdigit() or len(meanings(value)) > 1 for value in values)
        return bool(self._country_columns) and any(is_local)

    @cached_property
    def _country_columns(self) -> list[str]:
        """Return the columns in which rows differ by country."""
        columns = filter(self._holds_countries, self.sample.columns)
        return [column for column in columns if len(self.sample.good_values(column).counts) > 1]

    def _holds_countries(self, column: str) -> bool:
        counts = self.sample.good_values(column).counts
        if not 0 < len(counts) <= _MAX_COUNTRIES:
            return False
        return sum(bool(registers.countries().code_of(value)) for value in counts) >= NEARLY_ALL * len(counts)

    def _find_formats_by_country(self, country_column: str, column: str) -> dict[str | None, set[str | None]]:
        """Return, by country code, the formats that its rows prove in this column.

        Only flagged cells prove a date order or a decimal mark, since good ones may have been rewritten already.
        """
        formats = defaultdict[str | None, set[str | None]](set)
        padded = [cells for cells in self.sample.trusted if re.fullmatch(r"0\d+", cells.get(column) or "")]
        flagged = [row.cells for row in self.sample.waiting if column in self.sample.flagged(row.violations)]
        for name in {cells.get(country_column) or "" for cells in padded}:
            formats[registers.countries().code_of(name)].add(_PADDED)
        for name, text in {(cells.get(country_column) or "", cells.get(column) or "") for cells in flagged}:
            formats[registers.countries().code_of(name)].add(_proven_format(text))
        return formats


def _proven_format(text: str) -> str | None:
    """Return the format that the text proves, as `25/01/2026` proves that the day comes first."""
    return needed.name if (needed := needed_convention(tidy(text))) else None


def _proven_order(text: str) -> str | None:
    """Return the order that the date proves. A fix for `25/01/2026` may also cover an unsampled `04/05/2026`."""
    proven = _proven_format(text)
    return proven if proven in _DATE_ORDERS else None


def _dropped_signs(column: str, before: str, after: str) -> set[str]:
    """Return the currency signs that the change drops, unless the column's name says what they mean."""
    signs = set(filter(is_currency_sign, before)) - set(after)
    return set() if signs and units_named_in(column) else signs


def _assumed_format(before: str, after: str) -> str | None:
    """Return the format that the change takes for granted, if the text could be read in another."""
    text = tidy(before)
    if text.isdigit():
        return _PADDED if after != text and after == text.zfill(len(after)) else None
    return convention.name if (convention := assumed_convention(text, after)) else None


@cache
def _usual_formats_of(country: str) -> set[str]:
    """Return the country's usual decimal mark and order of day and month, by the Unicode CLDR."""
    if not (locale := registers.locale_of(country)):
        return set()
    first_field = re.sub("[^yMd]", "", locale.date_formats["short"].pattern)[0]
    return {get_decimal_symbol(locale), {"d": DAY_FIRST, "M": MONTH_FIRST}.get(first_field, "")}


@lru_cache(maxsize=_MAX_COUNTRIES)
def _currency_of(country_name: str | None) -> tuple[str | None, str]:
    """Return the country's currency, and the sign that is written for it there."""
    country = registers.countries().code_of(country_name or "")
    currencies = get_territory_currencies(country) if country else []
    if not country or not currencies:
        return None, ""
    return currencies[0], get_currency_symbol(currencies[0], registers.locale_of(country) or "en")
