"""Tries out candidate fixes: runs the real checks on the rows that they would give.

For a foreign key, it fetches the keys of the referenced table, which we call parents.
"""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import functions as F

from dqx_heal.healing.apply.cells import with_user_names
from dqx_heal.healing.view import DatasetView
from dqx_heal.judgement.sample import Failing
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.casts import from_text
from dqx_heal.lakehouse.text import BOOKKEEPING, misfits
from dqx_heal.model.base import TextRow
from dqx_heal.model.fields import patched
from dqx_heal.model.sql_quoting import literal
from dqx_heal.model.steps import Trim
from dqx_heal.model.violation import Signature
from dqx_heal.quality.checks import ERRORS

MAX_PARENTS = 5000  # of those that nearly equal a failing key
OTHER_PARENTS = 500  # any, to show which letter case the keys have
_KEY_SEPARATOR = "\x1f"


def failed_checks_of(view: DatasetView, rows: Sequence[TextRow]) -> list[dict[str, str | None]]:
    """Return, for each row, the row-level checks that its cells fail, each with the row's first error message.

    A row may have only some of the columns, so only rules on the columns that occur are run. One Spark query checks
    all the rows. In it, `case` is a row's index, and `unfit` has a violation for each text that fits no type.
    """
    rows = [_with_fields_set(view, row) for row in rows] if view.cells.fields else rows
    checks = view.checks
    present = {name for row in rows for name in row}
    slots = {name: slot for name, slot in view.cells.slots.items() if name in present}
    data = {slot: pa.array([row.get(name) for row in rows], pa.string()) for name, slot in slots.items()}
    texts = view.session().createDataFrame(pa.table({"case": range(len(rows)), **data}))
    unfit = misfits(lambda name: F.col(slots[name]), {name: checks.required_types[name] for name in slots})
    values = {
        name: from_text(F.col(slots[name]), kind) if name in slots else F.lit(None).cast(kind)
        for name, kind in view.types.items()
    }
    rules = [
        rule
        for rule in checks.blocking(contextual=False)
        if rule.function != "foreign_key" and present & set(checks.signatures[rule.signature_id].columns)
    ]
    checked = checks.apply(with_user_names(texts.withColumn("unfit", unfit), values, ["case", "unfit"]), rules)
    failed = checks.signature_ids(F.col(ERRORS))
    message = F.get(F.col(ERRORS)["message"], 0)
    results = (
        checked.select(f"{BOOKKEEPING}.*", failed.alias("failed"), message.alias("message")).toArrow().sort_by("case")
    )
    return [dict.fromkeys(row["failed"] + row["unfit"], row["message"]) for row in results.to_pylist()]


def _with_fields_set(view: DatasetView, row: TextRow) -> TextRow:
    """Return the row with each field, such as `address.zip`, written into its struct's cell."""
    fields = {name: text for name, text in row.items() if name in view.cells.fields}
    structs: TextRow = {view.cells.fields[name][0]: None for name in fields}
    return patched(structs | {name: text for name, text in row.items() if name not in fields}, fields)


def violations_of(view: DatasetView, rows: Sequence[TextRow]) -> list[frozenset[str]]:
    """Return, for each row, the signatures that it violates."""
    return [*map(frozenset, failed_checks_of(view, rows))]


def parents_near(view: DatasetView, signature: Signature, failing: Sequence[Failing]) -> set[tuple[str, ...]]:
    """Return the referenced keys that equal a failing one but for spacing and letter case, and some others."""
    arguments = signature.arguments
    name = arguments.get("ref_df_name")
    reference = view.checks.reference(name) if name else Table(arguments["ref_table"], view.session).read()
    parts = [F.expr(sql).cast("string").alias(f"p{index}") for index, sql in enumerate(arguments["ref_columns"])]
    parents = reference.select(*parts).dropna()
    folded = ", ".join(f"lower({Trim().sql(name)})" for name in parents.columns)
    failing_keys = set()
    for value in failing:
        key_parts = [Trim().text(value.cells[column] or "").lower() for column in signature.columns]
        failing_keys.add(_KEY_SEPARATOR.join(key_parts))
    listed = ", ".join(map(literal, sorted(failing_keys)))
    near = parents.where(f"concat_ws({literal(_KEY_SEPARATOR)}, {folded}) IN ({listed})")
    return set(map(tuple, near.distinct().limit(MAX_PARENTS).union(parents.limit(OTHER_PARENTS)).collect()))
