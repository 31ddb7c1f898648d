"""Reads the data that checks refer to by `ref_df_name`: files, tables or other datasets."""

from collections.abc import Callable
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter

from pyspark.sql import DataFrame

from dqx_heal.errors import ChecksError
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.control.dataset_tables import Session, Tables
from dqx_heal.model.base import digest
from dqx_heal.settings.project import Project
from dqx_heal.sources.batches import ReadOptions
from dqx_heal.sources.files import ZIP, format_of
from dqx_heal.sources.frames import list_files, read_frame


def _table(project: Project, reference: str, session: Session) -> Table | None:
    """Return the table that a reference names, or None if it names a file."""
    if reference in project.datasets:
        return Tables(project, reference, session).target
    location = project.locate(reference)
    file_format = format_of(reference)
    is_file = "/" in location if file_format == ZIP else file_format is not None  # a catalog table may be named zip
    return None if is_file else Table(location, session)


def reference_location(project: Project, reference: str, session: Session) -> str:
    table = _table(project, reference, session)
    return table.location if table else project.path(reference)


def _read(project: Project, reference: str, encoding: str, session: Session) -> DataFrame:
    table = _table(project, reference, session)
    if table is None:
        return read_frame(project.path(reference), ReadOptions(encoding), session)
    if not table.exists():
        raise ChecksError(f"The reference {reference} has no table yet at {table.location}.")
    return table.read()


def references_of(project: Project, name: str, session: Session) -> dict[str, Callable[[], DataFrame]]:
    """Return, for each reference of a dataset, a function that reads it on first use."""
    dataset = project.datasets[name]
    return {
        alias: cache(partial(_read, project, reference, dataset.encoding, session))
        for alias, reference in dataset.references.items()
    }


def references_fingerprint(project: Project, name: str, session: Session) -> str:
    """Return a text that changes when the referenced data does. A dataset's own merges do not count."""
    stamps_and_digests = []
    for reference in set(project.datasets[name].references.values()) - {name, project.datasets[name].target}:
        table = _table(project, reference, session)
        stamps_and_digests.append(str(table.stamp()) if table else _files_digest(project.path(reference), session))
    return " ".join(sorted(stamps_and_digests))


def _files_digest(path: str, session: Session) -> str:
    """Return the digest of a file, or one digest for all the files of a folder or an archive."""
    digests = [file.digest for file in list_files(path, session)]
    return digests[0] if len(digests) == 1 else digest(digests)


def parents_first(project: Project, names: list[str]) -> list[str]:
    """Order datasets so that each comes after those that it refers to. In a cycle, keep their order."""
    parents = {name: set(project.datasets[name].references.values()) & set(names) - {name} for name in names}
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError:
        return names
