"""Embedded Spark on small tables, where compiling or replanning a query takes longer than running it."""

from pyspark.sql import SparkSession

from dqx_heal.lakehouse.session import ADAPTS, is_connect, smaller_than

SMALL_BYTES = 3_000_000


def fit_to_size(spark: SparkSession, *locations: str) -> None:
    if is_connect(spark) or spark.conf.get(ADAPTS, None) != "true":  # serverless refuses even to read a setting
        return
    small = smaller_than(SMALL_BYTES, locations)
    spark.conf.set("spark.sql.adaptive.enabled", str(not small))
    spark.conf.set("spark.sql.codegen.wholeStage", str(not small))
    spark.conf.set("spark.sql.codegen.factoryMode", "NO_CODEGEN" if small else "FALLBACK")
