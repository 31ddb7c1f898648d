"""Finds source files, tells them apart by their content, and opens one, compressed or not."""

import hashlib
import re
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import unquote

from xopen import xopen

from dqx_heal.errors import SourceError
from dqx_heal.sources.formats import COMPRESSIONS, FORMAT_OF_SUFFIX, FORMATS
from dqx_heal.sources.limits import require_modest_growth

ZIP = "zip"
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")


def format_of(path: str) -> str | None:
    """Return the name of the file's format, ZIP for an archive, or None if we do not read it."""
    name = PurePosixPath(path.lower())
    if name.suffix == ".zip":
        return ZIP
    if name.suffix in COMPRESSIONS:
        name = name.with_suffix("")
    return FORMAT_OF_SUFFIX.get(name.suffix)


@dataclass(frozen=True)
class File:
    """A source file."""

    path: str
    digest: str = ""  # changes with the content: a hash of its bytes, `size@CRC` in a ZIP, or else `size@time`
    member: str | None = None  # its name inside the ZIP archive at `path`

    @property
    def name(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    @property
    def has_content_digest(self) -> bool:
        """Whether the digest comes from the file's bytes. A file that only Spark can reach is listed as `size@time`."""
        return "@" not in self.digest or bool(self.member)

    def partition(self, source: str) -> dict[str, str | None]:
        """Return the columns that folders named `name=value`, below `source`, give this file."""
        source_without_scheme = source.rpartition(":/")[2].strip("/")
        folders = self.name.partition(source_without_scheme)[2].split("/")[:-1]
        columns: dict[str, str | None] = {}
        for folder in folders:
            if "=" in folder[1:]:
                name, value = map(unquote, folder.split("=", 1))
                columns[name] = None if value in ("", "__HIVE_DEFAULT_PARTITION__") else value
        return columns


def is_local(path: str) -> bool:
    """Return whether the path exists on this machine. Spark may reach others, such as a Volume."""
    return ":/" not in path and Path(path).exists()


def may_be_remote(path: str) -> bool:
    return ":/" in path or path.startswith(("/Volumes/", "/Workspace/", "/dbfs/", "/mnt/", "/FileStore/"))


def in_order(files: Iterable[File]) -> list[File]:
    """Sort files in the natural order of their names, in which day9 comes before day10."""
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))


def is_hidden(parts: Iterable[str]) -> bool:
    """Return whether a part of a path marks a file that programs keep for themselves, such as `_SUCCESS`."""
    return any(
        part[0] in ".~" or (part[0] == "_" and "=" not in part) or part.lower() in _SYSTEM_FILES for part in parts
    )


def local_paths(source: Path) -> list[Path]:
    """List the files at or under `source`, without reading them."""
    if (source / "_delta_log").is_dir():
        raise SourceError(f"{source} is a Delta table. Read it with `source: {{format: delta, path: ...}}`.")
    return list(_walk(source, frozenset()))


def _walk(path: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Yield the files under a path, following links. A folder that cannot be listed is yielded, to be refused."""
    if path.is_file():
        yield path
    elif path.is_dir() and (real_path := path.resolve()) not in ancestors:
        try:
            children = [child for child in path.iterdir() if not is_hidden([child.name])]
        except OSError:
            yield path
            return
        for child in children:
            yield from _walk(child, ancestors | {real_path})


def local_files(source: Path) -> list[File]:
    """List the files at or under `source`, with their digests. Each file inside a ZIP archive counts as one."""
    return in_order(file for path in local_paths(source) for file in _files_at(path))


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = [m for m in archive.infolist() if not m.is_dir() and not is_hidden(PurePosixPath(m.filename).parts)]
    for name, count in Counter(member.filename for member in members).most_common(1):
        if count > 1:  # zipfile would open only the last file of that name
            raise SourceError(f"it holds {name} twice. Pack it again, with a name for each file.")
    return members


def digest_of(content: IO[bytes], packed_bytes: int | None = None) -> str:
    digest = hashlib.sha256()
    bytes_read = 0
    while block := content.read(1 << 20):
        digest.update(block)
        bytes_read += len(block)
        if packed_bytes is not None:
            require_modest_growth(bytes_read, packed_bytes)
    return digest.hexdigest()[:32]


def unpacked_digest(file: File) -> str | None:
    """Return the digest that a compressed local file had before it was packed, or None if that cannot be told."""
    if not (file.path.lower().endswith((*COMPRESSIONS, ".zip")) and is_local(file.path)):
        return None
    try:
        with open_unpacked(file) as (_, content):
            return digest_of(content, Path(file.path).stat().st_size)
    except Exception:  # on a damaged file the libraries raise nearly any type; it is refused when it is read
        return None


def _files_at(path: Path) -> list[File]:
    """Return the file, or an archive's files. One that cannot be opened is listed too, to be refused when read."""
    try:
        if format_of(path.name) == ZIP:
            with zipfile.ZipFile(path) as archive:
                return [File(str(path), f"{m.file_size}@{m.CRC:08x}", m.filename) for m in _members(archive)]
        with path.open("rb") as content:
            return [File(str(path), digest_of(content))]
    except (OSError, zipfile.BadZipFile, SourceError):
        return [File(str(path), "unreadable")]


@contextmanager
def open_unpacked(file: File) -> Iterator[tuple[str, IO[bytes]]]:
    """Open a local file, and give its format and its content without compression."""
    with ExitStack() as stack:
        name = file.path
        content: IO[bytes] = stack.enter_context(Path(name).open("rb"))
        if format_of(name) == ZIP:
            archive = stack.enter_context(zipfile.ZipFile(content))
            name = file.member or _only_member(archive)
            content = stack.enter_context(archive.open(name))
        if name.lower().endswith(COMPRESSIONS):
            content = stack.enter_context(xopen(content, "rb", threads=0))
        kind = format_of(name)
        if kind is None or kind == ZIP:
            raise SourceError(f"this kind of file cannot be read. Save it as one of {' '.join(FORMAT_OF_SUFFIX)}.")
        if FORMATS[kind].needs_seeking and file.path.lower().endswith((*COMPRESSIONS, ".zip")):
            unpacked = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(content, unpacked)
            content = unpacked
        yield kind, content


def _only_member(archive: zipfile.ZipFile) -> str:
    members = _members(archive)
    if len(members) != 1:
        raise SourceError(f"it holds {len(members)} files, and one is expected here. Unpack it.")
    return members[0].filename
