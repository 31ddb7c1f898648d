"""The `_row_key` of a dataset that has no key of its own.

A row keeps its key when its file is saved again, so that the gate can tell which rows are new and which are gone.
To that end, its new rows are paired with its earlier ones. If `tea, tea, milk` is saved as `tea, tea, tea`, two rows
keep their keys, the third `tea` gets a fresh one, and `milk` is *lost*.

If a file lost rows, the setting `resaved_files` says what that means:

    correction    The same data, corrected. Paired rows keep their keys
    new_delivery  Another day's file under the same name. All its rows get fresh keys
    not set       We cannot tell, so the file is refused
"""

from collections.abc import Sequence
from datetime import datetime

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import Types, column, content_hash
from dqx_heal.medallion.contract import BRONZE_COLUMNS, SOURCE
from dqx_heal.medallion.deliveries import Intake
from dqx_heal.medallion.gate_rows import DELIVERY, as_previous_content, from_micros, in_deliveries
from dqx_heal.medallion.ingest_records import Delivery
from dqx_heal.medallion.silver import cast_cells, delivered_texts, without_non_data_lines
from dqx_heal.settings.dataset import ROW_KEY

_KEY_LENGTH = 24
_OLD_KEY = "__heal_old_key"
_IS_OLD = "__heal_is_old"


def add_row_keys(view: DatasetView, intake: Intake, rows: DataFrame) -> DataFrame:
    """Add `_row_key` to new Bronze rows. Refuses a file whose earlier rows changed, unless a setting says why."""
    resaved = [delivery for delivery in intake.deliveries if delivery.previous]
    rows = _add_fresh_keys(rows, resaved)
    if not resaved:
        return rows
    pairs = _pair_with_previous_rows(view, rows, resaved, intake.contract.storable_types)
    lost_by_delivery = _count_lost_rows(pairs)
    if view.dataset.resaved_files != "correction":  # only a correction can lose rows and still inherit keys
        pairs = pairs.where(~in_deliveries(lost_by_delivery, DELIVERY))
    if view.dataset.resaved_files == "new_delivery":
        intake.deliveries = [
            delivery.model_copy(update={"is_another_day": delivery.ingested_at in lost_by_delivery})
            for delivery in intake.deliveries
        ]
    refused = _refuse_unexplained_losses(view, intake, resaved, lost_by_delivery)
    return _inherit_old_keys(rows.where(~in_deliveries(refused)), pairs)


def _refuse_unexplained_losses(
    view: DatasetView, intake: Intake, resaved: Sequence[Delivery], lost_by_delivery: dict[datetime, int]
) -> list[datetime]:
    """Refuse the files that lost rows, unless `resaved_files` says what that means. Return their `ingested_at`."""
    refused = []
    for delivery in resaved:
        # The setting does not cover a file that we only guess to be an earlier one, as `day1.xlsx` after `day1.csv`.
        is_unexplained = view.dataset.resaved_files is None or delivery.place_is_guess
        if delivery.ingested_at in lost_by_delivery and is_unexplained:
            intake.refuse(delivery, _describe_refusal(delivery, lost_by_delivery[delivery.ingested_at]))
            refused.append(delivery.ingested_at)
    return refused


def _inherit_old_keys(rows: DataFrame, pairs: DataFrame) -> DataFrame:
    """Give each row that has an earlier partner that partner's key."""
    complete_pairs = pairs.dropna()
    old_keys = complete_pairs.withColumnRenamed(DELIVERY, INGESTED_AT)
    keyed = rows.join(old_keys, [INGESTED_AT, ROW_KEY], "left")
    return keyed.withColumn(ROW_KEY, F.coalesce(_OLD_KEY, ROW_KEY)).select(*map(column, rows.columns))


def _describe_refusal(delivery: Delivery, lost_rows: int) -> str:
    if delivery.place_is_guess:
        return (
            f"an earlier file has the same name with another extension, and this one lacks {lost_rows} of its rows. "
            "If it corrects that file, save it in that file's format. If it holds other rows, give it another name."
        )
    return (
        f"{lost_rows} of the rows that it had before changed or went, and the dataset has no `key` to tell why. "
        "If the file was corrected, set `resaved_files: correction`, and its rows will replace its earlier ones. "
        "If it is another day's file under the same name, set `resaved_files: new_delivery`, and they will be added."
    )


