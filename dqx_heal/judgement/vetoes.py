"""The vetoes: changes that never merge unattended, whatever speaks for them and whoever proposed them.

An inference never:
1. changes a column under `never_infer`, or a cell that gives other cells their meaning;
2. turns a text for "missing", a placeholder date, or the label of what may be a total into a value;
3. regroups digits, except through a named format;
4. goes against the row's own cells;
5. goes against a person's answer, mark or undo, whatever steps make the change.

Which of them apply depends on the change's `ChangeBasis`:

                                                   LOSSLESS  READING  PEERS  LEARNT  GIVEN
    1  `never_infer`                               x         x        x      x
    1  A cell that gives others their meaning                x        x
    2  "Missing", or a placeholder date            x         x               x
    2  What may be a total                         x         x        x      x
    3  Regrouped digits                                      x
    4  The row's own cells                                   x               x       x
    5  An undo, or a mark on this row              x         x        x      x
    5  An answer for the value                     x         x               x       x
    5  Answers for rows with the value                       x               x       x
    5  Marks on the same change in other rows                x               x

For PEERS, callers ask `was_overruled` about people's answers instead.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from enum import Enum, auto
from functools import cache, cached_property

from dqx_heal.judgement.knowledge import identifiers, registers
from dqx_heal.judgement.knowledge.units import is_currency, units_of
from dqx_heal.judgement.local_formats import LocalFormats
from dqx_heal.judgement.sample import Sample, WaitingRow
from dqx_heal.judgement.texts import folded, same_value, tidy
from dqx_heal.judgement.thresholds import IMPLIES, MIN_PEERS, NEARLY_ALL, RELIABLE
from dqx_heal.judgement.undone_changes import UndoneChanges, removed_characters
from dqx_heal.judgement.witnesses.affixes import splits
from dqx_heal.judgement.witnesses.stated_units import STATED_UNIT, find_currency_column, find_unit_columns, states_unit
from dqx_heal.model.base import TextRow
from dqx_heal.model.fix import VOTED, CellChange, Fix
from dqx_heal.model.lesson import Answer
from dqx_heal.model.reasons import vetoed
from dqx_heal.model.reasons.reason import Cell, Reason
from dqx_heal.model.scope import OtherCells
from dqx_heal.model.shapes import digit_groups
from dqx_heal.model.steps import apply_steps
from dqx_heal.model.violation import TYPE_FUNCTION
from dqx_heal.values.dates import date_readings
from dqx_heal.values.missing import is_missing_marker, is_placeholder_date
from dqx_heal.values.numbers import as_number, numbers_by_mark

PERSON_REFUSED = vetoed.PersonRefused()  # such a change is not even suggested


class ChangeBasis(Enum):
    """Where a new value comes from. Some vetoes are about reading a cell, and so spare a value from elsewhere."""

    LOSSLESS = auto()  # the same value, respelt
    READING = auto()  # a guess at what the cell's text means
    PEERS = auto()  # the vote of other rows, which has already taken the rest of this row into account
    LEARNT = auto()  # answers about other rows
    GIVEN = auto()  # a person's word for this value or form


class Vetoes:
    """Finds the veto on a change, if there is one. Start at `against`."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.teaching = sample.teaching
        self._local_formats = LocalFormats(sample)
        self._undone = UndoneChanges(sample.teaching.refused)
        self._determinants = cache(self._find_reliable_determinants)
        self._gives_meaning = cache(self._check_gives_meaning)

    def against(self, row: WaitingRow, new_cells: TextRow, basis: ChangeBasis = ChangeBasis.READING) -> Reason | None:
        """Return the veto on giving this row these cells, if one holds."""
        return self.against_change(row.cells, new_cells, basis) or self.against_row(row, new_cells, basis)

    def against_value(self, signature: str, column: str, value: str, replacement: str | None) -> Reason | None:
        """Return a veto on replacing this value, if one holds in any sampled row that has it."""
        rows = [row for row in self.sample.waiting_with(column, value) if signature in row.violations]
        row_vetoes = (self.against_row(row, {column: replacement}) for row in rows)
        return self.against_change({column: value}, {column: replacement}) or next(filter(None, row_vetoes), None)

    def against_change(
        self, cells: TextRow, new_cells: TextRow, basis: ChangeBasis = ChangeBasis.READING
    ) -> Reason | None:
        """Return a veto that depends on these cells alone, and so holds in any row."""
        changes = {column: after for column, after in new_cells.items() if after != cells.get(column)}
        if basis is not ChangeBasis.GIVEN and (veto := self._repeats_an_undone_fix(cells, changes, basis)):
            return veto
        for column, after in changes.items():
            before = cells.get(column)
            if basis is not ChangeBasis.PEERS and self._was_answered_otherwise(column, before, after, basis):
                return PERSON_REFUSED
            if basis is ChangeBasis.GIVEN:
                continue
            if veto := self._against_cell(column, before or "", after or "", basis):
                return veto
        return None

    def against_row(
        self, row: WaitingRow, new_cells: TextRow, basis: ChangeBasis = ChangeBasis.READING
    ) -> Reason | None:
        """Return a veto that comes from the rest of this row, or from a mark on it."""
        if basis is not ChangeBasis.GIVEN:
            if new_cells in self._marked_wrong.get(row.row_id, ()):
                return PERSON_REFUSED
            for column in new_cells:
                text = row.cells.get(column)
                if row.row_id in self._doubted_row_ids[column] and not is_missing_marker(text):
                    return vetoed.MayBeNoValue(value=Cell(column=column, value=text))
        if basis in (ChangeBasis.LOSSLESS, ChangeBasis.PEERS):
            return None
        for column, after in new_cells.items():
            if after and (other := self._find_contradicting_cell(row, column, after)):
                return vetoed.RowSaysOtherwise(column=other, value=Cell(column=other, value=row.cells[other]))
        return None

    def may_depend_on_row(self, column: str) -> bool:
        """Tell whether `against_row` can hold for a change to this column."""
        has_telling_cells = self._determinants(column) or self._currency_column or self._country_columns
        is_marked = self._marked_wrong or self._doubted_row_ids[column]
        return bool(is_marked or has_telling_cells or self._local_formats.may_object(column))

    def find_rows_marked_wrong(self, fix: Fix, basis: ChangeBasis) -> list[str]:
        """Return the rows, sampled or not, in which a person marked this fix's result wrong."""
        marks = self.teaching.marks if basis is not ChangeBasis.GIVEN else ()
        wrong = (suggestion for mark in marks if not mark.is_right for suggestion in mark.suggestions)
        return [suggestion.row_id for suggestion in wrong if fix.result(suggestion.before) == suggestion.cells]

    def condition_on_other_cells(
        self, column: str, changes: Collection[tuple[str, str]], basis: ChangeBasis
    ) -> OtherCells | None:
        """Return `against_row` as a condition on a row's other cells, so that a fix can go to unsampled rows.

        For `€5` to `5`, the row's currency must be empty, or a name for the euro that the sample has. Return None if no
        such condition can be written. Keep this in step with `against_row`; `find_rows_marked_wrong` covers its marks.
        """
        if basis is not ChangeBasis.GIVEN and self._doubted_row_ids[column]:
            return None
        if basis is ChangeBasis.LOSSLESS:
            return OtherCells()
        peers_may_object = any(_adds_content(*change) for change in changes) and bool(self._determinants(column))
        adds_phone_prefix = any(after.startswith("+") and "+" not in before for before, after in changes)
        if peers_may_object or (adds_phone_prefix and self._country_columns):
            return None
        for_formats = self._local_formats.condition_on_other_cells(column, changes)
        if for_formats is None:
            return None
        signs = {sign for change in changes for sign in _dropped_currencies(*change)}
        currency = self._currency_column
        if not signs or not currency or currency == column:
            return for_formats
        # Only a known name of the currency states it, so no misplaced sensitive value is listed.
        names = [name for name in self.sample.texts_of(currency) if all(states_unit(name, sign) for sign in signs)]
        return OtherCells(one_of=for_formats.one_of | {currency: ("", *names)}, unlike=for_formats.unlike)

    def was_overruled(self, row: WaitingRow, determinant: Sequence[str] | None, column: str, value: str) -> bool:
        """Tell whether people saw this cell in rows with the same peers, and none of them gave it the peers' value.

        Say peers vote `tea` for TEA-010. A person who kept `gifts` in one such row overrules them in all with `gifts`.
        Without a determinant, the rows must share every cell that predicts the column.
        """
        stated = row.cells.get(column)
        if self._value_answers.get((column, stated), value) != value:
            return True
        if (column, stated) not in self._answers_by_cell:
            return False
        determinant = determinant or self._determinants(column) or self.sample.columns
        answers = [
            answer
            for answer in self._answers_by_cell[column, stated]
            if all(answer.before.get(name) == row.cells.get(name) and not answer.changed(name) for name in determinant)
            if stated or not answer.rejected  # to reject a row says nothing about its empty cell
        ]
        return _all_object(answers, lambda answer: answer.rejected or answer.after.get(column) != value)

    # Vetoes 1 to 3: the cell alone

    def _against_cell(self, column: str, before: str, after: str, basis: ChangeBasis) -> Reason | None:
        if column in self.sample.never_infer:
            return vetoed.NeverInferred(column=column)
        if tidy(before) == after:  # only the spacing changes
            return None
        is_our_guess = basis in (ChangeBasis.READING, ChangeBasis.PEERS)
        if is_our_guess and self._gives_meaning(column) and not _is_same_unit(before, after):  # `USD` to `EUR`
            return vetoed.GivesOtherCellsMeaning(column=column)
        if basis is ChangeBasis.PEERS or not (before and after):  # the vetoes below are about reading a text as a value
            return None
        if is_missing_marker(before, self.sample.good_values(column).counts) or is_placeholder_date(before):
            return vetoed.SaysItIsMissing(value=Cell(column=column, value=before))
        if basis is not ChangeBasis.READING:
            return None
        if _regroups_digits(tidy(before), after):  # `2 or 3` to `23`
            return vetoed.RegroupsDigits()
        return self._local_formats.find_doubt_from_answers(column, before, after)

    def _check_gives_meaning(self, column: str) -> bool:
        """Tell whether the column holds currencies or units, in a table that has numbers for them to qualify."""
        units = find_unit_columns(self.sample).get(column)
        if column != self._currency_column and not (units and units.accuracy >= NEARLY_ALL):
            return False
        others = set(self.sample.columns) - self.sample.protected - {column}
        return any(self.sample.good_values(other).numbers for other in others)

    # Veto 4: the rest of the row

    def _find_contradicting_cell(self, row: WaitingRow, column: str, after: str) -> str | None:
        """Return the column that speaks against the change: a currency, a country, or one that predicts the value."""
        before = row.cells.get(column) or ""
        flagged = self.sample.flagged(row.violations)
        currency = self._currency_column
        stated = row.cells.get(currency) if currency and currency != column else None
        if stated and not all(states_unit(stated, sign) for sign in _dropped_currencies(before, after)):
            return currency  # `$5` to `5`, in a row that says `EUR`
        for other in self._country_columns:
            country = registers.countries().code_of(row.cells.get(other) or "") if after.startswith("+") else None
            if country and identifiers.contradicts_country(before, after, country):
                return other  # a phone number gets another country's prefix
        if _adds_content(before, after):
            for other in self._determinants(column):
                peers = self.sample.dependencies.ballot((other,), column, row.cells)
                if not peers or peers.size < MIN_PEERS or other in flagged:
                    continue
                if not any(same_value(after, value) for value in peers.counts):
                    return other  # `te` to `tea`, though no other row of this sku says `tea`
        return self._local_formats.find_objecting_cell(row, column, after)

    def _find_reliable_determinants(self, column: str) -> list[str]:
        """Return the columns that all but fix this one's value, as `sku` does for `category`."""
        others = (other for other in self.sample.columns if other != column)
        associations = {other: self.sample.dependencies.association((other,), column) for other in others}
        return [name for name, each in associations.items() if each.strength >= IMPLIES and each.agreement >= RELIABLE]

    @cached_property
    def _doubted_row_ids(self) -> dict[str, set[str]]:
        """Return, by text column, the ids of rows whose cell ingestion doubted, as in a line that may be a total."""
        row_ids = defaultdict(set)
        for row in self.sample.waiting:
            for rule in filter(None, map(self.sample.signatures.get, row.violations)):
                if rule.function == TYPE_FUNCTION and rule.arguments.get("type") == "string":
                    row_ids[rule.columns[0]].add(row.row_id)
        return row_ids

    @cached_property
    def _currency_column(self) -> str | None:
        return find_currency_column(self.sample)

    @cached_property
    def _country_columns(self) -> list[str]:
        """Return the columns that hold countries, if some column holds international phone numbers."""
        counts = {column: self.sample.good_values(column).counts for column in self.sample.columns}
        commonest = {column: value for column in counts for value, _ in counts[column].most_common(1)}
        if not any(value.startswith("+") for value in commonest.values()):
            return []
        return [column for column, value in commonest.items() if registers.countries().code_of(value)]

    # Veto 5: what people said

    def _repeats_an_undone_fix(self, cells: TextRow, changes: TextRow, basis: ChangeBasis) -> Reason | None:
        """Return a veto if the changes have the effect of an undone fix, whatever steps make them."""
        for fix in self.teaching.refused:
            columns = [column for column in fix.columns if column in changes]
            if columns and fix.method in VOTED and basis is ChangeBasis.PEERS:
                return PERSON_REFUSED  # a vote on this column was undone, and this is another
            if fix.method == STATED_UNIT and any(_dropped_units(cells.get(c), changes[c]) for c in columns):
                return vetoed.LikeAnUndoneFix(fix_id=fix.id)  # both drop a unit
            if not columns or not fix.steps or not set(fix.columns) <= set(cells):
                continue
            undone_result = apply_steps(fix.steps, cells)
            if undone_result != cells and all(same_value(undone_result[column], changes[column]) for column in columns):
                return PERSON_REFUSED  # the undone steps would give this very result
            for column in columns:
                if _removes_as_much(cells[column], changes[column], undone_result[column]):
                    return vetoed.LikeAnUndoneFix(fix_id=fix.id)  # they would remove `€`, and so does this change
        for column, after in changes.items():
            if fix_id := self._undone.find_fix(column, cells.get(column), after):
                return vetoed.LikeAnUndoneFix(fix_id=fix_id)
        return None

    def _was_answered_otherwise(self, column: str, before: str | None, after: str | None, basis: ChangeBasis) -> bool:
        """Tell whether people said otherwise. An answer for the value decides, else those for rows, else the marks."""
        if (column, before) in self._value_answers:
            return self._value_answers[column, before] != after
        if not before or basis is ChangeBasis.LOSSLESS:
            return False
        answers = self._answers_by_cell.get((column, before), ())
        if _all_object(answers, lambda answer: answer.rejected or not same_value(answer.after.get(column), after)):
            return True
        if any(not answer.is_withdrawn for answer in answers):
            return False
        return basis is not ChangeBasis.GIVEN and (column, before, after) in self._changes_marked_wrong

    @cached_property
    def _value_answers(self) -> dict[tuple[str, str | None], str | None]:
        return {(answer.column, answer.value): answer.replacement for answer in self.teaching.value_answers}

    @cached_property
    def _answers_by_cell(self) -> dict[tuple[str, str | None], list[Answer]]:
        """Return the answers about each flagged cell, by its column and what it held."""
        answers = defaultdict(list)
        for answer in self.teaching.answers:
            for column in answer.flagged:
                answers[column, answer.before.get(column)].append(answer)
        return answers

    @cached_property
    def _marked_wrong(self) -> dict[str, list[TextRow]]:
        """Return the cells that were marked wrong, by row."""
        cells = defaultdict(list)
        for mark in self.teaching.marks:
            if not mark.is_right:
                for suggestion in mark.suggestions:
                    cells[suggestion.row_id].append(suggestion.cells)
        return cells

    @cached_property
    def _changes_marked_wrong(self) -> set[CellChange]:
        """Return each (column, before, after) that was marked wrong as a row's only suggestion, and never right."""
        right: set[CellChange] = set()
        wrong: set[CellChange] = set()
        for mark in self.teaching.marks:
            if mark.is_unsure or (not mark.is_right and len(mark.suggestions) != 1):
                continue
            for suggestion in mark.suggestions:
                changes = {(column, suggestion.before.get(column), after) for column, after in suggestion.cells.items()}
                if not mark.is_right:
                    wrong |= changes
                elif suggestion.row_id not in self.teaching.withdrawn_rows:  # a withdrawn row lifts no veto
                    right |= changes
        return wrong - right


