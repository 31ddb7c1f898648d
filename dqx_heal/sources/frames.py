"""The parts of reading files that need Spark: fetching files that only it can reach, and handing it the rows."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from dqx_heal.errors import SourceError, first_line
from dqx_heal.lakehouse.control.dataset_tables import Session
from dqx_heal.lakehouse.text import from_arrow
from dqx_heal.settings import volumes
from dqx_heal.sources.batches import ReadOptions
from dqx_heal.sources.files import File, digest_of, in_order, is_hidden, is_local, local_files, may_be_remote
from dqx_heal.sources.reading import read_table

SENT_BYTES = 64_000_000  # of rows, at a time, to a Spark that does not see this machine's files


def list_files(source: str, session: Session) -> list[File]:
    """List the files at or under `source`, in the natural order of their names. Hidden files are left out."""
    if is_local(source):
        return local_files(Path(source))
    if volumes.is_unmounted(source):
        return in_order(_volume_files(source))
    if not may_be_remote(source):
        raise SourceError(f"The source {source} does not exist.")
    try:
        listing = session().read.format("binaryFile").option("recursiveFileLookup", True).load(source)
        listed = listing.select("path", F.concat_ws("@", "length", "modificationTime")).collect()
    except PySparkException as error:
        raise SourceError(f"Cannot read the source {source}: {first_line(error)}") from error
    return in_order(File(*row) for row in listed)


def _volume_files(source: str) -> Iterator[File]:
    for path in volumes.files_under(source):
        if not is_hidden(PurePosixPath(path).relative_to(source).parts):
            with volumes.open_file(path) as content:
                yield File(path, digest_of(content))


def as_pattern(path: str) -> str:
    """Escape a path for Spark, which takes brackets and braces for a pattern."""
    return re.sub(r"[][*?{}\\]", r"\\\g<0>", path)


def fetched(file: File, session: Session, folder: Path) -> File:
    """Return the file itself, or a copy under `folder` if it is not on this machine."""
    if is_local(file.path):
        return file
    copy = Path(tempfile.mkdtemp(dir=folder), PurePosixPath(file.path).name)
    try:
        if volumes.is_unmounted(file.path):
            with volumes.open_file(file.path) as content, copy.open("wb") as out:
                shutil.copyfileobj(content, out)
        else:
            contents = session().read.format("binaryFile").load(as_pattern(file.path)).select("content").collect()
            copy.write_bytes(contents[0][0] if contents else b"")
    except (PySparkException, FileNotFoundError) as error:
        raise SourceError(f"it cannot be fetched: {first_line(error)}") from error
    return File(str(copy), file.digest)


class Spool:
    """Batches on disk, on their way to Spark. Those of one schema make one frame, however many files they came from."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.size = 0  # in bytes
        self._parts: dict[pa.Schema, list[Path]] = {}

    def add(self, rows: pa.Table) -> None:
        parts = self._parts.setdefault(rows.schema, [])
        # A folder for each schema, since Spark starts a job to list more than 32 paths.
        folder = self.folder / str(list(self._parts).index(rows.schema))
        folder.mkdir(exist_ok=True)
        parts.append(folder / f"{len(parts):08}.parquet")
        # Hadoop would replace `${...}` in a name, and then read the column as null.
        pq.write_table(rows.rename_columns([f"c{index}" for index in range(rows.num_columns)]), parts[-1])
        self.size += rows.nbytes

    def read_by(self, spark: SparkSession) -> Iterator[DataFrame]:
        """Yield the rows as frames, for a Spark that sees this machine's files."""
        for schema, parts in self._parts.items():
            yield spark.read.parquet(as_pattern(str(parts[0].parent))).toDF(*schema.names)

    def tables(self) -> Iterator[pa.Table]:
        """Yield the rows in memory, up to about SENT_BYTES at a time."""
        for schema, parts in self._parts.items():
            pending: list[pa.Table] = []
            for part in parts:
                pending.append(pq.read_table(part).rename_columns(schema.names))
                if part is parts[-1] or sum(rows.nbytes for rows in pending) > SENT_BYTES:
                    yield pa.concat_tables(pending)
                    pending = []

    def sent_to(self, spark: SparkSession) -> Iterator[DataFrame]:
        """Yield the rows as frames that are sent to Spark, wherever it runs."""
        return (from_arrow(spark, rows) for rows in self.tables())


def read_frame(path: str, options: ReadOptions, session: Session) -> DataFrame:
    """Read a small file, such as a list that a check refers to. Except for remote Parquet, it is held in memory."""
    spark = session()
    files = list_files(path, session)
    if path.lower().endswith(".parquet") and not is_local(path):
        return spark.read.parquet(as_pattern(path))
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(fetched(file, session, Path(folder)).path) for file in files]
        tables = [read_table(copy, options) for copy in copies]
    if not any(table.num_columns for table in tables):
        raise SourceError(f"{path} is empty.")
    return from_arrow(spark, pa.concat_tables(tables, promote_options="default"))
