"""Reading the target's rows that have the same keys as some rows of the queue. We call them stored rows."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.row_conditions import order_column
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.control.archive import slots
from dqx_heal.lakehouse.merge import fingerprint
from dqx_heal.lakehouse.text import Types, column, sort_number

# What a merge does with a row
INSERT = "insert"
UPDATE = "update"
UNCHANGED = "none"

STORED_FACTS = (
    "copies",  # the number of the target's rows that have the key
    "stored_hash",  # of the row's content, to compare with a `merged_hash`
    "stored_order",  # its `order_column` as a number, which is higher for a newer version. Null without that column
    "stored_identity",  # `stored_hash@stored_order`. An approval names the row by this
    "stored_print",  # a fingerprint, by which a MERGE sees that the row has not changed since it was read
)


def types_with_lineage(view: DatasetView) -> Types:
    """Return the target's columns and then the lineage columns, whether or not a merge has added those yet."""
    return {**view.target.types, **view.target.lineage}


def read_stored_rows(view: DatasetView, keys: DataFrame) -> DataFrame:
    """Return, for at least the keys in `keys.key`: the `key`, the target's row in slots, and the STORED_FACTS.

    If the target has a key several times, only one of those rows is returned.
    """
    target = view.target
    order = order_column(view)
    stored_order = sort_number(to_text(column(order), target.types[order]) if order else F.lit(None).cast("string"))

    def value(name: str) -> Column:
        return column(name) if name in target.schema.names else F.lit(None).cast(target.lineage[name])

    rows = target.rows_that_may_have_keys(keys).select(
        target.key_text().alias("key"),
        view.hash_of(column).alias("stored_hash"),
        stored_order.alias("stored_order"),
        F.expr(fingerprint(view.merged_types)).alias("stored_print"),
        *[value(name).alias(slot) for name, slot in slots(types_with_lineage(view)).items()],
    )
    same_key = Window.partitionBy("key").orderBy("stored_print")
    rows = rows.withColumns(
        {
            "copies": F.count("*").over(same_key.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)),
            "copy": F.row_number().over(same_key),
            "stored_identity": F.concat_ws("@", "stored_hash", F.col("stored_order").cast("string")),
        }
    )
    return rows.where("copy = 1").drop("copy")
