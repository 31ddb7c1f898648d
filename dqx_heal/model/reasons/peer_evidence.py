"""What other rows that share a cell with this one say about its value, and why that may not be enough."""

from dqx_heal.model.reasons.reason import Cell, Reason


class PeersSay(Reason):
    kind: str = "peers_say"
    sentence = "{agreeing} of the {peers} other rows with {determinant} {shared} say {value}"
    agreeing: int
    peers: int
    determinant: tuple[str, ...]
    shared: tuple[Cell, ...]
    value: Cell


class PeersTooFew(Reason):
    kind: str = "peers_too_few"
    sentence = "those rows are too few, or disagree"


class SharedValueMayBePlaceholder(Reason):
    kind: str = "shared_value_may_be_placeholder"
    sentence = "{value} may stand for nobody in particular, so those rows may have nothing to do with this one"
    value: Cell


class PeersOftenWrong(Reason):
    kind: str = "peers_often_wrong"
    sentence = "on good rows like this one, such a vote is too often wrong"


class OriginsDisagree(Reason):
    kind: str = "origins_disagree"
    sentence = "other rows disagree about this, and people's answers show that it matters where a row comes from"


class OtherCellMayBeWrong(Reason):
    kind: str = "other_cell_may_be_wrong"
    sentence = "the wrong cell may be {column}"
    column: str


class SeveralCellsMayBeWrong(Reason):
    kind: str = "several_cells_may_be_wrong"
    sentence = "either of two cells may be the wrong one"


class CellPointsElsewhere(Reason):
    kind: str = "cell_points_elsewhere"
    sentence = "the row's {column} points elsewhere"
    column: str


class OthersStateItToo(Reason):
    kind: str = "others_state_it_too"
    sentence = "other rows like this one state the same value"


class MoreLikeAnotherValue(Reason):
    kind: str = "more_like_another_value"
    sentence = "the value is more like another good one"


class AdditionMayMatter(Reason):
    kind: str = "addition_may_matter"
    sentence = "the value has something added, which may be the point of it"


class StatesItsOwnNumber(Reason):
    kind: str = "states_its_own_number"
    sentence = "the row states a number of its own"


class ShortWordsConfuse(Reason):
    kind: str = "short_words_confuse"
    sentence = "we ask because short words and codes are easy to confuse"


class MayBeTrue(Reason):
    kind: str = "may_be_true"
    sentence = "the value may be a true one that the rule lacks"


class OriginStatesIt(Reason):
    kind: str = "origin_states_it"
    sentence = "{origin} {source} states this, and agreed with {right} of {answers} answers"
    origin: str
    source: Cell
    right: int
    answers: int
