"""The app's words for statuses, decisions, causes and refusals. It speaks to people who are not engineers."""

from collections.abc import Mapping, Sequence

from dqx_heal.errors import HealError
from dqx_heal.healing.settle.snapshot import Cause, RuleForReview
from dqx_heal.model import violation
from dqx_heal.model.decision import APPROVE, EDIT, FIX, REJECT, RETRY
from dqx_heal.model.rule_wording import counted, listed
from dqx_heal.model.status import ESCALATED, HELD, MERGED, PENDING, REJECTED, SUPERSEDED
from dqx_heal.review.conflicts import AlreadyDecided, BeingAppliedError, RowsChangedError
from dqx_heal.review.decisions import AlreadyDecidedError

NOT_YET = "Nothing changes until you apply your decisions."
ASKED_AGAIN = "If a later file has the same problem, we ask again."

STATUSES = {
    MERGED: "added",
    REJECTED: "left out",
    SUPERSEDED: "replaced by another row",
    HELD: "needs you",
    ESCALATED: "needs you",
    PENDING: "being checked",
    violation.UNDONE: "taken out again",
}
_COUNTED_FIRST = (MERGED, violation.UNDONE, REJECTED, SUPERSEDED, PENDING)
ACTIONS = {APPROVE: "accepted", REJECT: "left out", RETRY: "started over", FIX: "corrected", EDIT: "corrected"}
SOURCES = {
    "playbook": "Fixed by a standing rule",
    "person": "Fixed as a person taught us",
    "model": "Fixed by the AI model",
}

# The label of the button that accepts a row as it is, for the causes where that means something.
APPROVE_LABELS = dict.fromkeys(violation.OVERWRITING_OR_RESTORING, "Replace the stored row") | {
    violation.UNDONE: "Add it again",
    violation.DELETED_FROM_TARGET: "Add it again",
}
_WHY = {
    violation.UNDONE: "Someone took these rows back out of the table.",
    violation.ORDER_UNKNOWN: "The table has a row with the same key, and we cannot tell which is newer.",
    violation.UPDATE_NEEDS_APPROVAL: "The table has an older row with the same key.",
    violation.DELETED_FROM_TARGET: "Someone deleted the row with this key from the table.",
    violation.KEY_MISSING: "Nothing says which row this is.",
    violation.KEY_TAKEN: "The corrected key belongs to another row.",
    violation.LEFT_FILTER: "The fix would only make the rule skip this row.",
    violation.STALE_TRANSFORM: "A fix changed a value from which another was computed. Correct that one by hand.",
}


def why_rows_wait(signature: str, rule: RuleForReview, have_a_fix: bool) -> str:
    if signature in _WHY:
        return _WHY[signature]
    if have_a_fix:
        return "We have a fix, but need your go-ahead."
    if rule.is_uniqueness:
        return "Please choose which row to keep."
    return "We are not sure enough of the right value."


def why_cause_waits(cause: Cause, rule: RuleForReview) -> str:
    return why_rows_wait(cause.signature, rule, have_a_fix=cause.held == cause.rows)


def describe_counts(counts: Mapping[str, int]) -> str:
    """Return one sentence on rows by status, such as "324 added, 12 left out, 728 still need you."."""
    settled = [f"{counts[status]:,} {STATUSES[status]}" for status in _COUNTED_FIRST if counts.get(status)]
    waiting = counts.get(HELD, 0) + counts.get(ESCALATED, 0)
    rest = f"{waiting:,} still {'needs' if waiting == 1 else 'need'} you" if waiting else "none needs you"
    if counts.get(PENDING) and not waiting:
        return ", ".join(settled) + "."
    return ", ".join([*settled, rest]) + "."


def describe_earlier(decisions: Sequence[AlreadyDecided]) -> str:
    """Say who decided first, as in "ann has already corrected 3 rows"."""
    return listed([f"{each.who} has already {ACTIONS[each.action]} {counted(each.rows)}" for each in decisions], "and")


def describe_refusal(error: HealError) -> str:
    if isinstance(error, AlreadyDecidedError):
        return f"{describe_earlier(error.already_decided)}, so none is left. Nothing was saved."
    if isinstance(error, BeingAppliedError):
        did = f"{error.earlier['who']} has already {ACTIONS[error.earlier['action']]} some of these rows"
        return f"{did}, and that is being applied now. Yours was not saved."
    if isinstance(error, RowsChangedError):
        return "These rows have changed since you saw them, so nothing was saved. This page shows them as they are now."
    return str(error)
