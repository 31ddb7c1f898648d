"""Files on a Unity Catalog Volume: mounted on Databricks, and behind the Files API anywhere else."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from dqx_heal.errors import PlatformError, first_line


def is_unmounted(path: str) -> bool:
    return path.startswith("/Volumes/") and not Path(*Path(path).parts[:3]).exists()


def open_file(path: str) -> BinaryIO:
    """The same bytes whether mounted or not. Raises FileNotFoundError either way."""
    if not is_unmounted(path):
        return Path(path).open("rb")
    with _files_api(path) as files:
        return cast(BinaryIO, files.download(path).contents)


def files_under(path: str) -> list[str]:
    """The file at an unmounted `path`, or all files below it, spelt as the mount would spell them."""
    try:
        with _files_api(path) as files:
            entries = list(files.list_directory_contents(path))
    except FileNotFoundError:
        with _files_api(path) as files:
            files.get_metadata(path)
        return [path]
    return [found for e in entries for found in (files_under(e.path.rstrip("/")) if e.is_directory else [e.path])]


@contextmanager
def _files_api(path: str) -> Iterator[Any]:
    from databricks.sdk import WorkspaceClient  # takes a second to import
    from databricks.sdk.errors import NotFound
    from databricks.sdk.errors.base import DatabricksError

    try:
        files = WorkspaceClient().files
    except ValueError as error:
        raise PlatformError(f"{path} is not mounted, and there are no credentials: {first_line(error)}") from error
    try:
        yield files
    except NotFound as error:
        raise FileNotFoundError(f"{path} does not exist") from error
    except DatabricksError as error:
        raise PlatformError(f"Cannot read {path}, which needs READ VOLUME: {first_line(error)}") from error
