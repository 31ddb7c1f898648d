"""Limits an inferred fix to values like those that it was checked on. Each test is written in Python and in SQL."""

import re
from collections.abc import Mapping, Sequence

from dqx_heal.model.base import Model, TextRow
from dqx_heal.model.shapes import form, form_sql
from dqx_heal.model.sql_quoting import literal

Cells = Sequence[str | None]
_BETWEEN = "\x1f"  # stands between the cells of several columns
_BECOMES = "\x1e"  # stands between a value and its result
_PLAIN_NUMBER = r"^-?[0-9]+(\.[0-9]+)?([eE]-?[0-9]+)?$"


def joined(cells: Cells) -> str:
    """Return the cells of a fix's columns as one text."""
    return _BETWEEN.join(cell or "" for cell in cells)


def joined_sql(cells: Sequence[str]) -> str:
    parts = ", ".join(f"coalesce({cell}, '')" for cell in cells)
    return f"concat_ws({literal(_BETWEEN)}, {parts})" if len(cells) > 1 else parts


def form_of_change(before: Cells, after: Cells, with_letters: bool) -> str:
    """Return the form of a value and of its result, as `Forms.changes` holds them."""
    return form(joined(before) + _BECOMES + joined(after), with_letters)


class OtherCells(Model):
    """Conditions on a row's other cells. They keep a fix away from unsampled rows to which a veto might apply."""

    one_of: dict[str, tuple[str, ...]] = {}  # by column; an empty cell counts as ""
    unlike: dict[str, str] = {}  # by column, a regular expression that the cell must not match

    @property
    def columns(self) -> list[str]:
        return [*self.one_of, *self.unlike]

    def admit(self, cells: TextRow) -> bool:
        is_listed = all((cells.get(column) or "") in values for column, values in self.one_of.items())
        return is_listed and not any(re.search(regex, cells.get(name) or "") for name, regex in self.unlike.items())

    def admit_sql(self, cells: Mapping[str, str]) -> str:
        """Return `admit` as an SQL condition. `cells` has an SQL expression for each of `columns`."""
        texts = {column: f"coalesce({sql}, '')" for column, sql in cells.items()}
        tests = [f"{texts[name]} IN ({', '.join(map(literal, values))})" for name, values in self.one_of.items()]
        tests += [f"NOT {texts[name]} RLIKE {literal(regex)}" for name, regex in self.unlike.items()]
        return " AND ".join(tests) or "true"


class Forms(Model):
    """The kinds of change that a fix may make, because the sample had evidence for one of the same form.

    A form has 9 for each digit and `a` or `A` for each run of letters: `12,50` to `12.50` is `99,99` to `99.99`.
    """

    changes: tuple[str, ...] = ()  # each is the form of a value, and the form of its result
    with_letters: bool = False  # the fix drops or rewrites letters, so a value must have the same letters
    guarded: bool = False  # the fix has a pattern that could drop anything, so every digit and letter must survive
    bounds: tuple[float, float] | None = None  # for a result that is a number

    def pattern(self) -> str:
        """Return a regular expression for the values of one column that have one of these forms."""
        classes = {"9": "[0-9]"} if self.with_letters else {"9": "[0-9]", "a": "[a-z]+", "A": "[A-Z]+"}
        forms = sorted({change.partition(_BECOMES)[0] for change in self.changes})
        options = ["".join(classes.get(symbol) or re.escape(symbol) for symbol in one_form) for one_form in forms]
        return f"^(?:{'|'.join(options)})$"

    def covers(self, before: Cells, after: Cells) -> bool:
        """Tell whether the change has a known form, keeps what it must keep, and stays within the bounds."""
        if form_of_change(before, after, self.with_letters) not in self.changes:
            return False
        if self.guarded and self._content(before) != self._content(after):
            return False
        if not self.bounds:
            return True
        result = after[0] or ""
        return bool(re.match(_PLAIN_NUMBER, result)) and self.bounds[0] <= float(result) <= self.bounds[1]

    def covers_sql(self, before: Sequence[str], after: Sequence[str]) -> str:
        """Return `covers` as an SQL condition. `before` and `after` are SQL expressions."""
        old = joined_sql(before)
        new = joined_sql(after)
        change = form_sql(f"concat({old}, {literal(_BECOMES)}, {new})", self.with_letters)
        tests = [f"{change} IN ({', '.join(map(literal, self.changes))})"]
        if self.guarded:
            tests.append(f"{self._content_sql(old)} = {self._content_sql(new)}")
        if self.bounds:
            tests.append(f"{after[0]} RLIKE {literal(_PLAIN_NUMBER)}")
            tests.append(f"try_cast({after[0]} AS DOUBLE) BETWEEN {self.bounds[0]!r}D AND {self.bounds[1]!r}D")
        return " AND ".join(tests)

    @property
    def _droppable(self) -> str:
        """A pattern for what a guarded fix may drop. With `with_letters`, the form has already fixed the letters."""
        return "[^0-9]+" if self.with_letters else "[^0-9A-Za-z]+"

    def _content(self, cells: Cells) -> str:
        """Return the characters that a guarded fix must keep."""
        return re.sub(self._droppable, "", joined(cells)).lower()

    def _content_sql(self, value: str) -> str:
        return f"lower(regexp_replace({value}, {literal(self._droppable)}, ''))"
