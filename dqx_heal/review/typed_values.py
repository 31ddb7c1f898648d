"""Checks a value that a person typed against the rules that can be evaluated without Spark.

It refuses only values that are sure to fail. A value that passes here still faces all the checks in the heal.
"""

import re
from collections.abc import Collection
from datetime import date
from decimal import Decimal, InvalidOperation

from dqx_heal.healing.settle.snapshot import RuleForReview, Snapshot
from dqx_heal.model.patterns import first_match, is_short, require_safe_regex
from dqx_heal.model.violation import TYPE_FUNCTION

_NEED_A_VALUE = ("is_not_null", "is_not_null_and_not_empty", "is_not_null_and_is_in_list")
_LIMITS = {  # by check function: the arguments that hold its lower and its upper limit
    "is_in_range": ("min_limit", "max_limit"),
    "is_not_less_than": ("limit", None),
    "is_not_greater_than": (None, "limit"),
}


def broken_rule(
    snapshot: Snapshot, column: str, text: str | None, violations: Collection[str] = ()
) -> RuleForReview | None:
    """Return a rule that the text would break in this column, if we can tell.

    A rule with a filter counts only if it is among the row's `violations`, since we cannot run the filter.
    """
    for signature, rule in snapshot.rules.items():
        applies = rule.read == (column,) and (not rule.has_filter or signature in violations)
        if applies and _breaks(rule, text):
            return rule
    return None


def limit_arguments(rule: RuleForReview) -> tuple[str | None, str | None]:
    """Return the names of the arguments that hold a rule's lower and upper limit."""
    return _LIMITS.get(rule.function, (None, None))


def as_decimal(value: object) -> Decimal | None:
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _breaks(rule: RuleForReview, text: str | None) -> bool:
    if text is None:
        return rule.function in _NEED_A_VALUE
    if rule.function == TYPE_FUNCTION:
        return _does_not_fit_type(str(rule.arguments["type"]), text.strip())
    if rule.allowed_is_complete:
        return not _is_listed(rule, text)
    if rule.function == "regex_match":
        return _fails_pattern(rule, text)
    return _is_out_of_range(rule, text)


def _does_not_fit_type(sql_type: str, text: str) -> bool:
    number = as_decimal(text)
    if re.fullmatch("(tiny|small|big)?int", sql_type):
        return number is None or number != number.to_integral_value()
    if decimal := re.fullmatch(r"decimal\(\d+,(\d+)\)", sql_type):
        shifted = None if number is None else number.scaleb(int(decimal[1]))  # with scale 2, 1.234 gives 123.4
        return shifted is None or shifted != shifted.to_integral_value()
    if sql_type in ("float", "double"):
        return number is None and text.lstrip("+-").lower() not in ("nan", "inf", "infinity")
    if sql_type == "date" or sql_type.startswith("timestamp"):
        return not _starts_with_a_day(text)
    return sql_type == "boolean" and text.lower() not in "true false t f yes no y n 1 0".split()


def _starts_with_a_day(text: str) -> bool:
    day = re.match(r"(\d{4})-(\d\d?)-(\d\d?)\b", text)
    try:
        return bool(day and date(*map(int, day.groups())))
    except ValueError:
        return False


def _is_listed(rule: RuleForReview, text: str) -> bool:
    if rule.arguments.get("case_sensitive") is False:
        return text.lower() in map(str.lower, rule.allowed)
    number = as_decimal(text) if rule.lists_numbers else None
    return text in rule.allowed or (number is not None and number in map(as_decimal, rule.allowed))


def _fails_pattern(rule: RuleForReview, text: str) -> bool:
    try:
        pattern = require_safe_regex(str(rule.arguments.get("regex")))
    except ValueError:  # Python and Java may read it differently
        return False
    must_not_match = bool(rule.arguments.get("negate"))
    return is_short(text) and bool(first_match(pattern, text)) == must_not_match


def _is_out_of_range(rule: RuleForReview, text: str) -> bool:
    number = as_decimal(text)
    lower, upper = (as_decimal(rule.arguments.get(name or "")) for name in limit_arguments(rule))
    if number is None:
        return False
    return (lower is not None and number < lower) or (upper is not None and number > upper)
