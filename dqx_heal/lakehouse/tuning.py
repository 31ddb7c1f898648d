"""Embedded Spark on small tables, where compiling a query takes longer than interpreting it."""

from pathlib import Path

from pyspark.sql import SparkSession

from dqx_heal.lakehouse.session import ADAPTS, is_connect

SMALL_BYTES = 3_000_000


def fit_to_size(spark: SparkSession, *locations: str) -> None:
    """A catalog table or a remote path counts as large."""
    if is_connect(spark) or spark.conf.get(ADAPTS, None) != "true":  # serverless refuses even to read a setting
        return
    files = (file for path in map(Path, locations) for file in (path, *path.rglob("*")) if file.is_file())
    small = all(name.startswith("/") for name in locations) and sum(f.stat().st_size for f in files) < SMALL_BYTES
    spark.conf.set("spark.sql.codegen.wholeStage", str(not small))
    spark.conf.set("spark.sql.codegen.factoryMode", "NO_CODEGEN" if small else "FALLBACK")
