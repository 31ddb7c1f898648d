"""Finding the rows that a table gained between two stamps, without reading its older rows.

A stamp is a table's id and version. `seen` is the stamp that the caller last read, and `now` is the current one.
"""

from deltalake.exceptions import DeltaError
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.lakehouse.backend.protocol import UNVERSIONED, Backend, Commit, Stamp
from dqx_heal.lakehouse.backend.spark_backend import as_json, unless_refused
from dqx_heal.lakehouse.text import column

# What reading an old version raises once its log or its files have been cleaned up.
UNREADABLE = (PySparkException, Py4JJavaError, DeltaError, OSError)


def commits_after(table: Backend, version: int) -> list[Commit]:
    """Return the commits after this version that the log still holds, oldest first."""
    history = table.commits(1)
    while history[-1].version > version + 1:  # a loop, because a commit that lands meanwhile shifts the window
        longer = table.commits(history[0].version - version)
        if len(longer) == len(history):  # the log holds no older ones
            break
        history = longer
    return [commit for commit in reversed(history) if commit.version > version]


def was_overwritten(table: Backend, seen: Stamp | None, now: Stamp) -> bool:
    """Tell whether the table's rows were replaced after `seen`. Without a history, any change may have done so."""
    if seen is None:
        return False
    if seen.table_id != now.table_id or now.version == UNVERSIONED:  # it was created anew, or is a view
        return seen != now
    return any(commit.overwrites for commit in commits_after(table, seen.version) if commit.version <= now.version)


def read_since(table: Backend, seen: Stamp | None, now: Stamp) -> DataFrame:
    """Return at least the rows that were added after `seen`. Where the table cannot tell, that is all of them."""
    if now.version == UNVERSIONED:  # a view's stamp says only whether anything changed
        return table.read().limit(0) if seen == now else table.read()
    last = _last_version_with_same_rows(table, now.version)
    rows = table.read(last)
    if not unless_refused(lambda: rows.schema):  # a row filter or a mask forbids time travel
        return table.read()
    if seen is None or seen.table_id != now.table_id or seen.version > last:  # not the history that the caller read
        return rows
    if seen.version >= now.version:  # no commit has changed data since
        return rows.limit(0)
    return _added_between(table, rows, _last_version_with_same_rows(table, seen.version), last)


def _added_between(table: Backend, rows: DataFrame, old_version: int, new_version: int) -> DataFrame:
    """Keep those of `rows`, the table at `new_version`, that are in files which `old_version` did not have.

    After appends or an overwrite, all of those count as new. But a DELETE of one row copies the rest of its file to
    a new one, so after such commits the copies are left out. If `old_version` has been cleaned up, more rows stay.
    """
    try:
        in_new_files = rows.where(table.not_in_version(new_version, old_version))
        in_new_files.schema  # noqa: B018 (Spark Connect analyses a plan only on request)
    except UNREADABLE:
        return rows
    commits = [commit for commit in commits_after(table, old_version) if commit.version <= new_version]
    if any(commit.overwrites for commit in commits) or all(commit.only_appends for commit in commits):
        return in_new_files
    try:
        in_removed_files = table.read(old_version).where(table.not_in_version(old_version, new_version))
        return _without_moved_rows(in_new_files, in_removed_files)
    except UNREADABLE:
        return in_new_files


def _last_version_with_same_rows(table: Backend, version: int) -> int:
    """Return the last version that has the same rows as this one.

    If version 5 is an append, 6 an OPTIMIZE and 7 a VACUUM, then 5 gives 7. The files of 5 may be gone by now.
    """
    for commit in commits_after(table, version):
        if commit.changes_data or commit.version != version + 1:
            break
        version = commit.version
    return version


def _without_moved_rows(in_new_files: DataFrame, in_removed_files: DataFrame) -> DataFrame:
    """Leave out the rows that a compaction, delete or update only copied from old files into new ones.

    Equal rows are counted: if the removed files had a row twice and the new files have it three times, one is new.
    """
    types = {field.name: field.dataType for field in in_new_files.schema}
    old_names = set(in_removed_files.columns)
    old_values = [column(name).cast(kind).alias(name) for name, kind in types.items() if name in old_names]
    old_content = F.md5(as_json(F.struct(*old_values))).alias("__content")  # JSON omits the nulls of a later column
    old_copies = in_removed_files.groupBy(old_content).agg(F.count("*").alias("__old_copies"))
    old_copies.agg(F.max("__content")).collect()  # raises now if the old files are gone
    rows = in_new_files.withColumn("__content", F.md5(as_json(F.struct(*map(column, types)))))
    rows = rows.withColumn("__copy", F.row_number().over(Window.partitionBy("__content").orderBy("__content")))
    rows = rows.join(old_copies, "__content", "left").where("__copy > coalesce(__old_copies, 0)")
    return rows.select(*map(column, types))
