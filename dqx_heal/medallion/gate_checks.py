"""Running the approved checks on new rows, and choosing which version of each key goes to the target.

Several deliveries are checked in one pass of the gate (not a heal's pass), with the result that they would have had one
after another. Say the target has version 1 of a key, and no rule fails:

    Delivery   Brings              Meets as the current row  Result
    Monday     Version 3           Version 1                 It lands
    Tuesday    Another version 3   Monday's                  A duplicate, since it differs and neither is newer
    Wednesday  Version 2           Monday's                  No error, but it is older and does not land

A row *lands* if it goes to the target. Its *order* is a number that is greater for a newer version of its key, or null
if that is unknown. Its *content* is a hash of its values.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.apply.context_checks import with_target_rows
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.target import RAW
from dqx_heal.lakehouse.text import BOOKKEEPING, column, with_columns
from dqx_heal.medallion.cross_key_rules import is_compared, is_simple_uniqueness, unique_values
from dqx_heal.medallion.gate_errors import add_duplicate_error, add_row_errors
from dqx_heal.medallion.gate_rows import DELIVERY, KEY, KEY_IN_TARGET, LANDS, ORDER_IN_DOUBT, RowExpressions
from dqx_heal.medallion.repeated_keys import RepeatedKeys, key_hash
from dqx_heal.quality.checks import ERRORS, WARNINGS, ApprovedChecks
from dqx_heal.quality.rules import Rule

SPLIT_FROM_ROWS = 50_000  # below this, a second query plan costs more than ordering every row
_ORDER = "__heal_order"
_DELIVERY_MICROS = "__heal_arrival"  # DELIVERY as a number, for a window's range
_STORED = "__heal_stored"  # the target's row of this key, as a struct of `order` and `content`
_CURRENT = "__heal_current"  # the same for the row that the target would hold when this delivery arrives
_DUPLICATE = "__heal_duplicate"
_REPEATED = "__heal_repeated"
_HIDDEN_FROM_CHECKS = (RAW, DELIVERY, ORDER_IN_DOUBT)


@dataclass(frozen=True)
class GatePass:
    """One run of the checks over new rows.

    `cross_key_rules` compare rows of different keys, as a unique email does. If there are any, the caller must not
    give us two deliveries that share a key.
    """

    view: DatasetView
    checks: ApprovedChecks
    repeated_keys: RepeatedKeys
    cross_key_rules: Sequence[Rule]

    def check(self, rows: DataFrame, row_count: int) -> DataFrame:
        """Return the rows with ERRORS, WARNINGS, LANDS and KEY_IN_TARGET (the target has a row with this key)."""
        hashes = self.repeated_keys.hashes  # None if too many keys repeat to list them
        if hashes == []:  # no key repeats
            return self._check_lone_rows(rows)
        # Checking the repeated keys apart needs a list of them, enough rows to pay, and no rule that compares all rows.
        if hashes is None or row_count < SPLIT_FROM_ROWS or self.cross_key_rules:
            return self._check_versions(rows)
        hashed = rows.withColumn(KEY, key_hash(self.view, rows))
        is_repeated = F.expr(f"{KEY} IN ({', '.join(f'{number}L' for number in hashes)})")
        lone_rows = self._check_lone_rows(hashed.where(~is_repeated).drop(KEY))
        return lone_rows.unionByName(self._check_versions(hashed.where(is_repeated).drop(KEY)))

    @property
    def _expressions(self) -> RowExpressions:
        return RowExpressions(self.view.dataset, self.checks.types)

    @property
    def _same_key_rules(self) -> list[Rule]:
        """The uniqueness rules that only rows of one key can break."""
        return [rule for rule in self.checks.rules if is_simple_uniqueness(rule) and rule not in self.cross_key_rules]

    def _check_lone_rows(self, rows: DataFrame) -> DataFrame:
        """Check rows whose keys occur nowhere else, which needs no shuffle."""
        checked = self._apply_rules(rows, [rule for rule in self.checks.rules if rule not in self._same_key_rules])
        checked = add_row_errors(checked, self.view.dataset, self.checks)
        return self._select_results(checked, lands=F.col(ERRORS).isNull(), key_in_target=F.lit(False))

    def _check_versions(self, rows: DataFrame) -> DataFrame:
        """Check rows whose keys may repeat. The newest version without errors lands, if the target has none newer."""
        checked = self._apply_rules(rows, self.checks.rules)
        if self.repeated_keys.spans_deliveries:
            for rule in self._same_key_rules:
                checked = self._limit_to_own_delivery(checked, rule)
        checked = add_row_errors(checked, self.view.dataset, self.checks)
        checked = checked.withColumns(
            {KEY: self._expressions.key(), _ORDER: self._expressions.order(), _DELIVERY_MICROS: F.unix_micros(DELIVERY)}
        )
        checked = self._join_stored_rows(checked, rows)
        checked = checked.withColumn(_DUPLICATE, _is_duplicate_in_delivery())
        checked = checked.withColumn(_CURRENT, self._current_row())
        checked = add_duplicate_error(checked, self.view.dataset, F.col(_DUPLICATE) | self._clashes_with_current_row())
        return self._select_results(checked, lands=_is_last_to_land(), key_in_target=F.col(_STORED).isNotNull())

    def _select_results(self, checked: DataFrame, lands: Column, key_in_target: Column) -> DataFrame:
        cells = map(column, self.checks.types)
        return checked.select(
            *cells, RAW, DELIVERY, ERRORS, WARNINGS, lands.alias(LANDS), key_in_target.alias(KEY_IN_TARGET)
        )

    def _apply_rules(self, rows: DataFrame, rules: Sequence[Rule]) -> DataFrame:
        """Run DQX. Cross-key rules also see the target's rows, except those whose key is delivered again."""
        packed = rows.select(*map(column, self.checks.types), F.struct(*_HIDDEN_FROM_CHECKS).alias(BOOKKEEPING))
        if self.cross_key_rules and self.view.tables.target.exists():
            all_rows = with_target_rows(self.view, packed, rows.select(self._expressions.key().alias("key")))
            checked = self.checks.apply(all_rows, rules).where(F.col(BOOKKEEPING).isNotNull())
        else:
            checked = self.checks.apply(packed, rules)
        return checked.withColumns({name: F.col(BOOKKEEPING)[name] for name in _HIDDEN_FROM_CHECKS})

    def _limit_to_own_delivery(self, checked: DataFrame, rule: Rule) -> DataFrame:
        """Remove a uniqueness rule's error or warning from rows that only repeat a row of another delivery."""
        same_values = Window.partitionBy(DELIVERY, *unique_values(rule, self.checks.types))
        checked = checked.withColumn(_REPEATED, F.count_if(is_compared(rule, self.checks.types)).over(same_values) > 1)
        issues_column = ERRORS if rule.blocking else WARNINGS
        fingerprint = rule.dqx.rule_fingerprint
        remaining = F.filter(
            issues_column, lambda one: F.col(_REPEATED) | ~one["rule_fingerprint"].eqNullSafe(fingerprint)
        )
        checked = checked.withColumn(issues_column, remaining).drop(_REPEATED)
        return checked.withColumn(issues_column, F.when(F.size(issues_column) > 0, F.col(issues_column)))

    def _join_stored_rows(self, checked: DataFrame, rows: DataFrame) -> DataFrame:
        if not self.view.tables.target.exists():
            return checked.withColumn(_STORED, F.lit(None).cast("struct<order:decimal(38,9),content:string>"))
        expressions = self._expressions
        stored = self.view.target.rows_that_may_have_keys(rows.select(expressions.key().alias("key")))
        new_columns = {name: kind for name, kind in self.checks.types.items() if name not in stored.columns}
        stored = with_columns(stored, {name: F.lit(None).cast(kind) for name, kind in new_columns.items()})
        version = F.struct(expressions.order().alias("order"), expressions.content().alias("content"))
        return checked.join(
            stored.groupBy(expressions.key().alias(KEY)).agg(F.first(version).alias(_STORED)), KEY, "left"
        )

    def _current_row(self) -> Column:
        """The version that the target would hold after the earlier deliveries of this pass.

        Start from the target's row, or else from the first delivered one without errors. Only a greater order replaces
        it, so a row whose order is null is never replaced.
        """
        stored = F.col(_STORED)
        if not self.repeated_keys.spans_deliveries:
            return stored
        earlier = Window.partitionBy(KEY).orderBy(_DELIVERY_MICROS).rangeBetween(Window.unboundedPreceding, -1)
        can_land = F.col(ERRORS).isNull() & ~F.col(_DUPLICATE)
        version = F.struct(F.col(_ORDER).alias("order"), self._expressions.content().alias("content")).alias("version")
        # Structs compare field by field. `earliest` is the version of the first delivery. `newest` is the one with the
        # greatest order, and the minus gives a tie to the earlier delivery.
        earliest = F.min(F.when(can_land, F.struct(_DELIVERY_MICROS, version))).over(earlier)["version"]
        newest = F.max(F.when(can_land, F.struct(_ORDER, -F.col(_DELIVERY_MICROS), version))).over(earlier)["version"]
        first = F.coalesce(stored, earliest)
        return F.when(newest["order"] > first["order"], newest).otherwise(first)

    def _clashes_with_current_row(self) -> Column:
        """Whether the row differs from the target's, and neither is known to be newer."""
        current = F.col(_CURRENT)
        is_ordered = (F.col(_ORDER) != current["order"]).eqNullSafe(True)
        return current.isNotNull() & ~is_ordered & (self._expressions.content() != current["content"])


def _is_duplicate_in_delivery() -> Column:
    """Whether the row's own delivery has another row of its key that is neither older nor newer."""
    same_key = Window.partitionBy(KEY, _DELIVERY_MICROS)
    has_twin = F.count("*").over(Window.partitionBy(KEY, _DELIVERY_MICROS, _ORDER)) > 1
    cannot_be_ordered = (F.count("*").over(same_key) > 1) & F.max(F.col(_ORDER).isNull()).over(same_key)
    return has_twin | cannot_be_ordered


def _is_last_to_land() -> Column:
    """Whether this is the version that the target holds after all deliveries of the pass."""
    current = F.col(_CURRENT)
    is_newer = current.isNull() | (F.col(_ORDER) > current["order"]).eqNullSafe(True)
    would_land = F.col(ERRORS).isNull() & is_newer
    rank = F.struct(_DELIVERY_MICROS, _ORDER)
    return would_land & rank.eqNullSafe(F.max(F.when(would_land, rank)).over(Window.partitionBy(KEY)))
