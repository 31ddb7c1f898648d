"""What speaks for or against another spelling of a value: spacing, punctuation, case, typos, standard names."""

from dqx_heal.model.reasons.reason import AnyReason, Cell, Reason


class Measured(Reason):
    """Evidence, with the outcome of the trials that tested it."""

    kind: str = "measured"
    sentence = "{evidence} (right in {right} of {trials} tests)"
    evidence: AnyReason
    right: int
    trials: int


class TooFewTrials(Reason):
    kind: str = "too_few_trials"
    sentence = "there is too little data to be sure that {evidence}"
    evidence: AnyReason


class NothingVouches(Reason):
    kind: str = "nothing_vouches"
    sentence = "this changes the value, and nothing else in the data shows that it is right"


class EmptiesOrFills(Reason):
    kind: str = "empties_or_fills"
    sentence = "it would empty a cell, or fill one from nothing"


class UnknownResult(Reason):
    kind: str = "unknown_result"
    sentence = "the result would pass the rule, but no good row has it"


class OnlySpacing(Reason):
    kind: str = "only_spacing"
    sentence = "only white space changes"


class OnlyIdleMarks(Reason):
    kind: str = "only_idle_marks"
    sentence = "only marks that mean nothing here are changed"


class OnlyCase(Reason):
    kind: str = "only_case"
    sentence = "only the letter case changes, to that of the good values"


class CaseMayMatter(Reason):
    kind: str = "case_may_matter"
    sentence = "letter case may mean something in this value"


class CapitalsUnknown(Reason):
    kind: str = "capitals_unknown"
    sentence = "a name may have capitals of its own, and no good row shows how this one is written"


class CodesKnownInOtherCase(Reason):
    kind: str = "codes_known_in_other_case"
    sentence = "codes that are written like this one are known in another letter case"


class OnlySeparators(Reason):
    kind: str = "only_separators"
    sentence = "only the separators change, to those of the good values"


class SeparatorsMayMatter(Reason):
    kind: str = "separators_may_matter"
    sentence = "it changes spaces or marks that may mean something in this value"


class LooksLikeTypo(Reason):
    kind: str = "looks_like_typo"
    sentence = "it looks like a typo, but it may be a value of its own"


class NamesAnotherThing(Reason):
    kind: str = "names_another_thing"
    sentence = "the value is itself one of the {things}, so the rule may lack it"
    things: str


class SameDamageElsewhere(Reason):
    kind: str = "same_damage_elsewhere"
    sentence = "{character} stands in place of other characters, as in {values} values that similar rows confirmed"
    character: Cell
    values: int


class TyposAreCommon(Reason):
    kind: str = "typos_are_common"
    sentence = "it is a rare misspelling of one known value, and similar rows confirmed such typos in this table"


class WrongEncoding(Reason):
    kind: str = "wrong_encoding"
    sentence = "the text is UTF-8 that was read as Windows-1252 or Latin-1"


class StandardName(Reason):
    kind: str = "standard_name"
    sentence = "the column holds {things}, and this is another way to write one"
    things: str


class OutOfPlace(Reason):
    kind: str = "out_of_place"
    sentence = "the value is out of place in {source}, and looks like the good values of {destination}"
    source: str
    destination: str


class MayBelongWhereItIs(Reason):
    kind: str = "may_belong_where_it_is"
    sentence = "nothing shows that the value is out of place in {column}"
    column: str


class MovesTooMuch(Reason):
    kind: str = "moves_too_much"
    sentence = "it does more than move values between two columns"


class ChangesUnflaggedCell(Reason):
    kind: str = "changes_unflagged_cell"
    sentence = "it would change {column}, which no check flags"
    column: str


class MovesProtectedCell(Reason):
    kind: str = "moves_protected_cell"
    sentence = "it would move a value into or out of {column}, which identifies or orders the row"
    column: str


class CellTooLong(Reason):
    kind: str = "cell_too_long"
    sentence = "a cell has more than {limit:,} characters, which is more than we look at"
    limit: int


class ModelsFixDoubted(Reason):
    kind: str = "models_fix_doubted"
    sentence = "the model's fix: {doubt}"
    doubt: AnyReason


class ModelsFixIsIdle(Reason):
    kind: str = "models_fix_is_idle"
    sentence = "the model's fix changes nothing, or failed before"


class ModelsFixMergedBefore(Reason):
    kind: str = "models_fix_merged_before"
    sentence = "a model gave this fix, and it merged before"
