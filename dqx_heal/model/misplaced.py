"""Recognises a sensitive value in the wrong column, such as a phone number under `city`, so that it can be masked.

It goes by the value's form: `555-0100` has the form `999-9999`. Only forms are stored, and never values.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from dqx_heal.model.base import Model, TextRow
from dqx_heal.model.shapes import exact_shape
from dqx_heal.model.steps import MapValues

if TYPE_CHECKING:  # a fix holds reasons, whose wording needs this module
    from dqx_heal.model.fix import Fix

_ADDRESS = "@"  # the form of all email addresses
_USUAL_SHARE = 0.1  # a form is usual in a column if this share of its good cells have it
_MIN_CODE_LENGTH = 6  # `B2` could be anything
_MIN_NUMBER_DIGITS = 7  # and so could a shorter number


class Misplaced(Model):
    """By column, the forms that belong to a sensitive column and not to this one."""

    forms: dict[str, tuple[str, ...]] = {}

    def covers(self, column: str, value: str | None) -> bool:
        """Tell whether the value, or a word of it, looks like that of a sensitive column."""
        forms = self.forms.get(column)
        if not forms or not value:
            return False
        words = filter(_is_distinctive, map(_form_of, value.split()))
        return any(form in forms for form in (_form_of(value), *words))

    def is_quoted_by(self, fix: "Fix") -> bool:
        """Tell whether a mapping in the fix's steps holds a misplaced value."""
        mappings = [step.mapping for chain in fix.steps.values() for step in chain if isinstance(step, MapValues)]
        quoted = [text for mapping in mappings for pair in mapping.items() for text in pair]
        return any(self.covers(column, text) for column in fix.columns for text in quoted)

    def updated(
        self, sensitive: Collection[str], good: Sequence[TextRow], quarantined: Sequence[TextRow]
    ) -> "Misplaced":
        """Return a copy that adds the forms found in these rows, and drops those that are now usual in a column.

        A distinctive form of a sensitive column, such as `999-9999`, is suspect in every other column. A common one,
        such as `Aa Aa`, is suspect only in a column to which a quarantined row shows that it has moved.
        """
        columns = {name: _GoodCells([row[name] for row in good]) for name in (good[0] if good else ())}
        sensitive_cells = {name: cells for name, cells in columns.items() if name in sensitive}
        distinctive = {form for cells in sensitive_cells.values() for form in cells.forms if _is_distinctive(form)}
        forms = dict(self.forms)
        for name in columns.keys() - sensitive_cells.keys():
            moved = _moved_forms(name, columns[name], sensitive_cells, quarantined)
            suspect_forms = {*forms.get(name, ()), *distinctive, *moved}
            forms[name] = tuple(sorted(suspect_forms - columns[name].usual_forms))
        return Misplaced(forms={name: forms[name] for name in sorted(forms) if forms[name]})


NONE_MISPLACED = Misplaced()


class _GoodCells:
    """The values and forms that one column has in the good rows."""

    def __init__(self, values: Sequence[str | None]) -> None:
        self.values = set(values)
        self.forms = Counter(map(_form_of, values))
        filled = len(values) - self.forms[""]
        self.usual_forms = {form for form, count in self.forms.items() if count >= _USUAL_SHARE * filled}


def _moved_forms(
    name: str, good: _GoodCells, sensitive_cells: dict[str, _GoodCells], rows: Sequence[TextRow]
) -> Iterator[str]:
    """Yield the forms of this column's cells that seem to have come from a sensitive column.

    With `person` sensitive, both of these rows yield `Aa Aa` for `city`, if no good row has the city Ann Lee:

        person  city     Because
        Leeds   Ann Lee  Swapped: Leeds is a good city, and one word is not a usual form in `person`
        (null)  Ann Lee  Moved: `person` is empty, and its good values have the form of Ann Lee
    """
    for row in rows:
        if not row.get(name) or row[name] in good.values:
            continue
        form = _form_of(row[name])
        for sensitive_name, sensitive in sensitive_cells.items():
            left_behind = row.get(sensitive_name)
            is_swapped = bool(left_behind) and left_behind in good.values
            is_moved = not left_behind and form in sensitive.forms
            if (is_swapped or is_moved) and _form_of(left_behind) not in sensitive.usual_forms:
                yield form


def _form_of(value: str | None) -> str:
    """Return the value with 9 for each digit, and A or a for each run of letters."""
    text = " ".join((value or "").split())
    return _ADDRESS if re.fullmatch(r"[^@ ]+@[^@ ]+", text) else re.sub(r"([Aa])\1+", r"\1", exact_shape(text))


def _is_distinctive(form: str) -> bool:
    """Tell whether the form alone shows what kind of value it is. That of a word or a short number does not."""
    if re.fullmatch(r"-?[9.,]+", form):
        return form.count("9") >= _MIN_NUMBER_DIGITS
    return form == _ADDRESS or ("9" in form and len(form) >= _MIN_CODE_LENGTH)
