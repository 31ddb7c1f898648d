"""Source files: finding them, telling them apart, and reading one into Spark."""

import hashlib
import re
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from dqx_heal.errors import SourceError, first_line
from dqx_heal.lakehouse.control import Session
from dqx_heal.lakehouse.text import Types, from_arrow, types_of
from dqx_heal.model.sql import quoted
from dqx_heal.sources.csv_files import read_csv

FORMATS = {".csv": "csv", ".tsv": "csv", ".txt": "csv", ".parquet": "parquet"}
FORMATS |= {".json": "json", ".jsonl": "json", ".ndjson": "json"}


def format_of(path: str) -> str | None:
    return FORMATS.get(PurePosixPath(path).suffix.lower())


@dataclass(frozen=True)
class File:
    path: str
    digest: str


def list_files(source: str, session: Session) -> list[File]:
    """The files at or under `source`, in the natural order of their names. Hidden files are left out."""
    files = (
        _local_files(Path(source)) if ":/" not in source and Path(source).exists() else _spark_files(source, session)
    )
    for file in files:
        if not format_of(file.path):
            raise SourceError(f"{file.path}: cannot read this kind of file. Known: {' '.join(FORMATS)}.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda m: m[0].zfill(20), file.path))


def _local_files(source: Path) -> list[File]:
    def digest(path: Path) -> str:
        with path.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()[:32]

    below = [p for p in source.rglob("*") if not any(part[0] in "._~" for part in p.relative_to(source).parts)]
    return [File(str(path), digest(path)) for path in [source, *below] if path.is_file()]


def _spark_files(source: str, session: Session) -> list[File]:
    try:
        found = session().read.format("binaryFile").option("recursiveFileLookup", True).load(source)
        return [File(*row) for row in found.select("path", F.concat_ws("@", "length", "modificationTime")).collect()]
    except PySparkException as error:
        raise SourceError(f"Cannot read the source {source}: {first_line(error)}") from error


def read_file(
    spark: SparkSession, path: str, encoding: str, expected: Collection[str], spool: Path | None = None
) -> tuple[DataFrame, Types]:
    """A file's rows, and the types that the file itself gives them.

    With a `spool` folder that Spark's workers can see, CSV rows go through it instead of through memory.
    """
    try:
        if format_of(path) == "json":
            return _json(spark, path, encoding)
        rows = _csv(spark, path, encoding, expected, spool) if format_of(path) == "csv" else spark.read.parquet(path)
        return rows, types_of(rows.schema)
    except PySparkException as error:
        raise SourceError(f"{path} is malformed: {first_line(error)}") from error


def _json(spark: SparkSession, path: str, encoding: str) -> tuple[DataFrame, Types]:
    """Scalars are read as text, so that a value of another type is kept and not nulled."""
    first = spark.read.text(path).where("trim(value) != ''").head()
    one_per_line = not path.lower().endswith(".json") or bool(first and re.match(r"\W?\s*\{.*\}\s*$", first[0]))
    reader = spark.read.options(mode="FAILFAST", multiLine=not one_per_line)
    if encoding.lower() != "utf-8":
        reader = reader.option("encoding", encoding)
    types = types_of(reader.json(path).schema)
    as_text = ", ".join(f"{quoted(name)} STRING" for name in types)
    if not types:
        raise SourceError(f"{path} is empty.")
    return reader.schema(as_text).json(path), types


def _csv(spark: SparkSession, path: str, encoding: str, expected: Collection[str], spool: Path | None) -> DataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(path)
        if not file.is_file():
            file = Path(scratch, file.name)
            file.write_bytes(spark.read.format("binaryFile").load(path).collect()[0]["content"])
        with read_csv(file, encoding, expected, path) as rows:
            if spool is None or file.stat().st_size < 1_000_000:
                return from_arrow(spark, rows.to_arrow_table())
            spooled = str(spool / f"{hashlib.sha256(path.encode()).hexdigest()}.parquet")
            rows.write_parquet(spooled)
            return spark.read.parquet(spooled)
