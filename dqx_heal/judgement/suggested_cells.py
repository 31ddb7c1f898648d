"""Builds a `Suggestion` from new cells for a row, with its reason and any veto, whoever guessed the cells."""

from dqx_heal.judgement.confidence import rounded_down
from dqx_heal.judgement.sample import WaitingRow
from dqx_heal.judgement.texts import tidy
from dqx_heal.judgement.vetoes import PERSON_REFUSED, ChangeBasis, Vetoes
from dqx_heal.model.base import TextRow, digest
from dqx_heal.model.fix import VOTED, Source
from dqx_heal.model.lesson import LESSON
from dqx_heal.model.reasons.reason import Cell, NoReason, Reason, combine
from dqx_heal.model.reasons.suggested import DidYouMean
from dqx_heal.model.shapes import form, shape
from dqx_heal.model.suggestion import Suggestion
from dqx_heal.model.violation import Signature

# What each kind of suggestion rests on, which decides the vetoes that apply. Other kinds are readings of the cell.
_BASIS_BY_KIND = {**dict.fromkeys(VOTED, ChangeBasis.PEERS), LESSON: ChangeBasis.LEARNT}
_KINDS_BY_FORM = ("format", "magnitude", "unwrapped", "inner_value")  # these treat values of one form alike


def suggest_cells(
    row: WaitingRow,
    signature: Signature,
    cells: TextRow,
    kind: str,
    score: float,
    why: Reason,
    vetoes: Vetoes,
    source: Source = "probe",
) -> Suggestion | None:
    """Return the suggestion with the veto that holds for it, or None if a person has refused this change."""
    basis = _BASIS_BY_KIND.get(kind, ChangeBasis.READING)
    veto = vetoes.against(row, cells, basis)
    is_overruled = basis is ChangeBasis.PEERS and any(
        vetoes.was_overruled(row, determinant=None, column=column, value=value or "") for column, value in cells.items()
    )
    if veto == PERSON_REFUSED or is_overruled:
        return None
    before = {column: row.cells.get(column) for column in cells}
    suggested = [Cell(column=column, value=value) for column, value in cells.items()]
    return Suggestion(
        row_id=row.row_id,
        signature=signature.id,
        kind=kind,
        before=before,
        cells=cells,
        score=rounded_down(score),
        why=DidYouMean(suggested=suggested, because=combine(why, veto or NoReason())),
        veto=veto or NoReason(),
        pattern=digest([signature.id, kind, *(_pattern_key(kind, before[c] or "", cells[c] or "") for c in cells)]),
        source=source,
    )


def _pattern_key(kind: str, before: str, after: str) -> tuple[str, ...]:
    """Return what two changes of one kind must share, for a confirmed sample of one to speak for the other.

    Kind            Change                  They must share
    One in VOTED    Any                     The shape of the old value
    near_spelling   `shiped` to `shipped`   Both values
    unwrapped       `12 kg` to `12`         The form of what is dropped: `… kg`
    format          `12,50` to `12.50`      Both forms: `99,99` and `99.99`
    """
    if kind in VOTED:
        return (shape(before),)
    if kind not in _KINDS_BY_FORM:
        return before, after
    if after and after in before:
        return (form(tidy(before).replace(after, "…"), with_letters=True),)
    return form(before, with_letters=True), form(after, with_letters=True)
