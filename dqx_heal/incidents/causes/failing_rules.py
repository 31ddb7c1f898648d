"""Finds a rule that fails far more than usual, and what its failing rows have in common.

`basis.profile` describes a sample of the delivery, and `usual` are the profiles of earlier, ordinary deliveries. A rise
must be both significant (`is_surprising`, corrected for testing each rule) and large (FAR_MORE). A profile with
`flagged_rows_only` comes from an adopted quarantine, which lacks the rows that passed.
"""

from statistics import fmean

from dqx_heal.incidents.causes.changed_values import MIN_KNOWN_SHARE, usual_known_share
from dqx_heal.incidents.causes.comparison_basis import Basis, rule_subject
from dqx_heal.incidents.delivery_profile import Profile, SharedValue
from dqx_heal.incidents.incident import Finding
from dqx_heal.incidents.surprise import Figure
from dqx_heal.model.reasons.delivery_changes import FailingExample, FailingRowsShare, RuleFailsMore, RuleFailsMoreRows
from dqx_heal.model.reasons.reason import Cell, Reason

FAR_MORE = 3  # times the usual failures, or the usual odds of failing
MIN_FAILURES = 5  # in the sample


def find_failing_rule(basis: Basis, name: str) -> Finding | None:
    """Compare a rule's failures with earlier deliveries.

    Only those checked by the same version of the rule count, since a tightened rule is no fault of the source.
    """
    profile = basis.profile
    rule = profile.rules[name]
    if rule.failures < MIN_FAILURES:
        return None
    usual = [
        past
        for past in basis.usual(rule_subject(name))
        if name in past.rules and past.rules[name].fingerprint == rule.fingerprint
    ]
    compare = _compare_counts if profile.flagged_rows_only else _compare_shares
    rise = compare(basis, name, usual)
    if rise is None:
        return None
    reasons = [rise]
    if shared := _telling_value(basis, name):
        value = Cell(column=shared.column, value=shared.value)
        reasons.append(FailingRowsShare(column=shared.column, value=value, share=shared.share))
    if rule.columns:
        reasons.append(FailingExample(column=rule.columns[0], value=Cell(column=rule.columns[0], value=rule.example)))
    return Finding(
        kind="rule",
        columns=rule.columns,
        rules=(name,),
        share=_failing_share(profile, name),
        reasons=tuple(reasons),
        marks=(name,),  # a later finding about this rule is the same change
        # Findings with one `group` have one cause: their failing rows share a value, or mostly the same rows fail
        # them. In that case each takes the first of the rules' names.
        group=f"{shared.column}={shared.value}" if shared else min([name, *rule.fails_with]),
    )


def _failing_share(profile: Profile, name: str) -> float:
    return profile.rules[name].failures / profile.sampled


def _compare_shares(basis: Basis, name: str, usual: list[Profile]) -> Reason | None:
    figure, *history = [Figure.of_share(_failing_share(each, name), each.sampled) for each in (basis.profile, *usual)]
    if not basis.is_surprising(figure, history, among=len(basis.profile.rules)):
        return None
    share = _failing_share(basis.profile, name)
    usual_share = fmean(_failing_share(past, name) for past in usual)
    # Compare odds, not shares, so that a rule that usually fails half the rows can still fail far more: 75% or above.
    is_far_more = share > usual_share and share * (1 - usual_share) >= FAR_MORE * usual_share * (1 - share)
    return RuleFailsMore(rule=name, share=share, usual_share=usual_share) if is_far_more else None


def _compare_counts(basis: Basis, name: str, usual: list[Profile]) -> Reason | None:
    """Compare the numbers of failing rows, for profiles that have no share of all rows."""
    rows, *usual_rows = [_failing_share(each, name) * each.rows for each in (basis.profile, *usual)]
    history = [*map(Figure.of_rare_count, usual_rows)]
    if not basis.is_surprising(Figure.of_rare_count(rows), history, among=len(basis.profile.rules)):
        return None
    is_far_more = rows >= FAR_MORE * fmean(usual_rows)
    return RuleFailsMoreRows(rule=name, rows=round(rows), usual_rows=round(fmean(usual_rows))) if is_far_more else None


def _telling_value(basis: Basis, name: str) -> SharedValue | None:
    """Return a value that most failing rows have, and that is at most half as frequent among other rows."""
    profile = basis.profile
    other_rows = profile.sampled - profile.rules[name].failures
    if not profile.flagged_rows_only and other_rows < MIN_FAILURES:  # too few to compare with
        return None
    for shared in profile.rules[name].shared:
        elsewhere = shared.share_elsewhere
        if profile.flagged_rows_only:
            # With no sound rows to compare with, earlier deliveries stand in, for columns whose values recur.
            usual = [past for past in basis.usual_columns(shared.column) if past.filled]
            if not usual or usual_known_share(usual) < MIN_KNOWN_SHARE:
                continue
            elsewhere = fmean(past.values.get(shared.value, 0) / past.filled for past in usual)
        if elsewhere <= shared.share / 2:
            return shared
    return None
