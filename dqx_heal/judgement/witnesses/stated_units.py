"""The witness for dropping a unit that another cell of the same row states, as in `5 mg` beside `mg`."""

from collections.abc import Iterator, Sequence

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.knowledge.units import (
    is_currency,
    is_sign_of,
    may_differ_by_case,
    scale_named_in,
    units_named_in,
    units_of,
)
from dqx_heal.judgement.sample import Sample, WaitingRow, is_inside
from dqx_heal.judgement.texts import tidy
from dqx_heal.judgement.thresholds import NEARLY_ALL, SAME_SCALE_FACTOR
from dqx_heal.judgement.witnesses.affixes import splits
from dqx_heal.judgement.witnesses.number_formats import NumberFormat
from dqx_heal.model.fix import Fix, RowFix
from dqx_heal.model.reasons.format_evidence import UnitInRow
from dqx_heal.model.reasons.value_evidence import Measured
from dqx_heal.model.violation import Signature
from dqx_heal.values.numbers import as_number

STATED_UNIT = "stated_unit"
_MAX_UNITS = 30  # distinct values of a column of units


def find_unit_columns(sample: Sample) -> dict[str, Trials]:
    """Return the columns that may hold units. `Trials` counts each one's good rows, and those that name a unit.

    A column of single capitals is skipped: `M` and `F` are seldom metres and farads.
    """
    columns = {}
    for column in sample.columns:
        counts = sample.good_values(column).counts
        if len(counts) <= _MAX_UNITS and any(len(value) > 1 or not value.isupper() for value in counts):
            columns[column] = Trials(sum(rows for value, rows in counts.items() if units_of(value)), counts.total())
    return columns


def find_currency_column(sample: Sample) -> str | None:
    """Return the column whose good values are nearly all the codes, signs or names of currencies."""
    for column in sample.columns:
        counts = sample.good_values(column).counts
        codes = sum(rows for code, rows in counts.most_common(_MAX_UNITS) if _names_a_currency(code))
        if codes and codes >= NEARLY_ALL * counts.total():
            return column
    return None


def _names_a_currency(text: str) -> bool:
    """Tell whether the text names a currency. One or two letters, such as `R` or `kr`, may be any code."""
    return (len(text) >= 3 or not text.isalpha()) and is_currency(text)


def states_unit(cell: str | None, affix: str) -> bool:
    """Tell whether the cell names the unit for which the affix stands."""
    units = units_of(affix)
    return (len(units) == 1 and units == units_of(cell or "")) or is_sign_of(affix, cell or "")


def drop_stated_units(
    sample: Sample, signature: Signature, rows: Sequence[WaitingRow], min_confidence: float
) -> Iterator[RowFix]:
    """Yield a fix for each row whose value carries the unit that its unit column states.

    `5 mg` splits into the core `5`, which is the fix, and the affix `mg`. A fix must reach `min_confidence`.
    """
    column = signature.columns[0]
    measures = [(row, split) for row in rows for split in splits(tidy(row.cells.get(column) or ""))[:1]]  # if it splits
    if not measures or not signature.describes_form or column in sample.protected:
        return
    unit_columns = [
        (name, trials)
        for name, trials in find_unit_columns(sample).items()
        if name != column and trials.confidence >= min_confidence
        if any(states_unit(row.cells.get(name), split.affix) for row, split in measures)
    ]
    if len(unit_columns) != 1:
        return  # no column states these units, or several do
    [(unit_column, trials)] = unit_columns
    good = sample.good_values(column)
    values = [*sample.failing_values(signature.id, column), *(split.core for _, split in measures)]
    number_format = NumberFormat(signature, values, good)
    fix = Fix(signature=signature.id, source="probe", method=STATED_UNIT, tabled=True, tabled_columns=(column,))
    evidence = Measured(evidence=UnitInRow(column=unit_column), right=trials.right, trials=trials.total)
    for row, split in measures:
        is_stated = states_unit(row.cells.get(unit_column), split.affix) and _suits_the_name(column, split.affix)
        if not is_stated or unit_column in sample.flagged(row.violations) or fix.id in row.tried:
            continue
        if reading := number_format.as_plain_number(split.core):
            number, verdict = reading
            confidence = min(trials.confidence, verdict.confidence)
            if confidence >= min_confidence and is_inside(as_number(number), good.bounds(SAME_SCALE_FACTOR)):
                yield row.fixed_by(fix, {column: number}, confidence, evidence)


def _suits_the_name(column: str, affix: str) -> bool:
    """Tell whether the name allows the unit: `weight_kg` does not allow `lb`, nor `price_cents` `€`."""
    if (is_currency(affix) and scale_named_in(column)) or may_differ_by_case(affix, column):
        return False
    return all(units_of(affix).issubset(units) for units in units_named_in(column))
