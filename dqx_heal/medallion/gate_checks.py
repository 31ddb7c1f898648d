"""Running the approved checks on a delivery, once, with the violations that we add to DQX's."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.context_checks import in_context
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.casts import from_text, to_text
from dqx_heal.lakehouse.target import INGESTED_AT, RAW
from dqx_heal.lakehouse.text import BOOK, column, content_hash, key_text, position
from dqx_heal.model.violation import DUPLICATE_KEY, TYPE_FUNCTION, type_rule
from dqx_heal.quality.checks import ERRORS, WARNINGS, ApprovedChecks, own_result

LANDS, REPLACES = "__heal_lands", "__heal_replaces"


class _Rows:
    """Expressions over typed rows of the target's shape."""

    def __init__(self, view: DatasetView, checks: ApprovedChecks) -> None:
        self.types, self.dataset = checks.types, view.dataset

    def text(self, name: str) -> Column:
        return to_text(column(name), self.types[name])

    def key(self) -> Column:
        return key_text(self.text, {name: self.types[name] for name in self.dataset.key})

    def order(self) -> Column:
        return position(self.text(self.dataset.sequence_by or INGESTED_AT))

    def content(self) -> Column:
        return content_hash(self.text, set(self.types) - {INGESTED_AT})


def _stored(view: DatasetView, of: _Rows, rows: DataFrame) -> DataFrame:
    stored = view.target.near(rows.select(of.key().alias("key")))
    missing = {name: F.lit(None).cast(kind) for name, kind in of.types.items() if name not in stored.columns}
    facts = F.struct(of.order().alias("order"), of.content().alias("content"))
    return stored.withColumns(missing).groupBy(of.key().alias("__heal_key")).agg(F.first(facts).alias("__heal_stored"))


def checked_delivery(view: DatasetView, rows: DataFrame, checks: ApprovedChecks) -> DataFrame:
    """The rows with ERRORS and WARNINGS. LANDS marks those that go to the target, REPLACES those that update it."""
    of, has_target = _Rows(view, checks), view.tables.target.exists()
    packed = rows.withColumn(BOOK, F.struct(RAW)).drop(RAW)
    if has_target and not checks.needs_only_the_key(checks.rules):
        packed = in_context(view, packed, rows.select(of.key().alias("key")))
    checked = checks.apply(packed, checks.rules).where(F.col(BOOK).isNotNull())
    checked = checked.withColumns({RAW: F.col(BOOK)[RAW], "__heal_key": of.key()})
    if has_target:
        checked = checked.join(_stored(view, of, rows), "__heal_key", "left")
    else:
        checked = checked.withColumn("__heal_stored", F.lit(None).cast("struct<order:decimal(38,9),content:string>"))
    checked = checked.withColumn(ERRORS, _with_own_errors(of, checks))
    clean, stored = F.col(ERRORS).isNull(), F.col("__heal_stored")
    newest = F.max(F.when(clean, of.order())).over(Window.partitionBy("__heal_key"))
    lands = clean & of.order().eqNullSafe(newest) & (stored.isNull() | (of.order() > stored["order"])).eqNullSafe(True)
    return checked.select(
        *map(column, rows.columns), ERRORS, WARNINGS, lands.alias(LANDS), stored.isNotNull().alias(REPLACES)
    )


def _with_own_errors(of: _Rows, checks: ApprovedChecks) -> Column:
    own = []
    for name, kind in checks.required_types.items():
        implied = kind != checks.types[name]
        unfit = (
            column(name).isNotNull() & from_text(column(name), kind).isNull()
            if implied
            else F.col(RAW)[name].isNotNull()
        )
        if kind.typeName() != "string":
            message = f"Value in Column '{name}' is not a {kind.simpleString()}"
            own.append(F.when(unfit, own_result(type_rule(name), TYPE_FUNCTION, [name], message)))
    message = "Another row has this key, and neither is a newer version"
    own.append(F.when(_is_duplicate(of), own_result(DUPLICATE_KEY, "is_unique", list(checks.key), message)))
    errors = F.concat(F.coalesce(ERRORS, F.array()), F.array_compact(F.array(*own)))
    return F.when(F.size(errors) > 0, errors)


def _is_duplicate(of: _Rows) -> Column:
    """Within the delivery, or against the target's row. DQX's own `is_unique` on the key says it first."""
    same_key, stored, order = Window.partitionBy("__heal_key"), F.col("__heal_stored"), of.order()
    twins = F.count("*").over(Window.partitionBy("__heal_key", order)) > 1
    unordered = (F.count("*").over(same_key) > 1) & F.max(order.isNull()).over(same_key)
    keyless = F.coalesce(*[of.text(name) for name in of.dataset.key]).isNull()
    versions = (order != stored["order"]).eqNullSafe(True) & ~keyless
    clashes = stored.isNotNull() & ~versions & (of.content() != stored["content"])
    said = F.exists(ERRORS, lambda result: result["function"] == "is_unique").eqNullSafe(True)
    unreadable = F.arrays_overlap(F.map_keys(RAW), F.lit(list(of.dataset.key))).eqNullSafe(True)
    return (twins | unordered | clashes) & ~said & ~unreadable
