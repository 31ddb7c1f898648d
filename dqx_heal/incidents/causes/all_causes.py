"""Runs every test on one delivery. A changed column gets only the first cause that fits it."""

from statistics import median, quantiles

from dqx_heal.incidents.causes.changed_scale import find_changed_scale
from dqx_heal.incidents.causes.changed_values import (
    find_changed_categories,
    find_changed_format,
    find_default_value,
    find_emptied_column,
    find_renamed_category,
)
from dqx_heal.incidents.causes.comparison_basis import SIZE, Basis
from dqx_heal.incidents.causes.failing_rules import find_failing_rule
from dqx_heal.incidents.causes.moved_columns import find_moved_columns
from dqx_heal.incidents.delivery_profile import MIN_VALUES, NEARLY_ALL
from dqx_heal.incidents.incident import Finding
from dqx_heal.incidents.surprise import Figure
from dqx_heal.model.reasons.delivery_changes import FailingExample, SizeChanged

FAR_FROM_USUAL = 3  # the factor by which a size must lie outside the usual quartiles; a quiet week is no incident
_COLUMN_CAUSES = (
    find_emptied_column,
    find_default_value,
    find_changed_scale,
    find_renamed_category,
    find_changed_format,
    find_changed_categories,
)


def find_changes(basis: Basis) -> list[Finding]:
    """Return what has changed in the delivery's values, and in how they fare under the rules."""
    profile = basis.profile
    if profile.sampled < MIN_VALUES:
        return []
    findings = find_moved_columns(basis)
    moved = {column for finding in findings for column in finding.columns}
    for name in profile.columns:
        if name in moved:
            continue
        for find_cause in _COLUMN_CAUSES:
            if cause := find_cause(basis, name):
                findings.append(cause)
                break
    rule_findings = [find_failing_rule(basis, name) for name in profile.rules]
    findings = _explain_failing_rules(findings, [finding for finding in rule_findings if finding])
    if profile.flagged_rows_only:
        # Flagged rows are no fair sample: when one fault stops, the share of every other one rises.
        return [finding for finding in findings if finding.rules or _touches_every_row(finding)]
    return findings


def find_changed_size(basis: Basis) -> Finding | None:
    rows = basis.profile.rows
    usual = [past.rows for past in basis.usual(SIZE)]
    if not basis.is_surprising(Figure.of_count(rows), [*map(Figure.of_count, usual)], among=1):
        return None
    small, _, large = quantiles(usual)
    if small / FAR_FROM_USUAL < rows < large * FAR_FROM_USUAL:
        return None
    usual_rows = round(median(usual))
    direction = "larger" if rows > usual_rows else "smaller"
    reason = SizeChanged(direction=direction, rows=rows, usual_rows=usual_rows)
    return Finding(kind="size", share=0, reasons=(reason,), marks=(direction,))


def _touches_every_row(finding: Finding) -> bool:
    return finding.share >= NEARLY_ALL


def _explain_failing_rules(changes: list[Finding], failing: list[Finding]) -> list[Finding]:
    """Add each failing rule to the change in its columns. One that has no such change is a finding of its own."""
    changes = list(changes)
    unexplained = []
    for failed in failing:
        index = next((index for index, change in enumerate(changes) if set(change.columns) & set(failed.columns)), None)
        if index is None:
            unexplained.append(failed)
            continue
        change = changes[index]
        reasons = [reason for reason in failed.reasons if not isinstance(reason, FailingExample)]
        # Every rule is listed, but only the first is described.
        changes[index] = change.model_copy(
            update={
                "rules": change.rules + failed.rules,
                "reasons": change.reasons if change.rules else (*change.reasons, *reasons),
            }
        )
    # If the rows of a new category, such as a new shop, fail a rule, keep only the rule's finding. It names the shop.
    named = {failed.group for failed in unexplained}
    changes = [change for change in changes if not _is_new_category_among(change, named)]
    return changes + unexplained


def _is_new_category_among(finding: Finding, shared_values: set[str]) -> bool:
    """Whether the finding's commonest new value is one that failing rows share. Those are written `shop=Leeds`."""
    return finding.kind == "new_category" and f"{finding.columns[0]}={finding.marks[0]}" in shared_values