def _all_object(answers: Sequence[Answer], objects: Callable[[Answer], bool]) -> bool:
    """Tell whether there are answers, and all object. One about a withdrawn row counts only if it objects."""
    counted = [answer for answer in answers if objects(answer) or not answer.is_withdrawn]
    return bool(counted) and all(map(objects, counted))


def _removes_as_much(before: str | None, after: str | None, undone_result: str | None) -> bool:
    """Tell whether an undone fix would remove characters from `before`, and `after` lacks all of those too."""
    removed_by_undone = removed_characters(before, undone_result)
    return bool(removed_by_undone) and removed_by_undone <= removed_characters(before, after)  # `<=` is "subset of"


def _is_same_unit(before: str, after: str) -> bool:
    if folded(before) == folded(after) or (len(units_of(before)) == 1 and units_of(before) == units_of(after)):
        return True
    return is_currency(after) and registers.currencies().code_of(before) == after


def _dropped_units(before: str | None, after: str | None) -> list[str]:
    affixes = (split.affix for split in splits(tidy(before or "")))
    return [affix for affix in affixes if units_of(affix) and affix not in (after or "")]


def _dropped_currencies(before: str, after: str) -> list[str]:
    return list(filter(is_currency, _dropped_units(before, after)))


def _regroups_digits(before: str, after: str) -> bool:
    """Tell whether the same digits stand in other groups, and no date, number or identifier format explains it."""
    groups = digit_groups(before)
    new_groups = digit_groups(after)
    if groups == new_groups or "".join(groups) != "".join(new_groups):
        return False
    without_affixes = [split.core for split in splits(before)]
    numbers = [number for text in (before, *without_affixes) for number in numbers_by_mark(text).values()]
    moments = {reading.moment for reading in date_readings(before).values()}
    is_same_date = any(reading.moment in moments for reading in date_readings(after).values())
    return not (as_number(after) in numbers or is_same_date or identifiers.is_valid_identifier(after))


def _adds_content(before: str, after: str) -> bool:
    """Tell whether the result has letters or digits that the cell does not state. Zeros may be padding."""
    added = Counter(folded(after)) - Counter(folded(before))
    return any(character.isalnum() and character != "0" for character in added)
