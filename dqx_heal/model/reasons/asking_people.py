"""Why a waiting row was chosen as one of those most worth asking a person about (see `review.asking`)."""

from dqx_heal.model.reasons.reason import Reason


class MayFixOthers(Reason):
    kind: str = "may_fix_others"
    sentence = "your answer may also fix {rows:,} other rows: {in_common}"
    rows: int
    in_common: str  # names columns, and never a value