def _add_fresh_keys(rows: DataFrame, resaved: Sequence[Delivery]) -> DataFrame:
    """Key each row by its file's name, its cells and its number among equal rows.

    In a file that was saved again, the time counts too, so that no key of its earlier rows is given out twice.
    """
    cells = [name for name in rows.columns if name not in BRONZE_COLUMNS]
    content = content_hash(column, [SOURCE, *cells])
    timed_content = F.md5(F.concat(content, F.unix_micros(INGESTED_AT).cast("string")))
    is_resaved = in_deliveries([delivery.ingested_at for delivery in resaved])
    rows = rows.withColumn(ROW_KEY, F.substring(F.when(is_resaved, timed_content).otherwise(content), 1, _KEY_LENGTH))
    ordinal = F.row_number().over(Window.partitionBy(ROW_KEY).orderBy(ROW_KEY))
    return rows.withColumn(ROW_KEY, F.concat_ws("-", ROW_KEY, ordinal.cast("string")))


def _pair_with_previous_rows(
    view: DatasetView, rows: DataFrame, resaved: Sequence[Delivery], contract: Types
) -> DataFrame:
    """Return DELIVERY, ROW_KEY and _OLD_KEY for each pair of equal rows. A row without a partner has one key null.

    Rows pair up by their text first, since more rows can change how a date or number is read. The rest pair up by
    their typed values, so that `3.50` saved as `3.5` is the same row.
    """
    both = _hash_old_and_new_rows(view, rows, resaved, contract)
    both = both.withColumn("by_text", _has_partner_with_same_text())
    both = both.withColumn("content", F.when(F.col("by_text"), F.col("text")).otherwise(F.col("typed")))
    # Among equal rows, the first new one pairs with the first old one, and so on.
    same_content = [DELIVERY, "by_text", "content"]
    both = both.withColumn("ordinal", F.row_number().over(Window.partitionBy(*same_content, "is_old").orderBy(ROW_KEY)))
    pairs = both.groupBy(*same_content, "ordinal").agg(
        F.max(F.when(~F.col("is_old"), F.col(ROW_KEY))).alias(ROW_KEY),
        F.max(F.when(F.col("is_old"), F.col(ROW_KEY))).alias(_OLD_KEY),
    )
    return pairs.select(DELIVERY, ROW_KEY, _OLD_KEY)


def _hash_old_and_new_rows(
    view: DatasetView, rows: DataFrame, resaved: Sequence[Delivery], contract: Types
) -> DataFrame:
    """Return DELIVERY, ROW_KEY, `is_old`, and the hashes `text` and `typed`, for both contents of each file."""
    new_rows = rows.where(in_deliveries([delivery.ingested_at for delivery in resaved]))
    new_rows = new_rows.withColumns({DELIVERY: F.col(INGESTED_AT), _IS_OLD: F.lit(False)})
    old_rows = as_previous_content(view.tables.bronze.read(), resaved).withColumn(_IS_OLD, F.lit(True))
    both = without_non_data_lines(new_rows.unionByName(old_rows, allowMissingColumns=True))
    texts = delivered_texts(both, contract)
    values = cast_cells(both, contract)
    typed_texts = [F.coalesce(to_text(values[name], kind), texts[name]) for name, kind in contract.items()]
    return both.select(
        DELIVERY,
        ROW_KEY,
        F.col(_IS_OLD).alias("is_old"),
        F.md5(F.to_json(F.array(*texts.values()))).alias("text"),
        F.md5(F.to_json(F.array(*typed_texts))).alias("typed"),
    )


def _has_partner_with_same_text() -> Column:
    """Tell whether a row pairs up by its text. Of three new rows and two old ones with one text, two of each do."""
    same_text = Window.partitionBy(DELIVERY, "text")
    pair_count = F.least(F.count_if("is_old").over(same_text), F.count_if(~F.col("is_old")).over(same_text))
    ordinal = F.row_number().over(Window.partitionBy(DELIVERY, "text", "is_old").orderBy(ROW_KEY))
    return ordinal <= pair_count


def _count_lost_rows(pairs: DataFrame) -> dict[datetime, int]:
    """Return how many of its earlier rows each file lacks, by its `ingested_at`, for the files that lack any."""
    counts = pairs.where(F.col(ROW_KEY).isNull()).groupBy(F.unix_micros(DELIVERY)).count().collect()
    return {from_micros(micros): count for micros, count in counts}
